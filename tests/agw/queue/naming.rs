//! Clones, task names, and runs that the owner asks for.

use agw::worker::forge::ForgeKind;

use super::fixture::{PROJECT, QueueFixture};
use crate::forges::{OWNER, StandIn, TOKEN};
use crate::support::{read, write, write_script};

#[test]
fn a_repository_without_a_clone_gets_a_row_and_no_agent() {
    let fixture = QueueFixture::gitlab();
    fixture.forge.create_repo("acme/other").push_files("feat", &[("a.txt", "a\n")]);
    fixture.forge.data().open_request("acme/other", "alice", "feat");
    fixture.polls_quietly();
    fixture.agw(&["status"]).ok().says("has no clone of it").says("Next: clone acme/other into ");
    fixture.agw(&["mr-other-1"]).exits(1).says("has acme/other as a remote");
    let url = fixture.forge.clone_url("acme/other");
    fixture.git(&fixture.workspace, &["clone", "-q", "-o", "work", &url, "deep/renamed"]);
    assert_eq!(fixture.poll(), ["mr-other-1"]);
}

#[test]
fn a_clone_that_cannot_fetch_gets_the_remedy_and_uses_up_no_cap() {
    let fixture = QueueFixture::gitlab();
    fixture.configure("runs_per_five_hours = 1");
    fixture.request("alice", "a");
    let bare = fixture.forge.data().bare(PROJECT);
    std::fs::rename(&bare, bare.with_extension("away")).unwrap();
    fixture.poll_exiting(1).1.says("could not start").says("check that `git fetch origin` works");
    std::fs::rename(bare.with_extension("away"), &bare).unwrap();
    fixture.request("alice", "b");
    assert_eq!(fixture.poll(), ["mr-demo-2"]);
}

#[test]
fn repositories_with_one_name_share_no_task() {
    let fixture = QueueFixture::gitlab();
    let second = StandIn::start(ForgeKind::Github);
    fixture.config(&(fixture.forge.config("FORGE_TOKEN") + &second.config("FORGE_TOKEN")));
    fixture.request("alice", "first");
    for (forge, project, branch) in
        [(&fixture.forge, "labs/demo", "second"), (&second, PROJECT, "third")]
    {
        forge.create_repo(project).push_files(branch, &[(&format!("{branch}.txt"), "a\n")]);
        forge.data().open_request(project, "alice", branch);
        fixture.git(
            &fixture.workspace,
            &["clone", "-q", &forge.clone_url(project), &format!("{branch}/demo")],
        );
    }
    let tasks = fixture.poll();
    let own_file = |task: &String| fixture.sh(fixture.task(task), "ls *.txt");
    let mut files: Vec<_> = tasks.iter().map(own_file).collect();
    files.sort();
    assert_eq!(files, ["first.txt", "second.txt", "third.txt"]);

    let names = || {
        let rows = fixture.queue_status()["rows"].as_array().unwrap().clone();
        rows.iter().map(|row| format!("{} {}", row["id"], row["task"])).collect::<Vec<_>>()
    };
    let before = names();
    std::fs::remove_file(fixture.state_file()).unwrap();
    fixture.polls_quietly();
    assert_eq!(names(), before);
}

#[test]
fn the_forge_chooses_the_kind_and_the_target_of_a_run_by_hand() {
    for fixture in QueueFixture::both() {
        fixture.request("alice", "base");
        fixture.repo.git(&["branch", "stacked", "base"]);
        let stacked = fixture.request("alice", "stacked");
        fixture.forge.data().topics[stacked].target_branch = "base".into();
        let mine = fixture.request(OWNER, "mine");
        fixture.forge.data().comment_on(mine, "stranger", "mine.txt", 1, "A typo here.");
        fixture.forge.data().open_issue(PROJECT, "alice", "Crash", "It crashes on empty files.");

        fixture.forge.data().topics[0].awaited.clear();
        fixture.agw(&["mr-demo-1"]).ok();
        fixture.forge.data().edit(0, |topic| topic.awaited.push(OWNER.into()));
        fixture.agw(&["mr-demo-2"]).ok().says("review");
        let diff = fixture.context("mr-demo-2", "diff.patch");
        assert!(diff.contains("stacked.txt") && !diff.contains("base.txt"), "{diff}");
        assert_eq!(
            fixture.queue_line("mr-demo-2"),
            "Review (nothing new since the last review run)"
        );

        let page =
            if fixture.forge.kind == ForgeKind::Gitlab { "-/merge_requests" } else { "pull" };
        fixture.agw(&[&format!("{}/{PROJECT}/{page}/3/files#top", fixture.forge.url)]).ok();
        assert!(fixture.stand_in_prompt().contains("Threads wait for an answer"));
        assert!(fixture.context("mr-demo-3", "threads.md").contains("(outside the project)"));
        fixture.agw(&["wi-demo-4"]).ok();
        assert!(fixture.context("wi-demo-4", "description.md").contains("empty files"));
        fixture.polls_quietly();

        fixture.agw(&["mr-demo-99"]).exits(1).says("acme/demo!99").says("check the number");
        fixture.agw(&["https://forge.invalid/a/b/pull/1"]).exits(1).says("agw-run init");
        fixture
            .agw(&[&format!("{}/{PROJECT}", fixture.forge.url)])
            .exits(1)
            .says("not a merge request or an issue");
    }
}

#[test]
fn a_request_from_a_tasks_branch_goes_on_in_that_task() {
    let fixture = QueueFixture::gitlab();
    fixture.agw(&["setup", "adhoc-demo-idea"]).ok();
    let folder = fixture.task("adhoc-demo-idea");
    fixture.commit(&folder, "Add an idea", &[("idea.txt", "a\n")]);
    fixture.git(&folder, &["push", "-q", "origin", "HEAD"]);
    let at = fixture.forge.data().open_request(PROJECT, OWNER, "agw/adhoc-demo-idea");
    fixture.forge.data().comment_on(at, "alice", "idea.txt", 1, "Why?");
    assert_eq!(fixture.poll(), ["adhoc-demo-idea"]);
}

#[test]
fn an_agent_gets_the_read_only_token_and_never_the_owners() {
    let mut fixture = QueueFixture::gitlab();
    fixture.sandbox.set("GITLAB_TOKEN", TOKEN);
    fixture.use_stand_in(r#"{ env; "$CLAUDE_CODE_SHELL_PREFIX" env; } > _scratch/seen"#);
    let at = fixture.request("alice", "a");
    fixture.forge.data().comment(at, "alice", &format!("Is {TOKEN} yours?"));
    fixture.poll();
    let search = format!("grep -rl {TOKEN} . || true");
    assert_eq!(fixture.sh(&fixture.home, &search), "");

    let table = fixture.forge.config("FORGE_TOKEN");
    fixture.config(&format!("{table}agent_token_command = 'echo can-only-read'\n"));
    fixture.request("alice", "b");
    fixture.poll();
    assert!(
        read(fixture.task("mr-demo-2").join("_scratch/seen"))
            .contains("GITLAB_TOKEN=can-only-read")
    );
    assert_eq!(fixture.sh(&fixture.home, &search), "");
}

#[test]
fn init_finds_clones_forges_and_logins_and_spends_nothing() {
    let mut fixture = QueueFixture::gitlab();
    let config = fixture.home.join(".config/agw/config.toml");
    std::fs::remove_file(&config).unwrap();
    fixture.agw(&["status"]).ok().says("agw-run init");
    fixture.agw(&["poll"]).exits(1).says("agw-run init");
    fixture.request("alice", "feat");
    std::fs::rename(&fixture.workspace, fixture.home.join("code")).unwrap();
    // Nothing says that this variable is meant for this host.
    fixture.sandbox.set("GITLAB_TOKEN", TOKEN);
    fixture
        .agw(&["init"])
        .exits(1)
        .says("(1 clone): gitlab, not logged in")
        .says("glab auth login");
    assert!(fixture.forge.take_calls().iter().all(|call| call.authorization.is_none()));
    assert!(read(&config).contains("found no login for this forge.\n# [[forge]]"));

    write(&config, "# Mine\r\n[queue]\r\nparallel = 1\r\n");
    write_script(fixture.bin.join("glab"), &format!("#!/bin/sh\necho {TOKEN}\n"));
    fixture
        .agw(&["init"])
        .ok()
        .says("logged in as owner")
        .says("mr-demo-1")
        .says("a review run is due");
    let table = format!("[[forge]]\nkind = \"gitlab\"\nurl = \"{}\"\n", fixture.forge.url);
    let written = format!("workspace = \"~/code\"\n# Mine\r\n[queue]\r\nparallel = 1\r\n\n{table}");
    assert_eq!(read(&config), written);
    fixture.agw(&["status"]).ok().says("mr-demo-1");
    fixture.agw(&["init"]).ok().says("already in the config");
    assert_eq!((read(&config), fixture.stand_in_runs().len()), (written, 0));
}
