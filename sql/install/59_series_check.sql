-- Comparing series with the columns that they fill, for the health check and for idgen_resync.

CREATE FUNCTION idgen_private.series_call(expression pg_node_tree, OUT series text, OUT scope text)
    LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'idgen_pg_series_call';
COMMENT ON FUNCTION idgen_private.series_call IS
    'the constant arguments of a default that is a call of idgen_number, or NULLs';

-- The scope is NULL where a column or an expression gives it.
CREATE FUNCTION idgen_private.series_columns()
    RETURNS TABLE (series text, tbl regclass, col name, scope text, scope_column name)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH caller AS MATERIALIZED (
        SELECT classid, objid FROM pg_depend
        WHERE refclassid = 'pg_proc'::regclass AND refobjid = ANY (ARRAY(
            SELECT oid FROM pg_proc WHERE proname IN ('idgen_number', 'idgen_set_number')
                AND pronamespace = (SELECT extnamespace FROM pg_extension WHERE extname = 'idgen')))
    )
    SELECT c.series, adrelid::regclass,
        (SELECT attname FROM pg_attribute WHERE (attrelid, attnum) = (adrelid, adnum)), c.scope, NULL
    FROM pg_attrdef, idgen_private.series_call(adbin) c
    WHERE oid = ANY (ARRAY(SELECT objid FROM caller WHERE classid = 'pg_attrdef'::regclass))
        AND c.series IS NOT NULL
    UNION ALL
    SELECT c.series, attrelid::regclass, attname, c.scope, NULL
    FROM pg_type t CROSS JOIN idgen_private.series_call(typdefaultbin) c
    JOIN pg_depend ON (classid, refclassid, refobjid) = ('pg_class'::regclass, 'pg_type'::regclass, t.oid)
    JOIN pg_attribute ON (attrelid, attnum) = (objid, objsubid) AND NOT atthasdef
    WHERE t.oid = ANY (ARRAY(SELECT objid FROM caller WHERE classid = 'pg_type'::regclass))
        AND c.series IS NOT NULL AND (SELECT relkind IN ('r', 'p') FROM pg_class WHERE oid = attrelid)
    UNION ALL
    SELECT argument[2], tgrelid::regclass, argument[1],
        CASE WHEN coalesce(argument[3], '') = '' THEN '' END, nullif(argument[3], '')::name
    -- Each argument ends in a zero byte.
    FROM pg_trigger, LATERAL (SELECT ARRAY(
        SELECT convert_from(decode(hex[1], 'hex'), getdatabaseencoding())
        FROM regexp_matches(encode(tgargs, 'hex'), '((?:[^0].|0[^0])*)00', 'g') hex)) list(argument)
    WHERE oid = ANY (ARRAY(SELECT objid FROM caller WHERE classid = 'pg_trigger'::regclass))
        AND tgnargs >= 2 AND tgparentid = 0
$$;
COMMENT ON FUNCTION idgen_private.series_columns IS
    'the columns that a default, their domain''s default or idgen_set_number fills from a series';

CREATE FUNCTION idgen_private.series_rows(tbl regclass, col name, scope_column name, format text,
    full_scan boolean) RETURNS TABLE (scope text, period date, n bigint)
    LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'idgen_pg_series_rows';
COMMENT ON FUNCTION idgen_private.series_rows IS
    'the numbers of a format that a column holds; without full_scan, those at the table''s end';

-- A number is a danger if its counter has yet to issue it. A series that is not gapless never
-- returns to an earlier period, and one that is shared also meets other servers' numbers.
CREATE FUNCTION idgen_private.unissued_numbers(only_series text, full_scan boolean)
    RETURNS TABLE (series text, scope text, period date, top bigint, label text)
    LANGUAGE sql SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
    WITH source AS MATERIALIZED (
        SELECT DISTINCT s.name, s.format, f.col, f.scope, f.scope_column, member
        FROM idgen_private.series_columns() f JOIN idgen_private.series s ON s.name = f.series COLLATE "C",
            idgen_private.table_family(f.tbl) member
        WHERE EXISTS (SELECT FROM idgen_private.tag t WHERE t.tag = s.tag
                AND (s.name = only_series OR only_series IS NULL AND t.shared_as IS NULL))
            AND idgen_private.has_counter(s.tag)
    ), held AS MATERIALIZED (
        SELECT f.name, coalesce(r.scope, f.scope) COLLATE "C" AS scope, r.period, max(r.n) AS top,
            min(f.member::oid) AS tbl, min(f.col::text) AS col
        FROM source f,
            idgen_private.series_rows(f.member, f.col, coalesce(f.scope_column, ''), f.format, full_scan) r
        GROUP BY 1, 2, 3
    )
    SELECT h.name, h.scope, h.period, h.top, idgen_private.column_name(h.tbl, h.col::name)
    FROM held h JOIN idgen_private.series s USING (name)
    WHERE length(h.scope) <= 128 AND h.top >= s.start AND CASE
        WHEN s.gapless THEN NOT EXISTS (
            SELECT FROM idgen_private.series_counter c
            WHERE (c.series, c.scope, c.period) = (h.name, h.scope, h.period) AND c.last_value >= h.top
            OFFSET 0)
        ELSE h.scope = '' AND EXISTS (
            SELECT FROM idgen_private.series_position(h.name) p
            WHERE h.period = greatest(p.period, p.todays_period)
                AND (p.period, p.last_value) IS DISTINCT FROM (h.period, greatest(p.last_value, h.top)))
        END
$$;
COMMENT ON FUNCTION idgen_private.unissued_numbers IS
    'for each counter, the largest number that its columns hold and that it has yet to issue';

CREATE FUNCTION idgen_private.advance_series(name text, past bigint, scope text, on_date date)
    RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'idgen_pg_advance_series';
COMMENT ON FUNCTION idgen_private.advance_series IS 'idgen_advance_series';

CREATE FUNCTION idgen_private.resync_series(only_series text) RETURNS SETOF idgen_private.step
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET datestyle = iso
AS $$
DECLARE
    item record;
BEGIN
    FOR item IN SELECT series, scope, nullif(period, '-infinity') AS day, top
        FROM idgen_private.unissued_numbers(only_series, true) ORDER BY 1, 2, 3
    LOOP
        PERFORM idgen_private.advance_series(item.series, item.top, item.scope, item.day);
        RETURN NEXT (item.series::text COLLATE "default", 'advance'::text,
            format('SELECT @extschema@.idgen_advance_series(%L, %s, %L, %L)', item.series, item.top,
                item.scope, item.day));
    END LOOP;
END
$$;
COMMENT ON FUNCTION idgen_private.resync_series IS
    'moves the counters of one series, or of all, past the numbers that their columns hold';

CREATE FUNCTION idgen_private.series_findings(full_scan boolean)
    RETURNS TABLE (severity text, code text, object text, problem text, fix text)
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
    SELECT 'error', 'series_behind', series,
        format('%s holds numbers that the series has yet to issue, for %s of its counters', min(label),
            count(*)),
        'SELECT * FROM @extschema@.idgen_resync()'
    FROM idgen_private.unissued_numbers(NULL, full_scan) GROUP BY series
    UNION ALL
    SELECT 'warning', 'series_ahead', s.name,
        format('the series has reached %s, which is ahead of the clock, and its date never goes back; '
            'correct the clock, or if it was wrong before, drop the series and create it again', p.period),
        NULL
    FROM idgen_private.series s, idgen_private.series_position(s.name) p
    WHERE NOT s.gapless AND p.period > p.todays_period
$$;
COMMENT ON FUNCTION idgen_private.series_findings IS 'what idgen_check finds in the series';
