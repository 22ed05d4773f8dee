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
        WHERE tgparentid = 0 AND tgenabled <> 'D' AND oid = ANY (ARRAY(
                SELECT objid FROM pg_depend
                WHERE classid = 'pg_trigger'::regclass AND refclassid = 'pg_proc'::regclass AND refobjid = ANY (
                    ARRAY(SELECT oid FROM pg_proc WHERE proname = 'idgen_set_number'
                        AND pronamespace = (SELECT extnamespace FROM pg_extension WHERE extname = 'idgen')))))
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
                WHEN NOT granted THEN '; the table''s owner may not draw from the series' END),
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
