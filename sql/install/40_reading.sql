-- Reading IDs. A function that takes the layout is immutable, so it can stand in an index or a
-- generated column; its twin follows the server's layout, and is only stable.

CREATE FUNCTION @extschema@.idgen_snowflake_time(id bigint) RETURNS timestamptz
    LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'idgen_pg_snowflake_time';
COMMENT ON FUNCTION @extschema@.idgen_snowflake_time(bigint) IS
    'the time in a snowflake of the server''s layout';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_snowflake_time(bigint)');

CREATE FUNCTION @extschema@.idgen_snowflake_time(id bigint, layout text) RETURNS timestamptz
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'idgen_pg_snowflake_time';
COMMENT ON FUNCTION @extschema@.idgen_snowflake_time(bigint, text) IS
    'the time in a snowflake of the given layout';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_snowflake_time(bigint, text)');

CREATE FUNCTION @extschema@.idgen_snowflake_decode(id bigint, OUT created_at timestamptz,
    OUT node_id int, OUT datacenter_id int, OUT worker_id int, OUT sequence int)
    LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'idgen_pg_snowflake_decode';
COMMENT ON FUNCTION @extschema@.idgen_snowflake_decode(bigint) IS
    'the fields of a snowflake of the server''s layout';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_snowflake_decode(bigint)');

CREATE FUNCTION @extschema@.idgen_snowflake_decode(id bigint, layout text,
    OUT created_at timestamptz, OUT node_id int, OUT datacenter_id int, OUT worker_id int,
    OUT sequence int)
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'idgen_pg_snowflake_decode';
COMMENT ON FUNCTION @extschema@.idgen_snowflake_decode(bigint, text) IS
    'the fields of a snowflake of the given layout';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_snowflake_decode(bigint, text)');

CREATE FUNCTION @extschema@.idgen_snowflake_floor(at timestamptz) RETURNS bigint
    LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'idgen_pg_snowflake_floor';
COMMENT ON FUNCTION @extschema@.idgen_snowflake_floor(timestamptz) IS
    'the smallest snowflake of an instant in the server''s layout';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_snowflake_floor(timestamptz)');

CREATE FUNCTION @extschema@.idgen_snowflake_floor(at timestamptz, layout text) RETURNS bigint
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'idgen_pg_snowflake_floor';
COMMENT ON FUNCTION @extschema@.idgen_snowflake_floor(timestamptz, text) IS
    'the smallest snowflake of an instant in the given layout';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_snowflake_floor(timestamptz, text)');

CREATE FUNCTION @extschema@.idgen_uuid_time(id uuid) RETURNS timestamptz
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'idgen_pg_uuid_time';
COMMENT ON FUNCTION @extschema@.idgen_uuid_time(uuid) IS
    'the time in a version 7 UUID; NULL for any other';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_uuid_time(uuid)');

CREATE FUNCTION @extschema@.idgen_uuid_floor(at timestamptz) RETURNS uuid
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'idgen_pg_uuid_floor';
COMMENT ON FUNCTION @extschema@.idgen_uuid_floor(timestamptz) IS
    'the smallest version 7 UUID of an instant';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_uuid_floor(timestamptz)');

CREATE FUNCTION @extschema@.idgen_encode(id bigint) RETURNS text
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'idgen_pg_encode';
COMMENT ON FUNCTION @extschema@.idgen_encode(bigint) IS
    'an ID as 13 characters of Crockford''s base32';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_encode(bigint)');

CREATE FUNCTION @extschema@.idgen_decode(encoded text) RETURNS bigint
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'idgen_pg_decode';
COMMENT ON FUNCTION @extschema@.idgen_decode(text) IS
    'the ID that idgen_encode turned into this text';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_decode(text)');
