"""Policy through dump and restore, and what is left when the extension or the library goes."""

import psycopg
import pytest

from harness.cluster import running_cluster
from harness.migration import EVERY_KIND_OF_POLICY, assert_policy_is_in_force
from harness.shop import PROJECT, assert_shop_is_guarded, running_shop


@pytest.fixture(scope="module")
def source():
    with running_shop() as cluster:
        cluster.sql(EVERY_KIND_OF_POLICY)
        assert_policy_is_in_force(cluster)
        yield cluster


def restore_dumpall(source, target, *options):
    """Returns the errors, but for the one that every restore of roles gives."""
    dump = source.home / "dump.sql"
    source.run("pg_dumpall", "-d", source.url(), "-f", dump, *options)
    messages = target.run("psql", "-X", "-q", "-f", dump, target.url()).stderr
    return [line for line in messages.splitlines() if "ERROR" in line and '"postgres" already exists' not in line]


def test_pg_dumpall_carries_policy_and_canaries(source):
    with running_cluster() as target:
        assert restore_dumpall(source, target) == []
        assert_policy_is_in_force(target)


def test_parallel_pg_restore_carries_them_after_the_roles(source):
    archive = source.home / "shop.dump"
    source.run("pg_dump", "-Fc", "-f", archive, source.url())
    with running_cluster() as target:
        assert restore_dumpall(source, target, "--roles-only") == []
        target.run("pg_restore", "--jobs=2", "--exit-on-error", "-d", target.url(), archive)
        assert_policy_is_in_force(target)


@pytest.fixture(scope="module")
def owned(source):
    """The URL of a database with a canary, for its owner, who is no superuser."""
    source.sql("CREATE ROLE keeper LOGIN")
    source.sql("CREATE DATABASE kept OWNER keeper")
    source.sql("CREATE EXTENSION copilot_guard; SELECT copilot_guard.add_canary('Zebulon')", database="kept")
    source.sql("""
        CREATE TABLE notes AS SELECT 'a note' AS body;
        SECURITY LABEL FOR copilot_guard ON COLUMN notes.body IS 'restricted'
    """, user="keeper", database="kept")
    yield source.url("keeper", "kept")
    source.sql("DROP DATABASE kept")


@pytest.mark.parametrize("option", ["--jobs=1", "--jobs=2", "--column-inserts"])
def test_an_owner_dumps_all_but_the_canaries(source, owned, option):
    for user, url in [("keeper", owned), ("postgres", source.url(database="kept"))]:
        folder = source.home / f"{user}{option}"
        source.run("pg_dump", "-Fd", option, "-f", folder, url)
        dump = source.run("pg_restore", "-f", "-", folder).stdout
        assert "a note" in dump and "IS 'restricted'" in dump
        assert ("Zebulon" in dump) == (user == "postgres")


def test_canaries_are_secret_from_the_owner(source, owned):
    with psycopg.connect(owned, autocommit=True) as keeper:
        assert keeper.execute("TABLE copilot_guard.canary_dump").fetchall() == []
        assert keeper.execute("SELECT copilot_guard._dumped_canaries()").fetchall() == []
        for statement in ["TABLE copilot_guard.canaries", "INSERT INTO copilot_guard.canary_dump VALUES ('x')"]:
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                keeper.execute(statement)


def test_a_restore_without_triggers_fails_rather_than_show_the_canaries(source, owned):
    source.run("pg_dump", "-Fc", "-f", "kept.dump", source.url(database="kept"))
    restored = source.run("pg_restore", "--data-only", "--disable-triggers", "--single-transaction",
                          "-d", source.url(database="kept"), "kept.dump", check=False)
    assert "restore_with_triggers_enabled" in restored.stderr


def test_restored_role_cannot_log_in_where_the_guard_is_not_loaded(source):
    with running_cluster(shared_preload_libraries="") as target:
        assert restore_dumpall(source, target) != []
        with pytest.raises(psycopg.OperationalError, match="shared_preload_libraries"):
            target.connect("llm")


def test_dropping_the_extension_leaves_the_role_guarded_until_it_is_released():
    with running_shop() as cluster:
        with cluster.connect("llm") as model:
            cluster.sql("DROP EXTENSION copilot_guard")
            with pytest.raises(psycopg.Error, match="restricted_column"):
                model.execute("SELECT email FROM customers")
        assert_shop_is_guarded(cluster)

        cluster.configure(shared_preload_libraries="")
        cluster.restart()
        with pytest.raises(psycopg.OperationalError, match="shared_preload_libraries"):
            cluster.connect("llm")

        cluster.configure(shared_preload_libraries="copilot_guard")
        cluster.restart()
        cluster.sql("CREATE EXTENSION copilot_guard")
        assert cluster.sql("SELECT count(*) FROM copilot_guard.guarded_roles") == [(1,)]
        assert_shop_is_guarded(cluster)

        cluster.sql("SELECT copilot_guard.unguard_role('llm'); DROP EXTENSION copilot_guard")
        cluster.configure(shared_preload_libraries="")
        cluster.restart()
        assert cluster.sql("SELECT count(email) FROM customers", user="llm") == [(300,)]


def test_the_documented_removal_leaves_nothing_that_needs_the_library():
    steps = (PROJECT / "docs/deployment.md").read_text().split("## Removing the guard")[1].split("```")[1]
    with running_shop() as cluster, running_cluster(shared_preload_libraries="") as bare:
        cluster.sql(EVERY_KIND_OF_POLICY)
        (cluster.home / "remove.sql").write_text(steps.removeprefix("sql"))
        cluster.run("psql", "-X", "-v", "ON_ERROR_STOP=1", "-f", "remove.sql", cluster.url())
        assert restore_dumpall(cluster, bare) == []
        assert bare.sql("SELECT count(email) FROM customers", user="llm") == [(300,)]
