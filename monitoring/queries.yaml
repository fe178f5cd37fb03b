# For prometheus-postgres-exporter --extend.query-path. Its user needs only SELECT on copilot_guard.activity.
# The figures are for the whole server, so `master` asks for them in one database only.

copilot_guard:
  master: true
  # The series without a role is for what belongs to none. It is always there, so that its first rise is seen.
  query: |
    SELECT coalesce(role, '') AS role,
           coalesce(queries, 0) AS queries_total,
           coalesce(rows, 0) AS rows_total,
           coalesce(bytes, 0) AS bytes_total,
           coalesce(duration_ms / 1000, 0) AS seconds_total,
           coalesce(truncated, 0) AS truncated_total,
           coalesce((refusals ->> 'canary')::bigint, 0) + coalesce((observed ->> 'canary')::bigint, 0) AS canaries_total,
           coalesce(lost_events, 0) AS lost_events_total,
           coalesce(lost_reads, 0) AS lost_reads_total,
           coalesce(mode = 'observe', false)::int AS observing,
           coalesce(record_reads, false)::int AS recording_reads,
           coalesce(extract(epoch FROM since)::float8, 0) AS start_time_seconds
    FROM copilot_guard.activity FULL JOIN (VALUES ('')) AS nobody (name) ON coalesce(role::text, '') = name
  metrics:
    - role: {usage: LABEL, description: The guarded role}
    - queries_total: {usage: COUNTER, description: Queries that were started}
    - rows_total: {usage: COUNTER, description: Rows sent to the client}
    - bytes_total: {usage: COUNTER, description: Bytes of those rows}
    - seconds_total: {usage: COUNTER, description: Time that the server spent on the role's queries}
    - truncated_total: {usage: COUNTER, description: Results that were cut at the row cap}
    - canaries_total: {usage: COUNTER, description: "Times that a canary fired, in either mode"}
    - lost_events_total: {usage: COUNTER, description: Events that found the queue full}
    - lost_reads_total: {usage: COUNTER, description: Records of reads that found the queue full}
    - observing: {usage: GAUGE, description: 1 if the role is in observe mode}
    - recording_reads: {usage: GAUGE, description: 1 if the role has record_reads}
    - start_time_seconds: {usage: GAUGE, description: When the counting began}

copilot_guard_refusals:
  master: true
  query: |
    SELECT coalesce(role, '') AS role, action, key AS rule, value::bigint AS total
    FROM copilot_guard.activity,
         LATERAL (VALUES ('refused', refusals), ('observed', observed)) AS counts (action, by_rule),
         jsonb_each_text(by_rule)
  metrics:
    - role: {usage: LABEL, description: The guarded role}
    - action: {usage: LABEL, description: "refused, or observed if observe mode let it through"}
    - rule: {usage: LABEL, description: The rule that was broken}
    - total: {usage: COUNTER, description: Refusals}
