# Alert rules for Prometheus. The scrape job is taken to be named `freshet`. Set the thresholds to suit your pipelines.
groups:
  - name: freshet
    rules:
      - alert: FreshetDown
        expr: up{job="freshet"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      # Not `state="failing"`: each new try shows as `running`, and would restart the wait.
      - alert: FreshetJobFailing
        expr: freshet_job_failing == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job_name }} keeps failing. `freshet status` has its error."

      - alert: FreshetJobLagging
        expr: freshet_job_lag_seconds > 900 unless ignoring(state) freshet_job_state{state="paused"} == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job_name }} is {{ $value | humanizeDuration }} behind."

      # It must be longer than any job's COMMIT_INTERVAL. Jobs rest while a statement changes rows.
      - alert: FreshetJobStalled
        expr: freshet_job_since_poll_seconds > 5400 unless ignoring(state) freshet_job_state{state="paused"} == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job_name }} has not looked at its source for {{ $value | humanizeDuration }}."

      # An idle job commits nothing, so this also tells of a source that has dried up.
      - alert: FreshetJobSilent
        expr: freshet_job_since_commit_seconds > 86400 unless ignoring(state) freshet_job_state{state="paused"} == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job_name }} has committed nothing for {{ $value | humanizeDuration }}."

      # It misses those that a new job rejects before the first scrape.
      - alert: FreshetRecordsRejected
        expr: delta(freshet_job_rows_rejected[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job_name }} has rejected records. They are in system.audit.rejects."

      - alert: FreshetWalRetained
        expr: freshet_job_retained_wal_bytes > 10e9
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "PostgreSQL keeps {{ $value | humanize }}B of log for {{ $labels.job_name }}."

      - alert: FreshetRunUnbalanced
        expr: freshet_balance_failures{kind=~"rows|verify"} > 0
        labels: {severity: critical}
        annotations:
          summary: "The rows of {{ $labels.job_name }} did not balance. See system.audit.balances."

      - alert: FreshetCheckFailing
        expr: freshet_check_failing == 1
        labels: {severity: warning}
        annotations:
          summary: "The check {{ $labels.check }} of {{ $labels.table }} fails."
