"""What restricts one partition or child binds its parents, also in a session that has read them already."""

import pytest

from rules.clinic import OK, outcome

pytestmark = pytest.mark.usefixtures("annex")

ANNEX = "SELECT"
TABLES = """
CREATE TABLE root (id int, a text, b text) PARTITION BY RANGE (id);
CREATE TABLE branch PARTITION OF root FOR VALUES FROM (0) TO (10) PARTITION BY RANGE (id);
CREATE TABLE leaf PARTITION OF branch FOR VALUES FROM (0) TO (5);
CREATE TABLE sibling PARTITION OF root FOR VALUES FROM (10) TO (20);
CREATE TABLE loose (b text, a text, id int);
CREATE TABLE loose_branch (LIKE root) PARTITION BY RANGE (id);
CREATE TABLE loose_leaf PARTITION OF loose_branch DEFAULT;
CREATE VIEW over_root AS TABLE root;
CREATE TABLE elder (id int, a text, b text);
CREATE TABLE child () INHERITS (elder);
CREATE TABLE grandchild () INHERITS (child);
CREATE TABLE other (a text);
CREATE SCHEMA vault;
SECURITY LABEL FOR copilot_guard ON SCHEMA vault IS 'restricted';
CREATE SCHEMA attic;
SELECT copilot_guard.restrict_column(t, 'a') FROM unnest('{loose,loose_leaf,other}'::regclass[]) t;
"""
COLUMN, RELATION = "restricted_column", "restricted_relation"


def label(target, text="'restricted'"):
    return f"SECURITY LABEL FOR copilot_guard ON {target} IS {text}"


@pytest.fixture
def tables(clinic):
    clinic.sql(TABLES)
    yield
    clinic.sql("DROP SCHEMA IF EXISTS partitions, vault, attic, cellar CASCADE; CREATE SCHEMA partitions")
    clinic.forget_names()


@pytest.fixture(scope="module")
def role(clinic):
    return clinic.role(queries_per_minute=None, deny_relations=["partitions.shunned", "cellar.leaf"])


@pytest.mark.parametrize("table, change, expected, undo", [
    ("root", label("COLUMN leaf.a"), COLUMN, label("COLUMN leaf.a", "NULL")),
    ("over_root", label("COLUMN branch.a"), COLUMN, label("COLUMN branch.a", "NULL")),
    ("leaf", label("COLUMN root.a"), COLUMN, label("COLUMN root.a", "NULL")),
    ("root", label("TABLE leaf"), RELATION, "DROP TABLE leaf"),
    ("root", "ALTER TABLE leaf SET SCHEMA vault", RELATION, "DROP TABLE vault.leaf"),
    ("root", f"ALTER TABLE leaf SET SCHEMA attic; {label('SCHEMA attic')}", RELATION, label("SCHEMA attic", "NULL")),
    ("root", "CREATE TABLE vault.late PARTITION OF branch DEFAULT", RELATION, "DROP TABLE vault.late"),
    ("root", "ALTER TABLE leaf RENAME TO shunned", RELATION, "ALTER TABLE shunned RENAME TO leaf"),
    ("root", "CREATE TABLE shunned PARTITION OF branch DEFAULT", RELATION, "DROP TABLE shunned"),
    ("root", "ALTER TABLE leaf SET SCHEMA attic; ALTER SCHEMA attic RENAME TO cellar", RELATION,
     "ALTER SCHEMA cellar RENAME TO attic"),
    ("root", "ALTER TABLE branch ATTACH PARTITION loose DEFAULT", COLUMN, "ALTER TABLE branch DETACH PARTITION loose"),
    ("over_root", "ALTER TABLE branch ATTACH PARTITION loose_branch DEFAULT", COLUMN, "DROP TABLE loose_leaf"),
    ("elder", "ALTER TABLE loose INHERIT grandchild", COLUMN, "ALTER TABLE loose NO INHERIT grandchild"),
    ("elder", "ALTER TABLE grandchild INHERIT other", COLUMN, "DROP TABLE grandchild"),
    ("elder", "CREATE TABLE late () INHERITS (child, other)", COLUMN, "DROP TABLE late"),
    ("elder", "ALTER TABLE elder INHERIT other", COLUMN, label("COLUMN other.a", "NULL")),
    ("grandchild", "ALTER TABLE elder INHERIT other", COLUMN, label("COLUMN other.a", "NULL")),
])
def test_a_change_reaches_an_open_session(clinic, tables, role, table, change, expected, undo):
    with clinic.connect(role) as guarded:
        guarded.execute(f"PREPARE p AS SELECT a FROM {table}")

        def outcomes():
            return [outcome(guarded, sql) for sql in ("EXECUTE p", f"SELECT a FROM {table}")]

        assert outcomes() == [OK] * 2
        for step in change.split("; "):
            assert outcome(guarded, f"SELECT a FROM {table}") == OK
            clinic.sql(step)
        assert outcomes() == [expected] * 2
        assert outcome(guarded, f"SELECT b FROM {table}") == (OK if expected == COLUMN else expected)
        assert outcome(guarded, "SELECT b FROM sibling") == OK
        clinic.sql(undo)
        assert outcomes() == [OK] * 2


def test_a_label_on_a_partition_leaves_its_siblings_open(clinic, tables, guarded):
    clinic.sql(label("COLUMN leaf.a"))
    assert outcome(guarded, "SELECT a FROM sibling") == OK
    assert outcome(guarded, "SELECT a FROM branch") == outcome(guarded, "TABLE root") == COLUMN


def test_a_childs_own_generated_column_binds_the_parent(clinic, tables, guarded):
    # From 16 on the parent's column must be generated too, and before that it must not be.
    generated = "GENERATED ALWAYS AS ('') STORED" if clinic.version >= 16 else ""
    clinic.sql(f"CREATE TABLE sums (a text, b text {generated}); {label('COLUMN sums.a')}")
    clinic.sql("CREATE TABLE early () INHERITS (sums)")
    assert outcome(guarded, "SELECT b FROM sums") == OK
    clinic.sql("CREATE TABLE late (b text GENERATED ALWAYS AS (upper(a)) STORED) INHERITS (early)")
    assert outcome(guarded, "SELECT b FROM sums") == COLUMN
