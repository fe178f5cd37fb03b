#!/usr/bin/env bash
# Usage: conda-environment.sh NAME PACKAGE...
# Prints the folder of an environment with these conda-forge packages, creating it with micromamba the first time.
# Environments are kept in COPILOT_GUARD_CACHE.
set -euo pipefail

name=$1
shift
if ((EUID == 0)); then
    default_cache=/var/cache/copilot-guard  # servers run as another user, who cannot enter root's home
else
    default_cache=${XDG_CACHE_HOME:-$HOME/.cache}/copilot-guard
fi
environment=${COPILOT_GUARD_CACHE:-$default_cache}/$name
marker=$environment/.copilot-guard-environment

if [[ $(cat "$marker" 2>/dev/null) != "$*" ]]; then
    if ! command -v micromamba >/dev/null; then
        echo "$* would come from conda-forge, but micromamba is not on PATH" >&2
        exit 1
    fi
    echo "Installing from conda-forge into $environment: $*" >&2
    umask 022
    rm -rf "$environment"
    micromamba create -y -q -p "$environment" --override-channels -c conda-forge "$@" >&2
    echo "$*" >"$marker"
fi
echo "$environment"
