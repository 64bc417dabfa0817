//! Several drafts as one review, from a shell.

use agw::worker::forge::{ForgeKind, Verdict};
use serde_json::json;

use super::fixture::{FILE, Owner, PROJECT, RequestFixture, after, inline, push_feature};
use super::gitea::on_lines;
use crate::forges::{Call, Gitea, OWNER, Reply};
use crate::support::{Ran, wait_until};

const ALL: [&str; 7] = ["1", "2", "3", "4", "5", "6", "7"];
const APPROVE: &str = "kind: verdict\nverdict: approve";

impl Owner {
    pub fn post_all(&self, numbers: &[&str]) -> Ran {
        self.agw(&[&["post", self.task], numbers, &["--yes"]].concat())
    }

    pub fn draft_six_notes_and_a_verdict(&self) {
        (1..=5).for_each(|n| self.draft(n, &inline(8 + n), &format!("Note {n}.")));
        self.draft(6, "kind: note", "In general.");
        self.draft(7, "kind: verdict\nverdict: request-changes", "See the notes.");
    }
}

fn is_publishing(call: &Call) -> bool {
    call.path.ends_with("/bulk_publish") || call.path.ends_with("/reviews")
}

#[test]
fn gitea_shows_one_review_and_sends_one_mail() {
    let gitea = Gitea::start();
    push_feature(&gitea.create_repo("shop"));
    gitea.open_request(PROJECT, "alice", "feature");
    let owner =
        Owner::new(&gitea.config("FORGE_TOKEN"), gitea.token(OWNER), &gitea.clone_url(PROJECT));
    owner.set_up();
    owner.draft_six_notes_and_a_verdict();
    let reviews = format!("/repos/{PROJECT}/pulls/1/reviews");

    let before = gitea.access_log().len();
    owner.post_all(&ALL).ok().says("Sent: http");
    let requests = || gitea.access_log().split_off(before);
    wait_until("it is logged", || {
        requests().iter().any(|it| it.ends_with("/reviews") && it.starts_with("POST"))
    });
    assert!(requests().len() <= 12, "{:#?}", requests());

    owner.post_all(&ALL).ok().says("Draft 7 is already posted");
    let mut given = gitea.get(&reviews).as_array().unwrap().clone();
    given.retain(|review| review["state"] != "REQUEST_REVIEW");
    let [review] = &given[..] else { panic!("not one review: {given:#?}") };
    assert_eq!(
        (&review["state"], &review["comments_count"]),
        (&json!("REQUEST_CHANGES"), &json!(5))
    );
    let summary = agw::worker::forge::marker::without_markers(review["body"].as_str().unwrap());
    assert_eq!(summary, "In general.\n\nSee the notes.");

    // Mail is sent in order, so any more for the review would come before this one.
    gitea.post(OWNER, &format!("/repos/{PROJECT}/issues/1/comments"), json!({"body": "Last."}));
    wait_until("it is mailed", || gitea.mail_to("alice").iter().any(|it| it.contains("Last.")));
    let mut mails = gitea.mail_to("alice");
    mails.retain(|mail| !mail.contains("Last."));
    let [mail] = &mails[..] else { panic!("not one mail: {mails:#?}") };
    assert!(mail.contains("Note 1.") && mail.contains("Note 5."), "{mail}");

    let private = json!({"path": FILE, "new_position": 11, "body": "Private so far"});
    gitea.post(
        OWNER,
        &reviews,
        json!({"event": "PENDING", "body": "Notes", "comments": [private]}),
    );
    owner.draft(8, &inline(21), "More.");
    owner.draft(9, "kind: note", "And more.");
    owner.post_all(&["8", "9"]).exits(1).says("pending review");
    assert_eq!(on_lines(&gitea, 1).len(), 5);
}

#[test]
fn one_call_publishes_it_on_gitlab_and_github() {
    for fixture in RequestFixture::on_both("alice") {
        fixture.draft_six_notes_and_a_verdict();
        fixture.forge.take_calls();
        fixture.post_all(&ALL).ok().says("Verdict REQUEST CHANGES").says("Sent: ");
        let (calls, request) = (fixture.forge.take_calls(), fixture.request());
        assert_eq!(calls.iter().filter(|call| is_publishing(call)).count(), 1);
        let lines = request.threads.iter().filter_map(|it| it.place.as_ref()?.new_line);
        assert_eq!(Vec::from_iter(lines), [9, 10, 11, 12, 13]);
        let [review] = &request.reviews[..] else { panic!("not one review") };
        assert_eq!(review.verdict, Some(Verdict::ChangesRequested));
        if fixture.forge.kind == ForgeKind::Github {
            assert_eq!(calls.len(), 3, "{calls:#?}");
            assert!(review.note.body.starts_with("In general."));
        } else {
            assert_eq!(fixture.posted()[5..], ["In general.", "See the notes."]);
        }
        assert_eq!(fixture.queue_row(fixture.task)["action"], "You requested changes");
        fixture.post_all(&ALL).ok().says("already posted");
        fixture.assert_no_write();
    }
}

#[test]
fn a_reply_and_its_resolve_go_with_the_notes() {
    for fixture in RequestFixture::on_both("alice") {
        let (_, thread) = fixture.thread("Why?");
        fixture.draft(1, &format!("kind: resolve\nthread: {thread}"), "");
        fixture.draft(2, &format!("kind: reply\nthread: {thread}"), "Because.");
        fixture.draft(3, &inline(21), "One.");
        fixture.draft(4, &inline(22), "Two.");
        fixture.post_all(&["1", "3"]).exits(1).says("draft 2 replies to this thread");
        fixture.assert_no_write();
        fixture.post_all(&["1", "2", "3", "4"]).ok().says("resolve (sent on its own)");
        assert_eq!(fixture.posted(), ["Because.", "One.", "Two."]);
        assert!(fixture.request().threads[0].is_resolved);
    }
}

#[test]
fn nothing_is_sent_unless_all_of_it_can() {
    let fixture = RequestFixture::review();
    fixture.draft(1, &inline(11), "One.");
    fixture.draft(2, &inline(12), "Two.");
    fixture.draft(3, APPROVE, "");
    fixture.draft(4, "kind: verdict\nverdict: request-changes", "No.");
    fixture.draft(5, "kind: retry\njob: test", "");
    fixture.post_all(&["1", "3", "4"]).exits(1).says("one verdict");
    let hash = |number| fixture.listed(number)["hash"].as_str().unwrap().to_owned();
    fixture.draft(6, "kind: push", "");
    fixture.post_all(&["1", "6"]).exits(1).says("cannot be part of a review");
    let hashes = format!("{},{}", hash(1), hash(2));
    fixture.draft(2, &inline(12), "Swapped.");
    fixture.post_all(&["1", "2", "--hash", &hashes]).exits(1).says("changed after it was shown");
    fixture.agw(&["post", fixture.task, "1", "2"]).exits(1).says("no answer to the prompt");
    fixture.copy.push_files("feature", &[(FILE, &after().replace("added b", "other"))]);
    fixture.post_all(&["1", "2"]).exits(1).says("nothing was sent: draft 2");
    fixture.assert_no_write();
}

#[test]
fn a_note_begun_in_gitlabs_browser_stays_private() {
    let fixture = RequestFixture::review();
    fixture.draft(1, &inline(11), "One.");
    fixture.draft(2, &inline(12), "Two.");
    let private = || json!({"id": 5, "note": "Private so far"});
    fixture.forge.data().topics[0].draft_notes.push(private());
    fixture.post_all(&["1", "2"]).exits(1).says("pending review");
    fixture.assert_no_write();

    fixture.forge.data().topics[0].draft_notes.clear();
    fixture.forge.route(move |data, call| {
        let is_last = call.body["note"].as_str().is_some_and(|it| it.starts_with("Two."));
        data.topics[0].draft_notes.extend(is_last.then(private));
        None
    });
    fixture.post_all(&["1", "2"]).exits(1).says("changed during the send");
    assert!(fixture.posted().is_empty());
    assert_eq!(fixture.request().draft_notes, [private()]);
}

#[test]
fn after_a_partial_failure_on_gitlab_the_next_confirmation_sends_only_the_rest() {
    let fixture = RequestFixture::review();
    (1..=3).for_each(|n| fixture.draft(n, &inline(9 + n), &format!("Note {n}.")));
    fixture.draft(4, APPROVE, "Fine.");
    let all = &ALL[..4];

    fixture.forge.fail(1, is_publishing, Reply::text(403, "no"));
    fixture.post_all(all).exits(1).says("not sent");
    assert!(fixture.posted().is_empty() && fixture.request().draft_notes.is_empty());

    // It publishes one note, fails, and keeps all the draft notes.
    let mut is_armed = true;
    fixture.forge.route(move |data, call| {
        (is_publishing(call) && std::mem::take(&mut is_armed)).then(|| {
            let first = data.topics[0].draft_notes[0]["note"].clone();
            data.comment_on(0, OWNER, FILE, 10, first.as_str().unwrap());
            Reply::text(500, "")
        })
    });
    fixture.post_all(all).exits(1).says("the rest was sent, but drafts 2 and 3");
    fixture.forge.fail(1, |call| call.path.ends_with("/approve"), Reply::text(403, "no"));
    fixture.post_all(all).exits(1).says("the ones before it were sent, but draft 4");
    assert_eq!(fixture.posted().len(), 3);
    fixture.post_all(all).ok().says("Draft 1 is already posted");
    assert_eq!(fixture.posted(), ["Note 1.", "Note 2.", "Note 3.", "Fine."]);
    assert_eq!((fixture.request().reviews.len(), fixture.request().draft_notes.len()), (1, 0));
}

#[test]
fn a_note_that_gitlab_drops_in_silence_stays_open() {
    let fixture = RequestFixture::review();
    fixture.draft(1, &inline(11), "One.");
    fixture.draft(2, &inline(12), "Two.");
    fixture.draft(3, APPROVE, "");
    fixture.forge.route(|data, call| {
        if is_publishing(call) {
            data.topics[0].draft_notes[1]["position"]["head_sha"] = json!("other");
        }
        None
    });
    fixture.post_all(&ALL[..3]).exits(1).says("the rest was sent, but draft 2");
    assert_eq!([2, 3].map(|number| fixture.listed(number)["state"].clone()), ["ready"; 2]);
}

#[test]
fn an_approval_warns_of_the_objections_to_it() {
    for fixture in RequestFixture::on_both("alice") {
        fixture.thread("Why?");
        fixture.forge.data().set_jobs(0, &[("lint", crate::forges::JobState::Failed)]);
        fixture.forge.data().review(0, "bob", Some(Verdict::ChangesRequested), "");
        fixture.draft(1, APPROVE, "");
        let remarks = fixture.listed(1)["remarks"].to_string();
        for part in
            ["The pipeline fails: ", "lint", "bob has requested changes", "1 thread is open"]
        {
            assert!(remarks.contains(part), "{remarks}");
        }
    }
}

#[test]
fn a_reply_shows_what_the_commit_that_it_cites_did() {
    let fixture = RequestFixture::own();
    let (_, thread) = fixture.thread("Rename it.");
    let files = [(FILE, &*after().replace("added a", "renamed")), ("other.txt", "elsewhere\n")];
    let fix = fixture.commit(&fixture.folder(), "Rename", &files);
    let other = fixture.commit(&fixture.folder(), "Tidy", &[("third.txt", "x\n")]);
    let text = format!("Done in {} and {}.", &fix[..8], &other[..8]);
    fixture.draft(1, &format!("kind: reply\nthread: {thread}"), &text);
    let shown = fixture.agw(&["drafts", fixture.task]).ok().says("did: Rename").says("+renamed");
    assert!(!shown.says(&format!("It does not change {FILE}")).stdout.contains("elsewhere"));
}

#[test]
fn several_are_rejected_and_a_rejection_is_taken_back() {
    let fixture = RequestFixture::review();
    (1..=3).for_each(|n| fixture.draft(n, "kind: note", &format!("Note {n}.")));
    let reject = |args: &[&str]| fixture.agw(&[&["reject", fixture.task], args].concat());
    reject(&[]).exits(1).says("no draft number was given");
    reject(&["1", "9"]).exits(1).says("has no draft 9");
    reject(&["1", "2", "--reason", "No"]).ok().says("Rejected drafts 1 and 2.");
    reject(&["--all"]).ok().says("Rejected draft 3.");
    reject(&["2", "--undo"]).ok().says("Reopened draft 2.");
    assert_eq!(fixture.listing()["drafts"].as_array().unwrap().len(), 1);
    fixture.post(2).ok();
    reject(&["2", "--undo"]).exits(1).says("was not rejected");
    assert_eq!(fixture.posted(), ["Note 2."]);
}

#[test]
fn a_task_is_named_by_its_url_its_label_or_the_folder() {
    let fixture = RequestFixture::bare(ForgeKind::Gitlab, "alice");
    let (label, url) =
        ("Alice/Shop!1", format!("{}/{PROJECT}/-/merge_requests/1", fixture.forge.url));
    fixture.agw(&["drafts", label]).exits(1).says("is not in the queue");
    fixture.agw(&["setup", "alice/other!1"]).exits(1).says("no clone has the project");
    fixture.agw(&["setup", label]).ok().says(fixture.task);
    fixture.draft(1, "kind: note", "One.");
    for typed in [label, &url, &format!("{url}/diffs?view=inline#note_3")] {
        fixture.agw(&["drafts", typed]).ok().says("One.");
    }
    fixture.agw(&["drafts", &format!("{url}2")]).exits(1).says("is not in the queue");
    fixture.agw(&["snooze", label]).ok().says("mr-shop-1 is snoozed");
    fixture.agw(&["drafts"]).exits(1).says("this folder does not belong to a task");

    let inside = |args: &[&str]| {
        Ran::of(fixture.command("agw-run").current_dir(fixture.folder().join("src")).args(args))
    };
    inside(&["post", "1", "--yes"]).ok().says("Sent: ");
    inside(&["log"]).exits(1).says("has not been run yet");
    fixture.use_stand_in("printf 'Read it all.'");
    inside(&["--prompt", "Look again"]).ok();
    inside(&["log"]).ok().says("Read it all.");
}

#[test]
fn a_log_is_followed_to_the_end_of_the_run() {
    let fixture = RequestFixture::review();
    fixture.use_stand_in("touch ~/began; until [ -e ~/go ]; do sleep 0.1; done; printf 'The end.'");
    let run = fixture.start(&[fixture.task]);
    wait_until("the run has begun", || fixture.home.join("began").exists());
    let log = fixture.start(&["log", fixture.task, "--follow"]);
    wait_until("its start is printed", || log.said().contains("work and draft"));
    crate::support::write(fixture.home.join("go"), "");
    log.wait().ok().says("The end.");
    run.wait().ok();
}

#[test]
fn a_stored_journal_with_acceptances_opens_whole() {
    let fixture = RequestFixture::review();
    let sample = include_str!("../../formats/journal-with-accepted-1.jsonl");
    crate::support::write(fixture.state.join("tasks/mr-shop-1/journal.jsonl"), sample);
    assert_eq!([1, 2].map(|number| fixture.listed(number)["is_accepted"] == true), [false, true]);
}

#[test]
fn replies_and_a_resolve_are_sent_before_the_approval_that_comes_with_them() {
    for fixture in RequestFixture::on_both("alice") {
        let ((_, one), (_, other)) = (fixture.thread("Why?"), fixture.thread("And this?"));
        fixture.draft(1, APPROVE, "Fine.");
        fixture.draft(2, &format!("kind: reply\nthread: {one}"), "Because.");
        fixture.draft(3, &format!("kind: reply\nthread: {one}"), "And also.");
        fixture.draft(4, &format!("kind: resolve\nthread: {other}"), "");
        fixture.draft(5, &inline(21), "One.");
        fixture.forge.take_calls();
        fixture.post_all(&ALL[..5]).ok().says("2 threads are open");
        let calls = fixture.forge.take_calls();
        let at = |is_it: &dyn Fn(&Call) -> bool| calls.iter().rposition(is_it).unwrap();
        let approval =
            at(&|call| call.path.ends_with("/approve") || call.body["event"] == "APPROVE");
        assert!(at(&|call| call.body.to_string().contains("And also.")) < approval);
        assert_eq!(fixture.listing()["drafts"], json!([]));
    }
}

#[test]
fn a_run_cannot_delete_an_accepted_draft() {
    let fixture = RequestFixture::review();
    let sample = include_str!("../../formats/journal-with-accepted-1.jsonl");
    crate::support::write(fixture.state.join("tasks/mr-shop-1/journal.jsonl"), sample);
    fixture.use_stand_in("rm _scratch/drafts/*");
    fixture.listing();
    fixture.agw(&[fixture.task]).ok();
    assert_eq!(fixture.listed(2)["is_accepted"], true);
}

#[test]
fn a_row_counts_down_its_threads_before_the_next_poll() {
    let fixture = RequestFixture::own();
    let threads = ["Why?", "And this?"].map(|text| fixture.thread(text).1);
    fixture.use_stand_in("true");
    fixture.agw(&["poll"]).ok();
    for (number, (thread, action)) in
        (1..).zip(threads.iter().zip(["Answer 1 thread", "You replied"]))
    {
        fixture.draft(number, &format!("kind: reply\nthread: {thread}"), "Because.");
        fixture.post(number).ok();
        assert_eq!(fixture.queue_row(fixture.task)["action"], action);
    }
}
