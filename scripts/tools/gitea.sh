#!/bin/bash
# Puts Gitea in $AGW_TEST_TOOLS/gitea, unless it is there or on PATH.
set -euo pipefail

version=1.25.5
folder=$AGW_TEST_TOOLS/gitea

if [ -x "$folder/bin/gitea" ] || command -v gitea >/dev/null; then
    exit 0
fi
for installer in micromamba mamba conda; do
    if command -v "$installer" >/dev/null; then
        echo "Installing Gitea $version in $folder" >&2
        exec "$installer" create --quiet --yes --prefix "$folder" \
            --override-channels --channel conda-forge "gitea=$version"
    fi
done
echo "The tests need Gitea. Put gitea on PATH, or install micromamba." >&2
exit 1
