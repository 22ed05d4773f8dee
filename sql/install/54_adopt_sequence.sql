-- Having idgen serve a column's sequence ('sequence'), or leaving that to the server again ('serial').
-- A column that has a sequence stays as it is. Any other gets one, and a default as a serial has.

-- A column that was moved to a tag or to snowflakes by hand may still own a sequence, which is stale.
CREATE FUNCTION idgen_private.keeps_its_sequences(tbl regclass, col name, generator text) RETURNS boolean
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT generator IN ('sequence', 'serial')
        AND NOT EXISTS (SELECT FROM idgen_private.column_calls(tbl, col) c
            WHERE c.generator IN ('segment', 'snowflake'))
        AND (EXISTS (SELECT FROM idgen_private.column_calls(tbl, col) c WHERE c.seq IS NOT NULL)
            OR EXISTS (SELECT FROM idgen_private.old_sequences(tbl, col) s WHERE NOT idgen_private.is_stand_in(s.seq)))
$$;
COMMENT ON FUNCTION idgen_private.keeps_its_sequences IS
    'whether a column goes on with the sequences that it has under this generator';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.keeps_its_sequences');

-- Unlike setval, it never moves a sequence back, leaves currval alone, and keeps no lock.
CREATE FUNCTION idgen_private.advance_sequence(seq regclass, past bigint) RETURNS void
    LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'idgen_pg_advance_sequence';
COMMENT ON FUNCTION idgen_private.advance_sequence IS
    'makes an ascending sequence''s later values exceed a number, in its own strides';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.advance_sequence');

CREATE FUNCTION idgen_private.serving_step(seq text, is_wanted boolean) RETURNS idgen_private.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT seq, CASE WHEN is_wanted THEN 'serve' ELSE 'give back' END,
        format('SELECT idgen_private.serve_sequence(%L, %s)', seq, is_wanted::text)
$$;
COMMENT ON FUNCTION idgen_private.serving_step IS 'the step that has a sequence served, or no longer';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.serving_step');

-- Only widening, and the way back from a default that names idgen_nextval, alter the table.
CREATE FUNCTION idgen_private.kept_sequence_steps(tbl regclass, col name, is_wanted boolean, widen boolean)
    RETURNS SETOF idgen_private.step
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    largest CONSTANT bigint := 9223372036854775807;
    kept regclass;
    oddity text;
BEGIN
    IF widen THEN
        RETURN QUERY SELECT * FROM idgen_private.widening_steps(tbl, col, largest, widen);
    END IF;
    FOR kept IN SELECT seq FROM idgen_private.old_sequences(tbl, col)
        UNION SELECT seq FROM idgen_private.column_calls(tbl, col) WHERE seq IS NOT NULL ORDER BY 1
    LOOP
        RETURN QUERY SELECT kept::text, 'widen', format('ALTER SEQUENCE %s AS bigint NO MAXVALUE', kept)
            FROM pg_sequence
            WHERE seqrelid = kept AND widen AND seqmax < largest AND seqincrement > 0 AND NOT seqcycle;
        oddity := idgen_private.oddity(kept);
        IF is_wanted AND oddity IS NOT NULL THEN
            RETURN NEXT idgen_private.review(kept::text, format('it %s, so idgen cannot serve it', oddity));
        ELSE
            RETURN NEXT idgen_private.serving_step(kept::text, is_wanted);
        END IF;
    END LOOP;
    RETURN QUERY SELECT idgen_private.column_name(tbl, col), 'set default',
            format('ALTER TABLE %s ALTER COLUMN %I SET DEFAULT nextval(%L)', tbl, col, seq)
        FROM idgen_private.column_calls(tbl, col)
        WHERE NOT is_wanted AND generator = 'sequence' AND direct AND seq IS NOT NULL;
END
$$;
COMMENT ON FUNCTION idgen_private.kept_sequence_steps IS
    'the steps that have a column''s own sequences served, or no longer';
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

CREATE FUNCTION idgen_private.creation_step(tbl regclass, col name, seq text) RETURNS idgen_private.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT seq, 'create sequence',
        format('CREATE SEQUENCE %1$s; ALTER SEQUENCE %1$s OWNER TO %2$s; ALTER SEQUENCE %1$s OWNED BY %3$s',
            seq, relowner::regrole, idgen_private.column_name(tbl, col))
    FROM pg_class WHERE oid = tbl
$$;
COMMENT ON FUNCTION idgen_private.creation_step IS 'the step that gives a column a sequence of its own';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.creation_step');

-- The column's sequence `seq` exists by the time that these run.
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
        other_users := idgen_private.other_users_of_tag(old_tag, tbl, col);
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
    RETURN NEXT (seq, 'start sequence'::text,
        format('ALTER SEQUENCE %1$s AS %2$s INCREMENT %3$s MINVALUE %4$s MAXVALUE %5$s START %4$s RESTART %6$s',
            seq, CASE WHEN cap <= 32767 THEN 'smallint' WHEN cap <= 2147483647 THEN 'integer' ELSE 'bigint' END,
            stride, mod(first_id - 1, stride) + 1, cap, first_id));

    -- Those who may write to every table have this right already. The database's owner has it on any tag.
    RETURN QUERY SELECT role::text, 'grant', format('GRANT USAGE ON SEQUENCE %s TO %I', seq, role)
        FROM idgen_private.inserters(tbl, ARRAY[to_regclass('idgen_private.' || idgen_private.sequence_name(old_tag))]) role
        WHERE role NOT IN ('pg_write_all_data', 'pg_database_owner',
            (SELECT pg_get_userbyid(relowner) FROM pg_class WHERE oid = tbl));

    -- The tag would issue the same numbers as the sequence.
    RETURN QUERY SELECT old_tag, 'drop tag', format('SELECT @extschema@.idgen_drop_segment(%L)', old_tag)
        WHERE old_tag IS NOT NULL;
END
$$;
COMMENT ON FUNCTION idgen_private.new_sequence_steps IS
    'the steps that give a column a sequence above all that its generator has issued';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.new_sequence_steps');

-- Under a tag or snowflakes, the sequence stays for what asks for its name or its currval, or sets it.
-- Once it has been called, an increment this large keeps plain nextval from issuing anything.
CREATE FUNCTION idgen_private.stand_in_step(tbl regclass, seq text) RETURNS idgen_private.step
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT seq, 'retire sequence', concat(
        format('ALTER SEQUENCE %s AS bigint INCREMENT 9223372036854775807 MINVALUE 1 NO MAXVALUE START 1 '
            'RESTART CACHE 1', seq),
        CASE WHEN relpersistence = 'p' THEN format('; SELECT idgen_private.advance_sequence(%L, 1)', seq) END,
        CASE WHEN relpersistence <> 't' THEN '; ' || (idgen_private.serving_step(seq, true)).sql END)
    FROM pg_class WHERE oid = tbl
$$;
COMMENT ON FUNCTION idgen_private.stand_in_step IS 'the step that keeps a column''s sequence from issuing IDs';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.stand_in_step');
