"""scripts/test-upgrade.sh names the two servers in OLD_PG_CONFIG and PG_CONFIG."""

import os
import shutil

import psycopg
import pytest

from harness.cluster import Cluster, server_bindir
from harness.migration import EVERY_KIND_OF_POLICY, assert_policy_is_in_force
from harness.shop import running_shop

TOKEN = "SELECT copilot_guard.pseudonym('ada', 'contact', 'llm')"


def test_pg_upgrade_carries_policy_and_canaries():
    with running_shop(server_bindir(os.environ["OLD_PG_CONFIG"])) as old:
        old.sql(EVERY_KIND_OF_POLICY)
        old_version = old.sql("SELECT current_setting('server_version_num')::int")
        token = old.sql(TOKEN)
        old.stop()
        new = Cluster()
        try:
            new.initialize()
            # The two must agree on checksums, which initdb turns on from version 18.
            for cluster in (old, new):
                cluster.run("pg_checksums", "--enable", "--no-sync", "-D", cluster.data, check=False)
            upgrade = new.run("pg_upgrade", "--no-sync", "-U", "postgres", "-b", old.bindir, "-B", new.bindir,
                              "-d", old.data, "-D", new.data, check=False)
            logs = [path.read_text()[-1000:] for path in new.home.glob("**/pg_upgrade_dump_*.log")]
            assert upgrade.returncode == 0, "\n".join([upgrade.stdout[-1000:], *logs])
            new.start()
            assert new.sql("SELECT current_setting('server_version_num')::int") > old_version
            assert_policy_is_in_force(new)

            with pytest.raises(psycopg.errors.ConfigFileError, match="is missing"):
                new.sql(TOKEN)
            new.run(shutil.which("cp"), "-p", old.data / "copilot_guard_token.key", new.data)
            new.restart()
            assert new.sql(TOKEN) == token
        finally:
            new.destroy()
