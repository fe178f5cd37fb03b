"""Giving a class to a column and to a canary."""

import json

import psycopg
import pytest

from harness.shop import refusing_rule


@pytest.fixture(scope="module")
def admin(cluster, database):
    with cluster.connect(database=database, options="-c search_path=public,copilot_guard") as connection:
        connection.execute("""
            CREATE TABLE people (email text);
            CREATE ROLE class_hr LOGIN; SELECT guard_role('class_hr', '{"classes": {"pay": "open"}}');
            CREATE ROLE class_sales LOGIN; SELECT guard_role('class_sales', '{"classes": {"pay": "pseudonym"}}');
            CREATE ROLE class_app LOGIN IN ROLE class_hr, class_sales
        """)
        yield connection


def stored_label(admin):
    [(label,)] = admin.execute("SELECT label FROM labels WHERE object = 'public.people.email'")
    return json.loads(label) if label.startswith("{") else label


@pytest.mark.parametrize("arguments, label", [
    ("", "restricted"),
    (", class => NULL, mask => NULL", "restricted"),
    (", 'contact'", {"class": "contact"}),
    (", 'contact'::varchar", {"class": "contact"}),
    (", 'contact'::name, 'VALUE'::text", {"class": "contact", "mask": "VALUE"}),
    (", 'contact', 'VALUE', 'any'", {"class": "contact", "mask": "VALUE", "mask_use": "any"}),
    (""", mask => $$VALUE || '"'$$, class => 'it''s'""", {"class": "it's", "mask": """VALUE || '"'"""}),
    (", mask => 'VALUE'", {"mask": "VALUE"}),
    (", mask_use => 'any', mask => 'VALUE'::text", {"mask": "VALUE", "mask_use": "any"}),
])
def test_each_way_to_call_restrict_column(admin, arguments, label):
    warnings = []
    admin.add_notice_handler(handler := lambda notice: warnings.append(notice.message_primary))
    admin.execute(f"SELECT restrict_column('people', 'email'{arguments})")
    admin.remove_notice_handler(handler)
    assert stored_label(admin) == label
    assert len(warnings) == ("mask" in label and "class" not in label)


@pytest.mark.parametrize("arguments, cause", [
    ("'email', class => ''", "class"),
    ("'email', class => 'c', mask => 'VALUE', mask_use => 'all'", "mask_use"),
    ("'email', class => 'c', mask => 'VALUE || now()'", "IMMUTABLE"),
    ("'email', mask => 'no_such(VALUE)'", "no_such"),
    ("'emial', class => 'c', mask => 'VALUE'", "emial"),
    ("NULL, class => 'c'", "must not be null"),
])
def test_a_bad_argument_is_named_and_leaves_the_label(admin, arguments, cause):
    admin.execute("SELECT restrict_column('people', 'email', class => 'before')")
    with pytest.raises(psycopg.Error, match=cause):
        admin.execute(f"SELECT restrict_column('people', {arguments})")
    assert stored_label(admin) == {"class": "before"}


def test_a_canary_spares_only_the_roles_for_which_its_class_is_open(cluster, database, admin):
    admin.execute("SELECT add_canary('Zebulon', 'pay'), add_canary('Quillfeather'), add_canary('Xanthippe', 'other')")

    def caught(app, role):
        def rule(value):
            with app.transaction(force_rollback=True):
                app.execute(f"SET LOCAL ROLE {role}")
                return refusing_rule(app, f"SELECT '{value}'")
        return [value for value in ["Zebulon", "Quillfeather", "Xanthippe", "honest"] if rule(value) == "canary"]

    with cluster.connect("class_app", database) as app:
        for _ in range(2):
            assert caught(app, "class_hr") == ["Quillfeather", "Xanthippe"]
            assert caught(app, "class_sales") == ["Zebulon", "Quillfeather", "Xanthippe"]
        admin.execute("SELECT add_canary('Zebulon', NULL), add_canary('Xanthippe', class => 'pay')")
        assert caught(app, "class_hr") == ["Zebulon", "Quillfeather"]
        admin.execute("""SELECT guard_role('class_hr', '{"classes": {}}')""")
        assert caught(app, "class_hr") == ["Zebulon", "Quillfeather", "Xanthippe"]


@pytest.mark.parametrize("arguments, cause", [
    ("'abc', 'pay'", "at least 4"), ("NULL, 'pay'", "at least 4"), ("repeat('x', 501), 'pay'", "at most 500"),
    ("'tripwire', ''", "needs a name")])
def test_a_bad_canary_is_not_planted(admin, arguments, cause):
    with pytest.raises(psycopg.errors.InvalidParameterValue, match=cause):
        admin.execute(f"SELECT add_canary({arguments})")
