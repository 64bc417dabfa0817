#!/bin/bash
# Installs the pinned Claude Code, Codex and srt into $AGW_TEST_TOOLS/agents.
set -euo pipefail

claude=2.1.358
codex=0.177.4
srt=$(sed -n 's/^srt_version=//p' "$(dirname "$0")/../../install.sh")
prefix=${AGW_TEST_TOOLS:?run this through scripts/test.sh}/agents

[ "$(cat "$prefix/versions" 2>/dev/null)" = "$claude $codex $srt" ] && exit 0
command -v npm >/dev/null || { echo "The tests need npm: install Node.js." >&2; exit 1; }
mkdir -p "$prefix"
npm install --prefix "$prefix" --no-audit --no-fund --ignore-scripts \
    "@anthropic-ai/claude-code@$claude" "@openai/codex@$codex" "@anthropic-ai/sandbox-runtime@$srt"
# The one install script that is needed: it puts the native binary in place.
(cd "$prefix/node_modules/@anthropic-ai/claude-code" && node install.cjs)
echo "$claude $codex $srt" >"$prefix/versions"
