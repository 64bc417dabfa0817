//! The labelled calls under tests/cases.

use serde_json::Value;

use super::fixture::{Fixture, event};

fn events(group: &Value) -> Vec<String> {
    let cwd = group["cwd"].as_str().unwrap_or("{WT}");
    let each = |key: &str| group[key].as_array().cloned().unwrap_or_default().into_iter();
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let long = each("repeat").map(|long| {
        text(&long["before"])
            + &text(&long["text"]).repeat(long["times"].as_u64().unwrap() as usize)
            + &text(&long["after"])
    });
    let commands = each("commands").map(|command| text(&command)).chain(long);
    let commands =
        commands.map(|command| event("Bash", serde_json::json!({"command": command}), cwd));
    let calls = each("calls").map(|call| event(&text(&call["tool"]), call["input"].clone(), cwd));
    commands.chain(calls).chain(each("raw").map(|raw| text(&raw))).collect()
}

fn check(cases: &str) {
    let (fixture, cases) = (Fixture::new(), toml::from_str::<Value>(cases).unwrap());
    let task = fixture.task.to_str().unwrap();
    let mut wrong = Vec::new();
    for group in cases["group"].as_array().unwrap() {
        let events = events(group);
        assert!(!events.is_empty(), "{group}");
        for policy in ["review", "fix", "interactive"] {
            let Some(expected) = group[policy].as_str() else { continue };
            let args = ["--policy", policy, "--task", task];
            for event in &events {
                let answer =
                    fixture.hook(&args[..if policy == "interactive" { 2 } else { 4 }], event);
                if !expected.split('|').any(|verdict| verdict == answer.verdict) {
                    wrong.push(format!(
                        "{policy}, {}: not {expected}: {event:.300}\n    {answer:?}",
                        group["name"]
                    ));
                }
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn each_kind_of_call_gets_its_verdict() {
    check(include_str!("../../cases/guard.toml"));
}

#[test]
fn each_disguise_gets_its_verdict() {
    check(include_str!("../../cases/disguises.toml"));
}

#[test]
fn the_examples_of_every_rule_hold_even_inside_a_git_hook() {
    let mut fixture = Fixture::new();
    fixture.sandbox.set("GIT_DIR", fixture.sandbox.root.join("origin.git"));
    fixture.sandbox.set("GIT_INDEX_FILE", fixture.clone.join(".git/index"));
    fixture.guard(&["selftest"]).ok().says("examples pass");
}
