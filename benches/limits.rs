//! What huge inputs cost: `cargo bench --bench limits`. It needs Linux, tmux, and GNU time at
//! /usr/bin/time.

#![allow(dead_code, unused_imports, reason = "it needs only a part of the tests' fixtures")]

#[path = "../tests/agw/queue/fixture.rs"]
mod fixture;
#[path = "../tests/agw/forges/mod.rs"]
mod forges;
#[path = "../tests/agw/support/mod.rs"]
mod support;
#[path = "../tests/agw/drafts/terminal.rs"]
mod terminal;

use std::time::Duration;

use fixture::{DRAFTS_A_NOTE, QueueFixture};
use jiff::{SignedDuration, Timestamp};
use support::{Demo, Ran, Sandbox, read, write};
use terminal::Terminal;

const RUNS: i32 = 120_000;
const TASKS: usize = 2000;
const IDLE: Duration = Duration::from_secs(60);

fn main() {
    println!("| Input | Command | Time | Memory |\n|---|---|---|---|");
    hook_output();
    push_preview("6 million lines in one file", "seq 6000000 >big.txt");
    push_preview("6 million lines in 600 files", "seq 6000000 | split -l 10000 -a 3");
    a_year_of_runs();
}

/// The memory is that of the largest process, which may be git.
fn measure(sandbox: &Sandbox, input: &str, args: &[&str]) {
    let report = sandbox.root.join("time");
    let mut time = sandbox.command("/usr/bin/time");
    time.args(["-f", "%e %M", "-o"]).arg(&report).arg(env!("CARGO_BIN_EXE_agw-run"));
    Ran::of(time.args(args)).ok();
    let report = read(report);
    let (seconds, kilobytes) = report.trim().split_once(' ').unwrap();
    let megabytes = kilobytes.parse::<f64>().unwrap() / 1024.0;
    println!("| {input} | `{}` | {seconds} s | {megabytes:.0} MB |", args[0]);
}

fn hook_output() {
    for (input, hook) in [
        ("A hook prints one line of 1 GB", "head -c 1000000000 /dev/zero | tr -c . ."),
        ("A hook prints 10 million lines", "seq 10000000"),
    ] {
        let demo = Demo::new();
        demo.use_stand_in("true");
        demo.config(&format!("[hooks]\npre = ['{hook}']"));
        measure(&demo, input, &["adhoc-demo-x", "--prompt", "Go."]);
    }
}

fn push_preview(input: &str, script: &str) {
    let demo = Demo::new();
    let folder = demo.agw(&["setup", "adhoc-demo-x"]).ok().stdout;
    let folder = std::path::Path::new(folder.trim());
    demo.sh(folder, &format!("{script}; git add -A; git commit -qm Large"));
    write(folder.join("_scratch/drafts/01-push.md"), "---\nkind: push\n---\n");
    measure(&demo, &format!("A push of {input}"), &["drafts", "adhoc-demo-x"]);
}

fn a_year_of_runs() {
    let fixture = QueueFixture::gitlab();
    fixture.use_stand_in(DRAFTS_A_NOTE);
    fixture.request("alice", "one");
    fixture.poll();
    let sample = fixture.sh(fixture.state.join("runs"), "cat *");
    let started =
        serde_json::from_str::<serde_json::Value>(sample.lines().next().unwrap()).unwrap();
    let mut months = std::collections::BTreeMap::<String, String>::new();
    for number in 1..=RUNS {
        let at = Timestamp::now()
            - SignedDuration::from_hours(48)
            - SignedDuration::from_secs(260) * number;
        let run = (sample.replace(started["id"].as_str().unwrap(), &format!("{number:032}")))
            .replace(started["started"].as_str().unwrap(), &at.to_string())
            .replace("demo!1", &format!("demo!{}", number + 1));
        *months.entry(at.strftime("%Y-%m.jsonl").to_string()).or_default() += &(run + "\n");
    }
    let megabytes = months.values().map(String::len).sum::<usize>() >> 20;
    for (name, runs) in months {
        let file = fixture.state.join("runs").join(name);
        write(&file, &(runs + &std::fs::read_to_string(&file).unwrap_or_default()));
    }
    fixture.edit_state(|state| state.ledger = None);
    let input = format!("A ledger of {RUNS} runs, {megabytes} MB");
    measure(&fixture, &format!("{input}, for the first time"), &["poll"]);
    measure(&fixture, &input, &["poll"]);

    let copy = format!(
        "for n in $(seq 2 {TASKS}); do cp -r mr-demo-1 mr-demo-$n
        sed -i s/mr-demo-1/mr-demo-$n/g mr-demo-$n/task.json
        mkdir ~/workspace/_worktrees/mr-demo-$n; cp -r ~/workspace/_worktrees/mr-demo-1/_scratch $_; done"
    );
    Ran::of(fixture.command("bash").current_dir(fixture.state.join("tasks")).args(["-ec", &copy]))
        .ok();
    let input = format!("{TASKS} tasks with a draft each");
    measure(&fixture, &input, &["status"]);
    let terminal = Terminal::start(&fixture, (120, 40), &["inbox"]);
    terminal.shows("Looks fine.");
    std::thread::sleep(Duration::from_secs(5));
    let shell = terminal.tmux(&["display-message", "-p", "#{pane_pid}"]);
    let ticks = || {
        let script = format!("awk '{{ print $14 + $15 }}' /proc/$(pgrep -P {})/stat", shell.trim());
        fixture.sh("/", &script).parse::<f64>().unwrap()
    };
    let before = ticks();
    std::thread::sleep(IDLE);
    // A tick is a hundredth of a second.
    println!(
        "| {input} | An idle `inbox` | {:.1}% of a core | |",
        (ticks() - before) / IDLE.as_secs_f64()
    );
}
