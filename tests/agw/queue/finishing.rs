//! The drafts for another review and for the merge.

use agw::worker::forge::{ForgeKind, TopicState, Verdict};
use serde_json::json;

use crate::drafts::fixture::{FILE, Owner, PROJECT, RequestFixture};
use crate::drafts::hosted;
use crate::forges::issues::Change;
use crate::forges::{Gitea, JobState, OWNER, Reply};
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

fn post_as_shown(fixture: &Owner, shown: &serde_json::Value) -> crate::support::Ran {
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
fn another_pipeline_or_method_needs_another_confirmation() {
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
fn a_hash_does_not_cover_an_objection_that_came_later() {
    let approvals = RequestFixture::on_both("alice")
        .inspect(|it| it.draft(1, "kind: verdict\nverdict: approve", ""));
    for fixture in approved().chain(approvals) {
        let shown = fixture.listed(1);
        fixture.forge.data().comment_on(0, "bob", FILE, 11, "Data loss.");
        post_as_shown(&fixture, &shown).exits(1).says("1 thread is open").says("changed after");
        let shown = fixture.listed(1);
        fixture.forge.data().ask(0, "bob");
        fixture.forge.data().review(0, "bob", Some(Verdict::ChangesRequested), "");
        post_as_shown(&fixture, &shown).exits(1).says("bob has requested changes");
        assert_ne!(fixture.listed(1)["hash"], shown["hash"]);
        fixture.assert_no_write();
    }
}

#[test]
fn a_merge_shows_new_and_unanswered_comments_and_is_bound_to_them() {
    for fixture in approved() {
        // The stand-in's clock is a day behind, so these are older than the draft.
        let shown = fixture.listed(1);
        let id = fixture.forge.data().comment(0, "bob", "Not before Monday.");
        post_as_shown(&fixture, &shown).exits(1).says("│ Not before Monday.").says("changed after");
        let edited = fixture.listed(1);
        fixture.forge.data().thread(0, id).notes[0].body = "Never.".into();
        post_as_shown(&fixture, &edited).exits(1).says("bob wrote: Never.");
        fixture.forge.data().comment(0, OWNER, "We have talked.");
        assert_eq!(fixture.listed(1)["hash"], shown["hash"]);

        fixture.forge.data().clock = jiff::Timestamp::now();
        let id = fixture.forge.data().comment_on(0, "bob", FILE, 11, "This drops the table.");
        fixture.forge.data().thread(0, id).is_resolved = true;
        post_as_shown(&fixture, &shown).exits(1).says("│ This drops the table.");
        fixture.assert_no_write();
        post_as_shown(&fixture, &fixture.listed(1)).ok();
    }
}

#[test]
fn a_check_without_a_result_is_no_pass_and_starts_no_fix() {
    for state in [JobState::Manual, JobState::ActionRequired, JobState::Cancelled] {
        for fixture in approved() {
            // There it may have run out of time, and counts as failed.
            if (state, fixture.forge.data().kind) == (JobState::Cancelled, ForgeKind::Github) {
                continue;
            }
            let shown = fixture.listed(1);
            fixture.forge.data().set_jobs(0, &[("lint", JobState::Passed), ("test", state)]);
            post_as_shown(&fixture, &shown).exits(1).says("Pipeline: NOT FINISHED");
            fixture.agw(&["poll"]).ok();
            let row = fixture.queue_row(fixture.task);
            assert_eq!([&row["need"], &row["run"]], ["wait", "idle"], "{state:?}");
            assert_eq!(fixture.listing()["drafts"], json!([]));
            fixture.assert_no_write();
        }
    }
}

#[test]
fn an_outsiders_approval_on_github_is_marked_and_offers_no_merge() {
    let fixture = RequestFixture::bare(ForgeKind::Github, OWNER);
    fixture.forge.data().review(0, "stranger", Some(Verdict::Approved), "");
    fixture.agw(&["poll"]).ok();
    assert_eq!(fixture.queue_row(fixture.task)["action"], "Wait for a review");
    fixture.forge.data().review(0, "alice", Some(Verdict::Approved), "");
    fixture.forge.data().forbids_merge_commits = true;
    fixture.agw(&["poll"]).ok();
    let shown = fixture.agw(&["drafts", fixture.task]).ok();
    shown.says("Approvals: stranger (not a member), alice").says("one squashed commit");
}

#[test]
fn the_offer_to_merge_lasts_only_while_the_request_is_ready() {
    for fixture in approved() {
        fixture.agw(&["pause"]).ok();
        let is_offered = || {
            fixture.agw(&["poll"]).ok();
            fixture.queue_row(fixture.task)["next"] == "merge the request"
        };
        fixture.forge.data().set_jobs(0, &[("test", JobState::Failed)]);
        assert!(!is_offered());
        fixture.forge.data().set_jobs(0, &[("test", JobState::Passed)]);
        assert!(is_offered());
        fixture.forge.data().ask(0, "bob");
        fixture.forge.data().review(0, "bob", Some(Verdict::ChangesRequested), "");
        assert!(!is_offered());

        fixture.draft(9, "kind: merge", "");
        assert!(is_offered(), "the owner's own draft stays");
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

/// The owner's request 1 on a real Gitea, and its head.
fn on_gitea() -> (AnyForge, String) {
    let mut forge = AnyForge::new(ForgeKind::Gitea, "");
    forge.owner.task = "mr-shop-1";
    forge.git(&forge.clone, &["switch", "-qc", "mine"]);
    let head = forge.commit(&forge.clone, "Add a file", &[("a.txt", "a\n")]);
    forge.git(&forge.clone, &["push", "-q", "origin", "mine"]);
    let gitea = real(&forge);
    gitea.wait_for_head(PROJECT, gitea.open_request(PROJECT, OWNER, "mine"), &head);
    (forge, head)
}

/// Gitea checks a request again after each change to its target's rules, and merges none meanwhile.
fn wait_until_checked(gitea: &Gitea) {
    gitea.wait_for(&format!("/repos/{PROJECT}/pulls/1"), |pull| pull["mergeable"] == true);
}

fn real(forge: &AnyForge) -> &Gitea {
    let Server::Real(gitea) = &forge.server else { unreachable!() };
    gitea
}

#[test]
fn a_real_gitea_is_not_merged_over_an_outsiders_comment_or_a_check_without_a_result() {
    let (forge, head) = on_gitea();
    let (gitea, repo) = (real(&forge), format!("/repos/{PROJECT}"));
    let (reviews, rule) = (format!("{repo}/pulls/1/reviews"), format!("{repo}/branch_protections"));
    let status = |context: &str, state: &str, description: &str| {
        let body = json!({"context": context, "state": state, "description": description});
        gitea.post("alice", &format!("{repo}/statuses/{head}"), body);
    };
    let row = || {
        forge.agw(&["poll"]).ok();
        forge.queue_row(forge.task)
    };
    gitea.post("alice", &rule, json!({"rule_name": "main", "required_approvals": 2}));
    wait_until_checked(gitea);
    gitea.post("stranger", &reviews, json!({"event": "APPROVED"}));
    assert_eq!(row()["action"], "Wait for a review");

    forge.review(1, Verdict::Approved, None);
    status("ci/lint", "success", "");
    status("ci/test", "failure", "Has been cancelled");
    assert_eq!(row()["next"], "get the pipeline to finish: ci/test (cancelled)");
    status("ci/test", "skipped", "");
    assert_eq!(row()["need"], "merge");
    forge.post(1).exits(1).says("needs more approvals").says("stranger (not a member), alice");

    let checks = json!({"required_approvals": 1, "enable_status_check": true, "status_check_contexts": ["ci/*", "audit"]});
    gitea.call("alice", "PATCH", &format!("{rule}/main"), checks);
    assert_eq!(forge.listed(1)["reason"], "its required checks must pass first: audit");
    status("audit", "success", "");

    let styles = json!({"has_pull_requests": true, "default_merge_style": "merge", "allow_merge_commits": false,
        "allow_rebase": false, "allow_rebase_explicit": false, "allow_squash_merge": true});
    gitea.call("alice", "PATCH", &repo, styles);
    let shown = forge.listed(1);
    gitea.post("alice", &reviews, json!({"event": "COMMENT", "body": "This drops the table."}));
    post_as_shown(&forge, &shown).exits(1).says("This drops the table.").says("changed after");
    wait_until_checked(gitea);
    post_as_shown(&forge, &forge.listed(1)).ok().says("one squashed commit");
    assert_eq!(forge.seen(1).state, TopicState::Merged);
}

#[test]
fn a_real_gitea_is_merged_by_its_own_rules() {
    let (forge, _) = on_gitea();
    let (gitea, repo) = (real(&forge), format!("/repos/{PROJECT}"));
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
    wait_until_checked(gitea);
    forge.send("merge").ok().says("one squashed commit. The branch mine is deleted.");
    assert_eq!(forge.sh(&forge.clone, "git fetch -qp; git log --format=%p -1 origin/main | wc -w; git branch -r --list '*/mine'"), "1");
}
