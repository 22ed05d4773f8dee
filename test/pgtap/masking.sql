-- Masks: the shared known answers, domains, keys, and who may see a secret.
BEGIN;
\ir helpers.psql
SELECT no_plan();

CREATE TEMP TABLE known (secret text, unit text, length int, id bigint, masked bigint);
\copy known FROM 'test/vectors/mask.tsv' (FORMAT csv, DELIMITER E'\t', HEADER)
ALTER TABLE known ADD key serial;
SELECT idgen_create_mask_key(key::text, decode(secret, 'hex'),
    CASE unit WHEN 'bits' THEN length END, CASE unit WHEN 'digits' THEN length END) FROM known;
SELECT is((idgen_mask(id, key::text), idgen_unmask(masked, key::text)), (masked, id),
    format('%s in %s %s under a secret of %s bytes', id, length, unit, length(secret) / 2))
FROM known;

SELECT idgen_create_mask_key('wide'), idgen_create_mask_key('wide too'),
    idgen_create_mask_key('订单''; --', digits => 6);
SELECT is((SELECT (bits, length(secret)) FROM idgen_private.mask_key WHERE name = 'wide'), (63, 32),
    'a key has 63 bits and a secret of 32 bytes by default');
SELECT isnt(idgen_mask(1, 'wide'), idgen_mask(1, 'wide too'), 'each key has its own secret');
SELECT is((count(DISTINCT masked), min(masked), max(masked)),
    (1000000::bigint, 0::bigint, 999999::bigint), 'six digits are permuted, all million of them')
FROM (SELECT idgen_mask(generate_series(0, 999999), '订单''; --')) every(masked);
SELECT is(idgen_mask(NULL, 'wide'), NULL, 'NULL stays NULL');

SELECT pg_temp.refuses('SELECT idgen_' || call, state, cause) FROM (VALUES
    ($$mask(1000000, '订单''; --')$$, '22003', 'outside the domain'),
    ($$unmask(1000000, '订单''; --')$$, '22003', 'outside the domain'),
    ($$mask(-1, 'wide')$$, '22003', 'outside the domain'),
    ($$mask(1, 'Wide')$$, '42704', 'Wide'),
    ($$mask(1, repeat('x', 1000000))$$, '42704', '^.{1,200}$'),
    ($$drop_mask_key('absent')$$, '42704', 'absent'),
    ($$create_mask_key('wide')$$, '42710', 'already exists'),
    ($$create_mask_key(NULL)$$, '22023', 'name'),
    ($$create_mask_key(repeat('x', 129))$$, '22023', 'name'),
    ($$create_mask_key('new', bits => 19)$$, '22023', '19 bits'),
    ($$create_mask_key('new', bits => 64)$$, '22023', '64 bits'),
    ($$create_mask_key('new', digits => 5)$$, '22023', '5 digits'),
    ($$create_mask_key('new', digits => 19)$$, '22023', '19 digits'),
    ($$create_mask_key('new', bits => 32, digits => 9)$$, '22023', 'both'),
    ($$create_mask_key('new', 'password')$$, '22023', '16, 24 or 32'),
    ($$create_mask_key('new', '2b7e151628aed2a6abf7158809cf4f3c')$$, '22023', 'hexadecimal text')
) refusal(call, state, cause);
SELECT lives_ok($$SELECT idgen_drop_mask_key('absent', if_exists => true)$$, 'a drop can skip');

CREATE FUNCTION pg_temp.mask_with_new_keys() RETURNS SETOF bigint LANGUAGE plpgsql AS $$
BEGIN
    FOR round IN 1..3 LOOP
        PERFORM idgen_drop_mask_key('wide too'), idgen_create_mask_key('wide too');
        RETURN NEXT idgen_mask(1, 'wide too');
    END LOOP;
END $$;
SELECT is(count(DISTINCT masked), 3::bigint, 'a function that replaces a key masks with the new one')
FROM pg_temp.mask_with_new_keys() masked;

CREATE ROLE app;
CREATE ROLE watcher IN ROLE pg_monitor;
GRANT EXECUTE ON FUNCTION idgen_mask TO app;
SELECT is(state, expected, what) FROM (VALUES
    ('app', $$SELECT idgen_mask(1, 'wide')$$, '00000', 'a role given EXECUTE masks'),
    ('app', $$SELECT idgen_unmask(1, 'wide')$$, '42501', 'but does not unmask'),
    ('app', 'TABLE idgen_private.mask_key', '42501', 'nor read the secret'),
    ('watcher', 'TABLE idgen_private.mask_key', '42501', 'and nor does a monitor')
) attempt(who, statement, expected, what), pg_temp.outcome(statement, who);

CREATE TABLE sale AS SELECT generate_series(1, 5000) AS id;
SET LOCAL parallel_setup_cost = 0;
SET LOCAL min_parallel_table_scan_size = 0;
SET LOCAL parallel_leader_participation = off;
SELECT count(*) AS back FROM sale WHERE idgen_unmask(idgen_mask(id, 'wide'), 'wide') = id
    AND idgen_snowflake_time(id) = idgen_snowflake_time(id, 'twitter') \gset
SELECT is(:back, 5000, 'parallel workers find the layout, and a key that is not yet committed');

SELECT * FROM finish();
ROLLBACK;
