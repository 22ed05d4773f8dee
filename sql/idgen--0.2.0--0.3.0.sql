-- The changes to 0.2.0's objects that replacing them cannot make. The build puts them in front of
-- sql/install, to make the script that is installed. They also run on 0.1.0's objects.

-- An earlier library lacks this function, and ours fails in it while an earlier one has drawn.
DO $$
BEGIN
    CREATE FUNCTION idgen_private.require_restart() RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'idgen_pg_attach';
    PERFORM idgen_private.require_restart();
    DROP FUNCTION idgen_private.require_restart();
EXCEPTION WHEN undefined_function THEN
    RAISE object_not_in_prerequisite_state USING
        MESSAGE = 'this server still runs an earlier library of idgen',
        HINT = 'Restart the server, and run the update again.';
END
$$;

DROP FUNCTION IF EXISTS idgen_private.library_needed;
DROP FUNCTION IF EXISTS idgen_private.skip_due;
ALTER TABLE IF EXISTS idgen_private.skip_owed ADD counters int, ADD mark bigint, ADD layout bigint;

-- Dumps no longer set the mark's sequences. Only leaving the extension takes one off that list.
ALTER EXTENSION idgen DROP SEQUENCE idgen_private.snowflake_mark;
ALTER EXTENSION idgen ADD SEQUENCE idgen_private.snowflake_mark;
ALTER EXTENSION idgen DROP SEQUENCE idgen_private.snowflake_layout;
ALTER EXTENSION idgen ADD SEQUENCE idgen_private.snowflake_layout;

-- No column owns a tag's sequence any more. ALTER SEQUENCE would lock each, and wait for draws.
DELETE FROM pg_depend
WHERE classid = 'pg_class'::regclass AND deptype = 'a' AND refclassid = 'pg_class'::regclass
    AND refobjid = 'idgen_private.tag'::regclass AND objid IN (SELECT seqrelid FROM pg_sequence);

-- The database's owner may draw from every tag. Dumps must not take the grant for the extension's.
DO $$
DECLARE
    sequence regclass;
BEGIN
    FOR sequence IN
        SELECT oid FROM pg_class
        WHERE relnamespace = 'idgen_private'::regnamespace AND relkind = 'S' AND starts_with(relname, 'tag_')
    LOOP
        EXECUTE format('GRANT SELECT, USAGE ON SEQUENCE %s TO pg_database_owner', sequence);
        DELETE FROM pg_init_privs WHERE (objoid, classoid) = (sequence, 'pg_class'::regclass);
    END LOOP;
END
$$;

-- Helpers of adoption, the check and idgen_resync that are gone, or whose arguments or result have changed.
DO $$
DECLARE
    helper regprocedure;
BEGIN
    FOR helper IN SELECT oid FROM pg_catalog.pg_proc
        WHERE pronamespace = 'idgen_private'::pg_catalog.regnamespace AND proname IN (
            'column_top', 'currval_readers', 'generator_calls', 'kept_sequence', 'kept_sequence_steps',
            'release_identity', 'resync_sequences', 'sequence_findings', 'sequence_grants', 'sequence_steps',
            'stale_readers', 'tag_obstacle', 'unchecked_column',
            'unissued_sequence_values', 'warn_of_losses')
    LOOP
        EXECUTE pg_catalog.format('DROP FUNCTION %s', helper);
    END LOOP;
END
$$;

-- Series gain settings, and the functions that compare them with their columns gain results.
ALTER TABLE IF EXISTS idgen_private.series
    ADD year_starts     int     NOT NULL DEFAULT 1 CHECK (year_starts BETWEEN 1 AND 12),
    ADD closed_before   date,
    ADD earlier_formats text[]  NOT NULL DEFAULT '{}',
    ADD altered         timestamptz,
    ADD origin          text,
    ADD created         timestamptz,
    ADD imported        boolean NOT NULL DEFAULT false;

DROP FUNCTION IF EXISTS idgen_private.series_columns;
DROP FUNCTION IF EXISTS idgen_private.series_rows;
DROP FUNCTION IF EXISTS idgen_private.unissued_numbers;
DROP FUNCTION IF EXISTS idgen_private.unreadable_numbers;

-- It has gained an argument.
DROP FUNCTION IF EXISTS idgen_private.counter_faults(text, bigint, int, bigint, bigint);
