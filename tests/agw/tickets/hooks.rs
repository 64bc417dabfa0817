//! Hooks and `.worktreeinclude`, on tickets and on other tasks.

use super::board::{ADDS_A_FILE, Board, SAMPLE_HOOKS, TASK};
use super::linear::KEY;
use crate::support::{read, write, write_script};

const HOOKS: &str =
    "[hooks]\npre = ['echo pre {id} >>~/steps']\npost = ['echo post {branch} >>~/steps']";

fn with_included_files() -> Board {
    let board = Board::new(&[]);
    board.push_main(&[(".gitignore", ".env\n*.local\n")]);
    board.git(&board.clone, &["pull", "-q"]);
    write(
        board.clone.join(".worktreeinclude"),
        "\u{feff}.env\r\n\r\n# Not ignored:\r\nnotes.txt\r\n",
    );
    for name in [".env", "web/.env", "other.local", "notes.txt"] {
        write(board.clone.join(name), "of the clone");
    }
    board.config(HOOKS);
    board
}

#[test]
fn the_owners_task_gets_its_files_and_pre_hooks_and_asks_before_the_post_hooks() {
    let board = with_included_files();
    board
        .use_stand_in(&format!("{ADDS_A_FILE}; echo edited >.env; git add -A; git commit -qm Add"));
    for _ in 0..2 {
        board.agw(&["adhoc-demo-x", "--prompt", "Add a file"]).ok().says("post-hooks");
    }
    let folder = board.task("adhoc-demo-x");
    assert_eq!(
        [".env", "web/.env"].map(|name| read(folder.join(name))),
        ["edited\n", "of the clone"]
    );
    assert!(!folder.join("other.local").exists() && !folder.join("notes.txt").exists());
    assert_eq!(read(board.home.join("steps")), "pre adhoc-demo-x\n");
    board.agw(&["post", "adhoc-demo-x", "1", "--yes"]).ok();
    assert_eq!(read(board.home.join("steps")), "pre adhoc-demo-x\npost agw/adhoc-demo-x\n");
}

#[test]
fn another_persons_request_gets_neither() {
    let board = with_included_files();
    board.push_request(10, &[("new.txt", "")]);
    let draft = r"printf -- '---\nkind: post-hooks\n---\n' >_scratch/drafts/01-hooks.md";
    board.use_stand_in(&format!("{ADDS_A_FILE}; git add -A; git commit -qm Add; {draft}"));
    board.agw(&["mr-demo-10", "--kind", "fix"]).ok();
    board.agw(&["post", "mr-demo-10", "1", "--yes"]).exits(1).says("no post-hook applies");
    assert!(!board.task("mr-demo-10").join(".env").exists() && !board.home.join("steps").exists());
}

#[test]
fn a_failing_pre_hook_starts_no_agent_and_runs_again_next_time() {
    let board = Board::new(&[]);
    board.config("hooks.pre = ['test -e ~/mended']");
    board
        .agw(&["adhoc-demo-x", "--prompt", "Go"])
        .exits(1)
        .says("the pre-hook `test -e ~/mended` failed");
    board.agw(&["adhoc-demo-x", "--prompt", "Go"]).exits(1);
    write(board.home.join("mended"), "");
    board.agw(&["adhoc-demo-x", "--prompt", "Go"]).ok();
    assert_eq!(board.stand_in_runs().len(), 1);
}

#[test]
fn the_key_reaches_no_agent_and_only_a_hook_that_names_it() {
    let board = Board::new(&["First"]);
    board.config("run.pass_env = ['LINEAR_API_KEY']");
    board.use_stand_in("env >~/agent");
    board.work_through("hooks:\n  post:\n    - env >~/hook\n    - echo $LINEAR_API_KEY >~/named");
    let has_key = ["agent", "hook", "named"].map(|name| read(board.home.join(name)).contains(KEY));
    assert_eq!(has_key, [false, false, true]);
}

#[test]
fn hooks_for_a_plain_checkout_work_twice_over_and_leave_the_clone_alone() {
    let board = Board::new(&["First"]);
    board.use_stand_in(&format!("{ADDS_A_FILE}; [ -e ~/once ] || {{ touch ~/once; exit 1; }}"));
    let pre = "  pre: ['git checkout main', 'git pull origin main', 'git checkout -q -b {branch}']";
    board.work_through(&format!(
        "{SAMPLE_HOOKS}    - git checkout main\n{pre}\nexecutor:\n  retries: 1"
    ));
    assert_eq!(board.statuses(), ["Todo", "In Progress", "Done"]);
    assert_eq!(board.pushed_work(), format!("ENG-1: First\n\n{TASK}.txt"));
    assert_eq!(
        board.git(&board.clone, &["status", "--short", "--branch"]),
        "## main...origin/main"
    );
}

#[test]
fn a_pre_hook_may_name_the_branch_itself() {
    let board = Board::new(&["Add: log-in"]);
    board.work_through(&format!("{SAMPLE_HOOKS}  pre: ['git checkout -b feature/{{title}}']"));
    assert_eq!(board.pushed("refs/heads/feature"), "refs/heads/feature/add-log-in");
}

#[test]
fn git_runs_the_clones_hooks_but_none_from_the_worktree() {
    for (path, ran) in [(None, "clone\n"), (Some(".githooks"), "")] {
        let board = Board::new(&["First"]);
        write(board.home.join("ran"), "");
        write_script(board.clone.join(".git/hooks/pre-commit"), "#!/bin/sh\necho clone >>~/ran\n");
        write_script(board.theirs.join(".githooks/pre-commit"), "#!/bin/sh\necho tree >>~/ran\n");
        board.push_main(&[]);
        path.inspect(|path| _ = board.git(&board.clone, &["config", "core.hooksPath", path]));
        board.work_through(SAMPLE_HOOKS);
        assert_eq!((board.statuses()[2], &*read(board.home.join("ran"))), ("Done", ran));
    }
}

#[test]
fn the_work_starts_from_the_branch_that_the_hooks_name_and_never_lands_on_it() {
    let board = Board::new(&["First"]);
    board.sh(&board.theirs, "git push -q origin HEAD:refs/heads/develop");
    board.git(&board.clone, &["fetch", "-q"]);
    let develop = board.git(&board.origin, &["rev-parse", "develop"]);
    let hooks = SAMPLE_HOOKS.replace("main", "develop");
    board.work_through(&format!("{hooks}  pre: [git checkout develop]"));
    assert_eq!(board.git(&board.origin, &["rev-parse", "agent/task-ENG-1^"]), develop);

    board.linear.add("Second");
    board.work_through(&format!("{SAMPLE_HOOKS}  pre: [git checkout develop]"));
    assert!(board.linear.issue(2).comments[0].1.contains("a pre-hook left the branch"));
    assert_eq!(board.git(&board.origin, &["rev-parse", "develop"]), develop);
}

#[test]
fn the_secrets_of_an_included_file_stay_out_of_the_report() {
    let board = with_included_files();
    board.linear.add("First");
    let settings =
        "export DB_PASSWORD='correct horse'\r\nAPI_TOKEN=staple-battery # mine\nMODE=development";
    write(board.clone.join(".env"), settings);
    board.use_stand_in("echo 'In development, correct horse and staple-battery failed.'");
    board.work_through("");
    assert!(board.comment().contains("In development, [masked] and [masked] failed."));
}
