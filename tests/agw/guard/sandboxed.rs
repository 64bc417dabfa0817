//! `--sandboxed` and `--tmp`. The rules' own examples cover each program.

use std::path::Path;

use serde_json::{Value, json};

use super::fixture::{Answer, Fixture, bash, event};
use crate::support::{read, write};

const CONTAINED: [&str; 7] = [
    "python3 -c 'print(1)'",
    "eval ls",
    "curl -s localhost:3000",
    "psql \"$DATABASE_URL\"",
    "pkill node",
    "git stash",
    "git bisect run cargo test",
];

fn sandboxed(fixture: &Fixture, policy: &str, command: &str) -> Answer {
    fixture.hook(&["hook", "--policy", policy, "--sandboxed"], &bash(command))
}

fn with_tmp(fixture: &Fixture, task: &Path, tmp: &[&Path], command: &str) -> Answer {
    let mut args = vec!["--policy", "fix", "--sandboxed", "--task", task.to_str().unwrap()];
    args.extend(tmp.iter().flat_map(|folder| ["--tmp", folder.to_str().unwrap()]));
    fixture.hook(&args, &event("Bash", json!({"command": command}), task.to_str().unwrap()))
}

#[test]
fn the_flag_counts_only_for_a_headless_policy_that_builds() {
    let fixture = Fixture::new();
    for command in CONTAINED {
        fixture.judge("fix", command).is("deny", "");
        sandboxed(&fixture, "fix", command).is("allow", "");
        for policy in ["review", "interactive"] {
            let plain = fixture.judge(policy, command);
            sandboxed(&fixture, policy, command).is(&plain.verdict, &plain.reason);
        }
    }
    fixture.policy("tester", "extends = 'review'\nallow = ['build']");
    sandboxed(&fixture, "tester", "node -e 1 && curl localhost").is("allow", "");
    sandboxed(&fixture, "tester", "git stash").is("deny", "changes the worktree");
    fixture.policy("fix", "deny = ['build']");
    sandboxed(&fixture, "fix", "curl localhost").is("deny", "uses the network");
}

#[test]
fn an_owner_can_take_back_what_the_flag_adds_and_add_rules_for_it() {
    let fixture = Fixture::new();
    fixture.policy("fix", "deny = ['inline']");
    sandboxed(&fixture, "fix", "node -e 1").is("deny", "not in a file");
    sandboxed(&fixture, "fix", "curl localhost").is("allow", "");
    fixture.policy("fix", "deny = ['local']");
    sandboxed(&fixture, "fix", "node -e 1").is("allow", "");
    sandboxed(&fixture, "fix", "curl localhost").is("deny", "servers and processes");
    fixture.policy(
        "fix",
        "[[command]]\nname = '--sandboxed probe'\noperands = 'loopback'\ndoes = 'local'\n\
         examples.allow = ['probe localhost:1']\nexamples.deny = ['probe example.com']",
    );
    fixture.judge("fix", "probe localhost:1").is("deny", "no rule for `probe`");
    fixture.guard(&["selftest", "--sandboxed"]).ok().says("examples pass");
}

#[test]
fn a_refusal_says_what_works_instead() {
    let fixture = Fixture::new();
    for (command, advice) in [
        ("curl http://localhost@example.com", "Write `localhost`"),
        ("wget localhost:3000", "`-O -`"),
        ("git stash --all", "`git stash -u`"),
        ("bash <<E\ngit push\nE", "kind: push"),
    ] {
        sandboxed(&fixture, "fix", command).is("deny", advice);
    }
}

#[test]
fn inline_code_is_logged_whole_with_its_secrets_masked() {
    let fixture = Fixture::new();
    let token = format!("ghp_{}", "A1".repeat(18));
    let code = format!("{}use('{token}')\nlast_line()", "step()\n".repeat(1000));
    sandboxed(&fixture, "fix", &format!("python3 - <<'E'\n{code}\nE")).is("allow", "");
    sandboxed(&fixture, "fix", &format!("cat > a.py <<'E'\n{code}\nE")).is("allow", "");
    let log = read(fixture.sandbox.state.join("guard.jsonl"));
    let entries = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let subjects = Vec::from_iter(entries.map(|entry| entry["subject"].to_string()));
    assert_eq!(subjects[0].matches("step()").count(), 1000);
    assert!(subjects[0].contains("last_line()") && !log.contains(&token));
    assert!(!subjects[1].contains("last_line()"));
}

#[test]
fn check_and_replay_take_the_flag() {
    let fixture = Fixture::new();
    fixture.guard(&["check", "--policy", "fix", "--sandboxed", "git stash"]).ok().says("allow");
    let call = json!({"type": "tool_use", "name": "Bash", "input": {"command": "git stash"}});
    let line = json!({"cwd": fixture.task, "message": {"content": [call]}});
    write(fixture.task.join("s.jsonl"), &line.to_string());
    fixture.guard(&["replay", "--policy", "fix", "--sandboxed", "s.jsonl"]).ok().says("1 allow");
}

#[test]
fn what_lies_below_a_temporary_folder_keeps_its_rules() {
    let fixture = Fixture::new();
    let root = &fixture.sandbox.root;
    let (tmp, own) = (root.parent().unwrap(), root.join("run"));
    std::fs::create_dir(&own).unwrap();
    let judge = |command: &str| with_tmp(&fixture, &fixture.task, &[&own, tmp], command);
    let (tmp, root) = (tmp.display(), root.display());
    judge(&format!("mkdir -p {tmp}/new && ls > {tmp}/new/a && rm -r {tmp}/new")).is("allow", "");
    judge("ls > $TMPDIR/a; initdb \"$(mktemp -d)\"; ls > README.md").is("allow", "");
    for (command, why) in [
        ("ls > {CLONE}/README.md", "allows no writes"),
        ("ls > {OTHER}/README.md", "allows no writes"),
        ("ls > ~/.bashrc", "allows no writes"),
        ("ls > _scratch/out/a", "through the link"),
        (&format!("ln -s ~ {tmp}/new; ls > {tmp}/new/a"), "through the link"),
        ("cd {CLONE} && python -c 1", "outside the task"),
        ("ls > .claude/settings.json", "configures git or the agent"),
        ("cat ~/.ssh/id_ed25519", "is a secret"),
        ("rm -rf _scratch", "would lose"),
        ("rm -rf ../_shared", "would lose"),
        (&format!("rm -rf {root}"), "allows no writes"),
        (&format!("rm -rf {tmp}"), "would lose"),
    ] {
        judge(command).is("deny", why);
    }
}

#[test]
fn a_clone_and_tasks_right_in_a_temporary_folder_are_not_temporary() {
    let fixture = Fixture::new();
    let tmp = fixture.sandbox.root.join("flat");
    fixture.sandbox.sh(
        &fixture.sandbox.root,
        "git clone -q origin.git flat/code/clone && mkdir flat/_shared && cd flat/code/clone
         git worktree add -q ../../own topic && git worktree add -q ../../other theirs",
    );
    let judge = |command: &str| with_tmp(&fixture, &tmp.join("own"), &[&tmp], command);
    judge("ls > ../log; ls > a").is("allow", "");
    judge("ls > ../other/a").is("deny", "allows no writes");
    judge("ls > ../code/clone/a").is("deny", "allows no writes");
    judge("rm -r ../_shared").is("deny", "would lose");
}
