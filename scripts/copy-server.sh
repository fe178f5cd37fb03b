#!/usr/bin/env bash
# Usage: copy-server.sh ROOT
# Copies the server that PG_CONFIG names to the same paths under ROOT, without any copilot_guard that it has.
set -euo pipefail
umask 022

root=$1
pg_config=${PG_CONFIG:-pg_config}
bindir=$("$pg_config" --bindir)

# The server finds its files relative to its real location, so the programs are copied and the rest is linked.
mkdir -p "$root$bindir"
chmod 755 "$root"
cp -RL "$bindir"/{postgres,initdb,psql,pgbench,pg_*} "$root$bindir"
for option in --pkglibdir --sharedir --includedir-server; do
    folder=$("$pg_config" "$option")
    mkdir -p "$root$folder"
    cp -Rsn "$folder/." "$root$folder"
done
find "$root" -type l \( -name 'copilot_guard*' -o -path '*/copilot_guard/*.yaml' \) -delete
if [[ $("$root$bindir/pg_config" --pkglibdir) != "$root"/* ]]; then
    echo "the server in $bindir only works where it is installed, so it cannot be copied; try scripts/find-server.sh" >&2
    exit 1
fi
