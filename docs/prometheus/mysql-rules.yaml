---
# Prometheus rules on the metrics of mysql-queries.yaml. They give those the names that alerts.yaml
# uses, so load both files.
groups:
  - name: idgen-mysql
    rules:
      - record: idgen_status_node_id
        expr: max without (col) (sql_idgen_status{col="node_id"})
      - record: idgen_status_clock_rollbacks
        expr: max without (col) (sql_idgen_status{col="clock_rollbacks"})
      - record: idgen_status_clock_jumps
        expr: max without (col) (sql_idgen_status{col="clock_jumps"})
      - record: idgen_status_coordinator_failing
        expr: max without (col) (sql_idgen_status{col="coordinator_failing"})
      - record: idgen_segment_ids_left
        expr: max without (col) (sql_idgen_segment{col="ids_left"})
      - record: idgen_segment_stall_seconds
        expr: max without (col) (sql_idgen_segment{col="stall_seconds"})
      - record: idgen_segment_failing
        expr: max without (col) (sql_idgen_segment{col="failing"})
      - record: idgen_check_errors
        expr: max without (col) (sql_idgen_check{col="errors"})

      - alert: IdgenDrawsFailing
        expr: increase(sql_idgen_status{col="failed_draws"}[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: Statements have failed because idgen could not give them an ID
