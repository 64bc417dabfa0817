//! `agw-run --config agent-worker.yaml`.

use rustix::process::Signal;

use super::board::{ADDS_A_FILE, BRANCH, Board, LINGERS, SAMPLE_HOOKS, TASK, assert_holds};
use super::linear::{Fault, KEY};
use crate::support::{read, write};

#[test]
fn the_sample_hooks_publish_a_ticket_even_if_the_agent_commits() {
    let title = r#"Don't run $(touch ~/ran) or "`touch ~/ran`""#;
    let board = Board::new(&[title]);
    board.linear.change(1, |issue| issue.description = Some("Two\nlines".into()));
    board.use_stand_in(&format!("{ADDS_A_FILE}; git add -A; git commit -qm 'By the agent'"));
    let tip = board.push_main(&[("newer.txt", "")]);
    let ran = board.work_through(&format!("{SAMPLE_HOOKS}log:\n  file: ./logs/worker.log"));

    assert_eq!(board.statuses(), ["Todo", "In Progress", "Done"]);
    assert_eq!(board.pushed_work(), format!("ENG-1: {title}\n\n{TASK}.txt"));
    assert_eq!(board.git(&board.origin, &["rev-parse", &format!("{BRANCH}^")]), tip);
    assert_holds(&read(board.home.join("gh-arguments")), &[&format!("--title\nENG-1: {title}\n")]);
    assert!(!board.home.join("ran").exists());
    assert_holds(
        &board.stand_in_prompt(),
        &[&format!("> Linear ticket: {title}"), "> Two\n> lines"],
    );
    assert_holds(&board.comment(), &["## Agent Worker Completed", "I added a file."]);
    assert_eq!(read(board.home.join("logs/worker.log")), ran.stdout);
    ran.says("ENG-1: | I added a file.");
}

#[test]
fn tickets_run_by_priority_past_the_usual_caps_and_a_blocked_one_waits() {
    let board = Board::new(&["None", "Low", "Urgent, but blocked", "High"]);
    board.config("[queue]\nruns_per_five_hours = 1\nruns_per_day.ticket = 1");
    [0, 4, 1, 2]
        .into_iter()
        .zip(1..)
        .for_each(|(it, n)| board.linear.change(n, |issue| issue.priority = it));
    board.linear.change(3, |issue| issue.blocked_by = vec![2]);
    board.work_through("");
    assert_eq!(board.stand_in_runs(), [4, 2, 3, 1].map(|n| format!("wi-demo-ENG-{n}")));
}

#[test]
fn a_failure_names_its_stage_hides_secrets_and_keeps_the_work() {
    let leak = "echo \"key $LINEAR_API_KEY and $DEPLOY_TOKEN\"; exit 3";
    for (stage, agent, rest, says) in [
        (
            "pre-hook",
            "true",
            format!("hooks:\n  pre:\n    - echo a >work.txt; {leak}"),
            "key [masked] and [masked]",
        ),
        ("executor", "echo a >work.txt; echo 'It broke.'; exit 1", String::new(), "It broke."),
        ("executor", LINGERS, "executor:\n  timeout_seconds: 3".into(), "timed out after 3s"),
        (
            "post-hook",
            "echo a >work.txt",
            format!("hooks:\n  post:\n    - {leak}\n    - touch ~/ran"),
            "exit status: 3",
        ),
        (
            "post-hook",
            "echo a >work.txt",
            "hooks:\n  post: [sleep 600]\n  timeout_seconds: 1".into(),
            "within 1s",
        ),
    ] {
        let mut board = Board::new(&["Fails"]);
        board.demo.set("DEPLOY_TOKEN", "correct-horse-battery");
        board.use_stand_in(agent);
        let said = board.work_through(&rest).stdout + &board.comment();
        assert_eq!(board.statuses(), ["Todo", "In Progress", "Canceled"]);
        assert_holds(
            &board.comment(),
            &["## Agent Worker Failure", &format!("**Stage:** {stage}"), says],
        );
        assert!(!said.contains(KEY) && !said.contains("correct-horse"), "{said}");
        assert!(board.task(TASK).join("work.txt").exists() && !board.home.join("ran").exists());
    }
}

#[test]
fn a_retry_repeats_the_whole_pipeline_and_is_told_what_failed() {
    let board = Board::new(&["Flaky"]);
    board
        .use_stand_in("echo agent >>~/steps; cat _scratch/context/last-attempt.md >~/told || true");
    let post = "echo post >>~/steps; echo 'Two tests failed'; test $(wc -l <~/steps) -gt 6";
    let hooks = format!("hooks:\n  pre: [echo pre >>~/steps]\n  post:\n    - {post}\n");
    board.work_through(&format!("{hooks}executor:\n  retries: 3"));
    assert_eq!(read(board.home.join("steps")), "pre\nagent\npost\n".repeat(3));
    assert_holds(&read(board.home.join("told")), &["post-hook", "\nTwo tests failed"]);
    assert_eq!(board.statuses(), ["Todo", "In Progress", "Done"]);
    assert_holds(&board.comment(), &["Completed"]);
}

#[test]
fn one_signal_lets_the_ticket_finish_and_takes_no_other() {
    let board = Board::new(&["First", "Second"]);
    board.use_stand_in(LINGERS);
    let worker = board.start_worker("");
    board.wait_for_agent(&worker);
    worker.signal(Signal::INT);
    board.wait_for(&worker, || worker.said().contains("Finishing"));
    write(board.home.join("go"), "");
    worker.wait().ok();
    assert_eq!(board.statuses(), ["Todo", "In Progress", "Done"]);
    assert_eq!(board.linear.issue(2).statuses, ["Todo"]);
}

#[test]
fn a_second_signal_ends_the_run_and_releases_the_claim() {
    let board = Board::new(&["First"]);
    board.use_stand_in(LINGERS);
    let worker = board.start_worker("  lease_seconds: 600");
    board.wait_for_agent(&worker);
    assert_eq!(board.pushed("refs/agw"), "refs/agw/claims/ENG-1");
    worker.signal(Signal::TERM);
    board.wait_for(&worker, || worker.said().contains("Finishing"));
    worker.signal(Signal::TERM);
    worker.wait().ok();
    assert_eq!(board.statuses(), ["Todo", "In Progress", "Todo"]);
    assert_eq!((board.pushed("refs/agw"), board.linear.count("Comment")), (String::new(), 0));

    board.use_stand_in("true");
    board.work_through(SAMPLE_HOOKS);
    assert_eq!(board.pushed_work(), "ENG-1: First\n\nwork.txt");
}

#[test]
fn cancelling_the_ticket_stops_its_run() {
    let board = Board::new(&["First"]);
    board.use_stand_in(LINGERS);
    let worker = board.start_worker(SAMPLE_HOOKS);
    board.wait_for_agent(&worker);
    board.linear.change(1, |issue| issue.statuses.push("Canceled"));
    board.wait_for(&worker, || worker.said().contains("since the ticket was moved to Canceled"));
    assert_eq!(board.statuses(), ["Todo", "In Progress", "Canceled"]);
    assert_eq!(
        (board.pushed("refs/heads/agent"), board.linear.count("Comment")),
        (String::new(), 0)
    );
    assert!(board.task(TASK).join("work.txt").exists());
}

#[test]
fn linears_bad_moments_cost_no_second_run_and_no_second_comment() {
    let board = Board::new(&["First"]);
    let limit = Fault::RateLimited(1);
    board.linear.workspace().faults = vec![
        ("Ready", limit),
        ("Move", limit),
        ("Move", Fault::AnswerLost),
        ("Comment", Fault::Down),
        ("Comment", Fault::AnswerLost),
        ("FindComment", Fault::Down),
    ];
    board.work_through("");
    assert_eq!(board.statuses(), ["Todo", "In Progress", "Done"]);
    assert_holds(&board.comment(), &["I added a file."]);
    assert_eq!(board.stand_in_runs(), [TASK]);
}

#[test]
fn an_agent_that_is_logged_out_fails_no_ticket() {
    let board = Board::new(&["First", "Second"]);
    board.use_stand_in("exit 41");
    let worker = board.start_worker("");
    board.wait_for(&worker, || worker.said().contains("No ticket starts for now"));
    drop(worker);
    assert_eq!(board.statuses(), ["Todo", "In Progress", "Todo"]);
    board.use_stand_in(ADDS_A_FILE);
    board.work_through("");
    assert_eq!(board.linear.issue(2).statuses, ["Todo", "In Progress", "Done"]);
}

#[test]
fn a_setting_that_cannot_work_ends_the_worker_before_any_claim() {
    let mut board = Board::new(&["First"]);
    let file = board.worker_file("");
    let (right, run) =
        (read(&file), |board: &Board| board.agw(&["--config", "agent-worker.yaml"]).exits(1));
    for (from, to, says) in [
        ("In Progress", "In Progres", "did you mean \"In Progress\"?"),
        ("project-1", "project-2", "Linear has no project project-2"),
        ("workspace/demo", "elsewhere", "there is no folder"),
        ("repo:", "executor:\n  type: gemini\nrepo:", "claude or codex"),
    ] {
        write(&file, &right.replace(from, to));
        run(&board).says(says);
    }
    write(&file, &right);
    board.demo.set("LINEAR_API_KEY", "another-key");
    run(&board).says("LINEAR_API_KEY");
    board.demo.env.remove("LINEAR_API_KEY");
    run(&board).says("LINEAR_API_KEY");
    assert_eq!(board.statuses(), ["Todo"]);
}

#[test]
fn a_claim_that_linear_refused_is_not_taken_up_over_a_colleague() {
    for operation in ["Ticket", "Move"] {
        let board = Board::new(&["First"]);
        board.configure("lease = '5m'");
        board.linear.workspace().faults = vec![(operation, Fault::RateLimited(1800))];
        board.agw(&["poll"]).says("rate limit");
        assert_eq!(board.pushed("refs/agw"), "");
        board.linear.change(1, |issue| issue.statuses.push("In Progress"));
        std::fs::remove_file(board.state.join("state.json")).unwrap();
        board.agw(&["poll"]).ok();
        assert!(board.stand_in_runs().is_empty());
    }
}

#[test]
fn status_shows_a_workers_tickets_only_while_it_polls() {
    let board = Board::new(&["Blocked", "Blocker"]);
    board.linear.change(1, |issue| issue.blocked_by = vec![2]);
    board.linear.change(2, |issue| issue.statuses.push("Backlog"));
    let worker = board.start_worker("");
    board.wait_for(&worker, || board.agw(&["status"]).stdout.contains("blocked by ENG-2"));
    worker.signal(Signal::TERM);
    worker.wait().ok();
    board.agw(&["status"]).ok().says("0 items, not polled yet");
}
