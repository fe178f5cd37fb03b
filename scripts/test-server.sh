#!/usr/bin/env bash
# Usage: test-server.sh PYTHON
# Runs pg_regress and pytest on the server that PG_CONFIG names, where the extension must be installed.
set -euo pipefail
cd "$(dirname "$0")/.."

"$PG_CONFIG" --version
status=0
if ! scripts/with-cluster.sh make -s installcheck PG_CONFIG="$PG_CONFIG"; then
    cat "${BUILD:-build}/regress/regression.diffs" || true
    status=1
fi
"$1" -m pytest -q -rfEs || status=1
exit $status
