-- What a tag's settings mean.  No worker sees a tag that is not committed, so batches are exact.
BEGIN;
\ir helpers.psql
SELECT no_plan();

SELECT idgen_create_segment('plain');
SELECT is(
    (SELECT (start, increment, step, max_step, prefetch, max_value, shared_as, max_id, cached,
        ids_left, prefetches, stalls, last_error)::text FROM idgen_segments WHERE tag = 'plain'),
    '(1,1,1000,1000000,0.2,9223372036854775807,,,0,9223372036854775807,0,0,)',
    'a new tag has the default settings and has reserved nothing');
SELECT is(pg_temp.draw('plain', 3), '{1,2,3}', 'IDs start at 1');
SELECT is(
    (SELECT (max_id, current_step, cached, ids_left, stalls, stall_time > '0')::text
     FROM idgen_segments WHERE tag = 'plain'),
    '(1000,1000,997,9223372036854775804,1,t)', 'the view shows the first batch');
SELECT idgen_create_segment('wide', step => 2000000);
SELECT is(max_step, 2000000, 'max_step defaults to a step above a million')
FROM idgen_segments WHERE tag = 'wide';

SELECT idgen_create_segment('odd', start => 1, increment => 2, step => 2, max_step => 2);
SELECT idgen_create_segment('even', start => 2, increment => 2, step => 2, max_step => 2);
SELECT idgen_create_segment('zero', start => 0);
SELECT is(pg_temp.draw('odd', 5), '{1,3,5,7,9}', 'an interleaved tag stays odd across batches');
SELECT is(pg_temp.draw('even', 5), '{2,4,6,8,10}', 'and its partner even');
SELECT is(max_id, 11::bigint, 'step counts IDs, not numbers') FROM idgen_segments WHERE tag = 'odd';
SELECT is(pg_temp.draw('zero', 2), '{0,1}', 'a tag may start at 0');

SELECT idgen_create_segment('ticket', step => 1, max_step => 1, prefetch => 1);
SELECT is(pg_temp.draw('ticket', 4), '{1,2,3,4}', 'a ticket table counts');
SELECT is((max_id, cached)::text, '(4,0)', 'and holds nothing in memory')
FROM idgen_segments WHERE tag = 'ticket';

SELECT idgen_create_segment('growing', step => 10, max_step => 75);
SELECT idgen_create_segment('fixed', step => 10, max_step => 10);
SELECT cardinality(pg_temp.draw('growing', 600) || pg_temp.draw('fixed', 600));
SELECT is(current_step, max_step, format('under load the step of "%s" ends at max_step', tag))
FROM idgen_segments WHERE tag IN ('growing', 'fixed');

CREATE TEMP TABLE names AS SELECT unnest(ARRAY[
    'a', 'A', 'a ', ' a', ' ', 'Заказ', '订单', '🧾', U&'\00E9', U&'e\0301', 'a''b', 'a"b', 'a\b', '%',
    '_', '%s %I', E'two\nlines', 'x''); DROP TABLE names; --', repeat('字', 128),
    repeat('x', 127) || 'y', repeat('x', 127) || 'z']) AS tag;
SELECT count(idgen_create_segment(tag)) FROM names;
SELECT is(count(*) FILTER (WHERE idgen_segment(tag) = 1), count(*),
    'tags of any script are matched exactly') FROM names;
SELECT bag_has('SELECT tag FROM idgen_segments', 'TABLE names', 'and are listed as they were given');
SELECT count(idgen_alter_segment(tag, step => 7)), count(idgen_grant_segment(tag, 'public')),
    count(idgen_revoke_segment(tag, 'public')), count(idgen_advance_segment(tag, 5000)) FROM names;
SELECT is(count(*) FILTER (WHERE idgen_segment(tag) = 5001), count(*), 'and can be managed')
FROM names;
SELECT count(idgen_drop_segment(tag)) FROM names;
SELECT is_empty('SELECT FROM idgen_segments JOIN names USING (tag)', 'and dropped');

SELECT idgen_create_segment('plain', start => 5000, if_not_exists => true);
SELECT is(idgen_segment('plain'), 4::bigint, 'if_not_exists leaves a tag as it is');
SELECT lives_ok($$SELECT idgen_drop_segment('absent', if_exists => true)$$, 'if_exists forgives');

-- Altering.
SELECT idgen_create_segment('altered', step => 10, max_step => 10, prefetch => 0.5, max_value => 9999);
SELECT idgen_segment('altered');
SELECT idgen_alter_segment('altered', increment => 3);
SELECT is((start, increment, step, max_step, prefetch, max_value)::text, '(1,3,10,10,0.5,9999)',
    'an alter leaves the settings that it is not given') FROM idgen_segments WHERE tag = 'altered';
SELECT is(pg_temp.draw('altered', 2), '{13,16}', 'a new increment applies above the reserved IDs');
SELECT pg_temp.refuses($$SELECT idgen_alter_segment('altered', start => 40)$$, '22023', 'start');
SELECT idgen_alter_segment('altered', start => 41);
SELECT is(pg_temp.draw('altered', 2), '{41,44}', 'a new start just above them is taken');
SELECT pg_temp.refuses($$SELECT idgen_alter_segment('altered', increment => 4)$$, '22023', 'start');
SELECT pg_temp.refuses($$SELECT idgen_alter_segment('altered', max_value => 44)$$, '22023', 'max_value');
SELECT idgen_alter_segment('altered', step => 2, max_step => 2);
SELECT idgen_segment('altered');
SELECT is(current_step, 2, 'a new step applies at once') FROM idgen_segments WHERE tag = 'altered';

-- Advancing.
SELECT idgen_create_segment('advanced', start => 5, increment => 10, step => 100, max_step => 100);
SELECT idgen_advance_segment('advanced', 20);
SELECT is(idgen_segment('advanced'), 25::bigint, 'an advance before the first draw keeps the series');
SELECT idgen_advance_segment('advanced', 107);
SELECT is(idgen_segment('advanced'), 115::bigint, 'so does one within the batch in memory');
SELECT idgen_advance_segment('advanced', 50005);
SELECT is(idgen_segment('advanced'), 50015::bigint, 'and one beyond it');
SELECT idgen_advance_segment('advanced', past) FROM unnest(ARRAY[7, 0, -5]) past;
SELECT is(idgen_segment('advanced'), 50025::bigint, 'an advance never moves a tag back');

-- Ranges.
SELECT idgen_create_segment('ranged', start => 2, increment => 2, step => 2, max_step => 2);
SELECT is(idgen_segment_reserve('ranged', 3)::text, '(2,6,2)', 'a range has `count` IDs');
SELECT is(idgen_segment('ranged'), 8::bigint, 'draws go on above it');
SELECT is(idgen_segment_reserve('ranged', 1)::text, '(10,10,2)', 'a small range comes from memory');
SELECT is(pg_temp.draw('ranged', 2), '{12,14}', 'and draws pass over the range');
SELECT is(last_id - first_id, 2 * 2147483646::bigint, 'the largest count is honoured')
FROM idgen_segment_reserve('ranged', 2147483647);

-- The end.
SELECT idgen_create_segment('short', increment => 3, max_value => 11);
SELECT pg_temp.refuses($$SELECT idgen_segment_reserve('short', 5)$$, '2200H', 'short');
SELECT is(pg_temp.draw('short', 4), '{1,4,7,10}', 'a refused range costs no ID');
SELECT pg_temp.refuses($$SELECT idgen_segment('short')$$, '2200H', 'short') FROM generate_series(1, 2);
SELECT is((ids_left, idgen_currval(tag))::text, '(0,10)', 'a failed draw changes nothing')
FROM idgen_segments WHERE tag = 'short';
SELECT idgen_alter_segment('short', max_value => 100);
SELECT is(idgen_segment('short'), 13::bigint, 'a higher max_value lets the tag go on');
SELECT pg_temp.refuses($$SELECT idgen_advance_segment('short', 101)$$, '2200H', 'short');
SELECT idgen_advance_segment('short', 100);
SELECT pg_temp.refuses($$SELECT idgen_segment('short')$$, '2200H', 'short');

SELECT idgen_create_segment('top', start => 9223372036854775806);
SELECT is(pg_temp.draw('top', 2), '{9223372036854775806,9223372036854775807}',
    'the largest bigint is issued');
SELECT pg_temp.refuses($$SELECT idgen_segment('top')$$, '2200H', 'top');
SELECT idgen_create_segment('leap', start => 9223372036854775000, increment => 2147483647,
    step => 2147483647);
SELECT is(idgen_segment('leap'), 9223372036854775000, 'a batch too large for a bigint is cut short');
SELECT pg_temp.refuses($$SELECT idgen_segment('leap')$$, '2200H', 'leap');
SELECT pg_temp.refuses($$SELECT idgen_segment_reserve('leap', 2147483647)$$, '2200H', 'leap');

SELECT * FROM finish();
ROLLBACK;
