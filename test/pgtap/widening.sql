-- A dry run with widen meets every refusal that the real one would, and names functions that may break.
BEGIN;
\ir helpers.psql
SELECT no_plan();
SET LOCAL client_min_messages = error;

CREATE FUNCTION is_even(n int) RETURNS boolean IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN n % 2 = 0; END';
CREATE FUNCTION let_pass() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';

-- Each obstacle is tried on a new pair of tables, with PostgreSQL's own ALTER TABLE as the judge.
CREATE FUNCTION pg_temp.judges(obstacle text, cause text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    dry record;
    judge record;
BEGIN
    BEGIN
        CREATE TABLE parent (id serial PRIMARY KEY, note text);
        CREATE TABLE child (parent_id int REFERENCES parent);
        EXECUTE obstacle;
        dry := pg_temp.outcome($q$SELECT idgen_adopt('parent', 'id', widen => true, dry_run => true)$q$);
        judge := pg_temp.outcome(string_agg(widen_sql, '; '))
            FROM idgen_private.narrow_columns('parent', 'id', 9223372036854775807);
        RAISE EXCEPTION 'undo';
    EXCEPTION WHEN raise_exception THEN
        RETURN matches(concat_ws(' ', judge.state = '00000', dry.state, dry.message),
            coalesce('^f 0A000 .*' || cause, '^t 00000$'), obstacle);
    END;
END $$;

SELECT pg_temp.judges(obstacle, cause) FROM (VALUES
    ('CREATE VIEW v AS SELECT id FROM parent', 'view public.v'),
    ('CREATE MATERIALIZED VIEW v AS TABLE child', 'view public.v'),
    ('CREATE POLICY p ON child USING (parent_id > 0)', 'policy p'),
    ('CREATE TRIGGER t BEFORE UPDATE OF id ON parent FOR EACH ROW EXECUTE FUNCTION let_pass()', 'trigger t'),
    ('CREATE FUNCTION f() RETURNS int RETURN (SELECT max(id) FROM parent)', 'function public.f'),
    ('ALTER TABLE parent ADD twice int GENERATED ALWAYS AS (id * 2) STORED', 'twice'),
    ('ALTER TABLE parent ADD CHECK (is_even(id))', 'constraint parent_id_check'),
    ('CREATE INDEX i ON parent (is_even(id))', 'index public.i'),
    ('CREATE TABLE p (parent_id int REFERENCES parent) PARTITION BY HASH (parent_id)', 'partition key'),
    ('CREATE TABLE archive (old parent[])', 'archive'),
    ('CREATE VIEW v AS SELECT note FROM parent', NULL),
    ('CREATE INDEX ON parent ((id + 1)); ALTER TABLE parent ADD CHECK (id > 0)', NULL)) tried(obstacle, cause);

CREATE TABLE orders (id serial PRIMARY KEY);
CREATE FUNCTION find(wanted int) RETURNS bigint LANGUAGE sql AS 'SELECT id FROM orders WHERE id = wanted';
CREATE FUNCTION label(order_id int) RETURNS text LANGUAGE sql AS 'SELECT order_id::text';
CREATE FUNCTION checked() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM is_even(NEW.id); RETURN NEW; END';
CREATE TRIGGER checked BEFORE INSERT ON orders FOR EACH ROW EXECUTE FUNCTION checked();
CREATE FUNCTION wide(wanted bigint) RETURNS bigint LANGUAGE sql AS 'SELECT id FROM orders WHERE id = wanted';
CREATE FUNCTION unrelated(n int) RETURNS int LANGUAGE sql AS 'SELECT n';
SELECT is(array_agg(object), '{public.find(integer),public.is_even(integer),public.label(integer)}',
    'functions that take the key as an integer are listed for review')
FROM idgen_adopt('orders', 'id', widen => true, dry_run => true) WHERE action = 'review';

SELECT * FROM finish();
ROLLBACK;
