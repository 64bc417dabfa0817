//! Requests, issues, threads and pipelines, in terms that fit every forge.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::worker::git::CommitId;
use crate::worker::git::diff::Side;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TopicKind {
    /// A merge request or pull request.
    Request,
    Issue,
}

/// Names one request or issue among all forges.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Locator {
    /// [`super::ForgeConfig::name`].
    pub forge: String,
    /// The full path, such as `group/subgroup/repo`.
    pub project: String,
    pub kind: TopicKind,
    pub number: u64,
}

impl Locator {
    /// A stable id. Forges ignore the letter case of a project's path, so this does too.
    pub fn key(&self) -> String {
        format!("{}/{self}", self.forge).to_lowercase()
    }

    /// From `group/repo!12` for a request, or `group/repo#12` for an issue.
    pub fn from_label(forge: &str, label: &str) -> Option<Self> {
        let (project, number) = label.trim().rsplit_once(['!', '#'])?;
        let kind = if label.contains('!') { TopicKind::Request } else { TopicKind::Issue };
        let is_plain = |c: char| c.is_alphanumeric() || "/-_.".contains(c);
        let is_path = project.contains('/') && project.chars().all(is_plain);
        let number = number.parse().ok().filter(|_| is_path)?;
        Some(Self { forge: forge.into(), project: project.into(), kind, number })
    }

    pub fn repo(&self) -> &str {
        self.project.rsplit('/').next().unwrap_or(&self.project)
    }
}

impl fmt::Display for Locator {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let sign = if self.kind == TopicKind::Request { '!' } else { '#' };
        write!(f, "{}{sign}{}", self.project, self.number)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Account {
    pub login: String,
    pub is_bot: bool,
}

impl Account {
    pub fn is(&self, login: &str) -> bool {
        self.login.eq_ignore_ascii_case(login)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TopicState {
    Open,
    Merged,
    Closed,
}

impl TopicState {
    pub(super) fn named(name: &str) -> Self {
        match &*name.to_lowercase() {
            "merged" => Self::Merged,
            "closed" => Self::Closed,
            _ => Self::Open,
        }
    }
}

/// A request or an issue, with all of its threads.
#[derive(Clone, Debug)]
pub struct Topic {
    /// As the forge spells it now, which differs from the one asked for after a rename.
    pub locator: Locator,
    pub url: String,
    pub title: String,
    pub description: String,
    pub author: Account,
    pub state: TopicState,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    /// Oldest first, without the forge's own notes and the owner's unpublished ones.
    pub threads: Vec<Thread>,
    /// Of an issue only, as are the assignees.
    pub labels: Vec<String>,
    pub assignees: Vec<String>,
    /// Whether an issue's assignment to the owner can be trusted, if that has been asked.
    pub assignment: Option<Result<(), super::Distrust>>,
    /// None for an issue.
    pub request: Option<Request>,
}

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub is_draft: bool,
    pub head: CommitId,
    /// GitLab only. It is None for some seconds after a request is opened.
    pub diff_refs: Option<DiffRefs>,
    pub target_branch: String,
    pub source_branch: String,
    /// None when the fork was deleted or is hidden.
    pub source_repo: Option<ForgeRepo>,
    /// None while the forge has not worked it out.
    pub has_conflict: Option<bool>,
    /// What the forge itself says would keep it from being merged. Gitea does not say.
    pub obstacle: Option<Obstacle>,
    /// When commits were last added. Only GitLab says, whose reviews name no commit.
    pub pushed_at: Option<Timestamp>,
    pub pipeline: Pipeline,
    /// When the owner was first asked for a review, as far as the forge still says.
    pub asked_at: Option<Timestamp>,
    /// Those who were asked for a review and have not given it.
    pub awaited: Vec<Account>,
    /// Oldest first.
    pub reviews: Vec<Review>,
    /// The owner began a review in the browser and has not submitted it.
    pub has_pending_review: bool,
}

impl Request {
    pub fn has_moved_since(&self, review: &Review) -> bool {
        match &review.head {
            Some(head) => *head != self.head,
            None => review.time().is_some_and(|at| self.pushed_at > Some(at)),
        }
    }

    /// One for each reviewer: their last verdict, which a later comment does not take back.
    pub fn standing_reviews(&self) -> Vec<&Review> {
        let mut standing: Vec<&Review> = Vec::new();
        for review in &self.reviews {
            match standing.iter_mut().find(|known| known.author == review.author) {
                Some(_) if review.verdict == Verdict::Commented => {}
                Some(known) => *known = review,
                None => standing.push(review),
            }
        }
        standing
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Obstacle {
    #[error("it needs more approvals")]
    Approvals,
    #[error("{0}")]
    Other(String),
}

/// What a forge says of a project as a whole.
#[derive(Clone, Debug, Default)]
pub struct Repository {
    /// The full path.
    pub project: String,
    pub id: u64,
    pub default_branch: Option<String>,
    pub is_private: bool,
    /// The project that it is a fork of.
    pub parent: Option<String>,
    /// None if the forge does not say.
    pub may_push: Option<bool>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DiffRefs {
    pub base_sha: Option<CommitId>,
    pub start_sha: CommitId,
    pub head_sha: CommitId,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ForgeRepo {
    pub project: String,
    pub http_url: String,
    pub ssh_url: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Commented,
    ChangesRequested,
    Approved,
}

#[derive(Clone, Debug)]
pub struct Review {
    pub author: Account,
    /// As for a [`Note`]. Anyone can review a public request on GitHub and Gitea.
    pub is_from_member: bool,
    pub verdict: Verdict,
    /// The commit that was reviewed. GitLab does not say.
    pub head: Option<CommitId>,
    /// GitLab does not say.
    pub at: Option<Timestamp>,
    /// When GitLab logged it. That entry may come later than the review, so unlike `at` it cannot
    /// tell one review from another.
    pub logged_at: Option<Timestamp>,
}

impl Review {
    pub fn time(&self) -> Option<Timestamp> {
        self.at.or(self.logged_at)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ThreadKind {
    /// It takes replies.
    Discussion,
    /// One comment in the general conversation.
    Comment,
    /// The text that came with a review.
    Summary(Verdict),
}

#[derive(Clone, Debug)]
pub struct Thread {
    /// GitLab's discussion id, GitHub's thread node id; otherwise the id of its first note.
    pub id: String,
    pub kind: ThreadKind,
    pub is_resolved: bool,
    /// The forge has a call for it, and the owner may make that call.
    pub can_resolve: bool,
    pub anchor: Option<Anchor>,
    /// Oldest first, and never empty.
    pub notes: Vec<Note>,
}

impl Thread {
    pub fn single(kind: ThreadKind, note: Note) -> Self {
        let id = note.id.clone();
        Self { id, kind, is_resolved: false, can_resolve: false, anchor: None, notes: vec![note] }
    }

    pub(super) fn comment(note: Note) -> Self {
        Self::single(ThreadKind::Comment, note)
    }

    /// None if the review has no text.
    pub(super) fn summary(verdict: Verdict, mut note: Note) -> Option<Self> {
        note.id.insert_str(0, "review-");
        (!note.body.trim().is_empty()).then(|| Self::single(ThreadKind::Summary(verdict), note))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Anchor {
    pub path: String,
    /// None for a thread on a whole file.
    pub line: Option<u32>,
    pub side: Side,
    /// The commit whose lines `line` counts, if the forge says.
    pub commit: Option<CommitId>,
}

#[derive(Clone, Debug)]
pub struct Note {
    /// The number that the REST API knows it by; `review-N` for a review's summary.
    pub id: String,
    pub author: Account,
    /// The author belongs to the project, or the project is closed to outsiders.
    pub is_from_member: bool,
    pub body: String,
    pub created_at: Timestamp,
    pub url: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PipelineState {
    /// There is none for this commit, or it was skipped.
    #[default]
    None,
    /// The token may not read it.
    Unknown,
    Running,
    Passed,
    Failed,
    /// Nothing runs or has failed, but a check was cancelled or waits for a person.
    Halted,
}

/// The checks of one commit.
#[derive(Clone, Debug, Default)]
pub struct Pipeline {
    pub state: PipelineState,
    /// The names of unfinished checks. GitLab leaves this empty.
    pub running: Vec<String>,
    /// Without jobs that were manual or allowed to fail, or are known to have been cancelled.
    pub failed: Vec<Job>,
    /// The names of checks that passed. GitLab leaves this empty too.
    pub passed: Vec<String>,
    /// The checks that have no result and are not running, such as `test (cancelled)`. For GitLab,
    /// what has stopped the whole pipeline.
    pub halted: Vec<String>,
}

impl Pipeline {
    pub fn with_state(state: PipelineState) -> Self {
        Self { state, ..Self::default() }
    }

    /// Works out the state from the single checks, without those that `ignores` names.
    pub(super) fn sum_up(&mut self, ignores: impl Fn(&str) -> bool) {
        let any = |checks: &[String]| checks.iter().any(|name| !ignores(name));
        self.state = match (any(&self.running), !self.failed.is_empty(), any(&self.passed)) {
            (true, ..) => PipelineState::Running,
            (_, true, _) => PipelineState::Failed,
            _ if any(&self.halted) => PipelineState::Halted,
            (.., true) => PipelineState::Passed,
            _ => PipelineState::None,
        };
    }

    /// Leaves out the checks of review bots, which test nothing and may never end.
    pub fn set_aside(&mut self, is_bot: impl Fn(&str) -> bool) {
        let bots = self.failed.extract_if(.., |job| job.id.is_none() && is_bot(&job.name)).count();
        let mut others = self.running.iter().chain(&self.passed).chain(&self.halted);
        if bots > 0 || others.any(|name| is_bot(name)) {
            self.sum_up(is_bot);
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Job {
    pub name: String,
    /// The number under which the forge keeps its log and retries it. None for outside CI.
    pub id: Option<u64>,
    /// Where it ran: a fork's or a downstream pipeline has its own project.
    pub project: String,
    pub url: Option<String>,
    /// What the check said about its failure.
    pub summary: String,
    /// Other jobs of its GitHub workflow are not done.
    pub is_in_running_workflow: bool,
}
