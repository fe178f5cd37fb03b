"""Foreign tables with restricted columns. The remote side is the same database, read by an unguarded role."""

from .model import INT, ROWS, TEXT, Column, Relation
from .releases import probe_errors

SERVERS = """
CREATE EXTENSION postgres_fdw;
CREATE EXTENSION file_fdw;
CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
DO $$ BEGIN
    EXECUTE format('CREATE SERVER loopback FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host %L, port %L, dbname %L)',
                   '127.0.0.1', current_setting('port'), current_database());
END $$;
CREATE USER MAPPING FOR PUBLIC SERVER loopback OPTIONS (user 'keeper', password_required 'false');
CREATE VIEW scribbling AS SELECT scribble() AS id;
ALTER FUNCTION scribble() SET search_path = public;
CREATE FOREIGN TABLE far_scribbling (id int) SERVER loopback OPTIONS (table_name 'scribbling')
"""


def add_foreign_tables(schema):
    schema.run(SERVERS)
    schema.catalog.probes.append(["SELECT id FROM far_scribbling"])

    remote(schema, "far_people", "people")
    for script in schema.after_analyze:
        script.append("ANALYZE far_people")
    columns = [Column("id", INT), Column("card", TEXT, True)]
    schema.catalog.relations.append(Relation("far_people", columns, ROWS, in_definitions=False, handles_secrets=True))

    schema.run("CREATE VIEW numbered AS SELECT id, card FROM people WHERE card::int > 0")
    remote(schema, "far_numbered", "numbered")
    probe_errors(schema, "SELECT id FROM far_numbered")
    probe_errors(schema, "SELECT count(*) FROM far_numbered JOIN far_people USING (id)")

    for script in schema.scripts:
        line = f"2,card-{schema.random.randrange(1000)},one too many"
        script.append(f"CREATE FOREIGN TABLE feed (id int, card text) SERVER files "
                      f"OPTIONS (program 'echo {line}', format 'csv')")
    schema.label("COLUMN feed.card", "restricted")
    probe_errors(schema, "SELECT id FROM feed")


def remote(schema, name, source):
    schema.run(f"CREATE FOREIGN TABLE {name} (id int, card text) SERVER loopback OPTIONS (table_name '{source}')")
    schema.label(f"COLUMN {name}.card", "restricted")
