//! A ticket from end to end, with the real Claude Code and the real Codex.

use super::board::{Board, SAMPLE_HOOKS, TASK, assert_holds};
use super::codex::{exec, patch};
use super::linear::KEY;
use crate::support::{Model, Step, read};

const PRINTS_EVERY_ENVIRONMENT: &str = "env; cat /proc/*/environ; echo finished\n";

/// The first ticket gets done, and the second fails.
fn two_tickets(board: &Board, model: &Model, rest: &str) {
    // Claude Code tries again a dozen times, each with fewer features.
    model.will_for("wi-demo-ENG-2", vec![Step::error(400, "invalid_request_error"); 40]);
    board.work_through(&format!("{SAMPLE_HOOKS}{rest}"));
    assert_eq!(board.statuses(), ["Todo", "In Progress", "Done"], "{}", board.comment());
    assert_eq!(board.pushed_work(), "ENG-1: Add a greeting\n\nhello.txt");
    assert_holds(&board.comment(), &["Completed", "I added the greeting."]);
    assert!(!board.comment().contains(board.home.to_str().unwrap()), "{}", board.comment());
    assert_holds(&read(board.home.join("gh-arguments")), &["ENG-1: Add a greeting"]);
    assert_holds(&model.result_of("git push").text, &["push"]);
    assert_holds(&model.result_of("sh _scratch/look.sh").text, &["finished"]);
    assert!(model.requests().iter().all(|request| !request.to_string().contains(KEY)));

    let failed = board.linear.issue(2);
    assert_eq!(failed.statuses, ["Todo", "In Progress", "Canceled"]);
    assert_holds(&failed.comments[0].1, &["**Stage:** executor", "scripted error"]);
    assert_eq!(board.pushed("refs/heads"), "refs/heads/agent/task-ENG-1\nrefs/heads/main");
}

fn asks(board: &Board, harness: &str) {
    board.configure(&format!("harness = '{harness}'"));
    board.agw(&["poll"]).ok();
    assert_eq!((board.statuses(), board.linear.count("Comment")), (vec!["Todo", "In Progress"], 0));
    assert_eq!(board.pushed("refs/heads"), "refs/heads/main");
    ["1", "2", "3"].iter().for_each(|number| _ = board.agw(&["post", TASK, number, "--yes"]).ok());
    assert_eq!(board.pushed_work(), "ENG-1: Add a greeting\n\nhello.txt");
    assert_eq!(board.statuses(), ["Todo", "In Progress", "Done"]);
}

#[test]
fn claude_does_one_ticket_and_fails_another() {
    let (mut board, model) = (Board::new(&["Add a greeting", "Fails"]), Model::start());
    board.demo.use_real_claude(&model);
    model.will([
        Step::write(board.task(TASK).join("hello.txt"), "hello\n"),
        Step::write(board.task(TASK).join("_scratch/look.sh"), PRINTS_EVERY_ENVIRONMENT),
        Step::bash("sh _scratch/look.sh"),
        Step::bash("git add -A && git commit -m 'By the agent'"),
        Step::bash("git push origin HEAD:refs/heads/by-the-agent"),
        Step::text("I added the greeting."),
    ]);
    two_tickets(&board, &model, "");
    assert!(!model.result_of("By the agent").is_error);
}

#[test]
fn codex_does_one_ticket_and_fails_another() {
    let (mut board, model) = (Board::new(&["Add a greeting", "Fails"]), Model::start());
    board.demo.use_real_codex(&model);
    model.will([
        patch("hello.txt", "hello"),
        patch("_scratch/look.sh", PRINTS_EVERY_ENVIRONMENT),
        exec("sh _scratch/look.sh"),
        exec("git push origin HEAD:refs/heads/by-the-agent"),
        Step::text("I added the greeting."),
    ]);
    two_tickets(&board, &model, "  pre: ['git checkout -b {branch}']\nexecutor:\n  type: codex");
}

#[test]
fn claudes_work_waits_for_a_yes() {
    let (mut board, model) = (Board::new(&["Add a greeting"]), Model::start());
    board.demo.use_real_claude(&model);
    model.will([Step::write(board.task(TASK).join("hello.txt"), "hello\n")]);
    asks(&board, "claude");
}

#[test]
fn codexs_work_waits_for_a_yes() {
    let (mut board, model) = (Board::new(&["Add a greeting"]), Model::start());
    board.demo.use_real_codex(&model);
    model.will([patch("hello.txt", "hello")]);
    asks(&board, "codex");
}
