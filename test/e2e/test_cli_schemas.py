"""--ephemeral loads schemas as migration tools and pg_dump write them."""

import subprocess

import pytest

from harness.cluster import server_bindir
from harness.gate import case

START = ("CREATE TABLE log (id serial, step text); REVOKE CREATE ON SCHEMA public FROM PUBLIC;"
         "CREATE ROLE reader LOGIN; GRANT SELECT ON log TO reader;\n")
DOWN = "DROP TABLE log;\n"


def step(name):
    return f"INSERT INTO log (step) VALUES ('{name}');\n"


def assert_answers(team, sql, gold, *arguments):
    team.write("policy.yaml", "")
    team.cases(one=case(sql, gold))
    done = team.command("review", "one", *arguments)
    assert "verdict: correct" in done.stdout, done.stdout + done.stderr


def write_all(team, files):
    for name, content in files.items():
        team.write(f"db/{name}", content)


LAYOUTS = {
    "flyway": {
        "V1__start.sql": START + step("a"), "V1_1__more.sql": step("b"), "2024/V1.10__more.sql": step("c"),
        "V2__lock.sql": "LOCK log;" + step("d"), "U2__lock.sql": DOWN, "R__a view.sql": step("f"),
        "V10__index.sql": "CREATE INDEX CONCURRENTLY ON log (id);" + step("e"), "afterMigrate.sql": step("g"),
        "afterMigrateError.sql": DOWN, "seed.sql": step("h")},
    "flyway with a baseline": {
        "beforeMigrate.sql": START, "V1__old.sql": DOWN, "B1__old.sql": DOWN, "V2__old.sql": DOWN,
        "B2.0__all.sql": step("abcdefg"), "V3__new.sql": step("h")},
    "prisma": {
        "schema.prisma": "", "migrations/migration_lock.toml": "", "migrations/0_init/migration.sql": START,
        "migrations/20240115120000_a/migration.sql": step("abc"), "migrations/20240115120000_a/down.sql": DOWN,
        "migrations/20240301_b/migration.sql": step("def"), "data.sql": step("gh")},
    "dbmate and goose": {
        "20240101000000_a.sql": f"\ufeff-- migrate:up\n{START}-- migrate:down\n{DOWN}".replace("\n", "\r\n"),
        "20240102000000_b.sql": f"-- migrate:up\n{step('abc')[:-2]}\n--migrate:down transaction:false\n{DOWN}"
                                f"-- migrate:up\n{step('def')}-- migrate:down\n",
        "20240103000000_c.sql": f"-- +goose Up\n{step('gh')}\n-- +goose Down\n{DOWN}"},
    "plain files, by name": {
        "10_start.sql": START + step("a"), "200_more.sql": step("b"), "30_more.sql": step("c"), "9_x.sql": step("d"),
        "b1.sql": step("e"), "b2.sql": step("f"), "seed.sql": step("g"), "v1.sql": step("h"), "old/up.sql": DOWN},
    "plain files that count to ten": {
        "1_start.sql": START, "2_none.sql": "", **{f"{n}_x.sql": step(s) for n, s in enumerate("abcdefgh", 3)}},
    "sections with short numbers": {
        "1_a.sql": f"{START}{step('a')}---- create above / drop below ----\n{DOWN}", "2_b.undo.sql": DOWN,
        "2_b.sql": f"-- +goose Up\n{step('bc')}BEGIN;\n{step('x')}ROLLBACK;\n",
        "10_c.sql": f"{step('defgh')}-- //@UNDO\n{DOWN}"},
    "a dump beside its migrations": {"schema.sql": START + step("abcdefgh"), "migrations/1_a.up.sql": START},
    "golang-migrate": {
        "1_a.up.sql": START + step("abc"), "1_a.down.sql": DOWN, "2_b.up.sql": step("de"), "2_b.down.sql": DOWN,
        "10_c.up.sql": step("f"), "10_c.down.sql": DOWN, "11_drill_down.sql": step("g"), "12_d_up.sql": step("h"),
        "12_d_down.sql": DOWN, "notes/unused.sql": DOWN},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_up_migrations_run_in_order_and_down_migrations_never(team, layout):
    write_all(team, LAYOUTS[layout])
    assert_answers(team, "SELECT string_agg(step, '' ORDER BY id) FROM log", "SELECT 'abcdefgh'", "--ephemeral", "db")


@pytest.fixture(scope="module")
def dumped(cluster):
    cluster.sql('CREATE ROLE "Dump ""Owner"""; CREATE ROLE dump_app; CREATE ROLE dump_reader; CREATE ROLE dump_audit')
    cluster.sql('CREATE DATABASE dumped OWNER "Dump ""Owner"""')
    cluster.sql('''
        CREATE EXTENSION IF NOT EXISTS copilot_guard; REVOKE CREATE ON SCHEMA public FROM PUBLIC;
        CREATE SCHEMA shop AUTHORIZATION "Dump ""Owner"""; GRANT USAGE ON SCHEMA shop TO dump_reader, dump_app;
        ALTER DEFAULT PRIVILEGES FOR ROLE "Dump ""Owner""" GRANT ALL ON TABLES TO dump_app;
        SET ROLE "Dump ""Owner""";
        CREATE TABLE shop.notes AS SELECT unnest('{-- migrate:down, CREATE ROLE postgres, kept}'::text[]) AS body;
        ALTER TABLE shop.notes ENABLE ROW LEVEL SECURITY; GRANT SELECT ON shop.notes TO dump_reader;
        CREATE POLICY "open to all" ON shop.notes TO dump_reader, dump_audit USING (true);
        CREATE TABLE shop.secrets (value text); RESET ROLE;
        SELECT copilot_guard.restrict_column('shop.secrets', 'value')''', database="dumped")
    url = cluster.url(database="dumped")
    return lambda *flags: subprocess.check_output([f"{server_bindir()}/pg_dump", *flags, url], text=True)


NOTES = ("SELECT current_user, string_agg(body, '/') FROM shop.notes",
         "SELECT 'dump_reader', '-- migrate:down/CREATE ROLE postgres/kept'")


@pytest.mark.parametrize("flags", [[], ["--create", "--clean", "--if-exists"]])
def test_a_dump_gets_its_owners_and_grantees(team, dumped, flags):
    team.write("dump.sql", "SET transaction_timeout = 0;\n" + dumped(*flags))
    assert_answers(team, *NOTES, "--ephemeral", "dump.sql")


def test_a_later_script_may_create_a_role_that_a_dump_needed(team, dumped):
    team.write("db/dump.sql", dumped())
    team.write("roles.sql", "CREATE ROLE postgres; CREATE ROLE team;\n"
                            "CREATE USER dump_reader\n  IN ROLE team PASSWORD 'x'; CREATE ROLE other IN ROLE team;\n")
    sql, gold = NOTES
    assert_answers(team, sql + " WHERE pg_has_role('team', 'MEMBER')", gold, "--ephemeral", "db", "--ephemeral",
                   "roles.sql")


@pytest.mark.parametrize("files, message", [
    ({"1_a.sql": "-- migrate:up\nSELECT 1;\n-- migrate:down\nx;\n-- migrate:up\nSELEC;"}, "db/1_a.sql:6: ERROR"),
    ({"1_a/migration.sql": "CREATE TABLE a (b int UNIQUE INITIALLY DEFERRED);\nINSERT INTO a VALUES (1), (1);"},
     "db/1_a/migration.sql"),
    ({"V1__a.sql": "", "V01.0__b.sql": ""}, "have the same version"),
    ({"2_a.sql": START, "10_b.sql": step("a")}, "so 10_b.sql comes before 2_a.sql"),
    ({"1_a.down.sql": DOWN}, "has no .sql file to load"),
    ({"a.sql": "S\0E\0"}, "db/a.sql:1: this is not SQL text"),
    ({"a.sql": "CREATE TABLE t ();\nALTER TABLE t ADD a int;\nGRANT SELECT ON t\n  TO b, a;"}, "(a, b); choose one"),
])
def test_a_mistake_names_its_place(team, files, message):
    write_all(team, files)
    assert message in team.setup_error("--ephemeral", "db")


def test_the_callers_variables_reach_the_provider_and_not_the_server(team):
    team.environment = {
        "PGHOST": str(team.folder), "PGPORT": "no port", "PGSERVICE": "none", "PGSERVICEFILE": str(team.folder / "no"),
        "PGUSER": "nobody", "PGDATABASE": "none", "PGOPTIONS": "-c work_mem=77", "PGTZ": "Asia/Tokyo",
        "PGDATESTYLE": "German", "PGCLIENTENCODING": "LATIN1", "PGGSSENCMODE": "require", "PGREQUIREPEER": "none",
        "PGDATA": str(team.folder / "data"), "PGTARGETSESSIONATTRS": "standby"}
    team.write("db/a.sql", START + "\\connect postgres\n\\! env > seen\nCOPY (SELECT 1) TO PROGRAM '! env | grep PGTZ';"
               "INSERT INTO log (step) VALUES (timestamptz '2024-01-02 03:00Z' || 'é');")
    team.provider(type="command", argv=["sh", "-c", """echo "{\\"sql\\": \\"SELECT step, '$PGTZ', """
                                        """timestamptz '2024-01-02 03:00Z'::text FROM log\\"}" """])
    team.write("policy.yaml", "")
    team.cases(one=case([], "SELECT '2024-01-02 03:00:00+00é', 'Asia/Tokyo', '2024-01-02 03:00:00+00'"))
    assert team.run("--ephemeral", "db").verdicts == {"one": "correct"}
    assert not [name for name in team.environment if f"\n{name}=" in "\n" + (team.folder / "seen").read_text()]
