//! Every kind of draft, on the GitLab and GitHub stand-ins.

use agw::worker::forge::{ForgeKind, TopicState, Verdict};
use serde_json::json;

use super::fixture::{FILE, PROJECT, RequestFixture, inline, unmarked};
use crate::forges::{JobState, OWNER, Reply, TOKEN};
use crate::support::read;

#[test]
fn a_note_is_sent_once_and_only_when_confirmed() {
    for fixture in RequestFixture::on_both("alice") {
        fixture.draft(1, "kind: note", "Café\n\n    code");
        fixture.agw(&["drafts", fixture.task]).ok().says("┃ Café").says("As      owner");
        fixture.agw(&["post", fixture.task, "1"]).exits(1).says("--yes");
        fixture.assert_no_write();

        fixture.post(1).ok().says("Sent: http");
        fixture.post(1).ok().says("Already posted");
        assert_eq!(fixture.posted(), ["Café\n\n    code"]);
        assert!(!fixture.file(1).exists());
        let journal = read(fixture.folder().join("_scratch/JOURNAL.md"));
        assert!(journal.contains("01-draft.md: sent: http"), "{journal}");
    }
}

#[test]
fn an_inline_note_lands_on_an_added_a_removed_or_an_unchanged_line() {
    for fixture in RequestFixture::on_both("alice") {
        fixture.draft(1, &inline(12), "Added.");
        fixture.draft(2, &(inline(20) + "\nside: old"), "Removed.");
        fixture.draft(3, &inline(13), "Unchanged.");
        fixture.draft(4, &(inline(12) + "\nstart_line: 11"), "```suggestion\nadded\n```");
        (1..=4).for_each(|number| drop(fixture.post(number).ok()));
        let places = fixture.request().threads.into_iter().map(|thread| thread.place.unwrap());
        assert_eq!(
            places.map(|place| (place.old_line, place.new_line)).collect::<Vec<_>>(),
            [(None, Some(12)), (Some(20), None), (Some(11), Some(13)), (None, Some(12))]
        );
        let range = if fixture.forge.kind == ForgeKind::Gitlab { ":-1+0" } else { "" };
        assert_eq!(fixture.posted()[3], format!("```suggestion{range}\nadded\n```"));
    }
}

#[test]
fn a_line_that_the_forge_would_refuse_is_held_before_the_confirmation() {
    for fixture in RequestFixture::on_both("alice") {
        fixture.draft(1, &inline(999), "No such line.");
        fixture.draft(2, "kind: inline\npath: README.md\nline: 1", "Not changed.");
        fixture.draft(3, "kind: inline\npath: gone.txt\nline: 1", "No such file.");
        fixture.draft(4, &inline(1), "Far from the change.");
        fixture.post(1).exits(1).says("has no line 999");
        fixture.post(2).exits(1).says("does not change README.md");
        fixture.post(3).exits(1).says("has no file gone.txt");
        fixture.assert_no_write();
        match fixture.forge.kind {
            ForgeKind::Gitlab => fixture.post(4).ok().says("outside the part of the file"),
            _ => fixture.post(4).exits(1).says("only on the lines that its diff shows"),
        };
    }
}

#[test]
fn the_stand_ins_refuse_a_wrong_position() {
    for fixture in RequestFixture::on_both("alice") {
        let request = fixture.request();
        let (path, status, body) = match fixture.forge.kind {
            // An unchanged line needs both of its numbers.
            ForgeKind::Gitlab => (
                "v4/projects/alice%2Fshop/merge_requests/1/discussions",
                400,
                json!({
                    "body": "x", "position": {
                        "position_type": "text", "old_path": FILE, "new_path": FILE, "new_line": 13,
                        "base_sha": request.merge_base, "start_sha": request.target_head, "head_sha": request.head,
                    },
                }),
            ),
            _ => (
                "v3/repos/alice/shop/pulls/1/comments",
                422,
                json!({
                    "body": "x", "commit_id": request.head, "path": FILE, "line": 1, "side": "RIGHT",
                }),
            ),
        };
        let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
        let call = agent.post(format!("{}/api/{path}", fixture.forge.url));
        let call = call.header("authorization", format!("Bearer {TOKEN}"));
        let answer = call.content_type("application/json").send(body.to_string());
        assert!(matches!(answer, Err(ureq::Error::StatusCode(code)) if code == status));
    }
}

#[test]
fn a_thread_is_answered_and_then_resolved() {
    for fixture in RequestFixture::on_both(OWNER) {
        let (_, id) = fixture.thread("Why two lines?");
        fixture.draft(1, &format!("kind: resolve\nthread: {id}"), "");
        fixture.draft(2, &format!("kind: reply\nthread: {id}"), "One for each case.");
        fixture.post(1).exits(1).says("draft 2 replies to this thread");
        fixture.post(2).ok().says("│ Why two lines?").says(">   11 + added a");
        fixture.post(1).ok();
        let thread = fixture.request().threads.remove(0);
        assert_eq!(unmarked(&thread.notes[1].body), "One for each case.");
        assert!(thread.is_resolved);
    }
}

#[test]
fn changes_are_requested_and_later_approved() {
    for fixture in RequestFixture::on_both("alice") {
        fixture.draft(1, "kind: verdict\nverdict: request-changes", "Two things first.");
        fixture.draft(2, "kind: verdict\nverdict: approve", "");
        fixture.post(1).ok();
        fixture.post(2).ok();
        let reviews = fixture.request().reviews;
        let verdicts: Vec<_> = reviews.iter().map(|review| review.verdict.unwrap()).collect();
        assert_eq!(verdicts, [Verdict::ChangesRequested, Verdict::Approved]);
        let text = fixture.posted().concat() + &unmarked(&reviews[0].note.body);
        assert_eq!(text, "Two things first.");

        fixture.draft(3, "kind: verdict\nverdict: request-changes", "Two things first.");
        fixture.post(3).ok().says("Sent: ");
        assert_eq!(fixture.request().reviews[2].verdict, Some(Verdict::ChangesRequested));
    }
}

#[test]
fn an_old_gitlab_that_cannot_request_changes_posts_no_text() {
    let fixture = RequestFixture::review();
    fixture.forge.data().missing_fields.push("mergeRequestRequestChanges");
    fixture.draft(1, "kind: verdict\nverdict: request-changes", "Two things first.");
    fixture.post(1).exits(1).says("has no API for requesting changes").says("kind: note");
    assert!(fixture.posted().is_empty());
}

#[test]
fn a_failed_job_is_retried_once_even_if_the_answer_is_lost() {
    for fixture in RequestFixture::on_both(OWNER) {
        fixture.forge.data().set_jobs(0, &[("lint", JobState::Passed), ("test", JobState::Failed)]);
        fixture.draft(1, "kind: retry\njob: test", "It timed out.");
        fixture.draft(2, "kind: retry\njob: lint", "");
        fixture.post(2).exits(1).says("not one of the failed jobs");
        lose_answers(&fixture);
        fixture.post(1).ok();
        fixture.post(1).ok().says("Already posted");
        assert_eq!(fixture.request().jobs[1].state, JobState::Running);
        assert_eq!(fixture.forge.take_calls().iter().filter(|call| call.is_write()).count(), 1);
    }
}

fn lose_answers(fixture: &RequestFixture) {
    fixture.forge.route(|data, call| {
        call.is_write().then(|| super::hosted::answer(data, call)).map(|_| Reply::Lost)
    });
}

#[test]
fn every_other_kind_survives_a_lost_answer() {
    for fixture in RequestFixture::on_both("alice") {
        let (_, id) = fixture.thread("Done?");
        fixture.draft(1, &format!("kind: reply\nthread: {id}"), "Yes.");
        fixture.draft(2, &format!("kind: resolve\nthread: {id}"), "");
        fixture.draft(3, "kind: verdict\nverdict: approve", "");
        lose_answers(&fixture);
        (1..=3).for_each(|number| drop(fixture.post(number).ok()));
        assert_eq!(fixture.forge.take_calls().iter().filter(|call| call.is_write()).count(), 3);
    }
}

#[test]
fn a_branch_is_pushed_and_then_gets_its_request() {
    for (kind, is_lossy) in [(ForgeKind::Gitlab, true), (ForgeKind::Github, false)] {
        let mut fixture = RequestFixture::bare(kind, "alice");
        fixture.owner.task = "adhoc-shop-docs";
        fixture.set_up();
        fixture.commit(&fixture.folder(), "Add docs", &[("docs.md", "Docs\n")]);
        fixture.draft(1, "kind: push", "");
        fixture.draft(2, "kind: open-mr\ntitle: Add docs", "They were missing.");
        fixture.draft(3, "kind: note", "A first note.");
        fixture.post(2).exits(1).says("send the push first");
        fixture.post(3).exits(1).says("has no merge request yet");
        fixture.post(1).ok();
        if is_lossy {
            lose_answers(&fixture);
        }
        fixture.post(2).ok().says(&format!("{PROJECT}, agw/adhoc-shop-docs into main"));
        fixture.post(3).ok();
        let opened = fixture.forge.data().topics[1].clone();
        assert_eq!((&*opened.title, &*unmarked(&opened.body)), ("Add docs", "They were missing."));
        assert_eq!(opened.notes().count(), 1);
    }
}

#[test]
fn a_quick_action_or_a_secret_is_stopped() {
    let fixture = RequestFixture::review();
    fixture.draft(1, "kind: note", "Looks good.\r\n/merge");
    fixture.draft(2, "kind: note", &format!("It fails with {TOKEN}."));
    fixture.draft(3, &inline(11), &format!("Try ghp_{}.", "aB3".repeat(12)));
    fixture.draft(4, "kind: note", "-----BEGIN OPENSSH PRIVATE KEY-----\nb3BlbnNzaC1rZXktdjEAAAAA");
    fixture.post(1).exits(1).says("quick action");
    (2..=4).for_each(|number| drop(fixture.post(number).exits(1).says("a token or a key")));
    fixture.assert_no_write();
    fixture.draft(1, "kind: note", "Looks good, @bob. Use `/merge`.");
    fixture.post(1).ok().says("It notifies @bob");
    assert_eq!(fixture.request().state, TopicState::Open);
}

#[test]
fn a_pending_review_on_github_is_left_alone() {
    let fixture = RequestFixture::new(ForgeKind::Github, "alice");
    fixture.forge.data().review(0, OWNER, None, "Private so far");
    fixture.draft(1, &inline(11), "Hm.");
    fixture.draft(2, "kind: verdict\nverdict: approve", "");
    (1..=2).for_each(|number| drop(fixture.post(number).exits(1).says("pending review")));
    fixture.assert_no_write();
}

#[test]
fn a_refused_send_keeps_the_draft_and_is_not_tried_again_unasked() {
    let fixture = RequestFixture::review();
    fixture.draft(1, "kind: note", "Hello.");
    fixture.forge.fail(1, |call| call.is_write(), fixture.forge.rate_limit(1));
    fixture.post(1).exits(1).says("not sent");
    fixture.forge.take_calls();
    fixture.use_stand_in("true");
    fixture.agw(&["poll"]).ok();
    assert_eq!(fixture.listed(1)["state"], "ready");
    fixture.assert_no_write();
    fixture.post(1).ok();
    assert_eq!(fixture.posted(), ["Hello."]);
}

#[test]
fn many_terminals_at_once_post_one_note() {
    let fixture = RequestFixture::review();
    fixture.draft(1, "kind: note", "Once.");
    let senders: Vec<_> =
        (0..6).map(|_| fixture.start(&["post", fixture.task, "1", "--yes"])).collect();
    let said: Vec<String> = senders.into_iter().map(|it| it.wait().ok().stdout).collect();
    assert_eq!(said.iter().filter(|said| said.contains("Sent: ")).count(), 1, "{said:#?}");
    assert_eq!(fixture.posted(), ["Once."]);
}

#[test]
fn a_sent_draft_that_comes_back_is_recognised_without_the_journal() {
    let fixture = RequestFixture::review();
    fixture.draft(1, "kind: note", "Once.");
    fixture.post(1).ok();
    std::fs::remove_file(fixture.state.join("tasks/mr-shop-1/journal.jsonl")).unwrap();
    fixture.draft(1, "kind: note", "Once.");
    fixture.post(1).ok().says("Already posted");
    assert_eq!(fixture.posted(), ["Once."]);
}
