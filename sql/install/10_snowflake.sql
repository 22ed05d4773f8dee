-- Snowflakes

-- This database's copy of the mark, and the fingerprint of the layout that it was set under.
-- A dump carries both in its row of idgen_private.skip_owed.
CREATE SEQUENCE idgen_private.snowflake_mark MINVALUE -1 START -1;
CREATE SEQUENCE idgen_private.snowflake_layout MINVALUE 0 START 0;

CREATE FUNCTION @extschema@.idgen_snowflake() RETURNS bigint
LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_snowflake';
COMMENT ON FUNCTION @extschema@.idgen_snowflake IS
    'a new ID made of the time, the node id and a sequence';

CREATE FUNCTION @extschema@.idgen_snowflake_for_shard(shard int, shards int) RETURNS bigint
LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_snowflake_for_shard';
COMMENT ON FUNCTION @extschema@.idgen_snowflake_for_shard IS
    'a new snowflake with id % shards = shard';

CREATE FUNCTION @extschema@.idgen_last_snowflake() RETURNS bigint
LANGUAGE c VOLATILE PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'idgen_pg_last_snowflake';
COMMENT ON FUNCTION @extschema@.idgen_last_snowflake IS 'the last snowflake that this session drew';

CREATE FUNCTION @extschema@.idgen_advance_snowflake(past bigint) RETURNS void
LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_advance_snowflake';
COMMENT ON FUNCTION @extschema@.idgen_advance_snowflake IS
    'makes later snowflakes exceed an ID, and believes the clock as it stands';

CREATE FUNCTION @extschema@.idgen_reset_snowflake() RETURNS void
LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_reset_snowflake';
COMMENT ON FUNCTION @extschema@.idgen_reset_snowflake IS
    'forgets a mark that a wrong clock left in the future; IDs issued there can come again';

CALL idgen_private.allow('everyone', 'FUNCTION idgen_snowflake');
CALL idgen_private.allow('everyone', 'FUNCTION idgen_snowflake_for_shard');
CALL idgen_private.allow('everyone', 'FUNCTION idgen_last_snowflake');

-- UUIDs

CREATE FUNCTION @extschema@.idgen_uuid() RETURNS uuid
LANGUAGE c VOLATILE PARALLEL SAFE AS 'MODULE_PATHNAME', 'idgen_pg_uuid';
COMMENT ON FUNCTION @extschema@.idgen_uuid IS 'a new UUID of version 7, which sorts by time';

CREATE FUNCTION @extschema@.idgen_uuid_v4() RETURNS uuid
LANGUAGE c VOLATILE PARALLEL SAFE AS 'MODULE_PATHNAME', 'idgen_pg_uuid_v4';
COMMENT ON FUNCTION @extschema@.idgen_uuid_v4 IS 'a new UUID of version 4, which is all random';

CALL idgen_private.allow('everyone', 'FUNCTION idgen_uuid');
CALL idgen_private.allow('everyone', 'FUNCTION idgen_uuid_v4');
