//! The drafts for another review and for the merge.

use agw::worker::forge::{ForgeKind, TopicState, Verdict};
use serde_json::json;

use crate::drafts::fixture::{FILE, PROJECT, RequestFixture};
use crate::drafts::hosted;
use crate::forges::issues::Change;
use crate::forges::{JobState, OWNER, Reply};
use crate::tickets::any_forge::{AnyForge, LABELLED, Server};

/// The owner's request, approved and polled. It had no task, and its merge is draft 1.
fn approved() -> impl Iterator<Item = RequestFixture> {
    [ForgeKind::Gitlab, ForgeKind::Github].into_iter().map(|kind| {
        let fixture = RequestFixture::bare(kind, OWNER);
        fixture.forge.data().set_jobs(0, &[("test", JobState::Passed)]);
        fixture.forge.data().review(0, "alice", Some(Verdict::Approved), "");
        fixture.agw(&["poll"]).ok().says("Next: merge the request");
        fixture.assert_no_write();
        fixture
    })
}

fn post_as_shown(fixture: &RequestFixture, shown: &serde_json::Value) -> crate::support::Ran {
    fixture.agw(&["post", fixture.task, "1", "--yes", "--hash", shown["hash"].as_str().unwrap()])
}

#[test]
fn a_merge_is_for_the_head_that_was_shown() {
    for fixture in approved() {
        fixture.copy.push_files("feature", &[(FILE, "slipped in\n")]);
        fixture.post(1).exits(1).says("the head is now");
        fixture.agw(&["poll"]).ok();
        assert!(
            fixture.listed(2)["body"].as_str().unwrap().contains("alice (of an earlier commit)")
        );

        // The forge refuses it if the head moves after agw's last look.
        fixture.forge.route(|data, call| {
            call.is_write().then(|| data.topics[0].head = "f".repeat(40)).and(None)
        });
        fixture.post(2).exits(1).says("HTTP 409");
        assert_eq!(fixture.request().state, TopicState::Open);
    }
}

#[test]
fn another_pipeline_or_method_needs_another_yes() {
    for fixture in approved() {
        let shown = fixture.listed(1);
        assert_eq!(
            shown["body"],
            "Pipeline: passed\nApprovals: alice\nReviews awaited: none\nMethod: a merge commit. The branch feature stays."
        );
        fixture.forge.data().set_jobs(0, &[("test", JobState::Failed)]);
        post_as_shown(&fixture, &shown).exits(1).says("The pipeline fails: test");
        fixture.forge.data().set_jobs(0, &[("test", JobState::Passed)]);
        fixture.forge.data().squashes = true;
        post_as_shown(&fixture, &shown).exits(1).says("one squashed commit");
        fixture.forge.data().approvals_needed = 2;
        fixture.post(1).exits(1).says("needs more approvals");
        fixture.assert_no_write();

        fixture.forge.data().approvals_needed = 1;
        fixture.forge.route(|data, call| {
            call.is_write().then(|| hosted::answer(data, call)).map(|_| Reply::Lost)
        });
        fixture.post(1).ok();
        fixture.post(1).ok().says("Already");
        assert_eq!(fixture.forge.take_calls().iter().filter(|call| call.is_write()).count(), 1);
        assert_eq!(fixture.remote(&["rev-list", "--merges", "main"]), "");
        assert_eq!(
            fixture.remote(&["rev-parse", "main^{tree}"]),
            fixture.remote(&["rev-parse", "feature^{tree}"])
        );
        assert_eq!(fixture.queue_row(fixture.task)["action"], "You merged it");
    }
}

#[test]
fn an_offer_that_was_rejected_does_not_come_back() {
    for fixture in approved() {
        fixture.agw(&["reject", fixture.task, "1"]).ok();
        fixture.forge.data().review(0, "bob", Some(Verdict::Approved), "");
        fixture.agw(&["poll"]).ok();
        assert_eq!(fixture.listing()["drafts"], json!([]));
    }
}

#[test]
fn another_review_is_offered_once_the_owner_has_answered_a_member() {
    for fixture in RequestFixture::on_both(OWNER) {
        fixture.agw(&["pause"]).ok();
        fixture.forge.data().ask(0, "alice");
        fixture.forge.data().review(0, "alice", Some(Verdict::ChangesRequested), "");
        let thread = fixture.forge.data().comment_on(0, "stranger", FILE, 11, "Me too.");
        fixture.forge.data().review(0, "stranger", Some(Verdict::Commented), "");
        fixture.forge.data().thread(0, thread).is_resolved = true;
        fixture.agw(&["poll"]).ok();
        assert_eq!(fixture.listing()["drafts"], json!([]));

        fixture.copy.push_files("feature", &[(FILE, "by hand\n")]);
        fixture.agw(&["poll"]).ok().says("Next: ask alice to review again");
        fixture.assert_no_write();
        fixture.forge.route(|data, call| {
            call.is_write().then(|| hosted::answer(data, call)).map(|_| Reply::Lost)
        });
        fixture.forge.data().thread(0, thread).is_resolved = false;
        fixture.post(1).ok().says("You have not answered 1 thread.");
        assert_eq!(fixture.request().awaited, ["alice"]);
    }
}

#[test]
fn nobody_elses_request_is_merged() {
    let fixture = RequestFixture::review();
    fixture.draft(1, "kind: merge", "");
    fixture.post(1).exits(1).says("only for yours");
}

#[test]
fn auto_merges_nothing_not_even_if_the_agent_drafts_it() {
    let forge = AnyForge::new(ForgeKind::Gitlab, &format!("{LABELLED}approval = 'auto'\n"));
    forge.open_issue("alice", "Add a file", "");
    forge.change(1, "alice", Change::Label("agent".into()));
    forge.use_stand_in(
        r"echo new >new.txt; printf -- '---\nkind: merge\n---\n' >_scratch/drafts/01-merge.md",
    );
    forge.agw(&["poll"]).ok();
    forge.review(2, Verdict::Approved, None);
    forge.agw(&["poll"]).ok();
    assert_eq!((forge.kinds(), forge.seen(2).state), (vec!["merge".into()], TopicState::Open));
}

#[test]
fn a_real_gitea_is_merged_by_its_own_rules() {
    let mut forge = AnyForge::new(ForgeKind::Gitea, "");
    forge.owner.task = "mr-shop-1";
    let (Server::Real(gitea), repo) = (&forge.server, format!("/repos/{PROJECT}")) else {
        unreachable!()
    };
    forge.git(&forge.clone, &["switch", "-qc", "mine"]);
    let head = forge.commit(&forge.clone, "Add a file", &[("a.txt", "a\n")]);
    forge.git(&forge.clone, &["push", "-q", "origin", "mine"]);
    gitea.wait_for_head(PROJECT, gitea.open_request(PROJECT, OWNER, "mine"), &head);
    let settings = json!({"has_pull_requests": true, "default_merge_style": "squash", "default_delete_branch_after_merge": true});
    gitea.call("alice", "PATCH", &repo, settings);
    gitea.post(
        "alice",
        &format!("{repo}/branch_protections"),
        json!({"rule_name": "main", "required_approvals": 2}),
    );
    forge.review(1, Verdict::Approved, None);
    forge.agw(&["poll"]).ok();
    forge.send("merge").exits(1).says("needs more approvals");

    gitea.call(
        "alice",
        "PATCH",
        &format!("{repo}/branch_protections/main"),
        json!({"required_approvals": 1}),
    );
    forge.send("merge").ok().says("one squashed commit. The branch mine is deleted.");
    assert_eq!(forge.sh(&forge.clone, "git fetch -qp; git log --format=%p -1 origin/main | wc -w; git branch -r --list '*/mine'"), "1");
}
