//! Fetches one topic, and works out its facts.

use crate::worker::history::{self, Followed};
use std::cell::Cell;
use std::path::Path;
use std::time::Instant;

use jiff::Timestamp;

use super::Settings;
use super::assess::{Compared, assess};
use super::compare::Commits;
use super::local::Local;
use super::turn::Viewpoint;
use crate::worker::forge::{ForgeApi, Locator, Topic, Trigger};
use crate::worker::git::{CommitId, Fetch, FetchLimit, Range, Repo};
use crate::worker::http::ApiError;
use crate::worker::queue::{Facts, Item, Listed, Need, Retarget, StopFlag};
use crate::worker::run::Cause;
use crate::worker::run::session::Memory;
use crate::worker::task::Task;

pub struct Examiner<'a> {
    settings: &'a Settings,
    pub api: ForgeApi,
    pub local: Local,
    now: Timestamp,
    /// A run is about to start, so commits are compared even if a poll has done that.
    is_thorough: bool,
    fetch_limit: FetchLimit,
    /// One comparison has reached the fetch limit, so no other is tried.
    is_git_stuck: Cell<bool>,
}

/// That of each `[[tickets]]` which takes this topic.
pub fn ticket_triggers(
    settings: &Settings,
    topic: &Topic,
    facts: &Facts,
    me: &str,
) -> Vec<Trigger> {
    let clone = facts.topic.as_ref().and_then(|topic| topic.clone.as_deref());
    let sources = settings.tickets.iter().filter(|source| {
        source.tracker.is_forge && clone.is_some_and(|it| source.is_for(it, &settings.dirs.home))
    });
    let triggers = sources.map(|source| source.for_tracker().trigger());
    triggers.filter(|trigger| topic.request.is_none() && trigger.is_on(topic, me)).collect()
}

impl<'a> Examiner<'a> {
    /// Waits for git no longer than for the forge. What that leaves open is checked before the run.
    pub fn new(settings: &'a Settings, api: ForgeApi, repo: Option<&Path>, now: Timestamp) -> Self {
        let (local, is_git_stuck) = (Local::scan(settings, &api.config, repo), Cell::new(false));
        let fetch_limit = FetchLimit::at_most(api.config.timeout);
        Self { settings, api, local, now, is_thorough: false, fetch_limit, is_git_stuck }
    }

    pub fn before_a_run(self, stop: &StopFlag) -> Self {
        Self { is_thorough: true, fetch_limit: FetchLimit::until(stop), ..self }
    }

    pub fn examine(
        &self,
        locator: &Locator,
        listed: &Listed,
        known: Option<&Item>,
    ) -> Result<(Topic, Facts), ApiError> {
        Ok(self.judge(self.api.fetch_with_assignment(locator)?, locator, listed, known))
    }

    /// The facts of a topic that was fetched as `locator`.
    pub fn judge(
        &self,
        mut topic: Topic,
        locator: &Locator,
        listed: &Listed,
        known: Option<&Item>,
    ) -> (Topic, Facts) {
        let config = &self.settings.queue.config;
        if let Some(request) = &mut topic.request {
            request.pipeline.set_aside(|check| config.is_review_bot(check));
        }
        let head = topic.request.as_ref().map(|request| &request.head);
        let at_this_head = known.and_then(Item::topic).filter(|it| Some(&it.head) == head);
        let judge = |topic: &Topic, compared: &Compared| {
            let view = Viewpoint { config, topic, me: &self.api.me, listed };
            let mut facts = assess(&view, compared, known, self.now);
            facts.key = known.map_or_else(|| locator.key(), |item| item.facts.key.clone());
            self.local.assign(&mut facts, Some(topic));
            facts.has_other_row |= matches!(facts.need, Need::Ticket | Need::Wait)
                && !ticket_triggers(self.settings, topic, &facts, &self.api.me).is_empty();
            facts
        };
        let same_as = at_this_head.and_then(|earlier| earlier.same_as.clone());
        let mut compared = Compared { same_as, retarget: None };
        let mut facts = judge(&topic, &compared);
        compared.retarget = self.retarget(&topic, &facts, known);
        if compared.retarget.is_some() {
            facts = judge(&topic, &compared);
        }
        if (self.is_thorough || at_this_head.is_none())
            && let Some(earlier) = self.equal_head(&topic, &facts, known)
        {
            compared.same_as = Some(earlier);
            facts = judge(&topic, &compared);
        }
        if at_this_head.is_none()
            && let Some(fix) = self.pushed_fix(&facts, known)
        {
            compared.same_as = Some(fix);
            facts = judge(&topic, &compared);
        }
        let is_known_conflict = at_this_head.is_some_and(|it| it.has_conflict == Some(true));
        if (self.is_thorough || !is_known_conflict) && self.is_false_conflict(&topic, &facts) {
            topic.request.iter_mut().for_each(|request| request.has_conflict = None);
            facts = judge(&topic, &compared);
        }
        (topic, facts)
    }

    /// Records what has become of the task's sent notes. After a failure, the next reading tries again.
    pub fn follow_notes(&self, topic: &Topic, facts: &Facts) {
        let task = self
            .local
            .task(&facts.task)
            .and_then(|it| Task::open(&self.settings.dirs, &it.name).ok());
        let Some(task) = task.filter(|_| !self.is_git_stuck.get()) else { return };
        let (asked_at, began) = (facts.topic.as_ref().and_then(|it| it.asked_at), Instant::now());
        let (forge, me, fetch_limit) = (self.api.config.kind, &self.api.me, &self.fetch_limit);
        drop(history::follow(&task, &Followed { topic, forge, me, asked_at, fetch_limit }));
        self.is_git_stuck.set(began.elapsed() >= fetch_limit.time);
    }

    /// The latest change of target that changed the diff. If git cannot tell, it did.
    fn retarget(&self, topic: &Topic, facts: &Facts, known: Option<&Item>) -> Option<Retarget> {
        let request = topic.request.as_ref().filter(|_| !topic.author.is(&self.api.me))?;
        let earlier = known.and_then(Item::topic);
        let last = earlier.and_then(|earlier| earlier.retarget.clone());
        let is_reviewed = |it: &Retarget| {
            known.is_some_and(|item| item.history.handled.contains(&Cause::Target(it.at)))
        };
        let (reviewed, unreviewed) =
            (last.clone().filter(is_reviewed), last.filter(|it| !is_reviewed(it)));
        let (target, head) = match earlier.filter(|earlier| !earlier.target.is_empty()) {
            Some(earlier) => (&earlier.target, &earlier.head),
            None => self.local.task(&facts.task).map(|task| (&task.target, &task.head))?,
        };
        let retarget = match (unreviewed, *target == request.target_branch) {
            (Some(unreviewed), true) if self.is_thorough => unreviewed,
            (unreviewed, true) => return unreviewed.or(reviewed),
            (Some(unreviewed), false) => Retarget { at: self.now, ..unreviewed },
            (None, false) => Retarget { from: target.clone(), head: head.clone(), at: self.now },
        };
        let ranges = self.known_ranges(facts, Some(&retarget.from));
        let is_same = self.ask_git(topic, facts, |it| it.is_same_since(&retarget, &ranges).ok());
        if is_same == Some(true) { reviewed } else { Some(retarget) }
    }

    /// The versions of the request that its task knows: the last one reviewed, then the last one
    /// fetched, unless that was for another target than `target`.
    fn known_ranges(&self, facts: &Facts, target: Option<&str>) -> Vec<Range> {
        let record = self.local.task(&facts.task);
        let task = record.and_then(|task| Task::open(&self.settings.dirs, &task.name).ok());
        let Some(task) = task else { return Vec::new() };
        let reviewed = Memory::load(&task).ok().and_then(|memory| memory.reviewed);
        let fetched =
            target.is_none_or(|target| target == task.target).then(|| task.range(&task.head));
        reviewed.into_iter().chain(fetched.and_then(Result::ok)).collect()
    }

    /// A handled head that has the same diff. If git cannot tell, the diff counts as new.
    fn equal_head(&self, topic: &Topic, facts: &Facts, known: Option<&Item>) -> Option<CommitId> {
        let head = facts.fingerprint.iter().find_map(Cause::head)?;
        let by_the_owner = facts.topic.as_ref()?.reviewed_head.as_ref();
        let by_an_agent = known.and_then(|item| item.history.reviewed_head());
        let held = known.filter(|item| item.snooze.is_some() || item.history.failures.is_some());
        let held = held.and_then(|item| item.facts.fingerprint.iter().find_map(Cause::head));
        let mut earlier: Vec<_> = [by_an_agent, by_the_owner, held].into_iter().flatten().collect();
        earlier.retain(|earlier| *earlier != head);
        earlier.dedup();
        if earlier.is_empty() || by_an_agent == Some(head) {
            return None;
        }
        let ranges = self.known_ranges(facts, None);
        // After a rebase, only the head last seen is an ancestor of what the owner adds.
        let last_seen = known.and_then(Item::topic);
        let is_equal = |commits: &Commits, old: &CommitId| {
            let alias = last_seen.filter(|it| it.same_as.as_ref() == Some(old));
            let mut heads = alias.map(|it| &it.head).into_iter().chain([old]);
            heads.any(|head| commits.is_same_as(head, &ranges).unwrap_or(false))
        };
        self.ask_git(topic, facts, |it| earlier.into_iter().find(|old| is_equal(it, old)).cloned())
    }

    /// The agent's last commit, if the head is its task's tip, which may be signed or amended.
    fn pushed_fix(&self, facts: &Facts, known: Option<&Item>) -> Option<CommitId> {
        let fix = known?.history.last_run.as_ref()?.commit.clone()?;
        let task = self.local.task(&facts.task)?;
        let tip = Repo::open(&task.clone).ok()?.commit(&task.branch_ref()).ok()??;
        (tip == facts.topic.as_ref()?.head).then_some(fix)
    }

    /// Some forges say "not mergeable" while they are still checking.
    fn is_false_conflict(&self, topic: &Topic, facts: &Facts) -> bool {
        self.api.config.kind.about().reports_false_conflicts
            && facts.fingerprint.contains(&Cause::Conflict)
            && self.ask_git(topic, facts, |it| it.merges_cleanly().ok()) == Some(true)
    }

    fn ask_git<T>(
        &self,
        topic: &Topic,
        facts: &Facts,
        ask: impl FnOnce(&Commits) -> Option<T>,
    ) -> Option<T> {
        let remote = self.local.remote_for(facts).filter(|_| !self.is_git_stuck.get())?;
        let head_ref = self.api.config.kind.head_ref(topic.locator.number);
        let (request, fetch_limit) = (topic.request.as_ref()?, &self.fetch_limit);
        let began = Instant::now();
        let answer = Repo::open(&remote.clone).ok().and_then(|repo| {
            let lock = &repo.lock_within(fetch_limit.time).ok()?;
            let git =
                Fetch { repo: &repo, remote: &remote.name, lock, attended: false, fetch_limit };
            ask(&Commits::fetch(git, head_ref, request).ok()??)
        });
        self.is_git_stuck.set(began.elapsed() >= fetch_limit.time);
        answer
    }
}
