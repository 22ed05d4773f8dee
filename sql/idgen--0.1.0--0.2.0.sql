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

-- Its result gains a column.
DROP FUNCTION idgen_private.fed_columns;

-- These gain a column or an argument.
DROP FUNCTION idgen_private.narrow_columns;
DROP FUNCTION idgen_private.adoption_steps;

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

CREATE FUNCTION idgen_private.is_name(name text) RETURNS boolean
LANGUAGE sql IMMUTABLE
RETURN CASE WHEN octet_length(name) BETWEEN 1 AND 512 THEN length(name) <= 128 ELSE false END;

COMMENT ON FUNCTION idgen_private.is_name IS 'whether text has 1 to 128 characters, as a tag does';

CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.is_name');

CREATE FUNCTION idgen_private.has_counter(tag text) RETURNS boolean
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    seq regclass := idgen_private.tag_sequence(tag);
    called boolean := seq IS NOT NULL;
BEGIN
    IF (SELECT max_id FROM idgen_private.segment_state(tag, 0, 1, 0)) = 9223372036854775807 THEN
        EXECUTE format('SELECT is_called FROM %s', seq) INTO called;
    END IF;
    RETURN called;
END
$$;

COMMENT ON FUNCTION idgen_private.has_counter IS
    'whether a tag has a sequence that tells which IDs it has issued';

CREATE FUNCTION idgen_private.series_resets(format text) RETURNS text
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'idgen_pg_series_resets';

COMMENT ON FUNCTION idgen_private.series_resets IS
    'when the counters of a format start again: day, month, year or never; fails for a bad format';

CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.series_resets');

CREATE TABLE idgen_private.series (
    name      text COLLATE pg_catalog."C" CONSTRAINT series_pkey PRIMARY KEY
              CHECK (pg_catalog.length(name) BETWEEN 1 AND 128),
    format    text    NOT NULL CHECK (idgen_private.series_resets(format) IS NOT NULL),
    time_zone text    NOT NULL,
    gapless   boolean NOT NULL,
    start     bigint  NOT NULL CHECK (start >= 0::bigint),
    tag       text COLLATE pg_catalog."C" NOT NULL CONSTRAINT series_tag_key UNIQUE
              CHECK (pg_catalog.starts_with(tag, 'idgen_series:') AND pg_catalog.length(tag) <= 128)
);

SELECT pg_catalog.pg_extension_config_dump('idgen_private.series', '');

CREATE TABLE idgen_private.series_counter (
    series     text COLLATE pg_catalog."C",
    scope      text COLLATE pg_catalog."C",
    period     date,
    last_value bigint NOT NULL,
    CONSTRAINT series_counter_pkey PRIMARY KEY (series, scope, period)
) WITH (fillfactor = 80);

SELECT pg_catalog.pg_extension_config_dump('idgen_private.series_counter', '');

CREATE FUNCTION @extschema@.idgen_number(series text, scope text DEFAULT '', on_date date DEFAULT NULL)
RETURNS text
LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_number';

COMMENT ON FUNCTION @extschema@.idgen_number IS 'the next number of a series';

CALL idgen_private.allow('everyone', 'FUNCTION idgen_number');

CREATE FUNCTION @extschema@.idgen_set_number() RETURNS trigger
LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_set_number';

COMMENT ON FUNCTION @extschema@.idgen_set_number IS
    'numbers a new row; the arguments are (column, series [, scope_column [, date_column]])';

CALL idgen_private.allow('everyone', 'FUNCTION idgen_set_number');

CREATE FUNCTION @extschema@.idgen_create_series(
    name text, format text DEFAULT '{n}', time_zone text DEFAULT 'UTC', gapless boolean DEFAULT false,
    start bigint DEFAULT 1, shared_as text DEFAULT NULL, if_not_exists boolean DEFAULT false)
RETURNS void
LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_create_series';

COMMENT ON FUNCTION @extschema@.idgen_create_series IS
    'creates a series of numbers that people read, from which its creator may draw';

CALL idgen_private.allow('manager', 'FUNCTION idgen_create_series');

CREATE FUNCTION @extschema@.idgen_advance_series(
    name text, past bigint, scope text DEFAULT '', on_date date DEFAULT NULL) RETURNS void
LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_advance_series';

COMMENT ON FUNCTION @extschema@.idgen_advance_series IS
    'makes the later numbers of one of a series'' counters exceed a number';

CALL idgen_private.allow('manager', 'FUNCTION idgen_advance_series');

CREATE FUNCTION @extschema@.idgen_drop_series(name text, if_exists boolean DEFAULT false) RETURNS void
LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_drop_series';

COMMENT ON FUNCTION @extschema@.idgen_drop_series IS
    'drops a series, and forgets which numbers it issued';

CALL idgen_private.allow('manager', 'FUNCTION idgen_drop_series');

CREATE FUNCTION @extschema@.idgen_grant_series(name text, grantee name) RETURNS void
LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_grant_series';

COMMENT ON FUNCTION @extschema@.idgen_grant_series IS 'lets a role, or public, draw from a series';

CALL idgen_private.allow('manager', 'FUNCTION idgen_grant_series');

CREATE FUNCTION @extschema@.idgen_revoke_series(name text, grantee name) RETURNS void
LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_revoke_series';

COMMENT ON FUNCTION @extschema@.idgen_revoke_series IS 'takes back the right to draw from a series';

CALL idgen_private.allow('manager', 'FUNCTION idgen_revoke_series');

CREATE VIEW @extschema@.idgen_series AS
SELECT s.name, s.format, s.time_zone, s.gapless, s.start, t.shared_as,
    idgen_private.series_resets(s.format) AS resets
FROM idgen_private.series s LEFT JOIN idgen_private.tag t USING (tag);

COMMENT ON VIEW @extschema@.idgen_series IS 'this database''s series and their settings';

CALL idgen_private.allow('monitor', 'TABLE idgen_series');

CREATE FUNCTION idgen_private.series_position(name text,
    OUT period date, OUT last_value bigint, OUT todays_period date)
LANGUAGE c VOLATILE STRICT PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_series_position';

COMMENT ON FUNCTION idgen_private.series_position IS
    'how far a series that is not gapless has reserved, or NULLs, and the period of the clock';

CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.series_position');

CREATE VIEW @extschema@.idgen_series_counters AS
SELECT series, scope, nullif(period, '-infinity') AS period, last_value
FROM idgen_private.series_counter
UNION ALL
SELECT s.name, '' COLLATE pg_catalog."C", nullif(p.period, '-infinity'), p.last_value
FROM idgen_private.series s, idgen_private.series_position(s.name) p
WHERE NOT s.gapless AND p.last_value IS NOT NULL;

COMMENT ON VIEW @extschema@.idgen_series_counters IS 'how far each counter of each series has got';

CALL idgen_private.allow('monitor', 'TABLE idgen_series_counters');

CREATE SEQUENCE idgen_private.failover_margin MINVALUE 0 START 0;

COMMENT ON SEQUENCE idgen_private.failover_margin IS 'the margin that the primary has in force';

CREATE SEQUENCE idgen_private.inherited_margin MINVALUE 0 START 0;

COMMENT ON SEQUENCE idgen_private.inherited_margin IS 'the largest margin of any earlier primary';

CREATE SEQUENCE idgen_private.counters_settled MINVALUE 0 START 0;

COMMENT ON SEQUENCE idgen_private.counters_settled IS
    'the cluster and the timeline up to which this database''s counters have skipped';

CREATE FUNCTION idgen_private.skip_due(OUT margin int, OUT timelines int)
LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_skip_due';

COMMENT ON FUNCTION idgen_private.skip_due IS 'the skip that this database''s counters have yet to make';

CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.skip_due');

CREATE TABLE idgen_private.skip_owed (
    margin    int NOT NULL CHECK (margin > 0),
    timelines int NOT NULL CHECK (timelines BETWEEN 1 AND 100000)
);

COMMENT ON TABLE idgen_private.skip_owed IS
    'a row for each restored dump that was made between a promotion and the first draw';

SELECT pg_extension_config_dump('idgen_private.skip_owed',
    'WHERE false UNION ALL SELECT * FROM idgen_private.skip_due() WHERE timelines > 0');

CREATE FUNCTION idgen_private.settle_counters() RETURNS void
LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_settle_counters';

COMMENT ON FUNCTION idgen_private.settle_counters IS
    'makes any skip that is due, as the next reservation would, and records the margin';

CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.settle_counters');

CREATE FUNCTION idgen_private.failover_status(
    OUT timeline bigint, OUT margin_used float8, OUT margin_overruns bigint,
    OUT slowest text, OUT worst_database oid, OUT worst_sequence oid,
    OUT margin int, OUT waits boolean, OUT node_ids int)
LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_failover_status';

COMMENT ON FUNCTION idgen_private.failover_status IS
    'how far the counters are ahead of the slowest standby, and the settings in force';

CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.failover_status');

CREATE OR REPLACE VIEW @extschema@.idgen_status AS
SELECT s.*, f.timeline, f.margin_used, f.margin_overruns
FROM idgen_private.status() AS s, idgen_private.failover_status() AS f;

CREATE OR REPLACE VIEW idgen_private.segments AS
SELECT t.tag, s.max_id, t.step, t.start, t.increment, t.max_step, t.prefetch, t.max_value,
       t.shared_as, coalesce(s.current_step, t.step) AS current_step, s.cached, s.ids_left,
       s.prefetches, s.stalls, s.stall_time, s.last_error
FROM idgen_private.tag AS t,
     idgen_private.segment_state(t.tag, t.start, t.increment, t.max_value) AS s;

COMMENT ON VIEW idgen_private.segments IS 'idgen_segments, with the tags of series too';

CREATE OR REPLACE VIEW @extschema@.idgen_segments AS
SELECT * FROM idgen_private.segments WHERE NOT starts_with(tag, 'idgen_series:');

COMMENT ON FUNCTION idgen_private.memory IS
    'the shared memory of all tags and marks in use, counting dropped ones until they are freed';

CREATE FUNCTION @extschema@.idgen_nextval(seq regclass) RETURNS bigint
LANGUAGE c VOLATILE STRICT PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_nextval';

COMMENT ON FUNCTION @extschema@.idgen_nextval IS 'a sequence''s next value, from batches in memory';

CALL idgen_private.allow('everyone', 'FUNCTION idgen_nextval');

CREATE FUNCTION @extschema@.idgen_lastval() RETURNS bigint
LANGUAGE c VOLATILE PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'idgen_pg_lastval';

COMMENT ON FUNCTION @extschema@.idgen_lastval IS 'the last value that idgen_nextval gave this session';

CALL idgen_private.allow('everyone', 'FUNCTION idgen_lastval');

CREATE FUNCTION idgen_private.nextval_sequences(only_in_defaults boolean DEFAULT false) RETURNS oid[]
LANGUAGE c VOLATILE STRICT PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_nextval_sequences';

COMMENT ON FUNCTION idgen_private.nextval_sequences IS
    'the sequences that defaults pass to idgen_nextval, and those that it has batches of';

CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.nextval_sequences');

CREATE FUNCTION idgen_private.sequence_state(
    seq oid, OUT max_id bigint, OUT current_step int, OUT cached bigint, OUT ids_left bigint,
    OUT prefetches bigint, OUT stalls bigint, OUT stall_time interval, OUT last_error text)
LANGUAGE c VOLATILE STRICT PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_sequence_state';

COMMENT ON FUNCTION idgen_private.sequence_state IS 'a sequence''s figures, for idgen_sequences';

CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.sequence_state');

CREATE VIEW @extschema@.idgen_sequences AS
SELECT known::regclass AS sequence, s.*
FROM (SELECT DISTINCT unnest(idgen_private.nextval_sequences())) AS list (known),
     idgen_private.sequence_state(known) AS s
WHERE known IN (SELECT seqrelid FROM pg_sequence);

COMMENT ON VIEW @extschema@.idgen_sequences IS
    'this database''s sequences under idgen_nextval: their progress and waits';

CALL idgen_private.allow('monitor', 'TABLE idgen_sequences');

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

CREATE OR REPLACE FUNCTION @extschema@.idgen_create_mask_key(name text, secret bytea DEFAULT NULL,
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
            HINT = 'Write hexadecimal as ''\x2b7e...'', or leave the secret out for a random one.';
    ELSIF length(secret) = 32 AND encode(secret, 'escape') ~* '^[0-9a-f]{32}$' THEN
        -- Taken as it stands, it would mask differently from the application that has this key.
        RAISE invalid_parameter_value USING
            MESSAGE = 'the secret is hexadecimal text, not the bytes that it spells',
            HINT = 'Write it as ''\x2b7e...'' or as decode(''2b7e...'', ''hex'').';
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

CREATE OR REPLACE FUNCTION @extschema@.idgen_drop_mask_key(name text, if_exists boolean DEFAULT false)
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

CREATE OR REPLACE FUNCTION idgen_private.table_family(tbl regclass) RETURNS SETOF regclass
    LANGUAGE sql STABLE ROWS 10 SET search_path = pg_catalog, pg_temp
    SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
AS $$
    WITH RECURSIVE family(member) AS (
        SELECT tbl::oid
        UNION
        SELECT i.inhrelid FROM family JOIN pg_inherits i ON i.inhparent = member
    )
    SELECT member::regclass FROM family
$$;

CREATE FUNCTION idgen_private.narrow_columns(tbl regclass, col name, needed bigint)
    RETURNS TABLE (label text, type regtype, id_limit bigint, widen_sql text, holder regclass,
        holder_column name)
    LANGUAGE sql STABLE ROWS 1 SET search_path = pg_catalog, pg_temp
    SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
AS $$
    WITH RECURSIVE holder(rel, attname) AS (
        SELECT tbl::oid, col COLLATE "C"
        UNION
        SELECT follower.* FROM holder h, LATERAL (
            SELECT i.inhrelid, h.attname FROM pg_inherits i WHERE i.inhparent = h.rel
            UNION ALL
            SELECT coalesce(pg_partition_root(k.conrelid), k.conrelid)::oid, (
                SELECT attname FROM pg_attribute WHERE attrelid = k.conrelid
                    AND attnum = k.conkey[array_position(k.confkey, referenced.attnum)])
            FROM pg_attribute referenced, pg_constraint k
            WHERE referenced.attrelid = h.rel AND referenced.attname = h.attname
                AND k.confrelid = h.rel AND referenced.attnum = ANY (k.confkey)
                -- No index finds the foreign keys to a table, but one finds what depends on it.
                AND k.oid = ANY (ARRAY(SELECT objid FROM pg_depend
                    WHERE refclassid = 'pg_class'::regclass AND refobjid = h.rel))
        ) follower
    ), narrow AS MATERIALIZED (
        SELECT h.rel, h.attname, a.atttypid, id_limit
        FROM holder h, LATERAL (SELECT atttypid, atttypmod FROM pg_attribute
                WHERE attrelid = h.rel AND attname = h.attname AND atttypid <> 'bigint'::regtype
                LIMIT 1) a,
            idgen_private.type_limit(a.atttypid, a.atttypmod) id_limit
        WHERE id_limit < needed
    )
    SELECT idgen_private.column_name(h.rel, h.attname), h.atttypid::regtype, id_limit,
        format('ALTER TABLE %s ALTER COLUMN %I TYPE bigint', h.rel::regclass, h.attname),
        h.rel::regclass, h.attname
    FROM narrow h
    -- A child's type changes with its parent's.
    WHERE (h.rel, h.attname) NOT IN (
        SELECT unnest(ARRAY(SELECT inhrelid FROM pg_inherits WHERE inhparent = rel)), attname FROM narrow)
    ORDER BY h.rel <> tbl, 1
$$;

COMMENT ON FUNCTION idgen_private.narrow_columns(regclass, name, bigint) IS
    'those of a column and the foreign keys that lead to it which cannot hold an ID';

CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.narrow_columns(regclass, name, bigint)');

CREATE FUNCTION idgen_private.generator_calls(expression pg_node_tree)
    RETURNS TABLE (generator text, tag text, seq regclass, direct boolean)
    LANGUAGE c STABLE STRICT ROWS 1 AS 'MODULE_PATHNAME', 'idgen_pg_generator_calls';

COMMENT ON FUNCTION idgen_private.generator_calls IS
    'the calls of idgen''s generators and of nextval in a default';

CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.generator_calls');

CREATE FUNCTION idgen_private.column_calls(tbl regclass, col name)
    RETURNS TABLE (generator text, tag text, seq regclass, direct boolean)
    LANGUAGE sql STABLE ROWS 1 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT DISTINCT c.* FROM pg_attribute a, idgen_private.generator_calls(coalesce(
        (SELECT adbin FROM pg_attrdef WHERE adrelid = a.attrelid AND adnum = a.attnum),
        (SELECT typdefaultbin FROM pg_type WHERE oid = a.atttypid))) c
    WHERE a.attrelid = tbl AND a.attname = col
$$;

COMMENT ON FUNCTION idgen_private.column_calls IS
    'those calls in one column''s default, or in its domain''s';

CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.column_calls');

CREATE FUNCTION idgen_private.fed_columns()
    RETURNS TABLE (tbl regclass, col name, generator text, tag text, direct boolean,
        inherited boolean, seq regclass)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off
AS $$
    WITH caller AS MATERIALIZED (
        SELECT DISTINCT classid, objid FROM pg_depend
        WHERE refclassid = 'pg_proc'::regclass AND refobjid = ANY (ARRAY(
            SELECT oid FROM pg_proc
            WHERE pronamespace = (SELECT extnamespace FROM pg_extension WHERE extname = 'idgen')
                AND proname IN
                    ('idgen_segment', 'idgen_snowflake', 'idgen_snowflake_for_shard', 'idgen_nextval')))
    ), fed(rel, number) AS MATERIALIZED (
        SELECT own.* FROM caller,
            LATERAL (SELECT adrelid, adnum::int FROM pg_attrdef WHERE oid = objid OFFSET 0) own
        WHERE classid = 'pg_attrdef'::regclass
        UNION
        SELECT objid, objsubid FROM pg_depend
        WHERE classid = 'pg_class'::regclass AND refclassid = 'pg_type'::regclass
            AND refobjid = ANY (ARRAY(SELECT objid FROM caller WHERE classid = 'pg_type'::regclass))
    )
    SELECT rel::regclass, a.attname, c.generator, c.tag, c.direct,
        EXISTS (SELECT FROM pg_inherits, idgen_private.column_calls(inhparent, a.attname) parents
            WHERE inhrelid = rel AND parents IS NOT DISTINCT FROM c OFFSET 0),
        c.seq
    FROM fed,
        LATERAL (SELECT attname FROM pg_attribute JOIN pg_class t ON t.oid = rel
            WHERE attrelid = rel AND attnum = number AND t.relkind IN ('r', 'p', 'f')
                AND NOT pg_is_other_temp_schema(t.relnamespace) OFFSET 0) a,
        idgen_private.column_calls(rel, a.attname) c
    WHERE c.generator <> 'serial'
$$;

COMMENT ON FUNCTION idgen_private.fed_columns() IS
    'the columns whose default, or whose domain''s default, calls a generator';

CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.fed_columns()');

CREATE FUNCTION idgen_private.holds_integers(tbl regclass, col name) RETURNS boolean
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH RECURSIVE base(type) AS (
        SELECT atttypid FROM pg_attribute WHERE attrelid = tbl AND attname = col
        UNION ALL
        SELECT (SELECT typbasetype FROM pg_type WHERE oid = type) FROM base WHERE type <> 0
    )
    SELECT EXISTS (SELECT FROM base WHERE type = ANY ('{int2,int4,int8}'::regtype[]))
$$;

COMMENT ON FUNCTION idgen_private.holds_integers IS
    'whether a column is of an integer type, or of a domain over one';

CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.holds_integers');

CREATE OR REPLACE FUNCTION idgen_private.old_sequences(tbl regclass, col name)
    RETURNS TABLE (seq regclass, identity_of regclass, other_users text)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
    SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
AS $$
    WITH target AS (
        SELECT a.attrelid, a.attnum, own.oid AS attrdef
        FROM idgen_private.table_family(tbl) member
        JOIN pg_attribute a ON a.attrelid = member AND a.attname = col
        LEFT JOIN pg_attrdef own ON own.adrelid = a.attrelid AND own.adnum = a.attnum
    ), source(seq, identity_of) AS (
        SELECT link.* FROM target, LATERAL (
            SELECT refobjid, NULL::oid FROM pg_depend
            WHERE (classid, objid, refclassid) = ('pg_attrdef'::regclass, attrdef, 'pg_class'::regclass)
            UNION
            SELECT objid, CASE deptype WHEN 'i' THEN attrelid END FROM pg_depend
            WHERE (classid, refclassid, refobjid, refobjsubid)
                = ('pg_class'::regclass, 'pg_class'::regclass, attrelid, attnum)) link
    )
    SELECT seq::regclass, max(identity_of)::regclass, (
        SELECT string_agg(description, ', ' ORDER BY description) FROM (
            SELECT pg_describe_object(d.classid, d.objid, d.objsubid) FROM pg_depend d
            WHERE d.refclassid = 'pg_class'::regclass AND d.refobjid = seq AND d.deptype = 'n'
                AND (d.classid <> 'pg_attrdef'::regclass
                    OR d.objid NOT IN (SELECT attrdef FROM target WHERE attrdef IS NOT NULL))
            UNION
            SELECT pg_describe_object(d.refclassid, d.refobjid, d.refobjsubid) FROM pg_depend d
            WHERE d.classid = 'pg_class'::regclass AND d.objid = seq AND d.deptype IN ('a', 'i', 'e')
                AND (d.refobjid, d.refobjsubid) NOT IN (SELECT attrelid, attnum FROM target)
        ) users(description))
    FROM source JOIN pg_sequence ON seqrelid = seq
    GROUP BY seq ORDER BY seq
$$;

CREATE OR REPLACE FUNCTION idgen_private.inserters(tbl regclass, sequences regclass[]) RETURNS SETOF name
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
    SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
AS $$
    WITH RECURSIVE way_in(rel) AS (
        SELECT member::oid FROM idgen_private.table_family(tbl) member
        UNION
        SELECT r.ev_class FROM way_in, LATERAL (
            SELECT (SELECT ev_class FROM pg_rewrite WHERE oid = objid) FROM pg_depend
            WHERE (classid, refclassid, refobjid) = ('pg_rewrite'::regclass, 'pg_class'::regclass, rel)
            OFFSET 0) r(ev_class)
        WHERE pg_relation_is_updatable(r.ev_class, false) & 8 <> 0 AND (
            SELECT has_any_column_privilege(relowner, rel, 'INSERT') AND NOT EXISTS (
                SELECT FROM pg_options_to_table(reloptions)
                WHERE CASE option_name WHEN 'security_invoker' THEN option_value::boolean END)
            FROM pg_class WHERE oid = r.ev_class)
    ), inserter(role) AS (
        SELECT grantee FROM (
            SELECT coalesce(relacl, acldefault('r', relowner)) FROM way_in JOIN pg_class ON oid = rel
            UNION ALL
            SELECT attacl FROM way_in JOIN pg_attribute ON attrelid = rel WHERE NOT attisdropped
        ) lists(acl), aclexplode(acl)
        WHERE privilege_type = 'INSERT'
        UNION
        SELECT grantee FROM pg_class, aclexplode(relacl)
        WHERE oid = ANY (sequences) AND privilege_type IN ('USAGE', 'UPDATE')
        UNION
        SELECT roleid FROM pg_auth_members WHERE roleid = 'pg_write_all_data'::regrole
    )
    SELECT coalesce(rolname, 'public') FROM inserter LEFT JOIN pg_roles ON oid = role ORDER BY 1
$$;

CREATE OR REPLACE FUNCTION idgen_private.stale_readers(sequences regclass[]) RETURNS SETOF regprocedure
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT p.oid::regprocedure
    FROM pg_proc p, lower(coalesce(pg_get_function_sqlbody(p.oid), p.prosrc)) body
    WHERE cardinality(sequences) > 0
        AND p.pronamespace <> ALL ('{pg_catalog,information_schema}'::regnamespace[])
        AND NOT EXISTS (SELECT FROM pg_depend
            WHERE classid = 'pg_proc'::regclass AND objid = p.oid AND deptype = 'e')
        -- A currval of a constant that names another sequence goes on working.
        AND (body ~ $re$\mlastval"?\s*\(|\mcurrval"?\s*\((?!\s*'[^']+'(::regclass)?\s*\))$re$
            OR EXISTS (SELECT FROM unnest(ARRAY(SELECT relname FROM pg_class WHERE oid = ANY (sequences)))
                relname WHERE strpos(body, lower(relname)) > 0))
    ORDER BY p.oid::regprocedure::text
$$;

CREATE FUNCTION idgen_private.table_functions(tbl regclass)
    RETURNS TABLE (function regprocedure, body text, uses_table boolean)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT p.oid::regprocedure, source,
        source ~ (SELECT '(^|\W)' || regexp_replace(lower(relname), '(\W)', '\\\1', 'g') || '(\W|$)'
            FROM pg_class WHERE oid = tbl)
        OR p.oid = ANY (ARRAY(SELECT tgfoid FROM pg_trigger
            WHERE tgrelid = ANY (ARRAY(SELECT idgen_private.table_family(tbl)::oid))))
    FROM pg_proc p, lower(coalesce(pg_get_function_sqlbody(p.oid), p.prosrc)) source
    WHERE p.oid >= 16384 AND NOT EXISTS (SELECT FROM pg_depend
        WHERE classid = 'pg_proc'::regclass AND objid = p.oid AND deptype = 'e' OFFSET 0)
$$;

COMMENT ON FUNCTION idgen_private.table_functions IS
    'users'' functions, their text in lower case, and whether each seems to use a table';

CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.table_functions');

CREATE FUNCTION idgen_private.currval_readers(tbl regclass, seq regclass)
    RETURNS TABLE (reader text, certain boolean)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT function::text,
        uses_table OR strpos(body, (SELECT lower(relname) FROM pg_class WHERE oid = seq)) > 0
    FROM idgen_private.table_functions(tbl)
    WHERE body ~ '\m(currval|lastval)\M'
        AND function = ANY (ARRAY(SELECT idgen_private.stale_readers(ARRAY[seq])))
    UNION
    SELECT pg_describe_object(classid, objid, 0), true FROM pg_depend
    WHERE refclassid = 'pg_class'::regclass AND refobjid = seq AND CASE classid
        WHEN 'pg_attrdef'::regclass THEN (SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE oid = objid)
        WHEN 'pg_rewrite'::regclass THEN pg_get_ruledef(objid) END ~ '\mcurrval\('
    ORDER BY 1
$$;

COMMENT ON FUNCTION idgen_private.currval_readers IS
    'the functions, defaults and rules that seem to read a sequence''s currval or lastval';

CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.currval_readers');

CREATE FUNCTION idgen_private.sequence_top(seq regclass) RETURNS bigint
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    top bigint;
BEGIN
    EXECUTE format('SELECT greatest(last_value, -1) - (NOT is_called)::int FROM %s', seq) INTO top;
    RETURN greatest(top, 0);
END
$$;

COMMENT ON FUNCTION idgen_private.sequence_top IS
    'the largest number that a sequence has issued or reserved, or 0';

CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.sequence_top');

CREATE OR REPLACE FUNCTION idgen_private.column_top(tbl regclass, col name, sequences regclass[])
    RETURNS bigint
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET row_security = off
AS $$
DECLARE
    top bigint;
BEGIN
    EXECUTE format('SELECT greatest(max(%I)::bigint, 0) FROM %s', col, tbl) INTO top;
    RETURN greatest(top, (SELECT max(idgen_private.sequence_top(seq)) FROM unnest(sequences) seq));
END
$$;

CREATE FUNCTION idgen_private.warn_of_other_sources(tbl regclass, col name, sequences regclass[],
    top bigint) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    sign text := CASE
        WHEN sequences = '{}' AND NOT EXISTS (SELECT FROM idgen_private.column_calls(tbl, col))
            THEN 'has no default that draws its IDs'
        WHEN top > (SELECT max(idgen_private.sequence_top(seq)) FROM unnest(sequences) seq)
            THEN 'holds IDs that its sequence did not issue' END;
BEGIN
    IF sign IS NOT NULL THEN
        RAISE WARNING '% %, so something else may assign them', idgen_private.column_name(tbl, col), sign
            USING DETAIL = 'If an application, an ORM''s own sequence or a trigger goes on doing so, '
                'its IDs and the new default''s can repeat each other.',
            HINT = 'Have every writer leave the column to its default.';
    END IF;
END
$$;

COMMENT ON FUNCTION idgen_private.warn_of_other_sources IS
    'warns if a column''s IDs seem not to come from its default';

CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.warn_of_other_sources');

CREATE FUNCTION idgen_private.present_tag(tbl regclass, col name) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
    AS 'SELECT tag FROM idgen_private.column_calls(tbl, col) WHERE direct';

COMMENT ON FUNCTION idgen_private.present_tag IS 'the tag whose IDs a column stores, or NULL';

CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.present_tag');

CREATE FUNCTION idgen_private.warn_of_losses(tbl regclass, col name, generator text, readers text[],
    dry_run boolean) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    label text := idgen_private.column_name(tbl, col);
    loses text := CASE WHEN dry_run THEN 'would lose' ELSE 'loses' END;
    old record;
BEGIN
    SELECT a.attidentity,
        (SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = tbl AND adnum = a.attnum) AS source
    INTO old FROM pg_attribute a WHERE a.attrelid = tbl AND a.attname = col;
    IF old.attidentity = 'a' AND generator <> 'serial' THEN
        RAISE WARNING '% % GENERATED ALWAYS', label, loses
            USING DETAIL = 'An INSERT can then give it a value of its own.';
    ELSIF old.source IS NOT NULL AND NOT EXISTS (SELECT FROM idgen_private.column_calls(tbl, col) c
        WHERE c.direct AND (c.seq IS NOT NULL
            OR c.tag = left(label, 128) AND warn_of_losses.generator IN ('sequence', 'serial'))) THEN
        RAISE WARNING '% % its default %', label, loses, left(old.source, 200)
            USING DETAIL = 'If that kept servers or tables apart, the new generator must do so too.';
    END IF;
    IF readers <> '{}' THEN
        RAISE WARNING 'functions may rely on the old sequence of %: %', label,
            array_to_string(readers, ', ')
            USING DETAIL = 'idgen sets neither currval() nor lastval(), so they fail or get stale values.',
            HINT = format('Use INSERT ... RETURNING, or %s.', CASE generator
                WHEN 'snowflake' THEN 'idgen_last_snowflake()' WHEN 'segment' THEN 'idgen_currval()'
                ELSE 'idgen_lastval()' END);
    END IF;
END
$$;

COMMENT ON FUNCTION idgen_private.warn_of_losses IS 'warns of what a column loses when it is adopted';

CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.warn_of_losses');

CREATE FUNCTION idgen_private.review(object text, problem text) RETURNS idgen_private.step
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RAISE WARNING '% was left as it is: %', object, problem;
    RETURN (object, 'review'::text, NULL::text);
END
$$;

COMMENT ON FUNCTION idgen_private.review IS 'a step that needs a decision, with a warning that says why';

CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.review');

CREATE FUNCTION idgen_private.takes_narrow_integer(function regprocedure) RETURNS boolean
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT p.proargtypes::oid[] && '{int2,int4}'::regtype[]::oid[] AND NOT EXISTS (
        SELECT FROM pg_proc wide WHERE wide.proname = p.proname AND wide.pronargs = p.pronargs
            AND wide.oid <> p.oid AND 'bigint'::regtype = ANY (wide.proargtypes))
    FROM pg_proc p WHERE p.oid = function
$$;

COMMENT ON FUNCTION idgen_private.takes_narrow_integer IS
    'whether a function has a smallint or integer argument, and no overload for bigint';

CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.takes_narrow_integer');

CREATE FUNCTION idgen_private.widening_blockers(tbl regclass, col name) RETURNS SETOF text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
    SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
AS $$
    WITH target AS MATERIALIZED (
        SELECT attrelid, attnum, reltype FROM idgen_private.table_family(tbl) member
        JOIN pg_attribute ON attrelid = member AND attname = col JOIN pg_class c ON c.oid = member
    )
    SELECT pg_describe_object(classid, objid, objsubid)
    FROM target JOIN pg_depend d
        ON (refclassid, refobjid, refobjsubid) = ('pg_class'::regclass, attrelid, attnum)
    WHERE classid = ANY ('{pg_rewrite,pg_trigger,pg_policy,pg_proc,pg_publication_rel}'::regclass[])
        -- A generated column, as PostgreSQL 14 and as later versions record it.
        OR classid = 'pg_class'::regclass AND objid = attrelid
        OR classid = 'pg_attrdef'::regclass AND deptype = 'n'
        -- A constraint or an index that passes the column to a function.
        OR EXISTS (SELECT FROM pg_depend f
            WHERE (f.classid, f.objid, f.refclassid) = (d.classid, d.objid, 'pg_proc'::regclass)
                AND idgen_private.takes_narrow_integer(f.refobjid))
    UNION
    SELECT format('the partition key of %s', attrelid::regclass) FROM target
    JOIN pg_depend ON (classid, objid, objsubid, deptype) = ('pg_class'::regclass, attrelid, attnum, 'i')
    UNION
    SELECT pg_describe_object(classid, objid, objsubid) FROM target
    JOIN pg_depend ON refclassid = 'pg_type'::regclass
        AND refobjid IN (reltype, (SELECT typarray FROM pg_type WHERE oid = reltype))
    WHERE classid = 'pg_class'::regclass AND objsubid > 0
        AND (SELECT relkind FROM pg_class WHERE oid = objid) IN ('r', 'p', 'm')
$$;

COMMENT ON FUNCTION idgen_private.widening_blockers IS
    'the objects that keep a column''s type from being changed';

CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.widening_blockers');

CREATE FUNCTION idgen_private.narrow_functions(tbl regclass, col name) RETURNS SETOF regprocedure
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH known AS MATERIALIZED (SELECT * FROM idgen_private.table_functions(tbl)),
    users AS MATERIALIZED (SELECT body FROM known WHERE uses_table)
    SELECT function FROM known JOIN pg_proc p ON p.oid = function
    WHERE uses_table AND (body ~ '\m(int|int2|int4|integer|smallint)\M'
            OR coalesce(proallargtypes, proargtypes::oid[]) || prorettype
                && '{int2,int4,_int2,_int4}'::regtype[]::oid[])
        OR idgen_private.takes_narrow_integer(function) AND (
            EXISTS (SELECT FROM users WHERE strpos(users.body, lower(proname)) > 0)
            OR EXISTS (SELECT FROM unnest(proargnames) argument, pg_class c
                WHERE c.oid = tbl AND (col <> 'id' AND strpos(argument, col) > 0
                    OR strpos(argument, rtrim(c.relname, 's') || '_' || col) > 0)))
$$;

COMMENT ON FUNCTION idgen_private.narrow_functions IS
    'the functions that seem to handle a column''s values as smallint or integer';

CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.narrow_functions');

CREATE OR REPLACE FUNCTION idgen_private.widening_steps(tbl regclass, col name, needed bigint, widen boolean)
    RETURNS SETOF idgen_private.step
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    -- Changing a column of a domain to bigint would drop the domain's constraints unasked.
    blockers text := (SELECT string_agg(format('%s (%s)', n.label, n.type), ', ')
        FROM idgen_private.narrow_columns(tbl, col, needed) n JOIN pg_type t ON t.oid = n.type
        WHERE NOT widen OR t.typtype = 'd');
    functions text[];
BEGIN
    IF blockers IS NOT NULL THEN
        RAISE datatype_mismatch USING
            MESSAGE = format('columns are too narrow for the generator''s IDs: %s', blockers),
            DETAIL = format('Its IDs go up to %s.', needed),
            HINT = CASE WHEN widen THEN 'Change these columns to a domain over bigint first.'
                ELSE 'Pass widen => true to make them bigint, which rewrites their tables, '
                    'or use a new tag with generator => ''segment''.' END;
    END IF;

    functions := ARRAY(SELECT DISTINCT idgen_private.narrow_functions(n.holder, n.holder_column)::text
        FROM idgen_private.narrow_columns(tbl, col, needed) n ORDER BY 1);
    IF functions <> '{}' THEN
        RAISE WARNING 'functions may break when % is widened: %', idgen_private.column_name(tbl, col),
            array_to_string(functions, ', ')
            USING DETAIL = 'A bigint does not match an integer argument, and large IDs overflow a variable.',
            HINT = 'Make their arguments, results and variables bigint in the same transaction.';
    END IF;
    SELECT string_agg(DISTINCT blocker, ', ') INTO blockers
    FROM idgen_private.narrow_columns(tbl, col, needed) n,
        idgen_private.widening_blockers(n.holder, n.holder_column) blocker;
    IF blockers IS NOT NULL THEN
        RAISE feature_not_supported USING
            MESSAGE = format('cannot widen %s, because of %s', idgen_private.column_name(tbl, col), blockers),
            DETAIL = concat('PostgreSQL cannot change the type of a column that these use.',
                ' These functions may need bigint too: ' || nullif(array_to_string(functions, ', '), '') || '.'),
            HINT = 'In one transaction, drop them, adopt the column, and create them again.';
    END IF;

    RETURN QUERY SELECT n.label, 'widen', n.widen_sql
        FROM idgen_private.narrow_columns(tbl, col, needed) n;
    RETURN QUERY SELECT unnest(functions), 'review', NULL;
END
$$;

CREATE FUNCTION idgen_private.release_identity(tbl regclass, col name) RETURNS void
    LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'idgen_pg_release_identity';

COMMENT ON FUNCTION idgen_private.release_identity IS
    'DROP IDENTITY for one table, but the column goes on owning the sequence';

CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.release_identity');

CREATE FUNCTION idgen_private.kept_sequence(tbl regclass, col name, generator text) RETURNS regclass
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT coalesce((SELECT min(seq::oid)::regclass FROM idgen_private.column_calls(tbl, col)),
        pg_get_serial_sequence(tbl::text, col)::regclass)
    WHERE generator IN ('sequence', 'serial') AND NOT EXISTS (
        SELECT FROM idgen_private.column_calls(tbl, col) c WHERE c.generator IN ('segment', 'snowflake'))
$$;

COMMENT ON FUNCTION idgen_private.kept_sequence IS
    'the sequence that a column goes on using under this generator, or NULL';

CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.kept_sequence');

CREATE FUNCTION idgen_private.advance_sequence(seq regclass, past bigint) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    increment bigint := (SELECT seqincrement FROM pg_sequence WHERE seqrelid = seq);
    stored record;
BEGIN
    EXECUTE format('ALTER SEQUENCE %s OWNER TO %s', seq,
        (SELECT relowner::regrole FROM pg_class WHERE oid = seq));
    EXECUTE format('SELECT last_value, is_called FROM %s', seq) INTO stored;

    -- Setting the same value again makes idgen_nextval give up its batches, which may hold `past`.
    PERFORM setval(seq, (stored.last_value
            + div(greatest(past::numeric - stored.last_value, 0), increment) * increment)::bigint,
        stored.is_called OR past >= stored.last_value);
END
$$;

COMMENT ON FUNCTION idgen_private.advance_sequence IS
    'makes an ascending sequence''s later values exceed a number, in its own strides';

CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.advance_sequence');

CREATE FUNCTION idgen_private.sequence_grants(tbl regclass, seq text, old_counters regclass[])
    RETURNS SETOF idgen_private.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT role::text, 'grant', format('GRANT USAGE ON SEQUENCE %s TO %I', seq, role)
    FROM idgen_private.inserters(tbl, old_counters) role
    WHERE role NOT IN ('pg_write_all_data', (SELECT pg_get_userbyid(relowner) FROM pg_class WHERE oid = tbl))
$$;

COMMENT ON FUNCTION idgen_private.sequence_grants IS
    'the steps that give a sequence to those who may insert, or could draw before';

CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.sequence_grants');

CREATE FUNCTION idgen_private.kept_sequence_steps(tbl regclass, col name, kept regclass, top bigint,
    widen boolean, to_idgen boolean) RETURNS SETOF idgen_private.step
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    largest CONSTANT bigint := 9223372036854775807;
    rules pg_sequence := (SELECT s FROM pg_sequence s WHERE seqrelid = kept);
    is_behind boolean;
BEGIN
    IF widen THEN
        RETURN QUERY SELECT * FROM idgen_private.widening_steps(tbl, col, largest, widen);
        RETURN QUERY SELECT kept::text, 'widen', format('ALTER SEQUENCE %s AS bigint NO MAXVALUE', kept)
            WHERE rules.seqmax < largest AND rules.seqincrement > 0 AND NOT rules.seqcycle;
        rules.seqmax := largest;
    END IF;

    is_behind := rules.seqincrement > 0 AND NOT rules.seqcycle AND top > idgen_private.sequence_top(kept);
    IF is_behind AND top::numeric + rules.seqincrement > rules.seqmax THEN
        RETURN NEXT idgen_private.review(kept::text, format('it would have no value above %s', top));
    ELSIF is_behind THEN
        RETURN NEXT (kept::text, 'advance'::text,
            format('SELECT idgen_private.advance_sequence(%L, %s)', kept, top));
    END IF;

    -- idgen_nextval skips a margin in a sequence that was last written before a promotion. One that it
    -- did not serve then owes none, so it is written again as it stands.
    IF to_idgen AND rules.seqincrement > 0
        AND NOT EXISTS (SELECT FROM idgen_private.column_calls(tbl, col) WHERE generator = 'sequence')
        AND pg_has_role((SELECT relowner FROM pg_class WHERE oid = kept), 'USAGE')
        AND NOT pg_is_in_recovery() AND NOT starts_with(pg_walfile_name(pg_current_wal_lsn()), '00000001')
    THEN
        RETURN NEXT (kept::text, 'advance'::text,
            format('SELECT idgen_private.advance_sequence(%L, %L)', kept, -largest - 1));
    END IF;

    -- A sequence that others use too must not be dropped with this table.
    RETURN QUERY SELECT kept::text, 'own sequence',
            format('ALTER SEQUENCE %s OWNED BY %s', kept, idgen_private.column_name(tbl, col))
        FROM idgen_private.old_sequences(tbl, col) s
        WHERE s.seq = kept AND s.other_users IS NULL AND pg_get_serial_sequence(tbl::text, col) IS NULL
            AND (SELECT (relnamespace, relowner) FROM pg_class WHERE oid = kept)
                = (SELECT (relnamespace, relowner) FROM pg_class WHERE oid = tbl);
END
$$;

COMMENT ON FUNCTION idgen_private.kept_sequence_steps IS
    'the steps that make a column''s own sequence fit it and exceed its top';

CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.kept_sequence_steps');

CREATE FUNCTION idgen_private.new_sequence_name(tbl regclass, col name) RETURNS text
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    relation pg_class := (SELECT c FROM pg_class c WHERE c.oid = tbl);
    stem text := relation.relname || '_' || col;
    suffix text := '_seq';
    attempt int := 0;
    result text;
BEGIN
    LOOP
        WHILE octet_length(stem || suffix) > 63 LOOP
            stem := left(stem, -1);
        END LOOP;
        result := format('%s.%I', relation.relnamespace::regnamespace, stem || suffix);
        EXIT WHEN to_regclass(result) IS NULL;
        attempt := attempt + 1;
        suffix := '_seq' || attempt;
    END LOOP;
    RETURN result;
END
$$;

COMMENT ON FUNCTION idgen_private.new_sequence_name IS 'a free name like that of a serial''s sequence';

CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.new_sequence_name');

CREATE FUNCTION idgen_private.new_sequence_steps(tbl regclass, col name, seq text, top bigint,
    widen boolean, dry_run boolean) RETURNS SETOF idgen_private.step
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    largest CONSTANT bigint := 9223372036854775807;
    old_tag text := idgen_private.present_tag(tbl, col);
    cap bigint := (SELECT coalesce(min(id_limit), largest)
        FROM idgen_private.narrow_columns(tbl, col, largest) WHERE NOT widen);
    stride int := 1;
    first_id numeric := top + 1::numeric;
    other_users text;
    old record;
BEGIN
    IF old_tag IS NOT NULL THEN
        SELECT string_agg(idgen_private.column_name(f.tbl, f.col), ', ' ORDER BY f.tbl::text, f.col)
        INTO other_users FROM idgen_private.fed_columns() f
        WHERE f.tag = old_tag AND NOT (f.col = new_sequence_steps.col
            AND f.tbl IN (SELECT idgen_private.table_family(new_sequence_steps.tbl)));
        IF other_users IS NOT NULL THEN
            RAISE dependent_objects_still_exist USING
                MESSAGE = format('tag "%s" is also used by %s', old_tag, other_users),
                DETAIL = 'The tag and a new sequence would issue the same numbers.',
                HINT = 'If these columns may have the same IDs, first adopt each to a tag of its own.';
        END IF;

        SELECT * INTO old FROM @extschema@.idgen_segments WHERE tag = old_tag;
        IF old.shared_as IS NOT NULL THEN
            RAISE object_not_in_prerequisite_state USING
                MESSAGE = format('tag "%s" is shared, and a sequence would repeat other servers'' IDs', old_tag),
                HINT = 'If no other server draws from it any more, call idgen_unshare_segment() first.';
        ELSIF FOUND THEN
            stride := old.increment;
            first_id := greatest(first_id, old.max_id + 1::numeric, old.start);
            first_id := first_id + mod(mod(old.start - first_id, stride) + stride, stride);
            cap := CASE WHEN widen THEN cap ELSE least(cap, old.max_value) END;
        ELSE
            old_tag := NULL;
        END IF;
    ELSIF EXISTS (SELECT FROM idgen_private.column_calls(tbl, col) WHERE generator = 'snowflake' AND direct)
    THEN
        first_id := greatest(first_id, 1 + CASE WHEN dry_run
            THEN @extschema@.idgen_snowflake_floor(clock_timestamp()) ELSE @extschema@.idgen_snowflake() END);
    END IF;
    IF first_id > cap THEN
        RAISE sequence_generator_limit_exceeded USING
            MESSAGE = format('a sequence would have no ID left for %s', idgen_private.column_name(tbl, col)),
            DETAIL = format('Its next ID would be %s, and its limit %s.', first_id, cap),
            HINT = 'Pass widen => true.';
    END IF;

    RETURN QUERY SELECT * FROM idgen_private.widening_steps(tbl, col, cap, widen);

    -- START is where RESTART IDENTITY goes back to.
    RETURN NEXT (seq, 'create sequence'::text,
        format('CREATE SEQUENCE %1$s AS %2$s INCREMENT %3$s MINVALUE %4$s MAXVALUE %5$s START %4$s; '
            'ALTER SEQUENCE %1$s RESTART %6$s; ALTER SEQUENCE %1$s OWNER TO %7$s; '
            'ALTER SEQUENCE %1$s OWNED BY %8$s', seq,
            CASE WHEN cap <= 32767 THEN 'smallint' WHEN cap <= 2147483647 THEN 'integer' ELSE 'bigint' END,
            stride, mod(first_id - 1, stride) + 1, cap, first_id,
            (SELECT relowner::regrole FROM pg_class WHERE oid = tbl), idgen_private.column_name(tbl, col)));
    RETURN QUERY SELECT * FROM idgen_private.sequence_grants(tbl, seq,
        ARRAY[to_regclass('idgen_private.' || idgen_private.sequence_name(old_tag))]);

    -- The tag would issue the same numbers as the sequence.
    RETURN QUERY SELECT old_tag, 'drop tag', format('SELECT @extschema@.idgen_drop_segment(%L)', old_tag)
        WHERE old_tag IS NOT NULL;
END
$$;

COMMENT ON FUNCTION idgen_private.new_sequence_steps IS
    'the steps that give a column a sequence above all that its generator has issued';

CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.new_sequence_steps');

CREATE FUNCTION idgen_private.sequence_steps(tbl regclass, col name, generator text, kept regclass,
    top bigint, widen boolean, dry_run boolean) RETURNS SETOF idgen_private.step
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    seq text := coalesce(kept::text, idgen_private.new_sequence_name(tbl, col));
    is_identity boolean := (SELECT attidentity <> '' FROM pg_attribute WHERE attrelid = tbl AND attname = col);
BEGIN
    IF kept IS NULL THEN
        RETURN QUERY SELECT * FROM idgen_private.new_sequence_steps(tbl, col, seq, top, widen, dry_run);
    ELSE
        IF is_identity AND generator = 'sequence' THEN
            RETURN QUERY SELECT idgen_private.column_name(member, col), 'drop identity',
                    format('SELECT idgen_private.release_identity(%L, %L)', member, col)
                FROM idgen_private.table_family(tbl) member
                WHERE (SELECT attidentity <> '' FROM pg_attribute WHERE attrelid = member AND attname = col)
                    AND member NOT IN (SELECT s.identity_of FROM idgen_private.old_sequences(tbl, col) s
                        WHERE s.seq <> kept AND s.identity_of IS NOT NULL);
        END IF;
        RETURN QUERY SELECT * FROM idgen_private.kept_sequence_steps(tbl, col, kept, top, widen,
            generator = 'sequence');

        -- An identity column is on plain nextval already.
        IF is_identity AND generator = 'serial' THEN
            RETURN;
        ELSIF is_identity OR NOT EXISTS (SELECT FROM idgen_private.column_calls(tbl, col) c WHERE c.seq = kept)
        THEN
            RETURN QUERY SELECT * FROM idgen_private.sequence_grants(tbl, seq, '{}');
        END IF;
    END IF;
    RETURN NEXT (idgen_private.column_name(tbl, col), 'set default'::text,
        format('ALTER TABLE %s ALTER COLUMN %I SET DEFAULT %s(%L)', tbl, col,
            CASE generator WHEN 'sequence' THEN '@extschema@.idgen_nextval' ELSE 'nextval' END, seq));
END
$$;

COMMENT ON FUNCTION idgen_private.sequence_steps IS
    'the steps that put a column on idgen_nextval or on nextval';

CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.sequence_steps');

CREATE OR REPLACE FUNCTION idgen_private.check_adoptable(tbl regclass, col name) RETURNS void
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    relation pg_class := (SELECT c FROM pg_class c WHERE c.oid = tbl);
    target record;
BEGIN
    IF coalesce(relation.relkind NOT IN ('r', 'p'), true) THEN
        RAISE wrong_object_type USING MESSAGE = format('%s is not a table', tbl),
            HINT = 'Name the table that holds the key.';
    ELSIF NOT pg_has_role(relation.relowner, 'USAGE') THEN
        RAISE insufficient_privilege USING MESSAGE = format('must be owner of table %s', tbl),
            HINT = 'idgen_adopt alters the table with its caller''s rights.';
    END IF;

    SELECT a.attinhcount, a.attgenerated, a.atttypid::regtype AS type INTO target
    FROM pg_attribute a WHERE a.attrelid = tbl AND a.attname = col AND a.attnum > 0;
    IF NOT FOUND THEN
        RAISE undefined_column USING
            MESSAGE = format('column "%s" of table %s does not exist', col, tbl),
            HINT = coalesce((SELECT format('Write the name exactly, without double quotes: %L.', attname)
                    FROM pg_attribute
                    WHERE attrelid = tbl AND lower(attname) = lower(btrim(col, ' "')) LIMIT 1),
                'Name the column that holds the key.');
    ELSIF target.attinhcount > 0 THEN
        RAISE wrong_object_type USING
            MESSAGE = format('column %s is inherited', idgen_private.column_name(tbl, col)),
            HINT = format('Adopt %s, which moves its partitions or children too.',
                coalesce(pg_partition_root(tbl),
                    (SELECT min(inhparent)::regclass FROM pg_inherits WHERE inhrelid = tbl)));
    ELSIF target.attgenerated <> '' THEN
        RAISE wrong_object_type USING
            MESSAGE = format('column %s is generated', idgen_private.column_name(tbl, col)),
            HINT = 'Adopt the column that it is computed from.';
    ELSIF NOT idgen_private.holds_integers(tbl, col) THEN
        RAISE datatype_mismatch USING
            MESSAGE = format('column %s is of type %s', idgen_private.column_name(tbl, col), target.type),
            HINT = 'Only smallint, integer and bigint columns can be adopted.';
    END IF;
END
$$;

CREATE FUNCTION idgen_private.adoption_steps(tbl regclass, col name, generator text, tag text,
    widen boolean, dry_run boolean) RETURNS SETOF idgen_private.step
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    label text := idgen_private.column_name(tbl, col);
    sequences regclass[] := ARRAY(SELECT seq FROM idgen_private.old_sequences(tbl, col));
    kept regclass := idgen_private.kept_sequence(tbl, col, generator);
    dropped regclass[] := array_remove(sequences, kept);
    top bigint;
    readers text[];
    old record;
BEGIN
    -- The rows that row security hides need not be read if the sequence that is kept issued their IDs.
    IF kept IS NULL OR dropped <> '{}' OR NOT row_security_active(tbl) OR NOT (
        EXISTS (SELECT FROM idgen_private.column_calls(tbl, col) c WHERE c.direct AND c.seq = kept)
        OR (SELECT attidentity <> '' FROM pg_attribute WHERE attrelid = tbl AND attname = col))
    THEN
        top := idgen_private.column_top(tbl, col, sequences);
    END IF;
    FOR old IN SELECT * FROM idgen_private.old_sequences(tbl, col) s,
        LATERAL (SELECT seqincrement FROM pg_sequence WHERE seqrelid = s.seq OFFSET 0) rules
        WHERE s.seq = ANY (dropped)
    LOOP
        IF old.other_users IS NOT NULL THEN
            RAISE dependent_objects_still_exist USING
                MESSAGE = format('sequence %s is also used by %s', old.seq, old.other_users),
                HINT = 'Adopting drops the sequence. Move its other users off it first.';
        ELSIF old.seqincrement < 0 THEN
            RAISE feature_not_supported USING
                MESSAGE = format('sequence %s counts downward', old.seq),
                HINT = 'Every generator of idgen counts upward.';
        ELSIF old.identity_of IS NOT NULL THEN
            RETURN NEXT (idgen_private.column_name(old.identity_of, col), 'drop identity'::text,
                format('ALTER TABLE %s ALTER COLUMN %I DROP IDENTITY', old.identity_of, col));
        END IF;
    END LOOP;

    IF generator IN ('sequence', 'serial') THEN
        RETURN QUERY SELECT * FROM
            idgen_private.sequence_steps(tbl, col, generator, kept, top, widen, dry_run);
    ELSE
        IF generator = 'snowflake' THEN
            RETURN QUERY SELECT * FROM idgen_private.snowflake_steps(tbl, col, top, widen);
        ELSE
            RETURN QUERY SELECT * FROM idgen_private.segment_steps(tbl, col,
                greatest(top, (SELECT s.max_id FROM @extschema@.idgen_segments s
                    WHERE s.tag = nullif(idgen_private.present_tag(tbl, col), adoption_steps.tag))),
                widen, tag, sequences);
        END IF;
        RETURN NEXT (label, 'set default'::text,
            format('ALTER TABLE %s ALTER COLUMN %I SET DEFAULT @extschema@.%s', tbl, col,
                coalesce('idgen_segment(' || quote_literal(tag) || ')', 'idgen_snowflake()')));
    END IF;
    RETURN QUERY SELECT s.seq::text, 'drop sequence', format('DROP SEQUENCE %s', s.seq)
        FROM idgen_private.old_sequences(tbl, col) s WHERE s.identity_of IS NULL AND s.seq = ANY (dropped);

    readers := ARRAY(SELECT idgen_private.stale_readers(dropped)::text
        UNION SELECT reader FROM idgen_private.currval_readers(tbl, kept)
        WHERE generator = 'sequence' AND kept IS NOT NULL ORDER BY 1);
    RETURN QUERY SELECT unnest(readers), 'review', NULL;
    PERFORM idgen_private.warn_of_losses(tbl, col, generator, readers, dry_run);
    PERFORM idgen_private.warn_of_other_sources(tbl, col, sequences, top);
END
$$;

COMMENT ON FUNCTION idgen_private.adoption_steps IS 'the steps that move a locked column to a generator';

CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.adoption_steps');

CREATE OR REPLACE FUNCTION @extschema@.idgen_adopt(tbl regclass, col name, generator text DEFAULT 'snowflake',
    tag text DEFAULT NULL, widen boolean DEFAULT false, dry_run boolean DEFAULT false)
    RETURNS TABLE (object text, action text, sql text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET quote_all_identifiers = off
    SET jit = off
AS $$
BEGIN
    generator := lower(btrim(substr(generator, 1, 64)));
    IF num_nulls(tbl, col, generator, widen, dry_run) > 0 THEN
        RAISE null_value_not_allowed USING MESSAGE = 'only the tag may be null in idgen_adopt',
            HINT = 'Leave an argument out to get its default.';
    ELSIF generator NOT IN ('snowflake', 'segment', 'sequence', 'serial') THEN
        RAISE invalid_parameter_value USING MESSAGE = format('unknown generator "%s"', generator),
            HINT = 'The generators are ''snowflake'', ''segment'', ''sequence'' and ''serial''.';
    ELSIF generator <> 'segment' AND tag IS NOT NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = format('%ss have no tag', generator),
            HINT = 'Pass generator => ''segment'' to use a tag.';
    ELSIF tag IS NOT NULL AND NOT idgen_private.is_name(tag) THEN
        RAISE invalid_parameter_value USING MESSAGE = 'a tag must have 1 to 128 characters',
            HINT = 'Leave the tag out to name it after the column.';
    ELSIF NOT dry_run
        AND current_setting('transaction_isolation') IN ('repeatable read', 'serializable') THEN
        RAISE invalid_transaction_state USING
            MESSAGE = 'idgen_adopt needs the isolation level READ COMMITTED',
            DETAIL = 'It must see the rows that were committed while it waited for its lock.',
            HINT = 'Start the transaction with BEGIN ISOLATION LEVEL READ COMMITTED.';
    END IF;
    PERFORM idgen_private.check_adoptable(tbl, col);

    -- After a promotion, counters must skip their margin before their limits are read or rewritten.
    PERFORM idgen_private.settle_counters() WHERE NOT dry_run;
    IF generator = 'segment' AND tag IS NULL THEN
        tag := coalesce(idgen_private.present_tag(tbl, col), left(idgen_private.column_name(tbl, col), 128));
    END IF;

    -- Each query sees what the steps before it have waited for. A sequence cannot be named in LOCK,
    -- but altering it keeps nextval() out until the transaction ends.
    FOR stage IN 1..3 LOOP
        FOR object, action, sql IN
            SELECT tbl::text, 'lock', format('LOCK TABLE %s', tbl) WHERE stage = 1
            UNION ALL
            SELECT s.seq::text, 'lock', format('ALTER SEQUENCE %s NO CYCLE', s.seq)
            FROM idgen_private.old_sequences(tbl, col) s
            WHERE stage = 2 AND s.seq IS DISTINCT FROM idgen_private.kept_sequence(tbl, col, generator)
            UNION ALL
            SELECT old_tag, 'lock', format('SELECT @extschema@.idgen_alter_segment(%L)', old_tag)
            FROM idgen_private.present_tag(tbl, col) old_tag
            WHERE stage = 2 AND generator IN ('sequence', 'serial')
                AND to_regclass('idgen_private.' || idgen_private.sequence_name(old_tag)) IS NOT NULL
            UNION ALL
            SELECT * FROM idgen_private.adoption_steps(tbl, col, generator, tag, widen, dry_run)
            WHERE stage = 3
        LOOP
            IF sql IS NOT NULL AND NOT dry_run THEN
                EXECUTE sql;
            END IF;
            RETURN NEXT;
        END LOOP;
    END LOOP;

    -- The table must not come to depend on a generator that fails.
    IF generator = 'snowflake' AND NOT dry_run THEN
        PERFORM @extschema@.idgen_snowflake();
    END IF;
END
$$;

COMMENT ON FUNCTION @extschema@.idgen_adopt(regclass, name, text, text, boolean, boolean) IS
    'moves a key column to snowflakes, a tag or idgen_nextval, or back to nextval; returns the steps';

CREATE FUNCTION idgen_private.columns_to_adopt(tbl regclass, generator text) RETURNS SETOF name
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT attname FROM pg_attribute
    WHERE attrelid = tbl AND attnum > 0 AND NOT attisdropped AND attinhcount = 0 AND attgenerated = ''
        AND CASE
            WHEN attidentity <> '' THEN generator <> 'serial'
            WHEN atthasdef THEN idgen_private.holds_integers(tbl, attname) AND EXISTS (
                SELECT FROM idgen_private.column_calls(tbl, attname) c
                WHERE c.direct AND c.generator <> columns_to_adopt.generator AND (c.seq IS NOT NULL
                    OR columns_to_adopt.generator = 'serial'
                        AND c.tag = left(idgen_private.column_name(tbl, attname), 128))) END
    ORDER BY attnum
$$;

COMMENT ON FUNCTION idgen_private.columns_to_adopt IS
    'the columns of a table that idgen_adopt_schema has yet to move to a generator';

CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.columns_to_adopt');

CREATE FUNCTION idgen_private.tables_to_adopt(schema name, generator text) RETURNS SETOF regclass
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    namespace oid := (SELECT oid FROM pg_namespace WHERE nspname = schema);
BEGIN
    IF generator NOT IN ('snowflake', 'segment', 'sequence', 'serial') THEN
        RAISE invalid_parameter_value USING MESSAGE = format('unknown generator "%s"', generator),
            HINT = 'The generators are ''sequence'', ''segment'', ''snowflake'' and ''serial''.';
    ELSIF namespace IS NULL THEN
        RAISE invalid_schema_name USING MESSAGE = format('schema "%s" does not exist', schema),
            HINT = coalesce((SELECT format('Write the name exactly, without double quotes: %L.', nspname)
                    FROM pg_namespace WHERE lower(nspname) = lower(btrim(schema, ' "')) LIMIT 1),
                'Name the schema that holds the tables, such as ''public''.');
    END IF;
    RETURN QUERY SELECT c.oid::regclass FROM pg_class c
        WHERE relnamespace = namespace AND relkind IN ('r', 'p')
            AND NOT EXISTS (SELECT FROM pg_depend
                WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e' OFFSET 0)
            AND EXISTS (SELECT FROM idgen_private.columns_to_adopt(c.oid, generator))
        ORDER BY relname;
END
$$;

COMMENT ON FUNCTION idgen_private.tables_to_adopt IS
    'the tables of a schema that have such columns, but for those of extensions';

CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.tables_to_adopt');

CREATE FUNCTION idgen_private.wait_for_locks_until(deadline timestamptz) RETURNS text
    LANGUAGE sql
    RETURN set_config('lock_timeout',
        greatest(1, ceil(1000 * extract(epoch FROM deadline - clock_timestamp())))::text, true);

COMMENT ON FUNCTION idgen_private.wait_for_locks_until IS 'sets lock_timeout to the time that is left';

CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.wait_for_locks_until');

CREATE FUNCTION idgen_private.adopt_table(tbl regclass, generator text, dry_run boolean, wait_ms int)
    RETURNS text
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = 0
AS $$
DECLARE
    deadline timestamptz := clock_timestamp() + wait_ms * interval '1 millisecond';
    member regclass;
    col name;
    readers text;
    steps text;
    hint text;
BEGIN
    FOR member IN SELECT m FROM idgen_private.table_family(tbl) m
        WHERE NOT dry_run AND (SELECT relkind IN ('r', 'p') FROM pg_class WHERE oid = m)
    LOOP
        PERFORM idgen_private.wait_for_locks_until(deadline);
        EXECUTE format('LOCK TABLE ONLY %s', member);
    END LOOP;

    FOR col IN SELECT idgen_private.columns_to_adopt(tbl, generator) LOOP
        SELECT string_agg(reader, ', ') INTO readers
        FROM idgen_private.currval_readers(tbl, idgen_private.kept_sequence(tbl, col, 'sequence'))
        WHERE certain AND generator <> 'serial';
        IF readers IS NOT NULL THEN
            RAISE WARNING '% is skipped, because its currval or lastval is read by %',
                idgen_private.column_name(tbl, col), readers
                USING HINT = format('Use INSERT ... RETURNING there, and run this again. If it is not so, '
                    'run SELECT * FROM @extschema@.idgen_adopt(%L, %L, %L);', tbl, col, generator);
            CONTINUE;
        END IF;
        PERFORM idgen_private.wait_for_locks_until(deadline);
        SELECT string_agg(sql, '; ') FILTER (WHERE action <> 'lock') INTO steps
        FROM @extschema@.idgen_adopt(tbl, col, generator, dry_run => dry_run);
        RAISE NOTICE '% % to %', idgen_private.column_name(tbl, col),
            CASE WHEN dry_run THEN 'would move' ELSE 'moves' END, quote_literal(generator)
            USING DETAIL = steps;
    END LOOP;
    RETURN 'done';
EXCEPTION
    WHEN lock_not_available OR deadlock_detected THEN
        RETURN 'busy';
    WHEN OTHERS THEN
        GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
        RAISE WARNING '% cannot be adopted: %', tbl, SQLERRM USING ERRCODE = SQLSTATE,
            HINT = coalesce(nullif(hint, ''), 'Call idgen_adopt() on it to see the whole error.');
        RETURN 'refused';
END
$$;

COMMENT ON FUNCTION idgen_private.adopt_table IS 'one try at adopting the columns of one table';

CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.adopt_table');

CREATE PROCEDURE @extschema@.idgen_adopt_schema(schema name, generator text DEFAULT 'sequence',
    dry_run boolean DEFAULT false)
    LANGUAGE c AS 'MODULE_PATHNAME', 'idgen_pg_adopt_schema';

COMMENT ON PROCEDURE @extschema@.idgen_adopt_schema IS
    'adopts every serial and identity column of a schema, and commits after each table';

CALL idgen_private.allow('everyone', 'PROCEDURE idgen_adopt_schema');

CREATE FUNCTION idgen_private.snowflake_fields(id bigint, layout text, OUT created_at timestamptz,
    OUT node_id int, OUT datacenter_id int, OUT worker_id int, OUT sequence int)
LANGUAGE c IMMUTABLE STRICT AS 'MODULE_PATHNAME', 'idgen_pg_snowflake_decode';

COMMENT ON FUNCTION idgen_private.snowflake_fields IS 'idgen_snowflake_decode';

CREATE FUNCTION idgen_private.advance_series(name text, past bigint, scope text, on_date date)
    RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'idgen_pg_advance_series';

COMMENT ON FUNCTION idgen_private.advance_series IS 'idgen_advance_series';

CREATE FUNCTION idgen_private.stopped_batch(seq regclass, slot int, OUT first_id bigint, OUT last_id bigint)
    LANGUAGE c VOLATILE STRICT PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_stopped_batch';

COMMENT ON FUNCTION idgen_private.stopped_batch IS
    'what a clean stop left of a tag''s batch in slot 0 or 1, until the tag''s first draw';

CREATE FUNCTION idgen_private.unissued_values(layout text, full_scan boolean)
    RETURNS TABLE (tbl regclass, col name, tag text, top bigint, complete boolean)
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT f.tbl, f.col, f.tag, max(m.top), bool_and(m.complete)
    FROM idgen_private.fed_columns() f, LATERAL (
            -- Other servers' snowflakes may be 5 seconds ahead.
            SELECT 1::numeric + greatest(last_id, mark,
                    idgen_private.snowflake_floor(clock_timestamp() + interval '5 seconds', layout)),
                9223372036854775807, 0::bigint, 1
            FROM idgen_private.snowflake_state() WHERE f.generator = 'snowflake' AND layout IS NOT NULL
            UNION ALL
            -- Above its own batches, a shared tag's IDs are other servers' too.
            SELECT ids.low, ids.high, s.start, s.increment
            FROM idgen_private.segments s, LATERAL (
                SELECT greatest(s.max_id + 1::numeric, s.start), s.max_value WHERE s.shared_as IS NULL
                UNION ALL
                SELECT first_id, last_id FROM generate_series(0, 1) slot,
                    idgen_private.cached_batch(s.tag, slot)
                UNION ALL
                SELECT first_id, last_id FROM generate_series(0, 1) slot,
                    idgen_private.stopped_batch(idgen_private.tag_sequence(s.tag), slot)
            ) ids(low, high)
            WHERE s.tag = f.tag OFFSET 0
        ) u(low, high, start, increment),
        idgen_private.table_family(f.tbl) member,
        idgen_private.column_max(member, f.col, least(u.low, u.high)::bigint, u.high, u.start,
            u.increment, full_scan) m
    WHERE f.direct AND NOT f.inherited AND u.low <= u.high
    GROUP BY f.tbl, f.col, f.tag
$$;

COMMENT ON FUNCTION idgen_private.unissued_values IS
    'for each column, the largest value in it that its generator has yet to issue';

CREATE FUNCTION idgen_private.next_value(seq regclass) RETURNS bigint
    LANGUAGE c VOLATILE STRICT PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_next_value';

COMMENT ON FUNCTION idgen_private.next_value IS
    'the lowest value that idgen_nextval has yet to issue; NULL at the end, and where it is plain nextval';

CREATE FUNCTION idgen_private.unissued_sequence_values(full_scan boolean)
    RETURNS TABLE (tbl regclass, col name, seq regclass, top bigint, obstacle text, complete boolean)
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT f.tbl, f.col, f.seq, max(m.top),
        coalesce(idgen_private.stranger_note(f.tbl, f.seq),
            CASE WHEN max(m.top)::numeric + min(seqincrement) > min(seqmax) THEN
                format('it has no value above %s, so change the row or widen it', max(m.top)) END),
        bool_and(m.complete)
    FROM idgen_private.fed_columns() f,
        LATERAL (SELECT seqincrement, seqmax, idgen_private.next_value(f.seq) AS low,
                CASE WHEN seqincrement <= 2147483647 THEN seqincrement ELSE 1 END::int AS stride
            FROM pg_sequence WHERE seqrelid = f.seq OFFSET 0) rules,
        idgen_private.table_family(f.tbl) member,
        idgen_private.column_max(member, f.col, low, seqmax, (low % stride + stride) % stride, stride,
            full_scan) m
    WHERE f.direct AND NOT f.inherited AND low IS NOT NULL
    GROUP BY f.tbl, f.col, f.seq
$$;

COMMENT ON FUNCTION idgen_private.unissued_sequence_values IS
    'for each column on idgen_nextval, the largest value in it that the sequence has yet to issue';

CREATE FUNCTION idgen_private.stranger_note(tbl regclass, counter regclass) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('the owner of %s, %s, may not draw from it; grant that first if the table is meant to '
        'use it', tbl, relowner::regrole)
    FROM pg_class WHERE oid = tbl AND NOT has_sequence_privilege(relowner, counter, 'USAGE, UPDATE')
        AND NOT pg_has_role(relowner, 'pg_database_owner', 'MEMBER')
$$;

COMMENT ON FUNCTION idgen_private.stranger_note IS
    'why a table has no say over a tag''s or another sequence, or NULL';

CREATE FUNCTION idgen_private.tag_obstacle(tbl regclass, tag_name text, top bigint) RETURNS text
    LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp
AS $$
    SELECT coalesce(idgen_private.stranger_note(tbl, idgen_private.tag_sequence(tag)),
        CASE WHEN top >= start + (max_value - start) / increment * increment THEN
            format('it has no ID above %s, so change the row or raise max_value', top) END)
    FROM idgen_private.tag WHERE tag = tag_name
$$;

COMMENT ON FUNCTION idgen_private.tag_obstacle IS
    'why a tag is not advanced past a table''s ID unasked, or NULL';

CREATE FUNCTION idgen_private.is_believable(snowflake bigint, layout text) RETURNS boolean
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT snowflake < idgen_private.snowflake_floor(
        clock_timestamp() + current_setting('idgen.max_clock_jump')::interval, layout)
$$;

COMMENT ON FUNCTION idgen_private.is_believable IS
    'whether a snowflake is ahead of the clock by less than idgen.max_clock_jump';

CREATE FUNCTION idgen_private.series_call(expression pg_node_tree,
    OUT series text, OUT scope text, OUT direct boolean)
    LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'idgen_pg_series_call';

COMMENT ON FUNCTION idgen_private.series_call IS
    'the constant arguments of idgen_number in a default, and whether its result is stored as it is';

CREATE FUNCTION idgen_private.series_columns()
    RETURNS TABLE (series text, tbl regclass, col name, scope text, scope_column name, direct boolean)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH caller AS MATERIALIZED (
        SELECT classid, objid FROM pg_depend
        WHERE refclassid = 'pg_proc'::regclass AND refobjid = ANY (ARRAY(
            SELECT oid FROM pg_proc WHERE proname IN ('idgen_number', 'idgen_set_number')
                AND pronamespace = (SELECT extnamespace FROM pg_extension WHERE extname = 'idgen')))
    )
    SELECT c.series, adrelid::regclass,
        (SELECT attname FROM pg_attribute WHERE (attrelid, attnum) = (adrelid, adnum)), c.scope, NULL::name,
        c.direct
    FROM pg_attrdef, idgen_private.series_call(adbin) c
    WHERE oid = ANY (ARRAY(SELECT objid FROM caller WHERE classid = 'pg_attrdef'::regclass))
        AND c.series IS NOT NULL
    UNION ALL
    SELECT c.series, attrelid::regclass, attname, c.scope, NULL, c.direct
    FROM pg_type t CROSS JOIN idgen_private.series_call(typdefaultbin) c
    JOIN pg_depend ON (classid, refclassid, refobjid) = ('pg_class'::regclass, 'pg_type'::regclass, t.oid)
    JOIN pg_attribute ON (attrelid, attnum) = (objid, objsubid) AND NOT atthasdef
    WHERE t.oid = ANY (ARRAY(SELECT objid FROM caller WHERE classid = 'pg_type'::regclass))
        AND c.series IS NOT NULL AND (SELECT relkind IN ('r', 'p') FROM pg_class WHERE oid = attrelid)
    UNION ALL
    SELECT argument[2], tgrelid::regclass, argument[1],
        CASE WHEN coalesce(argument[3], '') = '' THEN '' END, nullif(argument[3], '')::name, true
    -- Each argument ends in a zero byte.
    FROM pg_trigger, LATERAL (SELECT ARRAY(
        SELECT convert_from(decode(hex[1], 'hex'), getdatabaseencoding())
        FROM regexp_matches(encode(tgargs, 'hex'), '((?:[^0].|0[^0])*)00', 'g') hex)) list(argument)
    WHERE oid = ANY (ARRAY(SELECT objid FROM caller WHERE classid = 'pg_trigger'::regclass))
        AND tgnargs >= 2 AND tgparentid = 0
$$;

COMMENT ON FUNCTION idgen_private.series_columns IS
    'the columns that a default, their domain''s default or idgen_set_number fills from a series';

CREATE FUNCTION idgen_private.series_rows(tbl regclass, col name, scope_column name, format text,
    full_scan boolean) RETURNS TABLE (scope text, period date, n bigint)
    LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'idgen_pg_series_rows';

COMMENT ON FUNCTION idgen_private.series_rows IS
    'the numbers of a format that a column holds; without full_scan, those at the table''s end';

CREATE FUNCTION idgen_private.unissued_numbers(only_series text, full_scan boolean)
    RETURNS TABLE (series text, scope text, period date, top bigint, label text, granted boolean,
        early boolean)
    LANGUAGE sql SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
    WITH source AS MATERIALIZED (
        SELECT s.name, s.format, f.col, f.scope, f.scope_column, member,
            bool_or(idgen_private.stranger_note(f.tbl, idgen_private.tag_sequence(s.tag)) IS NULL) AS granted
        FROM idgen_private.series_columns() f JOIN idgen_private.series s ON s.name = f.series COLLATE "C",
            idgen_private.table_family(f.tbl) member
        WHERE f.direct AND idgen_private.has_counter(s.tag)
            AND EXISTS (SELECT FROM idgen_private.tag t WHERE t.tag = s.tag
                AND (s.name = only_series OR only_series IS NULL AND t.shared_as IS NULL))
        GROUP BY 1, 2, 3, 4, 5, 6
    ), held AS MATERIALIZED (
        SELECT f.name, coalesce(r.scope, f.scope) COLLATE "C" AS scope, r.period, f.granted, f.member,
            f.col, max(r.n) AS top
        FROM source f,
            idgen_private.series_rows(f.member, f.col, coalesce(f.scope_column, ''), f.format, full_scan) r
        GROUP BY 1, 2, 3, 4, 5, 6
    ), place AS MATERIALIZED (
        SELECT s.name, s.start, s.gapless, p.*, greatest(p.period, p.todays_period) AS current
        FROM idgen_private.series s, idgen_private.series_position(s.name) p
        WHERE s.name IN (SELECT name FROM source)
    )
    SELECT h.name, h.scope, h.period, max(h.top),
        (array_agg(idgen_private.column_name(h.member, h.col) ORDER BY h.top DESC))[1], h.granted,
        coalesce(h.period > p.current, false)
    FROM held h JOIN place p USING (name)
    WHERE length(h.scope) <= 128 AND h.top >= p.start AND CASE
        WHEN p.gapless THEN NOT EXISTS (
            SELECT FROM idgen_private.series_counter c
            WHERE (c.series, c.scope, c.period) = (h.name, h.scope, h.period) AND c.last_value >= h.top
            OFFSET 0)
        ELSE h.scope = '' AND h.period >= p.current
            AND (p.period = h.period AND p.last_value >= h.top) IS NOT TRUE
        END
    GROUP BY h.name, h.scope, h.period, h.granted, p.current
$$;

COMMENT ON FUNCTION idgen_private.unissued_numbers IS
    'for each counter, the largest number that its columns hold and that it has yet to issue';

CREATE FUNCTION idgen_private.unreadable_numbers()
    RETURNS TABLE (series text, label text, problem text)
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT s.name, idgen_private.column_name(f.tbl, f.col),
        format('the table has had rows, and series "%s" has issued nothing. Its numbers cannot be read '
            'from the column, so advance it past any that are in use with idgen_advance_series', s.name)
    FROM idgen_private.series_columns() f JOIN idgen_private.series s ON s.name = f.series COLLATE "C"
    WHERE (NOT f.direct OR f.scope IS NULL AND f.scope_column IS NULL AND strpos(s.format, '{scope}') = 0)
        AND NOT EXISTS (SELECT FROM idgen_private.series_counter c WHERE c.series = s.name OFFSET 0)
        AND (SELECT last_value IS NULL FROM idgen_private.series_position(s.name))
        AND EXISTS (SELECT FROM idgen_private.table_family(f.tbl) member WHERE pg_relation_size(member) > 0)
$$;

COMMENT ON FUNCTION idgen_private.unreadable_numbers IS
    'the columns that may hold numbers of a new series, and cannot be compared with it';

CREATE OR REPLACE FUNCTION idgen_private.server_findings() RETURNS SETOF idgen_private.finding
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT 'error', 'invalid_setting', 'snowflakes', problem, NULL
    FROM idgen_private.snowflake_state() WHERE problem IS NOT NULL
    UNION ALL
    SELECT 'warning', 'default_node_id', 'idgen.node_id',
        'the node id is unset, so a second server with these settings would issue the same '
        'snowflakes; give each server its own idgen.node_id, or set idgen.coordinator', NULL
    FROM idgen_private.status() WHERE node_source = 'default' AND node_id IS NOT NULL
    UNION ALL
    SELECT CASE WHEN layout_ends_at <= clock_timestamp() THEN 'error' ELSE 'warning' END,
        'layout_near_end', 'idgen.layout',
        format('layout "%s" issues no snowflakes from %s on', layout, layout_ends_at), NULL
    FROM idgen_private.status() WHERE layout_ends_at < clock_timestamp() + interval '2 years'
    UNION ALL
    SELECT finding.*
    FROM idgen_private.status(), idgen_private.snowflake_state(), greatest(last_id, mark) top,
        idgen_private.snowflake_floor(timestamptz 'infinity', layout) final_id,
        idgen_private.snowflake_layout marks,
        -- A tool that copies sequences may have added a margin to the fingerprint.
        LATERAL (SELECT marks.last_value > 4294967295
            AND marks.last_value - idgen_private.layout_fingerprint(layout) NOT BETWEEN 0 AND 4294967295)
            other(layout_made_it),
        LATERAL (SELECT coalesce(
            mark > final_id / 2 + idgen_private.snowflake_floor(clock_timestamp(), layout) / 2
            AND idgen_private.snowflake_time(least(mark, final_id), layout) - interval '1 minute'
                > idgen_private.snowflake_time(least(coalesce(last_id, 0), final_id), layout), false))
            far(is_too_far),
        LATERAL (
            SELECT 'error', 'mark_too_far', 'snowflakes',
                format('this database''s mark, %s, is past half of the time that the layout has left, so '
                    'it issues no snowflakes; the hint of idgen_snowflake() says what to do', mark), NULL
            WHERE is_too_far AND NOT layout_made_it
            UNION ALL
            SELECT 'error', 'layout_behind', 'idgen.layout',
                format('layout "%s" would give snowflakes below those of the layout before it, '
                    'so it gives none; set idgen.layout back', layout), NULL
            WHERE layout_made_it
            UNION ALL
            SELECT 'warning', 'clock_behind_mark', 'snowflakes',
                format('snowflakes have reached %s, ahead of the clock; correct the clock, or if it '
                    'was wrong before and is right now, see idgen_reset_snowflake',
                    idgen_private.snowflake_time(least(top, final_id), layout)), NULL
            WHERE NOT layout_made_it AND NOT is_too_far
        ) finding
    -- A restart explains 5 seconds, and a burst idgen.max_drift.
    WHERE top > idgen_private.snowflake_floor(clock_timestamp() + interval '5 seconds'
        + current_setting('idgen.max_drift')::interval, layout)
$$;

CREATE OR REPLACE FUNCTION idgen_private.tag_findings() RETURNS SETOF idgen_private.finding
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT 'error', 'missing_sequence', t.tag,
        'the tag has lost its sequence; restore it or import a state with idgen_import_state. Failing '
        'that, idgen_resync() starts it above the rows of the columns whose default names it', NULL
    FROM idgen_private.tag t WHERE NOT idgen_private.has_counter(t.tag)
    UNION ALL
    SELECT CASE WHEN s.ids_left = 0 THEN 'error' ELSE 'warning' END, 'tag_near_end', s.tag,
        format('the tag has %s IDs left up to its max_value of %s; widen its columns, then raise '
            'that with idgen_alter_segment', s.ids_left, s.max_value), NULL
    FROM idgen_private.segments s
    WHERE CASE WHEN s.ids_left::numeric * s.increment < (s.max_value - s.start + 1::numeric) / 5
        THEN idgen_private.has_counter(s.tag) END AND NOT starts_with(s.tag, 'idgen_series:')
    UNION ALL
    SELECT 'warning', 'frequent_stalls', s.tag,
        format('%s calls have waited for a batch, for %s in all, while %s batches came in time%s',
            s.stalls, s.stall_time, s.prefetches, '; the last prefetch failed: ' || s.last_error),
        format('SELECT @extschema@.idgen_alter_segment(%L, step => %s, max_step => %s)', s.tag,
            larger.step, greatest(s.max_step, larger.step))
    FROM idgen_private.segments s,
        LATERAL (SELECT least(greatest(s.step, s.current_step) * 10::bigint, 1000000000)) larger(step)
    WHERE s.prefetch < 1 AND s.stalls >= 20 AND s.stalls > s.prefetches / 10
        AND NOT starts_with(s.tag, 'idgen_series:')
$$;

CREATE FUNCTION idgen_private.default_text(tbl regclass, number smallint) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
    AS 'SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = tbl AND adnum = number';

COMMENT ON FUNCTION idgen_private.default_text IS 'a column''s own default, or NULL';

CREATE OR REPLACE FUNCTION idgen_private.default_findings(layout text)
    RETURNS SETOF idgen_private.finding
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    WITH fed AS (SELECT * FROM idgen_private.fed_columns())
    SELECT 'error', 'missing_tag', t.tag,
        format('the tag does not exist, but the default of %s names it%s', t.labels, '; ' || obstacle),
        CASE WHEN obstacle IS NULL THEN 'SELECT * FROM @extschema@.idgen_resync()' END
    FROM (SELECT * FROM idgen_private.named_tags() n
            WHERE NOT EXISTS (SELECT FROM idgen_private.tag WHERE tag = n.tag OFFSET 0) OFFSET 0) t,
        coalesce(idgen_private.subscribed_note(t.tables), idgen_private.unreadable_note(t.unreadable))
            obstacle
    UNION ALL
    SELECT DISTINCT ON (n.label)
        CASE WHEN f.tag IS NULL OR s.max_id >= n.id_limit THEN 'error' ELSE 'warning' END,
        'column_too_narrow', n.label,
        format('type %s holds IDs up to %s, and %s up to %s', n.type, n.id_limit,
            coalesce('tag "' || f.tag || '" goes', 'snowflakes go'), needed), n.widen_sql
    FROM fed f
    LEFT JOIN LATERAL (SELECT * FROM idgen_private.segments WHERE tag = f.tag OFFSET 0) s ON true,
        LATERAL (SELECT CASE f.generator WHEN 'segment' THEN s.max_value
            WHEN 'snowflake' THEN idgen_private.snowflake_floor(timestamptz 'infinity', layout) END)
            generator(needed),
        idgen_private.narrow_columns(f.tbl, f.col, needed) n
    WHERE f.direct AND NOT f.inherited
    UNION ALL
    SELECT 'warning', 'partition_default', idgen_private.column_name(i.inhrelid, child.attname),
        format('rows inserted into the partition get %s, and those inserted into %s get %s',
            coalesce(own, 'no default'), i.inhparent::regclass, coalesce(parents, 'no default')),
        format('ALTER TABLE %s ALTER COLUMN %I %s', i.inhrelid::regclass, child.attname,
            coalesce('SET DEFAULT ' || parents, 'DROP DEFAULT'))
    FROM (
        SELECT DISTINCT inhrelid, inhparent, col FROM fed, LATERAL (
            SELECT * FROM pg_inherits WHERE inhparent = tbl
            UNION ALL
            SELECT * FROM pg_inherits WHERE inhrelid = tbl OFFSET 0) link
    ) i,
        LATERAL (SELECT attname, idgen_private.default_text(i.inhrelid, attnum) FROM pg_attribute
            WHERE attrelid = i.inhrelid AND attname = i.col OFFSET 0) child(attname, own),
        LATERAL (SELECT idgen_private.default_text(i.inhparent, attnum) FROM pg_attribute
            WHERE attrelid = i.inhparent AND attname = i.col OFFSET 0) parent(parents)
    WHERE own IS DISTINCT FROM parents
$$;

CREATE FUNCTION idgen_private.unchecked_column(tbl regclass, col name) RETURNS idgen_private.finding
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT 'warning', 'column_not_checked', idgen_private.column_name(tbl, col),
        'the table is large and no index finds the column''s largest ID, so it was not compared '
        'with its generator', 'SELECT * FROM @extschema@.idgen_check_full()'
$$;

COMMENT ON FUNCTION idgen_private.unchecked_column IS 'the finding for a column that was not searched';

CREATE OR REPLACE FUNCTION idgen_private.value_findings(layout text, full_scan boolean)
    RETURNS SETOF idgen_private.finding
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    WITH searched AS MATERIALIZED (SELECT * FROM idgen_private.unissued_values(layout, full_scan))
    SELECT 'error', 'tag_behind', tag,
        format('%s holds %s, which the tag has yet to issue%s', idgen_private.column_name(tbl, col), top,
            '; ' || obstacle),
        CASE WHEN obstacle IS NULL THEN
            format('SELECT @extschema@.idgen_advance_segment(%L, %s)', tag, top) END
    FROM searched, idgen_private.tag_obstacle(tbl, tag, top) obstacle
    WHERE top IS NOT NULL AND tag IS NOT NULL
    UNION ALL
    SELECT 'error', 'mark_behind', idgen_private.column_name(tbl, col),
        format('the column holds %s, which is above this server''s snowflakes; if another layout '
            'made it, set idgen.layout instead of advancing', top),
        CASE WHEN idgen_private.is_believable(top, layout)
            THEN format('SELECT @extschema@.idgen_advance_snowflake(%s)', top) END
    FROM searched WHERE top IS NOT NULL AND tag IS NULL
    UNION ALL
    SELECT f.* FROM searched, idgen_private.unchecked_column(tbl, col) f WHERE NOT complete
$$;

CREATE OR REPLACE FUNCTION idgen_private.findings(full_scan boolean) RETURNS SETOF idgen_private.finding
    LANGUAGE sql SET search_path = pg_catalog, pg_temp SET jit = off SET enable_seqscan = off
AS $$
    SELECT finding.* FROM idgen_private.status(), LATERAL (
        SELECT * FROM idgen_private.server_findings()
        UNION ALL SELECT * FROM idgen_private.tag_findings()
        UNION ALL SELECT * FROM idgen_private.default_findings(layout)
        UNION ALL SELECT * FROM idgen_private.value_findings(layout, full_scan)
        UNION ALL SELECT * FROM idgen_private.sequence_findings(full_scan)
        UNION ALL SELECT * FROM idgen_private.privilege_findings()
        UNION ALL SELECT * FROM idgen_private.series_findings(full_scan)
        UNION ALL SELECT * FROM idgen_private.number_trigger_findings()
        UNION ALL SELECT * FROM idgen_private.backup_findings()
        UNION ALL SELECT * FROM idgen_private.failover_findings()
        UNION ALL SELECT * FROM idgen_private.subscription_findings()
        UNION ALL SELECT * FROM idgen_private.fleet_findings()
    ) finding
    ORDER BY 1, 2, 3, 4
$$;

CREATE FUNCTION idgen_private.sequence_findings(full_scan boolean) RETURNS SETOF idgen_private.finding
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    WITH searched AS MATERIALIZED (SELECT * FROM idgen_private.unissued_sequence_values(full_scan)),
    fed AS MATERIALIZED (
        SELECT f.tbl, f.col, f.seq, f.direct, s.* FROM idgen_private.fed_columns() f, LATERAL (
            SELECT seqstart, seqincrement, seqmax, CASE
                WHEN seqincrement < 0 THEN 'counts downward'
                WHEN seqcycle THEN 'cycles'
                WHEN relpersistence = 'u' THEN 'is unlogged'
                WHEN relpersistence = 't' THEN 'is temporary' END AS oddity
            FROM pg_sequence JOIN pg_class c ON c.oid = f.seq WHERE seqrelid = f.seq OFFSET 0) s
        WHERE NOT f.inherited)
    SELECT 'error', 'sequence_behind', seq::text,
        format('%s holds %s, which the sequence has yet to issue%s', idgen_private.column_name(tbl, col),
            top, '; ' || obstacle),
        CASE WHEN obstacle IS NULL THEN 'SELECT * FROM @extschema@.idgen_resync()' END
    FROM searched WHERE top IS NOT NULL
    UNION ALL
    SELECT f.* FROM searched, idgen_private.unchecked_column(tbl, col) f WHERE NOT complete
    UNION ALL
    SELECT 'warning', 'plain_sequence', seq::text,
        format('the sequence %s, so idgen_nextval is plain nextval for %s, without idgen''s promises',
            oddity, idgen_private.column_name(tbl, col)),
        CASE WHEN direct THEN
            format('ALTER TABLE %s ALTER COLUMN %I SET DEFAULT nextval(%L)', tbl, col, seq) END
    FROM fed WHERE oddity IS NOT NULL
    UNION ALL
    SELECT DISTINCT CASE WHEN ids_left = 0 THEN 'error' ELSE 'warning' END, 'sequence_near_end', seq::text,
        format('the sequence has %s values left up to %s; idgen_adopt with widen => true lifts that limit',
            ids_left, seqmax), NULL
    FROM fed, coalesce(div(seqmax::numeric - idgen_private.next_value(seq), seqincrement) + 1, 0) ids_left
    WHERE oddity IS NULL AND ids_left * seqincrement < (seqmax::numeric - seqstart + 1) / 5
    UNION ALL
    SELECT DISTINCT ON (n.label)
        CASE WHEN idgen_private.next_value(seq) > n.id_limit THEN 'error' ELSE 'warning' END,
        'column_too_narrow', n.label,
        format('type %s holds IDs up to %s, and sequence %s goes up to %s', n.type, n.id_limit, seq, seqmax),
        n.widen_sql
    FROM fed, idgen_private.narrow_columns(tbl, col, seqmax) n WHERE direct
$$;

COMMENT ON FUNCTION idgen_private.sequence_findings IS
    'what idgen_check finds in the columns on idgen_nextval';

CREATE FUNCTION idgen_private.may_draw(role name, counter regclass, rights text) RETURNS boolean
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT has_sequence_privilege(role, counter, rights) OR coalesce((
        SELECT bool_and(has_sequence_privilege(m.member, counter, rights))
        FROM pg_roles r JOIN pg_auth_members m ON m.roleid = r.oid
        WHERE r.rolname = role AND NOT r.rolcanlogin), false)
$$;

COMMENT ON FUNCTION idgen_private.may_draw IS 'whether a role has one of these rights on a sequence';

CREATE FUNCTION idgen_private.privilege_findings() RETURNS SETOF idgen_private.finding
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT 'warning', 'cannot_draw', coalesce(f.tag, f.seq::text),
        format('role "%s" may insert into %s, but may not draw the IDs of its default%s', role,
            min(f.tbl::text), '; ' || idgen_private.stranger_note(f.tbl, f.counter)),
        CASE WHEN idgen_private.stranger_note(f.tbl, f.counter) IS NOT NULL THEN NULL
            WHEN f.tag IS NULL THEN format('GRANT USAGE ON SEQUENCE %s TO %I', f.seq, role)
            ELSE format('SELECT @extschema@.idgen_grant_segment(%L, %L)', f.tag, role) END
    FROM (SELECT *, coalesce(seq, idgen_private.tag_sequence(tag)) AS counter
            FROM idgen_private.fed_columns() WHERE tag IS NOT NULL OR seq IS NOT NULL OFFSET 0) f,
        idgen_private.inserters(f.tbl, '{}') role
    WHERE NOT f.inherited AND f.counter IS NOT NULL AND NOT idgen_private.may_draw(role, f.counter,
        CASE WHEN f.tag IS NULL THEN 'USAGE, UPDATE' ELSE 'USAGE' END)
    GROUP BY f.tag, f.seq, role, idgen_private.stranger_note(f.tbl, f.counter)
$$;

COMMENT ON FUNCTION idgen_private.privilege_findings IS 'the roles that may insert but not draw';

CREATE FUNCTION idgen_private.check_number_trigger(tbl regclass, trigger oid) RETURNS void
    LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'idgen_pg_check_number_trigger';

COMMENT ON FUNCTION idgen_private.check_number_trigger IS
    'fails, as an insert would, unless a trigger on idgen_set_number fits its table';

CREATE FUNCTION idgen_private.number_trigger_findings() RETURNS SETOF idgen_private.finding
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    item record;
    hint text;
BEGIN
    FOR item IN SELECT oid, tgrelid::regclass AS tbl, tgname FROM pg_trigger
        WHERE tgparentid = 0 AND tgenabled <> 'D' AND oid = ANY (ARRAY(
                SELECT objid FROM pg_depend
                WHERE classid = 'pg_trigger'::regclass AND refclassid = 'pg_proc'::regclass AND refobjid = ANY (
                    ARRAY(SELECT oid FROM pg_proc WHERE proname = 'idgen_set_number'
                        AND pronamespace = (SELECT extnamespace FROM pg_extension WHERE extname = 'idgen')))))
            AND NOT pg_is_other_temp_schema((SELECT relnamespace FROM pg_class WHERE oid = tgrelid))
    LOOP
        BEGIN
            PERFORM idgen_private.check_number_trigger(item.tbl, item.oid);
        EXCEPTION WHEN trigger_protocol_violated OR undefined_column OR wrong_object_type OR datatype_mismatch THEN
            GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
            RETURN NEXT ('error'::text, 'invalid_trigger'::text, item.tbl::text,
                format('trigger "%s" fails, because %s. %s', item.tgname, SQLERRM, hint) COLLATE "default", NULL::text);
        END;
    END LOOP;

    RETURN QUERY SELECT 'error', 'invalid_trigger', f.tbl::text,
        format('the trigger that fills "%s" takes a scope from "%s", but series "%s" is not gapless, so it '
            'takes none', f.col, f.scope_column, s.name) COLLATE "default", NULL
    FROM idgen_private.series_columns() f JOIN idgen_private.series s ON s.name = f.series COLLATE "C"
    WHERE f.scope_column IS NOT NULL AND NOT s.gapless;
END
$$;

COMMENT ON FUNCTION idgen_private.number_trigger_findings IS
    'what idgen_check finds in the triggers on idgen_set_number';

CREATE FUNCTION idgen_private.series_findings(full_scan boolean) RETURNS SETOF idgen_private.finding
    LANGUAGE sql SET search_path = pg_catalog, pg_temp SET datestyle = iso
AS $$
    SELECT 'error', 'missing_series', left(f.series, 128),
        format('the series does not exist, but it is to fill %s; create it, or on a logical replica '
            'import the publisher''s state',
            string_agg(idgen_private.column_name(f.tbl, f.col), ', ' ORDER BY f.tbl::text, f.col)), NULL
    FROM idgen_private.series_columns() f
    WHERE NOT EXISTS (SELECT FROM idgen_private.series s WHERE s.name = f.series COLLATE "C")
    GROUP BY f.series
    UNION ALL
    SELECT 'error', 'missing_sequence', s.name,
        'the series has lost its counter and its grants; restore them, import a state with '
        'idgen_import_state, or drop the series and create it again', NULL
    FROM idgen_private.series s WHERE NOT EXISTS (SELECT FROM idgen_private.tag t WHERE t.tag = s.tag)
    UNION ALL
    SELECT CASE WHEN granted THEN 'error' ELSE 'warning' END, 'series_behind', series,
        format('%s holds numbers that the series has yet to issue, for %s of its counters%s', min(label),
            count(*), CASE
                WHEN early THEN format('; they are of future dates from %s on, so renumber those rows, or '
                    'drop the series and create it with start => %s', min(period), max(top) + 1::numeric)
                WHEN NOT granted THEN '; the table''s owner may not draw from the series' END),
        CASE WHEN granted AND NOT early THEN 'SELECT * FROM @extschema@.idgen_resync()' END
    FROM idgen_private.unissued_numbers(NULL, full_scan) GROUP BY series, granted, early
    UNION ALL
    SELECT 'warning', 'column_not_checked', label, problem, NULL FROM idgen_private.unreadable_numbers()
    UNION ALL
    SELECT 'warning', 'cannot_draw', s.name,
        format('role "%s" may insert into %s, but may not draw its numbers from the series', role,
            min(f.tbl::text)),
        format('SELECT @extschema@.idgen_grant_series(%L, %L)', s.name, role)
    FROM idgen_private.series_columns() f JOIN idgen_private.series s ON s.name = f.series COLLATE "C",
        idgen_private.tag_sequence(s.tag) counter, idgen_private.inserters(f.tbl, '{}') role
    WHERE counter IS NOT NULL AND NOT idgen_private.may_draw(role, counter, 'USAGE')
    GROUP BY s.name, role
    UNION ALL
    SELECT 'warning', 'series_ahead', s.name,
        format('the series has reached %s, which is ahead of the clock, and its date never goes back; '
            'correct the clock. If it was wrong before, wait for that date, or drop the series and create '
            'it with another format, or with a start above every number of today and of later dates',
            p.period),
        NULL
    FROM idgen_private.series s, idgen_private.series_position(s.name) p
    WHERE NOT s.gapless AND p.period > p.todays_period
$$;

COMMENT ON FUNCTION idgen_private.series_findings IS 'what idgen_check finds in the series';

CREATE FUNCTION idgen_private.failover_findings() RETURNS SETOF idgen_private.finding
LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    WITH here AS MATERIALIZED (SELECT * FROM idgen_private.failover_status())
    SELECT CASE WHEN margin_used > 1 AND (NOT waits OR margin_overruns > 0) THEN 'error' ELSE 'warning' END,
        CASE WHEN margin_used > 1 THEN 'standby_beyond_margin' ELSE 'standby_near_margin' END, slowest,
        format('%s is %s%% of its failover margin ahead of the slowest standby, and beyond 100%% %s; let '
            'the standby catch up, drop its slot if it is gone for good, or raise idgen.failover_margin%s',
            CASE WHEN d.datname <> current_database() THEN format('a counter in database "%s"', d.datname)
                ELSE coalesce('series "' || series || '"', 'tag "' || tag || '"',
                    'sequence ' || worst_sequence::regclass) END,
            ceil(margin_used * 100),
            CASE WHEN waits AND margin_overruns = 0 THEN 'draws wait' ELSE 'a promotion could repeat IDs' END,
            CASE WHEN series IS NOT NULL THEN ', of which a series takes only what its width allows'
                ELSE ', of which a narrow counter takes only a hundredth of its range: widen such a one' END), NULL
    FROM here JOIN pg_database d ON d.oid = worst_database
    LEFT JOIN LATERAL (
        SELECT t.tag, s.name FROM idgen_private.tag t LEFT JOIN idgen_private.series s USING (tag)
        WHERE d.datname = current_database() AND idgen_private.tag_sequence(t.tag) = worst_sequence
    ) worst (tag, series) ON true
    -- A large batch can take half the margin for an instant, which matters only if a standby is away.
    WHERE margin_used > 1 OR margin_used > 0.5 AND EXISTS (
        SELECT FROM pg_replication_slots WHERE slot_type = 'physical' AND NOT active)
    UNION ALL
    SELECT 'warning', 'no_failover_margin', 'idgen.failover_margin',
        'the margin is 0, so a standby that is promoted while it lags repeats IDs', NULL
    FROM here WHERE margin = 0 AND slowest IS NOT NULL
        AND current_setting('synchronous_standby_names') = ''
    UNION ALL
    SELECT 'warning', 'unlisted_sequence', c.oid::regclass::text,
        'idgen_nextval draws from it, but no default says so; after a promotion it would not skip if it '
        'were first copied, set or given to plain nextval',
        format('CREATE DOMAIN %s.%I AS bigint DEFAULT @extschema@.idgen_nextval(%L)',
            c.relnamespace::regnamespace, left(c.relname, 15) || '_' || c.oid || '_value', c.oid::regclass)
    FROM here, pg_class c
    WHERE slowest IS NOT NULL AND c.oid IN (SELECT unnest(idgen_private.nextval_sequences())
        EXCEPT SELECT unnest(idgen_private.nextval_sequences(only_in_defaults => true)))
    UNION ALL
    SELECT 'warning', 'shared_node_id', 'idgen.node_id',
        format('%s node id %s, so a promotion can repeat snowflakes; give every member one range, '
            'such as ''8-11''%s',
            CASE WHEN slowest IS NULL THEN 'this standby has its primary''s'
                ELSE 'standbys with this configuration would also have' END, s.node_id,
            CASE WHEN slowest IS NOT NULL THEN
                format(', or if each has an id of its own, write this one as ''%1$s-%1$s''', s.node_id) END),
        NULL
    FROM here, idgen_private.status() s, idgen_private.snowflake_state()
    WHERE s.lease_expires_at IS NULL AND s.node_source <> 'lease' AND s.node_id IS NOT NULL
        AND CASE WHEN NOT pg_is_in_recovery() THEN node_ids = 0 AND slowest IS NOT NULL
            WHEN node_ids <= 1 AND mark <= idgen_private.snowflake_floor(timestamptz 'infinity', s.layout)
            THEN s.node_id = (idgen_private.snowflake_fields(mark, s.layout)).node_id END
$$;

COMMENT ON FUNCTION idgen_private.failover_findings IS 'the rows of idgen_check() about standbys';

CREATE FUNCTION idgen_private.backup_findings() RETURNS SETOF idgen_private.finding
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT 'error', 'trigger_disabled', tbl::text,
        'the table''s triggers do not fire as they must, so replication or a tool can damage it', repair
    FROM idgen_private.trigger_repairs()
    UNION ALL
    -- pg_dump keeps a lock on each table and sequence that it has read.
    SELECT 'warning', 'too_many_tags', 'max_locks_per_transaction',
        format('pg_dump needs about %s locks, %s of them for tags, and the server is sure of only %s; '
            'raise max_locks_per_transaction and restart, here and where dumps are restored',
            needed, tags, slots * per_slot),
        format('ALTER SYSTEM SET max_locks_per_transaction = %s', 2 * needed / slots + 1)
    FROM (SELECT count(*) FROM idgen_private.tag) t(tags),
        LATERAL (SELECT count(*) FROM pg_class WHERE relkind IN ('r', 'p', 'S') AND oid >= 16384) r(needed),
        LATERAL (SELECT current_setting('max_connections')::int
                + current_setting('max_prepared_transactions')::int,
            current_setting('max_locks_per_transaction')::int) locks(slots, per_slot)
    WHERE needed > slots * per_slot AND tags > needed / 10
    UNION ALL
    -- A role that may read every future table and sequence, and write to none, is there for backups.
    SELECT 'warning', 'cannot_dump', reader::regrole::text,
        'default privileges let this role read the database, but they do not reach idgen_private, so its '
        'pg_dump fails; if it takes backups, grant it pg_read_all_data, which also shows it mask keys', NULL
    FROM (
        SELECT grantee FROM pg_default_acl, aclexplode(defaclacl)
        WHERE defaclnamespace = 0 AND defaclobjtype IN ('r', 'S') AND grantee NOT IN (0, defaclrole)
        GROUP BY grantee
        HAVING count(DISTINCT defaclobjtype) = 2 AND bool_and(privilege_type IN ('SELECT', 'USAGE'))
    ) readers(reader)
    WHERE NOT has_table_privilege(reader, 'idgen_private.mask_key', 'SELECT')
$$;

COMMENT ON FUNCTION idgen_private.backup_findings IS
    'what idgen_check finds that would spoil a dump, or that a restore has spoilt';

CREATE FUNCTION idgen_private.named_tags()
    RETURNS TABLE (tag text, labels text, tables regclass[], columns name[], unreadable regclass[])
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT f.tag,
        string_agg(idgen_private.column_name(f.tbl, f.col), ', ' ORDER BY f.tbl::text, f.col),
        array_agg(f.tbl ORDER BY f.tbl, f.col), array_agg(f.col ORDER BY f.tbl, f.col),
        array_agg(f.tbl) FILTER (WHERE NOT (f.direct AND idgen_private.holds_integers(f.tbl, f.col)))
    FROM idgen_private.fed_columns() f
    WHERE NOT f.inherited AND idgen_private.is_name(f.tag)
    GROUP BY f.tag
$$;

COMMENT ON FUNCTION idgen_private.named_tags IS 'the tags that defaults name, with their columns';

CREATE FUNCTION idgen_private.unreadable_note(tables regclass[]) RETURNS text
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('%s does not store its IDs as plain integers, so create the tag with a start above '
        'every ID in use', tbl)
    FROM unnest(tables) tbl, idgen_private.table_family(tbl) member
    WHERE pg_relation_size(member) > 0 LIMIT 1
$$;

COMMENT ON FUNCTION idgen_private.unreadable_note IS
    'what to do if any of these tables has had rows, or NULL';

CREATE FUNCTION idgen_private.subscribed_note(tables regclass[]) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('%s is filled by a subscription, so import the publisher''s state with '
        'idgen_import_state', tbl)
    FROM unnest(tables) tbl, idgen_private.table_family(tbl) member
    WHERE EXISTS (SELECT FROM pg_subscription_rel WHERE srrelid = member OFFSET 0) LIMIT 1
$$;

COMMENT ON FUNCTION idgen_private.subscribed_note IS
    'what to do if another server issues the IDs of any of these tables, or NULL';

CREATE FUNCTION idgen_private.columns_top(tables regclass[], columns name[]) RETURNS bigint
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT max(m.top) FROM unnest(tables, columns) pair(tbl, col),
        idgen_private.table_family(tbl) member,
        idgen_private.column_max(member, col, 0, 9223372036854775807, 0, 1, true) m
$$;

COMMENT ON FUNCTION idgen_private.columns_top IS 'the largest ID in these columns, or NULL';

CREATE FUNCTION idgen_private.receive_tag(tag text, restorer regrole) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    seq regclass := idgen_private.tag_sequence(tag);
BEGIN
    IF seq IS NULL THEN
        PERFORM idgen_private.create_sequence(tag, 'pg_database_owner');
        seq := idgen_private.tag_sequence(tag);
        PERFORM setval(seq, 9223372036854775807, false);
        EXECUTE format('GRANT UPDATE ON SEQUENCE %s TO %s', seq, restorer);
    ELSIF NOT has_sequence_privilege('pg_database_owner', seq, 'SELECT') THEN
        -- The dump's own grants come later, or not at all.
        EXECUTE format('GRANT SELECT, USAGE ON SEQUENCE %s TO pg_database_owner', seq);
    END IF;
END
$$;

COMMENT ON FUNCTION idgen_private.receive_tag IS
    'gives a restored tag a sequence that the database''s owner can use';

CREATE FUNCTION idgen_private.complete_tag(t idgen_private.tag) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    seq regclass := idgen_private.tag_sequence(t.tag);
BEGIN
    IF seq IS NOT NULL AND NOT idgen_private.has_counter(t.tag) THEN
        EXECUTE format('DROP SEQUENCE %s', seq);
    END IF;
    PERFORM idgen_private.restore_segment(t.tag, t.start, t.increment, t.step, t.max_step, t.prefetch,
        t.max_value, t.shared_as);
    PERFORM idgen_private.receive_tag(t.tag, quote_ident(current_user)::regrole);
END
$$;

COMMENT ON FUNCTION idgen_private.complete_tag IS
    'creates what a tag lacks; its caller must advance it';

CREATE FUNCTION idgen_private.resume_tag(tag_name text, creator regrole) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    named record;
    note text;
BEGIN
    SELECT * INTO named FROM idgen_private.named_tags() WHERE tag = tag_name;
    SELECT idgen_private.unreadable_note(named.unreadable) INTO note
    FROM idgen_private.segments WHERE tag = tag_name AND max_id IS NULL AND start <= 1;
    IF note IS NOT NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('tag "%s" needs a start: %s', tag_name, note),
            HINT = 'Pass start together with if_not_exists.';
    END IF;
    PERFORM idgen_private.receive_tag(tag_name, creator);
    PERFORM idgen_private.grant_segment(tag_name, pg_get_userbyid(creator));
    PERFORM idgen_private.advance_segment(tag_name, top)
    FROM idgen_private.columns_top(named.tables, named.columns) top WHERE top IS NOT NULL;
END
$$;

COMMENT ON FUNCTION idgen_private.resume_tag IS
    'moves a tag that was created over a restored sequence above its columns'' rows';

CREATE FUNCTION idgen_private.rebuild_tag(tag_name text, tables regclass[], columns name[],
    unreadable regclass[]) RETURNS SETOF idgen_private.step
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    largest CONSTANT bigint := 9223372036854775807;
    settings idgen_private.tag := (SELECT t FROM idgen_private.tag t WHERE t.tag = tag_name);
    is_new boolean := settings.tag IS NULL;
    reserved bigint := (SELECT max_id FROM idgen_private.segment_state(tag_name, 0, 1, 0)
        WHERE idgen_private.has_counter(tag_name));
    top bigint := greatest(idgen_private.columns_top(tables, columns), reserved);
    cap bigint := coalesce(settings.max_value, (
        SELECT min(id_limit) FROM unnest(tables, columns) pair(tbl, col),
            idgen_private.narrow_columns(tbl, col, largest)), largest);
    obstacle text := coalesce(idgen_private.subscribed_note(tables),
        CASE WHEN reserved IS NULL THEN idgen_private.unreadable_note(unreadable) END,
        CASE WHEN top >= cap THEN format('the tag would have no ID above %s', top) END);
    role name;
BEGIN
    IF obstacle IS NOT NULL THEN
        RETURN NEXT idgen_private.review(tag_name, obstacle);
        RETURN;
    ELSIF is_new THEN
        -- The rest are idgen_create_segment's defaults.
        settings := (tag_name, coalesce(top, 0) + 1, 1, 1000, 1000000, 0.2, cap, NULL);
        RETURN NEXT (tag_name, 'create tag'::text,
            format('SELECT @extschema@.idgen_create_segment(%L, start => %s%s, if_not_exists => true)',
                tag_name, settings.start, ', max_value => ' || nullif(cap, largest)));
        IF top IS NOT NULL THEN
            RAISE WARNING 'tag "%" was created above its rows, with default settings', tag_name
                USING DETAIL = 'The IDs of deleted rows, and those of other servers, can come again.',
                HINT = 'If it was interleaved or shared, or has issued more, alter or advance it first.';
        END IF;
    ELSE
        RETURN NEXT (tag_name, 'complete tag'::text, NULL::text);
    END IF;

    PERFORM idgen_private.complete_tag(settings);
    IF top IS NOT NULL THEN
        PERFORM idgen_private.advance_segment(tag_name, top);
    END IF;
    FOR role IN SELECT DISTINCT idgen_private.inserters(tbl, '{}') FROM unnest(tables) tbl ORDER BY 1 LOOP
        PERFORM idgen_private.grant_segment(tag_name, role);
        RETURN NEXT (role::text, 'grant'::text,
            format('SELECT @extschema@.idgen_grant_segment(%L, %L)', tag_name, role));
    END LOOP;
END
$$;

COMMENT ON FUNCTION idgen_private.rebuild_tag IS
    'creates what is missing of a tag that defaults name, above their rows';

CREATE FUNCTION idgen_private.resync_sequences() RETURNS SETOF idgen_private.step
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    behind record;
BEGIN
    FOR behind IN SELECT seq, max(top) AS top, obstacle
        FROM idgen_private.unissued_sequence_values(true) WHERE top IS NOT NULL
        GROUP BY seq, obstacle ORDER BY seq::text, obstacle
    LOOP
        IF behind.obstacle IS NULL THEN
            PERFORM idgen_private.advance_sequence(behind.seq, behind.top);
            RETURN NEXT (behind.seq::text, 'advance'::text,
                format('SELECT idgen_private.advance_sequence(%L, %s)', behind.seq, behind.top));
        ELSE
            RETURN NEXT idgen_private.review(behind.seq::text, behind.obstacle);
        END IF;
    END LOOP;
END
$$;

COMMENT ON FUNCTION idgen_private.resync_sequences IS
    'moves each sequence under idgen_nextval past its columns'' rows';

CREATE FUNCTION idgen_private.resync_series(only_series text) RETURNS SETOF idgen_private.step
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET datestyle = iso
AS $$
DECLARE
    item record;
    advance text;
BEGIN
    FOR item IN SELECT *, nullif(period, '-infinity') AS day, max(top) FILTER (WHERE early) OVER
            (PARTITION BY series) AS early_top
        FROM idgen_private.unissued_numbers(only_series, true) ORDER BY early DESC, series, scope, period
    LOOP
        advance := format('SELECT @extschema@.idgen_advance_series(%L, %s, %L, %L)', item.series, item.top,
            item.scope, item.day);
        IF item.early AND only_series IS NOT NULL THEN
            RAISE object_not_in_prerequisite_state USING
                MESSAGE = format('%s holds numbers of %s, which series "%s" would issue again then',
                    item.label, item.day, item.series),
                HINT = format('Pass start => %s, choose another format, or renumber those rows.',
                    item.early_top + 1::numeric);
        ELSIF item.early THEN
            RETURN NEXT idgen_private.review(item.series, format('%s holds numbers of the future date %s; '
                'see idgen_check()', item.label, item.day));
        ELSIF item.granted OR only_series IS NOT NULL THEN
            PERFORM idgen_private.advance_series(item.series, item.top, item.scope, item.day);
            RETURN NEXT (item.series::text COLLATE "default", 'advance'::text, advance);
        ELSE
            RETURN NEXT idgen_private.review(item.series, format('%s holds %s, but the table''s owner '
                'may not draw from the series; if the number is in use, run %s', item.label, item.top, advance));
        END IF;
    END LOOP;
    RETURN QUERY SELECT r.* FROM idgen_private.unreadable_numbers() u, idgen_private.review(u.label, u.problem) r
    WHERE u.series = coalesce(only_series, u.series);
    RETURN QUERY SELECT r.*
    FROM (SELECT DISTINCT left(f.series, 128) FROM idgen_private.series_columns() f WHERE only_series IS NULL
            AND NOT EXISTS (SELECT FROM idgen_private.series s WHERE s.name = f.series COLLATE "C")) missing(name),
        idgen_private.review(missing.name, 'the series does not exist, and its format is not known; '
            'idgen_create_series makes it above its columns'' rows') r;
END
$$;

COMMENT ON FUNCTION idgen_private.resync_series IS
    'moves the counters of one new series, or of all, past the numbers that their columns hold';

CREATE FUNCTION idgen_private.resync_steps() RETURNS SETOF idgen_private.step
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
    SET jit = off SET enable_seqscan = off SET quote_all_identifiers = off
AS $$
DECLARE
    layout text := (SELECT s.layout FROM idgen_private.status() s);
    item record;
BEGIN
    PERFORM idgen_private.settle_counters();
    FOR item IN SELECT * FROM idgen_private.named_tags() ORDER BY tag LOOP
        CONTINUE WHEN idgen_private.has_counter(item.tag)
            AND EXISTS (SELECT FROM idgen_private.tag WHERE tag = item.tag);
        RETURN QUERY SELECT *
            FROM idgen_private.rebuild_tag(item.tag, item.tables, item.columns, item.unreadable);
    END LOOP;

    FOR item IN SELECT tag, max(top) AS top, idgen_private.tag_obstacle(tbl, tag, top) AS obstacle
        FROM idgen_private.unissued_values(layout, true) WHERE top IS NOT NULL GROUP BY 1, 3 ORDER BY 1, 3
    LOOP
        IF item.tag IS NULL AND idgen_private.is_believable(item.top, layout) THEN
            RETURN NEXT ('snowflakes'::text, 'advance mark'::text,
                format('SELECT @extschema@.idgen_advance_snowflake(%s)', item.top));
        ELSIF item.tag IS NULL THEN
            RETURN NEXT idgen_private.review('snowflakes', format('a column holds %s, which is further '
                'ahead of the clock than idgen.max_clock_jump; see idgen_check()', item.top));
        ELSIF NOT idgen_private.has_counter(item.tag) THEN
            CONTINUE;
        ELSIF item.obstacle IS NULL THEN
            PERFORM idgen_private.advance_segment(item.tag, item.top);
            RETURN NEXT (item.tag, 'advance'::text,
                format('SELECT @extschema@.idgen_advance_segment(%L, %s)', item.tag, item.top));
        ELSE
            RETURN NEXT idgen_private.review(item.tag, item.obstacle);
        END IF;
    END LOOP;
    RETURN QUERY SELECT * FROM idgen_private.resync_sequences();
    RETURN QUERY SELECT * FROM idgen_private.resync_series(NULL);
END
$$;

COMMENT ON FUNCTION idgen_private.resync_steps IS 'the work of idgen_resync, but for the mark';

CALL idgen_private.allow('manager', 'FUNCTION idgen_private.resync_steps');

CREATE FUNCTION @extschema@.idgen_resync() RETURNS TABLE (object text, action text, sql text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    FOR object, action, sql IN SELECT * FROM idgen_private.resync_steps() LOOP
        IF action = 'advance mark' AND (SELECT rolsuper FROM pg_roles WHERE rolname = current_user) THEN
            action := 'advance';
            EXECUTE sql;
        ELSIF action = 'advance mark' THEN
            SELECT * INTO object, action, sql
            FROM idgen_private.review(object, format('a superuser must run %s', sql));
        END IF;
        RETURN NEXT;
    END LOOP;
END
$$;

COMMENT ON FUNCTION @extschema@.idgen_resync IS
    'completes the tags that defaults name, moves each generator past its rows, and returns the steps';

CALL idgen_private.allow('manager', 'FUNCTION idgen_resync');

CREATE FUNCTION idgen_private.exported_limit(s idgen_private.segments, headroom bigint) RETURNS bigint
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    reserved bigint := greatest(s.max_id, s.start - 1);
    half bigint := greatest(div(s.max_value::numeric - reserved, 2::bigint * s.increment), 0);
BEGIN
    IF headroom = 0 OR s.shared_as IS NOT NULL THEN
        RETURN s.max_id;
    ELSIF headroom > half THEN
        RAISE WARNING 'tag "%" gets a headroom of only %, which is half of its IDs', s.tag, half
            USING HINT = format('To keep this server below the other''s IDs, run '
                'SELECT @extschema@.idgen_alter_segment(%L, max_value => %s);', s.tag,
                greatest(reserved + half * s.increment, s.start));
    END IF;
    RETURN greatest(reserved + least(headroom, half) * s.increment, s.start);
END
$$;

COMMENT ON FUNCTION idgen_private.exported_limit IS 'the ID above which an importing server goes on';

CREATE OR REPLACE FUNCTION @extschema@.idgen_export_state(headroom bigint DEFAULT 0) RETURNS jsonb
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    lost text := (SELECT min(tag) FROM idgen_private.tag WHERE NOT idgen_private.has_counter(tag));
BEGIN
    IF headroom IS NULL OR headroom < 0 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'headroom must be 0 or more',
            HINT = 'Give the number of IDs that a tag may still issue here after the export.';
    ELSIF lost IS NOT NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('the sequence of tag "%s" is missing', lost),
            HINT = 'Export from the server that issues the IDs, or import its state here first.';
    END IF;

    PERFORM idgen_private.settle_counters();
    RETURN idgen_private.export_series(jsonb_build_object(
        'format', 1,
        'tags', ARRAY(
            SELECT jsonb_build_object('tag', s.tag, 'start', s.start::text, 'increment', s.increment,
                'step', s.step, 'max_step', s.max_step, 'prefetch', s.prefetch,
                'max_value', s.max_value::text, 'shared_as', s.shared_as,
                'past', idgen_private.exported_limit(s, headroom)::text,
                'grantees', ARRAY(SELECT DISTINCT coalesce(r.rolname, 'public')
                    FROM pg_class c CROSS JOIN aclexplode(c.relacl) a
                    LEFT JOIN pg_roles r ON r.oid = a.grantee
                    WHERE c.oid = idgen_private.tag_sequence(s.tag) AND a.privilege_type = 'USAGE'
                        AND a.grantee <> c.relowner
                    ORDER BY 1))
            FROM idgen_private.segments s ORDER BY s.tag),
        'snowflake', (
            SELECT jsonb_build_object('layout', layout, 'past', greatest(last_id, mark)::text)
            FROM idgen_private.snowflake_state(), idgen_private.status() WHERE mark IS NOT NULL),
        'mask_keys', ARRAY(SELECT name FROM idgen_private.mask_key ORDER BY name)), headroom);
END
$$;

CREATE FUNCTION idgen_private.refuse_state(problem text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RAISE invalid_parameter_value USING MESSAGE = problem,
        HINT = 'Pass what idgen_export_state() returned, unchanged.';
END
$$;

COMMENT ON FUNCTION idgen_private.refuse_state IS 'raises the error for a malformed state';

CREATE FUNCTION idgen_private.is_json_count(value jsonb, largest bigint) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    RETURN CASE WHEN substr(value #>> '{}', 1, 20) ~ '^[0-9]{1,19}$'
        THEN (value #>> '{}')::numeric <= largest ELSE false END;

COMMENT ON FUNCTION idgen_private.is_json_count IS
    'whether a JSON number or string is a whole number from 0 to a limit';

CREATE FUNCTION idgen_private.is_json_name(value jsonb) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    RETURN jsonb_typeof(value) = 'string' AND idgen_private.is_name(value #>> '{}');

COMMENT ON FUNCTION idgen_private.is_json_name IS 'whether a JSON value can name a tag or a key';

CREATE FUNCTION idgen_private.is_json_names(value jsonb) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    RETURN CASE WHEN jsonb_typeof(value) = 'array' THEN NOT EXISTS (
        SELECT FROM jsonb_array_elements(value) element WHERE NOT idgen_private.is_json_name(element))
        ELSE value IS NULL END;

COMMENT ON FUNCTION idgen_private.is_json_names IS 'whether a JSON value is absent or a list of names';

CREATE FUNCTION idgen_private.check_tag_state(entry jsonb) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    malformed text;
BEGIN
    IF idgen_private.is_json_name(entry -> 'tag') IS NOT TRUE THEN
        PERFORM idgen_private.refuse_state('the state lists a tag without a name of 1 to 128 characters');
    ELSIF NOT entry ?& '{start,increment,step,max_step,prefetch,max_value,shared_as,past}' THEN
        PERFORM idgen_private.refuse_state(format('the state of tag "%s" is incomplete', entry ->> 'tag'));
    END IF;

    SELECT key INTO malformed FROM jsonb_each(entry)
    WHERE CASE
        WHEN key IN ('past', 'shared_as') AND value = 'null' THEN false
        WHEN key IN ('start', 'max_value', 'past')
            THEN NOT idgen_private.is_json_count(value, 9223372036854775807)
        WHEN key IN ('increment', 'step', 'max_step')
            THEN NOT idgen_private.is_json_count(value, 2147483647)
        WHEN key = 'prefetch' THEN value NOT BETWEEN '0' AND '1' OR value > '0' AND value < '1e-45'
        WHEN key = 'shared_as' THEN NOT idgen_private.is_json_name(value)
        WHEN key = 'grantees' THEN NOT idgen_private.is_json_names(value) END;
    IF FOUND THEN
        PERFORM idgen_private.refuse_state(
            format('"%s" is malformed in the state of tag "%s"', malformed, entry ->> 'tag'));
    END IF;
END
$$;

COMMENT ON FUNCTION idgen_private.check_tag_state IS 'fails unless an exported tag is well formed';

CREATE FUNCTION idgen_private.check_state(state jsonb) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    mark jsonb := nullif(state -> 'snowflake', 'null');
BEGIN
    IF coalesce(state -> 'format' NOT IN ('1', '2'), true)
        OR jsonb_typeof(state -> 'tags') IS DISTINCT FROM 'array'
    THEN
        RAISE invalid_parameter_value USING MESSAGE = 'the state is not an export of format 1 or 2',
            HINT = 'Pass what idgen_export_state() returned, from this release of idgen or an older one.';
    ELSIF mark IS NOT NULL AND NOT idgen_private.is_json_count(mark -> 'past', 9223372036854775807) THEN
        PERFORM idgen_private.refuse_state('the snowflake mark in the state is malformed');
    ELSIF mark IS NOT NULL AND idgen_private.is_json_name(mark -> 'layout') IS NOT TRUE THEN
        PERFORM idgen_private.refuse_state('the snowflake mark in the state has no layout');
    ELSIF NOT idgen_private.is_json_names(state -> 'mask_keys') THEN
        PERFORM idgen_private.refuse_state('the list of mask keys in the state is malformed');
    END IF;

    PERFORM idgen_private.check_tag_state(entry) FROM jsonb_array_elements(state -> 'tags') entry;
END
$$;

COMMENT ON FUNCTION idgen_private.check_state IS 'fails unless a state is well formed';

CREATE OR REPLACE FUNCTION idgen_private.import_tag(entry jsonb, importer oid) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    theirs idgen_private.tag := jsonb_populate_record(NULL::idgen_private.tag, entry);
    is_new boolean := NOT idgen_private.has_counter(theirs.tag);
    differences text;
    grantee name;
BEGIN
    PERFORM idgen_private.complete_tag(theirs);
    IF (entry ->> 'past')::bigint > (SELECT max_value FROM idgen_private.tag WHERE tag = theirs.tag) THEN
        RAISE sequence_generator_limit_exceeded USING
            MESSAGE = format('the exported tag "%s" has reached %s, beyond its max_value here',
                theirs.tag, entry ->> 'past'),
            HINT = 'Raise max_value with idgen_alter_segment() first.';
    END IF;

    FOR grantee IN
        SELECT jsonb_array_elements_text(entry -> 'grantees') WHERE is_new
        UNION SELECT pg_get_userbyid(importer) WHERE is_new
    LOOP
        IF grantee = 'public' OR EXISTS (SELECT FROM pg_roles WHERE rolname = grantee) THEN
            PERFORM idgen_private.grant_segment(theirs.tag, grantee);
        ELSE
            RAISE WARNING 'role "%" does not exist, so tag "%" was not granted to it', grantee, theirs.tag
                USING HINT = 'Create the role, then call idgen_grant_segment().';
        END IF;
    END LOOP;

    SELECT string_agg(format('%s is %s here and %s there', key, value, to_jsonb(theirs) -> key), ', ')
    INTO differences
    FROM idgen_private.tag ours, jsonb_each(to_jsonb(ours))
    WHERE ours.tag = theirs.tag AND value <> to_jsonb(theirs) -> key;
    IF differences IS NOT NULL THEN
        RAISE WARNING 'tag "%" keeps its own settings: %', theirs.tag, differences
            USING HINT = 'Change them with idgen_alter_segment() if they should be the same.';
    END IF;
END
$$;

COMMENT ON FUNCTION idgen_private.import_tag(jsonb, oid) IS
    'creates what is missing of an exported tag, and fails if it could not be advanced';

CREATE OR REPLACE FUNCTION idgen_private.import_state(state jsonb, importer oid) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    past bigint;
    their_layout text;
    is_ahead boolean;
    missing_keys text;
BEGIN
    PERFORM idgen_private.check_state(state);
    past := state #>> '{snowflake,past}';
    their_layout := state #>> '{snowflake,layout}';
    is_ahead := past >= (SELECT greatest(last_id + 1::numeric,
            idgen_private.snowflake_floor(clock_timestamp()))
        FROM idgen_private.snowflake_state() WHERE past IS NOT NULL);
    IF is_ahead AND their_layout <> (SELECT layout FROM idgen_private.status()) THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('the exported snowflakes of layout "%s" are above this server''s',
                their_layout),
            HINT = 'Set idgen.layout to the layout of the exporting server.';
    END IF;

    PERFORM idgen_private.import_tag(entry, importer) FROM jsonb_array_elements(state -> 'tags') entry;
    PERFORM idgen_private.import_series(state);

    -- The mark moves first, since it is the one advance that can still be refused for its value.
    IF past IS NOT NULL AND (SELECT rolsuper FROM pg_roles WHERE oid = importer) THEN
        PERFORM idgen_private.advance_snowflake(past);
    ELSIF is_ahead THEN
        RAISE WARNING 'the snowflake mark was not imported, because that needs a superuser'
            USING DETAIL = format('Until the clock passes %s, this server could repeat snowflakes.',
                    idgen_private.snowflake_time(past)),
                HINT = format('Wait for that, or have a superuser run '
                    'SELECT @extschema@.idgen_advance_snowflake(%s).', past);
    END IF;

    PERFORM idgen_private.advance_segment(entry ->> 'tag', (entry ->> 'past')::bigint)
    FROM jsonb_array_elements(state -> 'tags') entry WHERE entry ->> 'past' IS NOT NULL;

    SELECT left(string_agg(quote_literal(key_name), ', '), 500) INTO missing_keys
    FROM jsonb_array_elements_text(state -> 'mask_keys') key_name
    WHERE NOT EXISTS (SELECT FROM idgen_private.mask_key WHERE name = key_name);
    IF missing_keys IS NOT NULL THEN
        RAISE WARNING 'mask keys are missing here: %', missing_keys
            USING DETAIL = 'An export holds no secrets.',
                HINT = 'Create each with its secret from idgen_private.mask_key on the exporting server.';
    END IF;
END
$$;

CREATE FUNCTION idgen_private.series_headroom(name text, headroom bigint) RETURNS bigint
    LANGUAGE c VOLATILE STRICT AS 'MODULE_PATHNAME', 'idgen_pg_series_headroom';

COMMENT ON FUNCTION idgen_private.series_headroom IS
    'the ID of a series'' tag that is so many numbers above those of the current period';

CREATE FUNCTION idgen_private.counter_total(series_name text) RETURNS numeric
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT coalesce(sum(last_value) + count(*), 0) FROM idgen_private.series_counter WHERE series = series_name
$$;

COMMENT ON FUNCTION idgen_private.counter_total IS 'a sum that rises with each of a series'' gapless counters';

CREATE FUNCTION idgen_private.export_series(state jsonb, headroom bigint) RETURNS jsonb
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    -- An import takes 48 MB. As jsonb, a counter needs at most 56 bytes beside its scope.
    counters_fit boolean := (SELECT coalesce(sum(octet_length(scope) + 56), 0) < 32 * 1024 * 1024
        FROM idgen_private.series_counter);
BEGIN
    IF NOT counters_fit THEN
        RAISE WARNING 'the export leaves out the gapless counters, because there are too many'
            USING HINT = 'COPY idgen_private.series_counter to the new server before you import it there.';
    END IF;
    IF NOT EXISTS (SELECT FROM idgen_private.series) THEN
        RETURN state;
    ELSIF headroom > 0 AND EXISTS (SELECT FROM idgen_private.series WHERE gapless) THEN
        RAISE WARNING 'gapless series get no headroom'
            USING HINT = 'Export and import again after this server has issued its last number.';
    END IF;

    RETURN state || jsonb_build_object(
        'format', 2,
        'tags', ARRAY(
            SELECT CASE WHEN headroom > 0 AND NOT s.gapless AND entry ->> 'shared_as' IS NULL
                THEN entry || jsonb_build_object('past', idgen_private.series_headroom(s.name, headroom)::text)
                ELSE entry END
            FROM jsonb_array_elements(state -> 'tags') WITH ORDINALITY tags(entry, place)
            LEFT JOIN idgen_private.series s ON s.tag = entry ->> 'tag' ORDER BY place),
        'series', ARRAY(
            SELECT to_jsonb(s) || jsonb_build_object('start', s.start::text,
                'counters_left_out', CASE WHEN NOT counters_fit THEN idgen_private.counter_total(s.name)::text END,
                'counters', ARRAY(
                    SELECT jsonb_build_array(c.scope, c.period, c.last_value::text)
                    FROM idgen_private.series_counter c WHERE counters_fit AND c.series = s.name
                    ORDER BY c.scope, c.period))
            FROM idgen_private.series s ORDER BY s.name));
END
$$;

COMMENT ON FUNCTION idgen_private.export_series IS 'an export, with the series added';

CREATE FUNCTION idgen_private.import_series(state jsonb) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    entry jsonb;
    theirs idgen_private.series;
    ours idgen_private.series;
    left_out numeric;
BEGIN
    IF state -> 'format' = '2' AND jsonb_typeof(state -> 'series') IS DISTINCT FROM 'array' THEN
        PERFORM idgen_private.refuse_state('the list of series in the state is malformed');
    END IF;
    FOR entry IN SELECT jsonb_array_elements(state -> 'series') WHERE state -> 'format' = '2' LOOP
        BEGIN
            theirs := jsonb_populate_record(NULL::idgen_private.series, entry);
            left_out := entry ->> 'counters_left_out';
            INSERT INTO idgen_private.series SELECT (theirs).* ON CONFLICT (name) DO NOTHING;
            PERFORM idgen_private.series_position(theirs.name); -- which checks the time zone
            IF EXISTS (SELECT FROM jsonb_array_elements(coalesce(entry -> 'counters', 'null')) counter
                WHERE length(counter ->> 0) > 128 OR (counter ->> 2)::bigint < 0)
            THEN
                RAISE invalid_parameter_value USING MESSAGE = 'a counter is out of range';
            END IF;
            INSERT INTO idgen_private.series_counter AS c
            SELECT theirs.name, counter ->> 0, (counter ->> 1)::date, (counter ->> 2)::bigint
            FROM jsonb_array_elements(entry -> 'counters') counter
            ON CONFLICT (series, scope, period) DO UPDATE SET last_value = excluded.last_value
            WHERE c.last_value < excluded.last_value;
        EXCEPTION WHEN data_exception OR integrity_constraint_violation THEN
            PERFORM idgen_private.refuse_state(format('the state of series "%s" is malformed: %s',
                left(entry ->> 'name', 128), left(SQLERRM, 200)));
        END;

        SELECT * INTO ours FROM idgen_private.series WHERE name = theirs.name;
        IF NOT state -> 'tags' @> jsonb_build_array(jsonb_build_object('tag', ours.tag)) THEN
            PERFORM idgen_private.refuse_state(format('the state of series "%s" is incomplete', ours.name));
        ELSIF (ours.gapless, idgen_private.series_resets(ours.format)) IS DISTINCT FROM
            (theirs.gapless, idgen_private.series_resets(theirs.format))
        THEN
            RAISE object_not_in_prerequisite_state USING
                MESSAGE = format('series "%s" counts in another way here than in the export', ours.name),
                DETAIL = 'Only one of the two is gapless, or they start again at different times.',
                HINT = 'Drop it here with idgen_drop_series(), and import again.';
        ELSIF (SELECT idgen_private.counter_total(ours.name) < left_out WHERE left_out > 0) THEN
            RAISE object_not_in_prerequisite_state USING
                MESSAGE = format('the counters of series "%s" are missing or behind here', ours.name),
                DETAIL = 'The export leaves out the gapless counters, because there are too many.',
                HINT = 'COPY idgen_private.series_counter from the exporting server into this one, and '
                    'import the same state again.';
        ELSIF ours IS DISTINCT FROM theirs THEN
            RAISE WARNING 'series "%" keeps its own settings, which differ from the export''s', ours.name
                USING HINT = 'If they should be the same, drop it here and import again.';
        END IF;
    END LOOP;

    -- This moves no counter past a number, but first makes any skip that a promotion left owing.
    PERFORM idgen_private.advance_series(s.name, -1, '', NULL)
    FROM idgen_private.series s JOIN idgen_private.tag t USING (tag)
    WHERE state -> 'format' = '2' AND NOT s.gapless AND t.shared_as IS NULL
        AND idgen_private.has_counter(tag);
END
$$;

COMMENT ON FUNCTION idgen_private.import_series IS
    'creates the series of an export, and raises their gapless counters';

CREATE FUNCTION idgen_private.refuse_emptying() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF TG_OP = 'DELETE' AND TG_TABLE_NAME = 'tag' THEN
        IF idgen_private.tag_sequence(OLD.tag) IS NULL OR pg_replication_origin_session_is_setup() THEN
            RETURN OLD;
        END IF;
    ELSIF TG_OP = 'DELETE' THEN
        IF OLD.name = current_setting('idgen_private.dropping', true)
            OR pg_replication_origin_session_is_setup() THEN
            RETURN OLD;
        END IF;
    END IF;
    RAISE feature_not_supported USING
        MESSAGE = format('cannot empty %s, which holds idgen''s own state', TG_RELID::regclass),
        HINT = 'Have the tool leave out the schema idgen_private. To remove a tag or a mask key, use '
            'idgen_drop_segment() or idgen_drop_mask_key().';
END
$$;

COMMENT ON FUNCTION idgen_private.refuse_emptying IS
    'refuses TRUNCATE, and any DELETE but idgen''s own and replication''s';

CREATE TRIGGER refuse_delete BEFORE DELETE ON idgen_private.tag
    FOR EACH ROW EXECUTE FUNCTION idgen_private.refuse_emptying();

CREATE TRIGGER refuse_truncate BEFORE TRUNCATE ON idgen_private.tag
    FOR EACH STATEMENT EXECUTE FUNCTION idgen_private.refuse_emptying();

CREATE TRIGGER refuse_delete BEFORE DELETE ON idgen_private.mask_key
    FOR EACH ROW EXECUTE FUNCTION idgen_private.refuse_emptying();

CREATE TRIGGER refuse_truncate BEFORE TRUNCATE ON idgen_private.mask_key
    FOR EACH STATEMENT EXECUTE FUNCTION idgen_private.refuse_emptying();

CREATE FUNCTION idgen_private.skip_known_row() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    known boolean;
BEGIN
    IF TG_TABLE_NAME = 'tag' THEN
        known := EXISTS (SELECT FROM idgen_private.tag t WHERE t.tag = NEW.tag AND t = NEW);
    ELSIF TG_TABLE_NAME = 'series' THEN
        known := EXISTS (SELECT FROM idgen_private.series s WHERE s.name = NEW.name AND s = NEW);
    ELSE
        known := EXISTS (SELECT FROM idgen_private.mask_key k WHERE k.name = NEW.name AND k = NEW);
    END IF;
    RETURN CASE WHEN NOT known THEN NEW END;
END
$$;

COMMENT ON FUNCTION idgen_private.skip_known_row IS
    'passes over a row that is in the table already, with the same values';

CREATE TRIGGER skip_known BEFORE INSERT ON idgen_private.tag
    FOR EACH ROW EXECUTE FUNCTION idgen_private.skip_known_row();

CREATE TRIGGER skip_known BEFORE INSERT ON idgen_private.mask_key
    FOR EACH ROW EXECUTE FUNCTION idgen_private.skip_known_row();

CREATE FUNCTION idgen_private.trigger_repairs() RETURNS TABLE (tbl regclass, repair text)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT tgrelid::regclass, format('ALTER TABLE %s %s', tgrelid::regclass, string_agg(
        format('ENABLE %s TRIGGER %I',
            CASE WHEN tgname ~ '^(ignore_replicated$|merge_)' THEN 'REPLICA' ELSE 'ALWAYS' END, tgname),
        ', ' ORDER BY tgname))
    FROM pg_trigger
    WHERE tgenabled IN ('O', 'D') AND NOT tgisinternal AND tgrelid = ANY (ARRAY(
        SELECT objid FROM pg_depend
        WHERE classid = 'pg_class'::regclass AND refclassid = 'pg_extension'::regclass
            AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'idgen') AND deptype = 'e'))
    GROUP BY tgrelid
$$;

COMMENT ON FUNCTION idgen_private.trigger_repairs IS
    'the statements that give the private tables'' triggers their modes back';

CREATE FUNCTION idgen_private.keep_triggers() RETURNS event_trigger
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    altered oid;
    statement text;
BEGIN
    FOR altered IN SELECT objid FROM pg_event_trigger_ddl_commands() WHERE schema_name = 'idgen_private'
    LOOP
        FOR statement IN SELECT repair FROM idgen_private.trigger_repairs() WHERE tbl = altered LOOP
            EXECUTE statement;
        END LOOP;
    END LOOP;
END
$$;

COMMENT ON FUNCTION idgen_private.keep_triggers IS
    'undoes ENABLE TRIGGER and DISABLE TRIGGER on a private table';

DO $$
DECLARE
    statement text;
BEGIN
    FOR statement IN SELECT repair FROM idgen_private.trigger_repairs() LOOP
        EXECUTE statement;
    END LOOP;
END
$$;

CREATE EVENT TRIGGER idgen_keep_triggers ON ddl_command_end WHEN TAG IN ('ALTER TABLE')
    EXECUTE FUNCTION idgen_private.keep_triggers();

ALTER EVENT TRIGGER idgen_keep_triggers ENABLE ALWAYS;

CREATE OR REPLACE TRIGGER ignore_replicated BEFORE INSERT OR UPDATE OR DELETE ON idgen_private.series
    FOR EACH ROW EXECUTE FUNCTION idgen_private.ignore_replicated();

ALTER TABLE idgen_private.series ENABLE REPLICA TRIGGER ignore_replicated;

CREATE FUNCTION idgen_private.merge_series_counter() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF NOT pg_replication_origin_session_is_setup() THEN
        RETURN coalesce(NEW, OLD);
    END IF;
    RETURN CASE WHEN NEW.last_value >= OLD.last_value THEN NEW END;
END
$$;

COMMENT ON FUNCTION idgen_private.merge_series_counter IS
    'lets logical replication only raise a gapless counter';

CREATE TRIGGER merge_counter BEFORE UPDATE OR DELETE ON idgen_private.series_counter
    FOR EACH ROW EXECUTE FUNCTION idgen_private.merge_series_counter();

ALTER TABLE idgen_private.series_counter ENABLE REPLICA TRIGGER merge_counter;

CREATE FUNCTION idgen_private.raise_known_counter() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off
AS $$
BEGIN
    UPDATE idgen_private.series_counter SET last_value = greatest(last_value, NEW.last_value)
    WHERE (series, scope, period) = (NEW.series, NEW.scope, NEW.period);
    RETURN CASE WHEN NOT FOUND THEN NEW END;
END
$$;

COMMENT ON FUNCTION idgen_private.raise_known_counter IS
    'turns the insert of a counter that exists into keeping the higher value';

CREATE TRIGGER raise_known BEFORE INSERT ON idgen_private.series_counter
    FOR EACH ROW EXECUTE FUNCTION idgen_private.raise_known_counter();

ALTER TABLE idgen_private.series_counter ENABLE ALWAYS TRIGGER raise_known;

CREATE TRIGGER skip_known BEFORE INSERT ON idgen_private.series
    FOR EACH ROW EXECUTE FUNCTION idgen_private.skip_known_row();

ALTER TABLE idgen_private.series ENABLE ALWAYS TRIGGER skip_known;

CREATE FUNCTION idgen_private.keep_series() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF current_setting('idgen_private.dropping_series', true) = 'on'
        OR NOT EXISTS (SELECT FROM idgen_private.series) THEN
        RETURN NULL;
    END IF;
    RAISE feature_not_supported USING
        MESSAGE = format('cannot empty %s, which holds idgen''s own state', TG_RELID::regclass),
        HINT = 'Have the tool leave out the schema idgen_private. To remove a series, use '
            'idgen_drop_series().';
END
$$;

COMMENT ON FUNCTION idgen_private.keep_series IS
    'refuses TRUNCATE, and any DELETE but that of idgen_drop_series';

CREATE TRIGGER refuse_emptying BEFORE DELETE OR TRUNCATE ON idgen_private.series
    FOR EACH STATEMENT EXECUTE FUNCTION idgen_private.keep_series();

CREATE TRIGGER refuse_emptying BEFORE DELETE OR TRUNCATE ON idgen_private.series_counter
    FOR EACH STATEMENT EXECUTE FUNCTION idgen_private.keep_series();

ALTER TABLE idgen_private.series ENABLE ALWAYS TRIGGER refuse_emptying;

ALTER TABLE idgen_private.series_counter ENABLE ALWAYS TRIGGER refuse_emptying;

CREATE FUNCTION idgen_private.delete_series(series_name text) RETURNS SETOF text
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    -- An older snapshot would miss counters, which a new series of this name would then continue.
    IF current_setting('transaction_isolation') IN ('repeatable read', 'serializable')
        AND EXISTS (SELECT FROM idgen_private.series WHERE name = series_name AND gapless)
    THEN
        RAISE invalid_transaction_state USING
            MESSAGE = 'a gapless series can be dropped only at READ COMMITTED',
            HINT = 'Begin the transaction with BEGIN ISOLATION LEVEL READ COMMITTED.';
    END IF;
    PERFORM set_config('idgen_private.dropping_series', 'on', true);
    DELETE FROM idgen_private.series_counter WHERE series = series_name;
    RETURN QUERY DELETE FROM idgen_private.series WHERE name = series_name RETURNING name;
    PERFORM set_config('idgen_private.dropping_series', '', true);
END
$$;

COMMENT ON FUNCTION idgen_private.delete_series IS
    'deletes a series'' row and its counters, and returns its name if it had a row';

CREATE FUNCTION idgen_private.subscription_changed() RETURNS event_trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'idgen_pg_subscription_changed';

COMMENT ON FUNCTION idgen_private.subscription_changed IS
    'raises counters to the publisher''s, which a subscription would copy even if they were lower';

CREATE EVENT TRIGGER idgen_subscription_changed ON ddl_command_end
WHEN TAG IN ('CREATE SUBSCRIPTION', 'ALTER SUBSCRIPTION')
EXECUTE FUNCTION idgen_private.subscription_changed();

ALTER EVENT TRIGGER idgen_subscription_changed ENABLE ALWAYS;

COMMENT ON EVENT TRIGGER idgen_subscription_changed IS
    'keeps a subscription FOR ALL SEQUENCES from setting idgen''s counters back';

CREATE FUNCTION idgen_private.subscription_findings() RETURNS SETOF idgen_private.finding
LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT 'error', 'subscription_unguarded', 'event_triggers',
        'a subscription copies idgen''s sequences, and with event triggers off a refresh can set '
        'counters back; turn them on, and if one has run meanwhile, call idgen_resync()', NULL
    WHERE current_setting('event_triggers', true) = 'off' AND EXISTS (
        SELECT FROM pg_subscription_rel JOIN pg_class c ON c.oid = srrelid
        WHERE c.relkind = 'S' AND c.relnamespace = 'idgen_private'::regnamespace)
$$;

COMMENT ON FUNCTION idgen_private.subscription_findings IS 'the rows of idgen_check() about subscriptions';

CREATE FUNCTION @extschema@.idgen_reopen_fleet() RETURNS void
LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_reopen_fleet';

COMMENT ON FUNCTION @extschema@.idgen_reopen_fleet IS
    'shortens the wait for node ids after a loss of leases to this server''s idgen.lease_ttl';

CREATE OR REPLACE FUNCTION idgen_private.fleet_findings()
RETURNS TABLE (severity text, code text, object text, problem text, fix text)
LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT CASE WHEN lease_expires_at IS NULL THEN 'error' ELSE 'warning' END,
        'coordinator_error', 'idgen.coordinator', coordinator_error, NULL
    FROM idgen_private.status() WHERE coordinator_error IS NOT NULL
    UNION ALL
    SELECT 'warning', risks[i][1], 'idgen.coordinator', risks[i][2], NULL
    FROM idgen_private.coordinator_risks() risks, generate_subscripts(risks, 1) i
    UNION ALL
    SELECT 'error', faults[i][1], s.tag,
        CASE WHEN faults[i][1] = 'counter_lost' AND series.name IS NOT NULL THEN format(
            'the coordinator has lost the counter of this series; find the largest last_value of the latest '
            'period in idgen_series_counters on all servers that share it, and run '
            'SELECT idgen_advance_series(%L, that_value)', series.name) COLLATE "default" ELSE faults[i][2] END, NULL
    FROM idgen_private.segments s LEFT JOIN idgen_private.series ON series.tag = s.tag COLLATE "C",
        idgen_private.counter_faults(s.shared_as, s.start, s.increment, s.max_value,
            coalesce(s.max_id, -1)) faults,
        generate_subscripts(faults, 1) i
$$;

CREATE FUNCTION idgen_private.lock_segment(tag text) RETURNS text
LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_lock_segment';

COMMENT ON FUNCTION idgen_private.lock_segment IS
    'keeps out a tag''s draws until the transaction ends, and returns its shared_as';

CREATE FUNCTION idgen_private.counter_last(tag text) RETURNS bigint
LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_counter_last';

COMMENT ON FUNCTION idgen_private.counter_last IS
    'the last ID that a tag''s counter has given to any server, or -1';

CREATE FUNCTION idgen_private.watch_unshared(tag text) RETURNS void
LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_watch_unshared';

COMMENT ON FUNCTION idgen_private.watch_unshared IS
    'applies idgen.on_standby_lag to the standbys for which a tag is still shared';

CREATE FUNCTION @extschema@.idgen_unshare_segment(tag text) RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    counter text := idgen_private.lock_segment(tag);
    top bigint;
    item record;
BEGIN
    IF counter IS NULL THEN
        RAISE NOTICE 'tag "%" is not shared, skipping', tag;
        RETURN;
    END IF;

    PERFORM idgen_private.settle_counters();
    BEGIN
        top := idgen_private.counter_last(tag);
    EXCEPTION WHEN OTHERS THEN
        RAISE WARNING 'counter "%" could not be read: %', counter, SQLERRM
            USING DETAIL = 'The tag goes on above its own IDs and its columns'' rows. Other servers may '
                'have issued higher ones.',
            HINT = 'Before the next draw, pass their largest max_id to idgen_advance_segment().';
    END;
    FOR item IN SELECT idgen_private.columns_top(ARRAY[tbl], ARRAY[col]) AS top,
            idgen_private.stranger_note(tbl, idgen_private.tag_sequence(n.tag)) AS note
        FROM idgen_private.named_tags() n, unnest(n.tables, n.columns) pair(tbl, col)
        WHERE n.tag = idgen_unshare_segment.tag
    LOOP
        IF item.note IS NULL THEN
            top := greatest(top, item.top);
        ELSIF item.top > coalesce(top, -1) THEN
            RAISE WARNING 'tag "%" is not advanced past %: %', tag, item.top, item.note
                USING HINT = 'If that ID is in use, pass it to idgen_advance_segment() before the next draw.';
        END IF;
    END LOOP;

    UPDATE idgen_private.tag t SET shared_as = NULL WHERE t.tag = idgen_unshare_segment.tag;
    IF NOT FOUND THEN
        RAISE serialization_failure USING
            MESSAGE = format('tag "%s" was created after this transaction''s snapshot', tag),
            HINT = 'Run the transaction again.';
    END IF;
    PERFORM idgen_private.advance_segment(tag, coalesce(top, -1));
    PERFORM idgen_private.resync_series(s.name) FROM idgen_private.series s
    WHERE s.tag = idgen_unshare_segment.tag;
    PERFORM idgen_private.watch_unshared(tag);
    RAISE WARNING 'tag "%" no longer takes its IDs from counter "%"', tag, counter
        USING DETAIL = 'A server that still does, or that unshares too, will issue the same IDs as this one.',
        HINT = 'Stop the others, or give each a start and an increment of its own.';
END
$$;

COMMENT ON FUNCTION @extschema@.idgen_unshare_segment IS
    'makes a shared tag local, above all the IDs that it knows of';

CALL idgen_private.allow('manager', 'FUNCTION idgen_unshare_segment');

SELECT idgen_private.settle_counters();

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

DO $$
BEGIN
    SET LOCAL search_path = pg_catalog, pg_temp;
    GRANT INSERT ON idgen_private.tag, idgen_private.mask_key TO pg_database_owner;
    UPDATE pg_init_privs SET initprivs = ARRAY(
        SELECT item FROM unnest(initprivs) item
        WHERE EXISTS (SELECT FROM aclexplode(ARRAY[item])
            WHERE grantee IN (c.relowner, 'pg_database_owner'::regrole)))
    FROM pg_class c
    WHERE (classoid, objoid, objsubid) = (c.tableoid, c.oid, 0)
        AND c.oid IN ('idgen_private.tag'::regclass, 'idgen_private.mask_key'::regclass);
END
$$;

GRANT SELECT, INSERT ON idgen_private.series, idgen_private.series_counter TO pg_database_owner;

GRANT SELECT, INSERT ON idgen_private.skip_owed TO pg_database_owner;

