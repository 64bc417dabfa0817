#!/usr/bin/env python3
"""Times whole verdicts beside `cat` and any peers, then shows how time and memory grow with the input.

    scripts/bench/guard.py ['rippy --mode claude' ...]

The programs take turns, so that a change in the machine's load falls on all alike.
"""

import json
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

GUARD = Path(__file__).resolve().parents[2] / "target/release/agw-guard"
ROUNDS = 1000
CALLS = {
    "`git status`": ("Bash", {"command": "git status"}),
    "A pipeline into a file": ("Bash", {"command": "cd src && git log -20 | grep -i fix | sort | head -5 > ../_scratch/log"}),
    "Write": ("Write", {"file_path": "_scratch/note.md", "content": "x\n" * 500}),
}
GROWING = {
    "Lines of a heredoc": (7000, "cat > _scratch/big <<E\n", "a line of text\n", "E"),
    "Commands": (100, "", "git log -1 | head -1; ", "true"),
    "Paths": (1000, "cat", " src/a", ""),
}


def store(task: Path, tool: str, given: dict[str, str]) -> Path:
    event = {"hook_event_name": "PreToolUse", "session_id": "s", "cwd": str(task), "tool_name": tool, "tool_input": given}
    file = task.parent / "event.json"
    file.write_text(json.dumps(event))
    answer = subprocess.run([GUARD], input=file.read_bytes(), capture_output=True, check=True).stdout
    if b'"allow"' not in answer:
        sys.exit(f"the guard does not allow this call, so its time means nothing: {answer!r}")
    return file


def medians(programs: list[list[str]], event: Path, rounds: int) -> list[float]:
    def once(argv: list[str]) -> float:
        files = [(os.POSIX_SPAWN_OPEN, 0, event, os.O_RDONLY, 0), (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
        start = time.perf_counter()
        os.waitpid(os.posix_spawn(argv[0], argv, variables, file_actions=files), 0)
        return (time.perf_counter() - start) * 1000

    variables = dict(os.environ)
    return [statistics.median(times) for times in zip(*([once(argv) for argv in programs] for _ in range(rounds)))]


def peak_megabytes(event: Path) -> float:
    done = subprocess.run(["/usr/bin/time", "-f", "%M", GUARD], input=event.read_bytes(), capture_output=True, check=True)
    return int(done.stderr) / 1024


def main(home: Path) -> None:
    programs = [shlex.split(line) for line in ["cat", shlex.quote(str(GUARD)), *sys.argv[1:]]]
    programs = [[os.path.abspath(shutil.which(name) or sys.exit(f"no {name}")), *args] for name, *args in programs]
    path = os.environ["PATH"]
    os.environ.clear()
    os.environ.update(PATH=path, HOME=str(home), LANG="C.UTF-8")
    task = home / "task"
    for folder in ["src", "_scratch"]:
        (task / folder).mkdir(parents=True)
    os.chdir(task)
    subprocess.run(["git", "init", "-q"], check=True)
    for name, (tool, given) in CALLS.items():
        event = store(task, tool, given)
        times = medians(programs, event, ROUNDS)
        cells = [f"{Path(argv[0]).name} {ms:.2f} ms ({ms / times[0]:.2f}x)" for argv, ms in zip(programs, times)]
        print(f"{name}: {', '.join(cells)}; {peak_megabytes(event):.1f} MB")
    for name, (count, before, piece, after) in GROWING.items():
        for repeats in [count, count * 10]:
            event = store(task, "Bash", {"command": before + piece * repeats + after})
            print(f"{name}, {repeats}: {medians([[str(GUARD)]], event, 21)[0]:.1f} ms, {peak_megabytes(event):.1f} MB")


with tempfile.TemporaryDirectory() as root:
    main(Path(root).resolve())
