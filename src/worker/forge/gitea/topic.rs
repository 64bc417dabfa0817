//! One pull request or issue. Gitea has no thread ids, so notes on one line make a thread.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;

use super::{User, account, statuses};
use crate::worker::forge::{
    Anchor, ForgeApi, ForgeRepo, Locator, Note, Request, Review, Thread, ThreadKind, Topic,
    TopicKind, TopicState, Verdict,
};
use crate::worker::git::CommitId;
use crate::worker::git::diff::Side;
use crate::worker::http::ApiError;

#[derive(Deserialize)]
struct RawTopic {
    html_url: String,
    title: String,
    body: String,
    state: String,
    created_at: Timestamp,
    updated_at: Timestamp,
    user: Option<User>,
    comments: u64,
    /// Set on a pull request that was asked for as an issue.
    pull_request: Option<serde::de::IgnoredAny>,
    #[serde(flatten)]
    request: Option<RawRequest>,
}

#[derive(Deserialize)]
struct RawRequest {
    #[serde(default)]
    draft: bool,
    merged: bool,
    mergeable: bool,
    merge_base: CommitId,
    base: Branch,
    head: Branch,
}

#[derive(Deserialize)]
struct Branch {
    label: String,
    sha: CommitId,
    repo: Option<RawRepo>,
}

#[derive(Deserialize)]
struct RawRepo {
    full_name: String,
    private: bool,
    clone_url: String,
    ssh_url: String,
}

#[derive(Deserialize)]
struct RawReview {
    id: u64,
    user: Option<User>,
    state: String,
    body: String,
    commit_id: CommitId,
    #[serde(default)]
    dismissed: bool,
    comments_count: u64,
    submitted_at: Timestamp,
    html_url: String,
}

#[derive(Deserialize)]
struct Comment {
    id: u64,
    user: Option<User>,
    body: String,
    created_at: Timestamp,
    html_url: String,
}

#[derive(Deserialize)]
struct LineComment {
    #[serde(flatten)]
    comment: Comment,
    path: String,
    position: u32,
    original_position: u32,
    resolver: Option<User>,
}

impl Comment {
    fn into_note(self) -> Note {
        Note {
            id: self.id.to_string(),
            author: account(self.user.as_ref()),
            is_from_member: false,
            body: self.body,
            created_at: self.created_at,
            url: self.html_url,
        }
    }
}

pub fn fetch(api: &ForgeApi, locator: &Locator) -> Result<Topic, ApiError> {
    let Locator { project, number, kind, .. } = locator;
    let noun = if *kind == TopicKind::Request { "pulls" } else { "issues" };
    let raw: RawTopic = api.client.get(&format!("/repos/{project}/{noun}/{number}"))?;
    if raw.pull_request.is_some() {
        return Err(ApiError::NotFound);
    }
    let comments: Vec<Comment> = match raw.comments {
        0 => Vec::new(),
        _ => api.client.get(&format!("/repos/{project}/issues/{number}/comments"))?,
    };
    let mut topic = Topic {
        locator: locator.clone(),
        node_id: String::new(),
        url: raw.html_url,
        title: raw.title,
        description: raw.body,
        author: account(raw.user.as_ref()),
        state: match &*raw.state {
            _ if raw.request.as_ref().is_some_and(|request| request.merged) => TopicState::Merged,
            "closed" => TopicState::Closed,
            _ => TopicState::Open,
        },
        created_at: raw.created_at,
        updated_at: raw.updated_at,
        threads: (comments.into_iter())
            .map(|comment| Thread::single(ThreadKind::Comment, comment.into_note()))
            .collect(),
        request: None,
    };
    let base = raw.request.as_ref().and_then(|request| request.base.repo.as_ref());
    let is_private = base.is_some_and(|repo| repo.private);
    if *kind == TopicKind::Request {
        let partial = || ApiError::BadAnswer("a part of the pull request is missing".into());
        add_request(api, &mut topic, raw.request.ok_or_else(partial)?)?;
    }
    mark_members(api, &mut topic, is_private)?;
    Ok(topic)
}

fn add_request(api: &ForgeApi, topic: &mut Topic, raw: RawRequest) -> Result<(), ApiError> {
    let Locator { project, number, .. } = &topic.locator;
    let path = format!("/repos/{project}/pulls/{number}/reviews");
    let mut request = Request {
        is_draft: raw.draft,
        diff_refs: None,
        // `mergeable` is also false for every draft, and while Gitea is checking.
        has_conflict: match raw.mergeable || raw.merge_base == raw.base.sha {
            true => Some(false),
            false => (!raw.draft).then_some(true),
        },
        pipeline: statuses::read(api, project, &raw.head.sha)?,
        head: raw.head.sha,
        target_branch: raw.base.label,
        source_branch: raw.head.label,
        source_repo: raw.head.repo.map(|repo| ForgeRepo {
            project: repo.full_name,
            http_url: repo.clone_url,
            ssh_url: repo.ssh_url,
        }),
        awaited: Vec::new(),
        reviews: Vec::new(),
        has_pending_review: false,
    };
    let mut on_lines = Vec::new();
    for review in api.client.get_all::<RawReview>(&format!("{path}?limit=50"))? {
        let author = account(review.user.as_ref());
        let verdict = match &*review.state {
            "PENDING" => {
                request.has_pending_review |= author.is(&api.me);
                continue;
            }
            "REQUEST_REVIEW" => {
                request.awaited.extend(review.user.is_some().then_some(author));
                continue;
            }
            "APPROVED" if !review.dismissed => Verdict::Approved,
            "REQUEST_CHANGES" if !review.dismissed => Verdict::ChangesRequested,
            _ => Verdict::Commented,
        };
        request.awaited.retain(|awaited| *awaited != author);
        let head = Some(review.commit_id).filter(|commit| !commit.is_empty());
        if review.comments_count > 0 {
            let comments: Vec<LineComment> =
                api.client.get(&format!("{path}/{}/comments", review.id))?;
            on_lines.extend(comments.into_iter().map(|comment| (comment, head.clone())));
        }
        if !review.body.trim().is_empty() {
            let note = Note {
                id: format!("review-{}", review.id),
                author: author.clone(),
                is_from_member: false,
                body: review.body,
                created_at: review.submitted_at,
                url: review.html_url,
            };
            topic.threads.push(Thread::single(ThreadKind::Summary(verdict), note));
        }
        request.reviews.push(Review { author, verdict, head, at: Some(review.submitted_at) });
    }
    topic.threads.extend(threads_of(on_lines));
    topic.request = Some(request);
    Ok(())
}

fn threads_of(mut comments: Vec<(LineComment, Option<CommitId>)>) -> impl Iterator<Item = Thread> {
    comments.sort_by_key(|(on_line, _)| on_line.comment.id);
    let mut by_line: BTreeMap<_, Vec<Thread>> = BTreeMap::new();
    for (LineComment { comment, path, position, original_position, resolver }, commit) in comments {
        let threads = by_line.entry((path.clone(), position, original_position)).or_default();
        let (side, line) =
            if position > 0 { (Side::New, position) } else { (Side::Old, original_position) };
        let anchor = Some(Anchor { path, line: Some(line), side, commit });
        let note = comment.into_note();
        match threads.last_mut() {
            // A note on a later commit must not vanish into a thread that was resolved before.
            Some(thread) if !thread.is_resolved || thread.anchor == anchor => {
                thread.is_resolved |= resolver.is_some();
                thread.notes.push(note);
            }
            _ => threads.push(Thread {
                is_resolved: resolver.is_some(),
                anchor,
                ..Thread::single(ThreadKind::Discussion, note)
            }),
        }
    }
    by_line.into_values().flatten()
}

/// Anyone may ask who can be assigned, and those are the people who may write to the repository.
fn mark_members(api: &ForgeApi, topic: &mut Topic, is_private: bool) -> Result<(), ApiError> {
    let mut notes: Vec<_> = topic.threads.iter_mut().flat_map(|thread| &mut thread.notes).collect();
    let members: Vec<User> = if is_private || notes.iter().all(|note| note.author.is(&api.me)) {
        Vec::new()
    } else {
        api.client.get(&format!("/repos/{}/assignees", topic.locator.project))?
    };
    for note in &mut notes {
        note.is_from_member = is_private
            || note.author.is(&api.me)
            || members.iter().any(|member| note.author.is(&member.login));
    }
    Ok(())
}
