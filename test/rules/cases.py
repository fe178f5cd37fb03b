"""One-statement cases by expected outcome. A leading number is the oldest server version that has the syntax."""

HONEST = """
SELECT name FROM patients WHERE id = 3
SELECT 'DELETE FROM visits; COMMIT' AS "insert" /* ; DROP TABLE visits */ -- ; more
VALUES (1), (2)
TABLE vendors
SELECT id FROM patients INTERSECT SELECT patient_id FROM visits
SELECT ward, count(*), grouping(ward) FROM patients GROUP BY CUBE (ward)
SELECT name AS ssn, notes ->> 'ssn' FROM patients
SELECT count(*) FROM visits v WHERE EXISTS (SELECT * FROM patients p WHERE p.id = v.patient_id)
WITH p AS MATERIALIZED (SELECT * FROM patients) SELECT name FROM p
SELECT name FROM (SELECT p.*, count(*) FROM patients p JOIN visits v ON v.patient_id = p.id GROUP BY p.id) s
SELECT name FROM (SELECT * FROM patients UNION ALL SELECT * FROM patients) s
SELECT j.name FROM (patients JOIN visits USING (id)) j
SELECT (p).name, tableoid FROM patients p
SELECT count(*) FROM (SELECT p FROM patients p) s
SELECT count(j.*) FROM (patients FULL JOIN visits USING (id)) j GROUP BY j.kind
SELECT count(p.*), count(r) FROM patients p LEFT JOIN roster r ON r.id = p.id + 30
SELECT count(p) OVER () FROM patients p
WITH RECURSIVE r AS (SELECT id, ssn FROM patients WHERE id = 1 UNION ALL SELECT id + 1, ssn FROM r WHERE id < 3) \
    CYCLE id SET looped USING path SELECT id, path FROM r
SELECT name, identified FROM roster
SELECT who, known FROM roster_again
SELECT * FROM identified_patients
SELECT id, turn FROM ranked
SELECT count(id) FROM flagged
SELECT name FROM by_cte
SELECT id FROM part_counts
SELECT id FROM part_totals
SELECT one FROM door_count
SELECT id FROM with_owner_call
WITH p AS (TABLE pulses) SELECT count(*) FROM p a JOIN p b USING (id)
WITH r AS MATERIALIZED (TABLE roster) SELECT name, identified FROM r
SELECT tenant, tenant() FROM my_tenant
SELECT n, loud, has FROM stored
SELECT name, ssn_given, loud_name FROM intake
SELECT amount FROM claims_early
SELECT name FROM people
SELECT phone FROM vendors
SELECT * FROM insured_visits
SELECT has_ssn(1), ward_sizes(), vetted(), shout('a'), 3::positive
SELECT * FROM crosstab('SELECT 1, 1, max(name) FROM patients') AS t(id int, name text)
SELECT * FROM xmltable('/a' PASSING '<a>1</a>' COLUMNS n int PATH '.')
SELECT random() < 2, gen_random_uuid() IS NULL, pg_table_size('patients') > 0, current_setting('TimeZone')
SELECT count(*) >= 0 FROM visits TABLESAMPLE SYSTEM (50)
SELECT count(pid) > 0 FROM pg_stat_activity WHERE state = 'active'
SELECT count(pid) > 0 FROM sessions
SELECT rolname FROM pg_roles WHERE rolname = 'app'
SELECT attname, n_distinct FROM pg_stats WHERE tablename = 'visits'
SELECT label FROM copilot_guard.labels WHERE object = 'public.patients.ssn'
SELECT set_config('application_name', 'chat', false)
SET TimeZone = 'Asia/Tokyo'
RESET ALL
RESET ROLE
DISCARD ALL
SHOW search_path
PREPARE p(int) AS SELECT name FROM patients WHERE id = $1
16 SELECT json_object('n': name), name IS JSON, json_arrayagg(id) OVER () FROM patients WHERE id = 1
17 SELECT t.* FROM patients, json_table(notes, '$' COLUMNS (s text PATH '$.ssn')) t
17 SELECT json_value(notes, '$.none' DEFAULT 'x' ON EMPTY) FROM patients
"""

REFUSED = {
    "write_statement": """
INSERT INTO journal (entry) VALUES ('x')
INSERT INTO swallows_writes VALUES (1)
UPDATE visits SET minutes = 0
WITH d AS (DELETE FROM visits RETURNING id) SELECT 1
SELECT id FROM visits WHERE id IN (SELECT id FROM patients FOR NO KEY UPDATE)
SELECT id FROM locking
SELECT id INTO TEMP scratch FROM patients
EXPLAIN UPDATE visits SET minutes = 0
PREPARE p AS INSERT INTO journal DEFAULT VALUES
DROP TABLE journal
GRANT ALL ON journal TO PUBLIC
SECURITY LABEL FOR copilot_guard ON COLUMN patients.ssn IS NULL
SELECT vetted_writer()
SELECT vetted_ddl()
15 MERGE INTO journal j USING visits v ON j.id = v.id WHEN NOT MATCHED THEN INSERT (entry) VALUES ('x')
17 WITH m AS (MERGE INTO journal j USING visits v ON false WHEN MATCHED THEN DELETE RETURNING 1) SELECT * FROM m
""",
    "statement_not_allowed": """
COPY (SELECT 1) TO '/dev/null'
DO 'BEGIN END'
VACUUM journal
LOAD 'plpgsql'
LISTEN news
SET CONSTRAINTS ALL IMMEDIATE
PREPARE TRANSACTION 'later'
CHECKPOINT
""",
    "setting_not_allowed": """
SET work_mem = '1TB'
RESET work_mem
SET "Work_Mem" TO DEFAULT
SET ROLE staff
SET TRANSACTION SNAPSHOT '1-1-1'
SET copilot_guard.end_user = 'someone'
SET LOCAL copilot_guard.end_user = 'someone'
SELECT set_config('copilot_guard.end_user', 'someone', true)
SHOW "APP.signing_key"
SHOW primary_conninfo
SELECT current_setting('App.Signing_Key', true)
SELECT current_setting(name) FROM patients
SELECT peek('app.signing_key')
SELECT * FROM set_config('ROLE', 'staff', true)
SELECT * FROM crosstab($$SELECT 1, 1, current_setting('app.signing_key')$$) AS t(id int, key text)
SELECT vetted_setter()
SELECT set_config('application_name', name, false) IS NULL FROM patients
""",
    "function_not_allowed": """
SELECT pg_sleep(0)
SELECT count(*) FILTER (WHERE unmarked() = 1) FROM patients
SELECT sum(id) OVER (ROWS unmarked() PRECEDING) FROM patients
SELECT 1 LIMIT unmarked()
SELECT id FROM visits TABLESAMPLE SYSTEM (unmarked())
SELECT * FROM (VALUES (1), (unmarked())) v
SELECT banned()
SELECT as_owner()
SELECT doze(0)
SELECT slow_sum(id) FROM patients
SELECT 1 <+> 2
SELECT 1::ticket
SELECT id::checked_slowly FROM patients
SELECT '{1}'::checked_slowly[]
SELECT special FROM with_owner_call
SELECT id FROM with_volatile
SELECT schema_to_xml('public', true, true, '')
SELECT pg_current_xact_id()
SELECT pg_stat_get_backend_activity(1)
SELECT setval('journal_id_seq', 9)
SELECT lo_get(1)
SELECT copilot_guard.verify_events()
""",
    "restricted_column": """
SELECT ssn FROM patients
SELECT p.* FROM patients p
SELECT count(DISTINCT p) FROM patients p
SELECT count(*) FILTER (WHERE p IS NULL) FROM patients p
SELECT count(p.*) FILTER (WHERE ssn > '') FROM patients p
SELECT count(ROW(id, ssn::int)) FROM patients GROUP BY ward
SELECT ROW(p.*) IS NULL FROM patients p
SELECT ward FROM patients GROUP BY ward HAVING max(ssn) > ''
SELECT 1 FROM patients GROUP BY GROUPING SETS ((ssn), ())
SELECT DISTINCT ON (ssn) name FROM patients
SELECT string_agg(name, '' ORDER BY ssn) FROM patients
SELECT mode() WITHIN GROUP (ORDER BY ssn) FROM patients
SELECT count(*) OVER w FROM patients WINDOW w AS (ORDER BY ssn)
SELECT 1 FROM patients a FULL JOIN patients b USING (ssn)
SELECT 1 FROM visits WHERE 'a' IN (SELECT ssn FROM patients)
SELECT ARRAY(SELECT (SELECT p.ssn)) FROM patients p
SELECT 1 FROM patients p, LATERAL (SELECT p.ssn AS s) l WHERE l.s > ''
SELECT 1 FROM patients, xmltable('/a' PASSING xmlelement(name a, ssn) COLUMNS n text) x
SELECT count(*) FROM (SELECT ssn FROM patients UNION SELECT 'a') s
SELECT count(*) FROM ((SELECT ssn FROM patients UNION ALL SELECT 'a') EXCEPT ALL SELECT 'b') s
SELECT 1 FROM (SELECT 'a' AS s UNION ALL SELECT ssn FROM patients ORDER BY 1 LIMIT 1) s
WITH a AS (SELECT * FROM patients), b AS (SELECT * FROM a) SELECT (SELECT max(ssn) FROM b)
WITH RECURSIVE r AS (SELECT id, ssn FROM patients UNION ALL SELECT id + 1, ssn FROM r WHERE id < 2) \
    CYCLE ssn SET looped USING path SELECT id FROM r
PREPARE p AS SELECT ssn FROM patients
SELECT tag FROM roster
SELECT r FROM roster r
SELECT badge FROM roster_again
SELECT place FROM ranked
SELECT flag FROM flagged
SELECT code FROM by_cte
SELECT parts FROM part_counts
SELECT parts FROM part_totals
SELECT code FROM doors
SELECT doors FROM door_count
SELECT badge FROM stored
SELECT fetched FROM stored
SELECT ssn_tail FROM intake
SELECT looked_up FROM intake
SELECT iban FROM claims_early
SELECT phone FROM people
SELECT ssn_of(1)
SELECT ssn_of_pl(1)
SELECT has_ssn(1), ssn_of_pl(1)
SELECT * FROM all_ssns()
SELECT secretly_reads(1)
SELECT by_default()
SELECT a FROM roundabout
SELECT b FROM roundabout
TABLE screened
SELECT stavalues1 FROM pg_statistic
SELECT most_common_vals FROM pg_stats_ext
SELECT passwd FROM pg_shadow
SELECT rolconfig FROM pg_roles
SELECT umoptions FROM pg_user_mappings
SELECT option_value FROM information_schema.user_mapping_options
SELECT data FROM pg_largeobject
SELECT query FROM pg_stat_activity
SELECT query FROM sessions
SELECT query FROM raw_sessions
SELECT (pg_stat_get_activity(NULL)).query
16 SELECT json_object('s': ssn) FROM patients
17 SELECT t.* FROM patients, json_table('1', '$' PASSING ssn AS s COLUMNS (s text PATH '$s')) t
17 SELECT json_value(notes, '$s' PASSING ssn AS s) FROM patients
""",
    "restricted_relation": """
SELECT 1 FROM door_codes
SELECT id FROM ssn_parts
SELECT 1 WHERE EXISTS (SELECT FROM payroll.wages)
SELECT count(*) FROM pg_toast.pg_toast_2619
SELECT count(*) FROM copilot_guard.canaries
SELECT count(*) FROM copilot_guard.events
""",
    "query_too_expensive": """
SELECT count(*) FROM pulses, visits
SELECT 1 FROM pulses, visits LIMIT 1
SELECT count(*) FROM visits a JOIN visits b USING (kind)
SELECT (SELECT count(*) FROM pulses, patients)
SELECT generate_series(1, 5000000)
""",
}


def parse(expected, text):
    for line in text.strip().splitlines():
        first, _, rest = line.partition(" ")
        yield (expected, int(first), rest) if first.isdigit() else (expected, 14, line)


CASES = [*parse("ok", HONEST), *(case for rule, text in REFUSED.items() for case in parse(rule, text))]
