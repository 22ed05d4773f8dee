-- Masks. src/postgres/api/masking.c reads this table by column position.

CREATE TABLE idgen_private.mask_key (
    name text COLLATE "C" PRIMARY KEY,
    secret bytea NOT NULL CHECK (length(secret) IN (16, 24, 32)),
    bits int CHECK (bits BETWEEN 20 AND 63),
    digits int CHECK (digits BETWEEN 6 AND 18),
    CHECK (num_nonnulls(bits, digits) = 1)
);
COMMENT ON TABLE idgen_private.mask_key IS 'the secret and the domain of each mask key';
SELECT pg_extension_config_dump('idgen_private.mask_key', '');
CALL idgen_private.allow('manager', 'TABLE idgen_private.mask_key');

CREATE FUNCTION idgen_private.random_secret() RETURNS bytea
    LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'idgen_pg_random_secret';
COMMENT ON FUNCTION idgen_private.random_secret() IS 'a new key for AES-256';

CREATE FUNCTION @extschema@.idgen_create_mask_key(name text, secret bytea DEFAULT NULL,
    bits int DEFAULT NULL, digits int DEFAULT NULL) RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF NOT idgen_private.is_name(name) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'the name of a mask key must have 1 to 128 characters',
            HINT = 'Name the key for what it masks, such as ''orders''.';
    ELSIF bits IS NOT NULL AND digits IS NOT NULL THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'a mask key cannot have both bits and digits',
            HINT = 'Give digits for numbers that people read, and otherwise bits or neither.';
    ELSIF bits NOT BETWEEN 20 AND 63 OR digits NOT BETWEEN 6 AND 18 THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('a mask key cannot have %s',
                coalesce(bits || ' bits', digits || ' digits')),
            DETAIL = 'FF1 needs at least a million values, and a bigint must hold them all.',
            HINT = 'Give 20 to 63 bits, or 6 to 18 digits.';
    ELSIF length(secret) NOT IN (16, 24, 32) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('a secret must be 16, 24 or 32 bytes long, not %s', length(secret)),
            HINT = E'Write hexadecimal as ''\\x2b7e...'', or leave the secret out for a random one.';
    ELSIF length(secret) = 32 AND encode(secret, 'escape') ~* '^[0-9a-f]{32}$' THEN
        -- Taken as it stands, it would mask differently from the application that has this key.
        RAISE invalid_parameter_value USING
            MESSAGE = 'the secret is hexadecimal text, not the bytes that it spells',
            HINT = E'Write it as ''\\x2b7e...'' or as decode(''2b7e...'', ''hex'').';
    END IF;

    INSERT INTO idgen_private.mask_key
    VALUES (name, coalesce(secret, idgen_private.random_secret()),
        CASE WHEN digits IS NULL THEN coalesce(bits, 63) END, digits)
    ON CONFLICT DO NOTHING;
    IF NOT FOUND THEN
        RAISE duplicate_object USING
            MESSAGE = format('mask key "%s" already exists', name),
            HINT = 'Choose another name. Numbers masked with a key need that key to be unmasked.';
    END IF;
END
$$;
COMMENT ON FUNCTION @extschema@.idgen_create_mask_key(text, bytea, int, int) IS
    'creates a key for idgen_mask and idgen_unmask';
CALL idgen_private.allow('manager', 'FUNCTION idgen_create_mask_key(text, bytea, int, int)');

CREATE FUNCTION @extschema@.idgen_drop_mask_key(name text, if_exists boolean DEFAULT false)
    RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    dropped boolean;
BEGIN
    IF octet_length(name) > 0 AND NOT idgen_private.is_name(name) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'the name of a mask key must have 1 to 128 characters',
            HINT = 'Give the name that the key was created with.';
    END IF;

    -- A trigger refuses to delete any other key.
    PERFORM set_config('idgen_private.dropping', name, true);
    DELETE FROM idgen_private.mask_key k WHERE k.name = idgen_drop_mask_key.name COLLATE "C";
    dropped := FOUND;
    PERFORM set_config('idgen_private.dropping', '', true);
    IF dropped THEN
        RETURN;
    ELSIF if_exists THEN
        RAISE NOTICE 'mask key "%" does not exist, skipping', name;
    ELSE
        RAISE undefined_object USING
            MESSAGE = format('mask key "%s" does not exist', name),
            HINT = 'Names are matched exactly. Pass if_exists => true to skip a missing key.';
    END IF;
END
$$;
COMMENT ON FUNCTION @extschema@.idgen_drop_mask_key(text, boolean) IS
    'drops a mask key; what it masked can no longer be unmasked';
CALL idgen_private.allow('manager', 'FUNCTION idgen_drop_mask_key(text, boolean)');

CREATE FUNCTION @extschema@.idgen_mask(id bigint, key_name text) RETURNS bigint
    LANGUAGE c STABLE STRICT PARALLEL SAFE COST 10 AS 'MODULE_PATHNAME', 'idgen_pg_mask';
COMMENT ON FUNCTION @extschema@.idgen_mask(bigint, text) IS
    'an ID under a keyed permutation (FF1), for showing outside';
CALL idgen_private.allow('manager', 'FUNCTION idgen_mask(bigint, text)');

CREATE FUNCTION @extschema@.idgen_unmask(masked bigint, key_name text) RETURNS bigint
    LANGUAGE c STABLE STRICT PARALLEL SAFE COST 10 AS 'MODULE_PATHNAME', 'idgen_pg_unmask';
COMMENT ON FUNCTION @extschema@.idgen_unmask(bigint, text) IS
    'the ID that idgen_mask turned into this number';
CALL idgen_private.allow('manager', 'FUNCTION idgen_unmask(bigint, text)');
