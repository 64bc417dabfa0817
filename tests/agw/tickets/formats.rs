//! What earlier releases stored about tickets still opens.

use super::board::{Board, TASK, assert_holds};
use crate::support::write;

const REPORT: &str = "5b0e7c1e-6f0b-4c57-9d53-0c4f1f6f2a10";

fn claimed() -> Board {
    let board = Board::new(&["Add a login page"]);
    board.linear.change(1, |issue| issue.statuses.push("In Progress"));
    board
}

#[test]
fn a_stored_claim_is_reported_without_a_new_run() {
    let board = claimed();
    write(board.state.join("tickets/ENG-1.json"), include_str!("../../formats/claim-v1.json"));
    board.work_through("");
    let comment = (REPORT.into(), "## Agent Worker Completed\n\nFrom the sample.".into());
    assert_eq!((board.linear.issue(1).comments, board.statuses()[2]), (vec![comment], "Done"));
    assert!(board.stand_in_runs().is_empty());
}

#[test]
fn a_lease_whose_holder_died_after_its_comment_gets_no_second_one() {
    let board = claimed();
    board.linear.change(1, |issue| issue.comments.push((REPORT.into(), "The first".into())));
    let message = include_str!("../../formats/lease-v1.txt");
    let commit = board.git(&board.origin, &["commit-tree", "-m", message, "main^{tree}"]);
    board.git(&board.origin, &["update-ref", "refs/agw/claims/ENG-1", &commit]);
    board.work_through("  lease_seconds: 12");
    assert_eq!((&*board.comment(), board.statuses()[2]), ("The first", "Canceled"));
    assert_eq!((board.pushed("refs/agw"), board.stand_in_runs().len()), (String::new(), 0));
}

#[test]
fn a_stored_ticket_is_told_to_a_run_that_the_owner_starts() {
    let board = claimed();
    board.agw(&["setup", TASK]).ok();
    let path = board.state.join("tasks").join(TASK).join("ticket.json");
    write(path, include_str!("../../formats/ticket-v1.json"));
    board.agw(&[TASK]).ok();
    assert_holds(&board.stand_in_prompt(), &["Add a login page", "With a password field."]);
}
