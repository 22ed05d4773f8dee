-- idgen_nextval gives what nextval would, and the sequence stays its user's.
\ir helpers.psql
SELECT no_plan();

CREATE FUNCTION pg_temp.draws(seq regclass, n int) RETURNS bigint[] LANGUAGE sql
    AS 'SELECT array_agg(idgen_nextval(seq)) FROM generate_series(1, n)';

SELECT throws_ok('SELECT idgen_lastval()', '55000', NULL, 'there is no last value before a draw');
CREATE SEQUENCE s;
SELECT is(idgen_nextval('s'), 1::bigint, 'it starts at the start');
SELECT is(last_value, 32::bigint, 'with a batch of 32') FROM s;
SELECT is(ARRAY[idgen_lastval(), currval('s')], '{1,1}', 'idgen_lastval and currval have the value');
SELECT is(pg_temp.draws('s', 100000), ARRAY(SELECT generate_series(2::bigint, 100001)), 'it leaves no gap');
SELECT ok(current_step > 32 AND cached = max_id - 100001 AND ids_left = 9223372036854775807 - 100001,
    'batches grow, as the view shows') FROM idgen_sequences WHERE sequence = 's'::regclass;
SELECT is(idgen_nextval(NULL), NULL, 'NULL gives NULL');

SELECT setval('s', 500000);
SELECT is(cached, 0::bigint, 'setval outdates the batches') FROM idgen_sequences WHERE sequence = 's'::regclass;
SELECT is(idgen_nextval('s'), 500001::bigint, 'and holds upward');
SELECT setval('s', 7);
SELECT is(idgen_nextval('s'), 8::bigint, 'downward');
SELECT setval('s', 7, false);
SELECT is(idgen_nextval('s'), 7::bigint, 'for a value that is yet to come');
SELECT pg_temp.draws('s', 100);
SELECT setval('s', last_value) AS top FROM s \gset
SELECT is(idgen_nextval('s'), :top + 1::bigint, 'and for the limit itself');
ALTER SEQUENCE s RESTART 100 INCREMENT 5;
SELECT is(pg_temp.draws('s', 3), '{100,105,110}', 'ALTER SEQUENCE holds');

CREATE FUNCTION pg_temp.set_in_a_loop() RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    got bigint[];
    value bigint;
BEGIN
    FOR n IN 1..4 LOOP
        PERFORM setval('s', 10 - n);
        value := idgen_nextval('s');
        got := got || value;
    END LOOP;
    RETURN got;
END $$;
SELECT is(pg_temp.set_in_a_loop(), '{14,13,12,11}', 'setval holds inside one function call');

CREATE TABLE t (id serial PRIMARY KEY);
ALTER TABLE t ALTER id SET DEFAULT idgen_nextval('t_id_seq');
INSERT INTO t SELECT FROM generate_series(1, 50);
TRUNCATE t RESTART IDENTITY;
INSERT INTO t DEFAULT VALUES;
SELECT is(id, 1, 'TRUNCATE RESTART IDENTITY holds') FROM t;
BEGIN;
TRUNCATE t RESTART IDENTITY;
INSERT INTO t DEFAULT VALUES;
ROLLBACK;
SELECT lives_ok('INSERT INTO t DEFAULT VALUES', 'and so does its rollback');

CREATE SEQUENCE undone INCREMENT 3;
BEGIN;
ALTER SEQUENCE undone MAXVALUE 999999 INCREMENT 2;
SELECT (pg_temp.draws('undone', 10))[10] AS drawn \gset
ROLLBACK;
SELECT ok(value > :drawn AND value % 3 = 1, 'values that were drawn after an undone ALTER stay used')
FROM idgen_nextval('undone') value;

CREATE FUNCTION pg_temp.set_and_nextval() RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    value bigint;
BEGIN
    FOR n IN 1..2 LOOP
        value := idgen_nextval('s');
        PERFORM setval('s', 1000000), nextval('s');
    END LOOP;
    RETURN value;
END $$;
SELECT cmp_ok(pg_temp.set_and_nextval(), '>', 1000000::bigint, 'a nextval does not hide a setval');

SELECT lives_ok($$INSERT INTO t SELECT unnest(ARRAY[nextval('t_id_seq'), idgen_nextval('t_id_seq')])
    FROM generate_series(1, 2000)$$, 'plain nextval never collides with it');
SELECT 'INSERT INTO t VALUES (nextval(''t_id_seq'')); INSERT INTO t DEFAULT VALUES' FROM generate_series(1, 100) \gexec
-- How small depends on whether a prefetch arrives before each plain nextval.
SELECT cmp_ok(max(id), '<', 30000, 'and mixing them costs small gaps') FROM t;

CREATE SEQUENCE negative MINVALUE -9223372036854775808 START -9223372036854775808;
SELECT is(pg_temp.draws('negative', 2), '{-9223372036854775808,-9223372036854775807}', 'values can be negative');
SELECT setval('negative', -2);
SELECT is(pg_temp.draws('negative', 3), '{-1,0,1}', 'and pass zero');
SELECT setval('negative', 9223372036854775805);
SELECT is(pg_temp.draws('negative', 2), '{9223372036854775806,9223372036854775807}', 'up to the largest');
SELECT throws_ok($$SELECT idgen_nextval('negative')$$, '2200H', NULL, 'where nothing wraps');
CREATE SEQUENCE wide INCREMENT 4000000000000000000;
SELECT is(pg_temp.draws('wide', 3), '{1,4000000000000000001,8000000000000000001}', 'increments can be large');
SELECT throws_ok($$SELECT idgen_nextval('wide')$$, '2200H', NULL, 'without overflow');

CREATE SEQUENCE small AS smallint;
SELECT is((pg_temp.draws('small', 30000))[30000], 30000::bigint, 'a small type is used to the full');
SELECT cmp_ok(last_value, '<=', 30060::bigint, 'in batches of a hundredth of what is left') FROM small;

CREATE TEMP SEQUENCE temporary;
CREATE SEQUENCE cycling MAXVALUE 2 CYCLE;
CREATE SEQUENCE descending INCREMENT -1;
SELECT is(pg_temp.draws('temporary', 2) || currval('temporary'), '{1,2,2}', 'a temporary sequence is plain');
SELECT is(pg_temp.draws('cycling', 3), '{1,2,1}', 'so is a cycling one');
SELECT is(pg_temp.draws('descending', 2) || idgen_lastval(), '{-1,-2,-2}', 'and a descending one');
SELECT idgen_create_segment('tag', prefetch => 1), idgen_segment('tag');
SELECT is(idgen_nextval(idgen_private.tag_sequence('tag')), 1001::bigint, 'and a tag''s own');
SELECT throws_ok($$SELECT idgen_nextval('t')$$, '42809', NULL, 'a table is refused');

CREATE ROLE regress_user;
SELECT is((pg_temp.outcome($$SELECT idgen_nextval('s')$$, 'regress_user')).state, '42501', 'it needs a privilege');
GRANT USAGE ON s TO regress_user;
SELECT is((pg_temp.outcome($$SELECT idgen_nextval('s')$$, 'regress_user')).message, NULL, 'USAGE is enough');
SELECT throws_ok($$SET LOCAL transaction_read_only = on; SELECT idgen_nextval('s')$$, '25006', NULL,
    'it is refused in a read-only transaction');
DISCARD SEQUENCES;
SELECT throws_ok('SELECT idgen_lastval()', '55000', NULL, 'DISCARD forgets the last value');

SELECT * FROM finish();
