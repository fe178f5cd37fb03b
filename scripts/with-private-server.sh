#!/usr/bin/env bash
# Usage: with-private-server.sh COMMAND...
# Builds the project, installs it into a temporary copy of the server that PG_CONFIG names, and runs COMMAND with
# PG_CONFIG and PATH pointing at the copy. The system's server is only read.
set -euo pipefail

project=$(cd "$(dirname "$0")/.." && pwd)
if ! pg_config=$(command -v "${PG_CONFIG:-pg_config}"); then
    echo "${PG_CONFIG:-pg_config} was not found: run scripts/install-packages.sh demo, or set PG_CONFIG" >&2
    exit 1
fi
bindir=$("$pg_config" --bindir)

# Usage: install_under ROOT
install_under() {
    (umask 022 && make -C "$project" -s -j"$(nproc)" install PG_CONFIG="$pg_config" DESTDIR="$1" CLI_BINDIR="$bindir" >&2)
}

# A server from conda-environment.sh cannot be moved, and is private already.
if [[ -e $bindir/../.copilot-guard-environment ]]; then
    install_under ""
    PG_CONFIG=$pg_config PATH="$bindir:$PATH" exec "$@"
fi

copy=$(mktemp -d -t copilot-guard-server.XXXXXX)
trap 'rm -rf "$copy"' EXIT
"$project/scripts/copy-server.sh" "$copy"
install_under "$copy"

PG_CONFIG="$copy$bindir/pg_config" PATH="$copy$bindir:$PATH" "$@"
