//! Kills, and faults of one ticket that must not reach the others.

use std::time::Duration;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use super::board::{BRANCH, Board, LINGERS, TASK, assert_holds};
use super::linear::Issue;
use crate::support::{read, wait_until, write, write_script};

const NO_CAPS: &str = "approval = 'auto'\ninterval = '1s'\n[queue]\nruns_per_poll = 9999\n\
    runs_per_five_hours = 9999\nruns_per_day.ticket = 9999\ndaily_budget_usd = 9999";
/// Every run adds something, so that a run after a kill leaves more to push.
const KEEPS_ADDING: &str = "echo $$ >>\"$TASK.txt\"";

fn is_pushed(board: &Board, number: usize) -> bool {
    let tip = |repo| board.git(repo, &["rev-parse", &format!("agent/task-ENG-{number}")]);
    tip(&board.origin) == tip(&board.clone)
}

#[test]
fn after_a_kill_as_a_push_lands_the_later_commits_are_pushed_too() {
    let board = Board::new(&["One"]);
    board.configure("approval = 'auto'");
    board.use_stand_in(KEEPS_ADDING);
    write_script(board.origin.join("hooks/post-receive"), "#!/bin/sh\ntouch ~/landed; sleep 1\n");
    let worker = board.start(&["poll"]);
    board.wait_for(&worker, || board.home.join("landed").exists());
    drop(worker);
    board.agw(&["poll"]).ok();
    assert_eq!(board.statuses(), ["Todo", "In Progress", "Done"]);
    assert!(is_pushed(&board, 1));
    assert_eq!(board.git(&board.origin, &["rev-list", "--count", &format!("main..{BRANCH}")]), "2");
}

#[test]
fn the_locks_of_a_git_that_was_killed_with_the_worker_hold_no_ticket() {
    let board = Board::new(&["One"]);
    board.configure("approval = 'auto'");
    board.use_stand_in(LINGERS);
    board.wait_for_agent(&board.start(&["poll"]));
    let locks =
        format!("refs/heads/{BRANCH}.lock worktrees/{TASK}/HEAD.lock worktrees/{TASK}/index.lock");
    board
        .sh(board.clone.join(".git"), &format!("touch {locks} refs/agw/{TASK}/returned.lock ~/go"));
    board.agw(&["poll"]).ok();
    assert_eq!(board.statuses().last(), Some(&"Done"));
    assert!(is_pushed(&board, 1));

    // With no kill before it, this one is the owner's.
    let owners = board.clone.join(format!(".git/worktrees/{TASK}/index.lock"));
    write(&owners, "");
    board.agw(&["setup", TASK]).ok();
    assert!(owners.exists());
}

#[test]
fn nothing_new_is_enough_after_a_kill_and_not_for_another_go() {
    let board = Board::new(&["One"]);
    board.configure("approval = 'auto'");
    board.use_stand_in("echo same >work.txt");
    write_script(board.origin.join("hooks/post-receive"), "#!/bin/sh\ntouch ~/landed; sleep 1\n");
    let worker = board.start(&["poll"]);
    board.wait_for(&worker, || board.home.join("landed").exists());
    drop(worker);
    board.agw(&["reject", TASK, "1"]).ok();
    board.agw(&["poll"]).ok();
    board.linear.change(1, |issue| issue.statuses.push("Todo"));
    board.agw(&["poll"]).exits(1).says("the agent changed nothing");
}

#[test]
fn a_ticket_that_is_killed_again_and_again_is_taken_up_at_once() {
    let board = Board::new(&["One"]);
    board.configure("approval = 'auto'");
    board.use_stand_in(LINGERS);
    for _ in 0..4 {
        board.wait_for_agent(&board.start(&["poll"]));
        std::fs::remove_file(board.home.join("began")).unwrap();
    }
    write(board.home.join("go"), "");
    board.agw(&["poll"]).ok();
    assert_eq!(board.statuses().last(), Some(&"Done"));
}

#[test]
fn a_fault_in_one_tickets_state_fails_that_ticket_alone() {
    let board = Board::new(&["One", "Two"]);
    board.configure("approval = 'auto'");
    write(board.state.join("tasks").join(TASK).join("excludes/in-the-way"), "");
    board.agw(&["poll"]).exits(1);
    assert_holds(&board.comment(), &["Failure", "excludes"]);
    assert_eq!(board.linear.issue(2).status(), "Done");
}

#[test]
fn a_ticket_whose_folder_cannot_be_made_holds_no_other() {
    let board = Board::new(&["One", "Two"]);
    board.configure("approval = 'auto'");
    write(board.task(TASK), "in the way");
    board.agw(&["poll"]).says("is a link or a file");
    assert_eq!([1, 2].map(|number| board.linear.issue(number).status()), ["Todo", "Done"]);
}

#[test]
fn a_ticket_on_which_the_agent_cannot_start_holds_the_others_only_once() {
    let board = Board::new(&["One", "Two", "Three"]);
    board.configure("approval = 'auto'");
    let claude = read(board.bin.join("claude"));
    let fails = "[[ $TASK != *-1 ]] || { echo 'no sandbox' >&2; exit 1; }\nexport PROMPT";
    write_script(board.bin.join("claude"), &claude.replace("export PROMPT", fails));
    board.agw(&["poll"]).exits(1).says("no run starts before");
    assert_eq!(board.linear.issue(1).status(), "Todo");

    board.agw(&["resume"]).ok();
    assert!(!board.agw(&["poll"]).exits(1).stdout.contains("no run starts before"));
    assert_eq!([2, 3].map(|number| board.linear.issue(number).status()), ["Done"; 2]);
    assert_holds(&board.comment(), &["Failure", "no sandbox"]);
}

#[test]
fn the_drafts_of_a_cancelled_ticket_do_not_wait() {
    let board = Board::new(&["One"]);
    board.configure("");
    board.agw(&["poll"]).ok();
    assert_eq!(board.queue_row(TASK)["drafts"], 3);
    board.linear.change(1, |issue| issue.statuses.push("Canceled"));
    board.agw(&["poll"]).ok();
    assert_eq!(board.queue_row(TASK)["drafts"], 0);
}

/// There are always tickets left to work on, so that each kill meets work.
fn kill_watch(kills: usize) {
    let board = Board::new(&[]);
    board.configure(NO_CAPS);
    board.use_stand_in(KEEPS_ADDING);
    let open = || board.linear.workspace().issues.iter().filter(|it| !Issue::is_closed(it)).count();
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[7; 32]);
    for _ in 0..kills {
        (open()..3).for_each(|_| _ = board.linear.add("A ticket"));
        let _worker = board.start(&["watch"]);
        std::thread::sleep(Duration::from_millis(u64::from(random.next_u32() % 2500)));
    }
    let worker = board.start(&["watch"]);
    let has_failed = || {
        board
            .linear
            .workspace()
            .issues
            .iter()
            .any(|it| it.comments.iter().any(|it| it.1.contains("Failure")))
    };
    board.wait_for(&worker, || open() == 0 || has_failed());
    let tickets = board.linear.workspace().issues.len();
    for number in 1..=tickets {
        let Issue { statuses, comments, .. } = board.linear.issue(number);
        assert_eq!(
            (statuses, comments.len()),
            (vec!["Todo", "In Progress", "Done"], 1),
            "{comments:?}"
        );
        assert!(is_pushed(&board, number), "ENG-{number}");
        assert_eq!(
            board.git(board.task(&format!("wi-demo-ENG-{number}")), &["status", "--short"]),
            ""
        );
    }
    wait_until("no claim is left", || {
        board.sh(&board.state, "ls tickets | grep -c json || :") == "0"
    });
    println!("{kills} kills, {tickets} tickets, {} runs", board.stand_in_runs().len());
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
