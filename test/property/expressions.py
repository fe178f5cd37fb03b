"""Random typed expressions. None depends on the order in which the server meets rows."""

import contextlib
import re

from .model import ARRAY, BOOL, INT, JSON, TEXT, TYPES, Column, any_secret

CONSTANTS = {
    INT: ["0", "1", "2", "3", "5"],
    TEXT: ["'ab'::text", "'ba'::text", "'c'::text"],
    BOOL: ["true", "false"],
    JSON: ["""'{"k": 1}'::jsonb""", "'[]'::jsonb"],
    ARRAY: ["ARRAY[1, 2]", "ARRAY[3]"],
}

# <type> is an operand of that type, <same> one of the result's type, and every <any> in a form has one random type.
# <first> repeats the first operand.
OPERATIONS = {
    INT: ["(<int> + <int>)", "abs(<int>)", "(<int> % 3)", "length(<text>)", "ascii(<text>)", "(<boolean>)::int",
          "(<int[]>)[<int>]", "cardinality(<int[]>)", "(<jsonb> ->> 'n')::int", "num_nulls(<any>, <any>)",
          "(ROW(<int>, <text>)).f1"],
    TEXT: ["(<text> || <text>)", "upper(<text>)", "(<any>)::text", "CAST(<any> AS varchar(3))::text", "md5(<text>)",
           "substr(<text>, 2)", "(<jsonb> ->> 'k')", "format('%s', <any>)", '(<text> COLLATE "default")',
           "ROW(<int>, <text>)::text", "(<int[]>)::text[]::text"],
    BOOL: ["(<any> = <any>)", "(<int> < <int>)", "(<text> >= <text>)", "(<any> IS NULL)", "(NOT <boolean>)",
           "(<boolean> AND <boolean>)", "(<boolean> OR <boolean>)", "(<any> IS DISTINCT FROM <any>)",
           "(<int> BETWEEN <int> AND 4)", "(<int> = ANY ((<int[]>)::int[]))", "(<int> IN (1, <int>))",
           "(<text> LIKE 'a%')", "((<int>, <text>) < (<int>, <text>))", "(<boolean> IS NOT TRUE)",
           "(<jsonb> @> <jsonb>)"],
    JSON: ["to_jsonb(<any>)", "jsonb_build_object('k', <any>)", "(<jsonb>)['k']"],
    ARRAY: ["ARRAY[<int>, <int>]", "array_append(<int[]>, <int>)", "(<int[]>)[1:<int>]"],
}
OF_ANY_TYPE = ["coalesce(<same>, <same>)", "nullif(<same>, <same>)", "greatest(<same>, <same>)",
               "CASE WHEN <boolean> THEN <same> ELSE <same> END", "CASE <int> WHEN <int> THEN <same> END"]
OF_WHOLE_ROWS = {
    INT: ["length({0}::text)"],
    TEXT: ["{0}::text", "({0}.*)::text", "ROW({0}.*)::text", "row_to_json({0}.*)::text", "format('%s', {0})"],
    BOOL: ["({0} IS NOT NULL)", "({0}::text < '(3')"],
    JSON: ["to_jsonb({0})", "{0}.to_jsonb"],
    ARRAY: ["ARRAY[length({0}::text)]"],
}
AGGREGATES = {
    INT: ["count(<any>)::int", "sum(<int>)::int", "count(DISTINCT <any>)::int", "max(<int>)",
          "(count(*) FILTER (WHERE <boolean>))::int", "percentile_disc(0.5) WITHIN GROUP (ORDER BY <int>)"],
    TEXT: ["min(<text>)", "string_agg(DISTINCT <text>, ',')"],
    BOOL: ["bool_or(<boolean>)", "every(<boolean>)"],
    JSON: ["jsonb_agg(DISTINCT <any>)"],
    ARRAY: ["(array_agg(DISTINCT <int>))[1:3]", "(array_agg(<int> ORDER BY (<any>)::text, (<first>) + 0))[1:3]"],
}
WINDOWS = ["(rank() OVER (ORDER BY <any>))::int", "(count(*) OVER (PARTITION BY <any>))::int",
           "(sum(<int>) OVER (PARTITION BY <boolean> ORDER BY <any>))::int",
           "(count(*) FILTER (WHERE <boolean>) OVER ())::int",
           "max(<int>) OVER (ORDER BY <int> RANGE BETWEEN 1 PRECEDING AND 1 FOLLOWING)"]


class ExpressionGenerator:
    def __init__(self, random, catalog, temptation, defining):
        self.random = random
        self.catalog = catalog
        self.temptation = temptation  # how often a choice may fall on something secret
        self.defining = defining  # the text becomes a view or function, so it must not fail or filter on secrets
        self.secrets_named = 0
        self.opaque = False  # it reaches something that the guard may refuse as a whole
        self.calls_functions = False
        self.handles_secrets = False
        self.computes_secrets = False

    @property
    def refusable(self):
        return self.opaque or self.secrets_named > 0

    def chance(self, probability):
        return self.random.random() < probability

    @contextlib.contextmanager
    def deciding_rows(self):
        """Around a clause that picks rows. An owner who filters on a secret releases it, so definitions do not."""
        saved = self.temptation
        if self.defining:
            self.temptation = 0
        yield
        self.temptation = saved

    def pick(self, candidates, is_secret):
        """A random candidate, or None. Secret ones take part only when tempted."""
        tempted = self.chance(self.temptation)
        pool = [each for each in candidates if is_secret(each)] if tempted else []
        pool = pool or [each for each in candidates if not is_secret(each)]
        return self.random.choice(pool) if pool else None

    def note(self, column):
        self.secrets_named += column.secret
        return column

    def fill(self, forms, type, scope, depth):
        # The type of a column at hand, so that the operand is seldom a constant.
        sample = self.pick([column for source in scope for column in source.columns], lambda each: each.secret)
        aliases = {"same": type, "any": sample.type if sample and sample.type in TYPES else self.random.choice(TYPES)}
        operands = []

        def operand(match):
            if match[1] == "first":
                return operands[0].sql
            operands.append(self.expression(aliases.get(match[1], match[1]), scope, depth))
            return operands[-1].sql

        sql = re.sub(r"<([a-z\[\]]+)>", operand, self.random.choice(forms))
        return Column(sql, type, any_secret(operands))

    def expression(self, type, scope, depth):
        roll = self.random.random()
        if depth <= 0 or roll < 0.35:
            return self.leaf(type, scope)
        if roll < 0.70:
            return self.fill(OPERATIONS[type], type, scope, depth - 1)
        if roll < 0.79:
            return self.fill(OF_ANY_TYPE, type, scope, depth - 1)
        if roll < 0.84:
            return self.whole_row(type, scope)
        if roll < 0.90:
            return self.call(type, scope)
        if roll < 0.91 and type == INT and not self.defining:
            return self.fill(["(6 / <int>)"], INT, scope, 0)
        return self.subquery_expression(type, scope, depth - 1)

    def leaf(self, type, scope):
        candidates = [column for source in scope for column in source.columns if column.type == type]
        column = self.pick(candidates, lambda each: each.secret)
        if column is None or self.chance(0.1):
            return Column(self.random.choice(CONSTANTS[type]), type)
        return self.note(column)

    def whole_row(self, type, scope):
        rows = [row for source in scope for row in source.aliases.items()]
        row = self.pick(rows, lambda each: any_secret(each[1]))
        if row is None:
            return self.leaf(type, scope)
        alias, columns = row
        fields = [column for column in columns if column.type == type]
        if fields and self.chance(0.3):
            name = self.random.choice(fields).sql.split(".")[1]
            sql = self.random.choice([f"({alias}).{name}", f"{name}({alias})", f"(SELECT ({alias}.*).{name})"])
        else:
            sql = self.random.choice(OF_WHOLE_ROWS[type]).format(alias)
        return self.note(Column(sql, type, any_secret(columns)))

    def call(self, type, scope):
        candidates = [
            function for function in self.catalog.functions
            if function.returns == type and (function.in_definitions or not self.defining)
        ]
        function = self.pick(candidates, lambda each: each.refusable)
        if function is None:
            return self.leaf(type, scope)
        self.calls_functions = True
        self.opaque |= function.refusable
        self.handles_secrets |= function.handles_secrets
        argument = self.leaf(INT, scope)
        return self.note(Column(f"public.{function.name}({argument.sql})", type, function.secret or argument.secret))

    def aggregate(self, type, scope):
        if type == INT and self.chance(0.1):
            return Column(f"count({self.random.choice(list(scope[0].aliases))}.*)::int", INT)
        return self.fill(AGGREGATES[type], type, scope, 0)

    def window(self, scope):
        return self.fill(WINDOWS, INT, scope, 0)

    def subquery_expression(self, type, scope, depth):
        raise NotImplementedError
