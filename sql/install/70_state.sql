-- Carrying tags and the snowflake mark to a logical replica, which copies rows but no sequences.

-- The coordinator keeps the servers of a shared tag apart without headroom. Headroom takes at most
-- half of the IDs that a tag has left, so that the tag is not exhausted where it is imported.
CREATE FUNCTION idgen_private.exported_limit(s idgen_private.segments, headroom bigint) RETURNS bigint
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    reserved bigint := greatest(s.max_id, s.start - 1);
    half bigint := greatest(div(s.max_value::numeric - reserved, 2::bigint * s.increment), 0);
BEGIN
    IF headroom = 0 OR s.shared_as IS NOT NULL THEN
        RETURN s.max_id;
    ELSIF headroom > half THEN
        RAISE WARNING 'tag "%" gets a headroom of only %, which is half of its IDs', s.tag, half
            USING HINT = format('To keep this server below the other''s IDs, run '
                'SELECT @extschema@.idgen_alter_segment(%L, max_value => %s);', s.tag,
                greatest(reserved + half * s.increment, s.start));
    END IF;
    RETURN greatest(reserved + least(headroom, half) * s.increment, s.start);
END
$$;
COMMENT ON FUNCTION idgen_private.exported_limit IS 'the ID above which an importing server goes on';

-- Numbers that can pass 2^53 are strings, since a script that handles the JSON would round them.
CREATE FUNCTION @extschema@.idgen_export_state(headroom bigint DEFAULT 0) RETURNS jsonb
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    lost text := (SELECT min(tag) FROM idgen_private.tag WHERE NOT idgen_private.has_counter(tag));
BEGIN
    IF headroom IS NULL OR headroom < 0 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'headroom must be 0 or more',
            HINT = 'Give the number of IDs that a tag may still issue here after the export.';
    ELSIF lost IS NOT NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('the sequence of tag "%s" is missing', lost),
            HINT = 'Export from the server that issues the IDs, or import its state here first.';
    END IF;

    PERFORM idgen_private.settle_counters();
    RETURN idgen_private.export_series(jsonb_build_object(
        'format', 1,
        'tags', ARRAY(
            SELECT jsonb_build_object('tag', s.tag, 'start', s.start::text, 'increment', s.increment,
                'step', s.step, 'max_step', s.max_step, 'prefetch', s.prefetch,
                'max_value', s.max_value::text, 'shared_as', s.shared_as,
                'past', idgen_private.exported_limit(s, headroom)::text,
                'grantees', ARRAY(SELECT DISTINCT coalesce(r.rolname, 'public')
                    FROM pg_class c CROSS JOIN aclexplode(c.relacl) a
                    LEFT JOIN pg_roles r ON r.oid = a.grantee
                    WHERE c.oid = idgen_private.tag_sequence(s.tag) AND a.privilege_type = 'USAGE'
                        AND a.grantee <> c.relowner
                    ORDER BY 1))
            FROM idgen_private.segments s ORDER BY s.tag),
        'snowflake', (
            SELECT jsonb_build_object('layout', layout, 'past', greatest(last_id, mark)::text)
            FROM idgen_private.snowflake_state(), idgen_private.status() WHERE mark IS NOT NULL),
        'mask_keys', ARRAY(SELECT name FROM idgen_private.mask_key ORDER BY name)), headroom);
END
$$;
COMMENT ON FUNCTION @extschema@.idgen_export_state(bigint) IS
    'the tags and the snowflake mark, for idgen_import_state on a logical replica';
CALL idgen_private.allow('manager', 'FUNCTION idgen_export_state(bigint)');

-- An import has three stages, because an advance cannot be rolled back: it checks the state's form,
-- then creates what is missing and checks that each advance fits, and only then advances.

CREATE FUNCTION idgen_private.refuse_state(problem text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RAISE invalid_parameter_value USING MESSAGE = problem,
        HINT = 'Pass what idgen_export_state() returned, unchanged.';
END
$$;
COMMENT ON FUNCTION idgen_private.refuse_state IS 'raises the error for a malformed state';

CREATE FUNCTION idgen_private.is_json_count(value jsonb, largest bigint) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    RETURN CASE WHEN substr(value #>> '{}', 1, 20) ~ '^[0-9]{1,19}$'
        THEN (value #>> '{}')::numeric <= largest ELSE false END;
COMMENT ON FUNCTION idgen_private.is_json_count IS
    'whether a JSON number or string is a whole number from 0 to a limit';

CREATE FUNCTION idgen_private.is_json_name(value jsonb) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    RETURN jsonb_typeof(value) = 'string' AND idgen_private.is_name(value #>> '{}');
COMMENT ON FUNCTION idgen_private.is_json_name IS 'whether a JSON value can name a tag or a key';

CREATE FUNCTION idgen_private.is_json_names(value jsonb) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    RETURN CASE WHEN jsonb_typeof(value) = 'array' THEN NOT EXISTS (
        SELECT FROM jsonb_array_elements(value) element WHERE NOT idgen_private.is_json_name(element))
        ELSE value IS NULL END;
COMMENT ON FUNCTION idgen_private.is_json_names IS 'whether a JSON value is absent or a list of names';

CREATE FUNCTION idgen_private.check_tag_state(entry jsonb) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    malformed text;
BEGIN
    IF idgen_private.is_json_name(entry -> 'tag') IS NOT TRUE THEN
        PERFORM idgen_private.refuse_state('the state lists a tag without a name of 1 to 128 characters');
    ELSIF NOT entry ?& '{start,increment,step,max_step,prefetch,max_value,shared_as,past}' THEN
        PERFORM idgen_private.refuse_state(format('the state of tag "%s" is incomplete', entry ->> 'tag'));
    END IF;

    SELECT key INTO malformed FROM jsonb_each(entry)
    WHERE CASE
        WHEN key IN ('past', 'shared_as') AND value = 'null' THEN false
        WHEN key IN ('start', 'max_value', 'past')
            THEN NOT idgen_private.is_json_count(value, 9223372036854775807)
        WHEN key IN ('increment', 'step', 'max_step')
            THEN NOT idgen_private.is_json_count(value, 2147483647)
        WHEN key = 'prefetch' THEN value NOT BETWEEN '0' AND '1' OR value > '0' AND value < '1e-45'
        WHEN key = 'shared_as' THEN NOT idgen_private.is_json_name(value)
        WHEN key = 'grantees' THEN NOT idgen_private.is_json_names(value) END;
    IF FOUND THEN
        PERFORM idgen_private.refuse_state(
            format('"%s" is malformed in the state of tag "%s"', malformed, entry ->> 'tag'));
    END IF;
END
$$;
COMMENT ON FUNCTION idgen_private.check_tag_state IS 'fails unless an exported tag is well formed';

CREATE FUNCTION idgen_private.check_state(state jsonb) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    mark jsonb := nullif(state -> 'snowflake', 'null');
BEGIN
    IF coalesce(state -> 'format' NOT IN ('1', '2'), true)
        OR jsonb_typeof(state -> 'tags') IS DISTINCT FROM 'array'
    THEN
        RAISE invalid_parameter_value USING MESSAGE = 'the state is not an export of format 1 or 2',
            HINT = 'Pass what idgen_export_state() returned, from this release of idgen or an older one.';
    ELSIF mark IS NOT NULL AND NOT idgen_private.is_json_count(mark -> 'past', 9223372036854775807) THEN
        PERFORM idgen_private.refuse_state('the snowflake mark in the state is malformed');
    ELSIF mark IS NOT NULL AND idgen_private.is_json_name(mark -> 'layout') IS NOT TRUE THEN
        PERFORM idgen_private.refuse_state('the snowflake mark in the state has no layout');
    ELSIF NOT idgen_private.is_json_names(state -> 'mask_keys') THEN
        PERFORM idgen_private.refuse_state('the list of mask keys in the state is malformed');
    END IF;

    PERFORM idgen_private.check_tag_state(entry) FROM jsonb_array_elements(state -> 'tags') entry;
END
$$;
COMMENT ON FUNCTION idgen_private.check_state IS 'fails unless a state is well formed';

CREATE FUNCTION idgen_private.import_tag(entry jsonb, importer oid) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    theirs idgen_private.tag := jsonb_populate_record(NULL::idgen_private.tag, entry);
    is_new boolean := NOT idgen_private.has_counter(theirs.tag);
    differences text;
    grantee name;
BEGIN
    PERFORM idgen_private.complete_tag(theirs);
    IF (entry ->> 'past')::bigint > (SELECT max_value FROM idgen_private.tag WHERE tag = theirs.tag) THEN
        RAISE sequence_generator_limit_exceeded USING
            MESSAGE = format('the exported tag "%s" has reached %s, beyond its max_value here',
                theirs.tag, entry ->> 'past'),
            HINT = 'Raise max_value with idgen_alter_segment() first.';
    END IF;

    FOR grantee IN
        SELECT jsonb_array_elements_text(entry -> 'grantees') WHERE is_new
        UNION SELECT pg_get_userbyid(importer) WHERE is_new
    LOOP
        IF grantee = 'public' OR EXISTS (SELECT FROM pg_roles WHERE rolname = grantee) THEN
            PERFORM idgen_private.grant_segment(theirs.tag, grantee);
        ELSE
            RAISE WARNING 'role "%" does not exist, so tag "%" was not granted to it', grantee, theirs.tag
                USING HINT = 'Create the role, then call idgen_grant_segment().';
        END IF;
    END LOOP;

    SELECT string_agg(format('%s is %s here and %s there', key, value, to_jsonb(theirs) -> key), ', ')
    INTO differences
    FROM idgen_private.tag ours, jsonb_each(to_jsonb(ours))
    WHERE ours.tag = theirs.tag AND value <> to_jsonb(theirs) -> key;
    IF differences IS NOT NULL THEN
        RAISE WARNING 'tag "%" keeps its own settings: %', theirs.tag, differences
            USING HINT = 'Change them with idgen_alter_segment() if they should be the same.';
    END IF;
END
$$;
COMMENT ON FUNCTION idgen_private.import_tag(jsonb, oid) IS
    'creates what is missing of an exported tag, and fails if it could not be advanced';

CREATE FUNCTION idgen_private.import_state(state jsonb, importer oid) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    past bigint;
    their_layout text;
    is_ahead boolean;
    missing_keys text;
BEGIN
    PERFORM idgen_private.check_state(state);
    past := state #>> '{snowflake,past}';
    their_layout := state #>> '{snowflake,layout}';
    is_ahead := past >= (SELECT greatest(last_id + 1::numeric,
            idgen_private.snowflake_floor(clock_timestamp()))
        FROM idgen_private.snowflake_state() WHERE past IS NOT NULL);
    IF is_ahead AND their_layout <> (SELECT layout FROM idgen_private.status()) THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('the exported snowflakes of layout "%s" are above this server''s',
                their_layout),
            HINT = 'Set idgen.layout to the layout of the exporting server.';
    END IF;

    PERFORM idgen_private.import_tag(entry, importer) FROM jsonb_array_elements(state -> 'tags') entry;
    PERFORM idgen_private.import_series(state);

    -- The mark moves first, since it is the one advance that can still be refused for its value.
    IF past IS NOT NULL AND (SELECT rolsuper FROM pg_roles WHERE oid = importer) THEN
        PERFORM idgen_private.advance_snowflake(past);
    ELSIF is_ahead THEN
        RAISE WARNING 'the snowflake mark was not imported, because that needs a superuser'
            USING DETAIL = format('Until the clock passes %s, this server could repeat snowflakes.',
                    idgen_private.snowflake_time(past)),
                HINT = format('Wait for that, or have a superuser run '
                    'SELECT @extschema@.idgen_advance_snowflake(%s).', past);
    END IF;

    PERFORM idgen_private.advance_segment(entry ->> 'tag', (entry ->> 'past')::bigint)
    FROM jsonb_array_elements(state -> 'tags') entry WHERE entry ->> 'past' IS NOT NULL;

    SELECT left(string_agg(quote_literal(key_name), ', '), 500) INTO missing_keys
    FROM jsonb_array_elements_text(state -> 'mask_keys') key_name
    WHERE NOT EXISTS (SELECT FROM idgen_private.mask_key WHERE name = key_name);
    IF missing_keys IS NOT NULL THEN
        RAISE WARNING 'mask keys are missing here: %', missing_keys
            USING DETAIL = 'An export holds no secrets.',
                HINT = 'Create each with its secret from idgen_private.mask_key on the exporting server.';
    END IF;
END
$$;
COMMENT ON FUNCTION idgen_private.import_state(jsonb, oid) IS
    'the work of idgen_import_state, given who called it';

CREATE FUNCTION @extschema@.idgen_import_state(state jsonb) RETURNS void
    LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'idgen_pg_import_state';
COMMENT ON FUNCTION @extschema@.idgen_import_state(jsonb) IS
    'creates and advances tags, and advances the snowflake mark, to an export''s state';
CALL idgen_private.allow('manager', 'FUNCTION idgen_import_state(jsonb)');
