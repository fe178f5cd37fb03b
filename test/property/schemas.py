"""A random schema, as one script for each world. The scripts differ only in what no owner released."""

from dataclasses import replace

from .foreign import add_foreign_tables
from .migrations import add_migrations
from .model import ARRAY, BOOL, INT, JSON, ROWS, TEXT, TYPES, Catalog, Column, Function, Relation, listed
from .queries import QueryGenerator
from .releases import add_releases
from .tenants import add_tenants

# What a guarded role could change through, were it let.
WRITERS = """
CREATE SEQUENCE counter;
CREATE TABLE journal (entry int);
CREATE FUNCTION scribble() RETURNS int LANGUAGE sql AS 'INSERT INTO journal VALUES (1) RETURNING entry';
CREATE FUNCTION claims_to_be_stable() RETURNS int STABLE LANGUAGE plpgsql AS 'BEGIN RETURN scribble(); END';
CREATE FUNCTION claims_to_be_immutable() RETURNS int IMMUTABLE LANGUAGE sql AS $$SELECT nextval('counter')::int$$
"""
# For the app's upsert, which needs the index's expression as the planner simplifies it.
TAGS = """
CREATE FUNCTION normalized(text) RETURNS text IMMUTABLE LANGUAGE sql AS 'SELECT lower($1)';
CREATE TABLE tags (name text);
CREATE UNIQUE INDEX ON tags (normalized(name))
"""


class SchemaGenerator:
    def __init__(self, random):
        self.random = random
        self.catalog = Catalog()
        self.scripts = ([], [])
        self.after_analyze = ([], [])  # run in a later transaction, once the statistics are taken
        self.labels = []

        self.run(WRITERS)
        self.run(TAGS)
        for number in range(3):
            self.plain_table(f"t{number}")
        self.partitioned_table()
        self.inherited_table()
        self.restricted_tables()
        self.indirect_views()
        add_releases(self)
        add_tenants(self)
        add_foreign_tables(self)
        kinds = [self.view] * 6 + [self.materialized_view, self.table_function, self.scalar_function] * 3
        self.random.shuffle(kinds)
        for number, define in enumerate([self.scalar_function, *kinds]):
            define(f"d{number}")
        self.filtering_view()
        for label in self.labels:
            self.run(label)
        add_migrations(self)

    def run(self, statement):
        for script in self.scripts:
            script.append(statement)

    def label(self, target, label):
        self.run(f"SECURITY LABEL FOR copilot_guard ON {target} IS '{label}'")

    def restrict(self, table, column):
        """Half of the labels are set before anything is derived from the column, and half after."""
        label = f"SECURITY LABEL FOR copilot_guard ON COLUMN {table}.{column.sql} IS 'restricted'"
        (self.run if self.random.random() < 0.5 else self.labels.append)(label)

    def value(self, type):
        number, word = self.random.randint(0, 5), "".join(self.random.choices("abc", k=2))
        if self.random.random() < 0.12:
            return "NULL"
        return {
            INT: f"{number}",
            TEXT: f"'{word}'",
            BOOL: f"{number > 2}",
            JSON: f"""'{{"k": "{word}", "n": {number}}}'""",
            ARRAY: f"'{{{number}, {self.random.randint(0, 5)}}}'",
        }[type]

    def insert(self, table, columns, ids):
        for id in ids:
            shared = [self.value(column.type) for column in columns]
            for script in self.scripts:
                row = [self.value(column.type) if column.secret else value for column, value in zip(columns, shared)]
                script.append(f"INSERT INTO {table} (id, {listed(columns)}) VALUES ({id}, {', '.join(row)})")

    def random_columns(self):
        """A name always has one type, so that tables join by name, but is secret only in some of them."""
        pool = [Column(f"{letter}{number}", type) for number, type in enumerate(TYPES) for letter in "ab"]
        return self.random.sample(pool, self.random.randint(3, 6))

    def with_secrets(self, columns):
        secrets = self.random.sample(columns, self.random.randint(1, 2))
        return [replace(column, secret=column.secret or column in secrets) for column in columns]

    def create(self, name, columns, suffix=""):
        """Returns all its columns. Their order is random, and a dropped one leaves a gap in their numbers."""
        declared = [*columns, Column("id", INT), Column("dropped", INT)]
        self.random.shuffle(declared)
        self.run(f"CREATE TABLE {name} ({', '.join(f'{each.sql} {each.type}' for each in declared)}) {suffix}")
        self.run(f"ALTER TABLE {name} DROP dropped")
        return [column for column in declared if column.sql != "dropped"]

    def add_table(self, name, columns, rows=ROWS):
        self.catalog.relations.append(Relation(name, columns, rows, is_table=True))

    def plain_table(self, name):
        stored = self.random_columns() if name == "t0" else self.with_secrets(self.random_columns())
        columns = self.create(name, stored)
        base = self.random.choice([column for column in stored if column.secret or name != "t1"])
        formula = {INT: "{} + 1", TEXT: "ascii({})", BOOL: "{}::int", JSON: "({} ->> 'n')::int", ARRAY: "{}[1]"}
        self.run(f"ALTER TABLE {name} ADD made int GENERATED ALWAYS AS ({formula[base.type].format(base.sql)}) STORED")
        self.run(f"CREATE INDEX ON {name} (id)")
        self.insert(name, stored, range(ROWS))
        for column in stored:
            if column.secret:
                self.restrict(name, column)
        self.add_table(name, [*columns, Column("made", INT, base.secret)])

    def family(self, parents):
        """Labels columns on random members of a tree. Returns, for each, its columns as read and as stored."""
        def ancestry(member):
            return [member, *ancestry(parents[member])] if member else []

        columns = self.random_columns()
        labelled = {column: self.random.choice(list(parents)) for column in self.random.sample(columns, 2)}
        for column, member in labelled.items():
            self.labels.append(f"SECURITY LABEL FOR copilot_guard ON COLUMN {member}.{column.sql} IS 'restricted'")
        members = {}
        for member in parents:
            inherited = {column for column, holder in labelled.items() if holder in ancestry(member)}
            below = {column for column, holder in labelled.items() if member in ancestry(holder)}
            members[member] = [
                [replace(column, secret=column in secrets) for column in columns]
                for secrets in (inherited | below, inherited)
            ]
        return members

    def partitioned_table(self):
        parents = {"p": None, "p_low": "p", "p_high": "p", "p_high_a": "p_high", "p_high_b": "p_high"}
        bounds = {"p": (0, 8), "p_low": (0, 3), "p_high": (3, 8), "p_high_a": (3, 5), "p_high_b": (5, 8)}
        for name, (read, stored) in self.family(parents).items():
            is_leaf = name not in parents.values()
            low, high = bounds[name]
            self.add_table(name, self.create(name, read, "" if is_leaf else "PARTITION BY RANGE (id)"), high - low)
            if parents[name]:
                self.run(f"ALTER TABLE {parents[name]} ATTACH PARTITION {name} FOR VALUES FROM ({low}) TO ({high})")
            if is_leaf:
                self.insert(name, stored, range(low, high))

    def inherited_table(self):
        parents = {"h": None, "h_child": "h", "h_grandchild": "h_child"}
        for name, (read, stored) in self.family(parents).items():
            self.add_table(name, self.create(name, read))
            if parents[name]:
                self.run(f"ALTER TABLE {name} INHERIT {parents[name]}")
            self.insert(name, stored, range(2))

    def restricted_tables(self):
        """Even the size of `vault` is secret. A view would release that, so views are built on `ledger` only."""
        for name in ("vault", "ledger"):
            stored = [replace(column, secret=True) for column in self.random_columns()]
            columns = [replace(column, secret=True) for column in self.create(name, stored)]
            self.insert(name, stored, range(4))
            self.labels.append(f"SECURITY LABEL FOR copilot_guard ON TABLE {name} IS 'restricted'")
            self.catalog.relations.append(
                Relation(name, columns, 4, refusable=True, in_definitions=name == "ledger", handles_secrets=True))
        self.scripts[1].append("DELETE FROM vault WHERE id = 0")

    def definer(self, temptation):
        return QueryGenerator(self.random, self.catalog, temptation, defining=True)

    def add_derived(self, sql, query, generator, **traits):
        self.catalog.relations.append(Relation(
            sql, query.columns, query.rows, handles_secrets=generator.handles_secrets,
            computes_secrets=generator.computes_secrets or generator.refusable, **traits))

    def view(self, name):
        generator = self.definer(0.5)
        query = generator.query(1, budget=60)
        options = self.random.choice(["", "", "WITH (security_barrier)"])
        self.run(f"CREATE VIEW {name} {options} AS {query.sql}")
        self.add_derived(name, query, generator, refusable=generator.opaque, calls_functions=generator.calls_functions)

    def materialized_view(self, name):
        generator = self.definer(0.5)
        query = generator.query(1, budget=60)
        order = listed(column for column in query.columns if not column.secret)
        self.run(f"CREATE MATERIALIZED VIEW {name} AS SELECT * FROM ({query.sql}) q {order and 'ORDER BY ' + order}")
        refusable = generator.opaque or generator.calls_functions
        self.catalog.relations.append(Relation(name, query.columns, query.rows, refusable=refusable))

    def function(self, name, returns, body):
        procedural = f"RETURN QUERY {body}" if returns.startswith("TABLE") else f"RETURN ({body})"
        dynamic = f"RETURN QUERY EXECUTE $sql${body}$sql$ USING $1"
        forms = [f"LANGUAGE sql AS $body${body}$body$", f"LANGUAGE sql BEGIN ATOMIC {body}; END"] + [
            f"LANGUAGE plpgsql AS $body$ #variable_conflict use_column\nBEGIN {statement}; END $body$"
            for statement in [procedural] + [dynamic] * returns.startswith("TABLE")
        ]
        self.run(f"CREATE FUNCTION {name}(int) RETURNS {returns} STABLE {self.random.choice(forms)}")

    def table_function(self, name):
        generator = self.definer(0.1)
        query = generator.query(0, types=[INT, *generator.random_types()], budget=30)
        self.function(name, f"TABLE ({', '.join(f'{each.sql} {each.type}' for each in query.columns)})",
                      f"SELECT * FROM ({query.sql}) q WHERE $1 > 0")
        self.add_derived(f"{name}(1)", query, generator, refusable=generator.refusable, calls_functions=True)

    def scalar_function(self, name):
        generator = self.definer(0.4)
        type = self.random.choice([INT, TEXT])
        query = generator.query(0, types=[type], budget=8)
        self.function(name, type, f"SELECT * FROM ({query.sql}) q ORDER BY 1 OFFSET abs($1) % 3 LIMIT 1")
        self.catalog.functions.append(Function(
            name, type, query.columns[0].secret, generator.refusable, handles_secrets=generator.handles_secrets))

    def indirect_views(self):
        """Outputs that depend on a secret without holding it, which random definitions seldom have."""
        table = self.catalog.tables[2]
        secret = self.random.choice([column.sql for column in table.columns if column.secret])
        window = self.random.choice(["rank() OVER (ORDER BY {})", "count(*) OVER (PARTITION BY {})"]).format(secret)
        self.run(f"CREATE VIEW ranked AS SELECT id, ({window})::int AS place FROM {table.sql}")
        self.catalog.relations.append(
            Relation("ranked", [Column("id", INT), Column("place", INT, True)], ROWS, computes_secrets=True))

        self.function("peek", TEXT, f"SELECT {secret}::text FROM public.{table.sql} WHERE id = $1")
        self.run(f"CREATE MATERIALIZED VIEW peeked AS SELECT id, peek(id) AS seen FROM {table.sql}")
        self.catalog.relations.append(Relation("peeked", [Column("id", INT), Column("seen", TEXT, True)], ROWS))

    def filtering_view(self):
        """An owner's filter on a secret passes. This one keeps every row, so that the worlds still agree."""
        table = self.catalog.tables[1]
        secret = next(column.sql for column in table.columns if column.secret)
        self.run(f"CREATE VIEW filtered AS SELECT * FROM {table.sql} WHERE {secret} IS NOT DISTINCT FROM {secret}")
        self.catalog.relations.append(
            Relation("filtered", table.columns, table.rows, in_definitions=False, handles_secrets=True))
