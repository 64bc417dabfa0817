#!/bin/bash
# Measures everything in docs/figures.md, on the programs as install.sh builds them. It takes about
# half an hour on two cores, and needs Linux and a machine that does nothing else meanwhile.
#   scripts/bench/figures.sh [PART...]
set -euo pipefail
cd "$(dirname "$0")/../.."

benches=(commands queue inbox sandbox tokens stats limits)
parts=("$@")
[ $# -gt 0 ] || parts=(install guard shares "${benches[@]}" setup warm)
export AGW_TEST_TOOLS=${AGW_TEST_TOOLS:-$PWD/target/tools}
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/target}
guard=$CARGO_TARGET_DIR/release/agw-guard
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

timed() {
    /usr/bin/time -o "$scratch/time" -f "$1: %e s, and %U s of CPU time in user mode" "${@:2}" >&2
    cat "$scratch/time"
}

measure() {
    case $1 in
        install)
            # With an empty build folder, and the crates downloaded already.
            cargo fetch --locked --quiet
            CARGO_TARGET_DIR=$scratch/target timed "The README's first command" \
                cargo run -q --profile quick --no-default-features --bin agw-guard -- check 'git status'
            CARGO_TARGET_DIR=$scratch/target timed install.sh ./install.sh --prefix "$scratch/prefix"
            (cd "$scratch/prefix/bin" && du -h --apparent-size agw-guard agw-run)
            ;;
        guard) scripts/build-guard.sh --quiet && scripts/bench/guard.py ;;
        shares) scripts/build-guard.sh --quiet && { .ci/checks/scores "$guard" || [ $? = 77 ]; } ;;
        setup | warm)
            cargo build --quiet --locked --profile worker
            script=(scripts/bench/"$1".*)
            "${script[0]}" "$CARGO_TARGET_DIR/worker/agw-run"
            ;;
        *)
            # `cargo bench` would run it on a guard of agw-run's profile.
            bench=$(cargo bench --locked --profile worker --no-run --bench "$1" --message-format json-render-diagnostics |
                sed -n '/"kind":\["bench"\]/s/.*"executable":"\([^"]*\)".*/\1/p')
            scripts/build-guard.sh --quiet
            ln -f "$guard" "$CARGO_TARGET_DIR/worker/agw-guard"
            "$bench"
            ;;
    esac
}

for tool in system agents gitea; do bash "scripts/tools/$tool.sh" >&2; done
for part in "${parts[@]}"; do
    printf '\n## %s\n\n' "$part"
    measure "$part"
done
