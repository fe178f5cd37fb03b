"""Tables that go through random migrations. Each is labelled once, before them, and its secrets stay where they are."""

from dataclasses import replace

from .model import INT, ROWS, Column, Relation, listed

STEPS = 4


class History:
    """Each step leaves a plain table of this name with the same columns and rows, and perhaps others beside it."""

    def __init__(self, schema, name):
        self.schema, self.random, self.run, self.name = schema, schema.random, schema.run, name
        stored = schema.with_secrets(schema.random_columns())
        self.columns = schema.create(name, stored)
        schema.insert(name, stored, range(ROWS))
        for column in stored:
            if column.secret:
                schema.label(f"COLUMN {name}.{column.sql}", "restricted")

    def keep(self, name, columns=None):
        self.schema.catalog.relations.append(Relation(name, list(columns or self.columns), ROWS))

    def secret(self):
        return self.random.choice([column for column in self.columns if column.secret])

    def swap_in_a_copy(self, spare):
        self.run(f"CREATE TABLE fresh AS TABLE {self.name}")
        self.run(f"ALTER TABLE {self.name} RENAME TO {spare}; ALTER TABLE fresh RENAME TO {self.name}")
        self.keep(spare)

    def drop_and_load(self, spare):
        self.run(f"CREATE TEMP TABLE {spare} AS TABLE {self.name}; DROP TABLE {self.name} CASCADE")
        self.random.shuffle(self.columns)
        self.run(f"SELECT {listed(self.columns)} INTO {self.name} FROM {spare}; DROP TABLE {spare}")

    def move_in_from_a_schema(self, spare):
        self.run(f"CREATE SCHEMA {spare}; CREATE TABLE {spare}.{self.name} AS TABLE {self.name}")
        self.run(f"DROP TABLE {self.name}; ALTER TABLE {spare}.{self.name} SET SCHEMA public")

    def replace_a_column(self, spare):
        column = self.random.choice(self.columns)
        self.run(f"ALTER TABLE {self.name} ADD {spare} {column.type}; UPDATE {self.name} SET {spare} = {column.sql}")
        self.run(f"ALTER TABLE {self.name} DROP {column.sql}; ALTER TABLE {self.name} RENAME {spare} TO {column.sql}")
        self.columns.remove(column)
        self.columns.append(column)

    def disinherit_a_child(self, spare):
        self.run(f"CREATE TABLE {spare} () INHERITS ({self.name}); INSERT INTO {spare} TABLE ONLY {self.name}")
        self.run(f"ALTER TABLE {spare} NO INHERIT {self.name}")
        self.keep(spare)

    def partition_and_detach(self, spare):
        self.run(f"ALTER TABLE {self.name} RENAME TO fresh")
        self.run(f"CREATE TABLE {self.name} (LIKE fresh) PARTITION BY LIST (id)")
        self.run(f"CREATE TABLE {spare} PARTITION OF {self.name} DEFAULT; INSERT INTO {self.name} TABLE fresh")
        self.run(f"ALTER TABLE {self.name} DETACH PARTITION {spare}; DROP TABLE {self.name}")
        self.run(f"ALTER TABLE fresh RENAME TO {self.name}")
        self.keep(spare)

    def drop_an_expression(self, spare):
        source = self.random.choice(self.columns)
        self.run(f"ALTER TABLE {self.name} ADD {spare} {source.type} GENERATED ALWAYS AS ({source.sql}) STORED")
        self.run(f"ALTER TABLE {self.name} ALTER {spare} DROP EXPRESSION")
        self.columns.append(replace(source, sql=spare))

    def redefine_beneath_a_materialized_view(self, spare):
        secret, refreshed = self.secret(), self.random.random() < 0.3
        self.run(f"CREATE VIEW {spare}_source AS SELECT id, {secret.sql} FROM {self.name}")
        self.run(f"CREATE MATERIALIZED VIEW {spare} AS TABLE {spare}_source")
        self.run(f"CREATE OR REPLACE VIEW {spare}_source AS SELECT 1 AS id, NULL::{secret.type} AS {secret.sql}")
        if refreshed:
            self.run(f"REFRESH MATERIALIZED VIEW {spare}")
        self.keep(spare, [Column("id", INT), replace(secret, secret=not refreshed)])


MIGRATIONS = [History.swap_in_a_copy, History.drop_and_load, History.move_in_from_a_schema, History.replace_a_column,
              History.disinherit_a_child, History.partition_and_detach, History.drop_an_expression,
              History.redefine_beneath_a_materialized_view]


def add_migrations(schema):
    history = History(schema, "migrated")
    for number, migrate in enumerate(schema.random.sample(MIGRATIONS, STEPS)):
        migrate(history, f"migrated_{number}")
    history.keep(history.name)
