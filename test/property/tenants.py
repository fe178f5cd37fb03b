"""Tables under row security. The app pins tenant 1, and the worlds differ in the rows of tenant 2."""

from .model import INT, ROWS, TEXT, Column, Relation

PINNED = "nullif(current_setting('app.tenant', true), '')::int"
HELPERS = f"""
CREATE FUNCTION is_mine(int) RETURNS boolean STABLE LANGUAGE sql AS $$ SELECT $1 = {PINNED} $$;
CREATE FUNCTION my_tenant() RETURNS int STABLE LANGUAGE plpgsql AS $$ BEGIN RETURN {PINNED}; END $$;
CREATE FUNCTION my_tenants() RETURNS SETOF int STABLE SECURITY DEFINER LANGUAGE sql AS $$ SELECT {PINNED} $$
"""
POLICIES = [f"tenant = {PINNED}", "is_mine(tenant)", "tenant = my_tenant()", "tenant IN (SELECT my_tenants())"]
COUNTED = "(ANALYZE, COSTS off, TIMING off, SUMMARY off, BUFFERS off)"


def add_tenants(schema):
    schema.run(HELPERS)
    documents(schema)
    crowded(schema)


def secured_table(schema, name):
    schema.run(f"CREATE TABLE {name} (id int, tenant int, a0 int, a1 text)")
    schema.run(f"ALTER TABLE {name} ENABLE ROW LEVEL SECURITY")
    schema.run(f"CREATE POLICY by_tenant ON {name} USING ({schema.random.choice(POLICIES)})")
    schema.insert(name, [Column("a0", INT), Column("a1", TEXT)], range(ROWS))
    schema.run(f"UPDATE {name} SET tenant = 1")


def add_other_tenant(schema, name, scripts, most):
    for script in scripts:
        rows = (f"({id}, 2, {schema.value(INT)}, {schema.value(TEXT)})" for id in range(schema.random.randint(1, most)))
        script.append(f"INSERT INTO {name} VALUES {', '.join(rows)}")


def documents(schema):
    """The statistics miss the other tenant, so that any query has the same plan in both worlds."""
    secured_table(schema, "documents")
    add_other_tenant(schema, "documents", schema.after_analyze, 9)
    # Row security applies to a view as it does to the view's owner.
    schema.run("CREATE VIEW document_list AS SELECT * FROM documents; ALTER VIEW document_list OWNER TO keeper")
    schema.run("CREATE FUNCTION all_documents(int) RETURNS SETOF documents STABLE LANGUAGE sql "
               "AS 'SELECT * FROM documents'")
    columns = [Column("id", INT), Column("tenant", INT), Column("a0", INT), Column("a1", TEXT)]
    for name in ("documents", "document_list", "all_documents(1)"):
        schema.catalog.relations.append(Relation(name, columns, ROWS, in_definitions=False))
        schema.catalog.probes.append([f"EXPLAIN {COUNTED} SELECT id FROM {name} WHERE a0 = 2"])
    schema.catalog.probes.append(
        ["PREPARE counted AS SELECT id FROM documents", f"EXPLAIN {COUNTED} EXECUTE counted"])


def crowded(schema):
    """Here the statistics differ too."""
    secured_table(schema, "crowded")
    add_other_tenant(schema, "crowded", schema.scripts, 300)
    schema.catalog.probes += [
        ["SELECT id, a1 FROM crowded WHERE 6 / (tenant - 2) < 0"],
        ["SELECT copilot_guard.check_query('SELECT a.id FROM crowded a, crowded b WHERE a.a0 <> 2')"],
    ]
