"""PgBouncer in front of a test server, with one backend in each pool."""

import contextlib
import os
import shutil
import subprocess

import psycopg

from harness.cluster import SERVER_USER, free_port, wait_until
from harness.shop import lacks_neighbours

PGBOUNCER = shutil.which("pgbouncer", path=os.environ["PATH"] + ":/usr/sbin")


@contextlib.contextmanager
def running_pgbouncer(server, users, settings):
    """Gives its port."""
    if not PGBOUNCER:
        lacks_neighbours({"pgbouncer"})
    port = free_port()
    (server.home / "users.txt").write_text("".join(f'"{user}" ""\n' for user in users))
    (server.home / "pgbouncer.ini").write_text(
        f"[databases]\npostgres = host=127.0.0.1 port={server.port}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        f"auth_type = trust\nauth_file = users.txt\ndefault_pool_size = 1\n{settings}\n"
    )

    def is_listening():
        with contextlib.suppress(psycopg.OperationalError):
            psycopg.connect(host="127.0.0.1", port=port, user=users[0], dbname="postgres").close()
            return True

    with subprocess.Popen([PGBOUNCER, "-q", "pgbouncer.ini"], cwd=server.home, user=SERVER_USER) as pooler:
        try:
            wait_until(is_listening)
            yield port
        finally:
            pooler.kill()
