-- Triggers that keep the private tables whole under replication, restores, and tools that treat
-- every table alike.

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

-- Test tools empty every table that they can find. The tags' columns would then refuse inserts, and
-- the secrets would be gone for good. A tag's row may go once its sequence has.
CREATE FUNCTION idgen_private.refuse_emptying() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF TG_OP = 'DELETE' AND TG_TABLE_NAME = 'tag' THEN
        IF idgen_private.tag_sequence(OLD.tag) IS NULL OR pg_replication_origin_session_is_setup() THEN
            RETURN OLD;
        END IF;
    ELSIF TG_OP = 'DELETE' THEN
        IF OLD.name = current_setting('idgen_private.dropping', true)
            OR pg_replication_origin_session_is_setup() THEN
            RETURN OLD;
        END IF;
    END IF;
    RAISE feature_not_supported USING
        MESSAGE = format('cannot empty %s, which holds idgen''s own state', TG_RELID::regclass),
        HINT = 'Have the tool leave out the schema idgen_private. To remove a tag or a mask key, use '
            'idgen_drop_segment() or idgen_drop_mask_key().';
END
$$;
COMMENT ON FUNCTION idgen_private.refuse_emptying IS
    'refuses TRUNCATE, and any DELETE but idgen''s own and replication''s';
CREATE TRIGGER refuse_delete BEFORE DELETE ON idgen_private.tag
    FOR EACH ROW EXECUTE FUNCTION idgen_private.refuse_emptying();
CREATE TRIGGER refuse_truncate BEFORE TRUNCATE ON idgen_private.tag
    FOR EACH STATEMENT EXECUTE FUNCTION idgen_private.refuse_emptying();
CREATE TRIGGER refuse_delete BEFORE DELETE ON idgen_private.mask_key
    FOR EACH ROW EXECUTE FUNCTION idgen_private.refuse_emptying();
CREATE TRIGGER refuse_truncate BEFORE TRUNCATE ON idgen_private.mask_key
    FOR EACH STATEMENT EXECUTE FUNCTION idgen_private.refuse_emptying();
CREATE TRIGGER refuse_truncate BEFORE TRUNCATE ON idgen_private.served
    FOR EACH STATEMENT EXECUTE FUNCTION idgen_private.refuse_emptying();

-- A data-only restore meets the tags and keys that the migrations have made.
CREATE FUNCTION idgen_private.skip_known_row() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    known boolean;
BEGIN
    IF TG_TABLE_NAME = 'tag' THEN
        known := EXISTS (SELECT FROM idgen_private.tag t WHERE t.tag = NEW.tag AND t = NEW);
    ELSIF TG_TABLE_NAME = 'series' THEN
        known := EXISTS (SELECT FROM idgen_private.series s WHERE s.name = NEW.name AND s = NEW);
    ELSE
        known := EXISTS (SELECT FROM idgen_private.mask_key k WHERE k.name = NEW.name AND k = NEW);
    END IF;
    RETURN CASE WHEN NOT known THEN NEW END;
END
$$;
COMMENT ON FUNCTION idgen_private.skip_known_row IS
    'passes over a row that is in the table already, with the same values';
CREATE TRIGGER skip_known BEFORE INSERT ON idgen_private.tag
    FOR EACH ROW EXECUTE FUNCTION idgen_private.skip_known_row();
CREATE TRIGGER skip_known BEFORE INSERT ON idgen_private.mask_key
    FOR EACH ROW EXECUTE FUNCTION idgen_private.skip_known_row();

-- pg_restore --disable-triggers ends with ENABLE TRIGGER ALL, which makes every trigger an ordinary
-- one that replication does not fire. So the modes are put back after each ALTER TABLE: triggers
-- named ignore_replicated or merge_* are for replication alone, and all others always fire.
CREATE FUNCTION idgen_private.trigger_repairs() RETURNS TABLE (tbl regclass, repair text)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT tgrelid::regclass, format('ALTER TABLE %s %s', tgrelid::regclass, string_agg(
        format('ENABLE %s TRIGGER %I',
            CASE WHEN tgname ~ '^(ignore_replicated$|merge_)' THEN 'REPLICA' ELSE 'ALWAYS' END, tgname),
        ', ' ORDER BY tgname))
    FROM pg_trigger
    WHERE tgenabled IN ('O', 'D') AND NOT tgisinternal AND tgrelid = ANY (ARRAY(
        SELECT objid FROM pg_depend
        WHERE classid = 'pg_class'::regclass AND refclassid = 'pg_extension'::regclass
            AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'idgen') AND deptype = 'e'))
    GROUP BY tgrelid
$$;
COMMENT ON FUNCTION idgen_private.trigger_repairs IS
    'the statements that give the private tables'' triggers their modes back';

CREATE FUNCTION idgen_private.keep_triggers() RETURNS event_trigger
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    altered oid;
    statement text;
BEGIN
    FOR altered IN SELECT objid FROM pg_event_trigger_ddl_commands() WHERE schema_name = 'idgen_private'
    LOOP
        FOR statement IN SELECT repair FROM idgen_private.trigger_repairs() WHERE tbl = altered LOOP
            EXECUTE statement;
        END LOOP;
    END LOOP;
END
$$;
COMMENT ON FUNCTION idgen_private.keep_triggers IS
    'undoes ENABLE TRIGGER and DISABLE TRIGGER on a private table';

-- This sets the modes of the new triggers above. In an update it also mends an earlier restore's.
DO $$
DECLARE
    statement text;
BEGIN
    FOR statement IN SELECT repair FROM idgen_private.trigger_repairs() LOOP
        EXECUTE statement;
    END LOOP;
END
$$;

CREATE EVENT TRIGGER idgen_keep_triggers ON ddl_command_end WHEN TAG IN ('ALTER TABLE')
    EXECUTE FUNCTION idgen_private.keep_triggers();
ALTER EVENT TRIGGER idgen_keep_triggers ENABLE ALWAYS;

CREATE FUNCTION idgen_private.spare_own_objects() RETURNS event_trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'idgen_pg_spare_own_objects';
COMMENT ON FUNCTION idgen_private.spare_own_objects IS
    'takes the extension''s objects out of a DROP, which would otherwise fail';
CREATE EVENT TRIGGER idgen_spare_own_objects ON ddl_command_start
    WHEN TAG IN ('DROP TABLE', 'DROP VIEW', 'DROP SEQUENCE', 'DROP SCHEMA')
    EXECUTE FUNCTION idgen_private.spare_own_objects();
ALTER EVENT TRIGGER idgen_spare_own_objects ENABLE ALWAYS;
