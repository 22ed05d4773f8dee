-- Text formats. A ULID or a TypeID is a UUID written another way, so columns stay uuid.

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

CREATE FUNCTION @extschema@.idgen_ulid_time(encoded text) RETURNS timestamptz
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'idgen_pg_ulid_time';
COMMENT ON FUNCTION @extschema@.idgen_ulid_time IS 'the time in any ULID';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_ulid_time');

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
