\set SHOW_CONTEXT never
CREATE ROLE regress_policy;
CREATE ROLE regress_policy_owner;
CREATE TABLE members (id int, "E-Mail" text, doubled int GENERATED ALWAYS AS (id * 2) STORED);
ALTER TABLE members OWNER TO regress_policy_owner;
CREATE FUNCTION member_count() RETURNS int LANGUAGE sql AS 'SELECT 1';
ALTER FUNCTION member_count OWNER TO regress_policy_owner;
CREATE VIEW shown AS
    SELECT policy -> 'max_rows' AS max_rows, policy -> 'max_runtime_ms' AS max_runtime_ms, policy ->> 'mode' AS mode,
           (SELECT setconfig FROM pg_db_role_setting WHERE setrole = role) AS settings
    FROM copilot_guard.guarded_roles WHERE role::text = 'regress_policy';

-- Keys merge, defaults fill the rest, and the role keeps the libraries it had.
ALTER ROLE regress_policy SET session_preload_libraries = plpgsql, 'odd, name';
SELECT copilot_guard.guard_role('regress_policy', '{"max_rows": 200}');
SELECT copilot_guard.guard_role('regress_policy', '{"max_runtime_ms": null}');
TABLE shown;

-- A bad policy names its fault and changes nothing.
SELECT copilot_guard.guard_role('regress_policy', '{"max_row": 5}');
SELECT copilot_guard.guard_role('regress_policy', '{"max_rows": "5"}');
SELECT copilot_guard.guard_role('regress_policy', '{"max_rows": -1}');
SELECT copilot_guard.guard_role('regress_policy', '{"max_rows": 5, "mode": "off"}');
SELECT copilot_guard.guard_role('regress_policy', '{"deny_relations": ["members"]}');
SELECT copilot_guard.guard_role('regress_policy', '{"allow_functions": "pg_sleep"}');
SELECT copilot_guard.guard_role('regress_policy', '{"allow_settings": ["ROLE"]}');
SELECT copilot_guard.guard_role('regress_policy', '[]');
SELECT copilot_guard.guard_role('regress_policy', NULL);
SELECT copilot_guard.guard_role(quote_ident(current_user)::regrole);
SECURITY LABEL FOR copilot_guard ON ROLE regress_policy IS '{max_rows: 5}';
TABLE shown;

-- Labels follow renames.
SELECT copilot_guard.restrict_column('members', 'E-Mail');
ALTER TABLE members RENAME TO "Club Members";
SELECT * FROM copilot_guard.labels WHERE object LIKE '%Members%';
SELECT copilot_guard.restrict_column('"Club Members"', 'email');
SELECT copilot_guard.unrestrict_column('"Club Members"', 'E-Mail');
SELECT count(*) FROM copilot_guard.labels WHERE object LIKE '%Members%';

-- Each kind of object has its own labels.
SECURITY LABEL FOR copilot_guard ON COLUMN "Club Members".doubled IS 'allowed';
SECURITY LABEL FOR copilot_guard ON COLUMN "Club Members".id IS 'allowed';
SECURITY LABEL FOR copilot_guard ON COLUMN "Club Members".id IS 'secret';
SECURITY LABEL FOR copilot_guard ON TABLE "Club Members" IS 'denied';
SECURITY LABEL FOR copilot_guard ON FUNCTION member_count IS 'restricted';
SECURITY LABEL FOR copilot_guard ON LANGUAGE plpgsql IS 'denied';
SECURITY LABEL FOR copilot_guard ON FUNCTION md5(text) IS 'denied';
SECURITY LABEL FOR copilot_guard ON VIEW copilot_guard.labels IS 'restricted';

-- An owner may restrict and deny, but not allow or trust.
SET ROLE regress_policy_owner;
SECURITY LABEL FOR copilot_guard ON TABLE "Club Members" IS 'restricted';
SECURITY LABEL FOR copilot_guard ON FUNCTION member_count IS 'denied';
SECURITY LABEL FOR copilot_guard ON FUNCTION member_count IS 'trusted';
SELECT copilot_guard.unguard_role('regress_policy');
RESET ROLE;

SELECT copilot_guard.add_canary('a-b');

SELECT copilot_guard.unguard_role('regress_policy');
TABLE shown;
SELECT setconfig FROM pg_db_role_setting WHERE setrole = 'regress_policy'::regrole;

DROP VIEW shown;
DROP OWNED BY regress_policy_owner;
DROP ROLE regress_policy, regress_policy_owner;
