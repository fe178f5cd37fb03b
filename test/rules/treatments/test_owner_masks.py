"""An owner's mask runs on the real value, so the role must neither steer it nor hear from it."""

import itertools
import json

import psycopg
import pytest

from rules.clinic import OK, SECRET, notices_of, outcome, value
from rules.treatments.bank import HIDDEN, REFUSED

numbers = itertools.count()


@pytest.fixture
def table(bank):
    """Its `secret` is restricted and has no class yet."""
    name = f"vault_{next(numbers)}"
    bank.sql(f"""CREATE TABLE {name} AS SELECT email AS secret, timestamptz '2020-01-01 01:00Z' AS seen, 1 AS id
                 FROM leads WHERE id = 1; SELECT copilot_guard.restrict_column('{name}', 'secret')""")
    return name


def mask(bank, table, expression, column="secret", use=None):
    extra = f", mask_use => '{use}'" if use else ""
    bank.sql(f"SELECT copilot_guard.restrict_column(%s, %s, class => 'partial', mask => %s{extra})",
             [table, column, expression])


def label(bank, table, text):
    bank.sql(f"SECURITY LABEL FOR copilot_guard ON COLUMN {table}.secret IS $label${text}$label$")


def function(bank, body, traits="IMMUTABLE"):
    name = f"public.helper_{next(numbers)}"
    bank.sql(f"CREATE FUNCTION {name}(anyelement) RETURNS text {traits} LANGUAGE plpgsql AS $$BEGIN {body}; END$$")
    return name


BAD_MASKS = ["VALUE || now()", "VALUE || random()", "VALUE || current_user", "(SELECT VALUE)", "secret", "VALUE || id",
             "max(VALUE)", "lag(VALUE) OVER ()", "unnest(ARRAY[VALUE])", "missing(VALUE)", "VALUE ||", "$1", "",
             "VALUE, VALUE", "VALUE FROM leads", "VALUE; SELECT 1"]


@pytest.mark.parametrize("expression", BAD_MASKS)
def test_a_bad_mask_is_rejected_and_as_a_label_it_hides(bank, masked, table, expression):
    with pytest.raises(psycopg.Error) as rejection:
        mask(bank, table, expression)
    assert rejection.value.sqlstate != "XX000"
    assert value(masked, f"SELECT secret FROM {table}") == HIDDEN
    if expression:
        label(bank, table, json.dumps({"class": "partial", "mask": expression, "mask_use": "any"}))
        assert value(masked, f"SELECT secret FROM {table}") == HIDDEN
        assert outcome(masked, f"SELECT length(secret) FROM {table}") == REFUSED


def test_a_mask_of_the_wrong_type_is_rejected(bank, table):
    with pytest.raises(psycopg.Error, match="type"):
        mask(bank, table, "ARRAY[1]", column="seen")


@pytest.mark.parametrize("text", [
    "{", "[]", '"open"', "open", '{"class": 1}', '{"class": ""}', '{"klass": "pay"}', '{"mask": 5}',
    '{"class": "partial", "mask": "VALUE", "mask_use": "all"}',
])
def test_a_bad_label_is_rejected_and_the_old_one_holds(bank, masked, table, text):
    with pytest.raises(psycopg.Error, match="copilot_guard"):
        label(bank, table, text)
    assert value(masked, f"SELECT secret FROM {table}") == HIDDEN


@pytest.mark.parametrize("policy", [
    {"on_restricted": "open"}, {"on_restricted": "pseudonym"}, {"classes": {"contact": "show"}},
    {"classes": {"contact": "OPEN"}}, {"classes": {"contact": True}}, {"classes": ["contact"]}, {"classes": "open"},
])
def test_a_bad_policy_is_rejected_and_the_old_one_holds(bank, policy):
    role = bank.role(on_restricted="refuse", classes={})
    with pytest.raises(psycopg.Error, match=next(iter(policy))):
        bank.guard(role, **policy)
    with bank.connect(role) as guarded:
        assert outcome(guarded, "SELECT email FROM leads") == REFUSED


@pytest.mark.parametrize("change", ["DROP FUNCTION {}", "ALTER FUNCTION {} VOLATILE",
                                    "ALTER FUNCTION {} RENAME TO gone",
                                    "SECURITY LABEL FOR copilot_guard ON FUNCTION {} IS 'denied'"])
def test_a_mask_that_no_longer_resolves_is_not_run(bank, masked, table, change):
    helper = function(bank, "RETURN right($1, 4)")
    mask(bank, table, f"{helper}(VALUE)")
    masked.execute(f"PREPARE look AS SELECT secret FROM {table}")
    assert value(masked, "EXECUTE look") == "test"
    bank.sql(change.format(helper))
    for sql in ("EXECUTE look", f"SELECT secret FROM {table}"):
        assert ("denied" in change and outcome(masked, sql) == "function_not_allowed") or value(masked, sql) == HIDDEN


def test_the_roles_search_path_does_not_steer_a_mask(bank, masked, table):
    bank.sql("CREATE SCHEMA decoy")
    bank.sql("CREATE FUNCTION decoy.right(text, int) RETURNS text IMMUTABLE LANGUAGE sql RETURN $1")
    helper = function(bank, 'RETURN "right"($1, 2)')
    mask(bank, table, f'"right"(VALUE, 4) || {helper}(VALUE)')
    masked.execute("SET search_path = decoy, pg_catalog, public")
    assert value(masked, f"SELECT secret FROM {table}") == "testst"
    assert value(masked, "SHOW search_path") == "decoy, pg_catalog, public"


@pytest.mark.parametrize("setting, source", [
    ("TimeZone = 'America/Lima'", "timestamptz '2020-01-01 01:00Z'"),
    ("DateStyle = 'ISO, DMY'", "'01/02/2020'::text::date"),
    ("IntervalStyle = iso_8601", "interval '1 day'"), ("extra_float_digits = -10", "pi()"),
    ("bytea_output = escape", "'a'::bytea"),
])
def test_the_roles_styles_do_not_steer_a_mask(bank, table, setting, source):
    """A helper may be called IMMUTABLE and follow them all the same."""
    mask(bank, table, function(bank, f"RETURN ({source})::text") + "(VALUE)")
    name = setting.split()[0]
    role, sql = bank.role(allow_settings=[name]), f"SELECT secret FROM {table}"
    with bank.connect(role) as plain, bank.connect(role) as steering:
        steering.execute(f"SET {setting}")
        assert value(steering, f"SELECT ({source})::text") != value(plain, f"SELECT ({source})::text")
        assert value(steering, sql) == value(plain, sql) != HIDDEN


def test_a_constant_in_a_mask_is_read_in_a_fixed_time_zone(bank, masked, table):
    mask(bank, table, "CASE WHEN VALUE > '2020-01-01 00:00' THEN timestamptz 'infinity' END", column="seen", use="any")
    masked.execute("SET TimeZone = 'America/Lima'")
    assert value(masked, f"SELECT seen IS NOT NULL FROM {table}")


@pytest.mark.parametrize("body", [
    "RETURN $1::int", "RAISE EXCEPTION USING MESSAGE = $1, DETAIL = $1, HINT = $1, COLUMN = $1", "ASSERT false, $1",
])
def test_an_error_in_a_mask_holds_no_value(bank, masked, table, body):
    mask(bank, table, function(bank, body) + "(VALUE)")
    with pytest.raises(psycopg.Error) as failure:
        masked.execute(f"SELECT secret FROM {table}")
    said = failure.value.diag
    assert SECRET not in repr([getattr(said, name) for name in dir(said) if not name.startswith("_")])
    assert outcome(masked, f"SELECT id FROM {table}") == OK
    assert value(masked, "SHOW search_path") == '"$user", public'


def test_an_error_of_a_built_in_holds_no_value(bank, masked, table):
    mask(bank, table, "VALUE::int::text")
    assert outcome(masked, f"SELECT secret FROM {table}") != OK


def test_the_notices_of_a_mask_are_dropped(bank, masked, table):
    helper = function(bank, "RAISE WARNING '%', $1; RAISE INFO '%', $1; RAISE LOG '%', $1; RETURN 'done'")
    mask(bank, table, f"{helper}(VALUE)")
    notices = notices_of(masked)
    assert value(masked, f"SELECT secret FROM {table}") == "done"
    assert [text.partition(":")[0] for _, text in notices] == ["copilot_guard[masked]"]


def test_a_mask_reads_no_other_restricted_column(bank, masked, table):
    mask(bank, table, function(bank, "RETURN (SELECT min(note) FROM public.clients)") + "(VALUE)")
    sql = f"SELECT secret FROM {table}"
    assert outcome(masked, sql) != OK or value(masked, sql) == HIDDEN
