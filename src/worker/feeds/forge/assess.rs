//! From a request or issue to its row: what the owner has to do, and what calls for a run.

use jiff::Timestamp;

use super::turn::{Viewpoint, Waiting};
use crate::common::text::{self, count};
use crate::worker::forge::{
    DESCRIPTION, Distrust, Obstacle, PipelineState, Request, Review, ThreadKind, TopicState,
    Verdict,
};
use crate::worker::git::CommitId;
use crate::worker::queue::{BusyBot, Facts, Item, Need, Retarget, TopicFacts, UnapprovedReviews};
use crate::worker::run::{Cause, RunKind};

const LONGEST_TITLE: usize = 200;

/// What comparing the request's commits has found, as [`TopicFacts`] keeps it.
pub struct Compared {
    pub same_as: Option<CommitId>,
    pub retarget: Option<Retarget>,
}

/// The task and the clone come from `known`, or are left empty. The caller sets the key.
pub fn assess(view: &Viewpoint, git: &Compared, known: Option<&Item>, now: Timestamp) -> Facts {
    let Viewpoint { topic, listed, .. } = *view;
    let (before, earlier) = (known.map(|item| &item.facts), known.and_then(Item::topic));
    let mut facts = Facts {
        task: before.map(|facts| facts.task.clone()).unwrap_or_default(),
        label: topic.locator.to_string(),
        title: text::one_line(&topic.title, LONGEST_TITLE),
        url: topic.url.clone(),
        order: topic.created_at.as_second(),
        active_at: Some(topic.updated_at),
        ..Facts::default()
    };
    let request = topic.request.as_ref();
    let is_failing = request.filter(|_| view.is_own_request()).is_some_and(|request| {
        request.pipeline.state == PipelineState::Running && !request.pipeline.failed.is_empty()
    });
    let found = TopicFacts {
        locator: topic.locator.clone(),
        fetched_at: now,
        listed: listed.clone(),
        is_own: view.is_own_request(),
        head: request.map(|request| request.head.clone()).unwrap_or_default(),
        target: request.map(|request| request.target_branch.clone()).unwrap_or_default(),
        retarget: git.retarget.clone().filter(|retarget| !view.has_written_since(retarget.at)),
        same_as: git.same_as.clone(),
        pipeline: request.map(|request| request.pipeline.state).unwrap_or_default(),
        failing_since: is_failing.then(|| earlier.and_then(|it| it.failing_since).unwrap_or(now)),
        has_conflict: request.and_then(|request| request.has_conflict),
        asked_at: earlier.and_then(|it| it.asked_at).or(request.and_then(|it| it.asked_at)),
        reviewed_head: reviewed_head(view, earlier),
        reviewed_at: view.reviews_by(view.me).last().and_then(|review| review.logged_at),
        unapproved_reviews: unapproved_reviews(view),
        clone: earlier.and_then(|earlier| earlier.clone.clone()),
    };
    let is_reviewer = listed.is_awaited || view.is_awaited() || found.reviewed_head.is_some();
    match (topic.state, request) {
        (TopicState::Open, Some(request)) if found.is_own => own_request(&mut facts, view, request),
        (TopicState::Open, Some(_)) if is_reviewer => review(&mut facts, view, &found, known),
        (TopicState::Open, _) => mention(&mut facts, view),
        (state, _) => {
            (facts.need, facts.action) = (Need::Closed, format!("{state:?}"));
            facts.closed_at = before.and_then(|facts| facts.closed_at).or(Some(now));
        }
    }
    if let (Some(request), Some(RunKind::Review | RunKind::Fix)) = (request, facts.work) {
        facts.hold = request.is_draft.then(|| "it is a draft".to_owned()).or(facts.hold);
        let same_head = before.filter(|_| earlier.is_some_and(|it| it.head == request.head));
        let since = same_head.and_then(|facts| facts.busy_bot.as_ref()).map_or(now, |it| it.since);
        let mut busy = request.awaited.iter().map(|it| &it.login).chain(&request.pipeline.running);
        let bot = busy.find(|name| view.config.is_review_bot(name));
        facts.busy_bot = bot.map(|name| BusyBot { name: text::one_line(name, 40), since });
    }
    Facts { topic: Some(found), ..facts }
}

fn last_notes<'a>(waiting: &'a [Waiting]) -> impl Iterator<Item = Cause> + 'a {
    waiting.iter().filter_map(|it| it.unanswered.last()).map(|note| Cause::Note(note.id.clone()))
}

/// GitLab does not say which commit a review was of, so there it is the one first seen with it.
fn reviewed_head(view: &Viewpoint, earlier: Option<&TopicFacts>) -> Option<CommitId> {
    let head = &view.topic.request.as_ref()?.head;
    let remembered = earlier.and_then(|earlier| earlier.reviewed_head.clone());
    let Some(review) = view.reviews_by(view.me).last() else { return remembered };
    let is_old = earlier.is_some_and(|earlier| match earlier.reviewed_at {
        Some(known) => review.logged_at <= Some(known),
        None => !earlier.listed.is_awaited,
    });
    review.head.clone().or(remembered.filter(|_| is_old)).or_else(|| Some(head.clone()))
}

fn unapproved_reviews(view: &Viewpoint) -> Option<UnapprovedReviews> {
    let request = view.topic.request.as_ref().filter(|it| view.is_own_request() && !it.is_draft)?;
    let notes = || view.topic.threads.iter().flat_map(|thread| &thread.notes);
    let mut standing = request.standing_reviews();
    standing.retain(|Review { author, verdict, is_from_member, .. }| {
        *verdict != Verdict::Approved
            && !(author.is(view.me) || author.is_bot || view.config.is_review_bot(&author.login))
            && !request.awaited.contains(author)
            // Anyone can review a public request, and only a member can be asked to.
            && *is_from_member
    });
    let theirs =
        request.reviews.iter().filter(|it| standing.iter().any(|one| one.author == it.author));
    let last = theirs.max_by_key(|review| review.time())?;
    let has_replied =
        notes().any(|note| note.author.is(view.me) && Some(note.created_at) >= last.time());
    // A review's summary has no thread, and new commits answer it.
    let waits = view.waiting().iter().any(|it| {
        !matches!(it.thread.kind, ThreadKind::Summary(_)) || !request.has_moved_since(last)
    });
    let is_broken =
        request.pipeline.state == PipelineState::Failed || request.has_conflict == Some(true);
    Some(UnapprovedReviews {
        logins: standing.iter().map(|review| review.author.login.clone()).collect(),
        at: last.time().unwrap_or(view.topic.created_at),
        is_answered: (has_replied || request.has_moved_since(last)) && !waits && !is_broken,
    })
}

fn own_request(facts: &mut Facts, view: &Viewpoint, request: &Request) {
    let waiting = view.waiting();
    let mut needs = Vec::new();
    if !waiting.is_empty() {
        needs.push((Need::Answer, format!("answer {}", count(waiting.len(), "thread"))));
        let trusted =
            waiting.iter().filter_map(|it| it.unanswered.iter().rfind(|n| view.trusts(n)));
        facts.fingerprint.extend(trusted.map(|note| Cause::Note(note.id.clone())));
    }
    if request.pipeline.state == PipelineState::Failed {
        needs.push((Need::FixPipeline, "fix the pipeline".into()));
        let names = request.pipeline.failed.iter().map(|job| job.name.clone());
        // A pipeline can fail without a job, as when its own file is invalid.
        let unnamed = request.pipeline.failed.is_empty().then(String::new);
        facts.fingerprint.extend(names.chain(unnamed).map(Cause::Job));
    }
    if request.has_conflict == Some(true) {
        needs.push((Need::ResolveConflict, "resolve the conflict".into()));
        facts.fingerprint.insert(Cause::Conflict);
    }
    let Some(&(need, _)) = needs.first() else { return awaiting_others(facts, view, request) };
    let mut action = needs.into_iter().map(|(_, words)| words).collect::<Vec<_>>().join(", ");
    action[..1].make_ascii_uppercase();
    (facts.need, facts.action, facts.work) = (need, action, Some(RunKind::Fix));
    if facts.fingerprint.is_empty() {
        facts.hold = Some("the comment is from outside the project".into());
        facts.hint = Some("read the comment yourself".into());
    }
}

fn awaiting_others(facts: &mut Facts, view: &Viewpoint, request: &Request) {
    let mut reviews = request.standing_reviews();
    // An outsider's objection is worth a look, but their approval decides nothing.
    reviews.retain(|it| it.is_from_member || it.verdict != Verdict::Approved);
    reviews.retain(|it| !it.author.is(view.me) && !it.author.is_bot);
    let with_verdict = |verdict| {
        let given = reviews.iter().filter(|it| it.verdict == verdict);
        given.map(|it| &it.author).find(|it| !request.awaited.contains(it))
    };
    let (action, hint) = if request.pipeline.state == PipelineState::Running {
        ("Wait for the pipeline".to_owned(), None)
    } else if request.is_draft {
        ("Finish the draft".to_owned(), None)
    } else if let Some(objector) = with_verdict(Verdict::ChangesRequested) {
        ("Changes were requested".into(), Some(format!("ask {} to look again", objector.login)))
    } else if let Some(awaited) = request.awaited.first() {
        (format!("Wait for {}", awaited.login), None)
    } else if let Some(approver) = with_verdict(Verdict::Approved) {
        let approved = format!("Approved by {}", approver.login);
        match &request.obstacle {
            Some(Obstacle::Approvals) => ("Wait for more approvals".into(), None),
            Some(obstacle) => (approved, Some(format!("it cannot be merged yet: {obstacle}"))),
            None if request.pipeline.state == PipelineState::Halted => {
                let halted = text::paths(&request.pipeline.halted);
                (approved, Some(format!("get the pipeline to finish: {halted}")))
            }
            None => {
                facts.need = Need::Merge;
                (approved, Some("merge it".into()))
            }
        }
    } else {
        let is_unseen = reviews.is_empty();
        ("Wait for a review".into(), is_unseen.then(|| "ask for a review, if you have not".into()))
    };
    (facts.action, facts.hint) = (action, hint);
}

fn review(facts: &mut Facts, view: &Viewpoint, found: &TopicFacts, known: Option<&Item>) {
    let (diff, by_the_owner) = (found.diff_head(), found.reviewed_head.as_ref());
    let by_an_agent = known.and_then(|item| item.history.reviewed_head());
    let is_current = |head: &CommitId| *head == found.head || head == diff;
    // The forge records an agent's note on an older commit as a review of the newest commit.
    let last = view.reviews_by(view.me).last();
    let only_passed_on = last.is_some_and(|review| review.verdict == Verdict::Commented)
        && by_an_agent.is_some_and(|head| !is_current(head));
    let has_moved = !by_the_owner.is_some_and(is_current) || only_passed_on;
    // Gitea and GitLab go on listing a request after a review without a verdict.
    let is_asked = view.is_awaited() || (view.listed.is_awaited && has_moved);
    let has_approved = view.verdict_of(view.me) == Some(Verdict::Approved);
    let waiting = view.waiting();
    if is_asked || ((has_moved || found.retarget.is_some()) && !has_approved) {
        facts.fingerprint.extend(found.retarget.as_ref().map(|it| Cause::Target(it.at)));
        let again = by_the_owner.is_some() && has_moved;
        facts.need = Need::Review;
        facts.action = if again { "Review the new commits" } else { "Review" }.into();
        // GitLab names no head for some seconds after a request is opened.
        facts.fingerprint.extend((!found.head.is_empty()).then(|| Cause::Head(diff.clone())));
    } else if waiting.iter().any(|it| it.has_joined) {
        facts.need = Need::Answer;
        facts.action = format!("Answer {}", count(waiting.len(), "thread"));
    } else if waiting.is_empty() {
        facts.action = if has_approved { "You approved" } else { "Wait for the author" }.into();
        return;
    } else {
        return mention(facts, view);
    }
    facts.work = Some(RunKind::Review);
    facts.fingerprint.extend(last_notes(&waiting));
}

fn mention(facts: &mut Facts, view: &Viewpoint) {
    let waiting = view.waiting();
    facts.fingerprint.extend(last_notes(&waiting));
    facts.fingerprint.extend(view.description_waits().then(|| Cause::Note(DESCRIPTION.into())));
    if facts.fingerprint.is_empty() {
        (facts.need, facts.action, facts.hold) = match &view.topic.assignment {
            Some(Ok(())) => (Need::Ticket, "Assigned to you".into(), None),
            Some(Err(edit @ Distrust::EditedSince(_))) => {
                (Need::Ticket, "Assigned to you".into(), Some(edit.to_string()))
            }
            Some(Err(outsider)) => {
                (Need::Wait, "Nothing for you to do".into(), Some(outsider.to_string()))
            }
            None => (Need::Wait, "Nothing for you to do".into(), None),
        };
        return;
    }
    let asker = waiting.last().and_then(|it| it.unanswered.last()).map(|note| &note.author);
    let has_joined = waiting.iter().any(|it| it.has_joined);
    facts.need = if has_joined { Need::Answer } else { Need::Mention };
    facts.action = format!("Reply to {}", asker.unwrap_or(&view.topic.author).login);
    facts.work = Some(RunKind::Triage);
}
