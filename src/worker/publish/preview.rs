//! A draft as the owner is shown it, and the confirmation that binds to exactly that.

use jiff::Timestamp;

use super::cited::Cited;
use super::context::as_blocker;
use super::prelude::*;
use super::{anchor, digest, open_request, prepare, ticket};
use crate::worker::drafts::{Attempt, Consent};
use crate::worker::forge::{Found, Note, PipelineState, TopicState};
use crate::worker::task::TaskName;

const HASH_LENGTH: usize = 16;

/// What a draft is about.
#[derive(Clone, Debug, Default)]
pub struct Subject {
    pub code: Option<Position>,
    pub thread: Vec<Note>,
    pub commits: Option<Commits>,
    pub cited: Vec<Cited>,
    /// Whether the draft's test run was on the files that it sends. None if there is no run to
    /// compare.
    pub is_tested: Option<bool>,
}

#[derive(Clone, Debug)]
pub struct Preview {
    pub task: TaskName,
    pub draft: Draft,
    /// Empty where it could not be worked out, as are the next two.
    pub destination: String,
    pub account: String,
    pub url: String,
    /// The text as it would be posted, without its marker.
    pub body: String,
    pub subject: Subject,
    /// What the owner should know before a confirmation.
    pub remarks: Vec<String>,
    /// False for one that shows only what is on this machine.
    pub is_checked: bool,
    /// The keys of the objections to an approval or a merge.
    pub(super) objections: Vec<String>,
    /// The id of the reply that this resolve waits for.
    pub(super) follows: Option<u32>,
    /// What the owner has seen of the threads once they were shown this, if that is new.
    pub(super) seen: Option<threads::LastNotes>,
    /// The commits or the job that a confirmation is also for.
    pub(super) pin: String,
    pub(super) plan: Result<Plan, Blocker>,
    pub(super) shows_new_notes: bool,
    /// Whether it approves, if an earlier send gave its verdict and the journal lacks that.
    pub(super) found_verdict: Option<bool>,
    pub(super) is_being_revised: bool,
    /// Unlike a tracker, a forge takes one comment twice.
    pub(super) is_for_a_forges_issue: bool,
}

/// A confirmation for one text and one destination. It cannot be copied or stored, and a send uses
/// it up.
#[derive(Debug)]
pub struct Approved {
    pub(super) shown: Preview,
    pub(super) consent: Consent,
}

impl Preview {
    /// The draft alone, to show until the forge has answered. It cannot be confirmed.
    pub fn unchecked(task: &Task, draft: Draft) -> Self {
        Self {
            task: task.name.clone(),
            body: draft.content.as_ref().map_or(&draft.current.text, |it| &it.body).clone(),
            draft,
            destination: task
                .locator
                .as_ref()
                .map(|it| format!("{}/{it}", it.forge))
                .unwrap_or_default(),
            account: String::new(),
            url: String::new(),
            subject: Subject::default(),
            remarks: Vec::new(),
            is_checked: false,
            objections: Vec::new(),
            follows: None,
            seen: None,
            pin: String::new(),
            plan: Err(Blocker::Unchecked("still checking with the forge".into())),
            shows_new_notes: false,
            found_verdict: None,
            is_being_revised: false,
            is_for_a_forges_issue: false,
        }
    }

    /// Adds an inline note's lines as they were when it was written. It asks only the clone.
    pub fn with_code(mut self, task: &Task) -> Self {
        if let Some(Action::Inline(place)) = self.draft.action() {
            let range = prepare::drafted_range(task, &self);
            self.subject.code = anchor::locate(&task.clone, &range, place).ok();
        }
        self
    }

    /// Whether confirming `shown` also confirms this. It is if an objection has only gone away.
    pub fn is_as_shown(&self, shown: &Self) -> bool {
        (self.action(), &self.body, &self.account) == (shown.action(), &shown.body, &shown.account)
            && self.objections.iter().all(|it| shown.objections.contains(it))
    }

    /// The owner was shown its new notes, so their next edit of the draft takes them into account.
    pub fn mark_shown(&self, task: &Task) -> Result<()> {
        self.seen.as_ref().map_or(Ok(()), |seen| Store::sync(task)?.saw(Author::Owner, seen))
    }

    /// Whether it could be sent with a review, at once or after the drafts that it waits for.
    pub fn may_be_accepted(&self) -> Result<(), &Blocker> {
        let is_for_a_thread = matches!(self.draft.kind(), Some(Kind::Reply | Kind::Resolve));
        match self.blocker() {
            None | Some(Blocker::Follows(_)) => Ok(()),
            // Without the forge, the owner has not seen the thread that it is about.
            Some(Blocker::Unchecked(_)) if !is_for_a_thread => Ok(()),
            Some(blocker) => Err(blocker),
        }
    }

    pub(super) fn remark(&mut self, text: impl Into<String>) {
        self.remarks.push(text.into());
    }

    pub fn blocker(&self) -> Option<&Blocker> {
        self.plan.as_ref().err()
    }

    fn action(&self) -> [&str; 4] {
        [self.task.as_str(), &self.destination, &self.pin, &self.draft.current.text]
    }

    /// Covers the file's bytes, the destination, the commit and the objections.
    pub fn hash(&self) -> String {
        let mut objections = Vec::from_iter(self.objections.iter().map(String::as_str));
        objections.sort_unstable();
        digest(&[&self.action()[..], &objections].concat())[..HASH_LENGTH].to_owned()
    }

    /// Call it only for a preview that the owner was shown, or with a permission that they wrote.
    pub fn approve(self, consent: Consent) -> Result<Approved, Blocker> {
        self.plan.as_ref().map_err(Blocker::clone)?;
        if consent == Consent::Standing && self.draft.kind().is_some_and(Kind::needs_confirmation) {
            return Err(Blocker::Blocked("this is sent only when you confirm it yourself".into()));
        }
        Ok(Approved { shown: self, consent })
    }

    /// Until when an earlier send may still take effect, so that another would duplicate it.
    pub(super) fn settles_at(&self) -> Option<Timestamp> {
        let would_double = |it: &&Attempt| match it.delivery {
            DeliveryCheck::Commented(_) => self.is_for_a_forges_issue,
            _ => matches!(it.delivery, DeliveryCheck::Marker(_) | DeliveryCheck::Retried(_)),
        };
        self.draft.attempts.iter().filter(would_double).map(|attempt| attempt.settles_at).max()
    }
}

impl PublishContext<'_> {
    /// Checks a draft against the forge, and changes nothing. [`Self::check`] records the result.
    pub fn preview(&self, drafts: &Drafts, id: u32) -> Result<Preview> {
        let mut preview = Preview::unchecked(self.task, drafts.get(id)?.clone());
        preview.remarks.extend(drafts.number_remark(&preview.draft));
        (preview.is_checked, preview.destination) = (true, String::new());
        preview.plan = match preview.draft.end.clone() {
            Some(End::Sent { url }) => Err(Blocker::AlreadySent(url)),
            Some(end) => Err(Blocker::Retired(format!("it was {end}"))),
            None => {
                let recovered = self.recover(&mut preview);
                let plan = prepare::prepare(self, &mut preview);
                recovered.and(plan).map_err(as_blocker)
            }
        };
        self.check_evidence(drafts, &mut preview)?;
        self.remark_on_likeness(&mut preview);
        if preview.plan.is_ok() && drafts.being_revised.contains(&id) {
            preview.is_being_revised = true;
            preview.plan = Err(Blocker::Blocked("an agent is revising its file; try again".into()));
        }
        Ok(preview)
    }

    /// What agw has run counts only for the code that it ran on.
    fn check_evidence(&self, drafts: &Drafts, preview: &mut Preview) -> Result<()> {
        if let Some(proof) = preview.draft.proof.as_mut().filter(|_| self.task.head_ref.is_some())
            && let Ok(request) = self.request()
        {
            proof.compare_head(&request.head);
        }
        let sent = preview.subject.commits.as_ref().and_then(|commits| commits.list.last());
        if let Some((run, sent)) = preview.draft.test_run.as_ref().zip(sent) {
            preview.subject.is_tested = Some(self.task.repo()?.tree(&sent.id)? == run.tree);
        }
        let written_at = preview.draft.current.at;
        let refuted = drafts.all().filter(|it| {
            matches!(it.end, Some(End::Refuted { .. })) && it.ended_at > Some(written_at)
        });
        let refuted = Vec::from_iter(refuted);
        let is_agents_approval =
            preview.draft.approves() == Some(true) && preview.draft.is_agents();
        let mut standing = if is_agents_approval { drafts.pending() } else { Vec::new() };
        standing.retain(Draft::bars_approval);
        if !standing.is_empty() {
            preview.remark(format!(
                "A blocker or major finding is still open: {}.",
                drafts::numbers(&standing)
            ));
        }
        if preview.draft.approves() == Some(false) && !refuted.is_empty() {
            preview.remark(format!(
                "It was written before verification refuted {}.",
                drafts::numbers(refuted)
            ));
        }
        Ok(())
    }

    /// Whether a send was cut off between its two calls, after the verdict and before the text.
    pub(super) fn has_unrecorded_verdict(&self, draft: &Draft, approves: bool) -> Result<bool> {
        let (api, topic) = (self.api()?, self.topic()?);
        Ok(draft.given_verdict != Some(approves)
            && api.config.kind.verdict_stands(api, topic, approves)?)
    }

    /// Fails with [`Blocker::AlreadySent`] if a send that got no answer was carried out after all.
    fn recover(&self, preview: &mut Preview) -> Result<()> {
        let attempts = preview.draft.attempts.clone();
        for attempt in &attempts {
            if let Some(url) = self.find(&attempt.delivery)? {
                if attempt.text != preview.draft.current.text {
                    preview.remark("It was sent before the last edit, so that edit was not sent.");
                }
                return Err(Blocker::AlreadySent(url).into());
            }
        }
        for attempt in &attempts {
            let action = Content::parse(&attempt.text).map(|it| it.action);
            if let Ok(Action::Verdict { approves }) = action
                && self.has_unrecorded_verdict(&preview.draft, approves)?
            {
                preview.found_verdict = Some(approves);
                preview.draft.given_verdict = Some(approves);
            }
        }
        if let Some(approves) = preview.draft.given_verdict {
            let verdict = verdict_name(approves);
            preview.remark(format!("Your {verdict} was sent without this text."));
        } else if !attempts.is_empty() {
            preview
                .remark("An earlier send got no answer, and has not appeared on the forge so far.");
        }
        Ok(())
    }

    /// The address of what a send made, if the forge shows that it was carried out.
    pub(super) fn find(&self, delivery: &DeliveryCheck) -> Result<Option<String>> {
        let is_done = match delivery {
            DeliveryCheck::Marker(marker) => {
                let (topic, me) = (self.topic()?, self.me()?);
                let mut notes = topic.threads.iter().flat_map(|thread| &thread.notes);
                let found = notes.find(|note| note.author.is(me) && note.body.contains(marker));
                return Ok(found.map(|note| note.url.clone()));
            }
            DeliveryCheck::Pushed(commit) => {
                let target = self.target()?;
                return Ok(target.has(self, commit)?.then(|| target.to_string()));
            }
            DeliveryCheck::Opened(marker) => {
                let is_ours =
                    |it: &Found| it.description.as_ref().is_some_and(|it| it.contains(marker));
                return Ok(open_request::find(self)?.filter(is_ours).map(|request| request.url));
            }
            DeliveryCheck::Commented(id) => return ticket::find_comment(self, id),
            DeliveryCheck::Moved(id) => return ticket::find_status(self, id),
            DeliveryCheck::HooksEnded => return Ok(None),
            DeliveryCheck::Resolved(id) => {
                threads::find(self.topic()?, id).is_some_and(|it| it.is_resolved)
            }
            DeliveryCheck::Asked(logins) => {
                let awaited = &self.request()?.awaited;
                logins.iter().all(|login| awaited.iter().any(|it| it.is(login)))
            }
            DeliveryCheck::Merged(head) => {
                self.topic()?.state == TopicState::Merged && self.request()?.head == *head
            }
            DeliveryCheck::Approval => {
                self.forge()?.verdict_stands(self.api()?, self.topic()?, true)?
            }
            DeliveryCheck::Retried(job) => {
                let pipeline = &self.request()?.pipeline;
                anyhow::ensure!(pipeline.state != PipelineState::Unknown, "cannot read the checks");
                pipeline.failed.iter().all(|failed| failed.id != Some(*job))
            }
        };
        Ok(Some(self.topic()?.url.clone()).filter(|_| is_done))
    }
}
