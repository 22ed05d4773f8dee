\echo Use "ALTER EXTENSION idgen UPDATE" to load this file. \quit

-- Made by "make update-script" from sql/install and sql/update. Change those instead.

SET LOCAL search_path = pg_catalog, pg_temp;

CREATE TABLE idgen_private.earlier (classid oid, objid oid);

INSERT INTO idgen_private.earlier SELECT classid, objid FROM pg_depend
WHERE deptype = 'e' AND refclassid = 'pg_extension'::regclass
  AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'idgen');

-- 0.1.0's library refuses the objects of any other release, so it must not be the one that runs this.
DO $$
BEGIN
    CREATE FUNCTION idgen_private.probe() RETURNS text
    LANGUAGE c AS 'MODULE_PATHNAME', 'idgen_pg_library_version';
    DROP FUNCTION idgen_private.probe();
EXCEPTION WHEN undefined_function THEN
    RAISE object_not_in_prerequisite_state USING
        MESSAGE = 'this session still runs the library of idgen 0.1.0',
        HINT = 'Reconnect, or restart the server if idgen is preloaded. Then run the update again.';
END
$$;

-- The generators lose their planner support, which handed COPY twins that were declared STABLE.
CREATE OR REPLACE FUNCTION @extschema@.idgen_snowflake() RETURNS bigint
LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_snowflake';
CREATE OR REPLACE FUNCTION @extschema@.idgen_segment(tag text) RETURNS bigint
LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_segment';
CREATE OR REPLACE FUNCTION @extschema@.idgen_uuid() RETURNS uuid
LANGUAGE c VOLATILE PARALLEL SAFE AS 'MODULE_PATHNAME', 'idgen_pg_uuid';
CREATE OR REPLACE FUNCTION @extschema@.idgen_uuid_v4() RETURNS uuid
LANGUAGE c VOLATILE PARALLEL SAFE AS 'MODULE_PATHNAME', 'idgen_pg_uuid_v4';
DROP FUNCTION idgen_private.copy_support;
DROP FUNCTION idgen_private.copy_idgen_snowflake;
DROP FUNCTION idgen_private.copy_idgen_segment;
DROP FUNCTION idgen_private.copy_idgen_uuid;
DROP FUNCTION idgen_private.copy_idgen_uuid_v4;

-- Other sessions that still run 0.1.0's library would fail from here on. Linux shows a library
-- whose file has been replaced as deleted; on other systems this finds nothing.
DO $$
DECLARE
    process int;
    stale int[];
BEGIN
    PERFORM pg_stat_clear_snapshot();
    FOR process IN
        SELECT pid FROM pg_stat_activity
        WHERE datname = current_database() AND pid <> pg_backend_pid() ORDER BY pid
    LOOP
        BEGIN
            IF position('/idgen.so (deleted)' IN
                        pg_read_binary_file(format('/proc/%s/maps', process), 0, 10000000, true)) > 0
            THEN
                stale := stale || process;
            END IF;
        EXCEPTION WHEN internal_error OR insufficient_privilege THEN
            NULL; -- the process has just ended, or the system does not tell
        END;
    END LOOP;
    IF stale IS NOT NULL THEN
        RAISE object_in_use USING
            MESSAGE = 'other sessions of this database still run an earlier library of idgen',
            DETAIL = format('Their process IDs are %s%s.', array_to_string(stale[:20], ', '),
                            CASE WHEN cardinality(stale) > 20 THEN ' and more' END),
            HINT = 'Have them reconnect, or end them with pg_terminate_backend(). '
                   'Then run the update again.';
    END IF;
END
$$;

CREATE FUNCTION idgen_private.library_needed() RETURNS text
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$SELECT '0.2.0'$$;

COMMENT ON FUNCTION idgen_private.library_needed IS
    'the oldest release of the library that can serve these SQL objects';

CREATE FUNCTION idgen_private.library_version() RETURNS text
LANGUAGE c STABLE PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'idgen_pg_library_version';

COMMENT ON FUNCTION idgen_private.library_version IS
    'the release of the library that this session has loaded';

CREATE TABLE idgen_private.allowed (
    audience text NOT NULL CHECK (audience IN ('everyone', 'manager', 'monitor')),
    object   text NOT NULL
);

CREATE PROCEDURE idgen_private.allow(audience text, object text)
LANGUAGE sql AS 'INSERT INTO idgen_private.allowed VALUES (audience, object)';

CREATE FUNCTION @extschema@.idgen_ulid() RETURNS text
    LANGUAGE c VOLATILE PARALLEL SAFE AS 'MODULE_PATHNAME', 'idgen_pg_ulid';

COMMENT ON FUNCTION @extschema@.idgen_ulid IS 'a new UUID of version 7, as a ULID';

CALL idgen_private.allow('everyone', 'FUNCTION idgen_ulid');

CREATE FUNCTION @extschema@.idgen_ulid_encode(id uuid) RETURNS text
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'idgen_pg_ulid_encode';

COMMENT ON FUNCTION @extschema@.idgen_ulid_encode IS 'a UUID as a ULID';

CALL idgen_private.allow('everyone', 'FUNCTION idgen_ulid_encode');

CREATE FUNCTION @extschema@.idgen_ulid_decode(encoded text) RETURNS uuid
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'idgen_pg_ulid_decode';

COMMENT ON FUNCTION @extschema@.idgen_ulid_decode IS 'the UUID in a ULID';

CALL idgen_private.allow('everyone', 'FUNCTION idgen_ulid_decode');

CREATE FUNCTION @extschema@.idgen_typeid(prefix text) RETURNS text
    LANGUAGE c VOLATILE PARALLEL SAFE AS 'MODULE_PATHNAME', 'idgen_pg_typeid';

COMMENT ON FUNCTION @extschema@.idgen_typeid IS 'a new UUID of version 7, as a TypeID';

CALL idgen_private.allow('everyone', 'FUNCTION idgen_typeid');

CREATE FUNCTION @extschema@.idgen_typeid_encode(prefix text, id uuid) RETURNS text
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'idgen_pg_typeid_encode';

COMMENT ON FUNCTION @extschema@.idgen_typeid_encode IS 'a UUID as a TypeID';

CALL idgen_private.allow('everyone', 'FUNCTION idgen_typeid_encode');

CREATE FUNCTION @extschema@.idgen_typeid_decode(encoded text, prefix text DEFAULT NULL) RETURNS uuid
    LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'idgen_pg_typeid_decode';

COMMENT ON FUNCTION @extschema@.idgen_typeid_decode IS
    'the UUID in a TypeID, which must have the prefix if one is given';

CALL idgen_private.allow('everyone', 'FUNCTION idgen_typeid_decode');

CREATE FUNCTION @extschema@.idgen_try_decode(encoded text) RETURNS bigint
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'idgen_pg_try_decode';

COMMENT ON FUNCTION @extschema@.idgen_try_decode IS 'as idgen_decode, but NULL for text that is no ID';

CALL idgen_private.allow('everyone', 'FUNCTION idgen_try_decode');

DO $$
DECLARE
    statements text[];
    statement text;
BEGIN
    PERFORM idgen_private.revoke_all(object, acl, owner)
    FROM pg_depend AS member, LATERAL (
        SELECT format('ROUTINE %s', oid::regprocedure), coalesce(proacl, acldefault('f', proowner)),
               proowner
        FROM pg_proc WHERE (tableoid, oid) = (member.classid, member.objid)
        UNION ALL
        SELECT format('TABLE %s', oid::regclass), relacl, relowner
        FROM pg_class WHERE (tableoid, oid) = (member.classid, member.objid)
        UNION ALL
        SELECT format('SCHEMA %I', nspname), nspacl, nspowner
        FROM pg_namespace WHERE (tableoid, oid) = (member.classid, member.objid)
    ) AS found (object, acl, owner)
    WHERE member.deptype = 'e' AND member.refclassid = 'pg_extension'::regclass
      AND member.refobjid = (SELECT oid FROM pg_extension WHERE extname = 'idgen')
      AND (member.classid, member.objid) NOT IN (TABLE idgen_private.earlier);

    statements := ARRAY(
        SELECT format('GRANT %s ON %s TO %s',
                      CASE WHEN object LIKE 'TABLE %' THEN 'SELECT' ELSE 'EXECUTE' END, object, role)
        FROM idgen_private.allowed
        JOIN (VALUES ('everyone', 'PUBLIC'),
                     ('manager', 'pg_database_owner WITH GRANT OPTION'),
                     ('monitor', 'pg_database_owner WITH GRANT OPTION'),
                     ('monitor', 'pg_monitor')) AS roles (audience, role) USING (audience));

    -- The declarations name objects in the extension's schema without it.
    SET LOCAL search_path = @extschema@, pg_temp;
    FOREACH statement IN ARRAY statements LOOP
        EXECUTE statement;
    END LOOP;
END
$$;

DROP PROCEDURE idgen_private.allow;

DROP TABLE idgen_private.allowed, idgen_private.earlier;

