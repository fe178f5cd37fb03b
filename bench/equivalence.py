"""Proves that a mutant means the same as its original, from the schema and the planner. It looks at no data."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

import psycopg
from pglast import ast

from mutations import AND, INNER, Mutant, Node, operator_of

Column = tuple[str, str]  # an alias and a column's name

CONSTRAINTS = """
SELECT contype, confrelid,
       ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = conrelid AND attnum = ANY (conkey)),
       ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = confrelid AND attnum = ANY (confkey))
FROM pg_constraint WHERE conrelid = %s
"""
COLUMNS = "SELECT attname, attnotnull FROM pg_attribute WHERE attrelid = %s AND attnum > 0"


def conjuncts(node: Node) -> Iterator[Node]:
    if isinstance(node, ast.BoolExpr) and node.boolop == AND:
        for part in node.args:
            yield from conjuncts(part)
    elif node is not None:
        yield node


class Scope:
    """The FROM clause of one SELECT. Subqueries and CTEs in it have no known columns or keys."""

    def __init__(self, connection: psycopg.Connection[Any], select: Node) -> None:
        self.connection = connection
        self.tables: dict[str, int | None] = {}
        self.padded: set[str] = set()  # by an outer join
        self.conditions = list(conjuncts(select.whereClause))
        for item in select.fromClause or ():
            self.add(item, False)
        self.not_null = {(alias, name): required for alias, table in self.tables.items()
                         for name, required in connection.execute(COLUMNS, [table])}

    def add(self, item: Node, padded: bool) -> None:
        if isinstance(item, ast.JoinExpr):
            self.add(item.larg, padded or item.jointype.name in ("JOIN_RIGHT", "JOIN_FULL"))
            self.add(item.rarg, padded or item.jointype.name in ("JOIN_LEFT", "JOIN_FULL"))
            self.conditions += conjuncts(item.quals) if item.jointype == INNER and not padded else []
            return
        alias = item.alias.aliasname if item.alias else getattr(item, "relname", "")
        name = ".".join(filter(None, [item.schemaname, item.relname])) if isinstance(item, ast.RangeVar) else "-"
        self.tables[alias] = self.connection.execute("SELECT to_regclass(%s)::oid", [name]).fetchall()[0][0]
        self.padded |= {alias} if padded else set()

    def column(self, node: Node) -> Column | None:
        if not isinstance(node, ast.ColumnRef) or not isinstance(node.fields[-1], ast.String):
            return None
        names = [field.sval for field in node.fields]
        if len(names) > 1:
            return names[-2], names[-1]
        return next((column for column in self.not_null if column[1] == names[0]), None)

    def equalities(self, conditions: list[Node]) -> list[tuple[Column, Column]]:
        pairs = [(self.column(one.lexpr), self.column(one.rexpr)) for one in conditions if operator_of(one) == "="]
        return [pair for a, b in pairs if a and b for pair in ((a, b), (b, a))]

    def constraints(self, alias: str) -> list[Any]:
        return self.connection.execute(CONSTRAINTS, [self.tables.get(alias)]).fetchall()

    def is_never_null(self, column: Column | None) -> bool:
        is_compared = any(column == a for a, _ in self.equalities(self.conditions))
        return column is not None and (is_compared or self.not_null.get(column, False) and column[0] not in self.padded)

    def tell_rows_apart(self, nodes: list[Node]) -> bool:
        """Whether the columns fix a key of every table, directly or along the joins."""
        known = {column for column in map(self.column, nodes) if column}
        fixed: set[str] = set()
        for _ in range(2 * len(self.tables)):
            known |= {b for a, b in self.equalities(self.conditions) if a in known or a[0] in fixed}
            fixed |= {alias for alias in self.tables for kind, _, key, _ in self.constraints(alias) if kind in "pu"
                      and all((alias, name) in known and self.not_null[alias, name] for name in key)}
        return fixed == set(self.tables)

    def always_finds_parent(self, join: Node) -> bool:
        pairs = self.equalities([join.quals])
        parent = join.rarg.alias.aliasname if join.rarg.alias else getattr(join.rarg, "relname", "")
        return any(b[0] == parent and self.not_null.get(a) and a[0] not in self.padded
                   and ("f", self.tables[parent], [a[1]], [b[1]]) in self.constraints(a[0]) for a, b in pairs)


def joins_and_scans(plan: list[Any]) -> tuple[int, int]:
    text = "\n".join(line for line, in plan)
    return len(re.findall(r"(Left|Right|Full|Anti) Join", text)), len(re.findall(r" Scan .*on ", text))


def proof_of_equivalence(connection: psycopg.Connection[Any], gold: str, mutant: Mutant) -> str | None:
    plans = [connection.execute("EXPLAIN (VERBOSE, COSTS OFF) " + sql).fetchall() for sql in (gold, mutant.sql)]
    if plans[0] == plans[1]:
        return "the server makes the same plan"
    node, select = mutant.site.node, mutant.site.select
    scope = Scope(connection, select)
    if mutant.kind == "change an aggregate" and node.funcname[-1].sval == "count":
        return "the counted column is never NULL" if scope.is_never_null(scope.column(node.args[0])) else None
    if mutant.kind == "change a join":
        if joins_and_scans(plans[0]) == joins_and_scans(plans[1]):
            return "the planner makes an inner join of the outer one"
        return "a foreign key always finds its parent" if scope.always_finds_parent(node) else None
    if mutant.kind == "drop DISTINCT":
        if scope.tell_rows_apart([target.val for target in node.targetList] if node is select
                                 else [*node.args, *(select.groupClause or ())]):
            return "keys keep the rows distinct"
    return None
