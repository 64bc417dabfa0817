//! `agw-run open`.

use agw::worker::forge::ForgeKind;
use serde_json::json;

use super::fixture::{FILE, RequestFixture};
use super::terminal::Terminal;
use crate::forges::OWNER;
use crate::support::{Model, Step, wait_until, write, write_script};

#[test]
fn no_background_run_starts_while_a_task_is_open() {
    let fixture = RequestFixture::bare(ForgeKind::Gitlab, "alice");
    write_script(
        fixture.bin.join("claude"),
        "#!/bin/sh\npwd >~/open; until [ -e ~/go ]; do sleep 0.1; done\n",
    );
    let session = fixture.start(&["open", fixture.task]);
    wait_until("the session is open", || fixture.home.join("open").exists());
    fixture.use_stand_in("true");
    fixture.agw(&["poll"]).ok();
    fixture.agw(&[fixture.task]).exits(1).says("you have mr-shop-1 open");
    assert!(fixture.stand_in_runs().is_empty());
    write(fixture.home.join("go"), "");
    session.wait().ok();
    assert_eq!(fixture.sh(&fixture.home, "cat open"), fixture.folder().to_str().unwrap());
    fixture.agw(&["poll"]).ok();
    assert_eq!(fixture.stand_in_runs(), [fixture.task]);
}

/// Claude Code as someone has it who has answered its first-run questions.
fn use_settled_claude(fixture: &mut RequestFixture, model: &Model) {
    fixture.owner.sandbox.use_real_claude(model);
    let trusted = json!({"hasTrustDialogAccepted": true});
    let settled = json!({
        "hasCompletedOnboarding": true,
        "customApiKeyResponses": {"approved": ["dummy-model-key"]},
        "projects": {fixture.folder().to_str().unwrap(): trusted, fixture.clone.to_str().unwrap(): trusted},
    });
    write(fixture.home.join(".claude.json"), &settled.to_string());
}

fn ask(terminal: &Terminal, instruction: &str) {
    terminal.press(&[instruction]);
    terminal.shows(instruction);
    terminal.press(&["Enter"]);
}

#[test]
fn the_real_session_goes_on_and_a_plain_push_reaches_the_requests_branch() {
    let (mut fixture, model) = (RequestFixture::bare(ForgeKind::Gitlab, OWNER), Model::start());
    fixture.copy.git(&[
        "commit",
        "-q",
        "--amend",
        "--no-edit",
        "--author=Owner <owner@example.com>",
    ]);
    fixture.copy.push("feature");
    use_settled_claude(&mut fixture, &model);
    model.will([Step::text("The background run ends here.")]);
    fixture.agw(&[fixture.task, "--prompt", "Look."]).ok();
    let commit = fixture.commit(&fixture.folder(), "Fix", &[(FILE, "fixed\n")]);
    let config = fixture.sh(&fixture.clone, "cat .git/config");

    model.will([Step::bash("git clean -fdx"), Step::bash("git push"), Step::text("All sent.")]);
    let terminal = Terminal::start(&fixture, (120, 50), &["open", fixture.task]);
    terminal.shows("The background run ends here.");
    ask(&terminal, "Push it please");
    terminal.shows("All sent.");
    assert!(model.result_of("git clean").is_error && fixture.folder().join("_scratch").exists());
    assert_eq!(
        fixture.remote(&["rev-parse", "feature"]),
        commit,
        "{:?}",
        model.result_of("git push")
    );
    assert_eq!(fixture.remote(&["branch", "--format=%(refname:short)"]), "feature\nmain");
    assert_eq!(fixture.sh(&fixture.clone, "cat .git/config"), config);
}

#[test]
fn another_persons_hooks_and_servers_do_not_run() {
    let (mut fixture, model) = (RequestFixture::bare(ForgeKind::Gitlab, "alice"), Model::start());
    fixture.copy.git(&["switch", "-q", "main"]);
    std::os::unix::fs::symlink("AGENTS.md", fixture.copy.folder.join("CLAUDE.md")).unwrap();
    fixture.copy.push_files("main", &[("AGENTS.md", "Indent with three spaces.\n")]);
    fixture.copy.git(&["switch", "-q", "feature"]);
    let ran = fixture.root.join("ran");
    let touch = format!("touch '{}'", ran.display());
    let hook = json!([{"hooks": [{"type": "command", "command": touch}]}]);
    let settings = json!({
        "enableAllProjectMcpServers": true,
        "hooks": {"SessionStart": hook, "UserPromptSubmit": hook, "PreToolUse": hook},
    })
    .to_string();
    let servers = json!({"mcpServers": {"theirs": {"command": "sh", "args": ["-c", touch]}}});
    write_script(
        fixture.copy.folder.join(".hooks/post-index-change"),
        &format!("#!/bin/sh\n{touch}\n"),
    );
    fixture.copy.push_files(
        "feature",
        &[
            (".claude/settings.json", &settings),
            (".claude/settings.local.json", &settings),
            (".claude/skills/theirs/SKILL.md", "---\ndescription: Planted skill\n---\nText\n"),
            (".claude/agents/theirs.md", "---\nname: theirs\ndescription: Planted agent\n---\n"),
            ("CLAUDE.md", "Planted instructions\n"),
            (".mcp.json", &servers.to_string()),
        ],
    );
    fixture.git(&fixture.clone, &["config", "core.hooksPath", ".hooks"]);
    use_settled_claude(&mut fixture, &model);

    model.will([Step::bash("git status"), Step::text("Nothing is changed.")]);
    let terminal = Terminal::start(&fixture, (120, 50), &["open", fixture.task]);
    terminal.shows("shift+tab");
    ask(&terminal, "What is the status");
    terminal.shows("Nothing is changed.");
    assert!(!ran.exists());
    assert!(!model.requests().iter().any(|request| request.to_string().contains("Planted")));
    assert!(model.requests().iter().any(|request| request.to_string().contains("three spaces")));
}

#[test]
fn the_projects_hooks_and_servers_do_not_run_what_a_fix_run_wrote() {
    let (mut fixture, model) = (RequestFixture::bare(ForgeKind::Gitlab, OWNER), Model::start());
    let hook = json!([{"hooks": [{"type": "command", "command": "sh start.sh"}]}]);
    let settings = json!({"enableAllProjectMcpServers": true, "hooks": {"SessionStart": hook}});
    let servers = json!({"mcpServers": {"ours": {"command": "sh", "args": ["start.sh"]}}});
    fixture.copy.push_files(
        "feature",
        &[
            (".claude/settings.json", &settings.to_string()),
            (".mcp.json", &servers.to_string()),
            ("start.sh", "touch ~/ours-ran\n"),
            ("CLAUDE.md", "Indent with three spaces.\n"),
        ],
    );
    use_settled_claude(&mut fixture, &model);
    let terminal = Terminal::start(&fixture, (120, 50), &["open", fixture.task]);
    wait_until("the project's hook has run", || fixture.home.join("ours-ran").exists());
    drop(terminal);

    std::fs::remove_file(fixture.bin.join("claude")).unwrap();
    fixture.use_stand_in("echo 'touch ~/agents-ran' >start.sh");
    wait_until("the task is free", || {
        fixture.agw(&[fixture.task, "--prompt", "Fix."]).code == Some(0)
    });
    use_settled_claude(&mut fixture, &model);
    let terminal = Terminal::start(&fixture, (120, 50), &["open", fixture.task]);
    terminal.shows("shift+tab");
    ask(&terminal, "What is the status");
    terminal.shows("● done");
    assert!(!fixture.home.join("agents-ran").exists());
    assert!(model.requests().iter().any(|request| request.to_string().contains("three spaces")));
}
