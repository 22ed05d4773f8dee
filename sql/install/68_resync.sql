-- idgen_resync: moving every generator past the rows of the columns that it fills.

-- It reads every table that a generator fills, as the health check does, so it has the extension owner's
-- rights. The one step that it leaves to its caller is the mark's, which needs a superuser.
CREATE FUNCTION idgen_private.resync_steps() RETURNS SETOF idgen_private.step
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
    SET jit = off SET enable_seqscan = off SET quote_all_identifiers = off
AS $$
DECLARE
    layout text := (SELECT s.layout FROM idgen_private.status() s);
    item record;
BEGIN
    PERFORM idgen_private.settle_counters();
    FOR item IN SELECT * FROM idgen_private.named_tags() ORDER BY tag LOOP
        CONTINUE WHEN idgen_private.has_counter(item.tag)
            AND EXISTS (SELECT FROM idgen_private.tag WHERE tag = item.tag);
        RETURN QUERY SELECT *
            FROM idgen_private.rebuild_tag(item.tag, item.tables, item.columns, item.unreadable);
    END LOOP;

    FOR item IN SELECT tag, seq, max(top) AS top, obstacle, advance, coalesce(tag, seq::text) AS name,
            CASE WHEN obstacle IS NULL THEN max(top) ELSE max(reached) END AS past
        FROM idgen_private.counters_behind(layout, true) GROUP BY tag, seq, obstacle, advance
        ORDER BY seq IS NOT NULL, name, obstacle
    LOOP
        IF item.name IS NULL AND idgen_private.is_believable(item.top, layout) THEN
            RETURN NEXT ('snowflakes'::text, 'advance mark'::text,
                format('SELECT @extschema@.idgen_advance_snowflake(%s)', item.top));
        ELSIF item.name IS NULL THEN
            RETURN NEXT idgen_private.review('snowflakes', format('a column holds %s, which is too far '
                'ahead of the clock to be taken for this server''s; see idgen_check()', item.top));
        ELSIF item.tag IS NOT NULL AND NOT idgen_private.has_counter(item.tag) THEN
            CONTINUE;
        ELSIF item.past IS NOT NULL AND item.tag IS NOT NULL THEN
            PERFORM idgen_private.advance_segment(item.tag, item.past);
            RETURN NEXT (item.name, 'advance'::text,
                format('SELECT @extschema@.idgen_advance_segment(%L, %s)', item.tag, item.past));
        ELSIF item.past IS NOT NULL THEN
            PERFORM idgen_private.advance_sequence(item.seq, item.past);
            RETURN NEXT (item.name, 'advance'::text,
                format('SELECT idgen_private.advance_sequence(%L, %s)', item.seq, item.past));
        END IF;
        IF item.obstacle IS NOT NULL THEN
            RETURN NEXT idgen_private.decision(item.name, item.obstacle, item.advance);
        END IF;
    END LOOP;
    RETURN QUERY SELECT * FROM idgen_private.resync_series(NULL);
    RETURN QUERY SELECT * FROM idgen_private.resync_cluster();
END
$$;
COMMENT ON FUNCTION idgen_private.resync_steps IS 'the work of idgen_resync, but for the mark';
CALL idgen_private.allow('manager', 'FUNCTION idgen_private.resync_steps');

CREATE FUNCTION @extschema@.idgen_resync() RETURNS TABLE (object text, action text, sql text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    FOR object, action, sql IN SELECT * FROM idgen_private.resync_steps() LOOP
        IF action = 'advance mark' AND (SELECT rolsuper FROM pg_roles WHERE rolname = current_user) THEN
            action := 'advance';
            EXECUTE sql;
        ELSIF action = 'advance mark' THEN
            SELECT * INTO object, action, sql
            FROM idgen_private.review(object, format('a superuser must run %s', sql));
        END IF;
        RETURN NEXT;
    END LOOP;
END
$$;
COMMENT ON FUNCTION @extschema@.idgen_resync IS
    'completes the tags that defaults name, moves each generator past its rows, and returns the steps';
CALL idgen_private.allow('manager', 'FUNCTION idgen_resync');
