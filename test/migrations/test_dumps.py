"""Remembered names through dumps, restarts and replication."""

import psycopg
import pytest
from harness.cluster import Cluster, running_cluster, wait_until
from harness.shop import refusing_rule

from .site import PARTIAL, SCHEMA, Site, create_roles, label

EMAIL = {"public.people.email": "restricted"}
GONE = {"public.gone.secret": PARTIAL}
DROP_ONE = "CREATE TABLE gone (secret text);" + label("COLUMN gone.secret", PARTIAL) + "DROP TABLE gone"


def dump(site, user="postgres", *options):
    archive = site.cluster.home / f"{site.database}.dump"
    site.cluster.run("pg_dump", "-Fc", "-f", archive, *options, site.cluster.url(user, site.database))
    return archive


def restore(site, archive, *options, user="postgres"):
    site.cluster.run("pg_restore", "--exit-on-error", *options, "-d", site.cluster.url(user, site.database), archive)


@pytest.mark.parametrize("options", [["--jobs=2"], ["--single-transaction"]])
def test_an_owners_dump_carries_names_and_labels(site, new_site, options):
    site.migrate(DROP_ONE, "CREATE TABLE heir () INHERITS (people); ALTER TABLE heir NO INHERIT people")
    new_site.migrate(label("COLUMN people.email", None), "DROP TABLE people")
    restore(new_site, dump(site, "migrator"), "--clean", "--if-exists", *options)
    assert (new_site.labels(), new_site.remembered()) == ({**EMAIL, "public.heir.email": "restricted"}, GONE)


@pytest.mark.parametrize("user, options", [
    ("postgres", []), ("postgres", ["--jobs=2"]), ("migrator", ["--schema=public"]), ("migrator", ["--table=people"])])
def test_a_clean_restore_of_an_older_dump_lifts_nothing(new_site, user, options):
    archive = dump(new_site, user)
    new_site.migrate(DROP_ONE, label("COLUMN people.name"))
    restore(new_site, archive, "--clean", *options, user=user)
    assert (new_site.labels(), new_site.remembered()) == ({**EMAIL, "public.people.name": "restricted"}, GONE)
    assert new_site.rule("SELECT name FROM people") == "restricted_column" and new_site.value("SELECT id FROM people")


def test_an_owners_whole_restore_fails_only_on_the_extension(site):
    archive = dump(site, "migrator")
    site.migrate(DROP_ONE, label("COLUMN people.name"))
    url = site.cluster.url("migrator", site.database)
    failures = site.cluster.run("pg_restore", "--clean", "-d", url, archive, check=False).stderr.split("error: ")[1:]
    assert [failure for failure in failures if "copilot_guard" not in failure] == []
    assert (site.labels(), site.remembered()) == ({**EMAIL, "public.people.name": "restricted"}, GONE)


def test_only_this_extension_brings_dropped_names_back(new_site):
    new_site.migrate(DROP_ONE)
    new_site.admin.execute("DROP EXTENSION copilot_guard; CREATE EXTENSION copilot_guard")
    assert new_site.remembered() == GONE
    new_site.admin.execute("SELECT copilot_guard.forget_restriction('public.gone.secret'); CREATE EXTENSION citext")
    assert new_site.remembered() == {}


@pytest.mark.parametrize("options", [[], ["--disable-triggers"]])
def test_names_that_are_restored_twice_or_after_their_tables(site, options):
    site.migrate(DROP_ONE)
    archive = dump(site, "postgres", "--table=copilot_guard._remembered")
    restore(site, archive, "--data-only", *options)
    assert site.remembered() == GONE
    site.migrate("CREATE TABLE gone AS SELECT 'abc' AS secret", label("COLUMN gone.secret", None))
    assert site.remembered() == {} and site.value("TABLE gone") == "abc"
    restore(site, archive, "--data-only", *options)
    with site.cluster.connect("onlooker", site.database) as model:
        assert model.execute("TABLE gone").fetchall() == [('ab"é',)]


@pytest.mark.parametrize("row", ["'a', '', 'c', 'restricted'", "'a', 'b', 'c', 'allowed'", "'a', 'b', NULL, '{}'",
                                 "'pg_catalog', '', '', 'restricted'", "'a', '', '', '{\"klass\": 1}'"])
def test_a_damaged_row_is_not_restored(site, row):
    with pytest.raises(psycopg.Error, match="copilot_guard: "):
        site.admin.execute(f"INSERT INTO copilot_guard._remembered VALUES ({row})")


def test_a_table_that_only_has_the_name_is_not_ours(new_site):
    new_site.admin.execute("DROP EXTENSION copilot_guard; DROP SCHEMA copilot_guard")
    new_site.migrate("CREATE SCHEMA copilot_guard CREATE TABLE _remembered (n int)", "DROP TABLE people", SCHEMA)
    assert new_site.owner.execute("TABLE copilot_guard._remembered").fetchall() == []


def test_a_crash_a_standby_and_a_subscriber():
    with running_cluster(wal_level="logical", max_prepared_transactions=1) as primary:
        primary.sql("CREATE EXTENSION copilot_guard", database="template1")
        create_roles(primary)
        with Site(primary, "shop") as site:
            site.migrate(SCHEMA, "BEGIN; DROP TABLE people; PREPARE TRANSACTION 'later'")
        primary.stop("immediate")
        primary.start()
        primary.sql("COMMIT PREPARED 'later'", database="shop")
        standby = Cluster()
        try:
            standby.run("pg_basebackup", "-d", primary.url(), "-D", standby.data, "-R", "-c", "fast", "--no-sync")
            standby.configure(port=standby.port, unix_socket_directories=standby.home)
            standby.start()
            with primary.connect(database="shop") as admin, standby.connect("onlooker", "shop") as model:
                admin.execute("CREATE PUBLICATION everything FOR ALL TABLES")
                admin.execute("SELECT pg_create_logical_replication_slot('changes', 'pgoutput')")
                admin.execute(f"{DROP_ONE}; CREATE TABLE people AS SELECT 'a' AS email")
                wait_until(lambda: model.execute("SELECT to_regclass('people')").fetchone()[0])
                assert refusing_rule(model, "TABLE people") == "restricted_column"
                kinds = admin.execute("""
                    SELECT chr(get_byte(data, 0)) FROM pg_logical_slot_get_binary_changes(
                        'changes', NULL, NULL, 'proto_version', '1', 'publication_names', 'everything')""").fetchall()
                assert [kind for kind, in kinds if kind in "ID"] == ["I"]
            standby.run("pg_ctl", "-D", standby.data, "-w", "promote")
            standby.sql("CREATE TABLE gone (secret text)", database="shop")
            assert standby.sql("SELECT label FROM copilot_guard.labels WHERE object ~ 'gone'", database="shop") == [
                (PARTIAL,)]
        finally:
            standby.destroy()
