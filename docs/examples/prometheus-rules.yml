# Alert rules for Prometheus. List this file under `rule_files`, and scrape one server's /metrics as the job `placewise`.
groups:
  - name: placewise
    rules:
      # One alert for each namespace and cause, however many jobs share it. A stale mirror's jobs may have moved on.
      - alert: NomadJobsBlocked
        expr: count by (namespace, reason) (placewise_blocked_seconds > 300 unless on (instance) placewise_mirror_stale == 1)
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} job(s) in {{ $labels.namespace }} can't be placed: {{ $labels.reason }}"

      # A stall's age is that of its drain or rollout, so `for` is what keeps a brief one quiet.
      - alert: NomadJobsStalled
        expr: count by (namespace, kind) (placewise_stalled_seconds unless on (instance) placewise_mirror_stale == 1)
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} job(s) in {{ $labels.namespace }} are stalled: {{ $labels.kind }}"

      - alert: NomadQuotaNearlyUsed
        expr: placewise_quota_used / (placewise_quota_limit > 0) > 0.9
        for: 15m
        labels:
          severity: info
        annotations:
          summary: "Quota {{ $labels.quota }} has used {{ $value | humanizePercentage }} of its {{ $labels.dimension }}"

      - alert: PlacewiseMirrorStale
        expr: placewise_mirror_stale == 1
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: Placewise is not in step with Nomad, so it can't tell what is stuck

      # A mirror runs no passes.
      - alert: PlacewiseNotScheduling
        expr: (placewise_workers == 0 or placewise_queue_age_seconds > 60) unless on (instance) placewise_mirror_stale
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: No worker of Placewise runs, or evaluations have waited over a minute for one

      - alert: PlacewiseAlertsUndelivered
        expr: placewise_alerts_undelivered > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} message(s) of the alert rule {{ $labels.rule }} have not reached their receiver"

      - alert: PlacewiseDown
        expr: up{job="placewise"} == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: Placewise does not answer, so none of its other alerts can fire
