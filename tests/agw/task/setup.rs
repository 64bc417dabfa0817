//! `agw-run setup`.

use std::os::unix::fs::symlink;

use crate::support::{Demo, Ran, read, write, write_script};

#[test]
fn a_request_becomes_a_worktree_and_the_clone_stays_as_it_was() {
    let demo = Demo::new();
    demo.push_main(&[("later.txt", "later\n")]);
    let (before, task) = (demo.owners_state(), demo.task("mr-demo-9"));
    for _ in 0..2 {
        assert_eq!(demo.agw(&["setup", "mr-demo-9"]).ok().stdout, format!("{}\n", task.display()));
    }
    write(task.join("_scratch/STATE.md"), "notes");
    write(task.join("_shared/demo.md"), "shared");

    assert_eq!(demo.git(&task, &["status", "--porcelain", "-b"]), "## agw/mr-demo-9");
    assert!(task.join("src/two.rs").exists() && !task.join("later.txt").exists());
    assert_eq!(read(demo.task("_shared/demo.md")), "shared");
    let exclude = read(demo.clone.join(".git/info/exclude"));
    assert!(
        exclude.ends_with("\n/_scratch/\n/_shared\n") && exclude.matches("_scratch").count() == 1
    );
    assert_eq!(demo.owners_state(), before);
}

#[test]
fn githubs_ref_is_tried_too_and_a_missing_request_leaves_nothing() {
    let demo = Demo::new();
    demo.git(&demo.theirs, &["push", "-q", "origin", "HEAD:refs/pull/4/head"]);
    demo.agw(&["setup", "mr-demo-4"]).ok();
    assert!(demo.task("mr-demo-4/src/two.rs").exists());

    demo.agw(&["setup", "mr-demo-5"])
        .exits(1)
        .says("refs/merge-requests/5/head or refs/pull/5/head");
    assert!(!demo.task("mr-demo-5").exists());
}

#[test]
fn other_work_starts_from_the_fetched_default_branch_and_stays_there() {
    let demo = Demo::new();
    let fetched = demo.push_main(&[("later.txt", "later\n")]);
    demo.agw(&["setup", "adhoc-demo-two-words"]).ok();
    demo.push_main(&[("later.txt", "still later\n")]);
    demo.agw(&["setup", "adhoc-demo-two-words"]).ok();
    assert_eq!(demo.git(demo.task("adhoc-demo-two-words"), &["rev-parse", "HEAD"]), fetched);
}

#[test]
fn the_clone_is_the_named_one_the_current_one_or_the_longest_fit() {
    let demo = Demo::new();
    demo.sh(
        &demo.root,
        "git clone -q origin.git home/workspace/team/demo-api; git clone -q origin.git else",
    );
    let clone_of = |task: &str| demo.git(demo.task(task), &["rev-parse", "--git-common-dir"]);

    demo.agw(&["setup", "adhoc-demo-api-docs"]).ok();
    assert!(clone_of("adhoc-demo-api-docs").ends_with("team/demo-api/.git"));
    let mut inside = demo.command("agw-run");
    Ran::of(inside.current_dir(demo.root.join("else/src")).args(["setup", "wi-else-3"])).ok();
    assert!(clone_of("wi-else-3").ends_with("else/.git"));
    demo.agw(&["setup", "wi-any-3", "--repo", "../else"]).ok();
    assert!(clone_of("wi-any-3").ends_with("else/.git"));

    demo.agw(&["setup", "wi-any-3", "--repo", "workspace/demo"])
        .exits(1)
        .says("belongs to the clone");
    demo.agw(&["setup", "WI-Any-3"]).ok().says("_worktrees/wi-any-3");
    demo.agw(&["setup", "mr-dmeo-9"]).exits(1).says("did you mean the repository demo?");
    demo.agw(&["cots"]).exits(2).says("did you mean `costs`?");
}

#[test]
fn a_folder_of_notes_is_adopted_where_it_stands() {
    let demo = Demo::new();
    let task = demo.task("mr-demo-9");
    for name in ["_scratch/STATE.md", "thoughts.txt", "README.md"] {
        write(task.join(name), "mine");
    }
    let inode = || std::os::unix::fs::MetadataExt::ino(&task.metadata().unwrap());
    let before = inode();
    demo.agw(&["setup", "mr-demo-9"]).ok().says("Moved your README.md");

    assert_eq!(inode(), before);
    for name in ["_scratch/STATE.md", "thoughts.txt", "_scratch/adopted/README.md"] {
        assert_eq!(read(task.join(name)), "mine");
    }
    assert_eq!(demo.git(&task, &["status", "--porcelain"]), "?? thoughts.txt");
}

#[test]
fn a_new_head_is_followed_unless_work_would_be_left_behind() {
    let demo = Demo::new();
    let task = demo.task("mr-demo-9");
    let head = || demo.git(&task, &["rev-parse", "HEAD"]);
    demo.agw(&["setup", "mr-demo-9"]).ok();
    demo.sh(&demo.theirs, "git commit -q --amend -m Reworded");
    let forced = demo.push_request(9, &[("three.rs", "3")]);
    demo.agw(&["setup", "mr-demo-9"]).ok();
    assert_eq!(head(), forced);

    demo.push_request(9, &[("four.rs", "4")]);
    write(task.join("four.rs"), "untracked");
    demo.agw(&["setup", "mr-demo-9"]).ok().says("untracked files would be overwritten");
    write(task.join("README.md"), "edited");
    demo.agw(&["setup", "mr-demo-9"]).ok().says("uncommitted changes");
    assert_eq!(
        (read(task.join("README.md")), read(task.join("four.rs"))),
        ("edited".into(), "untracked".into())
    );

    let mine = demo.commit(&task, "Mine", &[]);
    demo.agw(&["setup", "mr-demo-9"]).ok().says("commits of its own");
    assert_eq!(head(), mine);
}

#[test]
fn a_branch_that_exists_is_not_reset() {
    let demo = Demo::new();
    demo.git(&demo.clone, &["branch", "agw/wi-demo-1", "local-only"]);
    demo.agw(&["setup", "wi-demo-1"]).ok();
    assert_eq!(demo.git(demo.task("wi-demo-1"), &["log", "-1", "--format=%s"]), "Not pushed");
}

#[test]
fn none_of_a_requests_hooks_or_filters_run() {
    let demo = Demo::new();
    let marker = demo.root.join("ran");
    let script = format!("#!/bin/sh\ntouch '{}'\ncat\n", marker.display());
    for name in ["reference-transaction", "post-index-change", "post-checkout", "filter"] {
        write_script(demo.theirs.join(".husky").join(name), &script);
    }
    demo.push_request(9, &[(".gitattributes", "*.rs filter=tidy\n")]);
    demo.sh(
        &demo.clone,
        "git config core.hooksPath .husky; git config filter.tidy.smudge .husky/filter",
    );
    demo.use_stand_in("true");

    demo.agw(&["setup", "mr-demo-9"]).ok();
    demo.push_request(9, &[("three.rs", "3")]);
    demo.agw(&["mr-demo-9"]).ok();
    assert!(demo.task("mr-demo-9/three.rs").exists() && !marker.exists());
}

#[test]
fn a_request_that_tracks_the_notes_plants_nothing() {
    let demo = Demo::new();
    let task = demo.task("mr-demo-9");
    demo.agw(&["setup", "mr-demo-9"]).ok();
    write(task.join("_scratch/STATE.md"), "mine");
    symlink("/etc", demo.theirs.join("_shared")).unwrap();
    demo.push_request(
        9,
        &[("_scratch/STATE.md", "theirs"), ("_Scratch/drafts/01-a.md", "planted")],
    );
    demo.use_stand_in("true");

    demo.agw(&["mr-demo-9"]).ok().says("in the diff but not checked out");
    demo.git(&task, &["reset", "--hard"]);
    assert_eq!(read(task.join("_scratch/STATE.md")), "mine");
    assert_eq!(task.join("_shared").read_link().unwrap().to_str(), Some("../_shared"));
    assert!(!task.join("_Scratch/drafts/01-a.md").exists());
    assert!(read(task.join("_scratch/context/diff.patch")).contains("+planted"));
    demo.agw(&["mr-demo-9", "--kind", "fix"]).exits(1).says("where agw keeps a task's notes");
}

#[test]
fn a_gitignore_cannot_expose_the_drafts() {
    let demo = Demo::new();
    demo.push_request(9, &[(".gitignore", "*\n!*/\n!*.md\n!.gitignore\n")]);
    demo.agw(&["setup", "mr-demo-9"]).ok();
    write(demo.task("mr-demo-9/_scratch/drafts/01-a.md"), "draft");
    assert_eq!(demo.git(demo.task("mr-demo-9"), &["status", "--porcelain"]), "");
}

#[test]
fn twelve_at_once_all_succeed() {
    let demo = Demo::new();
    demo.push_main(&[("later.txt", "later\n")]);
    let names: Vec<String> =
        (0..11).map(|n| format!("wi-demo-{n}")).chain(["mr-demo-9".into()]).collect();
    let started: Vec<_> = names.iter().map(|name| demo.start(&["setup", name])).collect();
    for (name, running) in names.iter().zip(started) {
        running.wait().ok();
        assert_eq!(
            demo.git(demo.task(name), &["status", "--porcelain", "-b"]),
            format!("## agw/{name}")
        );
    }
    assert_eq!(read(demo.clone.join(".git/info/exclude")).matches("_shared").count(), 1);
}

#[test]
fn a_git_that_fails_gives_an_error_and_not_false() {
    let demo = Demo::new();
    demo.agw(&["setup", "adhoc-demo-x"]).ok();
    let real = demo.sh("/", "command -v git");
    let broken = format!(
        "#!/bin/sh\ncase \"$*\" in *merge-base*) echo 'fatal: bad pack' >&2; exit 128; esac\nexec {real} \"$@\"\n"
    );
    crate::support::write_script(demo.bin.join("git"), &broken);
    demo.agw(&["setup", "adhoc-demo-x"]).exits(1).says("git merge-base failed: fatal: bad pack");
}
