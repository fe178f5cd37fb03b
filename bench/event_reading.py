"""What queries on the stored events cost, against verify_events() and against reading them all."""

import statistics
import time
from datetime import datetime, timedelta, timezone

from harness.cluster import Cluster
from harness.event_store import running_store, stored_event, write_history
from measuring import print_table

SIZES = [100_000, 1_000_000]
EVENTS_PER_FILE = 18_000  # about the default file size
ROUNDS = 7
START = datetime(2024, 1, 1, tzinfo=timezone.utc)

VERIFY = "SELECT ok FROM copilot_guard.verify_events()"
STATS = "TABLE copilot_guard.stats"
EVERYTHING = "SELECT count(e.*) FROM copilot_guard.events e"


def span(events: int) -> str:
    first = START + timedelta(seconds=50_000)
    return f"{EVERYTHING} WHERE time >= '{first}' AND time < '{first + timedelta(seconds=events)}'"


def milliseconds(cluster: Cluster, query: str) -> float:
    """In a new session, which has nothing of its own to start from."""
    with cluster.connect() as admin:
        start = time.perf_counter()
        admin.execute(query)
        return (time.perf_counter() - start) * 1000


def main() -> None:
    for size in SIZES:
        with running_store(files=100) as store:
            write_history(store, (stored_event(START + timedelta(seconds=number), role=f"role {number % 7}")
                                  for number in range(size)), EVENTS_PER_FILE)
            first = milliseconds(store.cluster, span(100))
            queries = [VERIFY, STATS, EVERYTHING, span(100), span(10_000)]
            rounds = [[milliseconds(store.cluster, query) for query in queries] for _ in range(ROUNDS)]
        verify, stats, everything, short, long = (float(statistics.median(times)) for times in zip(*rounds))
        print_table(f"Reading {size:,} events, median of {ROUNDS} interleaved rounds", ["Query", "ms", "Ratio"], [
            ["`verify_events()`", f"{verify:.0f}", ""],
            ["`stats`", f"{stats:.0f}", f"{stats / verify:.2f} of verifying"],
            ["All of `events`", f"{everything:.0f}", ""],
            *[[f"`events` in a span of {name}", f"{spent:.1f}", f"{spent / everything:.3f} of all"]
              for name, spent in [("10,000", long), ("100", short), ("100, the first read after a restart", first)]],
        ])


if __name__ == "__main__":
    main()
