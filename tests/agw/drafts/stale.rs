//! What happens between a draft and its confirmation.

use agw::worker::forge::TopicState;

use super::fixture::{FILE, RequestFixture, after, before, inline};
use super::terminal::Terminal;
use crate::forges::OWNER;

#[test]
fn a_hash_binds_the_confirmation_to_what_was_shown() {
    let fixture = RequestFixture::review();
    fixture.draft(1, "kind: note", "Shown.");
    let post = |hash: &str| fixture.agw(&["post", fixture.task, "1", "--yes", "--hash", hash]);
    let shown = fixture.listed(1)["hash"].as_str().unwrap().to_owned();
    fixture.agw(&["drafts", fixture.task]).says(&shown);
    fixture.draft(1, "kind: note", "Edited.");
    post(&shown).exits(1).says("changed after it was shown");
    post("").exits(1);
    fixture.assert_no_write();
    post(fixture.listed(1)["hash"].as_str().unwrap()).ok();
    assert_eq!(fixture.posted(), ["Edited."]);
}

#[test]
fn an_edit_during_the_prompt_is_asked_about_again() {
    let fixture = RequestFixture::review();
    fixture.draft(1, "kind: note", "Shown.");
    let terminal = Terminal::start(&fixture, (80, 50), &["post", fixture.task, "1"]);
    terminal.shows("Send it?");
    fixture.draft(1, "kind: note", "Edited.");
    terminal.press(&["y", "Enter"]);
    terminal.shows("┃ Edited.\n\nSend it?");
    fixture.assert_no_write();
    terminal.press(&["y", "Enter"]);
    terminal.shows("Sent: ");
    assert_eq!(fixture.posted(), ["Edited."]);
}

#[test]
fn after_a_force_push_a_line_that_survives_is_followed_and_another_is_stale() {
    for fixture in RequestFixture::on_both("alice") {
        fixture.draft(1, &inline(11), "On a.");
        fixture.draft(2, &inline(12), "On b.");
        fixture.draft(3, "kind: verdict\nverdict: approve", "");
        let shown = fixture.listed(1)["hash"].as_str().unwrap().to_owned();
        fixture.copy.git(&["reset", "-q", "--hard", "main"]);
        let moved = format!("new top\n{}", after().replace("added b", "added B"));
        fixture.copy.push_files("feature", &[(FILE, &moved)]);

        fixture.agw(&["post", fixture.task, "1", "--yes", "--hash", &shown]).exits(1);
        fixture.post(2).exits(1).says("stale");
        fixture.post(3).exits(1).says("stale");
        fixture.assert_no_write();
        // The folder moves on, and the drafts still mean the lines that they were written for.
        fixture.set_up();
        assert_eq!(fixture.listed(2)["state"], "stale");
        fixture.post(1).ok().says(&format!("the note moved from {FILE}:11 to {FILE}:12"));
        assert_eq!(fixture.request().threads[0].place.as_ref().unwrap().new_line, Some(12));
    }
}

#[test]
fn a_note_follows_a_renamed_file_and_a_verdict_a_pure_rebase() {
    for fixture in RequestFixture::on_both("alice") {
        fixture.draft(1, "kind: verdict\nverdict: approve", "");
        fixture.draft(2, &inline(11), "On a.");
        fixture.listing();
        fixture.copy.rebase("feature");
        fixture.post(1).ok().says("with the same changes");
        fixture.copy.git(&["mv", FILE, "basket.txt"]);
        fixture.copy.push_files("feature", &[("other.txt", "x\n")]);
        fixture.post(2).ok().says("to basket.txt:11");
    }
}

#[test]
fn lines_that_move_during_a_rebase_are_a_change() {
    let fixture = RequestFixture::review();
    fixture.draft(1, "kind: verdict\nverdict: approve", "");
    fixture.listing();
    let top = |text: String| format!("top\n{text}");
    fixture.copy.git(&["switch", "-q", "main"]);
    fixture.copy.push_files("main", &[(FILE, &top(before()))]);
    fixture.copy.git(&["switch", "-qC", "feature"]);
    fixture.copy.push_files("feature", &[(FILE, &top(after()))]);
    assert_eq!(fixture.listed(1)["state"], "ready");
    let added = "added a\nadded b\n";
    let moved = after().replace(added, "").replace("line 14\n", &format!("line 14\n{added}"));
    fixture.copy.push_files("feature", &[(FILE, &top(moved))]);
    assert_eq!(fixture.listed(1)["state"], "stale");
}

#[test]
fn a_new_reply_blocks_until_the_draft_is_revised_and_a_resolved_thread_retires_it() {
    for fixture in RequestFixture::on_both(OWNER) {
        let ((first, id), (second, other)) = (fixture.thread("Why?"), fixture.thread("And this?"));
        fixture.draft(1, &format!("kind: reply\nthread: {id}"), "Because.");
        fixture.draft(2, &format!("kind: reply\nthread: {other}"), "Likewise.");
        fixture.listing();
        fixture.forge.data().reply(0, first, "alice", "Never mind, but what of x?");
        fixture.forge.data().thread(0, second).is_resolved = true;
        fixture.post(1).exits(1).says("alice replied after").says("what of x?");
        fixture.post(1).exits(1);
        fixture.post(2).exits(1).says("the thread is resolved");
        fixture.assert_no_write();
        assert_eq!(fixture.listing()["closed"][0]["end"]["as"], "retired");
        fixture.draft(1, &format!("kind: reply\nthread: {id}"), "x is fine.");
        fixture.post(1).ok();
    }
}

#[test]
fn a_closed_request_blocks_and_a_merged_one_retires() {
    for fixture in RequestFixture::on_both("alice") {
        fixture.draft(1, "kind: note", "Late.");
        fixture.forge.data().topics[0].state = TopicState::Closed;
        fixture.post(1).exits(1).says("is closed");
        fixture.forge.data().topics[0].state = TopicState::Merged;
        fixture.post(1).exits(1).says("was merged");
        fixture.assert_no_write();
        assert!(
            fixture.sh(fixture.folder(), "cat _scratch/history/*retired.md").ends_with("Late.")
        );
    }
}

#[test]
fn a_forge_that_cannot_be_asked_holds_the_draft() {
    let fixture = RequestFixture::review();
    fixture.draft(1, &inline(11), "Hm.");
    fixture.forge.data().tokens.clear();
    fixture.post(1).exits(1).says("FORGE_TOKEN").says("+ added a");
    assert_eq!(fixture.listed(1)["state"], "unchecked");
}
