-- Adopting a whole schema beside its writers. The loop that commits is in C, because a procedure in
-- PL/pgSQL cannot both commit and fix its search path.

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
    'the tables of a schema that have such columns, but for those of extensions';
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
    readers text;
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
        SELECT string_agg(reader, ', ') INTO readers
        FROM idgen_private.currval_readers(tbl, idgen_private.kept_sequence(tbl, col, 'sequence'))
        WHERE certain AND generator <> 'serial';
        IF readers IS NOT NULL THEN
            RAISE WARNING '% is skipped, because its currval or lastval is read by %',
                idgen_private.column_name(tbl, col), readers
                USING HINT = format('Use INSERT ... RETURNING there, and run this again. If it is not so, '
                    'run SELECT * FROM @extschema@.idgen_adopt(%L, %L, %L);', tbl, col, generator);
            CONTINUE;
        END IF;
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
    'adopts every serial and identity column of a schema, and commits after each table';
CALL idgen_private.allow('everyone', 'PROCEDURE idgen_adopt_schema');
