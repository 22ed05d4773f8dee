-- Taking a tag out of a fleet, also when the coordinator is gone for good.

CREATE FUNCTION idgen_private.lock_segment(tag text) RETURNS text
LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_lock_segment';
COMMENT ON FUNCTION idgen_private.lock_segment IS
    'keeps out a tag''s draws until the transaction ends, and returns its shared_as';

CREATE FUNCTION idgen_private.counter_last(tag text) RETURNS bigint
LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_counter_last';
COMMENT ON FUNCTION idgen_private.counter_last IS
    'the last ID that a tag''s counter has given to any server, or -1';

CREATE FUNCTION idgen_private.watch_unshared(tag text) RETURNS void
LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_watch_unshared';
COMMENT ON FUNCTION idgen_private.watch_unshared IS
    'applies idgen.on_standby_lag to the standbys for which a tag is still shared';

CREATE FUNCTION @extschema@.idgen_unshare_segment(tag text) RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    counter text := idgen_private.lock_segment(tag);
    top bigint;
    item record;
BEGIN
    IF counter IS NULL THEN
        RAISE NOTICE 'tag "%" is not shared, skipping', tag;
        RETURN;
    END IF;

    PERFORM idgen_private.settle_counters();
    BEGIN
        top := idgen_private.counter_last(tag);
    EXCEPTION WHEN OTHERS THEN
        RAISE WARNING 'counter "%" could not be read: %', counter, SQLERRM
            USING DETAIL = 'The tag goes on above its own IDs and its columns'' rows. Other servers may '
                'have issued higher ones.',
            HINT = 'Before the next draw, pass their largest max_id to idgen_advance_segment().';
    END;
    FOR item IN SELECT idgen_private.columns_top(ARRAY[tbl], ARRAY[col]) AS top,
            idgen_private.stranger_note(tbl, idgen_private.tag_sequence(n.tag)) AS note
        FROM idgen_private.named_tags() n, unnest(n.tables, n.columns) pair(tbl, col)
        WHERE n.tag = idgen_unshare_segment.tag
    LOOP
        IF item.note IS NULL THEN
            top := greatest(top, item.top);
        ELSIF item.top > coalesce(top, -1) THEN
            RAISE WARNING 'tag "%" is not advanced past %: %', tag, item.top, item.note
                USING HINT = 'If that ID is in use, pass it to idgen_advance_segment() before the next draw.';
        END IF;
    END LOOP;

    UPDATE idgen_private.tag t SET shared_as = NULL WHERE t.tag = idgen_unshare_segment.tag;
    IF NOT FOUND THEN
        RAISE serialization_failure USING
            MESSAGE = format('tag "%s" was created after this transaction''s snapshot', tag),
            HINT = 'Run the transaction again.';
    END IF;
    PERFORM idgen_private.advance_segment(tag, coalesce(top, -1));
    PERFORM idgen_private.resync_series(s.name) FROM idgen_private.series s
    WHERE s.tag = idgen_unshare_segment.tag;
    PERFORM idgen_private.watch_unshared(tag);
    RAISE WARNING 'tag "%" no longer takes its IDs from counter "%"', tag, counter
        USING DETAIL = 'A server that still does, or that unshares too, will issue the same IDs as this one.',
        HINT = 'Stop the others, or give each a start and an increment of its own.';
END
$$;
COMMENT ON FUNCTION @extschema@.idgen_unshare_segment IS
    'makes a shared tag local, above all the IDs that it knows of';
CALL idgen_private.allow('manager', 'FUNCTION idgen_unshare_segment');
