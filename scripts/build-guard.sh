#!/bin/sh
# Builds agw-guard as it is shipped, into target/release. Arguments go to cargo.
set -eu
CDPATH='' cd -- "$(dirname "$0")/.."

build() {
    cargo rustc --release --locked --no-default-features --bin agw-guard "$@"
}

# Rust's own linker can put the code of a verdict side by side. GNU ld takes many minutes over that list,
# so the flag that only lld knows makes any other linker fail at once.
order=
if [ "$(uname -m)" = x86_64 ] && [ -x "$(rustc --print target-libdir 2>/dev/null)/../bin/gcc-ld/ld.lld" ]; then
    order=-Clink-arg=-Wl,--no-warn-symbol-ordering,-T,scripts/guard-order.ld
fi

# Loading the program takes longer than a verdict, so on Linux the guard is linked statically.
# agw-run is not, because it needs the system's resolver.
if [ "$(uname)" = Linux ] && [ -f "$(cc -print-file-name=libc.a 2>/dev/null)" ]; then
    build "$@" -- -C target-feature=+crt-static -C relocation-model=static ${order:+"$order"} && exit
    echo "The static build failed. Trying a plain one, which starts a little more slowly." >&2
fi
build "$@"
