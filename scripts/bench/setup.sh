#!/bin/bash
# Times `agw-run setup` against a bare `git worktree add` on a repository of 20,000 files.
# The two take turns, so that a change in the machine's load falls on both alike.
set -euo pipefail

agw_run=$(command -v "${1:-target/worker/agw-run}")
agw_run=$(cd "$(dirname "$agw_run")" && pwd)/agw-run
rounds=${2:-15}
root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
export HOME=$root GIT_CONFIG_NOSYSTEM=1 TIMEFORMAT=%R
unset XDG_CONFIG_HOME XDG_STATE_HOME
cd "$root"

git init -q -b main origin
for folder in $(seq 200); do
    mkdir "origin/$folder"
    seq -f "line %g of folder $folder" 5000 | (cd "origin/$folder" && split -l 50)
done
git -C origin add -A
git -C origin -c user.name=Bench -c user.email=bench@localhost -c gc.auto=0 commit -qm Start
git clone -q "file://$root/origin" workspace/big

for round in $(seq "$rounds"); do
    sync
    { time git -C workspace/big worktree add -q -b "bare-$round" "$root/bare-$round"; } 2>>git.times
    sync
    { time "$agw_run" setup "adhoc-big-$round" >/dev/null; } 2>>agw.times
done

median() { sort -n "$1" | sed -n "$(((rounds + 1) / 2))p"; }
awk -v git="$(median git.times)" -v agw="$(median agw.times)" 'BEGIN {
    printf "git worktree add  %.2f s\nagw-run setup     %.2f s\nratio             %.2f\n", git, agw, agw / git
}'
