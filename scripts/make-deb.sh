#!/usr/bin/env bash
# Usage: make-deb.sh VERSION FOLDER
# Writes two packages to FOLDER: the extension for the packaged server that PG_CONFIG names, and the command.
set -euo pipefail
umask 022

version=$1
output=$(realpath -m "$2")
project=$(cd "$(dirname "$0")/.." && pwd)
bindir=$("${PG_CONFIG:-pg_config}" --bindir)
if [[ ! $bindir =~ ^/usr/lib/postgresql/([0-9]+)/bin$ ]]; then
    echo "the server in $bindir is not from a Debian package, so no package can depend on it" >&2
    exit 1
fi
major=${BASH_REMATCH[1]}
# The library may call functions that only this minor release of the server brought.
headers=$(dpkg-query -W -f '${source:Upstream-Version}' "postgresql-server-dev-$major")

stage=$(mktemp -d -t copilot-guard-deb.XXXXXX)
trap 'rm -rf "$stage"' EXIT

# Usage: package NAME BINARY SUMMARY [DEPENDENCY], for the files in $stage/NAME. BINARY gives the other dependencies.
package() {
    local name=$1 binary=$stage/$1/$2 libraries
    mkdir "$stage/$name/DEBIAN"
    strip --strip-unneeded "$binary"
    libraries=$(cd "$stage" && dpkg-shlibdeps -O --warnings=0 "$binary")
    install -D -m 644 "$project/LICENSE" "$stage/$name/usr/share/doc/$name/copyright"
    printf '%s\n' \
        "Package: $name" \
        "Version: $version" \
        "Architecture: $(dpkg --print-architecture)" \
        "Maintainer: ${DEBFULLNAME:-The copilot_guard authors}${DEBEMAIL:+ <$DEBEMAIL>}" \
        "Section: database" \
        "Priority: optional" \
        "Installed-Size: $(du -sk "$stage/$name" | cut -f1)" \
        "Depends: ${4:+$4, }${libraries#shlibs:Depends=}" \
        "Description: $3" >"$stage/$name/DEBIAN/control"
    dpkg-deb --root-owner-group --build "$stage/$name" "$output"
}

extension=postgresql-$major-copilot-guard
make -C "$project" -s -j"$(nproc)" install PG_CONFIG="$bindir/pg_config" DESTDIR="$stage/$extension" CLI_BINDIR=/usr/bin
# The command has its own package, so that extensions for several server versions can be installed together.
mkdir -p "$output" "$stage/copilot-guard/usr/share" "$stage/debian"
mv "$stage/$extension/usr/bin" "$stage/copilot-guard/usr"
mv "$stage/$extension/usr/share/copilot-guard" "$stage/copilot-guard/usr/share"
touch "$stage/debian/control"  # dpkg-shlibdeps insists on it

package "$extension" "usr/lib/postgresql/$major/lib/copilot_guard.so" \
    "confines the PostgreSQL role that runs model-written SQL" "postgresql-$major (>= $headers)"
# libcurl only recommends the certificates, so an image would lack them, and no HTTPS provider would work in it.
# The replica commands run pg_dump.
package copilot-guard usr/bin/copilot-guard "CI gate for text-to-SQL, a client of the copilot_guard extension" \
    "ca-certificates, postgresql-client"
