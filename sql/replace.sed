# Turns the install script into one that runs over an earlier release's objects. A replaced object
# keeps its privileges and whatever users have built on it.
s/^CREATE (FUNCTION|PROCEDURE|VIEW|TRIGGER|AGGREGATE) /CREATE OR REPLACE \1 /
s/^CREATE (SCHEMA|TABLE|SEQUENCE|INDEX|UNIQUE INDEX) /&IF NOT EXISTS /
s/^CREATE EVENT TRIGGER ([a-z_]+)/DROP EVENT TRIGGER IF EXISTS \1; &/
s/^CREATE TYPE .*;$/DO $$BEGIN & EXCEPTION WHEN duplicate_object THEN END$$;/
