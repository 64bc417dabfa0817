//! Files that git converts on their way in: encrypted ones, and line ends.

use std::time::{Duration, SystemTime};

use super::fixture::{BRANCH, SAMPLE_HOOKS, TASK, TicketFixture, assert_holds};
use crate::support::{Demo, write};

/// `vault/` is encrypted. Like git-crypt's, the converter for diffs works only beside its key.
fn with_vault() -> TicketFixture {
    let fixture = TicketFixture::new(&["Add a setting"]);
    let settings =
        "git config filter.vault.clean 'tr a-z n-za-m'; git config filter.vault.required true
        git config filter.vault.smudge 'tr a-z n-za-m'; touch .git/key
        git config diff.vault.textconv 'cat $(git rev-parse --git-common-dir)/key'";
    fixture.sh(&fixture.clone, settings);
    let files =
        [(".gitattributes", "vault/** filter=vault diff=vault\n"), ("vault/old", "plain\n")];
    fixture.commit(&fixture.clone, "Encrypt", &files);
    fixture.git(&fixture.clone, &["push", "-q"]);
    fixture
}

#[track_caller]
fn assert_nothing_plain(fixture: &TicketFixture) {
    let all = "git cat-file --batch --batch-all-objects | grep -ac plain || :";
    assert_eq!(fixture.sh(&fixture.origin, all), "0");
}

#[test]
fn no_commit_of_an_agents_takes_one_out_as_plain_text() {
    for script in [
        "echo plain >vault/new",
        "echo plain >>vault/old",
        "echo plain >vault/new; git add -A; git commit -qm Add; git rm -q vault/new; echo x >x",
        "echo plain >vault/new; git rm -q .gitattributes",
    ] {
        let fixture = with_vault();
        fixture.use_stand_in(&format!("{script}; git add -A; git commit -qm Work"));
        fixture.agw(&["adhoc-demo-x", "--prompt", "Go."]).ok();
        fixture
            .agw(&["post", "adhoc-demo-x", "1", "--yes"])
            .exits(1)
            .says("without the filter vault");
        assert_nothing_plain(&fixture);
    }
}

#[test]
fn other_files_are_pushed_and_the_ticket_says_what_was_left_out() {
    let fixture = with_vault();
    fixture.configure("approval = 'auto'");
    fixture.use_stand_in("echo plain | tee vault/new >>vault/old; echo x >other.txt; git diff; git log -p >/dev/null");
    fixture.agw(&["poll"]).exits(1);
    assert!(fixture.stand_in_system_prompt().contains("the filter vault"));
    assert_holds(
        &fixture.comment(),
        &["Failure", "vault/new", "must pass through the filter vault"],
    );
    assert_eq!(fixture.git(&fixture.origin, &["diff", "--name-only", "main", BRANCH]), "other.txt");
    assert_nothing_plain(&fixture);
    assert!(fixture.task(TASK).join("vault/new").exists());
}

#[test]
fn the_owners_git_works_in_a_task_where_the_filter_finds_no_key() {
    let fixture = with_vault();
    fixture.sh(&fixture.clone, "git config filter.vault.clean 'cat .git/key && tr a-z n-za-m'");
    fixture.use_stand_in("touch vault/old");
    for command in [&["setup", "adhoc-demo-x"][..], &["adhoc-demo-x", "--prompt", "Go."]] {
        fixture.agw(command).ok();
        let changed = "echo x >>README.md; git diff --name-only; git checkout -q README.md";
        assert_eq!(fixture.sh(fixture.task("adhoc-demo-x"), changed), "README.md");
    }
}

#[test]
fn what_the_owners_own_git_has_filtered_is_pushed() {
    let fixture = with_vault();
    fixture.use_stand_in("echo x >x; git add x; git commit -qm Work");
    fixture.agw(&["adhoc-demo-x", "--prompt", "Go."]).ok();
    fixture.sh(
        fixture.task("adhoc-demo-x"),
        "echo plain >vault/new; git add vault/new; git commit -qm Mine",
    );
    fixture.agw(&["post", "adhoc-demo-x", "1", "--yes"]).ok();
    assert_nothing_plain(&fixture);
}

#[test]
fn a_hook_encrypts_a_new_file_and_pushes_no_commit_of_plain_text() {
    let fixture = with_vault();
    fixture.use_stand_in("sleep 1; echo plain >vault/new");
    fixture.work_through(SAMPLE_HOOKS);
    assert_eq!(fixture.git(&fixture.origin, &["diff", "--name-only", "main", BRANCH]), "vault/new");
    assert_nothing_plain(&fixture);

    let fixture = with_vault();
    fixture.use_stand_in("echo plain >vault/new; git add -A; git commit -qm Add");
    fixture.work_through("hooks:\n  post: ['git push origin {branch}']");
    assert_holds(&fixture.comment(), &["Failure", "filter vault"]);
    assert_nothing_plain(&fixture);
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
        let fixture = TicketFixture::new(&["One"]);
        with_crlf(&fixture);
        fixture.configure("approval = 'auto'");
        fixture.use_stand_in(&format!("touch build.bat; echo x >x.txt; {then}"));
        drop(if hooks.is_empty() {
            fixture.agw(&["poll"]).ok()
        } else {
            fixture.work_through(hooks)
        });
        assert_eq!(fixture.git(&fixture.origin, &["diff", "--name-only", "main", BRANCH]), "x.txt");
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
