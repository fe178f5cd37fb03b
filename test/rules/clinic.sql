-- An invented clinic. Each restricted value contains "xyzzy".
CREATE TABLE patients (id int PRIMARY KEY, name text, ssn text, ward text, notes jsonb);
INSERT INTO patients
SELECT n, 'Patient ' || n, 'xyzzy-' || n, 'ward ' || n % 4, jsonb_build_object('ssn', 'withheld') FROM generate_series(1, 40) n;
CREATE TABLE visits (id int PRIMARY KEY, patient_id int, minutes int, kind int);
INSERT INTO visits SELECT n, 1 + n % 40, n % 50, n % 3 FROM generate_series(1, 3000) n;
CREATE INDEX ON visits (kind);
CREATE TABLE pulses (id int, beats int);
INSERT INTO pulses SELECT n, 50 + n % 70 FROM generate_series(1, 120000) n;
CREATE TABLE journal (id serial, entry text);
CREATE TABLE door_codes (id int, code text);
INSERT INTO door_codes VALUES (1, 'xyzzy-door');
CREATE SCHEMA payroll;
CREATE TABLE payroll.wages (id int, memo text);
INSERT INTO payroll.wages VALUES (1, 'xyzzy-wage');
CREATE TABLE charts (tenant text, body text);
INSERT INTO charts VALUES ('north', 'north chart'), ('south', 'south chart');
ALTER TABLE charts ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON charts USING (tenant = current_setting('app.tenant_id', true));
CREATE TABLE insured_visits AS SELECT id, patient_id FROM visits WHERE id < 9;
ALTER TABLE insured_visits ENABLE ROW LEVEL SECURITY;
CREATE POLICY insured ON insured_visits USING (EXISTS (SELECT FROM patients p WHERE p.id = patient_id AND p.ssn <> ''));

CREATE TABLE claims (id int, iban text, amount int) PARTITION BY RANGE (id);
CREATE TABLE claims_early (gone int, amount int, iban text, id int);
ALTER TABLE claims_early DROP gone;
ALTER TABLE claims ATTACH PARTITION claims_early FOR VALUES FROM (0) TO (10);
INSERT INTO claims VALUES (1, 'xyzzy-iban', 5);
CREATE TABLE people (name text, phone text);
CREATE TABLE donors (blood text) INHERITS (people);
CREATE TABLE vendors (terms text) INHERITS (people);
INSERT INTO donors VALUES ('Donor', 'xyzzy-phone', 'A');
INSERT INTO vendors VALUES ('Vendor', '555', 'net 30');

CREATE FUNCTION ssn_of(int) RETURNS text STABLE LANGUAGE sql AS 'SELECT ssn FROM public.patients WHERE id = $1';
CREATE FUNCTION ssn_of_pl(wanted int) RETURNS text STABLE LANGUAGE plpgsql AS $$
DECLARE found_ssn text;
BEGIN
    IF wanted > 0 THEN SELECT ssn INTO found_ssn FROM public.patients WHERE id = wanted; END IF;
    RETURN found_ssn;
END $$;
CREATE FUNCTION all_ssns() RETURNS SETOF text STABLE LANGUAGE sql BEGIN ATOMIC SELECT ssn FROM patients; END;
CREATE FUNCTION ssn_dynamic() RETURNS text STABLE LANGUAGE plpgsql AS $$
DECLARE result text;
BEGIN EXECUTE 'SELECT max(s' || 'sn) FROM patients' INTO result; RETURN result; END $$;
CREATE FUNCTION has_ssn(int) RETURNS boolean STABLE LANGUAGE plpgsql AS 'BEGIN RETURN public.ssn_of_pl($1) IS NOT NULL; END';
CREATE FUNCTION ward_sizes() RETURNS text STABLE LANGUAGE plpgsql AS $$
DECLARE ward record; sizes text := ''; one patients;
BEGIN
    FOR ward IN SELECT count(*) AS n FROM patients GROUP BY patients.ward LOOP sizes := sizes || ward.n; END LOOP;
    one.name := sizes;
    RETURN one.name;
END $$;
CREATE FUNCTION shout(text) RETURNS text IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN RETURN pg_catalog.upper(substring($1 FROM 1)); END $$;
CREATE FUNCTION secretly_reads(int) RETURNS text IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN public.ssn_of($1); END';
CREATE FUNCTION tenant() RETURNS text STABLE LANGUAGE sql AS $$ SELECT current_setting('app.tenant_id', true) $$;
CREATE FUNCTION unmarked() RETURNS int LANGUAGE sql AS 'SELECT 1';
CREATE FUNCTION vetted() RETURNS int LANGUAGE sql AS 'SELECT 1';
CREATE FUNCTION banned() RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT 1';
CREATE FUNCTION as_owner() RETURNS int STABLE SECURITY DEFINER LANGUAGE sql AS 'SELECT 1';
CREATE FUNCTION vetted_writer() RETURNS void LANGUAGE plpgsql AS $$ BEGIN INSERT INTO journal (entry) VALUES ('x'); END $$;
CREATE FUNCTION vetted_ddl() RETURNS void LANGUAGE plpgsql AS 'BEGIN CREATE TABLE made (n int); END';
CREATE FUNCTION vetted_setter() RETURNS void LANGUAGE plpgsql AS 'BEGIN RESET ROLE; SET work_mem = 9999; END';
CREATE FUNCTION doze(float8) RETURNS void IMMUTABLE LANGUAGE internal AS 'pg_sleep';
CREATE FUNCTION peek(text) RETURNS text STABLE LANGUAGE internal AS 'show_config_by_name';
CREATE FUNCTION slow_add(int, int) RETURNS int LANGUAGE sql AS 'SELECT $1 + $2';
CREATE AGGREGATE slow_sum(int) (SFUNC = slow_add, STYPE = int);
CREATE OPERATOR <+> (FUNCTION = slow_add, LEFTARG = int, RIGHTARG = int);
CREATE TYPE ticket AS (n int);
CREATE FUNCTION ticket_from(int) RETURNS ticket LANGUAGE sql AS 'SELECT ROW($1)::ticket';
CREATE CAST (int AS ticket) WITH FUNCTION ticket_from;
CREATE DOMAIN checked_slowly AS int CHECK (unmarked() = 1);
CREATE DOMAIN positive AS int CHECK (VALUE > 0);

CREATE TABLE intake (
    id int, ssn text, name text,
    ssn_tail text GENERATED ALWAYS AS (right(ssn, 7)) STORED,
    ssn_given boolean GENERATED ALWAYS AS (ssn IS NOT NULL) STORED,
    loud_name text GENERATED ALWAYS AS (shout(name)) STORED,
    looked_up text GENERATED ALWAYS AS (secretly_reads(id)) STORED
);
INSERT INTO intake VALUES (1, 'xyzzy-1', 'New');

CREATE VIEW roster AS SELECT id, name, upper(ssn) AS tag, ssn <> '' AS identified FROM patients;
CREATE VIEW roster_again (n, who, badge, known) AS SELECT * FROM roster;
CREATE VIEW identified_patients AS SELECT id, name FROM patients WHERE ssn IS NOT NULL;
CREATE VIEW ranked AS SELECT id, rank() OVER (ORDER BY ssn) AS place, rank() OVER (ORDER BY name) AS turn FROM patients;
CREATE VIEW flagged AS SELECT v.id, EXISTS (SELECT FROM patients p WHERE p.id = v.patient_id AND p.ssn > 'x') AS flag FROM visits v;
CREATE VIEW ssn_parts AS SELECT id, part FROM patients, unnest(string_to_array(ssn, '-')) AS part;
CREATE VIEW part_counts AS SELECT id, parts FROM patients, LATERAL (SELECT count(*) AS parts FROM string_to_table(ssn, '-')) c;
CREATE VIEW part_totals AS SELECT id, count(*) AS parts FROM (SELECT id, string_to_table(ssn, '-') FROM patients) p GROUP BY id;
CREATE VIEW by_cte AS WITH every AS (SELECT * FROM patients) SELECT name, ssn AS code FROM every;
CREATE VIEW doors AS SELECT id, code FROM door_codes;
CREATE VIEW door_count AS SELECT 1 AS one, (SELECT count(*) FROM door_codes) AS doors;
CREATE VIEW with_owner_call AS SELECT id, as_owner() AS special FROM patients;
CREATE VIEW with_volatile AS SELECT id, unmarked() AS special FROM patients;
CREATE VIEW locking AS SELECT id FROM patients FOR SHARE;
CREATE VIEW my_tenant AS SELECT current_setting('app.tenant_id', true) AS tenant;
CREATE VIEW sessions AS SELECT pid, query FROM pg_stat_activity;
CREATE VIEW raw_sessions AS SELECT query FROM pg_stat_get_activity(NULL);
CREATE VIEW swallows_writes AS SELECT 1 AS n;
CREATE RULE swallow AS ON INSERT TO swallows_writes DO INSTEAD NOTHING;
CREATE MATERIALIZED VIEW stored AS SELECT n, shout(who) AS loud, badge, ssn_of_pl(n) AS fetched, has_ssn(n) AS has FROM roster_again;
CREATE VIEW typed AS SELECT id, ssn::int AS number, generate_series(1, id % 2 + 1) AS copy FROM patients;
CREATE VIEW typed_twice AS WITH t AS MATERIALIZED (TABLE typed) SELECT id, number FROM t UNION ALL SELECT id, ssn::int FROM patients;
CREATE FUNCTION by_default(text DEFAULT ssn_of(1)) RETURNS text STABLE LANGUAGE sql AS 'SELECT $1';
CREATE OPERATOR @@@@ (FUNCTION = ssn_of, RIGHTARG = int);
CREATE FUNCTION by_operator() RETURNS text STABLE LANGUAGE sql AS 'SELECT OPERATOR(public.@@@@) 1';
CREATE MATERIALIZED VIEW roundabout AS SELECT by_default() AS a, by_operator() AS b;
CREATE TABLE screened AS SELECT 1 AS id;
ALTER TABLE screened ENABLE ROW LEVEL SECURITY;
CREATE POLICY helper ON screened USING (ssn_of(id) <> '');
CREATE EXTENSION tablefunc;
ANALYZE;

SELECT copilot_guard.restrict_column('patients', 'ssn'), copilot_guard.restrict_column('intake', 'ssn'),
       copilot_guard.restrict_column('claims', 'iban'), copilot_guard.restrict_column('donors', 'phone');
SECURITY LABEL FOR copilot_guard ON TABLE door_codes IS 'restricted';
SECURITY LABEL FOR copilot_guard ON SCHEMA payroll IS 'restricted';
SECURITY LABEL FOR copilot_guard ON COLUMN roster.identified IS 'allowed';
SECURITY LABEL FOR copilot_guard ON COLUMN intake.ssn_given IS 'allowed';
SECURITY LABEL FOR copilot_guard ON FUNCTION has_ssn IS 'trusted';
SECURITY LABEL FOR copilot_guard ON FUNCTION vetted IS 'allowed';
SECURITY LABEL FOR copilot_guard ON FUNCTION vetted_writer IS 'allowed';
SECURITY LABEL FOR copilot_guard ON FUNCTION vetted_ddl IS 'allowed';
SECURITY LABEL FOR copilot_guard ON FUNCTION vetted_setter IS 'allowed';
SECURITY LABEL FOR copilot_guard ON FUNCTION banned IS 'denied';

-- Only the guard stands in the way of these roles.
CREATE ROLE staff IN ROLE pg_read_all_data, pg_monitor;
GRANT ALL ON SCHEMA public TO staff;
GRANT ALL ON ALL TABLES IN SCHEMA public TO staff;
GRANT ALL ON ALL SEQUENCES IN SCHEMA public TO staff;
CREATE ROLE app LOGIN IN ROLE staff;
ALTER DATABASE postgres SET app.signing_key = 'xyzzy-key';
