\echo Use "CREATE EXTENSION idgen" to load this file. \quit

-- Whoever may create in the extension's schema could have left a function there that fits one of
-- our calls better than pg_catalog's does, and it would run as a superuser. So that schema is
-- off the path, and each public object is created with its name in full.
SET LOCAL search_path = pg_catalog, pg_temp;

-- State lives in a schema of its own, out of reach of an ORM's schema push and of
-- GRANT ... ON ALL TABLES.
CREATE SCHEMA idgen_private;
COMMENT ON SCHEMA idgen_private IS 'idgen''s own state: use its functions and views instead';

-- A library older than this refuses to serve these objects. It reads the number from the text.
CREATE FUNCTION idgen_private.library_needed() RETURNS text
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$SELECT '0.2.0'$$;
COMMENT ON FUNCTION idgen_private.library_needed IS
    'the oldest release of the library that can serve these SQL objects';

CREATE FUNCTION idgen_private.library_version() RETURNS text
LANGUAGE c STABLE PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'idgen_pg_library_version';
COMMENT ON FUNCTION idgen_private.library_version IS
    'the release of the library that this session has loaded';

-- Each part of this script says who may use its objects. The last part takes away every other
-- privilege, default privileges included, and drops these three. An update lists the objects that
-- it found as "earlier", and their privileges stay as users left them.
CREATE TABLE idgen_private.earlier (classid oid, objid oid);

CREATE TABLE idgen_private.allowed (
    audience text NOT NULL CHECK (audience IN ('everyone', 'manager', 'monitor')),
    object   text NOT NULL
);

CREATE PROCEDURE idgen_private.allow(audience text, object text)
LANGUAGE sql AS 'INSERT INTO idgen_private.allowed VALUES (audience, object)';

-- `object` is as in GRANT, and `acl` is its list of privileges.
CREATE FUNCTION idgen_private.revoke_all(object text, acl aclitem[], owner oid) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    role text;
BEGIN
    FOR role IN
        SELECT DISTINCT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
        FROM aclexplode(acl) WHERE grantee <> owner
    LOOP
        EXECUTE format('REVOKE ALL ON %s FROM %s', object, role);
    END LOOP;
END
$$;
COMMENT ON FUNCTION idgen_private.revoke_all IS 'leaves an object to its owner alone';

-- The bytes are counted first, which takes no time however many there are.
CREATE FUNCTION idgen_private.is_name(name text) RETURNS boolean
LANGUAGE sql IMMUTABLE
RETURN CASE WHEN octet_length(name) BETWEEN 1 AND 512 THEN length(name) <= 128 ELSE false END;
COMMENT ON FUNCTION idgen_private.is_name IS 'whether text has 1 to 128 characters, as a tag does';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.is_name');
