-- A row that the trigger numbers and that is then not stored leaves no gap, and none that is stored
-- loses its number.
BEGIN;
\ir helpers.psql
SELECT no_plan();

SELECT idgen_create_series('invoice', gapless => true);
CREATE TABLE invoices (id int PRIMARY KEY, firm text DEFAULT 'a', number bigint, note text);
CREATE TRIGGER number BEFORE INSERT ON invoices
    FOR EACH ROW EXECUTE FUNCTION idgen_set_number('number', 'invoice', 'firm');

-- Runs statements and undoes them. Returns the table's numbers in the order of its keys, and the next.
CREATE FUNCTION pg_temp.numbers_after(statements text, tbl text DEFAULT 'invoices') RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    result text;
BEGIN
    EXECUTE statements;
    EXECUTE format('SELECT string_agg(coalesce(number::text, ''-''), '' '' ORDER BY id) FROM %s', tbl) INTO result;
    RAISE no_data_found USING MESSAGE = concat(result, ', then ', idgen_number('invoice', 'a'));
EXCEPTION WHEN no_data_found THEN
    RETURN SQLERRM;
END $$;

CREATE FUNCTION skip_odd() RETURNS trigger LANGUAGE plpgsql
    AS $$ BEGIN RETURN CASE WHEN NEW.id % 2 = 0 THEN NEW END; END $$;
CREATE TABLE log (number int);
CREATE FUNCTION log_row() RETURNS trigger LANGUAGE plpgsql
    AS $$ BEGIN INSERT INTO log VALUES (NEW.id); RETURN NEW; END $$;
CREATE FUNCTION invalidate() RETURNS trigger LANGUAGE plpgsql
    AS $$ BEGIN GRANT SELECT ON invoices TO public; REVOKE SELECT ON invoices FROM public; RETURN NEW; END $$;
CREATE FUNCTION log_row_again() RETURNS trigger LANGUAGE plpgsql
    AS $$ BEGIN INSERT INTO log VALUES (NEW.id); RETURN NEW; END $$;
CREATE FUNCTION grant_again() RETURNS void LANGUAGE sql AS $$ GRANT SELECT ON invoices TO public $$;
CREATE FUNCTION fail_inside() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    BEGIN
        PERFORM grant_again();
        RAISE division_by_zero;
    EXCEPTION WHEN division_by_zero THEN
        PERFORM FROM invoices;
    END;
    RETURN NEW;
END $$;
CREATE FUNCTION add_1000() RETURNS trigger LANGUAGE plpgsql
    AS $$ BEGIN NEW.number := NEW.number + 1000; RETURN NEW; END $$;
CREATE FUNCTION redirect() RETURNS trigger LANGUAGE plpgsql
    AS $$ BEGIN INSERT INTO elsewhere VALUES (NEW.*); RETURN NULL; END $$;
CREATE FUNCTION pg_temp.later(name text, event text DEFAULT 'INSERT') RETURNS text
    RETURN format('CREATE TRIGGER z_%s BEFORE %s ON invoices FOR EACH ROW EXECUTE FUNCTION %1$s(); ', name, event);

\set rows 'INSERT INTO invoices (id) VALUES (1), (1), (2), (1), (2), (3), (3) '
\set draft 'INSERT INTO invoices VALUES (1, ''b''); UPDATE invoices SET number = NULL, firm = ''a''; '
\set first 'INSERT INTO invoices (id) VALUES (1), (3); INSERT INTO invoices (id) SELECT generate_series(1, 4) '
SELECT is(pg_temp.numbers_after(statements), expected, name) FROM (VALUES
    (repeat('INSERT INTO invoices (id) VALUES (1) ON CONFLICT DO NOTHING; ', 2), '1, then 2',
        'an insert that is retried takes one number'),
    (:'rows' || 'ON CONFLICT DO NOTHING', '1 2 3, then 4', 'also among many rows'),
    (:'rows' || 'ON CONFLICT DO NOTHING RETURNING *', '1 2 3, then 4', 'also with RETURNING'),
    ('WITH i AS (' || :'rows' || 'ON CONFLICT DO NOTHING) SELECT', '1 2 3, then 4', 'also in a WITH query'),
    ('INSERT INTO invoices VALUES (1, ''b'', 7); INSERT INTO invoices (id) VALUES (1) ON CONFLICT DO NOTHING',
        '7, then 1', 'a counter''s first number goes back too'),
    (:'first' || 'ON CONFLICT (id) DO UPDATE SET note = ''seen''', '1 3 2 4, then 5',
        'a row that becomes an update takes none'),
    (:'first' || 'ON CONFLICT (id) DO UPDATE SET note = ''seen'' WHERE false', '1 3 2 4, then 5',
        'nor one whose update is passed over'),
    (:'draft' || 'INSERT INTO invoices (id) VALUES (1), (2) ON CONFLICT (id) DO UPDATE SET number = excluded.number',
        '1 2, then 3', 'but a number that the update gives a draft stays drawn'),
    (:'draft' || 'WITH l AS (INSERT INTO log VALUES (1) RETURNING 1 AS id) '
        'INSERT INTO invoices (id) VALUES (1), (2) '
        'ON CONFLICT (id) DO UPDATE SET number = excluded.number, note = (SELECT id FROM l)', '1 2, then 3',
        'also if another insert runs in the middle of that update'),
    (pg_temp.later('skip_odd') || 'INSERT INTO invoices (id) SELECT generate_series(1, 5)', '1 2, then 3',
        'a row that a later trigger skips takes none'),
    (pg_temp.later('skip_odd') || 'INSERT INTO invoices VALUES (1, ''a'', NULL), (2, ''b'', 1), (4, ''a'', NULL)',
        '1 1, then 2', 'though the next row brings the same number'),
    (pg_temp.later('log_row') || :'rows' || 'ON CONFLICT DO NOTHING', '1 2 3, then 4',
        'a later trigger may write a log'),
    (pg_temp.later('invalidate') || :'rows' || 'ON CONFLICT DO NOTHING', '1 2 3, then 4',
        'or have the server read the table''s definition again'),
    (pg_temp.later('add_1000') || :'rows' || 'ON CONFLICT DO NOTHING', '1001 1002 1003, then 4',
        'or change the number'),
    ('CREATE TABLE elsewhere () INHERITS (invoices); ' || pg_temp.later('redirect')
        || 'INSERT INTO invoices (id) VALUES (1), (2)', '1 2, then 3',
        'a row that a trigger stores in another table keeps its number'),
    ('CREATE TABLE elsewhere (a int, b text, c bigint, d text); ' || pg_temp.later('redirect')
        || 'INSERT INTO invoices (id) VALUES (1), (2)', ', then 3', 'under whatever name'),
    (pg_temp.later('log_row') || pg_temp.later('log_row_again', 'UPDATE') || :'first'
        || 'ON CONFLICT (id) DO UPDATE SET note = ''seen''', '1 3 2 4, then 5', 'an upsert may be logged too'),
    (pg_temp.later('fail_inside') || 'INSERT INTO invoices (id) VALUES (1), (2) RETURNING grant_again()',
        '1 2, then 3', 'a stored row keeps its number though a rollback hid the write'),
    ('ALTER TABLE invoices ADD second int; CREATE TRIGGER second BEFORE INSERT ON invoices FOR EACH ROW '
        'EXECUTE FUNCTION idgen_set_number(second, invoice, firm); ' || :'rows' || 'ON CONFLICT DO NOTHING',
        '1 3 5, then 7', 'two numbers of one row both go back'),
    (:'rows' || 'ON CONFLICT DO NOTHING; REINDEX INDEX invoices_pkey', '1 2 3, then 4',
        'afterwards the table is an ordinary one')
) cases(statements, expected, name);

SELECT is(pg_temp.numbers_after(pg_temp.later('skip_odd') || 'INSERT INTO invoices (id) VALUES (2); '
    'MERGE INTO invoices USING generate_series(1, 5) n ON id = n WHEN MATCHED THEN UPDATE SET note = ''seen'' '
    'WHEN NOT MATCHED THEN INSERT (id) VALUES (n)'), '1 2, then 3', 'nor does a row that MERGE fails to store')
WHERE current_setting('server_version_num')::int >= 150000;

SELECT pg_temp.refuses(:'first' || 'ON CONFLICT (id) DO UPDATE SET number = excluded.number', '27000', 'another number');
SELECT pg_temp.refuses(statement, '27000', 'into another column') FROM unnest(ARRAY[
    :'first' || 'ON CONFLICT (id) DO UPDATE SET note = excluded.number',
    :'first' || 'ON CONFLICT (id) DO UPDATE SET note = (SELECT ''see '' || excluded.number + 1)',
    :'first' || 'ON CONFLICT (id) DO UPDATE SET note = to_json(excluded)',
    'INSERT INTO invoices (id) VALUES (1); WITH i AS (INSERT INTO invoices (id) VALUES (1) '
        'ON CONFLICT (id) DO UPDATE SET note = excluded.number) SELECT']) statement;
SELECT is(pg_temp.numbers_after(:'first' || 'ON CONFLICT (id) DO UPDATE SET note = invoices.number || excluded.firm'),
    '1 3 2 4, then 5', 'an upsert may copy the number that the row has');
SELECT is(pg_temp.numbers_after('CREATE OR REPLACE TRIGGER number BEFORE INSERT OR UPDATE ON invoices FOR EACH ROW '
    'EXECUTE FUNCTION idgen_set_number(number, invoice, firm); ' || :'first'
    || 'ON CONFLICT (id) DO UPDATE SET number = excluded.number'), '1 3 2 4, then 5',
    'a trigger that also fires on updates has such a row keep its number');

SELECT idgen_create_series('joined', '{scope}{n:2}', gapless => true);
SELECT pg_temp.refuses('CREATE TRIGGER joined BEFORE INSERT ON invoices FOR EACH ROW EXECUTE FUNCTION '
    'idgen_set_number(number, joined, firm); INSERT INTO invoices VALUES (1, ''01'')', '42804', 'drop the start');

SELECT pg_temp.later('skip_odd') \gexec
COPY invoices (id, firm) FROM stdin;
1	copied
2	copied
4	copied
5	copied
\.
SELECT is((array_agg(number ORDER BY id), idgen_number('invoice', 'copied')), ('{1,2}'::bigint[], '3'::text),
    'nor one of COPY') FROM invoices;
DROP TRIGGER z_skip_odd ON invoices;
DELETE FROM invoices;

CREATE TABLE parts (id int PRIMARY KEY, number int) PARTITION BY RANGE (id);
CREATE TABLE low PARTITION OF parts FOR VALUES FROM (0) TO (10);
CREATE TABLE high PARTITION OF parts DEFAULT;
ALTER TABLE parts ADD firm text DEFAULT 'a';
CREATE TRIGGER number BEFORE INSERT ON parts FOR EACH ROW EXECUTE FUNCTION idgen_set_number(number, invoice, firm);
SELECT is(pg_temp.numbers_after('INSERT INTO parts VALUES (1), (1), (11), (11), (2) ON CONFLICT DO NOTHING', 'parts'),
    '1 3 2, then 4', 'a number goes from one partition to the next');
SELECT pg_temp.refuses('INSERT INTO parts VALUES (1); INSERT INTO parts VALUES (1) '
    'ON CONFLICT (id) DO UPDATE SET firm = excluded.number', '27000', 'into another column');

-- Drafts.
DROP TRIGGER number ON invoices;
DROP TRIGGER number ON parts;
CREATE TRIGGER number BEFORE INSERT OR UPDATE ON invoices
    FOR EACH ROW WHEN (NEW.note = 'issued') EXECUTE FUNCTION idgen_set_number(number, invoice, firm);
CREATE TRIGGER number BEFORE UPDATE ON parts FOR EACH ROW EXECUTE FUNCTION idgen_set_number(number, invoice, firm);
INSERT INTO invoices (id) SELECT generate_series(1, 4);
INSERT INTO parts VALUES (1), (2);
\set issue 'UPDATE invoices SET note = ''issued'' '
SELECT is(pg_temp.numbers_after(statements), expected, name) FROM (VALUES
    (:'issue' || 'WHERE id = 3; ' || :'issue' || 'WHERE id > 1', '- 2 1 3, then 4',
        'a draft is numbered once, when it is issued'),
    (:'issue' || 'WHERE id = 1; UPDATE invoices SET number = NULL', '1 - - -, then 2',
        'and keeps its number when a stale copy is saved'),
    (pg_temp.later('skip_odd', 'UPDATE') || :'issue', '- 1 - 2, then 3', 'an update that is skipped takes none'),
    ('INSERT INTO invoices (id, note) VALUES (1, ''issued''), (5, ''issued'') '
        'ON CONFLICT (id) DO UPDATE SET note = excluded.note', '1 - - - 2, then 3',
        'an upsert that fires the trigger twice takes one'),
    ('INSERT INTO invoices (id, note) VALUES (1, ''issued''), (5, ''issued'') '
        'ON CONFLICT (id) DO UPDATE SET note = excluded.note, number = excluded.number', '1 - - - 2, then 3',
        'also if it passes the number on')
) cases(statements, expected, name);
SELECT is(pg_temp.numbers_after('UPDATE parts SET id = id + 10', 'parts'), '1 2, then 3',
    'a draft that moves to another partition keeps its number');

SELECT is((pg_temp.outcome($$INSERT INTO invoices (id, note) VALUES (9, 'issued'), (1, 'issued')$$)).state, '23505',
    'a statement that fails');
SELECT is(pg_temp.numbers_after(:'issue' || '; REINDEX INDEX invoices_pkey'), '1 2 3 4, then 5',
    'leaves nothing behind');

SELECT * FROM finish();
ROLLBACK;
