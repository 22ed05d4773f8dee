---
# Prometheus rules on the metrics of queries.yaml.
groups:
  - name: idgen
    rules:
      # Scrape one fleet in each job. Standbys show their primary's node id: leave them out.
      - alert: IdgenNodeIdShared
        expr: |
          count_values by (job) ("node_id",
            max by (job, instance) (idgen_status_node_id >= 0)
          ) > 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Several servers have node id {{ $labels.node_id }} and can repeat snowflakes

      - alert: IdgenCheckFindsErrors
        expr: idgen_check_errors > 0
        labels: {severity: critical}
        annotations:
          summary: idgen_check() reports an error in {{ $labels.datname }}

      - alert: IdgenStandbyBeyondMargin
        expr: idgen_status_margin_used > 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A standby is beyond the failover margin, and would repeat IDs if it were promoted

      - alert: IdgenStandbyNearMargin
        expr: idgen_status_margin_used > 0.5 <= 1 or increase(idgen_status_margin_overruns[5m]) > 10
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Counters run close to the failover margin; raise it, or mend the standby

      - alert: IdgenCoordinatorFailing
        expr: idgen_status_coordinator_failing > 0
        for: 15s
        labels: {severity: critical}
        annotations:
          summary: The coordinator is failing; IDs stop when the lease or the batches run out

      - alert: IdgenReservationFailing
        expr: idgen_segment_failing > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Tag {{ $labels.tag }} cannot reserve a batch

      - alert: IdgenTagRunningOut
        expr: predict_linear(idgen_segment_ids_left[1d], 30 * 86400) < 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: At this rate tag {{ $labels.tag }} ends within 30 days

      - alert: IdgenClockStepped
        expr: |
          increase(idgen_status_clock_rollbacks[10m]) > 0
            or increase(idgen_status_clock_jumps[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: The clock stepped, so the times in snowflakes may be off

      - alert: IdgenCallsStalling
        expr: rate(idgen_segment_stall_seconds[5m]) > 0.01
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Calls on tag {{ $labels.tag }} are waiting for batches
