//! Drafts that events have overtaken: they are not sent, and the queue does not count them.

use agw::worker::forge::{TopicState, Verdict};
use serde_json::{Value, json};

use super::scene::{FILE, Scene, after, before, inline};
use crate::forges::{OWNER, Reply};

const APPROVE: &str = "kind: verdict\nverdict: approve";

fn states(scene: &Scene) -> Vec<Value> {
    scene.listing()["drafts"].as_array().unwrap().iter().map(|it| it["state"].clone()).collect()
}

/// The review has been run, so that a poll finds nothing to do.
fn reviewed(scene: &Scene) {
    scene.use_stand_in("true");
    scene.agw(&["poll"]).ok();
    assert_eq!(scene.stand_in_runs().len(), 1);
}

#[test]
fn a_verdict_in_the_browser_blocks_the_drafts_from_before_it() {
    for scene in Scene::on_both("alice") {
        reviewed(&scene);
        scene.draft(1, &inline(11), "Why?");
        scene.draft(2, APPROVE, "Fine.");
        assert_eq!(scene.queue_row(scene.task)["drafts"], 2);
        scene.forge.world().review(0, OWNER, Some(Verdict::ChangesRequested), "");

        scene.agw(&["poll"]).ok().says("2 drafts cannot be sent");
        let row = scene.queue_row(scene.task);
        assert_eq!(
            (&row["drafts"], &row["blocked_drafts"], &row["next"]),
            (&json!(0), &json!(2), &Value::Null)
        );
        // A poll shows the owner nothing, so this edit is made without knowing.
        scene.draft(2, APPROVE, "Fine!");
        scene.post(2).exits(1).says("you requested changes after this was drafted");
        scene.post(1).exits(1);
        scene.assert_no_write();

        scene.draft(1, &inline(11), "Also, why?");
        assert_eq!(scene.queue_row(scene.task)["drafts"], 1);
        scene.post(1).ok();
    }
}

#[test]
fn a_run_that_saves_an_overtaken_verdict_again_does_not_free_it() {
    let scene = Scene::review();
    let saves = |file: &str| {
        let approval = format!("printf -- '---\\n%s\\n---\\n' '{APPROVE}' >_scratch/drafts/{file}");
        scene.use_stand_in(&approval);
        scene.agw(&[scene.task, "--prompt", "Look."]).ok();
    };
    saves("01-ok.md");
    scene.forge.world().review(0, OWNER, Some(Verdict::ChangesRequested), "");
    saves("01-ok.md");
    scene.post(1).exits(1).says("you requested changes after this was drafted");
    saves("02-ok.md");
    scene.agw(&["drafts", scene.task]).says("You requested changes before. This takes that back.");
}

#[test]
fn the_drafts_of_an_adhoc_task_are_checked_by_a_poll() {
    let scene = Scene::review();
    scene.use_stand_in("printf -- '---\\nkind: note\\n---\\nHi' >_scratch/drafts/01-a.md");
    scene.agw(&["adhoc-shop-x", "--prompt", "Go."]).ok();
    scene.agw(&["poll"]).ok();
    assert_eq!(scene.queue_row("adhoc-shop-x")["blocked_drafts"], 1);
}

#[test]
fn a_note_in_the_browser_blocks_only_what_it_could_have_answered() {
    for scene in Scene::on_both("alice") {
        scene.draft(1, &inline(11), "Near.");
        scene.draft(2, &inline(20), "Far.");
        scene.draft(3, "kind: note", "In general.");
        scene.draft(4, APPROVE, "");
        scene.listing();
        scene.forge.world().comment(0, "alice", "Not the owner.");
        assert_eq!(states(&scene), ["ready"; 4]);
        scene.forge.world().comment_on(0, OWNER, FILE, 12, "This is wrong.");
        assert_eq!(states(&scene), ["blocked", "ready", "ready", "blocked"]);
        scene.forge.world().comment(0, OWNER, "Answered here.");
        scene.post(3).exits(1).says("you commented").says("│ Answered here.");
    }
}

#[test]
fn what_goes_out_through_agw_blocks_only_an_older_verdict() {
    for scene in Scene::on_both("alice") {
        scene.draft(1, APPROVE, "");
        scene.draft(2, &inline(11), "Why?");
        scene.draft(3, "kind: note", "In general.");
        scene.draft(4, "kind: verdict\nverdict: request-changes", "On second thoughts.");
        for number in [3, 4, 2] {
            scene.post(number).ok();
        }
        scene.post(1).exits(1).says("you requested changes");
    }
}

#[test]
fn an_approval_that_the_owner_has_given_is_retired() {
    for scene in Scene::on_both("alice") {
        scene.draft(1, APPROVE, "");
        scene.listing();
        scene.forge.world().review(0, OWNER, Some(Verdict::Approved), "");
        assert_eq!(scene.listing()["closed"][0]["end"]["as"], "retired");
    }
}

#[test]
fn the_drafts_of_a_merged_or_closed_request_do_not_wait() {
    for state in [TopicState::Merged, TopicState::Closed] {
        let scene = Scene::review();
        reviewed(&scene);
        scene.draft(1, "kind: note", "Late.");
        scene.forge.world().edit(0, |request| request.state = state);
        assert!(!scene.agw(&["poll"]).ok().stdout.contains("post a note"));
        assert_eq!(scene.queue_row(scene.task)["drafts"], 0);
        assert!(scene.agw(&["status", "--swiftbar"]).ok().stdout.starts_with("agw\n"));
    }
}

#[test]
fn a_draft_that_follows_another_waits_again_once_that_is_sent() {
    let scene = Scene::own();
    let commit = scene.commit(&scene.folder(), "Fix", &[("fix.txt", "x\n")]);
    scene.draft(1, "kind: push", "");
    scene.draft(2, "kind: note", &format!("Fixed in {commit}."));
    assert_eq!(states(&scene), ["ready", "blocked"]);
    assert_eq!(scene.queue_row(scene.task)["next"], "push the commits");
    scene.post(1).ok();
    assert_eq!(scene.queue_row(scene.task)["next"], "post a note");
}

#[test]
fn a_merge_that_takes_back_the_targets_fix_is_reviewed_again() {
    let scene = Scene::review();
    reviewed(&scene);
    scene.draft(1, APPROVE, "");
    scene.listing();
    scene.copy.push_files("main", &[("README.md", "The fix\n")]);
    scene.copy.git(&["switch", "-q", "feature"]);
    scene.copy.git(&["merge", "-q", "-s", "ours", "main"]);
    scene.copy.push("feature");
    scene.post(1).exits(1).says("stale");
    scene.use_stand_in("grep -x -e '-The fix' _scratch/context/since-last-review.patch");
    scene.agw(&["poll"]).ok();
    assert_eq!(scene.stand_in_runs().len(), 2);
}

#[test]
fn a_new_target_is_a_change_if_the_request_would_do_something_else_there() {
    for scene in Scene::on_both("alice") {
        let retarget =
            |branch: &str| scene.forge.world().edit(0, |it| it.target_branch = branch.into());
        scene.copy.push_files("same", &[("other.txt", "x\n")]);
        scene.copy.git(&["branch", "older", "main~"]);
        scene.copy.push("older");
        reviewed(&scene);
        scene.draft(1, APPROVE, "");
        scene.listing();

        retarget("same");
        scene.agw(&["poll"]).ok();
        assert_eq!(scene.stand_in_runs().len(), 1);
        scene.agw(&["drafts", scene.task]).ok().says("now goes into same, not main, with the same");

        retarget("older");
        scene.post(1).exits(1).says("one into older would make other changes");
        scene.use_stand_in("grep -x '+line 1' _scratch/context/since-last-review.patch");
        scene.agw(&["poll"]).ok();
        scene.agw(&["poll"]).ok();
        assert_eq!(scene.stand_in_runs().len(), 2);
    }
}

#[test]
fn a_rebase_across_a_rename_is_no_change() {
    let scene = Scene::review();
    scene.draft(1, APPROVE, "");
    scene.listing();
    scene.copy.git(&["switch", "-q", "main"]);
    scene.copy.git(&["mv", FILE, "basket.txt"]);
    scene.copy.push_files("main", &[("basket.txt", &format!("top\n{}", before()))]);
    scene.copy.rebase("feature");
    assert_eq!(scene.copy.git(&["show", "feature:basket.txt"]) + "\n", format!("top\n{}", after()));
    assert_eq!(states(&scene), ["ready"]);
}

#[test]
fn an_approval_on_gitlab_is_recorded_even_if_its_text_is_refused() {
    for answer in [Reply::json(422, json!({"message": "no"})), Reply::text(500, "")] {
        let scene = Scene::review();
        scene.draft(1, APPROVE, "Looks good.");
        scene.forge.fail(1, |call| call.is_write() && call.path.ends_with("/notes"), answer);
        scene.post(1).exits(1).says("your approval went out, but not its text");
        scene.agw(&["sent"]).ok().says("mr-shop-1 1  approve: ");
        scene.agw(&["drafts", scene.task]).ok().says("Your approval has gone out");
        scene.post(1).ok();
        assert_eq!(
            (scene.request().reviews.len(), scene.posted()),
            (1, vec!["Looks good.".into()])
        );
        assert_eq!(scene.agw(&["sent"]).ok().stdout.matches("approve: ").count(), 1);
    }
}
