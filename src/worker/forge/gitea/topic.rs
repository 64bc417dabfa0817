//! One pull request or issue. Gitea has no thread ids, so notes on one line make a thread.

use std::collections::BTreeMap;

use super::{User, account, statuses};
use crate::common::parallel;
use crate::worker::forge::prelude::*;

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
    #[serde(deserialize_with = "label_names")]
    labels: Vec<String>,
    assignees: Option<Vec<User>>,
    /// Set on a pull request that was asked for as an issue.
    pull_request: Option<Value>,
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
    #[serde(flatten)]
    summary: Comment,
    state: String,
    commit_id: CommitId,
    #[serde(default)]
    dismissed: bool,
    /// It counts for the target's rules. Only one review of each person does.
    #[serde(default)]
    official: bool,
    comments_count: u64,
}

#[derive(Deserialize)]
struct Comment {
    id: u64,
    user: Option<User>,
    body: String,
    #[serde(alias = "submitted_at")]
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

/// What the topic itself does not hold.
struct Parts {
    comments: Vec<Comment>,
    pipeline: Pipeline,
    /// Each with its notes on lines.
    reviews: Vec<(RawReview, Vec<LineComment>)>,
    /// Anyone may ask who can be assigned, and those are the people who may write to the repository.
    members: Vec<User>,
}

/// Takes two round trips, however many calls it needs, and a third for an issue on which one who
/// may not write has commented.
pub fn fetch(api: &ForgeApi, locator: &Locator) -> ApiResult<Topic> {
    let Locator { project, number, kind, .. } = locator;
    let noun = if *kind == TopicKind::Request { "pulls" } else { "issues" };
    let path = format!("/repos/{project}/{noun}/{number}");
    let (raw, reviews) = parallel::join(
        || api.client.get::<RawTopic>(&path),
        || match kind {
            TopicKind::Request => api.client.get_all(&format!("{path}/reviews?limit=50")),
            TopicKind::Issue => Ok(Vec::new()),
        },
    );
    let raw = raw?;
    if raw.pull_request.is_some() {
        return Err(ApiError::NotFound);
    }
    let base = raw.request.as_ref().and_then(|request| request.base.repo.as_ref());
    let is_private = base.is_some_and(|repo| repo.private);
    let Parts { comments, pipeline, reviews, members } =
        parts(api, locator, &raw, reviews?, is_private)?;
    let is_merged = raw.request.as_ref().is_some_and(|request| request.merged);
    let mut topic = Topic {
        locator: locator.clone(),
        url: raw.html_url,
        title: raw.title,
        description: raw.body,
        author: account(raw.user.as_ref()),
        state: if is_merged { TopicState::Merged } else { TopicState::named(&raw.state) },
        created_at: raw.created_at,
        updated_at: raw.updated_at,
        threads: comments.into_iter().map(Comment::into_note).map(Thread::comment).collect(),
        labels: raw.labels,
        assignees: (raw.assignees.into_iter().flatten())
            .filter(|_| *kind == TopicKind::Issue)
            .map(|user| user.login)
            .collect(),
        assignment: None,
        request: None,
    };
    if *kind == TopicKind::Request {
        let partial = || ApiError::bad_answer("a part of the pull request is missing");
        add_request(api, &mut topic, raw.request.ok_or_else(partial)?, pipeline, reviews);
    }
    let may_write =
        |author: &Account| author.is(&api.me) || members.iter().any(|it| author.is(&it.login));
    // An issue does not say whether its repository is private.
    let is_private = is_private
        || (*kind == TopicKind::Issue
            && topic.threads.iter().flat_map(|it| &it.notes).any(|it| !may_write(&it.author))
            && api.config.kind.repository(api, project)?.is_private);
    let is_member = |author: &Account| is_private || may_write(author);
    for note in topic.threads.iter_mut().flat_map(|thread| &mut thread.notes) {
        note.is_from_member = is_member(&note.author);
    }
    for review in topic.request.iter_mut().flat_map(|request| &mut request.reviews) {
        review.is_from_member |= is_member(&review.author);
    }
    Ok(topic)
}

fn parts(
    api: &ForgeApi,
    Locator { project, number, .. }: &Locator,
    raw: &RawTopic,
    reviews: Vec<RawReview>,
    is_private: bool,
) -> ApiResult<Parts> {
    fn get_if<T: DeserializeOwned>(
        api: &ForgeApi,
        is_needed: bool,
        path: String,
    ) -> ApiResult<Vec<T>> {
        if is_needed { api.client.get(&path) } else { Ok(Vec::new()) }
    }
    let official = official_reviewers(&reviews);
    let is_in_doubt = |review: &RawReview| {
        let author = account(review.summary.user.as_ref());
        let has_text = review.comments_count > 0 || !review.summary.body.is_empty();
        (has_text || (review.state == "APPROVED" && !official.contains(&author)))
            && !author.is(&api.me)
    };
    let needs_members = !is_private && (raw.comments > 0 || reviews.iter().any(is_in_doubt));
    let members = || get_if(api, needs_members, format!("/repos/{project}/assignees"));
    let comments =
        || get_if(api, raw.comments > 0, format!("/repos/{project}/issues/{number}/comments"));
    let pipeline = || raw.request.as_ref().map(|it| statuses::read(api, project, &it.head.sha));
    let on_lines = |review: &RawReview| {
        let path =
            format!("/repos/{project}/pulls/{number}/reviews/{}/comments", review.summary.id);
        get_if(api, review.comments_count > 0 && review.state != "PENDING", path)
    };
    let ((pipeline, comments), (on_lines, members)) = parallel::join(
        || parallel::join(pipeline, comments),
        || parallel::join(|| parallel::map(&reviews, on_lines), members),
    );
    let on_lines = on_lines.into_iter().collect::<ApiResult<Vec<_>>>()?;
    Ok(Parts {
        comments: comments?,
        pipeline: pipeline.transpose()?.unwrap_or_default(),
        reviews: reviews.into_iter().zip(on_lines).collect(),
        members: members?,
    })
}

/// They are members. So may others be, where a branch's rule names who counts.
fn official_reviewers<'a>(reviews: impl IntoIterator<Item = &'a RawReview>) -> Vec<Account> {
    let official = reviews.into_iter().filter(|review| review.official);
    official.map(|review| account(review.summary.user.as_ref())).collect()
}

fn add_request(
    api: &ForgeApi,
    topic: &mut Topic,
    raw: RawRequest,
    pipeline: Pipeline,
    reviews: Vec<(RawReview, Vec<LineComment>)>,
) {
    let mut request = Request {
        is_draft: raw.draft,
        // `mergeable` is also false for every draft, and while Gitea is checking.
        has_conflict: match raw.mergeable || raw.merge_base == raw.base.sha {
            true => Some(false),
            false => (!raw.draft).then_some(true),
        },
        pipeline,
        head: raw.head.sha,
        target_branch: raw.base.label,
        source_branch: raw.head.label,
        source_repo: raw.head.repo.map(|repo| ForgeRepo {
            project: repo.full_name,
            http_url: repo.clone_url,
            ssh_url: repo.ssh_url,
        }),
        ..Request::default()
    };
    let official = official_reviewers(reviews.iter().map(|(review, _)| review));
    let mut on_lines = Vec::new();
    for (review, comments) in reviews {
        let has_user = review.summary.user.is_some();
        let note = review.summary.into_note();
        let author = note.author.clone();
        let verdict = match &*review.state {
            "PENDING" => {
                request.has_pending_review |= author.is(&api.me);
                continue;
            }
            "REQUEST_REVIEW" => {
                request.asked_at =
                    request.asked_at.or(author.is(&api.me).then_some(note.created_at));
                request.awaited.extend(has_user.then_some(author));
                continue;
            }
            "APPROVED" if !review.dismissed => Verdict::Approved,
            "REQUEST_CHANGES" if !review.dismissed => Verdict::ChangesRequested,
            _ => Verdict::Commented,
        };
        request.awaited.retain(|awaited| *awaited != author);
        let head = Some(review.commit_id).filter(|commit| !commit.is_empty());
        on_lines.extend(comments.into_iter().map(|comment| (comment, head.clone())));
        request.reviews.push(Review {
            is_from_member: official.contains(&author),
            author,
            verdict,
            head,
            at: Some(note.created_at),
            logged_at: None,
        });
        topic.threads.extend(Thread::summary(verdict, note));
    }
    topic.threads.extend(threads_of(on_lines));
    topic.request = Some(request);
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
