-- idgen_resync(), and that no hint, fix or recipe starts a tag under its rows or exhausts it.
BEGIN;
\ir helpers.psql
SELECT no_plan();
SET LOCAL client_min_messages = error;

CREATE FUNCTION pg_temp.resync() RETURNS text LANGUAGE sql AS $$
    SELECT coalesce(string_agg(action || ' ' || object, ', '), '') FROM idgen_resync()
    WHERE action <> 'grant'
$$;
SELECT is(pg_temp.resync(), '', 'a sound database needs no step');

-- Defaults are read from their trees.
CREATE TABLE forms (
    named bigint DEFAULT idgen_segment(tag => 'a-b'),
    cut bigint DEFAULT idgen_segment('abcdef'::varchar(3)),
    collated int DEFAULT idgen_segment('c'::name COLLATE "C")::smallint,
    two bigint DEFAULT greatest(idgen_segment('d'), idgen_segment('e')),
    wrapped bigint DEFAULT idgen_snowflake_for_shard(idgen_segment('f')::int % 2, 2),
    quoted text DEFAULT $$idgen_segment('g'::text)$$ || idgen_snowflake(),
    computed bigint DEFAULT idgen_segment(current_user));
SELECT set_eq($$SELECT concat_ws(' ', col, generator, tag, direct) FROM idgen_private.fed_columns()$$,
    ARRAY['named segment a-b t', 'cut segment abc t', 'collated segment c t', 'two segment d f',
        'two segment e f', 'wrapped snowflake t', 'wrapped segment f f', 'quoted snowflake f',
        'computed segment t'], 'each call is found however it is written, and no text is taken for one');
DROP TABLE forms;

CREATE ROLE regress_clerk;
CREATE ROLE regress_owner;
ALTER DATABASE postgres OWNER TO regress_owner;
CREATE TABLE small (id smallint PRIMARY KEY DEFAULT idgen_segment('small'));
CREATE TABLE parts (id bigint DEFAULT idgen_segment('parts')) PARTITION BY HASH (id);
CREATE TABLE part PARTITION OF parts FOR VALUES WITH (MODULUS 1, REMAINDER 0);
CREATE TABLE coded (code text DEFAULT 'INV-' || idgen_segment('coded'));
CREATE TABLE coded_empty (code text DEFAULT 'INV-' || idgen_segment('coded_empty'));
CREATE TABLE brim (id smallint DEFAULT idgen_segment('brim'));
GRANT INSERT ON small TO regress_clerk;
INSERT INTO small SELECT generate_series(50, 300, 50);
INSERT INTO parts VALUES (77);
INSERT INTO coded VALUES ('INV-9');
INSERT INTO brim SELECT generate_series(7, 32767, 10);
SELECT is(array_agg(object) FILTER (WHERE fix IS NULL), '{coded}',
    'the check offers no fix where the rows do not tell the last ID')
FROM idgen_check() WHERE code = 'missing_tag';
SELECT is(state, '42501', 'only managers resync')
FROM pg_temp.outcome('SELECT idgen_resync()', 'regress_clerk');
SET ROLE regress_owner;
SELECT is(pg_temp.resync(),
    'review brim, review coded, create tag coded_empty, create tag parts, create tag small',
    'missing tags are created where that is safe');
RESET ROLE;
SELECT is(ARRAY[idgen_segment('small'), idgen_segment('parts')], '{301,78}', 'above their rows');
SELECT is(max_value, 32767::bigint, 'within their columns') FROM idgen_segments WHERE tag = 'small';
SELECT is(state, '00000', 'for those who may insert')
FROM pg_temp.outcome('INSERT INTO small DEFAULT VALUES', 'regress_clerk');

SELECT idgen_private.create_sequence('coded', 'postgres');
SELECT pg_temp.refuses($$SELECT idgen_create_segment('coded', if_not_exists => true)$$, '55000', 'start');
SELECT idgen_create_segment('coded', start => 10, if_not_exists => true);
SELECT is(idgen_segment('coded'), 10::bigint, 'such a tag is made over its sequence once given a start');
DROP TABLE brim;

INSERT INTO small VALUES (310);
INSERT INTO parts SELECT generate_series(100, 900000, 100);
SELECT is(pg_temp.resync(), 'advance parts, advance small', 'tags that are behind are advanced');
SELECT is(ARRAY[idgen_segment('small'), idgen_segment('parts')], '{311,900001}',
    'past rows within and beyond their batches');
SELECT is(pg_temp.resync(), '', 'and a second call has nothing to do');

INSERT INTO small VALUES (32767);
SELECT is(array_agg(fix), '{NULL}', 'no fix exhausts a tag') FROM idgen_check() WHERE code = 'tag_behind';
SELECT is(pg_temp.resync(), 'review small', 'nor does a resync');
DELETE FROM small WHERE id = 32767;
SELECT idgen_import_state(idgen_export_state(headroom => 1000000));
SELECT ok(idgen_segment('small') BETWEEN 16000 AND 17500, 'nor headroom, which takes half of its range');
SELECT cmp_ok(idgen_segment('parts'), '>', 1900000::bigint, 'and all of it where there is room');

CREATE TABLE numbered (no text DEFAULT idgen_number('lost'));
SELECT is(pg_temp.resync(), 'review lost', 'a missing series is left for review');
DROP TABLE numbered;

CREATE TABLE flakes (id bigint DEFAULT idgen_snowflake());
INSERT INTO flakes VALUES (idgen_snowflake_floor(now() + '10 years'));
SELECT is(pg_temp.resync(), 'review snowflakes', 'a stray value does not move the mark');
SELECT is(array_agg(fix), '{NULL}', 'by a fix either') FROM idgen_check() WHERE code = 'mark_behind';
UPDATE flakes SET id = idgen_snowflake_floor(now() + '1 hour');
SELECT is(pg_temp.resync(), 'review snowflakes', 'nor does another node''s, which this server cannot repeat');
UPDATE flakes SET id = id + (SELECT node_id << 12 FROM idgen_status);
SET ROLE regress_owner;
SELECT is(pg_temp.resync(), 'review snowflakes', 'nor does the owner');
RESET ROLE;
SELECT is(pg_temp.resync(), 'advance snowflakes', 'a superuser does');
SELECT cmp_ok(idgen_snowflake(), '>', id, 'past the rows') FROM flakes;

SELECT * FROM finish();
ROLLBACK;
