//! A task's request and remote. Each is read once, and only if a draft needs it.

use crate::worker::history::History;
use crate::worker::history::lessons::{Lessons, Rejections};
use std::cell::{Cell, OnceCell};

use anyhow::{anyhow, bail};

use super::open_request::Opening;
use super::prelude::*;
use super::{Settings, Target};
use crate::common::error::describe_inline;
use crate::common::parallel;
use crate::worker::forge::{
    ForgeApi, ForgeConfig, ForgeKind, Locator, Remote, Request, Topic, TopicKind, Unsupported,
};
use crate::worker::git::{Fetch, FetchLimit, RefName};

type Once<T> = OnceCell<Result<T, Blocker>>;

/// The request and the tip of its target, as the remote has them now.
struct Fetched {
    range: Range,
    base: CommitId,
}

pub struct PublishContext<'a> {
    pub settings: &'a Settings,
    pub task: &'a Task,
    /// The owner is at the terminal, so git may ask for a passphrase.
    pub attended: bool,
    /// False for a check in the background.
    pub(super) is_shown: bool,
    /// The caller has the task's lock itself, so no agent is at work.
    pub holds_task: bool,
    /// The number of a request that was found for the task's branch.
    pub(super) found_request: Cell<Option<u64>>,
    cache: Cache<'a>,
}

#[derive(Default)]
struct Cache<'a> {
    project: Once<(&'a ForgeConfig, String)>,
    api: Once<ForgeApi>,
    topic: Once<Topic>,
    rejections: std::cell::OnceCell<Rejections>,
    pinned: Once<Range>,
    /// The tip of the task's target, if that was fetched along with the topic.
    early_base: Once<CommitId>,
    fetched: Once<Fetched>,
    target: Once<Target>,
    opening: Once<Opening>,
}

fn once<T>(cell: &Once<T>, find: impl FnOnce() -> Result<T>) -> Result<&T> {
    Ok(cell.get_or_init(|| find().map_err(as_blocker)).as_ref().map_err(Blocker::clone)?)
}

/// An error that is not about the draft itself means that it could not be checked.
pub fn as_blocker(error: anyhow::Error) -> Blocker {
    if let Some(Unsupported(cause)) = error.downcast_ref() {
        return Blocker::Blocked(cause.clone());
    }
    error.downcast().unwrap_or_else(|error| Blocker::Unchecked(describe_inline(&error)))
}

/// Fetches a request and its target branch, and returns the tip of that.
fn fetch_tips(
    task: &Task,
    attended: bool,
    fetch_limit: &FetchLimit,
    (head_ref, target): (&RefName, &str),
    head: Option<&CommitId>,
) -> Result<CommitId> {
    let (repo, remote) = (&task.repo()?, task.remote.as_deref().unwrap_or("origin"));
    let lock = &repo.lock_within(fetch_limit.time)?;
    let fetch = Fetch { repo, remote, lock, attended, fetch_limit };
    let [_, base] = fetch.commits([head_ref, &RefName::of_branch(target)])?;
    // A forge moves a request's ref some time after the push.
    head.map_or(Ok(()), |head| fetch.ensure(head)).map(|()| base)
}

impl<'a> PublishContext<'a> {
    pub fn new(settings: &'a Settings, task: &'a Task, attended: bool) -> Self {
        let (found_request, cache) = Default::default();
        Self { settings, task, attended, is_shown: true, holds_task: false, found_request, cache }
    }

    /// One that reads the forge and the remote again.
    pub(super) fn fresh(&self) -> Self {
        Self::new(self.settings, self.task, self.attended)
    }

    pub fn unseen(settings: &'a Settings, task: &'a Task) -> Self {
        Self { is_shown: false, ..Self::new(settings, task, false) }
    }

    pub fn project(&self) -> Result<&(&'a ForgeConfig, String)> {
        once(&self.cache.project, || {
            let mut forges = self.settings.forges.iter();
            let found = match &self.task.locator {
                Some(locator) => (forges.find(|it| it.name().eq_ignore_ascii_case(&locator.forge)))
                    .map(|forge| (forge, locator.project.clone())),
                None => {
                    let mut remotes = Remote::all_of(&self.task.clone);
                    remotes.retain(|remote| Some(&remote.name) == self.task.remote.as_ref());
                    forges.find_map(|forge| {
                        Some((forge, remotes.iter().find_map(|remote| remote.project_on(forge))?))
                    })
                }
            };
            let cause = format!("no [[forge]] in your config matches {}", self.task.name);
            found.ok_or(Blocker::Unchecked(cause + "; `agw-run init` adds one").into())
        })
    }

    pub fn has_request(&self) -> bool {
        let locator = self.task.locator.as_ref();
        locator.map_or(self.task.head_ref.is_some(), |it| it.kind == TopicKind::Request)
    }

    /// The one request or issue that the task's drafts can go to.
    pub fn locator(&self) -> Result<Locator> {
        if let Some(locator) = &self.task.locator {
            return Ok(locator.clone());
        }
        let Some(number) = self.task.name.request_number() else {
            block!("{} has no merge request yet; an `open-mr` draft opens one", self.task.name)
        };
        let (forge, project) = self.project()?;
        let (forge, project) = (forge.name(), project.clone());
        Ok(Locator { forge, project, kind: TopicKind::Request, number })
    }

    pub fn api(&self) -> Result<&ForgeApi> {
        once(&self.cache.api, || {
            let (forge, _) = self.project()?;
            let name = forge.name();
            ForgeApi::connect(forge).map_err(|error| match error {
                ApiError::Unauthorized => anyhow!("{name}: {error}; {}", forge.token_remedy()),
                _ => anyhow!("{name}: {error}"),
            })
        })
    }

    pub fn me(&self) -> Result<&str> {
        Ok(&self.api()?.me)
    }

    pub(super) fn holder(&self) -> Result<Option<Holder>> {
        TaskLock::holder(&self.settings.dirs, &self.task.name)
    }

    pub fn topic(&self) -> Result<&Topic> {
        once(&self.cache.topic, || {
            let locator = self.locator()?;
            self.api()?.fetch(&locator).map_err(|error| anyhow!("{locator}: {error}"))
        })
    }

    pub fn request(&self) -> Result<&Request> {
        let cause = "this is an issue, and this kind of draft needs a merge request";
        let Some(request) = &self.topic()?.request else {
            block!("{cause}; make it a `kind: note`")
        };
        Ok(request)
    }

    /// The request's diff as it is now, fetched if the forge says that it has moved since the task
    /// was set up.
    pub fn range(&self) -> Result<&Range> {
        match self.has_moved()? {
            true => Ok(&self.fetched()?.range),
            false => once(&self.cache.pinned, || self.task.range(&self.task.head)),
        }
    }

    /// As [`Self::range`], with the target's tip. It always asks the remote, since no forge tells
    /// whether the target has moved.
    pub fn fresh_range(&self) -> Result<(&Range, &CommitId)> {
        match self.fetched() {
            Ok(Fetched { range, base }) => Ok((range, base)),
            Err(_) => Ok((self.range()?, &self.task.base)),
        }
    }

    /// The tip of the branch that the work is to be merged into.
    pub fn base(&self) -> Result<&CommitId> {
        let is_retargeted = self.has_request() && self.request()?.target_branch != self.task.target;
        Ok(if is_retargeted { &self.fetched()?.base } else { &self.task.base })
    }

    /// The request as it is now. None for a task that has none.
    pub fn change(&self) -> Result<Option<drafts::Change>> {
        if !self.has_request() {
            return Ok(None);
        }
        let base = if self.has_moved()? { &self.fetched()?.base } else { &self.task.base };
        let (range, target) = (self.range()?.clone(), self.request()?.target_branch.clone());
        Ok(Some(drafts::Change { range, target, base: base.clone() }))
    }

    fn has_moved(&self) -> Result<bool> {
        let (task, request) = (self.task, self.request()?);
        let merge_base = request.diff_refs.as_ref().and_then(|refs| refs.base_sha.as_ref());
        Ok((&request.head, &request.target_branch) != (&task.head, &task.target)
            || merge_base.is_some_and(|base| *base != task.merge_base))
    }

    /// A verdict needs both the request and its target's tip, so this asks for them side by side.
    pub(super) fn read_ahead_for<'d>(&self, mut drafts: impl Iterator<Item = &'d Draft>) {
        let is_needed = drafts.any(|draft| draft.end.is_none() && draft.approves().is_some());
        let is_first = self.cache.topic.get().is_none() && self.has_request();
        if let (true, Ok((forge, _)), Ok(locator)) =
            (is_needed && is_first, self.project(), self.locator())
        {
            let (task, attended, limit) =
                (self.task, self.attended, FetchLimit::at_most(forge.timeout));
            let head_ref = forge.kind.head_ref(locator.number);
            let fetch = || fetch_tips(task, attended, &limit, (&head_ref, &task.target), None);
            let (_, base) = parallel::join(|| self.topic(), fetch);
            self.cache.early_base.get_or_init(|| base.map_err(as_blocker));
        }
    }

    fn fetched(&self) -> Result<&Fetched> {
        once(&self.cache.fetched, || {
            let (task, request, repo) = (self.task, self.request()?, self.task.repo()?);
            let (forge, head) = (self.project()?.0, &request.head);
            let base = match (self.has_moved()?, self.cache.early_base.get()) {
                (false, Some(base)) => base.clone()?,
                (has_moved, _) => {
                    // If nothing is known to have moved, give up early: the pinned commits will do.
                    let limit = match has_moved {
                        true => FetchLimit::default(),
                        false => FetchLimit::at_most(forge.timeout),
                    };
                    let head_ref = forge.kind.head_ref(self.locator()?.number);
                    fetch_tips(
                        task,
                        self.attended,
                        &limit,
                        (&head_ref, &request.target_branch),
                        Some(head),
                    )?
                }
            };
            let Some(range) = Range::of(&repo, head, &base)? else {
                let cause = format!("the clone lacks the history of {}", head.short());
                bail!("{cause}; `agw-run setup {}` fetches it", task.name)
            };
            Ok(Fetched { range, base })
        })
    }

    /// None if the history cannot be read: `agw-run stats` says why, and no draft waits for that.
    pub(super) fn rejections(&self) -> &Rejections {
        let read = || {
            History::read(&self.settings.dirs).map(|it| Lessons::of(&it, self.task).rejections())
        };
        self.cache.rejections.get_or_init(|| read().unwrap_or_default())
    }

    pub fn forge(&self) -> Result<ForgeKind> {
        Ok(self.project()?.0.kind)
    }

    pub fn is_pushed(&self) -> Result<bool> {
        self.target()?.has(self, &self.task.tip()?)
    }

    pub(super) fn opening(&self) -> Result<&Opening> {
        once(&self.cache.opening, || Opening::of(self))
    }

    /// The tip of the task's target on another of the clone's remotes.
    pub(super) fn base_on(&self, remote: &str) -> Result<CommitId> {
        let (repo, fetch_limit) = (&self.task.repo()?, &FetchLimit::default());
        let lock = &repo.lock_within(fetch_limit.time)?;
        let fetch = Fetch { repo, remote, lock, attended: self.attended, fetch_limit };
        fetch.commits([&RefName::of_branch(&self.task.target)]).map(|[tip]| tip)
    }

    pub fn target(&self) -> Result<&Target> {
        once(&self.cache.target, || Target::with_tip(self))
    }
}
