"""A second database on the clinic's server, whose columns have classes."""

import functools
import re

from rules.clinic import Clinic

CLASSES = {"contact": "pseudonym", "person": "pseudonym", "partial": "mask"}
POLICY = {"on_restricted": "hide", "classes": CLASSES, "queries_per_minute": None}
HIDDEN = "[restricted]"
REFUSED = "restricted_column"


def is_token(text):
    return bool(re.fullmatch(r"p_[a-z0-9]{20}", text or ""))


class Bank(Clinic):
    def __init__(self, clinic):
        super().__init__(clinic.cluster)
        self.sql = functools.partial(clinic.cluster.sql, database="bank")
        self.numbers = clinic.numbers

    def role(self, **policy):
        return super().role(**POLICY | policy)

    def connect(self, role, **options):
        return super().connect(role, database="bank", **options)

    def token(self, role, client=1, column="email", kind="contact"):
        """As the app would get it. The value itself stays out of the SQL, and so out of the log."""
        query = f"SELECT copilot_guard.pseudonym({column}, %s, %s) FROM clients WHERE id = %s"
        return self.sql(query, [kind, role, client])[0][0]

    def dry_run(self, sql, role):
        return self.sql("SELECT copilot_guard.check_query(%s, %s)", [sql, role])[0][0]

    def treatments(self, sql, role):
        return {entry["column"]: entry["treatment"] for entry in self.dry_run(sql, role)["masked"]}
