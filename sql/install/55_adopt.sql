-- Moving a column to a generator. All of this runs with the caller's rights. The steps are planned
-- first, so that a dry run meets the same refusals, and a refusal comes before any change.

CREATE FUNCTION idgen_private.check_adoptable(tbl regclass, col name) RETURNS void
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    relation pg_class := (SELECT c FROM pg_class c WHERE c.oid = tbl);
    target record;
BEGIN
    IF coalesce(relation.relkind NOT IN ('r', 'p'), true) THEN
        RAISE wrong_object_type USING MESSAGE = format('%s is not a table', tbl),
            HINT = 'Name the table that holds the key.';
    ELSIF NOT pg_has_role(relation.relowner, 'USAGE') THEN
        RAISE insufficient_privilege USING MESSAGE = format('must be owner of table %s', tbl),
            HINT = 'idgen_adopt runs with its caller''s rights.';
    END IF;

    SELECT a.attinhcount, a.attgenerated, a.atttypid::regtype AS type INTO target
    FROM pg_attribute a WHERE a.attrelid = tbl AND a.attname = col AND a.attnum > 0;
    IF NOT FOUND THEN
        RAISE undefined_column USING
            MESSAGE = format('column "%s" of table %s does not exist', col, tbl),
            HINT = coalesce((SELECT format('Write the name exactly, without double quotes: %L.', attname)
                    FROM pg_attribute
                    WHERE attrelid = tbl AND lower(attname) = lower(btrim(col, ' "')) LIMIT 1),
                'Name the column that holds the key.');
    ELSIF target.attinhcount > 0 THEN
        RAISE wrong_object_type USING
            MESSAGE = format('column %s is inherited', idgen_private.column_name(tbl, col)),
            HINT = format('Adopt %s, which moves its partitions or children too.',
                coalesce(pg_partition_root(tbl),
                    (SELECT min(inhparent)::regclass FROM pg_inherits WHERE inhrelid = tbl)));
    ELSIF target.attgenerated <> '' THEN
        RAISE wrong_object_type USING
            MESSAGE = format('column %s is generated', idgen_private.column_name(tbl, col)),
            HINT = 'Adopt the column that it is computed from.';
    ELSIF NOT idgen_private.holds_integers(tbl, col) THEN
        RAISE datatype_mismatch USING
            MESSAGE = format('column %s is of type %s', idgen_private.column_name(tbl, col), target.type),
            HINT = 'Only smallint, integer and bigint columns can be adopted.';
    END IF;
END
$$;
COMMENT ON FUNCTION idgen_private.check_adoptable(regclass, name) IS
    'fails unless the caller can adopt this column';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.check_adoptable(regclass, name)');

CREATE FUNCTION idgen_private.snowflake_steps(tbl regclass, col name, top bigint, widen boolean)
    RETURNS SETOF idgen_private.step
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN QUERY SELECT * FROM idgen_private.widening_steps(tbl, col,
        @extschema@.idgen_snowflake_floor(timestamptz 'infinity'), widen);

    -- Drawing is left for last, since a dry run must not commit a new server to its layout.
    IF top < @extschema@.idgen_snowflake_floor(clock_timestamp())
        OR top < @extschema@.idgen_snowflake() THEN
        RETURN;
    END IF;

    -- The mark is the whole server's, so it moves unasked only by what a fast clock explains.
    IF top >= @extschema@.idgen_snowflake_floor(clock_timestamp() + interval '1 minute') THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('%s has reached %s, far above this server''s snowflakes',
                idgen_private.column_name(tbl, col), top),
            HINT = format('Set idgen.layout to the layout that made these IDs, or run '
                'SELECT @extschema@.idgen_advance_snowflake(%s), which puts the time in every later '
                'snowflake ahead.', top);
    END IF;
    RETURN NEXT ('snowflakes'::text, 'advance'::text,
        format('SELECT @extschema@.idgen_advance_snowflake(%s)', top));
END
$$;
COMMENT ON FUNCTION idgen_private.snowflake_steps(regclass, name, bigint, boolean) IS
    'the steps that make snowflakes fit a column and exceed its top';
CALL idgen_private.allow('everyone',
    'FUNCTION idgen_private.snowflake_steps(regclass, name, bigint, boolean)');

CREATE FUNCTION idgen_private.segment_steps(tbl regclass, col name, top bigint, widen boolean,
    tag_name text, sequences regclass[]) RETURNS SETOF idgen_private.step
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    largest CONSTANT bigint := 9223372036854775807;
    old pg_sequence := (SELECT s FROM pg_sequence s WHERE seqrelid = sequences[1]);
    existing record;
    cap bigint;
    first_id numeric := top + 1::numeric;
    position bigint;
BEGIN
    SELECT t.start, t.increment, t.max_value, t.max_id, t.shared_as INTO existing
    FROM @extschema@.idgen_segments t WHERE t.tag = tag_name;
    SELECT coalesce(min(id_limit), largest) INTO cap
    FROM idgen_private.narrow_columns(tbl, col, largest) WHERE NOT widen;

    IF old.seqincrement > 1 THEN
        -- Another server probably issues the numbers in between, so keep to these.
        EXECUTE format('SELECT last_value FROM %s', sequences[1]) INTO position;
        first_id := first_id + mod(mod(position - first_id, old.seqincrement) + old.seqincrement,
            old.seqincrement);
        IF mod(existing.increment, old.seqincrement) <> 0
            OR mod(existing.start - first_id, old.seqincrement) <> 0 THEN
            RAISE object_not_in_prerequisite_state USING
                MESSAGE = format('tag "%s" would issue numbers that %s leaves to others',
                    tag_name, sequences[1]),
                HINT = 'Name a new tag, which takes over the sequence''s increment.';
        END IF;
    END IF;

    IF existing IS NULL THEN
        -- A sequence's own limit counts if somebody chose it.
        IF old.seqmax < idgen_private.type_limit(old.seqtypid, -1) AND NOT widen THEN
            cap := least(cap, old.seqmax);
        END IF;
        RETURN QUERY SELECT * FROM idgen_private.widening_steps(tbl, col, cap, widen);
        RETURN NEXT (tag_name, 'create tag'::text,
            format('SELECT @extschema@.idgen_create_segment(%L, start => %s%s%s)', tag_name, first_id,
                ', increment => ' || nullif(old.seqincrement, 1),
                ', max_value => ' || nullif(cap, largest)));
    ELSE
        -- A lower limit must not end the IDs of other columns or servers.
        IF cap >= existing.max_value OR existing.shared_as IS NOT NULL
            OR idgen_private.other_users_of_tag(tag_name, tbl, col) IS NOT NULL THEN
            cap := existing.max_value;
        END IF;
        first_id := greatest(first_id, existing.start,
            CASE WHEN cap < existing.max_value THEN existing.max_id + 1::numeric END);
        RETURN QUERY SELECT * FROM idgen_private.widening_steps(tbl, col, cap, widen);
        IF cap < existing.max_value THEN
            RETURN NEXT (tag_name, 'cap tag'::text,
                format('SELECT @extschema@.idgen_alter_segment(%L, max_value => %s)', tag_name, cap));
        END IF;
        RETURN NEXT (tag_name, 'advance'::text,
            format('SELECT @extschema@.idgen_advance_segment(%L, %s)', tag_name, top));
    END IF;

    IF first_id > cap THEN
        RAISE sequence_generator_limit_exceeded USING
            MESSAGE = format('tag "%s" would have no ID left for %s', tag_name,
                idgen_private.column_name(tbl, col)),
            DETAIL = format('Its next ID would be %s, and its limit %s.', first_id, cap),
            HINT = 'Pass widen => true, or name a tag that has room.';
    END IF;
    RETURN QUERY SELECT role::text, 'grant',
            format('SELECT @extschema@.idgen_grant_segment(%L, %L)', tag_name, role)
        FROM idgen_private.inserters(tbl, sequences) role;
END
$$;
COMMENT ON FUNCTION idgen_private.segment_steps(regclass, name, bigint, boolean, text, regclass[])
    IS 'the steps that make a tag fit a column, exceed its top and serve those who insert';
CALL idgen_private.allow('everyone',
    'FUNCTION idgen_private.segment_steps(regclass, name, bigint, boolean, text, regclass[])');

-- An old sequence could issue the same numbers as the new generator, so it must have no other user.
CREATE FUNCTION idgen_private.release_steps(tbl regclass, col name) RETURNS SETOF idgen_private.step
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    old record;
BEGIN
    FOR old IN SELECT * FROM idgen_private.old_sequences(tbl, col) s,
        LATERAL (SELECT seqincrement FROM pg_sequence WHERE seqrelid = s.seq OFFSET 0) rules
        WHERE NOT idgen_private.is_stand_in(s.seq)
    LOOP
        IF old.other_users IS NOT NULL THEN
            RAISE dependent_objects_still_exist USING
                MESSAGE = format('sequence %s is also used by %s', old.seq, old.other_users),
                HINT = 'Adopting stops the sequence. Move its other users off it first.';
        ELSIF old.seqincrement < 0 THEN
            RAISE feature_not_supported USING
                MESSAGE = format('sequence %s counts downward', old.seq),
                HINT = 'Every generator of idgen counts upward.';
        ELSIF old.identity_of IS NOT NULL THEN
            RETURN NEXT (idgen_private.column_name(old.identity_of, col), 'drop identity'::text,
                format('ALTER TABLE %s ALTER COLUMN %I DROP IDENTITY', old.identity_of, col));
        END IF;
    END LOOP;
END
$$;
COMMENT ON FUNCTION idgen_private.release_steps IS
    'the steps that free a column from its identity; fails if its sequences cannot be given up';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.release_steps');

-- The column ends up with one sequence, its own, which keeps its name. It becomes a stand-in under a
-- tag or snowflakes, and otherwise starts anew. Its other sequences, such as its partitions', are dropped.
CREATE FUNCTION idgen_private.adoption_steps(tbl regclass, col name, generator text, tag text,
    widen boolean, dry_run boolean) RETURNS SETOF idgen_private.step
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    label text := idgen_private.column_name(tbl, col);
    counting regclass[] := ARRAY(
        SELECT seq FROM idgen_private.old_sequences(tbl, col) WHERE NOT idgen_private.is_stand_in(seq));
    own record;
    own_name text;
    top bigint;
    unsure bigint;
BEGIN
    RETURN QUERY SELECT * FROM idgen_private.release_steps(tbl, col);
    IF generator = 'snowflake' OR EXISTS (
        SELECT FROM idgen_private.column_calls(tbl, col) c WHERE c.generator = 'snowflake')
    THEN
        top := greatest(idgen_private.column_top(tbl, col),
            (SELECT max(idgen_private.sequence_top(seq)) FROM unnest(counting) seq));
    ELSE
        SELECT * INTO top, unsure FROM idgen_private.starting_point(tbl, col, counting,
            array_remove(ARRAY[tag, idgen_private.present_tag(tbl, col)], NULL));
    END IF;

    -- A table that was made LIKE another has that one's stand-in, which it must leave alone.
    SELECT seq, identity_of IS NULL AS stays INTO own FROM idgen_private.old_sequences(tbl, col)
    WHERE seq = pg_get_serial_sequence(tbl::text, col)::regclass OR other_users IS NULL
    ORDER BY seq IS DISTINCT FROM pg_get_serial_sequence(tbl::text, col)::regclass, seq LIMIT 1;
    own_name := coalesce(own.seq::text, idgen_private.new_sequence_name(tbl, col));
    IF own.stays IS NOT TRUE THEN
        RETURN NEXT idgen_private.creation_step(tbl, col, own_name);
    END IF;

    IF generator = 'snowflake' THEN
        RETURN QUERY SELECT * FROM idgen_private.snowflake_steps(tbl, col, top, widen);
    ELSIF generator = 'segment' THEN
        RETURN QUERY SELECT * FROM idgen_private.segment_steps(tbl, col, top, widen, tag, counting);
    ELSE
        -- A stand-in cannot start anew while the default still has it as one.
        RETURN NEXT (label, 'set default'::text,
            format('ALTER TABLE %s ALTER COLUMN %I SET DEFAULT nextval(%L)', tbl, col, own_name));
        RETURN QUERY SELECT * FROM idgen_private.new_sequence_steps(tbl, col, own_name, top, widen, dry_run);
        RETURN NEXT idgen_private.serving_step(own_name, generator = 'sequence');
    END IF;
    IF generator IN ('snowflake', 'segment') AND NOT idgen_private.is_stand_in(own.seq) THEN
        RETURN NEXT idgen_private.stand_in_step(tbl, own_name);
    END IF;
    RETURN QUERY SELECT label, 'set default',
            format('ALTER TABLE %s ALTER COLUMN %I SET DEFAULT idgen_private.key(@extschema@.%s, %L)', tbl, col,
                coalesce('idgen_segment(' || quote_literal(tag) || ')', 'idgen_snowflake()'), own_name)
        WHERE generator IN ('snowflake', 'segment');
    RETURN QUERY SELECT s.seq::text, 'drop sequence', format('DROP SEQUENCE %s', s.seq)
        FROM idgen_private.old_sequences(tbl, col) s
        WHERE s.identity_of IS NULL AND s.other_users IS NULL AND s.seq <> own.seq;

    IF unsure IS NOT NULL THEN
        RAISE WARNING 'the counter of % stays below some of its rows, which go up to %', label, unsure
            USING DETAIL = 'They do not run on from the counter, so they may be another site''s.',
                HINT = 'If so, give the counter a maximum below them. If not, run the statement that '
                    'idgen_check() shows.';
        RETURN NEXT (label, 'review'::text, NULL::text);
    END IF;
    PERFORM idgen_private.warn_of_losses(tbl, col, generator, dry_run);
    PERFORM idgen_private.warn_of_other_sources(tbl, col, counting, top);
END
$$;
COMMENT ON FUNCTION idgen_private.adoption_steps IS 'the steps that move a locked column to a generator';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.adoption_steps');

CREATE FUNCTION @extschema@.idgen_adopt(tbl regclass, col name, generator text DEFAULT 'snowflake',
    tag text DEFAULT NULL, widen boolean DEFAULT false, dry_run boolean DEFAULT false)
    RETURNS TABLE (object text, action text, sql text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET quote_all_identifiers = off
    SET jit = off
AS $$
DECLARE
    keeps boolean;
BEGIN
    generator := lower(btrim(substr(generator, 1, 64)));
    IF num_nulls(tbl, col, generator, widen, dry_run) > 0 THEN
        RAISE null_value_not_allowed USING MESSAGE = 'only the tag may be null in idgen_adopt',
            HINT = 'Leave an argument out to get its default.';
    ELSIF generator NOT IN ('snowflake', 'segment', 'sequence', 'serial') THEN
        RAISE invalid_parameter_value USING MESSAGE = format('unknown generator "%s"', generator),
            HINT = 'The generators are ''snowflake'', ''segment'', ''sequence'' and ''serial''.';
    ELSIF generator <> 'segment' AND tag IS NOT NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = format('%ss have no tag', generator),
            HINT = 'Pass generator => ''segment'' to use a tag.';
    ELSIF tag IS NOT NULL AND NOT idgen_private.is_name(tag) THEN
        RAISE invalid_parameter_value USING MESSAGE = 'a tag must have 1 to 128 characters',
            HINT = 'Leave the tag out to name it after the column.';
    END IF;
    PERFORM idgen_private.check_adoptable(tbl, col);
    keeps := idgen_private.keeps_its_sequences(tbl, col, generator);
    IF NOT dry_run AND NOT keeps
        AND current_setting('transaction_isolation') IN ('repeatable read', 'serializable') THEN
        RAISE invalid_transaction_state USING
            MESSAGE = 'idgen_adopt needs the isolation level READ COMMITTED',
            DETAIL = 'It must see the rows that were committed while it waited for its lock.',
            HINT = 'Start the transaction with BEGIN ISOLATION LEVEL READ COMMITTED.';
    END IF;

    -- On a copy, counters must jump before their limits are read or rewritten.
    PERFORM idgen_private.settle_counters() WHERE NOT dry_run;
    IF generator = 'segment' AND tag IS NULL THEN
        tag := coalesce(idgen_private.present_tag(tbl, col), left(idgen_private.column_name(tbl, col), 128));
    END IF;

    -- Each query sees what the steps before it have waited for. A sequence cannot be named in LOCK,
    -- but altering it keeps nextval() out until the transaction ends.
    FOR stage IN 1..3 LOOP
        FOR object, action, sql IN
            SELECT step.object, step.action, idgen_private.cluster_step(tbl, col, step.action, step.sql) FROM (
                SELECT tbl::text, 'lock', format('LOCK TABLE %s', tbl) WHERE stage = 1 AND (widen OR NOT keeps)
                UNION ALL
                SELECT s.seq::text, 'lock', format('ALTER SEQUENCE %s NO CYCLE', s.seq)
                FROM idgen_private.old_sequences(tbl, col) s
                WHERE stage = 2 AND NOT keeps AND NOT idgen_private.is_stand_in(s.seq)
                UNION ALL
                SELECT old_tag, 'lock', format('SELECT @extschema@.idgen_alter_segment(%L)', old_tag)
                FROM idgen_private.present_tag(tbl, col) old_tag
                WHERE stage = 2 AND generator IN ('sequence', 'serial')
                    AND to_regclass('idgen_private.' || idgen_private.sequence_name(old_tag)) IS NOT NULL
                UNION ALL
                SELECT * FROM idgen_private.adoption_steps(tbl, col, generator, tag, widen, dry_run)
                WHERE stage = 3 AND NOT keeps
                UNION ALL
                SELECT * FROM idgen_private.kept_sequence_steps(tbl, col, generator = 'sequence', widen)
                WHERE stage = 3 AND keeps
            ) step(object, action, sql)
        LOOP
            IF sql IS NOT NULL AND NOT dry_run THEN
                EXECUTE sql;
            END IF;
            RETURN NEXT;
        END LOOP;
    END LOOP;

    -- The table must not come to depend on a generator that fails.
    IF generator = 'snowflake' AND NOT dry_run THEN
        PERFORM @extschema@.idgen_snowflake();
    END IF;
END
$$;
COMMENT ON FUNCTION @extschema@.idgen_adopt(regclass, name, text, text, boolean, boolean) IS
    'has a key column''s sequence served, or moves the column to snowflakes, a tag or back; returns the steps';
CALL idgen_private.allow('everyone',
    'FUNCTION idgen_adopt(regclass, name, text, text, boolean, boolean)');
