"""How soon an event can be read, and what a flood loses."""

import statistics
import time
from collections.abc import Callable

import psycopg
from harness.event_store import REFUSED, running_store
from measuring import print_table

FLOOD, CONNECTIONS = 100_000, 8


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def main() -> None:
    with running_store() as store:
        store.cluster.configure(fsync="on")
        store.cluster.restart()
        with store.cluster.connect("model") as model, store.cluster.connect() as admin:
            def wait_for(refusals: int) -> None:
                query = "SELECT count(*) FROM copilot_guard.events WHERE action = 'refused'"
                while admin.execute(query).fetchone()[0] < refusals:
                    pass

            delays: list[float] = []
            while len(delays) < 50:
                try:
                    model.execute(REFUSED)
                except psycopg.errors.ReadOnlySqlTransaction:
                    delays.append(seconds(lambda: wait_for(len(delays) + 1)))
                else:
                    raise RuntimeError("the write was not refused")

        flood = seconds(lambda: store.refuse(FLOOD // CONNECTIONS, CONNECTIONS))
        store.settle()
        _, lost = store.refused_and_lost()
        print_table("The event store, with its default settings and fsync on", ["", "Result"], [
            ["From a refusal to its row in `events`, median and worst of 50",
             f"{statistics.median(delays) * 1000:.1f} ms, {max(delays) * 1000:.1f} ms"],
            [f"{FLOOD:,} refusals from {CONNECTIONS} connections", f"{FLOOD / flood:,.0f} per second, {lost:,} lost"],
        ])


if __name__ == "__main__":
    main()
