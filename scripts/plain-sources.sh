#!/usr/bin/env bash
# Prints the sources outside src/cli that reach no server header. One build of them serves every server version, and the
# unit tests and fuzzers can link them.
set -euo pipefail
cd "$(dirname "$0")/../src"

# Only the server's headers are included in quotes and end in .h.
known=
bound=$(grep -rlE '^#include ".*\.h"' -- * | sort)
while [[ $bound != "$known" ]]; do
    known=$bound
    bound=$({ echo "$known" && grep -rlF "#include \"${known//$'\n'/$'\n'#include \"}" -- *; } | sort -u)
done
find -- * -name '*.cpp' ! -path 'cli/*' | grep -vxF "$bound" | sort | sed 's|^|src/|'
