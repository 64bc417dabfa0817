//! `agw-run demo`.

use std::io::{Read, Write};
use std::path::PathBuf;

use super::terminal::Terminal;
use crate::support::{Ran, Sandbox, wait_until, write};

const REFUSED: &str = "This is only a sample";

fn start(sandbox: &Sandbox) -> Terminal<'_> {
    let terminal = Terminal::start(sandbox, (100, 60), &["demo"]);
    assert!(terminal.shows("CI      passed").contains("SAMPLE"));
    terminal
}

fn folder(sandbox: &Sandbox) -> Option<PathBuf> {
    let mut entries =
        std::fs::read_dir(&sandbox.env["TMPDIR"]).unwrap().map(|it| it.unwrap().path());
    entries.find(|path| path.to_string_lossy().contains("agw-sample-"))
}

#[test]
fn the_demo_sends_nothing_and_neither_needs_nor_changes_the_users_files() {
    let mut sandbox = Sandbox::new();
    sandbox.config("not [toml");
    let git = "[commit]\ngpgsign = true\n[core]\nautocrlf = true\n[protocol]\nallow = never\n";
    write(sandbox.home.join(".gitconfig"), git);
    sandbox.set("http_proxy", "http://127.0.0.1:1");
    let listing = || sandbox.sh(&sandbox.home, "find . -printf '%p %T@\\n' | sort");
    let before = listing();

    let terminal = start(&sandbox);
    terminal.shows("7 to decide");
    terminal.shows("[reproduced]");
    let remote = folder(&sandbox).unwrap().join("remote");
    let refs = sandbox.git(&remote, &["show-ref"]);
    for (key, does) in [("R", "runs an agent"), ("o", "browser"), ("a", "session")] {
        terminal.press(&[key]);
        assert!(terminal.shows(does).contains(REFUSED));
    }
    terminal.press(&["Enter", "r"]);
    terminal.shows("asks the agent for a rewrite");
    terminal.confirms("Y");
    terminal.shows("this key sends the draft");
    terminal.confirms("y");
    terminal.shows("✓1");
    terminal.press(&["S"]);
    let screen = terminal.shows("y send the review");
    terminal.confirms("y");
    terminal.shows("this key sends the review");
    terminal.press(&["K"]);
    terminal.shows("alice commented");
    terminal.press(&["Enter"]);
    terminal.shows("+ATTEMPTS = 3");
    terminal.confirms("y");
    terminal.shows("this key sends the draft");
    assert_eq!(sandbox.git(&remote, &["show-ref"]), refs);

    // Its forge would refuse a write, too.
    let address = regex::Regex::new(r"127\.0\.0\.1:\d+").unwrap().find(&screen).unwrap().as_str();
    let (mut forge, mut answer) = (std::net::TcpStream::connect(address).unwrap(), String::new());
    write!(forge, "POST /api/v1/repos/sample/shop/pulls/12/reviews HTTP/1.0\r\n\r\n").unwrap();
    forge.read_to_string(&mut answer).unwrap();
    assert!(answer.contains(" 403 "), "{answer}");

    terminal.press(&["q"]);
    assert!(terminal.shows("exit 0").contains("nothing was sent or kept"));
    assert_eq!((folder(&sandbox), listing()), (None, before));
}

#[test]
fn the_samples_proof_gives_the_results_that_it_shows() {
    let mut sandbox = Sandbox::new();
    let odd = sandbox.root.join("a = b");
    std::fs::create_dir(&odd).unwrap();
    sandbox.set("TMPDIR", odd);
    let terminal = start(&sandbox);
    terminal.press(&["Enter"]);
    let screen = terminal.shows("total: -1705");
    let task = folder(&sandbox).unwrap().join("workspace/_worktrees/mr-shop-12");
    let run = |at: PathBuf| {
        Ran::of(sandbox.command("bash").arg(task.join("_scratch/proofs/01.sh")).current_dir(at))
    };
    run(task.clone()).exits(1).says("total: -1705");
    run(task.join("../../shop")).exits(125);
    assert!(screen.contains("exit 1") && screen.contains("exit 125"), "{screen}");
}

#[test]
fn sigterm_and_a_closed_terminal_leave_no_sample_behind() {
    let sandbox = Sandbox::new();
    sandbox.agw(&["demo"]).exits(1).says("needs a terminal");
    let terminal = start(&sandbox);
    let shell = terminal.tmux(&["display-message", "-p", "#{pane_pid}"]);
    sandbox.sh("/", &format!("pkill -TERM -P {}", shell.trim()));
    terminal.shows("exit 0");
    let is_full_screen = terminal.tmux(&["display-message", "-p", "#{alternate_on}"]);
    assert_eq!((is_full_screen.trim(), folder(&sandbox)), ("0", None));

    let terminal = start(&sandbox);
    assert!(folder(&sandbox).is_some());
    drop(terminal);
    wait_until("the sample is removed", || folder(&sandbox).is_none());
}
