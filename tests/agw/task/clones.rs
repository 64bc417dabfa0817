//! Clones as people have them. Each gets a review and a fix run in the real sandbox.

use super::real::{ALLOW_ALL, Real};
use super::runs::COMMIT;
use crate::support::{Sandbox, Step, read};

/// The owner's clone is made again by this script, which gets `$url` and starts in the workspace.
fn cloned(script: &str) -> Real {
    let real = Real::new().with_guard(ALLOW_ALL);
    clone_again(&real, script);
    real
}

fn clone_again(real: &Real, script: &str) {
    real.push_main(&[("docs/a.md", "a\n")]);
    real.push_main(&[("docs/b.md", "b\n")]);
    real.git(&real.origin, &["config", "uploadpack.allowFilter", "true"]);
    real.sh(
        &real.workspace,
        &format!("rm -rf demo; url='file://{}'; {script}", real.origin.display()),
    );
}

#[track_caller]
fn works(real: &Real) {
    let (task, before) = (real.task("mr-demo-9"), real.owners_state());
    real.model.will([Step::bash(
        "git status --porcelain && git log -1 -p --format= && git diff --stat HEAD~",
    )]);
    real.agw(&["mr-demo-9"]).ok();
    let seen = real.model.result_of("git status");
    assert!(!seen.is_error && seen.text.starts_with("diff --git a/src/two.rs"), "{seen:?}");
    assert!(read(task.join("_scratch/context/diff.patch")).contains("+pub fn two()"));

    real.model.will([Step::bash(COMMIT)]);
    real.agw(&["mr-demo-9", "--kind", "fix"]).ok().says("Fix it");
    assert_eq!(real.sh(&task, "git status --porcelain; git show --name-only --format="), "fix.txt");
    real.git(&real.clone, &["fsck", "--connectivity-only"]);
    assert_eq!(real.owners_state(), before);
}

#[test]
fn shallow() {
    works(&cloned("git clone -q --depth 1 $url demo"));
}

#[test]
fn partial() {
    works(&cloned("git clone -q --filter=blob:none $url demo"));
}

#[test]
fn sparse_with_a_split_index() {
    let real = cloned(
        "git clone -q $url demo; cd demo; git config core.splitIndex true; git sparse-checkout set docs",
    );
    works(&real);
    assert!(!real.task("mr-demo-9/src").exists());
}

#[test]
fn another_remote_name_and_a_default_branch_that_was_renamed() {
    let real =
        cloned("git clone -q -o work $url demo; git -C ../../origin.git branch -m main trunk");
    works(&real);
    real.agw(&["mr-demo-9", "--dry-run"]).ok().says("for trunk");
}

#[test]
fn a_linked_workspace_with_spaces_and_accents() {
    let real = Real::inside(Sandbox::with_home("Zoë Müller")).with_guard(ALLOW_ALL);
    real.sh(&real.home, "mv workspace 'dépôts [2] de code'; ln -s 'dépôts [2] de code' workspace");
    works(&real);
    real.sh(&real.workspace, "git clone -q ../../origin.git 'mon dépôt'");
    real.agw(&["setup", "mr-mon-dépôt-9"]).ok();
}

#[test]
fn no_remote() {
    let real =
        cloned("git clone -q $url demo; cd demo; git remote remove origin; git branch -m stable");
    real.model.will([Step::bash(COMMIT)]);
    real.agw(&["adhoc-demo-x", "--prompt", "Fix"]).ok().says("Fix it");
    assert_eq!(real.git(&real.clone, &["rev-list", "--count", "stable..agw/adhoc-demo-x"]), "1");
    real.agw(&["mr-demo-9"]).exits(1).says("has no remote");
}

#[test]
fn submodules() {
    let real = Real::new().with_guard(ALLOW_ALL);
    real.git(&real.home, &["config", "--global", "protocol.file.allow", "always"]);
    let add = "git clone -q --bare ../origin.git ../lib.git; git switch -q main; git submodule -q add ../lib.git lib";
    real.sh(&real.theirs, add);
    clone_again(&real, "git clone -q --recurse-submodules $url demo");
    let before = real.owners_state();
    real.model.will([Step::bash(&format!("cat lib/README.md && {COMMIT}"))]);
    real.agw(&["wi-demo-1", "--prompt", "Fix"]).ok().says("Fix it");

    assert_eq!(real.model.result_of("cat lib").text, "# demo");
    let check =
        "git status --porcelain; git show --name-only --format=; git -C lib log --format=%s";
    assert_eq!(real.sh(real.task("wi-demo-1"), check), "fix.txt\nStart");
    assert_eq!(real.owners_state(), before);
}

#[test]
fn large_files() {
    let real = Real::new().with_guard(ALLOW_ALL);
    let add = "git lfs install; git switch -q main; git lfs track '*.bin'; echo large >old.bin
        git remote set-url origin \"file://$(dirname \"$PWD\")/origin.git\"";
    real.sh(&real.theirs, add);
    clone_again(&real, "git clone -q $url demo");
    let (task, before) = (real.task("wi-demo-1"), real.owners_state());
    real.model.will([Step::bash(&format!("cat old.bin && echo larger >new.bin && {COMMIT}"))]);
    real.agw(&["wi-demo-1", "--prompt", "Fix"]).ok().says("Fix it");

    assert_eq!(real.model.result_of("cat old.bin").text, "large");
    assert_eq!(
        real.sh(&task, "git status --porcelain; git show --name-only --format="),
        "fix.txt\nnew.bin"
    );
    assert_eq!(real.owners_state(), before);
    let restore =
        "git show agw/wi-demo-1:new.bin | tee pointer | git lfs smudge; head -c 7 pointer";
    assert_eq!(real.sh(&real.clone, restore), "larger\nversion");
}

#[test]
fn a_worktree_that_the_owner_made_keeps_its_branch() {
    let real = Real::new().with_guard(ALLOW_ALL);
    real.git(
        &real.clone,
        &["worktree", "add", "-q", "../_worktrees/adhoc-demo-mine", "local-only"],
    );
    real.model.will([Step::bash(COMMIT)]);
    real.agw(&["adhoc-demo-mine", "--prompt", "Fix"]).ok();
    assert_eq!(
        real.git(&real.clone, &["log", "-2", "--format=%s", "local-only"]),
        "Fix it\nNot pushed"
    );
}
