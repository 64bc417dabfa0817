//! One draft, as the journal knows it.

use super::outcome::{Moved, Outcome};
use super::proof::{ProofResult, ProofRun, ProofState, TestRun, without_script};
use crate::worker::git::CommitId;
use std::fmt;

use jiff::Timestamp;

use super::{Action, Author, Basis, Content, DeliveryCheck, End, Kind};
use crate::common::text;

const SEVERITIES: [&str; 4] = ["blocker", "major", "question", "minor"];

#[derive(Clone, Debug)]
pub struct Version {
    /// Its place in the journal, which names its file in `history/`.
    pub line: usize,
    pub at: Timestamp,
    pub by: Author,
    pub text: String,
    pub fault: Option<String>,
    pub basis: Basis,
}

/// A send that may have been carried out.
#[derive(Clone, Debug)]
pub struct Attempt {
    pub text: String,
    pub delivery: DeliveryCheck,
    pub settles_at: Timestamp,
}

#[derive(Clone, Debug)]
pub struct Draft {
    /// Never used twice in a task, unlike the number and the file name.
    pub id: u32,
    /// What the owner types: the number in its file's name, if that has one.
    pub number: u32,
    pub file: String,
    pub current: Version,
    /// What `current` says, or why it is malformed.
    pub content: Result<Content, String>,
    /// Older versions, and those of an agent that wrote over the owner's edit.
    pub earlier: Vec<Version>,
    /// What the owner wants changed.
    pub rewrite: Option<String>,
    pub rewrite_asked_at: Option<Timestamp>,
    /// Where in the journal its verdict was sent, and whether that approves.
    pub sent_verdict: Option<(usize, bool)>,
    /// Whether it approves, if its verdict was sent without its text.
    pub given_verdict: Option<bool>,
    pub attempts: Vec<Attempt>,
    pub(super) moved: Option<Moved>,
    /// With the head that it was worked out for.
    pub outcome: Option<(Outcome, CommitId)>,
    /// The last time that agw ran its proof script.
    pub proof_run: Option<ProofRun>,
    /// None unless it is open and names a script.
    pub proof: Option<ProofState>,
    /// For a draft that sends commits: the last run of the project's tests.
    pub test_run: Option<TestRun>,
    /// The owner wants this version in their review.
    pub is_accepted: bool,
    /// None while it waits for the owner.
    pub end: Option<End>,
    pub ended_at: Option<Timestamp>,
    pub is_archived: bool,
}

impl Version {
    fn content(&self) -> Result<Content, String> {
        self.fault.clone().map_or_else(|| Content::parse(&self.text), Err)
    }
}

impl Draft {
    pub(super) fn new(id: u32, number: u32, file: String, current: Version) -> Self {
        Self {
            id,
            number,
            file,
            content: current.content(),
            current,
            earlier: Vec::new(),
            rewrite: None,
            rewrite_asked_at: None,
            sent_verdict: None,
            given_verdict: None,
            attempts: Vec::new(),
            moved: None,
            outcome: None,
            proof_run: None,
            proof: None,
            test_run: None,
            is_accepted: false,
            end: None,
            ended_at: None,
            is_archived: false,
        }
    }

    pub(super) fn revise(&mut self, version: Version) {
        (self.content, self.moved) = (version.content(), None);
        self.earlier.push(std::mem::replace(&mut self.current, version));
        (self.rewrite, self.rewrite_asked_at, self.is_accepted) = (None, None, false);
    }

    /// An earlier instruction that is still open stays.
    pub(super) fn ask_for_rewrite(&mut self, instruction: &str, at: Timestamp) {
        self.rewrite = Some(match &self.rewrite {
            Some(earlier) if earlier != instruction => format!("{earlier}\nAlso: {instruction}"),
            _ => instruction.into(),
        });
        (self.rewrite_asked_at, self.is_accepted) = (Some(at), false);
    }

    pub fn first(&self) -> &Version {
        self.earlier.first().unwrap_or(&self.current)
    }

    /// The text before and after, if the owner has changed it, its place or its severity.
    pub fn owners_edit(&self) -> Option<(String, String)> {
        let after = self.content.as_ref().ok().filter(|_| self.current.by == Author::Owner)?;
        // A version that was set aside has no basis, and was never the draft.
        let is_others = |it: &&Version| it.by != Author::Owner && it.basis != Basis::default();
        let before =
            self.earlier.iter().rfind(is_others).or(self.earlier.first())?.content().ok()?;
        let (old, new) = (without_script(&before.body), without_script(&after.body));
        let is_same =
            (old, &before.action, &before.severity) == (new, &after.action, &after.severity);
        (!is_same).then(|| (old.to_owned(), new.to_owned()))
    }

    pub fn kind(&self) -> Option<Kind> {
        self.action().map(Kind::from)
    }

    pub fn action(&self) -> Option<&Action> {
        Some(&self.content.as_ref().ok()?.action)
    }

    /// None unless it is a verdict.
    pub fn approves(&self) -> Option<bool> {
        if let Action::Verdict { approves } = self.action()? { Some(*approves) } else { None }
    }

    /// The owner wrote this version or may have, and has not handed it back to the agent.
    pub fn is_protected(&self) -> bool {
        matches!(self.current.by, Author::Owner | Author::Unknown)
            && self.rewrite.is_none()
            && self.current.fault.is_none()
    }

    /// Sorts as drafts are best read and sent: a push, reproduced findings, other notes, replies,
    /// then what those resolve.
    pub fn order(&self) -> (bool, Option<Kind>, bool, u32) {
        let kind = if self.is_reproduced() { Some(Kind::Inline) } else { self.kind() };
        (kind.is_none(), kind, !self.is_reproduced(), self.number)
    }

    /// A note that says something new, which a reply does not.
    pub fn is_finding(&self) -> bool {
        matches!(self.kind(), Some(Kind::Inline | Kind::Note))
    }

    pub fn is_reproduced(&self) -> bool {
        self.is_finding()
            && self.proof.as_ref().is_some_and(|it| it.result() == ProofResult::Reproduced)
    }

    /// A finding with any severity but `minor`.
    pub fn is_serious(&self) -> bool {
        self.is_finding() && self.severity().is_some_and(|severity| severity != "minor")
    }

    /// A blocker or a major.
    pub fn bars_approval(&self) -> bool {
        self.is_finding() && self.rank() < 2
    }

    /// An agent wrote this version, and the owner has not taken it up.
    pub fn is_agents(&self) -> bool {
        self.current.by == Author::Agent && !self.is_accepted && self.rewrite.is_none()
    }

    pub fn severity(&self) -> Option<String> {
        let typed = self.content.as_ref().ok()?.severity.as_ref()?;
        Some(text::one_line(&typed.to_lowercase(), 20))
    }

    /// Sorts the most serious first, and drafts without a severity last.
    pub fn rank(&self) -> usize {
        let known = |name: String| SEVERITIES.iter().position(|it| *it == name);
        self.severity().map_or(usize::MAX, |name| known(name).unwrap_or(SEVERITIES.len()))
    }

    /// A few words for a tab or a list, such as `user.go:90 major`.
    pub fn label(&self) -> String {
        let what = match self.action() {
            Some(Action::Inline(place)) => {
                format!("{}:{}", place.path.rsplit('/').next().unwrap_or_default(), place.last)
            }
            Some(Action::Verdict { .. }) => self.summary(),
            Some(action) => Kind::from(action).to_string(),
            None => "malformed".into(),
        };
        text::one_line(&format!("{what} {}", self.severity().unwrap_or_default()), 60)
    }

    /// What sending it does, as one printable line.
    pub fn summary(&self) -> String {
        let malformed = |_: &String| format!("fix the malformed {}", self.file);
        text::one_line(&self.content.as_ref().map_or_else(malformed, Content::summary), 120)
    }
}

/// Such as `1 blocker, 2 minor, request changes`. Empty without drafts.
pub fn findings(drafts: &[Draft]) -> String {
    let mut drafts = Vec::from_iter(drafts);
    drafts.sort_by_key(|it| (it.approves().is_some(), it.rank(), it.severity(), it.order()));
    let name = |draft: &Draft| match (draft.kind(), draft.severity()) {
        (Some(Kind::Verdict), _) => draft.summary(),
        (_, Some(severity)) => severity,
        (Some(Kind::Inline), _) => Kind::Note.to_string(),
        _ => draft.label(),
    };
    let mut counts: Vec<(String, usize)> = Vec::new();
    for name in drafts.into_iter().map(name) {
        match counts.iter_mut().find(|(known, _)| *known == name) {
            Some((_, count)) => *count += 1,
            None => counts.push((name, 1)),
        }
    }
    let words = |(name, count): (String, usize)| match (&*name, count) {
        (
            "approve" | "request changes" | "push" | "open-mr" | "post-hooks" | "request-review"
            | "merge",
            1,
        ) => name,
        ("reply", 2..) => format!("{count} replies"),
        ("note" | "blocker" | "question" | "resolve", _) => text::count(count, &name),
        _ => format!("{count} {name}"),
    };
    counts.into_iter().map(words).collect::<Vec<_>>().join(", ")
}

impl fmt::Display for End {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Sent { url: detail }
            | Self::Rejected { reason: detail }
            | Self::Retired { reason: detail }
            | Self::Refuted { reason: detail }
                if !detail.is_empty() =>
            {
                write!(f, "{}: {detail}", self.name())
            }
            _ => f.write_str(self.name()),
        }
    }
}

impl End {
    pub fn name(&self) -> &'static str {
        self.into()
    }
}
