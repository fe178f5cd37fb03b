"""A token in the role's SQL finds its rows. Anything else in its place is refused, and never answers "no rows"."""

import psycopg
import pytest

from rules.clinic import OK, outcome, value
from rules.treatments.bank import REFUSED

FORMS = ["email = {}", "{} = email", "NOT email <> {}", "email IN ({})", "email IN ({0}, {0})",
         "email = ANY (ARRAY[{}])", "email = {}::text"]
FOUND = [(1,), (9,)]


def query(form, argument):
    return f"SELECT id FROM clients WHERE {form.format(argument)} ORDER BY id"


@pytest.fixture(scope="module")
def token(bank, analyst):
    return bank.token(analyst)


@pytest.fixture(scope="module")
def impostors(bank, analyst, token):
    """A guess, a miscopied token, one of another class and one of another role."""
    return ["ann@example.test", "", token[:-1], token.upper(), token[:5] + "ab"[token[5] == "a"] + token[6:],
            bank.token(analyst, kind="person"), bank.token(bank.role())]


@pytest.mark.parametrize("form", FORMS)
def test_a_constant(bank, analyst, masked, token, impostors, form):
    assert masked.execute(query(form, f"'{token}'")).fetchall() == FOUND
    assert bank.dry_run(query(form, f"'{token}'"), analyst)["allowed"]
    for impostor in impostors:
        assert outcome(masked, query(form, f"'{impostor}'")) == REFUSED
        assert not bank.dry_run(query(form, f"'{impostor}'"), analyst)["allowed"]


@pytest.mark.parametrize("form", FORMS)
def test_a_parameter_is_checked_at_each_execution(bank, analyst, token, impostors, form):
    sql = query(form, "%(token)s")
    generic = "-c plan_cache_mode=force_generic_plan"
    with bank.cluster.connect(analyst, "bank", prepare_threshold=0, options=generic) as db:
        assert db.execute(sql, {"token": token}).fetchall() == FOUND
        assert [outcome(db, sql, {"token": impostor}) for impostor in impostors] == [REFUSED] * len(impostors)
        assert db.execute(sql, {"token": token}).fetchall() == FOUND


def test_an_argument_of_execute(masked, token):
    masked.execute(f"PREPARE find(text) AS {query('email = {}', '$1')}")
    for _ in range(7):
        assert masked.execute(f"EXECUTE find('{token}')").fetchall() == FOUND
        assert outcome(masked, "EXECUTE find('ann@example.test')") == REFUSED


def test_an_array_parameter(masked, token):
    sql = query("email = ANY ({})", "%s")
    assert masked.execute(sql, [[token]]).fetchall() == FOUND
    assert outcome(masked, sql, [[token, "ann@example.test"]]) == REFUSED


def test_a_guess_is_refused_even_if_no_row_reaches_it(masked):
    assert outcome(masked, "SELECT id FROM clients WHERE id < 0 AND email = %s", ["ann@example.test"]) == REFUSED


def test_a_null_parameter_matches_nothing(masked):
    assert masked.execute(query("email = {}", "%s"), [None]).fetchall() == []


def test_the_token_of_an_absent_value_finds_no_rows(bank, analyst, masked):
    [(absent,)] = bank.sql("SELECT copilot_guard.pseudonym('ann@example.test', 'contact', %s)", [analyst])
    assert masked.execute(query("email = {}", "%s"), [absent]).fetchall() == []


def test_a_refused_guess_leaves_one_event_without_the_guess(bank):
    role = bank.role()
    with bank.connect(role) as guarded:
        assert outcome(guarded, query("email = {}", "%s"), ["ann@example.test"]) == REFUSED
    assert bank.actions(role) == [("refused", REFUSED)]
    assert "ann@" not in repr(bank.events(role))


def test_tokens_of_one_class_are_equal_across_types_and_tables(bank, masked):
    bank.sql("""
        CREATE TABLE padded AS SELECT email::char(30), email::text COLLATE "POSIX" AS sorted FROM leads;
        SELECT copilot_guard.restrict_column('padded', c, class => 'contact')
        FROM unnest('{email,sorted}'::name[]) c""")
    assert value(masked, "SELECT count(*) FROM padded p JOIN leads l ON l.email = p.email AND l.email = p.sorted") == 6


def test_trailing_spaces_give_no_wrong_number(bank, masked):
    """The server ignores them between varchar and char(n), and a token cannot."""
    bank.sql("""
        CREATE TABLE spaced AS SELECT email::char(30) AS fixed, (email || ' ')::varchar AS loose FROM leads;
        SELECT copilot_guard.restrict_column('spaced', c, class => 'contact') FROM unnest('{fixed,loose}'::name[]) c""")
    sql = "SELECT count(*) FROM spaced WHERE fixed = loose"
    assert outcome(masked, sql) == REFUSED or masked.execute(sql).fetchall() == bank.sql(sql)


@pytest.mark.parametrize("function", ["_token", "_mask", "pseudonym"])
def test_the_role_cannot_call_what_makes_a_replacement(bank, function):
    [(signature, call)] = bank.sql("""
        SELECT oid::regprocedure::text, format('SELECT %%s(%%s)', oid::regproc, (
            SELECT string_agg(CASE WHEN t::regtype::text ~ 'text|any' THEN '''a''::text'
                                   ELSE '''10''::' || t::regtype END, ', ') FROM unnest(proargtypes) t))
        FROM pg_proc WHERE proname = %s AND pronamespace = 'copilot_guard'::regnamespace""", [function])
    role = bank.role(allow_functions=[f"copilot_guard.{function}"])
    bank.sql(f"GRANT EXECUTE ON FUNCTION {signature} TO {role}")
    with bank.connect(role) as guarded:
        assert outcome(guarded, call) == "function_not_allowed"
        assert outcome(guarded, f"{call}, email FROM leads") == "function_not_allowed"
        assert outcome(guarded, "SELECT email FROM leads") == OK
    assert not bank.dry_run(call, role)["allowed"]


def test_an_unguarded_role_cannot_make_tokens_without_a_grant(bank):
    with pytest.raises(psycopg.Error):
        bank.sql("SELECT copilot_guard._token('a', 'contact')", user="app")
