#!/usr/bin/env bash
# Usage: with-cluster.sh COMMAND...
# Starts a throwaway cluster of the server that PG_CONFIG names, with the guard preloaded, and runs COMMAND with libpq's
# variables pointing at it. SERVER_LOG names its log. It listens only on a socket in a private folder.
set -euo pipefail

bindir=$("${PG_CONFIG:-pg_config}" --bindir)
home=$(mktemp -d -t copilot-guard-cluster.XXXXXX)

# The caller's connection settings must not lead anything to a real server.
unset PGHOSTADDR PGSERVICE PGOPTIONS PGSSLMODE PGTARGETSESSIONATTRS
export PGHOST=$home PGPORT=5432 PGUSER=postgres PGDATABASE=postgres SERVER_LOG=$home/server.log

as_owner=()
if ((EUID == 0)); then
    chown nobody "$home"
    as_owner=(setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups)
fi

server_program() {
    (cd "$home" && "${as_owner[@]}" "$bindir/$1" -D "$home/data" "${@:2}" >/dev/null)
}

clean_up() {
    server_program pg_ctl -w -m immediate stop 2>/dev/null || true
    rm -rf "$home"
}
trap clean_up EXIT

server_program initdb --no-sync -A trust -U postgres -E UTF8 --locale=C
cat >>"$home/data/postgresql.conf" <<CONF
shared_preload_libraries = 'copilot_guard'
listen_addresses = ''
unix_socket_directories = '$home'
fsync = off
CONF
server_program pg_ctl -w -l "$SERVER_LOG" start || { cat "$SERVER_LOG" >&2 && exit 1; }

"$@"
