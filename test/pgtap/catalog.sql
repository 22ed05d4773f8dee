-- Rules that hold for every object of the extension, whichever is added next.
BEGIN;
SELECT no_plan();

CREATE TEMP VIEW member AS
SELECT classid, objid FROM pg_depend
WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'idgen');
CREATE TEMP VIEW routine AS
SELECT p.*, p.oid::regprocedure AS signature, lanname,
    pronamespace = 'idgen_private'::regnamespace AS private
FROM pg_proc p JOIN pg_language l ON l.oid = prolang
JOIN member ON classid = 'pg_proc'::regclass AND objid = p.oid;
CREATE TEMP VIEW relation AS
SELECT c.*, relnamespace = 'idgen_private'::regnamespace AS private
FROM pg_class c JOIN member ON classid = 'pg_class'::regclass AND objid = c.oid;

SELECT cmp_ok(count(*), '>=', 16::bigint, 'the extension''s functions are found') FROM routine;
SELECT is_empty($$SELECT signature FROM routine
    WHERE NOT private AND obj_description(oid, 'pg_proc') IS NULL$$,
    'every function that users call has a comment');
SELECT is_empty($$SELECT relname FROM relation
    WHERE NOT private AND obj_description(oid, 'pg_class') IS NULL$$, 'every view has a comment');
SELECT is_empty($$SELECT signature FROM routine WHERE NOT private AND proname !~ '^idgen_'$$,
    'every public name has the prefix');
SELECT is_empty($$SELECT signature FROM routine WHERE pronamespace = 'pg_catalog'::regnamespace$$,
    'no function is created in pg_catalog for want of its schema''s name');
SELECT is_empty($$SELECT relname FROM relation WHERE NOT private AND relkind <> 'v'$$,
    'all state is in the private schema');
SELECT is_empty($$SELECT signature FROM routine
    WHERE lanname <> 'c' AND prosqlbody IS NULL
        AND NOT 'search_path=pg_catalog, pg_temp' = ANY (coalesce(proconfig, '{}'))$$,
    'every function in SQL is bound when created, or fixes its search_path');
SELECT is_empty($$SELECT signature FROM routine
    WHERE regexp_replace(prosrc, $re$--[^\n]*|'[^']*'$re$, '', 'g') ~ '\mpublic[.]idgen_'
        AND (prosecdef OR NOT has_function_privilege('public', oid, 'EXECUTE'))$$,
    'only what runs with its caller''s rights names the extension''s schema');
SELECT is_empty($$SELECT relname FROM relation WHERE private
    AND EXISTS (SELECT FROM aclexplode(relacl) WHERE grantee = 0)$$,
    'no private table or sequence is open to public');
SELECT is((SELECT (relocatable, trusted, superuser)::text FROM pg_available_extension_versions
           WHERE name = 'idgen' AND installed), '(f,f,t)', 'only superusers create the extension');

SELECT columns_are('idgen_status', ARRAY['node_id', 'node_source', 'layout', 'layout_ends_at',
    'ahead_by', 'clock_rollbacks', 'clock_jumps', 'lease_expires_at', 'coordinator_error',
    'timeline', 'margin_used', 'margin_overruns']);
SELECT columns_are('idgen_segments', ARRAY['tag', 'max_id', 'step', 'start', 'increment', 'max_step',
    'prefetch', 'max_value', 'shared_as', 'current_step', 'cached', 'ids_left', 'prefetches',
    'stalls', 'stall_time', 'last_error']);

SELECT is((SELECT pg_get_function_arguments(oid) FROM routine WHERE proname = name), arguments,
    name || ' keeps its arguments')
FROM (VALUES
    ('idgen_snowflake_for_shard', 'shard integer, shards integer'),
    ('idgen_segment', 'tag text'),
    ('idgen_currval', 'tag text'),
    ('idgen_create_segment', 'tag text, start bigint DEFAULT 1, increment integer DEFAULT 1, '
        'step integer DEFAULT 1000, max_step integer DEFAULT NULL::integer, '
        'prefetch real DEFAULT 0.2, max_value bigint DEFAULT ''9223372036854775807''::bigint, '
        'shared_as text DEFAULT NULL::text, if_not_exists boolean DEFAULT false'),
    ('idgen_advance_segment', 'tag text, past bigint'),
    ('idgen_drop_segment', 'tag text, if_exists boolean DEFAULT false'),
    ('idgen_grant_segment', 'tag text, grantee name'),
    ('idgen_revoke_segment', 'tag text, grantee name'),
    ('idgen_segment_reserve',
        'tag text, count integer, OUT first_id bigint, OUT last_id bigint, OUT increment integer'),
    ('idgen_advance_snowflake', 'past bigint')) frozen(name, arguments);

SELECT * FROM finish();
ROLLBACK;
