//! Makes every kind of REST call, so that `.ci/checks/rest` can hold each against its forge's
//! OpenAPI description.

use agw::worker::forge::{
    ForgeApi, ForgeKind, Job, Locator, NewRequest, NewReview, Post, Route, TopicKind, Trigger,
};
use agw::worker::git::diff::{FileDiff, Place, Position, Side};
use agw::worker::http::write;
use jiff::Timestamp;
use serde_json::json;

use super::{connect, request};
use crate::drafts::fixture::{FILE, PROJECT, RequestFixture, push_feature};
use crate::forges::{Gitea, OWNER, StandIn, WorkCopy};

#[test]
#[ignore = "skipped without the forges' OpenAPI files; .ci/checks/rest runs it"]
fn every_rest_call_is_recorded() {
    let github = RequestFixture::bare(ForgeKind::Github, "alice");
    github.forge.data().open_issue(PROJECT, "alice", "Bug", "");
    github.forge.data().comment_on(0, "alice", FILE, 11, "Why?");
    make_every_call(&connect(&github.forge), &github.copy);

    let gitea = Gitea::start();
    let (copy, recorder) = (gitea.create_repo("shop"), gitea.recorder());
    push_feature(&copy);
    gitea.open_request(PROJECT, "alice", "feature");
    gitea.post("alice", &format!("/repos/{PROJECT}/issues"), json!({"title": "Bug"}));
    gitea.comment_on(PROJECT, 1, "alice", (FILE, 11), "Why?");
    gitea.post("alice", &format!("/repos/{PROJECT}/issues/1/comments"), json!({"body": "Hm."}));
    let status =
        json!({"state": "failure", "context": "test", "target_url": "/actions/runs/1/jobs/0"});
    gitea.post(
        "alice",
        &format!("/repos/{PROJECT}/statuses/{}", copy.git(&["rev-parse", "feature"])),
        status,
    );
    // As a send that was cut off leaves it.
    let pending = json!({"event": "PENDING", "body": "<!-- agw:left -->"});
    gitea.post(OWNER, &format!("/repos/{PROJECT}/pulls/1/reviews"), pending);
    make_every_call(&connect(&recorder), &copy);

    let lines = |forge: &StandIn| {
        let line = |it: crate::forges::Call| {
            let call = json!({"forge": forge.kind.to_string(), "method": it.method, "path": it.path, "query": it.query, "body": it.body});
            format!("{call}\n")
        };
        String::from_iter(forge.take_calls().into_iter().map(line))
    };
    let file = std::env::var_os("AGW_REST_CALLS").expect("the file to write them to");
    std::fs::write(file, lines(&github.forge) + &lines(&recorder)).unwrap();
}

/// On request 1 and issue 2.
fn make_every_call(api: &ForgeApi, copy: &WorkCopy) {
    let (forge, issue) =
        (api.config.kind, Locator { kind: TopicKind::Issue, ..request(api, PROJECT, 2) });
    let (topic, mut found) = (
        &api.fetch(&request(api, PROJECT, 1)).unwrap(),
        api.check_up(&[PROJECT.into()], Timestamp::UNIX_EPOCH),
    );
    api.check_issue(&issue, &mut found);
    assert!(found.gaps.is_empty(), "{:?}", found.gaps);
    for trigger in [Trigger::Assigned, Trigger::Label("agent".into())] {
        api.open_issues(PROJECT, &trigger).unwrap();
    }
    let job = Job {
        name: "test".into(),
        id: Some(1),
        project: PROJECT.into(),
        url: None,
        summary: String::new(),
        is_in_running_workflow: false,
    };
    api.job_log(&job).unwrap().expect_err("there is no such job");

    let head = topic.request.as_ref().unwrap().head.clone();
    let diff = FileDiff::read(&copy.folder, ["main", &head], FILE, Side::New).unwrap().unwrap();
    let place = Place { path: FILE.into(), side: Side::New, first: 11, last: 12 };
    let range = Position { place, head, first: 10, last: 11, diff };
    let removed = range.diff.find(Side::Old, 20).unwrap();
    let removed = Position { first: removed, last: removed, ..range.clone() };
    let post = &mut Post {
        api,
        topic,
        body: "Text.",
        marker: "<!-- agw:1 -->".into(),
        remarks: &mut Vec::new(),
    };
    let thread = topic.threads.iter().find(|thread| thread.anchor.is_some()).unwrap();
    let notes =
        [forge.inline(post, &range), forge.inline(post, &removed), forge.reply(post, thread)]
            .map(Result::unwrap);
    let comments = notes.iter().filter_map(|note| note.comment.clone()).collect();
    let review = NewReview { api, topic, comments, texts: vec![post.marked()], approves: None };
    let project = forge.repository(api, PROJECT).unwrap();
    let route = &Route { from: project.clone(), branch: "feature".into(), to: project };

    let mut calls = Vec::from_iter(notes.into_iter().flat_map(|note| note.calls));
    calls.extend([
        forge.note(post),
        forge.open(&NewRequest { route, target: "main", title: "Title", body: "Text." }),
    ]);
    calls.extend(
        [forge.review(&review), forge.verdict(post, false), forge.verdict(post, true)]
            .into_iter()
            .flat_map(Result::unwrap),
    );
    calls.extend(forge.retry(&job, 1));
    calls.extend(forge.resolve(api, topic, thread));
    calls.extend(forge.request_review(api, topic, &["alice"]).unwrap());
    calls.push(forge.merge(api, topic).unwrap().call);
    let issue = api.fetch(&issue).unwrap();
    calls.extend(forge.relabel(api, &issue, Some("new"), &[]).unwrap());
    // Only their form matters here, and some are refused, such as a second request for one branch.
    calls.iter().for_each(|call| drop(write::send(&api.client, call)));
    for call in forge.relabel(api, &issue, None, &["new"]).unwrap() {
        write::send(&api.client, &call).unwrap();
    }
}
