-- What an adoption finds out about a column before it plans: its sequences, its largest ID, who
-- inserts into it, and what would notice the change. All of it runs with the caller's rights.

CREATE TYPE idgen_private.step AS (object text, action text, sql text);

CREATE FUNCTION idgen_private.old_sequences(tbl regclass, col name)
    RETURNS TABLE (seq regclass, identity_of regclass, other_users text)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
    SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
AS $$
    WITH target AS (
        SELECT a.attrelid, a.attnum, own.oid AS attrdef
        FROM idgen_private.table_family(tbl) member
        JOIN pg_attribute a ON a.attrelid = member AND a.attname = col
        LEFT JOIN pg_attrdef own ON own.adrelid = a.attrelid AND own.adnum = a.attnum
    ), source(seq, identity_of) AS (
        SELECT link.* FROM target, LATERAL (
            SELECT refobjid, NULL::oid FROM pg_depend
            WHERE (classid, objid, refclassid) = ('pg_attrdef'::regclass, attrdef, 'pg_class'::regclass)
            UNION
            SELECT objid, CASE deptype WHEN 'i' THEN attrelid END FROM pg_depend
            WHERE (classid, refclassid, refobjid, refobjsubid)
                = ('pg_class'::regclass, 'pg_class'::regclass, attrelid, attnum)) link
    )
    SELECT seq::regclass, max(identity_of)::regclass, (
        SELECT string_agg(description, ', ' ORDER BY description) FROM (
            SELECT pg_describe_object(d.classid, d.objid, d.objsubid) FROM pg_depend d
            WHERE d.refclassid = 'pg_class'::regclass AND d.refobjid = seq AND d.deptype = 'n'
                AND (d.classid <> 'pg_attrdef'::regclass
                    OR d.objid NOT IN (SELECT attrdef FROM target WHERE attrdef IS NOT NULL))
            UNION
            SELECT pg_describe_object(d.refclassid, d.refobjid, d.refobjsubid) FROM pg_depend d
            WHERE d.classid = 'pg_class'::regclass AND d.objid = seq AND d.deptype IN ('a', 'i', 'e')
                AND (d.refobjid, d.refobjsubid) NOT IN (SELECT attrelid, attnum FROM target)
        ) users(description))
    FROM source JOIN pg_sequence ON seqrelid = seq
    GROUP BY seq ORDER BY seq
$$;
COMMENT ON FUNCTION idgen_private.old_sequences(regclass, name) IS
    'the sequences that a column draws from or owns, and what else needs them';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.old_sequences(regclass, name)');

-- A default runs as the role that inserts, also when it inserts through a view. A view is a way
-- in only if it lends its owner's rights, and that owner may insert.
CREATE FUNCTION idgen_private.inserters(tbl regclass, sequences regclass[]) RETURNS SETOF name
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
    SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
AS $$
    WITH RECURSIVE way_in(rel) AS (
        SELECT member::oid FROM idgen_private.table_family(tbl) member
        UNION
        SELECT r.ev_class FROM way_in, LATERAL (
            SELECT (SELECT ev_class FROM pg_rewrite WHERE oid = objid) FROM pg_depend
            WHERE (classid, refclassid, refobjid) = ('pg_rewrite'::regclass, 'pg_class'::regclass, rel)
            OFFSET 0) r(ev_class)
        WHERE pg_relation_is_updatable(r.ev_class, false) & 8 <> 0 AND (
            SELECT has_any_column_privilege(relowner, rel, 'INSERT') AND NOT EXISTS (
                SELECT FROM pg_options_to_table(reloptions)
                WHERE CASE option_name WHEN 'security_invoker' THEN option_value::boolean END)
            FROM pg_class WHERE oid = r.ev_class)
    ), inserter(role) AS (
        SELECT grantee FROM (
            SELECT coalesce(relacl, acldefault('r', relowner)) FROM way_in JOIN pg_class ON oid = rel
            UNION ALL
            SELECT attacl FROM way_in JOIN pg_attribute ON attrelid = rel WHERE NOT attisdropped
        ) lists(acl), aclexplode(acl)
        WHERE privilege_type = 'INSERT'
        UNION
        SELECT grantee FROM pg_class, aclexplode(relacl)
        WHERE oid = ANY (sequences) AND privilege_type IN ('USAGE', 'UPDATE')
        UNION
        SELECT roleid FROM pg_auth_members WHERE roleid = 'pg_write_all_data'::regrole
    )
    SELECT coalesce(rolname, 'public') FROM inserter LEFT JOIN pg_roles ON oid = role ORDER BY 1
$$;
COMMENT ON FUNCTION idgen_private.inserters(regclass, regclass[]) IS
    'the roles that may insert into a table or draw from its sequences';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.inserters(regclass, regclass[])');

CREATE FUNCTION idgen_private.stale_readers(sequences regclass[]) RETURNS SETOF regprocedure
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT p.oid::regprocedure
    FROM pg_proc p, lower(coalesce(pg_get_function_sqlbody(p.oid), p.prosrc)) body
    WHERE cardinality(sequences) > 0
        AND p.pronamespace <> ALL ('{pg_catalog,information_schema}'::regnamespace[])
        AND NOT EXISTS (SELECT FROM pg_depend
            WHERE classid = 'pg_proc'::regclass AND objid = p.oid AND deptype = 'e')
        -- A currval of a constant that names another sequence goes on working.
        AND (body ~ $re$\mlastval"?\s*\(|\mcurrval"?\s*\((?!\s*'[^']+'(::regclass)?\s*\))$re$
            OR EXISTS (SELECT FROM unnest(ARRAY(SELECT relname FROM pg_class WHERE oid = ANY (sequences)))
                relname WHERE strpos(body, lower(relname)) > 0))
    ORDER BY p.oid::regprocedure::text
$$;
COMMENT ON FUNCTION idgen_private.stale_readers(regclass[]) IS
    'the functions whose text suggests that they rely on these sequences';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.stale_readers(regclass[])');

-- A trigger's function need not name its table.
CREATE FUNCTION idgen_private.table_functions(tbl regclass)
    RETURNS TABLE (function regprocedure, body text, uses_table boolean)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT p.oid::regprocedure, source,
        source ~ (SELECT '(^|\W)' || regexp_replace(lower(relname), '(\W)', '\\\1', 'g') || '(\W|$)'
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

-- A function that calls lastval, or currval of a name that it computes, may mean another table. It
-- is `certain` if it names this table or its sequence, or is one of the table's triggers.
CREATE FUNCTION idgen_private.currval_readers(tbl regclass, seq regclass)
    RETURNS TABLE (reader text, certain boolean)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT function::text,
        uses_table OR strpos(body, (SELECT lower(relname) FROM pg_class WHERE oid = seq)) > 0
    FROM idgen_private.table_functions(tbl)
    WHERE body ~ '\m(currval|lastval)\M'
        AND function = ANY (ARRAY(SELECT idgen_private.stale_readers(ARRAY[seq])))
    UNION
    SELECT pg_describe_object(classid, objid, 0), true FROM pg_depend
    WHERE refclassid = 'pg_class'::regclass AND refobjid = seq AND CASE classid
        WHEN 'pg_attrdef'::regclass THEN (SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE oid = objid)
        WHEN 'pg_rewrite'::regclass THEN pg_get_ruledef(objid) END ~ '\mcurrval\('
    ORDER BY 1
$$;
COMMENT ON FUNCTION idgen_private.currval_readers IS
    'the functions, defaults and rules that seem to read a sequence''s currval or lastval';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.currval_readers');

CREATE FUNCTION idgen_private.sequence_top(seq regclass) RETURNS bigint
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    top bigint;
BEGIN
    EXECUTE format('SELECT greatest(last_value, -1) - (NOT is_called)::int FROM %s', seq) INTO top;
    RETURN greatest(top, 0);
END
$$;
COMMENT ON FUNCTION idgen_private.sequence_top IS
    'the largest number that a sequence has issued or reserved, or 0';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.sequence_top');

-- Row security would hide rows from max(); with it off, that is an error instead.
CREATE FUNCTION idgen_private.column_top(tbl regclass, col name, sequences regclass[])
    RETURNS bigint
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET row_security = off
AS $$
DECLARE
    top bigint;
BEGIN
    EXECUTE format('SELECT greatest(max(%I)::bigint, 0) FROM %s', col, tbl) INTO top;
    RETURN greatest(top, (SELECT max(idgen_private.sequence_top(seq)) FROM unnest(sequences) seq));
END
$$;
COMMENT ON FUNCTION idgen_private.column_top(regclass, name, regclass[]) IS
    'the largest number that a column holds or that its sequences have issued';
CALL idgen_private.allow('everyone',
    'FUNCTION idgen_private.column_top(regclass, name, regclass[])');

-- An ORM or a trigger that fills the key from a counter of its own goes on doing so.
CREATE FUNCTION idgen_private.warn_of_other_sources(tbl regclass, col name, sequences regclass[],
    top bigint) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    sign text := CASE
        WHEN sequences = '{}' AND NOT EXISTS (SELECT FROM idgen_private.column_calls(tbl, col))
            THEN 'has no default that draws its IDs'
        WHEN top > (SELECT max(idgen_private.sequence_top(seq)) FROM unnest(sequences) seq)
            THEN 'holds IDs that its sequence did not issue' END;
BEGIN
    IF sign IS NOT NULL THEN
        RAISE WARNING '% %, so something else may assign them', idgen_private.column_name(tbl, col), sign
            USING DETAIL = 'If an application, an ORM''s own sequence or a trigger goes on doing so, '
                'its IDs and the new default''s can repeat each other.',
            HINT = 'Have every writer leave the column to its default.';
    END IF;
END
$$;
COMMENT ON FUNCTION idgen_private.warn_of_other_sources IS
    'warns if a column''s IDs seem not to come from its default';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.warn_of_other_sources');

CREATE FUNCTION idgen_private.present_tag(tbl regclass, col name) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
    AS 'SELECT tag FROM idgen_private.column_calls(tbl, col) WHERE direct';
COMMENT ON FUNCTION idgen_private.present_tag IS 'the tag whose IDs a column stores, or NULL';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.present_tag');

CREATE FUNCTION idgen_private.warn_of_losses(tbl regclass, col name, generator text, readers text[],
    dry_run boolean) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    label text := idgen_private.column_name(tbl, col);
    loses text := CASE WHEN dry_run THEN 'would lose' ELSE 'loses' END;
    old record;
BEGIN
    SELECT a.attidentity,
        (SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = tbl AND adnum = a.attnum) AS source
    INTO old FROM pg_attribute a WHERE a.attrelid = tbl AND a.attname = col;
    IF old.attidentity = 'a' AND generator <> 'serial' THEN
        RAISE WARNING '% % GENERATED ALWAYS', label, loses
            USING DETAIL = 'An INSERT can then give it a value of its own.';
    ELSIF old.source IS NOT NULL AND NOT EXISTS (SELECT FROM idgen_private.column_calls(tbl, col) c
        WHERE c.direct AND (c.seq IS NOT NULL
            OR c.tag = left(label, 128) AND warn_of_losses.generator IN ('sequence', 'serial'))) THEN
        RAISE WARNING '% % its default %', label, loses, left(old.source, 200)
            USING DETAIL = 'If that kept servers or tables apart, the new generator must do so too.';
    END IF;
    IF readers <> '{}' THEN
        RAISE WARNING 'functions may rely on the old sequence of %: %', label,
            array_to_string(readers, ', ')
            USING DETAIL = 'idgen sets neither currval() nor lastval(), so they fail or get stale values.',
            HINT = format('Use INSERT ... RETURNING, or %s.', CASE generator
                WHEN 'snowflake' THEN 'idgen_last_snowflake()' WHEN 'segment' THEN 'idgen_currval()'
                ELSE 'idgen_lastval()' END);
    END IF;
END
$$;
COMMENT ON FUNCTION idgen_private.warn_of_losses IS 'warns of what a column loses when it is adopted';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.warn_of_losses');

CREATE FUNCTION idgen_private.review(object text, problem text) RETURNS idgen_private.step
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RAISE WARNING '% was left as it is: %', object, problem;
    RETURN (object, 'review'::text, NULL::text);
END
$$;
COMMENT ON FUNCTION idgen_private.review IS 'a step that needs a decision, with a warning that says why';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.review');
