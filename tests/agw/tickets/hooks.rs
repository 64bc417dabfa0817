//! Hooks and `.worktreeinclude`, on tickets and on other tasks.

use super::fixture::{ADDS_A_FILE, SAMPLE_HOOKS, TASK, TicketFixture};
use super::linear::KEY;
use crate::support::{read, write, write_script};

const HOOKS: &str =
    "[hooks]\npre = ['echo pre {id} >>~/steps']\npost = ['echo post {branch} >>~/steps']";

fn with_included_files() -> TicketFixture {
    let fixture = TicketFixture::new(&[]);
    fixture.push_main(&[(".gitignore", ".env\n*.local\n")]);
    fixture.git(&fixture.clone, &["pull", "-q"]);
    write(
        fixture.clone.join(".worktreeinclude"),
        "\u{feff}.env\r\n\r\n# Not ignored:\r\nnotes.txt\r\n",
    );
    for name in [".env", "web/.env", "other.local", "notes.txt"] {
        write(fixture.clone.join(name), "of the clone");
    }
    fixture.config(HOOKS);
    fixture
}

#[test]
fn the_owners_task_gets_its_files_and_pre_hooks_and_asks_before_the_post_hooks() {
    let fixture = with_included_files();
    fixture
        .use_stand_in(&format!("{ADDS_A_FILE}; echo edited >.env; git add -A; git commit -qm Add"));
    for _ in 0..2 {
        fixture.agw(&["adhoc-demo-x", "--prompt", "Add a file"]).ok().says("post-hooks");
    }
    let folder = fixture.task("adhoc-demo-x");
    assert_eq!(
        [".env", "web/.env"].map(|name| read(folder.join(name))),
        ["edited\n", "of the clone"]
    );
    assert!(!folder.join("other.local").exists() && !folder.join("notes.txt").exists());
    assert_eq!(read(fixture.home.join("steps")), "pre adhoc-demo-x\n");
    fixture.agw(&["post", "adhoc-demo-x", "1", "--yes"]).ok();
    assert_eq!(read(fixture.home.join("steps")), "pre adhoc-demo-x\npost agw/adhoc-demo-x\n");
}

#[test]
fn another_persons_request_gets_neither() {
    let fixture = with_included_files();
    fixture.push_request(10, &[("new.txt", "")]);
    let draft = r"printf -- '---\nkind: post-hooks\n---\n' >_scratch/drafts/01-hooks.md";
    fixture.use_stand_in(&format!("{ADDS_A_FILE}; git add -A; git commit -qm Add; {draft}"));
    fixture.agw(&["mr-demo-10", "--kind", "fix"]).ok();
    fixture.agw(&["post", "mr-demo-10", "1", "--yes"]).exits(1).says("no post-hook applies");
    assert!(
        !fixture.task("mr-demo-10").join(".env").exists() && !fixture.home.join("steps").exists()
    );
}

#[test]
fn a_failing_pre_hook_starts_no_agent_and_runs_again_next_time() {
    let fixture = TicketFixture::new(&[]);
    fixture.config("hooks.pre = ['test -e ~/fixed']");
    fixture
        .agw(&["adhoc-demo-x", "--prompt", "Go"])
        .exits(1)
        .says("the pre-hook `test -e ~/fixed` failed");
    fixture.agw(&["adhoc-demo-x", "--prompt", "Go"]).exits(1);
    write(fixture.home.join("fixed"), "");
    fixture.agw(&["adhoc-demo-x", "--prompt", "Go"]).ok();
    assert_eq!(fixture.stand_in_runs().len(), 1);
}

#[test]
fn the_key_reaches_no_agent_and_only_a_hook_that_names_it() {
    let fixture = TicketFixture::new(&["First"]);
    fixture.config("run.pass_env = ['LINEAR_API_KEY']");
    fixture.use_stand_in("env >~/agent");
    fixture.work_through("hooks:\n  post:\n    - env >~/hook\n    - echo $LINEAR_API_KEY >~/named");
    let has_key =
        ["agent", "hook", "named"].map(|name| read(fixture.home.join(name)).contains(KEY));
    assert_eq!(has_key, [false, false, true]);
}

#[test]
fn hooks_for_a_plain_checkout_work_twice_over_and_leave_the_clone_alone() {
    let fixture = TicketFixture::new(&["First"]);
    fixture.use_stand_in(&format!("{ADDS_A_FILE}; [ -e ~/once ] || {{ touch ~/once; exit 1; }}"));
    let pre = "  pre: ['git checkout main', 'git pull origin main', 'git checkout -q -b {branch}']";
    fixture.work_through(&format!(
        "{SAMPLE_HOOKS}    - git checkout main\n{pre}\nexecutor:\n  retries: 1"
    ));
    assert_eq!(fixture.statuses(), ["Todo", "In Progress", "Done"]);
    assert_eq!(fixture.pushed_work(), format!("ENG-1: First\n\n{TASK}.txt"));
    assert_eq!(
        fixture.git(&fixture.clone, &["status", "--short", "--branch"]),
        "## main...origin/main"
    );
}

#[test]
fn a_pre_hook_may_name_the_branch_itself() {
    let fixture = TicketFixture::new(&["Add: log-in"]);
    fixture.work_through(&format!("{SAMPLE_HOOKS}  pre: ['git checkout -b feature/{{title}}']"));
    assert_eq!(fixture.pushed("refs/heads/feature"), "refs/heads/feature/add-log-in");
}

#[test]
fn git_runs_the_clones_hooks_but_none_from_the_worktree() {
    for (path, ran) in [(None, "clone\n"), (Some(".githooks"), "")] {
        let fixture = TicketFixture::new(&["First"]);
        write(fixture.home.join("ran"), "");
        write_script(
            fixture.clone.join(".git/hooks/pre-commit"),
            "#!/bin/sh\necho clone >>~/ran\n",
        );
        write_script(fixture.theirs.join(".githooks/pre-commit"), "#!/bin/sh\necho tree >>~/ran\n");
        fixture.push_main(&[]);
        path.inspect(|path| _ = fixture.git(&fixture.clone, &["config", "core.hooksPath", path]));
        fixture.work_through(SAMPLE_HOOKS);
        assert_eq!((fixture.statuses()[2], &*read(fixture.home.join("ran"))), ("Done", ran));
    }
}

#[test]
fn the_work_starts_from_the_branch_that_the_hooks_name_and_never_lands_on_it() {
    let fixture = TicketFixture::new(&["First"]);
    fixture.sh(&fixture.theirs, "git push -q origin HEAD:refs/heads/develop");
    fixture.git(&fixture.clone, &["fetch", "-q"]);
    let develop = fixture.git(&fixture.origin, &["rev-parse", "develop"]);
    let hooks = SAMPLE_HOOKS.replace("main", "develop");
    fixture.work_through(&format!("{hooks}  pre: [git checkout develop]"));
    assert_eq!(fixture.git(&fixture.origin, &["rev-parse", "agent/task-ENG-1^"]), develop);

    fixture.linear.add("Second");
    fixture.work_through(&format!("{SAMPLE_HOOKS}  pre: [git checkout develop]"));
    assert!(fixture.linear.issue(2).comments[0].1.contains("a pre-hook left the branch"));
    assert_eq!(fixture.git(&fixture.origin, &["rev-parse", "develop"]), develop);
}

#[test]
fn the_secrets_of_an_included_file_stay_out_of_the_report() {
    let fixture = with_included_files();
    fixture.linear.add("First");
    let settings =
        "export DB_PASSWORD='correct horse'\r\nAPI_TOKEN=staple-battery # mine\nMODE=development";
    write(fixture.clone.join(".env"), settings);
    fixture.use_stand_in("echo 'In development, correct horse and staple-battery failed.'");
    fixture.work_through("");
    assert!(fixture.comment().contains("In development, [masked] and [masked] failed."));
}
