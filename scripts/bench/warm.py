#!/usr/bin/env python3
"""Times a Rust task from the start of `agw-run` to its first test result, cold and warm in turn.

    scripts/bench/warm.py [AGW_RUN] [ROUNDS]

The agent is the Claude Code that scripts/test.sh installs, and its model a script on loopback that
asks for `cargo test`. A cold task has its packages downloaded already, so no network is timed.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PROJECT = {
    ".gitignore": "/target\n",
    "Cargo.toml": """[package]
name = "shop"
version = "1.0.0"
edition = "2021"
[dependencies]
anyhow = "1"
clap = { version = "4", features = ["derive"] }
regex = "1"
serde = { version = "1", features = ["derive"] }
serde_json = "1"
""",
    "src/lib.rs": """#[derive(clap::Parser, serde::Serialize)]
pub struct Order { item: String }

#[test]
fn an_order_is_json() -> anyhow::Result<()> {
    let order: Order = clap::Parser::try_parse_from(["shop", "tea"])?;
    assert!(regex::Regex::new("item.*tea")?.is_match(&serde_json::to_string(&order)?));
    Ok(())
}
""",
}
CERTIFICATES = ["CARGO_HTTP_CAINFO", "SSL_CERT_DIR", "SSL_CERT_FILE"]
results = []


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        said = json.dumps(request.get("messages"))
        if '"tool_result"' in said:
            results.append((time.monotonic(), said))
            block, reason = {"type": "text", "text": ""}, "end_turn"
            delta = {"type": "text_delta", "text": "done"}
        else:
            block, reason = {"type": "tool_use", "id": "toolu_1", "name": "Bash", "input": {}}, "tool_use"
            call = {"command": "cargo test --lib", "timeout": 600_000}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(call)}
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {"id": f"msg_{time.time_ns()}", "role": "assistant", "model": request["model"], "content": []}
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in [
            {"type": "message_start", "message": {**message, "type": "message", "usage": usage}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "usage": usage, "delta": {"stop_reason": reason}},
            {"type": "message_stop"},
        ]:
            self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())

    def log_message(self, *_):
        pass


def main(root):
    agw_run = Path(sys.argv[1] if len(sys.argv) > 1 else "target/worker/agw-run").resolve()
    rounds = int(sys.argv[2]) if len(sys.argv) > 2 else 5
    agents = Path(os.environ.get("AGW_TEST_TOOLS", "target/tools"), "agents/node_modules/.bin").resolve()
    if not (agents / "claude").exists():
        sys.exit(f"There is no claude in {agents}: run scripts/test.sh first.")
    toolchain = subprocess.check_output(["rustc", "--print", "sysroot"], text=True).strip()
    server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    home, clone = root / "home", root / "home/workspace/shop"
    environment = {name: os.environ[name] for name in CERTIFICATES if name in os.environ} | {
        "HOME": str(home),
        "PATH": f"{agents}:{toolchain}/bin:{os.environ['PATH']}",
        "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{server.server_port}",
        "ANTHROPIC_API_KEY": "dummy",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }

    def run(*command):
        ran = subprocess.run(command, cwd=clone, env=environment, capture_output=True, text=True)
        if ran.returncode:
            sys.exit(ran.stderr + ran.stdout)

    def task(name):
        results.clear()
        began = time.monotonic()
        run(agw_run, f"adhoc-shop-{name}", "--prompt", "Test")
        ended, (tested, said) = time.monotonic(), results[0]
        if "1 passed" not in said:
            sys.exit(f"The test did not pass: {said[-2000:]}")
        shutil.rmtree(home / f"workspace/_worktrees/adhoc-shop-{name}/target")
        return tested - began, ended - tested

    (clone / "src").mkdir(parents=True)
    (home / ".gitconfig").write_text("[user]\nname = Bench\nemail = bench@localhost\n")
    for name, text in PROJECT.items():
        (clone / name).write_text(text)
    run("cargo", "generate-lockfile")
    run("sh", "-c", "git init -qb main && git add -A && git commit -qm Start")
    task("download")
    times = {"cold": [], "warm": []}
    for number in range(rounds):
        for saved in home.glob(".cache/agw/*.builds"):
            shutil.rmtree(saved)
        for kind, taken in times.items():
            taken.append(task(f"{kind}-{number}"))

    print(f"{(clone / 'Cargo.lock').read_text().count('checksum')} dependencies; medians of {rounds}")
    medians = {kind: [statistics.median(part) for part in zip(*taken)] for kind, taken in times.items()}
    for kind, (to_result, to_end) in medians.items():
        print(f"{kind}   {to_result:5.1f} s to the test result, {to_end:.1f} s more to the end of the run")
    print(f"ratio  {medians['cold'][0] / medians['warm'][0]:5.1f}")


with tempfile.TemporaryDirectory() as folder:
    main(Path(folder).resolve())
