-- Failover. src/postgres/failover explains these records. Dumps leave the sequences out.

CREATE SEQUENCE idgen_private.failover_margin MINVALUE 0 START 0;
COMMENT ON SEQUENCE idgen_private.failover_margin IS 'the margin that the primary has in force';
CREATE SEQUENCE idgen_private.inherited_margin MINVALUE 0 START 0;
COMMENT ON SEQUENCE idgen_private.inherited_margin IS 'the largest margin of any earlier primary';
CREATE SEQUENCE idgen_private.counters_settled MINVALUE 0 START 0;
COMMENT ON SEQUENCE idgen_private.counters_settled IS
    'the cluster and the timeline up to which this database''s counters have skipped';

CREATE FUNCTION idgen_private.skip_due(OUT margin int, OUT timelines int)
LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_skip_due';
COMMENT ON FUNCTION idgen_private.skip_due IS 'the skip that this database''s counters have yet to make';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.skip_due');

-- A dump has none of this table's own rows, and one new row if a skip is due. The library reads
-- the columns by position.
CREATE TABLE idgen_private.skip_owed (
    margin    int NOT NULL CHECK (margin > 0),
    timelines int NOT NULL CHECK (timelines BETWEEN 1 AND 100000)
);
COMMENT ON TABLE idgen_private.skip_owed IS
    'a row for each restored dump that was made between a promotion and the first draw';
SELECT pg_extension_config_dump('idgen_private.skip_owed',
    'WHERE false UNION ALL SELECT * FROM idgen_private.skip_due() WHERE timelines > 0');

CREATE FUNCTION idgen_private.settle_counters() RETURNS void
LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_settle_counters';
COMMENT ON FUNCTION idgen_private.settle_counters IS
    'makes any skip that is due, as the next reservation would, and records the margin';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.settle_counters');

CREATE FUNCTION idgen_private.failover_status(
    OUT timeline bigint, OUT margin_used float8, OUT margin_overruns bigint,
    OUT slowest text, OUT worst_database oid, OUT worst_sequence oid,
    OUT margin int, OUT waits boolean, OUT node_ids int)
LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_failover_status';
COMMENT ON FUNCTION idgen_private.failover_status IS
    'how far the counters are ahead of the slowest standby, and the settings in force';
CALL idgen_private.allow('everyone', 'FUNCTION idgen_private.failover_status');
