-- Reading IDs: the shared known answers, time zones, refusals, partitions and generated columns.
BEGIN;
\ir helpers.psql
SELECT no_plan();

CREATE FUNCTION pg_temp.at(unix_ms bigint) RETURNS timestamptz
    RETURN timestamptz 'epoch' + make_interval(secs => unix_ms / 1000) + unix_ms % 1000 * interval '1 ms';

CREATE TEMP TABLE decoded (layout text, id bigint, unix_ms bigint, node_id int, sequence int);
CREATE TEMP TABLE floors (layout text, unix_ms bigint, id bigint);
CREATE TEMP TABLE encoded (id bigint, text text);
CREATE TEMP TABLE typed (text text, id bigint);
CREATE TEMP TABLE uuid_times (uuid uuid, unix_ms bigint);
CREATE TEMP TABLE uuid_floors (unix_ms bigint, uuid uuid);
\copy decoded FROM 'test/vectors/decode.tsv' (FORMAT csv, DELIMITER E'\t', HEADER)
\copy floors FROM 'test/vectors/floor.tsv' (FORMAT csv, DELIMITER E'\t', HEADER)
\copy encoded FROM 'test/vectors/base32.tsv' (FORMAT csv, DELIMITER E'\t', HEADER)
\copy typed FROM 'test/vectors/base32_typed.tsv' (FORMAT csv, DELIMITER E'\t', HEADER, NULL 'error')
\copy uuid_times FROM 'test/vectors/uuid_time.tsv' (FORMAT csv, DELIMITER E'\t', HEADER, NULL 'null')
\copy uuid_floors FROM 'test/vectors/uuid_floor.tsv' (FORMAT csv, DELIMITER E'\t', HEADER)

CREATE TEMP VIEW answers AS
SELECT is((d.created_at, d.node_id, d.sequence, idgen_snowflake_time(id, layout)),
    (pg_temp.at(unix_ms), k.node_id, k.sequence, pg_temp.at(unix_ms)),
    format('%s decodes in %s, in the zone %s', id, layout, current_setting('timezone')))
FROM decoded k, idgen_snowflake_decode(id, layout) d;
SET LOCAL timezone = 'Asia/Shanghai';
TABLE answers;
SET LOCAL timezone = 'America/Los_Angeles';
TABLE answers;
SET LOCAL timezone = 'UTC';

SELECT is(idgen_snowflake_floor(pg_temp.at(unix_ms), layout), id,
    format('the floor of %s in %s', unix_ms, layout)) FROM floors;
SELECT is((idgen_encode(id), idgen_decode(text)), (text, id), text || ' in both directions')
FROM encoded;
SELECT is(idgen_decode(text), id, format('"%s" is read', text)) FROM typed WHERE id IS NOT NULL;
SELECT pg_temp.refuses(format('SELECT idgen_decode(%L)', text), '22P02', 'it (has|is)')
FROM typed WHERE id IS NULL;
SELECT is(idgen_uuid_time(uuid), pg_temp.at(unix_ms), 'the time of ' || uuid) FROM uuid_times;
SELECT is(idgen_uuid_floor(pg_temp.at(unix_ms)), uuid, 'the UUID floor of ' || unix_ms)
FROM uuid_floors;

SELECT is(idgen_snowflake_decode(1541815603606036480)::text,
    '("2022-06-28 16:07:40.105+00",378,11,26,0)', 'the server''s layout is the default, with halves');
SELECT is((datacenter_id, worker_id)::text, '(,)', 'a node of other than 10 bits has no halves')
FROM idgen_snowflake_decode(123456789, 'sonyflake');
SELECT is(ARRAY[idgen_snowflake_floor('-infinity'), idgen_snowflake_floor('infinity')],
    '{0,9223372036854775807}', 'the infinities are clamped');
SELECT is(ARRAY[idgen_uuid_floor('-infinity'), idgen_uuid_floor('infinity')],
    '{00000000-0000-7000-8000-000000000000,ffffffff-ffff-7000-8000-000000000000}', 'also for UUIDs');
SELECT is(idgen_uuid_time(idgen_uuid_floor('1999-12-31 23:59:59.9995')), '1999-12-31 23:59:59.999',
    'a floor rounds down before the year 2000 too');
SELECT is(idgen_snowflake_time(18014398509481983, 'epoch=1970-01-01, time=53, node=0, sequence=1'),
    '287396-10-12 08:59:00.991', 'the longest layouts stay within timestamps');
SELECT ok(idgen_snowflake_time(NULL) IS NULL AND idgen_snowflake_floor(now(), NULL) IS NULL
    AND idgen_decode(NULL) IS NULL, 'NULL gives NULL');

SELECT pg_temp.refuses('SELECT idgen_' || call, state, cause) FROM (VALUES
    ('snowflake_time(-1)', '22003', 'not a snowflake'),
    ($$snowflake_decode(9007199254740992, 'js53')$$, '22003', 'js53'),
    ($$snowflake_time(1, 'twiter')$$, '22023', 'twiter.*twitter'),
    ($$snowflake_time(1, '雪花雪花雪花雪花雪花雪花雪花雪花')$$, '22023', 'presets'),
    ($$snowflake_floor(now(), 'epoch=2026-13-01, time=41, node=10, sequence=12')$$, '22023', 'epoch'),
    ($$snowflake_time(1, repeat('x', 1000000))$$, '22023', 'at most 255'),
    ('encode(-1)', '22003', 'negative'),
    ($$decode(repeat('é', 1000000))$$, '22P02', '^.{1,200}$')) refusal(call, state, cause);

SELECT is(array_agg(DISTINCT format('%s %s', provolatile, proparallel)),
    ARRAY[CASE WHEN stable THEN 's s' ELSE 'i s' END],
    'those that follow the server''s layout are stable and the rest immutable, all parallel safe')
FROM pg_proc, LATERAL (SELECT proname ~ 'snowflake' AND pronargs = 1) server(stable)
WHERE proname ~ '^idgen_((snowflake|uuid)_(time|floor|decode)|encode|decode)$' GROUP BY stable;

CREATE TABLE event (
    id bigint PRIMARY KEY DEFAULT idgen_snowflake(),
    created_at timestamptz GENERATED ALWAYS AS (idgen_snowflake_time(id, 'twitter')) STORED
) PARTITION BY RANGE (id);
CREATE TABLE event_january PARTITION OF event
    FOR VALUES FROM (idgen_snowflake_floor('2024-01-01')) TO (idgen_snowflake_floor('2024-02-01'));
CREATE TABLE event_february PARTITION OF event
    FOR VALUES FROM (idgen_snowflake_floor('2024-02-01')) TO (idgen_snowflake_floor('2024-03-01'));
CREATE TABLE event_later PARTITION OF event
    FOR VALUES FROM (idgen_snowflake_floor('2024-03-01')) TO (MAXVALUE);
INSERT INTO event (id)
VALUES (idgen_snowflake_floor('2024-02-01') - 1), (idgen_snowflake_floor('2024-02-01')), (DEFAULT);
SELECT results_eq('SELECT tableoid::regclass::text, created_at FROM event ORDER BY id',
    $$VALUES ('event_january', timestamptz '2024-01-31 23:59:59.999'), ('event_february', '2024-02-01'),
        ('event_later', idgen_snowflake_time(idgen_last_snowflake()))$$,
    'rows land in their month by ID alone, and a generated column holds their time');

CREATE FUNCTION pg_temp.scanned(query text) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    plan json;
BEGIN
    EXECUTE 'EXPLAIN (FORMAT json) ' || query INTO plan;
    RETURN jsonb_path_query_array(plan::jsonb, 'strict $.**."Relation Name"', silent => true);
END $$;
SELECT is(pg_temp.scanned(format($$SELECT * FROM event
        WHERE id >= idgen_snowflake_floor('2024-02-01'%1$s)
            AND id < idgen_snowflake_floor('2024-03-01'%1$s)$$, layout)),
    '["event_february"]', 'a month''s query is pruned to its partition' || layout)
FROM unnest(ARRAY['', $$, 'twitter'$$]) layout;

SELECT * FROM finish();
ROLLBACK;
