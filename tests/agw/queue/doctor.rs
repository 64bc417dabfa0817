//! What `doctor` says of forges and trackers. Its other lines depend on the machine.

use agw::worker::forge::ForgeKind;
use serde_json::json;

use crate::drafts::fixture::{PROJECT, RequestFixture};
use crate::forges::issues::Change;
use crate::forges::{JobState, OWNER, Reply};
use crate::support::Sandbox;
use crate::tickets::any_forge::{AnyForge, LABELLED, Server};
use crate::tickets::fixture::{TicketFixture, assert_holds};

fn findings(owner: &Sandbox) -> String {
    let said = owner.agw(&["doctor"]).stdout;
    let about = |line: &&str, what: &str| line.get(6..).is_some_and(|rest| rest.starts_with(what));
    let lines = said.lines().skip_while(|line| !about(line, "forge") && !about(line, "tickets"));
    Vec::from_iter(lines.take_while(|line| !about(line, "clone"))).join("\n")
}

#[test]
fn every_query_is_run_and_nothing_is_written() {
    for fixture in RequestFixture::on_both(OWNER) {
        fixture.forge.data().set_jobs(0, &[("test", JobState::Failed)]);
        let issue = fixture.forge.data().open_issue(PROJECT, "alice", "Bug", "");
        fixture.forge.data().change(issue, "alice", Change::Assign(OWNER.into()));
        fixture.forge.take_calls();
        let said = findings(&fixture);
        assert!(said.starts_with("ok") && said.lines().count() == 1, "{said}");
        let calls = fixture.forge.take_calls();
        assert!(!calls.iter().any(|call| call.is_write()));
        let file = format!(
            "{}/src/worker/forge/{}/queries.graphql",
            env!("CARGO_MANIFEST_DIR"),
            fixture.forge.kind
        );
        for query in
            crate::support::read(file).lines().filter_map(|line| line.strip_prefix("query "))
        {
            let name = query.split([' ', '(']).next().unwrap();
            assert!(calls.iter().any(|call| call.operation() == name), "{name} was not run");
        }
    }
}

#[test]
fn a_missing_field_is_named_with_what_needs_it() {
    let fixture = RequestFixture::own();
    fixture.forge.data().missing_fields = vec!["detailedMergeStatus", "failureMessage"];
    let said = findings(&fixture);
    assert_holds(&said, &["has no `detailedMergeStatus`", "Will not work: reading merge requests"]);
    // No pipeline here has failed, so no poll would have met this one.
    assert_holds(&said, &["has no `failureMessage`", "whose pipeline has failed"]);
    assert_eq!(said.matches("FAIL").count(), 2, "{said}");
}

#[test]
fn a_missing_permission_is_named_with_what_needs_it() {
    let fixture = RequestFixture::new(ForgeKind::Github, OWNER);
    fixture.forge.data().hides_commits = true;
    assert_holds(&findings(&fixture), &["may not read its commits", "fixing a failed pipeline"]);

    for fixture in RequestFixture::on_both(OWNER) {
        fixture.forge.data().token_may_write = false;
        fixture.forge.data().set_jobs(0, &[("test", JobState::Failed)]);
        let is_log = |call: &crate::forges::Call| call.path.contains("/jobs/");
        fixture.forge.fail(9, is_log, Reply::json(403, json!({"message": "Needs Actions: read"})));
        let parts =
            ["lacks the scope", "sending drafts", "Needs Actions: read", "the logs of failed jobs"];
        assert_holds(&findings(&fixture), &parts);
    }
}

#[test]
fn a_refused_list_or_project_says_what_will_not_work() {
    for refused in ["/issues", "/shop"] {
        let forge = AnyForge::new(ForgeKind::Gitlab, LABELLED);
        forge.stand_in().route(move |_, call| {
            let is_it =
                call.segments().last().is_some_and(|it| format!("/{it}").ends_with(refused));
            is_it.then(|| Reply::json(403, json!({"message": "No scope"})))
        });
        let said = findings(&forge);
        assert_holds(&said, &["No scope", "Will not work: taking tickets from forge/shop/agent"]);
        assert!(!said.contains("agw-run doctor"), "{said}");
        if refused == "/issues" {
            assert_eq!(
                said.matches("not tried, since a list could not be read").count(),
                2,
                "{said}"
            );
        }
    }
}

#[test]
fn a_real_gitea_and_its_issues_are_only_read() {
    let forge = AnyForge::new(ForgeKind::Gitea, LABELLED);
    let Server::Real(gitea) = &forge.server else { unreachable!() };
    assert_holds(&findings(&forge), &["not tried", "a request", "0 ready"]);
    forge.open_issue("stranger", "A crash", "");
    forge.change(1, "alice", Change::Label("agent".into()));
    let before = gitea.access_log().len();
    let said = findings(&forge);
    assert!(said.contains("1 ready in forge/shop/agent") && !said.contains("FAIL"), "{said}");
    let mut asked = gitea.access_log().split_off(before);
    asked.retain(|line| line.contains("/api/") && !line.ends_with("/issues/1/labels"));
    assert!(asked.iter().any(|line| line.ends_with("/timeline")), "{asked:?}");
    assert!(asked.iter().all(|line| line.starts_with("GET ")), "{asked:?}");
    assert_eq!(forge.seen(1).labels, ["agent"]);
}

#[test]
fn every_query_of_linears_is_run() {
    let fixture = TicketFixture::new(&["First"]);
    fixture.configure("");
    let said = findings(&fixture);
    assert!(said.starts_with("ok") && said.lines().count() == 1, "{said}");
    let mut calls = fixture.linear.workspace().calls.clone();
    calls.sort();
    calls.dedup();
    assert_eq!(calls, ["FindComment", "Project", "Ready", "Relations", "Ticket"]);
}
