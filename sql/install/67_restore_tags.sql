-- Making a tag whole after a restore that brought only a part of it, or rows without it.

-- The arrays `tables` and `columns` are pairs. `unreadable` lists the tables in which a column
-- stores something else than the ID itself, from which the last ID cannot be told.
CREATE FUNCTION idgen_private.named_tags()
    RETURNS TABLE (tag text, labels text, tables regclass[], columns name[], unreadable regclass[])
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT f.tag,
        string_agg(idgen_private.column_name(f.tbl, f.col), ', ' ORDER BY f.tbl::text, f.col),
        array_agg(f.tbl ORDER BY f.tbl, f.col), array_agg(f.col ORDER BY f.tbl, f.col),
        array_agg(f.tbl) FILTER (WHERE NOT (f.direct AND idgen_private.holds_integers(f.tbl, f.col)))
    FROM idgen_private.fed_columns() f
    WHERE NOT f.inherited AND idgen_private.is_name(f.tag)
    GROUP BY f.tag
$$;
COMMENT ON FUNCTION idgen_private.named_tags IS 'the tags that defaults name, with their columns';

CREATE FUNCTION idgen_private.unreadable_note(tables regclass[]) RETURNS text
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('%s does not store its IDs as plain integers, so create the tag with a start above '
        'every ID in use', tbl)
    FROM unnest(tables) tbl, idgen_private.table_family(tbl) member
    WHERE pg_relation_size(member) > 0 OR idgen_private.has_shards(member) LIMIT 1
$$;
COMMENT ON FUNCTION idgen_private.unreadable_note IS
    'what to do if any of these tables has had rows, or NULL';

CREATE FUNCTION idgen_private.subscribed_note(tables regclass[]) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('%s is filled by a subscription, so import the publisher''s state with '
        'idgen_import_state', tbl)
    FROM unnest(tables) tbl, idgen_private.table_family(tbl) member
    WHERE EXISTS (SELECT FROM pg_subscription_rel WHERE srrelid = member OFFSET 0) LIMIT 1
$$;
COMMENT ON FUNCTION idgen_private.subscribed_note IS
    'what to do if another server issues the IDs of any of these tables, or NULL';

CREATE FUNCTION idgen_private.columns_top(tables regclass[], columns name[]) RETURNS bigint
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT max(m.top) FROM unnest(tables, columns) pair(tbl, col),
        idgen_private.table_family(tbl) member,
        idgen_private.column_max(member, col, 0, 9223372036854775807, 0, 1, true) m
$$;
COMMENT ON FUNCTION idgen_private.columns_top IS 'the largest ID in these columns, or NULL';

CREATE FUNCTION idgen_private.reserved_by(tag text) RETURNS bigint
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
    AS 'SELECT max_id FROM idgen_private.segment_state(tag, 0, 1, 0) WHERE idgen_private.has_counter(tag)';
COMMENT ON FUNCTION idgen_private.reserved_by IS
    'the largest ID that a tag''s sequence has reserved, even if the tag has no settings, or NULL';

CREATE FUNCTION idgen_private.rebuilding_obstacle(tag_name text, tables regclass[], columns name[],
    unreadable regclass[]) RETURNS text
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT coalesce(idgen_private.subscribed_note(tables),
        CASE WHEN reserved IS NULL THEN idgen_private.unreadable_note(unreadable) END,
        (SELECT format('the rows up to %s do not run on from its start, so some may be another site''s; '
                '%screate the tag with idgen_create_segment, if_not_exists => true and a start above this '
                'site''s IDs', top, CASE WHEN t.tag IS NOT NULL THEN 'drop and ' END)
            FROM idgen_private.rows_ahead(tables, columns, greatest(reserved, t.start - 1, 0),
                coalesce(t.max_value, 9223372036854775807), coalesce(t.start, 0), coalesce(t.increment, 1))
            WHERE NOT run_on))
    FROM idgen_private.reserved_by(tag_name) reserved LEFT JOIN idgen_private.tag t ON t.tag = tag_name
$$;
COMMENT ON FUNCTION idgen_private.rebuilding_obstacle IS
    'why the rows do not tell where a missing or incomplete tag stood, or NULL';

-- A dump creates a tag's sequence, copies its row, and then sets the sequence. The database's owner
-- may not create anything in this schema, and a data-only dump does not try. So the row's trigger
-- makes the sequence, with no ID left until the dump has set it.
CREATE FUNCTION idgen_private.receive_tag(tag text, restorer regrole) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    seq regclass := idgen_private.tag_sequence(tag);
BEGIN
    IF seq IS NULL THEN
        PERFORM idgen_private.create_sequence(tag, 'pg_database_owner');
        seq := idgen_private.tag_sequence(tag);
        PERFORM setval(seq, 9223372036854775807, false);
        EXECUTE format('GRANT UPDATE ON SEQUENCE %s TO %s', seq, restorer);
    ELSIF NOT has_sequence_privilege('pg_database_owner', seq, 'SELECT') THEN
        -- The dump's own grants come later, or not at all.
        EXECUTE format('GRANT SELECT, USAGE ON SEQUENCE %s TO pg_database_owner', seq);
    END IF;
END
$$;
COMMENT ON FUNCTION idgen_private.receive_tag IS
    'gives a restored tag a sequence that the database''s owner can use';

CREATE FUNCTION idgen_private.complete_tag(t idgen_private.tag) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    seq regclass := idgen_private.tag_sequence(t.tag);
BEGIN
    IF seq IS NOT NULL AND NOT idgen_private.has_counter(t.tag) THEN
        EXECUTE format('DROP SEQUENCE %s', seq);
    END IF;
    PERFORM idgen_private.restore_segment(t.tag, t.start, t.increment, t.step, t.max_step, t.prefetch,
        t.max_value, t.shared_as);
    PERFORM idgen_private.receive_tag(t.tag, quote_ident(current_user)::regrole);
END
$$;
COMMENT ON FUNCTION idgen_private.complete_tag IS
    'creates what a tag lacks; its caller must advance it';

CREATE FUNCTION idgen_private.resume_tag(tag_name text, creator regrole) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    named record;
    ahead record;
    note text;
BEGIN
    SELECT * INTO named FROM idgen_private.named_tags() WHERE tag = tag_name;
    SELECT idgen_private.unreadable_note(named.unreadable) INTO note
    FROM idgen_private.segments WHERE tag = tag_name AND max_id IS NULL AND start <= 1;
    IF note IS NOT NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('tag "%s" needs a start: %s', tag_name, note),
            HINT = 'Pass start together with if_not_exists.';
    END IF;
    PERFORM idgen_private.receive_tag(tag_name, creator);
    PERFORM idgen_private.grant_segment(tag_name, pg_get_userbyid(creator));
    SELECT r.* INTO ahead FROM idgen_private.segments t, idgen_private.rows_ahead(named.tables, named.columns,
        greatest(t.max_id, t.start - 1), t.max_value, t.start, t.increment) r
    WHERE t.tag = tag_name;
    IF NOT ahead.run_on THEN
        PERFORM idgen_private.review(tag_name, idgen_private.hole_note(ahead.top,
            format('SELECT @extschema@.idgen_advance_segment(%L, %s)', tag_name, ahead.top)));
    END IF;
    IF ahead.reached IS NOT NULL THEN
        PERFORM idgen_private.advance_segment(tag_name, ahead.reached);
    END IF;
END
$$;
COMMENT ON FUNCTION idgen_private.resume_tag IS
    'moves a tag that was created over a restored sequence above its columns'' rows';

CREATE FUNCTION idgen_private.rebuild_tag(tag_name text, tables regclass[], columns name[],
    unreadable regclass[]) RETURNS SETOF idgen_private.step
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    largest CONSTANT bigint := 9223372036854775807;
    settings idgen_private.tag := (SELECT t FROM idgen_private.tag t WHERE t.tag = tag_name);
    is_new boolean := settings.tag IS NULL;
    top bigint := greatest(idgen_private.reserved_by(tag_name), (
        SELECT r.top FROM idgen_private.rows_ahead(tables, columns, -1, coalesce(settings.max_value, largest),
            coalesce(settings.start, 0), coalesce(settings.increment, 1)) r));
    cap bigint := coalesce(settings.max_value, (
        SELECT min(id_limit) FROM unnest(tables, columns) pair(tbl, col),
            idgen_private.narrow_columns(tbl, col, largest)), largest);
    obstacle text := coalesce(idgen_private.rebuilding_obstacle(tag_name, tables, columns, unreadable),
        CASE WHEN top >= cap THEN format('the tag would have no ID above %s', top) END);
    role name;
BEGIN
    IF obstacle IS NOT NULL THEN
        RETURN NEXT idgen_private.review(tag_name, obstacle);
        RETURN;
    ELSIF is_new THEN
        -- The rest are idgen_create_segment's defaults.
        settings := (tag_name, coalesce(top, 0) + 1, 1, 1000, 1000000, 0.2, cap, NULL);
        RETURN NEXT (tag_name, 'create tag'::text,
            format('SELECT @extschema@.idgen_create_segment(%L, start => %s%s, if_not_exists => true)',
                tag_name, settings.start, ', max_value => ' || nullif(cap, largest)));
        IF top IS NOT NULL THEN
            RAISE WARNING 'tag "%" was created above its rows, with default settings', tag_name
                USING DETAIL = 'The IDs of deleted rows, and those of other servers, can come again.',
                HINT = 'If it was interleaved or shared, or has issued more, alter or advance it first.';
        END IF;
    ELSE
        RETURN NEXT (tag_name, 'complete tag'::text, NULL::text);
    END IF;

    PERFORM idgen_private.complete_tag(settings);
    IF top IS NOT NULL THEN
        PERFORM idgen_private.advance_segment(tag_name, top);
    END IF;
    FOR role IN SELECT DISTINCT idgen_private.inserters(tbl, '{}') FROM unnest(tables) tbl ORDER BY 1 LOOP
        PERFORM idgen_private.grant_segment(tag_name, role);
        RETURN NEXT (role::text, 'grant'::text,
            format('SELECT @extschema@.idgen_grant_segment(%L, %L)', tag_name, role));
    END LOOP;
END
$$;
COMMENT ON FUNCTION idgen_private.rebuild_tag IS
    'creates what is missing of a tag that defaults name, above their rows';
