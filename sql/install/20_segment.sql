-- Tags. Each is a row here and a sequence, whose value is the largest ID reserved and whose
-- USAGE privilege is the right to draw. The library reads the columns by position.

CREATE TABLE idgen_private.tag (
    tag       text COLLATE pg_catalog."C" PRIMARY KEY
              CHECK (pg_catalog.length(tag) BETWEEN 1 AND 128),
    start     bigint NOT NULL CHECK (start >= 0::bigint),
    increment int    NOT NULL CHECK (increment > 0),
    step      int    NOT NULL CHECK (step > 0),
    max_step  int    NOT NULL CHECK (max_step >= step),
    prefetch  real   NOT NULL CHECK (prefetch BETWEEN 0::real AND 1::real),
    max_value bigint NOT NULL CHECK (max_value >= start),
    shared_as text COLLATE pg_catalog."C" CHECK (pg_catalog.length(shared_as) BETWEEN 1 AND 128)
);
SELECT pg_catalog.pg_extension_config_dump('idgen_private.tag', '');

CREATE FUNCTION idgen_private.tag_changed() RETURNS trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'idgen_pg_tag_changed';
COMMENT ON FUNCTION idgen_private.tag_changed IS
    'tells sessions of changed settings, and gives a restored tag its sequence';

CREATE TRIGGER changed AFTER INSERT OR UPDATE OR DELETE ON idgen_private.tag
FOR EACH ROW EXECUTE FUNCTION idgen_private.tag_changed();
CREATE TRIGGER truncated AFTER TRUNCATE ON idgen_private.tag
FOR EACH STATEMENT EXECUTE FUNCTION idgen_private.tag_changed();
ALTER TABLE idgen_private.tag ENABLE ALWAYS TRIGGER changed, ENABLE ALWAYS TRIGGER truncated;

CREATE FUNCTION idgen_private.sequence_name(tag text) RETURNS name
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'idgen_pg_sequence_name';
COMMENT ON FUNCTION idgen_private.sequence_name IS 'the name of a tag''s sequence in this schema';

CREATE FUNCTION idgen_private.tag_sequence(tag text) RETURNS regclass
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
    RETURN to_regclass(format('idgen_private.%I', idgen_private.sequence_name(tag)));
COMMENT ON FUNCTION idgen_private.tag_sequence(text) IS 'a tag''s sequence, or NULL if it is missing';

-- A sequence that waits for a restore's setval stands at the largest bigint, and is not yet called.
CREATE FUNCTION idgen_private.has_counter(tag text) RETURNS boolean
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    seq regclass := idgen_private.tag_sequence(tag);
    called boolean := seq IS NOT NULL;
BEGIN
    IF (SELECT max_id FROM idgen_private.segment_state(tag, 0, 1, 0)) = 9223372036854775807 THEN
        EXECUTE format('SELECT is_called FROM %s', seq) INTO called;
    END IF;
    RETURN called;
END
$$;
COMMENT ON FUNCTION idgen_private.has_counter IS
    'whether a tag has a sequence that tells which IDs it has issued';

CREATE FUNCTION idgen_private.create_sequence(tag text, creator regrole) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    sequence text := format('idgen_private.%I', idgen_private.sequence_name(tag));
BEGIN
    EXECUTE format('CREATE SEQUENCE %s MINVALUE -1 START -1', sequence);
    PERFORM idgen_private.revoke_all('SEQUENCE ' || sequence, relacl, relowner)
    FROM pg_class WHERE oid = sequence::regclass::oid;
    -- Whoever comes to own the database can dump it and draw.
    EXECUTE format('GRANT SELECT, USAGE ON SEQUENCE %s TO pg_database_owner', sequence);
    EXECUTE format('GRANT USAGE ON SEQUENCE %s TO %s', sequence, creator);
END
$$;
COMMENT ON FUNCTION idgen_private.create_sequence IS 'creates the sequence of a new tag';

CREATE FUNCTION idgen_private.take_sequence(name text, restorer regrole) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    sequence regclass := format('idgen_private.%I', name);
BEGIN
    REVOKE CREATE ON SCHEMA idgen_private FROM pg_database_owner;
    EXECUTE format('ALTER SEQUENCE %s OWNER TO CURRENT_USER', sequence);
    PERFORM idgen_private.revoke_all('SEQUENCE ' || sequence, relacl, relowner)
    FROM pg_class WHERE oid = sequence;
    EXECUTE format('GRANT SELECT, USAGE ON SEQUENCE %s TO pg_database_owner', sequence);
    EXECUTE format('GRANT UPDATE ON SEQUENCE %s TO %s', sequence, restorer);
END
$$;
COMMENT ON FUNCTION idgen_private.take_sequence IS
    'takes over the sequence of a tag that the database''s owner is restoring';

CREATE FUNCTION idgen_private.tag_sequence_event() RETURNS event_trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'idgen_pg_tag_sequence_event';
COMMENT ON FUNCTION idgen_private.tag_sequence_event IS
    'lets the database''s owner restore tags'' sequences, and drops them with the extension';

CREATE EVENT TRIGGER idgen_before_tag_sequence ON ddl_command_start
WHEN TAG IN ('CREATE SEQUENCE', 'DROP EXTENSION') EXECUTE FUNCTION idgen_private.tag_sequence_event();
CREATE EVENT TRIGGER idgen_after_tag_sequence ON ddl_command_end
WHEN TAG IN ('CREATE SEQUENCE') EXECUTE FUNCTION idgen_private.tag_sequence_event();
ALTER EVENT TRIGGER idgen_before_tag_sequence ENABLE ALWAYS;
ALTER EVENT TRIGGER idgen_after_tag_sequence ENABLE ALWAYS;

CREATE FUNCTION @extschema@.idgen_segment(tag text) RETURNS bigint
LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_segment';
COMMENT ON FUNCTION @extschema@.idgen_segment IS 'the next ID of a tag';

CREATE FUNCTION @extschema@.idgen_currval(tag text) RETURNS bigint
LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_currval';
COMMENT ON FUNCTION @extschema@.idgen_currval IS 'the last ID that this session drew from a tag';

CREATE FUNCTION @extschema@.idgen_create_segment(
    tag text, start bigint DEFAULT 1, increment int DEFAULT 1, step int DEFAULT 1000,
    max_step int DEFAULT NULL, prefetch real DEFAULT 0.2,
    max_value bigint DEFAULT 9223372036854775807, shared_as text DEFAULT NULL,
    if_not_exists boolean DEFAULT false) RETURNS void
LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_create_segment';
COMMENT ON FUNCTION @extschema@.idgen_create_segment IS
    'creates a tag, from which its creator may draw';

CREATE FUNCTION idgen_private.restore_segment(
    tag text, start bigint, increment int, step int, max_step int, prefetch real,
    max_value bigint, shared_as text) RETURNS void
LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_restore_segment';
COMMENT ON FUNCTION idgen_private.restore_segment IS
    'creates whichever of a tag''s row and sequence is missing';

CREATE FUNCTION @extschema@.idgen_alter_segment(
    tag text, start bigint DEFAULT NULL, increment int DEFAULT NULL, step int DEFAULT NULL,
    max_step int DEFAULT NULL, prefetch real DEFAULT NULL, max_value bigint DEFAULT NULL,
    shared_as text DEFAULT NULL) RETURNS void
LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_alter_segment';
COMMENT ON FUNCTION @extschema@.idgen_alter_segment IS
    'changes a tag''s settings; NULL leaves one as it is';

CREATE FUNCTION @extschema@.idgen_advance_segment(tag text, past bigint) RETURNS void
LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_advance_segment';
COMMENT ON FUNCTION @extschema@.idgen_advance_segment IS 'makes a tag''s later IDs exceed a number';

CREATE FUNCTION @extschema@.idgen_drop_segment(tag text, if_exists boolean DEFAULT false)
RETURNS void
LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_drop_segment';
COMMENT ON FUNCTION @extschema@.idgen_drop_segment IS
    'drops a tag, and forgets which IDs it issued';

CREATE FUNCTION @extschema@.idgen_grant_segment(tag text, grantee name) RETURNS void
LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_grant_segment';
COMMENT ON FUNCTION @extschema@.idgen_grant_segment IS 'lets a role, or public, draw from a tag';

CREATE FUNCTION @extschema@.idgen_revoke_segment(tag text, grantee name) RETURNS void
LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_revoke_segment';
COMMENT ON FUNCTION @extschema@.idgen_revoke_segment IS 'takes back the right to draw from a tag';

CREATE FUNCTION @extschema@.idgen_segment_reserve(
    tag text, count int, OUT first_id bigint, OUT last_id bigint, OUT increment int)
LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_segment_reserve';
COMMENT ON FUNCTION @extschema@.idgen_segment_reserve IS
    'hands the caller a whole range of a tag''s IDs';

CALL idgen_private.allow('everyone', 'FUNCTION idgen_segment');
CALL idgen_private.allow('everyone', 'FUNCTION idgen_currval');
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.sequence_name');
CALL idgen_private.allow('manager', 'FUNCTION idgen_create_segment');
CALL idgen_private.allow('manager', 'FUNCTION idgen_alter_segment');
CALL idgen_private.allow('manager', 'FUNCTION idgen_advance_segment');
CALL idgen_private.allow('manager', 'FUNCTION idgen_drop_segment');
CALL idgen_private.allow('manager', 'FUNCTION idgen_grant_segment');
CALL idgen_private.allow('manager', 'FUNCTION idgen_revoke_segment');
CALL idgen_private.allow('manager', 'FUNCTION idgen_segment_reserve');
