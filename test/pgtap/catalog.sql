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

-- Released views gain columns only at their end, and released functions neither change nor are overloaded.
SELECT is((SELECT string_agg(attname, ' ' ORDER BY attnum) FROM pg_attribute
        WHERE attrelid = name::regclass AND attnum > 0) COLLATE "default", columns, name || ' keeps its columns')
FROM (VALUES
    ('idgen_status', 'node_id node_source layout layout_ends_at ahead_by clock_rollbacks clock_jumps '
        'lease_expires_at coordinator_error timeline margin_used margin_overruns'),
    ('idgen_segments', 'tag max_id step start increment max_step prefetch max_value shared_as '
        'current_step cached ids_left prefetches stalls stall_time last_error'),
    ('idgen_sequences', 'sequence max_id current_step cached ids_left prefetches stalls stall_time last_error'),
    ('idgen_series', 'name format time_zone gapless start shared_as resets year_starts closed_before'),
    ('idgen_series_counters', 'series scope period last_value')) frozen(name, columns);

SELECT is((SELECT regexp_replace(pg_get_function_arguments(oid), '\mIN ', '', 'g') FROM routine
        WHERE proname = name), arguments, name || ' keeps its arguments')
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
    ('idgen_advance_snowflake', 'past bigint'),
    ('idgen_nextval', 'seq regclass'),
    ('idgen_lastval', ''),
    ('idgen_adopt', 'tbl regclass, col name, generator text DEFAULT ''snowflake''::text, '
        'tag text DEFAULT NULL::text, widen boolean DEFAULT false, dry_run boolean DEFAULT false'),
    ('idgen_adopt_schema', 'schema name, generator text DEFAULT ''sequence''::text, dry_run boolean DEFAULT false'),
    ('idgen_resync', ''),
    ('idgen_unshare_segment', 'tag text'),
    ('idgen_create_series', 'name text, format text DEFAULT ''{n}''::text, time_zone text DEFAULT ''UTC''::text, '
        'gapless boolean DEFAULT false, start bigint DEFAULT 1, shared_as text DEFAULT NULL::text, '
        'if_not_exists boolean DEFAULT false'),
    ('idgen_number', 'series text, scope text DEFAULT ''''::text, on_date date DEFAULT NULL::date'),
    ('idgen_advance_series',
        'name text, past bigint, scope text DEFAULT ''''::text, on_date date DEFAULT NULL::date'),
    ('idgen_drop_series', 'name text, if_exists boolean DEFAULT false'),
    ('idgen_alter_series', 'name text, format text DEFAULT NULL::text, year_starts integer DEFAULT NULL::integer, '
        'closed_before date DEFAULT NULL::date'),
    ('idgen_drop_series_scope', 'name text, scope text'),
    ('idgen_series_gaps', 'series text'),
    ('idgen_grant_series', 'name text, grantee name'),
    ('idgen_revoke_series', 'name text, grantee name'),
    ('idgen_ulid', ''),
    ('idgen_ulid_encode', 'id uuid'),
    ('idgen_ulid_decode', 'encoded text'),
    ('idgen_ulid_time', 'encoded text'),
    ('idgen_typeid', 'prefix text'),
    ('idgen_typeid_encode', 'prefix text, id uuid'),
    ('idgen_typeid_decode', 'encoded text, prefix text DEFAULT NULL::text'),
    ('idgen_try_decode', 'encoded text')) frozen(name, arguments);

SELECT * FROM finish();
ROLLBACK;
