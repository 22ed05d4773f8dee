-- Serving PostgreSQL's own sequences. src/postgres/serving explains how.

-- The library reads the columns by position. Insert to change a row, with a NULL to remove it.
CREATE TABLE idgen_private.served (
    schema    name,
    sequence  name,
    is_served boolean NOT NULL,
    CONSTRAINT served_pkey PRIMARY KEY (schema, sequence)
);
COMMENT ON TABLE idgen_private.served IS
    'adopted schemas, which have an empty sequence name, and sequences that were adopted or given back singly';
SELECT pg_catalog.pg_extension_config_dump('idgen_private.served', '');
CALL idgen_private.allow('monitor', 'TABLE idgen_private.served');

-- The planner's hook puts these in the place of the server's functions.
CREATE FUNCTION idgen_private.nextval(regclass) RETURNS bigint
    LANGUAGE c VOLATILE STRICT PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_served_nextval';
COMMENT ON FUNCTION idgen_private.nextval IS 'nextval, from batches in memory if the sequence is served';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.nextval');

CREATE FUNCTION idgen_private.currval(regclass) RETURNS bigint
    LANGUAGE c VOLATILE STRICT PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_served_currval';
COMMENT ON FUNCTION idgen_private.currval IS 'currval, which knows idgen''s draws too';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.currval');

CREATE FUNCTION idgen_private.lastval() RETURNS bigint
    LANGUAGE c VOLATILE STRICT PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_served_lastval';
COMMENT ON FUNCTION idgen_private.lastval IS 'lastval, which knows idgen''s draws too';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.lastval');

CREATE FUNCTION idgen_private.setval(regclass, bigint) RETURNS bigint
    LANGUAGE c VOLATILE STRICT PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_served_setval';
COMMENT ON FUNCTION idgen_private.setval(regclass, bigint) IS 'setval, which also sets idgen''s currval';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.setval(regclass, bigint)');

CREATE FUNCTION idgen_private.setval(regclass, bigint, boolean) RETURNS bigint
    LANGUAGE c VOLATILE STRICT PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_served_setval';
COMMENT ON FUNCTION idgen_private.setval(regclass, bigint, boolean) IS 'setval, which also sets idgen''s currval';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.setval(regclass, bigint, boolean)');

CREATE FUNCTION idgen_private.identity(regclass, internal) RETURNS bigint
    LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_identity';
COMMENT ON FUNCTION idgen_private.identity IS 'an identity column''s draw, which SQL cannot call';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.identity');

-- Users' defaults and dumps name this one, so it stays as a public function would.
CREATE FUNCTION idgen_private.key(id bigint, seq regclass) RETURNS bigint
    LANGUAGE c VOLATILE STRICT PARALLEL UNSAFE SUPPORT idgen_private.first_plan
    AS 'MODULE_PATHNAME', 'idgen_pg_key';
COMMENT ON FUNCTION idgen_private.key IS
    'makes an adopted column''s new ID the lastval, and the currval of the sequence that stands in for it';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.key');

CREATE FUNCTION idgen_private.is_served(seq regclass) RETURNS boolean
    LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'idgen_pg_is_served';
COMMENT ON FUNCTION idgen_private.is_served IS 'whether idgen answers nextval on a sequence';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.is_served');

CREATE FUNCTION idgen_private.is_stand_in(seq regclass) RETURNS boolean
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
    AS 'SELECT EXISTS (SELECT FROM pg_sequence WHERE seqrelid = seq AND seqincrement = 9223372036854775807)';
COMMENT ON FUNCTION idgen_private.is_stand_in IS
    'whether a sequence only holds the currval of a column on a tag or on snowflakes';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.is_stand_in');

-- A table that was made LIKE the column's own has the same default, and no say over the sequence.
CREATE FUNCTION idgen_private.stands_in_for(seq regclass) RETURNS SETOF pg_attrdef
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off
AS $$
    SELECT d.* FROM (SELECT * FROM pg_depend WHERE (refclassid, refobjid) = ('pg_class'::regclass, seq::oid) OFFSET 0) o,
        LATERAL (SELECT * FROM pg_attrdef WHERE oid = objid OFFSET 0) d
    WHERE classid = 'pg_attrdef'::regclass
        AND strpos(adbin, format(':funcid %s ', 'idgen_private.key'::regproc::oid)) > 0
        AND NOT EXISTS (SELECT FROM pg_depend own WHERE own.classid = 'pg_class'::regclass AND own.objid = seq
            AND own.deptype = 'a' AND own.refobjid <> adrelid OFFSET 0)
$$;
COMMENT ON FUNCTION idgen_private.stands_in_for IS 'the default of the adopted column that has this sequence';

-- setval on a stand-in is how tools report the keys that they have loaded. Anyone can write a default
-- that names a tag, so the sequence's owner must be one who could advance it.
CREATE FUNCTION idgen_private.raise_behind(seq regclass, past bigint) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    owner regrole := (SELECT relowner FROM pg_class WHERE oid = seq);
    behind text;
BEGIN
    FOR behind IN SELECT s.tag FROM idgen_private.stands_in_for(seq) d, idgen_private.generator_calls(d.adbin, 0) c,
            LATERAL (SELECT * FROM idgen_private.segments WHERE tag = c.tag OFFSET 0) s
        WHERE c.direct AND idgen_private.has_counter(s.tag)
            AND (s.shared_as IS NOT NULL OR past > coalesce(s.max_id - s.cached * s.increment, s.start - 1))
    LOOP
        IF NOT (SELECT has_function_privilege(owner, p.oid, 'EXECUTE') FROM pg_proc p, pg_extension
            WHERE extname = 'idgen' AND pronamespace = extnamespace AND proname = 'idgen_advance_segment'
                AND probin IS NOT NULL)
        THEN
            RAISE insufficient_privilege USING
                MESSAGE = format('the owner of sequence %s may not advance tag "%s", which fills its column', seq, behind),
                HINT = format('Have the database''s owner call idgen_advance_segment(%L, %s).', behind, past);
        END IF;
        PERFORM idgen_private.advance_segment(behind, past);
    END LOOP;
END
$$;
COMMENT ON FUNCTION idgen_private.raise_behind IS 'advances the tag behind a stand-in that was set';

CREATE FUNCTION idgen_private.keep_stand_ins() RETURNS event_trigger
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    seq regclass;
    is_restarted boolean;
BEGIN
    -- Citus gives a worker's sequences their ranges.
    IF idgen_private.citus_group() > 0 THEN
        RETURN;
    END IF;
    FOR seq IN SELECT objid FROM pg_event_trigger_ddl_commands()
        WHERE object_type = 'sequence' AND EXISTS (SELECT FROM idgen_private.stands_in_for(objid))
    LOOP
        EXECUTE format('SELECT NOT is_called AND last_value <> 1 FROM %s', seq) INTO is_restarted;
        IF is_restarted OR NOT idgen_private.is_stand_in(seq) OR idgen_private.oddity(seq) = 'cycles' THEN
            RAISE object_not_in_prerequisite_state USING
                MESSAGE = format('cannot restart or redefine sequence %s, whose column is on a tag or snowflakes', seq),
                HINT = 'To pass some keys, use setval(). To count with the sequence again, adopt the column to ''serial''.';
        END IF;
    END LOOP;
END
$$;
COMMENT ON FUNCTION idgen_private.keep_stand_ins IS 'refuses an ALTER SEQUENCE that would have a stand-in issue IDs';
CREATE EVENT TRIGGER idgen_keep_stand_ins ON ddl_command_end WHEN TAG IN ('ALTER SEQUENCE')
    EXECUTE FUNCTION idgen_private.keep_stand_ins();

CREATE FUNCTION idgen_private.oddity(seq regclass) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT CASE
        WHEN seqincrement < 0 THEN 'counts downward'
        WHEN seqcycle THEN 'cycles'
        WHEN relpersistence = 'u' THEN 'is unlogged'
        WHEN relpersistence = 't' THEN 'is temporary' END
    FROM pg_sequence JOIN pg_class c ON c.oid = seq WHERE seqrelid = seq
$$;
COMMENT ON FUNCTION idgen_private.oddity IS 'why a sequence cannot be drawn from in batches, or NULL';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.oddity');

CREATE FUNCTION idgen_private.serve(schema name, sequence name, is_served boolean) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'idgen_pg_serve';
COMMENT ON FUNCTION idgen_private.serve IS
    'writes a row of idgen_private.served, for the owner of the sequence, the schema or the database';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.serve');

CREATE FUNCTION idgen_private.serve_sequence(seq regclass, is_wanted boolean) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    named record;
BEGIN
    SELECT nspname, relname INTO STRICT named
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = seq;
    PERFORM idgen_private.serve(named.nspname, named.relname, nullif(is_wanted, false));
    IF NOT is_wanted AND idgen_private.is_served(seq) THEN
        PERFORM idgen_private.serve(named.nspname, named.relname, false);
    END IF;
END
$$;
COMMENT ON FUNCTION idgen_private.serve_sequence IS 'has idgen serve one sequence, or gives it back';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.serve_sequence');

-- 0.2.0 adopted columns to tags without a row here. Such a tag is named after its column.
CREATE FUNCTION idgen_private.needs_preload() RETURNS boolean
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT EXISTS (SELECT FROM idgen_private.served WHERE is_served) OR EXISTS (
        SELECT FROM idgen_private.tag, pg_namespace
        WHERE tag LIKE '%.%.%' AND starts_with(tag, quote_ident(nspname) || '.'))
$$;
COMMENT ON FUNCTION idgen_private.needs_preload IS 'whether every session of this database needs the library';

CREATE FUNCTION idgen_private.update_preload() RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'idgen_pg_update_preload';
COMMENT ON FUNCTION idgen_private.update_preload IS
    'has the library in the database''s session_preload_libraries exactly if it is needed';
CALL idgen_private.allow('manager', 'FUNCTION idgen_private.update_preload');

CREATE FUNCTION idgen_private.served_changed() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'idgen_pg_served_changed';
COMMENT ON FUNCTION idgen_private.served_changed IS 'tells sessions of the change, and has new ones load the library';
CREATE TRIGGER changed AFTER INSERT OR UPDATE OR DELETE ON idgen_private.served
    FOR EACH ROW EXECUTE FUNCTION idgen_private.served_changed();

-- A restore or a subscription may bring a row that is here already. A schema that is given back takes
-- its sequences along, but for stand-ins. Any other DELETE is that of a tool which empties every table.
CREATE FUNCTION idgen_private.replace_served() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF TG_OP = 'DELETE' THEN
        RETURN CASE WHEN pg_trigger_depth() > 1 OR pg_replication_origin_session_is_setup() THEN OLD END;
    END IF;
    DELETE FROM idgen_private.served WHERE schema = NEW.schema AND sequence = NEW.sequence;
    IF NEW.is_served IS NOT NULL THEN
        RETURN NEW;
    ELSIF NEW.sequence = '' THEN
        DELETE FROM idgen_private.served WHERE schema = NEW.schema
            AND NOT idgen_private.is_stand_in(to_regclass(format('%I.%I', schema, sequence)));
    END IF;
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION idgen_private.replace_served IS 'makes an INSERT replace or remove the row with its key';
CREATE TRIGGER replace_known BEFORE INSERT OR DELETE ON idgen_private.served
    FOR EACH ROW EXECUTE FUNCTION idgen_private.replace_served();

CREATE FUNCTION idgen_private.follow_names() RETURNS event_trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'idgen_pg_follow_names';
COMMENT ON FUNCTION idgen_private.follow_names IS
    'keeps what is renamed served, and loads the library before the extension can be dropped';
CREATE EVENT TRIGGER idgen_before_rename_or_drop ON ddl_command_start
    WHEN TAG IN ('ALTER SCHEMA', 'ALTER SEQUENCE', 'ALTER TABLE', 'DROP EXTENSION', 'DROP SCHEMA', 'DROP OWNED')
    EXECUTE FUNCTION idgen_private.follow_names();
ALTER EVENT TRIGGER idgen_before_rename_or_drop ENABLE ALWAYS;
CREATE EVENT TRIGGER idgen_after_rename ON ddl_command_end
    WHEN TAG IN ('ALTER SCHEMA', 'ALTER SEQUENCE', 'ALTER TABLE')
    EXECUTE FUNCTION idgen_private.follow_names();
ALTER EVENT TRIGGER idgen_after_rename ENABLE ALWAYS;

-- For an update, which may find 0.2.0's columns on tags.
SELECT idgen_private.update_preload() WHERE idgen_private.needs_preload();
