"""A throwaway cluster of the server that PG_CONFIG names, listening on loopback."""

import atexit
import contextlib
import functools
import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import psycopg

# The server refuses to run as root.
SERVER_USER = "nobody" if os.geteuid() == 0 else None


def server_bindir(pg_config=None):
    pg_config = pg_config or os.environ.get("PG_CONFIG", "pg_config")
    return Path(subprocess.check_output([pg_config, "--bindir"], text=True).strip())


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=30):
    """Returns the first true value of condition(). The deadline only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return value


class Cluster:
    def __init__(self, bindir=None):
        self.bindir = bindir or server_bindir()
        self.home = Path(tempfile.mkdtemp(prefix="copilot-guard-test."))
        self.data = self.home / "data"
        self.port = free_port()
        if SERVER_USER:
            shutil.chown(self.home, SERVER_USER)

    def run(self, program, *arguments, check=True):
        """Runs one of the server's programs as the cluster's owner."""
        done = subprocess.run(
            [self.bindir / program, *map(str, arguments)],
            user=SERVER_USER, cwd=self.home, capture_output=True, text=True,
        )
        assert not check or done.returncode == 0, done.stdout + done.stderr + self.log()[-2000:]
        return done

    def initialize(self, **settings):
        self.run(shutil.which("cp"), "-Rp", empty_cluster(self.bindir).data, self.data)
        defaults = {"shared_preload_libraries": "copilot_guard", "fsync": "off", "unix_socket_directories": self.home}
        self.configure(listen_addresses="127.0.0.1", port=self.port, **{**defaults, **settings})

    def configure(self, **settings):
        with (self.data / "postgresql.conf").open("a") as file:
            file.writelines(f"{name} = '{value}'\n" for name, value in settings.items())

    def start(self):
        self.run("pg_ctl", "-D", self.data, "-w", "-l", self.home / "server.log", "start")

    def stop(self, mode="fast"):
        self.run("pg_ctl", "-D", self.data, "-w", "-m", mode, "stop")

    def restart(self):
        self.stop()
        self.start()

    def destroy(self):
        self.run("pg_ctl", "-D", self.data, "-w", "-m", "immediate", "stop", check=False)
        shutil.rmtree(self.home, ignore_errors=True)

    def url(self, user="postgres", database="postgres"):
        return f"postgresql://{user}@127.0.0.1:{self.port}/{database}"

    def connect(self, user="postgres", database="postgres", **options):
        return psycopg.connect(
            host="127.0.0.1", port=self.port, user=user, dbname=database, **{"autocommit": True, **options}
        )

    def sql(self, query, parameters=None, user="postgres", database="postgres"):
        """Runs SQL on a new connection and returns its rows, if it has any."""
        with self.connect(user, database) as connection:
            cursor = connection.execute(query, parameters)
            return cursor.fetchall() if cursor.description else None

    def has_icu(self):
        return bool(self.sql("SELECT 1 FROM pg_collation WHERE collname = 'und-x-icu'"))

    def case_blind_collation(self):
        """What follows CREATE COLLATION name. A server without ICU has no such collation, and gets a plain one."""
        if self.has_icu():
            return "(provider = icu, locale = 'und-u-ks-level2', deterministic = false)"
        return 'FROM "C"'

    def log(self):
        path = self.home / "server.log"
        return path.read_text(errors="replace") if path.exists() else ""


@functools.cache
def empty_cluster(bindir: Path) -> Cluster:
    """What initdb writes, which is much quicker to copy than to write again."""
    cluster = Cluster(bindir)
    atexit.register(shutil.rmtree, cluster.home)
    cluster.run("initdb", "-D", cluster.data, "--no-sync", "-A", "trust", "-U", "postgres", "-E", "UTF8", "--locale=C")
    return cluster


@contextlib.contextmanager
def running_cluster(bindir=None, **settings):
    cluster = Cluster(bindir)
    try:
        cluster.initialize(**settings)
        cluster.start()
        yield cluster
    finally:
        cluster.destroy()
