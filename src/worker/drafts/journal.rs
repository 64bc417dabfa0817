//! What was drafted, edited and sent: one JSON line for each event, kept where no agent can write.
//!
//! It holds every version's text, so it is also the copy from which lost files come back.

use super::outcome::{Moved, Outcome, Reception};
use super::proof::{ProofRun, TestRun};
use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Attempt, Draft, Version, files, threads};
use crate::common::store;
use crate::worker::forge::Verdict;
use crate::worker::git::CommitId;

const VERSION: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "lowercase")]
pub enum Author {
    Agent,
    Owner,
    Agw,
    /// The owner or an agent. It is kept like the owner's text, and never shown as theirs.
    Unknown,
}

/// The code and the notes that a draft's author had seen.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Basis {
    pub head: Option<CommitId>,
    pub merge_base: Option<CommitId>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub other_bases: Vec<CommitId>,
    /// The branch that the request was to be merged into.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    /// Its tip.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base: Option<CommitId>,
    /// The latest note of the thread that the draft answers.
    pub last_note: Option<String>,
    /// The ids of the owner's own notes and verdicts on the forge, with spaces between.
    #[serde(rename = "owners_words", skip_serializing_if = "Option::is_none")]
    pub owner_activity: Option<String>,
}

/// How to check that a send was carried out, when its answer never came.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DeliveryCheck {
    /// A note by the owner holds this.
    Marker(String),
    /// This thread is resolved.
    Resolved(String),
    /// The owner's approval stands.
    Approval,
    /// This job is no longer among the failed.
    Retried(u64),
    /// This commit is on the branch.
    Pushed(CommitId),
    /// The branch has a request whose description holds this.
    Opened(String),
    /// A review is awaited from each of these people.
    Asked(Vec<String>),
    /// The request is merged, with this head.
    Merged(CommitId),
    /// The ticket has a comment with this id.
    Commented(String),
    /// The ticket is in the status with this id.
    Moved(String),
    /// Only the journal can tell that the post-hooks ran to their end.
    HooksEnded,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Consent {
    /// The owner confirmed this draft.
    #[serde(rename = "yes")]
    Confirmed,
    /// The owner's config file permits it.
    Standing,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(tag = "as", rename_all = "kebab-case")]
#[strum(serialize_all = "lowercase")]
pub enum End {
    /// With the address of what was posted.
    Sent { url: String },
    /// By the owner.
    Rejected { reason: String },
    /// Events made it pointless.
    Retired { reason: String },
    /// Its file was deleted.
    Withdrawn,
    /// A second session has shown that the finding is wrong.
    Refuted { reason: String },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
pub enum Event {
    /// A new draft, or a new version of one.
    Written {
        draft: u32,
        number: u32,
        file: String,
        by: Author,
        text: String,
        /// Why the file could not be read as text.
        #[serde(skip_serializing_if = "Option::is_none")]
        fault: Option<String>,
        basis: Basis,
    },
    /// An agent wrote over the owner's edit, which stays the draft.
    SetAside { draft: u32, text: String },
    /// The latest note of each thread, as an agent was given them or the owner was shown them.
    Seen { by: Author, threads: BTreeMap<String, String> },
    /// The owner has handed it back to the agent.
    RewriteAsked { draft: u32, instruction: String },
    /// The owner wants its present version in their review. This sends nothing.
    Accepted { draft: u32 },
    /// The owner took that back, or its lines have changed.
    Unaccepted { draft: u32 },
    /// The owner took a rejection back.
    Reopened { draft: u32 },
    /// agw has run its proof script.
    Proved { draft: u32, run: Box<ProofRun> },
    /// agw has run the project's tests on a commit of the task's.
    Tested { run: TestRun },
    /// On disk before anything is sent.
    Sending {
        draft: u32,
        text: String,
        destination: String,
        account: String,
        consent: Consent,
        #[serde(rename = "proof")]
        delivery: DeliveryCheck,
        /// Until then the forge may still be at work on it.
        settles_at: Timestamp,
    },
    /// Of a verdict that takes two calls, the verdict has been given. Its text has yet to follow.
    VerdictGiven { draft: u32, approves: bool, url: String },
    /// The latest send certainly had no effect, beyond a verdict that is recorded as given.
    Refused { draft: u32, cause: String },
    /// The latest send got no clear answer.
    Unanswered { draft: u32, cause: String, settles_at: Timestamp },
    /// It is about to be sent on a later version of the request than it was drafted for.
    Moved { draft: u32, to: Moved },
    /// What has become of a sent note, as of this head.
    Outcome { draft: u32, outcome: Outcome, head: CommitId },
    /// Replaces the earlier one.
    Received(Reception),
    /// The owner has spent this long on the item in the inbox.
    Viewed { seconds: u64 },
    /// It no longer waits for the owner.
    Closed { draft: u32, end: End },
    /// A closed draft's file has left `drafts/`, so a file of that name is a new draft.
    #[serde(rename = "shelved")]
    Archived { draft: u32 },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    pub at: Timestamp,
    #[serde(flatten)]
    pub event: Event,
}

#[derive(Default)]
pub struct Journal {
    path: PathBuf,
    /// New events are only applied in memory.
    pub is_read_only: bool,
    pub entries: Vec<Entry>,
    /// By id, which is the order in which they first appeared.
    pub drafts: BTreeMap<u32, Draft>,
    /// The latest.
    pub test_run: Option<TestRun>,
    pub reception: Option<Reception>,
    seen_by_agent: BTreeMap<String, String>,
    seen_by_anyone: BTreeMap<String, String>,
}

impl Journal {
    pub fn read(path: PathBuf) -> Result<Self> {
        let entries = store::read_json_lines(&path, VERSION)?;
        let mut journal = Self { path, ..Self::default() };
        entries.into_iter().for_each(|entry| journal.apply(entry));
        // A stored number may be one that was made up to avoid a clash.
        for draft in journal.drafts.values_mut().filter(|draft| draft.end.is_none()) {
            draft.number = files::number_in(&draft.file).unwrap_or(draft.number);
        }
        Ok(journal)
    }

    pub fn record(&mut self, at: Timestamp, event: Event) -> Result<()> {
        let entry = Entry { at, event };
        if !self.is_read_only {
            store::append_json(&self.path, VERSION, &entry)?;
        }
        self.apply(entry);
        Ok(())
    }

    pub fn open_drafts(&self) -> impl Iterator<Item = &Draft> {
        self.drafts.values().filter(|draft| draft.end.is_none())
    }

    /// Above every id in use, even if a damaged line took a draft's first version with it.
    pub fn new_id(&self) -> u32 {
        let highest = self.drafts.keys().next_back().copied().unwrap_or_default();
        highest.max(self.entries.len() as u32) + 1
    }

    /// The owner knows what the agent was given, but not the other way round.
    pub fn last_note_seen(&self, by: Author, thread: &str) -> Option<&String> {
        match by {
            Author::Owner | Author::Unknown => self.seen_by_anyone.get(thread),
            Author::Agent | Author::Agw => self.seen_by_agent.get(thread),
        }
    }

    /// The owner has seen a verdict that they sent. Its id is the one that it has on GitLab.
    fn note_verdict(&mut self, draft: u32, line: usize, approves: bool) {
        self.change(draft, |it| it.sent_verdict = Some((line, approves)));
        let verdict = if approves { Verdict::Approved } else { Verdict::ChangesRequested };
        let id = format!(" {}", threads::verdict_id(verdict, None));
        self.seen_by_anyone.entry(threads::OWNERS.into()).and_modify(|seen| *seen += &id);
    }

    fn apply(&mut self, entry: Entry) {
        self.entries.push(entry.clone());
        let (at, line) = (entry.at, self.entries.len());
        match entry.event {
            Event::Written { draft: id, number, file, by, text, fault, basis } => {
                let version = Version { line, at, by, text, fault, basis };
                match self.drafts.get_mut(&id) {
                    Some(draft) => draft.revise(version),
                    None => drop(self.drafts.insert(id, Draft::new(id, number, file, version))),
                }
            }
            Event::SetAside { draft, text } => self.change(draft, |draft| {
                let (by, basis) = (Author::Agent, Basis::default());
                draft.earlier.push(Version { line, at, by, text, fault: None, basis });
            }),
            Event::Seen { by, threads } => {
                if by == Author::Agent {
                    self.seen_by_agent.clone_from(&threads);
                }
                self.seen_by_anyone.extend(threads);
            }
            Event::RewriteAsked { draft, instruction } => {
                self.change(draft, |it| it.ask_for_rewrite(&instruction, at));
            }
            Event::Accepted { draft } => self.change(draft, |it| it.is_accepted = true),
            Event::Proved { draft, run } => self.change(draft, |it| it.proof_run = Some(*run)),
            Event::Tested { run } => self.test_run = Some(run),
            Event::Moved { draft, to } => self.change(draft, |it| it.moved = Some(to)),
            Event::Outcome { draft, outcome, head } => {
                self.change(draft, |it| it.outcome = Some((outcome, head)))
            }
            Event::Received(reception) => self.reception = Some(reception),
            Event::Viewed { .. } => {}
            Event::Unaccepted { draft } => self.change(draft, |it| it.is_accepted = false),
            Event::Reopened { draft } => self.change(draft, |it| {
                (it.end, it.ended_at, it.is_archived, it.is_accepted) = (None, None, false, false);
            }),
            Event::VerdictGiven { draft, approves, .. } => {
                self.change(draft, |it| it.given_verdict = Some(approves));
                self.note_verdict(draft, line, approves);
            }
            Event::Sending { draft, text, delivery, settles_at, .. } => {
                self.change(draft, |it| it.attempts.push(Attempt { text, delivery, settles_at }));
            }
            Event::Refused { draft, .. } => self.change(draft, |it| drop(it.attempts.pop())),
            Event::Unanswered { draft, settles_at, .. } => self.change(draft, |draft| {
                draft.attempts.last_mut().into_iter().for_each(|it| it.settles_at = settles_at);
            }),
            Event::Closed { draft, end } => {
                let verdict = self.drafts.get(&draft).and_then(Draft::approves);
                if let (End::Sent { .. }, Some(approves)) = (&end, verdict) {
                    self.note_verdict(draft, line, approves);
                }
                self.change(draft, |it| (it.end, it.ended_at) = (Some(end), Some(at)));
            }
            Event::Archived { draft } => self.change(draft, |it| it.is_archived = true),
        }
    }

    fn change(&mut self, id: u32, change: impl FnOnce(&mut Draft)) {
        self.drafts.entry(id).and_modify(change);
    }
}
