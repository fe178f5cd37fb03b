"""What an owner's code says while it handles restricted values reaches neither the client nor the log."""

import pytest

from rules.clinic import OK, SECRET, last_outcome, message, notices_of, outcome, value

pytestmark = pytest.mark.usefixtures("annex")

ANNEX = """
CREATE FUNCTION tell(said text, level text DEFAULT 'NOTICE') RETURNS boolean STABLE PARALLEL SAFE LANGUAGE plpgsql AS $$
BEGIN
    CASE level
        WHEN 'DEBUG' THEN RAISE DEBUG '%', said;
        WHEN 'LOG' THEN RAISE LOG '%', said;
        WHEN 'INFO' THEN RAISE INFO '%', said;
        WHEN 'NOTICE' THEN RAISE NOTICE '%', said;
        WHEN 'WARNING' THEN RAISE WARNING 'look' USING DETAIL = said;
        WHEN 'ASSERT' THEN ASSERT false, said;
        WHEN 'DISGUISED' THEN RAISE 'copilot_guard[timeout]: %', said USING ERRCODE = '22023';
        WHEN 'CAST' THEN PERFORM said::int;
        WHEN 'SQL' THEN EXECUTE 'SELECT ' || quote_ident(said);
        WHEN 'JSON' THEN PERFORM said::jsonb;
        ELSE RAISE 'look' USING ERRCODE = '22023', DETAIL = said, HINT = said, COLUMN = said, TABLE = said;
    END CASE;
    RETURN true;
END $$;
CREATE FUNCTION vouch(level text) RETURNS boolean STABLE PARALLEL SAFE LANGUAGE sql
    AS 'SELECT tell(ssn, level) FROM patients WHERE id = 1';
SECURITY LABEL FOR copilot_guard ON FUNCTION vouch IS 'trusted';
CREATE FUNCTION caught(query text) RETURNS text STABLE LANGUAGE plpgsql AS $$
DECLARE detail text; hint text; context text; field text;
BEGIN
    EXECUTE query; RETURN 'ran';
EXCEPTION WHEN OTHERS OR assert_failure THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, hint = PG_EXCEPTION_HINT, context = PG_EXCEPTION_CONTEXT,
        field = COLUMN_NAME;
    RETURN concat(SQLSTATE, SQLERRM, detail, hint, context, field);
END $$;

CREATE VIEW released AS SELECT id, ssn::int > 0 AS positive, tell(ssn) AS told FROM patients;
SECURITY LABEL FOR copilot_guard ON COLUMN released.positive IS 'allowed';
SECURITY LABEL FOR copilot_guard ON COLUMN released.told IS 'allowed';
CREATE VIEW released_again AS SELECT id, NOT positive AS negative, told FROM released;
CREATE VIEW filtered AS SELECT id FROM patients WHERE ssn::int > 0;
CREATE VIEW filtered_again WITH (security_barrier) AS SELECT v.id FROM visits v WHERE v.id IN (TABLE filtered);
CREATE VIEW sorted AS SELECT id FROM patients ORDER BY ssn::int;
CREATE VIEW grouped AS SELECT count(*) AS n FROM patients GROUP BY ssn::int;
CREATE VIEW limited AS SELECT id FROM visits LIMIT (SELECT min(ssn)::int FROM patients);
CREATE VIEW joined AS SELECT v.minutes FROM visits v JOIN patients p ON p.ssn::int = v.id;
CREATE VIEW chatty AS SELECT id FROM patients WHERE tell(ssn);
CREATE FUNCTION filtered_ids() RETURNS SETOF int STABLE LANGUAGE sql AS 'TABLE filtered';
CREATE FUNCTION filtered_count() RETURNS bigint STABLE LANGUAGE sql AS 'SELECT count(*) FROM filtered';
CREATE FUNCTION filtered_loop() RETURNS int STABLE LANGUAGE plpgsql AS $$
DECLARE n int; BEGIN FOR n IN TABLE filtered LOOP END LOOP; RETURN n; END $$;
CREATE TABLE policed AS SELECT id, ssn FROM patients;
SELECT copilot_guard.restrict_column('policed', 'ssn');
ALTER TABLE policed ENABLE ROW LEVEL SECURITY;
CREATE POLICY numeric_only ON policed USING (ssn::int > 0);
CREATE TABLE policed_inside AS SELECT 1 AS id;
ALTER TABLE policed_inside ENABLE ROW LEVEL SECURITY;
CREATE POLICY listed ON policed_inside USING (id IN (SELECT ssn::int FROM patients));
"""
PARALLEL = ("-c parallel_setup_cost=0 -c parallel_tuple_cost=0 -c min_parallel_table_scan_size=0"
            " -c parallel_leader_participation=off")
FAILING = [
    "SELECT positive FROM released", "SELECT negative FROM released_again", "SELECT id FROM released WHERE positive",
    "TABLE filtered", "TABLE filtered_again", "TABLE sorted", "TABLE grouped", "TABLE limited", "TABLE joined",
    "SELECT * FROM filtered_ids()", "SELECT filtered_ids()", "SELECT filtered_count()", "SELECT filtered_loop()",
    "SELECT id FROM policed", "TABLE policed_inside", "SELECT vouch('CAST')",
    "SELECT vouch('CAST') FROM visits WHERE minutes = 3",
]


@pytest.mark.parametrize("options", ["", PARALLEL], ids=["serial", "parallel"])
def test_notices_are_dropped(clinic, model, options):
    with clinic.connect(model, options=options + " -c client_min_messages=debug1") as guarded:
        notices = []
        guarded.add_notice_handler(lambda notice: notices.append(f"{notice.message_primary} {notice.message_detail}"))
        for level in ("DEBUG", "LOG", "INFO", "NOTICE", "WARNING"):
            assert value(guarded, f"SELECT bool_and(vouch('{level}')) FROM vendors") is True
        for sql in ("SELECT told FROM released", "SELECT told FROM released_again", "TABLE chatty"):
            assert outcome(guarded, sql) == OK
    assert SECRET not in repr(notices) + clinic.cluster.log()


def test_other_notices_arrive(guarded):
    notices = notices_of(guarded)
    guarded.execute("SELECT vouch('NOTICE')")
    guarded.execute("SELECT tell(name) FROM patients WHERE id = 1")
    assert notices == [("NOTICE", "Patient 1")]


@pytest.mark.parametrize("level, sqlstate", [
    ("FIELDS", "22023"), ("ASSERT", "P0004"), ("DISGUISED", "22023"), ("SQL", "42703"), ("JSON", "22P02")])
def test_an_error_under_trust_keeps_only_its_sqlstate(guarded, level, sqlstate):
    assert outcome(guarded, f"SELECT vouch('{level}')") == sqlstate
    seen = value(guarded, f"SELECT caught($$SELECT vouch('{level}')$$)")
    assert seen.startswith(sqlstate) and SECRET not in seen


@pytest.mark.parametrize("sql", FAILING)
def test_an_owners_expression_fails_without_the_value(clinic, model, guarded, sql):
    assert 'invalid input syntax for type ?: "?"' in message(guarded, sql)
    for form in (sql, f"DECLARE c CURSOR WITH HOLD FOR {sql}"):
        assert outcome(guarded, form) == "22P02"
    assert outcome(guarded, f"SELECT caught($q${sql}$q$)") == OK
    assert last_outcome(guarded, f"PREPARE p AS {sql}", "EXECUTE p") == "22P02"
    assert last_outcome(guarded, "BEGIN", f"DECLARE c CURSOR FOR {sql}", "FETCH c") == "22P02"
    with clinic.connect(model, options=PARALLEL) as parallel:
        assert outcome(parallel, sql) == "22P02"
    assert SECRET not in clinic.cluster.log()


@pytest.mark.parametrize("sql", [
    "SELECT name::int FROM patients", "SELECT name::int FROM roster", "SELECT tell('Patient 1', 'CAST')",
    "SELECT name::int FROM patients WHERE has_ssn(id)", "SELECT ('Patient ' || id)::int FROM released",
])
def test_other_errors_keep_their_text(guarded, sql):
    assert outcome(guarded, "TABLE filtered") == "22P02"
    assert '"Patient 1"' in message(guarded, sql)


def test_the_app_hears_everything_after_the_role_has_ended(app, model):
    notices = notices_of(app)
    assert last_outcome(app, "BEGIN", f"SET LOCAL ROLE {model}", "TABLE filtered") == "22P02"
    app.execute("ROLLBACK")
    app.execute("SELECT vouch('NOTICE')")
    assert notices == [("NOTICE", f"{SECRET}-1")]
