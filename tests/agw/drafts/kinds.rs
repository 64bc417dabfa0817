//! Every kind of draft, on the GitLab and GitHub stand-ins.

use agw::worker::forge::{ForgeKind, TopicState, Verdict};
use serde_json::json;

use super::scene::{FILE, PROJECT, Scene, inline, unmarked};
use crate::forges::{JobState, OWNER, Reply, TOKEN};
use crate::support::read;

#[test]
fn a_note_goes_out_once_and_only_on_a_yes() {
    for scene in Scene::on_both("alice") {
        scene.draft(1, "kind: note", "Café\n\n    code");
        scene.agw(&["drafts", scene.task]).ok().says("┃ Café").says("As      owner");
        scene.agw(&["post", scene.task, "1"]).exits(1).says("--yes");
        scene.assert_no_write();

        scene.post(1).ok().says("Sent: http");
        scene.post(1).ok().says("Already posted");
        assert_eq!(scene.posted(), ["Café\n\n    code"]);
        assert!(!scene.file(1).exists());
        let journal = read(scene.folder().join("_scratch/JOURNAL.md"));
        assert!(journal.contains("01-draft.md: sent: http"), "{journal}");
    }
}

#[test]
fn an_inline_note_lands_on_an_added_a_removed_or_an_unchanged_line() {
    for scene in Scene::on_both("alice") {
        scene.draft(1, &inline(12), "Added.");
        scene.draft(2, &(inline(20) + "\nside: old"), "Removed.");
        scene.draft(3, &inline(13), "Unchanged.");
        scene.draft(4, &(inline(12) + "\nstart_line: 11"), "```suggestion\nadded\n```");
        (1..=4).for_each(|number| drop(scene.post(number).ok()));
        let places = scene.request().threads.into_iter().map(|thread| thread.place.unwrap());
        assert_eq!(
            places.map(|place| (place.old_line, place.new_line)).collect::<Vec<_>>(),
            [(None, Some(12)), (Some(20), None), (Some(11), Some(13)), (None, Some(12))]
        );
        let range = if scene.forge.kind == ForgeKind::Gitlab { ":-1+0" } else { "" };
        assert_eq!(scene.posted()[3], format!("```suggestion{range}\nadded\n```"));
    }
}

#[test]
fn a_line_that_the_forge_would_refuse_is_held_before_the_yes() {
    for scene in Scene::on_both("alice") {
        scene.draft(1, &inline(999), "No such line.");
        scene.draft(2, "kind: inline\npath: README.md\nline: 1", "Not changed.");
        scene.draft(3, "kind: inline\npath: gone.txt\nline: 1", "No such file.");
        scene.draft(4, &inline(1), "Far from the change.");
        scene.post(1).exits(1).says("has no line 999");
        scene.post(2).exits(1).says("does not change README.md");
        scene.post(3).exits(1).says("has no file gone.txt");
        scene.assert_no_write();
        match scene.forge.kind {
            ForgeKind::Gitlab => scene.post(4).ok().says("outside the hunks"),
            _ => scene.post(4).exits(1).says("only on the lines that its diff shows"),
        };
    }
}

#[test]
fn the_stand_ins_refuse_a_wrong_position() {
    for scene in Scene::on_both("alice") {
        let request = scene.request();
        let (path, status, body) = match scene.forge.kind {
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
        let call = agent.post(format!("{}/api/{path}", scene.forge.url));
        let call = call.header("authorization", format!("Bearer {TOKEN}"));
        let answer = call.content_type("application/json").send(body.to_string());
        assert!(matches!(answer, Err(ureq::Error::StatusCode(code)) if code == status));
    }
}

#[test]
fn a_thread_is_answered_and_then_resolved() {
    for scene in Scene::on_both(OWNER) {
        let (_, id) = scene.thread("Why two lines?");
        scene.draft(1, &format!("kind: resolve\nthread: {id}"), "");
        scene.draft(2, &format!("kind: reply\nthread: {id}"), "One for each case.");
        scene.post(1).exits(1).says("draft 2 replies to this thread");
        scene.post(2).ok().says("│ Why two lines?").says(">   11 + added a");
        scene.post(1).ok();
        let thread = scene.request().threads.remove(0);
        assert_eq!(unmarked(&thread.notes[1].body), "One for each case.");
        assert!(thread.is_resolved);
    }
}

#[test]
fn changes_are_requested_and_later_approved() {
    for scene in Scene::on_both("alice") {
        scene.draft(1, "kind: verdict\nverdict: request-changes", "Two things first.");
        scene.draft(2, "kind: verdict\nverdict: approve", "");
        scene.post(1).ok();
        scene.post(2).ok();
        let reviews = scene.request().reviews;
        let verdicts: Vec<_> = reviews.iter().map(|review| review.verdict.unwrap()).collect();
        assert_eq!(verdicts, [Verdict::ChangesRequested, Verdict::Approved]);
        let text = scene.posted().concat() + &unmarked(&reviews[0].note.body);
        assert_eq!(text, "Two things first.");

        scene.draft(3, "kind: verdict\nverdict: request-changes", "Two things first.");
        scene.post(3).ok().says("Sent: ");
        assert_eq!(scene.request().reviews[2].verdict, Some(Verdict::ChangesRequested));
    }
}

#[test]
fn an_old_gitlab_says_before_the_yes_that_it_cannot_request_changes() {
    let scene = Scene::review();
    let unknown = Reply::json(200, json!({"data": {"__type": null}}));
    scene.forge.fail(9, |call| call.operation() == "CanRequestChanges", unknown);
    scene.draft(1, "kind: verdict\nverdict: request-changes", "Two things first.");
    scene.agw(&["drafts", scene.task]).ok().says("has no call for requesting changes");
}

#[test]
fn a_failed_job_is_retried_once_even_if_the_answer_is_lost() {
    for scene in Scene::on_both(OWNER) {
        scene.forge.world().set_jobs(0, &[("lint", JobState::Passed), ("test", JobState::Failed)]);
        scene.draft(1, "kind: retry\njob: test", "It timed out.");
        scene.draft(2, "kind: retry\njob: lint", "");
        scene.post(2).exits(1).says("none of the failed jobs");
        lose_answers(&scene);
        scene.post(1).ok();
        scene.post(1).ok().says("Already posted");
        assert_eq!(scene.request().jobs[1].state, JobState::Running);
        assert_eq!(scene.forge.take_calls().iter().filter(|call| call.is_write()).count(), 1);
    }
}

fn lose_answers(scene: &Scene) {
    scene.forge.route(|world, call| {
        call.is_write().then(|| super::hosted::answer(world, call)).map(|_| Reply::Lost)
    });
}

#[test]
fn every_other_kind_survives_a_lost_answer() {
    for scene in Scene::on_both("alice") {
        let (_, id) = scene.thread("Done?");
        scene.draft(1, &format!("kind: reply\nthread: {id}"), "Yes.");
        scene.draft(2, &format!("kind: resolve\nthread: {id}"), "");
        scene.draft(3, "kind: verdict\nverdict: approve", "");
        lose_answers(&scene);
        (1..=3).for_each(|number| drop(scene.post(number).ok()));
        assert_eq!(scene.forge.take_calls().iter().filter(|call| call.is_write()).count(), 3);
    }
}

#[test]
fn a_branch_is_pushed_and_then_gets_its_request() {
    for (kind, is_lossy) in [(ForgeKind::Gitlab, true), (ForgeKind::Github, false)] {
        let mut scene = Scene::bare(kind, "alice");
        scene.owner.task = "adhoc-shop-docs";
        scene.set_up();
        scene.commit(&scene.folder(), "Add docs", &[("docs.md", "Docs\n")]);
        scene.draft(1, "kind: push", "");
        scene.draft(2, "kind: open-mr\ntitle: Add docs", "They were missing.");
        scene.draft(3, "kind: note", "A first note.");
        scene.post(2).exits(1).says("send the push first");
        scene.post(3).exits(1).says("has no request yet");
        scene.post(1).ok();
        if is_lossy {
            lose_answers(&scene);
        }
        scene.post(2).ok().says(&format!("{PROJECT}, agw/adhoc-shop-docs into main"));
        scene.post(3).ok();
        let opened = scene.forge.world().topics[1].clone();
        assert_eq!((&*opened.title, &*unmarked(&opened.body)), ("Add docs", "They were missing."));
        assert_eq!(opened.notes().count(), 1);
    }
}

#[test]
fn a_quick_action_or_a_secret_is_stopped() {
    let scene = Scene::review();
    scene.draft(1, "kind: note", "Looks good.\r\n/merge");
    scene.draft(2, "kind: note", &format!("It fails with {TOKEN}."));
    scene.draft(3, &inline(11), &format!("Try ghp_{}.", "aB3".repeat(12)));
    scene.draft(4, "kind: note", "-----BEGIN OPENSSH PRIVATE KEY-----\nb3BlbnNzaC1rZXktdjEAAAAA");
    scene.post(1).exits(1).says("quick action");
    (2..=4).for_each(|number| drop(scene.post(number).exits(1).says("a token or a key")));
    scene.assert_no_write();
    scene.draft(1, "kind: note", "Looks good, @bob. Use `/merge`.");
    scene.post(1).ok().says("It notifies @bob");
    assert_eq!(scene.request().state, TopicState::Open);
}

#[test]
fn a_pending_review_on_github_is_left_alone() {
    let scene = Scene::new(ForgeKind::Github, "alice");
    scene.forge.world().review(0, OWNER, None, "Private so far");
    scene.draft(1, &inline(11), "Hm.");
    scene.draft(2, "kind: verdict\nverdict: approve", "");
    (1..=2).for_each(|number| drop(scene.post(number).exits(1).says("pending review")));
    scene.assert_no_write();
}

#[test]
fn a_refused_send_keeps_the_draft_and_is_not_tried_again_unasked() {
    let scene = Scene::review();
    scene.draft(1, "kind: note", "Hello.");
    scene.forge.fail(1, |call| call.is_write(), scene.forge.rate_limit(1));
    scene.post(1).exits(1).says("not sent");
    scene.forge.take_calls();
    scene.use_stand_in("true");
    scene.agw(&["poll"]).ok();
    assert_eq!(scene.listed(1)["state"], "ready");
    scene.assert_no_write();
    scene.post(1).ok();
    assert_eq!(scene.posted(), ["Hello."]);
}

#[test]
fn many_terminals_at_once_post_one_note() {
    let scene = Scene::review();
    scene.draft(1, "kind: note", "Once.");
    let senders: Vec<_> =
        (0..6).map(|_| scene.start(&["post", scene.task, "1", "--yes"])).collect();
    let said: Vec<String> = senders.into_iter().map(|it| it.wait().ok().stdout).collect();
    assert_eq!(said.iter().filter(|said| said.contains("Sent: ")).count(), 1, "{said:#?}");
    assert_eq!(scene.posted(), ["Once."]);
}

#[test]
fn a_sent_draft_that_comes_back_is_recognised_without_the_journal() {
    let scene = Scene::review();
    scene.draft(1, "kind: note", "Once.");
    scene.post(1).ok();
    std::fs::remove_file(scene.state.join("tasks/mr-shop-1/journal.jsonl")).unwrap();
    scene.draft(1, "kind: note", "Once.");
    scene.post(1).ok().says("Already posted");
    assert_eq!(scene.posted(), ["Once."]);
}
