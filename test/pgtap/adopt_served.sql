-- A served sequence behaves as the server's own, and what decides whether one is served.
\ir helpers.psql
SELECT no_plan();
SET client_min_messages = error;

CREATE FUNCTION pg_temp.served() RETURNS text LANGUAGE sql AS $$
    SELECT coalesce(string_agg(sequence::text, ' ' ORDER BY sequence::text), '') FROM idgen_sequences
    WHERE idgen_private.is_served(sequence)
$$;
CREATE FUNCTION pg_temp.findings() RETURNS text LANGUAGE sql AS $$
    SELECT coalesce(string_agg(concat_ws(' ', severity, code, object), ', '), '') FROM idgen_check()
$$;
CREATE ROLE regress_clerk;
CREATE SCHEMA plain;
CREATE SCHEMA served;
GRANT USAGE ON SCHEMA plain, served TO regress_clerk;
CALL idgen_adopt_schema('served');

-- The same script runs in both schemas, with the server's own functions as the judge.
CREATE FUNCTION pg_temp.transcript(schema name, script text[]) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    statement text;
    result text;
BEGIN
    PERFORM set_config('search_path', schema, true);
    FOREACH statement IN ARRAY script LOOP
        BEGIN
            result := NULL;
            IF statement ~ '^SELECT|RETURNING' THEN
                EXECUTE statement INTO result;
            ELSE
                EXECUTE statement;
            END IF;
        EXCEPTION WHEN OTHERS THEN
            result := SQLSTATE || ' ' || SQLERRM;
        END;
        RETURN NEXT concat(statement, ': ', result);
    END LOOP;
    SET LOCAL search_path = public;
END $$;
CREATE FUNCTION pg_temp.same(what text, VARIADIC script text[]) RETURNS text LANGUAGE sql AS $$
    SELECT is(ARRAY(SELECT pg_temp.transcript('served', script)), ARRAY(SELECT pg_temp.transcript('plain', script)), what)
$$;

SELECT pg_temp.same('currval, lastval and setval', 'DISCARD SEQUENCES', 'CREATE SEQUENCE s', 'CREATE TEMP SEQUENCE t',
    $$SELECT currval('s')$$, 'SELECT lastval()', $$SELECT nextval('s')$$, $$SELECT nextval('t') + 0$$,
    $$SELECT setval('s', 50)$$, $$SELECT currval('s')$$, 'SELECT lastval()', $$SELECT nextval('s')$$,
    $$SELECT setval('s', 70)$$, 'SELECT lastval()', $$SELECT setval('s', 9, false)$$, $$SELECT currval('s')$$,
    $$SELECT nextval('s')$$, $$SELECT setval('s', 0)$$, 'SELECT lastval()', 'ALTER SEQUENCE s RESTART',
    $$SELECT currval('s')$$, $$SELECT nextval('s')$$, 'DISCARD SEQUENCES', $$SELECT currval('s')$$, 'SELECT lastval()',
    $$SELECT nextval('s')$$, 'DROP SEQUENCE s, t', 'SELECT lastval()', $$SELECT nextval('pg_class')$$, 'SELECT nextval(NULL)');
SELECT pg_temp.same('privileges', 'CREATE SEQUENCE s', 'CREATE TABLE i (id int GENERATED ALWAYS AS IDENTITY)',
    'GRANT SELECT, INSERT ON i TO regress_clerk', $$SELECT nextval('s')$$, 'SET ROLE regress_clerk',
    $$SELECT nextval('s')$$, $$SELECT currval('s')$$, 'SELECT lastval()', 'INSERT INTO i DEFAULT VALUES RETURNING id',
    'SELECT lastval()', $$INSERT INTO i DEFAULT VALUES RETURNING nextval('i_id_seq')$$, 'RESET ROLE',
    'SELECT lastval()', 'GRANT UPDATE ON s TO regress_clerk', 'SET ROLE regress_clerk', $$SELECT nextval('s')$$,
    $$SELECT currval('s')$$, 'RESET ROLE', 'DROP SEQUENCE s', 'DROP TABLE i');
SELECT pg_temp.same('the end of the range, and a read-only transaction', 'CREATE SEQUENCE s MAXVALUE 3',
    $$SELECT array_agg(nextval('s')) FROM generate_series(1, 3)$$, $$SELECT nextval('s')$$, 'SELECT lastval()',
    $$SELECT setval('s', 1), set_config('transaction_read_only', 'on', true), nextval('s')$$, 'DROP SEQUENCE s');
SELECT pg_temp.same('an identity column', 'CREATE TABLE i (id smallint GENERATED ALWAYS AS IDENTITY, note text)',
    'INSERT INTO i VALUES (77) RETURNING id', 'INSERT INTO i OVERRIDING USER VALUE VALUES (77) RETURNING id',
    'UPDATE i SET id = DEFAULT RETURNING id', 'ALTER TABLE i ALTER id RESTART 32767',
    'INSERT INTO i DEFAULT VALUES RETURNING id', 'INSERT INTO i DEFAULT VALUES RETURNING id',
    'ALTER TABLE i ALTER id TYPE bigint', 'INSERT INTO i DEFAULT VALUES RETURNING id',
    'CREATE TABLE twin (LIKE i INCLUDING ALL)', 'INSERT INTO twin DEFAULT VALUES RETURNING id', 'DROP TABLE i, twin');
SELECT matches((pg_temp.outcome($$SELECT idgen_private.identity('pg_class', NULL)$$)).state, '^(0A000|42883|42846)$',
    'SQL cannot make an identity draw');

CREATE TABLE served.mixed (id serial PRIMARY KEY);
SELECT unnest(ARRAY['INSERT INTO served.mixed DEFAULT VALUES',
    $$INSERT INTO served.mixed VALUES (nextval('served.mixed_id_seq'))$$]) FROM generate_series(1, 200) \gexec
SELECT is(max(id), 400, 'the default and nextval in turn leave no gap') FROM served.mixed;
SELECT cmp_ok(last_value, '>', 400::bigint, 'and both draw from batches') FROM served.mixed_id_seq;

REVOKE EXECUTE ON FUNCTION nextval FROM PUBLIC;
GRANT USAGE ON served.mixed_id_seq TO regress_clerk;
SELECT is(message, 'permission denied for function nextval', 'a right on the server''s function still counts')
FROM pg_temp.outcome($$SELECT nextval('served.mixed_id_seq')$$, 'regress_clerk');
GRANT EXECUTE ON FUNCTION nextval TO PUBLIC;

-- Which are served.
CREATE SEQUENCE served.cycling CYCLE;
CREATE SEQUENCE plain.borrowed;
CREATE TABLE plain.single (id serial, other serial);
CREATE TABLE served.borrowing (id bigint DEFAULT nextval('plain.borrowed'::text) * 10);
SELECT is(pg_temp.served(), 'served.mixed_id_seq', 'later sequences of an adopted schema, if they can be');
CALL idgen_adopt_schema('served');
SELECT idgen_adopt('plain.single', 'id', 'sequence'), idgen_adopt('served.mixed', 'id', 'serial');
SELECT is(pg_temp.served(), 'plain.borrowed plain.single_id_seq', 'those that its defaults name, and single ones');
ALTER SEQUENCE plain.single_id_seq RENAME TO renamed;
ALTER TABLE plain.single SET SCHEMA public;
ALTER SCHEMA served RENAME TO "Moved";
CREATE SEQUENCE "Moved".new;
SELECT is(pg_temp.served(), '"Moved".new plain.borrowed renamed', 'under whatever name they are given');
DELETE FROM idgen_private.served;
SELECT pg_temp.refuses('TRUNCATE idgen_private.served', '0A000', 'idgen''s own state');
SELECT is(pg_temp.served(), '"Moved".new plain.borrowed renamed', 'and after a tool has emptied every table');
CALL idgen_adopt_schema('Moved');
SELECT is(pg_temp.served(), '"Moved".mixed_id_seq "Moved".new plain.borrowed renamed', 'adopting again takes all');
CALL idgen_adopt_schema('Moved', 'serial');
SELECT is(pg_temp.served(), 'renamed', 'and one call gives them back');

SELECT is(concat_ws(' ', state, message), expected, statement) FROM (VALUES
    ($$CALL idgen_adopt_schema('Moved')$$, '42501 must be owner of schema "Moved"'),
    ($$SELECT idgen_private.serve('public', 'renamed', NULL)$$, '42501 must be owner of sequence public.renamed'),
    ($$CALL idgen_adopt_schema('idgen_private')$$, '3F000 schema "idgen_private" cannot be adopted')
) attempt(statement, expected), pg_temp.outcome(statement, 'regress_clerk');

CREATE VIEW report AS SELECT 1;
SELECT lives_ok('DROP VIEW idgen_status, report; DROP TABLE idgen_private.tag CASCADE; DROP SCHEMA idgen_private',
    'a tool can drop all that it does not know');
SELECT is(ARRAY[to_regclass('idgen_status'), to_regclass('idgen_private.tag'), to_regclass('report')]::text,
    '{idgen_status,idgen_private.tag,NULL}', 'and idgen''s objects stay');

-- The check.
CREATE SEQUENCE wide;
CREATE TABLE narrow (id smallint DEFAULT nextval('wide'::text), no smallint GENERATED ALWAYS AS IDENTITY);
GRANT INSERT ON narrow TO regress_clerk;
CALL idgen_adopt_schema('public');
SELECT is(pg_temp.findings(), '', 'adoption gives the check nothing to say');
SELECT setval('wide', 30000), setval('narrow_no_seq', 32767);
SELECT is(pg_temp.findings(), 'error sequence_near_end public.narrow_no_seq, warning sequence_near_end public.wide',
    'but for a key near the end of its sequence or its column');
SELECT idgen_adopt('narrow', 'id', 'sequence', widen => true),
    idgen_adopt('narrow', 'no', 'sequence', widen => true);
SELECT is(pg_temp.findings(), '', 'which widening mends');

ALTER DATABASE postgres RESET session_preload_libraries;
ALTER ROLE regress_clerk SET session_preload_libraries = auto_explain;
SELECT is(pg_temp.findings(), 'error not_served postgres, error not_served regress_clerk',
    'a database or a role whose sessions do not load the library');
SELECT fix FROM idgen_check() \gexec
ALTER ROLE regress_clerk SET session_preload_libraries = auto_explain, '$libdir/idgen';
SELECT is(pg_temp.findings(), '', 'and their remedies');

SELECT * FROM finish();
