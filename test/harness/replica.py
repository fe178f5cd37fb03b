"""A stock server as the source, with a user that is no superuser, and a guarded server as the target."""

import contextlib
import itertools
import json
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import psycopg
import pytest

from harness.cluster import Cluster, running_cluster, server_bindir, wait_until

PASSWORD = "s3cr3t-of-the-source"
POLICY = """
roles:
  llm: {}
columns:
  public.customers.email: restricted
"""
SHOP = """
CREATE TABLE customers (id int PRIMARY KEY, name text NOT NULL, email text UNIQUE);
CREATE TABLE orders (id serial PRIMARY KEY, customer_id int REFERENCES customers, total numeric CHECK (total >= 0));
INSERT INTO customers SELECT n, 'Customer ' || n, 'c' || n || '@example.com' FROM generate_series(1, 20) n;
INSERT INTO orders (customer_id, total) SELECT 1 + n % 20, n FROM generate_series(1, 100) n;
"""
RELATIONS = """SELECT c.oid::regclass::text FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
               WHERE relkind IN ('r', 'p', 'v', 'm') AND nspname !~ '^(pg_|information_schema|copilot_guard)'"""
numbers = itertools.count()


@contextlib.contextmanager
def running_servers(source_bindir: Path | None = None, target_bindir: Path | None = None,
                    **settings: object) -> Iterator[tuple[Cluster, Cluster]]:
    """The target logs every statement, so that a test can look for the password there."""
    target_settings = {"wal_retrieve_retry_interval": "100ms", "log_statement": "all", **settings}
    with (running_cluster(source_bindir, shared_preload_libraries="", wal_level="logical") as source,
          running_cluster(target_bindir, **target_settings) as target):
        source.sql(f"CREATE ROLE app LOGIN REPLICATION PASSWORD '{PASSWORD}'")
        rules = source.data / "pg_hba.conf"
        rules.write_text("host all app 127.0.0.1/32 scram-sha-256\n" + rules.read_text())
        source.sql("SELECT pg_reload_conf()")
        target.sql("CREATE EXTENSION copilot_guard", database="template1")
        target.sql("CREATE ROLE llm LOGIN IN ROLE pg_read_all_data")
        yield source, target
        assert "terminated by signal" not in target.log()
        assert PASSWORD not in target.log()


class Pair:
    """A database on each server, and the command that joins them."""

    def __init__(self, source: Cluster, target: Cluster, folder: Path) -> None:
        self.source, self.target = source, target
        self.name = f"shop_{next(numbers)}"
        source.sql(f"CREATE DATABASE {self.name} OWNER app")
        target.sql(f"CREATE DATABASE {self.name}")
        target.sql("SELECT copilot_guard.unguard_role('llm')", database=self.name)
        self.policy = folder / "guard.yaml"
        self.policy.write_text(POLICY)
        self.program = shutil.which("copilot-guard")
        self.url = source.url("app", self.name)
        self.environment = {**os.environ, "PGPASSWORD": PASSWORD,
                            "COPILOT_GUARD_DATABASE_URL": target.url(database=self.name)}

    def start(self, command: str, *options: str) -> subprocess.Popen[str]:
        policy = ["--policy", str(self.policy)] if command in ("create", "sync") else []
        return subprocess.Popen([str(self.program), "replica", command, "--source", self.url, *policy, *options],
                                env=self.environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)

    def run(self, command: str, *options: str, code: int = 0) -> str:
        with self.start(command, *options) as process:
            try:
                output = process.communicate(timeout=300)[0]
            finally:
                process.kill()
        assert process.returncode == code, output + "".join(re.findall("ERROR.*\n", self.target.log())[-3:])
        assert PASSWORD not in output
        return output

    def status(self, *options: str, code: int = 0) -> Any:
        return json.loads(self.run("status", "--json", *options, code=code))

    def connect(self, **options: object) -> psycopg.Connection[Any]:
        connection: psycopg.Connection[Any] = self.source.connect("app", self.name, password=PASSWORD, **options)
        return connection

    def write(self, *transactions: str) -> None:
        with self.connect() as connection:
            for transaction in transactions:
                connection.execute(transaction)

    def there(self, query: str) -> Any:
        return self.source.sql(query, database=self.name)

    def here(self, query: str, user: str = "postgres") -> Any:
        return self.target.sql(query, user=user, database=self.name)

    def refuses(self, query: str) -> bool:
        try:
            self.here(query, "llm")
        except psycopg.errors.InsufficientPrivilege as error:
            return "copilot_guard[restricted_" in str(error)
        return False

    def subscription(self, change: str) -> None:
        (name,), = self.here("SELECT subname FROM pg_stat_subscription s JOIN pg_subscription USING (subname) "
                             "JOIN pg_database d ON d.oid = subdbid WHERE datname = current_database() LIMIT 1")
        self.here(f"ALTER SUBSCRIPTION {name} {change}")

    def pause(self) -> None:
        """What is written from here on waits in the slot."""
        self.subscription("DISABLE")
        wait_until(lambda: not self.there("SELECT 1 FROM pg_replication_slots WHERE active"))

    def settle(self) -> None:
        """Waits until the target has applied all that was written, or has failed on it."""
        (lsn,), = self.there("SELECT pg_current_wal_flush_lsn()")
        seen = len(self.target.log())
        wait_until(lambda: "ERROR" in self.target.log()[seen:]
                   or self.here(f"SELECT 1 FROM pg_stat_subscription WHERE latest_end_lsn >= '{lsn}'"))

    def leftovers(self) -> list[str]:
        return [name for name, in self.there(
            "SELECT slot_name FROM pg_replication_slots UNION ALL SELECT pubname FROM pg_publication")]

    def assert_same(self, *but: str) -> None:
        """Once the target is up to date, it has the source's relations, columns and rows."""
        assert self.status()["drift"] == []
        names = sorted(name for name, in self.there(RELATIONS) if name not in but)
        assert sorted(name for name, in self.here(RELATIONS) if name not in but) == names
        for name in names:
            query = f"SELECT to_json(t)::text FROM {name} t ORDER BY 1"
            assert self.here(query) == self.there(query), name

    def close(self) -> None:
        with self.start("drop") as process:
            process.communicate()
        for server in (self.source, self.target):
            server.sql(f"DROP DATABASE {self.name} WITH (FORCE)")


@pytest.fixture(scope="module")
def servers() -> Iterator[tuple[Cluster, Cluster]]:
    """SOURCE_PG_CONFIG may name a server of another version."""
    with running_servers(server_bindir(os.environ.get("SOURCE_PG_CONFIG"))) as both:
        yield both


@pytest.fixture
def pair(servers: tuple[Cluster, Cluster], tmp_path: Path) -> Iterator[Pair]:
    """The source has the shop, and the target nothing."""
    with contextlib.closing(Pair(*servers, tmp_path)) as made:
        made.write(SHOP)
        yield made


@pytest.fixture
def replica(pair: Pair) -> Pair:
    pair.run("create")
    return pair
