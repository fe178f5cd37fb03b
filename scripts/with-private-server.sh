#!/usr/bin/env bash
# Usage: with-private-server.sh COMMAND...
# Builds the project, installs it into a temporary copy of the server that PG_CONFIG names, and runs COMMAND with
# PG_CONFIG and PATH pointing at the copy. The system's server is only read.
set -euo pipefail

project=$(cd "$(dirname "$0")/.." && pwd)
pg_config=$(command -v "${PG_CONFIG:-pg_config}")
bindir=$("$pg_config" --bindir)

copy=$(mktemp -d -t copilot-guard-server.XXXXXX)
trap 'rm -rf "$copy"' EXIT
chmod 755 "$copy"

# The server finds its files relative to its real location, so the programs are copied and the rest is linked.
mkdir -p "$copy$bindir"
cp -RL "$bindir"/{postgres,initdb,psql,pgbench,pg_*} "$copy$bindir"
for option in --pkglibdir --sharedir --includedir-server; do
    folder=$("$pg_config" "$option")
    mkdir -p "$copy$folder"
    cp -Rsn "$folder/." "$copy$folder"
done
find "$copy" -type l -name 'copilot_guard*' -delete
if [[ $("$copy$bindir/pg_config" --pkglibdir) != "$copy"/* ]]; then
    echo "the server in $bindir only works where it is installed, so it cannot be copied" >&2
    exit 1
fi

umask 022
make -C "$project" -s -j"$(nproc)" install PG_CONFIG="$pg_config" DESTDIR="$copy" CLI_BINDIR="$bindir" >&2

PG_CONFIG="$copy$bindir/pg_config" PATH="$copy$bindir:$PATH" "$@"
