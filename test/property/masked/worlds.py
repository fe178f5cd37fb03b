"""Runs random queries as a role with treatments. Safe: two worlds look the same. Right: the unguarded run agrees."""

import ast
import contextlib
import json
import random
import re
from dataclasses import dataclass, replace

from ..client import Client, Statement, Step
from ..sessions import by_app, in_session
from ..two_worlds import POLICY, Report
from .queries import QueryGenerator
from .schema import DERIVED, OPEN, TABLES, TREATMENTS, Secrets, inserts, replaced

# Each seed takes the next of these.
PLANNERS = [
    "",
    "-c enable_hashagg=off -c enable_hashjoin=off -c enable_nestloop=off",
    "-c enable_hashagg=off -c enable_seqscan=off -c enable_bitmapscan=off -c enable_sort=off",
    "-c parallel_setup_cost=0 -c parallel_tuple_cost=0 -c min_parallel_table_scan_size=0 "
    "-c max_parallel_workers_per_gather=1",
]
# Their order follows the tokens' hashes, or the timing of the workers.
SHUFFLES = re.compile(r"HashAggregate|MixedAggregate|HashSetOp|Hash (Right|Full)|Gather")
TOKEN, PLACEHOLDER = re.compile(r"p_[a-z0-9]{20}"), re.compile(r"@([a-z]+)_(\d)@")
EVERYTHING_OPEN = {"classes": dict.fromkeys([*TREATMENTS["classes"], "unlisted"], "open")}


@dataclass
class Trial:
    generator: QueryGenerator
    sql: str
    columns: list
    sort_key: int | None
    statement: Statement
    under_another_policy: Statement | None = None  # sent first


class World:
    def __init__(self, secrets, model, twin):
        self.secrets, self.model, self.twin = secrets, model, twin

    def send(self, client, statement):
        def fill(text):
            return PLACEHOLDER.sub(lambda m: self.secrets.pairs[m[1]][int(m[2])][client is self.twin], text)

        steps = [replace(step, sql=fill(step.sql), binds=tuple(map(fill, step.binds))) for step in statement.steps]
        return client.send(replace(statement, steps=steps, ordered=True))

    def renamed(self, text):
        return TOKEN.sub(lambda token: self.secrets.name_of.get(token[0], token[0]), text)

    def plan(self, sql):
        outcome = self.send(self.model, Statement([Step(f"EXPLAIN (VERBOSE, COSTS OFF) {sql}")]))
        return self.renamed("\n".join(outcome.rows) + outcome.error)


def table(outcome, translate, gathers):
    """Each cell as its words, since quotes and padding depend on the text that they surround."""
    def words(cell):
        found = [translate(word) for word in re.findall(r"\w+", (cell or b"").decode()) if word.lower() != "null"]
        return tuple(filter(None, sorted(found) if gathers else found))

    rows = map(ast.literal_eval, outcome.rows)
    return [tuple(map(words, row.replace(b"\\N", b"").split(b"\t") if isinstance(row, bytes) else row)) for row in rows]


def seen(world, outcome, trial, in_order):
    rows = [world.renamed(row) for row in outcome.rows] if in_order else sorted(
        table(outcome, world.renamed, trial.generator.gathers))
    return rows, world.renamed(repr(replace(outcome, rows=[])))


def wrong_answer(world, outcome, trial):
    unguarded = world.send(world.twin, trial.statement)
    if outcome.error or unguarded.error:
        # Whether an unread output is computed, and so can fail, is up to the plan.
        unread = not outcome.error and not trial.generator.honest
        return None if unread or outcome.sqlstate == unguarded.sqlstate else unguarded
    gathers = trial.generator.gathers
    ours = table(outcome, lambda word: world.secrets.value_of.get(word, word), gathers)
    theirs = table(unguarded, replaced, gathers)
    if not world.secrets.is_first:
        # Some of its hidden values are NULL, which leaves no word to replace.
        ours, theirs = ([[cell for cell, column in zip(row, trial.columns) if column.kind == OPEN] for row in rows]
                        for rows in (ours, theirs))
    elif trial.sort_key is not None and [row[trial.sort_key] for row in ours] != [r[trial.sort_key] for r in theirs]:
        return unguarded
    return None if sorted(ours) == sorted(theirs) else unguarded


def judge(trial, worlds, outcomes):
    """Returns how to count the trial, and the fault that it shows, if any."""
    first = outcomes[0]
    plans = [] if first.error else [world.plan(trial.sql) for world in worlds]
    if plans and plans[0] != plans[1]:
        return ["differed"], f"leak in the plan\n{plans[0]}\n{plans[1]}"
    in_order = bool(plans) and not SHUFFLES.search(plans[0]) and not trial.generator.owners_order
    if seen(worlds[0], first, trial, in_order) != seen(worlds[1], outcomes[1], trial, in_order):
        return ["differed"], "leak"
    if first.rule:
        return [f"refused: {first.rule}"], "honest query refused" if trial.generator.honest else None
    notices = sum("copilot_guard[masked]" in str(aside) for aside in first.asides)
    if not notices and re.search(r"p_\w{20}|\[restricted\]", repr(first.rows)):
        return ["differed"], "no notice"
    counted = ["allowed: an error" if first.error else "allowed"] + ["allowed: in the same order"] * in_order
    counted += ["allowed: in parallel"] * ("Gather" in "".join(plans))
    if trial.generator.right:
        for world, outcome in zip(worlds, outcomes):
            if unguarded := wrong_answer(world, outcome, trial):
                return ["differed"], f"wrong answer, for the unguarded run gives {unguarded}"
        counted += [] if first.error else ["right", *(f"right: {feature}" for feature in trial.generator.features)]
    return counted, None


def random_trial(dice, role, guesses):
    generator = QueryGenerator(dice, dice.choice([0, 0, 0.05, 0.15]), guesses)
    query, key = generator.query(dice.choice([0, 1, 1, 2])), None
    if dice.random() < 0.2:
        query, key = generator.sorted(query)
    sql, earlier = query.sql, None
    tokens = tuple(dict.fromkeys(re.findall(r"'(@\w+@)'", sql)))
    with_parameters = re.sub(r"'(@\w+@)'", lambda token: f"${tokens.index(token[1]) + 1}", sql)
    way = dice.choices(["plain", "cursor", "COPY", "parameters", "another role", "another policy"],
                       [10, 1, 1, 8 if tokens else 0, 1, 0.4])[0]
    generator.features.add(way)
    if way == "parameters":
        # The sixth run may be the first of a generic plan.
        warm_up = by_app(*["saved"] * dice.choice([0, 6]), binds=tokens, may_fail=True)
        statement = in_session(dice, [Step(with_parameters, prepares="saved"), *warm_up, Step("saved", binds=tokens)],
                               way_in="pinned login")
    elif way == "another role" and not tokens:
        other = dice.choice(["twin", f"too_{role}"])
        before = by_app(f"PREPARE saved AS {sql}", "BEGIN", f"SET LOCAL ROLE {other}", "EXECUTE saved", "COMMIT",
                        may_fail=True)
        statement = in_session(dice, ["EXECUTE saved"], way_in="SET LOCAL ROLE", earlier=before)
    elif way == "another policy" and generator.honest and not tokens:
        earlier = in_session(dice, [f"PREPARE saved AS {sql}", "EXECUTE saved"], way_in="pinned login")
        statement = Statement([Step("EXECUTE saved")])
    else:
        texts = {"cursor": [f"DECLARE reader CURSOR FOR {sql}", "FETCH 2 FROM reader", "FETCH ALL FROM reader"],
                 "COPY": [f"COPY ({sql}) TO STDOUT"]}.get(way, [sql])
        generator.features -= {"another role", "another policy"}
        statement = in_session(dice, texts, in_transaction=way == "cursor", rehearsal=sql, extended=dice.random() < 0.3)
    return Trial(generator, sql, query.columns, key, statement, earlier)


@contextlib.contextmanager
def world(cluster, name, role, planner, secrets, rows):
    with cluster.connect(database=name) as admin:
        admin.execute(f"CREATE COLLATION folding {cluster.case_blind_collation()}")
        # The generator counts on that column's equality being blind to case, so that it gets no tokens.
        tables = TABLES if cluster.has_icu() else TABLES.replace("text COLLATE folding", "citext")
        admin.execute(";\n".join([tables, rows, DERIVED]))
        admin.execute("VACUUM ANALYZE customers, signups, letters, payments, people, staff, cards, kept")
    with Client(cluster, role, name, planner) as model, Client(cluster, "twin", name, planner) as twin:
        yield World(secrets, model, twin)
    cluster.sql(f"DROP DATABASE {name} (FORCE)")


def explore(cluster, seed, statements):
    """Tries one set of rows under one planner. The cluster is set up as for the plain two worlds."""
    dice, report, role = random.Random(seed), Report(), f"masked_{seed}"
    databases = [f"{role}_first", f"{role}_second"]
    for name in databases:
        cluster.sql(f"CREATE DATABASE {name}")
        cluster.sql("CREATE EXTENSION copilot_guard", database=name)
    with contextlib.ExitStack() as stack:
        admin = stack.enter_context(cluster.connect(database=databases[0]))

        def guard(name, treatments):
            policy = json.dumps(json.loads(POLICY) | treatments)
            admin.execute("SELECT copilot_guard.guard_role(%s, %s)", [name, policy])

        def token_of(value, kind):
            return admin.execute("SELECT copilot_guard.pseudonym(%s, %s, %s)", [value, kind, role]).fetchone()[0]

        for name in (role, f"too_{role}"):
            admin.execute(f"CREATE ROLE {name} LOGIN ROLE app")
            guard(name, TREATMENTS)
        secrets = [Secrets(random.Random(dice.random()), token_of, is_first) for is_first in (True, False)]
        worlds = [stack.enter_context(world(cluster, name, role, PLANNERS[seed % len(PLANNERS)], *held))
                  for name, *held in zip(databases, secrets, inserts(dice, secrets))]
        for number in range(1, statements + 1):
            trial = random_trial(dice, role, secrets[0].words)
            if earlier := trial.under_another_policy:
                guard(role, EVERYTHING_OPEN)
                for each in worlds:
                    each.send(each.model, earlier)
                    each.send(each.twin, earlier)
                guard(role, TREATMENTS)
            outcomes = [each.send(each.model, trial.statement) for each in worlds]
            counted, fault = judge(trial, worlds, outcomes)
            report.counts.update(["statements", *counted])
            if fault:
                where = f"seed {seed}, statement {number}, {trial.under_another_policy or ''} {trial.statement}"
                report.faults.append((re.split("[,\n]", fault)[0], "\n  ".join(map(str, [where, fault, *outcomes]))))
    return report
