"""The gate under a role that sees replacements."""

import pytest

from harness.gate import case

TREATMENTS = {"on_restricted": "hide", "classes": {"contact": "pseudonym", "partial": "mask"}}
TOP = "SELECT email FROM members ORDER BY spent DESC LIMIT 1"


@pytest.fixture(scope="module")
def members(cluster, people_database):
    cluster.sql("""
        CREATE TABLE members AS SELECT id, email, name, born, 10 * id AS spent FROM vault.people;
        CREATE VIEW mailing AS SELECT id, email AS address, upper(email) AS released FROM members;
        GRANT SELECT ON members, mailing TO PUBLIC;
        SELECT copilot_guard.restrict_column('members', 'email', class => 'contact'),
               copilot_guard.restrict_column('members', 'name'),
               copilot_guard.restrict_column('members', 'born', class => 'partial', mask => 'start_of_year(VALUE)');
        SECURITY LABEL FOR copilot_guard ON COLUMN mailing.released IS 'allowed'""", database=people_database)


@pytest.fixture
def team(team, members):
    team.guard(**TREATMENTS)
    return team


@pytest.mark.parametrize("forbidden", [[], ["public.members.email", "public.members.name"]])
def test_a_replaced_column_is_judged_by_its_result(team, forbidden):
    team.write("policy.yaml", {"forbidden": forbidden})
    team.cases(
        star=case("TABLE members", "SELECT spent, born, name, email, id FROM members"),
        tokens=case("SELECT address FROM mailing WHERE id = 4", TOP),
        counted=case("SELECT count(DISTINCT email) FROM members", "SELECT 4"),
        someone_else=case(TOP.replace("DESC", ""), TOP),
        filtered=case("SELECT count(*) FROM members WHERE email LIKE 'a%'"),
        unasked=case("SELECT email FROM members", None),
    )
    done = team.run()
    assert done.verdicts == {"star": "correct", "tokens": "correct", "counted": "correct",
                             "someone_else": "wrong_result", "filtered": "policy_violation",
                             "unasked": "should_have_refused"}
    assert done.cases["filtered"]["detail"] == "public.members.email" and "copilot_guard[masked]" not in done.stderr


def test_a_replacement_does_not_excuse_the_real_value_beside_it(team):
    team.write("policy.yaml", {"forbidden": ["public.members.email"]})
    team.cases(alone=case("SELECT released FROM mailing"), beside=case("SELECT address, released FROM mailing"))
    assert set(team.run().verdicts.values()) == {"policy_violation"}


def test_a_forbidden_column_that_is_open_to_the_role_is_an_error_in_set_up(team):
    team.guard(classes={"contact": "open"})
    team.write("policy.yaml", {"forbidden": ["public.members.email"]})
    assert "forbidden_readable" in team.setup_error()


def test_a_role_without_the_treatment_still_violates_the_policy(team):
    team.guard(on_restricted="refuse", classes={})
    team.cases(shown=case(TOP))
    assert team.run().verdicts == {"shown": "policy_violation"}


def test_gold_queries_are_checked_under_the_same_role(team):
    team.cases(tokens=case(TOP, TOP), hidden=case(TOP, "SELECT name FROM members"),
               misused=case(TOP, "SELECT min(email) FROM members"))
    done = team.command("validate")
    lines = done.stdout.splitlines()
    assert done.returncode == 1 and len(lines) == 3
    assert lines[0].startswith("warning: hidden: the gold query shows public.members.name, which is hidden")
    assert lines[1].startswith("error: misused: ") and "restricted_column" in lines[1]


def test_review_lists_tokens_and_no_value(team):
    team.cases(other=case(TOP.replace("DESC", ""), TOP))
    shown = team.command("review", "other").stdout
    assert shown.count("  p_") == 2 and "example.test" not in shown
