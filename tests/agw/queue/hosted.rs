//! Where GitLab and GitHub say a thing in a way of their own.

use agw::worker::forge::{ForgeKind, Pipeline, PipelineState, TopicState, Verdict};
use jiff::Timestamp;

use super::fixture::{PROJECT, QueueFixture};
use super::{connect, request};
use crate::drafts::fixture::{FILE, RequestFixture, before};
use crate::forges::{JobState, OWNER, Reply, StandIn};

const FIRST: &str = "mr-demo-1";

fn pipeline(forge: &StandIn) -> Pipeline {
    let api = connect(forge);
    api.fetch(&request(&api, PROJECT, 1)).unwrap().request.unwrap().pipeline
}

#[test]
fn the_text_of_an_approval_on_gitlab_starts_no_fix() {
    let fixture = QueueFixture::gitlab();
    let at = fixture.request(OWNER, "mine");
    fixture.forge.data().comment(at, "alice", "Is this needed?");
    fixture.forge.data().clock += std::time::Duration::from_secs(600);
    fixture.forge.data().review(at, "alice", Some(Verdict::Approved), "LGTM");
    fixture.forge.data().review(at, "bob", Some(Verdict::Approved), "");
    fixture.forge.data().comment(at, "bob", "LGTM too");
    fixture.polls_quietly();
    assert_eq!(fixture.queue_row(FIRST)["action"], "Approved by alice");

    fixture.forge.data().clock += std::time::Duration::from_secs(600);
    fixture.forge.data().comment(at, "alice", "Wait, this breaks the build.");
    assert_eq!(fixture.poll(), [FIRST]);
}

#[test]
fn notes_on_the_code_are_a_review_on_gitlab_until_another_is_asked_for() {
    let fixture = QueueFixture::gitlab();
    let at = fixture.request("alice", "feat");
    fixture.agw(&["pause"]).ok();
    let action = || {
        fixture.polls_quietly();
        fixture.queue_row(FIRST)["action"].clone()
    };
    fixture.forge.data().comment(at, OWNER, "I will look tomorrow.");
    assert_eq!(action(), "Review");
    fixture.forge.data().comment_on(at, OWNER, "feat.txt", 1, "Why one?");
    assert_eq!(action(), "Wait for the author");
    fixture.repo.push_files("feat", &[("later.txt", "three\n")]);
    assert_eq!([action(), action()], ["Review the new commits"; 2]);
    fixture.forge.data().comment_on(at, OWNER, "later.txt", 1, "Why three?");
    assert_eq!(action(), "Wait for the author");
    fixture.forge.data().ask(at, OWNER);
    assert_eq!(action(), "Review");
}

#[test]
fn one_approval_is_not_enough_where_the_project_wants_two() {
    for fixture in QueueFixture::both() {
        let at = fixture.request(OWNER, "mine");
        fixture.forge.data().approvals_needed = 2;
        fixture.forge.data().review(at, "alice", Some(Verdict::Approved), "");
        fixture.polls_quietly();
        let row = fixture.queue_row(FIRST);
        assert_eq!([&row["need"], &row["action"]], ["wait", "Wait for more approvals"]);
        fixture.forge.data().review(at, "bob", Some(Verdict::Approved), "");
        fixture.polls_quietly();
        assert_eq!(fixture.queue_row(FIRST)["need"], "merge");
    }
}

#[test]
fn an_approval_that_gitlab_refuses_is_not_blamed_on_the_token() {
    let fixture = RequestFixture::own();
    fixture.draft(1, "kind: verdict\nverdict: approve", "");
    let said = fixture.post(1).exits(1).says("does not let you approve").stderr;
    assert!(!said.contains("token"), "{said}");
}

#[test]
fn a_request_without_commits_has_no_conflict() {
    let fixture = QueueFixture::gitlab();
    let at = fixture.request(OWNER, "mine");
    fixture.forge.data().topics[at].has_commits = false;
    fixture.polls_quietly();
}

#[test]
fn a_note_on_a_renamed_file_goes_where_gitlab_has_it() {
    let fixture = RequestFixture::bare(ForgeKind::Gitlab, "alice");
    fixture.copy.git(&["mv", FILE, "basket.txt"]);
    fixture.copy.git(&["mv", "README.md", "READ.md"]);
    let kept = before().lines().take(13).map(|line| format!("{line}\n")).collect::<String>();
    fixture.copy.push_files("feature", &[("basket.txt", &(kept + &"other\n".repeat(17)))]);
    fixture.set_up();
    fixture.draft(1, "kind: inline\npath: basket.txt\nline: 13", "Kept.");
    fixture.draft(2, "kind: inline\npath: READ.md\nline: 1", "Why the new name?");
    fixture.post(1).ok();
    fixture.post(2).ok().says("posted on the whole file");
    let places = fixture.request().threads.into_iter().map(|thread| thread.place.unwrap());
    let lines = Vec::from_iter(places.map(|place| (place.old_line, place.new_line)));
    assert_eq!(lines, [(Some(13), Some(13)), (None, None)]);
}

#[test]
fn a_status_from_outside_gitlab_has_no_log() {
    let forge = StandIn::start(ForgeKind::Gitlab);
    let at = forge.data().open_request(PROJECT, OWNER, "mine");
    forge.data().set_jobs(at, &[("jenkins", JobState::Failed), ("test", JobState::Failed)]);
    forge.data().topics[at].jobs[0].is_external = true;
    assert_eq!(
        Vec::from_iter(pipeline(&forge).failed.iter().map(|it| it.id.is_some())),
        [false, true]
    );
}

#[test]
fn a_reply_to_a_plain_comment_on_gitlab_says_that_it_opens_a_thread() {
    let fixture = RequestFixture::own();
    let id = fixture.forge.data().comment(0, "alice", "Why?");
    fixture.set_up();
    fixture.draft(1, &format!("kind: reply\nthread: {id:040}"), "Because.");
    fixture.agw(&["drafts", fixture.task]).ok().says("may hold up the merge");
}

#[test]
fn old_to_dos_are_not_read() {
    let forge = StandIn::start(ForgeKind::Gitlab);
    forge.data().page_size = 2;
    (0..9).for_each(|_| _ = forge.data().open_issue(PROJECT, "alice", "Bug", "Look, @owner"));
    let since = forge.data().topics[6].created_at;
    assert_eq!(connect(&forge).list(since).entries.len(), 3);
    let asks_for_mentions =
        |call: &&crate::forges::Call| call.query.values().any(|it| it == "mentioned");
    assert_eq!(forge.take_calls().iter().filter(asks_for_mentions).count(), 2);
}

#[test]
fn a_passing_run_on_github_does_not_hide_its_failing_namesake() {
    let forge = StandIn::start(ForgeKind::Github);
    let at = forge.data().open_request(PROJECT, OWNER, "mine");
    forge.data().set_jobs(at, &[("test", JobState::Failed), ("test", JobState::Passed)]);
    assert_eq!(pipeline(&forge).state, PipelineState::Passed, "a second try of the same job");
    forge.data().topics[at].jobs[1].event = "push";
    assert_eq!(pipeline(&forge).state, PipelineState::Failed);
}

#[test]
fn a_job_that_timed_out_has_failed() {
    for forge in StandIn::both() {
        let at = forge.data().open_request(PROJECT, OWNER, "mine");
        forge.data().set_jobs(at, &[("lint", JobState::Passed), ("test", JobState::TimedOut)]);
        let found = pipeline(&forge);
        assert_eq!((found.state, &*found.failed[0].name), (PipelineState::Failed, "test"));
    }
}

#[test]
fn a_retry_on_github_waits_for_the_rest_of_its_workflow() {
    let fixture = RequestFixture::new(ForgeKind::Github, OWNER);
    fixture.forge.data().set_jobs(0, &[("lint", JobState::Running), ("test", JobState::Failed)]);
    fixture.draft(1, "kind: retry\njob: test", "");
    fixture.post(1).exits(1).says("still running");
    fixture.assert_no_write();
}

#[test]
fn a_github_token_that_may_not_read_commits_still_gives_the_request() {
    let forge = StandIn::start(ForgeKind::Github);
    forge.data().open_request(PROJECT, OWNER, "mine");
    forge.data().hides_commits = true;
    assert_eq!(connect(&forge).list(Timestamp::UNIX_EPOCH).problems, []);
    assert_eq!(pipeline(&forge).state, PipelineState::Unknown);
}

#[test]
fn a_merged_request_leaves_the_queue_although_one_list_always_fails() {
    for fixture in QueueFixture::both() {
        fixture.agw(&["pause"]).ok();
        let (merged, open) = (fixture.request("alice", "a"), fixture.request("alice", "b"));
        let about_mentions = |call: &crate::forges::Call| {
            call.path.ends_with("/todos")
                || call.body["variables"].to_string().contains("mentions:")
        };
        fixture.forge.fail(999, about_mentions, Reply::text(403, "SAML enforcement"));
        let tasks = || {
            fixture.poll_exiting(1).1.says("some items may be missing");
            let rows = fixture.queue_status()["rows"].as_array().unwrap().clone();
            Vec::from_iter(rows.iter().map(|row| row["task"].clone()))
        };
        assert_eq!(tasks(), [FIRST, "mr-demo-2"]);
        fixture.forge.data().topics[merged].state = TopicState::Merged;
        assert_eq!(tasks(), ["mr-demo-2"]);
        fixture.forge.data().topics[open].state = TopicState::Merged;
        assert!(tasks().is_empty());
    }
}
