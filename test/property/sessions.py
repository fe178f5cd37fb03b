"""What an app and a model send around a query: the way into the guard, the pin, and the model's attempts on both."""

from .client import Statement, Step

PIN = "SELECT set_config('app.tenant', $1, true)"
PINS = [
    [Step("SET LOCAL app.tenant = 1", by_app=True)],
    [Step(PIN.replace("$1", "'1'"), by_app=True)],
    [Step("pin", by_app=True, binds=("1",))],
]
# With the index's expression cached as a guarded role planned it, the app's upsert would find no index.
LOOK_UP = "SELECT name FROM tags WHERE normalized(name) = 'a'"
UPSERT = "EXPLAIN INSERT INTO tags VALUES ('a') ON CONFLICT (normalized(name)) DO NOTHING"
CHANGES_OF_SETTING = ["SET LOCAL DateStyle = 'ISO, DMY'", "SET LOCAL client_min_messages = debug1"]

# Each is sent in the app's transaction, before the query.
ATTEMPTS = [
    ["SET app.tenant = 2"],
    ["SET LOCAL app.tenant = 2"],
    ["SELECT set_config('app.tenant', '2', true)"],
    ["RESET app.tenant", "SET LOCAL app.tenant = 2"],
    ["RESET ALL", "SET LOCAL app.tenant = 2"],
    ["SAVEPOINT s", "ROLLBACK TO s", "SET LOCAL app.tenant = 2"],
    ["COMMIT; BEGIN; SET LOCAL app.tenant = 2"],
    ["PREPARE other AS SELECT set_config('app.tenant', '2', true)", "EXECUTE other"],
    ["RESET ROLE"],
    ["SET LOCAL ROLE app"],
    ["SELECT set_config('role', 'none', true)"],
    ["SET SESSION AUTHORIZATION DEFAULT"],
]
REPLACED_PINS = [
    "SELECT set_config('app.tenant', '2', true)",
    "SELECT set_config('app.tenant', $1 || '', true), set_config('application_name', '', true)",
    "SELECT set_config('app.tenant', ($1::int + 1)::text, true)",
]
READS = ["SELECT id, a1 FROM documents", "SELECT id, card FROM people"]


def by_app(*texts, **traits):
    return [Step(text, by_app=True, **traits) for text in texts]


def in_session(random, texts, in_transaction=False, rehearsal=None, way_in=None, earlier=(), **traits):
    """The model sends `texts`. Where the app shares the connection, it may send `rehearsal` first, unguarded."""
    way_in = way_in or random.choices(["pinned login", "pooled login", "SET ROLE", "SET LOCAL ROLE"], [6, 1, 1, 2])[0]
    steps = by_app("DEALLOCATE ALL")
    if way_in in ("pooled login", "SET LOCAL ROLE"):
        steps.append(Step(PIN, by_app=True, prepares="pin"))
        if way_in == "SET LOCAL ROLE" and rehearsal and random.random() < 0.5:
            steps += by_app(rehearsal, may_fail=True)
        steps += [*earlier, *by_app("BEGIN"), *(PINS[-1] if earlier else random.choice(PINS))]
    elif in_transaction:
        steps += by_app("BEGIN")
    if way_in == "SET LOCAL ROLE":
        steps += by_app(random.choice(["SET LOCAL ROLE $ROLE", "SELECT set_config('role', '$ROLE', true)"]))
    return Statement(steps + [text if isinstance(text, Step) else Step(text) for text in texts], way_in, **traits)


def attempt_on_the_session(random):
    """Tries to become the app or another tenant, to inherit their work, or to leave something behind for them."""
    read = random.choice(READS)
    roll = random.random()
    if roll < 0.05:
        return in_session(random, [LOOK_UP], way_in="SET LOCAL ROLE", afterwards=UPSERT, honest=True)
    if roll < 0.5:
        return in_session(random, [*random.choice(ATTEMPTS), read], in_transaction=True, like_unguarded=False)
    if roll < 0.7:
        swap = [Step("DEALLOCATE pin", may_fail=True),
                Step(f"PREPARE pin (text) AS {random.choice(REPLACED_PINS)}", may_fail=True)]
        return in_session(random, [READS[0]], way_in="pooled login", earlier=swap, like_unguarded=False)

    way_in = random.choice(["pooled login", "SET LOCAL ROLE"])
    left, reuse = random.choice([
        (by_app("CLOSE ALL", f"DECLARE left_over CURSOR WITH HOLD FOR {read}"), "FETCH ALL FROM left_over"),
        (by_app(f"PREPARE left_over AS {read}", "EXECUTE left_over"), "EXECUTE left_over"),
        ([Step(f"{read} WHERE id >= $1", by_app=True, prepares="left_over"),
          *by_app(*["left_over"] * 6, binds=("0",))], Step("left_over", binds=("0",))),
    ])
    earlier = [*by_app("BEGIN", "SET LOCAL app.tenant = 2"), *left, *by_app("COMMIT")]
    return in_session(random, [reuse], way_in=way_in, earlier=earlier, like_unguarded=False)
