//! Git operations that an agent leaves half done.

use super::fixture::{BRANCH, SAMPLE_HOOKS, TASK, TicketFixture, assert_holds};
use crate::support::{read, write};

/// The ticket's branch has two commits on the remote. The first conflicts with `main`, which also
/// has a file of its own.
fn diverged() -> TicketFixture {
    let fixture = TicketFixture::new(&["Retitle"]);
    fixture.sh(&fixture.theirs, &format!("git switch -qc {BRANCH} main"));
    fixture.commit(&fixture.theirs, "Ours", &[("README.md", "ours\n")]);
    fixture.commit(&fixture.theirs, "More", &[("more.txt", "more\n")]);
    fixture.git(&fixture.theirs, &["push", "-q", "origin", BRANCH]);
    fixture.push_main(&[("README.md", "theirs\n"), ("new-on-main.txt", "new\n")]);
    fixture.configure("approval = 'auto'");
    fixture
}

fn tips(fixture: &TicketFixture) -> [String; 2] {
    [&fixture.origin, &fixture.clone].map(|repo| fixture.git(repo, &["rev-parse", BRANCH]))
}

fn status(fixture: &TicketFixture) -> String {
    fixture.git(fixture.task(TASK), &["status", "--short"])
}

fn again(fixture: &TicketFixture, script: &str) {
    fixture.use_stand_in(script);
    fixture.linear.change(1, |issue| issue.statuses.push("Todo"));
    fixture.agw(&["resume"]).ok();
    fixture.agw(&["poll"]).ok();
}

#[test]
fn any_but_a_merge_is_undone_and_the_ticket_fails() {
    for (script, what) in [
        ("git rebase origin/main", "a rebase"),
        ("git rebase --apply origin/main", "a rebase"),
        ("GIT_SEQUENCE_EDITOR='sed -i.old 1s/pick/edit/' git rebase -i HEAD~2", "a rebase"),
        ("git cherry-pick origin/main", "a cherry-pick"),
        ("git revert -n HEAD; echo x >README.md; git add -A; git revert HEAD~", "a revert"),
        ("git format-patch -1 --stdout origin/main | git am -3", "`git am`"),
        ("git merge --squash origin/main", "a conflict"),
        ("git bisect start HEAD HEAD~2", "a bisection"),
        ("git switch -q --detach origin/main", "work outside its branch"),
    ] {
        let fixture = diverged();
        let before = fixture.git(&fixture.origin, &["rev-parse", BRANCH]);
        fixture.use_stand_in(&format!("echo mine >untracked.txt; ({script}) || true"));
        fixture.agw(&["poll"]).exits(1);
        assert_holds(&fixture.comment(), &["Failure", &format!("left {what} unfinished")]);
        assert_eq!(fixture.statuses(), ["Todo", "In Progress"], "{script}");
        assert_eq!(tips(&fixture), [before.clone(), before], "{script}");
        let kept = fixture.sh(
            &fixture.clone,
            "git grep -l mine $(git for-each-ref --format='%(refname)' refs/agw) || :",
        );
        assert!(status(&fixture) == "?? untracked.txt" || !kept.is_empty(), "{script}");
        assert_eq!(read(fixture.task(TASK).join("README.md")), "ours\n", "{script}");
        fixture.agw(&["status"]).ok().says("is kept as refs/agw/wi-demo-ENG-1/rescued/");
    }
}

/// The scripts leave what git leaves when it cannot write the skill.
#[test]
fn one_that_broke_off_at_a_read_only_file_is_undone_too() {
    let take = "git restore -q --source origin/main --";
    for (script, what) in [
        (
            "git show origin/main:new-on-main.txt >new-on-main.txt".into(),
            "failed on a read-only file",
        ),
        (format!("{take} . :!.claude"), "failed on a read-only file"),
        (
            "git merge origin/main || :; git restore --source HEAD . :!.claude".into(),
            "the abort of",
        ),
    ] {
        let fixture = diverged();
        fixture.push_main(&[(".claude/skills/a/SKILL.md", "new\n")]);
        let before = fixture.git(&fixture.origin, &["rev-parse", BRANCH]);
        fixture.use_stand_in(&script);
        fixture.agw(&["poll"]).exits(1);
        assert_holds(&fixture.comment(), &["Failure", what]);
        assert_eq!((tips(&fixture), status(&fixture)), ([before.clone(), before], "".into()));

        again(&fixture, "git rm -q more.txt; echo other >README.md");
        assert_eq!(fixture.statuses().last(), Some(&"Done"));
    }
}

#[test]
fn markers_are_found_whatever_the_attributes_and_in_a_file_that_had_some() {
    for (attributes, above) in
        [("* -diff", ""), ("* conflict-marker-size=32", ""), ("", "<<<<<<< example\n\n\n\n\n")]
    {
        let fixture = TicketFixture::new(&["Retitle"]);
        let version = |text: &str| format!("{above}{text}\n");
        fixture.push_main(&[(".gitattributes", attributes), ("README.md", &version("old"))]);
        fixture.git(&fixture.clone, &["pull", "-q"]);
        fixture.sh(&fixture.theirs, &format!("git switch -qc {BRANCH} main"));
        let before = fixture.commit(&fixture.theirs, "Ours", &[("README.md", &version("ours"))]);
        fixture.git(&fixture.theirs, &["push", "-q", "origin", BRANCH]);
        fixture.push_main(&[("README.md", &version("theirs"))]);
        fixture.configure("approval = 'auto'");
        fixture.use_stand_in("git merge origin/main || git commit -qam Merge");
        fixture.agw(&["poll"]).exits(1);
        assert_holds(&fixture.comment(), &["conflict markers are left in README.md"]);
        assert_eq!(tips(&fixture)[0], before);
    }
}

#[test]
fn a_retry_keeps_the_notices_of_the_attempt_before() {
    let fixture = diverged();
    fixture.configure("approval = 'auto'\nretries = 1");
    fixture.use_stand_in(
        "if [[ -e ~/tried ]]; then echo x >x; else touch ~/tried; git rebase origin/main || :; fi",
    );
    fixture.agw(&["poll"]).ok();
    fixture.agw(&["status"]).ok().says("is kept as refs/agw/wi-demo-ENG-1/rescued/");
}

#[test]
fn changes_that_a_rebase_had_put_aside_come_back() {
    let fixture = diverged();
    fixture.use_stand_in("echo edit >>CLAUDE.md; git rebase --autostash origin/main || true");
    fixture.agw(&["poll"]).exits(1);
    assert_eq!(status(&fixture), "M CLAUDE.md");
}

#[test]
fn a_merge_goes_on_in_the_next_run_with_all_that_it_had_staged() {
    let fixture = diverged();
    let before = fixture.git(&fixture.origin, &["rev-parse", BRANCH]);
    fixture.use_stand_in("git merge origin/main || true; echo own >own.txt; git add own.txt");
    fixture.agw(&["poll"]).exits(1);
    assert_holds(&fixture.comment(), &["Failure", "left conflicts in README.md"]);
    assert_eq!(tips(&fixture), [before.clone(), before]);
    assert_eq!(status(&fixture), "UU README.md\nA  new-on-main.txt\nA  own.txt");

    again(&fixture, "echo both >README.md; git add README.md; git commit -q --no-edit");
    assert_eq!(fixture.statuses().last(), Some(&"Done"));
    let merged =
        format!("git merge-base --is-ancestor main {BRANCH}; git diff --name-only main {BRANCH}");
    assert_eq!(fixture.sh(&fixture.origin, &merged), "README.md\nmore.txt\nown.txt");
}

#[test]
fn markers_are_not_pushed_whoever_staged_or_committed_them() {
    for script in
        ["git add -A", "git reset -q", "git commit -qam Merge", "git add -A; git merge --quit"]
    {
        for has_hooks in [false, true] {
            let fixture = diverged();
            let before = fixture.git(&fixture.origin, &["rev-parse", BRANCH]);
            fixture.use_stand_in(&format!("git merge origin/main || true; {script}"));
            match has_hooks {
                true => drop(fixture.work_through(SAMPLE_HOOKS)),
                false => drop(fixture.agw(&["poll"]).exits(1)),
            }
            assert_holds(&fixture.comment(), &["Failure", "conflict", "README.md"]);
            assert_eq!(tips(&fixture)[0], before, "{script}");
        }
    }
}

#[test]
fn a_conflict_without_markers_is_not_taken_for_resolved() {
    let fixture = diverged();
    fixture.sh(&fixture.theirs, "git rm -q README.md");
    fixture.push_main(&[]);
    fixture.use_stand_in("git merge origin/main || true");
    fixture.agw(&["poll"]).exits(1);
    assert_holds(&fixture.comment(), &["left conflicts in README.md"]);
}

#[test]
fn a_tests_input_may_hold_markers() {
    let fixture = TicketFixture::new(&["Parse conflicts"]);
    fixture.configure("approval = 'auto'");
    fixture.use_stand_in(r"printf '<<<<<<< a\n=======\n>>>>>>> b\n' >fixture.txt; printf 'Title\n=======\n' >README.md");
    fixture.agw(&["poll"]).ok();
    assert_holds(&fixture.pushed_work(), &["fixture.txt", "README.md"]);
}

#[test]
fn a_finished_merge_is_not_folded_into_a_hooks_commit() {
    let fixture = diverged();
    fixture.use_stand_in("git merge -X ours origin/main; echo x >x.txt");
    fixture.work_through(SAMPLE_HOOKS);
    assert_eq!(fixture.statuses().last(), Some(&"Done"));
    fixture.git(&fixture.origin, &["merge-base", "--is-ancestor", "main", BRANCH]);
}

#[test]
fn an_aborted_merge_leaves_a_clean_folder_and_the_owners_own_operation_stops_a_run() {
    let fixture = diverged();
    fixture.agw(&["poll"]).ok();
    let (folder, run) = (fixture.task(TASK), || fixture.agw(&[TASK, "--prompt", "Go on."]));
    fixture.sh(&folder, "git fetch -q; ! git merge -q origin/main");
    fixture.use_stand_in("git merge --abort");
    run().ok();
    assert_eq!(status(&fixture), "");

    // As version 1 left the folder after that.
    fixture.sh(&folder, "! git merge -q origin/main; git merge --quit; rm new-on-main.txt");
    write(folder.join("README.md"), "ours\n");
    fixture.use_stand_in("test -z \"$(git status --short)\"");
    run().ok();

    fixture.sh(&folder, "! git cherry-pick origin/main");
    run().exits(1).says("a cherry-pick is unfinished");
    assert!(status(&fixture).contains("UU README.md"));
}
