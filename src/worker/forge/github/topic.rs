//! One pull request or issue, with its comments, reviews and threads.

use super::{all_of, checks, is_about_checks, operation, repository};
use crate::worker::forge::prelude::*;

#[derive(Deserialize)]
struct Data {
    repository: Option<RawRepository>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawRepository {
    name_with_owner: String,
    is_private: bool,
    topic: Option<RawTopic>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawTopic {
    id: String,
    url: String,
    title: String,
    body: String,
    state: String,
    created_at: Timestamp,
    updated_at: Timestamp,
    author: Option<Actor>,
    labels: Option<Page<Value>>,
    assignees: Option<Page<Value>>,
    comments: Page<RawNote>,
    #[serde(flatten)]
    request: Option<RawRequest>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawRequest {
    is_draft: bool,
    head_ref_oid: CommitId,
    head_ref_name: String,
    base_ref_name: String,
    mergeable: String,
    merge_state_status: String,
    review_decision: Option<String>,
    head_repository: Option<HeadRepository>,
    review_requests: Page<ReviewRequest>,
    timeline_items: Page<Value>,
    commits: Page<CommitNode>,
    reviews: Page<RawNote>,
    review_threads: Page<RawThread>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct HeadRepository {
    name_with_owner: String,
    url: String,
    ssh_url: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ReviewRequest {
    requested_reviewer: Option<Actor>,
}

#[derive(Deserialize)]
struct CommitNode {
    commit: checks::Commit,
}

#[derive(Deserialize)]
struct Actor {
    #[serde(rename = "__typename")]
    type_name: String,
    /// A team has none.
    login: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawThread {
    id: String,
    is_resolved: bool,
    viewer_can_resolve: bool,
    path: String,
    line: Option<u32>,
    original_line: Option<u32>,
    diff_side: String,
    comments: Page<RawNote>,
}

/// A comment, a review, or a note in a thread.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawNote {
    full_database_id: String,
    url: String,
    body: String,
    created_at: Timestamp,
    submitted_at: Option<Timestamp>,
    author_association: String,
    author: Option<Actor>,
    #[serde(default)]
    state: String,
    #[serde(alias = "originalCommit")]
    commit: Option<Value>,
}

/// A deleted account is null, and GitHub shows it as "ghost".
fn account(actor: Option<&Actor>) -> Account {
    Account {
        login: actor.and_then(|actor| actor.login.clone()).unwrap_or_else(|| "ghost".into()),
        is_bot: actor.is_some_and(|actor| actor.type_name == "Bot"),
    }
}

impl RawNote {
    fn commit(&self) -> Option<CommitId> {
        self.commit.as_ref()?["oid"].as_str().map(CommitId::new)
    }

    fn into_note(self, is_private: bool) -> Note {
        let is_member = matches!(&*self.author_association, "OWNER" | "MEMBER" | "COLLABORATOR");
        Note {
            id: self.full_database_id,
            author: account(self.author.as_ref()),
            is_from_member: is_member || is_private,
            body: self.body,
            created_at: self.submitted_at.unwrap_or(self.created_at),
            url: self.url,
        }
    }
}

pub fn fetch(api: &ForgeApi, locator: &Locator) -> ApiResult<Topic> {
    let mut variables = repository(&locator.project);
    variables["number"] = json!(locator.number);
    let name = if locator.kind == TopicKind::Request { "Request" } else { "Issue" };
    let answer = api.client.query::<Data>(&operation(name), variables)?;
    // A team that the token may not see is no reason to lose the request.
    let mut errors = answer.errors.iter().filter(|error| !error.is_under("requestedReviewer"));
    if let Some(error) = errors.clone().find(|error| !is_about_checks(error)) {
        return Err(error.to_api_error());
    }
    let has_checks = errors.next().is_none();
    let Some(RawRepository { name_with_owner, is_private, topic: Some(raw) }) =
        answer.data.repository
    else {
        return Err(ApiError::NotFound);
    };
    let comments = all_of(api, raw.comments, "MoreComments", &raw.id)?.into_iter();
    let mut topic = Topic {
        locator: api.locator(name_with_owner, locator.kind, locator.number),
        url: raw.url,
        title: raw.title,
        description: raw.body,
        author: account(raw.author.as_ref()),
        state: TopicState::named(&raw.state),
        created_at: raw.created_at,
        updated_at: raw.updated_at,
        threads: comments.map(|note| Thread::comment(note.into_note(is_private))).collect(),
        labels: graphql::texts(raw.labels, "name"),
        assignees: graphql::texts(raw.assignees, "login"),
        assignment: None,
        request: None,
    };
    if locator.kind == TopicKind::Request {
        let partial = || ApiError::bad_answer("a part of the pull request is missing");
        let request = raw.request.ok_or_else(partial)?;
        add_request(api, &mut topic, &raw.id, request, is_private, has_checks)?;
    }
    Ok(topic)
}

fn obstacle(merge_state: &str, review_decision: Option<&str>) -> Option<Obstacle> {
    let cause = match (merge_state, review_decision) {
        (_, Some("REVIEW_REQUIRED")) => return Some(Obstacle::Approvals),
        ("BLOCKED", Some("CHANGES_REQUESTED")) => "changes were requested",
        ("BLOCKED", _) => "the rules of its target branch are not met",
        ("BEHIND", _) => "it must be brought up to date with its target",
        _ => return None,
    };
    Some(Obstacle::Other(cause.into()))
}

fn add_request(
    api: &ForgeApi,
    topic: &mut Topic,
    id: &str,
    raw: RawRequest,
    is_private: bool,
    has_checks: bool,
) -> ApiResult<()> {
    let (mut reviews, mut has_pending_review) = (Vec::new(), false);
    for review in all_of(api, raw.reviews, "MoreReviews", id)? {
        let verdict = match &*review.state {
            "PENDING" => {
                has_pending_review = true;
                continue;
            }
            "APPROVED" => Verdict::Approved,
            "CHANGES_REQUESTED" => Verdict::ChangesRequested,
            _ => Verdict::Commented,
        };
        let head = review.commit();
        let note = review.into_note(is_private);
        let (author, at) = (note.author.clone(), Some(note.created_at));
        let is_from_member = note.is_from_member;
        reviews.push(Review { author, is_from_member, verdict, head, at, logged_at: None });
        topic.threads.extend(Thread::summary(verdict, note));
    }
    for thread in all_of(api, raw.review_threads, "MoreThreads", id)? {
        let mut notes = all_of(api, thread.comments, "MoreReplies", &thread.id)?;
        notes.retain(|note| note.state != "PENDING");
        // An outdated thread has no line in the present diff.
        let (line, commit) = match thread.line {
            Some(line) => (Some(line), Some(raw.head_ref_oid.clone())),
            None => (thread.original_line, notes.first().and_then(RawNote::commit)),
        };
        let side = if thread.diff_side == "LEFT" { Side::Old } else { Side::New };
        topic.threads.push(Thread {
            id: thread.id,
            kind: ThreadKind::Discussion,
            is_resolved: thread.is_resolved,
            can_resolve: thread.viewer_can_resolve,
            anchor: Some(Anchor { path: thread.path, line, side, commit }),
            notes: notes.into_iter().map(|note| note.into_note(is_private)).collect(),
        });
    }
    let pipeline = if has_checks {
        let commit = raw.commits.into_nodes().last().map(|node| node.commit);
        checks::of_commit(api, &topic.locator.project, commit.unwrap_or_default())?
    } else {
        Pipeline::with_state(PipelineState::Unknown)
    };
    let awaited = raw.review_requests.into_nodes().filter_map(|it| it.requested_reviewer);
    let events = Vec::from_iter(raw.timeline_items.into_nodes());
    let asks =
        |key: &str, value: &str| events.iter().find(|it| it["requestedReviewer"][key] == value);
    // The event does not say who is in a team.
    let asked = asks("login", &api.me).or(asks("__typename", "Team"));
    topic.request = Some(Request {
        asked_at: asked.and_then(|event| event["createdAt"].as_str()?.parse().ok()),
        is_draft: raw.is_draft,
        head: raw.head_ref_oid,
        diff_refs: None,
        target_branch: raw.base_ref_name,
        source_branch: raw.head_ref_name,
        source_repo: raw.head_repository.map(|repo| ForgeRepo {
            project: repo.name_with_owner,
            http_url: format!("{}.git", repo.url),
            ssh_url: repo.ssh_url,
        }),
        has_conflict: (raw.mergeable != "UNKNOWN").then(|| raw.mergeable == "CONFLICTING"),
        obstacle: obstacle(&raw.merge_state_status, raw.review_decision.as_deref()),
        pushed_at: None,
        pipeline,
        awaited: awaited.filter(|it| it.login.is_some()).map(|it| account(Some(&it))).collect(),
        reviews,
        has_pending_review,
    });
    Ok(())
}
