"""What a replaced column reads as, and how the role is told."""

import datetime

import pytest

from rules.clinic import OK, notices_of, outcome, value
from rules.treatments.bank import HIDDEN, REFUSED, is_token

FIRST_CLIENT = "SELECT * FROM clients WHERE id = 1"


@pytest.mark.parametrize("binary", [False, True])
def test_a_star_shows_each_treatment(bank, analyst, masked, binary):
    assert masked.execute(FIRST_CLIENT, binary=binary).fetchall() == [(
        1, "city 1", bank.token(analyst, column="name", kind="person"), bank.token(analyst), HIDDEN, None,
        datetime.date(1980, 1, 1), {"tier": 1})]


def test_a_replacement_has_no_length(masked):
    columns = masked.execute("SELECT email, note FROM clients").description
    assert [(column.type_code, column.display_size) for column in columns] == [(1043, None)] * 2


def test_null_stays_null_under_a_pseudonym_but_not_when_hidden(bank, masked):
    query = "SELECT email FROM clients WHERE id = 12"
    assert value(masked, query) is None
    with bank.guarded(classes={}) as guarded:
        assert value(guarded, query) == HIDDEN


def test_a_row_that_an_outer_join_filled_in_has_no_replacement(masked):
    query = "SELECT note, email FROM (VALUES (99)) v(id) LEFT JOIN clients USING (id)"
    assert masked.execute(query).fetchall() == [(None, None)]


@pytest.mark.parametrize("source", ["leads", "leads (id, email)", "(TABLE leads)"])
def test_copy(masked, source):
    with masked.cursor().copy(f"COPY {source} TO STDOUT") as copy:
        assert [is_token(row[1]) for row in copy.rows()] == [True] * 6


def test_a_held_cursor(masked):
    masked.execute("DECLARE kept CURSOR WITH HOLD FOR SELECT email FROM leads")
    assert is_token(value(masked, "FETCH 1 FROM kept"))


def test_one_notice_names_the_columns_and_is_no_event(bank):
    role = bank.role()
    with bank.connect(role) as guarded:
        notices = notices_of(guarded)
        guarded.execute("SELECT id FROM clients")
        assert notices == []
        guarded.execute("SELECT c.note, l.email, l.email FROM clients c, leads l")
    [(severity, text)] = notices
    assert severity == "NOTICE" and text.startswith("copilot_guard[masked]: ")
    assert "note" in text and "email" in text and "born" not in text
    assert bank.actions(role) == []


def test_the_dry_run_lists_what_is_replaced(bank, analyst):
    assert bank.treatments("SELECT id FROM clients", analyst) == {}
    assert bank.treatments("SELECT note, born FROM clients WHERE email IS NULL", analyst) == {
        "public.clients.note": "hide", "public.clients.born": "mask", "public.clients.email": "pseudonym"}


def test_only_a_hidden_column_needs_no_grant(bank):
    role = bank.role()
    bank.sql(f"REVOKE staff FROM {role}; GRANT SELECT (id) ON clients TO {role}")
    with bank.connect(role) as guarded:
        assert value(guarded, "SELECT note FROM clients WHERE id = 1") == HIDDEN
        assert outcome(guarded, "SELECT email FROM clients") == "42501"
        assert outcome(guarded, "SELECT born FROM clients") == "42501"
        assert outcome(guarded, "SELECT source FROM leads") == "42501"
        bank.guard(role, classes={})
        assert outcome(guarded, "SELECT email FROM leads") == "42501"


def test_observe_mode_replaces_nothing(bank):
    with bank.guarded(mode="observe") as observed:
        for query in (FIRST_CLIENT, "SELECT count(*) FROM clients WHERE email LIKE '%m1%'"):
            assert observed.execute(query).fetchall() == bank.sql(query)


@pytest.mark.parametrize("number, definition", enumerate([
    "RETURNS SETOF text STABLE LANGUAGE sql AS 'SELECT email FROM public.leads'",
    "RETURNS SETOF text STABLE LANGUAGE sql BEGIN ATOMIC SELECT email FROM leads; END",
    "RETURNS SETOF leads STABLE LANGUAGE sql AS 'SELECT * FROM public.leads'",
    "RETURNS SETOF text STABLE LANGUAGE plpgsql AS 'BEGIN RETURN QUERY SELECT email FROM public.leads; END'",
    "RETURNS SETOF text STABLE LANGUAGE plpgsql AS $$BEGIN RETURN QUERY EXECUTE 'SELECT email FROM leads'; END$$",
]))
def test_functions_get_no_replacement(bank, masked, number, definition):
    bank.sql(f"CREATE FUNCTION addresses_{number}() {definition}")
    query = f"SELECT count(*) FROM addresses_{number}()"
    assert outcome(masked, f"SELECT * FROM addresses_{number}()") == REFUSED
    with bank.guarded(classes={"contact": "open"}) as guarded:
        assert value(guarded, query) == 6


def test_a_replaced_column_is_no_argument_for_an_owners_function(bank, masked):
    bank.sql("CREATE FUNCTION domain_of(leads) RETURNS text IMMUTABLE LANGUAGE sql AS 'SELECT right($1.email, 7)'")
    assert outcome(masked, "SELECT domain_of(l) FROM leads l") == REFUSED


def test_row_security_sees_the_real_value(bank, masked):
    bank.sql("""
        CREATE TABLE tickets AS SELECT id, email FROM leads;
        ALTER TABLE tickets ENABLE ROW LEVEL SECURITY;
        CREATE POLICY odd ON tickets USING (email LIKE '%@m1.test');
        SELECT copilot_guard.restrict_column('tickets', 'email', class => 'contact')""")
    rows = masked.execute("SELECT id, email FROM tickets ORDER BY id").fetchall()
    assert [(number, is_token(email)) for number, email in rows] == [(1, True), (3, True), (5, True)]


def test_statistics_and_the_catalogs_secrets_stay_closed(bank, masked):
    bank.sql("ANALYZE clients")
    assert outcome(masked, "SELECT most_common_vals::text FROM pg_stats WHERE attname = 'email'") == REFUSED
    assert outcome(masked, "SELECT rolpassword FROM pg_authid") in (REFUSED, "restricted_relation")


def test_a_prepared_statement_follows_the_policy(bank):
    role = bank.role(classes={"contact": "open"})
    with bank.connect(role) as guarded:
        guarded.execute("PREPARE first AS SELECT email FROM clients WHERE id = 1")
        guarded.execute("PREPARE odd AS SELECT count(*) FROM clients WHERE email LIKE '%@m1.test'")
        real = value(guarded, "EXECUTE first")
        assert real.endswith("@m1.test") and value(guarded, "EXECUTE odd") == 6
        for treatment, expected in [("pseudonym", bank.token(role)), ("hide", HIDDEN)]:
            bank.guard(role, classes={"contact": treatment})
            assert value(guarded, "EXECUTE first") == expected
            assert outcome(guarded, "EXECUTE odd") == REFUSED
        bank.guard(role, classes={"contact": "open"})
        assert value(guarded, "EXECUTE first") == real


def test_a_prepared_statement_follows_the_role(bank, analyst):
    other, query = bank.role(), "SELECT email FROM clients WHERE id = 1"
    [(real,)] = bank.sql(query)
    with bank.connect("app") as app:
        app.execute(f"PREPARE first AS {query}")
        for role, expected in [(analyst, bank.token(analyst)), ("NONE", real), (other, bank.token(other))] * 2:
            with app.transaction():
                app.execute(f"SET LOCAL ROLE {role}")
                assert value(app, "EXECUTE first") == expected


def test_the_app_reads_no_token_from_a_cursor_that_the_role_left(bank, analyst):
    with bank.connect("app") as app:
        with app.transaction():
            app.execute(f"SET LOCAL ROLE {analyst}")
            app.execute("DECLARE left_open CURSOR WITH HOLD FOR SELECT email FROM leads")
        assert outcome(app, "FETCH 1 FROM left_open") != OK
