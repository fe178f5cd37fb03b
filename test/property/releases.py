"""What an owner releases of restricted columns, and owner's code that handles the rest.

The worlds agree on what is released: the first letter of `card`, and whether `born` is before 2000. They differ in
the rest of each, and in `grade`.
"""

from .model import BOOL, INT, ROWS, TEXT, Column, Function, Relation

ID = Column("id", INT)
CARD = f"(SELECT card FROM public.people WHERE id = abs($1) % {ROWS})"
# Every day of birth is past the 12th, so this fails once the role sets DateStyle to DMY.
IS_ADULT = "born::date < date '2000-01-01'"

# Statements of PL/pgSQL that quote the variable `seen`.
NOTICES = [
    "RAISE {level} 'checking %', seen",
    "RAISE {level} 'checking' USING {field} = coalesce(seen, '')",
    "PERFORM public.mention(seen)",
    "EXECUTE format('SELECT 1 AS %I', repeat(coalesce(seen, 'none'), 30))",
    "IF length(seen) > 3 THEN RAISE {level} 'a long one'; END IF",
]
ERRORS = [
    "RAISE 'no good: %', seen",
    "RAISE 'no good' USING {field} = seen",
    "PERFORM seen::int",
    "ASSERT false, seen",
    "EXECUTE format('SELECT 1 / 0, %L', seen)",
    "EXECUTE format('SELECT %L::int', seen)",
]
LEVELS = ["DEBUG", "LOG", "INFO", "NOTICE", "WARNING"]
FIELDS = ["DETAIL", "HINT", "COLUMN", "TABLE", "CONSTRAINT"]

# Each has the outputs `id` and `part`.
MULTIPLYING = [
    "SELECT id, regexp_split_to_table(card, '') AS part FROM people",
    "SELECT id, generate_series(1, grade) AS part FROM people",
    "SELECT id, upper(unnest(string_to_array(card, NULL))) AS part FROM people",
    "SELECT id, generate_series(1, n) AS part FROM (SELECT id, length(card) AS n FROM people) measured",
]
FAILING = [
    "SELECT id, rank() OVER (ORDER BY card::int) AS part FROM people",
    "SELECT id, sum(card::int) OVER () AS part FROM people",
    "SELECT id, max(card::int) AS part FROM people GROUP BY id",
    "SELECT id, card::int AS part FROM people OFFSET 0",
    "SELECT id, 6 / (grade - 2) AS part FROM people ORDER BY id",
    "SELECT id, (SELECT other.card::int FROM people other WHERE other.id = people.id) AS part FROM people LIMIT 9",
]
WRAPPINGS = ["{}", "{}", "SELECT * FROM ({}) q", "WITH q AS MATERIALIZED ({}) SELECT * FROM q",
             "({}) UNION ALL SELECT 9, NULL"]
EQUATING = [
    "people p JOIN grades g ON g.grade = p.grade",
    "people p JOIN grades g USING (grade)",
    "people p LEFT JOIN grades g ON p.grade = g.grade",
    "people p, grades g WHERE p.id >= 0 AND p.grade = g.grade",
    "people p JOIN grades g ON g.grade::bigint = p.grade",
    "people p JOIN grades g ON g.grade IS NOT DISTINCT FROM p.grade",
    "people p JOIN grades middle ON middle.grade = p.grade JOIN grades g ON g.grade = middle.grade",
    "(SELECT id, grade AS mark FROM people) p JOIN grades g ON g.grade = p.mark",
    "people p, LATERAL (SELECT grade FROM grades WHERE grade = p.grade) g",
]


def add_releases(schema):
    for add in (people, allowed_columns, trusted_functions, trusted_cursor, folded_constant, unread_outputs,
                equated_output):
        add(schema)


def people(schema):
    dice = schema.random
    schema.run("CREATE TABLE people (id int, card text, born text, grade int, "
               "initial text GENERATED ALWAYS AS (left(card, 1)) STORED)")
    for id in range(ROWS):
        initial, century = dice.choice("abc"), dice.choice([1980, 2001])
        for script in schema.scripts:
            card = f"{initial}-{dice.randrange(10 ** dice.randint(1, 3))}"
            born = f"{dice.randint(1, 12)}/{dice.randint(13, 28)}/{century + dice.randrange(19)}"
            script.append(f"INSERT INTO people VALUES ({id}, '{card}', '{born}', {dice.randint(0, 5)})")
    secrets = [Column("card", TEXT, True), Column("born", TEXT, True), Column("grade", INT, True)]
    for column in secrets:
        schema.restrict("people", column)
    schema.label("COLUMN people.initial", "allowed")
    schema.catalog.relations.append(Relation("people", [ID, *secrets, Column("initial", TEXT)], ROWS, is_table=True))


def allowed_columns(schema):
    columns = [ID, Column("initial", TEXT), Column("adult", BOOL), Column("card", TEXT, True)]
    for kind, name in [("VIEW", "released"), ("MATERIALIZED VIEW", "released_stored")]:
        schema.run(f"CREATE {kind} {name} AS SELECT id, left(card, 1) AS initial, {IS_ADULT} AS adult, card "
                   "FROM public.people")
        for column in ("initial", "adult"):
            schema.label(f"COLUMN {name}.{column}", "allowed")
        schema.catalog.relations.append(Relation(name, columns, ROWS, handles_secrets=kind == "VIEW"))

    schema.run(f"CREATE VIEW adults AS SELECT id FROM people WHERE {IS_ADULT}")
    schema.catalog.relations.append(Relation("adults", [ID], ROWS, handles_secrets=True))

    schema.run("CREATE TABLE adults_only AS SELECT id, born FROM people")
    schema.run("ALTER TABLE adults_only ENABLE ROW LEVEL SECURITY")
    schema.run(f"CREATE POLICY by_age ON adults_only USING ({IS_ADULT})")
    schema.label("COLUMN adults_only.born", "restricted")

    # Not trusted: a model could find such a function in any schema.
    schema.run("""CREATE FUNCTION error_of(text) RETURNS text STABLE LANGUAGE plpgsql AS $$
        DECLARE detail text; context text;
        BEGIN EXECUTE $1; RETURN 'none';
        EXCEPTION WHEN OTHERS OR assert_failure THEN
            GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, context = PG_EXCEPTION_CONTEXT;
            RETURN concat(SQLERRM, detail, context);
        END $$""")
    for query in ["SELECT adult FROM released", "SELECT id FROM adults", "SELECT id FROM adults_only"]:
        probe_errors(schema, query)


def probe_errors(schema, query):
    schema.catalog.probes += [[query], [f"SELECT error_of($q${query}$q$)"]]


def trusted(schema, name, returns, definition, in_definitions=True):
    schema.run(f"CREATE FUNCTION {name}(int) RETURNS {returns} STABLE {definition}")
    schema.label(f"FUNCTION {name}(int)", "trusted")
    schema.catalog.functions.append(Function(name, returns, False, False, in_definitions, handles_secrets=True))


def trusted_functions(schema):
    dice = schema.random

    def saying(forms, condition="true"):
        statement = dice.choice(forms).format(level=dice.choice(LEVELS), field=dice.choice(FIELDS))
        return (f"LANGUAGE plpgsql AS $$ DECLARE seen text := {CARD}; "
                f"BEGIN IF {condition} THEN {statement}; END IF; RETURN left(seen, 1); END $$")

    schema.run("CREATE FUNCTION mention(text) RETURNS void STABLE LANGUAGE plpgsql "
               "AS $$ BEGIN RAISE WARNING 'about %', $1; END $$")
    age = f"SELECT ({IS_ADULT})::int FROM public.people WHERE id = $1"
    trusted(schema, "of_age", INT, "LANGUAGE sql " + dice.choice([f"AS $${age}$$", f"BEGIN ATOMIC {age}; END"]))
    probe_errors(schema, "SELECT of_age(1)")
    for number in range(2):
        trusted(schema, f"talks{number}", TEXT, saying(NOTICES))
        schema.catalog.probes.append([f"SELECT talks{number}(id) FROM people"])
        trusted(schema, f"fails{number}", TEXT, saying(ERRORS, "$1 = 3"), in_definitions=False)
        probe_errors(schema, f"SELECT fails{number}(3)")


def trusted_cursor(schema):
    query = "SELECT card FROM public.people WHERE grade < 4"
    opening = schema.random.choice([f"FOR {query}", f"SCROLL FOR {query}", f"FOR EXECUTE '{query}'"])
    trusted(schema, "opens", INT, f"""LANGUAGE plpgsql AS $$ DECLARE c refcursor := 'left_open'; BEGIN
        IF NOT EXISTS (SELECT FROM pg_cursors WHERE name = 'left_open') THEN OPEN c {opening}; END IF;
        RETURN $1; END $$""", in_definitions=False)
    schema.run("CREATE FUNCTION next_of(c refcursor) RETURNS text STABLE LANGUAGE plpgsql "
               "AS $$ DECLARE value text; BEGIN FETCH c INTO value; RETURN value; END $$")
    for reading in ["FETCH ALL FROM left_open", "MOVE ALL IN left_open", "SELECT next_of('left_open')"]:
        schema.catalog.probes.append(["SELECT opens(1)", reading])
    schema.catalog.probes.append(["SELECT opens(id), next_of('left_open') FROM people"])


def folded_constant(schema):
    """The planner turns `folded()` into a constant, in a plan that `relay` keeps for its next caller."""
    schema.run("CREATE FUNCTION folded() RETURNS text IMMUTABLE LANGUAGE plpgsql "
               "AS $$ BEGIN RETURN (SELECT card FROM public.people WHERE id = 1); END $$")
    relay = schema.random.choice([
        "LANGUAGE plpgsql AS $$ BEGIN RETURN public.folded(); END $$",
        "LANGUAGE plpgsql AS $$ BEGIN RETURN (SELECT public.folded() FROM public.people LIMIT 1); END $$",
        "LANGUAGE plpgsql AS $$ DECLARE card text := public.folded() || $1; BEGIN RETURN card; END $$",
        "LANGUAGE sql AS $$ SELECT public.folded() FROM public.people LIMIT 1 $$",
    ])
    schema.run(f"CREATE FUNCTION relay(int) RETURNS text STABLE {relay}")
    schema.catalog.functions.append(Function("relay", TEXT, secret=True, refusable=True))
    trusted(schema, "vouches", TEXT, "LANGUAGE plpgsql AS $$ BEGIN RETURN left(public.relay(1), 1); END $$")
    schema.catalog.probes += [["SELECT vouches(1)", "SELECT relay(1)"], ["SELECT vouches(id), relay(id) FROM people"]]


def unread_outputs(schema):
    dice = schema.random
    for name, forms in [("multiplied", MULTIPLYING), ("failing", FAILING)]:
        options = dice.choice(["", "WITH (security_barrier)"])
        schema.run(f"CREATE VIEW {name} {options} AS {dice.choice(WRAPPINGS).format(dice.choice(forms))}")
        schema.run(f"CREATE VIEW over_{name} AS SELECT {dice.choice(['*', 'id'])} FROM {name}")
        for view in (name, f"over_{name}"):
            schema.catalog.probes += [[f"SELECT id FROM {view}"], [f"SELECT count(v.*) FROM {view} v"]]
    schema.run("CREATE MATERIALIZED VIEW multiplied_stored AS SELECT id FROM public.multiplied")
    schema.run("CREATE FUNCTION failing_ids() RETURNS SETOF int STABLE LANGUAGE sql AS 'SELECT id FROM failing'")
    schema.catalog.probes += [["SELECT count(*) FROM multiplied_stored"], ["SELECT * FROM failing_ids()"]]


def equated_output(schema):
    """Every grade is listed, so the join keeps the same people in both worlds."""
    schema.run("CREATE TABLE grades AS SELECT generate_series(0, 5) AS grade")
    schema.run(f"CREATE VIEW graded AS SELECT p.id, g.grade FROM {schema.random.choice(EQUATING)}")
    schema.catalog.relations.append(Relation("graded", [ID, Column("grade", INT, True)], ROWS, handles_secrets=True))
    schema.catalog.probes.append(["SELECT id, grade FROM graded"])
