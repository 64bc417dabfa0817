//! What the sandbox costs: `cargo bench --bench sandbox`. It needs Linux, and what
//! scripts/test.sh installs.

#![allow(dead_code, unused_imports, reason = "it needs only a part of the tests' fixtures")]

#[path = "../tests/agw/support/mod.rs"]
mod support;

use std::time::{Duration, Instant};

use serde_json::json;
use support::{Demo, Model, Ran, Step, write};

const CALLS: usize = 40;
const ROUNDS: usize = 5;
const TASK: &str = "mr-demo-9";

fn main() {
    println!("| | Median |\n|---|---|");
    for files in [3, 1500] {
        bash_calls(files);
    }
    starts();
}

fn median(mut times: Vec<Duration>) -> String {
    times.sort();
    format!("{:.0} ms", times[times.len() / 2].as_secs_f64() * 1000.0)
}

/// From one request to the model to the next, behind the same guard. The three take turns.
fn bash_calls(top_level_files: usize) {
    let (mut demo, model) = (Demo::new(), Model::start());
    demo.use_real_claude(&model);
    (3..top_level_files).for_each(|n| write(demo.theirs.join(format!("file-{n}")), "x"));
    demo.push_request(9, &[]);
    demo.agw(&["setup", TASK]).ok();
    let ways: [(&str, &dyn Fn() -> Ran); 3] = [
        ("agw's sandbox", &|| demo.agw(&[TASK])),
        ("Claude Code's own", &|| claude_alone(&demo, true)),
        ("no sandbox", &|| claude_alone(&demo, false)),
    ];
    let mut times = ways.map(|_| Vec::new());
    for _ in 0..ROUNDS {
        for ((_, run), times) in ways.iter().zip(&mut times) {
            // So that each run starts a new session.
            let _ = std::fs::remove_dir_all(demo.home.join(".claude/projects"));
            model.will((0..CALLS).map(|_| Step::bash("cat README.md")));
            run().ok();
            assert_eq!(model.result_of("cat README.md").text, "# demo");
            let arrived = model.request_times();
            times.extend(arrived[arrived.len() - CALLS..].windows(2).map(|it| it[1] - it[0]));
        }
    }
    for ((name, _), times) in ways.iter().zip(times) {
        println!("| A Bash call, {top_level_files} top-level files, {name} | {} |", median(times));
    }
}

fn claude_alone(demo: &Demo, has_sandbox: bool) -> Ran {
    let folder = demo.task(TASK);
    let guard = json!({"type": "command", "command": env!("CARGO_BIN_EXE_agw-guard"),
        "args": ["hook", "--policy", "review", "--task", folder]});
    let settings = json!({
        "hooks": {"PreToolUse": [{"matcher": "*", "hooks": [guard]}]},
        "sandbox": {"enabled": has_sandbox, "failIfUnavailable": true, "allowUnsandboxedCommands": false},
    });
    let mut claude = demo.command("claude");
    claude.args(["-p", "Go", "--restricted", "--permission-mode", "dontAsk", "--settings"]);
    claude.arg(settings.to_string()).args(["--tools", "Bash,Read,Edit,Write,Glob,Grep"]);
    Ran::of(claude.current_dir(folder))
}

/// All of `exec`, from the lock to the end of the last process.
fn starts() {
    let demo = Demo::new();
    demo.agw(&["setup", "adhoc-demo-x"]).ok();
    let time = |config: &str| {
        demo.config(config);
        let began = Instant::now();
        demo.agw(&["exec", "adhoc-demo-x", "--", "true"]).ok();
        began.elapsed()
    };
    let services = "repo.demo.services = ['postgres', 'redis']";
    for (name, config, rounds) in [
        ("", "", ROUNDS),
        (", with PostgreSQL and Redis, the first time for a clone", services, 1),
        (", with PostgreSQL and Redis", services, ROUNDS),
    ] {
        println!(
            "| `exec -- true`{name} | {} |",
            median((0..rounds).map(|_| time(config)).collect())
        );
    }
}
