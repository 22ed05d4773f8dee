-- Finding numbers that a column holds and its series has yet to issue, for idgen_check and idgen_resync.

CREATE FUNCTION idgen_private.series_call(expression pg_node_tree,
    OUT series text, OUT scope text, OUT direct boolean)
    LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'idgen_pg_series_call';
COMMENT ON FUNCTION idgen_private.series_call IS
    'the constant arguments of idgen_number in a default, and whether its result is stored as it is';

-- The scope is NULL where a column or an expression gives it.
CREATE FUNCTION idgen_private.series_columns()
    RETURNS TABLE (series text, tbl regclass, col name, scope text, scope_column name, direct boolean)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH caller AS MATERIALIZED (
        SELECT classid, objid FROM pg_depend
        WHERE refclassid = 'pg_proc'::regclass AND refobjid = ANY (ARRAY(
            SELECT oid FROM pg_proc WHERE proname IN ('idgen_number', 'idgen_set_number')
                AND pronamespace = (SELECT extnamespace FROM pg_extension WHERE extname = 'idgen')))
    )
    SELECT c.series, adrelid::regclass,
        (SELECT attname FROM pg_attribute WHERE (attrelid, attnum) = (adrelid, adnum)), c.scope, NULL::name,
        c.direct
    FROM pg_attrdef, idgen_private.series_call(adbin) c
    WHERE oid = ANY (ARRAY(SELECT objid FROM caller WHERE classid = 'pg_attrdef'::regclass))
        AND c.series IS NOT NULL
    UNION ALL
    SELECT c.series, attrelid::regclass, attname, c.scope, NULL, c.direct
    FROM pg_type t CROSS JOIN idgen_private.series_call(typdefaultbin) c
    JOIN pg_depend ON (classid, refclassid, refobjid) = ('pg_class'::regclass, 'pg_type'::regclass, t.oid)
    JOIN pg_attribute ON (attrelid, attnum) = (objid, objsubid) AND NOT atthasdef
    WHERE t.oid = ANY (ARRAY(SELECT objid FROM caller WHERE classid = 'pg_type'::regclass))
        AND c.series IS NOT NULL AND (SELECT relkind IN ('r', 'p') FROM pg_class WHERE oid = attrelid)
    UNION ALL
    SELECT argument[2], tgrelid::regclass, argument[1],
        CASE WHEN coalesce(argument[3], '') = '' THEN '' END, nullif(argument[3], '')::name, true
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

-- A series that is not gapless never returns to an earlier period, so numbers of those are left out.
-- Advancing it past a number of a future period would move its date there, so such a number is marked
-- `early` instead. A shared series is searched only if it is named, since its columns also hold other
-- servers' numbers.
CREATE FUNCTION idgen_private.unissued_numbers(only_series text, full_scan boolean)
    RETURNS TABLE (series text, scope text, period date, top bigint, label text, granted boolean,
        early boolean)
    LANGUAGE sql SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
    WITH source AS MATERIALIZED (
        SELECT s.name, s.format, f.col, f.scope, f.scope_column, member,
            bool_or(idgen_private.stranger_note(f.tbl, idgen_private.tag_sequence(s.tag)) IS NULL) AS granted
        FROM idgen_private.series_columns() f JOIN idgen_private.series s ON s.name = f.series COLLATE "C",
            idgen_private.table_family(f.tbl) member
        WHERE f.direct AND idgen_private.has_counter(s.tag)
            AND EXISTS (SELECT FROM idgen_private.tag t WHERE t.tag = s.tag
                AND (s.name = only_series OR only_series IS NULL AND t.shared_as IS NULL))
        GROUP BY 1, 2, 3, 4, 5, 6
    ), held AS MATERIALIZED (
        SELECT f.name, coalesce(r.scope, f.scope) COLLATE "C" AS scope, r.period, f.granted, f.member,
            f.col, max(r.n) AS top
        FROM source f,
            idgen_private.series_rows(f.member, f.col, coalesce(f.scope_column, ''), f.format, full_scan) r
        GROUP BY 1, 2, 3, 4, 5, 6
    ), place AS MATERIALIZED (
        SELECT s.name, s.start, s.gapless, p.*, greatest(p.period, p.todays_period) AS current
        FROM idgen_private.series s, idgen_private.series_position(s.name) p
        WHERE s.name IN (SELECT name FROM source)
    )
    SELECT h.name, h.scope, h.period, max(h.top),
        (array_agg(idgen_private.column_name(h.member, h.col) ORDER BY h.top DESC))[1], h.granted,
        coalesce(h.period > p.current, false)
    FROM held h JOIN place p USING (name)
    WHERE length(h.scope) <= 128 AND h.top >= p.start AND CASE
        WHEN p.gapless THEN NOT EXISTS (
            SELECT FROM idgen_private.series_counter c
            WHERE (c.series, c.scope, c.period) = (h.name, h.scope, h.period) AND c.last_value >= h.top
            OFFSET 0)
        ELSE h.scope = '' AND h.period >= p.current
            AND (p.period = h.period AND p.last_value >= h.top) IS NOT TRUE
        END
    GROUP BY h.name, h.scope, h.period, h.granted, p.current
$$;
COMMENT ON FUNCTION idgen_private.unissued_numbers IS
    'for each counter, the largest number that its columns hold and that it has yet to issue';

-- A column cannot be read if its default changes the number, or takes the scope from an expression.
-- That matters while the series has issued nothing, as after a restore of the rows alone.
CREATE FUNCTION idgen_private.unreadable_numbers()
    RETURNS TABLE (series text, label text, problem text)
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT s.name, idgen_private.column_name(f.tbl, f.col),
        format('the table has had rows, and series "%s" has issued nothing. Its numbers cannot be read '
            'from the column, so advance it past any that are in use with idgen_advance_series', s.name)
    FROM idgen_private.series_columns() f JOIN idgen_private.series s ON s.name = f.series COLLATE "C"
    WHERE (NOT f.direct OR f.scope IS NULL AND f.scope_column IS NULL AND strpos(s.format, '{scope}') = 0)
        AND NOT EXISTS (SELECT FROM idgen_private.series_counter c WHERE c.series = s.name OFFSET 0)
        AND (SELECT last_value IS NULL FROM idgen_private.series_position(s.name))
        AND EXISTS (SELECT FROM idgen_private.table_family(f.tbl) member WHERE pg_relation_size(member) > 0)
$$;
COMMENT ON FUNCTION idgen_private.unreadable_numbers IS
    'the columns that may hold numbers of a new series, and cannot be compared with it';
