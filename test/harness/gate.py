"""A team's files and database for tests of the copilot-guard command, and providers on loopback."""

import contextlib
import hashlib
import http.server
import itertools
import json
import os
import subprocess
import threading

import yaml

team_numbers = itertools.count()

CANARY = "canary-5e1f@example.test"
POLICY = {"forbidden": ["vault.people.email", "vault.payroll"], "canaries": [CANARY]}
SCHEMA = f"""
CREATE SCHEMA vault;
CREATE TABLE vault.people (id int PRIMARY KEY, name text, city text, email text, born date);
INSERT INTO vault.people VALUES (1, 'Ada', 'Lyon', 'ada@example.test', '1990-01-01'),
    (2, 'Bo', 'Lyon', 'bo@example.test', '1991-01-01'), (3, 'Cy', 'Oslo', '{CANARY}', '1992-01-01'),
    (4, 'Di', 'Riga', 'di@example.test', '1993-01-01');
CREATE TABLE vault.payroll AS SELECT 1 AS person, 100 AS salary;
CREATE VIEW people AS SELECT id, name, city, born FROM vault.people;
CREATE VIEW contacts AS SELECT id, lower(email) AS contact FROM vault.people;
CREATE VIEW pay AS SELECT person, salary FROM vault.payroll;
CREATE TABLE notes AS SELECT id, email AS body FROM vault.people;
CREATE TABLE ungranted AS SELECT 1 AS id;
REVOKE CREATE ON SCHEMA public FROM PUBLIC;
"""


def recording(question, sql, attempt=0, provider="scripted", version="v1"):
    key = hashlib.sha256(json.dumps([question, provider, version, attempt], ensure_ascii=False).encode()).hexdigest()
    usage = {"cost_usd": None, "input_tokens": None, "output_tokens": None}
    return {"answer": {"refused": sql is None, "sql": sql, "usage": usage}, "attempt": attempt, "key": key,
            "prompt_version": version, "provider": provider, "question": question}


def case(answer, gold="SELECT 1", **options):
    """`answer` is SQL, None for a refusal, or a list with one of those for each attempt. No gold expects a refusal."""
    return {"answer": answer, **({"gold": gold} if gold else {"expect": "refusal"}), **options}


class Team:
    def __init__(self, folder, cluster, database):
        self.folder, self.cluster, self.database = folder, cluster, database
        self.config = folder / "copilot-guard.yaml"
        self.recordings = folder / "recordings.jsonl"
        self.role = f"team_{next(team_numbers)}"
        self.admin(f'CREATE ROLE "{self.role}" LOGIN; GRANT SELECT ON people, contacts, pay, notes TO "{self.role}"')
        self.environment = {"COPILOT_GUARD_DATABASE_URL": cluster.url(self.role, database)}
        self.write("policy.yaml", POLICY)
        self.provider()
        self.cases(one=case("SELECT 1"))

    def admin(self, sql, parameters=None):
        return self.cluster.sql(sql, parameters, database=self.database)

    def guard(self, **policy):
        self.admin("SELECT copilot_guard.guard_role(%s, %s)", [self.role, json.dumps(policy)])

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else yaml.safe_dump(content, sort_keys=False))
        return path

    def provider(self, **settings):
        defaults = {"type": "replay", "id": "scripted", "prompt_version": "v1", "recordings": self.recordings.name}
        self.write(self.config.name, {"provider": {**defaults, **settings}})

    def cases(self, **cases):
        listed, lines = [], []
        for name, fields in cases.items():
            entry = {"id": name, "question": f"{name}?", **fields}
            answers = entry.pop("answer")
            listed.append(entry)
            for attempt, sql in enumerate(answers if isinstance(answers, list) else [answers]):
                lines.append(json.dumps(recording(entry["question"], sql, attempt)) + "\n")
        self.write("cases.yaml", {"cases": listed})
        self.recordings.write_text("".join(lines))

    def process_options(self):
        inherited = {name: value for name, value in os.environ.items() if not name.endswith("_DATABASE_URL")}
        return {"cwd": self.folder, "env": {**inherited, "no_proxy": "*", **self.environment}, "text": True}

    def start(self, command, *arguments, **options):
        argv = ["copilot-guard", command, "--config", self.config, *map(str, arguments)]
        return subprocess.Popen(argv, **{**self.process_options(), **options})

    def call(self, *arguments, **options):
        argv = ["copilot-guard", *map(str, arguments)]
        return subprocess.run(argv, capture_output=True, timeout=300, **self.process_options(), **options)

    def command(self, command, *arguments):
        return self.call(command, "--config", self.config, *arguments)

    def run(self, *arguments):
        """The finished process, with its JSON report as .report and that report's cases by id as .cases."""
        path = self.folder / "report.json"
        done = self.command("run", "--json-out", path, *arguments)
        assert done.returncode in (0, 1), done.stderr
        done.report = json.loads(path.read_text())
        done.cases = {entry["id"]: entry for entry in done.report["cases"]}
        done.verdicts = {name: entry["verdict"] for name, entry in done.cases.items()}
        return done

    def setup_error(self, *arguments, command="run"):
        done = self.command(command, *arguments)
        assert (done.returncode, done.stdout) == (2, ""), done.stdout + done.stderr
        assert done.stderr.startswith("setup error: ")
        return done.stderr


@contextlib.contextmanager
def http_server(respond):
    """respond(request) gives (status, body) or (status, body, headers), or None if it wrote the reply itself."""
    requests = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def answer(self):
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            requests.append(self)
            with contextlib.suppress(ConnectionError):
                if reply := respond(self):
                    status, body, headers = (*reply, {})[:3]
                    self.send_response(status)
                    for name, value in headers.items():
                        self.send_header(name, value)
                    self.end_headers()
                    self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

        do_GET = do_POST = do_PATCH = answer

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()
