#!/usr/bin/env bash
# Usage: test-replica.sh PYTHON [SOURCE_MAJOR:TARGET_MAJOR...]
# Runs the long replica tests between two servers of the version that PG_CONFIG names, then between each pair of versions.
# TESTS may name fewer files or tests.
set -euo pipefail
cd "$(dirname "$0")/.."

python=$1
shift
read -ra tests <<<"${TESTS:-test/replica test/e2e/test_cli_replica.py}"
run() {
    scripts/with-private-server.sh "$python" -m pytest -q -rfEs --numprocesses "${JOBS:-$(nproc)}" "${tests[@]}"
}

status=0
run || status=1
for pair; do
    echo "From PostgreSQL ${pair%:*} to ${pair#*:}"
    SOURCE_PG_CONFIG=$(scripts/find-server.sh "${pair%:*}") PG_CONFIG=$(scripts/find-server.sh "${pair#*:}") run || status=1
done
exit $status
