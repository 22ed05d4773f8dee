-- Comparing series with the columns that they fill: numbers that a series has yet to issue, for
-- idgen_check and idgen_resync, and numbers that no row holds.

CREATE FUNCTION idgen_private.series_call(expression pg_node_tree,
    OUT series text, OUT scope text, OUT direct boolean)
    LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'idgen_pg_series_call';
COMMENT ON FUNCTION idgen_private.series_call IS
    'the constant arguments of idgen_number in a default, and whether its result is stored as it is';

CREATE FUNCTION idgen_private.series_callers(catalog regclass, only_series text) RETURNS oid[]
    LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'idgen_pg_series_callers';
COMMENT ON FUNCTION idgen_private.series_callers IS
    'the rows of pg_attrdef, pg_type or pg_trigger that draw from any series, or that are near one that does from this';

-- The scope is NULL where a column or an expression gives it. For one series, the result also has the
-- other series' columns in the same tables.
CREATE FUNCTION idgen_private.series_columns(only_series text DEFAULT NULL)
    RETURNS TABLE (series text, tbl regclass, col name, scope text, scope_column name, direct boolean,
        by_trigger boolean, conditional boolean)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off
AS $$
    SELECT c.series, adrelid::regclass,
        (SELECT attname FROM pg_attribute WHERE (attrelid, attnum) = (adrelid, adnum)), c.scope, NULL::name,
        c.direct, false, false
    FROM pg_attrdef, idgen_private.series_call(adbin) c
    WHERE oid = ANY ((SELECT idgen_private.series_callers('pg_attrdef', only_series))::oid[])
        AND c.series IS NOT NULL
    UNION ALL
    SELECT c.series, attrelid::regclass, attname, c.scope, NULL, c.direct, false, false
    FROM pg_type t CROSS JOIN idgen_private.series_call(typdefaultbin) c
    JOIN pg_depend ON (classid, refclassid, refobjid) = ('pg_class'::regclass, 'pg_type'::regclass, t.oid)
    JOIN pg_attribute ON (attrelid, attnum) = (objid, objsubid) AND NOT atthasdef
    WHERE t.oid = ANY ((SELECT idgen_private.series_callers('pg_type', only_series))::oid[])
        AND c.series IS NOT NULL AND (SELECT relkind IN ('r', 'p') FROM pg_class WHERE oid = attrelid)
    UNION ALL
    SELECT argument[2], tgrelid::regclass, argument[1],
        CASE WHEN coalesce(argument[3], '') = '' THEN '' END, nullif(argument[3], '')::name, true, true,
        tgqual IS NOT NULL
    -- Each argument ends in a zero byte.
    FROM pg_trigger, LATERAL (SELECT ARRAY(
        SELECT convert_from(decode(hex[1], 'hex'), getdatabaseencoding())
        FROM regexp_matches(encode(tgargs, 'hex'), '((?:[^0].|0[^0])*)00', 'g') hex)) list(argument)
    WHERE oid = ANY ((SELECT idgen_private.series_callers('pg_trigger', only_series))::oid[])
        AND tgnargs >= 2 AND tgparentid = 0 AND (SELECT proname = 'idgen_set_number' FROM pg_proc WHERE oid = tgfoid)
$$;
COMMENT ON FUNCTION idgen_private.series_columns IS
    'the columns that a default, their domain''s default or idgen_set_number fills from a series';

CREATE FUNCTION idgen_private.series_rows(tbl regclass, col name, scope_column name, formats text[],
    year_starts int, full_scan boolean) RETURNS TABLE (scope text, period date, n bigint, place bigint)
    LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'idgen_pg_series_rows';
COMMENT ON FUNCTION idgen_private.series_rows IS
    'the numbers of some formats that a column holds; without full_scan, those at the table''s end';

-- `granted` is false for a table whose owner may not draw from the series. `conditional` is true if a
-- trigger numbers only some of the rows, and `contested` if another series fills the column too.
CREATE FUNCTION idgen_private.series_sources(only_series text)
    RETURNS TABLE (series text, member regclass, col name, scope text, scope_column name, formats text[],
        year_starts int, granted boolean, conditional boolean, contested boolean)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off SET enable_nestloop = on
AS $$
    WITH filled AS MATERIALIZED (
        SELECT f.*, member FROM idgen_private.series_columns(only_series) f, idgen_private.table_family(f.tbl) member
        WHERE f.direct
    ), wanted AS MATERIALIZED (
        SELECT * FROM (
            SELECT *, min(series) OVER same <> max(series) OVER same AS contested,
                bool_or(series = only_series COLLATE "C") OVER same AS is_near
            FROM filled WINDOW same AS (PARTITION BY member, col)) f
        WHERE only_series IS NULL OR is_near
    )
    SELECT s.name, member, col, f.scope, f.scope_column, s.format || s.earlier_formats, s.year_starts,
        bool_or(idgen_private.stranger_note(f.tbl, idgen_private.tag_sequence(s.tag)) IS NULL),
        bool_and(conditional), contested
    FROM wanted f JOIN idgen_private.series s ON s.name = f.series COLLATE "C"
    GROUP BY s.name, member, col, f.scope, f.scope_column, contested
$$;
COMMENT ON FUNCTION idgen_private.series_sources IS
    'each table whose numbers can be read for a series; for one series, with those that share its columns';

CREATE FUNCTION idgen_private.series_number(name text, id bigint, OUT period date, OUT n bigint)
    LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'idgen_pg_series_number';
COMMENT ON FUNCTION idgen_private.series_number IS 'the period and the number that an ID of a series'' tag stands for';

-- A series that is not gapless has reserved more numbers than it has issued.
CREATE FUNCTION idgen_private.series_progress(s idgen_private.series, OUT period date, OUT issued bigint)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    -- Read before the batches: one that is reserved in between is then above it.
    place record := idgen_private.series_position(s.name);
    next_id bigint := (
        SELECT min(least(cached.first_id, stopped.first_id)) FROM generate_series(0, 1) slot,
            idgen_private.cached_batch(s.tag, slot) cached,
            idgen_private.stopped_batch(idgen_private.tag_sequence(s.tag), slot) stopped);
BEGIN
    period := greatest(place.period, place.todays_period);
    issued := CASE WHEN place.period = period THEN least(place.last_value, (
        SELECT next.n - 1 FROM idgen_private.series_number(s.name, next_id) next
        WHERE next.period = place.period)) END;
END
$$;
COMMENT ON FUNCTION idgen_private.series_progress IS
    'the period of the next number of a series that is not gapless, and the last one issued in it';

-- A series that is not gapless never returns to an earlier period, so numbers of those are left out. A
-- shared series is searched only if it is named, since its columns also hold other servers' numbers.
--
-- `doubt` is NULL if the rows prove that an advance to `top` is right. Otherwise it is the reason:
--   early        the number is of a future period, and an advance would move the series' date there
--   stranger     the table's owner may not draw from the series
--   contested    another series on the same column could have given the number
--   conditional  a gapless series numbers only some of the table's rows
--   holes        the rows do not run on from the counter, so the advance would leave a gap
CREATE FUNCTION idgen_private.unissued_numbers(only_series text, full_scan boolean)
    RETURNS TABLE (series text, scope text, period date, top bigint, label text, doubt text)
    LANGUAGE sql SET search_path = pg_catalog, pg_temp SET jit = off
    SET enable_seqscan = off SET enable_nestloop = off
AS $$
    WITH source AS MATERIALIZED (
        SELECT f.*, (s.s).start, (s.s).gapless, is_wanted, p.period AS current, p.issued,
            idgen_private.column_name(f.member, f.col) AS label
        FROM idgen_private.series_sources(only_series) f, LATERAL (
            SELECT s, coalesce(s.name = only_series,
                (SELECT t.shared_as IS NULL FROM idgen_private.tag t WHERE t.tag = s.tag))
            FROM idgen_private.series s
            WHERE s.name = f.series COLLATE "C" AND idgen_private.has_counter(s.tag) OFFSET 0) s(s, is_wanted)
        LEFT JOIN LATERAL (SELECT * FROM idgen_private.series_progress(s.s) WHERE NOT (s.s).gapless OFFSET 0) p ON true
        WHERE is_wanted OR f.contested
    ), claim AS MATERIALIZED (
        SELECT * FROM (
            SELECT f.series COLLATE "C", coalesce(r.scope, f.scope) COLLATE "C" AS scope, r.period, r.n, f.member,
                f.col, r.place, f.label, f.granted, f.gapless, f.conditional, f.contested, f.is_wanted,
                r.period > f.current AS early, CASE
                    WHEN f.gapless THEN greatest(f.start - 1, (
                        SELECT idgen_private.last_counted(c.series, c.scope, c.period, c.last_value)
                        FROM idgen_private.series_counter c
                        WHERE (c.series, c.scope, c.period)
                            = (f.series COLLATE "C", coalesce(r.scope, f.scope) COLLATE "C", r.period)))
                    WHEN r.period < f.current OR coalesce(r.scope, f.scope) <> '' THEN r.n
                    ELSE greatest(f.start - 1, CASE WHEN r.period = f.current THEN f.issued END) END AS issued
            FROM source f, idgen_private.series_rows(f.member, f.col, coalesce(f.scope_column, ''), f.formats,
                f.year_starts, full_scan) r OFFSET 0) r
        WHERE length(scope) <= 128 AND (n > issued OR contested)
    ), unissued AS (
        -- A number is accounted for if each row that holds it has another counter that issued it.
        SELECT c.series, c.scope, c.period, c.n, c.granted, c.gapless, c.issued, c.early, min(c.label) AS label,
            bool_and(c.conditional) AS conditional, count(o.series) > 0 AS contested
        FROM claim c LEFT JOIN claim o
            ON o.contested AND (o.member, o.col, o.place) = (c.member, c.col, c.place) AND o.series <> c.series
        WHERE c.n > c.issued AND c.is_wanted
        GROUP BY 1, 2, 3, 4, 5, 6, 7, 8
        HAVING count(o.series) = 0 OR count(DISTINCT (c.member, c.col, c.place))
            > count(DISTINCT (o.series, o.scope)) FILTER (WHERE o.n <= o.issued)
    )
    SELECT u.series, u.scope, u.period, max(n), (array_agg(label ORDER BY n DESC))[1], CASE
        WHEN early THEN 'early'
        WHEN NOT granted THEN 'stranger'
        WHEN bool_or(contested) THEN 'contested'
        WHEN gapless AND bool_or(conditional) THEN 'conditional'
        WHEN max(n) - issued::numeric - count(*) > CASE WHEN gapless THEN 0 ELSE 100 + count(*) / 100 END
            THEN 'holes' END
    FROM unissued u
    GROUP BY u.series, u.scope, u.period, early, granted, gapless, issued
$$;
COMMENT ON FUNCTION idgen_private.unissued_numbers IS
    'for each counter, the largest number that its columns hold and that it has yet to issue';

CREATE FUNCTION idgen_private.explain_doubt(doubt text) RETURNS text
    LANGUAGE sql IMMUTABLE
RETURN CASE doubt
    WHEN 'stranger' THEN 'the table''s owner may not draw from the series'
    WHEN 'contested' THEN 'another series fills the same column'
    WHEN 'conditional' THEN 'the trigger numbers only some of the table''s rows'
    WHEN 'holes' THEN 'the rows do not run on from the counter' END;
COMMENT ON FUNCTION idgen_private.explain_doubt IS 'why a series is not advanced unasked';

-- A column cannot be read if its default changes the number, or takes the scope from an expression.
CREATE FUNCTION idgen_private.unreadable_numbers(only_series text)
    RETURNS TABLE (series text, label text, has_issued boolean)
    LANGUAGE sql SET search_path = pg_catalog, pg_temp SET enable_nestloop = on
AS $$
    SELECT s.name, idgen_private.column_name(f.tbl, f.col),
        EXISTS (SELECT FROM idgen_private.series_counter c WHERE c.series = s.name OFFSET 0)
            OR (SELECT last_value IS NOT NULL FROM idgen_private.series_position(s.name))
    FROM idgen_private.series_columns(only_series) f JOIN idgen_private.series s ON s.name = f.series COLLATE "C"
    WHERE s.name = coalesce(only_series, s.name)
        AND (NOT f.direct OR f.scope IS NULL AND f.scope_column IS NULL
            AND NOT idgen_private.format_has_scope(s.format))
        AND EXISTS (SELECT FROM idgen_private.table_family(f.tbl) member WHERE pg_relation_size(member) > 0)
$$;
COMMENT ON FUNCTION idgen_private.unreadable_numbers IS
    'the columns that may hold numbers of a series, and cannot be compared with it';

-- The tables of roles that may not draw count only where there are no others, so that nobody can hide
-- a gap with a table of their own. Each counter gets a last row, one past its end.
CREATE FUNCTION idgen_private.missing_numbers(only_series text)
    RETURNS TABLE (series text, scope text, period date, first_missing bigint, last_missing bigint)
    LANGUAGE sql SET search_path = pg_catalog, pg_temp SET jit = off
    SET enable_seqscan = off SET enable_nestloop = off
AS $$
    WITH source AS MATERIALIZED (
        SELECT * FROM (
            SELECT f.*, s.start, bool_or(f.granted) OVER (PARTITION BY s.name) AS has_granted
            FROM idgen_private.series_sources(only_series) f
            JOIN idgen_private.series s ON s.name = f.series COLLATE "C"
            WHERE s.gapless AND s.name = coalesce(only_series, s.name)
                AND s.name NOT IN (SELECT series COLLATE "C" FROM idgen_private.unreadable_numbers(only_series))) f
        WHERE granted OR NOT has_granted
    ), counter AS MATERIALIZED (
        SELECT c.series, c.scope, c.period, f.start, f.format, f.year_starts,
            idgen_private.last_counted(c.series, c.scope, c.period, c.last_value) AS last_value
        FROM idgen_private.series_counter c
        JOIN (SELECT DISTINCT series, start, formats[1] AS format, year_starts FROM source) f
            ON c.series = f.series COLLATE "C"
    ), held AS (
        SELECT f.series COLLATE "C", coalesce(r.scope, f.scope) COLLATE "C" AS scope, r.period, r.n - 1 AS below,
            false AS is_end
        FROM source f, idgen_private.series_rows(f.member, f.col, coalesce(f.scope_column, ''), f.formats,
            f.year_starts, true) r
        WHERE r.n >= f.start
        UNION ALL
        SELECT series, scope, period, last_value, true FROM counter
    ), hole AS MATERIALIZED (
        SELECT * FROM (
            SELECT *, lag(below) OVER (PARTITION BY series, scope, period ORDER BY below, is_end) AS previous
            FROM held) h
        WHERE previous IS NULL OR below - 1 > previous
    )
    SELECT series, scope, idgen_private.first_day(format, year_starts, period), coalesce(previous + 2, start), below
    FROM hole JOIN counter USING (series, scope, period)
    WHERE below <= last_value AND below >= start
$$;
COMMENT ON FUNCTION idgen_private.missing_numbers IS
    'the numbers that gapless series have issued, and that none of their columns holds';

-- A column that several series or several triggers' scopes fill is left out, since its rows would count
-- for each. So are the tables of roles that may not draw, as above.
CREATE FUNCTION idgen_private.repeated_numbers() RETURNS TABLE (series text, scope text, period date, n bigint)
    LANGUAGE sql SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
    WITH source AS MATERIALIZED (
        SELECT * FROM (
            SELECT f.*, bool_or(f.granted) OVER (PARTITION BY s.name) AS has_granted,
                count(*) OVER (PARTITION BY f.member, f.col) AS fillers
            FROM idgen_private.series_sources(NULL) f JOIN idgen_private.series s ON s.name = f.series COLLATE "C"
            WHERE s.gapless) f
        WHERE (granted OR NOT has_granted) AND fillers = 1 AND NOT contested
    ), repeated AS MATERIALIZED (
        SELECT f.series COLLATE "C", coalesce(r.scope, f.scope) COLLATE "C" AS scope, r.period, r.n,
            min(f.formats[1]) AS format, min(f.year_starts) AS year_starts
        FROM source f, idgen_private.series_rows(f.member, f.col, coalesce(f.scope_column, ''), f.formats,
            f.year_starts, true) r
        GROUP BY 1, 2, 3, 4 HAVING count(*) > 1
    )
    SELECT series, scope, idgen_private.first_day(format, year_starts, period), n FROM repeated WHERE scope IS NOT NULL
$$;
COMMENT ON FUNCTION idgen_private.repeated_numbers IS 'the numbers of gapless series that more than one row holds';

CREATE FUNCTION idgen_private.is_gapless(series text) RETURNS boolean
    LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'idgen_pg_is_gapless';
COMMENT ON FUNCTION idgen_private.is_gapless IS 'whether a series is gapless; fails if there is none';

CREATE FUNCTION @extschema@.idgen_series_gaps(series text)
    RETURNS TABLE (scope text, period date, first_missing bigint, last_missing bigint)
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
#variable_conflict use_variable
DECLARE
    unreadable text;
BEGIN
    IF NOT idgen_private.is_gapless(series) THEN
        RAISE wrong_object_type USING MESSAGE = format('series "%s" is not gapless', series),
            HINT = 'Such a series leaves gaps by design. For one that does not, pass gapless => true.';
    END IF;
    unreadable := (SELECT min(u.label) FROM idgen_private.unreadable_numbers(series) u);
    IF unreadable IS NOT NULL OR NOT EXISTS (SELECT FROM idgen_private.series_sources(series)) THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('the numbers of series "%s" cannot be read from %s', series,
                coalesce(unreadable, 'any column')),
            HINT = 'Fill the column with the trigger idgen_set_number.';
    END IF;
    RETURN QUERY SELECT m.scope, m.period, m.first_missing, m.last_missing
    FROM idgen_private.missing_numbers(series) m ORDER BY m.scope COLLATE "C", 2, 3;
END
$$;
COMMENT ON FUNCTION @extschema@.idgen_series_gaps IS
    'the numbers that a gapless series has issued, and that no row holds';
CALL idgen_private.allow('monitor', 'FUNCTION idgen_series_gaps');
