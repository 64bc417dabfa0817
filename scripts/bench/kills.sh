#!/bin/bash
# Kills `agw-run watch` 200 times while it works through tickets. Arguments go to `cargo test`.
set -euo pipefail
cd "$(dirname "$0")/../.."

exec scripts/test.sh "$@" --test agw two_hundred_random_kills -- --ignored --nocapture
