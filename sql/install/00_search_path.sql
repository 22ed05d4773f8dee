\echo Use "CREATE EXTENSION idgen" or "ALTER EXTENSION idgen UPDATE" to load this file. \quit

-- Whoever may create in the extension's schema could have left a function there that fits one of
-- our calls better than pg_catalog's does, and it would run as a superuser. So that schema is
-- off the path, and each public object is created with its name in full.
SET LOCAL search_path = pg_catalog, pg_temp;
