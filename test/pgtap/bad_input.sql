-- Bad input gets a SQLSTATE, a message that names the cause, and a hint, and changes nothing.
BEGIN;
\ir helpers.psql
SELECT no_plan();

SELECT idgen_create_segment('order', step => 10, max_step => 100);
SELECT idgen_segment('order');
CREATE TEMP TABLE before AS TABLE idgen_segments;

CREATE TEMP TABLE calls AS SELECT 'SELECT idgen_' || unnest(ARRAY[
    'segment(%L)', 'currval(%L)', 'create_segment(%L)', 'alter_segment(%L, step => 5)',
    'advance_segment(%L, 5)', 'drop_segment(%L)', 'grant_segment(%L, ''public'')',
    'revoke_segment(%L, ''public'')', 'segment_reserve(%L, 5)']) AS call;
SELECT pg_temp.refuses(format(call, tag), state, 'tag')
FROM calls, (VALUES (NULL, '22004'), ('', '22023'), (repeat('x', 129), '22023')) bad(tag, state);
SELECT pg_temp.refuses(format(call, tag), '42704', tag)
FROM calls, unnest(ARRAY['absent', 'Order', 'order ']) tag WHERE call !~ 'create';
SELECT cmp_ok(length(message || hint), '<', 1000, 'a huge tag is not echoed')
FROM pg_temp.outcome($$SELECT idgen_segment(repeat('x', 10000000))$$);

SELECT pg_temp.refuses(format(call, settings), '22023', cause)
FROM unnest(ARRAY[
        $$SELECT idgen_create_segment('new', %s)$$, $$SELECT idgen_alter_segment('order', %s)$$]) call,
    (VALUES
        ('start => -1', 'start'),
        ('increment => 0', 'increment'),
        ('increment => -1', 'increment'),
        ('step => 0', 'step'),
        ('step => -1', 'step'),
        ('max_step => 0', 'max_step'),
        ('step => 50, max_step => 49', 'max_step'),
        ('prefetch => -0.1', 'prefetch'),
        ('prefetch => 20', 'prefetch'),
        ('prefetch => ''NaN''', 'prefetch'),
        ('prefetch => ''Infinity''', 'prefetch'),
        ('max_value => -1', 'max_value'),
        ('start => 500, max_value => 499', 'max_value'),
        ('shared_as => ''''', 'shared_as')) bad(settings, cause);
SELECT pg_temp.refuses(format($$SELECT idgen_create_segment('new', %s => NULL)$$, setting),
    '22004', setting)
FROM unnest(ARRAY['start', 'increment', 'step', 'prefetch', 'max_value']) setting;

SELECT pg_temp.refuses('SELECT idgen_' || call, state, cause)
FROM (VALUES
    ($$create_segment('order')$$, '42710', 'order'),
    ($$alter_segment('order', start => 10)$$, '22023', 'start'),
    ($$segment_reserve('order', 0)$$, '22023', 'count'),
    ($$segment_reserve('order', -1)$$, '22023', 'count'),
    ($$segment_reserve('order', NULL)$$, '22004', 'count'),
    ($$advance_segment('order', NULL)$$, '22004', 'past'),
    ($$grant_segment('order', NULL)$$, '22004', 'grantee'),
    ($$revoke_segment('order', NULL)$$, '22004', 'grantee'),
    ($$advance_snowflake(NULL)$$, '22004', 'past'),
    ($$advance_snowflake(9223372036854775807)$$, '2200H', 'layout')) bad(call, state, cause);
SELECT throws_ok(format($$SELECT idgen_%s_segment('order', 'regress_nobody')$$, verb), '42704',
    NULL, verb || ' refuses an unknown role')
FROM unnest(ARRAY['grant', 'revoke']) verb;

SELECT bag_eq('TABLE idgen_segments', 'TABLE before', 'no refused call changed a tag');
SELECT is(idgen_segment('order'), 2::bigint, 'or cost an ID');
SELECT cmp_ok(idgen_snowflake_time(idgen_snowflake()), '<', clock_timestamp() + '5 s',
    'or moved the snowflake mark');

SELECT * FROM finish();
ROLLBACK;
