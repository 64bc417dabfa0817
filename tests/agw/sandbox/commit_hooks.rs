//! The repository's commit hooks.

use super::{Inside, TASK, on_each_backend};
use crate::support::{Ran, write, write_script};

const SIGN_OFF: &str = "#!/bin/sh\ntouch ~/hook-ran\necho 'Signed-off-by: Owner' >>\"$1\"";

impl Inside {
    fn push_draft(&self) -> Ran {
        write(self.folder().join("_scratch/drafts/01-push.md"), "---\nkind: push\n---\n");
        self.agw(&["drafts", TASK]).ok()
    }

    fn short_id(&self, commit: &str) -> String {
        self.git(self.folder(), &["rev-parse", commit])[..10].to_owned()
    }
}

#[test]
fn they_run_inside_and_the_push_names_each_commit_that_lacks_one() {
    on_each_backend(|inside| {
        write_script(inside.clone.join(".git/hooks/commit-msg"), SIGN_OFF);
        write_script(
            inside.clone.join(".git/hooks/pre-commit"),
            "#!/bin/sh\n! git diff --cached | grep TODO",
        );
        write_script(inside.clone.join(".git/hooks/post-commit"), "#!/bin/sh\ntouch never");
        inside.commit(&inside.folder(), "The owner's", &[("own", "x")]);
        inside.sh(&inside.home, "rm hook-ran workspace/_worktrees/*/never");
        inside
            .exec("echo TODO >a; git add a; git commit -m A")
            .exits(1)
            .says("pre-commit hook failed");
        inside
            .exec("echo a >a; git add a; git commit -qm A; git log -1 | cat")
            .ok()
            .says("Signed-off-by: Owner");
        assert!(!inside.home.join("hook-ran").exists() && !inside.folder().join("never").exists());
        assert!(!inside.push_draft().stdout.contains("did not run"));

        inside.push_main(&[("theirs", "x")]);
        inside.agw(&["setup", TASK]).ok();
        let commits = "echo b >a; git commit -qam B; echo c >a; git commit -qnam C; git rebase -q origin/main";
        inside.exec(commits).ok();
        let last = inside.short_id("HEAD");
        inside
            .push_draft()
            .says(&format!("Your pre-commit hook did not run on {last}."))
            .says(&format!("Your commit-msg hook did not run on {last}."));
    });
}

#[test]
fn one_that_cannot_run_is_left_out_and_the_owner_is_told() {
    let of_pre_commit = "#!/bin/sh\nINSTALL_PYTHON=/nowhere/python\necho 'not found' >&2; exit 1";
    let of_lefthook =
        "#!/bin/sh\ncall_lefthook() { echo \"Can't find lefthook in PATH\"; }; call_lefthook";
    for hook in ["#!/bin/sh\nnonesuch", "#!/nowhere/python", of_pre_commit, of_lefthook] {
        let inside = Inside::usual();
        write_script(inside.clone.join(".git/hooks/pre-commit"), hook);
        inside.exec("git commit --allow-empty -m A").ok().says("cannot run here");
        inside.push_draft().says("Your pre-commit hook did not run");
    }
}

#[test]
fn husky_and_a_hooks_path_work_without_an_installer() {
    let old_husky = "#!/bin/sh\n. \"$(dirname -- \"$0\")/_/husky.sh\"\r\necho Checked >>\"$1\"\r\n";
    for path in [None, Some(".husky/_"), Some("web/.husky/_"), Some("~/my hooks"), Some("tools")] {
        let inside = Inside::usual();
        let checks = "#!/bin/sh\necho Checked >>\"$1\"";
        write_script(inside.home.join("my hooks/commit-msg"), checks);
        write_script(inside.theirs.join("tools/commit-msg"), checks);
        let husky = if path.is_none_or(|it| it == ".husky/_") { old_husky } else { "false" };
        inside.push_main(&[(".husky/commit-msg", husky), ("web/.husky/commit-msg", old_husky)]);
        path.map(|path| inside.git(&inside.clone, &["config", "core.hooksPath", path]));
        inside.exec("git commit -q --allow-empty -m A; git log -1 | cat").ok().says("Checked");
    }
}

#[test]
fn none_runs_on_another_persons_task_or_in_a_repository_that_a_test_makes() {
    let inside = Inside::usual();
    write_script(inside.clone.join(".git/hooks/pre-commit"), "#!/bin/sh\nexit 1");
    inside.agw(&["setup", "mr-demo-9"]).ok();
    inside.agw(&["exec", "mr-demo-9", "--", "git", "commit", "--allow-empty", "-m", "A"]).ok();
    inside.exec("cd $TMPDIR; git init -q x; git -C x commit --allow-empty -m A").ok();
}

#[test]
fn a_stored_list_of_hooks_that_did_not_run_opens() {
    let inside = Inside::usual();
    inside
        .sh(inside.folder(), "touch a; git add a; git commit -qm 'Add a file' --date @1700000000");
    let stored = inside.state.join("tasks").join(TASK).join("hooks-not-run.json");
    write(stored, include_str!("../../formats/hooks-not-run-1.json"));
    inside
        .push_draft()
        .says("Your pre-commit hook did not run")
        .says("Your commit-msg hook did not run");
}

#[test]
fn a_link_to_a_script_of_the_projects_runs_the_tasks_copy() {
    let inside = Inside::usual();
    write_script(
        inside.theirs.join("scripts/hook"),
        "#!/bin/sh\nsh \"$(dirname \"$(realpath \"$0\")\")/check\"",
    );
    inside.push_main(&[("scripts/check", "echo checked")]);
    inside.sh(&inside.clone, "git pull -q; ln -s ../../scripts/hook .git/hooks/pre-commit");
    inside.exec("git commit --allow-empty -m A").ok().says("checked");
}
