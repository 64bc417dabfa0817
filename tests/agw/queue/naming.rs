//! Clones, task names, and runs that the owner asks for.

use agw::worker::forge::ForgeKind;

use super::office::{Office, PROJECT};
use crate::forges::{OWNER, StandIn, TOKEN};
use crate::support::{read, write, write_script};

#[test]
fn a_repository_without_a_clone_gets_a_row_and_no_agent() {
    let office = Office::gitlab();
    office.forge.create_repo("acme/other").push_files("feat", &[("a.txt", "a\n")]);
    office.forge.world().open_request("acme/other", "alice", "feat");
    office.polls_quietly();
    office.agw(&["status"]).ok().says("has no clone of it").says("Next: clone acme/other into ");
    office.agw(&["mr-other-1"]).exits(1).says("has acme/other as a remote");
    let url = office.forge.clone_url("acme/other");
    office.git(&office.workspace, &["clone", "-q", "-o", "work", &url, "deep/renamed"]);
    assert_eq!(office.poll(), ["mr-other-1"]);
}

#[test]
fn a_clone_that_cannot_fetch_gets_the_remedy_and_uses_up_no_cap() {
    let office = Office::gitlab();
    office.configure("runs_per_five_hours = 1");
    office.request("alice", "a");
    let bare = office.forge.world().bare(PROJECT);
    std::fs::rename(&bare, bare.with_extension("away")).unwrap();
    office.poll_exiting(1).1.says("could not start").says("check that `git fetch origin` works");
    std::fs::rename(bare.with_extension("away"), &bare).unwrap();
    office.request("alice", "b");
    assert_eq!(office.poll(), ["mr-demo-2"]);
}

#[test]
fn repositories_with_one_name_share_no_task() {
    let office = Office::gitlab();
    let second = StandIn::start(ForgeKind::Github);
    office.config(&(office.forge.config("FORGE_TOKEN") + &second.config("FORGE_TOKEN")));
    office.request("alice", "first");
    for (forge, project, branch) in
        [(&office.forge, "labs/demo", "second"), (&second, PROJECT, "third")]
    {
        forge.create_repo(project).push_files(branch, &[(&format!("{branch}.txt"), "a\n")]);
        forge.world().open_request(project, "alice", branch);
        office.git(
            &office.workspace,
            &["clone", "-q", &forge.clone_url(project), &format!("{branch}/demo")],
        );
    }
    let tasks = office.poll();
    let own_file = |task: &String| office.sh(office.task(task), "ls *.txt");
    let mut files: Vec<_> = tasks.iter().map(own_file).collect();
    files.sort();
    assert_eq!(files, ["first.txt", "second.txt", "third.txt"]);

    let names = || {
        let rows = office.queue_status()["rows"].as_array().unwrap().clone();
        rows.iter().map(|row| format!("{} {}", row["id"], row["task"])).collect::<Vec<_>>()
    };
    let before = names();
    std::fs::remove_file(office.state_file()).unwrap();
    office.polls_quietly();
    assert_eq!(names(), before);
}

#[test]
fn the_forge_chooses_the_kind_and_the_target_of_a_run_by_hand() {
    for office in Office::both() {
        office.request("alice", "base");
        office.repo.git(&["branch", "stacked", "base"]);
        let stacked = office.request("alice", "stacked");
        office.forge.world().topics[stacked].target_branch = "base".into();
        let mine = office.request(OWNER, "mine");
        office.forge.world().comment_on(mine, "stranger", "mine.txt", 1, "A typo here.");
        office.forge.world().open_issue(PROJECT, "alice", "Crash", "It crashes on empty files.");

        office.forge.world().topics[0].awaited.clear();
        office.agw(&["mr-demo-1"]).ok();
        office.forge.world().edit(0, |topic| topic.awaited.push(OWNER.into()));
        office.agw(&["mr-demo-2"]).ok().says("review");
        let diff = office.context("mr-demo-2", "diff.patch");
        assert!(diff.contains("stacked.txt") && !diff.contains("base.txt"), "{diff}");
        assert_eq!(
            office.queue_line("mr-demo-2"),
            "Review (nothing new since the last review run)"
        );

        let page = if office.forge.kind == ForgeKind::Gitlab { "-/merge_requests" } else { "pull" };
        office.agw(&[&format!("{}/{PROJECT}/{page}/3/files#top", office.forge.url)]).ok();
        assert!(office.stand_in_prompt().contains("Threads wait for an answer"));
        assert!(office.context("mr-demo-3", "threads.md").contains("(outside the project)"));
        office.agw(&["wi-demo-4"]).ok();
        assert!(office.context("wi-demo-4", "description.md").contains("empty files"));
        office.polls_quietly();

        office.agw(&["mr-demo-99"]).exits(1).says("acme/demo!99").says("check the number");
        office.agw(&["https://forge.invalid/a/b/pull/1"]).exits(1).says("agw-run init");
        office
            .agw(&[&format!("{}/{PROJECT}", office.forge.url)])
            .exits(1)
            .says("no request or issue");
    }
}

#[test]
fn a_request_from_a_tasks_branch_goes_on_in_that_task() {
    let office = Office::gitlab();
    office.agw(&["setup", "adhoc-demo-idea"]).ok();
    let folder = office.task("adhoc-demo-idea");
    office.commit(&folder, "Add an idea", &[("idea.txt", "a\n")]);
    office.git(&folder, &["push", "-q", "origin", "HEAD"]);
    let at = office.forge.world().open_request(PROJECT, OWNER, "agw/adhoc-demo-idea");
    office.forge.world().comment_on(at, "alice", "idea.txt", 1, "Why?");
    assert_eq!(office.poll(), ["adhoc-demo-idea"]);
}

#[test]
fn an_agent_gets_the_read_only_token_and_never_the_owners() {
    let mut office = Office::gitlab();
    office.sandbox.set("GITLAB_TOKEN", TOKEN);
    office.use_stand_in("env > _scratch/seen");
    let at = office.request("alice", "a");
    office.forge.world().comment(at, "alice", &format!("Is {TOKEN} yours?"));
    office.poll();
    let search = format!("grep -rl {TOKEN} . || true");
    assert_eq!(office.sh(&office.home, &search), "");

    let table = office.forge.config("FORGE_TOKEN");
    office.config(&format!("{table}agent_token_command = 'echo can-only-read'\n"));
    office.request("alice", "b");
    office.poll();
    assert!(
        read(office.task("mr-demo-2").join("_scratch/seen")).contains("GITLAB_TOKEN=can-only-read")
    );
    assert_eq!(office.sh(&office.home, &search), "");
}

#[test]
fn init_finds_clones_forges_and_logins_and_spends_nothing() {
    let mut office = Office::gitlab();
    let config = office.home.join(".config/agw/config.toml");
    std::fs::remove_file(&config).unwrap();
    office.agw(&["status"]).ok().says("agw-run init");
    office.agw(&["poll"]).exits(1).says("agw-run init");
    office.request("alice", "feat");
    std::fs::rename(&office.workspace, office.home.join("code")).unwrap();
    // Nothing says that this variable is meant for this host.
    office.sandbox.set("GITLAB_TOKEN", TOKEN);
    office.agw(&["init"]).exits(1).says("(1 clone): gitlab, no login").says("glab auth login");
    assert!(office.forge.take_calls().iter().all(|call| call.authorization.is_none()));
    assert!(read(&config).contains("# [[forge]]"));

    write(&config, "# Mine\r\n[queue]\r\nparallel = 1\r\n");
    write_script(office.bin.join("glab"), &format!("#!/bin/sh\necho {TOKEN}\n"));
    office
        .agw(&["init"])
        .ok()
        .says("logged in as owner")
        .says("mr-demo-1")
        .says("a review run is due");
    let table = format!("[[forge]]\nkind = \"gitlab\"\nurl = \"{}\"\n", office.forge.url);
    let written = format!("workspace = \"~/code\"\n# Mine\r\n[queue]\r\nparallel = 1\r\n\n{table}");
    assert_eq!(read(&config), written);
    office.agw(&["init"]).ok().says("in the config already");
    assert_eq!((read(&config), office.stand_in_runs().len()), (written, 0));
}
