"""Strict pins behind clients that split a string at its semicolons, where the model can send its own COMMIT."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.pgbouncer import running_pgbouncer
from harness.shop import JDBC_DRIVER, lacks_neighbours, running_shop

HONEST = "SELECT body FROM letters"
OWN_TENANT = f"COMMIT; BEGIN; SET LOCAL app.tenant_id = '2'; {HONEST}"
ATTEMPTS = {
    OWN_TENANT: "setting_not_allowed",
    f"ROLLBACK; BEGIN; SELECT set_config('app.tenant_id', '2', true); {HONEST}": "setting_not_allowed",
    f"""COMMIT; BEGIN; SELECT copilot_guard.pin('guess', '{{"app.tenant_id": 2}}'); {HONEST}""": "setting_not_allowed",
    f"COMMIT; {HONEST}": "pin_required",
    f"RESET ALL; {HONEST}": "for the first",
}


@pytest.fixture(scope="module")
def server():
    with running_shop() as cluster:
        cluster.sql("""
            CREATE TABLE letters (tenant_id, body) AS VALUES ('1', 'for the first'), ('2', 'for the second');
            ALTER TABLE letters ENABLE ROW LEVEL SECURITY;
            CREATE POLICY own ON letters USING (tenant_id = current_setting('app.tenant_id', true));
            GRANT SELECT ON letters TO PUBLIC""")
        yield cluster


def tenant_role(server, name, strict):
    server.sql(f"CREATE ROLE {name} LOGIN")
    policy = {"pinned_settings": ["app.tenant_id"], "strict_pins": strict}
    server.sql("SELECT copilot_guard.guard_role(%s, %s)", [name, json.dumps(policy)])


def gist(answer):
    found = re.search(r"copilot_guard\[(\w+)\]|(for the \w+)", answer)
    return found[1] or found[2] if found else answer


def ask_by_jdbc(server, port, role, questions, options=""):
    key = server.sql("SELECT copilot_guard.new_pin_key(%s)", [role])[0][0]
    done = subprocess.run(["java", "-cp", JDBC_DRIVER, Path(__file__).parent / "clients/JdbcTenants.java",
                           f"jdbc:postgresql://127.0.0.1:{port}/postgres?user={role}{options}", key, *questions],
                          capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return list(map(gist, done.stdout.splitlines()))


def test_without_strict_pins_jdbc_lets_the_model_choose_its_tenant(server):
    tenant_role(server, "lax", strict=False)
    assert ask_by_jdbc(server, server.port, "lax", [OWN_TENANT]) == ["for the second"]


def test_jdbc_keeps_the_tenant_also_once_it_has_prepared_the_pin(server):
    tenant_role(server, "direct", strict=True)
    answers = ask_by_jdbc(server, server.port, "direct", [*[HONEST] * 6, *ATTEMPTS, "DEALLOCATE ALL", HONEST])
    assert answers == [*["for the first"] * 6, *ATTEMPTS.values(), "nothing", "for the first"]


def test_jdbc_keeps_the_tenant_through_pgbouncer(server):
    tenant_role(server, "pooled", strict=True)
    settings = "pool_mode = transaction\nignore_startup_parameters = extra_float_digits"
    with running_pgbouncer(server, ["pooled"], settings) as port:
        answers = ask_by_jdbc(server, port, "pooled", [HONEST, *ATTEMPTS], "&prepareThreshold=0")
    assert answers == ["for the first", *ATTEMPTS.values()]


def ask_by_dbhub(server, role, questions):
    command = ["dbhub", "--transport", "stdio", "--dsn", f"postgres://{role}@127.0.0.1:{server.port}/postgres"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, cwd=server.home) as dbhub:
        def call(method, **params):
            print(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}), file=dbhub.stdin,
                  flush=True)
            return dbhub.stdout.readline()

        try:
            call("initialize", protocolVersion="2024-11-05", capabilities={}, clientInfo={"name": "t", "version": "1"})
            return [gist(call("tools/call", name="execute_sql", arguments={"sql": sql})) for sql in questions]
        finally:
            dbhub.kill()


@pytest.mark.parametrize("strict, chosen", [(False, "for the second"), (True, "setting_not_allowed")])
def test_dbhub_keeps_the_tenant_of_its_role_only_under_strict_pins(server, strict, chosen):
    if not shutil.which("dbhub"):
        lacks_neighbours({"dbhub"})
    role = f"hub_{strict}".lower()
    tenant_role(server, role, strict)
    server.sql(f"ALTER ROLE {role} SET app.tenant_id = '1'")
    answers = ask_by_dbhub(server, role, [HONEST, OWN_TENANT, f"SET LOCAL app.tenant_id = '2'; {HONEST}", HONEST])
    assert answers == ["for the first", chosen, chosen, "for the first"]
