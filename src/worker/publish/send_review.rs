//! Sends a confirmed review, once.
//!
//! Each draft has its own entry in the journal and its own marker, as if it were sent alone. So
//! whatever part of a review arrives is found again, and the next confirmation sends only the rest.

use serde_json::Value;

use super::prelude::*;
use super::review::part_of;
use super::send::{self, ASK_AGAIN};
use super::{Approved, ApprovedReview, Outcome, Review, Settings, publish, send_lock};
use crate::common::error::problem;
use crate::common::lock::Lock;
use crate::worker::drafts::Consent;
use crate::worker::forge::{NewReview, marker};

#[derive(Debug)]
pub enum ReviewOutcome {
    /// Every member was sent, now or before.
    Sent { url: String },
    /// Nothing was sent: it is no longer what was shown. This is how it stands now.
    Changed(Review),
}

/// Holds the task's send lock, and the drafts as they were checked under it.
pub struct ReviewSender<'a> {
    pub review: Review,
    context: PublishContext<'a>,
    lock: Lock,
}

/// The calls of one review.
struct Calls<'a> {
    /// These show no text to anyone else.
    staging: Vec<Call>,

    publish: Call,
    markers: Vec<&'a str>,
}

/// Checks each member again, and sends them. `tell` shows a notice while it waits.
pub fn publish_review(
    settings: &Settings,
    task: &Task,
    approved: ApprovedReview,
    attended: bool,
    tell: &dyn Fn(&str),
) -> Result<ReviewOutcome> {
    let ids = Vec::from_iter(approved.0.iter().map(|member| member.draft.id));
    ReviewSender::check(settings, task, &ids, attended, tell)?.send(approved, tell)
}

impl<'a> ReviewSender<'a> {
    pub fn check(
        settings: &'a Settings,
        task: &'a Task,
        ids: &[u32],
        attended: bool,
        tell: &dyn Fn(&str),
    ) -> Result<Self> {
        let lock = send_lock(task)?;
        let (context, previews) = send::check_once_settled(settings, task, ids, attended, tell)?;
        Ok(Self { review: Review::of(previews)?, context, lock })
    }

    /// The check must be of this moment, so nobody may be asked between it and this.
    pub fn send(self, approved: ApprovedReview, tell: &dyn Fn(&str)) -> Result<ReviewOutcome> {
        let Self { review, context, lock } = self;
        if !review.is_as_shown(&approved.0) {
            return Ok(ReviewOutcome::Changed(review));
        }
        let (mut together, mut apart): (Vec<_>, Vec<_>) =
            review.members.iter().partition(|member| part_of(member).is_some());
        if together.len() < 2 {
            (together, apart) = (Vec::new(), review.members.iter().collect());
        }
        // A thread's later reply must not pass its first.
        let thread_of =
            |member: &Preview| member.subject.thread.first().map(|note| note.id.clone());
        let may_go_first = |it: &&Preview| {
            it.draft.kind() == Some(Kind::Reply)
                && together.iter().all(|other| thread_of(other) != thread_of(it))
        };
        let replies = Vec::from_iter(apart.iter().copied().filter(may_go_first));
        // An approval can merge the request, and the replies would then be too late.
        if !replies.is_empty() && together.iter().any(|it| it.draft.approves() == Some(true)) {
            drop(lock);
            send_apart(&context, &replies, None, tell)?;
            let rest =
                publish_review(context.settings, context.task, approved, context.attended, tell);
            return match rest.context("the replies were sent, but not the review")? {
                ReviewOutcome::Changed(_) => {
                    Err(problem("the replies were sent, but the review changed", "read it again"))
                }
                sent => Ok(sent),
            };
        }
        let mut url = None;
        if !together.is_empty() {
            url = send_together(&context, &together)?;
            if url.is_none() {
                let ids = Vec::from_iter(approved.0.iter().map(|member| member.draft.id));
                return Ok(ReviewOutcome::Changed(Review::of(context.check_each(&ids)?)?));
            }
        }
        drop(lock);
        let url = send_apart(&context, &apart, url, tell)?;
        Ok(ReviewOutcome::Sent {
            url: url.map_or_else(|| context.topic().map(|it| it.url.clone()), Ok)?,
        })
    }
}

/// Each with a check of its own. Returns the first address, which is `url` if some were sent
/// before.
fn send_apart(
    context: &PublishContext,
    members: &[&Preview],
    mut url: Option<String>,
    tell: &dyn Fn(&str),
) -> Result<Option<String>> {
    for &member in members {
        let (number, rest) =
            (member.draft.number, url.as_ref().map(|_| "the ones before it were sent, but "));
        let failed = || format!("{}draft {number}", rest.unwrap_or_default());
        let approved = Approved { shown: member.clone(), consent: Consent::Confirmed };
        match publish(context.settings, approved, context.attended, tell).with_context(failed)? {
            Outcome::Sent { url: sent, .. } | Outcome::AlreadySent { url: sent } => {
                url.get_or_insert(sent);
            }
            Outcome::Changed(_) => {
                return Err(problem(failed() + " changed and was not sent", "read it again"));
            }
        }
    }
    Ok(url)
}

/// Returns the review's address, or None if a draft has changed since its check.
fn send_together(context: &PublishContext, members: &[&Preview]) -> Result<Option<String>> {
    let calls = Calls::of(context, members).context("not sent")?;
    let planned = Vec::from_iter(members.iter().filter_map(|it| Some((*it, part_of(it)?.0))));
    if !send::record_sending(context, &planned, Consent::Confirmed, calls.staging.len() + 2)? {
        return Ok(None);
    }
    let about = context.forge()?.about();
    let (ids, sent) = (Vec::from_iter(members.iter().map(|it| it.draft.id)), calls.send(context));
    let url = sent.as_ref().ok().and_then(|answer| answer[about.answer_keys[1]].as_str());
    let url = url.filter(|url| !url.is_empty()).unwrap_or(&context.topic()?.url).to_owned();
    match sent {
        // GitLab says that it went well even if it has dropped a note, so there agw looks.
        Ok(_) if about.stages_reviews => {
            look_for(
                context,
                &ids,
                "the forge accepted the review, but does not show these notes",
            )?;
        }
        Ok(_) => {
            let close = |mut store: Store| store.close_all(&ids, &End::Sent { url: url.clone() });
            let closed = Store::sync(context.task).and_then(close);
            closed
                .with_context(|| format!("it was sent ({url}), and will not be sent again, but"))?;
        }
        Err(WriteError::Unsure(cause)) => {
            send::record_unanswered(context, &ids, &cause)?;
            look_for(context, &ids, &cause.to_string())?;
        }
        Err(WriteError::NotDone(cause)) => {
            let mut store = Store::sync(context.task)?;
            for &draft in &ids {
                if store.get(draft)?.end.is_none() {
                    store.record(Event::Refused { draft, cause: cause.to_string() })?;
                }
            }
            drop(store);
            send::discard_staged(context);
            return Err(problem(format!("not sent: {cause}"), "the drafts are still there"));
        }
    }
    Ok(Some(url))
}

impl<'a> Calls<'a> {
    fn of(context: &PublishContext, members: &[&'a Preview]) -> Result<Self> {
        let (api, topic) = (context.api()?, context.topic()?);
        let (comments, texts, mut markers) = (Vec::new(), Vec::new(), Vec::new());
        let mut review = NewReview { api, topic, comments, texts, approves: None };
        for (plan, part) in members.iter().filter_map(|it| part_of(it)) {
            if let DeliveryCheck::Marker(marker) = &plan.delivery {
                // Two drafts with one text for one place are one note.
                if markers.contains(&marker.as_str()) {
                    continue;
                }
                markers.push(marker);
            }
            match part {
                Part::Comment(comment) => review.comments.push(comment.clone()),
                Part::Text(text) => review.texts.push(text.clone()),
                Part::Verdict { approves, text } => {
                    review.approves = Some(*approves);
                    review.texts.push(text.clone());
                }
            }
        }
        let mut staging = api.config.kind.review(&review)?;
        let publish = staging.pop().context("the forge has no API for a review")?;
        Ok(Self { staging, publish, markers })
    }

    fn send(&self, context: &PublishContext) -> WriteResult<Value> {
        for call in &self.staging {
            send::send_call(context, call)?;
        }
        self.check_staged(context).map_err(WriteError::refused)?;
        send::send_call(context, &self.publish)
    }

    /// The owner may have begun a note in the browser meanwhile, and it would be published too.
    fn check_staged(&self, context: &PublishContext) -> Result<()> {
        let forge = context.forge()?;
        if !forge.about().stages_reviews {
            return Ok(());
        }
        let staged = forge.staged(context.api()?, context.topic()?)?;
        let is_there = |marker: &&str| {
            staged.iter().any(|note| marker::is_marked(&note.text) && note.text.contains(marker))
        };
        let is_ours = staged.len() == self.markers.len() && self.markers.iter().all(is_there);
        anyhow::ensure!(is_ours, "your pending review on the forge changed during the send");
        Ok(())
    }
}

/// Closes the drafts that the forge shows, and fails if it lacks any.
fn look_for(context: &PublishContext, ids: &[u32], cause: &str) -> Result<()> {
    let mut missing = context.fresh().check_each(ids)?;
    missing.retain(|it| !matches!(it.blocker(), Some(Blocker::AlreadySent(_))));
    let which = match missing.len() {
        0 => return Ok(()),
        all if all == ids.len() => "the review".to_owned(),
        _ => format!(
            "the rest was sent, but {}",
            drafts::numbers(missing.iter().map(|it| &it.draft))
        ),
    };
    Err(problem(format!("{which} may or may not have been sent: {cause}"), ASK_AGAIN))
}
