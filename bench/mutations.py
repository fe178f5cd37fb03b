"""Changes a query on the tree of PostgreSQL's own parser: mutants, and rewrites that keep the meaning."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from pglast import ast, enums, parse_sql
from pglast.stream import RawStream

Node = Any
Change = tuple[str, Callable[[], None]]

OTHER_OPERATOR = {">": ">=", ">=": ">", "<": "<=", "<=": "<", "=": "<>", "<>": "=", "+": "-", "-": "+"}
OTHER_AGGREGATE = {"sum": "avg", "avg": "sum", "min": "max", "max": "min"}
OPPOSITE = {">": "<=", ">=": "<", "<": ">=", "<=": ">"}
MIRRORED = {">": "<", ">=": "<=", "<": ">", "<=": ">=", "=": "=", "<>": "<>"}
AND, OR, NOT = enums.BoolExprType
INNER, LEFT, RIGHT = enums.JoinType.JOIN_INNER, enums.JoinType.JOIN_LEFT, enums.JoinType.JOIN_RIGHT


@dataclass
class Site:
    node: Node
    select: Node  # the innermost one around it
    parent: Node


@dataclass
class Mutant:
    kind: str
    sql: str
    site: Site  # in the tree of the original


def parse(sql: str) -> Node:
    return parse_sql(sql)[0].stmt


def text_of(tree: Node) -> str:
    return str(RawStream()(tree))


def sites_in(node: Node, select: Node = None, parent: Node = None) -> Iterator[Site]:
    if isinstance(node, tuple):
        for item in node:
            yield from sites_in(item, select, parent)
    elif isinstance(node, ast.Node):
        select = node if isinstance(node, ast.SelectStmt) else select
        yield Site(node, select, parent)
        for member in node:
            yield from sites_in(getattr(node, member), select, node)


def operator_of(node: Node) -> str:
    is_operator = isinstance(node, ast.A_Expr) and node.kind == enums.A_Expr_Kind.AEXPR_OP and node.lexpr is not None
    return str(node.name[-1].sval) if is_operator else ""


def named(name: str) -> tuple[Node]:
    return (ast.String(sval=name),)


def setter(node: Node, **members: object) -> Callable[[], None]:
    def change() -> None:
        for member, value in members.items():
            setattr(node, member, value)
    return change


def changes_at(site: Site) -> Iterator[Change]:
    node = site.node
    if isinstance(node, ast.SelectStmt):
        if node.distinctClause:
            yield "drop DISTINCT", setter(node, distinctClause=None)
        for clause in ("whereClause", "havingClause"):
            if getattr(node, clause) is not None and not isinstance(getattr(node, clause), ast.BoolExpr):
                yield "drop a condition", setter(node, **{clause: None})
    elif isinstance(node, ast.BoolExpr) and node.boolop != NOT:
        for at in range(len(node.args)):
            yield "drop a condition", setter(node, args=node.args[:at] + node.args[at + 1:])
        yield "change an operator", setter(node, boolop=OR if node.boolop == AND else AND)
    elif isinstance(node, ast.JoinExpr) and (node.quals or node.usingClause):
        yield "change a join", setter(node, jointype=LEFT if node.jointype == INNER else INNER)
    elif operator_of(node) in OTHER_OPERATOR and not isinstance(site.parent, ast.JoinExpr):
        yield "change an operator", setter(node, name=named(OTHER_OPERATOR[operator_of(node)]))
    elif isinstance(node, ast.FuncCall):
        name = node.funcname[-1].sval
        if node.agg_distinct:
            yield "drop DISTINCT", setter(node, agg_distinct=False)
        elif name == "count" and node.args:
            yield "change an aggregate", setter(node, args=None, agg_star=True)
        if name in OTHER_AGGREGATE:
            yield "change an aggregate", setter(node, funcname=named(OTHER_AGGREGATE[name]))


def mutants_of(sql: str) -> Iterator[Mutant]:
    """Every change at every place, one at a time."""
    for place, site in enumerate(sites_in(parse(sql))):
        for number, (kind, _) in enumerate(changes_at(site)):
            tree = parse(sql)
            list(changes_at(list(sites_in(tree))[place]))[number][1]()
            yield Mutant(kind, text_of(tree), site)


def turn_around(tree: Node) -> None:
    """Swaps the sides of each join and comparison, and reverses each AND and OR."""
    for node in [site.node for site in sites_in(tree)]:
        if isinstance(node, ast.JoinExpr) and node.quals and node.jointype in (INNER, LEFT):
            setter(node, larg=node.rarg, rarg=node.larg, jointype=RIGHT if node.jointype == LEFT else INNER)()
        elif isinstance(node, ast.BoolExpr):
            node.args = node.args[::-1]
        elif operator_of(node) in MIRRORED:
            setter(node, lexpr=node.rexpr, rexpr=node.lexpr, name=named(MIRRORED[operator_of(node)]))()


def other_words(node: Node) -> str | None:
    if operator_of(node) in OPPOSITE:
        return f"NOT (({text_of(node.lexpr)}) {OPPOSITE[operator_of(node)]} ({text_of(node.rexpr)}))"
    if isinstance(node, ast.A_Expr) and node.kind == enums.A_Expr_Kind.AEXPR_BETWEEN:
        value, low, high = map(text_of, (node.lexpr, *node.rexpr))
        return f"({value}) >= ({low}) AND ({value}) <= ({high})"
    if isinstance(node, ast.A_Expr) and node.kind == enums.A_Expr_Kind.AEXPR_IN and node.name[0].sval == "=":
        return " OR ".join(f"({text_of(node.lexpr)}) = ({text_of(item)})" for item in node.rexpr)
    if isinstance(node, ast.A_Expr) and node.kind == enums.A_Expr_Kind.AEXPR_ILIKE and node.name[0].sval == "~~*":
        return f"lower({text_of(node.lexpr)}) LIKE lower({text_of(node.rexpr)})"
    if isinstance(node, ast.A_Expr) and node.kind == enums.A_Expr_Kind.AEXPR_NULLIF:
        return f"CASE WHEN ({text_of(node.lexpr)}) = ({text_of(node.rexpr)}) THEN NULL ELSE {text_of(node.lexpr)} END"
    if isinstance(node, ast.FuncCall) and node.funcname[-1].sval == "count" and not (node.agg_distinct or node.over):
        condition = f"({text_of(node.args[0])}) IS NOT NULL" if node.args else "true"
        return None if node.agg_filter else f"count(*) FILTER (WHERE {condition})"
    return None


def reword(tree: Node) -> None:
    """Says comparisons, BETWEEN, IN, ILIKE, NULLIF and count() in other words, and DISTINCT as a UNION."""
    def replaced(value: Node) -> Node:
        if isinstance(value, tuple):
            return tuple(map(replaced, value))
        words = other_words(value)
        return parse(f"SELECT {words}").targetList[0].val if words else value

    for node in reversed([site.node for site in sites_in(tree)]):
        if isinstance(node, ast.ResTarget) and isinstance(node.val, ast.FuncCall):
            node.name = node.name or node.val.funcname[-1].sval
        for member in node:
            if isinstance(getattr(node, member), (tuple, ast.Node)):
                setattr(node, member, replaced(getattr(node, member)))
    if tree.distinctClause == (None,) and not (tree.sortClause or tree.limitCount):
        tree.distinctClause = None
        union = parse(f"({text_of(tree)}) UNION ({text_of(tree)})")
        setter(tree, **{member: getattr(union, member) for member in union})()


def break_ties(tree: Node) -> None:
    """Sorts by the output columns as well, from the last one and downwards."""
    if tree.sortClause and tree.targetList and not (tree.distinctClause and tree.distinctClause[0]):
        keys = ", ".join(f"{number} DESC" for number in range(len(tree.targetList), 0, -1))
        tree.sortClause += parse(f"SELECT ORDER BY {keys}").sortClause


def rewrites_of(sql: str) -> Iterator[tuple[str, str]]:
    for rewrite in (turn_around, reword, break_ties):
        tree = parse(sql)
        rewrite(tree)
        if text_of(tree) != text_of(parse(sql)):
            yield rewrite.__name__.replace("_", " "), text_of(tree)
