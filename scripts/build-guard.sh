#!/bin/sh
# Builds agw-guard as it is shipped, into target/release. Arguments go to cargo.
set -eu
CDPATH='' cd -- "$(dirname "$0")/.."

build() {
    cargo rustc --release --locked --no-default-features --bin agw-guard "$@"
}

# Loading shared libraries takes longer than a verdict, so on Linux the guard is linked statically.
# agw-run is not, because it needs the system's resolver.
if [ "$(uname)" = Linux ] && [ -f "$(cc -print-file-name=libc.a 2>/dev/null)" ]; then
    build "$@" -- -C target-feature=+crt-static -C relocation-model=static && exit
    echo "The static build failed. Trying a dynamic one, which starts more slowly." >&2
fi
build "$@"
