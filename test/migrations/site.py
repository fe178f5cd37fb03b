"""A database whose owner is no superuser, with a guarded reader that stays connected through each migration."""

import contextlib

from harness.shop import refusing_rule

CONTACT = '{"class": "contact"}'
PARTIAL = '{"mask": "left(VALUE, 2) || \'\\"é\'", "class": "partial", "mask_use": "any"}'
PAY = '{"class": "pay"}'
SCHEMA = """
    CREATE TABLE people AS SELECT 1 AS id, 'Ann' AS name, 'ann@example.org' AS email;
    SECURITY LABEL FOR copilot_guard ON COLUMN people.email IS 'restricted'
"""


def create_roles(cluster):
    cluster.sql("""
        CREATE ROLE migrator LOGIN;
        CREATE ROLE onlooker LOGIN IN ROLE pg_read_all_data;
        SELECT copilot_guard.guard_role('onlooker', '{"queries_per_minute": null, "classes":
            {"contact": "pseudonym", "partial": "mask", "pay": "open"}}')
    """, database="template1")


def label(target, text="restricted"):
    return f"SECURITY LABEL FOR copilot_guard ON {target} IS {'NULL' if text is None else f'$label${text}$label$'};"


class Site(contextlib.ExitStack):
    def __init__(self, cluster, database):
        super().__init__()
        self.cluster, self.database = cluster, database
        cluster.sql(f"CREATE DATABASE {database} OWNER migrator")
        self.admin, self.owner, self.model = (self.connect(user) for user in ("postgres", "migrator", "onlooker"))
        self.admin.execute("CREATE EXTENSION IF NOT EXISTS copilot_guard; ALTER SCHEMA public OWNER TO migrator")
        self.version = self.admin.info.server_version // 10000

    def connect(self, user):
        return self.enter_context(self.cluster.connect(user, self.database, prepare_threshold=None))

    def reset(self):
        self.owner.execute("ROLLBACK")
        self.owner.execute("DISCARD ALL")
        self.admin.execute("""
            RESET ALL; DROP OWNED BY migrator CASCADE; DELETE FROM copilot_guard._remembered;
            CREATE SCHEMA public AUTHORIZATION migrator
        """)
        self.migrate(SCHEMA)

    def migrate(self, *transactions):
        for transaction in transactions:
            self.owner.execute(transaction)

    def rule(self, query):
        return refusing_rule(self.model, query)

    def value(self, query):
        return self.model.execute(query).fetchone()[0]

    def labels(self):
        return dict(self.admin.execute("SELECT object, label FROM copilot_guard.labels WHERE object_type <> 'role'"))

    def remembered(self):
        return dict(self.admin.execute("SELECT name, label FROM copilot_guard.remembered_names"))
