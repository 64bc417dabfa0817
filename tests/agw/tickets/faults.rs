//! Kills, and faults of one ticket that must not reach the others.

use std::time::Duration;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use super::fixture::{BRANCH, LINGERS, TASK, TicketFixture, assert_holds};
use super::linear::Issue;
use crate::support::{read, wait_until, write, write_script};

const NO_CAPS: &str = "approval = 'auto'\ninterval = '1s'\n[queue]\nruns_per_poll = 9999\n\
    runs_per_five_hours = 9999\nruns_per_day.ticket = 9999\ndaily_budget_usd = 9999";
/// Every run adds something, so that a run after a kill leaves more to push.
const KEEPS_ADDING: &str = "echo $$ >>\"$TASK.txt\"";

fn is_pushed(fixture: &TicketFixture, number: usize) -> bool {
    let tip = |repo| fixture.git(repo, &["rev-parse", &format!("agent/task-ENG-{number}")]);
    tip(&fixture.origin) == tip(&fixture.clone)
}

#[test]
fn after_a_kill_as_a_push_lands_the_later_commits_are_pushed_too() {
    let fixture = TicketFixture::new(&["One"]);
    fixture.configure("approval = 'auto'");
    fixture.use_stand_in(KEEPS_ADDING);
    write_script(fixture.origin.join("hooks/post-receive"), "#!/bin/sh\ntouch ~/landed; sleep 1\n");
    let worker = fixture.start(&["poll"]);
    fixture.wait_for(&worker, || fixture.home.join("landed").exists());
    drop(worker);
    fixture.agw(&["poll"]).ok();
    assert_eq!(fixture.statuses(), ["Todo", "In Progress", "Done"]);
    assert!(is_pushed(&fixture, 1));
    assert_eq!(
        fixture.git(&fixture.origin, &["rev-list", "--count", &format!("main..{BRANCH}")]),
        "2"
    );
}

#[test]
fn the_locks_of_a_git_that_was_killed_with_the_worker_hold_no_ticket() {
    let fixture = TicketFixture::new(&["One"]);
    fixture.configure("approval = 'auto'");
    fixture.use_stand_in(LINGERS);
    fixture.wait_for_agent(&fixture.start(&["poll"]));
    let locks =
        format!("refs/heads/{BRANCH}.lock worktrees/{TASK}/HEAD.lock worktrees/{TASK}/index.lock");
    fixture.sh(
        fixture.clone.join(".git"),
        &format!("touch {locks} refs/agw/{TASK}/returned.lock ~/go"),
    );
    fixture.agw(&["poll"]).ok();
    assert_eq!(fixture.statuses().last(), Some(&"Done"));
    assert!(is_pushed(&fixture, 1));

    // With no kill before it, this one is the owner's.
    let owners = fixture.clone.join(format!(".git/worktrees/{TASK}/index.lock"));
    write(&owners, "");
    fixture.agw(&["setup", TASK]).ok();
    assert!(owners.exists());
}

#[test]
fn nothing_new_is_enough_after_a_kill_and_not_for_another_try() {
    let fixture = TicketFixture::new(&["One"]);
    fixture.configure("approval = 'auto'");
    fixture.use_stand_in("echo same >work.txt");
    write_script(fixture.origin.join("hooks/post-receive"), "#!/bin/sh\ntouch ~/landed; sleep 1\n");
    let worker = fixture.start(&["poll"]);
    fixture.wait_for(&worker, || fixture.home.join("landed").exists());
    drop(worker);
    fixture.agw(&["reject", TASK, "1"]).ok();
    fixture.agw(&["poll"]).ok();
    fixture.linear.change(1, |issue| issue.statuses.push("Todo"));
    fixture.agw(&["poll"]).exits(1).says("the agent changed nothing");
}

#[test]
fn a_ticket_that_is_killed_again_and_again_is_taken_up_at_once() {
    let fixture = TicketFixture::new(&["One"]);
    fixture.configure("approval = 'auto'");
    fixture.use_stand_in(LINGERS);
    for _ in 0..4 {
        fixture.wait_for_agent(&fixture.start(&["poll"]));
        std::fs::remove_file(fixture.home.join("began")).unwrap();
    }
    write(fixture.home.join("go"), "");
    fixture.agw(&["poll"]).ok();
    assert_eq!(fixture.statuses().last(), Some(&"Done"));
}

#[test]
fn a_fault_in_one_tickets_state_fails_that_ticket_alone() {
    let fixture = TicketFixture::new(&["One", "Two"]);
    fixture.configure("approval = 'auto'");
    write(fixture.state.join("tasks").join(TASK).join("hooks-not-run.json/in-the-way"), "");
    fixture.agw(&["poll"]).exits(1);
    assert_holds(&fixture.comment(), &["Failure", "hooks-not-run.json"]);
    assert_eq!(fixture.linear.issue(2).status(), "Done");
}

#[test]
fn a_ticket_whose_folder_cannot_be_made_holds_no_other() {
    let fixture = TicketFixture::new(&["One", "Two"]);
    fixture.configure("approval = 'auto'");
    write(fixture.task(TASK), "in the way");
    fixture.agw(&["poll"]).says("is a link or a file");
    assert_eq!([1, 2].map(|number| fixture.linear.issue(number).status()), ["Todo", "Done"]);
}

#[test]
fn a_ticket_on_which_the_agent_cannot_start_holds_the_others_only_once() {
    let fixture = TicketFixture::new(&["One", "Two", "Three"]);
    fixture.configure("approval = 'auto'");
    let claude = read(fixture.bin.join("claude"));
    let fails = "[[ $TASK != *-1 ]] || { echo 'no sandbox' >&2; exit 1; }\nexport PROMPT";
    write_script(fixture.bin.join("claude"), &claude.replace("export PROMPT", fails));
    fixture.agw(&["poll"]).exits(1).says("no run starts before");
    assert_eq!(fixture.linear.issue(1).status(), "Todo");

    fixture.agw(&["resume"]).ok();
    assert!(!fixture.agw(&["poll"]).exits(1).stdout.contains("no run starts before"));
    assert_eq!([2, 3].map(|number| fixture.linear.issue(number).status()), ["Done"; 2]);
    assert_holds(&fixture.comment(), &["Failure", "no sandbox"]);
}

#[test]
fn the_drafts_of_a_cancelled_ticket_do_not_wait() {
    let fixture = TicketFixture::new(&["One"]);
    fixture.configure("");
    fixture.agw(&["poll"]).ok();
    assert_eq!(fixture.queue_row(TASK)["drafts"], 3);
    fixture.linear.change(1, |issue| issue.statuses.push("Canceled"));
    fixture.agw(&["poll"]).ok();
    assert_eq!(fixture.queue_row(TASK)["drafts"], 0);
}

/// There are always tickets left to work on, so that each kill meets work.
fn kill_watch(kills: usize) {
    let fixture = TicketFixture::new(&[]);
    fixture.configure(NO_CAPS);
    fixture.use_stand_in(KEEPS_ADDING);
    let open =
        || fixture.linear.workspace().issues.iter().filter(|it| !Issue::is_closed(it)).count();
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[7; 32]);
    for _ in 0..kills {
        (open()..3).for_each(|_| _ = fixture.linear.add("A ticket"));
        let _worker = fixture.start(&["watch"]);
        std::thread::sleep(Duration::from_millis(u64::from(random.next_u32() % 2500)));
    }
    let worker = fixture.start(&["watch"]);
    let has_failed = || {
        fixture
            .linear
            .workspace()
            .issues
            .iter()
            .any(|it| it.comments.iter().any(|it| it.1.contains("Failure")))
    };
    fixture.wait_for(&worker, || open() == 0 || has_failed());
    let tickets = fixture.linear.workspace().issues.len();
    for number in 1..=tickets {
        let Issue { statuses, comments, .. } = fixture.linear.issue(number);
        assert_eq!(
            (statuses, comments.len()),
            (vec!["Todo", "In Progress", "Done"], 1),
            "{comments:?}"
        );
        assert!(is_pushed(&fixture, number), "ENG-{number}");
        assert_eq!(
            fixture.git(fixture.task(&format!("wi-demo-ENG-{number}")), &["status", "--short"]),
            ""
        );
    }
    wait_until("no claim is left", || {
        fixture.sh(&fixture.state, "ls tickets | grep -c json || :") == "0"
    });
    println!("{kills} kills, {tickets} tickets, {} runs", fixture.stand_in_runs().len());
}

#[test]
fn ten_random_kills_of_watch() {
    kill_watch(10);
}

#[test]
#[ignore = "it takes minutes; scripts/bench/kills.sh runs it"]
fn two_hundred_random_kills_of_watch() {
    kill_watch(200);
}

#[test]
fn a_fault_that_every_ticket_would_meet_needs_the_owner() {
    let fixture = TicketFixture::new(&["One", "Two"]);
    fixture.configure("approval = 'auto'");
    fixture.sh(&fixture.clone, "git remote rename origin one; git remote add two ../nowhere");
    fixture.agw(&["poll"]).exits(1).says("has several remotes");
    fixture.agw(&["status", "--json"]).says(r#""needs_owner":true"#);
    assert_eq!([1, 2].map(|number| fixture.linear.issue(number).status()), ["Todo", "Todo"]);
}
