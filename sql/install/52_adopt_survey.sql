-- What an adoption finds out about a column before it plans: its sequences, its largest ID, and who
-- inserts into it. All of it runs with the caller's rights.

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
                = ('pg_class'::regclass, 'pg_class'::regclass, attrelid, attnum)
            UNION
            -- One that is named in text leaves no dependency.
            SELECT c.seq, NULL FROM idgen_private.column_calls(attrelid, col) c WHERE attrdef IS NOT NULL) link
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
CREATE FUNCTION idgen_private.column_top(tbl regclass, col name) RETURNS bigint
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET row_security = off
AS $$
DECLARE
    top bigint;
BEGIN
    EXECUTE format('SELECT greatest(max(%I)::bigint, 0) FROM %s', col, tbl) INTO top;
    RETURN top;
END
$$;
COMMENT ON FUNCTION idgen_private.column_top IS 'the largest number that a column holds, or 0';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.column_top');

-- A new counter goes on from the column's old ones, and from the rows that run on from those. `unsure`
-- is the largest of any other rows that it will meet. A column that had no counter has only its rows.
CREATE FUNCTION idgen_private.starting_point(tbl regclass, col name, sequences regclass[], tags text[],
    OUT top bigint, OUT unsure bigint)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    counter record;
    ahead record;
BEGIN
    -- Only managers may read the tags, so a column without any must not name the view.
    IF tags <> '{}' THEN
        SELECT max(coalesce(max_id, start - 1)) OVER () AS top, max_value AS high, start,
            increment::bigint
        INTO counter FROM @extschema@.idgen_segments WHERE tag = ANY (tags)
        ORDER BY array_position(tags, tag);
        top := counter.top;
    END IF;
    IF sequences <> '{}' THEN
        top := greatest(top, (SELECT max(idgen_private.sequence_top(seq)) FROM unnest(sequences) seq));
        EXECUTE format('SELECT seqmax AS high, last_value AS start, seqincrement AS increment '
            'FROM %s, pg_sequence WHERE seqrelid = $1', sequences[1]) INTO counter USING sequences[1];
    END IF;
    IF top IS NULL THEN
        top := idgen_private.column_top(tbl, col);
        RETURN;
    END IF;

    ahead := idgen_private.rows_ahead(ARRAY[tbl], ARRAY[col], top, counter.high, counter.start,
        counter.increment);
    top := greatest(top, ahead.reached);
    unsure := CASE WHEN NOT ahead.run_on THEN ahead.top END;
END
$$;
COMMENT ON FUNCTION idgen_private.starting_point IS 'the ID above which a column''s new counter starts';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.starting_point');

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
            AND NOT idgen_private.has_shards(tbl)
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

CREATE FUNCTION idgen_private.warn_of_losses(tbl regclass, col name, generator text, dry_run boolean)
    RETURNS void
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
    IF old.attidentity = 'a' THEN
        RAISE WARNING '% % GENERATED ALWAYS', label, loses
            USING DETAIL = 'An INSERT can then give it a value of its own.';
    ELSIF old.source IS NOT NULL AND NOT EXISTS (SELECT FROM idgen_private.column_calls(tbl, col) c
        WHERE c.direct AND (c.seq IS NOT NULL OR c.generator = warn_of_losses.generator AND c.tag IS NULL
            OR c.tag = left(label, 128) AND warn_of_losses.generator IN ('sequence', 'serial'))) THEN
        RAISE WARNING '% % its default %', label, loses, left(old.source, 200)
            USING DETAIL = 'If that kept servers or tables apart, the new generator must do so too.';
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

CREATE FUNCTION idgen_private.decision(object text, problem text, statement text) RETURNS idgen_private.step
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
    AS 'SELECT r.object, r.action, statement FROM idgen_private.review(object, problem) r';
COMMENT ON FUNCTION idgen_private.decision IS 'the same, with the statement to run if the answer is yes';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.decision');
