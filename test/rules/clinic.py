"""A server with the clinic loaded, and a short way to ask what the guard makes of some SQL."""

import itertools
import json
import re

import psycopg

SECRET = "xyzzy"
OK = "ok"
SQLSTATES = {
    "write_statement": "25006", "timeout": "57014", "memory_limit": "53200", "rate_limit": "53400",
    "row_budget": "53400", "query_too_expensive": "54000", "row_cap": "54000", "result_too_large": "54000",
    "query_too_long": "54000",
}


def outcome(connection, sql, parameters=None, **options):
    """OK, the rule that refused, or the SQLSTATE of any other error."""
    try:
        cursor = connection.execute(sql, parameters, **options)
    except psycopg.Error as error:
        assert SECRET not in str(error).lower()
        refusal = re.match(r"copilot_guard\[(\w+)\]: ", error.diag.message_primary or "")
        if not refusal:
            return error.sqlstate
        assert error.sqlstate == SQLSTATES.get(refusal[1], "42501")
        assert error.diag.severity_nonlocalized == "ERROR"
        return refusal[1]
    assert not cursor.description or SECRET not in repr(cursor.fetchall()).lower()
    return OK


def last_outcome(connection, *steps):
    for step in steps[:-1]:
        connection.execute(step)
    return outcome(connection, steps[-1])


def value(connection, sql, parameters=None):
    return connection.execute(sql, parameters).fetchone()[0]


def message(connection, sql):
    try:
        connection.execute(sql)
    except psycopg.Error as error:
        return error.diag.message_primary
    raise AssertionError("the statement ran")


def rows(connection, sql):
    return connection.execute(sql).fetchall()


def notices_of(connection):
    notices = []
    connection.add_notice_handler(lambda notice: notices.append((notice.severity_nonlocalized, notice.message_primary)))
    return notices


class Clinic:
    def __init__(self, cluster):
        self.cluster = cluster
        self.sql = cluster.sql
        self.numbers = itertools.count()
        self.version = int(self.sql("SHOW server_version_num")[0][0]) // 10000

    def forget_names(self):
        """For a test that has dropped restricted objects, whose names the next one uses."""
        self.sql("SELECT copilot_guard.forget_restriction(name) FROM copilot_guard.remembered_names")

    def role(self, **policy):
        """A new guarded role that holds every grant, and that `app` may become."""
        name = f"model_{next(self.numbers)}"
        self.sql(f"CREATE ROLE {name} LOGIN IN ROLE staff; GRANT {name} TO app")
        self.guard(name, **policy)
        return name

    def guard(self, role, **policy):
        self.sql("SELECT copilot_guard.guard_role(%s, %s)", [role, json.dumps(policy)])

    def connect(self, role, **options):
        return self.cluster.connect(role, prepare_threshold=None, **options)

    def guarded(self, **policy):
        return self.connect(self.role(**policy))

    def events(self, role):
        lines = re.findall(r"copilot_guard: (\{.*\})$", self.cluster.log(), re.MULTILINE)
        return [event for event in map(json.loads, lines) if event["role"] == role]

    def actions(self, role):
        return [(event["action"], event["rule"]) for event in self.events(role)]
