//! Drafts that events have overtaken: they are not sent, and the queue does not count them.

use agw::worker::forge::{TopicState, Verdict};
use serde_json::{Value, json};

use super::fixture::{FILE, RequestFixture, after, before, inline};
use crate::forges::{OWNER, Reply};

const APPROVE: &str = "kind: verdict\nverdict: approve";

fn states(fixture: &RequestFixture) -> Vec<Value> {
    fixture.listing()["drafts"].as_array().unwrap().iter().map(|it| it["state"].clone()).collect()
}

/// The review has been run, so that a poll finds nothing to do.
fn reviewed(fixture: &RequestFixture) {
    fixture.use_stand_in("true");
    fixture.agw(&["poll"]).ok();
    assert_eq!(fixture.stand_in_runs().len(), 1);
}

#[test]
fn a_verdict_in_the_browser_blocks_the_drafts_from_before_it() {
    for fixture in RequestFixture::on_both("alice") {
        reviewed(&fixture);
        fixture.draft(1, &inline(11), "Why?");
        fixture.draft(2, APPROVE, "Fine.");
        assert_eq!(fixture.queue_row(fixture.task)["drafts"], 2);
        fixture.forge.data().review(0, OWNER, Some(Verdict::ChangesRequested), "");

        fixture.agw(&["poll"]).ok().says("2 drafts cannot be sent");
        let row = fixture.queue_row(fixture.task);
        assert_eq!(
            (&row["drafts"], &row["blocked_drafts"], &row["next"]),
            (&json!(0), &json!(2), &Value::Null)
        );
        // A poll shows the owner nothing, so this edit is made without knowing.
        fixture.draft(2, APPROVE, "Fine!");
        fixture.post(2).exits(1).says("you requested changes after this was drafted");
        fixture.post(1).exits(1);
        fixture.assert_no_write();

        fixture.draft(1, &inline(11), "Also, why?");
        assert_eq!(fixture.queue_row(fixture.task)["drafts"], 1);
        fixture.post(1).ok();
    }
}

#[test]
fn a_run_that_saves_a_superseded_verdict_again_does_not_free_it() {
    let fixture = RequestFixture::review();
    let saves = |file: &str| {
        let approval = format!("printf -- '---\\n%s\\n---\\n' '{APPROVE}' >_scratch/drafts/{file}");
        fixture.use_stand_in(&approval);
        fixture.agw(&[fixture.task, "--prompt", "Look."]).ok();
    };
    saves("01-ok.md");
    fixture.forge.data().review(0, OWNER, Some(Verdict::ChangesRequested), "");
    saves("01-ok.md");
    fixture.post(1).exits(1).says("you requested changes after this was drafted");
    saves("02-ok.md");
    fixture
        .agw(&["drafts", fixture.task])
        .says("You requested changes before. This verdict replaces that one.");
}

#[test]
fn the_drafts_of_an_adhoc_task_are_checked_by_a_poll() {
    let fixture = RequestFixture::review();
    fixture.use_stand_in("printf -- '---\\nkind: note\\n---\\nHi' >_scratch/drafts/01-a.md");
    fixture.agw(&["adhoc-shop-x", "--prompt", "Go."]).ok();
    fixture.agw(&["poll"]).ok();
    assert_eq!(fixture.queue_row("adhoc-shop-x")["blocked_drafts"], 1);
}

#[test]
fn a_note_in_the_browser_blocks_only_what_it_could_have_answered() {
    for fixture in RequestFixture::on_both("alice") {
        fixture.draft(1, &inline(11), "Near.");
        fixture.draft(2, &inline(20), "Far.");
        fixture.draft(3, "kind: note", "In general.");
        fixture.draft(4, APPROVE, "");
        fixture.listing();
        fixture.forge.data().comment(0, "alice", "Not the owner.");
        assert_eq!(states(&fixture), ["ready"; 4]);
        fixture.forge.data().comment_on(0, OWNER, FILE, 12, "This is wrong.");
        assert_eq!(states(&fixture), ["blocked", "ready", "ready", "blocked"]);
        fixture.forge.data().comment(0, OWNER, "Answered here.");
        fixture.post(3).exits(1).says("you commented").says("│ Answered here.");
    }
}

#[test]
fn what_is_sent_through_agw_blocks_only_an_older_verdict() {
    for fixture in RequestFixture::on_both("alice") {
        fixture.draft(1, APPROVE, "");
        fixture.draft(2, &inline(11), "Why?");
        fixture.draft(3, "kind: note", "In general.");
        fixture.draft(4, "kind: verdict\nverdict: request-changes", "On second thoughts.");
        for number in [3, 4, 2] {
            fixture.post(number).ok();
        }
        fixture.post(1).exits(1).says("you requested changes");
    }
}

#[test]
fn an_approval_that_the_owner_has_given_is_retired() {
    for fixture in RequestFixture::on_both("alice") {
        fixture.draft(1, APPROVE, "");
        fixture.listing();
        fixture.forge.data().review(0, OWNER, Some(Verdict::Approved), "");
        assert_eq!(fixture.listing()["closed"][0]["end"]["as"], "retired");
    }
}

#[test]
fn the_drafts_of_a_merged_or_closed_request_do_not_wait() {
    for state in [TopicState::Merged, TopicState::Closed] {
        let fixture = RequestFixture::review();
        reviewed(&fixture);
        fixture.draft(1, "kind: note", "Late.");
        fixture.forge.data().edit(0, |request| request.state = state);
        assert!(!fixture.agw(&["poll"]).ok().stdout.contains("post a note"));
        assert_eq!(fixture.queue_row(fixture.task)["drafts"], 0);
        assert!(fixture.agw(&["status", "--swiftbar"]).ok().stdout.starts_with("agw\n"));
    }
}

#[test]
fn a_draft_that_follows_another_waits_again_once_that_is_sent() {
    let fixture = RequestFixture::own();
    let commit = fixture.commit(&fixture.folder(), "Fix", &[("fix.txt", "x\n")]);
    fixture.draft(1, "kind: push", "");
    fixture.draft(2, "kind: note", &format!("Fixed in {commit}."));
    assert_eq!(states(&fixture), ["ready", "blocked"]);
    assert_eq!(fixture.queue_row(fixture.task)["next"], "push the commits");
    fixture.post(1).ok();
    assert_eq!(fixture.queue_row(fixture.task)["next"], "post a note");
}

#[test]
fn a_merge_that_takes_back_the_targets_fix_is_reviewed_again() {
    let fixture = RequestFixture::review();
    reviewed(&fixture);
    fixture.draft(1, APPROVE, "");
    fixture.listing();
    fixture.copy.push_files("main", &[("README.md", "The fix\n")]);
    fixture.copy.git(&["switch", "-q", "feature"]);
    fixture.copy.git(&["merge", "-q", "-s", "ours", "main"]);
    fixture.copy.push("feature");
    fixture.post(1).exits(1).says("stale");
    fixture.use_stand_in("grep -x -e '-The fix' _scratch/context/since-last-review.patch");
    fixture.agw(&["poll"]).ok();
    assert_eq!(fixture.stand_in_runs().len(), 2);
}

#[test]
fn a_new_target_is_a_change_if_the_request_would_do_something_else_there() {
    for fixture in RequestFixture::on_both("alice") {
        let retarget =
            |branch: &str| fixture.forge.data().edit(0, |it| it.target_branch = branch.into());
        fixture.copy.push_files("same", &[("other.txt", "x\n")]);
        fixture.copy.git(&["branch", "older", "main~"]);
        fixture.copy.push("older");
        reviewed(&fixture);
        fixture.draft(1, APPROVE, "");
        fixture.listing();

        retarget("same");
        fixture.agw(&["poll"]).ok();
        assert_eq!(fixture.stand_in_runs().len(), 1);
        fixture
            .agw(&["drafts", fixture.task])
            .ok()
            .says("now goes into same, not main, with the same");

        retarget("older");
        fixture.post(1).exits(1).says("a merge into older would make different changes");
        fixture.use_stand_in("grep -x '+line 1' _scratch/context/since-last-review.patch");
        fixture.agw(&["poll"]).ok();
        fixture.agw(&["poll"]).ok();
        assert_eq!(fixture.stand_in_runs().len(), 2);
    }
}

#[test]
fn a_rebase_across_a_rename_is_no_change() {
    let fixture = RequestFixture::review();
    fixture.draft(1, APPROVE, "");
    fixture.listing();
    fixture.copy.git(&["switch", "-q", "main"]);
    fixture.copy.git(&["mv", FILE, "basket.txt"]);
    fixture.copy.push_files("main", &[("basket.txt", &format!("top\n{}", before()))]);
    fixture.copy.rebase("feature");
    assert_eq!(
        fixture.copy.git(&["show", "feature:basket.txt"]) + "\n",
        format!("top\n{}", after())
    );
    assert_eq!(states(&fixture), ["ready"]);
}

#[test]
fn an_approval_on_gitlab_is_recorded_even_if_its_text_is_refused() {
    for answer in [Reply::json(422, json!({"message": "no"})), Reply::text(500, "")] {
        let fixture = RequestFixture::review();
        fixture.draft(1, APPROVE, "Looks good.");
        fixture.forge.fail(1, |call| call.is_write() && call.path.ends_with("/notes"), answer);
        fixture.post(1).exits(1).says("your approval was sent, but not its text");
        fixture.agw(&["sent"]).ok().says("mr-shop-1 1  approve: ");
        fixture.agw(&["drafts", fixture.task]).ok().says("Your approval was sent");
        fixture.post(1).ok();
        assert_eq!(
            (fixture.request().reviews.len(), fixture.posted()),
            (1, vec!["Looks good.".into()])
        );
        assert_eq!(fixture.agw(&["sent"]).ok().stdout.matches("approve: ").count(), 1);
    }
}
