//! The inbox in tmux: what changes behind the owner's back, and what they must not miss.

use agw::common::lock::Lock;
use agw::worker::forge::TopicState;

use super::fixture::{FILE, PROJECT, RequestFixture, after, inline};
use super::inbox::send_at_once;
use super::inbox_diff::on_the_diff;
use super::terminal::Terminal;
use crate::forges::{JobState, Reply};
use crate::support::{wait_until, write};

const WIDE: (u16, u16) = (200, 50);
const CHANGED: &str = "It changed while it was shown";

#[test]
fn a_new_objection_in_the_diff_stops_the_next_confirmation() {
    let fixture = RequestFixture::review();
    fixture.draft(1, "kind: verdict\nverdict: approve", "Fine.");
    let terminal = on_the_diff(&fixture, WIDE);
    terminal.press(&["}"]);
    terminal.shows("y accept");
    fixture.forge.data().set_jobs(0, &[("lint", JobState::Failed)]);
    terminal.press(&["p"]);
    terminal.shows("┆ The pipeline fails: lint");
    terminal.press(&["y"]);
    terminal.shows(CHANGED);
    assert_eq!(fixture.listed(1)["is_accepted"], false);
    terminal.confirms("y");
    terminal.shows("Accepted draft 1");
}

#[test]
fn a_check_that_adds_nothing_drops_no_key() {
    let fixture = RequestFixture::review();
    fixture.draft(1, "kind: note", "Plain.");
    let held = fixture.forge.data();
    let terminal = Terminal::start(&fixture, WIDE, &["inbox"]);
    terminal.shows("Plain.");
    terminal.press(&["Enter"]);
    terminal.shows("checking with the forge");
    drop(held);
    terminal.shows("As      owner");
    terminal.press(&["y"]);
    terminal.shows("Accepted draft 1");
}

#[test]
fn a_head_that_was_swapped_in_is_named_at_the_verdict_and_in_the_review() {
    let fixture = RequestFixture::review();
    let terminal = on_the_diff(&fixture, (80, 24));
    terminal.shows("+ added a");
    let old = fixture.remote(&["rev-parse", "feature"]);
    let new = fixture.copy.push_files("feature", &[("later.txt", "later\n")]);
    terminal.press(&["c"]);
    terminal.shows("The diff now shows");
    for (keys, place) in [
        (&["j", "V"][..], "a approve"),
        (&["a"], "Approve (the comment"),
        (&["Enter"], "y send the review"),
    ] {
        terminal.press(keys);
        let screen = terminal.shows(place);
        for part in [format!("has changed from {old:.7}"), format!("to {new:.7}")] {
            assert!(screen.contains(&part), "no {part:?} on:\n{screen}");
        }
    }
}

#[test]
fn a_send_from_the_diff_first_shows_the_destination_and_the_account() {
    for key in ["Y", "y"] {
        let fixture = RequestFixture::review();
        if key == "y" {
            send_at_once(&fixture);
        }
        fixture.draft(1, &inline(11), "Why?");
        let terminal = on_the_diff(&fixture, WIDE);
        terminal.press(&["}", key]);
        let screen = terminal.shows("Check the destination");
        assert!(screen.contains("/alice/shop!1 src/cart.txt:11"), "{screen}");
        assert!(screen.contains("As      owner"), "{screen}");
        fixture.assert_no_write();
        terminal.confirms(key);
        terminal.shows("Sent: ");
        assert_eq!(fixture.posted(), ["Why?"]);
    }
}

#[test]
fn nothing_is_written_that_the_next_check_would_retire() {
    let fixture = RequestFixture::review();
    let (id, _) = fixture.thread("Settled.");
    fixture.forge.data().thread(0, id).is_resolved = true;
    let terminal = on_the_diff(&fixture, WIDE);
    for key in ["w", "x"] {
        terminal.press(&["}", "?"]);
        terminal.shows("any-other-key");
        terminal.press(&["j", "z", key]);
        let screen = terminal.shows("This thread is resolved");
        assert!(!screen.contains("Your reply") && !screen.contains("w reply"), "{screen}");
    }
    assert_eq!(fixture.listing()["drafts"], serde_json::json!([]));

    fixture.forge.data().edit(0, |request| request.state = TopicState::Merged);
    let terminal = on_the_diff(&fixture, WIDE);
    terminal.press(&["b", "w"]);
    terminal.shows("This is merged");
}

#[test]
fn each_send_that_is_still_failed_is_reported_on_exit() {
    let fixture = RequestFixture::review();
    (1..=4).for_each(|n| fixture.draft(n, "kind: note", &format!("Note {n}.")));
    let terminal = Terminal::on_a_draft(&fixture, WIDE);
    for cause in ["Refusal one", "Refusal two", "Refusal three"] {
        fixture.forge.fail(1, |call| call.is_write(), Reply::text(403, cause));
        terminal.confirms("Y");
        terminal.shows(cause);
    }
    terminal.confirms("Y");
    terminal.shows("Sent: ");
    terminal.press(&["b", "Enter", "n", "Enter"]);
    terminal.shows("Rejected draft 1");
    terminal.press(&["q"]);
    let screen = terminal.shows("exit 1");
    for part in ["2 sends failed", "mr-shop-1: not sent", "Refusal two", "Refusal three"] {
        assert!(screen.contains(part), "no {part:?} on:\n{screen}");
    }
    assert!(!screen.contains("Refusal one"), "{screen}");
}

#[test]
fn what_a_check_ahead_did_waits_on_its_item() {
    let fixture = RequestFixture::review();
    fixture.draft(1, &inline(12), "On b.");
    let terminal = Terminal::on_a_draft(&fixture, WIDE);
    terminal.confirms("y");
    terminal.shows("Accepted draft 1");
    drop(terminal);
    fixture.copy.push_files("second", &[("new.txt", "new\n")]);
    fixture.forge.data().open_request(PROJECT, "alice", "second");
    fixture.agw(&["setup", "mr-shop-2"]).ok();
    write(
        fixture.sandbox.task("mr-shop-2").join("_scratch/drafts/01-a.md"),
        "---\nkind: note\n---\nOther.\n",
    );
    fixture.copy.push_files("feature", &[(FILE, &after().replace("added b", "other"))]);

    let terminal = Terminal::start(&fixture, WIDE, &["inbox", "mr-shop-2"]);
    assert!(!terminal.shows("Draft 1 is no longer accepted").contains("News "));
    terminal.press(&["Tab"]);
    terminal.shows("News    Draft 1 is no longer accepted");
    // A check starts only for an item on which the owner has stopped.
    fixture.forge.take_calls();
    terminal.press(&["c"]);
    wait_until("it is checked", || !fixture.forge.take_calls().is_empty());
    terminal.press(&["Tab"]);
    assert!(!terminal.shows("Other.").contains("no longer accepted"));
}

#[test]
fn no_key_acts_on_the_draft_that_took_the_place_of_another() {
    for (key, prompt) in [
        ("n", "Why reject draft 2 (cart.txt:11)?"),
        ("r", "What should change in draft 2 (cart.txt:11)?"),
        ("e", "the editor failed"),
        ("u", "There is nothing to undo"),
    ] {
        let mut fixture = RequestFixture::review();
        fixture.owner.sandbox.set("EDITOR", "false");
        let (id, thread) = fixture.thread("Why?");
        fixture.draft(1, &format!("kind: reply\nthread: {thread}"), "Because.");
        fixture.draft(2, &inline(11), "Next.");
        let terminal = on_the_diff(&fixture, WIDE);
        terminal.press(&["}", "}"]);
        terminal.shows("▶       ┏ Draft 1");
        fixture.forge.data().thread(0, id).is_resolved = true;
        terminal.press(&["c"]);
        terminal.shows("Draft 1 is retired");
        terminal.shows("▶       ┏ Draft 2");
        terminal.press(&[key]);
        assert!(!terminal.shows(CHANGED).contains(prompt));
        terminal.press(&[key]);
        terminal.shows(prompt);
    }
}

#[test]
fn a_rejection_does_not_wait_for_another_process_to_send() {
    let fixture = RequestFixture::review();
    fixture.draft(1, "kind: note", "First.");
    let terminal = Terminal::on_a_draft(&fixture, WIDE);
    terminal.press(&["n", "Too picky"]);
    terminal.shows("Too picky");
    let path = fixture.state.join("tasks").join(fixture.task).join("send.lock");
    let lock = Lock::acquire(&path).unwrap();
    terminal.press(&["Enter"]);
    terminal.shows("This item is being sent");
    drop(lock);
    terminal.press(&["Enter"]);
    terminal.shows("Rejected draft 1");
    assert_eq!(fixture.listing()["closed"][0]["end"]["reason"], "Too picky");
}
