-- Carrying tags and the snowflake mark to a logical replica, which copies rows but no sequences.

-- Numbers that can pass 2^53 are strings, since a script that handles the JSON would round them.
CREATE FUNCTION @extschema@.idgen_export_state(headroom bigint DEFAULT 0) RETURNS jsonb
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    lost text := (SELECT min(tag) FROM idgen_private.tag WHERE idgen_private.tag_sequence(tag) IS NULL);
BEGIN
    IF headroom IS NULL OR headroom < 0 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'headroom must be 0 or more',
            HINT = 'Give the number of IDs that a tag may still issue here after the export.';
    ELSIF lost IS NOT NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('the sequence of tag "%s" is missing', lost),
            HINT = 'Export from the server that issues the IDs, or import its state here first.';
    END IF;

    RETURN jsonb_build_object(
        'format', 1,
        'tags', ARRAY(
            SELECT jsonb_build_object('tag', s.tag, 'start', s.start::text, 'increment', s.increment,
                'step', s.step, 'max_step', s.max_step, 'prefetch', s.prefetch,
                'max_value', s.max_value::text, 'shared_as', s.shared_as,
                -- The coordinator keeps the servers of a shared tag apart without headroom.
                'past', CASE WHEN headroom = 0 OR s.shared_as IS NOT NULL THEN s.max_id
                    ELSE greatest(s.max_id, least(s.max_value,
                        greatest(s.max_id, s.start - 1) + headroom::numeric * s.increment)) END::text,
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
        'mask_keys', ARRAY(SELECT name FROM idgen_private.mask_key ORDER BY name));
END
$$;
COMMENT ON FUNCTION @extschema@.idgen_export_state(bigint) IS
    'the tags and the snowflake mark, for idgen_import_state on a logical replica';
CALL idgen_private.allow('manager', 'FUNCTION idgen_export_state(bigint)');

CREATE FUNCTION idgen_private.import_tag(entry jsonb, importer oid) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    theirs idgen_private.tag := jsonb_populate_record(NULL::idgen_private.tag, entry);
    is_new boolean := idgen_private.tag_sequence(theirs.tag) IS NULL;
    differences text;
    grantee name;
BEGIN
    IF NOT entry ?& '{tag,start,increment,step,max_step,prefetch,max_value,shared_as,past}' THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('the state of tag "%s" is incomplete', theirs.tag),
            HINT = 'Pass what idgen_export_state() returned, unchanged.';
    END IF;
    PERFORM idgen_private.restore_segment(theirs.tag, theirs.start, theirs.increment, theirs.step,
        theirs.max_step, theirs.prefetch, theirs.max_value, theirs.shared_as);
    IF entry ->> 'past' IS NOT NULL THEN
        PERFORM idgen_private.advance_segment(theirs.tag, (entry ->> 'past')::bigint);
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
    'creates what is missing of an exported tag, and advances it';

CREATE FUNCTION idgen_private.import_state(state jsonb, importer oid) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    past bigint := state #>> '{snowflake,past}';
    their_layout text := state #>> '{snowflake,layout}';
    is_ahead boolean := past >= (SELECT greatest(last_id + 1::numeric,
            idgen_private.snowflake_floor(clock_timestamp()))
        FROM idgen_private.snowflake_state() WHERE past IS NOT NULL);
    missing_keys text;
BEGIN
    IF state -> 'format' IS DISTINCT FROM '1' OR jsonb_typeof(state -> 'tags') IS DISTINCT FROM 'array'
    THEN
        RAISE invalid_parameter_value USING MESSAGE = 'the state is not an export of format 1',
            HINT = 'Pass what idgen_export_state() returned, from this release of idgen or an older one.';
    ELSIF is_ahead AND their_layout <> (SELECT layout FROM idgen_private.status()) THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('the exported snowflakes of layout "%s" are above this server''s',
                their_layout),
            HINT = 'Set idgen.layout to the layout of the exporting server.';
    END IF;

    PERFORM idgen_private.import_tag(entry, importer) FROM jsonb_array_elements(state -> 'tags') entry;

    IF past IS NOT NULL AND (SELECT rolsuper FROM pg_roles WHERE oid = importer) THEN
        PERFORM idgen_private.advance_snowflake(past);
    ELSIF is_ahead THEN
        RAISE WARNING 'the snowflake mark was not imported, because that needs a superuser'
            USING DETAIL = format('Until the clock passes %s, this server could repeat snowflakes.',
                    idgen_private.snowflake_time(past)),
                HINT = format('Wait for that, or have a superuser run '
                    'SELECT @extschema@.idgen_advance_snowflake(%s).', past);
    END IF;

    SELECT string_agg(quote_literal(key_name), ', ') INTO missing_keys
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

-- A publication FOR ALL TABLES sends the private tables' rows too, and a tag's row must not arrive
-- without its counter. Beside the fresh sequence of a schema dump it would start the tag over, and
-- over a local tag it would stop the subscription or give the tag the publisher's share of the IDs.
-- So tags come by import alone. A change without an origin is not replication's, whatever
-- session_replication_role says.
CREATE FUNCTION idgen_private.ignore_replicated() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF pg_replication_origin_session_is_setup() THEN
        RETURN NULL;
    END IF;
    RETURN coalesce(NEW, OLD);
END
$$;
COMMENT ON FUNCTION idgen_private.ignore_replicated() IS
    'keeps logical replication from changing a table';
CREATE TRIGGER ignore_replicated BEFORE INSERT OR UPDATE OR DELETE ON idgen_private.tag
    FOR EACH ROW EXECUTE FUNCTION idgen_private.ignore_replicated();
ALTER TABLE idgen_private.tag ENABLE REPLICA TRIGGER ignore_replicated;

-- With two secrets under one name, choosing either in silence would change what numbers mean.
CREATE FUNCTION idgen_private.merge_mask_key() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    ours idgen_private.mask_key := (SELECT k FROM idgen_private.mask_key k WHERE name = NEW.name);
BEGIN
    IF ours.name IS NULL OR NOT pg_replication_origin_session_is_setup() THEN
        RETURN NEW;
    ELSIF ours IS DISTINCT FROM NEW THEN
        RAISE unique_violation USING
            MESSAGE = format('mask key "%s" differs from the publisher''s', NEW.name),
            HINT = 'Drop it here with idgen_drop_mask_key(), and replication brings the publisher''s.';
    END IF;
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION idgen_private.merge_mask_key() IS
    'lets logical replication pass over a mask key that is here already';
CREATE TRIGGER merge_mask_key BEFORE INSERT ON idgen_private.mask_key
    FOR EACH ROW EXECUTE FUNCTION idgen_private.merge_mask_key();
ALTER TABLE idgen_private.mask_key ENABLE REPLICA TRIGGER merge_mask_key;
