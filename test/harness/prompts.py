"""A small world for the tests of the prompts."""

import itertools
import re

numbers = itertools.count()


class World:
    """A guarded role with a schema of its own, in which it may select everything."""

    def __init__(self, cluster, database):
        self.cluster, self.database = cluster, database
        self.role = f"prompt_{next(numbers)}"
        self.admin = cluster.connect(database=database, options=f"-c search_path={self.role},copilot_guard")
        self.sql("""CREATE ROLE llm LOGIN; SELECT guard_role('llm'); CREATE SCHEMA llm;
                    ALTER ROLE llm SET search_path = llm, copilot_guard; GRANT USAGE ON SCHEMA llm TO llm;
                    ALTER DEFAULT PRIVILEGES IN SCHEMA llm GRANT SELECT ON TABLES TO llm""")

    def sql(self, script):
        return self.admin.execute(script.replace("llm", self.role))

    def as_role(self, query):
        return self.cluster.sql(query, user=self.role, database=self.database)

    def prompt(self, relations="NULL"):
        """The role's own prompt, which must also be the one that an administrator gets for it."""
        own = self.as_role(f"SELECT schema_prompt(relations => {relations})")[0][0]
        assert self.sql(f"SELECT schema_prompt('llm', {relations})").fetchone()[0] == own
        return own.replace(self.role + ".", "")

    def relations(self, relations="NULL"):
        return re.findall(r"^CREATE [A-Z ]+ (\w+)", self.prompt(relations), re.MULTILINE)
