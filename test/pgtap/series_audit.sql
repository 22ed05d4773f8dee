-- What an auditor asks of a series: its gaps, fiscal years, closed periods, changes of format, and
-- health-check fixes that do no harm.
BEGIN;
\ir helpers.psql
SELECT no_plan();
SET LOCAL client_min_messages = error;

CREATE TEMP VIEW findings AS
SELECT code, object COLLATE "default", fix FROM idgen_check_full() WHERE code ~ 'series|draw|trigger|column';
CREATE FUNCTION pg_temp.gaps(series text) RETURNS text LANGUAGE sql AS $$
    SELECT coalesce(string_agg(concat_ws(' ', nullif(scope, ''), period, first_missing || '-' || last_missing), ', '), '')
    FROM idgen_series_gaps(series)
$$;
CREATE FUNCTION pg_temp.last(name text) RETURNS bigint
    RETURN (SELECT max(last_value) FROM idgen_series_counters WHERE series = name);

SELECT idgen_create_series('invoice', '{scope}/{FY}-{FY+1:2}/{n:3}', gapless => true);
SELECT idgen_alter_series('invoice', year_starts => 4);
CREATE TABLE invoices (firm text, issued date, number text UNIQUE);
CREATE TRIGGER number BEFORE INSERT ON invoices
    FOR EACH ROW EXECUTE FUNCTION idgen_set_number(number, invoice, firm, issued);
INSERT INTO invoices VALUES ('in', '2025-03-31'), ('in', '2025-04-01'), ('in', '2026-03-31'), ('in', '2026-04-01');
SELECT is(array_agg(number ORDER BY issued), '{in/2024-25/001,in/2025-26/001,in/2025-26/002,in/2026-27/001}',
    'a fiscal year has one counter, from the month in which it begins') FROM invoices;
SELECT is(array_agg(period ORDER BY period), '{2024-04-01,2025-04-01,2026-04-01}', 'which the view shows')
FROM idgen_series_counters WHERE series = 'invoice';

INSERT INTO invoices SELECT 'de', '2025-06-01' FROM generate_series(1, 9);
SELECT is(pg_temp.gaps('invoice'), '', 'a complete series has no gaps');
SELECT is_empty('TABLE findings', 'and no findings');
DELETE FROM invoices WHERE number ~ '^de.*[14569]$' OR issued = '2025-03-31';
SELECT is(pg_temp.gaps('invoice'), 'de 2025-04-01 1-1, de 2025-04-01 4-6, de 2025-04-01 9-9, in 2024-04-01 1-1',
    'gaps are listed at the start, in the middle, at the end, and where no row is left');
SELECT results_eq('TABLE findings', $$VALUES ('series_gaps', 'invoice', NULL)$$, 'the full check reports them');
SELECT is_empty($$SELECT FROM idgen_check() WHERE code = 'series_gaps'$$, 'the quick one reads too few rows');
CREATE ROLE stranger;
CREATE TABLE forged (number text DEFAULT idgen_number('invoice'));
INSERT INTO forged VALUES ('in/2024-25/001');
ALTER TABLE forged OWNER TO stranger;
SELECT matches(pg_temp.gaps('invoice'), 'in 2024', 'a stranger''s table hides no gap');
SELECT is(array_agg(fix), '{NULL}', 'and no fix lets its owner draw') FROM findings WHERE code = 'cannot_draw';
SELECT is((pg_temp.outcome($$SELECT idgen_series_gaps('invoice')$$, 'stranger')).state, '42501',
    'who cannot list the gaps either');
DROP TABLE forged;

SELECT idgen_alter_series('invoice', closed_before => '2026-04-01');
SELECT pg_temp.refuses($$INSERT INTO invoices VALUES ('in', '2026-03-31')$$, '55000', 'closed for the date 2026-03-31');
SELECT is(idgen_number('invoice', 'fr', '2026-04-01'), 'fr/2026-27/001', 'the first open day has numbers');
SELECT results_eq($$SELECT year_starts, closed_before FROM idgen_series$$, $$VALUES (4, date '2026-04-01')$$,
    'idgen_series shows both settings');
SELECT idgen_alter_series('invoice', closed_before => '-infinity');
SELECT lives_ok($$INSERT INTO invoices VALUES ('in', '2026-03-31')$$, 'and a period can be opened again');

SELECT idgen_drop_series_scope('invoice', scope) FROM unnest('{de,fr,none}'::text[]) scope;
DELETE FROM invoices WHERE firm = 'de';
SELECT is(array_agg(DISTINCT scope), '{in}', 'a tenant''s counters can be dropped') FROM idgen_series_counters;
SELECT is(idgen_number('invoice', 'fr', '2026-04-01'), 'fr/2026-27/001', 'and then start again');
SELECT idgen_drop_series_scope('invoice', 'fr');

SELECT idgen_alter_series('invoice', 'INV {scope}/{FY}-{FY+1:2}/{n:5}');
INSERT INTO invoices VALUES ('in', '2026-05-01');
SELECT is(number, 'INV in/2026-27/00002', 'a new format goes on counting') FROM invoices WHERE issued = '2026-05-01';
SELECT is(pg_temp.gaps('invoice'), 'in 2024-04-01 1-1', 'and the rows of the old one still count');
SELECT idgen_drop_series('invoice');
DROP TABLE invoices;

-- Each series has issued its first number in the first format, and is then given the others in turn.
CREATE FUNCTION pg_temp.change(formats text[], gapless boolean) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM idgen_create_series('changed', formats[1], gapless => gapless);
    PERFORM idgen_number('changed', CASE WHEN gapless THEN 'x1' ELSE '' END);
    PERFORM idgen_alter_series('changed', format) FROM unnest(formats[2:]) format;
    RAISE no_data_found USING MESSAGE = idgen_number('changed', CASE WHEN gapless THEN 'x1' ELSE '' END);
EXCEPTION WHEN no_data_found OR invalid_parameter_value THEN
    RETURN SQLERRM;
END $$;
SELECT matches(pg_temp.change(formats, gapless), expected, formats::text) FROM (VALUES
    (ARRAY['A{n}', 'B{n}'], true, '^B2$'), (ARRAY['A{n}', 'B{n:3}'], false, '^B0\d\d$'),
    (ARRAY['{n}', '{n:4}', 'A{n}', '{n}'], true, '^2$'), (ARRAY['{YYYY}-{n}', '{FY}-{n}'], true, '-2$'),
    (ARRAY['{n}', '{scope}-{n}'], true, '^x1-2$'),
    (ARRAY['1{n}', '{n}'], true, 'could repeat'), (ARRAY['1{n}', 'A{n}', '{n}'], false, 'could repeat'),
    (ARRAY['{YYYY}{n}', '{YY}{n}'], true, 'could repeat'),
    (ARRAY['{YY}{MM}{DD}-{n}', '{DD}{MM}{YY}-{n}'], false, 'could repeat'),
    (ARRAY['{scope}-{n}', 'x{scope}-{n}'], true, 'could repeat'),
    (ARRAY['{scope}{n:2}', '{scope}{n:3}'], true, 'could repeat'),
    (ARRAY['A{scope}-{n}', 'B{n}'], true, 'repeat one another'),
    (ARRAY['{YYYY}-{n}', '{YYYY}{MM}/{n}'], true, 'other times'),
    (ARRAY['{n}', '{scope}-{n}'], false, 'only a gapless'), (ARRAY['{n}', 'yyyy-{n}'], true, 'another notation')
) cases(formats, gapless, expected);

SELECT idgen_create_series('monthly', '{FY}/{MM}/{n}', gapless => true), idgen_create_series('plain');
SELECT idgen_alter_series('monthly', year_starts => 7);
SELECT is(idgen_number('monthly', '', '2026-06-30'), '2025/06/1', 'a month can show its fiscal year');
SELECT pg_temp.refuses('SELECT ' || call, state, cause) FROM (VALUES
    ($$idgen_alter_series('monthly', year_starts => 4)$$, '22023', 'could repeat'),
    ($$idgen_alter_series('monthly', year_starts => 13)$$, '22023', '1 to 12'),
    ($$idgen_alter_series('plain', year_starts => 4)$$, '22023', 'no fiscal year'),
    ($$idgen_alter_series('none', '{n}')$$, '42704', 'series "none"'),
    ($$idgen_alter_series(NULL)$$, '22004', 'name'),
    ($$idgen_drop_series_scope('plain', 'a')$$, '42809', 'not gapless'),
    ($$idgen_drop_series_scope('monthly', NULL)$$, '22004', 'scope'),
    ($$idgen_series_gaps('plain')$$, '42809', 'not gapless'),
    ($$idgen_series_gaps('monthly')$$, '55000', 'any column'),
    ($$idgen_series_gaps('none')$$, '42704', 'series "none"'),
    ($$idgen_create_series('x', '{FY}{YYYY}-{n}')$$, '22023', 'different days'),
    ($$idgen_create_series('x', 'ORD-yyyyMMdd-{n}')$$, '22023', 'another notation'),
    ($$idgen_create_series('x', '%Y%m%d-{n}')$$, '22023', 'another notation'),
    ($$idgen_create_series('x', '{YYYY}MMDD-{n}')$$, '22023', 'another notation'),
    ($$idgen_create_series('x', time_zone => 'localtime')$$, '22023', 'time zone'),
    ($$idgen_create_series('x', time_zone => 'Etc/GMT-99')$$, '22023', 'time zone')) bad(call, state, cause);

-- Rows that are loaded into a batch which the series has reserved.
SELECT idgen_create_series('order', 'ORD-{n:6}');
CREATE TABLE orders (number text DEFAULT idgen_number('order'));
INSERT INTO orders DEFAULT VALUES;
INSERT INTO orders SELECT 'ORD-' || to_char(n, 'FM000000') FROM generate_series(2, 20) n;
SELECT is(array_agg(action), '{advance}', 'a resync finds numbers that are reserved but not issued') FROM idgen_resync();
SELECT is(idgen_number('order'), 'ORD-000021', 'and goes on above them');
INSERT INTO orders VALUES ('ORD-900000');
SELECT results_eq('TABLE findings', $$VALUES ('series_behind', 'order', NULL)$$, 'a far row has no fix');
SELECT is(array_agg(action), '{review}', 'and a resync asks about it') FROM idgen_resync();
SELECT lives_ok(sql, 'with the statement to run') FROM idgen_resync();
SELECT is(idgen_number('order'), 'ORD-900001', 'which advances the series');

-- Two series on one column.
SELECT idgen_create_series(name, gapless => true) FROM unnest('{sale,refund}'::text[]) name;
CREATE TABLE papers (kind text, number int);
CREATE TRIGGER sale BEFORE INSERT ON papers
    FOR EACH ROW WHEN (NEW.kind = 'sale') EXECUTE FUNCTION idgen_set_number(number, sale);
CREATE TRIGGER refund BEFORE INSERT ON papers
    FOR EACH ROW WHEN (NEW.kind = 'refund') EXECUTE FUNCTION idgen_set_number(number, refund);
INSERT INTO papers SELECT 'sale' FROM generate_series(1, 50) UNION ALL VALUES ('refund');
SELECT is_empty('TABLE findings', 'two series on one column are not taken for each other');
INSERT INTO papers VALUES ('refund', 2);
SELECT results_eq('TABLE findings', $$VALUES ('series_behind', 'refund', NULL)$$,
    'a number that has more rows than series that issued it is reported, without a fix');
SELECT is((array_agg(action), pg_temp.last('refund')), ('{review}'::text[], 1::bigint), 'and a resync moves nothing')
FROM idgen_resync();
DROP TABLE papers;

SELECT idgen_create_series('by role', gapless => true);
CREATE TABLE own (number text DEFAULT idgen_number('by role', current_setting('application_name')));
INSERT INTO own VALUES (DEFAULT), ('2');
SELECT is(array_agg(object), '{public.own.number}', 'a resync names a column that it cannot read, however used')
FROM idgen_resync() WHERE action = 'review';
DROP TABLE own;

-- Scopes.
CREATE EXTENSION citext;
CREATE TYPE region AS ENUM ('north', 'south');
SELECT count(*) > 0 AS has_icu FROM pg_collation WHERE collname = 'und-x-icu' \gset
\if :has_icu
CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
\else
CREATE COLLATION caseless FROM "C";
\endif
CREATE TABLE tickets (region region, folded citext, bytes bytea, amount numeric, caseless text COLLATE caseless,
    number char(10));
SELECT idgen_create_series('ticket', gapless => true);
SELECT pg_temp.refuses(format('CREATE TRIGGER t BEFORE INSERT ON tickets FOR EACH ROW EXECUTE FUNCTION '
    'idgen_set_number(number, ticket, %s); INSERT INTO tickets DEFAULT VALUES', scope), '42804', 'scope column')
FROM unnest('{folded,bytes,amount,caseless}'::text[]) scope WHERE scope <> 'caseless' OR :'has_icu';
CREATE TRIGGER number BEFORE INSERT ON tickets FOR EACH ROW EXECUTE FUNCTION idgen_set_number(number, ticket, region);
INSERT INTO tickets (region, number) VALUES ('north', ''), ('north', NULL), ('south', '');
SELECT is(array_agg(number::int ORDER BY region, number), '{1,2,1}', 'a padded empty number is filled') FROM tickets;
ALTER TYPE region RENAME VALUE 'north' TO 'polar';
ALTER TYPE region RENAME VALUE 'south' TO 'north';
INSERT INTO tickets (region) VALUES ('polar'), ('north');
SELECT is(array_agg(number::int ORDER BY region, number), '{1,2,3,1,2}', 'a renamed enum value keeps its counter')
FROM tickets;
SELECT is(pg_temp.gaps('ticket'), '', 'and leaves none behind');

-- A tenant's role needs no grant on the series.
CREATE ROLE tenant;
GRANT INSERT ON tickets TO tenant;
SELECT is((pg_temp.outcome($$INSERT INTO tickets (region) VALUES ('polar')$$, 'tenant')).state, '00000',
    'the trigger draws by the right of its table''s owner');
SELECT is((pg_temp.outcome($$INSERT INTO tickets (region) VALUES ('polar') RETURNING idgen_number('ticket', 'north')$$,
    'tenant')).state, '42501', 'which lets nobody draw from another scope');
SELECT is_empty('TABLE findings', 'and the health check asks for no grant');
ALTER TABLE tickets OWNER TO stranger;
SELECT matches((pg_temp.outcome($$INSERT INTO tickets (region) VALUES ('polar')$$, 'tenant')).hint,
    'idgen_grant_series.*stranger', 'if the owner may not draw either, the hint names the owner');

SELECT idgen_create_series('receipt', gapless => true);
CREATE TABLE receipts (id int, till text, number int) PARTITION BY LIST (id);
CREATE TABLE first_receipts PARTITION OF receipts FOR VALUES IN (1);
CREATE TABLE other_receipts PARTITION OF receipts DEFAULT;
CREATE TRIGGER number BEFORE INSERT ON receipts FOR EACH ROW EXECUTE FUNCTION idgen_set_number(number, receipt, till);
CREATE TRIGGER issue BEFORE UPDATE ON receipts FOR EACH ROW EXECUTE FUNCTION idgen_set_number(number, receipt, till);
INSERT INTO receipts VALUES (1, 'a'), (2, 'b');
SELECT is_empty($$SELECT FROM findings WHERE object = 'receipt'$$, 'equal numbers of two scopes are no duplicates');
INSERT INTO receipts VALUES (1, 'a', 2), (3, 'a', NULL), (4, 'b', 1);
SELECT matches(string_agg(c::text, ''), 'series_duplicates.*hold 2 of its numbers, such as 1 of scope ''b'';',
    'the full check reports duplicates, within a partition and across them')
FROM idgen_check_full() c WHERE object = 'receipt';

SELECT * FROM finish();
ROLLBACK;
