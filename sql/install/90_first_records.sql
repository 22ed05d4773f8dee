-- What a standby must know even if its primary never draws: the margin, the timeline and the node id.

SELECT idgen_private.settle_counters();

CREATE FUNCTION idgen_private.record_node() RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'idgen_pg_record_node';
SELECT idgen_private.record_node();
DROP FUNCTION idgen_private.record_node();
