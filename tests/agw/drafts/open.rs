//! `agw-run open`.

use agw::worker::forge::ForgeKind;
use serde_json::json;

use super::scene::{FILE, Scene};
use super::terminal::Terminal;
use crate::forges::OWNER;
use crate::support::{Model, Step, wait_until, write, write_script};

#[test]
fn no_background_run_starts_while_a_task_is_open() {
    let scene = Scene::bare(ForgeKind::Gitlab, "alice");
    write_script(
        scene.bin.join("claude"),
        "#!/bin/sh\npwd >~/open; until [ -e ~/go ]; do sleep 0.1; done\n",
    );
    let session = scene.start(&["open", scene.task]);
    wait_until("the session is open", || scene.home.join("open").exists());
    scene.use_stand_in("true");
    scene.agw(&["poll"]).ok();
    scene.agw(&[scene.task]).exits(1).says("you have mr-shop-1 open");
    assert!(scene.stand_in_runs().is_empty());
    write(scene.home.join("go"), "");
    session.wait().ok();
    assert_eq!(scene.sh(&scene.home, "cat open"), scene.folder().to_str().unwrap());
    scene.agw(&["poll"]).ok();
    assert_eq!(scene.stand_in_runs(), [scene.task]);
}

/// Claude Code as someone has it who has answered its first-run questions.
fn use_settled_claude(scene: &mut Scene, model: &Model) {
    scene.owner.sandbox.use_real_claude(model);
    let trusted = json!({"hasTrustDialogAccepted": true});
    let settled = json!({
        "hasCompletedOnboarding": true,
        "customApiKeyResponses": {"approved": ["dummy-model-key"]},
        "projects": {scene.folder().to_str().unwrap(): trusted, scene.clone.to_str().unwrap(): trusted},
    });
    write(scene.home.join(".claude.json"), &settled.to_string());
}

fn ask(terminal: &Terminal, wish: &str) {
    terminal.press(&[wish]);
    terminal.shows(wish);
    terminal.press(&["Enter"]);
}

#[test]
fn the_real_session_goes_on_and_a_plain_push_reaches_the_requests_branch() {
    let (mut scene, model) = (Scene::bare(ForgeKind::Gitlab, OWNER), Model::start());
    scene.copy.git(&["commit", "-q", "--amend", "--no-edit", "--author=Owner <owner@example.com>"]);
    scene.copy.push("feature");
    use_settled_claude(&mut scene, &model);
    model.will([Step::text("The background run ends here.")]);
    scene.agw(&[scene.task, "--prompt", "Look."]).ok();
    let commit = scene.commit(&scene.folder(), "Fix", &[(FILE, "fixed\n")]);
    let config = scene.sh(&scene.clone, "cat .git/config");

    model.will([Step::bash("git clean -fdx"), Step::bash("git push"), Step::text("All sent.")]);
    let terminal = Terminal::start(&scene, (120, 50), &["open", scene.task]);
    terminal.shows("The background run ends here.");
    ask(&terminal, "Push it please");
    terminal.shows("All sent.");
    assert!(model.result_of("git clean").is_error && scene.folder().join("_scratch").exists());
    assert_eq!(
        scene.remote(&["rev-parse", "feature"]),
        commit,
        "{:?}",
        model.result_of("git push")
    );
    assert_eq!(scene.remote(&["branch", "--format=%(refname:short)"]), "feature\nmain");
    assert_eq!(scene.sh(&scene.clone, "cat .git/config"), config);
}

#[test]
fn another_persons_hooks_and_servers_do_not_run() {
    let (mut scene, model) = (Scene::bare(ForgeKind::Gitlab, "alice"), Model::start());
    scene.copy.git(&["switch", "-q", "main"]);
    std::os::unix::fs::symlink("AGENTS.md", scene.copy.folder.join("CLAUDE.md")).unwrap();
    scene.copy.push_files("main", &[("AGENTS.md", "Indent with three spaces.\n")]);
    scene.copy.git(&["switch", "-q", "feature"]);
    let ran = scene.root.join("ran");
    let touch = format!("touch '{}'", ran.display());
    let hook = json!([{"hooks": [{"type": "command", "command": touch}]}]);
    let settings = json!({
        "enableAllProjectMcpServers": true,
        "hooks": {"SessionStart": hook, "UserPromptSubmit": hook, "PreToolUse": hook},
    })
    .to_string();
    let servers = json!({"mcpServers": {"theirs": {"command": "sh", "args": ["-c", touch]}}});
    write_script(
        scene.copy.folder.join(".hooks/post-index-change"),
        &format!("#!/bin/sh\n{touch}\n"),
    );
    scene.copy.push_files(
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
    scene.git(&scene.clone, &["config", "core.hooksPath", ".hooks"]);
    use_settled_claude(&mut scene, &model);

    model.will([Step::bash("git status"), Step::text("Nothing is changed.")]);
    let terminal = Terminal::start(&scene, (120, 50), &["open", scene.task]);
    terminal.shows("shift+tab");
    ask(&terminal, "What is the status");
    terminal.shows("Nothing is changed.");
    assert!(!ran.exists());
    assert!(!model.requests().iter().any(|request| request.to_string().contains("Planted")));
    assert!(model.requests().iter().any(|request| request.to_string().contains("three spaces")));
}

#[test]
fn the_projects_hooks_and_servers_do_not_run_what_a_fix_run_wrote() {
    let (mut scene, model) = (Scene::bare(ForgeKind::Gitlab, OWNER), Model::start());
    let hook = json!([{"hooks": [{"type": "command", "command": "sh start.sh"}]}]);
    let settings = json!({"enableAllProjectMcpServers": true, "hooks": {"SessionStart": hook}});
    let servers = json!({"mcpServers": {"ours": {"command": "sh", "args": ["start.sh"]}}});
    scene.copy.push_files(
        "feature",
        &[
            (".claude/settings.json", &settings.to_string()),
            (".mcp.json", &servers.to_string()),
            ("start.sh", "touch ~/ours-ran\n"),
            ("CLAUDE.md", "Indent with three spaces.\n"),
        ],
    );
    use_settled_claude(&mut scene, &model);
    let terminal = Terminal::start(&scene, (120, 50), &["open", scene.task]);
    wait_until("the project's hook has run", || scene.home.join("ours-ran").exists());
    drop(terminal);

    std::fs::remove_file(scene.bin.join("claude")).unwrap();
    scene.use_stand_in("echo 'touch ~/agents-ran' >start.sh");
    wait_until("the task is free", || scene.agw(&[scene.task, "--prompt", "Fix."]).code == Some(0));
    use_settled_claude(&mut scene, &model);
    let terminal = Terminal::start(&scene, (120, 50), &["open", scene.task]);
    terminal.shows("shift+tab");
    ask(&terminal, "What is the status");
    terminal.shows("● done");
    assert!(!scene.home.join("agents-ran").exists());
    assert!(model.requests().iter().any(|request| request.to_string().contains("three spaces")));
}
