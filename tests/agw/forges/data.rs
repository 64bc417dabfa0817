//! What a stand-in forge holds. GitLab's and GitHub's are two views of it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use agw::worker::forge::{ForgeKind, TopicState, Verdict};
use jiff::{SignedDuration, Timestamp};

use super::issues::Change;
use super::server::Call;
use super::work_copy::git;

/// The login of the person whose queue it is.
pub const OWNER: &str = "owner";
pub const TOKEN: &str = "stand-in-secret-0wner";

pub struct ForgeData {
    pub kind: ForgeKind,
    pub url: String,
    /// Holds a bare repository `PROJECT.git` for each project that has commits.
    pub root: PathBuf,
    /// Token to login. Remove one to expire it.
    pub tokens: BTreeMap<String, String>,
    /// Everyone else is a member of every project. A login that ends in `[bot]` is a bot.
    pub outsiders: Vec<String>,
    pub is_private: bool,
    pub topics: Vec<FakeTopic>,
    /// The checks of a branch that is no request's, by (project, branch).
    pub branch_jobs: BTreeMap<(String, String), Vec<FakeJob>>,
    /// Lower it to make every list come in small pages.
    pub page_size: usize,
    /// As with a fine-grained GitHub token.
    pub hides_checks: bool,
    /// As with a fine-grained GitHub token that may not read a private repository's contents.
    pub hides_commits: bool,
    /// The GraphQL fields that this version of the forge does not have.
    pub missing_fields: Vec<&'static str>,
    /// Each fork's parent.
    pub forks: BTreeMap<String, String>,
    pub approvals_needed: usize,
    /// The project is set up to squash a request's commits.
    pub squashes: bool,
    /// GitHub forbids merge commits, whatever the owner last used.
    pub forbids_merge_commits: bool,
    pub token_may_write: bool,
    /// API calls so far, without git's.
    pub calls: Vec<Call>,
    pub clock: Timestamp,
    last_id: u64,
}

#[derive(Clone)]
pub struct FakeTopic {
    pub project: String,
    pub number: u64,
    pub is_request: bool,
    pub title: String,
    pub body: String,
    pub author: String,
    pub state: TopicState,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub is_draft: bool,
    pub source_project: String,
    pub source_branch: String,
    pub target_branch: String,
    /// These three follow the repository, if the project has one.
    pub head: String,
    pub merge_base: String,
    pub target_head: String,
    pub has_conflict: bool,
    /// GitLab has not looked for a conflict since the target moved.
    pub is_unchecked: bool,
    pub has_commits: bool,
    pub labels: Vec<String>,
    pub assignees: Vec<String>,
    /// Who changed an issue how, and when.
    pub changes: Vec<(String, Change, Timestamp)>,
    pub awaited: Vec<String>,
    /// What GitLab logs as system notes, apart from reviews.
    pub log: Vec<FakeNote>,
    pub reviews: Vec<FakeReview>,
    pub threads: Vec<FakeThread>,
    /// The owner's unpublished notes on GitLab, each as it was sent, with its id.
    pub draft_notes: Vec<serde_json::Value>,
    /// The checks of the head. A push clears them.
    pub jobs: Vec<FakeJob>,
    /// Its list entry fails, as on a forge with trouble behind it.
    pub is_broken: bool,
}

#[derive(Clone)]
pub struct FakeReview {
    pub note: FakeNote,
    /// None while it is pending.
    pub verdict: Option<Verdict>,
    pub head: String,
    /// Its author had been asked for it.
    pub was_asked: bool,
}

#[derive(Clone)]
pub struct FakeThread {
    pub id: u64,
    /// None for a comment in the general conversation.
    pub place: Option<Place>,
    pub is_resolved: bool,
    pub notes: Vec<FakeNote>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    pub path: String,
    pub new_line: Option<u32>,
    pub old_line: Option<u32>,
    pub head: String,
}

#[derive(Clone)]
pub struct FakeNote {
    pub id: u64,
    pub author: String,
    pub body: String,
    pub at: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum JobState {
    Running,
    Passed,
    Failed,
    AllowedToFail,
    Cancelled,
    /// GitLab calls that failed, and GitHub cancelled.
    TimedOut,
    /// It waits for a person: a blocking manual job on GitLab, a deployment's review on GitHub.
    Manual,
    /// Only GitHub's checks can end so. For GitLab it is a manual job.
    ActionRequired,
}

#[derive(Clone)]
pub struct FakeJob {
    pub id: u64,
    pub name: String,
    pub state: JobState,
    pub log: String,
    /// The jobs of the GitLab pipeline that it triggers.
    pub children: Vec<FakeJob>,
    /// What started its workflow on GitHub.
    pub event: &'static str,
    /// A status that an outside service has set.
    pub is_external: bool,
}

impl FakeTopic {
    pub fn notes(&self) -> impl Iterator<Item = &FakeNote> {
        self.threads.iter().flat_map(|thread| &thread.notes)
    }

    /// Those whose last verdict is an approval.
    pub fn approvers(&self) -> Vec<&str> {
        let verdicts = self.reviews.iter().filter_map(|it| Some((&*it.note.author, it.verdict?)));
        let last: BTreeMap<_, _> = verdicts.filter(|it| it.1 != Verdict::Commented).collect();
        last.into_iter().filter(|it| it.1 == Verdict::Approved).map(|it| it.0).collect()
    }
}

impl ForgeData {
    pub(super) fn new(kind: ForgeKind, url: String, root: PathBuf) -> Self {
        let yesterday = Timestamp::now().as_second() - 24 * 3600;
        Self {
            kind,
            url,
            root,
            tokens: [(TOKEN.into(), OWNER.into())].into(),
            outsiders: vec!["stranger".into()],
            is_private: false,
            topics: Vec::new(),
            branch_jobs: BTreeMap::new(),
            page_size: 100,
            hides_checks: false,
            hides_commits: false,
            missing_fields: Vec::new(),
            forks: BTreeMap::new(),
            approvals_needed: 0,
            squashes: false,
            forbids_merge_commits: false,
            token_may_write: true,
            calls: Vec::new(),
            clock: Timestamp::from_second(yesterday).unwrap(),
            last_id: 1000,
        }
    }

    pub fn tick(&mut self) -> Timestamp {
        self.clock += SignedDuration::from_secs(1);
        self.clock
    }

    pub fn new_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    /// Returns the index in `topics`, by which the other methods know it.
    pub fn open_issue(&mut self, project: &str, author: &str, title: &str, body: &str) -> usize {
        let now = self.tick();
        let number = self.topics.iter().filter(|topic| topic.project == project).count() as u64 + 1;
        self.topics.push(FakeTopic {
            project: project.into(),
            number,
            is_request: false,
            title: title.into(),
            body: body.into(),
            author: author.into(),
            state: TopicState::Open,
            created_at: now,
            updated_at: now,
            is_draft: false,
            source_project: project.into(),
            source_branch: String::new(),
            target_branch: "main".into(),
            head: format!("{number:040}"),
            merge_base: "b".repeat(40),
            target_head: "b".repeat(40),
            has_conflict: false,
            is_unchecked: false,
            has_commits: true,
            labels: Vec::new(),
            assignees: Vec::new(),
            changes: Vec::new(),
            awaited: Vec::new(),
            log: Vec::new(),
            reviews: Vec::new(),
            threads: Vec::new(),
            draft_notes: Vec::new(),
            jobs: Vec::new(),
            is_broken: false,
        });
        self.topics.len() - 1
    }

    /// Another person's request asks the owner for a review.
    pub fn open_request(&mut self, project: &str, author: &str, branch: &str) -> usize {
        let at = self.open_issue(project, author, &format!("Change {branch}"), "What and why.");
        let request = &mut self.topics[at];
        request.is_request = true;
        request.source_branch = branch.into();
        request.awaited.extend((author != OWNER).then(|| OWNER.to_owned()));
        self.follow_branches(at);
        at
    }

    pub fn find(&self, project: &str, number: u64, is_request: bool) -> Option<usize> {
        self.topics.iter().position(|topic| {
            (topic.number, topic.is_request) == (number, is_request)
                && topic.project.eq_ignore_ascii_case(project)
        })
    }

    /// Changes a topic and moves its timestamp.
    pub fn edit(&mut self, at: usize, change: impl FnOnce(&mut FakeTopic)) {
        self.topics[at].updated_at = self.tick();
        change(&mut self.topics[at]);
    }

    fn note(&mut self, author: &str, body: &str) -> FakeNote {
        FakeNote { id: self.new_id(), author: author.into(), body: body.into(), at: self.tick() }
    }

    /// Returns the thread's id, which is also that of its first note.
    pub fn add_thread(&mut self, at: usize, author: &str, body: &str, place: Option<Place>) -> u64 {
        let note = self.note(author, body);
        let id = note.id;
        let thread = FakeThread { id, place, is_resolved: false, notes: vec![note] };
        self.edit(at, |topic| topic.threads.push(thread));
        id
    }

    pub fn comment(&mut self, at: usize, author: &str, body: &str) -> u64 {
        self.add_thread(at, author, body, None)
    }

    pub fn comment_on(
        &mut self,
        at: usize,
        author: &str,
        path: &str,
        line: u32,
        body: &str,
    ) -> u64 {
        let head = self.topics[at].head.clone();
        let place = Place { path: path.into(), new_line: Some(line), old_line: None, head };
        self.add_thread(at, author, body, Some(place))
    }

    pub fn thread(&mut self, at: usize, id: u64) -> &mut FakeThread {
        self.topics[at].threads.iter_mut().find(|thread| thread.id == id).expect("such a thread")
    }

    pub fn reply(&mut self, at: usize, thread: u64, author: &str, body: &str) -> u64 {
        let note = self.note(author, body);
        let id = note.id;
        self.edit(at, |_| {});
        self.thread(at, thread).notes.push(note);
        id
    }

    pub fn review(&mut self, at: usize, author: &str, verdict: Option<Verdict>, body: &str) -> u64 {
        let note = self.note(author, body);
        let id = note.id;
        self.edit(at, |topic| {
            let was_asked = topic.awaited.iter().any(|login| login == author);
            topic.awaited.retain(|login| login != author || verdict.is_none());
            topic.reviews.push(FakeReview { note, verdict, head: topic.head.clone(), was_asked });
        });
        id
    }

    pub fn log(&mut self, at: usize, author: &str, text: &str) {
        let note = self.note(author, text);
        self.edit(at, |topic| topic.log.push(note));
    }

    /// The request's author asks for a review, for the first time or again.
    pub fn ask(&mut self, at: usize, reviewer: &str) {
        self.log(
            at,
            &self.topics[at].author.clone(),
            &format!("requested review from @{reviewer}"),
        );
        self.topics[at].awaited.retain(|login| login != reviewer);
        self.topics[at].awaited.push(reviewer.into());
    }

    pub fn jobs(&mut self, jobs: &[(&str, JobState)]) -> Vec<FakeJob> {
        let job = |&(name, state): &(&str, JobState)| {
            let log = format!("log of {name}\n");
            let (id, name, children) = (self.new_id(), name.into(), Vec::new());
            FakeJob { id, name, state, log, children, event: "pull_request", is_external: false }
        };
        jobs.iter().map(job).collect()
    }

    /// Like the real forges, this moves no timestamp.
    pub fn set_jobs(&mut self, at: usize, jobs: &[(&str, JobState)]) {
        self.topics[at].jobs = self.jobs(jobs);
    }

    pub fn job(&self, id: u64) -> Option<&FakeJob> {
        let of_topics = self.topics.iter().flat_map(|topic| &topic.jobs);
        let jobs = of_topics.chain(self.branch_jobs.values().flatten());
        jobs.flat_map(|job| job.children.iter().chain([job])).find(|job| job.id == id)
    }

    /// Moves the target branch, and closes the issues that the description says to.
    pub fn merge(&mut self, at: usize, squashes: bool) {
        let request = self.topics[at].clone();
        let (bare, target) = (self.bare(&request.project), &request.target_branch);
        let tree = git(&bare, &["merge-tree", "--write-tree", target, &request.head]);
        let second_parent = if squashes { vec![] } else { vec!["-p", &request.head] };
        let commit = git(
            &bare,
            &[vec!["commit-tree", &tree, "-m", &request.title, "-p", target], second_parent]
                .concat(),
        );
        git(&bare, &["update-ref", &format!("refs/heads/{target}"), &commit]);
        self.edit(at, |request| request.state = TopicState::Merged);
        let closing =
            regex::Regex::new(r"(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?) #(\d+)").unwrap();
        for found in closing.captures_iter(&request.body) {
            let issue = self.find(&request.project, found[1].parse().unwrap(), false);
            issue
                .into_iter()
                .for_each(|at| self.edit(at, |issue| issue.state = TopicState::Closed));
        }
    }

    pub fn bare(&self, project: &str) -> PathBuf {
        self.root.join(format!("{project}.git"))
    }

    /// Brings a request's head ref and commits up to date with its branches.
    pub fn follow_branches(&mut self, at: usize) {
        let topic = &self.topics[at];
        let (target, source) = (self.bare(&topic.project), self.bare(&topic.source_project));
        if !topic.is_request || topic.state != TopicState::Open || !source.exists() {
            return;
        }
        let folder = if self.kind == ForgeKind::Gitlab { "merge-requests" } else { "pull" };
        let head_ref = format!("refs/{folder}/{}/head", topic.number);
        let refspec = format!("+refs/heads/{}:{head_ref}", topic.source_branch);
        git(&target, &["fetch", "-q", source.to_str().unwrap(), &refspec]);
        let head = git(&target, &["rev-parse", &head_ref]);
        let merge_base = git(&target, &["merge-base", &topic.target_branch, &head]);
        let target_head = git(&target, &["rev-parse", &topic.target_branch]);
        if head != topic.head {
            let (author, is_new) = (topic.author.clone(), topic.merge_base == "b".repeat(40));
            if !is_new {
                self.log(at, &author, "added 1 commit\n\n<ul></ul>");
            }
            self.edit(at, |topic| (topic.head, topic.jobs) = (head, Vec::new()));
        }
        (self.topics[at].merge_base, self.topics[at].target_head) = (merge_base, target_head);
    }
}
