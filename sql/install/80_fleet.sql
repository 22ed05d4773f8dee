-- The coordinator: reopening a fleet, and what the health check finds there.

-- It acts on every database and server of the fleet, so only superusers may call it.
CREATE FUNCTION @extschema@.idgen_reopen_fleet() RETURNS void
LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_reopen_fleet';
COMMENT ON FUNCTION @extschema@.idgen_reopen_fleet IS
    'makes this server''s idgen.lease_ttl the fleet''s: its longest lease, and its wait after a loss';

CREATE FUNCTION idgen_private.coordinator_risks() RETURNS text[]
LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_coordinator_risks';
COMMENT ON FUNCTION idgen_private.coordinator_risks IS
    'pairs of code and problem, for each of the coordinator''s settings that is a risk';

CREATE FUNCTION idgen_private.counter_faults(
    shared_as text, start bigint, increment int, max_value bigint, reserved bigint, max_step int)
RETURNS text[]
LANGUAGE c VOLATILE STRICT PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_pg_counter_faults';
COMMENT ON FUNCTION idgen_private.counter_faults IS
    'pairs of code and problem, for whatever would keep a shared tag from its next batch';

CREATE FUNCTION idgen_private.fleet_findings()
RETURNS TABLE (severity text, code text, object text, problem text, fix text)
LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT CASE WHEN lease_expires_at IS NULL THEN 'error' ELSE 'warning' END,
        'coordinator_error', 'idgen.coordinator', coordinator_error, NULL
    FROM idgen_private.status() WHERE coordinator_error IS NOT NULL
    UNION ALL
    SELECT 'warning', risks[i][1], 'idgen.coordinator', risks[i][2], NULL
    FROM idgen_private.coordinator_risks() risks, generate_subscripts(risks, 1) i
    UNION ALL
    SELECT 'error', faults[i][1], s.tag,
        CASE WHEN faults[i][1] = 'counter_lost' AND series.name IS NOT NULL THEN format(
            'the coordinator has lost the counter of this series; find the largest last_value of the latest '
            'period in idgen_series_counters on all servers that share it, and run '
            'SELECT idgen_advance_series(%L, that_value)', series.name) COLLATE "default" ELSE faults[i][2] END, NULL
    FROM idgen_private.segments s LEFT JOIN idgen_private.series ON series.tag = s.tag COLLATE "C",
        idgen_private.counter_faults(s.shared_as, s.start, s.increment, s.max_value,
            coalesce(s.max_id, -1), s.max_step) faults,
        generate_subscripts(faults, 1) i
$$;
COMMENT ON FUNCTION idgen_private.fleet_findings IS 'the coordinator''s rows of idgen_check()';
