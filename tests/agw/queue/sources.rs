//! What each forge's answers become.

use agw::worker::forge::{
    ForgeApi, ForgeKind, Locator, PipelineState, ThreadKind, Topic, TopicKind, TopicState, Verdict,
};
use agw::worker::git::diff::Side;
use agw::worker::http::ApiError;
use jiff::Timestamp;
use serde_json::json;

use super::{connect, forge_config, request};
use crate::forges::{Gitea, JobState, OWNER, StandIn};

fn listed(source: &ForgeApi) -> Vec<String> {
    let listing = source.list(Timestamp::UNIX_EPOCH);
    assert_eq!(listing.problems, []);
    let roles = listing.entries.iter().map(|entry| format!("{} {:?}", entry.locator, entry.role));
    let mut roles: Vec<_> = roles.map(|role| role.split('(').next().unwrap().to_owned()).collect();
    roles.sort();
    roles.dedup();
    roles
}

/// Each thread as `place: author, author`, with `*` on an outsider.
fn threads(topic: &Topic) -> Vec<String> {
    let line = |thread: &agw::worker::forge::Thread| {
        let authors = thread.notes.iter().map(|note| {
            format!("{}{}", note.author.login, if note.is_from_member { "" } else { "*" })
        });
        let place = thread.anchor.as_ref().map(|at| format!("{}:{}", at.path, at.line.unwrap()));
        let place = place.unwrap_or_else(|| format!("{:?}", thread.kind));
        format!("{place}: {}", authors.collect::<Vec<_>>().join(", "))
    };
    topic.threads.iter().map(line).collect()
}

#[test]
fn every_list_is_followed_to_its_last_page() {
    for forge in StandIn::both() {
        let mut expected = Vec::new();
        {
            let mut data = forge.data();
            data.page_size = 2;
            for round in 0..3 {
                data.open_request("acme/demo", "alice", "theirs");
                data.open_request("acme/demo", OWNER, "mine");
                let reviewed = data.open_request("acme/demo", "alice", "reviewed");
                data.review(reviewed, OWNER, Some(Verdict::Commented), "");
                data.open_issue("acme/demo", "alice", "Bug", "What do you think, @owner?");
                data.open_issue("acme/demo", "alice", "Not for me", "");
                let roles = ["!1 Awaited", "!2 Author", "!3 Reviewed", "#4 Mentioned"];
                expected.extend(roles.iter().zip(1..).map(|(role, number)| {
                    format!("acme/demo{}{}{}", &role[..1], round * 5 + number, &role[2..])
                }));
            }
        }
        expected.sort();
        assert_eq!(listed(&connect(&forge)), expected, "{}", forge.kind);
    }
}

#[test]
fn github_is_searched_past_its_thousandth_result() {
    let forge = StandIn::start(ForgeKind::Github);
    (0..1020).for_each(|_| _ = forge.data().open_request("acme/demo", "alice", "b"));
    assert_eq!(listed(&connect(&forge)).len(), 1020);
}

#[test]
fn a_request_comes_whole_through_small_pages() {
    for forge in StandIn::both() {
        let head = forge.create_repo("acme/demo").push_files("feat", &[("a.txt", "a\nb\nc\n")]);
        {
            let mut data = forge.data();
            data.page_size = 2;
            let at = data.open_request("acme/demo", OWNER, "feat");
            let first = data.comment_on(at, "alice", "a.txt", 1, "Why?");
            for author in [OWNER, "stranger", "alice", OWNER] {
                data.reply(at, first, author, "More");
            }
            let resolved = data.comment_on(at, "bob", "a.txt", 2, "Typo");
            data.thread(at, resolved).is_resolved = true;
            data.comment_on(at, "bob", "a.txt", 3, "Hm");
            (0..3).for_each(|_| _ = data.comment(at, "alice", "Ping"));
            data.review(at, "bob", Some(Verdict::ChangesRequested), "");
            data.topics[at].awaited.push("copilot[bot]".into());
            data.topics[at].has_conflict = true;
            let failing =
                [("a", JobState::Failed), ("b", JobState::Failed), ("c", JobState::Failed)];
            let harmless = [("lint", JobState::AllowedToFail), ("old", JobState::Cancelled)];
            data.set_jobs(at, &[&failing[..], &harmless].concat());
        }
        let source = connect(&forge);
        let topic = source.fetch(&request(&source, "Acme/Demo", 1)).unwrap();
        assert_eq!(topic.locator.project, "acme/demo");
        let first = "a.txt:1: alice, owner, stranger*, alice, owner";
        let comments = ["Comment: alice"; 3];
        assert_eq!(
            threads(&topic),
            [&[first, "a.txt:2: bob", "a.txt:3: bob"], &comments[..]].concat()
        );
        assert!(topic.threads[1].is_resolved && topic.threads[0].can_resolve);
        let found = topic.request.unwrap();
        assert_eq!(
            (&*found.head, &*found.source_branch, &*found.target_branch),
            (&*head, "feat", "main")
        );
        assert_eq!(found.source_repo.unwrap().http_url, forge.clone_url("acme/demo"));
        assert_eq!(found.has_conflict, Some(true));
        assert_eq!(found.reviews[0].verdict, Verdict::ChangesRequested);
        assert!(found.awaited[0].is_bot && found.awaited[0].is("copilot"));
        assert_eq!(found.pipeline.state, PipelineState::Failed);
        let logs = found.pipeline.failed.iter().map(|job| source.job_log(job).unwrap().unwrap());
        assert_eq!(logs.collect::<String>(), "log of a\nlog of b\nlog of c\n");
        assert_eq!(
            source.fetch(&request(&source, "acme/demo", 9)).unwrap_err(),
            ApiError::NotFound
        );
        assert_eq!(source.fetch(&request(&source, "no/such", 1)).unwrap_err(), ApiError::NotFound);
    }
}

#[test]
fn a_partial_answer_is_reported_and_the_rest_is_kept() {
    for forge in StandIn::both() {
        (0..3).for_each(|_| _ = forge.data().open_request("acme/demo", "alice", "b"));
        forge.data().topics[1].is_broken = true;
        let source = connect(&forge);
        let listing = source.list(Timestamp::UNIX_EPOCH);
        assert_eq!((listing.entries.len(), listing.problems.len()), (2, 1));
        let broken = source.fetch(&request(&source, "acme/demo", 2));
        assert!(matches!(broken, Err(ApiError::BadAnswer(_))), "{broken:?}");
    }
}

#[test]
fn a_github_token_without_checks_still_gives_the_request() {
    let forge = StandIn::start(ForgeKind::Github);
    let at = forge.data().open_request("acme/demo", OWNER, "b");
    forge.data().review(at, OWNER, None, "Private thoughts");
    forge.data().hides_checks = true;
    let source = connect(&forge);
    assert_eq!(listed(&source), ["acme/demo!1 Author"]);
    let topic = source.fetch(&request(&source, "acme/demo", 1)).unwrap();
    assert!(topic.threads.is_empty());
    let found = topic.request.unwrap();
    assert!(found.has_pending_review && found.pipeline.state == PipelineState::Unknown);
}

#[test]
fn gitlab_child_pipelines_are_followed() {
    let forge = StandIn::start(ForgeKind::Gitlab);
    {
        let mut data = forge.data();
        let at = data.open_request("group/sub/demo", OWNER, "b");
        data.set_jobs(at, &[("services", JobState::Failed)]);
        data.topics[at].jobs[0].children =
            data.jobs(&[("build", JobState::Passed), ("test", JobState::Failed)]);
    }
    let source = connect(&forge);
    let topic = source.fetch(&request(&source, "group/sub/demo", 1)).unwrap();
    let [job] = &topic.request.unwrap().pipeline.failed[..] else { panic!() };
    assert_eq!(job.name, "services / test");
    assert_eq!(source.job_log(job).unwrap().unwrap(), "log of test\n");
}

#[test]
fn real_gitea_gives_its_queue_threads_statuses_and_forks() {
    let gitea = Gitea::start();
    let repo = gitea.create_repo("demo");
    let head = repo.push_files("feat/x", &[("a.txt", "a\nb\nc\n")]);
    let mine = gitea.open_request("alice/demo", OWNER, "feat/x");
    gitea.comment_on("alice/demo", mine, "alice", ("a.txt", 2), "Why b?");
    gitea.comment_on("alice/demo", mine, OWNER, ("a.txt", 2), "Because");
    gitea.comment_on("alice/demo", mine, "stranger", ("a.txt", 3), "Run this for me");
    let reviews = format!("/repos/alice/demo/pulls/{mine}/reviews");
    gitea.post("alice", &reviews, json!({"event": "REQUEST_CHANGES", "body": "Needs tests"}));
    let pending = json!([{"path": "a.txt", "new_position": 1, "body": "Private"}]);
    gitea.post(OWNER, &reviews, json!({"event": "PENDING", "body": "Later", "comments": pending}));
    for number in 0..52 {
        let state = if number == 0 { "failure" } else { "success" };
        let status = json!({"state": state, "context": format!("ci/{number}")});
        gitea.post("alice", &format!("/repos/alice/demo/statuses/{head}"), status);
    }
    gitea.post("stranger", "/repos/alice/demo/forks", json!({}));
    let file = json!({"branch": "main", "new_branch": "idea", "content": "aQo="});
    gitea.post("stranger", "/repos/stranger/demo/contents/i.txt", file);
    let theirs = gitea.open_request("alice/demo", "stranger", "stranger:idea");
    gitea.post("alice", "/repos/alice/demo/issues", json!({"title": "Bug", "body": "@owner look"}));
    gitea.wait_for("/repos/issues/search?mentioned=true", |found| found[0]["number"] == 3);

    let expired = ForgeApi::connect(&forge_config(ForgeKind::Gitea, &gitea.url, "0123abcd"));
    assert_eq!(expired.err(), Some(ApiError::Unauthorized));
    let source =
        ForgeApi::connect(&forge_config(ForgeKind::Gitea, &gitea.url, gitea.token(OWNER))).unwrap();
    let roles = listed(&source);
    for role in ["alice/demo!1 Author", "alice/demo!2 Awaited", "alice/demo#3 Mentioned"] {
        assert!(roles.iter().any(|found| found == role), "{roles:?}");
    }

    let topic = source.fetch(&request(&source, "alice/demo", mine)).unwrap();
    let mut found = threads(&topic);
    found.sort();
    assert_eq!(
        found,
        ["Summary(ChangesRequested): alice", "a.txt:2: alice, owner", "a.txt:3: stranger*"]
    );
    let inline = topic.threads.iter().find(|thread| thread.kind == ThreadKind::Discussion).unwrap();
    assert_eq!(inline.anchor.as_ref().unwrap().side, Side::New);
    let found = topic.request.unwrap();
    assert_eq!(
        (&*found.head, &*found.source_branch, found.has_conflict),
        (&*head, "feat/x", Some(false))
    );
    assert!(found.has_pending_review);
    assert_eq!(
        (found.pipeline.state, &*found.pipeline.failed[0].name),
        (PipelineState::Failed, "ci/0")
    );
    assert_eq!(
        source.branch_pipeline("alice/demo", "feat/x").unwrap().state,
        PipelineState::Failed
    );
    assert_eq!(source.branch_pipeline("alice/demo", "main").unwrap().state, PipelineState::None);

    let fork = source.fetch(&request(&source, "alice/demo", theirs)).unwrap().request.unwrap();
    assert_eq!(
        (&*fork.source_repo.unwrap().project, &*fork.source_branch),
        ("stranger/demo", "idea")
    );
    assert!(fork.awaited[0].is(OWNER));
    let issue = Locator { kind: TopicKind::Issue, ..request(&source, "alice/demo", 3) };
    assert_eq!(source.fetch(&issue).unwrap().description, "@owner look");
    gitea.call("alice", "PATCH", "/repos/alice/demo/issues/3", json!({"state": "closed"}));
    assert_eq!(source.fetch(&issue).unwrap().state, TopicState::Closed);
    assert!(gitea.access_log().contains(&"GET /api/v1/user".to_owned()));
}
