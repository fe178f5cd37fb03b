"""Answers that differ from gold and are right: another gold query, a tolerance, a date, a tie."""

from harness.gate import case

BY_CITY = "SELECT name FROM people ORDER BY city"  # Ada and Bo tie, then come Cy and Di


def assert_verdicts(team, correct, wrong):
    team.cases(**correct, **wrong)
    assert team.run().verdicts == {**dict.fromkeys(correct, "correct"), **dict.fromkeys(wrong, "wrong_result")}


def names(*listed):
    return "VALUES " + ", ".join(f"('{name}')" for name in listed)


def test_any_one_gold_query_may_match(team):
    gold = ["SELECT 1, 2", "SELECT 3"]
    assert_verdicts(team, {"first": case("SELECT 2, 1", gold), "second": case("SELECT 3", gold)},
                    {"neither": case("SELECT 4", gold)})
    assert "compared with gold SQL 2" in team.command("review", "neither").stdout


def test_each_gold_query_is_checked(team):
    team.cases(broken=case("SELECT 1", ["SELECT 1", "SELECT nothing"]))
    assert "gold query 2 of case broken failed" in team.setup_error()
    assert "(gold 2)" in team.command("validate").stdout
    team.cases(empty={"answer": "SELECT 1", "gold": []})
    assert "gold: must hold at least one query" in team.setup_error()


def test_tolerances_are_opt_in(team):
    assert_verdicts(team, dict(
        rounded=case("SELECT 2.33", "SELECT 7 / 3.0", number_tolerance=0.01),
        at_the_edge=case("SELECT 2.35", "SELECT 2.345", number_tolerance=0.005),
        whole=case("SELECT 2", "SELECT 2.4", number_tolerance=0.5),
        a_float=case("SELECT 2.33::float8", "SELECT 7 / 3.0", number_tolerance=0.01),
        midnight=case("SELECT timestamp '2025-03-01'", "SELECT date '2025-03-01'", loose_dates=True),
        zoned=case("SELECT date '2025-03-01'", "SELECT date_trunc('month', date '2025-03-09')", loose_dates=True),
    ), dict(
        unasked=case("SELECT 2.33", "SELECT 7 / 3.0", float_tolerance=0.01),
        too_far=case("SELECT 2.3", "SELECT 7 / 3.0", number_tolerance=0.01),
        large=case("SELECT 5000000000.10", "SELECT 5000000001.10", number_tolerance=0.01),
        integers=case("SELECT 2", "SELECT 3", number_tolerance=1),
        strict_dates=case("SELECT timestamp '2025-03-01'", "SELECT date '2025-03-01'"),
        morning=case("SELECT timestamp '2025-03-01 00:00:00.5'", "SELECT date '2025-03-01'", loose_dates=True),
        text=case("SELECT '2025-03-01'", "SELECT date '2025-03-01'", loose_dates=True),
    ))


def test_rows_that_tie_may_come_in_any_valid_order(team):
    parity = "SELECT n FROM generate_series(1, 600) n ORDER BY n % 2"
    with_json = "SELECT to_json(city), name FROM people ORDER BY city"
    team.guard()
    assert_verdicts(team, dict(
        ordered=case(names("Bo", "Ada", "Cy", "Di"), BY_CITY + "; -- done", ordered=True),
        one_way=case(names("Ada"), f"{BY_CITY} LIMIT 1"),
        other_way=case(names("Bo"), f"({BY_CITY} FETCH FIRST ROW ONLY)"),
        offset=case(names("Ada", "Cy"), f"{BY_CITY} LIMIT 2 OFFSET 1", ordered=True),
        descending=case(names("Ada", "Di", "Cy"), f"{BY_CITY} DESC LIMIT 3"),
        long_tie=case("VALUES (400), (2)", f"{parity} LIMIT 2"),
        unsortable=case(f"{with_json}, name DESC", with_json, ordered=True),
        extra_column=case("SELECT 7, 'Bo'", f"{BY_CITY} LIMIT 1", allow_extra_columns=True),
        any_rows=case(names("Di", "Bo"), "SELECT n FROM unnest('{Ada,Bo,Di}'::text[]) n LIMIT 2"),
        inner=case(names("Bo"), f"SELECT * FROM ({BY_CITY} LIMIT 1) first"),
    ), dict(
        out_of_order=case(names("Ada", "Cy", "Bo", "Di"), BY_CITY, ordered=True),
        not_in_the_tie=case(names("Cy"), f"{BY_CITY} LIMIT 1"),
        twice=case(names("Bo", "Bo"), f"{BY_CITY} LIMIT 2"),
        leaves_out_a_sure_row=case(names("Ada", "Bo", "Di"), f"{BY_CITY} DESC LIMIT 3"),
        too_many=case(names("Ada", "Bo"), f"{BY_CITY} LIMIT 1"),
        past_the_offset=case(names("Ada", "Bo"), f"{BY_CITY} LIMIT 2 OFFSET 1"),
        broken_by_gold=case(names("Bo"), f"{BY_CITY}, id LIMIT 1"),
        past_the_long_tie=case("VALUES (400), (3)", f"{parity} LIMIT 2"),
        inherited_order=case(names("Di"), f"SELECT * FROM ({BY_CITY}) sorted LIMIT 1"),
    ))
