-- What a standby must know even if its primary never draws: the margin, the timeline and the node id.

CREATE FUNCTION idgen_private.record_lineage(is_new boolean) RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'idgen_pg_record_lineage';
SELECT idgen_private.record_lineage(NOT EXISTS (SELECT FROM idgen_private.earlier));
DROP FUNCTION idgen_private.record_lineage;

CREATE FUNCTION idgen_private.record_node() RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'idgen_pg_record_node';
SELECT idgen_private.record_node();
DROP FUNCTION idgen_private.record_node();
