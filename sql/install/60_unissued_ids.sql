-- Finding IDs that a column holds and its generator has yet to issue, for idgen_check and idgen_resync.

CREATE FUNCTION idgen_private.stopped_batch(seq regclass, slot int, OUT first_id bigint, OUT last_id bigint)
    LANGUAGE c VOLATILE STRICT PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_stopped_batch';
COMMENT ON FUNCTION idgen_private.stopped_batch IS
    'what a clean stop left of a tag''s batch in slot 0 or 1, until the tag''s first draw';

-- Rows are read with the snapshot of this query, and the generators after it was taken, so rows that
-- arrive meanwhile raise no alarm.
CREATE FUNCTION idgen_private.unissued_values(layout text, full_scan boolean)
    RETURNS TABLE (tbl regclass, col name, tag text, top bigint, complete boolean)
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT f.tbl, f.col, f.tag, max(m.top), bool_and(m.complete)
    FROM idgen_private.fed_columns() f, LATERAL (
            -- Other servers' snowflakes may be 5 seconds ahead.
            SELECT 1::numeric + greatest(last_id, mark,
                    idgen_private.snowflake_floor(clock_timestamp() + interval '5 seconds', layout)),
                9223372036854775807, 0::bigint, 1
            FROM idgen_private.snowflake_state() WHERE f.generator = 'snowflake' AND layout IS NOT NULL
            UNION ALL
            -- Above its own batches, a shared tag's IDs are other servers' too.
            SELECT ids.low, ids.high, s.start, s.increment
            FROM idgen_private.segments s, LATERAL (
                SELECT greatest(s.max_id + 1::numeric, s.start), s.max_value WHERE s.shared_as IS NULL
                UNION ALL
                SELECT first_id, last_id FROM generate_series(0, 1) slot,
                    idgen_private.cached_batch(s.tag, slot)
                UNION ALL
                SELECT first_id, last_id FROM generate_series(0, 1) slot,
                    idgen_private.stopped_batch(idgen_private.tag_sequence(s.tag), slot)
            ) ids(low, high)
            WHERE s.tag = f.tag OFFSET 0
        ) u(low, high, start, increment),
        idgen_private.table_family(f.tbl) member,
        idgen_private.column_max(member, f.col, least(u.low, u.high)::bigint, u.high, u.start,
            u.increment, full_scan) m
    WHERE f.direct AND NOT f.inherited AND u.low <= u.high
    GROUP BY f.tbl, f.col, f.tag
$$;
COMMENT ON FUNCTION idgen_private.unissued_values IS
    'for each column, the largest value in it that its generator has yet to issue';

CREATE FUNCTION idgen_private.sequence_limit(seq regclass) RETURNS bigint
    LANGUAGE c VOLATILE STRICT PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_sequence_limit';
COMMENT ON FUNCTION idgen_private.sequence_limit IS
    'the largest value that a sequence has issued or reserved; it keeps no lock';

CREATE FUNCTION idgen_private.next_value(seq regclass) RETURNS bigint
    LANGUAGE c VOLATILE STRICT PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_next_value';
COMMENT ON FUNCTION idgen_private.next_value IS
    'the lowest value that idgen_nextval has yet to issue; NULL at the end, and where it is plain nextval';

-- As in unissued_values, the sequence is read after the snapshot for the rows was taken. Values that
-- are not in its own strides are other servers'.
CREATE FUNCTION idgen_private.unissued_sequence_values(full_scan boolean)
    RETURNS TABLE (tbl regclass, col name, seq regclass, top bigint, complete boolean)
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT f.tbl, f.col, f.seq, max(m.top), bool_and(m.complete)
    FROM idgen_private.fed_columns() f,
        LATERAL (SELECT seqincrement, seqmax, idgen_private.next_value(f.seq) AS low,
                CASE WHEN seqincrement <= 2147483647 THEN seqincrement ELSE 1 END::int AS stride
            FROM pg_sequence WHERE seqrelid = f.seq OFFSET 0) rules,
        idgen_private.table_family(f.tbl) member,
        idgen_private.column_max(member, f.col, low, seqmax, (low % stride + stride) % stride, stride,
            full_scan) m
    WHERE f.direct AND NOT f.inherited AND low IS NOT NULL
    GROUP BY f.tbl, f.col, f.seq
$$;
COMMENT ON FUNCTION idgen_private.unissued_sequence_values IS
    'for each column on idgen_nextval, the largest value in it that the sequence has yet to issue';

-- Anyone can name a counter in a default of their own. That must not get it moved or granted to them.
CREATE FUNCTION idgen_private.stranger_note(tbl regclass, counter regclass) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('the owner of %s, %s, may not draw from it; grant that first if the table is meant to '
        'use it', tbl, relowner::regrole)
    FROM pg_class WHERE oid = tbl AND NOT has_sequence_privilege(relowner, counter, 'USAGE, UPDATE')
        AND NOT pg_has_role(relowner, 'pg_database_owner', 'MEMBER')
$$;
COMMENT ON FUNCTION idgen_private.stranger_note IS
    'why a table has no say over a tag''s or another sequence, or NULL';

-- The next two judge a counter that is behind these columns, which are pairs. With no obstacle it may
-- be advanced unasked. With one, `advance` is the statement to run if the rows are the counter's own,
-- or NULL if it is never right, and `reached` is the last of the rows that do run on from it. Those are
-- looked for above its limit, and above the next value of its batches.
CREATE FUNCTION idgen_private.judge_tag(tag_name text, tables regclass[], columns name[], top bigint,
    OUT obstacle text, OUT advance text, OUT reached bigint)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    t record;
    ahead record;
BEGIN
    SELECT * INTO t FROM idgen_private.segments WHERE tag = tag_name;
    IF top >= t.start + (t.max_value - t.start) / t.increment * t.increment THEN
        obstacle := format('it has no ID above %s, so change the row or raise max_value', top);
        RETURN;
    END IF;
    advance := format('SELECT @extschema@.idgen_advance_segment(%L, %s)', tag_name, top);
    ahead := idgen_private.rows_ahead(tables, columns, greatest(t.max_id, t.start - 1), top, t.start, t.increment);
    IF NOT ahead.run_on THEN
        obstacle := idgen_private.hole_note(top, advance);
        reached := coalesce(ahead.reached, (idgen_private.rows_ahead(tables, columns,
            t.max_id - t.cached * t.increment, t.max_id, t.start, t.increment)).reached);
    END IF;
END
$$;
COMMENT ON FUNCTION idgen_private.judge_tag IS 'whether and how to advance a tag past its columns'' rows';

CREATE FUNCTION idgen_private.judge_sequence(seq regclass, tables regclass[], columns name[], top bigint,
    OUT obstacle text, OUT advance text, OUT reached bigint)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    rules pg_sequence := (SELECT s FROM pg_sequence s WHERE seqrelid = seq);
    reserved bigint := idgen_private.sequence_limit(seq);
    ahead record;
BEGIN
    IF top::numeric + rules.seqincrement > rules.seqmax THEN
        obstacle := format('it has no value above %s, so change the row or widen it', top);
        RETURN;
    END IF;
    advance := format('SELECT idgen_private.advance_sequence(%L, %s)', seq, top);
    ahead := idgen_private.rows_ahead(tables, columns, reserved, top, reserved, rules.seqincrement);
    IF NOT ahead.run_on THEN
        obstacle := idgen_private.hole_note(top, advance);
        reached := coalesce(ahead.reached, (idgen_private.rows_ahead(tables, columns,
            greatest(idgen_private.next_value(seq), 0) - 1, reserved, reserved, rules.seqincrement)).reached);
    END IF;
END
$$;
COMMENT ON FUNCTION idgen_private.judge_sequence IS 'whether and how to advance a sequence past its columns'' rows';

-- A row for each counter that is behind, with the column that is furthest ahead of it, and one for
-- each column that is ahead of the snowflakes. A row with no `top` is a column that was not searched.
CREATE FUNCTION idgen_private.counters_behind(layout text, full_scan boolean)
    RETURNS TABLE (label text, tag text, seq regclass, top bigint, obstacle text, advance text, reached bigint)
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    WITH searched AS MATERIALIZED (
        SELECT tbl, col, tag, NULL::regclass AS seq, top, complete
        FROM idgen_private.unissued_values(layout, full_scan)
        UNION ALL
        SELECT tbl, col, NULL, seq, top, complete FROM idgen_private.unissued_sequence_values(full_scan)
    ), behind AS MATERIALIZED (
        SELECT tag, seq, note, max(top) AS top, array_agg(tbl ORDER BY top DESC, tbl, col) AS tables,
            array_agg(col ORDER BY top DESC, tbl, col) AS columns
        FROM (SELECT * FROM searched WHERE top IS NOT NULL AND num_nonnulls(tag, seq) > 0
                AND NOT idgen_private.was_issued_since(tbl, tag, seq, top) OFFSET 0) counters,
            idgen_private.stranger_note(tbl, coalesce(seq, idgen_private.tag_sequence(tag))) note
        GROUP BY tag, seq, note
    )
    SELECT idgen_private.column_name(tables[1], columns[1]), tag, seq, top, verdict.*
    FROM behind, LATERAL (
        SELECT note, NULL, NULL::bigint WHERE note IS NOT NULL
        UNION ALL
        SELECT * FROM idgen_private.judge_tag(tag, tables, columns, top) WHERE note IS NULL AND tag IS NOT NULL
        UNION ALL
        SELECT * FROM idgen_private.judge_sequence(seq, tables, columns, top)
        WHERE note IS NULL AND seq IS NOT NULL) verdict
    UNION ALL
    SELECT idgen_private.column_name(tbl, col), NULL, NULL, top, NULL, NULL, NULL FROM searched
    WHERE top IS NOT NULL AND num_nonnulls(tag, seq) = 0
    UNION ALL
    SELECT idgen_private.column_name(tbl, col), NULL, NULL, NULL, NULL, NULL, NULL FROM searched WHERE NOT complete
$$;
COMMENT ON FUNCTION idgen_private.counters_behind IS 'the generators that have yet to issue what a column holds';

-- The mark is the whole server's, and puts the time in every later snowflake ahead. So it moves unasked
-- only by what a fast clock explains, or for an ID that this server's own node id could repeat.
CREATE FUNCTION idgen_private.is_believable(snowflake bigint, layout text) RETURNS boolean
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT CASE
        WHEN snowflake >= idgen_private.snowflake_floor(
            clock_timestamp() + current_setting('idgen.max_clock_jump')::interval, layout) THEN false
        WHEN snowflake < idgen_private.snowflake_floor(clock_timestamp() + interval '1 minute', layout) THEN true
        ELSE (idgen_private.snowflake_fields(snowflake, layout)).node_id
            IS NOT DISTINCT FROM (SELECT node_id FROM idgen_private.status()) END
$$;
COMMENT ON FUNCTION idgen_private.is_believable IS 'whether the mark may be moved to a column''s snowflake unasked';
