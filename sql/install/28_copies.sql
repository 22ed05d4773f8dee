-- Copies. src/postgres/counter/jump.c explains these records. Dumps leave the sequences out.

CREATE SEQUENCE idgen_private.failover_margin MINVALUE 0 START 0;
COMMENT ON SEQUENCE idgen_private.failover_margin IS 'the margin that the primary has in force';
CREATE SEQUENCE idgen_private.inherited_margin MINVALUE 0 START 0;
COMMENT ON SEQUENCE idgen_private.inherited_margin IS 'the largest margin of any earlier primary';
CREATE SEQUENCE idgen_private.counters_settled MINVALUE 0 START 0;
COMMENT ON SEQUENCE idgen_private.counters_settled IS
    'the cluster and the timeline in which this database last settled with its past';
CREATE SEQUENCE idgen_private.settled_at MINVALUE 0 START 0;
COMMENT ON SEQUENCE idgen_private.settled_at IS 'where in the WAL that was, and what it found';

CREATE TABLE idgen_private.drawn (schema name NOT NULL, sequence name NOT NULL);
CREATE INDEX drawn_names ON idgen_private.drawn (schema, sequence);
ALTER TABLE idgen_private.drawn REPLICA IDENTITY FULL;
COMMENT ON TABLE idgen_private.drawn IS 'the sequences that idgen_nextval has drawn from, which a copy jumps';
SELECT pg_extension_config_dump('idgen_private.drawn', '');

CREATE FUNCTION idgen_private.dump_row(
    OUT margin int, OUT timelines int, OUT counters int, OUT mark bigint, OUT layout bigint)
LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_dump_row';
COMMENT ON FUNCTION idgen_private.dump_row IS
    'what a dump tells its restore: how many counters must jump, and the snowflake mark';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.dump_row');

-- A dump has none of this table's own rows, and one new row. Its name and its first two columns are
-- those in 0.2.0's dumps. The library reads the columns by position.
CREATE TABLE idgen_private.skip_owed (
    margin    int NOT NULL CHECK (margin > 0),
    timelines int NOT NULL CHECK (timelines BETWEEN 1 AND 100000),
    counters  int,
    mark      bigint,
    layout    bigint
);
COMMENT ON TABLE idgen_private.skip_owed IS 'a restore copies into this, which makes a jump due';
SELECT pg_extension_config_dump('idgen_private.skip_owed',
    'WHERE false UNION ALL SELECT * FROM idgen_private.dump_row()');

CREATE FUNCTION idgen_private.dump_restored() RETURNS trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'idgen_pg_dump_restored';
COMMENT ON FUNCTION idgen_private.dump_restored IS 'makes a jump due, and sets the snowflake mark';
CREATE TRIGGER take_row BEFORE INSERT ON idgen_private.skip_owed
FOR EACH ROW EXECUTE FUNCTION idgen_private.dump_restored();
CREATE TRIGGER restored AFTER INSERT ON idgen_private.skip_owed
FOR EACH STATEMENT EXECUTE FUNCTION idgen_private.dump_restored();

CREATE FUNCTION @extschema@.idgen_confirm_origin_stopped() RETURNS void
LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_confirm_origin_stopped';
COMMENT ON FUNCTION @extschema@.idgen_confirm_origin_stopped IS
    'waives the jump of a copy whose origin has stopped for good, and issued nothing after the copy';
CALL idgen_private.allow('manager', 'FUNCTION idgen_confirm_origin_stopped');

CREATE FUNCTION idgen_private.origin(OUT reason text, OUT has_jumped boolean)
LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_origin';
COMMENT ON FUNCTION idgen_private.origin IS
    'why this database''s counters come from a server that may still run, or NULL';

CREATE FUNCTION idgen_private.settle_counters() RETURNS void
LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_settle_counters';
COMMENT ON FUNCTION idgen_private.settle_counters IS
    'makes any jump that is due, as the next reservation would, and records the margin';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.settle_counters');

CREATE FUNCTION idgen_private.failover_status(
    OUT timeline bigint, OUT margin_used float8, OUT margin_overruns bigint,
    OUT slowest text, OUT worst_database oid, OUT worst_sequence oid,
    OUT margin int, OUT waits boolean, OUT node_ids int)
LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_failover_status';
COMMENT ON FUNCTION idgen_private.failover_status IS
    'how far the counters are ahead of the slowest standby, and the settings in force';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.failover_status');

-- pg_upgrade keeps neither timelines nor idgen's files, and runs no function in the old cluster but
-- those that print constants. So the one below prints there whether a jump was due, and the new
-- cluster keeps what was printed.
CREATE TYPE idgen_private.due_jump;
CREATE FUNCTION idgen_private.due_jump_in(cstring) RETURNS idgen_private.due_jump
LANGUAGE c IMMUTABLE STRICT AS 'MODULE_PATHNAME', 'idgen_pg_due_jump_in';
COMMENT ON FUNCTION idgen_private.due_jump_in IS 'reads a due_jump';
CREATE FUNCTION idgen_private.due_jump_out(idgen_private.due_jump) RETURNS cstring
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'idgen_pg_due_jump_out';
COMMENT ON FUNCTION idgen_private.due_jump_out IS 'prints a due_jump, or for pg_upgrade the one that is due';
CREATE TYPE idgen_private.due_jump (INPUT = idgen_private.due_jump_in, OUTPUT = idgen_private.due_jump_out, LIKE = int);

CREATE FUNCTION idgen_private.before_pg_upgrade(idgen_private.due_jump DEFAULT '-1') RETURNS void
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS '';
COMMENT ON FUNCTION idgen_private.before_pg_upgrade IS 'holds the jump that was due in the old cluster';
