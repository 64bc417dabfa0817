//! From a request or issue to its row: what the owner has to do, and what calls for a run.

use jiff::Timestamp;

use super::turn::{Viewpoint, Waiting};
use crate::common::text::{self, count};
use crate::worker::forge::{DESCRIPTION, PipelineState, Request, Topic, TopicState, Verdict};
use crate::worker::git::CommitId;
use crate::worker::queue::{BusyBot, Facts, Item, Listed, Need, QueueConfig, Retarget, TopicFacts};
use crate::worker::run::{Cause, RunKind};

const LONGEST_TITLE: usize = 200;

/// What git has told of the request, as [`TopicFacts`] keeps it.
#[derive(Clone, Default)]
pub struct Compared {
    pub same_as: Option<CommitId>,
    pub retarget: Option<Retarget>,
}

/// The task and the clone are taken over from `known`, and are otherwise left empty.
pub fn assess(
    config: &QueueConfig,
    topic: &Topic,
    me: &str,
    listed: Listed,
    Compared { same_as, retarget }: Compared,
    known: Option<&Item>,
    now: Timestamp,
) -> Facts {
    let before = known.map(|item| &item.facts);
    let view = Viewpoint { config, topic, me, mentions: &listed.mentions };
    let earlier = before.and_then(|facts| facts.topic.as_ref());
    let mut facts = Facts {
        key: topic.locator.key(),
        task: before.map(|facts| facts.task.clone()).unwrap_or_default(),
        label: topic.locator.to_string(),
        title: text::one_line(&topic.title, LONGEST_TITLE),
        url: topic.url.clone(),
        order: topic.created_at.as_second(),
        active_at: Some(topic.updated_at),
        ..Facts::default()
    };
    let request = topic.request.as_ref();
    let retarget = retarget.filter(|retarget| !view.has_spoken_since(retarget.at));
    let reviewed_head = request.and_then(|request| reviewed_head(&view, request, earlier));
    let is_awaited =
        |request: &Request| listed.is_awaited || request.awaited.iter().any(|it| it.is(me));
    match (topic.state, request) {
        (TopicState::Open, Some(request)) if view.is_own_request() => {
            own_request(&mut facts, &view, request);
        }
        (TopicState::Open, Some(request)) if is_awaited(request) || reviewed_head.is_some() => {
            let diff = same_as.as_ref().unwrap_or(&request.head);
            let seen = Seen {
                by_the_owner: reviewed_head.as_ref(),
                by_an_agent: known.and_then(|item| item.history.reviewed_head()),
                retargeted_at: retarget.as_ref().map(|retarget| retarget.at),
            };
            review(&mut facts, &view, request, listed.is_awaited, diff, &seen);
        }
        (TopicState::Open, _) => mention(&mut facts, &view),
        (state, _) => {
            (facts.need, facts.action) = (Need::Closed, format!("{state:?}"));
            facts.closed_at = before.and_then(|facts| facts.closed_at).or(Some(now));
        }
    }
    if let Some(request) =
        request.filter(|_| matches!(facts.work, Some(RunKind::Review | RunKind::Fix)))
    {
        facts.hold = request.is_draft.then(|| "it is a draft".to_owned()).or(facts.hold);
        let same_head = before.filter(|_| earlier.is_some_and(|it| it.head == request.head));
        let since = same_head.and_then(|facts| facts.busy_bot.as_ref()).map_or(now, |it| it.since);
        facts.busy_bot = busy_bot(config, request).map(|name| BusyBot { name, since });
    }
    let is_failing = request.filter(|_| view.is_own_request()).is_some_and(|request| {
        request.pipeline.state == PipelineState::Running && !request.pipeline.failed.is_empty()
    });
    facts.topic = Some(TopicFacts {
        locator: topic.locator.clone(),
        fetched_at: now,
        is_own: view.is_own_request(),
        head: request.map(|request| request.head.clone()).unwrap_or_default(),
        target: request.map(|request| request.target_branch.clone()).unwrap_or_default(),
        retarget,
        same_as,
        pipeline: request.map(|request| request.pipeline.state).unwrap_or_default(),
        failing_since: is_failing.then(|| earlier.and_then(|it| it.failing_since).unwrap_or(now)),
        has_conflict: request.and_then(|request| request.has_conflict),
        reviewed_head,
        clone: earlier.and_then(|earlier| earlier.clone.clone()),
        listed,
    });
    facts
}

fn last_notes<'a>(waiting: &'a [Waiting]) -> impl Iterator<Item = Cause> + 'a {
    waiting.iter().filter_map(|it| it.unanswered.last()).map(|note| Cause::Note(note.id.clone()))
}

/// GitLab does not say which commit a review was of, so there it is the one first seen with it.
fn reviewed_head(
    view: &Viewpoint,
    request: &Request,
    earlier: Option<&TopicFacts>,
) -> Option<CommitId> {
    let remembered = earlier.and_then(|earlier| earlier.reviewed_head.clone());
    let Some(review) = request.reviews.iter().rfind(|review| review.author.is(view.me)) else {
        return remembered;
    };
    let is_old = earlier.is_some_and(|earlier| !earlier.listed.is_awaited);
    review.head.clone().or(remembered.filter(|_| is_old)).or_else(|| Some(request.head.clone()))
}

fn busy_bot(config: &QueueConfig, request: &Request) -> Option<String> {
    let reviewers = request.awaited.iter().map(|account| &account.login);
    let name = reviewers.chain(&request.pipeline.running).find(|name| config.is_review_bot(name));
    name.map(|name| text::one_line(name, 40))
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
    let Some(&(need, _)) = needs.first() else { return own_request_at_rest(facts, view, request) };
    let mut action = needs.into_iter().map(|(_, words)| words).collect::<Vec<_>>().join(", ");
    action[..1].make_ascii_uppercase();
    (facts.need, facts.action, facts.work) = (need, action, Some(RunKind::Fix));
    if facts.fingerprint.is_empty() {
        facts.hold = Some("the comment is from outside the project".into());
        facts.hint = Some("read the comment yourself".into());
    }
}

fn own_request_at_rest(facts: &mut Facts, view: &Viewpoint, request: &Request) {
    let reviewers = request.reviews.iter().map(|review| &review.author);
    let with_verdict = |verdict| {
        let mut people = reviewers.clone().filter(|it| !it.is(view.me) && !it.is_bot);
        people
            .find(|it| view.verdict_of(&it.login) == Some(verdict) && !request.awaited.contains(it))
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
        facts.need = Need::Merge;
        (format!("Approved by {}", approver.login), Some("merge it".into()))
    } else {
        let is_unseen = reviewers.clone().all(|it| it.is(view.me) || it.is_bot);
        ("Wait for a review".into(), is_unseen.then(|| "ask for a review, if you have not".into()))
    };
    (facts.action, facts.hint) = (action, hint);
}

/// The heads that were last reviewed, and when a new target has changed the diff since.
struct Seen<'a> {
    by_the_owner: Option<&'a CommitId>,
    by_an_agent: Option<&'a CommitId>,
    retargeted_at: Option<Timestamp>,
}

fn review(
    facts: &mut Facts,
    view: &Viewpoint,
    request: &Request,
    is_listed_as_awaited: bool,
    diff: &CommitId,
    seen: &Seen,
) {
    let is_present = |head: &CommitId| *head == request.head || head == diff;
    // Sending an agent's note on an older commit counts as a review of the newest, and is none.
    let last = request.reviews.iter().rfind(|review| review.author.is(view.me));
    let only_passed_on = last.is_some_and(|review| review.verdict == Verdict::Commented)
        && seen.by_an_agent.is_some_and(|head| !is_present(head));
    let has_moved = !seen.by_the_owner.is_some_and(is_present) || only_passed_on;
    // Gitea goes on listing a request after a review without a verdict.
    let is_asked =
        request.awaited.iter().any(|it| it.is(view.me)) || (is_listed_as_awaited && has_moved);
    let has_approved = view.verdict_of(view.me) == Some(Verdict::Approved);
    let waiting = view.waiting();
    if is_asked || ((has_moved || seen.retargeted_at.is_some()) && !has_approved) {
        facts.fingerprint.extend(seen.retargeted_at.map(Cause::Target));
        let again = seen.by_the_owner.is_some() && has_moved;
        facts.need = Need::Review;
        facts.action = if again { "Review the new commits" } else { "Review" }.into();
        // GitLab names no head for some seconds after a request is opened.
        facts.fingerprint.extend((!request.head.is_empty()).then(|| Cause::Head(diff.to_owned())));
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
        facts.action = "Nothing waits on you".into();
        return;
    }
    let asker = waiting.last().and_then(|it| it.unanswered.last()).map(|note| &note.author);
    let has_joined = waiting.iter().any(|it| it.has_joined);
    facts.need = if has_joined { Need::Answer } else { Need::Mention };
    facts.action = format!("Reply to {}", asker.unwrap_or(&view.topic.author).login);
    facts.work = Some(RunKind::Triage);
}
