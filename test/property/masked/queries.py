"""Random SELECTs over replaced columns, whose rows, taken as a bag, do not depend on the plan."""

import itertools
from dataclasses import dataclass, replace

from ..model import listed
from .expressions import COMPARABLE, SHOWABLE, ExpressionGenerator
from .schema import BLANK, CLASSES, CUSTOMERS, INT, MASK, OPEN, OTHER, RELATIONS, SHOWN, TEXT, Column


@dataclass
class Query:
    sql: str
    columns: list


@dataclass
class Source:
    sql: str
    aliases: dict  # the columns of each
    merged: tuple = ()  # by USING

    @property
    def columns(self):
        return [*itertools.chain(*self.aliases.values()), *self.merged]


def merge(left, right):
    return [one if one.kind == other.kind else replace(one, kind=SHOWN) for one, other in zip(left, right)]


def names(columns):
    return ", ".join(f"c{number}" for number in range(len(columns)))


def numbered(columns):
    return [replace(column, sql=f"c{number}") for number, column in enumerate(columns)]


class QueryGenerator(ExpressionGenerator):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.numbers = itertools.count()
        self.features = set()
        self.owners_order = False

    def aliased(self, sql, columns, column_list=""):
        alias = f"t{next(self.numbers)}"
        return Source(f"{sql} {alias}{column_list}", {alias: [replace(c, sql=f"{alias}.{c.sql}") for c in columns]})

    def relation(self, among=RELATIONS):
        relation = self.dice.choice(among)
        self.right &= relation.right
        self.owners_order |= relation.owners_order
        return self.aliased(relation.name, relation.columns)

    def subquery(self, query, prefix=""):
        return self.aliased(f"{prefix}({query.sql})", numbered(query.columns), f"({names(query.columns)})")

    def item(self, depth):
        return self.subquery(self.query(depth - 1)) if depth > 0 and self.chance(0.6) else self.relation()

    def source(self, depth):
        roll = self.dice.random()
        if roll < 0.55:
            return self.item(depth)
        self.features.add("join")
        join = self.dice.choice(["JOIN", "JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"])
        if roll < 0.65:
            shared = self.dice.choice([column for column in CUSTOMERS.columns if column.sql in ("email", "name")])
            having = [r for r in RELATIONS if shared in r.columns]
            left, right, alias = self.relation(having), self.relation(having), f"u{next(self.numbers)}"
            return Source(f"{left.sql} {join} {right.sql} USING ({shared.sql}) AS {alias}",
                          left.aliases | right.aliases, (replace(shared, sql=f"{alias}.{shared.sql}"),))
        left = self.item(depth)
        if roll < 0.72:
            inner = self.relation()
            outputs = [self.scalar(inner.columns + left.columns) for _ in range(2)]
            sql = f"SELECT {listed(outputs)} FROM {inner.sql} WHERE {self.equality(inner.columns, left.columns)}"
            right = self.subquery(Query(sql, outputs), "LATERAL ")
            return Source(f"{left.sql} LEFT JOIN {right.sql} ON true", left.aliases | right.aliases)
        right = self.relation()
        return Source(f"{left.sql} {join} {right.sql} ON {self.equality(left.columns, right.columns)}",
                      left.aliases | right.aliases)

    def where(self, columns):
        roll = self.dice.random()
        if roll < 0.5:
            return ""
        if roll < 0.85:
            return f" WHERE {self.condition(columns)}"
        self.features.add("sublink")
        inner = self.relation()
        comparison, negation = self.equality(columns, inner.columns), self.dice.choice(["", "NOT "])
        if self.chance(0.5):
            return f" WHERE {negation}EXISTS (SELECT * FROM {inner.sql} WHERE {comparison})"
        outer, wanted = comparison.split(" = ")
        return f" WHERE {outer} {negation}IN (SELECT {wanted} FROM {inner.sql}{self.where(inner.columns)})"

    def query(self, depth):
        roll = self.dice.random()
        if roll < 0.13:
            return self.set_operation(depth)
        if roll < 0.18:
            return self.recursion()
        if roll < 0.28 and depth > 0:
            return self.common_table(depth)
        return self.select(self.source(depth))

    def select(self, source):
        tail = f"FROM {source.sql}{self.where(source.columns)}"
        shape = self.dice.choices([self.plain, self.whole_row, self.grouped, self.distinct, self.limited],
                                  [5, 2, 4, 2, 1])[0]
        return shape(source, tail)

    def plain(self, source, tail):
        outputs = [self.scalar(source.columns) for _ in range(self.dice.randint(1, 4))]
        if self.chance(0.3):
            self.features.add("window")
            outputs.append(self.window(source.columns))
        return Query(f"SELECT {listed(outputs)} {tail}", outputs)

    def whole_row(self, source, tail):
        self.features.add("whole row")
        alias, columns = self.dice.choice(list(source.aliases.items()))
        for column in columns:
            self.use(column, [*SHOWABLE, BLANK])
        if self.chance(0.5):
            return Query(f"SELECT {alias}.* {tail}", columns)
        self.gathers = True
        sql = self.dice.choice(["{}", "to_jsonb({})", "jsonb_agg({})", "array_agg({})"]).format(alias)
        # No use of an unsorted list has one right answer, so even a list of open rows is only shown.
        self.right &= "agg" not in sql or any(column.kind != OPEN for column in columns) or not self.temptation
        return Query(f"SELECT {sql} {tail}", [Column(sql, OTHER, SHOWN)])

    def grouped(self, source, tail):
        keys = [self.pick(source.columns, [*COMPARABLE, MASK]) for _ in range(self.dice.randint(0, 2))]
        outputs = keys + [self.aggregate(source.columns) for _ in range(self.dice.randint(1, 2))]
        form = self.dice.choice(["{}", "{}", "ROLLUP ({})", "CUBE ({})", "GROUPING SETS ({}, ())"])
        if keys:
            self.features.add("group" if form == "{}" else "grouping sets")
            tail += f" GROUP BY {form.format(listed(keys))}"
        if self.chance(0.2):
            tail += f" HAVING count({self.pick(source.columns, COMPARABLE).sql}) > 1"
        return Query(f"SELECT {listed(outputs)} {tail}", outputs)

    def distinct(self, source, tail):
        self.features.add("distinct")
        key = self.pick(source.columns, COMPARABLE)
        if self.chance(0.5):
            outputs = [key, self.pick(source.columns, COMPARABLE)]
            return Query(f"SELECT DISTINCT {listed(outputs)} {tail}", outputs)
        outputs = [key, self.pick(source.columns, [OPEN], [INT, TEXT])]
        return Query(f"SELECT DISTINCT ON (1) {listed(outputs)} {tail} ORDER BY 1, 2 DESC", outputs)

    def limited(self, source, tail):
        self.features.add("limit")
        key, count = self.pick(source.columns, [OPEN], [INT, TEXT]), self.dice.randint(1, 5)
        if self.chance(0.7):
            outputs = [key, self.scalar(source.columns)]
            return Query(f"SELECT {listed(outputs)} {tail} ORDER BY 1 FETCH FIRST {count} ROWS WITH TIES", outputs)
        outputs = [key, self.pick(source.columns, COMPARABLE)]
        # Tokens break a tie their own way.
        self.right &= key.kind != OPEN or outputs[1].kind == OPEN
        return Query(f"SELECT {listed(outputs)} {tail} ORDER BY 1, 2 LIMIT {count}", outputs)

    def set_operation(self, depth):
        self.features.add("set operation")
        operator = self.dice.choice(["UNION ALL", "UNION ALL", "UNION", "INTERSECT", "EXCEPT", "EXCEPT ALL"])
        kinds = SHOWABLE if operator == "UNION ALL" else COMPARABLE
        left, right = self.item(depth), self.item(depth)
        first = [self.pick(left.columns, kinds, [INT, TEXT]) for _ in range(self.dice.randint(1, 2))]
        second = [self.pick(right.columns, kinds if self.chance(0.2) else [c.kind], [c.type]) for c in first]
        columns = [self.use(column, kinds) for column in merge(first, second)]
        return Query(f"SELECT {listed(first)} FROM {left.sql}{self.where(left.columns)} {operator} "
                     f"SELECT {listed(second)} FROM {right.sql}", columns)

    def common_table(self, depth):
        self.features.add("common table")
        name, body = f"w{next(self.numbers)}", self.query(depth - 1)
        source = self.aliased(name, numbered(body.columns))
        if self.chance(0.3):
            again = self.aliased(name, numbered(body.columns))
            source = Source(f"{source.sql} JOIN {again.sql} ON {self.equality(source.columns, again.columns)}",
                            source.aliases | again.aliases)
        outer, how = self.select(source), self.dice.choice(["", "MATERIALIZED", "NOT MATERIALIZED"])
        return Query(f"(WITH {name}({names(body.columns)}) AS {how} ({body.sql}) {outer.sql})", outer.columns)

    def recursion(self):
        """Follows referrals. Where the columns swap each round, a treatment takes a round to reach the other."""
        self.features.add("recursion")
        name, operator = f"r{next(self.numbers)}", self.dice.choice(["UNION", "UNION ALL"])
        texts = [column for column in CUSTOMERS.columns if column.type == TEXT and column.sql != "name"]
        seeds = [self.pick(texts, CLASSES), self.pick(texts, COMPARABLE)]
        if self.chance(0.3):
            columns, step = merge(seeds, seeds[::-1]), f"c1, c0, c2 + 1 FROM {name}"
        else:
            follows, matches = self.pick(texts, CLASSES), self.pick(texts, CLASSES)
            columns = merge(seeds, [follows, seeds[1]])
            step = f"{follows.sql}, c1, c2 + 1 FROM {name} JOIN customers ON {matches.sql} = c0"
        for column in columns:
            self.use(column, COMPARABLE if operator == "UNION" else SHOWABLE)
        outer = self.select(self.aliased(name, numbered([*columns, Column("", INT)])))
        return Query(f"(WITH RECURSIVE {name}(c0, c1, c2) AS (SELECT {listed(seeds)}, 0 FROM customers WHERE id < 3 "
                     f"{operator} SELECT {step} WHERE c2 < 2) {outer.sql})", outer.columns)

    def sorted(self, query):
        """Returns the query with an ORDER BY, and the position of its first key."""
        keys = [number for number, column in enumerate(query.columns) if column.type != OTHER
                and (column.kind == OPEN or self.chance(self.temptation))]
        if not keys:
            return query, None
        key = self.dice.choice(keys)
        self.use(query.columns[key], [OPEN])
        later = [f", {number + 1}" for number, column in enumerate(query.columns) if column.kind in CLASSES]
        return Query(f"SELECT * FROM ({query.sql}) q ORDER BY {key + 1}{''.join(later)}", query.columns), key
