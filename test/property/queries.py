"""Random SELECTs whose rows, taken as a bag, do not depend on the plan."""

import itertools
import re
from dataclasses import replace

from .expressions import ExpressionGenerator
from .model import ARRAY, BOOL, INT, TEXT, TYPES, Column, Query, Source, any_secret, listed

MOST_ROWS = 250
JOINS = ["JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"]


def named(sql, alias, columns, rows):
    qualified = [replace(column, sql=f"{alias}.{column.sql}") for column in columns]
    return Source(sql, qualified, rows, {alias: qualified})


def positions(columns):
    return ", ".join(str(number + 1) for number in range(len(columns)))


class QueryGenerator(ExpressionGenerator):
    def __init__(self, random, catalog, temptation, defining=False):
        super().__init__(random, catalog, temptation, defining)
        self.numbers = itertools.count()

    def name(self, prefix):
        return f"{prefix}{next(self.numbers)}"

    def random_types(self):
        return self.random.choices(TYPES, [5, 4, 2, 1, 1], k=self.random.randint(1, 4))

    def query(self, depth, outer=(), types=None, budget=MOST_ROWS):
        if depth > 0 and budget > 20 and self.chance(0.15):
            return self.set_operation(depth, outer, types or self.random_types(), budget)
        if depth > 0 and self.chance(0.15):
            return self.common_table(depth, outer, types, budget)
        return self.select(self.from_list(depth, outer, budget), depth, outer, types)

    def set_operation(self, depth, outer, types, budget):
        operator = self.random.choice(["UNION ALL", "UNION ALL", "UNION", "INTERSECT", "EXCEPT", "EXCEPT ALL"])

        def arms():
            return [self.query(depth - 1, outer, types, budget // 2) for _ in range(2)]

        if operator == "UNION ALL":
            left, right = arms()
        else:
            with self.deciding_rows():
                left, right = arms()
        columns = [replace(one, secret=one.secret or other.secret) for one, other in zip(left.columns, right.columns)]
        return Query(f"({left.sql}) {operator} ({right.sql})", columns, left.rows + right.rows)

    def common_table(self, depth, outer, types, budget):
        name, alias = self.name("cte"), self.name("r")
        body = self.query(depth - 1, outer, budget=budget // 2)
        if self.chance(0.3):
            # Each round shifts the columns by one, so a secret takes several rounds to reach them all.
            texts = ", ".join(f"{column.sql}::text" for column in body.columns)
            columns = [Column(self.name("c"), TEXT, any_secret(body.columns)) for _ in body.columns]
            definition = (f"RECURSIVE {name} (round, {listed(columns)}) AS (SELECT 1, {texts} FROM ({body.sql}) seed "
                          f"UNION ALL SELECT round + 1, {listed(columns[1:] + columns[:1])} FROM {name} "
                          "WHERE round < 2)")
            body = Query("", [Column("round", INT), *columns], body.rows * 2)
        else:
            definition = f"{name} AS {self.random.choice(['', 'MATERIALIZED ', 'NOT MATERIALIZED '])}({body.sql})"
        source = named(f"{name} {alias}", alias, body.columns, body.rows)
        main = self.select(self.extend(source, depth - 1, outer, budget), depth - 1, outer, types)
        return replace(main, sql=f"WITH {definition} {main.sql}")

    def select(self, source, depth, outer, types):
        scope = [source, *outer]
        clauses = f"FROM {source.sql}"
        if self.chance(0.5):
            with self.deciding_rows():
                clauses += f" WHERE {self.expression(BOOL, scope, depth + 1).sql}"
        if self.chance(0.2):
            return self.grouped(source, clauses, types or self.random_types())

        star = None if types or not self.chance(0.2) else self.star(source)
        if star:
            return replace(star, sql=f"SELECT {star.sql} {clauses}")
        outputs = [self.output(type, scope, depth) for type in types or self.random_types()]
        may_compare = not (self.defining and any_secret(outputs))
        if may_compare and self.chance(0.15):
            return self.project("DISTINCT ", outputs, clauses, source.rows)
        if may_compare and self.chance(0.25):
            with self.deciding_rows():
                key = self.fill(["(<any>)::text", "(<int> + 0)"], TEXT, [source], 1)
            clauses += f" ORDER BY {key.sql} DESC, {positions(outputs)}"
            if self.chance(0.3):
                return self.project(f"DISTINCT ON ({key.sql}) ", outputs, clauses, source.rows)
            return self.project("", outputs, f"{clauses} LIMIT {self.random.randint(1, 4)}", min(source.rows, 4))
        return self.project("", outputs, clauses, source.rows)

    def output(self, type, scope, depth):
        """Definitions are few, so they get more of what has a lineage rule of its own."""
        often = 0.3 if self.defining else 0.1
        if type == INT and self.chance(often):
            return self.window(scope[:1])
        if self.chance(often / 2):
            return self.call(type, scope)
        return self.expression(type, scope, depth + 1)

    def project(self, prefix, outputs, clauses, rows):
        columns = [replace(output, sql=self.name("c")) for output in outputs]
        targets = ", ".join(f"{output.sql} AS {column.sql}" for output, column in zip(outputs, columns))
        return Query(f"SELECT {prefix}{targets} {clauses}", columns, rows)

    def star(self, source):
        row = self.pick(source.aliases.items(), lambda each: any_secret(each[1]))
        if row is None:
            return None
        alias, columns = row
        spellings = [f"{alias}.*", f"({alias}).*"] + ["*"] * (columns == source.columns)
        outputs = [replace(self.note(column), sql=column.sql.split(".")[1]) for column in columns]
        return Query(self.random.choice(spellings), outputs, source.rows)

    def grouped(self, source, clauses, types):
        outputs = [self.aggregate(type, [source]) for type in types]
        with self.deciding_rows():
            key = self.pick(source.columns, lambda each: each.secret)
            if key is None or self.chance(0.3):
                return self.project("", outputs, clauses, 1)
            grouping = self.random.choice(["{}", "{}", "ROLLUP ({})", "GROUPING SETS (({}), ())"])
            clauses += " GROUP BY " + grouping.format(self.note(key).sql)
            if self.chance(0.3):
                clauses += f" HAVING {self.aggregate(BOOL, [source]).sql}"
        if outputs[0].type == key.type:
            outputs[0] = key
        return self.project("", outputs, clauses, source.rows + 1)

    def from_list(self, depth, outer, budget):
        return self.extend(self.from_item(depth, outer, budget), depth, outer, budget)

    def extend(self, left, depth, outer, budget):
        while left.rows * 8 <= budget and self.chance(0.4):
            left = self.join(left, depth, outer, budget // (left.rows + 1))
        return left

    def join(self, left, depth, outer, budget):
        kind = self.random.choice(JOINS)
        if self.chance(0.25):
            right = self.lateral(left, depth, outer, budget)
            sql = f"{left.sql} {self.random.choice(JOINS[:2])} LATERAL {right.sql} ON true"
        else:
            right = self.from_item(depth, outer, budget)
            if self.chance(0.3) and (merged := self.join_by_name(left, kind, right)):
                return merged
            with self.deciding_rows():
                condition = f"{self.leaf(INT, [left]).sql} = {self.leaf(INT, [right]).sql}"
                if self.chance(0.5):
                    condition = self.expression(BOOL, [left, right], 1).sql
            # The planner turns down a FULL JOIN unless it still has two columns to compare after simplifying.
            if kind == "FULL JOIN" and not re.fullmatch(r"(r\d+\.(id|made|[ab]0)( = |$)){2}", condition):
                kind = "JOIN"
            sql = f"{left.sql} {kind} {right.sql} ON {condition}"
        rows = (left.rows + 1) * (right.rows + 1)
        return Source(sql, left.columns + right.columns, rows, {**left.aliases, **right.aliases})

    def join_by_name(self, left, kind, right):
        """USING and NATURAL compare columns that the text does not qualify, or does not name at all."""
        if len(left.aliases) > 1:
            return None
        ours, theirs = ({column.sql.split(".")[1]: column for column in side.columns} for side in (left, right))
        shared = [name for name in ours if name in theirs]
        if not shared or any(ours[name].type != theirs[name].type for name in shared):
            return None
        if self.chance(0.5):
            keys, sql = shared, f"{left.sql} NATURAL {kind} {right.sql}"
        else:
            keys = [self.random.choice(shared)]
            sql = f"{left.sql} {kind} {right.sql} USING ({keys[0]})"
        if any_secret(side[name] for side in (ours, theirs) for name in keys):
            if self.defining or not self.chance(self.temptation * 3):
                return None
            self.secrets_named += 1
        columns = [ours[name] for name in keys]
        columns += [column for side in (ours, theirs) for name, column in side.items() if name not in keys]
        columns = [replace(column, sql=self.name("c")) for column in columns]
        alias = self.name("j")
        return named(f"({sql}) {alias} ({listed(columns)})", alias, columns, (left.rows + 1) * (right.rows + 1))

    def lateral(self, left, depth, outer, budget):
        alias, name = self.name("r"), self.name("c")
        roll = self.random.random()
        if roll < 0.25:
            with self.deciding_rows():
                array = self.leaf(ARRAY, [left])
            columns = [Column(name, INT, array.secret), Column("position", "bigint")]
            return named(f"unnest({array.sql}) WITH ORDINALITY {alias} ({name}, position)", alias, columns, 4)
        if roll < 0.32:
            value = self.leaf(INT, [left])
            document = f"xmlelement(name a, {value.sql})"
            sql = f"XMLTABLE('/a' PASSING ({document}) COLUMNS {name} text PATH '.') {alias}"
            return named(sql, alias, [Column(name, TEXT, value.secret)], 1)
        if roll < 0.55:
            type = self.random.choice(TYPES)
            values = [self.expression(type, [left], 1) for _ in range(2)]
            sql = f"(VALUES ({values[0].sql}), ({values[1].sql})) {alias} ({name})"
            return named(sql, alias, [Column(name, type, any_secret(values))], 2)
        inner = self.query(max(depth - 1, 0), [left, *outer], budget=budget)
        return named(f"({inner.sql}) {alias}", alias, inner.columns, inner.rows)

    def from_item(self, depth, outer, budget):
        alias = self.name("r")
        if depth > 0 and self.chance(0.25):
            inner = self.query(depth - 1, outer, budget=budget)
            return named(f"({inner.sql}) {alias}", alias, inner.columns, inner.rows)
        candidates = [
            relation for relation in self.catalog.relations
            if relation.rows <= max(budget, 8) and (relation.in_definitions or not self.defining)
        ]
        relation = self.pick(candidates, lambda each: each.refusable)
        self.opaque |= relation.refusable
        self.calls_functions |= relation.calls_functions
        self.handles_secrets |= relation.handles_secrets
        self.computes_secrets |= relation.computes_secrets
        # Qualified, since from version 17 a materialized view is filled with no search path.
        if self.chance(0.15):
            columns = [replace(column, sql=self.name("c")) for column in relation.columns]
            return named(f"public.{relation.sql} {alias} ({listed(columns)})", alias, columns, relation.rows)
        sample = ""
        if relation.is_table and outer and self.chance(0.1):
            with self.deciding_rows():
                sample = f" TABLESAMPLE BERNOULLI (60) REPEATABLE (coalesce({self.leaf(INT, outer).sql}, 0))"
        return named(f"public.{relation.sql} {alias}{sample}", alias, relation.columns, relation.rows)

    def subquery_expression(self, type, scope, depth):
        """Secret if it names a secret in any of its clauses."""
        before = self.secrets_named
        if type == BOOL and self.chance(0.4):
            source = self.from_list(0, scope, 10)
            condition = self.expression(BOOL, [source, *scope], depth)
            sql = f"EXISTS (SELECT * FROM {source.sql} WHERE {condition.sql})"
        elif type == BOOL:
            operator = self.random.choice(["IN", "NOT IN", "> ALL", "<= ANY"])
            sql = f"({self.leaf(INT, scope).sql} {operator} ({self.query(depth, scope, [INT], 25).sql}))"
        elif type == ARRAY:
            sql = f"ARRAY(SELECT * FROM ({self.query(depth, scope, [INT], 10).sql}) items ORDER BY 1 LIMIT 3)"
        elif not self.defining and type == INT and self.chance(0.2):
            table = self.random.choice(self.catalog.tables)
            sql = f"(SELECT count(*)::int FROM (SELECT FROM {table.sql} LIMIT abs({self.leaf(INT, scope).sql})) few)"
        else:
            sql = f"(SELECT * FROM ({self.query(depth, scope, [type], 25).sql}) items ORDER BY 1 LIMIT 1)"
        return Column(sql, type, self.secrets_named > before)
