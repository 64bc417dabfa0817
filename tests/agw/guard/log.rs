//! The audit log, and the replay of transcripts.

use std::os::unix::fs::PermissionsExt;

use agw::common::Dirs;
use agw::guard::denials::{Denied, summary};
use serde_json::json;

use super::fixture::Fixture;
use crate::support::{read, write};

#[test]
fn decisions_are_logged_privately_without_secrets_or_escapes() {
    let fixture = Fixture::new();
    let token = format!("ghp_{}", "A1".repeat(18));
    fixture.judge("review", "ls");
    let answer = fixture.judge("review", &format!("tool\u{1b}[2J --password hunter2 {token}"));
    let file = fixture.sandbox.state.join("guard.jsonl");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o077, 0);
    let shown =
        fixture.guard(&["log"]).ok().says("allow  mr-demo-7  Bash  ls").says("[masked]").stdout;
    for text in [&read(file), &shown, &answer.reason] {
        assert!(
            !text.contains(&token) && !text.contains("hunter2") && !text.contains('\u{1b}'),
            "{text}"
        );
    }
    assert_eq!(
        fixture.guard(&["log", "--verdict", "deny", "--json"]).ok().stdout.lines().count(),
        1
    );
}

#[test]
fn the_log_stays_within_two_files_and_its_first_format_opens() {
    let fixture = Fixture::new();
    let (line, state) = (include_str!("../../formats/guard-log-1.jsonl"), &fixture.sandbox.state);
    write(state.join("guard.1.jsonl"), "dropped\n");
    write(state.join("guard.jsonl"), &line.repeat((4 << 20) / line.len() + 1));
    fixture.judge("review", "ls a");
    fixture.judge("review", "ls b");
    assert_eq!(read(state.join("guard.jsonl")).lines().count(), 1);
    assert!(!read(state.join("guard.1.jsonl")).contains("dropped"));
    fixture
        .guard(&["log", "-n", "3"])
        .ok()
        .says("2027-01-01 09:30:00  deny   mr-demo-7  Bash  git push")
        .says("ls a")
        .says("ls b");
    let mut log = fixture.sandbox.command("agw-guard");
    crate::support::Ran::of(log.env("TZ", "JST-9").arg("log"))
        .ok()
        .says("2027-01-01 18:30:00  deny");
}

#[test]
fn a_log_that_cannot_be_written_changes_no_verdict() {
    let fixture = Fixture::new();
    write(&fixture.sandbox.state, "a file where the folder should be");
    fixture.judge("review", "ls").is("allow", "");
}

#[test]
fn replay_ranks_what_a_policy_would_stop() {
    let fixture = Fixture::new();
    let line = |(id, command): (u8, &str)| {
        let call = json!({"type": "tool_use", "id": id.to_string(), "name": "Bash", "input": {"command": command}});
        json!({"type": "assistant", "cwd": fixture.task, "message": {"content": [call]}})
            .to_string()
            + "\r\n"
    };
    let lines = [(1, "git push"), (2, "ls"), (3, "house a"), (4, "house b"), (4, "house b")]
        .map(line)
        .concat();
    write(
        fixture.sandbox.home.join("projects/demo/s.jsonl"),
        &format!("\u{feff}{lines}{{\"tool_use\": cut"),
    );
    insta::assert_snapshot!(fixture.guard(&["replay", "--policy", "fix", &fixture.fill("{HOME}/projects")]).ok().stdout, @r"
    4 calls under fix: 1 allow (25%), 3 deny (75%)

    2x Bash: the guard has no rule for `house`
        house a
        house b

    1x git push: the user must confirm a push
        git push

    Skipped lines that were not JSON: 1
    ");
    assert!(!fixture.sandbox.state.join("guard.jsonl").exists());
    fixture.guard(&["replay", "README.md"]).exits(2).says("no tool calls");
}

#[test]
fn the_log_groups_denials_and_offers_lines_that_work_for_those_that_keep_coming() {
    let fixture = Fixture::new();
    let repeated = ["mix house.check", "redis-cli ping", "git push", "cat docs/key"];
    for command in repeated.repeat(3).into_iter().chain(["mix house.check a", "rare", "ls"]) {
        fixture.judge("fix", command);
    }
    let shown = fixture.guard(&["log", "--denials"]).ok().stdout;
    insta::assert_snapshot!(shown, @r#"
    4x mix: the guard has no rule for `mix house.check`
        mix house.check
        mix house.check a
        Denied 4 times. If it is safe, add this at the end of ~/.config/agw/policies/fix.toml:
          [[command]]
          name = "mix house.check"
          does = "build"
          other_flags = true
          operands = "subject..."
    3x cat: `…` is a secret
        cat docs/key
    3x git push: the user must confirm a push
        git push
    3x redis-cli: a database client can change any data that it reaches, so it is allowed only in a sandbox
        redis-cli ping
        Denied 3 times. If it is safe, add this at the top of ~/.config/agw/policies/fix.toml:
          trusted = ["redis-cli ping"]
    1x Bash: the guard has no rule for `rare`
        rare
    "#);
    assert!(fixture.guard(&["log"]).ok().stdout.ends_with(&shown));

    let mut offered = Vec::from_iter(shown.lines().filter_map(|line| line.strip_prefix("      ")));
    offered.rotate_right(1);
    fixture.policy("fix", &offered.join("\n"));
    fixture.judge("fix", "mix house.check a && redis-cli ping").is("allow", "");

    let stored = include_str!("../../formats/guard-log-1-remedy.jsonl");
    write(fixture.sandbox.state.join("guard.jsonl"), &stored.repeat(3));
    fixture.guard(&["log"]).ok().says("3x mix: ").says("name = \"mix house.check\"");
}

#[test]
fn the_log_offers_nothing_for_what_sounds_like_publishing_or_a_secret() {
    let fixture = Fixture::new();
    let repeated =
        ["dvc push", "composer self-update", "composer global update", "cat ~/.house/api-token"];
    for command in repeated.repeat(3) {
        fixture.judge("fix", command).is("deny", "");
    }
    let shown = fixture.guard(&["log", "--denials"]).ok().says("own Composer installation").stdout;
    assert!(!shown.contains("If it is safe"), "{shown}");
}

#[test]
fn a_runs_summary_offers_lines_for_a_denial_that_earlier_runs_had_too() {
    let fixture = Fixture::new();
    let [.., reason] =
        ["a", "b", "c"].map(|word| fixture.judge("fix", &format!("house {word}")).reason);
    fixture.judge("fix", "git push");
    let denials = [("Bash", "house c", reason.as_str()), ("Read", "/a", "Not the guard's doing")];
    let denials = denials.map(|(tool, subject, reason)| Denied { tool, subject, reason });
    let (home, state) = (fixture.sandbox.home.clone(), fixture.sandbox.state.clone());
    let dirs =
        Dirs { config: home.join(".config/agw"), cache: home.join(".cache/agw"), state, home };
    insta::assert_snapshot!(summary(denials, &dirs).join("\n"), @r#"
    1x Bash: the guard has no rule for `house`
        house c
        Denied 3 times. If it is safe, add this at the end of ~/.config/agw/policies/fix.toml:
          [[command]]
          name = "house"
          does = "build"
          other_flags = true
          operands = "subject..."
    1x Read: Not the guard's doing
        /a
    "#);
}
