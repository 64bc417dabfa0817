//! A draft as the owner is shown it, and the yes that binds to exactly that.

use anyhow::Result;
use jiff::Timestamp;

use super::anchor::Position;
use super::commits::Commits;
use super::desk::as_hold;
use super::plan::{Hold, Plan};
use super::{Desk, digest, forges, open_request, prepare, ticket};
use crate::worker::drafts::{
    Action, Attempt, Blocked, Consent, Content, Draft, End, Event, Kind, Proof, Store, compose,
    threads, verdict_name,
};
use crate::worker::forge::{ForgeKind, Note, PipelineState};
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

/// What the store says of a draft, read while it is locked.
struct Stored {
    draft: Draft,
    file_agrees: bool,
    remark: Option<String>,
}

impl Stored {
    fn new(store: &Store, draft: Draft) -> Self {
        Self { file_agrees: store.file_agrees(&draft), remark: store.number_remark(&draft), draft }
    }
}

impl Desk<'_> {
    /// Checks a draft against the forge, and closes it if it has been sent or has lost its point.
    pub fn review(&self, id: u32) -> Result<Review> {
        let store = Store::open(self.task)?;
        let stored = Stored::new(&store, store.get(id)?.clone());
        drop(store);
        self.check(stored)
    }

    /// [`Self::review`] of each open draft, in the order in which to send them.
    pub fn review_all(&self) -> Result<Vec<Review>> {
        let mut reviews: Vec<Review> = Vec::new();
        // A check may write a new draft.
        loop {
            let store = Store::open(self.task)?;
            let is_new = |draft: &Draft| reviews.iter().all(|review| review.draft.id != draft.id);
            let pending = store.pending().into_iter().filter(is_new);
            let pending: Vec<Stored> = pending.map(|draft| Stored::new(&store, draft)).collect();
            drop(store);
            if pending.is_empty() {
                reviews.sort_by_key(|review| review.draft.order());
                return Ok(reviews);
            }
            for stored in pending {
                reviews.push(self.check(stored)?);
            }
        }
    }

    fn check(&self, Stored { draft, file_agrees, remark }: Stored) -> Result<Review> {
        let mut review = Review {
            task: self.task.name.clone(),
            body: draft.content.as_ref().map_or(&draft.current.text, |it| &it.body).clone(),
            draft,
            destination: String::new(),
            account: String::new(),
            url: String::new(),
            subject: Subject::default(),
            remarks: remark.into_iter().collect(),
            pin: String::new(),
            plan: Err(Hold::Unsigned),
        };
        review.plan = match review.draft.end.clone() {
            Some(End::Sent { url }) => Err(Hold::AlreadySent(url)),
            Some(end) => Err(Hold::Retired(format!("it was {end}"))),
            None => {
                let recovered = self.recover(&mut review);
                let plan = prepare::prepare(self, &mut review);
                recovered.and(plan).map_err(as_hold)
            }
        };
        let end = match &review.plan {
            Err(Hold::AlreadySent(url)) => Some(End::Sent { url: url.clone() }),
            Err(Hold::Retired(reason)) => Some(End::Retired { reason: reason.clone() }),
            _ => None,
        };
        if let Some(end) = end {
            self.close(&mut review, end)?;
        } else if review.plan.is_ok() && !file_agrees {
            review.plan = Err(Hold::Blocked("an agent is revising its file; try again".into()));
        } else {
            self.remember(&review)?;
        }
        Ok(review)
    }

    /// A push that turns out to have landed may be older than the task's latest commits.
    fn close(&self, review: &mut Review, end: End) -> Result<()> {
        let was_open_push = review.draft.end.is_none() && review.draft.kind() == Some(Kind::Push);
        let has_more = was_open_push && matches!(end, End::Sent { .. }) && !self.is_pushed()?;
        let mut store = Store::open(self.task)?;
        store.close(review.draft.id, end)?;
        if has_more && store.pending().iter().all(|draft| draft.kind() != Some(Kind::Push)) {
            let why = "These commits were made after the last push.";
            let number = store.write("push", &compose(Kind::Push, &[], why))?.number;
            review
                .remarks
                .push(format!("Later commits are not pushed yet; they are draft {number}."));
        }
        Ok(())
    }

    /// For the queue, which counts only the drafts that can be sent.
    fn remember(&self, review: &Review) -> Result<()> {
        let (store, draft) = (Store::open(self.task)?, &review.draft);
        let (reason, closed) = match review.hold() {
            Some(Hold::Unchecked(_)) => return Ok(()),
            Some(Hold::Blocked(reason) | Hold::Stale(reason)) => (Some(reason.clone()), None),
            Some(Hold::Follows(reason)) => (Some(reason.clone()), Some(store.closed_count())),
            _ => (None, None),
        };
        store.update_checks(|checks| {
            checks.blocked.remove(&draft.id);
            let blocked =
                reason.map(|reason| Blocked { version: draft.current.line, reason, closed });
            checks.blocked.extend(blocked.map(|blocked| (draft.id, blocked)));
        })
    }

    /// Records the verdict of a send that was cut off between its two calls, if it stands.
    pub(super) fn recover_verdict(&self, draft: &mut Draft, approves: bool) -> Result<bool> {
        let (source, topic) = (self.source()?, self.topic()?);
        let is_missed = source.config.kind == ForgeKind::Gitlab
            && draft.given_verdict != Some(approves)
            && forges::verdict_stands(source, topic, approves)?;
        if is_missed {
            let given = Event::VerdictGiven { draft: draft.id, approves, url: topic.url.clone() };
            Store::open(self.task)?.record(given)?;
            draft.given_verdict = Some(approves);
        }
        Ok(is_missed)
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
        for Attempt { text, .. } in review.draft.attempts.clone() {
            if let Ok(Action::Verdict { approves }) = Content::parse(&text).map(|it| it.action) {
                self.recover_verdict(&mut review.draft, approves)?;
            }
        }
        if let Some(approves) = review.draft.given_verdict {
            let verdict = verdict_name(approves);
            review.remarks.push(format!("Your {verdict} has gone out, without this text."));
        } else if !review.draft.attempts.is_empty() {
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
