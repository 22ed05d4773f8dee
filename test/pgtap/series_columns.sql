-- Series in tables: defaults, the trigger, and what the health check finds in their columns.
BEGIN;
\ir helpers.psql
SELECT no_plan();
SET LOCAL client_min_messages = warning;

-- A zone in which it is about noon, so that no check runs across midnight.
SELECT format('Etc/GMT%s', to_char(extract(hour FROM now() AT TIME ZONE 'UTC') - 12, 'FMS90')) AS zone \gset
SELECT to_char(now() AT TIME ZONE :'zone', 'YYYYMMDD') AS today \gset

SELECT idgen_create_series('order', '{YYYY}{MM}{DD}-{n:3}', :'zone'),
    idgen_create_series('ticket', gapless => true),
    idgen_create_series('发票', 'INV-{YYYY}-{n:3}', 'Asia/Shanghai', gapless => true);

CREATE TABLE orders (item int, number varchar(20) UNIQUE DEFAULT idgen_number(scope => '', series => 'order'));
INSERT INTO orders (item) VALUES (1), (2);
COPY orders (item) FROM stdin;
3
4
\.
SELECT is(array_agg(right(number, 3) ORDER BY item), '{001,002,003,004}', 'a default numbers INSERT and COPY')
FROM orders;

CREATE TABLE tickets (tenant int, number bigint NOT NULL, place serial, UNIQUE (tenant, number))
    PARTITION BY LIST (tenant);
CREATE TABLE tickets_1 PARTITION OF tickets FOR VALUES IN (1);
CREATE TABLE tickets_rest (place int NOT NULL, number bigint NOT NULL, tenant int);
ALTER TABLE tickets ATTACH PARTITION tickets_rest DEFAULT;
CREATE TRIGGER number BEFORE INSERT ON tickets
    FOR EACH ROW EXECUTE FUNCTION idgen_set_number('number', 'ticket', 'tenant');
INSERT INTO tickets (tenant) VALUES (1), (2), (1), (3), (2), (1);
COPY tickets (tenant) FROM stdin;
2
\.
SELECT is(array_agg(number ORDER BY place), '{1,1,2,1,2,3,3}',
    'the trigger numbers by a scope column, into a bigint, in partitions of any column order') FROM tickets;
UPDATE tickets SET tenant = 4 WHERE (tenant, number) = (1, 3);
SELECT is(array_agg(number), '{3}', 'a row that has a number keeps it') FROM tickets WHERE tenant = 4;
DELETE FROM tickets WHERE tenant = 4;
SELECT pg_temp.refuses('INSERT INTO tickets DEFAULT VALUES', '22004', 'scope column "tenant"');

CREATE TABLE invoices (firm char(5), issued timestamptz, number text);
CREATE TRIGGER number BEFORE INSERT ON invoices
    FOR EACH ROW EXECUTE FUNCTION idgen_set_number(number, '发票', firm, issued);
SET LOCAL timezone = 'America/Los_Angeles';
INSERT INTO invoices VALUES ('a', '2024-12-31 15:59:59+00'), ('a', '2024-12-31 16:00:00+00'),
    ('a', '2024-06-01 00:00+00');
SELECT is(array_agg(number ORDER BY issued), '{INV-2024-002,INV-2024-001,INV-2025-001}',
    'an instant is dated in the series'' zone') FROM invoices;
SELECT is(idgen_number('发票', 'a', '2024-01-01'), 'INV-2024-003', 'a padded scope is the plain one');
INSERT INTO invoices VALUES ('b', NULL, '');
SELECT is(number, to_char(clock_timestamp() AT TIME ZONE 'Asia/Shanghai', '"INV"-YYYY-"001"'),
    'no date is today, and an empty number is filled') FROM invoices WHERE firm = 'b';

CREATE TABLE notes (day date, local timestamp, by_day text, by_local text, short varchar(3),
    total int GENERATED ALWAYS AS (1) STORED);
CREATE TRIGGER a BEFORE INSERT ON notes FOR EACH ROW EXECUTE FUNCTION idgen_set_number(by_day, '发票', '', day);
CREATE TRIGGER b BEFORE INSERT ON notes FOR EACH ROW EXECUTE FUNCTION idgen_set_number(by_local, '发票', '', local);
INSERT INTO notes VALUES ('2020-05-05', '2020-12-31 23:59');
SELECT is(ARRAY[by_day, by_local], '{INV-2020-001,INV-2020-002}',
    'a date or a timestamp is taken as it stands, and the scope can be left out') FROM notes;
SELECT pg_temp.refuses($$INSERT INTO notes VALUES ('2020-01-01', 'infinity')$$, '22008', 'years');

CREATE FUNCTION pg_temp.with_trigger(event text, arguments text) RETURNS text
    RETURN format('CREATE TRIGGER c %s EXECUTE FUNCTION idgen_set_number(%s); '
        'INSERT INTO notes DEFAULT VALUES; UPDATE notes SET short = NULL', event, arguments);
SELECT pg_temp.refuses(pg_temp.with_trigger(event, 'short, ticket'), '39P01', 'before the insert')
FROM unnest(ARRAY['AFTER INSERT ON notes FOR EACH ROW', 'BEFORE INSERT ON notes',
    'AFTER UPDATE ON notes FOR EACH ROW']) event;
SELECT pg_temp.refuses(pg_temp.with_trigger('BEFORE INSERT ON notes FOR EACH ROW', arguments), state, cause)
FROM (VALUES ('short', '39P01', 'two to four'), ('a, b, c, d, e', '39P01', 'two to four'),
    ($$'Short', ticket$$, '42703', '"Short"'), ('short, ticket, ctid', '42703', '"ctid"'),
    ('short, nothing', '42704', '"nothing"'), ('short, ticket, total', '42809', 'generated'),
    ('short, ticket, day', '42804', 'scope column'), ($$short, ticket, '', by_day$$, '42804', 'date column'),
    ($$short, 'order', by_day$$, '22023', 'no scope')) bad(arguments, state, cause);
SELECT is((pg_temp.outcome(pg_temp.with_trigger('BEFORE INSERT ON notes FOR EACH ROW', $$short, '发票'$$))).state,
    '22001', 'a number that does not fit its column is refused, not cut');

CREATE ROLE clerk;
GRANT INSERT ON orders TO clerk;
SELECT is((pg_temp.outcome($$INSERT INTO orders VALUES (9)$$, 'clerk')).state, '42501',
    'a default draws with the rights of whoever inserts');

CREATE TEMP VIEW findings AS SELECT code, object COLLATE "default", fix FROM idgen_check();
SELECT set_eq('SELECT code, object FROM findings', $$VALUES ('cannot_draw', 'order')$$,
    'the health check finds the grant that is missing');
SELECT lives_ok(fix, 'its fix runs') FROM findings;
SELECT is_empty('TABLE findings', 'and then it finds nothing in all this');
REVOKE INSERT ON orders FROM clerk;
SELECT is_empty('SELECT tag FROM idgen_segments', 'and idgen_segments lists no series');

CREATE FUNCTION pg_temp.findings_with(event text, arguments text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text;
BEGIN
    EXECUTE format('CREATE TRIGGER c %s EXECUTE FUNCTION idgen_set_number(%s)', event, arguments);
    SELECT string_agg(concat_ws(' ', severity, code, object, problem), E'\n') INTO result
    FROM idgen_check() WHERE code <> 'series_behind';
    DROP TRIGGER c ON notes;
    RETURN result;
END $$;
SELECT matches(pg_temp.findings_with('BEFORE INSERT ON notes FOR EACH ROW', arguments),
    '(?n)\Aerror invalid_trigger public.notes .*' || cause || '.*\Z',
    format('it finds a trigger with the arguments (%s) before any insert', arguments))
FROM (VALUES ('', 'two to four'), ('a, ticket, c, d, e', 'two to four'), ('shrot, ticket', '"shrot"'),
    ('short, ticket, tenant', '"tenant"'), ($$short, ticket, '', dya$$, '"dya"'),
    ('total, ticket', 'generated'), ('short, ticket, day', 'scope column'),
    ($$short, ticket, '', by_day$$, 'date column'), ($$short, 'order', by_day$$, 'not gapless'))
    bad(arguments, cause);
SELECT matches(pg_temp.findings_with(event, 'short, ticket'), '^error invalid_trigger .*before the insert',
    'and one that fires ' || event)
FROM unnest(ARRAY['AFTER INSERT ON notes FOR EACH ROW', 'BEFORE INSERT ON notes',
    'BEFORE INSERT OR DELETE ON notes FOR EACH ROW']) event;
ALTER TABLE tickets RENAME tenant TO customer;
SELECT results_eq('SELECT code, object FROM findings', $$VALUES ('invalid_trigger', 'public.tickets')$$,
    'a renamed column is found too, once for a table and its partitions');
ALTER TABLE tickets RENAME customer TO tenant;

INSERT INTO orders VALUES (5, :'today' || '-070'), (6, '20200101-900'), (7, 'old/12'), (8, NULL);
INSERT INTO tickets VALUES (2, 4), (2, 5), (9, 1);
INSERT INTO invoices VALUES ('a', NULL, 'INV-2019-001'), ('a', NULL, 'INV-2018-9');
SELECT set_eq('SELECT code, object FROM findings',
    $$VALUES ('series_behind', 'order'), ('series_behind', 'ticket'), ('series_behind', '发票')$$,
    'it finds rows whose numbers a series has yet to issue');
SELECT lives_ok((SELECT min(fix) FROM findings), 'its fix runs');
SELECT is_empty('TABLE findings', 'and mends them');
SELECT is(ARRAY[right(idgen_number('order'), 3), idgen_number('ticket', '2'), idgen_number('ticket', '9'),
        idgen_number('ticket', '1'), idgen_number('发票', 'a', '2019-01-01'), idgen_number('发票', 'a', '2018-01-01')],
    '{071,6,2,4,INV-2019-002,INV-2018-001}', 'each counter goes on above its own rows');

INSERT INTO tickets VALUES (1, 100);
INSERT INTO tickets SELECT 1, -n FROM generate_series(1, 10000) n;
SELECT is(array_agg(code), '{series_behind}', 'the full check also reads a large table''s older rows')
FROM idgen_check_full() WHERE object = 'ticket' AND severity = 'error';

SELECT idgen_drop_series('order'), idgen_drop_series('ticket');
SELECT set_eq('SELECT code, object FROM findings',
    $$VALUES ('missing_series', 'order'), ('missing_series', 'ticket')$$,
    'it finds a default or a trigger whose series is missing');
SET LOCAL client_min_messages = error;
SELECT is(array_agg(action), '{review,review}', 'which a resync cannot create') FROM idgen_resync();
SELECT idgen_create_series('order', '{YYYY}{MM}{DD}-{n:3}', :'zone'), idgen_create_series('ticket', gapless => true);
SELECT is(ARRAY[right(idgen_number('order'), 3), idgen_number('ticket', '1')], '{071,101}',
    'a series that is created then goes on above their rows');

CREATE DOMAIN parcel_number AS text DEFAULT idgen_number('parcel');
CREATE TABLE parcels (number parcel_number);
INSERT INTO parcels VALUES ('P-12');
SELECT idgen_create_series('parcel', 'P-{n}');
SELECT is(idgen_number('parcel'), 'P-13', 'and above those of a domain''s columns');

SELECT idgen_drop_segment('idgen_series:parcel');
SELECT pg_temp.refuses($$SELECT idgen_number('parcel')$$, '55000', 'missing');
SELECT set_eq('SELECT code, object FROM findings', $$VALUES ('missing_sequence', 'parcel')$$,
    'a series that has lost its tag is reported');
SELECT lives_ok('SELECT idgen_resync()', 'and does not stop a resync');
SELECT idgen_drop_series('parcel'), idgen_create_series('parcel', 'P-{n}');
SELECT is(idgen_number('parcel'), 'P-13', 'dropping and creating it mends that');

CREATE TABLE padded (number bigint DEFAULT idgen_number('padded')::bigint);
CREATE TABLE wrapped (number text DEFAULT 'A' || idgen_number('wrapped'),
    own text DEFAULT idgen_number('by role', current_user::text));
INSERT INTO padded VALUES (7);
INSERT INTO wrapped VALUES ('A1', '1');
SELECT idgen_create_series('padded', '{n:6}'), idgen_create_series('wrapped'),
    idgen_create_series('by role', gapless => true);
SELECT is(idgen_number('padded'), '000008', 'an integer column is read without its zeros');
SELECT set_eq('SELECT code, object FROM findings',
    $$VALUES ('column_not_checked', 'public.wrapped.number'), ('column_not_checked', 'public.wrapped.own')$$,
    'columns that cannot be read are reported while their series are new');
SELECT is(array_agg(action), '{review,review}', 'and a resync leaves them for review') FROM idgen_resync();
SELECT idgen_advance_series('wrapped', 1), idgen_advance_series('by role', 1, current_user);
SELECT is_empty('TABLE findings', 'until they are advanced');
DROP TABLE wrapped;

CREATE TABLE scratch (number text DEFAULT idgen_number('ticket', 'scratch'));
ALTER TABLE scratch OWNER TO clerk;
INSERT INTO scratch VALUES ('1');
GRANT INSERT ON scratch TO CURRENT_USER;
SELECT is(array_agg(action), '{review}', 'the table of a role that may not draw moves no counter')
FROM idgen_resync();
SELECT idgen_grant_series('ticket', 'clerk');
SELECT is(array_agg(action), '{advance}', 'until it may') FROM idgen_resync();

SELECT pg_temp.refuses(statement || tbl, '0A000', 'cannot empty')
FROM unnest(ARRAY['TRUNCATE ', 'DELETE FROM ']) statement,
    unnest(ARRAY['idgen_private.series', 'idgen_private.series_counter']) tbl;

SELECT * FROM finish();
ROLLBACK;
