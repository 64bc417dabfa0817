#!/bin/bash
# Twenty workers race for 200 tickets. Arguments go to `cargo test`.
set -euo pipefail
cd "$(dirname "$0")/../.."

exec scripts/test.sh "$@" --test agw twenty_workers -- --ignored --nocapture
