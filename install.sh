#!/bin/sh
# Builds agw and installs it for this user. Plain POSIX sh, for macOS and Linux alike.
set -eu

usage() {
    cat <<'TEXT'
usage: ./install.sh [--prefix DIR] [--srt] [--uninstall]

Installs agw-guard and agw-run in DIR/bin, with man pages and shell completions.
DIR is ~/.local unless you name another. To upgrade, pull and run this again.
On macOS, or with --srt, it also installs the sandbox srt from npm, in DIR/lib/agw.
--uninstall removes all that, the service and the hook. Your settings, tasks
and drafts stay.
TEXT
}

fail() {
    printf 'error: %s\nhint: %s\n' "$1" "$2" >&2
    exit 1
}

srt_version=0.0.84

prefix=$HOME/.local
with_srt=$([ "$(uname)" != Darwin ] || echo yes)
action=install
while [ $# -gt 0 ]; do
    case $1 in
        --prefix) prefix=${2:?--prefix needs a folder} && shift ;;
        --prefix=?*) prefix=${1#--prefix=} ;;
        --srt) with_srt=yes ;;
        --uninstall) action=uninstall ;;
        -h | --help) usage && exit ;;
        *) usage >&2 && exit 2 ;;
    esac
    shift
done
case $prefix in
    /*) ;;
    \~/*) prefix=$HOME/${prefix#??} ;;
    *) prefix=$PWD/$prefix ;;
esac
bin=$prefix/bin
man=$prefix/share/man/man1

completions_of() {
    case $1 in
        bash) echo "$prefix/share/bash-completion/completions/$2" ;;
        zsh) echo "$prefix/share/zsh/site-functions/_$2" ;;
        fish) echo "$prefix/share/fish/vendor_completions.d/$2.fish" ;;
    esac
}

remove_pages() {
    rm -f "$man"/agw-run.1 "$man"/agw-run-*.1 "$man"/agw-guard.1 "$man"/agw-guard-*.1
}

uninstall() {
    [ -x "$bin/agw-guard" ] || fail "agw is not installed in $bin" "name its folder with --prefix"
    # First, since a hook whose program is gone would block every Claude Code session.
    "$bin/agw-guard" uninstall || fail "the hook is still registered" "fix the error above, then try again"
    "$bin/agw-run" service uninstall || echo "Could not remove the service; going on." >&2
    rm -f "$bin/agw-guard" "$bin/agw-run"
    rm -rf "$prefix/lib/agw"
    remove_pages
    for shell in bash zsh fish; do
        rm -f "$(completions_of "$shell" agw-run)" "$(completions_of "$shell" agw-guard)"
    done
    echo "Removed agw from $prefix. Your settings, tasks and drafts are untouched."
}

install() {
    command -v cargo >/dev/null || fail "cannot find cargo" "install Rust with rustup"
    [ -z "$with_srt" ] || command -v npm >/dev/null || fail "cannot find npm, which srt needs" "install Node.js"
    CDPATH='' cd -- "$(dirname "$0")"
    target=${CARGO_TARGET_DIR:-$PWD/target}
    sh scripts/build-guard.sh --target-dir "$target"
    cargo build --profile worker --locked --bin agw-run --target-dir "$target"

    # Tested beside the old programs, then renamed: no session ever sees half a guard.
    mkdir -p "$bin" || fail "cannot write to $prefix" "name another folder with --prefix"
    staged=$(mktemp -d "$bin/.agw-XXXXXX")
    trap 'rm -rf "$staged"' EXIT
    cp "$target/release/agw-guard" "$target/worker/agw-run" "$staged/"
    "$staged/agw-guard" selftest || fail "the guard's self-test failed" "nothing was changed"
    if [ -n "$with_srt" ] || [ -d "$prefix/lib/agw" ]; then
        npm install --prefix "$prefix/lib/agw" --no-audit --no-fund --ignore-scripts --save-exact \
            "@anthropic-ai/sandbox-runtime@$srt_version" || fail "cannot install srt" "correct what npm says"
    fi
    mv -f "$staged/agw-guard" "$staged/agw-run" "$bin/"

    remove_pages
    "$bin/agw-run" man "$man"
    for shell in bash zsh fish; do
        file=$(completions_of "$shell" agw-run)
        mkdir -p "$(dirname "$file")"
        "$bin/agw-run" completions "$shell" >"$file"
        "$bin/agw-run" completions "$shell" --guard >"$(completions_of "$shell" agw-guard)"
    done

    echo "Installed $("$bin/agw-run" --version) and agw-guard in $bin."
    case $(command -v agw-run || true) in
        "$bin/agw-run") ;;
        "") echo "Add that folder to your PATH: export PATH=\"$bin:\$PATH\"" ;;
        *) echo "Another agw-run comes first on your PATH: $(command -v agw-run)" ;;
    esac
    echo "Next: agw-run doctor"
}

case $action in
    install) install ;;
    uninstall) uninstall ;;
esac
