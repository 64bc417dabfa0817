//! What a release stored, and what people write, opens whole.

use std::os::unix::fs::MetadataExt;

use agw::worker::drafts::{self, Author, Checks};
use agw::worker::harness::{Ending, Tier};
use agw::worker::run::session::Memory;
use agw::worker::run::{Exposure, ledger};
use agw::worker::task::{Notices, Task};
use serde_json::Value;

use crate::support::{Demo, Sandbox, read, write};

fn sample(name: &str) -> String {
    read(format!("{}/tests/formats/{name}", env!("CARGO_MANIFEST_DIR")))
}

/// Every field of the stored JSON is in what was read from it.
#[track_caller]
fn assert_whole(stored: &str, opened: impl serde::Serialize) {
    let stored: serde_json::Map<String, Value> = serde_json::from_str(stored).unwrap();
    let opened = serde_json::to_value(opened).unwrap();
    for (key, value) in stored.iter().filter(|(key, _)| *key != "version") {
        assert_eq!(&opened[key], value, "{key}");
    }
}

#[test]
fn a_task_and_its_memory() {
    let owner = Sandbox::new();
    write(owner.state.join("tasks/mr-demo-9/task.json"), &sample("task-1.json"));
    write(owner.state.join("tasks/mr-demo-9/memory.json"), &sample("memory-1.json"));
    let task = Task::open(&owner.app().dirs, &"mr-demo-9".parse().unwrap()).unwrap();
    assert_whole(&sample("task-1.json"), &task.record);
    assert_whole(&sample("memory-1.json"), Memory::load(&task).unwrap());

    // Nothing says what the session of an earlier release was given.
    assert!(serde_json::to_value(Exposure::load(&task).unwrap()).unwrap()["current"].is_object());
    write(task.state.join("exposure.json"), &sample("exposure-1.json"));
    assert_whole(&sample("exposure-1.json"), Exposure::load(&task).unwrap());
}

#[test]
fn a_vetted_issue() {
    let stored = sample("facts-with-vetting-1.json");
    assert_whole(&stored, serde_json::from_str::<agw::worker::queue::Facts>(&stored).unwrap());
}

#[test]
fn a_task_with_included_files_notices_checks_and_a_verdict_half_sent() {
    let owner = Sandbox::new();
    for (file, name) in [
        ("task.json", "task-with-included-1.json"),
        ("notices.json", "notices-1.json"),
        ("checks.json", "checks-1.json"),
        ("journal.jsonl", "journal-with-verdict-given-1.jsonl"),
    ] {
        write(owner.state.join("tasks/mr-demo-9").join(file), &sample(name));
    }
    let task = Task::open(&owner.app().dirs, &"mr-demo-9".parse().unwrap()).unwrap();
    assert_whole(&sample("task-with-included-1.json"), &task.record);
    assert_whole(&sample("notices-1.json"), Notices::load(&task).unwrap());
    assert_whole(&sample("checks-1.json"), Checks::load(&task).unwrap());

    let draft = drafts::pending(&task).unwrap().remove(0);
    assert_eq!((draft.current.by, draft.given_verdict), (Author::Unknown, Some(true)));
    let journal = sample("journal-with-verdict-given-1.jsonl");
    let written: Value = serde_json::from_str(journal.lines().next().unwrap()).unwrap();
    assert_whole(&written["basis"].to_string(), draft.current.basis);
}

#[test]
fn a_run_under_way_that_had_counted_its_cost() {
    let owner = Sandbox::new();
    let tmp = owner.root.join("tmp/run").display().to_string();
    let marker = sample("running-with-spent-1.json").replace("/tmp/agw-sample", &tmp);
    write(owner.state.join("running/mr-demo-9.json"), &marker);
    owner.agw(&["costs"]).ok().says("mr-demo-9 was interrupted");
    let entries = ledger::since(&owner.app().dirs, jiff::Timestamp::UNIX_EPOCH).unwrap();
    assert_eq!(entries[0].cost, Some(0.75));
}

#[test]
fn a_config_with_prices_and_repositories_however_it_was_saved() {
    let clean = sample("config-with-repos-1.toml");
    let capitals = (clean.replace("[repo.shop", "[Repo.Demo").replace("prices", "Prices"))
        .replace("cached_input", "Cached-Input")
        .replace("branch", "Branch");
    for saved in
        [clean.replace("shop", "demo"), format!("\u{feff}{capitals}").replace('\n', " \r\n")]
    {
        let demo = Demo::new();
        demo.config(&saved);
        let tokens = r#"{"input_tokens": 3000000, "cached_input_tokens": 1000000,
            "cache_write_input_tokens": 1000000, "output_tokens": 1000000}"#;
        let price = demo.app().config.run.prices.into_values().next().unwrap();
        assert_eq!(price.cost(&serde_json::from_str(tokens).unwrap()), 14.7);
        demo.agw(&["setup", "wi-demo-1"]).ok();
        assert_eq!(demo.sh(demo.task("wi-demo-1"), "git branch --show-current"), "me/wi-demo-1");
    }
}

#[test]
fn the_ledger_and_a_run_that_was_under_way() {
    let (owner, stored) = (Sandbox::new(), sample("runs-1.jsonl"));
    let tmp = owner.root.join("tmp/run").display().to_string();
    write(owner.state.join("runs/2027-01.jsonl"), &stored);
    let marker = sample("running-1.json").replace("/tmp/agw-sample", &tmp);
    write(owner.state.join("running/mr-demo-9.json"), &marker);
    owner.agw(&["costs"]).ok().says("mr-demo-9 was interrupted");

    let mut entries = ledger::since(&owner.app().dirs, jiff::Timestamp::UNIX_EPOCH).unwrap();
    let closed = entries.pop().unwrap();
    assert_eq!((closed.ending, closed.cost, entries.len()), (Some(Ending::Crashed), Some(0.5), 9));
    stored.lines().skip(1).zip(entries).for_each(|(line, entry)| assert_whole(line, entry));
}

#[test]
fn a_run_whose_commits_were_not_imported() {
    let demo = Demo::new();
    let task = demo.task("wi-demo-1");
    demo.agw(&["setup", "wi-demo-1"]).ok();
    demo.sh(&task, "git init -q mine; git init -q agents");
    let inode = task.join("mine/.git").metadata().unwrap().ino().to_string();
    let loan = sample("loan-1.json").replace("4242424242", &inode);
    write(demo.state.join("tasks/wi-demo-1/loan.json"), &loan);

    demo.agw(&["setup", "wi-demo-1"]).ok().says("agents/.git.disabled");
    assert!(task.join("mine/.git").exists());
}

#[test]
fn a_config_however_it_was_saved() {
    let (owner, clean) = (Sandbox::new(), sample("config-1.toml"));
    let opened = |source: &str| {
        owner.config(source);
        owner.app().config
    };
    let config = opened(&clean);
    assert_eq!(config.workspace, owner.home.join("code"));
    assert_eq!(config.run.model(config.run.harness, Tier::Large).unwrap(), "fable");
    for saved in [
        format!("\u{feff}\n\n{clean}").replace('\n', " \r\n"),
        clean.replace('\n', "\n\t"),
        clean.replace("[run]", "[Run]").replace("max_notes", "Max-Notes").replace("[[f", "[[F"),
        clean
            .replace("\"claude\"", "\"Claude\"")
            .replace("large", "Large")
            .replace("45m", "45 Min"),
        clean.replace("\"packages.example.com", "\"https://Packages.example.com/simple/"),
        clean.replace("~/code", "$HOME/code/"),
    ] {
        assert_eq!(format!("{:?}", opened(&saved)), format!("{config:?}"), "{saved}");
    }
}

#[test]
fn a_config_with_a_sandbox_and_services() {
    let owner = Sandbox::new();
    owner.config(&sample("config-with-sandbox-1.toml"));
    let app = owner.app();
    let (run, shop) = (&app.config.run, &app.config.repos["shop"]);
    assert_eq!((run.sandbox.to_string(), run.readable.len()), ("srt".into(), 1));
    let services = agw::worker::sandbox::services::Service::all(shop);
    assert_eq!((&*shop.setup[0], &*services[1].describe()), ("npm ci", "cache (CACHE_PORT)"));
}

#[test]
fn the_marker_of_an_exec_that_was_killed() {
    let owner = Sandbox::new();
    let (marker, tmp) = (owner.state.join("running/mr-demo-9.json"), owner.root.join("run"));
    write(tmp.join("left"), "");
    write(
        &marker,
        &sample("running-exec-1.json").replace("/tmp/agw-0123456789ab", tmp.to_str().unwrap()),
    );
    owner.agw(&["costs"]).ok().says("mr-demo-9 was interrupted");
    assert!(!marker.exists() && !tmp.exists());
}

#[test]
fn a_review_in_progress_with_a_proof_a_refutation_and_a_test_run() {
    let owner = Sandbox::new();
    for (file, name) in [
        ("task.json", "task-1.json"),
        ("memory.json", "memory-with-given-1.json"),
        ("journal.jsonl", "journal-with-proof-1.jsonl"),
    ] {
        write(owner.state.join("tasks/mr-demo-9").join(file), &sample(name));
    }
    let task = Task::open(&owner.app().dirs, &"mr-demo-9".parse().unwrap()).unwrap();
    assert_whole(&sample("memory-with-given-1.json"), Memory::load(&task).unwrap());
    let progress: agw::worker::run::ReviewProgress =
        serde_json::from_str(&sample("review-1.json")).unwrap();
    assert_whole(&sample("review-1.json"), progress);

    let (drafts, journal) =
        (drafts::Drafts::read(&task).unwrap(), sample("journal-with-proof-1.jsonl"));
    let line = |at: usize| {
        serde_json::from_str::<Value>(journal.lines().nth(at).unwrap()).unwrap()["run"].to_string()
    };
    assert_whole(&line(2), &drafts.get(1).unwrap().proof_run);
    assert_whole(&line(4), drafts.test_run());
    assert_eq!(drafts.get(2).unwrap().end.as_ref().unwrap().to_string(), "refuted: It is checked.");
}
