-- Series in one session: formats, both kinds of counter, advances, refusals and privileges.
BEGIN;
\ir helpers.psql
SELECT no_plan();

CREATE FUNCTION pg_temp.numbers(series text, count int, scope text DEFAULT '', on_date date DEFAULT NULL)
RETURNS text[] LANGUAGE sql
AS $$ SELECT array_agg(idgen_number(series, scope, on_date)) FROM generate_series(1, count) $$;

-- A zone in which it is about noon, so that no check runs across midnight.
SELECT format('Etc/GMT%s', to_char(extract(hour FROM now() AT TIME ZONE 'UTC') - 12, 'FMS90')) AS zone \gset
SELECT (now() AT TIME ZONE :'zone')::date AS today \gset

SELECT idgen_create_series('order', 'ORD-{YYYY}{MM}{DD}-{n:6}', time_zone => :'zone');
SELECT is(idgen_number('order'), to_char(date :'today', '"ORD-"YYYYMMDD"-000001"'),
    'a daily series begins with the date and 1');
SELECT is(right(idgen_number('order', on_date => :'today'), 6), '000002', 'today may be spelled out');
SELECT is((count(DISTINCT n), right(max(n), 6)), (30000::bigint, '030002'::text),
    'it counts on without a gap over many batches')
FROM unnest(pg_temp.numbers('order', 30000)) n;
SELECT ok(last_value BETWEEN 30002 AND 50002 AND period = :'today' AND scope = '',
    'the view shows its period, and a reservation that fits six digits')
FROM idgen_series_counters WHERE series = 'order';
SELECT idgen_advance_series('order', 999998), idgen_advance_series('order', 5),
    idgen_advance_series('order', 5000000, on_date => date :'today' - 1);
SELECT is(array_agg(split_part(n, '-', 3)), '{999999,1000000}',
    'an advance never moves it back, and a number outgrows its width')
FROM unnest(pg_temp.numbers('order', 2)) n;
SELECT idgen_advance_series('order', 999999999999);
SELECT pg_temp.refuses($$SELECT idgen_number('order')$$, '2200H', 'run out');

SELECT idgen_create_series('plain'), idgen_create_series('zero', '{YY}/{n:2}', :'zone', start => 0),
    idgen_create_series('late', '{{{n}}}', start => 9223372036854775806);
SELECT is(pg_temp.numbers('plain', 3), '{1,2,3}', 'the default format is the bare number');
SELECT is(idgen_number('zero'), to_char(date :'today', 'YY/"00"'), 'a series can start at 0');
SELECT is(pg_temp.numbers('late', 2), ARRAY['{9223372036854775806}', '{9223372036854775807}'],
    'and reach the largest bigint');
SELECT pg_temp.refuses($$SELECT idgen_number('late')$$, '2200H', 'late');
SELECT is(array_agg(idgen_number(name) ORDER BY place), '{4,5}', 'the name need not be a constant')
FROM unnest(ARRAY['plain', 'plain']) WITH ORDINALITY names(name, place);

SELECT idgen_create_series('ticket', gapless => true);
SELECT is(pg_temp.numbers('ticket', 3, 'acme') || pg_temp.numbers('ticket', 2, 'Acme')
    || pg_temp.numbers('ticket', 1) || pg_temp.numbers('ticket', 1, 'acme', '1999-01-01'),
    '{1,2,3,1,2,1,4}', 'each scope has a gapless counter, which without a date field never resets');
SELECT is(array_agg(idgen_number('ticket', scope) ORDER BY place), '{1,1,2,3,2}',
    'scopes can alternate in one statement')
FROM unnest(ARRAY['a', 'b', 'a', 'a', 'b']) WITH ORDINALITY scopes(scope, place);
SELECT is(pg_temp.numbers('ticket', 20000, 'bulk'), ARRAY(SELECT generate_series(1, 20000)::text),
    'one statement can draw many');
SET LOCAL enable_seqscan = off;
SELECT results_eq($$SELECT period, last_value FROM idgen_series_counters
    WHERE series = 'ticket' AND scope = 'bulk'$$, $$VALUES (NULL::date, 20000::bigint)$$,
    'and leaves one row, which the index finds');
RESET enable_seqscan;
SELECT is(idgen_number('ticket', repeat('界', 128)), '1', 'a scope can have 128 characters');
SELECT is(idgen_number('ticket', $$'; {n} %s \$$), '1', 'of any kind');

SELECT idgen_create_series('invoice', '{scope}/{YYYY}/{n:4}', :'zone', gapless => true, start => 100);
SELECT is(ARRAY[idgen_number('invoice', 'de', '2025-06-01'), idgen_number('invoice', 'de', '2026-01-01'),
        idgen_number('invoice', 'de', '2025-12-31'), idgen_number('invoice', 'fr', '2025-12-31')],
    '{de/2025/0100,de/2026/0100,de/2025/0101,fr/2025/0100}',
    'a back-dated invoice continues its own year, and each counter begins at start');
SELECT is(array_agg(idgen_number('invoice', 'nl', day) ORDER BY place),
    '{nl/2020/0100,nl/2020/0101,nl/2021/0100,nl/2020/0102}', 'also within one statement')
FROM unnest('{2020-01-01,2020-05-01,2021-01-01,2020-02-01}'::date[]) WITH ORDINALITY days(day, place);
SELECT idgen_advance_series('invoice', 4711, 'it'), idgen_advance_series('invoice', 4000, 'it'),
    idgen_advance_series('invoice', 900, 'de', '2025-03-01'), idgen_advance_series('invoice', -5, 'es');
SELECT is(ARRAY[idgen_number('invoice', 'it'), idgen_number('invoice', 'de', '2025-01-01'),
        idgen_number('invoice', 'de', '2026-01-01'), idgen_number('invoice', 'es', '2025-01-01')],
    ARRAY[to_char(date :'today', '"it"/YYYY/"4712"'), 'de/2025/0901', 'de/2026/0101', 'es/2025/0100'],
    'an old system''s numbers are continued, in one counter alone');

SELECT idgen_create_series('joined', '{scope}{YY}{n:1}', gapless => true, start => 8);
SELECT is(pg_temp.numbers('joined', 2, '1', '2030-01-01'), '{1308,1309}', 'a scope can touch the digits');
SELECT pg_temp.refuses($$SELECT idgen_number('joined', '1', '2030-01-01')$$, '2200H', 'last number, 9');

SELECT results_eq($$SELECT format COLLATE "default", gapless, start, shared_as COLLATE "default", resets
    FROM idgen_series WHERE name IN ('invoice', 'plain') ORDER BY name$$,
    $$VALUES ('{scope}/{YYYY}/{n:4}', true, 100::bigint, NULL, 'year'), ('{n}', false, 1, NULL, 'never')$$,
    'idgen_series shows the settings');
SELECT idgen_create_series('typed', time_zone => ' asia/shanghai ');
SELECT is(time_zone, 'Asia/Shanghai', 'a zone is taken as people type it') FROM idgen_series WHERE name = 'typed';
SELECT idgen_create_segment('plain', start => 50);
SELECT is((idgen_segment('plain'), idgen_number('plain')), (50::bigint, '6'::text),
    'a tag and a series of one name are apart');
SELECT idgen_create_series(repeat('界', 127) || last, repeat('界', 253) || '{n}')
FROM unnest(ARRAY['a', 'b']) last;
SELECT is(right(idgen_number(repeat('界', 127) || last), 2), '界1', 'long names are told apart')
FROM unnest(ARRAY['a', 'b']) last;

SET LOCAL client_min_messages = warning;
SELECT idgen_create_series('plain', 'other-{n}', if_not_exists => true), idgen_drop_series('none', true);
SELECT is(idgen_number('plain'), '7', 'if_not_exists keeps a series as it is');
SELECT idgen_drop_series('ticket'), idgen_drop_series('plain');
SELECT is_empty($$SELECT FROM idgen_series_counters WHERE series IN ('ticket', 'plain')$$,
    'a drop takes the counters');
SELECT idgen_create_series('ticket', 'T{n}'), idgen_create_series('plain', 'P{n}', gapless => true);
SELECT is(ARRAY[idgen_number('ticket'), idgen_number('plain')], '{T1,P1}',
    'and a series of that name is a new one');

SELECT pg_temp.refuses('SELECT ' || call, state, cause) FROM (VALUES
    ($$idgen_create_series('x', '{DD}-{n}')$$, '22023', 'repeat every month'),
    ($$idgen_create_series('x', '{MM}{DD}-{n}')$$, '22023', 'repeat every year'),
    ($$idgen_create_series('x', '{scope}{n}', gapless => true)$$, '22023', 'would repeat'),
    ($$idgen_create_series('x', '{yyyy}-{n}')$$, '22023', 'unknown field'),
    ($$idgen_create_series('x', 'ORD')$$, '22023', 'exactly once'),
    ($$idgen_create_series('x', repeat('x', 254) || '{n}')$$, '22023', 'too long'),
    ($$idgen_create_series('x', repeat('x', 10000000))$$, '22023', 'too long'),
    ($$idgen_create_series('x', '{scope}-{n}')$$, '22023', 'only a gapless'),
    ($$idgen_create_series('x', time_zone => 'Mars/Olympus')$$, '22023', 'time zone'),
    ($$idgen_create_series('x', time_zone => 'UTC+8')$$, '22023', 'time zone'),
    ($$idgen_create_series('x', time_zone => '+08:00')$$, '22023', 'time zone'),
    ($$idgen_create_series('x', time_zone => '')$$, '22023', 'time zone'),
    ($$idgen_create_series('x', time_zone => repeat('x', 10000000))$$, '22023', '^.{1,120}$'),
    ($$idgen_create_series('x', start => -1)$$, '22023', 'start'),
    ($$idgen_create_series('x', '{YY}{n}', start => 1000000000000)$$, '22023', 'start'),
    ($$idgen_create_series('x', gapless => true, shared_as => 'x')$$, '22023', 'cannot be shared'),
    ($$idgen_create_series('x', NULL)$$, '22004', 'format'),
    ($$idgen_create_series('')$$, '22023', 'empty'),
    ($$idgen_create_series('order')$$, '42710', 'exists'),
    ($$idgen_number('Invoice ')$$, '42704', 'does not exist'),
    ($$idgen_number(NULL)$$, '22004', 'series'),
    ($$idgen_number('invoice')$$, '22023', 'needs a scope'),
    ($$idgen_number('invoice', NULL)$$, '22004', 'scope'),
    ($$idgen_number('invoice', repeat('x', 129))$$, '22023', 'too long'),
    ($$idgen_number('invoice', 'de', 'infinity')$$, '22008', 'years 1 to 9999'),
    ($$idgen_number('invoice', 'de', '0001-01-01 BC')$$, '22008', 'years 1 to 9999'),
    ($$idgen_number('joined', 'de', '1930-01-01')$$, '22008', 'years 2000 to 2099'),
    ($$idgen_number('zero', 'acme')$$, '22023', 'no scope'),
    ($$idgen_number('zero', on_date => '2020-01-01')$$, '22023', 'no other date'),
    ($$idgen_advance_series('zero', 5, 'acme')$$, '22023', 'no scope'),
    ($$idgen_advance_series('zero', 5, on_date => '2099-01-01')$$, '22023', 'no other date'),
    ($$idgen_advance_series('zero', 20270301000001)$$, '2200H', 'beyond'),
    ($$idgen_advance_series('zero', NULL)$$, '22004', 'past'),
    ($$idgen_advance_series('none', 1)$$, '42704', 'series "none"'),
    ($$idgen_drop_series('none')$$, '42704', 'series "none"'),
    ($$idgen_grant_series('none', 'public')$$, '42704', 'series "none"'),
    ($$idgen_grant_series('zero', 'nobody at all')$$, '42704', 'role')) bad(call, state, cause);

CREATE ROLE clerk;
CREATE ROLE watcher IN ROLE pg_monitor;
CREATE ROLE keeper;
SELECT current_database() AS database \gset
ALTER DATABASE :"database" OWNER TO keeper;
CREATE FUNCTION pg_temp.state(who name, call text) RETURNS text
    LANGUAGE sql AS $$ SELECT (pg_temp.outcome('SELECT ' || call, who)).state $$;

SELECT is(pg_temp.state('keeper', $$idgen_create_series('own'), idgen_create_series('own gapless', gapless => true)$$),
    '00000', 'the database''s owner creates series');
CREATE TEMP VIEW draws AS SELECT name, format('idgen_number(%L)', name) AS call
FROM unnest(ARRAY['own', 'own gapless']) name;
SELECT is(pg_temp.state('keeper', call), '00000', 'and may draw from ' || name) FROM draws;
SELECT is((state, message), ('42501'::text, format('permission denied for series "%s"', name)),
    'another role may not')
FROM draws, pg_temp.outcome('SELECT ' || call, 'clerk');
SELECT is(pg_temp.state('keeper', substring(hint FROM 'SELECT (.*);')), '00000', 'the hint grants it')
FROM draws, pg_temp.outcome('SELECT ' || call, 'clerk');
SELECT is(pg_temp.state('clerk', call), '00000', 'and then it may draw from ' || name) FROM draws;
SELECT is(pg_temp.state('clerk', call), '42501', 'but not call ' || call)
FROM unnest(ARRAY[$$idgen_create_series('x')$$, $$idgen_advance_series('own', 9)$$,
    $$idgen_drop_series('own')$$, $$idgen_grant_series('own', 'public')$$,
    $$idgen_revoke_series('own', 'keeper')$$, '* FROM idgen_series', '* FROM idgen_series_counters',
    '* FROM idgen_private.series_counter', $$idgen_private.series_position('own')$$]) call;
SELECT idgen_revoke_series(name, 'clerk') FROM draws;
SELECT is(pg_temp.state('clerk', call), '42501', 'a revoke holds at once for ' || name) FROM draws;
SELECT is(pg_temp.state('watcher', '* FROM idgen_series, idgen_series_counters'), '00000',
    'a monitoring role reads the views');

CREATE SCHEMA odd;
CREATE FUNCTION odd.plus(bigint, int) RETURNS bigint RETURN 666;
CREATE OPERATOR odd.+ (FUNCTION = odd.plus, LEFTARG = bigint, RIGHTARG = int);
CREATE INDEX ON idgen_private.series_counter (last_value);
SET LOCAL search_path = odd, pg_catalog, public;
SELECT is(pg_temp.numbers('own gapless', 2), '{3,4}',
    'with a second index on the counters, and on any search path, it counts the same');
RESET search_path;

SET LOCAL transaction_read_only = on;
SELECT is(pg_temp.state(NULL, call), '25006', 'a read-only transaction cannot draw from ' || name) FROM draws;

SELECT * FROM finish();
ROLLBACK;
