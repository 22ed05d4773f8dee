-- A state that cannot be imported whole changes nothing, and huge input gets a short answer.
BEGIN;
\ir helpers.psql
SELECT no_plan();
SET LOCAL client_min_messages = error;

SELECT idgen_create_segment('a'), idgen_create_segment('b', max_value => 9000), idgen_snowflake();
SELECT idgen_segment('a');
CREATE TEMP TABLE before AS TABLE idgen_segments;
CREATE TEMP TABLE good AS SELECT jsonb_set(jsonb_set(idgen_export_state(5000), '{tags,1,past}', '"5"'),
    '{snowflake,past}', to_jsonb(idgen_snowflake_floor(now() + '1 hour')::text)) AS state;

CREATE FUNCTION pg_temp.import(path text[], value jsonb) RETURNS void LANGUAGE sql AS $$
    SELECT idgen_import_state(CASE WHEN value IS NULL THEN state #- path
        ELSE jsonb_set(state, path, value) END) FROM good
$$;

SELECT pg_temp.refuses(format('SELECT pg_temp.import(%L, %L)', path, value), state, cause) FROM (VALUES
    ('{tags,1}', '1', '22023', 'without a name'),
    ('{tags,1}', '[]', '22023', 'without a name'),
    ('{tags,1,tag}', '""', '22023', 'without a name'),
    ('{tags,1,step}', NULL, '22023', 'incomplete'),
    ('{tags,1,step}', '0', '22023', 'step'),
    ('{tags,1,step}', '1e10', '22023', '"step" is malformed .* "b"'),
    ('{tags,1,start}', 'null', '22023', '"start" is malformed'),
    ('{tags,1,prefetch}', '"often"', '22023', '"prefetch" is malformed'),
    ('{tags,1,prefetch}', '1e-99', '22023', '"prefetch" is malformed'),
    ('{tags,1,shared_as}', '{}', '22023', '"shared_as" is malformed'),
    ('{tags,1,past}', '"soon"', '22023', '"past" is malformed'),
    ('{tags,1,past}', '"9223372036854775808"', '22023', '"past" is malformed'),
    ('{tags,1,past}', '"9001"', '2200H', 'max_value'),
    ('{tags,1,grantees}', '"app"', '22023', '"grantees" is malformed'),
    ('{tags,1,grantees}', '[null]', '22023', '"grantees" is malformed'),
    ('{snowflake}', '7', '22023', 'mark'),
    ('{snowflake,layout}', NULL, '22023', 'no layout'),
    ('{snowflake,layout}', 'null', '22023', 'no layout'),
    ('{snowflake,past}', '1.5', '22023', 'mark'),
    ('{snowflake,past}', '"9223372036854775807"', '2200H', 'layout'),
    ('{mask_keys}', '{}', '22023', 'mask keys')) bad(path, value, state, cause);

SELECT is((state, length(message) < 200)::text, '(22023,t)', call || ' answers huge input shortly')
FROM (VALUES
    ($$idgen_drop_mask_key(%s)$$, 1), ($$idgen_drop_mask_key(%s, true)$$, 1),
    ($$idgen_create_mask_key(%s)$$, 1),
    ($$idgen_adopt('before', 'max_id', %s)$$, 1), ($$idgen_adopt('before', 'max_id', 'segment', %s)$$, 1),
    ($$pg_temp.import('{tags,1,tag}', to_jsonb(%s))$$, 1),
    ($$pg_temp.import('{tags,1,past}', to_jsonb(%s))$$, 1),
    ($$pg_temp.import('{snowflake,layout}', to_jsonb(%s))$$, 1),
    ($$pg_temp.import('{mask_keys}', jsonb_build_array(%s))$$, 1),
    ($$pg_temp.import('{other}', to_jsonb(%s))$$, 17)) calls(call, millions),
    pg_temp.outcome('SELECT ' || format(call, format('repeat(''字'', %s000000)', millions)));

SELECT bag_eq('TABLE idgen_segments', 'TABLE before', 'no refused import moved a tag');
SELECT cmp_ok(idgen_snowflake_time(idgen_snowflake()), '<', clock_timestamp() + '5 s', 'or the mark');
SELECT idgen_import_state(state) FROM good;
SELECT is(ARRAY[idgen_segment('a'), idgen_segment('b')], '{6001,6}', 'the state itself is sound');

SELECT * FROM finish();
ROLLBACK;
