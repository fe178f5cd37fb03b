# Prometheus rules for the metrics of queries.yaml.
groups:
  - name: copilot_guard
    rules:
      # increase() alone misses a count that is there at the first scrape of a new role or a restarted server.
      - alert: CopilotGuardCanaryFired
        expr: |
          increase(copilot_guard_canaries_total[15m]) > 0
          or (copilot_guard_canaries_total > 0 unless copilot_guard_canaries_total offset 15m)
          or (copilot_guard_canaries_total > 0 and time() - copilot_guard_start_time_seconds < 900)
        labels:
          severity: critical
        annotations:
          summary: A query of role "{{ $labels.role }}" reached a canary
          description: Protected data has a way out that no label covers. Look in copilot_guard.events for the rule canary.

      - alert: CopilotGuardObserveMode
        expr: copilot_guard_observing == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Role "{{ $labels.role }}" is in observe mode
          description: Nothing that it sends is refused. Silence this alert for the length of a rollout.

      - alert: CopilotGuardEventsLost
        expr: increase(copilot_guard_lost_events_total[15m]) > 0
        labels:
          severity: critical
        annotations:
          summary: Events of role "{{ $labels.role }}" are being lost
          description: They are still in the server log. copilot_guard.event_store_status() says whether the disk is the cause.

      - alert: CopilotGuardReadsLost
        expr: increase(copilot_guard_lost_reads_total[15m]) > 0
        labels:
          severity: warning
        annotations:
          summary: Records of what role "{{ $labels.role }}" reads are being lost
          description: copilot_guard.read_store_status() says whether the disk is the cause. If not, raise copilot_guard.read_queue_size.

      - alert: CopilotGuardMetricsMissing
        expr: absent(copilot_guard_queries_total)
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: No server reports the metrics of copilot_guard
          description: The other alerts cannot fire. Check the exporter's --extend.query-path, its database and its grant.
