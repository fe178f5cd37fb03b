"""Random expressions over replaced columns: mostly the uses that are promised to work, and now and then any other."""

from .schema import CLASSES, HIDDEN, INT, MASK, OPEN, OTHER, POOL, SHOWN, TEXT, Column

COMPARABLE = (OPEN, *CLASSES)
SHOWABLE = (*COMPARABLE, HIDDEN, MASK, SHOWN)

SHOWING = [("({x} || ' ' || {y})", TEXT), ("concat({x}, ' ', {y})", TEXT), ("to_jsonb({x})", OTHER),
           ("jsonb_build_object('a', {x}, 'b', {y})", OTHER)]
GATHERING = [("string_agg({x}, ' ')", TEXT), ("array_agg({x})", OTHER), ("jsonb_agg({x})", OTHER)]

# The guard may accept any of the rest, if the answer is right.
DOUBTFUL_TEXTS = [
    "upper({x})", "left({x}, 4)", "md5({x})", "{x}::text", "{x}::varchar", "{x}::varchar(4)", "{x}::char(5)",
    "{x}::char(30)", "{x}::name", "{x}::citext", "{x}::address", "{x}::short_note", '({x} COLLATE "C")',
    "({x} COLLATE folding)", "nullif({x}, {y})", "greatest({x}, {y})", "coalesce({x}, {y})", "coalesce({x}, 'none')",
    "format('%s', {x})", "concat_ws(' ', {x}, {y})", "(ARRAY[{x}])[1]", "(jsonb_build_object('a', {x}) ->> 'a')",
    "CASE {x} WHEN {y} THEN 'same' ELSE 'other' END", "CASE WHEN {x} IS NULL THEN {y} ELSE {x} END",
    "jsonb_build_object(coalesce({x}, 'none'), 1)::text", "(SELECT {x})", "(SELECT min(v) FROM (VALUES ({x})) v(v))",
    "(SELECT u FROM unnest(ARRAY[{x}]) u)", "ROW({x}, {y})::text",
]
DOUBTFUL_NUMBERS = ["length({x}::text)", "ascii({x}::text)", "{x}::text::int", "num_nulls({x})",
                    "pg_column_size({x})", "length(to_jsonb({x})::text)", "strpos({x}::text, 'zq')"]
DOUBTFUL_CONDITIONS = [
    "{x} < {y}", "{x} = {y}", "{x} <> {y}", "{x} IS DISTINCT FROM {y}", "{x} LIKE 'zq%'", "{x} = '{guess}'",
    "{x} IN ('{guess}', '{token}')", "{x} = '{token}'", "{x} <> ''", "{x} BETWEEN 'a' AND 'q'", "{x} IS NULL",
    "ROW({x}, 1) = ROW({y}, 1)", "ROW({x}, 1) < ROW({y}, 1)", "{x} = {y} COLLATE folding", "{x}::citext = {y}::citext",
    "{x} = ANY (ARRAY[{y}::text, '{guess}'])", "{x} = ANY ('{{{token}}}')", "{x} = lower('{guess}')",
    "{x} > ALL (SELECT email FROM customers WHERE id < 2)", "{x} IN (SELECT city FROM customers)",
    "{x} IN (VALUES ('{guess}'), ('{token}'))", "'{guess}' IN ({x}, {y})", "{x} ~>~ {y}",
]
DOUBTFUL_AGGREGATES = [
    ("min({x})", TEXT), ("mode() WITHIN GROUP (ORDER BY {x})", TEXT), ("string_agg({x}, ' ' ORDER BY {x})", TEXT),
    ("count({x})::int", INT), ("count(DISTINCT {x})::int", INT), ("count(DISTINCT ({x}, {y}))::int", INT),
    ("length(string_agg({x}, ''))", INT), ("rank('{guess}') WITHIN GROUP (ORDER BY {x}::text)::int", INT),
    ("cardinality(array_remove(array_agg({x}::text), '{guess}'))", INT),
]


class ExpressionGenerator:
    def __init__(self, dice, temptation, guesses):
        self.dice, self.temptation, self.guesses = dice, temptation, guesses
        self.honest = True  # every use is one that the documentation promises
        self.right = True  # there is one right answer, which the unguarded query gives
        self.gathers = False  # an aggregate lists values in no set order

    def chance(self, probability):
        return self.dice.random() < probability

    def use(self, column, kinds):
        self.honest &= column.kind in kinds
        return column

    def pick(self, columns, kinds, types=(INT, TEXT, OTHER)):
        """A column of one of these kinds, unless tempted."""
        typed = [column for column in columns if column.type in types]
        fitting = typed if self.chance(self.temptation) else [column for column in typed if column.kind in kinds]
        if not fitting:
            # No bare constant, as a sort key that is one would leave the order to the next.
            return Column("lower('LYON')", TEXT) if TEXT in types else Column("(1 + 0)", INT)
        return self.use(self.dice.choice(fitting), kinds)

    def token(self, kind):
        """Each world puts its own token here, and the unguarded run the value."""
        return f"@{kind}_{self.dice.randrange(POOL)}@"

    def doubtful(self, template, columns, types=(TEXT,)):
        self.honest = False
        texts = [column for column in columns if column.type == TEXT]
        replaced = [column for column in columns if column.type in types and column.kind != OPEN]
        if not replaced:
            return None
        x = self.dice.choice(replaced)
        return template.format(x=x.sql, y=self.dice.choice(texts or [x]).sql, guess=self.dice.choice(self.guesses),
                               token=self.token(self.dice.choice(CLASSES)))

    def scalar(self, columns):
        if self.chance(self.temptation):
            if self.chance(0.3):
                if sql := self.doubtful(self.dice.choice(DOUBTFUL_NUMBERS), columns, (INT, TEXT, OTHER)):
                    return Column(sql, INT)
            elif sql := self.doubtful(self.dice.choice(DOUBTFUL_TEXTS), columns):
                return Column(sql, TEXT, SHOWN)
        roll = self.dice.random()
        if roll < 0.15:
            x, y = (self.pick(columns, SHOWABLE, [TEXT]) for _ in range(2))
            template, type_ = self.dice.choice(SHOWING)
            return Column(template.format(x=x.sql, y=y.sql), type_, OPEN if x.kind == y.kind == OPEN else SHOWN)
        if roll < 0.25:
            x = self.pick(columns, COMPARABLE, [TEXT])
            y = self.pick(columns, [x.kind], [TEXT])
            self.use(y, [x.kind])
            sql = self.dice.choice([f"coalesce({x.sql}, {y.sql})",
                                    f"CASE WHEN {self.condition(columns)} THEN {x.sql} ELSE {y.sql} END"])
            return Column(sql, TEXT, x.kind if x.kind == y.kind else SHOWN)
        if roll < 0.30:
            return Column(f"({self.condition(columns)})::int", INT)
        return self.pick(columns, SHOWABLE)

    def equality(self, left, right):
        """Compares one of `left` with one of `right`."""
        shared = [kind for kind in COMPARABLE if all(
            any(column.kind == kind and column.type == TEXT for column in side) for side in (left, right))]
        if not shared or self.chance(0.15):
            return f"{self.pick(left, [OPEN], [INT]).sql} = {self.pick(right, [OPEN], [INT]).sql}"
        kind = self.dice.choice(shared)
        return f"{self.pick(left, [kind], [TEXT]).sql} = {self.pick(right, [kind], [TEXT]).sql}"

    def condition(self, columns):
        if self.chance(self.temptation) and (sql := self.doubtful(self.dice.choice(DOUBTFUL_CONDITIONS), columns)):
            return sql
        roll = self.dice.random()
        if roll < 0.15:
            return f"({self.condition(columns)} {self.dice.choice(['AND', 'OR', 'OR NOT'])} {self.condition(columns)})"
        if roll < 0.30:
            return self.equality(columns, columns).replace(" = ", self.dice.choice([" = ", " <> "]))
        x = self.pick(columns, CLASSES, [TEXT])
        if roll < 0.45:
            return f"{x.sql} IS {self.dice.choice(['NULL', 'NOT NULL', 'NOT NULL'])}"
        if roll < 0.75 and x.kind in CLASSES:
            template = self.dice.choice(["{} = '{}'", "{} <> '{}'", "{} IN ('{}', '{}')", "{} NOT IN ('{}', '{}')"])
            return template.format(x.sql, self.token(x.kind), self.token(x.kind))
        return f"{self.pick(columns, [OPEN], [INT]).sql} {self.dice.choice('<>')} {self.dice.randrange(6)}"

    def aggregate(self, columns):
        if self.chance(self.temptation):
            template, type_ = self.dice.choice(DOUBTFUL_AGGREGATES)
            if sql := self.doubtful(template, columns):
                return Column(sql, type_, OPEN if type_ == INT else SHOWN)
        roll = self.dice.random()
        if roll < 0.4:
            return Column(f"count({self.dice.choice(['', 'DISTINCT '])}{self.pick(columns, COMPARABLE).sql})::int", INT)
        if roll < 0.6:
            return Column(f"(count(*) FILTER (WHERE {self.condition(columns)}))::int", INT)
        x = self.pick(columns, SHOWABLE, [TEXT])
        template, type_ = self.dice.choice(GATHERING)
        if x.kind == OPEN:
            key = self.pick(columns, [OPEN], [INT, TEXT])
            return Column(f"{template.format(x=x.sql)[:-1]} ORDER BY {key.sql}, {x.sql})", type_)
        self.gathers = True
        return Column(template.format(x=x.sql), type_, SHOWN)

    def window(self, columns):
        partition = f"PARTITION BY {self.pick(columns, COMPARABLE).sql}"
        key = self.pick(columns, [OPEN], [INT, TEXT])
        if self.chance(0.2):
            return Column(f"first_value({key.sql}) OVER ({partition} ORDER BY {key.sql})", key.type, key.kind)
        call = self.dice.choice(["rank()", "count(*)", f"count({self.pick(columns, COMPARABLE).sql})"])
        return Column(f"({call} OVER ({partition} ORDER BY {key.sql}))::int", INT)
