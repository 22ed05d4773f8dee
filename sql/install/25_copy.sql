-- COPY FROM calls these twins in place of the generators, which lets it insert many rows at a
-- time. They are declared STABLE and are not: use them nowhere else. See src/postgres/copy.c.

CREATE FUNCTION idgen_private.copy_support(internal) RETURNS internal
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'idgen_pg_copy_support';
COMMENT ON FUNCTION idgen_private.copy_support IS 'gives COPY FROM the twin of a generator';

CREATE FUNCTION idgen_private.copy_idgen_snowflake() RETURNS bigint
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'idgen_pg_snowflake';
CREATE FUNCTION idgen_private.copy_idgen_segment(tag text) RETURNS bigint
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'idgen_pg_segment';
CREATE FUNCTION idgen_private.copy_idgen_uuid() RETURNS uuid
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'idgen_pg_uuid';
CREATE FUNCTION idgen_private.copy_idgen_uuid_v4() RETURNS uuid
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'idgen_pg_uuid_v4';

DO $$
DECLARE
    generator text;
BEGIN
    FOREACH generator IN ARRAY '{idgen_snowflake, idgen_segment, idgen_uuid, idgen_uuid_v4}'::text[]
    LOOP
        EXECUTE pg_catalog.format(
            'ALTER FUNCTION %2$s.%1$I SUPPORT idgen_private.copy_support;
             COMMENT ON FUNCTION idgen_private.copy_%1$s IS ''for COPY alone: call %1$s instead'';
             CALL idgen_private.allow(''everyone'', ''FUNCTION idgen_private.copy_%1$s'')',
            generator, '@extschema@');
    END LOOP;
END
$$;
