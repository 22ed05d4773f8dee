---
# Queries for postgres_exporter (--extend.query-path). Its role needs pg_monitor.

idgen_status:
  query: |
    SELECT node_source, layout, node_id, clock_rollbacks, clock_jumps,
           timeline, margin_used, margin_overruns,
           extract(epoch FROM ahead_by)::float8 AS ahead_seconds,
           extract(epoch FROM layout_ends_at - now())::float8 AS layout_left_seconds,
           extract(epoch FROM lease_expires_at - now())::float8 AS lease_left_seconds,
           (coordinator_error IS NOT NULL)::int AS coordinator_failing
    FROM idgen_status
  metrics:
    - node_source: {usage: LABEL, description: Where the node id comes from}
    - layout: {usage: LABEL, description: The layout of snowflakes}
    - node_id: {usage: GAUGE, description: The node id in this server's snowflakes}
    - clock_rollbacks: {usage: COUNTER, description: Steps back of the clock}
    - clock_jumps: {usage: COUNTER, description: Steps forward of the clock that were not believed}
    - timeline: {usage: GAUGE, description: The timeline; each promotion raises it}
    - margin_used: {usage: GAUGE, description: Share of the failover margin that is used}
    - margin_overruns: {usage: COUNTER, description: Reservations beyond the failover margin}
    - ahead_seconds: {usage: GAUGE, description: How far snowflakes are ahead of the clock}
    - layout_left_seconds: {usage: GAUGE, description: Time until the layout ends}
    - lease_left_seconds: {usage: GAUGE, description: Time until the lease on the node id ends}
    - coordinator_failing: {usage: GAUGE, description: 1 while the coordinator gives an error}

idgen_segment:
  query: |
    SELECT current_database() AS datname, tag, current_step, cached, ids_left, prefetches, stalls,
           max_id AS reserved,
           extract(epoch FROM stall_time)::float8 AS stall_seconds,
           (last_error IS NOT NULL)::int AS failing
    FROM idgen_segments
  metrics:
    - datname: {usage: LABEL, description: The database}
    - tag: {usage: LABEL, description: The tag}
    - current_step: {usage: GAUGE, description: IDs in a batch at present}
    - cached: {usage: GAUGE, description: IDs in memory}
    - ids_left: {usage: GAUGE, description: IDs until the end of the tag's range}
    - prefetches: {usage: COUNTER, description: Batches fetched in the background}
    - stalls: {usage: COUNTER, description: Calls that had to wait for a batch}
    - reserved: {usage: GAUGE, description: The largest ID reserved}
    - stall_seconds: {usage: COUNTER, description: Time that calls spent waiting for a batch}
    - failing: {usage: GAUGE, description: 1 if the last reservation failed}

idgen_check:
  cache_seconds: 600
  query: |
    SELECT current_database() AS datname,
           count(*) FILTER (WHERE severity = 'error') AS errors,
           count(*) FILTER (WHERE severity = 'warning') AS warnings
    FROM idgen_check()
  metrics:
    - datname: {usage: LABEL, description: The database}
    - errors: {usage: GAUGE, description: Errors that idgen_check() reports}
    - warnings: {usage: GAUGE, description: Warnings that idgen_check() reports}
