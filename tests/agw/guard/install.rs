//! Editing Claude Code's settings.

use serde_json::{Value, json};

use super::fixture::{Fixture, bash};
use crate::support::{read, write};

fn command_in(settings: &str, group: usize) -> String {
    let settings: Value = serde_json::from_str(settings).unwrap();
    settings["hooks"]["PreToolUse"][group]["hooks"][0]["command"].as_str().unwrap().to_owned()
}

#[test]
fn install_and_uninstall_keep_the_rest_and_are_safe_to_repeat() {
    let fixture = Fixture::new();
    let (real, link) = (
        fixture.sandbox.home.join("dotfiles/claude.json"),
        fixture.sandbox.home.join(".claude/settings.json"),
    );
    let own = json!({"z": 1, "hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "mine"}]}]}, "a": "é"});
    write(&real, &format!("\u{feff}{own:#}\r\n"));
    fixture.sandbox.sh(
        &fixture.sandbox.home,
        "mkdir .claude && ln -s ../dotfiles/claude.json .claude/settings.json",
    );

    fixture.guard(&["install"]).ok().says("Added");
    let installed = read(&real);
    fixture.guard(&["install"]).ok().says("already");
    assert_eq!(
        (read(&real), command_in(&installed, 0), link.is_symlink()),
        (installed.clone(), "mine".into(), true)
    );
    write(fixture.task.join("_scratch/event"), &fixture.fill(&bash("git push -f")));
    let answer = fixture
        .sandbox
        .sh(&fixture.task, &format!("{} < _scratch/event", command_in(&installed, 1)));
    assert!(answer.contains(r#""permissionDecision":"ask""#), "{answer}");

    fixture.guard(&["uninstall"]).ok().says("Removed");
    fixture.guard(&["uninstall"]).ok().says("not in");
    assert_eq!(read(&real), format!("{own:#}\n"));
}

#[test]
fn settings_that_cannot_be_read_are_left_alone() {
    let fixture = Fixture::new();
    let file = fixture.sandbox.home.join(".claude/settings.json");
    fixture.guard(&["uninstall"]).ok();
    assert!(!file.exists());
    for text in ["{\"a\": 1,}", "[]", "{\"hooks\": {\"PreToolUse\": 1}}"] {
        write(&file, text);
        fixture.guard(&["install"]).exits(2).says("nothing was changed");
        assert_eq!(read(&file), text);
    }
}

#[test]
fn the_snippets_in_hooks_work_as_they_are() {
    let fixture = Fixture::new();
    std::os::unix::fs::symlink(
        env!("CARGO_BIN_EXE_agw-guard"),
        fixture.sandbox.bin.join("agw-guard"),
    )
    .unwrap();
    write(fixture.task.join("_scratch/event"), &fixture.fill(&bash("gh pr merge 7")));
    for (snippet, verdict) in [
        (include_str!("../../../hooks/interactive.json"), "\"ask\""),
        (include_str!("../../../hooks/headless.json"), "\"deny\""),
    ] {
        let answer = fixture
            .sandbox
            .sh(&fixture.task, &format!("exec < _scratch/event; {}", command_in(snippet, 0)));
        assert!(answer.contains(verdict), "{answer}");
    }
}

#[test]
fn the_hook_is_the_link_that_outlasts_an_upgrade() {
    let fixture = Fixture::new();
    let (sandbox, settings) =
        (&fixture.sandbox, fixture.sandbox.home.join(".claude/settings.json"));
    let (keg, link) = (sandbox.home.join("Cellar/1.0"), sandbox.bin.join("agw-guard"));
    let guard = env!("CARGO_BIN_EXE_agw-guard");
    sandbox.sh(&sandbox.home, &format!("mkdir -p Cellar/1.0; cp '{guard}' Cellar/1.0"));
    std::os::unix::fs::symlink(keg.join("agw-guard"), &link).unwrap();
    for program in ["agw-guard", "Cellar/1.0/agw-guard"] {
        sandbox.sh(&sandbox.home, &format!("{program} install"));
        assert!(command_in(&read(&settings), 0).starts_with(link.to_str().unwrap()), "{program}");
    }
}

#[test]
fn a_link_to_settings_that_are_not_there_yet_stays_a_link() {
    let fixture = Fixture::new();
    let home = &fixture.sandbox.home;
    fixture.sandbox.sh(home, "mkdir .claude; ln -s ../dotfiles/a.json .claude/settings.json");
    fixture.guard(&["install"]).ok();
    assert!(home.join(".claude/settings.json").is_symlink());
    assert!(read(home.join("dotfiles/a.json")).contains("agw-guard"));
}

#[test]
fn install_says_which_file_switches_hooks_off() {
    let fixture = Fixture::new();
    let own = fixture.sandbox.home.join(".claude/settings.json");
    for file in [own, fixture.task.join(".claude/settings.local.json")] {
        write(&file, "\u{feff}{\"disableAllHooks\": true}");
        let ran = fixture.guard(&["install"]).ok();
        assert!(ran.stderr.contains(&format!("{} sets `disableAllHooks`", file.display())));
        assert!(!ran.stdout.contains("New sessions use"), "{ran:?}");
        write(&file, "{\"disableAllHooks\": false}");
    }
    assert_eq!(fixture.guard(&["install"]).ok().says("New sessions use").stderr, "");
}
