#!/usr/bin/env bash
# Usage: test-upgrade.sh PYTHON OLD_MAJOR NEW_MAJOR
# Takes a guarded cluster through pg_upgrade, with the extension installed in a private server of each version.
set -euo pipefail
cd "$(dirname "$0")/.."

if [[ -z ${NEW_PG_CONFIG:-} ]]; then
    # Both come from one source: a minor release can add to the catalogs what an earlier one of the next major rejects.
    new=$(scripts/find-server.sh "$3")
    old=$(scripts/find-server.sh "$2" "$([[ $new == /usr/lib/postgresql/* ]] || echo --conda)")
    PG_CONFIG=$old NEW_PG_CONFIG=$new exec scripts/with-private-server.sh scripts/test-upgrade.sh "$@"
fi
export OLD_PG_CONFIG=$PG_CONFIG
PG_CONFIG=$NEW_PG_CONFIG exec scripts/with-private-server.sh "$1" -m pytest -q test/release/test_pg_upgrade.py
