// The report's queries. Each gives one JSON value, whose members are named as page.html.inc uses them.
#pragma once

namespace copilot_guard::cli::survey_sql {

inline constexpr const char* server = R"sql(
SELECT json_build_object(
    'database', current_database(), 'postgres', split_part(current_setting('server_version'), ' ', 1),
    'version', (SELECT extversion FROM pg_extension WHERE extname = 'copilot_guard'),
    'written', to_char(now(), 'YYYY-MM-DD HH24:MI'),
    'since', since::text, 'from', to_char(since, 'YYYY-MM-DD HH24:MI'), 'looks_back', since < now())
FROM (SELECT now() - nullif($1, '')::interval) AS period (since))sql";

inline constexpr const char* chains = R"sql(
SELECT json_agg(chain) FROM (
    SELECT 'events' AS stream, v.ok, v.events AS lines, v.head, v.problem, s.problem AS store_problem
    FROM copilot_guard.verify_events() v, copilot_guard.event_store_status() s
    UNION ALL
    SELECT 'reads', v.ok, v.events, v.head, v.problem, s.problem
    FROM copilot_guard.verify_reads() v, copilot_guard.read_store_status() s) AS chain)sql";

// One group for each role, severity and code, in the order in which the fixes are meant to run.
inline constexpr const char* findings = R"sql(
SELECT json_agg(json_build_object('role', role, 'severity', severity, 'code', code, 'count', count, 'items', items)
                ORDER BY array_position('{critical, high, medium, low}', severity), role COLLATE "C", place)
FROM (SELECT pg_get_userbyid(g.role) AS role, severity, code, count(*), min(ordinality) AS place,
             json_agg(json_build_object('object', object, 'sentence', substr(finding, length(code) + 3),
                                        CASE WHEN fix ~ '^/\*' THEN 'advice' ELSE 'sql' END,
                                        CASE WHEN fix ~ '^/\*' THEN regexp_replace(fix, '/\* | \*/', '', 'g')
                                             ELSE fix END)
                      ORDER BY ordinality) AS items
      FROM copilot_guard.guarded_roles g, copilot_guard.audit(g.role) WITH ORDINALITY,
           split_part(finding, ':', 1) AS code
      GROUP BY g.role, severity, code) AS grouped)sql";

// The relations in which the guard makes a difference come first, and those out of the role's reach last.
inline constexpr const char* roles = R"sql(
WITH role AS (SELECT role, pg_get_userbyid(role) AS name, policy FROM copilot_guard.guarded_roles),
field AS MATERIALIZED (
    SELECT r.role, t.relation, t.column_number, t.column_name, t.detail, place, kind, word
    FROM role r, copilot_guard.column_treatments(r.role) t,
         LATERAL (SELECT CASE WHEN granted OR treatment = 'refuse' THEN treatment ELSE 'ungranted' END) AS s (kind)
    JOIN (VALUES (1, 'refuse', 'refused'), (2, 'hide', 'hidden'), (3, 'pseudonym', 'pseudonym'), (4, 'mask', 'masked'),
                 (5, 'open', 'open'), (6, 'ungranted', 'not granted')) AS words (place, kind, word) USING (kind)
    WHERE r.policy IS NOT NULL
),
treated AS (
    SELECT role, relation, place, json_build_object('kind', kind, 'word', word, 'columns', json_agg(
               json_build_object('column', column_name, 'detail', detail) ORDER BY column_number)) AS treatment
    FROM field GROUP BY role, relation, place, kind, word
),
listed AS (
    SELECT role, json_agg(json_build_object('relation', path, 'type', lower(keyword), 'treatments', treatments)
                          ORDER BY rank, path COLLATE "C") AS relations
    FROM (SELECT role, relation, json_agg(treatment ORDER BY place) AS treatments,
                 CASE WHEN NOT bool_or(place BETWEEN 2 AND 5) THEN 3 WHEN min(place) < 5 THEN 1 ELSE 2 END AS rank
          FROM treated GROUP BY role, relation) AS r
    JOIN copilot_guard._user_relations() USING (relation) GROUP BY role
),
counted AS (
    SELECT role, json_agg(json_build_object('kind', kind, 'word', word, 'count', count) ORDER BY place) AS totals
    FROM (SELECT role, place, kind, word, count(*) FROM field GROUP BY 1, 2, 3, 4) AS c GROUP BY role
),
labelled AS (
    SELECT role, json_object_agg(concat_ws('.', objoid, nullif(objsubid, 0)),
                                 json_build_object('kind', kind, 'word', word)) AS at_labels
    FROM field JOIN pg_seclabel ON (classoid, objoid, objsubid) = ('pg_class'::regclass, relation, column_number)
    WHERE provider = 'copilot_guard' GROUP BY role
)
SELECT json_agg(json_build_object(
           'role', name, 'is_unreadable', policy IS NULL, 'observes', policy ->> 'mode' = 'observe',
           'enforces', policy ->> 'mode' = 'enforce', 'records', policy -> 'record_reads',
           'is_closed', policy -> 'readable' <> 'null', 'totals', totals, 'relations', relations,
           'at_labels', at_labels,
           'settings', (SELECT json_agg(json_build_object('key', key, 'value', left(value::text, 400)) ORDER BY key)
                        FROM jsonb_each(policy)
                        WHERE value <> copilot_guard.effective_policy('{}') -> key AND key NOT IN ('mode', 'readable')))
       ORDER BY name COLLATE "C")
FROM role LEFT JOIN listed USING (role) LEFT JOIN counted USING (role) LEFT JOIN labelled USING (role))sql";

// Those with a release come first, then those that flow furthest.
inline constexpr const char* flows = R"sql(
SELECT json_agg(json_build_object('origin', origin, 'name', name, 'class', class, 'steps', steps)
                ORDER BY releases > 0 DESC, reach DESC, name COLLATE "C")
FROM (SELECT origin, min(name) FILTER (WHERE source IS NULL) AS name, min(class) AS class,
             count(*) FILTER (WHERE state = 'released') AS releases, count(*) AS reach,
             json_agg(f ORDER BY depth, state <> 'released', name COLLATE "C", source) AS steps
      FROM copilot_guard._flows() f GROUP BY origin) AS flow)sql";

// With 0 it goes by names and types alone.
inline constexpr const char* suspects = R"sql(
SELECT json_agg(json_build_object('object', relation || '.' || quote_ident(column_name), 'sentence', reason,
                                  'sql', fix))
FROM copilot_guard.suggest_restrictions(0))sql";

// A role belongs to the whole server, so a change of its policy counts wherever it was made.
// A replica lifts labels of its own at every sync.
inline constexpr const char* usage = R"sql(
WITH event AS MATERIALIZED (
    SELECT seq, time, action, rule, role, end_user, application_name, object, statement, lost, old_value, new_value
    FROM copilot_guard.events
    WHERE time >= coalesce(nullif($1, '')::timestamptz, '-infinity')
      AND (coalesce(database = current_database(), true)
           OR action = 'policy_changed' AND object IN (SELECT quote_ident(rolname) FROM pg_roles))
),
total AS MATERIALIZED (
    SELECT * FROM copilot_guard.read_totals(nullif($1, '')::timestamptz, '1 minute') WHERE database = current_database()
),
violation AS (SELECT * FROM event WHERE action IN ('refused', 'observed')),
fact (by, key, time, reads, rows, refused, observed) AS MATERIALIZED (
    SELECT by, key, coalesce(time, last_time), reads, rows, 0, 0 FROM total
    UNION ALL
    SELECT by, key, time, 0, 0, refused, observed
    FROM (SELECT rule, object, end_user, max(time) AS time, count(*) FILTER (WHERE action = 'refused') AS refused,
                 count(*) FILTER (WHERE action = 'observed') AS observed
          FROM violation GROUP BY rule, object, end_user, date_trunc('minute', time)) AS v,
         LATERAL (VALUES ('time', NULL), ('rule', rule), ('end_user', end_user), ('column', object)) AS k (by, key)
    WHERE by <> 'column' OR rule IN ('restricted_column', 'restricted_relation')
),
axis AS (
    SELECT first, last, step, unit
    FROM (SELECT least(coalesce(nullif($1, '')::timestamptz, min(time)), now() - interval '20 minutes'),
                 greatest(max(time), now()) FROM fact WHERE by = 'time') AS period (first, last),
         (VALUES (interval '1 minute', 'minute'), ('5 minutes', '5 minutes'), ('15 minutes', 'quarter of an hour'),
                 ('1 hour', 'hour'), ('3 hours', '3 hours'), ('12 hours', '12 hours'), ('1 day', 'day'),
                 ('7 days', 'week'), ('30 days', '30 days'), ('365 days', '365 days'), ('36500 days', '36,500 days'))
             AS steps (step, unit)
    WHERE last - first <= 75 * step ORDER BY step LIMIT 1
),
bar AS (
    SELECT time, coalesce(reads, 0) AS reads, coalesce(refused, 0) AS refused, coalesce(observed, 0) AS observed,
           to_char(time, CASE WHEN step < '1 day' THEN 'Mon FMDD HH24:MI' ELSE 'YYYY-MM-DD' END) AS label
    FROM axis CROSS JOIN generate_series(date_bin(step, first, 'epoch'), last, step) AS time
    LEFT JOIN (SELECT date_bin(step, time, 'epoch') AS time, sum(reads) AS reads, sum(refused) AS refused,
                      sum(observed) AS observed
               FROM fact, axis WHERE by = 'time' GROUP BY 1) AS sums USING (time)
),
ranked AS (
    SELECT by, key, sum(reads) AS reads, sum(rows) AS rows, sum(refused) AS refused, sum(observed) AS observed,
           to_char(max(time), 'YYYY-MM-DD HH24:MI') AS last, count(*) OVER (PARTITION BY by) AS of,
           row_number() OVER (PARTITION BY by ORDER BY sum(refused + observed) DESC, sum(reads) DESC, key) AS place
    FROM fact WHERE by <> 'time' GROUP BY by, key
),
statement AS (
    SELECT action, rule, role, object, statement, count(*), to_char(max(time), 'YYYY-MM-DD HH24:MI') AS last,
           max(application_name) AS application, max(end_user) AS end_user, count(*) OVER (PARTITION BY action) AS of,
           row_number() OVER (PARTITION BY action ORDER BY rule = 'canary' DESC, count(*) DESC, max(seq) DESC) AS place
    FROM violation GROUP BY action, rule, role, object, statement
),
change AS (
    SELECT to_char(time, 'YYYY-MM-DD HH24:MI') AS "when", role, object, replace(rule, '_', ' ') AS change,
           left(old_value, 1000) AS old, left(new_value, 1000) AS new, count(*) OVER () AS of,
           row_number() OVER (ORDER BY seq DESC) AS place
    FROM event WHERE action = 'policy_changed'
),
list (name, most, of, place, item) AS (
    SELECT 'by_' || by, CASE by WHEN 'column' THEN 20000 ELSE 1000 END, of, place, to_json(r) FROM ranked r
    WHERE place <= CASE by WHEN 'column' THEN 20000 ELSE 1000 END
    UNION ALL
    SELECT action, 200, of, place, to_json(s) FROM statement s WHERE place <= 200
    UNION ALL
    SELECT 'changes', 2000, of, place, to_json(c) FROM change c WHERE place <= 2000
)
SELECT json_build_object(
    'unit', (SELECT unit FROM axis), 'bars', (SELECT json_agg(bar ORDER BY time) FROM bar),
    'reads', sum(reads), 'refused', sum(refused), 'observed', sum(observed),
    'canaries', (SELECT count(*) FROM event WHERE rule = 'canary'),
    'lifted', (SELECT count(*) FROM event WHERE action = 'policy_changed' AND rule IN ('unlabelled', 'canary_removed')
                 AND coalesce(old_value, '') !~ '"replica_(copying|unlisted)"'),
    'lost_events', (SELECT coalesce(sum(lost), 0) FROM event)
                   + (SELECT unrecorded_lost FROM copilot_guard.event_store_status()),
    'gaps', (SELECT json_build_object('lost_reads', coalesce(sum(lost), 0),
                                      'interruptions', count(*) FILTER (WHERE rule = 'store_interrupted'))
             FROM (SELECT rule, lost FROM copilot_guard.read_gaps
                   WHERE time >= coalesce(nullif($1, '')::timestamptz, '-infinity')
                   UNION ALL SELECT rule, NULL FROM event WHERE rule = 'store_interrupted') AS gap),
    'lists', (SELECT json_object_agg(name, list) FROM (
                  SELECT name, json_build_object('items', json_agg(item ORDER BY place),
                                                 'left_out', greatest(max(of) - max(most), 0)) AS list
                  FROM list GROUP BY name) AS lists))
FROM bar)sql";

}  // namespace copilot_guard::cli::survey_sql
