-- What each generator returns, and what the planner is told about it.
BEGIN;
\ir helpers.psql
SELECT no_plan();

SELECT is(
    (SELECT format('%s %s %s', prorettype::regtype, provolatile, proparallel)
     FROM pg_proc WHERE oid = signature::regprocedure),
    expected, signature || ' is declared as ' || expected)
FROM (VALUES
    ('idgen_snowflake()', 'bigint v u'),
    ('idgen_snowflake_for_shard(int, int)', 'bigint v u'),
    ('idgen_segment(text)', 'bigint v u'),
    ('idgen_currval(text)', 'bigint v u'),
    ('idgen_last_snowflake()', 'bigint v r'),
    ('idgen_uuid()', 'uuid v s'),
    ('idgen_uuid_v4()', 'uuid v s')) f(signature, expected);

SELECT idgen_create_segment(tag) FROM unnest(ARRAY['order', 'invoice']) tag;
SELECT pg_temp.refuses('SELECT idgen_last_snowflake()', '55000', 'session');
SELECT pg_temp.refuses($$SELECT idgen_currval('order')$$, '55000', 'order');

CREATE TABLE drawn (
    n int,
    id bigint DEFAULT idgen_snowflake(),
    no bigint DEFAULT idgen_segment('order'),
    v7 uuid DEFAULT idgen_uuid(),
    v4 uuid DEFAULT idgen_uuid_v4());
INSERT INTO drawn SELECT generate_series(1, 20000);

SELECT is(count(*) FILTER (WHERE NOT rose), 0::bigint, kind || ' rise from row to row')
FROM (SELECT id > lag(id) OVER w, no > lag(no) OVER w, v7 > lag(v7) OVER w
      FROM drawn WINDOW w AS (ORDER BY n)) r(id, no, v7),
    LATERAL (VALUES ('snowflakes', id), ('segments', no), ('version 7 UUIDs', v7)) k(kind, rose)
GROUP BY kind;
SELECT is(count(*) FILTER (WHERE no = n), 20000::bigint, 'a tag counts from 1 without a gap')
FROM drawn;
SELECT is(count(DISTINCT v4), 20000::bigint, 'version 4 UUIDs differ') FROM drawn;

-- The fields are read with plain arithmetic, so that a fault shared with idgen's readers shows.
SELECT ok(min(id) > 0, 'the sign bit of a snowflake is clear') FROM drawn;
SELECT is(array_agg(DISTINCT (id >> 12) & 1023), ARRAY[(SELECT node_id::bigint FROM idgen_status)],
    'the node id stands in the 10 bits above the sequence') FROM drawn;
SELECT is(bit_or(id & 4095), 4095::bigint, 'the sequence has 12 bits') FROM drawn;
SELECT ok(min(ms) >= floor(extract(epoch FROM now()) * 1000)
        AND max(ms) <= extract(epoch FROM clock_timestamp()) * 1000 + 5000,
    kind || ' carry the time in ms')
FROM drawn, LATERAL (VALUES
    ('snowflakes', (id >> 22) + 1288834974657),
    ('version 7 UUIDs', ('x' || left(replace(v7::text, '-', ''), 12))::bit(48)::bigint)) k(kind, ms)
GROUP BY kind;

SELECT ok(bool_and(v7::text ~ '^.{14}7.{4}[89ab]'), 'version 7 has its version and variant bits')
FROM drawn;
SELECT ok(bool_and(v4::text ~ '^.{14}4.{4}[89ab]'), 'version 4 has its version and variant bits')
FROM drawn;

-- A counter's bits are set half of the time too, but do not flip half of the time.
CREATE VIEW coin AS
SELECT kind, position, avg(value) AS ones, avg(value # previous) AS flips
FROM (SELECT kind, position, get_bit(bytes, position) AS value, get_bit(before, position) AS previous
      FROM (SELECT kind, bytes, lag(bytes) OVER (PARTITION BY kind ORDER BY n) AS before
            FROM drawn, LATERAL (VALUES (7, uuid_send(v7)), (4, uuid_send(v4))) k(kind, bytes)
            WHERE n <= 2000) pairs, generate_series(0, 127) position) bits
GROUP BY kind, position;
SELECT cmp_ok(count(*) FILTER (WHERE abs(ones - 0.5) < 0.08 AND abs(flips - 0.5) < 0.08), '>=',
    CASE kind WHEN 7 THEN 56 ELSE 122 END::bigint, format('version %s has its random bits', kind))
FROM coin GROUP BY kind;

SELECT is(idgen_last_snowflake(), max(id), 'idgen_last_snowflake() is the last one drawn') FROM drawn;
SELECT is(idgen_segment('invoice'), 1::bigint, 'each tag has its own counter');
SELECT is(ARRAY[idgen_currval('order'), idgen_currval('invoice')], ARRAY[20000, 1]::bigint[],
    'idgen_currval() is kept for each tag');
SELECT is(
    ARRAY(SELECT idgen_segment(CASE n % 2 WHEN 0 THEN 'order' ELSE 'invoice' END)
          FROM generate_series(1, 4) n),
    ARRAY[2, 20001, 3, 20002]::bigint[], 'one call site may name another tag in each row');

CREATE SEQUENCE bystander START 42;
SELECT nextval('bystander');
SELECT idgen_create_segment('ticket', step => 1, max_step => 1, prefetch => 1);
SELECT idgen_segment('ticket'), idgen_snowflake(), idgen_segment_reserve('ticket', 5),
    idgen_advance_segment('ticket', 100), idgen_advance_snowflake(idgen_snowflake());
SELECT is(lastval(), 42::bigint, 'reserving leaves lastval() alone');
SELECT is(idgen_currval('ticket'), 1::bigint, 'a range and an advance leave idgen_currval() alone');

SELECT is(count(*) FILTER (WHERE idgen_snowflake_for_shard(n % shards, shards) % shards = n % shards),
    2000::bigint, format('a snowflake lands in the shard asked for, of %s', shards))
FROM unnest(ARRAY[1, 2, 3, 10, 16, 1000, 1024, 4096]) shards, generate_series(1, 2000) n
GROUP BY shards;
SELECT ok(bool_and(rose), 'snowflakes for a shard rise among the others')
FROM (SELECT id > lag(id) OVER (ORDER BY n)
      FROM (SELECT n, CASE n % 2 WHEN 0 THEN idgen_snowflake()
                ELSE idgen_snowflake_for_shard(n % 7, 7) END
            FROM generate_series(1, 5000) n) d(n, id)) r(rose);
SELECT idgen_snowflake_for_shard(3, 5) AS sharded \gset
SELECT is(idgen_last_snowflake(), :sharded::bigint, 'a snowflake for a shard is the last one too');

SELECT pg_temp.refuses(format('SELECT idgen_snowflake_for_shard(%s)', arguments), state, 'shard')
FROM (VALUES ('-1, 4', '22023'), ('4, 4', '22023'), ('0, 0', '22023'), ('0, -1', '22023'),
    ('0, 4097', '22023'), ('NULL, 4', '22004'), ('0, NULL', '22004')) bad(arguments, state);
SELECT is(idgen_last_snowflake(), :sharded::bigint, 'a failed call is not the last snowflake');

SELECT pg_temp.refuses('SELECT idgen_segment(NULL)', '22004', 'tag');
SELECT pg_temp.refuses($$SELECT idgen_segment(tag) FROM unnest(ARRAY['order', NULL]) tag$$,
    '22004', 'tag');
SELECT pg_temp.refuses($$SELECT idgen_segment('it''s new')$$, '42704', 'it''s new');
SELECT substring(hint FROM 'idgen_create_segment\(.*\)') AS creating_call
FROM pg_temp.outcome($$SELECT idgen_segment('it''s new')$$) \gset
SELECT :creating_call;
SELECT is(idgen_segment('it''s new'), 1::bigint, 'the hint of an unknown tag is the creating call');

SET TRANSACTION READ ONLY;
SELECT cmp_ok(idgen_snowflake(), '>', :sharded::bigint, 'snowflakes work when read-only');
SELECT isnt(idgen_uuid(), idgen_uuid_v4(), 'UUIDs work when read-only');
SELECT is((pg_temp.outcome(call)).state, '25006', call || ' fails when read-only')
FROM unnest(ARRAY[
    $$SELECT idgen_segment('order')$$,
    $$SELECT idgen_segment_reserve('order', 1)$$,
    $$SELECT idgen_advance_segment('order', 1000000)$$,
    $$SELECT idgen_create_segment('late')$$,
    $$SELECT idgen_alter_segment('order', step => 5)$$,
    $$SELECT idgen_grant_segment('order', 'public')$$,
    $$SELECT idgen_drop_segment('order')$$]) call;

SELECT * FROM finish();
ROLLBACK;
