//! One merge request or issue, with its discussions.

use super::pipeline::{self, RawPipeline};
use super::{User, part, rest_id, reviews, topic_path};
use crate::worker::forge::prelude::*;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawProject {
    full_path: String,
    visibility: Option<String>,
    topic: Option<RawTopic>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawTopic {
    web_url: String,
    title: String,
    description: Option<String>,
    state: String,
    created_at: Timestamp,
    updated_at: Timestamp,
    author: Option<User>,
    labels: Option<Page<Value>>,
    assignees: Option<Page<Value>>,
    discussions: Page<Discussion>,
    #[serde(flatten)]
    request: Option<RawRequest>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawRequest {
    draft: bool,
    diff_head_sha: Option<CommitId>,
    source_branch: String,
    target_branch: String,
    conflicts: bool,
    merge_status_enum: Option<String>,
    detailed_merge_status: Option<String>,
    commit_count: Option<u64>,
    source_branch_exists: bool,
    target_branch_exists: bool,
    approved_by: Option<Page<User>>,
    diff_refs: Option<DiffRefs>,
    source_project: Option<SourceProject>,
    head_pipeline: Option<RawPipeline>,
    reviewers: Option<Page<User>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SourceProject {
    full_path: String,
    http_url_to_repo: Option<String>,
    ssh_url_to_repo: Option<String>,
}

#[derive(Deserialize)]
struct Discussion {
    id: String,
    resolvable: bool,
    resolved: bool,
    notes: Page<RawNote>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Position {
    file_path: String,
    new_line: Option<u32>,
    old_line: Option<u32>,
    diff_refs: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawNote {
    id: String,
    system: bool,
    body: String,
    created_at: Timestamp,
    url: Option<String>,
    max_access_level_of_author: Option<String>,
    author: Option<User>,
    user_permissions: Value,
    position: Option<Position>,
}

fn account(user: Option<&User>) -> Account {
    user.map_or(Account { login: "ghost".into(), is_bot: false }, User::account)
}

impl RawNote {
    fn into_note(self, is_private: bool) -> Note {
        let level = self.max_access_level_of_author.map(|level| level.to_lowercase());
        let is_outsider = matches!(level.as_deref(), None | Some("no access" | "minimal access"));
        Note {
            id: rest_id(&self.id).to_owned(),
            author: account(self.author.as_ref()),
            is_from_member: is_private || !is_outsider,
            body: self.body,
            created_at: self.created_at,
            url: self.url.unwrap_or_default(),
        }
    }
}

pub fn fetch(api: &ForgeApi, locator: &Locator) -> ApiResult<Topic> {
    fetch_with_log(api, locator).map(|(topic, _)| topic)
}

/// With the system notes, oldest first.
pub fn fetch_with_log(api: &ForgeApi, locator: &Locator) -> ApiResult<(Topic, Vec<Note>)> {
    let (first, more) = match locator.kind {
        TopicKind::Request => ("Request", "MoreOfRequest"),
        TopicKind::Issue => ("Issue", "MoreOfIssue"),
    };
    let variables = json!({"project": locator.project, "iid": locator.number.to_string()});
    let project: RawProject = part(api, first, variables.clone(), "/project")?;
    let mut raw = project.topic.ok_or(ApiError::NotFound)?;
    let discussions = raw.discussions.and_the_rest(|after| {
        let mut variables = variables.clone();
        variables["after"] = json!(after);
        part(api, more, variables, "/project/parent/page")
    })?;
    let is_private = project.visibility.as_deref() == Some("private");
    let mut log = Vec::new();
    let threads = discussions.into_iter().map(|it| thread(api, it, is_private, &mut log));
    if locator.kind == TopicKind::Request && raw.request.is_none() {
        return Err(ApiError::bad_answer("a part of the merge request is missing"));
    }
    let people = raw.request.as_mut().map(|it| [it.reviewers.take(), it.approved_by.take()]);
    let [reviewers, approvers] = people
        .unwrap_or_default()
        .map(|page| Vec::from_iter(page.into_iter().flat_map(Page::into_nodes)));
    let mut topic = Topic {
        locator: api.locator(project.full_path, locator.kind, locator.number),
        url: raw.web_url,
        title: raw.title,
        description: raw.description.unwrap_or_default(),
        author: account(raw.author.as_ref()),
        state: TopicState::named(&raw.state),
        created_at: raw.created_at,
        updated_at: raw.updated_at,
        threads: threads.collect::<Result<_, _>>()?,
        labels: graphql::texts(raw.labels, "title"),
        assignees: graphql::texts(raw.assignees, "username"),
        assignment: None,
        request: raw.request.map(|raw| request(api, raw)).transpose()?,
    };
    log.sort_by_key(|entry| entry.created_at);
    reviews::add(&mut topic, &reviewers, &approvers, &log);
    let asked = log.iter().find(|entry| reviews::names(&entry.body, reviews::ASKED, &api.me));
    topic
        .request
        .iter_mut()
        .for_each(|request| request.asked_at = asked.map(|entry| entry.created_at));
    trigger_conflict_check(api, &topic);
    Ok((topic, log))
}

/// Once the target has moved, GitLab looks for a conflict only when the request's page or its REST
/// form is read. A later poll finds the result.
fn trigger_conflict_check(api: &ForgeApi, topic: &Topic) {
    let is_unchecked = topic.request.as_ref().is_some_and(|it| it.has_conflict.is_none());
    if is_unchecked && topic.state == TopicState::Open && topic.author.is(&api.me) {
        drop(api.client.get::<Value>(&topic_path(topic)));
    }
}

fn request(api: &ForgeApi, raw: RawRequest) -> ApiResult<Request> {
    // `conflicts` is true for whatever git cannot merge, such as nothing at all.
    let has_both_sides =
        raw.commit_count != Some(0) && raw.source_branch_exists && raw.target_branch_exists;
    let is_checked =
        matches!(raw.merge_status_enum.as_deref(), Some("CAN_BE_MERGED" | "CANNOT_BE_MERGED"));
    Ok(Request {
        is_draft: raw.draft,
        head: raw.diff_head_sha.unwrap_or_default(),
        diff_refs: raw.diff_refs,
        target_branch: raw.target_branch,
        source_branch: raw.source_branch,
        source_repo: raw.source_project.map(|project| ForgeRepo {
            project: project.full_path,
            http_url: project.http_url_to_repo.unwrap_or_default(),
            ssh_url: project.ssh_url_to_repo.unwrap_or_default(),
        }),
        has_conflict: is_checked.then_some(raw.conflicts && has_both_sides),
        obstacle: raw.detailed_merge_status.as_deref().and_then(obstacle),
        pipeline: pipeline::read(api, raw.head_pipeline)?,
        // Draft notes stay private whatever else is posted.
        has_pending_review: false,
        ..Request::default()
    })
}

/// Each release adds some, so one that is not known is shown by its name.
fn obstacle(status: &str) -> Option<Obstacle> {
    Some(Obstacle::Other(match status {
        "MERGEABLE" | "UNCHECKED" | "CHECKING" | "PREPARING" | "APPROVALS_SYNCING" => return None,
        "NOT_APPROVED" => return Some(Obstacle::Approvals),
        "CI_MUST_PASS" | "CI_STILL_RUNNING" => "its pipeline must pass first".into(),
        "DISCUSSIONS_NOT_RESOLVED" => "its threads must be resolved first".into(),
        "NEED_REBASE" => "it must be rebased first".into(),
        "REQUESTED_CHANGES" => "changes were requested".into(),
        other => format!("GitLab says \"{}\"", other.to_lowercase().replace('_', " ")),
    }))
}

fn thread(
    api: &ForgeApi,
    discussion: Discussion,
    is_private: bool,
    log: &mut Vec<Note>,
) -> ApiResult<Thread> {
    let first_id = discussion.notes.first().map(|note| note.id.clone());
    let mut notes = discussion.notes.and_the_rest(|after| {
        let variables = json!({"note": first_id, "after": after});
        part(api, "MoreNotes", variables, "/note/discussion/notes")
    })?;
    log.extend(notes.extract_if(.., |note| note.system).map(|note| note.into_note(is_private)));
    let first = notes.first();
    let stands_alone = !discussion.resolvable && notes.len() == 1;
    Ok(Thread {
        id: rest_id(&discussion.id).to_owned(),
        kind: if stands_alone { ThreadKind::Comment } else { ThreadKind::Discussion },
        is_resolved: discussion.resolved,
        can_resolve: discussion.resolvable
            && first.is_some_and(|note| note.user_permissions["resolveNote"] == true),
        anchor: first.and_then(|note| note.position.as_ref()).map(|position| Anchor {
            path: position.file_path.clone(),
            line: position.new_line.or(position.old_line),
            side: match (position.new_line, position.old_line) {
                (None, Some(_)) => Side::Old,
                _ => Side::New,
            },
            commit: position.diff_refs["headSha"].as_str().map(CommitId::new),
        }),
        notes: notes.into_iter().map(|note| note.into_note(is_private)).collect(),
    })
}
