-- Other sessions that still run 0.1.0's library would fail from here on. Linux shows a library
-- whose file has been replaced as deleted; on other systems this finds nothing.
DO $$
DECLARE
    process int;
    stale int[];
BEGIN
    PERFORM pg_stat_clear_snapshot();
    FOR process IN
        SELECT pid FROM pg_stat_activity
        WHERE datname = current_database() AND pid <> pg_backend_pid() ORDER BY pid
    LOOP
        BEGIN
            IF position('/idgen.so (deleted)' IN
                        pg_read_binary_file(format('/proc/%s/maps', process), 0, 10000000, true)) > 0
            THEN
                stale := stale || process;
            END IF;
        EXCEPTION WHEN internal_error OR insufficient_privilege THEN
            NULL; -- the process has just ended, or the system does not tell
        END;
    END LOOP;
    IF stale IS NOT NULL THEN
        RAISE object_in_use USING
            MESSAGE = 'other sessions of this database still run an earlier library of idgen',
            DETAIL = format('Their process IDs are %s%s.', array_to_string(stale[:20], ', '),
                            CASE WHEN cardinality(stale) > 20 THEN ' and more' END),
            HINT = 'Have them reconnect, or end them with pg_terminate_backend(). '
                   'Then run the update again.';
    END IF;
END
$$;
