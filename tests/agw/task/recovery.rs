//! Hard days: kills, and things deleted or damaged by hand.

use agw::common::process::find_program;

use super::runs::endings;
use crate::support::{Demo, Ran, read, write, write_script};

#[derive(Clone, Copy)]
enum Moment {
    Before,
    After,
}

/// Runs `agw-run`, and kills it at its `step`th git command. False if it has fewer.
/// Every change that agw makes to a task lies between two of those.
fn killed_at(demo: &Demo, step: usize, moment: Moment, args: &[&str]) -> bool {
    let git = find_program("git", std::env::var_os("PATH")).unwrap();
    let (folder, git) = (demo.root.join("killer"), git.display());
    let first =
        if matches!(moment, Moment::After) { format!("'{git}' \"$@\"") } else { String::new() };
    let script = format!(
        r#"#!/bin/sh
        [ "$1" = -C ] || exec '{git}' "$@"
        read -r left <"${{0%/*}}/left"; echo $((left - 1)) >"${{0%/*}}/left"
        [ "$left" = 0 ] || exec '{git}' "$@"
        {first}
        kill -KILL $PPID"#
    );
    write_script(folder.join("git"), &script);
    write(folder.join("left"), &format!("{step}\n"));
    let path = format!("{}:{}", folder.display(), demo.env["PATH"].display());
    let ran = Ran::of(demo.command("agw-run").env("PATH", path).args(args));
    ran.code.is_none() || ran.ok().code.is_none()
}

fn for_every_step(mut attempt: impl FnMut(usize, Moment, u64) -> bool) {
    let mut number = 100;
    for moment in [Moment::Before, Moment::After] {
        let steps = (0..).take_while(|step| {
            number += 1;
            attempt(*step, moment, number)
        });
        assert!(steps.count() > 10);
    }
}

#[track_caller]
fn assert_nothing_is_left_over(demo: &Demo) {
    let find = "find .git -name '*.lock'; git worktree prune -n -v 2>&1; git worktree list | grep -F .new || true";
    assert_eq!(demo.sh(&demo.clone, find), "");
    assert_eq!(
        demo.sh(&demo.state, "find . -path './running/*' -o -name loan.json -o -name git"),
        ""
    );
}

#[test]
fn a_kill_at_any_step_of_a_set_up_loses_no_notes() {
    let demo = Demo::new();
    let clone_before = demo.sh(&demo.clone, "cat .git/config; git status --porcelain -b");
    for_every_step(|step, moment, number| {
        let name = format!("mr-demo-{number}");
        let task = demo.task(&name);
        demo.publish_request(number);
        write(task.join("_scratch/STATE.md"), "notes");
        write(task.join("README.md"), "mine");
        let was_killed = killed_at(&demo, step, moment, &["setup", &name]);

        demo.agw(&["setup", &name]).ok();
        assert_eq!(
            demo.git(&task, &["status", "--porcelain", "-b"]),
            format!("## agw/{name}"),
            "step {step}"
        );
        assert_eq!(
            demo.sh(&task, "cat _scratch/STATE.md _scratch/adopted/*; ls src"),
            "notesminelib.rs\ntwo.rs"
        );
        was_killed
    });
    assert_nothing_is_left_over(&demo);
    assert_eq!(demo.sh(&demo.clone, "cat .git/config; git status --porcelain -b"), clone_before);
}

#[test]
fn a_kill_at_any_step_of_following_a_new_head_is_recovered() {
    let demo = Demo::new();
    let task = demo.task("mr-demo-9");
    demo.agw(&["setup", "mr-demo-9"]).ok();
    for_every_step(|step, moment, number| {
        let head = demo.push_request(9, &[("README.md", &number.to_string())]);
        let was_killed = killed_at(&demo, step, moment, &["setup", "mr-demo-9"]);
        demo.agw(&["setup", "mr-demo-9"]).ok();
        assert_eq!(
            demo.sh(&task, "git rev-parse HEAD; git status --porcelain"),
            head,
            "step {step}"
        );
        was_killed
    });
    assert_nothing_is_left_over(&demo);
}

#[test]
fn a_kill_at_any_step_of_a_run_or_its_hand_back_loses_no_commit() {
    let demo = Demo::new();
    let (task, before) = (demo.task("wi-demo-1"), demo.owners_state());
    demo.agw(&["setup", "wi-demo-1"]).ok();
    demo.use_stand_in(
        "echo $RANDOM >>fix.txt; git add fix.txt; git commit -qm Fix; echo . >>README.md",
    );
    for_every_step(|step, moment, _| {
        let was_killed = killed_at(&demo, step, moment, &["wi-demo-1", "--prompt", "Fix"]);
        // Any command at all recovers.
        demo.agw(&["costs"]).ok();
        let runs = demo.stand_in_runs().len();
        let commits = demo.git(&demo.clone, &["rev-list", "--count", "main..agw/wi-demo-1"]);
        assert_eq!(commits, runs.to_string(), "step {step}");
        let status = demo.git(&task, &["status", "--porcelain"]);
        assert_eq!(status, if runs == 0 { "" } else { "M README.md" }, "step {step}");
        was_killed
    });
    assert_nothing_is_left_over(&demo);
    assert!(endings(&demo).iter().all(Option::is_some));
    assert_eq!(demo.owners_state(), before);
}

#[test]
fn commits_that_a_full_disk_kept_back_arrive_once_there_is_room() {
    let demo = Demo::new();
    let git = find_program("git", std::env::var_os("PATH")).unwrap();
    let full = format!(
        "#!/bin/sh\ncase $* in *fsckObjects*) echo 'No space left on device' >&2; exit 1 ;; esac
        exec '{}' \"$@\"",
        git.display()
    );
    write_script(demo.bin.join("git"), &full);
    demo.use_stand_in(super::runs::COMMIT);
    demo.agw(&["wi-demo-1", "--prompt", "Fix"]).exits(1).says("the commits are safe");

    std::fs::remove_file(demo.bin.join("git")).unwrap();
    demo.agw(&["costs"]).ok();
    assert_eq!(demo.git(&demo.clone, &["show", "agw/wi-demo-1:fix.txt"]), "fixed");
    assert_nothing_is_left_over(&demo);
}

#[test]
fn a_folder_deleted_by_hand_comes_back_with_its_commits() {
    let demo = Demo::new();
    let task = demo.task("wi-demo-1");
    demo.agw(&["setup", "wi-demo-1"]).ok();
    let commit = demo.commit(&task, "Mine", &[("mine.txt", "mine")]);
    for after in ["true", "git worktree prune"] {
        std::fs::remove_dir_all(&task).unwrap();
        demo.sh(&demo.clone, after);
        demo.agw(&["setup", "wi-demo-1"]).ok();
        assert_eq!(demo.sh(&task, "git rev-parse HEAD; git status --porcelain"), commit);
    }
}

#[test]
fn a_folder_deleted_during_a_run_still_gives_up_its_commits() {
    let demo = Demo::new();
    demo.use_stand_in(&format!("{}; rm -rf \"$PWD\"", super::runs::COMMIT));
    demo.agw(&["wi-demo-1", "--prompt", "Fix"]).ok();
    demo.agw(&["setup", "wi-demo-1"]).ok();
    assert_eq!(read(demo.task("wi-demo-1/fix.txt")), "fixed\n");
}

#[test]
fn a_clone_that_was_moved_or_deleted_costs_no_file() {
    let demo = Demo::new();
    let task = demo.task("mr-demo-9");
    demo.agw(&["setup", "mr-demo-9"]).ok();
    write(task.join("README.md"), "edited");
    write(task.join("_scratch/STATE.md"), "notes");
    let is_whole = || {
        assert_eq!(
            demo.sh(&task, "git status --porcelain; cat _scratch/STATE.md"),
            "M README.md\nnotes"
        )
    };

    demo.sh(&demo.root, "mv home/workspace/demo moved");
    demo.agw(&["mr-demo-9"]).exits(1).says("is gone").says("--repo");
    demo.agw(&["setup", "mr-demo-9", "--repo", "../moved"]).ok();
    is_whole();
    demo.sh(&demo.root, "rm -rf moved; git clone -q origin.git home/workspace/demo");
    demo.agw(&["setup", "mr-demo-9"]).ok();
    is_whole();
}

#[test]
fn a_lost_or_damaged_record_is_rebuilt_and_a_newer_one_is_left_alone() {
    let demo = Demo::new();
    let (task, record) = (demo.task("wi-demo-1"), demo.state.join("tasks/wi-demo-1/task.json"));
    demo.agw(&["setup", "wi-demo-1"]).ok();
    let commit = demo.commit(&task, "Mine", &[]);
    write(task.join("README.md"), "edited");

    write(&record, "{\"version\": 1, \"na");
    demo.agw(&["setup", "wi-demo-1"]).ok().says("Rebuilt");
    std::fs::remove_dir_all(&demo.state).unwrap();
    demo.agw(&["setup", "wi-demo-1"]).ok();
    assert_eq!(demo.sh(&task, "git rev-parse HEAD; cat README.md"), format!("{commit}\nedited"));

    write(&record, "{\"version\": 99}");
    demo.agw(&["setup", "wi-demo-1"]).exits(1).says("upgrade agw");
    assert_eq!(read(record), "{\"version\": 99}");
}

#[test]
fn a_git_folder_that_the_agent_damaged_blocks_no_later_run() {
    let demo = Demo::new();
    demo.use_stand_in(&format!(
        "{}; rm -r \"$(git rev-parse --git-dir)\"/objects/??",
        super::runs::COMMIT
    ));
    demo.agw(&["wi-demo-1", "--prompt", "Fix"]).ok().says("Could not import the agent's commits");
    demo.use_stand_in("git add -A; git commit -qm Again");
    demo.agw(&["wi-demo-1", "--prompt", "Fix"]).ok().says("Again");
    assert_eq!(demo.git(&demo.clone, &["show", "agw/wi-demo-1:fix.txt"]), "fixed");
}

#[test]
fn without_a_connection_a_known_task_goes_on() {
    let demo = Demo::new();
    demo.agw(&["setup", "mr-demo-9"]).ok();
    demo.sh(&demo.root, "mv origin.git away.git");
    demo.agw(&["setup", "mr-demo-9"]).ok().says("what was last fetched");
    demo.agw(&["setup", "adhoc-demo-new"]).ok().says("what was last fetched");
    demo.agw(&["setup", "mr-demo-10"]).exits(1).says("check that `git fetch origin` works");
}
