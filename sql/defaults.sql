-- The main job: three kinds of ID as column defaults.
SET client_min_messages = error;
DROP EXTENSION IF EXISTS idgen;
CREATE EXTENSION idgen;
RESET client_min_messages;
SELECT idgen_create_segment('order');
CREATE TABLE orders (
    id bigint PRIMARY KEY DEFAULT idgen_snowflake(),
    no bigint DEFAULT idgen_segment('order'),
    ref uuid DEFAULT idgen_uuid(),
    item text);

INSERT INTO orders (item) VALUES ('tea'), ('rice') RETURNING no, item;
COPY orders (item) FROM stdin;
salt
oil
\.
INSERT INTO orders (item) SELECT 'nail' FROM generate_series(1, 5000);
SELECT count(DISTINCT id) AS ids, count(DISTINCT ref) AS refs, min(no), max(no) FROM orders;
SELECT array_agg(no ORDER BY id) = array_agg(no ORDER BY ref) AS same_order FROM orders;
SELECT no, idgen_currval('order') FROM orders WHERE id = (SELECT idgen_last_snowflake());

-- idgen never defines lastval().
SELECT lastval();

-- Each row of a filled table gets its own ID.
SELECT idgen_create_segment('line', start => 100, increment => 10);
ALTER TABLE orders ADD line bigint DEFAULT idgen_segment('line'), ADD trace uuid DEFAULT idgen_uuid_v4();
SELECT min(line), max(line), count(DISTINCT trace) FROM orders;

-- A cached plan draws anew each time, and follows a tag that is made again.
PREPARE draw AS SELECT idgen_segment('line');
EXECUTE draw;
EXECUTE draw;
SELECT idgen_drop_segment('line');
EXECUTE draw;
SELECT idgen_create_segment('line');
EXECUTE draw;

-- UUIDs come from parallel workers too, each with random bytes of its own.
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
EXPLAIN (COSTS OFF) SELECT FROM orders WHERE idgen_uuid() <> idgen_uuid_v4();
CREATE TABLE parallel AS SELECT idgen_uuid() AS v7, idgen_uuid_v4() AS v4 FROM orders;
SELECT count(DISTINCT v7) AS v7, count(DISTINCT v4) AS v4 FROM parallel;
EXPLAIN (COSTS OFF) SELECT FROM orders WHERE idgen_snowflake() > 0;
EXPLAIN (COSTS OFF) SELECT FROM orders WHERE idgen_segment('order') > 0;

DROP TABLE orders, parallel;
DROP EXTENSION idgen;
SELECT nspname FROM pg_namespace WHERE nspname LIKE 'idgen%';
