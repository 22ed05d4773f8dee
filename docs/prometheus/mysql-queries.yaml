---
# For sql_exporter (Debian's prometheus-sql-exporter), on MariaDB or MySQL. Run one beside each
# server. docs/mysql-reference.md lists the grants that its account needs.
jobs:
  - name: idgen
    interval: 15s
    connections: &server
      - mysql://exporter:PASSWORD@tcp(127.0.0.1:3306)/idgen
    queries:
      - name: idgen_status
        help: This server's node id, clock, coordinator and failed draws
        values: [node_id, clock_rollbacks, clock_jumps, ahead_seconds, coordinator_failing,
                 failed_draws, safe_lag_seconds]
        query: |
          SELECT IFNULL(idgen_status('node_id'), -1) + 0 AS node_id,
                 idgen_status('clock_rollbacks') + 0 AS clock_rollbacks,
                 idgen_status('clock_jumps') + 0 AS clock_jumps,
                 IFNULL(idgen_status('ahead_by'), 0) / 1000 AS ahead_seconds,
                 idgen_status('coordinator_error') IS NOT NULL AS coordinator_failing,
                 idgen_status('failed_draws') + 0 AS failed_draws,
                 IFNULL(idgen_status('safe_lag') / 1000, 1e9) AS safe_lag_seconds

      - name: idgen_segment
        help: Each tag's progress and waits
        allow_zero_rows: true
        labels: [tag]
        values: [reserved, ids_left, cached, current_step, prefetches, stalls, stall_seconds,
                 failed_draws, failing]
        query: |
          SELECT tag, IFNULL(max_id, 0) AS reserved, ids_left, cached, current_step, prefetches,
                 stalls, stall_time AS stall_seconds, failed_draws,
                 last_error IS NOT NULL AS failing
          FROM idgen.segments

  - name: idgen_check
    interval: 10m
    connections: *server
    queries:
      - name: idgen_check
        help: What the health check finds
        values: [errors, warnings]
        query: CALL idgen.health_counts()
