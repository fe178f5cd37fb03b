"""Which differences loosen, and what each role gains or loses by them."""

import pytest

TIGHTER, LOOSER = "tightening", "loosening"
MASK = {"class": "part", "mask": "left(VALUE, 1)"}

# Each: a policy, another, the way from the first to the second, and the way back.
KEYS = [
    ({}, {"mode": "observe"}, LOOSER, TIGHTER),
    ({}, {"on_row_cap": "truncate"}, LOOSER, TIGHTER),
    ({}, {"on_restricted": "hide"}, LOOSER, TIGHTER),
    ({}, {"strict_pins": True}, TIGHTER, LOOSER),
    ({}, {"record_reads": True}, TIGHTER, LOOSER),
    ({}, {"max_rows": None}, LOOSER, TIGHTER),
    ({"max_cost": 10.5}, {"max_cost": 11}, LOOSER, TIGHTER),
    ({}, {"allow_functions": ["random"]}, LOOSER, TIGHTER),
    ({}, {"allow_settings": ["work_mem"]}, LOOSER, TIGHTER),
    ({}, {"deny_functions": ["twice"]}, TIGHTER, LOOSER),
    ({}, {"deny_relations": ["hr.wages"]}, TIGHTER, LOOSER),
    ({}, {"blocked_categories": ["legal", "Compensation"]}, LOOSER, TIGHTER),
    ({}, {"pinned_settings": ["app.tenant"]}, LOOSER, LOOSER),
    ({"strict_pins": True}, {"strict_pins": True, "pinned_settings": ["app.tenant"]}, TIGHTER, LOOSER),
    ({}, {"classes": {"a": "hide"}}, LOOSER, TIGHTER),
    ({"on_restricted": "hide"}, {"on_restricted": "hide", "classes": {"a": "refuse"}}, TIGHTER, LOOSER),
    ({"classes": {"a": "hide"}}, {"classes": {"a": "pseudonym"}}, LOOSER, TIGHTER),
    ({"classes": {"a": "mask"}}, {"classes": {"a": "pseudonym"}}, LOOSER, LOOSER),
    ({"classes": {"a": "mask"}}, {"classes": {"a": "open"}}, LOOSER, TIGHTER),
    ({}, {"readable": {"public.*": "*"}}, TIGHTER, LOOSER),
    ({"readable": {}}, {"readable": {"public.orders": []}}, LOOSER, TIGHTER),
    ({"readable": {"public.orders": ["id"]}}, {"readable": {"public.orders": ["total"]}}, LOOSER, LOOSER),
    ({"readable": {"public.orders": ["id", "total"]}}, {"readable": {"public.orders": "*"}}, LOOSER, TIGHTER),
    ({"readable": {"later.*": "*"}}, {"readable": {"later.*": "*", "later.t": ["id"]}}, TIGHTER, LOOSER),
    ({"readable": {"LATER.*": "*"}}, {"readable": {"LATER.*": "*", "later.t": ["id"]}}, LOOSER, LOOSER),
]
LIMITS = ["max_rows", "max_result_bytes", "max_runtime_ms", "max_memory_mb", "max_temp_mb", "notice_estimated_rows",
          "max_estimated_rows", "max_cost", "queries_per_minute", "role_queries_per_minute", "rows_per_hour",
          "questions_per_minute", "llm_calls_per_minute"]

CLASSES = {"contact": "pseudonym", "phone": "pseudonym", "part": "mask", "pay": "open", "secret": "hide"}
LABELS = [
    ("columns", "public.customers.email", None, "restricted", TIGHTER, LOOSER),
    ("columns", "public.customers.email", None, MASK, TIGHTER, LOOSER),
    ("columns", "public.customers.email", "restricted", {"class": "secret"}, LOOSER, TIGHTER),
    ("columns", "public.customers.email", "restricted", {"class": "unlisted"}, TIGHTER, TIGHTER),
    ("columns", "public.customers.email", {"class": "contact"}, {"class": "pay"}, LOOSER, TIGHTER),
    ("columns", "public.customers.email", {"class": "contact"}, {"class": "phone"}, LOOSER, LOOSER),
    ("columns", "public.customers.email", {"class": "part"}, MASK, LOOSER, TIGHTER),
    ("columns", "public.customers.email", MASK, {**MASK, "mask": "left(VALUE, 2)"}, LOOSER, LOOSER),
    ("columns", "public.customers.email", MASK, {**MASK, "mask_use": "any"}, LOOSER, TIGHTER),
    ("columns", "public.contacts.address", None, "allowed", LOOSER, TIGHTER),
    ("columns", "public.customers.mail_key", "restricted", "allowed", LOOSER, TIGHTER),
    ("relations", "public.contacts", None, "restricted", TIGHTER, LOOSER),
    ("relations", "hr.wages", "restricted", {"class": "pay"}, LOOSER, TIGHTER),
    ("relations", "hr.wages", "restricted", {"class": "contact"}, TIGHTER, TIGHTER),
    ("schemas", "hr", None, {"class": "pay"}, TIGHTER, LOOSER),
    ("functions", "public.twice(int)", None, "denied", TIGHTER, LOOSER),
    ("functions", "public.twice(int)", None, "allowed", LOOSER, TIGHTER),
    ("functions", "public.twice(int)", "allowed", "trusted", LOOSER, TIGHTER),
]


def ways_there_and_back(site, first, second):
    ways = []
    for start, end in [(first, second), (second, first)]:
        site.apply(start)
        ways += [difference["direction"] for difference in site.plan(end)["differences"]]
    return ways


@pytest.mark.parametrize("first, second, there, back", KEYS)
def test_a_key(shared_site, first, second, there, back):
    assert ways_there_and_back(shared_site, {"roles": {"llm": first}}, {"roles": {"llm": second}}) == [there, back]


def test_every_limit_loosens_upwards(shared_site):
    low, high = ({"roles": {"llm": dict.fromkeys(LIMITS, value)}} for value in (50, 51))
    assert ways_there_and_back(shared_site, low, high) == [LOOSER] * len(LIMITS) + [TIGHTER] * len(LIMITS)


def test_every_key_of_the_server_has_a_case(shared_site):
    [(defaults,)] = shared_site.sql("SELECT copilot_guard.effective_policy('{}')")
    assert {key for case in KEYS for key in case[1]} | set(LIMITS) == set(defaults)


def test_any_guard_is_tighter_than_none(shared_site):
    loosest = {"roles": {"llm": {"mode": "observe", "max_rows": None}}}
    assert ways_there_and_back(shared_site, {"roles": None}, loosest) == [TIGHTER, LOOSER]


@pytest.mark.parametrize("section, name, first, second, there, back", LABELS)
def test_a_label(shared_site, section, name, first, second, there, back):
    files = [{"roles": {"llm": {"classes": CLASSES}}, section: {name: label} if label else {}}
             for label in (first, second)]
    assert ways_there_and_back(shared_site, *files) == [there, back]


def effects(plan):
    return {(effect["role"], effect["change"], effect["column"], effect["to"]) for effect in plan["effects"]}


def test_the_effect_goes_through_views_and_stops_at_grants(site):
    site.sql("CREATE ROLE narrow; GRANT SELECT ON newsletter, orders TO narrow")
    roles = {"llm": {"classes": {"contact": "pseudonym"}}, "narrow": {}}
    site.apply({"roles": roles})
    restricted = {"roles": roles, "columns": {"public.customers.email": {"class": "contact"}}}
    planned = effects(site.plan(restricted))
    assert planned == {("llm", "loses", "public.customers.email", "pseudonym"),
                       ("llm", "loses", "public.customers.mail_key", "hide"),
                       ("llm", "loses", "public.contacts.address", "pseudonym"),
                       ("llm", "loses", "public.newsletter.recipient", "hide"),
                       ("narrow", "loses", "public.newsletter.recipient", "refuse")}
    site.apply(restricted)
    [(address, recipient)] = site.sql("SELECT address, recipient FROM contacts, newsletter", user="llm")
    assert (address[:2], recipient) == ("p_", "[restricted]")

    restricted["columns"]["public.newsletter.recipient"] = "allowed"
    assert effects(site.plan(restricted)) == {(role, "gains", "public.newsletter.recipient", "open") for role in roles}


def test_a_denied_function_closes_the_views_that_call_it(site):
    site.sql("CREATE VIEW doubled AS SELECT id, twice(id) AS two FROM orders")
    site.apply({"roles": {"llm": {}}})
    plan = site.plan({"roles": {"llm": {}}, "functions": {"public.twice(integer)": "denied"}})
    assert effects(plan) == {("llm", "loses", "public.doubled.two", "refuse")}


def test_observe_mode_has_its_effect_when_it_ends(site):
    observed, enforced = ({"roles": {"llm": {"mode": mode}}, "columns": {"hr.wages.amount": "restricted"}}
                          for mode in ("observe", "enforce"))
    for file, change, once_enforced in [(observed, "loses", True), (enforced, "loses", False),
                                        (observed, "gains", False)]:
        [effect] = site.plan(file)["effects"]
        assert (effect["change"], effect["once_enforced"]) == (change, once_enforced)
        site.apply(file)


def test_what_looks_tighter_loosens_if_a_role_gains_by_it(site):
    site.sql("CREATE TABLE hr.old_orders () INHERITS (orders)")
    site.apply({"roles": {"llm": {"readable": {"hr.*": "*", "public.orders": ["id"]}}}})
    plan = site.plan({"roles": {"llm": {"readable": {"hr.*": "*"}}}})
    assert ("llm", "gains", "hr.old_orders.total", "open") in effects(plan)
    assert [difference["direction"] for difference in plan["differences"]] == [LOOSER]


def test_so_it_does_before_the_role_has_the_grant(site):
    site.sql("CREATE TABLE hr.old_orders () INHERITS (orders); CREATE ROLE newcomer")
    site.apply({"roles": {"newcomer": {"readable": {"hr.*": "*", "public.orders": ["id"]}}}})
    plan = site.plan({"roles": {"newcomer": {"readable": {"hr.*": "*"}}}})
    assert (plan["loosens"], plan["effects"]) == (True, [])


def test_a_cost_with_more_digits_than_a_double_is_no_difference(site):
    site.sql("""SELECT copilot_guard.guard_role('llm', '{"max_cost": 999999999999999999}')""")
    assert site.plan(site.export())["differences"] == []
