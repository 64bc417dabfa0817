//! Files that git converts on their way in: encrypted ones, and line ends.

use std::time::{Duration, SystemTime};

use super::board::{BRANCH, Board, SAMPLE_HOOKS, TASK, assert_holds};
use crate::support::{Demo, write};

/// `vault/` is encrypted. Like git-crypt's, the converter for diffs works only beside its key.
fn with_vault() -> Board {
    let board = Board::new(&["Add a setting"]);
    let settings =
        "git config filter.vault.clean 'tr a-z n-za-m'; git config filter.vault.required true
        git config filter.vault.smudge 'tr a-z n-za-m'; touch .git/key
        git config diff.vault.textconv 'cat $(git rev-parse --git-common-dir)/key'";
    board.sh(&board.clone, settings);
    let files =
        [(".gitattributes", "vault/** filter=vault diff=vault\n"), ("vault/old", "plain\n")];
    board.commit(&board.clone, "Encrypt", &files);
    board.git(&board.clone, &["push", "-q"]);
    board
}

#[track_caller]
fn assert_nothing_plain(board: &Board) {
    let all = "git cat-file --batch --batch-all-objects | grep -ac plain || :";
    assert_eq!(board.sh(&board.origin, all), "0");
}

#[test]
fn no_commit_of_an_agents_takes_one_out_as_plain_text() {
    for script in [
        "echo plain >vault/new",
        "echo plain >>vault/old",
        "echo plain >vault/new; git add -A; git commit -qm Add; git rm -q vault/new; echo x >x",
        "echo plain >vault/new; git rm -q .gitattributes",
    ] {
        let board = with_vault();
        board.use_stand_in(&format!("{script}; git add -A; git commit -qm Work"));
        board.agw(&["adhoc-demo-x", "--prompt", "Go."]).ok();
        board
            .agw(&["post", "adhoc-demo-x", "1", "--yes"])
            .exits(1)
            .says("without the filter vault");
        assert_nothing_plain(&board);
    }
}

#[test]
fn other_files_are_pushed_and_the_ticket_says_what_was_left_out() {
    let board = with_vault();
    board.configure("approval = 'auto'");
    board.use_stand_in("echo plain | tee vault/new >>vault/old; echo x >other.txt; git diff; git log -p >/dev/null");
    board.agw(&["poll"]).exits(1);
    assert!(board.stand_in_prompt().contains("the filter vault"));
    assert_holds(&board.comment(), &["Failure", "vault/new", "must pass through the filter vault"]);
    assert_eq!(board.git(&board.origin, &["diff", "--name-only", "main", BRANCH]), "other.txt");
    assert_nothing_plain(&board);
    assert!(board.task(TASK).join("vault/new").exists());
}

#[test]
fn the_owners_git_works_in_a_task_where_the_filter_finds_no_key() {
    let board = with_vault();
    board.sh(&board.clone, "git config filter.vault.clean 'cat .git/key && tr a-z n-za-m'");
    board.use_stand_in("touch vault/old");
    for command in [&["setup", "adhoc-demo-x"][..], &["adhoc-demo-x", "--prompt", "Go."]] {
        board.agw(command).ok();
        let changed = "echo x >>README.md; git diff --name-only; git checkout -q README.md";
        assert_eq!(board.sh(board.task("adhoc-demo-x"), changed), "README.md");
    }
}

#[test]
fn what_the_owners_own_git_has_filtered_is_pushed() {
    let board = with_vault();
    board.use_stand_in("echo x >x; git add x; git commit -qm Work");
    board.agw(&["adhoc-demo-x", "--prompt", "Go."]).ok();
    board.sh(
        board.task("adhoc-demo-x"),
        "echo plain >vault/new; git add vault/new; git commit -qm Mine",
    );
    board.agw(&["post", "adhoc-demo-x", "1", "--yes"]).ok();
    assert_nothing_plain(&board);
}

#[test]
fn a_hook_encrypts_a_new_file_and_pushes_no_commit_of_plain_text() {
    let board = with_vault();
    board.use_stand_in("sleep 1; echo plain >vault/new");
    board.work_through(SAMPLE_HOOKS);
    assert_eq!(board.git(&board.origin, &["diff", "--name-only", "main", BRANCH]), "vault/new");
    assert_nothing_plain(&board);

    let board = with_vault();
    board.use_stand_in("echo plain >vault/new; git add -A; git commit -qm Add");
    board.work_through("hooks:\n  post: ['git push origin {branch}']");
    assert_holds(&board.comment(), &["Failure", "filter vault"]);
    assert_nothing_plain(&board);
}

/// Every checkout of `build.bat` looks changed, once git looks at it.
fn with_crlf(demo: &Demo) {
    demo.push_main(&[("build.bat", "one\r\ntwo\r\n")]);
    write(demo.theirs.join(".gitattributes"), "*.bat text eol=crlf\n");
    demo.sh(
        &demo.theirs,
        "git add .gitattributes; git commit -qm Attributes; git push -q origin main",
    );
}

#[test]
fn a_file_stored_with_crlf_is_not_committed_untouched() {
    for (hooks, then) in [("", ""), ("", "git add -A; git commit -qm Work"), (SAMPLE_HOOKS, "")] {
        let board = Board::new(&["One"]);
        with_crlf(&board);
        board.configure("approval = 'auto'");
        board.use_stand_in(&format!("touch build.bat; echo x >x.txt; {then}"));
        drop(if hooks.is_empty() { board.agw(&["poll"]).ok() } else { board.work_through(hooks) });
        assert_eq!(board.git(&board.origin, &["diff", "--name-only", "main", BRANCH]), "x.txt");
    }
}

#[test]
fn a_review_follows_a_head_that_changes_such_a_file() {
    let demo = Demo::new();
    with_crlf(&demo);
    demo.publish_request(3);
    demo.agw(&["setup", "mr-demo-3"]).ok();
    let file = demo.task("mr-demo-3").join("build.bat");
    std::fs::File::open(&file)
        .unwrap()
        .set_modified(SystemTime::now() + Duration::from_secs(9))
        .unwrap();
    let head = demo.commit(&demo.theirs, "Change it", &[("build.bat", "three\r\n")]);
    demo.publish_request(3);
    demo.agw(&["setup", "mr-demo-3"]).ok();
    assert_eq!(demo.git(demo.task("mr-demo-3"), &["rev-parse", "HEAD"]), head);
}
