"""Starts the fuzzers from the labelled calls and the rules' examples."""

import json
import tomllib
from pathlib import Path

root = Path(__file__).resolve().parents[2]
groups = [group for file in root.glob("tests/cases/*.toml") for group in tomllib.loads(file.read_text())["group"]]
rules = [rule for file in root.glob("policies/commands/*.toml") for rule in tomllib.loads(file.read_text())["command"]]
commands: list[str] = [command for group in groups for command in group.get("commands", [])]
commands += [command for rule in rules for examples in rule["examples"].values() for command in examples]
calls = [call for group in groups for call in group.get("calls", [])]
calls += [{"tool": "Bash", "input": {"command": command}} for command in commands[:50]]
calls += [{"tool": "apply_patch", "input": {"command": "*** Begin Patch\n*** Add File: a\n+x\n*** End Patch"}}]

for number, command in enumerate(commands):
    Path(f"corpus/shell/seed-{number}").write_text(command)
for number, call in enumerate(calls):
    event = {"hook_event_name": "PreToolUse", "cwd": "/", "tool_name": call["tool"], "tool_input": call["input"]}
    Path(f"corpus/event/seed-{number}").write_text(json.dumps(event))
