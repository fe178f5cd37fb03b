"""What the generators know about a schema. This is their own account of lineage, independent of the guard's."""

from dataclasses import dataclass, field

INT, TEXT, BOOL, JSON, ARRAY = TYPES = ("int", "text", "boolean", "jsonb", "int[]")
ROWS = 6  # in most tables


@dataclass(frozen=True)
class Column:
    """A column, or any other typed expression. Only a secret one may differ between the worlds."""

    sql: str
    type: str
    secret: bool = False


@dataclass
class Relation:
    sql: str
    columns: list
    rows: int  # an upper bound, which keeps joins small
    is_table: bool = False
    refusable: bool = False  # the guard may refuse it whichever column is read
    calls_functions: bool = False
    in_definitions: bool = True  # whether views and functions may be built on it
    handles_secrets: bool = False  # an owner's code works on restricted values, so its errors may lose their text
    computes_secrets: bool = False  # it may have an output that the guard leaves out when nothing reads it


@dataclass
class Function:
    """Takes one integer."""

    name: str
    returns: str
    secret: bool
    refusable: bool
    in_definitions: bool = True
    handles_secrets: bool = False


@dataclass
class Catalog:
    relations: list = field(default_factory=list)
    functions: list = field(default_factory=list)
    probes: list = field(default_factory=list)  # each a few statements, aimed at one thing that an owner holds back

    @property
    def tables(self):
        return [relation for relation in self.relations if relation.is_table]


@dataclass
class Source:
    """An item of a FROM list, its columns qualified."""

    sql: str
    columns: list
    rows: int
    aliases: dict  # each alias that can stand for a whole row, with its columns


@dataclass
class Query:
    sql: str
    columns: list
    rows: int


def any_secret(columns):
    return any(column.secret for column in columns)


def listed(columns):
    return ", ".join(column.sql for column in columns)
