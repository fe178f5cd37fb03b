#!/usr/bin/env bash
# Usage: test-matrix.sh PYTHON MAJOR...
# Runs the server tests on each PostgreSQL version, going on after a failure.
set -euo pipefail
cd "$(dirname "$0")/.."

python=$1
shift
status=0
summary=()
for major; do
    if pg_config=$(scripts/find-server.sh "$major") &&
        PG_CONFIG=$pg_config scripts/with-private-server.sh scripts/test-server.sh "$python"; then
        summary+=("PostgreSQL $major: passed")
    else
        summary+=("PostgreSQL $major: FAILED")
        status=1
    fi
done
printf '%s\n' "${summary[@]}"
exit $status
