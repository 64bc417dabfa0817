#!/bin/bash
# Installs the system packages that the tests use, if any is missing.
set -euo pipefail

missing=()
need() { command -v "$1" >/dev/null || missing+=("$2"); }
need git-lfs git-lfs
need tmux tmux
if [ "$(uname)" = Linux ]; then
    need bwrap bubblewrap
    need socat socat
    need zsh zsh
    need strace strace
    need curl curl
    need ps procps
fi
[ ${#missing[@]} -eq 0 ] && exit 0

echo "Installing ${missing[*]}" >&2
as_root() { if [ "$(id -u)" -eq 0 ]; then "$@"; else sudo "$@"; fi; }
if command -v apt-get >/dev/null; then
    as_root apt-get update -qq
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "${missing[@]}"
elif command -v dnf >/dev/null; then
    as_root dnf install -y "${missing[@]}"
elif command -v brew >/dev/null; then
    brew install "${missing[@]}"
else
    echo "Install these with your package manager, then run this again." >&2
    exit 1
fi
