#!/bin/bash
# Installs what the tests need, then runs them. Arguments go to `cargo test`.
set -euo pipefail
cd "$(dirname "$0")/.."

mkdir -p "${AGW_TEST_TOOLS:=$PWD/target/tools}"
AGW_TEST_TOOLS=$(cd "$AGW_TEST_TOOLS" && pwd)
export AGW_TEST_TOOLS

for tool in system agents gitea packages; do
    bash "scripts/tools/$tool.sh"
done
exec cargo test --locked "$@"
