-- Moving a column to idgen_nextval ('sequence'), or back to nextval ('serial'). A column that has a
-- sequence keeps that very sequence, so that nothing which names it notices.

CREATE FUNCTION idgen_private.release_identity(tbl regclass, col name) RETURNS void
    LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'idgen_pg_release_identity';
COMMENT ON FUNCTION idgen_private.release_identity IS
    'DROP IDENTITY for one table, but the column goes on owning the sequence';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.release_identity');

-- A column that was moved to a tag or to snowflakes by hand may still own a sequence, which is stale.
CREATE FUNCTION idgen_private.kept_sequence(tbl regclass, col name, generator text) RETURNS regclass
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT coalesce((SELECT min(seq::oid)::regclass FROM idgen_private.column_calls(tbl, col)),
        pg_get_serial_sequence(tbl::text, col)::regclass)
    WHERE generator IN ('sequence', 'serial') AND NOT EXISTS (
        SELECT FROM idgen_private.column_calls(tbl, col) c WHERE c.generator IN ('segment', 'snowflake'))
$$;
COMMENT ON FUNCTION idgen_private.kept_sequence IS
    'the sequence that a column goes on using under this generator, or NULL';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.kept_sequence');

-- setval also moves back, so nothing may draw between the read and the write. Giving a sequence to
-- its own owner changes nothing, and locks it until the transaction ends.
CREATE FUNCTION idgen_private.advance_sequence(seq regclass, past bigint) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    increment bigint := (SELECT seqincrement FROM pg_sequence WHERE seqrelid = seq);
    stored record;
BEGIN
    EXECUTE format('ALTER SEQUENCE %s OWNER TO %s', seq,
        (SELECT relowner::regrole FROM pg_class WHERE oid = seq));
    EXECUTE format('SELECT last_value, is_called FROM %s', seq) INTO stored;

    -- Setting the same value again makes idgen_nextval give up its batches, which may hold `past`.
    PERFORM setval(seq, (stored.last_value
            + div(greatest(past::numeric - stored.last_value, 0), increment) * increment)::bigint,
        stored.is_called OR past >= stored.last_value);
END
$$;
COMMENT ON FUNCTION idgen_private.advance_sequence IS
    'makes an ascending sequence''s later values exceed a number, in its own strides';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.advance_sequence');

-- An identity column needs no right on its sequence, and a default does. Those who may write to
-- every table have that right already.
CREATE FUNCTION idgen_private.sequence_grants(tbl regclass, seq text, old_counters regclass[])
    RETURNS SETOF idgen_private.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT role::text, 'grant', format('GRANT USAGE ON SEQUENCE %s TO %I', seq, role)
    FROM idgen_private.inserters(tbl, old_counters) role
    WHERE role NOT IN ('pg_write_all_data', (SELECT pg_get_userbyid(relowner) FROM pg_class WHERE oid = tbl))
$$;
COMMENT ON FUNCTION idgen_private.sequence_grants IS
    'the steps that give a sequence to those who may insert, or could draw before';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.sequence_grants');

CREATE FUNCTION idgen_private.kept_sequence_steps(tbl regclass, col name, kept regclass, top bigint,
    widen boolean, to_idgen boolean) RETURNS SETOF idgen_private.step
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    largest CONSTANT bigint := 9223372036854775807;
    rules pg_sequence := (SELECT s FROM pg_sequence s WHERE seqrelid = kept);
    is_behind boolean;
BEGIN
    IF widen THEN
        RETURN QUERY SELECT * FROM idgen_private.widening_steps(tbl, col, largest, widen);
        RETURN QUERY SELECT kept::text, 'widen', format('ALTER SEQUENCE %s AS bigint NO MAXVALUE', kept)
            WHERE rules.seqmax < largest AND rules.seqincrement > 0 AND NOT rules.seqcycle;
        rules.seqmax := largest;
    END IF;

    is_behind := rules.seqincrement > 0 AND NOT rules.seqcycle AND top > idgen_private.sequence_top(kept);
    IF is_behind AND top::numeric + rules.seqincrement > rules.seqmax THEN
        RETURN NEXT idgen_private.review(kept::text, format('it would have no value above %s', top));
    ELSIF is_behind THEN
        RETURN NEXT (kept::text, 'advance'::text,
            format('SELECT idgen_private.advance_sequence(%L, %s)', kept, top));
    END IF;

    -- idgen_nextval skips a margin in a sequence that was last written before a promotion. One that it
    -- did not serve then owes none, so it is written again as it stands.
    IF to_idgen AND rules.seqincrement > 0
        AND NOT EXISTS (SELECT FROM idgen_private.column_calls(tbl, col) WHERE generator = 'sequence')
        AND pg_has_role((SELECT relowner FROM pg_class WHERE oid = kept), 'USAGE')
        AND NOT pg_is_in_recovery() AND NOT starts_with(pg_walfile_name(pg_current_wal_lsn()), '00000001')
    THEN
        RETURN NEXT (kept::text, 'advance'::text,
            format('SELECT idgen_private.advance_sequence(%L, %L)', kept, -largest - 1));
    END IF;

    -- A sequence that others use too must not be dropped with this table.
    RETURN QUERY SELECT kept::text, 'own sequence',
            format('ALTER SEQUENCE %s OWNED BY %s', kept, idgen_private.column_name(tbl, col))
        FROM idgen_private.old_sequences(tbl, col) s
        WHERE s.seq = kept AND s.other_users IS NULL AND pg_get_serial_sequence(tbl::text, col) IS NULL
            AND (SELECT (relnamespace, relowner) FROM pg_class WHERE oid = kept)
                = (SELECT (relnamespace, relowner) FROM pg_class WHERE oid = tbl);
END
$$;
COMMENT ON FUNCTION idgen_private.kept_sequence_steps IS
    'the steps that make a column''s own sequence fit it and exceed its top';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.kept_sequence_steps');

CREATE FUNCTION idgen_private.new_sequence_name(tbl regclass, col name) RETURNS text
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    relation pg_class := (SELECT c FROM pg_class c WHERE c.oid = tbl);
    stem text := relation.relname || '_' || col;
    suffix text := '_seq';
    attempt int := 0;
    result text;
BEGIN
    LOOP
        WHILE octet_length(stem || suffix) > 63 LOOP
            stem := left(stem, -1);
        END LOOP;
        result := format('%s.%I', relation.relnamespace::regnamespace, stem || suffix);
        EXIT WHEN to_regclass(result) IS NULL;
        attempt := attempt + 1;
        suffix := '_seq' || attempt;
    END LOOP;
    RETURN result;
END
$$;
COMMENT ON FUNCTION idgen_private.new_sequence_name IS 'a free name like that of a serial''s sequence';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.new_sequence_name');

CREATE FUNCTION idgen_private.new_sequence_steps(tbl regclass, col name, seq text, top bigint,
    widen boolean, dry_run boolean) RETURNS SETOF idgen_private.step
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    largest CONSTANT bigint := 9223372036854775807;
    old_tag text := idgen_private.present_tag(tbl, col);
    cap bigint := (SELECT coalesce(min(id_limit), largest)
        FROM idgen_private.narrow_columns(tbl, col, largest) WHERE NOT widen);
    stride int := 1;
    first_id numeric := top + 1::numeric;
    other_users text;
    old record;
BEGIN
    IF old_tag IS NOT NULL THEN
        SELECT string_agg(idgen_private.column_name(f.tbl, f.col), ', ' ORDER BY f.tbl::text, f.col)
        INTO other_users FROM idgen_private.fed_columns() f
        WHERE f.tag = old_tag AND NOT (f.col = new_sequence_steps.col
            AND f.tbl IN (SELECT idgen_private.table_family(new_sequence_steps.tbl)));
        IF other_users IS NOT NULL THEN
            RAISE dependent_objects_still_exist USING
                MESSAGE = format('tag "%s" is also used by %s', old_tag, other_users),
                DETAIL = 'The tag and a new sequence would issue the same numbers.',
                HINT = 'If these columns may have the same IDs, first adopt each to a tag of its own.';
        END IF;

        SELECT * INTO old FROM @extschema@.idgen_segments WHERE tag = old_tag;
        IF old.shared_as IS NOT NULL THEN
            RAISE object_not_in_prerequisite_state USING
                MESSAGE = format('tag "%s" is shared, and a sequence would repeat other servers'' IDs', old_tag),
                HINT = 'If no other server draws from it any more, call idgen_unshare_segment() first.';
        ELSIF FOUND THEN
            stride := old.increment;
            first_id := greatest(first_id, old.max_id + 1::numeric, old.start);
            first_id := first_id + mod(mod(old.start - first_id, stride) + stride, stride);
            cap := CASE WHEN widen THEN cap ELSE least(cap, old.max_value) END;
        ELSE
            old_tag := NULL;
        END IF;
    ELSIF EXISTS (SELECT FROM idgen_private.column_calls(tbl, col) WHERE generator = 'snowflake' AND direct)
    THEN
        first_id := greatest(first_id, 1 + CASE WHEN dry_run
            THEN @extschema@.idgen_snowflake_floor(clock_timestamp()) ELSE @extschema@.idgen_snowflake() END);
    END IF;
    IF first_id > cap THEN
        RAISE sequence_generator_limit_exceeded USING
            MESSAGE = format('a sequence would have no ID left for %s', idgen_private.column_name(tbl, col)),
            DETAIL = format('Its next ID would be %s, and its limit %s.', first_id, cap),
            HINT = 'Pass widen => true.';
    END IF;

    RETURN QUERY SELECT * FROM idgen_private.widening_steps(tbl, col, cap, widen);

    -- START is where RESTART IDENTITY goes back to.
    RETURN NEXT (seq, 'create sequence'::text,
        format('CREATE SEQUENCE %1$s AS %2$s INCREMENT %3$s MINVALUE %4$s MAXVALUE %5$s START %4$s; '
            'ALTER SEQUENCE %1$s RESTART %6$s; ALTER SEQUENCE %1$s OWNER TO %7$s; '
            'ALTER SEQUENCE %1$s OWNED BY %8$s', seq,
            CASE WHEN cap <= 32767 THEN 'smallint' WHEN cap <= 2147483647 THEN 'integer' ELSE 'bigint' END,
            stride, mod(first_id - 1, stride) + 1, cap, first_id,
            (SELECT relowner::regrole FROM pg_class WHERE oid = tbl), idgen_private.column_name(tbl, col)));
    RETURN QUERY SELECT * FROM idgen_private.sequence_grants(tbl, seq,
        ARRAY[to_regclass('idgen_private.' || idgen_private.sequence_name(old_tag))]);

    -- The tag would issue the same numbers as the sequence.
    RETURN QUERY SELECT old_tag, 'drop tag', format('SELECT @extschema@.idgen_drop_segment(%L)', old_tag)
        WHERE old_tag IS NOT NULL;
END
$$;
COMMENT ON FUNCTION idgen_private.new_sequence_steps IS
    'the steps that give a column a sequence above all that its generator has issued';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.new_sequence_steps');

CREATE FUNCTION idgen_private.sequence_steps(tbl regclass, col name, generator text, kept regclass,
    top bigint, widen boolean, dry_run boolean) RETURNS SETOF idgen_private.step
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    seq text := coalesce(kept::text, idgen_private.new_sequence_name(tbl, col));
    is_identity boolean := (SELECT attidentity <> '' FROM pg_attribute WHERE attrelid = tbl AND attname = col);
BEGIN
    IF kept IS NULL THEN
        RETURN QUERY SELECT * FROM idgen_private.new_sequence_steps(tbl, col, seq, top, widen, dry_run);
    ELSE
        IF is_identity AND generator = 'sequence' THEN
            RETURN QUERY SELECT idgen_private.column_name(member, col), 'drop identity',
                    format('SELECT idgen_private.release_identity(%L, %L)', member, col)
                FROM idgen_private.table_family(tbl) member
                WHERE (SELECT attidentity <> '' FROM pg_attribute WHERE attrelid = member AND attname = col)
                    AND member NOT IN (SELECT s.identity_of FROM idgen_private.old_sequences(tbl, col) s
                        WHERE s.seq <> kept AND s.identity_of IS NOT NULL);
        END IF;
        RETURN QUERY SELECT * FROM idgen_private.kept_sequence_steps(tbl, col, kept, top, widen,
            generator = 'sequence');

        -- An identity column is on plain nextval already.
        IF is_identity AND generator = 'serial' THEN
            RETURN;
        ELSIF is_identity OR NOT EXISTS (SELECT FROM idgen_private.column_calls(tbl, col) c WHERE c.seq = kept)
        THEN
            RETURN QUERY SELECT * FROM idgen_private.sequence_grants(tbl, seq, '{}');
        END IF;
    END IF;
    RETURN NEXT (idgen_private.column_name(tbl, col), 'set default'::text,
        format('ALTER TABLE %s ALTER COLUMN %I SET DEFAULT %s(%L)', tbl, col,
            CASE generator WHEN 'sequence' THEN '@extschema@.idgen_nextval' ELSE 'nextval' END, seq));
END
$$;
COMMENT ON FUNCTION idgen_private.sequence_steps IS
    'the steps that put a column on idgen_nextval or on nextval';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.sequence_steps');
