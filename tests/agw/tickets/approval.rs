//! Ticket sources in `config.toml`, and who says yes.

use serde_json::json;

use super::board::{ADDS_A_FILE, BRANCH, Board, TASK, assert_holds, source};
use crate::forges::Gitea;
use crate::support::{read, write};

/// A board whose clone comes from a real Gitea.
fn with_gitea(rest: &str) -> (Board, Gitea, String) {
    let (mut board, gitea) = (Board::new(&["Add a file"]), Gitea::start());
    gitea.create_repo("tickets");
    let project = "alice/tickets".to_owned();
    std::fs::remove_dir_all(&board.clone).unwrap();
    board.git(&board.workspace, &["clone", "-q", &gitea.push_url("owner", &project), "demo"]);
    board.demo.set("FORGE_TOKEN", gitea.token("owner"));
    board.config(&(source(rest) + &gitea.config("FORGE_TOKEN")));
    (board, gitea, project)
}

fn send(board: &Board, number: &str) -> crate::support::Ran {
    board.agw(&["post", TASK, number, "--yes"])
}

#[test]
fn by_default_only_the_claim_leaves_before_a_yes() {
    let (board, gitea, project) = with_gitea("hooks.post = ['echo {id} >>~/hooked']");
    let remote = || board.git(&board.clone, &["ls-remote", "origin"]);
    let before = remote();
    board.agw(&["poll"]).ok().says("5 drafts").says("Decide on its drafts  Add a file");
    assert_eq!(board.queue_row(TASK)["id"], "linear/project-1/todo/issue-1");
    board.agw(&["poll"]).ok();
    assert_eq!(board.statuses(), ["Todo", "In Progress"]);
    assert_eq!((remote(), board.linear.count("Comment")), (before, 0));
    assert!(!board.home.join("hooked").exists());

    send(&board, "1").ok().says("echo {id} >>~/hooked").says("outside the sandbox");
    send(&board, "1").ok().says("Already");
    assert_eq!(read(board.home.join("hooked")), "ENG-1\n");
    send(&board, "3").exits(1).says("send the push first");
    ["2", "3", "4", "4", "5"].iter().for_each(|number| _ = send(&board, number).ok());
    let request = gitea.get(&format!("/repos/{project}/pulls/1"));
    assert_eq!(
        (&request["title"], &request["head"]["ref"]),
        (&json!("ENG-1: Add a file"), &json!(BRANCH))
    );
    assert_holds(&board.comment(), &["I added a file."]);
    assert_eq!(board.statuses(), ["Todo", "In Progress", "Done"]);

    // The request is the ticket's task, and no second one.
    let status = board.agw(&["poll"]).ok().stdout;
    assert!(status.contains(TASK) && !status.contains("mr-demo"), "{status}");
    assert_eq!(board.stand_in_runs(), [TASK]);
}

#[test]
fn a_request_that_could_not_be_opened_is_opened_when_the_ticket_is_ready_again() {
    let (board, gitea, project) = with_gitea("approval = 'auto'");
    let allow_requests = |allowed: bool| {
        let setting = json!({"has_pull_requests": allowed});
        gitea.call("alice", "PATCH", &format!("/repos/{project}"), setting);
    };
    allow_requests(false);
    board.agw(&["poll"]).exits(1);
    allow_requests(true);
    board.use_stand_in("true");
    board.linear.change(1, |issue| issue.statuses.push("Todo"));
    board.agw(&["poll"]).ok();
    assert_eq!(board.statuses().last(), Some(&"Done"));
    assert_eq!(gitea.get(&format!("/repos/{project}/pulls/1"))["head"]["ref"], BRANCH);
}

#[test]
fn auto_sends_its_own_four_and_nothing_else_that_the_agent_drafted() {
    let (board, gitea, project) = with_gitea("approval = 'auto'\nhooks.post = ['touch ~/hooked']");
    let drafts = r"cd _scratch/drafts
        printf -- '---\nkind: open-mr\ntitle: By the agent\n---\nWhy.\n' >01-request.md
        printf -- '---\nkind: ticket-comment\n---\nUnasked.\n' >02-more.md
        printf -- '---\nkind: ticket-status\nstatus: Backlog\n---\n' >03-ticket-status.md";
    board.use_stand_in(&format!("{ADDS_A_FILE}\n{drafts}"));
    board.agw(&["poll"]).ok();
    assert_eq!(board.statuses(), ["Todo", "In Progress", "Done"]);
    assert_eq!(gitea.get(&format!("/repos/{project}/pulls/1"))["title"], "By the agent");
    assert_holds(&board.comment(), &["Completed", "/pulls/1"]);
    assert!(board.home.join("hooked").exists());
    board.agw(&["drafts", TASK]).ok().says("Unasked.");
}

#[test]
fn a_failure_cancels_nothing_and_a_new_go_replaces_its_report() {
    let board = Board::new(&["Unclear"]);
    board.configure("");
    board.use_stand_in("echo 'I cannot tell what is wanted.'");
    board.agw(&["poll"]).exits(1);
    let shown = board.agw(&["drafts", TASK]).says("changed nothing").says("cannot tell").stdout;
    assert!(!shown.contains("move the ticket"), "{shown}");

    board.linear.change(1, |issue| issue.statuses.push("Todo"));
    board.use_stand_in(ADDS_A_FILE);
    board.agw(&["poll"]).ok().says("3 drafts");
    send(&board, "3").ok().says("The push, draft 2, has not been sent");
    assert_holds(&board.comment(), &["Completed"]);

    board.linear.change(1, |issue| issue.statuses.push("Canceled"));
    send(&board, "4").exits(1).says("ENG-1 is Canceled already");
    board.agw(&["clean"]).ok().says(&format!("Removed {TASK}"));
}

#[test]
fn a_push_that_is_refused_is_no_success() {
    let board = Board::new(&["First"]);
    board.configure("approval = 'auto'");
    crate::support::write_script(board.origin.join("hooks/pre-receive"), "#!/bin/sh\nexit 1\n");
    board.agw(&["poll"]).exits(1);
    assert_eq!(board.statuses(), ["Todo", "In Progress"]);
    assert_holds(&board.comment(), &["**Stage:** publish", "declined"]);
}

#[test]
fn a_yes_to_the_post_hooks_is_for_the_code_that_was_shown() {
    let board = Board::new(&["First"]);
    board.configure("hooks.post = ['touch ~/hooked']");
    board.agw(&["poll"]).ok();
    let listed = board.agw(&["drafts", TASK, "--json"]).ok().stdout;
    let hash =
        regex::Regex::new(r#""hash":\s*"(\w+)""#).unwrap().captures(&listed).unwrap()[1].to_owned();
    write(board.task(TASK).join("README.md"), "changed since");
    board
        .agw(&["post", TASK, "1", "--yes", "--hash", &hash])
        .exits(1)
        .says("changed after it was shown");
    assert!(!board.home.join("hooked").exists());
}

#[test]
fn a_dry_run_claims_nothing_and_says_why_a_ticket_waits() {
    let board = Board::new(&["First", "Second"]);
    board.linear.change(2, |issue| issue.blocked_by = vec![1]);
    board.configure("lease = '5m'");
    board.agw(&["poll", "--dry-run"]).ok().says("a ticket run is due").says("blocked by ENG-1");
    assert_eq!((board.statuses(), board.pushed("refs/agw")), (vec!["Todo"], String::new()));
}

#[test]
fn a_closed_tickets_task_is_archived_and_an_open_ones_stays() {
    let board = Board::new(&["First", "Second"]);
    board.configure("[queue]\nclean_after = '0s'");
    board.agw(&["poll"]).ok();
    board.linear.change(1, |issue| issue.statuses.push("Done"));
    board.agw(&["poll"]).ok().says(&format!("Removed {TASK}"));
    assert!(!board.task(TASK).exists() && board.task("wi-demo-ENG-2").exists());
}

#[test]
fn a_ticket_takes_the_eleven_calls_that_the_manual_says() {
    let board = Board::new(&["First"]);
    board.configure("approval = 'auto'\ninterval = '1h'");
    board.agw(&["poll"]).ok();
    let calls = board.linear.workspace().calls.clone();
    assert_eq!((&calls[..2], calls[2..].len()), (&["Project".into(), "Ready".into()][..], 11));
}

#[test]
fn a_status_is_found_in_any_letter_case_and_with_pasted_spaces_and_accents() {
    let board = Board::new(&["First"]);
    board.configure("statuses = { ready = 'TODO ', in_progress = 'in\u{a0}progress' }");
    board.agw(&["poll"]).ok();
    board.linear.change(1, |issue| issue.statuses.push("Todo"));
    board.configure("statuses.in_progress = 'PRU\u{308}FUNG'");
    board.agw(&["poll"]).ok();
    assert_eq!(board.statuses(), ["Todo", "In Progress", "Todo", "Pr\u{fc}fung"]);
}

#[test]
fn retries_end_with_the_daily_budget_and_the_ticket_is_ready_again() {
    let board = Board::new(&["First"]);
    board.configure("approval = 'auto'\nretries = 3\n[queue]\ndaily_budget_usd = 0.5");
    board.use_stand_in(r#"echo "$ARGS" | grep -o 'budget-usd=[0-9.]*' >>~/budgets; exit 1"#);
    board.agw(&["poll"]).ok().says("the daily budget ran out");
    board.agw(&["poll"]).ok().says("daily budget ($0.50) is spent");
    assert_eq!(read(board.home.join("budgets")), "budget-usd=0.5\nbudget-usd=0.25\n");
    assert_eq!(board.statuses(), ["Todo", "In Progress", "Todo"]);
    assert_eq!(board.linear.count("Comment"), 0);
}

#[test]
fn a_ticket_that_cannot_be_set_up_uses_no_cap() {
    let board = Board::new(&["First"]);
    let cap = "[queue]\nruns_per_day.ticket = 1";
    board.configure(&format!("target = 'nonesuch'\n{cap}"));
    board.agw(&["poll"]).exits(1).says("could not start");
    board.configure(cap);
    board.agw(&["resume"]).ok();
    board.agw(&["poll"]).ok();
    assert_eq!(board.stand_in_runs(), [TASK]);
}

#[test]
fn a_claimed_ticket_that_cannot_go_on_holds_up_no_other() {
    let board = Board::new(&["First", "Second"]);
    board.configure("");
    board.use_stand_in(super::board::LINGERS);
    let poll = board.start(&["poll"]);
    board.wait_for_agent(&poll);
    poll.signal(rustix::process::Signal::KILL);
    poll.wait();
    crate::support::wait_until("the agent is gone", || board.queue_row(TASK)["run"] != "running");
    board.agw(&["setup", TASK]).ok();
    board.git(board.task(TASK), &["switch", "-q", "--detach"]);
    board.use_stand_in(ADDS_A_FILE);
    board.agw(&["poll"]).says("is not on its branch");
    assert_eq!(board.stand_in_runs(), [TASK, "wi-demo-ENG-2"]);
}

#[test]
fn auto_leaves_it_all_to_an_owner_who_signs_commits() {
    let board = Board::new(&["First"]);
    board.configure("approval = 'auto'");
    board.git(&board.clone, &["config", "commit.gpgSign", "true"]);
    board.agw(&["poll"]).ok().says("not signed yet").says("3 drafts");
    assert_eq!((board.statuses(), board.linear.count("Comment")), (vec!["Todo", "In Progress"], 0));
    assert_eq!(board.pushed("refs/heads/agent"), "");
}

#[test]
fn a_ticket_that_the_owner_stops_is_theirs() {
    let board = Board::new(&["First"]);
    board.configure("approval = 'auto'");
    board.use_stand_in(super::board::LINGERS);
    let poll = board.start(&["poll"]);
    board.wait_for_agent(&poll);
    board.agw(&["stop", TASK]).ok();
    poll.wait().says("is yours");
    board.agw(&["poll"]).ok();
    assert_eq!((board.statuses(), board.stand_in_runs().len()), (vec!["Todo", "In Progress"], 1));
}
