-- What the health check finds in the settings, and in what this server and its copies would issue.

CREATE FUNCTION idgen_private.failover_findings() RETURNS SETOF idgen_private.finding
LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    WITH here AS MATERIALIZED (SELECT * FROM idgen_private.failover_status())
    SELECT CASE WHEN margin_used > 1 AND (NOT waits OR margin_overruns > 0) THEN 'error' ELSE 'warning' END,
        CASE WHEN margin_used > 1 THEN 'standby_beyond_margin' ELSE 'standby_near_margin' END, slowest,
        format('%s is %s%% of its failover margin ahead of the slowest standby, and beyond 100%% %s; let '
            'the standby catch up, drop its slot if it is gone for good, or %s',
            CASE WHEN d.datname <> current_database() THEN format('a counter in database "%s"', d.datname)
                ELSE coalesce('series "' || series || '"', 'tag "' || tag || '"',
                    'sequence ' || worst_sequence::regclass) END,
            ceil(margin_used * 100),
            CASE WHEN waits AND margin_overruns = 0 THEN 'draws wait' ELSE 'a promotion could repeat IDs' END,
            CASE WHEN margin > 0 THEN 'raise or unset idgen.failover_margin, which a narrow counter''s room caps'
                WHEN series IS NOT NULL THEN 'widen its format, since the margin is a share of that'
                ELSE 'widen the counter and its columns, since the margin is a hundredth of its room' END), NULL
    FROM here JOIN pg_database d ON d.oid = worst_database
    LEFT JOIN LATERAL (
        SELECT t.tag, s.name FROM idgen_private.tag t LEFT JOIN idgen_private.series s USING (tag)
        WHERE d.datname = current_database() AND idgen_private.tag_sequence(t.tag) = worst_sequence
    ) worst (tag, series) ON true
    -- A large batch can take half the margin for an instant, which matters only if a standby is away.
    WHERE margin_used > 1 OR margin_used > 0.5 AND EXISTS (
        SELECT FROM pg_replication_slots WHERE slot_type = 'physical' AND NOT active)
    UNION ALL
    SELECT 'warning', 'inherited_counters', current_database()::text,
        format('%s, so its counters that are not shared %s; if their origin still runs and both issue IDs '
            'for good, interleave or share them; if it has stopped for good, say so with '
            'idgen_confirm_origin_stopped()', reason,
            CASE WHEN has_jumped THEN 'have jumped' ELSE 'will jump before their first ID' END), NULL
    FROM idgen_private.origin() WHERE reason IS NOT NULL
    UNION ALL
    SELECT 'warning', 'default_node_id', 'idgen.node_id',
        format('this database has %s, so it may be one of a fleet, and two servers draw the same node id '
            'once in %s; give each its own idgen.node_id, or set idgen.coordinator', sign,
            (2 ^ floor(log(2, greatest(node_id, 2))))::bigint), NULL
    FROM idgen_private.status(), idgen_private.snowflake_state(), coalesce(
        (SELECT 'an interleaved tag' FROM idgen_private.tag WHERE increment > 1 LIMIT 1),
        (SELECT 'a publication' FROM pg_publication LIMIT 1),
        (SELECT 'a subscription' FROM pg_subscription s JOIN pg_database d ON d.oid = subdbid
            WHERE datname = current_database() LIMIT 1),
        (SELECT 'a foreign server' FROM pg_foreign_server LIMIT 1)) sign
    WHERE node_source = 'random' AND sign IS NOT NULL AND mark > idgen_private.snowflake_floor(now() - interval '1 year', layout)
    UNION ALL
    -- The server takes the default in place of a value that it cannot read.
    SELECT 'error', 'invalid_setting', f.name,
        format('%s, in line %s of %s, so it has no effect',
            CASE WHEN s.name IS NULL THEN 'idgen has no such setting'
                WHEN s.vartype = 'enum' THEN
                    format('%L is not one of %s', f.setting, array_to_string(s.enumvals, ', '))
                WHEN s.vartype = 'bool' THEN format('%L is neither on nor off', f.setting)
                ELSE format('%L is not a plain number%s from %s to %s', f.setting, ' of ' || s.unit,
                    s.min_val, s.max_val) END, f.sourceline, f.sourcefile), NULL
    FROM (SELECT DISTINCT ON (lower(name)) * FROM here, pg_file_settings
        WHERE name ILIKE 'idgen.%' ORDER BY lower(name), seqno DESC) f
    LEFT JOIN pg_settings s ON s.name = lower(f.name)
    WHERE s.name IS NULL OR f.error IS NOT NULL
    UNION ALL
    SELECT 'warning', 'no_failover_margin', 'idgen.failover_margin',
        'the margin is 0, so a standby that is promoted while it lags repeats IDs', NULL
    FROM here WHERE margin = 0 AND slowest IS NOT NULL
        AND current_setting('synchronous_standby_names') = ''
    UNION ALL
    SELECT 'warning', 'shared_node_id', 'idgen.node_id',
        format('%s node id %s, so a promotion can repeat snowflakes; give every member one range, '
            'such as ''8-11''%s',
            CASE WHEN slowest IS NULL THEN 'this standby has its primary''s'
                ELSE 'standbys with this configuration would also have' END, s.node_id,
            CASE WHEN slowest IS NOT NULL THEN
                format(', or if each has an id of its own, write this one as ''%1$s-%1$s''', s.node_id) END),
        NULL
    FROM here, idgen_private.status() s, idgen_private.snowflake_state()
    WHERE s.lease_expires_at IS NULL AND s.node_source = 'setting' AND s.node_id IS NOT NULL
        AND CASE WHEN NOT pg_is_in_recovery() THEN node_ids = 0 AND slowest IS NOT NULL
            WHEN node_ids <= 1 AND mark <= idgen_private.snowflake_floor(timestamptz 'infinity', s.layout)
            THEN s.node_id = (idgen_private.snowflake_fields(mark, s.layout)).node_id END
$$;
COMMENT ON FUNCTION idgen_private.failover_findings IS 'the rows of idgen_check() about settings, standbys and copies';
