#!/usr/bin/env python3
"""Times whole verdicts beside `cat` and any peers, then shows how time and memory grow with the input.

    scripts/bench/guard.py ['rippy --mode claude' ...]
    scripts/bench/guard.py --order

Build the guard with scripts/build-guard.sh first. The programs take turns, so that a change in the machine's load falls on all alike.
--order needs valgrind. It rewrites scripts/guard-order.ld, and is worth running when a verdict has become slower.
"""

import json
import os
import re
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TARGET = Path(os.environ.get("CARGO_TARGET_DIR", Path(__file__).resolve().parents[2] / "target"))
GUARD = TARGET.resolve() / "release/agw-guard"
ORDER = Path(__file__).resolve().parents[1] / "guard-order.ld"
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


def write_order(task: Path) -> None:
    """Lists the functions that the usual verdicts run, without the hashes that differ from build to build."""
    profile, ran = task.parent / "profile", set()
    for tool, given in CALLS.values():
        event = store(task, tool, given).read_bytes()
        for policy in ["review", "fix", "interactive"]:
            valgrind = ["valgrind", "--tool=callgrind", "--demangle=no", f"--callgrind-out-file={profile}"]
            subprocess.run([*valgrind, GUARD, "--policy", policy], input=event, capture_output=True, check=True)
            ran.update(re.findall(r"^c?fn=\(\d+\) ([^'\s]+)", profile.read_text(), re.M))
    rust = {re.sub(r"17h[0-9a-f]{16}E.*|(?<=Cs)[0-9A-Za-z]+(?=_)", "*", name) for name in ran if name.startswith(("_ZN", "_R"))}
    if not rust:
        sys.exit("the guard has no symbols; build it with CARGO_PROFILE_RELEASE_STRIP=false")
    archive = subprocess.check_output(["cc", "-print-file-name=libc.a"], text=True).strip()
    symbols = subprocess.run(["nm", "-A", "--defined-only", archive], capture_output=True, text=True, check=True).stdout
    libc = {member for member, name in re.findall(r":([^:]+):\w+ [tTiW] (\S+)$", symbols, re.M) if name in ran}
    ORDER.write_text("\n".join([
        "/* Written by `scripts/bench/guard.py --order`. It only puts the code of a verdict side by side, so that fewer pages",
        "   are loaded. A name that no longer exists has no effect. */",
        "SECTIONS { .text.verdict : {", "*(", *(f".text*.{name}" for name in sorted(rust)), ")",
        *(f"*libc.a:{member}(.text .text.*)" for member in sorted(libc)), "} } INSERT BEFORE .text;\n",
    ]))


def main(home: Path) -> None:
    peers = [word for word in sys.argv[1:] if word != "--order"]
    programs = [shlex.split(line) for line in ["cat", shlex.quote(str(GUARD)), *peers]]
    programs = [[os.path.abspath(shutil.which(name) or sys.exit(f"no {name}")), *args] for name, *args in programs]
    path = os.environ["PATH"]
    os.environ.clear()
    os.environ.update(PATH=path, HOME=str(home), LANG="C.UTF-8")
    task = home / "task"
    for folder in ["src", "_scratch"]:
        (task / folder).mkdir(parents=True)
    os.chdir(task)
    subprocess.run(["git", "init", "-q"], check=True)
    if "--order" in sys.argv:
        return write_order(task)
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
