-- Adopting a whole schema beside its writers. Serving its sequences touches no table. For the other
-- generators a loop commits after each table. It is in C, because a procedure in PL/pgSQL cannot both
-- commit and fix its search path.

CREATE FUNCTION idgen_private.schema_sequences(namespace oid) RETURNS SETOF regclass
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
    SELECT seq FROM (
        SELECT oid::regclass FROM pg_class WHERE relnamespace = namespace AND relkind = 'S'
        UNION
        SELECT c.seq FROM pg_class t, LATERAL (SELECT attname FROM pg_attribute WHERE attrelid = t.oid
                AND attnum > 0 AND (atthasdef OR atttypid >= 16384) OFFSET 0) a,
            idgen_private.column_calls(t.oid, attname) c
        WHERE relnamespace = namespace AND relkind IN ('r', 'p', 'v', 'f') AND c.seq IS NOT NULL
    ) found(seq)
    WHERE NOT idgen_private.is_stand_in(seq) ORDER BY seq::text
$$;
COMMENT ON FUNCTION idgen_private.schema_sequences IS 'the sequences in a schema, and those that its defaults name';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.schema_sequences');

CREATE FUNCTION idgen_private.serving_obstacle(seq regclass) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT coalesce(idgen_private.oddity(seq),
        (SELECT 'belongs to ' || pg_describe_object(refclassid, refobjid, 0) FROM pg_depend
            WHERE (classid, objid, deptype) = ('pg_class'::regclass, seq::oid, 'e')),
        (SELECT 'belongs to role ' || relowner::regrole FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
            WHERE c.oid = seq AND NOT pg_has_role(relowner, 'USAGE') AND NOT pg_has_role(nspowner, 'USAGE')
                AND NOT pg_has_role('pg_database_owner', 'USAGE')))
$$;
COMMENT ON FUNCTION idgen_private.serving_obstacle IS 'why the caller''s adoption leaves a sequence alone, or NULL';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.serving_obstacle');

-- A caller who owns neither the schema nor the database adopts their own sequences, one by one.
CREATE FUNCTION idgen_private.serve_schema(schema name, is_wanted boolean, dry_run boolean) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    namespace pg_namespace := (SELECT n FROM pg_namespace n WHERE nspname = schema);
    is_whole boolean := pg_has_role(namespace.nspowner, 'USAGE') OR pg_has_role('pg_database_owner', 'USAGE');
    item record;
    changed int := 0;
BEGIN
    IF is_wanted AND NOT is_whole AND NOT EXISTS (SELECT FROM pg_class
        WHERE relnamespace = namespace.oid AND relkind = 'S' AND pg_has_role(relowner, 'USAGE'))
    THEN
        RAISE insufficient_privilege USING MESSAGE = format('must be owner of schema %I', schema),
            HINT = 'The owner of the database or of the schema can adopt it.';
    ELSIF NOT is_whole THEN
        RAISE WARNING 'only the present sequences of role % are changed in schema %', current_user, schema
            USING HINT = 'If the owner of the database or of the schema makes this call, it covers later tables too.';
    ELSIF NOT dry_run THEN
        PERFORM idgen_private.serve(schema, '', nullif(is_wanted, false));
    END IF;

    FOR item IN SELECT seq, idgen_private.serving_obstacle(seq) AS obstacle
        FROM idgen_private.schema_sequences(namespace.oid) seq
    LOOP
        IF item.obstacle IS NOT NULL THEN
            PERFORM idgen_private.review(item.seq::text, 'it ' || item.obstacle)
            WHERE idgen_private.is_served(item.seq) <> is_wanted;
            CONTINUE;
        ELSIF dry_run THEN
            RAISE NOTICE 'sequence % would be %', item.seq, CASE WHEN is_wanted THEN 'served' ELSE 'given back' END;
        ELSIF idgen_private.is_served(item.seq) <> is_wanted THEN
            PERFORM idgen_private.serve_sequence(item.seq, is_wanted);
        END IF;
        changed := changed + 1;
    END LOOP;
    PERFORM idgen_private.review(idgen_private.column_name(t.oid, attname),
        'it stays on snowflakes, which may be keeping servers apart; idgen_adopt() to ''serial'' takes it back')
    FROM pg_class t, LATERAL (SELECT attname FROM pg_attribute WHERE attrelid = t.oid AND atthasdef OFFSET 0) a
    WHERE NOT is_wanted AND relnamespace = namespace.oid AND relkind IN ('r', 'p') AND NOT relispartition
        AND EXISTS (SELECT FROM idgen_private.column_calls(t.oid, attname) c WHERE c.generator = 'snowflake');
    IF is_wanted AND NOT dry_run THEN
        RAISE NOTICE 'idgen serves % of the sequences of schema %', changed, quote_ident(schema)
            USING DETAIL = 'A session that is open and has not used idgen keeps plain nextval until it ends.';
    END IF;
END
$$;
COMMENT ON FUNCTION idgen_private.serve_schema IS 'has a schema''s sequences served, later ones too, or no longer';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.serve_schema');

-- 'serial' takes back the columns on idgen_nextval, and those on a tag that is named after the column.
-- It leaves those on snowflakes, which may be keeping servers apart.
CREATE FUNCTION idgen_private.columns_to_adopt(tbl regclass, generator text) RETURNS SETOF name
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT attname FROM pg_attribute
    WHERE attrelid = tbl AND attnum > 0 AND NOT attisdropped AND attinhcount = 0 AND attgenerated = ''
        AND CASE
            WHEN attidentity <> '' THEN generator <> 'serial'
            WHEN atthasdef THEN idgen_private.holds_integers(tbl, attname) AND EXISTS (
                SELECT FROM idgen_private.column_calls(tbl, attname) c
                WHERE c.direct AND c.generator <> columns_to_adopt.generator AND (c.seq IS NOT NULL
                    OR columns_to_adopt.generator = 'serial'
                        AND c.tag = left(idgen_private.column_name(tbl, attname), 128))) END
    ORDER BY attnum
$$;
COMMENT ON FUNCTION idgen_private.columns_to_adopt IS
    'the columns of a table that idgen_adopt_schema has yet to move to a generator';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.columns_to_adopt');

CREATE FUNCTION idgen_private.tables_to_adopt(schema name, generator text) RETURNS SETOF regclass
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    namespace oid := (SELECT oid FROM pg_namespace WHERE nspname = schema);
BEGIN
    IF generator NOT IN ('snowflake', 'segment', 'sequence', 'serial') THEN
        RAISE invalid_parameter_value USING MESSAGE = format('unknown generator "%s"', generator),
            HINT = 'The generators are ''sequence'', ''segment'', ''snowflake'' and ''serial''.';
    ELSIF namespace IS NULL THEN
        RAISE invalid_schema_name USING MESSAGE = format('schema "%s" does not exist', schema),
            HINT = coalesce((SELECT format('Write the name exactly, without double quotes: %L.', nspname)
                    FROM pg_namespace WHERE lower(nspname) = lower(btrim(schema, ' "')) LIMIT 1),
                'Name the schema that holds the tables, such as ''public''.');
    ELSIF schema = 'idgen_private' OR schema LIKE 'pg^_%' ESCAPE '^' THEN
        RAISE invalid_schema_name USING MESSAGE = format('schema "%s" cannot be adopted', schema),
            HINT = 'Name the schema that holds your tables, such as ''public''.';
    ELSIF generator = 'sequence' THEN
        RETURN;
    END IF;
    RETURN QUERY SELECT c.oid::regclass FROM pg_class c
        WHERE relnamespace = namespace AND relkind IN ('r', 'p')
            AND NOT EXISTS (SELECT FROM pg_depend
                WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e' OFFSET 0)
            AND EXISTS (SELECT FROM idgen_private.columns_to_adopt(c.oid, generator))
        ORDER BY relname;
END
$$;
COMMENT ON FUNCTION idgen_private.tables_to_adopt IS
    'the tables of a schema that must be altered for a generator, but for those of extensions';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.tables_to_adopt');

CREATE FUNCTION idgen_private.wait_for_locks_until(deadline timestamptz) RETURNS text
    LANGUAGE sql
    RETURN set_config('lock_timeout',
        greatest(1, ceil(1000 * extract(epoch FROM deadline - clock_timestamp())))::text, true);
COMMENT ON FUNCTION idgen_private.wait_for_locks_until IS 'sets lock_timeout to the time that is left';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.wait_for_locks_until');

-- A writer that waits for this function is cancelled if it finds itself in a deadlock, which it looks
-- for after deadlock_timeout. So the waits for locks here end together, well before that. The result
-- is 'done', 'busy' or 'refused'; after the last two the table is as it was.
CREATE FUNCTION idgen_private.adopt_table(tbl regclass, generator text, dry_run boolean, wait_ms int)
    RETURNS text
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = 0
AS $$
DECLARE
    deadline timestamptz := clock_timestamp() + wait_ms * interval '1 millisecond';
    member regclass;
    col name;
    steps text;
    hint text;
BEGIN
    FOR member IN SELECT m FROM idgen_private.table_family(tbl) m
        WHERE NOT dry_run AND (SELECT relkind IN ('r', 'p') FROM pg_class WHERE oid = m)
    LOOP
        PERFORM idgen_private.wait_for_locks_until(deadline);
        EXECUTE format('LOCK TABLE ONLY %s', member);
    END LOOP;

    FOR col IN SELECT idgen_private.columns_to_adopt(tbl, generator) LOOP
        PERFORM idgen_private.wait_for_locks_until(deadline);
        SELECT string_agg(sql, '; ') FILTER (WHERE action <> 'lock') INTO steps
        FROM @extschema@.idgen_adopt(tbl, col, generator, dry_run => dry_run);
        RAISE NOTICE '% % to %', idgen_private.column_name(tbl, col),
            CASE WHEN dry_run THEN 'would move' ELSE 'moves' END, quote_literal(generator)
            USING DETAIL = steps;
    END LOOP;
    RETURN 'done';
EXCEPTION
    WHEN lock_not_available OR deadlock_detected THEN
        RETURN 'busy';
    WHEN OTHERS THEN
        GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
        RAISE WARNING '% cannot be adopted: %', tbl, SQLERRM USING ERRCODE = SQLSTATE,
            HINT = coalesce(nullif(hint, ''), 'Call idgen_adopt() on it to see the whole error.');
        RETURN 'refused';
END
$$;
COMMENT ON FUNCTION idgen_private.adopt_table IS 'one try at adopting the columns of one table';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.adopt_table');

CREATE PROCEDURE @extschema@.idgen_adopt_schema(schema name, generator text DEFAULT 'sequence',
    dry_run boolean DEFAULT false)
    LANGUAGE c AS 'MODULE_PATHNAME', 'idgen_pg_adopt_schema';
COMMENT ON PROCEDURE @extschema@.idgen_adopt_schema IS
    'has a schema''s sequences served, or moves its serial and identity columns to another generator';
CALL idgen_private.allow('everyone', 'PROCEDURE idgen_adopt_schema');
