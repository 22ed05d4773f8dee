-- Triggers that keep the tables of series whole under replication, restores, and tools that treat
-- every table alike, and the one way to delete from them.

-- The origin from which a gapless series was imported has dropped it and created it again. The counters
-- here belong to the old one. The caller raises them to what the rows hold.
CREATE FUNCTION idgen_private.renew_series(theirs idgen_private.series) RETURNS boolean
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM idgen_private.series s
        WHERE s.name = theirs.name AND s.gapless AND theirs.gapless AND s.origin = theirs.origin
            AND (s.imported OR s.origin <> idgen_private.series_origin())
            AND theirs.created > coalesce(s.created, '-infinity') AND idgen_private.has_counter(s.tag))
    THEN
        RETURN false;
    END IF;
    PERFORM idgen_private.lock_series(theirs.name);
    PERFORM idgen_private.delete_counters(theirs.name, NULL);
    theirs.imported := true;
    PERFORM idgen_private.write_series(theirs);
    RETURN true;
END
$$;
COMMENT ON FUNCTION idgen_private.renew_series IS
    'starts a series over if its origin has, and returns whether it did';

-- Returns false if the two rows cannot be one series. Otherwise the later idgen_alter_series wins.
CREATE FUNCTION idgen_private.merge_series(ours idgen_private.series, theirs idgen_private.series)
    RETURNS boolean LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    merged idgen_private.series := ours;
    is_alike boolean := (ours.time_zone, ours.gapless, ours.start, ours.tag)
            = (theirs.time_zone, theirs.gapless, theirs.start, theirs.tag)
        AND (ours.format || ours.earlier_formats) && (theirs.format || theirs.earlier_formats);
BEGIN
    IF is_alike AND theirs.altered > coalesce(ours.altered, '-infinity') THEN
        merged.format := theirs.format;
        merged.earlier_formats := ARRAY(
            SELECT DISTINCT f FROM unnest(theirs.earlier_formats || ours.earlier_formats || ours.format) f
            WHERE f <> theirs.format);
        merged.year_starts := theirs.year_starts;
        merged.closed_before := theirs.closed_before;
        merged.altered := theirs.altered;
    END IF;
    IF theirs.imported AND NOT ours.imported AND (ours.origin, ours.created) IS DISTINCT FROM
        (theirs.origin, theirs.created) AND ours.gapless AND theirs.gapless
    THEN
        merged.origin := theirs.origin;
        merged.created := theirs.created;
        merged.imported := true;
    END IF;
    IF merged IS DISTINCT FROM ours THEN
        PERFORM idgen_private.lock_series(ours.name) WHERE idgen_private.has_counter(ours.tag);
        PERFORM idgen_private.write_series(merged);
    END IF;
    RETURN is_alike;
END
$$;
COMMENT ON FUNCTION idgen_private.merge_series IS
    'takes what a dump, an export or a publisher knows of a series that is here already';

-- A series comes by import alone, as its tag does. Once it is here, it follows its publisher's changes.
CREATE FUNCTION idgen_private.follow_series() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF NOT pg_replication_origin_session_is_setup() OR pg_trigger_depth() > 1 THEN
        RETURN coalesce(NEW, OLD);
    ELSIF TG_OP = 'UPDATE' THEN
        PERFORM idgen_private.merge_series(OLD, NEW);
    ELSIF TG_OP = 'INSERT' AND idgen_private.renew_series(NEW) THEN
        PERFORM idgen_private.resync_series(NEW.name);
    END IF;
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION idgen_private.follow_series IS 'keeps logical replication from adding or removing a series';
CREATE TRIGGER ignore_replicated BEFORE INSERT OR UPDATE OR DELETE ON idgen_private.series
    FOR EACH ROW EXECUTE FUNCTION idgen_private.follow_series();
ALTER TABLE idgen_private.series ENABLE REPLICA TRIGGER ignore_replicated;

-- A gapless counter commits with the rows that it numbered, so a publication that has its table
-- keeps it exact. Replication never lowers or removes one.
CREATE FUNCTION idgen_private.merge_series_counter() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF NOT pg_replication_origin_session_is_setup() OR pg_trigger_depth() > 1 THEN
        RETURN coalesce(NEW, OLD);
    END IF;
    RETURN CASE WHEN NEW.last_value >= OLD.last_value THEN NEW END;
END
$$;
COMMENT ON FUNCTION idgen_private.merge_series_counter IS
    'lets logical replication only raise a gapless counter';
CREATE TRIGGER merge_counter BEFORE UPDATE OR DELETE ON idgen_private.series_counter
    FOR EACH ROW EXECUTE FUNCTION idgen_private.merge_series_counter();
ALTER TABLE idgen_private.series_counter ENABLE REPLICA TRIGGER merge_counter;

-- A restore or a subscription can meet a counter that is here already. One duplicate would fail
-- its whole COPY, and every other counter would start over.
CREATE FUNCTION idgen_private.raise_known_counter() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'idgen_pg_raise_known_counter';
COMMENT ON FUNCTION idgen_private.raise_known_counter IS
    'turns the insert of a counter that exists into keeping the higher value';
CREATE TRIGGER raise_known BEFORE INSERT ON idgen_private.series_counter
    FOR EACH ROW EXECUTE FUNCTION idgen_private.raise_known_counter();
ALTER TABLE idgen_private.series_counter ENABLE ALWAYS TRIGGER raise_known;

-- A data-only restore meets the series that the migrations have made.
CREATE FUNCTION idgen_private.skip_known_series() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    ours idgen_private.series := (SELECT s FROM idgen_private.series s WHERE s.name = NEW.name);
BEGIN
    IF ours.name IS NULL THEN
        RETURN NEW;
    END IF;
    RETURN CASE WHEN NOT idgen_private.merge_series(ours, NEW) THEN NEW END;
END
$$;
COMMENT ON FUNCTION idgen_private.skip_known_series IS 'passes over a series that is here already';
CREATE TRIGGER skip_known BEFORE INSERT ON idgen_private.series
    FOR EACH ROW EXECUTE FUNCTION idgen_private.skip_known_series();
ALTER TABLE idgen_private.series ENABLE ALWAYS TRIGGER skip_known;

-- With its counters gone, a gapless series would start over. The check is made once a statement,
-- since a drop may delete millions of them.
CREATE FUNCTION idgen_private.keep_series() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF current_setting('idgen_private.dropping_series', true) = 'on'
        OR NOT EXISTS (SELECT FROM idgen_private.series) THEN
        RETURN NULL;
    END IF;
    RAISE feature_not_supported USING
        MESSAGE = format('cannot empty %s, which holds idgen''s own state', TG_RELID::regclass),
        HINT = 'Have the tool leave out the schema idgen_private. To remove a series, use '
            'idgen_drop_series().';
END
$$;
COMMENT ON FUNCTION idgen_private.keep_series IS
    'refuses TRUNCATE, and any DELETE but idgen''s own';
CREATE TRIGGER refuse_emptying BEFORE DELETE OR TRUNCATE ON idgen_private.series
    FOR EACH STATEMENT EXECUTE FUNCTION idgen_private.keep_series();
CREATE TRIGGER refuse_emptying BEFORE DELETE OR TRUNCATE ON idgen_private.series_counter
    FOR EACH STATEMENT EXECUTE FUNCTION idgen_private.keep_series();
ALTER TABLE idgen_private.series ENABLE ALWAYS TRIGGER refuse_emptying;
ALTER TABLE idgen_private.series_counter ENABLE ALWAYS TRIGGER refuse_emptying;

CREATE FUNCTION idgen_private.delete_counters(series_name text, only_scope text) RETURNS SETOF text
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_custom_plan
AS $$
BEGIN
    PERFORM idgen_private.require_read_committed('the counters of a gapless series can be dropped')
    FROM idgen_private.series WHERE name = series_name AND gapless;
    PERFORM idgen_private.write_counters();
    PERFORM set_config('idgen_private.dropping_series', 'on', true);
    DELETE FROM idgen_private.series_counter WHERE series = series_name AND (scope = only_scope OR only_scope IS NULL);
    RETURN QUERY SELECT series_name WHERE FOUND;
    PERFORM set_config('idgen_private.dropping_series', '', true);
END
$$;
COMMENT ON FUNCTION idgen_private.delete_counters IS
    'deletes a series'' counters, or those of one scope, and returns its name if it had any';

CREATE FUNCTION idgen_private.delete_series(series_name text) RETURNS SETOF text
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM idgen_private.delete_counters(series_name, NULL);
    PERFORM set_config('idgen_private.dropping_series', 'on', true);
    RETURN QUERY DELETE FROM idgen_private.series WHERE name = series_name RETURNING name;
    PERFORM set_config('idgen_private.dropping_series', '', true);
END
$$;
COMMENT ON FUNCTION idgen_private.delete_series IS
    'deletes a series'' row and its counters, and returns its name if it had a row';

-- A counter is stored under the label of its enum value. Where the text shows the scope, a new label
-- gives new texts anyway. The old label keeps its counters unless the database's owner has every table
-- of the series, and all take their scope from this type.
CREATE FUNCTION idgen_private.rename_scope(enum regtype, old_label text, new_label text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    item record;
BEGIN
    FOR item IN
        WITH RECURSIVE kind(type) AS (
            SELECT enum::oid UNION SELECT t.oid FROM kind JOIN pg_type t ON t.typbasetype = kind.type
        )
        SELECT s.name, bool_and(is_of_type AND pg_has_role(relowner, 'pg_database_owner', 'MEMBER')) AS is_moved
        FROM idgen_private.series_columns() f JOIN idgen_private.series s ON s.name = f.series COLLATE "C"
        JOIN pg_class c ON c.oid = f.tbl, LATERAL (SELECT EXISTS (SELECT FROM pg_attribute
            WHERE (attrelid, attname) = (f.tbl, f.scope_column) AND atttypid IN (TABLE kind))) t(is_of_type)
        WHERE s.gapless AND NOT idgen_private.format_has_scope(s.format) AND idgen_private.has_counter(s.tag)
        GROUP BY s.name
        HAVING bool_or(is_of_type AND (idgen_private.stranger_note(f.tbl, idgen_private.tag_sequence(s.tag)) IS NULL
            OR EXISTS (SELECT FROM idgen_private.inserters(f.tbl, '{}') role
                WHERE has_sequence_privilege(role, idgen_private.tag_sequence(s.tag), 'USAGE'))))
        ORDER BY s.name
    LOOP
        PERFORM idgen_private.require_read_committed('a value that is the scope of a series can be renamed');
        PERFORM idgen_private.lock_series(item.name), idgen_private.write_counters();
        INSERT INTO idgen_private.series_counter SELECT series, new_label, period, last_value
        FROM idgen_private.series_counter WHERE (series, scope) = (item.name, old_label);
        PERFORM idgen_private.delete_counters(item.name, old_label) WHERE item.is_moved;
    END LOOP;
END
$$;
COMMENT ON FUNCTION idgen_private.rename_scope IS 'has the counters of an enum value follow it to its new label';

CREATE FUNCTION idgen_private.type_altered() RETURNS event_trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'idgen_pg_type_altered';
COMMENT ON FUNCTION idgen_private.type_altered IS 'calls rename_scope after ALTER TYPE ... RENAME VALUE';

CREATE EVENT TRIGGER idgen_type_altered ON ddl_command_end WHEN TAG IN ('ALTER TYPE')
    EXECUTE FUNCTION idgen_private.type_altered();
ALTER EVENT TRIGGER idgen_type_altered ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER idgen_type_altered IS 'keeps a renamed enum value from starting its gapless counters over';
