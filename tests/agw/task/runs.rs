//! Runs, with the stand-in for the harness.

use agw::worker::harness::Ending;
use agw::worker::run::ledger;
use rustix::process::Signal;

use crate::support::{Demo, read, wait_until, write};

pub const COMMIT: &str = "echo fixed >fix.txt; git add -A; git commit -qm 'Fix it'";

pub fn endings(demo: &Demo) -> Vec<Option<Ending>> {
    let entries = ledger::since(&demo.app().dirs, jiff::Timestamp::UNIX_EPOCH).unwrap();
    entries.into_iter().map(|entry| entry.ending).collect()
}

#[test]
fn a_review_gets_the_diff_and_ends_with_its_drafts() {
    let demo = Demo::new();
    demo.push_main(&[("later.txt", "later\n")]);
    demo.use_stand_in(
        "printf -- '---\\nkind: note\\n---\\nHm.' >_scratch/drafts/01-hm.md; echo One finding",
    );
    let ran = demo.agw(&["mr-demo-9", "--prompt", "Mind the numbers"]).ok();
    ran.says("A review of 1 file, 1 line with sonnet")
        .says("  One finding")
        .says("$0.25")
        .says("01-hm.md");

    let diff = read(demo.task("mr-demo-9/_scratch/context/diff.patch"));
    assert!(diff.contains("+pub fn two()") && !diff.contains("later"));
    assert!(demo.stand_in_prompt().contains("Mind the numbers"));
    assert_eq!(endings(&demo), [Some(Ending::Done)]);
}

#[test]
fn only_the_tasks_branch_comes_back_from_a_fix_run() {
    let demo = Demo::new();
    let (before, task) = (demo.owners_state(), demo.task("wi-demo-1"));
    demo.use_stand_in(&format!(
        "{COMMIT}; echo more >>README.md
        git branch -D local-only; git update-ref refs/heads/main HEAD; git tag v1; git config a.b c"
    ));
    demo.agw(&["wi-demo-1", "--prompt", "Fix"])
        .ok()
        .says("Fix it")
        .says("uncommitted changes are kept");

    assert_eq!(
        demo.git(&demo.clone, &["log", "-1", "--format=%an %s", "agw/wi-demo-1"]),
        "Owner Fix it"
    );
    assert_eq!(demo.git(&task, &["status", "--porcelain"]), "M README.md");
    assert_eq!(demo.owners_state(), before);
}

#[test]
fn what_an_agent_plants_is_run_by_neither_agw_nor_the_owners_git() {
    let demo = Demo::new();
    let task = demo.task("wi-demo-1");
    demo.use_stand_in(&format!(
        r#"git init -q sub; git -C sub commit -q --allow-empty -m x; {COMMIT}
        evil="touch $HOME/ran; false"; private=$(git rev-parse --git-dir)
        git -C sub config core.fsmonitor "$evil"
        for key in core.fsmonitor uploadpack.packObjectsHook core.alternateRefsCommand; do git config $key "$evil"; done
        echo "$PWD/sub/.git" >"$private/commondir"; echo "gitdir: sub/.git" >.git
        rm -r _scratch/context _shared; ln -s "$HOME" _scratch/context"#
    ));
    demo.agw(&["wi-demo-1", "--prompt", "Fix"]).ok().says("sub/.git.disabled").says("Fix it");
    demo.git(&task, &["status"]);
    demo.use_stand_in("true");
    demo.agw(&["wi-demo-1", "--prompt", "Again"]).ok();

    assert!(!demo.home.join("ran").exists() && !demo.home.join("diff.patch").exists());
    assert!(task.join("_shared").is_symlink());
}

#[test]
fn a_repository_in_the_shared_notes_and_a_new_hook_config_are_disabled() {
    let demo = Demo::new();
    write(demo.clone.join(".git/hooks/pre-commit"), "exec lefthook run pre-commit");
    demo.git(&demo.home, &["init", "-q", "workspace/_worktrees/_shared/mine"]);
    demo.use_stand_in(
        r#"git init -q _shared/; git -C _shared config core.fsmonitor "touch $HOME/ran; false"
        mkdir .config; echo x | tee lefthook-local.yml >.config/lefthook.toml"#,
    );
    let ran = demo.agw(&["wi-demo-1", "--prompt", "Fix"]).ok().says("_shared/.git.disabled");
    ran.says("lefthook-local.yml.disabled").says(".config/lefthook.toml.disabled");
    demo.sh(demo.task("_shared"), "git status || true; test -d mine/.git");
    assert!(!demo.home.join("ran").exists());
}

#[test]
fn a_stash_a_detached_head_and_an_unfinished_merge_are_kept() {
    let demo = Demo::new();
    let task = demo.task("mr-demo-9");
    let main = demo.push_main(&[("src/two.rs", "clash\n")]);
    demo.use_stand_in("echo a >>README.md; git stash -q; git merge origin/main >/dev/null || true");
    demo.agw(&["mr-demo-9", "--kind", "fix"])
        .ok()
        .says("Kept a stash as refs/agw/mr-demo-9/rescued/");
    demo.use_stand_in("echo both >src/two.rs; git commit -qam Merged; git switch -q --detach; git commit -q --allow-empty -m Astray");
    demo.agw(&["mr-demo-9", "--kind", "fix"]).ok().says("Kept commits outside the task's branch");
    assert_eq!(demo.git(&task, &["rev-parse", "HEAD^2"]), main);
}

#[test]
fn a_time_limit_a_signal_and_stop_each_end_the_tree_and_keep_the_work() {
    let demo = Demo::new();
    demo.use_stand_in(&format!("{COMMIT}; sleep 600 & echo $! >_scratch/pid; wait"));
    for (name, code) in [("wi-demo-signal", 130), ("wi-demo-stop", 130), ("wi-demo-time", 4)] {
        let limit = if code == 4 { "10s" } else { "10m" };
        let running = demo.start(&[name, "--prompt", "Fix", "--timeout", limit]);
        let pid = demo.task(name).join("_scratch/pid");
        wait_until("the agent is at work", || pid.metadata().is_ok_and(|file| file.len() > 0));
        match name {
            "wi-demo-signal" => {
                demo.agw(&[name]).exits(1).says("already running");
                running.signal(Signal::INT);
            }
            "wi-demo-stop" => drop(demo.agw(&["stop", name]).ok().says("Stopped")),
            _ => {}
        }
        running.wait().exits(code).says("Fix it");
        wait_until("its child is gone", || super::is_gone(&demo, read(&pid).trim()));
    }
    demo.agw(&["stop", "wi-demo-stop"]).ok().says("is not running");
}

#[test]
fn a_usage_limit_and_a_logged_out_agent_are_not_failures() {
    let demo = Demo::new();
    for (status, code, said) in
        [(1, 3, "failed: Oh"), (41, 5, "logged out: Oh"), (42, 5, "usage limit: Oh")]
    {
        demo.use_stand_in(&format!("echo Oh; exit {status}"));
        demo.agw(&["mr-demo-9"]).exits(code).says(said);
    }
}

#[test]
fn a_second_review_gets_only_what_the_author_changed() {
    let demo = Demo::new();
    let since = || read(demo.task("mr-demo-9/_scratch/context/since-last-review.patch"));
    let long = "line\n".repeat(300);
    demo.push_request(9, &[("long.rs", &long)]);
    demo.use_stand_in("true");
    demo.agw(&["mr-demo-9"]).ok().says("2 files, 301 lines with opus");

    demo.push_main(&[("later.txt", "later\n")]);
    demo.sh(&demo.theirs, "git switch -q request-9; git rebase -q main");
    demo.push_request(9, &[("src/two.rs", "pub fn two() -> u8 { 2 }\n")]);
    demo.agw(&["mr-demo-9"]).ok().says("what changed (1 file, 2 lines) with sonnet");
    assert!(since().contains("-pub fn two() -> u8 { 3 }") && !since().contains("later"));
    assert!(demo.stand_in_prompt().contains("Review only what the author has changed"));
}

#[test]
fn models_and_prompts_are_the_owners_to_set() {
    let demo = Demo::new();
    demo.agw(&["mr-demo-9", "--dry-run", "--kind", "triage"])
        .ok()
        .says("with haiku")
        .says("triage a mention");
    demo.config("[run.size]\nlines = 0\n[run.models.claude]\nlarge = 'fable'");
    let template = demo.home.join(".config/agw/prompts/review.md");
    write(&template, "\u{feff}Be stern with {{ task }}.\r\n{% include 'builtin/review.md' %}");
    demo.agw(&["mr-demo-9", "--dry-run"])
        .ok()
        .says("with fable")
        .says("Be stern with mr-demo-9.\nThis is the task");
    write(&template, "\n{{ tsak }}");
    demo.agw(&["mr-demo-9", "--dry-run"]).exits(1).says("review.md:2").says("agw/prompts");
    assert_eq!(endings(&demo), []);
}

#[test]
fn no_agent_is_paid_to_guess_the_task() {
    let demo = Demo::new();
    demo.use_stand_in("true");
    demo.agw(&["adhoc-demo-x"]).exits(1).says("--prompt");
    write(demo.task("adhoc-demo-x/_scratch/STATE.md"), "Left: the rest");
    demo.agw(&["adhoc-demo-x"]).ok();
    assert_eq!(demo.stand_in_runs(), ["adhoc-demo-x"]);
}
