-- What the health check finds in series, and in the columns that they fill.

CREATE FUNCTION idgen_private.check_number_trigger(tbl regclass, trigger oid) RETURNS void
    LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'idgen_pg_check_number_trigger';
COMMENT ON FUNCTION idgen_private.check_number_trigger IS
    'fails, as an insert would, unless a trigger on idgen_set_number fits its table';

-- CREATE TRIGGER does not look at a function's arguments, and renaming a column does not change them.
CREATE FUNCTION idgen_private.number_trigger_findings() RETURNS SETOF idgen_private.finding
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    item record;
    hint text;
BEGIN
    FOR item IN SELECT oid, tgrelid::regclass AS tbl, tgname FROM pg_trigger
        WHERE tgparentid = 0 AND tgenabled <> 'D' AND oid = ANY ((SELECT idgen_private.series_callers('pg_trigger', NULL))::oid[])
            AND (SELECT proname = 'idgen_set_number' FROM pg_proc WHERE oid = tgfoid)
            AND NOT pg_is_other_temp_schema((SELECT relnamespace FROM pg_class WHERE oid = tgrelid))
    LOOP
        BEGIN
            PERFORM idgen_private.check_number_trigger(item.tbl, item.oid);
        EXCEPTION WHEN trigger_protocol_violated OR undefined_column OR wrong_object_type OR datatype_mismatch THEN
            GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
            RETURN NEXT ('error'::text, 'invalid_trigger'::text, item.tbl::text,
                format('trigger "%s" fails, because %s. %s', item.tgname, SQLERRM, hint) COLLATE "default", NULL::text);
        END;
    END LOOP;

    RETURN QUERY SELECT 'error', 'invalid_trigger', f.tbl::text,
        format('the trigger that fills "%s" takes a scope from "%s", but series "%s" is not gapless, so it '
            'takes none', f.col, f.scope_column, s.name) COLLATE "default", NULL
    FROM idgen_private.series_columns() f JOIN idgen_private.series s ON s.name = f.series COLLATE "C"
    WHERE f.scope_column IS NOT NULL AND NOT s.gapless;
END
$$;
COMMENT ON FUNCTION idgen_private.number_trigger_findings IS
    'what idgen_check finds in the triggers on idgen_set_number';

CREATE FUNCTION idgen_private.knows_zone(series text) RETURNS boolean
    LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'idgen_pg_knows_zone';
COMMENT ON FUNCTION idgen_private.knows_zone IS 'whether this server has the time zone of a series';

CREATE FUNCTION idgen_private.series_findings(full_scan boolean) RETURNS SETOF idgen_private.finding
    LANGUAGE sql SET search_path = pg_catalog, pg_temp SET datestyle = iso
AS $$
    -- The rows at a table's end can show that a series is behind, but not whether all run on from it.
    WITH seen AS MATERIALIZED (
        SELECT * FROM idgen_private.unissued_numbers(NULL, full_scan)
    ), unsure AS MATERIALIZED (
        SELECT DISTINCT series FROM seen WHERE NOT full_scan AND doubt IN ('holes', 'contested')
    ), behind AS (
        SELECT * FROM seen WHERE series NOT IN (TABLE unsure)
        UNION ALL
        SELECT u.* FROM unsure, idgen_private.unissued_numbers(unsure.series, true) u
    )
    SELECT 'error', 'missing_series', left(f.series, 128),
        format('the series does not exist, but it is to fill %s; create it, or on a logical replica '
            'import the publisher''s state',
            string_agg(idgen_private.column_name(f.tbl, f.col), ', ' ORDER BY f.tbl::text, f.col)), NULL
    FROM idgen_private.series_columns() f
    WHERE NOT EXISTS (SELECT FROM idgen_private.series s WHERE s.name = f.series COLLATE "C")
    GROUP BY f.series
    UNION ALL
    SELECT 'error', 'invalid_series', name,
        format('this server does not know the time zone "%s"; install or update its time zone data', time_zone), NULL
    FROM idgen_private.series WHERE NOT idgen_private.knows_zone(name)
    UNION ALL
    SELECT 'error', 'missing_sequence', s.name,
        'the series has lost its counter and its grants; restore them, import a state with '
        'idgen_import_state, or drop the series and create it again', NULL
    FROM idgen_private.series s WHERE NOT EXISTS (SELECT FROM idgen_private.tag t WHERE t.tag = s.tag)
    UNION ALL
    SELECT CASE WHEN doubt IN ('stranger', 'contested', 'conditional') THEN 'warning' ELSE 'error' END,
        'series_behind', series,
        format('%s holds numbers that the series has yet to issue, for %s of its counters%s', min(label),
            count(*), CASE
                WHEN doubt = 'early' THEN format('; they are of future dates from %s on, so renumber those rows, '
                    'or drop the series and create it with start => %s', min(period), max(top) + 1::numeric)
                WHEN doubt IS NOT NULL THEN format('; %s, so decide whether they are the series'' own. '
                    'idgen_resync() lists the advances to make if they are', idgen_private.explain_doubt(doubt)) END),
        CASE WHEN doubt IS NULL THEN 'SELECT * FROM @extschema@.idgen_resync()' END
    FROM behind GROUP BY series, doubt
    UNION ALL
    SELECT 'warning', 'series_gaps', series,
        format('no row holds %s of the numbers that it has issued; SELECT * FROM @extschema@.idgen_series_gaps(%L) '
            'lists them', sum(last_missing - first_missing + 1::numeric), series), NULL
    FROM (SELECT * FROM idgen_private.missing_numbers(NULL) WHERE full_scan OFFSET 0) m GROUP BY series
    UNION ALL
    SELECT 'warning', 'series_duplicates', series,
        format('several rows hold %s of its numbers, such as %s; correct those rows, and add a unique index', count(*),
            min(concat(n, ' of scope ' || quote_literal(nullif(scope, '')), ' in the period from ' || period))), NULL
    FROM (SELECT * FROM idgen_private.repeated_numbers() WHERE full_scan OFFSET 0) r GROUP BY series
    UNION ALL
    SELECT 'warning', 'column_not_checked', label,
        format('the table has had rows, and series "%s" has issued nothing. Its numbers cannot be read '
            'from the column, so advance it past any that are in use with idgen_advance_series', series), NULL
    FROM idgen_private.unreadable_numbers(NULL) WHERE NOT has_issued
    UNION ALL
    -- A grant on a gapless series reaches every scope, and anyone can name a series in a table of their own.
    SELECT 'warning', 'cannot_draw', s.name,
        format('role "%s" may insert into %s, but may not draw its numbers from the series%s', role,
            min(f.tbl::text), CASE WHEN s.gapless OR NOT bool_or(is_owners) THEN
                format('. If it should, from any counter, run %s', grant_sql) END),
        CASE WHEN NOT s.gapless AND bool_or(is_owners) THEN grant_sql END
    FROM idgen_private.series_columns() f JOIN idgen_private.series s ON s.name = f.series COLLATE "C",
        idgen_private.tag_sequence(s.tag) counter,
        LATERAL (SELECT idgen_private.stranger_note(f.tbl, counter) IS NULL) owner(is_owners),
        idgen_private.inserters(f.tbl, '{}') role,
        format('SELECT @extschema@.idgen_grant_series(%L, %L)', s.name, role) grant_sql
    WHERE counter IS NOT NULL AND NOT (f.by_trigger AND is_owners)
        AND NOT idgen_private.may_draw(role, counter, 'USAGE') AND NOT pg_has_role(role, 'pg_database_owner', 'USAGE')
    GROUP BY s.name, role, grant_sql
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
