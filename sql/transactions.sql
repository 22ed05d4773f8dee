-- Create, alter, drop and grant are transactional.  Drawing and advancing are not.
SET client_min_messages = error;
DROP EXTENSION IF EXISTS idgen;
\pset tuples_only on
\pset format unaligned

-- A migration that fails leaves nothing, and can be run again.
BEGIN;
CREATE EXTENSION idgen;
SELECT idgen_create_segment('order', step => 10, max_step => 10);
CREATE TABLE orders (id bigint DEFAULT idgen_snowflake(), no bigint DEFAULT idgen_segment('order'));
INSERT INTO orders SELECT FROM generate_series(1, 100);
SELECT count(DISTINCT id), max(no) FROM orders;
ROLLBACK;
BEGIN;
CREATE EXTENSION idgen;
SELECT idgen_create_segment('order', step => 10, max_step => 10, prefetch => 1);
CREATE TABLE orders (id bigint DEFAULT idgen_snowflake(), no bigint DEFAULT idgen_segment('order'));
INSERT INTO orders SELECT FROM generate_series(1, 95);
COMMIT;
SELECT count(DISTINCT id), max(no) FROM orders;

-- Draws, ranges and advances outlive a rollback.
BEGIN;
SELECT idgen_segment('order') FROM generate_series(1, 6);
ROLLBACK;
SELECT idgen_segment('order');
BEGIN;
SELECT idgen_segment_reserve('order', 10);
SAVEPOINT s;
SELECT idgen_advance_segment('order', 200);
ROLLBACK TO s;
ROLLBACK;
SELECT idgen_segment('order');

-- A rolled-back create ends the tag.
BEGIN;
SELECT idgen_create_segment('brief', start => 50);
SELECT idgen_segment('brief');
ROLLBACK;
SELECT idgen_segment('brief');
SELECT idgen_create_segment('brief');
SELECT idgen_segment('brief');

-- A rolled-back alter gives the old settings back, above the IDs drawn under the new ones.
BEGIN;
SELECT idgen_alter_segment('order', start => 1000, increment => 100);
SELECT idgen_segment('order') FROM generate_series(1, 2);
ROLLBACK;
SELECT start, increment, max_id FROM idgen_segments WHERE tag = 'order';
SELECT idgen_segment('order') FROM generate_series(1, 2);
BEGIN;
SAVEPOINT s;
SELECT idgen_alter_segment('order', increment => 5);
SELECT idgen_segment('order') FROM generate_series(1, 2);
ROLLBACK TO s;
SELECT idgen_segment('order') FROM generate_series(1, 2);
COMMIT;

-- A rolled-back drop gives the tag back where it was, even after a namesake has been used.
BEGIN;
SELECT idgen_drop_segment('order');
SELECT idgen_create_segment('order');
SELECT idgen_segment('order');
ROLLBACK;
SELECT idgen_segment('order') > 1958;

-- A committed drop ends it.
SELECT idgen_drop_segment('brief');
SELECT idgen_create_segment('brief');
SELECT idgen_segment('brief');

-- A function that keeps its call site sees each change within one statement.
DO $$
DECLARE
    ids bigint[];
BEGIN
    FOR round IN 1..3 LOOP
        PERFORM idgen_drop_segment('brief'), idgen_create_segment('brief', start => round * 10);
        ids := ids || idgen_segment('brief');
    END LOOP;
    FOR round IN 1..3 LOOP
        PERFORM idgen_alter_segment('brief', start => round * 10000);
        ids := ids || idgen_segment('brief');
        IF round = 2 THEN
            COMMIT;
        END IF;
    END LOOP;
    PERFORM set_config('regress.ids', ids::text, false);
END $$;
SHOW regress.ids;

CREATE ROLE regress_idgen_clerk;
BEGIN;
SELECT idgen_grant_segment('brief', 'regress_idgen_clerk');
SET ROLE regress_idgen_clerk;
SELECT idgen_segment('brief');
ROLLBACK;
SET ROLE regress_idgen_clerk;
SELECT idgen_segment('brief');
RESET ROLE;
SELECT idgen_grant_segment('brief', 'regress_idgen_clerk');
BEGIN;
SELECT idgen_revoke_segment('brief', 'regress_idgen_clerk');
ROLLBACK;
SET ROLE regress_idgen_clerk;
SELECT idgen_segment('brief');
RESET ROLE;

DROP TABLE orders;
DROP EXTENSION idgen;
DROP ROLE regress_idgen_clerk;
