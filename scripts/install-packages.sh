#!/usr/bin/env bash
# Usage: install-packages.sh GROUP...
# Installs the Debian or Ubuntu packages that are missing for each GROUP, as root or through sudo.
#   build       the extension
#   cli         the copilot-guard command
#   demo        build, cli and the server's programs
#   test        demo, the test runners and the drivers
#   neighbours  pgaudit, PostGIS, PgBouncer, Prometheus and libfaketime, whose tests are skipped without them
#   soak        test and sqlsmith
#   fuzz        build, cli and clang
#   bench       demo, valgrind and pglast
#   package     build, cli and the tools that make a .deb
#   lint        the formatter and the linters
# No cluster is created, started, restarted or upgraded.
set -euo pipefail

readonly policy=/usr/sbin/policy-rc.d
readonly no_main_cluster=/etc/postgresql-common/createcluster.d/zz-copilot-guard-setup.conf

# Prints the major version of the packaged server to use, or nothing if PG_CONFIG names a server from elsewhere.
packaged_major() {
    local bindir
    if ! bindir=$("${PG_CONFIG:-pg_config}" --bindir 2>/dev/null); then
        apt-cache depends postgresql 2>/dev/null | sed -n 's/.*Depends: postgresql-\([0-9]\+\)$/\1/p'
    elif [[ $bindir =~ ^/usr/lib/postgresql/([0-9]+)/bin$ ]]; then
        echo "${BASH_REMATCH[1]}"
    fi
}

packages_of() {
    local group
    for group; do
        case $group in
            build) echo g++ make nlohmann-json3-dev libicu-dev libre2-dev libsodium-dev libkrb5-dev libssl-dev ${major:+"postgresql-server-dev-$major"} ;;
            cli)
                echo g++ make pkg-config nlohmann-json3-dev libicu-dev libre2-dev libssl-dev libpq-dev libyaml-cpp-dev \
                    libcurl4-openssl-dev libcli11-dev libfmt-dev libboost-dev libctemplate-dev libgraphviz-dev ca-certificates
                ;;
            demo) packages_of build cli && echo ${major:+"postgresql-$major"} ;;
            test)
                packages_of demo package
                echo libgtest-dev libgmock-dev procps python3-pytest python3-pytest-xdist python3-yaml python3-psycopg \
                    python3-alembic python3-django python3-jsonschema chromium chromium-driver python3-selenium poppler-utils \
                    python3-psycopg2 python3-sqlalchemy python3-asyncpg libpostgresql-jdbc-java default-jdk-headless
                ;;
            neighbours)
                echo pgbouncer libfaketime prometheus prometheus-postgres-exporter \
                    ${major:+"postgresql-$major-pgaudit" "postgresql-$major-postgis-3"}
                ;;
            soak) packages_of test && echo sqlsmith ;;
            fuzz) packages_of build cli && echo clang libclang-rt-dev ;;
            bench) packages_of demo && echo valgrind python3-psycopg python3-yaml python3-pglast ${major:+"postgresql-$major-pgaudit"} ;;
            package) packages_of build cli && echo dpkg-dev git ;;
            lint)
                packages_of build cli
                echo git clang-format shellcheck flake8 mypy libgtest-dev libgmock-dev python3-psycopg
                ;;
            *) echo "unknown group \"$group\": the top of $0 lists them" >&2 && exit 2 ;;
        esac
    done
}

missing_packages() {
    local wanted package
    wanted=$(major=$(packaged_major) packages_of "$@") || exit
    for package in $(tr ' ' '\n' <<<"$wanted" | sort -u); do
        # Any of curl's three TLS flavours will do, and installing one removes the others.
        dpkg-query -W -f '${db:Status-Status}\n' "${package/curl4-openssl/curl4-*}" 2>/dev/null | grep -x installed >/dev/null ||
            echo "$package"
    done
}

# Prints the package as apt should be asked for it. Headers newer than the installed server can give a library that
# does not load there, so they are taken in the server's own version.
matching_server() {
    local server=${1/server-dev-/} version
    version=$(dpkg-query -W -f '${db:Status-Status} ${Version}' "$server" 2>/dev/null | sed -n 's/^installed //p') || true
    if [[ $server == "$1" || -z $version ]]; then
        echo "$1"
    elif apt-cache madison "$1" | grep -F " $version |" >/dev/null; then
        echo "$1=$version"
    else
        echo "$1 is no longer offered in version $version. If the library then fails to load, upgrade $server." >&2
        echo "$1"
    fi
}

release_services() {
    rm -f "$no_main_cluster" "$policy"
    if [[ -e $policy.copilot-guard-saved || -L $policy.copilot-guard-saved ]]; then
        mv "$policy.copilot-guard-saved" "$policy"
    fi
}

# Left alone, the server's package creates a cluster and starts every cluster on the machine.
hold_services() {
    if [[ -e $policy ]] && ! grep -q copilot_guard "$policy"; then
        mv "$policy" "$policy.copilot-guard-saved"
    fi
    trap release_services EXIT
    printf '#!/bin/sh\n# Keeps services as they are while packages for copilot_guard are installed.\nexit 101\n' >"$policy"
    chmod 755 "$policy"
    mkdir -p "$(dirname "$no_main_cluster")"
    echo 'create_main_cluster = false' >"$no_main_cluster"
}

install_as_root() {
    local apt_install=(apt-get install -y -q --no-install-recommends --no-remove -o DPkg::Lock::Timeout=300)
    local missing=() package upgraded
    export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
    umask 022
    apt-get update -qq || echo "Could not refresh every package list; trying with the present ones."
    for package in $(missing_packages "$@"); do
        missing+=("$(matching_server "$package")")
    done
    echo "Installing: ${missing[*]}"

    upgraded=$(LC_ALL=C "${apt_install[@]}" --simulate "${missing[@]}" | sed -n 's/^Inst \(postgresql-[0-9]\+\) \[.*/\1/p')
    if [[ -n $upgraded ]]; then
        echo "That would upgrade $upgraded under its clusters. Upgrade it when it suits you, then run this again." >&2
        exit 1
    fi
    hold_services
    "${apt_install[@]}" "${missing[@]}"
    # The tests start their own, so none should come up at boot.
    for package in pgbouncer prometheus prometheus-postgres-exporter; do
        if [[ " ${missing[*]} " == *" $package "* ]]; then
            update-rc.d "$package" disable
        fi
    done
}

if (($# == 0)); then
    sed -n '2,/^set /s/^# \?//p' "$0" >&2
    exit 2
fi
if ! command -v apt-get >/dev/null; then
    wanted=$(major=NN packages_of "$@")
    echo "This is not Debian or Ubuntu, so nothing is installed. Their names for what is needed: ${wanted//$'\n'/ }" >&2
    exit 0
fi

absent=$(missing_packages "$@")
if [[ -z $absent ]] && command -v "${PG_CONFIG:-pg_config}" >/dev/null; then
    exit 0
elif [[ ${PG_CONFIG:-pg_config} != pg_config ]] && ! command -v "$PG_CONFIG" >/dev/null; then
    echo "PG_CONFIG is \"$PG_CONFIG\", which is not a program" >&2
    exit 1
elif ((EUID == 0)); then
    install_as_root "$@" >&2
elif command -v sudo >/dev/null; then
    echo "Asking sudo to install: ${absent//$'\n'/ }" >&2
    exec sudo env PG_CONFIG="$(command -v "${PG_CONFIG:-pg_config}" || echo pg_config)" bash "$0" "$@"
else
    echo "Packages are missing and there is no sudo. As root, run: $0 $*" >&2
    exit 1
fi
