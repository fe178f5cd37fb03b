#!/usr/bin/env bash
# Usage: with-private-server.sh with-sanitizers.sh COMMAND...
# Runs COMMAND with the sanitizers' runtime loaded into the private server, and fails if any process made a report.
set -euo pipefail

server=$("$PG_CONFIG" --bindir)/postgres
if [[ $server != */copilot-guard-server.*/* ]]; then
    echo "$server is not a temporary copy, so it is left alone: use a server from Debian's packages" >&2
    exit 1
fi
reports=$(mktemp -d -t copilot-guard-reports.XXXXXX)
trap 'rm -rf "$reports"' EXIT
chmod 1777 "$reports"

export ASAN_OPTIONS=log_path=$reports/asan UBSAN_OPTIONS=log_path=$reports/ubsan:print_stacktrace=1
# Started by a library's first malloc, the runtime can deadlock on glibc's locale lock. This starts it before any other.
echo 'int unused;' | cc -x c -shared -fPIC -fsanitize=address -Wl,-z,initfirst -o "$server-asan-first.so" -
chmod 755 "$server-asan-first.so"
# The server frees nothing at exit, and measures its stack by the addresses of local variables. The C++ library is
# preloaded because the runtime looks for the function that throws only once, at start.
mv "$server" "$server.plain"
cat >"$server" <<WRAPPER
#!/bin/sh
export ASAN_OPTIONS='$ASAN_OPTIONS:detect_leaks=0:detect_stack_use_after_return=0:allocator_may_return_null=1'
export UBSAN_OPTIONS='$UBSAN_OPTIONS'
export LD_PRELOAD='$(c++ -print-file-name=libasan.so) $(c++ -print-file-name=libstdc++.so) $server-asan-first.so'
exec '$server.plain' "\$@"
WRAPPER
chmod 755 "$server"

status=0
"$@" || status=$?
for report in "$reports"/*; do
    if [[ -e $report ]]; then
        cat "$report"
        status=1
    fi
done
echo "Sanitizer reports: $(find "$reports" -type f | wc -l)"
exit $status
