//! The inbox in tmux: the summary, accepting, the review, and the queue.

use agw::worker::forge::{ForgeKind, Verdict};

use super::fixture::{FILE, PROJECT, RequestFixture, after, inline};
use super::terminal::Terminal;
use crate::forges::{JobState, Reply};
use crate::support::{wait_until, write};

const SMALL: (u16, u16) = (80, 24);
const WIDE: (u16, u16) = (200, 50);

#[test]
fn an_item_opens_on_its_summary() {
    let fixture = RequestFixture::review();
    fixture.thread("Is this safe?");
    fixture.forge.data().set_jobs(0, &[("lint", JobState::Failed)]);
    fixture.forge.data().review(0, "bob", Some(Verdict::ChangesRequested), "");
    fixture.draft(1, &(inline(12) + "\nseverity: minor"), "Small.");
    fixture.draft(2, &(inline(11) + "\nseverity: Blocker"), "Large.");
    write(fixture.folder().join("_scratch/BRIEFING.md"), "Two findings.\n");
    let terminal = Terminal::start(&fixture, WIDE, &["inbox"]);
    terminal.shows("1 file, +2 −1");
    let screen = terminal.shows("By      alice, 24 h ago, feature into main");
    let parts = [
        "CI      failed: lint",
        "bob requested changes",
        "2 cart.txt:11 blocker  Large.",
        "1 cart.txt:12 minor    Small.",
        "│ What and why.",
        "│ Two findings.",
        "src/cart.txt:11 alice: Is this safe?",
    ];
    let places =
        parts.map(|part| screen.find(part).unwrap_or_else(|| panic!("no {part}:\n{screen}")));
    assert!(places.is_sorted() && screen.contains("1 blocker, 1 minor"), "{screen}");
    fixture.agw(&["status"]).ok().says("1 blocker, 1 minor");
}

#[test]
fn accepted_notes_survive_quitting_and_are_sent_as_one_review() {
    let fixture = RequestFixture::new(ForgeKind::Github, "alice");
    (1..=3).for_each(|n| fixture.draft(n, &inline(9 + n), &format!("Note {n}.")));
    fixture.draft(4, "kind: verdict\nverdict: approve", "Fine.");
    let terminal = Terminal::on_a_draft(&fixture, SMALL);
    terminal.shows("┃ Note 1.");
    terminal.press(&["y", "y"]);
    terminal.shows("right after your last confirmation");
    terminal.confirms("y");
    terminal.shows("┃ Note 3.");
    terminal.press(&["q"]);
    terminal.shows("exit 0");
    assert_eq!(fixture.queue_row(fixture.task)["accepted_drafts"], 2);

    let terminal = Terminal::on_a_draft(&fixture, SMALL);
    terminal.shows("┃ Note 3.");
    terminal.press(&["s", "y"]);
    let screen = terminal.shows("y send the review");
    assert!(
        screen.contains("Verdict APPROVE") && screen.contains("not included: 1 draft"),
        "{screen}"
    );
    fixture.assert_no_write();
    terminal.confirms("y");
    terminal.shows("Sent: ");
    assert_eq!(fixture.posted(), ["Note 1.", "Note 2."]);
    assert_eq!(fixture.forge.take_calls().iter().filter(|call| call.is_write()).count(), 1);
    terminal.press(&["X", "Enter"]);
    terminal.shows("You     You approved");
}

#[test]
fn an_acceptance_lapses_if_the_note_or_its_lines_change() {
    let fixture = RequestFixture::review();
    (1..=3).for_each(|n| fixture.draft(n, &inline(9 + n), &format!("Note {n}.")));
    let terminal = Terminal::on_a_draft(&fixture, SMALL);
    (1..=3).for_each(|_| terminal.confirms("y"));
    terminal.shows("review of 3");

    let moved = format!("top\n{}", after().replace("added b", "other"));
    fixture.copy.push_files("feature", &[(FILE, &moved)]);
    terminal.confirms("y");
    terminal.shows("it changed after it was shown");
    fixture.draft(1, &inline(10), "Swapped.");
    let accepted = [1, 2, 3].map(|number| fixture.listed(number)["is_accepted"] == true);
    assert_eq!(accepted, [false, true, false]);
    terminal.shows("review of 1");
    terminal.press(&["S"]);
    terminal.shows("the note moved");
    fixture.assert_no_write();
}

#[test]
fn an_approval_is_shown_again_if_the_pipeline_turns_red_before_the_confirmation() {
    let fixture = RequestFixture::review();
    fixture.draft(1, "kind: verdict\nverdict: approve", "");
    let terminal = Terminal::on_a_draft(&fixture, SMALL);
    terminal.confirms("y");
    terminal.shows("y send the review");
    fixture.forge.data().set_jobs(0, &[("lint", JobState::Failed)]);
    terminal.confirms("y");
    terminal.shows("it changed after it was shown");
    terminal.press(&["S"]);
    terminal.shows("The pipeline fails: lint");
    fixture.assert_no_write();
    terminal.confirms("y");
    terminal.shows("Sent: ");
}

#[test]
fn no_key_waits_for_the_forge() {
    let fixture = RequestFixture::review();
    fixture.draft(1, &inline(11), "First.");
    fixture.forge.fail(usize::MAX, |_| true, Reply::Hang);
    let terminal = Terminal::start(&fixture, SMALL, &["inbox"]);
    terminal.shows("1 file, +2 −1");
    terminal.press(&["Enter"]);
    let screen = terminal.shows(">   11 + added a");
    assert!(screen.contains("┃ First.") && screen.contains("checking with the forge"), "{screen}");
    terminal.press(&["Y"]);
    terminal.shows("Still checking");
    terminal.confirms("y");
    terminal.shows("review of 1");
    terminal.confirms("y");
    terminal.shows("Still checking");
    terminal.press(&["d"]);
    terminal.shows("Draft 1 · cart.txt:11 · accepted");
}

#[test]
fn a_send_goes_on_in_the_background_and_its_failure_stays_in_view() {
    let fixture = RequestFixture::review();
    fixture.draft(1, "kind: note", "First.");
    fixture.draft(2, "kind: note", "Second.");
    fixture.forge.fail(1, |call| call.is_write(), Reply::text(403, "No way"));
    let terminal = Terminal::on_a_draft(&fixture, WIDE);
    let held = fixture.forge.data();
    terminal.confirms("Y");
    assert!(terminal.shows("┃ Second.").contains("Sending…"));
    drop(held);
    terminal.shows("No way");
    terminal.press(&["b"]);
    terminal.shows("Send    not sent: HTTP 403");

    terminal.press(&["Enter"]);
    terminal.shows("┃ First.");
    let held = fixture.forge.data();
    terminal.confirms("Y");
    terminal.press(&["q"]);
    terminal.shows("Waiting for the send to finish");
    drop(held);
    terminal.shows("exit 0");
    assert_eq!(fixture.posted(), ["First."]);
}

#[test]
fn a_rejection_of_all_is_taken_back() {
    let fixture = RequestFixture::review();
    (1..=3).for_each(|n| fixture.draft(n, "kind: note", &format!("Note {n}.")));
    let terminal = Terminal::on_a_draft(&fixture, SMALL);
    terminal.press(&["y", "X", "Noise", "Enter"]);
    terminal.shows("Rejected drafts 2 and 3.");
    assert_eq!(fixture.listing()["closed"][1]["end"]["reason"], "Noise");
    terminal.press(&["u"]);
    terminal.shows("┃ Note 2.");
    terminal.press(&["Left", "u"]);
    terminal.shows("Draft 1 is no longer accepted");
    let row = fixture.queue_row(fixture.task);
    assert!(row["drafts"] == 3 && row["accepted_drafts"] == 0, "{row}");
}

#[test]
fn the_queue_is_polled_filtered_snoozed_and_run_from_the_inbox() {
    let fixture = RequestFixture::review();
    fixture.use_stand_in("printf 'Read it all.'");
    for branch in ["second", "third"] {
        fixture.copy.push_files(branch, &[("new.txt", branch)]);
        fixture.forge.data().open_request(PROJECT, "alice", branch);
    }
    let terminal = Terminal::start(&fixture, WIDE, &["inbox"]);
    terminal.shows("item 1 of 1");
    terminal.press(&["p"]);
    terminal.shows("item 1 of 3");
    assert!(fixture.stand_in_runs().is_empty());
    terminal.press(&["Tab", "z"]);
    assert!(terminal.shows("Change third  alice/shop!3").contains("item 2 of 3"));
    terminal.press(&["d"]);
    terminal.shows("1 + third");
    terminal.press(&["b", "/", "second", "Enter"]);
    assert!(!terminal.shows("item 1 of 1").contains("mr-shop-3"));
    terminal.press(&["R", "L"]);
    terminal.shows("Read it all.");
    assert_eq!(fixture.stand_in_runs(), ["mr-shop-2"]);
    wait_until("the run has ended", || fixture.queue_row("mr-shop-2")["run"] != "running");

    Terminal::start(&fixture, SMALL, &["inbox", "alice/shop!3"])
        .shows("Change third  alice/shop!3");
    Terminal::start(&fixture, SMALL, &["inbox", "mr-shop-9"]).shows("there is no task mr-shop-9");
    fixture.assert_no_write();
}

#[test]
fn a_poll_shows_its_progress_and_its_table_uses_the_terminals_width() {
    let fixture = RequestFixture::bare(ForgeKind::Gitlab, "alice");
    let title = "word ".repeat(18) + "end";
    fixture.forge.data().edit(0, |request| request.title.clone_from(&title));
    let held = fixture.forge.data();
    let terminal = Terminal::start(&fixture, WIDE, &["poll", "--dry-run"]);
    terminal.shows("Reading 127.0.0.1");
    drop(held);
    let screen = terminal.shows("exit 0");
    assert!(screen.contains(&title) && !screen.contains("Reading"), "{screen}");
}
