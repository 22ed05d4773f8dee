-- Making a key and its foreign keys bigint, and what that would break.

CREATE FUNCTION idgen_private.takes_narrow_integer(function regprocedure) RETURNS boolean
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT p.proargtypes::oid[] && '{int2,int4}'::regtype[]::oid[] AND NOT EXISTS (
        SELECT FROM pg_proc wide WHERE wide.proname = p.proname AND wide.pronargs = p.pronargs
            AND wide.oid <> p.oid AND 'bigint'::regtype = ANY (wide.proargtypes))
    FROM pg_proc p WHERE p.oid = function
$$;
COMMENT ON FUNCTION idgen_private.takes_narrow_integer IS
    'whether a function has a smallint or integer argument, and no overload for bigint';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.takes_narrow_integer');

-- What ALTER TABLE ... TYPE refuses, or cannot build again afterwards.
CREATE FUNCTION idgen_private.widening_blockers(tbl regclass, col name) RETURNS SETOF text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
    SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
AS $$
    WITH target AS MATERIALIZED (
        SELECT attrelid, attnum, reltype FROM idgen_private.table_family(tbl) member
        JOIN pg_attribute ON attrelid = member AND attname = col JOIN pg_class c ON c.oid = member
    )
    SELECT pg_describe_object(classid, objid, objsubid)
    FROM target JOIN pg_depend d
        ON (refclassid, refobjid, refobjsubid) = ('pg_class'::regclass, attrelid, attnum)
    WHERE classid = ANY ('{pg_rewrite,pg_trigger,pg_policy,pg_proc,pg_publication_rel}'::regclass[])
        -- A generated column, as PostgreSQL 14 and as later versions record it.
        OR classid = 'pg_class'::regclass AND objid = attrelid
        OR classid = 'pg_attrdef'::regclass AND deptype = 'n'
        -- A constraint or an index that passes the column to a function.
        OR EXISTS (SELECT FROM pg_depend f
            WHERE (f.classid, f.objid, f.refclassid) = (d.classid, d.objid, 'pg_proc'::regclass)
                AND idgen_private.takes_narrow_integer(f.refobjid))
    UNION
    SELECT format('the partition key of %s', attrelid::regclass) FROM target
    JOIN pg_depend ON (classid, objid, objsubid, deptype) = ('pg_class'::regclass, attrelid, attnum, 'i')
    UNION
    SELECT pg_describe_object(classid, objid, objsubid) FROM target
    JOIN pg_depend ON refclassid = 'pg_type'::regclass
        AND refobjid IN (reltype, (SELECT typarray FROM pg_type WHERE oid = reltype))
    WHERE classid = 'pg_class'::regclass AND objsubid > 0
        AND (SELECT relkind FROM pg_class WHERE oid = objid) IN ('r', 'p', 'm')
$$;
COMMENT ON FUNCTION idgen_private.widening_blockers IS
    'the objects that keep a column''s type from being changed';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.widening_blockers');

-- A trigger's function need not name its table.
CREATE FUNCTION idgen_private.table_functions(tbl regclass)
    RETURNS TABLE (function regprocedure, body text, uses_table boolean)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT p.oid::regprocedure, source,
        source ~ (SELECT $re$(^|\W)$re$ || regexp_replace(lower(relname), $re$(\W)$re$, $re$\\\1$re$, 'g')
                || $re$(\W|$)$re$
            FROM pg_class WHERE oid = tbl)
        OR p.oid = ANY (ARRAY(SELECT tgfoid FROM pg_trigger
            WHERE tgrelid = ANY (ARRAY(SELECT idgen_private.table_family(tbl)::oid))))
    FROM pg_proc p, lower(coalesce(pg_get_function_sqlbody(p.oid), p.prosrc)) source
    WHERE p.oid >= 16384 AND NOT EXISTS (SELECT FROM pg_depend
        WHERE classid = 'pg_proc'::regclass AND objid = p.oid AND deptype = 'e' OFFSET 0)
$$;
COMMENT ON FUNCTION idgen_private.table_functions IS
    'users'' functions, their text in lower case, and whether each seems to use a table';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.table_functions');

-- PostgreSQL does not record what a function's body uses, so this goes by names: a function that
-- uses the table and has a narrow integer, one that such a function calls with a narrow argument,
-- and one whose narrow argument is named for the table, as order_id is for orders.
CREATE FUNCTION idgen_private.narrow_functions(tbl regclass, col name) RETURNS SETOF regprocedure
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH known AS MATERIALIZED (SELECT * FROM idgen_private.table_functions(tbl)),
    users AS MATERIALIZED (SELECT body FROM known WHERE uses_table)
    SELECT function FROM known JOIN pg_proc p ON p.oid = function
    WHERE uses_table AND (body ~ $re$\m(int|int2|int4|integer|smallint)\M$re$
            OR coalesce(proallargtypes, proargtypes::oid[]) || prorettype
                && '{int2,int4,_int2,_int4}'::regtype[]::oid[])
        OR idgen_private.takes_narrow_integer(function) AND (
            EXISTS (SELECT FROM users WHERE strpos(users.body, lower(proname)) > 0)
            OR EXISTS (SELECT FROM unnest(proargnames) argument, pg_class c
                WHERE c.oid = tbl AND (col <> 'id' AND strpos(argument, col) > 0
                    OR strpos(argument, rtrim(c.relname, 's') || '_' || col) > 0)))
$$;
COMMENT ON FUNCTION idgen_private.narrow_functions IS
    'the functions that seem to handle a column''s values as smallint or integer';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.narrow_functions');

CREATE FUNCTION idgen_private.widening_steps(tbl regclass, col name, needed bigint, widen boolean)
    RETURNS SETOF idgen_private.step
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    -- Changing a column of a domain to bigint would drop the domain's constraints unasked.
    blockers text := (SELECT string_agg(format('%s (%s)', n.label, n.type), ', ')
        FROM idgen_private.narrow_columns(tbl, col, needed) n JOIN pg_type t ON t.oid = n.type
        WHERE NOT widen OR t.typtype = 'd');
    functions text[];
BEGIN
    IF blockers IS NOT NULL THEN
        RAISE datatype_mismatch USING
            MESSAGE = format('columns are too narrow for the generator''s IDs: %s', blockers),
            DETAIL = format('Its IDs go up to %s.', needed),
            HINT = CASE WHEN widen THEN 'Change these columns to a domain over bigint first.'
                ELSE 'Pass widen => true to make them bigint, which rewrites their tables, '
                    'or use a new tag with generator => ''segment''.' END;
    END IF;

    functions := ARRAY(SELECT DISTINCT idgen_private.narrow_functions(n.holder, n.holder_column)::text
        FROM idgen_private.narrow_columns(tbl, col, needed) n ORDER BY 1);
    IF functions <> '{}' THEN
        RAISE WARNING 'functions may break when % is widened: %', idgen_private.column_name(tbl, col),
            array_to_string(functions, ', ')
            USING DETAIL = 'A bigint does not match an integer argument, and large IDs overflow a variable.',
            HINT = 'Make their arguments, results and variables bigint in the same transaction.';
    END IF;
    SELECT string_agg(DISTINCT blocker, ', ') INTO blockers
    FROM idgen_private.narrow_columns(tbl, col, needed) n,
        idgen_private.widening_blockers(n.holder, n.holder_column) blocker;
    IF blockers IS NOT NULL THEN
        RAISE feature_not_supported USING
            MESSAGE = format('cannot widen %s, because of %s', idgen_private.column_name(tbl, col), blockers),
            DETAIL = concat('PostgreSQL cannot change the type of a column that these use.',
                ' These functions may need bigint too: ' || nullif(array_to_string(functions, ', '), '') || '.'),
            HINT = 'In one transaction, drop them, adopt the column, and create them again.';
    END IF;

    RETURN QUERY SELECT n.label, 'widen', n.widen_sql
        FROM idgen_private.narrow_columns(tbl, col, needed) n;
    RETURN QUERY SELECT unnest(functions), 'review', NULL;
END
$$;
COMMENT ON FUNCTION idgen_private.widening_steps(regclass, name, bigint, boolean) IS
    'the steps that let a key and its foreign keys hold an ID; fails if they are not allowed';
CALL idgen_private.allow('everyone',
    'FUNCTION idgen_private.widening_steps(regclass, name, bigint, boolean)');
