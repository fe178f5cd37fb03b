#!/usr/bin/env bash
# Usage: test-server.sh PYTHON
# Runs pg_regress and pytest on the server that PG_CONFIG names, where the extension must be installed.
# TESTS names the files or folders for pytest, by default all.
set -euo pipefail
cd "$(dirname "$0")/.."

"$PG_CONFIG" --version
status=0
if ! scripts/with-cluster.sh make -s installcheck PG_CONFIG="$PG_CONFIG"; then
    cat "${BUILD:-build}/regress/regression.diffs" || true
    status=1
fi
read -ra tests <<<"${TESTS:-}"
# Each file stays in one process, as its tests share servers.
"$1" -m pytest -q -rfEs --numprocesses "${JOBS:-$(nproc)}" --dist loadfile "${tests[@]}" || status=1
exit $status
