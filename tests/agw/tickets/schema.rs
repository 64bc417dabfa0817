//! Every call to Linear, executed against its published schema.

use std::process::Command;

use agw::worker::forge::Token;
use agw::worker::ticket::linear::Linear;

use super::board::{ADDS_A_FILE, Board, assert_holds};
use super::linear::{KEY, PROJECT};
use crate::support::{Running, read, wait_until};

#[test]
#[ignore = "it needs a server that has Linear's schema; .ci/checks/linear runs it"]
fn every_call_fits_linears_schema() {
    let mut board = Board::new(&[]);
    let log = board.root.join("linear.jsonl");
    let mut python = Command::new("python3");
    python.arg("-B").arg(std::env::var_os("AGW_LINEAR_MOCK").unwrap()).arg(&log);
    let server = Running::start(&board, python.args(["A ticket"; 101]));
    wait_until("the server names its port", || server.said().ends_with('\n'));
    let url = format!("http://127.0.0.1:{}/graphql", server.said().trim());
    let linear = Linear::at(&url, Token::new(KEY).unwrap());
    assert_eq!(linear.ready(PROJECT, "todo").unwrap().len(), 101);

    board.demo.set("AGW_LINEAR_URL", &url);
    board.use_stand_in(&format!("[ ! -e ~/once ]; touch ~/once; {ADDS_A_FILE}"));
    board.configure("approval = 'auto'\nstatuses.failed = 'Canceled'\n[queue]\nruns_per_poll = 2");
    board.agw(&["poll"]).exits(1);
    let calls = read(&log);
    assert_holds(&calls, &["Worker Completed", "\"Done\"", "Worker Failure", "\"Canceled\""]);
    assert!(linear.comment("issue-1", "no-such-comment").unwrap().is_none());
    assert_eq!(read(&log).lines().count(), 6, "{calls}");
}
