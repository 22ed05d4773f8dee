-- What runs with the extension owner's rights must name nothing in the extension's schema: that
-- schema's owner can rename it and put objects of their own in its place. It uses these instead.

CREATE FUNCTION idgen_private.snowflake_time(id bigint) RETURNS timestamptz
    LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'idgen_pg_snowflake_time';
COMMENT ON FUNCTION idgen_private.snowflake_time(bigint) IS 'idgen_snowflake_time';

CREATE FUNCTION idgen_private.snowflake_time(id bigint, layout text) RETURNS timestamptz
    LANGUAGE c IMMUTABLE STRICT AS 'MODULE_PATHNAME', 'idgen_pg_snowflake_time';
COMMENT ON FUNCTION idgen_private.snowflake_time(bigint, text) IS 'idgen_snowflake_time';

CREATE FUNCTION idgen_private.snowflake_floor(at timestamptz) RETURNS bigint
    LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'idgen_pg_snowflake_floor';
COMMENT ON FUNCTION idgen_private.snowflake_floor(timestamptz) IS 'idgen_snowflake_floor';

CREATE FUNCTION idgen_private.snowflake_floor(at timestamptz, layout text) RETURNS bigint
    LANGUAGE c IMMUTABLE STRICT AS 'MODULE_PATHNAME', 'idgen_pg_snowflake_floor';
COMMENT ON FUNCTION idgen_private.snowflake_floor(timestamptz, text) IS 'idgen_snowflake_floor';

CREATE FUNCTION idgen_private.advance_snowflake(past bigint) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'idgen_pg_advance_snowflake';
COMMENT ON FUNCTION idgen_private.advance_snowflake(bigint) IS 'idgen_advance_snowflake';

CREATE FUNCTION idgen_private.advance_segment(tag text, past bigint) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'idgen_pg_advance_segment';
COMMENT ON FUNCTION idgen_private.advance_segment(text, bigint) IS 'idgen_advance_segment';

CREATE FUNCTION idgen_private.grant_segment(tag text, grantee name) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'idgen_pg_grant_segment';
COMMENT ON FUNCTION idgen_private.grant_segment(text, name) IS 'idgen_grant_segment';

CREATE FUNCTION idgen_private.snowflake_fields(id bigint, layout text, OUT created_at timestamptz,
    OUT node_id int, OUT datacenter_id int, OUT worker_id int, OUT sequence int)
LANGUAGE c IMMUTABLE STRICT AS 'MODULE_PATHNAME', 'idgen_pg_snowflake_decode';
COMMENT ON FUNCTION idgen_private.snowflake_fields IS 'idgen_snowflake_decode';

CREATE FUNCTION idgen_private.advance_series(name text, past bigint, scope text, on_date date)
    RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'idgen_pg_advance_series';
COMMENT ON FUNCTION idgen_private.advance_series IS 'idgen_advance_series';
