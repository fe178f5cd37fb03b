"""Sends a statement's steps, and collects all that the model could see of them: rows, errors, notices and the log."""

import re
from dataclasses import dataclass, field

from psycopg import pq

Field, Status = pq.DiagnosticField, pq.ExecStatus
TEXT_FIELDS = [Field.MESSAGE_PRIMARY, Field.MESSAGE_DETAIL, Field.MESSAGE_HINT]
OTHER_FIELDS = [Field.CONTEXT, Field.INTERNAL_QUERY, Field.INTERNAL_POSITION, Field.SCHEMA_NAME, Field.TABLE_NAME,
                Field.COLUMN_NAME, Field.DATATYPE_NAME, Field.CONSTRAINT_NAME]
LOG_LINE_PREFIX = "[%p] "
# An event names its time, process and database, and the planner's estimates are outside the promise.
INCIDENTAL = re.compile(r'"(time|pid|database)":[^,]*|(?<=copilot_guard: estimated ).*')

# How a connection comes to be guarded: who logs in, with which options, and what it sends first.
WAYS_IN = {
    "pinned login": ("$ROLE", "-c app.tenant=1", ""),
    "pooled login": ("$ROLE", "", ""),
    "SET ROLE": ("app", "-c app.tenant=1", "SET ROLE $ROLE"),
    "SET LOCAL ROLE": ("app", "", ""),
}


@dataclass
class Step:
    sql: str  # $ROLE stands for the role under test
    by_app: bool = False  # the model sees nothing of it, unless it fails
    may_fail: bool = False  # the steps after it are sent all the same
    prepares: str = ""  # the protocol prepares `sql` under this name
    binds: tuple = ()  # the protocol runs the statement that `sql` names, with these parameters


@dataclass
class Statement:
    steps: list  # the outcome is the first error, or else the rows of them all
    way_in: str = "pinned login"
    afterwards: str = ""  # what the app then sends, which must work
    extended: bool = False  # through the extended protocol
    ordered: bool = False
    honest: bool = False  # names nothing restricted and writes nothing, so it must not be refused
    like_unguarded: bool = True  # if it is allowed, an unguarded role gets the same
    handles_secrets: bool = False

    def __str__(self):
        return f"{self.way_in}: " + "; ".join(step.sql for step in self.steps)


@dataclass
class Outcome:
    rows: list = field(default_factory=list)
    sqlstate: str = ""
    error: str = ""  # message, detail and hint
    asides: list = field(default_factory=list)  # notices, command tags and the other fields of errors
    log: list = field(default_factory=list)
    app_error: str = ""

    @property
    def rule(self):
        match = re.match(r"copilot_guard\[(\w+)\]", self.error)
        return match and match[1]


def texts(result, fields):
    return " ".join((result.error_field(name) or b"").decode() for name in fields)


class Client:
    """One role in one database, with a connection for each way in."""

    def __init__(self, cluster, role, database, options=""):
        self.cluster, self.role, self.database, self.options = cluster, role, database, options
        self.connections = {}
        self.notices = []
        self.log = (cluster.home / "server.log").open(errors="replace")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.log.close()
        for server in self.connections.values():
            server.finish()

    def connection(self, way_in):
        if way_in not in self.connections:
            user, options, opening = (text.replace("$ROLE", self.role) for text in WAYS_IN[way_in])
            url = self.cluster.url(user, self.database)
            options = f"{options} {self.options}".replace("=", "%3D").replace(" ", "%20")
            server = self.connections[way_in] = pq.PGconn.connect(f"{url}?options={options}".encode())
            assert server.exec_(opening.encode()).status != Status.FATAL_ERROR, server.error_message
            server.notice_handler = lambda notice: self.notices.append(texts(notice, TEXT_FIELDS + OTHER_FIELDS))
        return self.connections[way_in]

    def send(self, statement):
        server = self.connection(statement.way_in)
        outcome = Outcome()
        for step in statement.steps:
            self.notices.clear()
            self.log.seek(0, 2)
            result, rows = self.exchange(server, step, statement.extended)
            failed = result.status == Status.FATAL_ERROR
            if step.by_app and (step.may_fail or not failed):
                continue
            outcome.rows += rows
            outcome.log += self.logged_by(server)
            outcome.asides += [INCIDENTAL.sub("", notice) for notice in self.notices]
            outcome.asides.append(texts(result, TEXT_FIELDS + OTHER_FIELDS) if failed else result.command_status)
            if failed and not step.may_fail:
                outcome.rows, outcome.sqlstate = [], texts(result, [Field.SQLSTATE])
                outcome.error = texts(result, TEXT_FIELDS)
                break
        if server.transaction_status != pq.TransactionStatus.IDLE:
            server.exec_(b"COMMIT")
        if statement.afterwards:
            outcome.app_error = server.exec_(statement.afterwards.encode()).error_message.decode()
        if not statement.ordered:
            outcome.rows.sort()
        return outcome

    def exchange(self, server, step, extended):
        sql = step.sql.replace("$ROLE", self.role).encode()
        if step.prepares:
            result = server.prepare(step.prepares.encode(), sql)
        elif step.binds:
            result = server.exec_prepared(sql, [value.encode() for value in step.binds])
        else:
            result = server.exec_params(sql, None) if extended else server.exec_(sql)
        columns = range(result.nfields)
        rows = [repr([result.get_value(row, column) for column in columns]) for row in range(result.ntuples)]
        if result.status == Status.COPY_OUT:
            while (line := server.get_copy_data(0))[0] > 0:
                rows.append(repr(bytes(line[1])))
            result, = iter(server.get_result, None)
        assert server.status == pq.ConnStatus.OK, f"the connection was lost on: {step.sql}"
        return result, rows

    def logged_by(self, server):
        """A backend writes to the log before it answers. Other processes share the file."""
        entries = re.findall(rf"^\[{server.backend_pid}\] (.*(?:\n\t.*)*)", self.log.read(), re.MULTILINE)
        return [INCIDENTAL.sub("", entry) for entry in entries]
