#!/usr/bin/env bash
# Loads the example shop, with its guarded role llm, into the database that libpq's variables name.
set -euo pipefail

for file in "$(dirname "$0")"/../examples/shop/*.sql; do
    psql -X -q -v ON_ERROR_STOP=1 -o /dev/null -f "$file"
done
