-- idgen_check() names each fault with its code, its fixes mend them, and health is silence.
BEGIN;
\ir helpers.psql
SELECT no_plan();

CREATE FUNCTION pg_temp.findings() RETURNS text[] LANGUAGE sql AS $$
    SELECT ARRAY(SELECT concat_ws(' ', severity, code, object) FROM idgen_check()
        WHERE code <> 'default_node_id')
$$;

-- The check finds just these, and nothing once their fixes have run.
CREATE FUNCTION pg_temp.finds_and_mends(what text, VARIADIC expected text[]) RETURNS SETOF text
LANGUAGE plpgsql AS $$
DECLARE
    statement text;
BEGIN
    RETURN NEXT is(pg_temp.findings(), expected, what || ' is found');
    FOREACH statement IN ARRAY ARRAY(SELECT fix FROM idgen_check() WHERE fix IS NOT NULL) LOOP
        EXECUTE statement;
    END LOOP;
    RETURN NEXT is(pg_temp.findings(), '{}', 'and mended by its fix');
END $$;

SELECT is(array_agg(severity || ' ' || code), NULL,
    'a new server has nothing to answer for') FROM idgen_check();

SELECT idgen_create_segment('order'), idgen_create_segment('it''s (odd)\', increment => 2),
    idgen_create_mask_key('key');
CREATE DOMAIN flake AS bigint DEFAULT idgen_snowflake();
CREATE TABLE orders (id bigint PRIMARY KEY DEFAULT idgen_segment('order'),
    number bigint DEFAULT idgen_mask(idgen_segment('order'), 'key'),
    scaled bigint DEFAULT idgen_segment('order') * 1000000);
CREATE TABLE "Odd" ("Id" bigint DEFAULT idgen_segment('it''s (odd)\'::varchar));
CREATE INDEX ON "Odd" ("Id" DESC);
CREATE TABLE event (id flake, kind int) PARTITION BY LIST (kind);
CREATE TABLE event_1 PARTITION OF event DEFAULT;
INSERT INTO orders SELECT FROM generate_series(1, 10);
INSERT INTO orders (id) SELECT last_id FROM idgen_segment_reserve('order', 100);
INSERT INTO "Odd" VALUES (DEFAULT), (1000000), (NULL);
INSERT INTO event VALUES (DEFAULT), (idgen_snowflake_floor(clock_timestamp() + '4 seconds'));
SELECT is(pg_temp.findings(), '{}',
    'reserved ranges, derived values and other servers'' IDs are no faults');

INSERT INTO orders (id) VALUES (500);
SELECT pg_temp.finds_and_mends('a row within the batch in memory', 'error tag_behind order');
INSERT INTO orders (id) SELECT generate_series(1150, 90000, 50);
SELECT pg_temp.finds_and_mends('rows that run on above all that is reserved', 'error tag_behind order');
SELECT cmp_ok(idgen_segment('order'), '>', 90000::bigint, 'the tag then goes on above it');
INSERT INTO "Odd" SELECT generate_series(101, 7001, 100);
SELECT pg_temp.finds_and_mends('an interleaved tag''s own number', 'error tag_behind it''s (odd)\');

CREATE TABLE lost (id bigint DEFAULT idgen_segment('lost'));
CREATE TABLE lost_too (id bigint DEFAULT idgen_segment('lost'));
INSERT INTO lost VALUES (7);
INSERT INTO lost_too VALUES (41);
SELECT pg_temp.finds_and_mends('a default without its tag', 'error missing_tag lost');
SELECT is(idgen_segment('lost'), 42::bigint, 'which then starts above the rows of all its tables');

CREATE TABLE narrow (a int DEFAULT idgen_snowflake(), b float8 DEFAULT idgen_snowflake(),
    c numeric(18) DEFAULT idgen_snowflake()::numeric, wide numeric(19) DEFAULT idgen_snowflake(),
    order_id int REFERENCES orders);
SELECT is(pg_temp.findings(), ARRAY[
    'error column_too_narrow public.narrow.a', 'error column_too_narrow public.narrow.b',
    'error column_too_narrow public.narrow.c', 'warning column_too_narrow public.narrow.order_id'],
    'a narrow column or foreign key is found');
SELECT is(count(fix), 0::bigint, 'no fix rewrites a table') FROM idgen_check();
SELECT pg_temp.outcome(substring(problem FROM ', run (.*)')) FROM idgen_check() WHERE code ~ 'narrow';
SELECT is(pg_temp.findings(), '{}', 'but the statement in the problem mends it');

CREATE TABLE split (id bigint DEFAULT idgen_snowflake(), kind int) PARTITION BY LIST (kind);
CREATE TABLE split_1 PARTITION OF split FOR VALUES IN (1);
CREATE TABLE split_2 (id bigserial, kind int);
CREATE TABLE split_3 (id bigint, kind int);
ALTER TABLE split ATTACH PARTITION split_3 FOR VALUES IN (3);
SELECT pg_temp.finds_and_mends('a partition with no default', 'warning partition_default public.split_3.id');
ALTER TABLE split ATTACH PARTITION split_2 FOR VALUES IN (2);
SELECT is(array_agg(fix), '{NULL}', 'no fix takes away a partition''s own default')
FROM idgen_check() WHERE code = 'partition_default';
DROP TABLE split;

SELECT idgen_create_segment('short', max_value => 100, step => 1, max_step => 1, prefetch => 1);
SELECT pg_temp.draw('short', 70);
SELECT is(pg_temp.findings(), '{}', 'a ticket table stalls by design');
SELECT pg_temp.draw('short', 15);
SELECT is(pg_temp.findings(), '{warning tag_near_end short}', 'a tag''s last fifth is a warning');
SELECT pg_temp.draw('short', 15);
SELECT is(pg_temp.findings(), '{error tag_near_end short}', 'and its end an error');
SELECT format('DROP SEQUENCE idgen_private.%I', idgen_private.sequence_name('short')) \gexec
SELECT is(pg_temp.findings(), '{error missing_sequence short}', 'as is the loss of its sequence');
SELECT pg_temp.refuses('SELECT idgen_export_state()', '55000', 'short');
SELECT idgen_drop_segment('short');

-- No worker can see an uncommitted tag, so every batch of this one is a stall.
SELECT idgen_create_segment('slow', step => 2, max_step => 2);
SELECT pg_temp.draw('slow', 100);
SELECT is(pg_temp.findings(), '{warning frequent_stalls slow}', 'frequent stalls are found');
SELECT pg_temp.outcome(fix) FROM idgen_check() WHERE code = 'frequent_stalls';
SELECT is(step, 20, 'and their fix is a larger step') FROM idgen_segments WHERE tag = 'slow';
SELECT $$SELECT pg_temp.outcome(fix) FROM idgen_check() WHERE code = 'frequent_stalls'$$
FROM generate_series(1, 7) \gexec
SELECT is(step, 1000000, 'which stops growing, however often it is run') FROM idgen_segments WHERE tag = 'slow';
SELECT idgen_drop_segment('slow');

CREATE TABLE large (id bigint DEFAULT idgen_segment('order'), filler char(1000) DEFAULT '')
    WITH (fillfactor = 10);
INSERT INTO large (id) SELECT max_id + generate_series(1, 1100) FROM idgen_segments WHERE tag = 'order';
CREATE INDEX ON large (id) WHERE id < 0;
SELECT is(pg_temp.findings(), '{warning column_not_checked public.large.id}',
    'a large table without a full index is not scanned');
SELECT is(array_agg(code), '{tag_behind}', 'unless that is asked for')
FROM idgen_check_full() WHERE code <> 'default_node_id';
CREATE INDEX ON large (id);
SELECT pg_temp.finds_and_mends('with an index, its top', 'error tag_behind order');

-- Planning a query on this table would run the function.
CREATE FUNCTION constant() RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN 1; END';
CREATE INDEX ON orders ((id + constant()));
CREATE OR REPLACE FUNCTION constant() RETURNS int IMMUTABLE LANGUAGE plpgsql
    AS $$BEGIN RAISE 'ran as %', current_user; END$$;
ALTER TABLE orders ENABLE ROW LEVEL SECURITY;
CREATE ROLE watcher IN ROLE pg_monitor;
SELECT is((state, message)::text, '(00000,)',
    'a monitor needs no right on the tables, and none of their owners'' code runs')
FROM pg_temp.outcome('SELECT * FROM idgen_check()', 'watcher');

INSERT INTO event VALUES (idgen_snowflake_floor(now() + '1 hour'));
SELECT is(pg_temp.findings(), '{error mark_behind public.event.id}',
    'a snowflake from the future is found, in a partition and under a domain''s default');
SELECT is(array_agg(fix), '{NULL}', 'another node''s has no fix') FROM idgen_check() WHERE code = 'mark_behind';
INSERT INTO event SELECT idgen_snowflake_floor(now() + '2 hours') + (node_id << 12) FROM idgen_status;
SELECT pg_temp.outcome(fix) FROM idgen_check() WHERE code = 'mark_behind';
SELECT is(pg_temp.findings(), '{warning clock_behind_mark snowflakes}',
    'that of this node''s leaves the clock behind the mark instead');

SELECT setval('idgen_private.snowflake_layout', last_value + 1000) FROM idgen_private.snowflake_layout;
SELECT is(pg_temp.findings(), '{warning clock_behind_mark snowflakes}',
    'a margin that a tool added to every sequence is not blamed on the layout');
SELECT setval('idgen_private.snowflake_mark', 9223372036854775807);
SELECT is(pg_temp.findings(), '{error mark_too_far snowflakes}', 'a mark that stops snowflakes is an error');

SELECT * FROM finish();
ROLLBACK;
