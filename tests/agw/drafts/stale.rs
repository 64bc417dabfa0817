//! What happens between a draft and its yes.

use agw::worker::forge::TopicState;

use super::scene::{FILE, Scene, after, before, inline};
use super::terminal::Terminal;
use crate::forges::OWNER;

#[test]
fn a_hash_holds_the_yes_to_what_was_shown() {
    let scene = Scene::review();
    scene.draft(1, "kind: note", "Shown.");
    let post = |hash: &str| scene.agw(&["post", scene.task, "1", "--yes", "--hash", hash]);
    let shown = scene.listed(1)["hash"].as_str().unwrap().to_owned();
    scene.agw(&["drafts", scene.task]).says(&shown);
    scene.draft(1, "kind: note", "Edited.");
    post(&shown).exits(1).says("changed after it was shown");
    post("").exits(1);
    scene.assert_no_write();
    post(scene.listed(1)["hash"].as_str().unwrap()).ok();
    assert_eq!(scene.posted(), ["Edited."]);
}

#[test]
fn an_edit_while_the_question_stands_is_asked_about_again() {
    let scene = Scene::review();
    scene.draft(1, "kind: note", "Shown.");
    let terminal = Terminal::start(&scene, (80, 50), &["post", scene.task, "1"]);
    terminal.shows("Send it?");
    scene.draft(1, "kind: note", "Edited.");
    terminal.press(&["y", "Enter"]);
    terminal.shows("┃ Edited.\n\nSend it?");
    scene.assert_no_write();
    terminal.press(&["y", "Enter"]);
    terminal.shows("Sent: ");
    assert_eq!(scene.posted(), ["Edited."]);
}

#[test]
fn after_a_force_push_a_line_that_survives_is_followed_and_another_is_stale() {
    for scene in Scene::on_both("alice") {
        scene.draft(1, &inline(11), "On a.");
        scene.draft(2, &inline(12), "On b.");
        scene.draft(3, "kind: verdict\nverdict: approve", "");
        let shown = scene.listed(1)["hash"].as_str().unwrap().to_owned();
        scene.copy.git(&["reset", "-q", "--hard", "main"]);
        let moved = format!("new top\n{}", after().replace("added b", "added B"));
        scene.copy.push_files("feature", &[(FILE, &moved)]);

        scene.agw(&["post", scene.task, "1", "--yes", "--hash", &shown]).exits(1);
        scene.post(2).exits(1).says("stale");
        scene.post(3).exits(1).says("stale");
        scene.assert_no_write();
        // The folder moves on, and the drafts still mean the lines that they were written for.
        scene.set_up();
        assert_eq!(scene.listed(2)["state"], "stale");
        scene.post(1).ok().says(&format!("re-anchored from {FILE}:11 to {FILE}:12"));
        assert_eq!(scene.request().threads[0].place.as_ref().unwrap().new_line, Some(12));
    }
}

#[test]
fn a_note_follows_a_renamed_file_and_a_verdict_a_pure_rebase() {
    for scene in Scene::on_both("alice") {
        scene.draft(1, "kind: verdict\nverdict: approve", "");
        scene.draft(2, &inline(11), "On a.");
        scene.listing();
        scene.copy.rebase("feature");
        scene.post(1).ok().says("with the same changes");
        scene.copy.git(&["mv", FILE, "basket.txt"]);
        scene.copy.push_files("feature", &[("other.txt", "x\n")]);
        scene.post(2).ok().says("to basket.txt:11");
    }
}

#[test]
fn lines_that_move_during_a_rebase_are_a_change() {
    let scene = Scene::review();
    scene.draft(1, "kind: verdict\nverdict: approve", "");
    scene.listing();
    let top = |text: String| format!("top\n{text}");
    scene.copy.git(&["switch", "-q", "main"]);
    scene.copy.push_files("main", &[(FILE, &top(before()))]);
    scene.copy.git(&["switch", "-qC", "feature"]);
    scene.copy.push_files("feature", &[(FILE, &top(after()))]);
    assert_eq!(scene.listed(1)["state"], "ready");
    let added = "added a\nadded b\n";
    let moved = after().replace(added, "").replace("line 14\n", &format!("line 14\n{added}"));
    scene.copy.push_files("feature", &[(FILE, &top(moved))]);
    assert_eq!(scene.listed(1)["state"], "stale");
}

#[test]
fn a_new_reply_blocks_until_the_draft_is_revised_and_a_resolved_thread_retires_it() {
    for scene in Scene::on_both(OWNER) {
        let ((first, id), (second, other)) = (scene.thread("Why?"), scene.thread("And this?"));
        scene.draft(1, &format!("kind: reply\nthread: {id}"), "Because.");
        scene.draft(2, &format!("kind: reply\nthread: {other}"), "Likewise.");
        scene.listing();
        scene.forge.world().reply(0, first, "alice", "Never mind, but what of x?");
        scene.forge.world().thread(0, second).is_resolved = true;
        scene.post(1).exits(1).says("alice replied after").says("what of x?");
        scene.post(1).exits(1);
        scene.post(2).exits(1).says("the thread is resolved");
        scene.assert_no_write();
        assert_eq!(scene.listing()["closed"][0]["end"]["as"], "retired");
        scene.draft(1, &format!("kind: reply\nthread: {id}"), "x is fine.");
        scene.post(1).ok();
    }
}

#[test]
fn a_closed_request_blocks_and_a_merged_one_retires() {
    for scene in Scene::on_both("alice") {
        scene.draft(1, "kind: note", "Late.");
        scene.forge.world().topics[0].state = TopicState::Closed;
        scene.post(1).exits(1).says("is closed");
        scene.forge.world().topics[0].state = TopicState::Merged;
        scene.post(1).exits(1).says("was merged");
        scene.assert_no_write();
        assert!(scene.sh(scene.folder(), "cat _scratch/history/*retired.md").ends_with("Late."));
    }
}

#[test]
fn a_forge_that_cannot_be_asked_holds_the_draft() {
    let scene = Scene::review();
    scene.draft(1, &inline(11), "Hm.");
    scene.forge.world().tokens.clear();
    scene.post(1).exits(1).says("FORGE_TOKEN").says("+ added a");
    assert_eq!(scene.listed(1)["state"], "unchecked");
}
