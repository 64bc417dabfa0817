#!/bin/bash
# Installs the package managers of the tests' small projects: pinned ones into
# $AGW_TEST_TOOLS/packages, and the system's Go.
set -euo pipefail

pnpm=12.31.0
yarn=4.19.0
corepack=0.34.6
uv=0.14.0
prefix=${AGW_TEST_TOOLS:?run this through scripts/test.sh}/packages
versions="$pnpm $yarn $corepack $uv"

if [ "$(uname)" = Darwin ]; then
    needed=(go pip3:python)
elif command -v dnf >/dev/null; then
    needed=(go:golang pip3:python3-pip)
else
    needed=(go:golang-go pip3:python3-pip)
fi
# Debian packages Python's venv apart, and it brings no program to look for.
if command -v apt-get >/dev/null && ! python3 -c 'import ensurepip' 2>/dev/null; then
    needed+=(python3-venv)
fi
bash "$(dirname "$0")/system.sh" "${needed[@]}"

[ "$(cat "$prefix/versions" 2>/dev/null)" = "$versions" ] && exit 0
rm -rf "$prefix"
# Each in a folder of its own, since corepack brings a `pnpm` and a `yarn` too.
install() { npm install --prefix "$prefix/$1" --no-audit --no-fund --ignore-scripts "$2"; }
install pnpm "pnpm@$pnpm"
install yarn "@yarnpkg/cli-dist@$yarn"
install corepack "corepack@$corepack"
# The one install script that is needed: it puts the native binary in place.
(cd "$prefix/pnpm/node_modules/pnpm" && node install.js)
PIP_ROOT_USER_ACTION=ignore pip3 install --quiet --disable-pip-version-check --target "$prefix/uv" "uv==$uv"
echo "$versions" >"$prefix/versions"
