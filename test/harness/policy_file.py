"""A database of its own for tests of the policy commands. They see every guarded role, so it needs its own server."""

import itertools
import json
import os
import subprocess

import yaml

numbers = itertools.count()

SHOP = """
CREATE EXTENSION copilot_guard;
CREATE SCHEMA hr;
CREATE TABLE customers (id int, name text, email text, city text,
                        mail_key text GENERATED ALWAYS AS (lower(email)) STORED);
CREATE TABLE orders (id int, total numeric);
CREATE TABLE hr.wages (id int, amount int);
INSERT INTO customers VALUES (1, 'Ada', 'ada@example.test', 'Lyon');
CREATE VIEW contacts AS SELECT id, email AS address FROM customers;
CREATE VIEW newsletter AS SELECT upper(address) AS recipient FROM contacts;
CREATE FUNCTION twice(n int) RETURNS int LANGUAGE sql IMMUTABLE RETURN 2 * n;
"""


def policy_command(url, *arguments):
    return subprocess.run(["copilot-guard", "policy", *map(str, arguments)], text=True, capture_output=True,
                          env={**os.environ, "COPILOT_GUARD_DATABASE_URL": url}, timeout=300)


class Site:
    def __init__(self, cluster, folder, schema=SHOP, options=""):
        self.cluster, self.file = cluster, folder / "guard.yaml"
        self.database = f"site_{next(numbers)}"
        self.user = "postgres"
        cluster.sql(f"CREATE DATABASE {self.database} {options}")
        self.sql(schema)

    def sql(self, query, parameters=None, user="postgres"):
        return self.cluster.sql(query, parameters, user=user, database=self.database)

    def policy(self, *arguments):
        return policy_command(self.cluster.url(self.user, self.database), *arguments)

    def export(self, *arguments):
        done = self.policy("export", *arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def write(self, content):
        self.file.write_text(content if isinstance(content, str) else yaml.safe_dump(content))
        return self.file

    def plan(self, content, *arguments):
        done = self.policy("plan", self.write(content), "--json", "--allow-unknown-names", *arguments)
        assert done.returncode in (0, 1), done.stderr
        plan = json.loads(done.stdout)
        assert done.returncode == bool(plan["differences"] or plan["unreviewed"])
        return plan

    def apply(self, content):
        done = self.policy("apply", self.write(content), "--allow-loosening", "--allow-unknown-names")
        assert done.returncode == 0, done.stderr

    def labels(self):
        return self.sql("""SELECT object, CASE WHEN label LIKE '{%' THEN label::jsonb::text ELSE label END
                           FROM copilot_guard.labels ORDER BY 1, 2""")

    def unguard_all(self):
        self.sql("SELECT copilot_guard.unguard_role(role) FROM copilot_guard.guarded_roles")
