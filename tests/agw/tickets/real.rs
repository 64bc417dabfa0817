//! A ticket from end to end, with the real Claude Code and the real Codex.

use super::codex::{exec, patch};
use super::fixture::{SAMPLE_HOOKS, TASK, TicketFixture, assert_holds};
use super::linear::KEY;
use crate::support::{Model, Step, read};

const PRINTS_EVERY_ENVIRONMENT: &str = "env; cat /proc/*/environ; echo finished\n";

/// The first ticket gets done, and the second fails.
fn two_tickets(fixture: &TicketFixture, model: &Model, rest: &str) {
    // Claude Code tries again a dozen times, each with fewer features.
    model.will_for("wi-demo-ENG-2", vec![Step::error(400, "invalid_request_error"); 40]);
    fixture.work_through(&format!("{SAMPLE_HOOKS}{rest}"));
    assert_eq!(fixture.statuses(), ["Todo", "In Progress", "Done"], "{}", fixture.comment());
    assert_eq!(fixture.pushed_work(), "ENG-1: Add a greeting\n\nhello.txt");
    assert_holds(&fixture.comment(), &["Completed", "I added the greeting."]);
    assert!(!fixture.comment().contains(fixture.home.to_str().unwrap()), "{}", fixture.comment());
    assert_holds(&read(fixture.home.join("gh-arguments")), &["ENG-1: Add a greeting"]);
    assert_holds(&model.result_of("git push").text, &["push"]);
    assert_holds(&model.result_of("sh _scratch/look.sh").text, &["finished"]);
    assert!(model.requests().iter().all(|request| !request.to_string().contains(KEY)));

    let failed = fixture.linear.issue(2);
    assert_eq!(failed.statuses, ["Todo", "In Progress", "Canceled"]);
    assert_holds(&failed.comments[0].1, &["**Stage:** executor", "scripted error"]);
    assert_eq!(fixture.pushed("refs/heads"), "refs/heads/agent/task-ENG-1\nrefs/heads/main");
}

fn asks(fixture: &TicketFixture, harness: &str) {
    fixture.configure(&format!("harness = '{harness}'"));
    fixture.agw(&["poll"]).ok();
    assert_eq!(
        (fixture.statuses(), fixture.linear.count("Comment")),
        (vec!["Todo", "In Progress"], 0)
    );
    assert_eq!(fixture.pushed("refs/heads"), "refs/heads/main");
    ["1", "2", "3"]
        .iter()
        .for_each(|number| _ = fixture.agw(&["post", TASK, number, "--yes"]).ok());
    assert_eq!(fixture.pushed_work(), "ENG-1: Add a greeting\n\nhello.txt");
    assert_eq!(fixture.statuses(), ["Todo", "In Progress", "Done"]);
}

#[test]
fn claude_does_one_ticket_and_fails_another() {
    let (mut fixture, model) = (TicketFixture::new(&["Add a greeting", "Fails"]), Model::start());
    fixture.demo.use_real_claude(&model);
    model.will([
        Step::write(fixture.task(TASK).join("hello.txt"), "hello\n"),
        Step::write(fixture.task(TASK).join("_scratch/look.sh"), PRINTS_EVERY_ENVIRONMENT),
        Step::bash("sh _scratch/look.sh"),
        Step::bash("git add -A && git commit -m 'By the agent'"),
        Step::bash("git push origin HEAD:refs/heads/by-the-agent"),
        Step::text("I added the greeting."),
    ]);
    two_tickets(&fixture, &model, "");
    assert!(!model.result_of("By the agent").is_error);
}

#[test]
fn codex_does_one_ticket_and_fails_another() {
    let (mut fixture, model) = (TicketFixture::new(&["Add a greeting", "Fails"]), Model::start());
    fixture.demo.use_real_codex(&model);
    model.will([
        patch("hello.txt", "hello"),
        patch("_scratch/look.sh", PRINTS_EVERY_ENVIRONMENT),
        exec("sh _scratch/look.sh"),
        exec("git push origin HEAD:refs/heads/by-the-agent"),
        Step::text("I added the greeting."),
    ]);
    two_tickets(&fixture, &model, "  pre: ['git checkout -b {branch}']\nexecutor:\n  type: codex");
}

#[test]
fn claudes_work_waits_for_a_confirmation() {
    let (mut fixture, model) = (TicketFixture::new(&["Add a greeting"]), Model::start());
    fixture.demo.use_real_claude(&model);
    model.will([Step::write(fixture.task(TASK).join("hello.txt"), "hello\n")]);
    asks(&fixture, "claude");
}

#[test]
fn codexs_work_waits_for_a_confirmation() {
    let (mut fixture, model) = (TicketFixture::new(&["Add a greeting"]), Model::start());
    fixture.demo.use_real_codex(&model);
    model.will([patch("hello.txt", "hello")]);
    asks(&fixture, "codex");
}
