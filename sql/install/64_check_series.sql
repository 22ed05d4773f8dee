-- What the health check finds in series, and in the columns that they fill.

CREATE FUNCTION idgen_private.series_findings(full_scan boolean) RETURNS SETOF idgen_private.finding
    LANGUAGE sql SET search_path = pg_catalog, pg_temp SET datestyle = iso
AS $$
    SELECT 'error', 'missing_series', left(f.series, 128),
        format('the series does not exist, but it is to fill %s; create it, or on a logical replica '
            'import the publisher''s state',
            string_agg(idgen_private.column_name(f.tbl, f.col), ', ' ORDER BY f.tbl::text, f.col)), NULL
    FROM idgen_private.series_columns() f
    WHERE NOT EXISTS (SELECT FROM idgen_private.series s WHERE s.name = f.series COLLATE "C")
    GROUP BY f.series
    UNION ALL
    SELECT 'error', 'missing_sequence', s.name,
        'the series has lost its counter and its grants; restore them, import a state with '
        'idgen_import_state, or drop the series and create it again', NULL
    FROM idgen_private.series s WHERE NOT EXISTS (SELECT FROM idgen_private.tag t WHERE t.tag = s.tag)
    UNION ALL
    SELECT CASE WHEN granted THEN 'error' ELSE 'warning' END, 'series_behind', series,
        format('%s holds numbers that the series has yet to issue, for %s of its counters%s', min(label),
            count(*), CASE
                WHEN early THEN format('; they are of future dates from %s on, so renumber those rows, or '
                    'drop the series and create it with start => %s', min(period), max(top) + 1::numeric)
                WHEN NOT granted THEN '; no role that inserts there may draw from the series' END),
        CASE WHEN granted AND NOT early THEN 'SELECT * FROM @extschema@.idgen_resync()' END
    FROM idgen_private.unissued_numbers(NULL, full_scan) GROUP BY series, granted, early
    UNION ALL
    SELECT 'warning', 'column_not_checked', label, problem, NULL FROM idgen_private.unreadable_numbers()
    UNION ALL
    SELECT 'warning', 'cannot_draw', s.name,
        format('role "%s" may insert into %s, but may not draw its numbers from the series', role,
            min(f.tbl::text)),
        format('SELECT @extschema@.idgen_grant_series(%L, %L)', s.name, role)
    FROM idgen_private.series_columns() f JOIN idgen_private.series s ON s.name = f.series COLLATE "C",
        idgen_private.tag_sequence(s.tag) counter, idgen_private.inserters(f.tbl, '{}') role
    WHERE counter IS NOT NULL AND NOT idgen_private.may_draw(role, counter, 'USAGE')
    GROUP BY s.name, role
    UNION ALL
    SELECT 'warning', 'series_ahead', s.name,
        format('the series has reached %s, which is ahead of the clock, and its date never goes back; '
            'correct the clock. If it was wrong before, wait for that date, or drop the series and create '
            'it with another format, or with a start above every number of today and of later dates',
            p.period),
        NULL
    FROM idgen_private.series s, idgen_private.series_position(s.name) p
    WHERE NOT s.gapless AND p.period > p.todays_period
$$;
COMMENT ON FUNCTION idgen_private.series_findings IS 'what idgen_check finds in the series';
