#!/bin/bash
# Installs the system packages that the tests use, if any is missing. Each argument is one more:
# PROGRAM, or PROGRAM:PACKAGE.
set -euo pipefail

missing=()
need() { command -v "$1" >/dev/null || missing+=("${2:-$1}"); }
for program in git git-lfs jq tmux zsh curl "$@"; do
    need "${program%:*}" "${program#*:}"
done
need npm
need python3
if [ "$(uname)" = Linux ]; then
    need bwrap bubblewrap
    need socat
    need rg ripgrep
    need redis-server
    compgen -G '/usr/lib/postgresql/*/bin/postgres' >/dev/null || need postgres postgresql
    need strace
    need ps procps
else
    need gitea
    need redis-server redis
    compgen -G '/opt/homebrew/opt/postgresql*' >/dev/null || need postgres postgresql@17
fi
[ ${#missing[@]} -eq 0 ] && exit 0

echo "The tests need ${missing[*]}" >&2
give_up() {
    echo "Install these with your package manager, then run this again." >&2
    exit 1
}
as_root() { if [ "$(id -u)" -eq 0 ]; then "$@"; else sudo "$@"; fi || give_up; }
if [ "$(uname)" = Darwin ] && command -v brew >/dev/null; then
    brew install "${missing[@]}"
elif command -v apt-get >/dev/null; then
    as_root apt-get update -qq
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "${missing[@]}"
elif command -v dnf >/dev/null; then
    as_root dnf install -y "${missing[@]}"
else
    give_up
fi
