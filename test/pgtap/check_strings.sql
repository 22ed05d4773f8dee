-- A function's body is parsed when it is called, under its caller's standard_conforming_strings.
BEGIN;
\ir helpers.psql
SELECT no_plan();
SET LOCAL client_min_messages = error;

-- Comments, dollar quotes and E'' strings mean the same under both settings.
SELECT is_empty($query$
    SELECT p.oid::regprocedure, token[1] FROM pg_proc p JOIN pg_depend d ON d.objid = p.oid AND deptype = 'e',
        regexp_matches(prosrc, $re$(--[^\n]*|\$re\$[^\n]*\$re\$|\mE'(?:[^'\\]|\\.|'')*'|'(?:[^']|'')*')$re$, 'g') token
    WHERE d.refobjid = (SELECT oid FROM pg_extension WHERE extname = 'idgen') AND token[1] ~ $re$^'.*\\$re$
$query$, 'no function has a backslash in a plain string');

CREATE TABLE "back\slash (1" (id serial PRIMARY KEY, no serial);
CREATE FUNCTION find(wanted int) RETURNS bigint LANGUAGE sql AS $$SELECT id FROM "back\slash (1"$$;
SELECT set_config('standard_conforming_strings', 'off', true)
WHERE current_setting('server_version_num')::int < 190000; -- 19 refuses it
SET LOCAL backslash_quote = off;
SELECT is(array_agg(object), '{public.find(integer)}', 'a widening still finds a function by its text')
FROM idgen_adopt($$"back\slash (1"$$, 'id', 'segment', $$it's\$$, widen => true) WHERE action = 'review';
CALL idgen_adopt_schema('public');
INSERT INTO "back\slash (1" SELECT n, n FROM generate_series(1, 50) n;
SELECT is(array_agg((pg_temp.outcome(fix)).state), '{00000,00000}', 'the check''s fixes run')
FROM idgen_check() WHERE code ~ 'behind';
INSERT INTO "back\slash (1" DEFAULT VALUES;
SELECT is(ARRAY[max(id), max(no)], '{51,51}', 'and name the right counters') FROM "back\slash (1";

SELECT * FROM finish();
ROLLBACK;
