//! A year of heavy use: `cargo bench --bench stats`.

#![allow(dead_code, unused_imports, reason = "it needs only a part of the tests' fixtures")]

#[path = "../tests/agw/support/mod.rs"]
mod support;

use std::time::Instant;

use jiff::{Timestamp, ToSpan};
use serde_json::{Value, json};
use support::{Demo, write};

const NOTES_EACH: usize = 5;
/// Those that are not cleaned up yet.
const OPEN_TASKS: usize = 100;
const ROUNDS: usize = 11;

fn main() {
    println!(
        "| Notes | First `stats` | Later ones | `sent` | `drafts` | `--dry-run` |\n|---|---|---|---|---|---|"
    );
    for requests in [40, 4000] {
        let demo = Demo::new();
        (0..requests).for_each(|number| add_request(&demo, number, requests));
        demo.agw(&["setup", "mr-demo-9"]).ok();
        write(demo.task("mr-demo-9/_scratch/drafts/01-a.md"), &note(7));
        let time = |args: &[&str]| {
            let began = Instant::now();
            demo.agw(args).ok();
            began.elapsed().as_millis()
        };
        let median = |args: &[&str]| {
            *Vec::from_iter((0..ROUNDS).map(|_| time(args))).select_nth_unstable(ROUNDS / 2).1
        };
        let first = time(&["stats"]);
        let later =
            [&["stats"][..], &["sent"], &["drafts", "mr-demo-9"], &["mr-demo-9", "--dry-run"]]
                .map(|args| format!("{} ms", median(args)));
        println!("| {} | {first} ms | {} |", requests * NOTES_EACH, later.join(" | "));
        demo.agw(&["stats", "--json"])
            .ok()
            .says(&format!("\"notes\":{{\"drafted\":{}", requests * NOTES_EACH + 1));
    }
}

fn note(seed: usize) -> String {
    let words =
        String::from_iter((0..45).map(|n| format!("{:x}word ", (seed * 31 + n * n) % 3000)));
    let severity = ["blocker", "major", "minor"][seed % 3];
    format!(
        "---\nkind: inline\npath: src/m{}/f{}.rs\nline: 7\nseverity: {severity}\n---\n{words}\n",
        seed % 20,
        seed % 300
    )
}

/// With two runs, and five notes of which two are rejected.
fn add_request(demo: &Demo, number: usize, of: usize) {
    let at = Timestamp::now() - ((of - number) as i64 * 365 * 24 * 60 / of as i64).minutes();
    let (task, commit) =
        (format!("mr-{}-{}", ["demo", "api", "web"][number % 3], number + 100), "a".repeat(40));
    let mut events = Vec::new();
    for draft in 1..=NOTES_EACH {
        let text = note(number * NOTES_EACH + draft);
        events.push(json!({"event": "written", "draft": draft, "number": draft, "file": format!("0{draft}-a.md"), "by": "agent",
            "text": text, "basis": {"head": commit, "merge_base": commit}}));
        if draft <= 2 {
            events.push(json!({"event": "closed", "draft": draft, "end": {"as": "rejected", "reason": "That is on purpose"}}));
        } else {
            events.push(json!({"event": "sending", "draft": draft, "text": text, "destination": "forge.example/acme/api!1",
                "account": "owner", "consent": "yes", "proof": {"marker": "<!-- agw:1 -->"}, "settles_at": at}));
            events.push(json!({"event": "closed", "draft": draft, "end": {"as": "sent", "url": "https://forge.example/1"}}));
            let outcome = ["addressed", "answered", "ignored"][number * draft % 3];
            events.push(
                json!({"event": "outcome", "draft": draft, "outcome": outcome, "head": commit}),
            );
        }
        events.push(json!({"event": "shelved", "draft": draft}));
    }
    events.push(json!({"event": "received", "author": format!("author-{}", number % 30), "asked_at": at - 1.hour(),
        "reviewed_at": at, "responded_at": at + 2.hours(), "head": commit, "is_over": true}));
    let line = |mut event: Value| {
        (event["version"], event["at"]) = (1.into(), json!(at));
        format!("{event}\n")
    };
    let is_open = number + OPEN_TASKS.min(of / 4) >= of;
    let folder = demo.state.join(if is_open { "tasks" } else { "archives" }).join(&task);
    write(folder.join("journal.jsonl"), &String::from_iter(events.into_iter().map(line)));
    let written = std::time::UNIX_EPOCH + at.as_duration().unsigned_abs();
    std::fs::File::open(folder.join("journal.jsonl"))
        .and_then(|file| file.set_modified(written))
        .unwrap();
    let archive = json!({"task": task, "folder": folder, "files": 9, "commits": 0, "unsent_drafts": 0, "left_out": []});
    write(folder.join("archive.json"), &line(archive));
    for (run, ending) in [
        (1, Value::Null),
        (1, json!({"how": "done"})),
        (2, Value::Null),
        (2, json!({"how": "done"})),
    ] {
        let entry = json!({"id": format!("{number:030}-{run}"), "task": task, "kind": "review", "goals": [], "harness": "claude",
            "model": "sonnet", "is_background": true, "fingerprint": "f".repeat(200), "head": commit, "started": at, "budget": 5.0,
            "ended": at, "ending": ending, "cost": 0.4});
        let ledger = demo.state.join(at.strftime("runs/%Y-%m.jsonl").to_string());
        agw::common::store::make_parent(&ledger)
            .and_then(|()| agw::common::store::append(&ledger, &line(entry)))
            .unwrap();
    }
}
