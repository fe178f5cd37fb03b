"""Installs as a user would, outside the checkout, into a copy of the server that has no copilot_guard."""

import json
import os
import re
import subprocess
import tempfile
import zipfile
from pathlib import Path

import pytest

from harness.cluster import server_bindir
from harness.replica import SHOP, Pair, running_servers
from harness.shop import PROJECT, assert_shop_is_guarded, running_shop

VERSION = re.search(r"default_version = '(.*)'", (PROJECT / "copilot_guard.control").read_text())[1]


def run(*command, cwd=PROJECT, **options):
    done = subprocess.run(command, cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)
    assert done.returncode == 0, done.stdout
    return done.stdout


@pytest.fixture
def root():
    with tempfile.TemporaryDirectory(prefix="copilot-guard-root.") as folder:
        run("scripts/copy-server.sh", folder)
        yield Path(folder)


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clone")
    run("git", "clone", "-q", PROJECT.as_uri(), folder)
    run("make", f"-j{os.cpu_count()}", "OPTIMIZE=-O0", cwd=folder)
    return folder


def assert_installation_works(root):
    command, = root.glob("usr/**/bin/copilot-guard")
    assert VERSION in run(command, "--version", cwd=root)
    for shipped in (PROJECT / "monitoring").iterdir():
        installed, = root.glob(f"**/copilot_guard/{shipped.name}")
        assert installed.read_text() == shipped.read_text()
    with running_shop(Path(f"{root}{server_bindir()}")) as cluster:
        assert_shop_is_guarded(cluster)
        environment = {**os.environ, "COPILOT_GUARD_DATABASE_URL": cluster.url("llm")}
        run(command, "check", "SELECT name FROM customers", cwd=root, env=environment)
        refused = subprocess.run([command, "check", "SELECT recipient FROM newsletter"], cwd=root, env=environment,
                                 capture_output=True, text=True)
        assert refused.returncode == 1 and "restricted_column" in refused.stdout
        assert_policy_commands_work(command, cluster, root)
        run(command, "report", "--html-out", "report.html", cwd=root,
            env={**environment, "COPILOT_GUARD_DATABASE_URL": cluster.url()})
        assert "Where public.customers.email flows" in (root / "report.html").read_text()
    schema = command.parents[1] / "share/copilot-guard/guard.schema.json"
    assert schema.read_text() == (PROJECT / "docs/guard.schema.json").read_text()


def assert_policy_commands_work(command, cluster, root):
    options = {"cwd": root, "env": {**os.environ, "COPILOT_GUARD_DATABASE_URL": cluster.url()}}
    exported = run(command, "policy", "export", **options)
    (root / "guard.yaml").write_text(exported)
    cluster.sql("SELECT copilot_guard.unrestrict_column('customers', 'email')")
    assert subprocess.run([command, "policy", "plan", "guard.yaml"], **options).returncode == 1
    assert "loses public.newsletter.recipient" in run(command, "policy", "apply", "guard.yaml", **options)
    assert run(command, "policy", "plan", "guard.yaml", **options) == "No differences.\n"


def assert_replica_commands_work(root, folder):
    with running_servers(target_bindir=Path(f"{root}{server_bindir()}")) as servers:
        pair = Pair(*servers, folder)
        pair.program = root / "usr/bin/copilot-guard"
        pair.write(SHOP)
        pair.run("create")
        pair.write("ALTER TABLE customers ADD ssn text DEFAULT '1'")
        pair.run("sync")
        pair.assert_same()
        assert pair.refuses("SELECT ssn FROM customers")
        pair.run("drop")
        assert pair.leftovers() == []


def test_debian_packages(root, tmp_path):
    run("make", "deb", f"DIST={tmp_path}")
    packages = sorted(tmp_path.glob("*.deb"))
    assert len(packages) == 2
    run("apt-get", "install", "--simulate", *packages)  # their dependencies can be met
    assert "ca-certificates" in run("dpkg-deb", "--field", packages[0], "Depends")  # or HTTPS fails in an image
    for package in packages:
        run("dpkg-deb", "--extract", package, root)
    assert_installation_works(root)
    assert_replica_commands_work(root, tmp_path)


def test_clone(clone, root):
    run("make", "install", f"DESTDIR={root}", "OPTIMIZE=-O0", cwd=clone)
    assert_installation_works(root)
    assert run("git", "status", "--porcelain", cwd=clone) == ""


def test_source_archive_holds_the_clone_and_its_version(clone):
    run("make", "dist", cwd=clone)
    archive = zipfile.Path(clone / f"build/dist/copilot_guard-{VERSION}.zip", f"copilot_guard-{VERSION}/")
    for name in run("git", "ls-files", cwd=clone).splitlines():
        assert (archive / name).read_bytes() == (clone / name).read_bytes()

    meta = json.loads((archive / "META.json").read_text())
    extension = meta["provides"]["copilot_guard"]
    assert meta["version"] == extension["version"] == VERSION
    assert (archive / extension["file"]).exists() and (archive / extension["docfile"]).exists()


@pytest.mark.parametrize("target, typed, expected", [
    ("demo", "", ["Silver Needle", "copilot_guard[restricted_column]", "copilot_guard[query_too_expensive]",
                  "is a pseudonym", "| Customer ", "build/demo-report.html"]),
    ("demo-psql", "SELECT current_user || '!';\nTABLE customers;\n", ["llm!", "copilot_guard[restricted_column]"]),
])
def test_demo_runs_and_leaves_nothing(clone, target, typed, expected):
    with tempfile.TemporaryDirectory() as scratch:
        os.chmod(scratch, 0o755)
        # Settings that would lead a careless script to the user's own server.
        environment = {**os.environ, "TMPDIR": scratch, "PGSERVICE": "production", "PGDATABASE": "production"}
        output = run("make", target, "OPTIMIZE=-O0", cwd=clone, env=environment, input=typed)
        assert [text for text in expected if text not in output] == []
        assert os.listdir(scratch) == []
        assert subprocess.run(["pgrep", "-f", scratch]).returncode == 1
