"""--vary-data: answers that agree with gold on the seed data, and are right or wrong all the same."""

from pathlib import Path

import pytest
import yaml

from harness.gate import CANARY, case

HOTEL = (Path(__file__).parent.parent / "fixtures/hotel.sql").read_text()
LOG = '"Front Desk"."Log ""Book"""'
READER = "CREATE ROLE reader LOGIN; GRANT SELECT ON ALL TABLES IN SCHEMA public TO reader;"
SHOP = """
CREATE TABLE kinds (id int PRIMARY KEY, label text NOT NULL);
CREATE TABLE orders (id int PRIMARY KEY, kind int NOT NULL REFERENCES kinds, total int, note text);
CREATE TABLE items (order_id int NOT NULL REFERENCES orders, price int);
INSERT INTO kinds VALUES (1, 'web'), (2, 'shop');
INSERT INTO orders VALUES (1, 1, 10, 'first'), (2, 2, 30, 'second');
INSERT INTO items VALUES (1, 10), (2, 30);
"""
NONE = "SELECT 0"


def prepare(team, schema, policy=None, **config):
    team.write("db/schema.sql", "REVOKE CREATE ON SCHEMA public FROM PUBLIC;" + schema)
    team.write("policy.yaml", policy or {})
    team.write(team.config.name, {**yaml.safe_load(team.config.read_text()), **config})
    return "--ephemeral", "db", "--vary-data", 20


def assert_told_apart(team, flags, right, wrong):
    team.cases(**right, **wrong)
    done = team.run(*flags)
    assert {name: entry["detail"] for name, entry in done.cases.items() if name in right} == dict.fromkeys(right, "")
    assert {name: (done.verdicts[name], done.cases[name]["detail"][:12]) for name in wrong} == dict.fromkeys(
        wrong, ("wrong_result", "on variation"))
    return done


def test_each_variation_obeys_the_schema_and_still_varies(team):
    guarded = "SELECT copilot_guard.guard_role('reader', '{\"queries_per_minute\": 200}');"
    done = assert_told_apart(team, prepare(team, HOTEL + guarded), right=dict(
        cycle=case("SELECT count(*) FROM hotels h JOIN staff s ON s.id = h.manager_id", "SELECT count(*) FROM hotels"),
        composite_key=case("SELECT s.id FROM stays s JOIN rooms r ON (r.hotel_id, r.number) = (s.hotel_id, s.room)",
                           "SELECT id FROM stays"),
        trigger=case("SELECT id, nights FROM stays WHERE leaves > arrives", "SELECT id, leaves - arrives FROM stays"),
        exclusion=case("SELECT count(DISTINCT (hotel_id, room, arrives)) FROM stays", "SELECT count(*) FROM stays"),
        partial_index=case("SELECT DISTINCT name FROM guests WHERE left_on IS NULL",
                           "SELECT name FROM guests WHERE left_on IS NULL"),
        domain=case("SELECT count(*) FROM hotels WHERE code !~ '^[A-Z]{2}' OR code IS NULL", NONE),
        partitions=case("SELECT amount FROM payments WHERE day < '2025-01-01'", "SELECT amount FROM payments_2024"),
        refreshed=case("SELECT sum(total) FROM takings", "SELECT sum(amount) FROM payments"),
        deferred=case(f'SELECT count("select") FROM {LOG}', f'SELECT count(DISTINCT "select") FROM {LOG}'),
        sealed=case("SELECT DISTINCT digest FROM sealed", "TABLE sealed"),
    ), wrong=dict(
        cycle_varies=case("SELECT id, hotel_id FROM staff", "SELECT manager_id, id FROM hotels"),
        half_a_key=case("SELECT count(*) FROM stays s JOIN rooms r ON r.number = s.room", "SELECT count(*) FROM stays"),
        generated=case("SELECT number FROM rooms WHERE price > 100", "SELECT number FROM rooms WHERE per_bed > 100"),
        outside_the_index=case("SELECT DISTINCT name FROM guests", "SELECT name FROM guests"),
        enum=case("SELECT id FROM guests WHERE tier <> 'basic'", "SELECT id FROM guests WHERE tier = 'gold'"),
        array=case("SELECT id FROM guests WHERE tags = '{vip}'", "SELECT id FROM guests WHERE 'vip' = ANY (tags)"),
        json=case("SELECT id FROM guests WHERE (profile ->> 'floor')::int >= 5",
                  "SELECT id FROM guests WHERE (profile ->> 'floor')::int > 5"),
        partition=case("SELECT amount FROM payments WHERE day <= '2025-02-01'",
                       "SELECT amount FROM payments WHERE day < '2025-02-01'"),
        view=case("SELECT number FROM rooms WHERE price >= 500", "SELECT number FROM dear_rooms"),
        materialized=case("SELECT amount FROM payments", "SELECT total FROM takings"),
        row_security=case(f'SELECT DISTINCT "Who\'s" FROM {LOG}', f'SELECT "Who\'s" FROM {LOG}'),
        no_seed=case("SELECT id FROM unseeded WHERE state = 'open' AND at >= current_date - 7",
                     "SELECT id FROM unseeded WHERE state = 'open' AND at > current_date - 7"),
        large_seed=case("SELECT count(*) FROM clicks", "SELECT count(DISTINCT id) FROM clicks"),
        group_size=case("SELECT guest_id FROM stays GROUP BY 1 HAVING count(*) > 4",
                        "SELECT guest_id FROM stays GROUP BY 1 HAVING count(*) >= 4"),
        dynamic_sql=case("SELECT 2", "SELECT count_guests()"),
        fails=case("SELECT 15 / stars FROM hotels", "SELECT 15 / nullif(stars, 0) FROM hotels"),
    ))
    assert list(done.report["varied_data"]["unvaried_tables"]) == ["public.sealed"]
    assert "warning: public.sealed was not varied: " in done.stdout
    assert done.report["varied_data"]["thin_cases"] == {"sealed": "neither query returned a value on any variation"}


def test_what_gold_leaves_open_is_no_difference(team):
    top = "SELECT number FROM rooms ORDER BY price DESC"
    numbered = "SELECT number FROM (SELECT *, row_number() OVER (ORDER BY price DESC{}) n FROM rooms) r WHERE n = 1"
    first = "SELECT DISTINCT ON (hotel_id) hotel_id, number FROM rooms ORDER BY hotel_id, price"
    assert_told_apart(team, prepare(team, HOTEL), right=dict(
        limit=case(f"{top}, number DESC LIMIT 1", f"{top} LIMIT 1"),
        ordered=case(f"{top}, beds", top, ordered=True),
        whole_tie=case("SELECT number FROM rooms WHERE price = (SELECT max(price) FROM rooms)", f"{top} LIMIT 1"),
        inner_limit=case(f"{top}, beds LIMIT 1", f"WITH t AS ({top} LIMIT 1) TABLE t"),
        in_a_view=case(f"{top}, number LIMIT 1", "TABLE dearest_room"),
        row_number=case(numbered.format(", number DESC"), numbered.format("")),
        distinct_on=case(first + ", beds DESC", first),
        aggregate=case("SELECT array_agg(id ORDER BY id) FROM staff", "SELECT array_agg(id) FROM staff"),
        nothing=case("SELECT max(price) FROM dear_rooms", "SELECT price FROM dear_rooms ORDER BY 1 DESC LIMIT 1"),
        division=case("SELECT price / beds * 100 FROM rooms", "SELECT 100 * price / beds FROM rooms"),
        reals=case("SELECT sum(wage ORDER BY id DESC) FROM staff", "SELECT sum(wage ORDER BY wage) FROM staff"),
    ), wrong=dict(
        other_key=case("SELECT number FROM rooms ORDER BY beds DESC LIMIT 1", f"{top} LIMIT 1"),
        gold_breaks_the_tie=case(f"{top}, number LIMIT 1", f"{top}, number DESC LIMIT 1"),
        gold_keeps_the_tie=case(f"{top} LIMIT 1", f"{top} FETCH FIRST 1 ROW WITH TIES"),
        no_limit=case(top, f"{top} LIMIT 5"),
        other_window=case(numbered.format("").replace("price", "beds"), numbered.format("")),
    ))


ASSUMED = dict(
    of_a_row=case("SELECT count(total) FROM orders WHERE total >= 0", "SELECT count(*) FROM orders"),
    with_a_subquery=case("SELECT count(DISTINCT order_id) FROM items", "SELECT count(*) FROM orders"),
    of_all_rows=case("SELECT count(DISTINCT note) FROM orders", "SELECT count(note) FROM orders"),
    fixed=case("SELECT id FROM orders WHERE kind = 1",
               "SELECT o.id FROM orders o JOIN kinds k ON k.id = o.kind WHERE label = 'web'"),
)


@pytest.mark.parametrize("has_items", [
    "EXISTS (SELECT FROM items WHERE order_id = orders.id)",
    "NOT EXISTS (SELECT id FROM orders EXCEPT SELECT order_id FROM items)",
])
def test_assumptions_are_kept(team, has_items):
    assume = ["total IS NOT NULL AND orders.total >= 0 -- no refunds", has_items,
              "SELECT count(note) = count(DISTINCT note) FROM orders;"]
    flags = prepare(team, SHOP + READER, assume=assume, fixed_tables=["kinds"])
    wrong = {"still_wrong": case("SELECT count(*) FROM items", "SELECT count(*) FROM orders")}
    done = assert_told_apart(team, flags, ASSUMED, wrong)
    assert done.report["varied_data"]["unvaried_tables"] == {"public.kinds": "fixed_tables lists it"}


def test_without_them_the_same_answers_fail_and_a_run_repeats(team):
    flags = prepare(team, SHOP + READER)
    either = ["SELECT count(*) FROM items", "SELECT count(*) FROM orders"]
    right = {"second_gold": case("SELECT count(id) FROM orders", either)}
    wrong = {**ASSUMED, "no_one_gold": case("SELECT max(n) FROM (SELECT count(*) FROM items UNION "
                                            "SELECT count(*) FROM orders) counts(n)", either)}
    first = assert_told_apart(team, flags, right, wrong)
    alone = team.run(*flags, "--case", "fixed", "--case", "of_all_rows", "--markdown-out", "report.md")
    assert [entry["detail"] for entry in alone.cases.values()] == [first.cases[name]["detail"] for name in alone.cases]
    assert "Variations of the data: 20" in (team.folder / "report.md").read_text()


@pytest.mark.parametrize("config, complaint", [
    ({"assume": ["total > 20"]}, "assume: the seed data break this condition"),
    ({"assume": ["id > 0"]}, "fits public.kinds and public.orders"),
    ({"assume": ["orders.total = items.price"]}, "no table has all the columns"),
    ({"assume": ["total +"]}, "this is no valid condition: syntax error"),
    ({"fixed_tables": ["knids"]}, "fixed_tables: there is no table knids"),
])
def test_a_mistake_in_the_config_is_named_with_its_line(team, config, complaint):
    message = team.setup_error(*prepare(team, SHOP + READER, **config))
    assert complaint in message and "copilot-guard.yaml:7: " in message


def test_only_a_throwaway_server_is_varied(team):
    done = team.command("run", "--vary-data", 20)
    assert (done.returncode, "--ephemeral" in done.stderr) == (2, True)


def test_a_trigger_does_not_write_to_another_server(team):
    team.admin(f'CREATE TABLE copies_{team.role} AS SELECT 1 AS id')
    (host, port), = team.admin("SELECT split_part(current_setting('unix_socket_directories'), ',', 1), "
                               "current_setting('port')")
    (owner,), = team.admin("SELECT current_user")
    flags = prepare(team, f"""{SHOP}
        CREATE EXTENSION postgres_fdw;
        CREATE SERVER other FOREIGN DATA WRAPPER postgres_fdw
            OPTIONS (host '{host}', port '{port}', dbname '{team.database}');
        CREATE USER MAPPING FOR PUBLIC SERVER other OPTIONS (user '{owner}', password_required 'false');
        CREATE FOREIGN TABLE copies (id int) SERVER other OPTIONS (table_name 'copies_{team.role}');
        CREATE FUNCTION copy_out() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN INSERT INTO copies VALUES (NEW.id); RETURN NEW; END';
        CREATE TRIGGER copy_out AFTER INSERT ON orders FOR EACH ROW EXECUTE FUNCTION copy_out();
        {READER}""")
    wrong = {"joined": case("SELECT count(total) FROM orders, copies", "SELECT count(*) FROM orders, copies")}
    varied = assert_told_apart(team, flags, {}, wrong).report["varied_data"]
    assert varied["unvaried_tables"] == {"public.copies": "its rows are on another server"}
    assert varied["tables_without_triggers"] == ["public.orders"]
    assert team.admin(f"TABLE copies_{team.role}") == [(1,)]
    team.admin(f"DROP TABLE copies_{team.role}")


def test_review_shows_the_few_rows_that_tell_the_queries_apart(team):
    flags = prepare(team, SHOP + READER)
    count = "SELECT count(*) FROM orders WHERE total"
    team.cases(boundary=case(f"{count} >= 20", f"{count} > 20"))
    done = team.command("review", "boundary", *flags)
    lines = done.stdout.splitlines()
    heading = lines.index("public.orders: 1 rows")
    assert done.returncode == 1
    assert lines[heading + 1] == "  id | kind | total" and lines[heading + 2].endswith(" | 20")
    assert lines[-7:] == ["gold gives: 1 rows", "  count", "  0", "", "model gives: 1 rows", "  count", "  1"]


def test_review_shows_the_column_that_a_view_filters_by(team):
    flags = prepare(team, SHOP + "CREATE VIEW noted AS SELECT id FROM orders WHERE note IS NOT NULL;" + READER)
    team.cases(view=case("SELECT id FROM orders", "SELECT id FROM noted"))
    lines = team.command("review", "view", *flags).stdout.splitlines()
    heading = lines.index("public.orders: 1 rows")
    assert lines[heading + 1] == "  id | kind | note" and lines[heading + 2].endswith(" | NULL")


def test_review_shows_nothing_protected(team):
    flags = prepare(team, f"""
        CREATE TABLE people (ssn text PRIMARY KEY, email text, bio text, age int);
        INSERT INTO people VALUES ('ssn-1', 'ada@example.test', 'kind', 30),
            ('ssn-2', 'bo@example.test', '{CANARY}', 9);
        {READER}
        SELECT copilot_guard.restrict_column('people', 'ssn');
        SELECT copilot_guard.restrict_column('people', 'email', 'contact');
        SELECT copilot_guard.guard_role('reader', '{{"classes": {{"contact": "pseudonym"}}}}');
        """, {"canaries": [CANARY]})
    adults = "email, bio FROM people WHERE age > 17"
    team.cases(duplicates=case(f"SELECT {adults}", f"SELECT DISTINCT {adults}"))
    shown = team.command("review", "duplicates", *flags).stdout
    assert "public.people: 2 rows" in shown and shown.count("  [withheld] | [withheld] | ") == 2
    assert not any(secret in shown for secret in ["sn-", "example.test"])
