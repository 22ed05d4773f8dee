-- The health check. Monitors match on the codes, so they never change.

CREATE TYPE idgen_private.finding AS (severity text, code text, object text, problem text, fix text);

CREATE FUNCTION idgen_private.tag_sequence(tag text) RETURNS regclass
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
    RETURN to_regclass(format('idgen_private.%I', idgen_private.sequence_name(tag)));
COMMENT ON FUNCTION idgen_private.tag_sequence(text) IS 'a tag''s sequence, or NULL if it is missing';

CREATE FUNCTION idgen_private.layout_fingerprint(layout text) RETURNS bigint
    LANGUAGE c IMMUTABLE STRICT AS 'MODULE_PATHNAME', 'idgen_pg_layout_fingerprint';
COMMENT ON FUNCTION idgen_private.layout_fingerprint(text) IS
    'what is stored beside a mark that is set under this layout';

CREATE FUNCTION idgen_private.server_findings() RETURNS SETOF idgen_private.finding
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT 'error', 'invalid_setting', 'snowflakes', problem, NULL
    FROM idgen_private.snowflake_state() WHERE problem IS NOT NULL
    UNION ALL
    SELECT 'warning', 'default_node_id', 'idgen.node_id',
        'the node id is unset, so a second server with these settings would issue the same '
        'snowflakes; give each server its own idgen.node_id, or set idgen.coordinator', NULL
    FROM idgen_private.status() WHERE node_source = 'default' AND node_id IS NOT NULL
    UNION ALL
    SELECT CASE WHEN layout_ends_at <= clock_timestamp() THEN 'error' ELSE 'warning' END,
        'layout_near_end', 'idgen.layout',
        format('layout "%s" issues no snowflakes from %s on', layout, layout_ends_at), NULL
    FROM idgen_private.status() WHERE layout_ends_at < clock_timestamp() + interval '2 years'
    UNION ALL
    SELECT finding.*
    FROM idgen_private.status(), idgen_private.snowflake_state(), greatest(last_id, mark) top,
        idgen_private.snowflake_layout marks,
        LATERAL (SELECT marks.last_value NOT IN (0, idgen_private.layout_fingerprint(layout)))
            other(layout_made_it),
        LATERAL (
            SELECT 'error', 'layout_behind', 'idgen.layout',
                format('layout "%s" would give snowflakes below those of the layout before it, '
                    'so it gives none; set idgen.layout back', layout), NULL
            WHERE layout_made_it
            UNION ALL
            SELECT 'warning', 'clock_behind_mark', 'snowflakes',
                format('snowflakes have reached %s, ahead of the clock; correct the clock, or if it '
                    'was wrong before and is right now, see idgen_reset_snowflake',
                    idgen_private.snowflake_time(
                        least(top, idgen_private.snowflake_floor(timestamptz 'infinity', layout)), layout)), NULL
            WHERE NOT layout_made_it
        ) finding
    -- A restart explains 5 seconds, and a burst idgen.max_drift.
    WHERE top > idgen_private.snowflake_floor(clock_timestamp() + interval '5 seconds'
        + current_setting('idgen.max_drift')::interval, layout)
$$;
COMMENT ON FUNCTION idgen_private.server_findings() IS
    'what idgen_check finds in the settings and the clock';

CREATE FUNCTION idgen_private.tag_findings() RETURNS SETOF idgen_private.finding
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT 'error', 'missing_sequence', t.tag,
        'the tag has lost its sequence; restore it, import a state with idgen_import_state, or drop '
        'the tag and create it above every ID in use', NULL
    FROM idgen_private.tag t WHERE idgen_private.tag_sequence(t.tag) IS NULL
    UNION ALL
    SELECT CASE WHEN s.ids_left = 0 THEN 'error' ELSE 'warning' END, 'tag_near_end', s.tag,
        format('the tag has %s IDs left up to its max_value of %s; widen its columns, then raise '
            'that with idgen_alter_segment', s.ids_left, s.max_value), NULL
    FROM idgen_private.segments s
    WHERE s.ids_left::numeric * s.increment < (s.max_value - s.start + 1::numeric) / 5
    UNION ALL
    SELECT 'warning', 'frequent_stalls', s.tag,
        format('%s calls have waited for a batch, for %s in all, while %s batches came in time%s',
            s.stalls, s.stall_time, s.prefetches, '; the last prefetch failed: ' || s.last_error),
        format('SELECT @extschema@.idgen_alter_segment(%L, step => %s, max_step => %s)', s.tag,
            larger.step, greatest(s.max_step, larger.step))
    FROM idgen_private.segments s,
        LATERAL (SELECT least(greatest(s.step, s.current_step) * 10::bigint, 1000000000)) larger(step)
    WHERE s.prefetch < 1 AND s.stalls >= 20 AND s.stalls > s.prefetches / 10
$$;
COMMENT ON FUNCTION idgen_private.tag_findings() IS 'what idgen_check finds in the tags';

-- Here and below, the layout is NULL if its setting is malformed.
CREATE FUNCTION idgen_private.default_findings(layout text)
    RETURNS SETOF idgen_private.finding
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    WITH fed AS (SELECT * FROM idgen_private.fed_columns())
    SELECT 'error', 'missing_tag', f.tag,
        format('the tag does not exist, but the default of %s names it; on a logical replica, import '
            'the publisher''s state instead of creating it',
            string_agg(idgen_private.column_name(f.tbl, f.col), ', ' ORDER BY f.tbl::text, f.col)),
        CASE WHEN bool_and(f.direct) AND idgen_private.tag_sequence(f.tag) IS NULL
            AND NOT EXISTS (SELECT FROM pg_subscription_rel) THEN
            format('SELECT @extschema@.idgen_create_segment(%L, start => greatest(0, %s) + 1)', f.tag,
                string_agg(format('(SELECT max(%I)::bigint FROM %s)', f.col, f.tbl), ', '))
        END
    FROM fed f
    WHERE NOT f.inherited AND f.tag IS NOT NULL
        AND NOT EXISTS (SELECT FROM idgen_private.tag t WHERE t.tag = f.tag)
    GROUP BY f.tag
    UNION ALL
    SELECT DISTINCT ON (n.label)
        CASE WHEN f.tag IS NULL OR s.max_id >= n.id_limit THEN 'error' ELSE 'warning' END,
        'column_too_narrow', n.label,
        format('type %s holds IDs up to %s, and %s up to %s', n.type, n.id_limit,
            coalesce('tag "' || f.tag || '" goes', 'snowflakes go'), needed), n.widen_sql
    FROM fed f
    LEFT JOIN idgen_private.segments s ON s.tag = f.tag,
        LATERAL (SELECT CASE f.generator WHEN 'segment' THEN s.max_value
            ELSE idgen_private.snowflake_floor(timestamptz 'infinity', layout) END) generator(needed),
        idgen_private.narrow_columns(f.tbl, f.col, needed) n
    WHERE f.direct AND NOT f.inherited
    UNION ALL
    SELECT 'warning', 'partition_default', idgen_private.column_name(i.inhrelid, child.attname),
        format('rows inserted into the partition get %s, and those inserted into %s get %s',
            coalesce(own, 'no default'), i.inhparent::regclass, coalesce(parents, 'no default')),
        format('ALTER TABLE %s ALTER COLUMN %I %s', i.inhrelid::regclass, child.attname,
            coalesce('SET DEFAULT ' || parents, 'DROP DEFAULT'))
    FROM (
        SELECT inhrelid, inhparent, col FROM fed JOIN pg_inherits ON inhparent = tbl
        UNION
        SELECT inhrelid, inhparent, col FROM fed JOIN pg_inherits ON inhrelid = tbl
    ) i
    JOIN pg_attribute child ON (child.attrelid, child.attname) = (i.inhrelid, i.col)
    JOIN pg_attribute parent ON (parent.attrelid, parent.attname) = (i.inhparent, i.col)
    LEFT JOIN pg_attrdef c ON (c.adrelid, c.adnum) = (child.attrelid, child.attnum)
    LEFT JOIN pg_attrdef p ON (p.adrelid, p.adnum) = (parent.attrelid, parent.attnum),
        pg_get_expr(c.adbin, c.adrelid) own, pg_get_expr(p.adbin, p.adrelid) parents
    WHERE own IS DISTINCT FROM parents
$$;
COMMENT ON FUNCTION idgen_private.default_findings(text) IS
    'what idgen_check finds in columns'' defaults and types';

-- A value is a danger if its generator has yet to issue it. Rows are read with the snapshot of this
-- query, and the generators after it was taken, so rows that arrive meanwhile raise no alarm.
CREATE FUNCTION idgen_private.value_findings(layout text, full_scan boolean)
    RETURNS SETOF idgen_private.finding
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    WITH unissued(generator, tag, low, high, start, increment) AS MATERIALIZED (
        -- Other servers' snowflakes may be 5 seconds ahead.
        SELECT 'snowflake', NULL, 1::numeric + greatest(last_id, mark,
                idgen_private.snowflake_floor(clock_timestamp() + interval '5 seconds', layout)),
            9223372036854775807, 0::bigint, 1
        FROM idgen_private.snowflake_state() WHERE layout IS NOT NULL
        UNION ALL
        -- Above its own batches, a shared tag's IDs are other servers' too.
        SELECT 'segment', s.tag, ids.low, ids.high, s.start, s.increment
        FROM idgen_private.segments s, LATERAL (
            SELECT greatest(s.max_id + 1::numeric, s.start), s.max_value WHERE s.shared_as IS NULL
            UNION ALL
            SELECT first_id, last_id FROM generate_series(0, 1) slot,
                idgen_private.cached_batch(s.tag, slot)
        ) ids(low, high)
    ), searched AS (
        SELECT f.tbl, f.col, f.tag, max(m.top) AS top, bool_and(m.complete) AS complete
        FROM idgen_private.fed_columns() f
        JOIN unissued u ON u.generator = f.generator AND u.tag IS NOT DISTINCT FROM f.tag,
            idgen_private.table_family(f.tbl) member,
            idgen_private.column_max(member, f.col, least(u.low, u.high)::bigint, u.high, u.start,
                u.increment, full_scan) m
        WHERE f.direct AND NOT f.inherited AND u.low <= u.high
        GROUP BY f.tbl, f.col, f.tag
    )
    SELECT 'error', 'tag_behind', tag,
        format('%s holds %s, which the tag has yet to issue', idgen_private.column_name(tbl, col), top),
        format('SELECT @extschema@.idgen_advance_segment(%L, %s)', tag, top)
    FROM searched WHERE top IS NOT NULL AND tag IS NOT NULL
    UNION ALL
    SELECT 'error', 'mark_behind', idgen_private.column_name(tbl, col),
        format('the column holds %s, which is above this server''s snowflakes; if another layout '
            'made it, set idgen.layout instead of advancing', top),
        format('SELECT @extschema@.idgen_advance_snowflake(%s)', top)
    FROM searched WHERE top IS NOT NULL AND tag IS NULL
    UNION ALL
    SELECT 'warning', 'column_not_checked', idgen_private.column_name(tbl, col),
        'the table is large and no index finds the column''s largest ID, so it was not compared '
        'with its generator', 'SELECT * FROM @extschema@.idgen_check_full()'
    FROM searched WHERE NOT complete
$$;
COMMENT ON FUNCTION idgen_private.value_findings(text, boolean) IS
    'what idgen_check finds in the IDs that columns hold';

CREATE FUNCTION idgen_private.findings(full_scan boolean) RETURNS SETOF idgen_private.finding
    LANGUAGE sql SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
    SELECT finding.* FROM idgen_private.status(), LATERAL (
        SELECT * FROM idgen_private.server_findings()
        UNION ALL SELECT * FROM idgen_private.tag_findings()
        UNION ALL SELECT * FROM idgen_private.default_findings(layout)
        UNION ALL SELECT * FROM idgen_private.value_findings(layout, full_scan)
        UNION ALL SELECT * FROM idgen_private.fleet_findings()
    ) finding
    ORDER BY 1, 2, 3, 4
$$;
COMMENT ON FUNCTION idgen_private.findings(boolean) IS 'the rows of idgen_check, errors first';

CREATE FUNCTION @extschema@.idgen_check()
    RETURNS TABLE (severity text, code text, object text, problem text, fix text)
    LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
    AS 'SELECT * FROM idgen_private.findings(full_scan => false)';
COMMENT ON FUNCTION @extschema@.idgen_check() IS
    'what could repeat IDs or stop them, and how to mend it';
CALL idgen_private.allow('monitor', 'FUNCTION idgen_check()');

CREATE FUNCTION @extschema@.idgen_check_full()
    RETURNS TABLE (severity text, code text, object text, problem text, fix text)
    LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
    AS 'SELECT * FROM idgen_private.findings(full_scan => true)';
COMMENT ON FUNCTION @extschema@.idgen_check_full() IS
    'idgen_check, also scanning large tables that lack an index';
CALL idgen_private.allow('monitor', 'FUNCTION idgen_check_full()');
