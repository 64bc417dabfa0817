//! What an earlier release stored, and what people write, opens whole.

use std::os::unix::fs::MetadataExt;

use agw::worker::run::session::Memory;
use agw::worker::run::{Ending, Tier, ledger};
use agw::worker::task::Task;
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
    let task = Task::open(&owner.app(), &"mr-demo-9".parse().unwrap()).unwrap();
    assert_whole(&sample("task-1.json"), &task.record);
    assert_whole(&sample("memory-1.json"), Memory::load(&task).unwrap());
}

#[test]
fn the_ledger_and_a_run_that_was_under_way() {
    let (owner, stored) = (Sandbox::new(), sample("runs-1.jsonl"));
    let tmp = owner.root.join("tmp/run").display().to_string();
    write(owner.state.join("runs/2027-01.jsonl"), &stored);
    let marker = sample("running-1.json").replace("/tmp/agw-sample", &tmp);
    write(owner.state.join("running/mr-demo-9.json"), &marker);
    owner.agw(&["costs"]).ok().says("mr-demo-9 was interrupted");

    let mut entries = ledger::since(&owner.app(), jiff::Timestamp::UNIX_EPOCH).unwrap();
    let closed = entries.pop().unwrap();
    assert_eq!((closed.ending, closed.cost, entries.len()), (Some(Ending::Crashed), Some(0.5), 9));
    stored.lines().skip(1).zip(entries).for_each(|(line, entry)| assert_whole(line, entry));
}

#[test]
fn a_loan_that_was_not_settled() {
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
