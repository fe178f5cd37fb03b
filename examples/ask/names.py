"""Swaps names for their tokens and back, over the app's own connection."""

import re
from dataclasses import dataclass
from typing import Any

import psycopg
from psycopg import sql

TOKEN = re.compile(r"p_[a-z0-9]{20}")
LOOK_UP = """
    SELECT DISTINCT value, token
    FROM (SELECT {column}::text FROM {table}) AS known (value),
         copilot_guard.pseudonym(value, %s, quote_ident(%s)::regrole) AS token
    WHERE {condition}
"""


@dataclass
class Column:
    table: list[str]
    name: str
    class_name: str


def parse_column(text: str) -> Column:
    """From [SCHEMA.]TABLE.COLUMN=CLASS."""
    path, _, class_name = text.partition("=")
    *table, name = path.split(".")
    if not (table and name and class_name):
        raise ValueError(text)
    return Column(table, name, class_name)


@dataclass
class Names:
    database: psycopg.Connection[tuple[Any, ...]]
    role: str  # the guarded one, whose tokens these are
    columns: list[Column]

    def look_up(self, condition: sql.SQL, argument: object) -> list[tuple[str, str]]:
        """Pairs of a value and its token."""
        pairs = []
        for column in self.columns:
            query = sql.SQL(LOOK_UP).format(column=sql.Identifier(column.name), table=sql.Identifier(*column.table),
                                            condition=condition)
            rows = self.database.execute(query, [column.class_name, self.role, argument])
            pairs += [(value, token) for value, token in rows]
        return pairs

    def conceal(self, question: str) -> str:
        tokens = dict(self.look_up(sql.SQL("value <> '' AND strpos(%s, value) > 0"), question))
        if not tokens:
            return question
        # The longest first, as one name may start with another.
        names = "|".join(map(re.escape, sorted(tokens, key=len, reverse=True)))
        return re.sub(rf"(?<!\w)({names})(?!\w)", lambda name: tokens[name[0]], question)

    def reveal(self, texts: list[str]) -> list[str]:
        wanted = TOKEN.findall(" ".join(texts))
        names = {token: name for name, token in self.look_up(sql.SQL("token = ANY (%s)"), wanted)} if wanted else {}
        return [TOKEN.sub(lambda token: names.get(token[0], token[0]), text) for text in texts]
