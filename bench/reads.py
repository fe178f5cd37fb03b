"""The rate of reads that the store sustains, and how fast a million are read back."""

import argparse
import os
import re
from pathlib import Path

from event_store import seconds
from harness.event_store import Store
from measuring import print_table, server

CONNECTIONS = 4


def processor_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reads", type=int, default=1_000_000)
    wanted = parser.parse_args().reads

    with server("copilot_guard", fsync="on") as cluster:
        store = Store(cluster, "read")
        cluster.run("pgbench", "-iq", cluster.url())

        def rate(queries: int) -> float:
            options = ["-nS", "-M", "prepared", "-c", CONNECTIONS, "-t", queries // CONNECTIONS, "-h", cluster.home]
            output = cluster.run("pgbench", *options, "-p", cluster.port, "-U", "guarded", "postgres").stdout
            return float(re.findall(r"^tps = ([\d.]+)", output, re.MULTILINE)[0])

        unrecorded = rate(wanted // 4)
        cluster.sql("""SELECT copilot_guard.guard_role('guarded', '{"record_reads": true}')""")
        recorded = rate(wanted)
        store.settle()
        (lost,), = cluster.sql("SELECT lost_reads FROM copilot_guard.activity WHERE role = 'guarded'")
        (stored,), = cluster.sql("SELECT count(*) FROM copilot_guard.reads")
        worker = processor_seconds(store.status("worker_pid"))
        size = sum(file.stat().st_size for file in store.files())
        print_table(f"{wanted:,} prepared look-ups from {CONNECTIONS} connections, with fsync on", ["", "Result"], [
            ["Per second, without `record_reads`", f"{unrecorded:,.0f}"],
            ["Per second, with it", f"{recorded:,.0f} ({recorded / unrecorded:.2f})"],
            ["Stored and lost", f"{stored:,} and {lost:,}"],
            ["Stored for each second of the worker's processor time", f"{stored / worker:,.0f}"],
            ["Bytes for each", f"{size / stored:,.0f}"],
        ])
        queries = {
            "`verify_reads()`": "SELECT * FROM copilot_guard.verify_reads()",
            "`read_totals()`": "SELECT * FROM copilot_guard.read_totals()",
            "The distinct `named` of `reads`": "SELECT DISTINCT role, named FROM copilot_guard.reads",
            "All of `reads`": "SELECT count(r) FROM copilot_guard.reads r",
        }
        times = {name: seconds(lambda: cluster.sql(query)) for name, query in queries.items()}
        print_table("Reading them", ["Query", "Seconds", "Of verifying"],
                    [[name, f"{time:.1f}", f"{time / times['`verify_reads()`']:.2f}"] for name, time in times.items()])


if __name__ == "__main__":
    main()
