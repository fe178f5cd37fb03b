"""The event store under floods, crashes and failing disks. Each test has a cluster of its own."""

import contextlib
import os
import shutil
import signal
import subprocess

import psycopg
import pytest

from harness.cluster import SERVER_USER, Cluster, wait_until
from harness.event_store import REFUSED, Store, paused_worker, running_store, wait_for_crash_recovery


def test_every_refusal_of_a_flood_is_stored_or_counted():
    with running_store() as store:
        store.refuse(12_500, connections=8)
        store.settle()
        stored, lost = store.refused_and_lost()
        assert stored + lost == 100_000
        assert stored > 5_000, "the queue alone holds more"
        assert store.problem() is None


def test_a_stuck_worker_blocks_no_query_and_the_loss_is_recorded():
    with running_store(queue_size="64kB") as store:
        with paused_worker(store):
            store.refuse(1000)
            stored, lost = store.refused_and_lost()
            assert stored == 0 < lost
        store.settle()
        assert store.refused_and_lost() == (1000 - lost, lost)
        assert store.cluster.sql("SELECT lost FROM copilot_guard.events WHERE rule = 'events_lost'") == [(lost,)]
        wait_until(lambda: f"{lost} events were lost" in store.cluster.log())
        assert store.cluster.sql("TABLE notes") == [(1,)]


@pytest.mark.parametrize("whole_server", [False, True], ids=["postmaster", "every process"])
def test_the_chain_verifies_after_kill_9_in_mid_flood(whole_server):
    with running_store(file_size="64kB", files=1000) as store:
        cluster = store.cluster
        postmaster = int((cluster.data / "postmaster.pid").read_text().split()[0])
        clients = [store.start_refusals(50_000) for _ in range(4)]
        wait_until(lambda: len(store.files()) > 10)
        seen = store.refused_and_lost()[0]
        children = [store.status("worker_pid"), *(pid for pid, in cluster.sql("SELECT pid FROM pg_stat_activity"))]
        for pid in [postmaster, *(children if whole_server else [])]:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        for client in clients:
            client.kill()
            client.wait()

        # The server does not start while a process of the old one is left.
        start = ["-D", cluster.data, "-w", "-l", cluster.home / "server.log", "start"]
        wait_until(lambda: cluster.run("pg_ctl", *start, check=False).returncode == 0)
        store.refuse(10)
        store.settle()
        assert store.problem() is None
        assert store.refused_and_lost()[0] >= seen + 10
        assert store.count("store_interrupted") == 1


def test_queued_events_survive_the_crash_of_a_process():
    with running_store() as store:
        with paused_worker(store) as worker:
            store.refuse(500)
            os.kill(worker, signal.SIGKILL)
        wait_for_crash_recovery(store, worker)
        assert (store.refused_and_lost(), store.count("store_interrupted"), store.problem()) == ((500, 0), 0, None)


def test_no_event_is_lost_or_repeated_by_restarts():
    with running_store() as store:
        for mode in ["fast", "immediate", "smart"]:
            store.refuse(200)
            store.cluster.stop(mode)
            store.cluster.start()
            store.settle()
        worker = store.status("worker_pid")
        os.kill(worker, signal.SIGTERM)
        store.refuse(200)
        wait_for_crash_recovery(store, worker)
        assert (store.refused_and_lost(), store.count("store_interrupted"), store.problem()) == ((800, 0), 0, None)


def test_a_torn_last_line_is_cut_off_but_a_removed_one_stays_missing():
    with running_store() as store:
        def restart_with(change):
            store.refuse(5)
            store.cluster.stop()
            store.files()[-1].write_bytes(change(store.lines()))
            store.cluster.start()
            store.refuse(5)
            store.settle()

        restart_with(lambda lines: b"".join(lines) + lines[-1][:90])
        restart_with(lambda lines: b"".join(lines) + bytes(4096))
        assert (store.refused_and_lost(), store.problem()) == ((20, 0), None)
        restart_with(lambda lines: b"".join(lines[:-2]))
        assert "are missing before this line" in store.problem()


def test_a_full_disk_keeps_events_queued_and_leaves_no_torn_line():
    with running_store(queue_size="64kB") as store:
        def limit_file_size(size):
            command = ["prlimit", f"--pid={store.status('worker_pid')}", f"--fsize={size}:"]
            subprocess.run(command, user=SERVER_USER, check=True)

        limit_file_size(10_000)
        store.refuse(1000)
        assert "could not write" in wait_until(lambda: store.status("problem"))
        assert store.problem() is None
        assert store.cluster.sql("TABLE notes", user="model") == [(1,)]
        limit_file_size("unlimited")
        store.settle()
        stored, lost = store.refused_and_lost()
        assert stored > 100 and lost > 0 and stored + lost == 1000
        assert store.problem() is None


def test_what_an_unwritable_store_loses_at_shutdown_is_recorded_after_it():
    with running_store() as store:
        store.files()[-1].chmod(0o400)
        store.refuse(50)
        store.cluster.stop()
        assert "50 events were lost" in store.cluster.log()
        store.files()[-1].chmod(0o600)
        store.cluster.start()
        store.settle()
        assert (store.refused_and_lost(), store.problem()) == ((0, 50), None)


def test_a_directory_that_cannot_be_made_is_reported_and_tried_again():
    with running_store() as store:
        cluster = store.cluster
        cluster.configure(**{"copilot_guard.event_directory": cluster.home / "later" / "events"})
        cluster.restart()
        with pytest.raises(psycopg.errors.ReadOnlySqlTransaction):
            cluster.sql(REFUSED, user="model")
        wait_until(lambda: "events cannot be stored: could not create directory" in cluster.log())
        (cluster.home / "later").mkdir()
        (cluster.home / "later").chmod(0o777)
        store.settle()
        assert (store.refused_and_lost(), store.problem()) == ((1, 0), None)
        assert cluster.log().count("events cannot be stored") == 1


def test_events_go_on_when_the_directory_is_removed_and_the_gap_shows():
    with running_store() as store:
        store.refuse(5)
        store.settle()
        store.directory.rename(store.cluster.home / "taken")
        store.refuse(3)
        store.settle()
        assert store.refused_and_lost() == (3, 0)
        assert "events 1 to" in store.problem()


def test_rotation_bounds_the_size_and_never_disturbs_a_check():
    with running_store(file_size="64kB", files=3) as store:
        client = store.start_refusals(5000)
        while client.poll() is None:
            assert store.problem() is None
        store.cluster.restart()
        store.settle()
        assert len(store.files()) == 3
        assert all(file.stat().st_size <= 64 * 1024 for file in store.files())
        assert store.problem() is None
        store.files()[0].unlink()
        assert "are missing" in store.problem()


def test_a_hot_standby_keeps_events_of_its_own():
    with running_store() as primary:
        primary.refuse(2)
        primary.settle()
        standby = Store(Cluster())
        try:
            standby.cluster.run("pg_basebackup", "-d", primary.cluster.url(), "-D", standby.cluster.data,
                                "--write-recovery-conf", "--no-sync", "--checkpoint=fast")
            # A backup copies file by file, so its anchor may be newer than its events.
            primary.refuse(1)
            primary.cluster.restart()
            shutil.copyfile(primary.directory / "anchor", standby.directory / "anchor")
            standby.cluster.configure(port=standby.cluster.port)
            standby.cluster.start()
            standby.refuse(10)
            standby.settle()
            assert standby.cluster.sql("SELECT pg_is_in_recovery()") == [(True,)]
            assert (standby.refused_and_lost(), standby.problem()) == ((12, 0), None)
            assert primary.refused_and_lost() == (3, 0)
        finally:
            standby.cluster.destroy()


def test_two_servers_do_not_write_to_one_directory():
    with running_store() as first, running_store() as second:
        second.cluster.configure(**{"copilot_guard.event_directory": first.directory})
        second.cluster.restart()
        second.refuse(3)
        assert "in use by another server" in wait_until(lambda: second.status("problem"))
        assert (first.refused_and_lost(), first.problem()) == ((0, 0), None)


def test_a_reload_shrinks_the_store_and_opens_it_to_a_log_shipper():
    with running_store() as store:
        store.refuse(1000)
        store.cluster.configure(log_file_mode="0640", **{
            "copilot_guard.event_file_size": "64kB", "copilot_guard.event_files": 2})
        store.cluster.sql("SELECT pg_reload_conf()")

        def has_shrunk():
            store.refuse()
            store.settle()
            return sum(map(len, store.lines())) <= 128 * 1024

        wait_until(has_shrunk)
        assert store.files()[-1].stat().st_mode & 0o777 == 0o640
        assert store.problem() is None
