#!/bin/sh
# agw's queue in the menu bar. Copy or link this file into the plugin folder of SwiftBar, xbar or
# Argos. "1m" in its name is how often it is read; it asks no forge.
#
# <xbar.title>agw</xbar.title>
# <xbar.desc>Your merge requests, and the drafts that wait for your yes.</xbar.desc>
# <xbar.dependencies>agw-run</xbar.dependencies>

# A menu bar has no login shell's PATH.
PATH="$PATH:$HOME/.local/bin:$HOME/.cargo/bin:/opt/homebrew/bin:/usr/local/bin"
if ! command -v agw-run >/dev/null; then
    printf '%s\n' 'agw !' '---' 'Cannot find agw-run: add its folder to PATH in this plugin'
    exit 0
fi
exec agw-run status --swiftbar
