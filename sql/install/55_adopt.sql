-- Moving a column to a generator. All of this runs with the caller's rights. The steps are planned
-- first, so that a dry run meets the same refusals, and a refusal comes before any change.

CREATE TYPE idgen_private.step AS (object text, action text, sql text);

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
            HINT = 'idgen_adopt alters the table with its caller''s rights.';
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

-- Each must be dropped, since its owner could always draw the same numbers from it again.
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

-- A default runs as the role that inserts, also when it inserts through a view.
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
        WHERE pg_relation_is_updatable(r.ev_class, false) & 8 <> 0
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

CREATE FUNCTION idgen_private.widening_steps(tbl regclass, col name, needed bigint, widen boolean)
    RETURNS SETOF idgen_private.step
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    -- Changing a column of a domain to bigint would drop the domain's constraints unasked.
    blockers text := (SELECT string_agg(format('%s (%s)', n.label, n.type), ', ')
        FROM idgen_private.narrow_columns(tbl, col, needed) n JOIN pg_type t ON t.oid = n.type
        WHERE NOT widen OR t.typtype = 'd');
BEGIN
    IF blockers IS NOT NULL THEN
        RAISE datatype_mismatch USING
            MESSAGE = format('columns are too narrow for the generator''s IDs: %s', blockers),
            DETAIL = format('Its IDs go up to %s.', needed),
            HINT = CASE WHEN widen THEN 'Change these columns to a domain over bigint first.'
                ELSE 'Pass widen => true to make them bigint, which rewrites their tables, '
                    'or use a new tag with generator => ''segment''.' END;
    END IF;
    RETURN QUERY SELECT n.label, 'widen', n.widen_sql
        FROM idgen_private.narrow_columns(tbl, col, needed) n;
END
$$;
COMMENT ON FUNCTION idgen_private.widening_steps(regclass, name, bigint, boolean) IS
    'the steps that let a key and its foreign keys hold an ID; fails if they are not allowed';
CALL idgen_private.allow('everyone',
    'FUNCTION idgen_private.widening_steps(regclass, name, bigint, boolean)');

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
        IF cap >= existing.max_value OR existing.shared_as IS NOT NULL OR EXISTS (
            SELECT FROM idgen_private.fed_columns() f WHERE f.tag = tag_name
                AND f.tbl NOT IN (SELECT idgen_private.table_family(segment_steps.tbl))) THEN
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

-- The tag is NULL for snowflakes.
CREATE FUNCTION idgen_private.adoption_steps(tbl regclass, col name, tag text, widen boolean)
    RETURNS SETOF idgen_private.step
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    label text := idgen_private.column_name(tbl, col);
    sequences regclass[] := ARRAY(SELECT seq FROM idgen_private.old_sequences(tbl, col));
    top bigint := idgen_private.column_top(tbl, col, sequences);
    readers text[] := ARRAY(SELECT idgen_private.stale_readers(sequences)::text);
    old record;
BEGIN
    FOR old IN SELECT * FROM idgen_private.old_sequences(tbl, col) s,
        LATERAL (SELECT seqincrement FROM pg_sequence WHERE seqrelid = s.seq OFFSET 0) rules
    LOOP
        IF old.other_users IS NOT NULL THEN
            RAISE dependent_objects_still_exist USING
                MESSAGE = format('sequence %s is also used by %s', old.seq, old.other_users),
                HINT = 'Adopting drops the sequence. Move its other users off it first.';
        ELSIF old.seqincrement < 0 THEN
            RAISE feature_not_supported USING
                MESSAGE = format('sequence %s counts downward', old.seq),
                HINT = 'Every generator of idgen counts upward.';
        ELSIF old.identity_of IS NOT NULL THEN
            RETURN NEXT (idgen_private.column_name(old.identity_of, col), 'drop identity'::text,
                format('ALTER TABLE %s ALTER COLUMN %I DROP IDENTITY', old.identity_of, col));
        END IF;
    END LOOP;

    IF tag IS NULL THEN
        RETURN QUERY SELECT * FROM idgen_private.snowflake_steps(tbl, col, top, widen);
    ELSE
        RETURN QUERY SELECT * FROM idgen_private.segment_steps(tbl, col, top, widen, tag, sequences);
    END IF;
    RETURN NEXT (label, 'set default'::text,
        format('ALTER TABLE %s ALTER COLUMN %I SET DEFAULT @extschema@.%s', tbl, col,
            coalesce('idgen_segment(' || quote_literal(tag) || ')', 'idgen_snowflake()')));
    RETURN QUERY SELECT s.seq::text, 'drop sequence', format('DROP SEQUENCE %s', s.seq)
        FROM idgen_private.old_sequences(tbl, col) s WHERE s.identity_of IS NULL;
    RETURN QUERY SELECT unnest(readers), 'review', NULL;

    SELECT a.attidentity, pg_get_expr(d.adbin, d.adrelid) AS source INTO old
    FROM pg_attribute a LEFT JOIN pg_attrdef d ON d.adrelid = a.attrelid AND d.adnum = a.attnum
    WHERE a.attrelid = tbl AND a.attname = col;
    IF old.attidentity = 'a' THEN
        RAISE WARNING '% loses GENERATED ALWAYS', label
            USING DETAIL = 'An INSERT can then give it a value of its own.';
    ELSIF old.source IS NOT NULL AND NOT EXISTS (SELECT FROM idgen_private.column_calls(tbl, col) c
        WHERE c.direct AND c.generator = 'serial' AND c.seq IS NOT NULL) THEN
        RAISE WARNING '% loses its default %', label, left(old.source, 200)
            USING DETAIL = 'If that kept servers or tables apart, the new generator must do so too.';
    END IF;
    PERFORM idgen_private.warn_of_other_sources(tbl, col, sequences, top);
    IF readers <> '{}' THEN
        RAISE WARNING 'functions may rely on the old sequence of %: %', label,
            array_to_string(readers, ', ')
            USING DETAIL = 'idgen sets neither currval() nor lastval(), so they fail or get stale values.',
            HINT = 'Use INSERT ... RETURNING, idgen_currval() or idgen_last_snowflake().';
    END IF;
END
$$;
COMMENT ON FUNCTION idgen_private.adoption_steps(regclass, name, text, boolean) IS
    'the steps that move a locked column to a generator';
CALL idgen_private.allow('everyone',
    'FUNCTION idgen_private.adoption_steps(regclass, name, text, boolean)');

CREATE FUNCTION @extschema@.idgen_adopt(tbl regclass, col name, generator text DEFAULT 'snowflake',
    tag text DEFAULT NULL, widen boolean DEFAULT false, dry_run boolean DEFAULT false)
    RETURNS TABLE (object text, action text, sql text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET quote_all_identifiers = off
    SET jit = off
AS $$
BEGIN
    generator := lower(btrim(substr(generator, 1, 64)));
    IF num_nulls(tbl, col, generator, widen, dry_run) > 0 THEN
        RAISE null_value_not_allowed USING MESSAGE = 'only the tag may be null in idgen_adopt',
            HINT = 'Leave an argument out to get its default.';
    ELSIF generator NOT IN ('snowflake', 'segment') THEN
        RAISE invalid_parameter_value USING MESSAGE = format('unknown generator "%s"', generator),
            HINT = 'The generators are ''snowflake'' and ''segment''.';
    ELSIF generator = 'snowflake' AND tag IS NOT NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = 'snowflakes have no tag',
            HINT = 'Pass generator => ''segment'' to use a tag.';
    ELSIF tag IS NOT NULL AND NOT idgen_private.is_name(tag) THEN
        RAISE invalid_parameter_value USING MESSAGE = 'a tag must have 1 to 128 characters',
            HINT = 'Leave the tag out to name it after the column.';
    ELSIF NOT dry_run
        AND current_setting('transaction_isolation') IN ('repeatable read', 'serializable') THEN
        RAISE invalid_transaction_state USING
            MESSAGE = 'idgen_adopt needs the isolation level READ COMMITTED',
            DETAIL = 'It must see the rows that were committed while it waited for its lock.',
            HINT = 'Start the transaction with BEGIN ISOLATION LEVEL READ COMMITTED.';
    END IF;
    PERFORM idgen_private.check_adoptable(tbl, col);
    IF generator = 'segment' AND tag IS NULL THEN
        tag := coalesce((SELECT c.tag FROM idgen_private.column_calls(tbl, col) c WHERE c.direct),
            left(idgen_private.column_name(tbl, col), 128));
    END IF;

    -- Each query sees what the steps before it have waited for. A sequence cannot be named in LOCK,
    -- but altering it keeps nextval() out until the transaction ends.
    FOR stage IN 1..3 LOOP
        FOR object, action, sql IN
            SELECT tbl::text, 'lock', format('LOCK TABLE %s', tbl) WHERE stage = 1
            UNION ALL
            SELECT s.seq::text, 'lock', format('ALTER SEQUENCE %s NO CYCLE', s.seq)
            FROM idgen_private.old_sequences(tbl, col) s WHERE stage = 2
            UNION ALL
            SELECT * FROM idgen_private.adoption_steps(tbl, col, tag, widen) WHERE stage = 3
        LOOP
            IF sql IS NOT NULL AND NOT dry_run THEN
                EXECUTE sql;
            END IF;
            RETURN NEXT;
        END LOOP;
    END LOOP;

    -- The table must not come to depend on a generator that fails.
    IF tag IS NULL AND NOT dry_run THEN
        PERFORM @extschema@.idgen_snowflake();
    END IF;
END
$$;
COMMENT ON FUNCTION @extschema@.idgen_adopt(regclass, name, text, text, boolean, boolean) IS
    'moves a serial or identity column to snowflakes or a tag, and returns the steps';
CALL idgen_private.allow('everyone',
    'FUNCTION idgen_adopt(regclass, name, text, text, boolean, boolean)');
