-- The health check. Monitors match on the codes, so they never change.

CREATE TYPE idgen_private.finding AS (severity text, code text, object text, problem text, fix text);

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
    SELECT CASE WHEN layout_ends_at <= clock_timestamp() THEN 'error' ELSE 'warning' END,
        'layout_near_end', 'idgen.layout',
        format('layout "%s" issues no snowflakes from %s on', layout, layout_ends_at), NULL
    FROM idgen_private.status() WHERE layout_ends_at < clock_timestamp() + interval '2 years'
    UNION ALL
    SELECT finding.*
    FROM idgen_private.status(), idgen_private.snowflake_state(), greatest(last_id, mark) top,
        idgen_private.snowflake_floor(timestamptz 'infinity', layout) final_id,
        idgen_private.snowflake_layout marks,
        -- A tool that copies sequences may have added a margin to the fingerprint.
        LATERAL (SELECT marks.last_value > 4294967295
            AND marks.last_value - idgen_private.layout_fingerprint(layout) NOT BETWEEN 0 AND 4294967295)
            other(layout_made_it),
        LATERAL (SELECT coalesce(
            mark > final_id / 2 + idgen_private.snowflake_floor(clock_timestamp(), layout) / 2
            AND idgen_private.snowflake_time(least(mark, final_id), layout) - interval '1 minute'
                > idgen_private.snowflake_time(least(coalesce(last_id, 0), final_id), layout), false))
            far(is_too_far),
        LATERAL (
            SELECT 'error', 'mark_too_far', 'snowflakes',
                format('this database''s mark, %s, is past half of the time that the layout has left, so '
                    'it issues no snowflakes; the hint of idgen_snowflake() says what to do', mark), NULL
            WHERE is_too_far AND NOT layout_made_it
            UNION ALL
            SELECT 'error', 'layout_behind', 'idgen.layout',
                format('layout "%s" would give snowflakes below those of the layout before it, '
                    'so it gives none; set idgen.layout back', layout), NULL
            WHERE layout_made_it
            UNION ALL
            SELECT 'warning', 'clock_behind_mark', 'snowflakes',
                format('snowflakes have reached %s, ahead of the clock; correct the clock, or if it '
                    'was wrong before and is right now, see idgen_reset_snowflake',
                    idgen_private.snowflake_time(least(top, final_id), layout)), NULL
            WHERE NOT layout_made_it AND NOT is_too_far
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
        'the tag has lost its sequence; restore it or import a state with idgen_import_state. Failing '
        'that, idgen_resync() starts it above the rows of the columns whose default names it', NULL
    FROM idgen_private.tag t WHERE NOT idgen_private.has_counter(t.tag)
    UNION ALL
    SELECT CASE WHEN s.ids_left = 0 THEN 'error' ELSE 'warning' END, 'tag_near_end', s.tag,
        format('the tag has %s IDs left up to its max_value of %s; widen its columns, then raise '
            'that with idgen_alter_segment', s.ids_left, s.max_value), NULL
    FROM idgen_private.segments s
    WHERE CASE WHEN s.ids_left::numeric * s.increment < (s.max_value - s.start + 1::numeric) / 5
        THEN idgen_private.has_counter(s.tag) END AND NOT starts_with(s.tag, 'idgen_series:')
    UNION ALL
    SELECT 'warning', 'frequent_stalls', s.tag,
        format('%s calls have waited for a batch, for %s in all, while %s batches came in time%s',
            s.stalls, s.stall_time, s.prefetches, '; the last prefetch failed: ' || s.last_error),
        CASE WHEN larger.step > s.step THEN
            format('SELECT @extschema@.idgen_alter_segment(%L, step => %s, max_step => %s)', s.tag,
                larger.step, greatest(s.max_step, larger.step)) END
    FROM idgen_private.segments s,
        -- The finding stays until a restart, so running its fix again and again must stop somewhere.
        LATERAL (SELECT least(greatest(s.step, s.current_step) * 10::bigint, greatest(s.max_step, 1000000)))
            larger(step)
    WHERE s.prefetch < 1 AND s.stalls >= 20 AND s.stalls > s.prefetches / 10
        AND NOT starts_with(s.tag, 'idgen_series:')
$$;
COMMENT ON FUNCTION idgen_private.tag_findings() IS 'what idgen_check finds in the tags';

CREATE FUNCTION idgen_private.default_text(tbl regclass, number smallint) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
    AS 'SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = tbl AND adnum = number';
COMMENT ON FUNCTION idgen_private.default_text IS 'a column''s own default, or NULL';

-- This is never a fix: it stops the table's users for as long as it takes, and can change its values.
CREATE FUNCTION idgen_private.widening_note(statement text) RETURNS text
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
    AS $$SELECT 'when the table can be locked and rewritten, run ' || statement$$;
COMMENT ON FUNCTION idgen_private.widening_note IS 'what to do about a column that is too narrow';

-- Here and below, the layout is NULL if its setting is malformed.
CREATE FUNCTION idgen_private.default_findings(layout text)
    RETURNS SETOF idgen_private.finding
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    WITH fed AS (SELECT * FROM idgen_private.fed_columns() WHERE generator <> 'served')
    SELECT 'error', 'missing_tag', t.tag,
        format('the tag does not exist, but the default of %s names it%s', t.labels, '; ' || obstacle),
        CASE WHEN obstacle IS NULL THEN 'SELECT * FROM @extschema@.idgen_resync()' END
    FROM (SELECT * FROM idgen_private.named_tags() n
            WHERE NOT EXISTS (SELECT FROM idgen_private.tag WHERE tag = n.tag OFFSET 0) OFFSET 0) t,
        idgen_private.rebuilding_obstacle(t.tag, t.tables, t.columns, t.unreadable) obstacle
    UNION ALL
    SELECT DISTINCT ON (n.label)
        CASE WHEN f.tag IS NULL OR s.max_id >= n.id_limit THEN 'error' ELSE 'warning' END,
        'column_too_narrow', n.label,
        format('type %s holds IDs up to %s, and %s up to %s; %s', n.type, n.id_limit,
            coalesce('tag "' || f.tag || '" goes', 'snowflakes go'), needed,
            idgen_private.widening_note(n.widen_sql)), NULL
    FROM fed f
    LEFT JOIN LATERAL (SELECT * FROM idgen_private.segments WHERE tag = f.tag OFFSET 0) s ON true,
        LATERAL (SELECT CASE f.generator WHEN 'segment' THEN s.max_value
            WHEN 'snowflake' THEN idgen_private.snowflake_floor(timestamptz 'infinity', layout) END)
            generator(needed),
        idgen_private.narrow_columns(f.tbl, f.col, needed) n
    WHERE f.direct AND NOT f.inherited
    UNION ALL
    SELECT 'warning', 'partition_default', idgen_private.column_name(i.inhrelid, child.attname),
        format('rows inserted into the partition get %s, and those inserted into %s get %s',
            coalesce(own, 'no default'), i.inhparent::regclass, coalesce(parents, 'no default')),
        -- A default of its own may be meant, and may be all that keeps its rows from the parent's IDs.
        CASE WHEN own IS NULL AND child.attidentity = '' THEN
            format('ALTER TABLE ONLY %s ALTER COLUMN %I SET DEFAULT %s', i.inhrelid::regclass, child.attname,
                parents) END
    FROM (
        SELECT DISTINCT inhrelid, inhparent, col FROM fed, LATERAL (
            SELECT * FROM pg_inherits WHERE inhparent = tbl
            UNION ALL
            SELECT * FROM pg_inherits WHERE inhrelid = tbl OFFSET 0) link
    ) i,
        LATERAL (SELECT attname, attidentity, idgen_private.default_text(i.inhrelid, attnum) FROM pg_attribute
            WHERE attrelid = i.inhrelid AND attname = i.col OFFSET 0) child(attname, attidentity, own),
        LATERAL (SELECT idgen_private.default_text(i.inhparent, attnum) FROM pg_attribute
            WHERE attrelid = i.inhparent AND attname = i.col OFFSET 0) parent(parents)
    WHERE own IS DISTINCT FROM parents
$$;
COMMENT ON FUNCTION idgen_private.default_findings(text) IS
    'what idgen_check finds in columns'' defaults and types';

CREATE FUNCTION idgen_private.value_findings(layout text, full_scan boolean)
    RETURNS SETOF idgen_private.finding
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    WITH behind AS MATERIALIZED (SELECT * FROM idgen_private.counters_behind(layout, full_scan))
    SELECT 'error', kind || '_behind', coalesce(tag, seq::text),
        format('%s holds %s, which the %s has yet to issue%s', label, top, kind, '; ' || obstacle),
        CASE WHEN obstacle IS NULL AND tag IS NOT NULL THEN advance
            WHEN obstacle IS NULL OR reached IS NOT NULL THEN 'SELECT * FROM @extschema@.idgen_resync()' END
    FROM behind, LATERAL (SELECT CASE WHEN tag IS NULL THEN 'sequence' ELSE 'tag' END) counter(kind)
    WHERE num_nonnulls(tag, seq) > 0
    UNION ALL
    SELECT 'error', 'mark_behind', label,
        format('the column holds %s, which is above this server''s snowflakes; if another layout '
            'made it, set idgen.layout, and if not, a superuser can run '
            'SELECT @extschema@.idgen_advance_snowflake(%1$s)', top),
        CASE WHEN idgen_private.is_believable(top, layout)
            THEN format('SELECT @extschema@.idgen_advance_snowflake(%s)', top) END
    FROM behind WHERE top IS NOT NULL AND num_nonnulls(tag, seq) = 0
    UNION ALL
    SELECT 'warning', 'column_not_checked', label,
        'the table is large and no index finds the column''s largest ID, so it was not compared '
        'with its generator', 'SELECT * FROM @extschema@.idgen_check_full()'
    FROM behind WHERE top IS NULL
$$;
COMMENT ON FUNCTION idgen_private.value_findings(text, boolean) IS
    'what idgen_check finds in the IDs that columns hold';

CREATE FUNCTION idgen_private.findings(full_scan boolean) RETURNS SETOF idgen_private.finding
    LANGUAGE sql SET search_path = pg_catalog, pg_temp SET jit = off SET enable_seqscan = off
AS $$
    SELECT finding.* FROM idgen_private.status(), LATERAL (
        SELECT * FROM idgen_private.server_findings()
        UNION ALL SELECT * FROM idgen_private.tag_findings()
        UNION ALL SELECT * FROM idgen_private.default_findings(layout)
        UNION ALL SELECT * FROM idgen_private.value_findings(layout, full_scan)
        UNION ALL SELECT * FROM idgen_private.sequence_findings()
        UNION ALL SELECT * FROM idgen_private.serving_findings()
        UNION ALL SELECT * FROM idgen_private.privilege_findings()
        UNION ALL SELECT * FROM idgen_private.series_findings(full_scan)
        UNION ALL SELECT * FROM idgen_private.number_trigger_findings()
        UNION ALL SELECT * FROM idgen_private.backup_findings()
        UNION ALL SELECT * FROM idgen_private.failover_findings()
        UNION ALL SELECT * FROM idgen_private.subscription_findings()
        UNION ALL SELECT * FROM idgen_private.fleet_findings()
    ) finding
    WHERE coalesce(idgen_private.citus_group(), 0) = 0
    UNION ALL SELECT * FROM idgen_private.cluster_findings(full_scan)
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
