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

-- Its result gains a column.
DROP FUNCTION idgen_private.fed_columns;

-- These gain a column or an argument.
DROP FUNCTION idgen_private.narrow_columns;
DROP FUNCTION idgen_private.adoption_steps;
