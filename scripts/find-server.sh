#!/usr/bin/env bash
# Usage: find-server.sh MAJOR [--conda]
# Prints the pg_config of that PostgreSQL version: the installed one if it has its headers, else conda-forge's.
set -euo pipefail

major=$1
if [[ ! $major =~ ^1[4-8]$ ]]; then
    echo "\"$major\" is not a supported PostgreSQL version; those are 14 to 18" >&2
    exit 2
fi

bindir=/usr/lib/postgresql/$major/bin
if [[ ${2:-} == --conda || ! -x $bindir/postgres || ! -e /usr/include/postgresql/$major/server/postgres.h ]]; then
    packages=("postgresql=$major")
    if ((major == 18)); then
        packages+=(pgvector)
    fi
    bindir=$("$(dirname "$0")/conda-environment.sh" "postgresql-$major" "${packages[@]}")/bin
fi
echo "$bindir/pg_config"
