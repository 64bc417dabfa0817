//! A draft as the owner is shown it, and the yes that binds to exactly that.

use anyhow::Result;
use jiff::Timestamp;

use super::anchor::Position;
use super::desk::as_hold;
use super::plan::{Hold, Plan};
use super::push::Commits;
use super::{Desk, digest, forges, open_request, prepare, ticket};
use crate::worker::drafts::{Attempt, Consent, Draft, End, Proof, Store, threads};
use crate::worker::forge::{Note, PipelineState};
use crate::worker::task::TaskName;

const HASH_LENGTH: usize = 16;

/// What a draft is about.
#[derive(Clone, Debug, Default)]
pub struct Subject {
    pub code: Option<Position>,
    pub thread: Vec<Note>,
    pub commits: Option<Commits>,
}

#[derive(Clone, Debug)]
pub struct Review {
    pub task: TaskName,
    pub draft: Draft,
    /// Empty where it could not be worked out, as are the next two.
    pub destination: String,
    pub account: String,
    /// The page to look at.
    pub url: String,
    /// The text as it would be posted, without its marker.
    pub body: String,
    pub subject: Subject,
    /// What the owner should know before a yes.
    pub remarks: Vec<String>,
    /// The commits or the job that a yes is also for.
    pub(super) pin: String,
    pub(super) plan: Result<Plan, Hold>,
}

/// A yes for one text and one destination. It cannot be copied or stored, and a send uses it up.
#[derive(Debug)]
pub struct Approved {
    pub(super) shown: Review,
    pub(super) consent: Consent,
}

impl Review {
    /// None if it can be sent.
    pub fn hold(&self) -> Option<&Hold> {
        self.plan.as_ref().err()
    }

    /// Stands for the file's bytes, the destination and the commit.
    pub fn hash(&self) -> String {
        let parts = [self.task.as_str(), &self.destination, &self.pin, &self.draft.current.text];
        digest(&parts)[..HASH_LENGTH].to_owned()
    }

    /// Call it only for a review that the owner was shown, or with a permission that they wrote.
    pub fn approve(self, consent: Consent) -> Result<Approved, Hold> {
        match self.hold() {
            Some(hold) => Err(hold.clone()),
            None => Ok(Approved { shown: self, consent }),
        }
    }

    /// Until when the forge may still be at work on an earlier send that would be doubled.
    pub(super) fn settles_at(&self) -> Option<Timestamp> {
        let would_double = |it: &&Attempt| matches!(it.proof, Proof::Marker(_) | Proof::Retried(_));
        self.draft.attempts.iter().filter(would_double).map(|attempt| attempt.settles_at).max()
    }
}

impl Desk<'_> {
    /// Checks a draft against the forge, and closes it if it has been sent or has lost its point.
    pub fn review(&self, id: u32) -> Result<Review> {
        let store = Store::open(self.task)?;
        let draft = store.get(id)?.clone();
        let file_agrees = store.file_agrees(&draft);
        drop(store);
        self.check(draft, file_agrees)
    }

    /// [`Self::review`] of each draft that waits, in the order in which to send them.
    pub fn review_all(&self) -> Result<Vec<Review>> {
        let store = Store::open(self.task)?;
        let pending = store.pending().into_iter().map(|draft| (store.file_agrees(&draft), draft));
        let pending: Vec<(bool, Draft)> = pending.collect();
        drop(store);
        pending.into_iter().map(|(file_agrees, draft)| self.check(draft, file_agrees)).collect()
    }

    fn check(&self, draft: Draft, file_agrees: bool) -> Result<Review> {
        let mut review = Review {
            task: self.task.name.clone(),
            body: draft.content.as_ref().map_or(&draft.current.text, |it| &it.body).clone(),
            draft,
            destination: String::new(),
            account: String::new(),
            url: String::new(),
            subject: Subject::default(),
            remarks: Vec::new(),
            pin: String::new(),
            plan: Err(Hold::Unsigned),
        };
        review.plan = match review.draft.end.clone() {
            Some(End::Sent { url }) => Err(Hold::AlreadySent(url)),
            Some(end) => Err(Hold::Retired(format!("it was {end}"))),
            None => {
                let plan = prepare::prepare(self, &mut review);
                self.recover(&mut review).and(plan).map_err(as_hold)
            }
        };
        let end = match &review.plan {
            Err(Hold::AlreadySent(url)) => Some(End::Sent { url: url.clone() }),
            Err(Hold::Retired(reason)) => Some(End::Retired { reason: reason.clone() }),
            _ => None,
        };
        if let Some(end) = end {
            Store::open(self.task)?.close(review.draft.id, end)?;
        } else if review.plan.is_ok() && !file_agrees {
            review.plan = Err(Hold::Blocked("an agent is revising its file; try again".into()));
        }
        Ok(review)
    }

    /// Fails with [`Hold::AlreadySent`] if a send that got no answer was carried out after all.
    fn recover(&self, review: &mut Review) -> Result<()> {
        for attempt in &review.draft.attempts {
            if let Some(url) = self.find(&attempt.proof)? {
                if attempt.text != review.draft.current.text {
                    review
                        .remarks
                        .push("It went out before the last edit, which was not sent.".into());
                }
                return Err(Hold::AlreadySent(url).into());
            }
        }
        if !review.draft.attempts.is_empty() {
            review
                .remarks
                .push("An earlier send got no answer, and has left no trace so far.".into());
        }
        Ok(())
    }

    /// The address of what a send made, if the forge shows that it was carried out.
    pub(super) fn find(&self, proof: &Proof) -> Result<Option<String>> {
        let holds = match proof {
            Proof::Marker(marker) => {
                let (topic, me) = (self.topic()?, &self.source()?.me);
                let mut notes = topic.threads.iter().flat_map(|thread| &thread.notes);
                let found = notes.find(|note| note.author.is(me) && note.body.contains(marker));
                return Ok(found.map(|note| note.url.clone()));
            }
            Proof::Pushed(commit) => {
                let target = self.target()?;
                return Ok(target.has(self, commit)?.then(|| target.to_string()));
            }
            Proof::Opened(marker) => {
                let found = open_request::find(self)?.filter(|it| it.description.contains(marker));
                return Ok(found.map(|request| request.url));
            }
            Proof::Commented(id) => return ticket::find_comment(self, id),
            Proof::Moved(status) => return ticket::find_status(self, status),
            Proof::HooksEnded => return Ok(None),
            Proof::Resolved(id) => {
                threads::find(self.topic()?, id).is_some_and(|it| it.is_resolved)
            }
            Proof::Approval => forges::has_approved(self.source()?, self.topic()?)?,
            Proof::Retried(job) => {
                let pipeline = &self.request()?.pipeline;
                anyhow::ensure!(pipeline.state != PipelineState::Unknown, "cannot read the checks");
                pipeline.failed.iter().all(|failed| failed.id != Some(*job))
            }
        };
        Ok(Some(self.topic()?.url.clone()).filter(|_| holds))
    }
}
