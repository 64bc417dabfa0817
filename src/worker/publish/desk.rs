//! One look at a task's request and remote. Each is asked once, and only if a draft needs it.

use std::cell::OnceCell;

use anyhow::Result;

use super::plan::{Hold, blocked};
use super::push::Target;
use crate::common::error::describe_inline;
use crate::worker::App;
use crate::worker::drafts::{Author, Store, threads};
use crate::worker::forge::{ForgeConfig, ForgeError, Locator, Remote, Request, Topic, TopicKind};
use crate::worker::git::Range;
use crate::worker::git::{Fetch, Patience, short};
use crate::worker::source::Source;
use crate::worker::task::Task;

type Once<T> = OnceCell<Result<T, Hold>>;

/// The request and the tip of its target, as the remote has them now.
struct Fetched {
    range: Range,
    base: String,
}

pub struct Desk<'a> {
    pub app: &'a App,
    pub task: &'a Task,
    /// The owner is at the terminal, so git may ask for a passphrase.
    pub attended: bool,
    /// False where nobody reads what a check finds.
    is_shown: bool,
    /// The caller has the task's lock itself, so no agent is at work.
    pub holds_task: bool,
    project: Once<(&'a ForgeConfig, String)>,
    source: Once<Source>,
    topic: Once<Topic>,
    pinned: Once<Range>,
    fetched: Once<Fetched>,
    target: Once<Target>,
}

fn once<T>(cell: &Once<T>, find: impl FnOnce() -> Result<T>) -> Result<&T> {
    Ok(cell.get_or_init(|| find().map_err(as_hold)).as_ref().map_err(Hold::clone)?)
}

/// Whatever is no verdict on the draft kept agw from reaching one.
pub fn as_hold(error: anyhow::Error) -> Hold {
    error.downcast().unwrap_or_else(|error| Hold::Unchecked(describe_inline(&error)))
}

impl<'a> Desk<'a> {
    pub fn new(app: &'a App, task: &'a Task, attended: bool) -> Self {
        let (project, source, topic, pinned, fetched, target) = Default::default();
        Self {
            app,
            task,
            attended,
            is_shown: true,
            holds_task: false,
            project,
            source,
            topic,
            pinned,
            fetched,
            target,
        }
    }

    /// For a check in the background.
    pub fn unseen(app: &'a App, task: &'a Task) -> Self {
        Self { is_shown: false, ..Self::new(app, task, false) }
    }

    /// The owner is being shown what blocks a draft, so their next edit of it is an informed one.
    pub(super) fn note_threads_as_seen(&self) -> Result<()> {
        if !self.is_shown {
            return Ok(());
        }
        let seen = threads::last_note_ids(self.topic()?, &self.source()?.me);
        Store::open(self.task)?.saw(Author::Owner, &seen)
    }

    /// The forge and the project that the task belongs to.
    pub fn project(&self) -> Result<&(&'a ForgeConfig, String)> {
        once(&self.project, || {
            let mut forges = self.app.config.forges.iter();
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
            found.ok_or_else(|| {
                let cause = format!("no [[forge]] in your config serves {}", self.task.name);
                Hold::Unchecked(format!("{cause}; `agw-run init` adds one")).into()
            })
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
        let number = self.task.name.request_number().ok_or_else(|| {
            blocked(format!("{} has no request yet; an `open-mr` draft opens one", self.task.name))
        })?;
        let (forge, project) = self.project()?;
        Ok(Locator {
            forge: forge.name(),
            project: project.clone(),
            kind: TopicKind::Request,
            number,
        })
    }

    pub fn source(&self) -> Result<&Source> {
        once(&self.source, || {
            let (forge, _) = self.project()?;
            Source::connect(forge).map_err(|error| match error {
                ForgeError::Unauthorized => {
                    anyhow::anyhow!("{}: {error}; {}", forge.name(), forge.token_remedy())
                }
                _ => anyhow::anyhow!("{}: {error}", forge.name()),
            })
        })
    }

    pub fn topic(&self) -> Result<&Topic> {
        once(&self.topic, || {
            let locator = self.locator()?;
            self.source()?.fetch(&locator).map_err(|error| anyhow::anyhow!("{locator}: {error}"))
        })
    }

    pub fn request(&self) -> Result<&Request> {
        let cause =
            "this is an issue, and only a request takes such a draft; make it a `kind: note`";
        self.topic()?.request.as_ref().ok_or_else(|| blocked(cause))
    }

    /// The request's diff as it is now, fetched if the forge says that it has moved since the task
    /// was set up.
    pub fn range(&self) -> Result<&Range> {
        match self.has_moved()? {
            true => Ok(&self.fetched()?.range),
            false => once(&self.pinned, || self.task.range(&self.task.head)),
        }
    }

    /// As [`Self::range`], with the target's tip. It always asks the remote, since no forge tells
    /// whether the target has moved.
    pub fn fresh_range(&self) -> Result<(&Range, &str)> {
        match self.fetched() {
            Ok(Fetched { range, base }) => Ok((range, base)),
            Err(_) => Ok((self.range()?, &self.task.base)),
        }
    }

    /// The tip of the branch that the work is to be merged into.
    pub fn base(&self) -> Result<&str> {
        let is_retargeted = self.has_request() && self.request()?.target_branch != self.task.target;
        Ok(if is_retargeted { &self.fetched()?.base } else { &self.task.base })
    }

    fn has_moved(&self) -> Result<bool> {
        let (task, request) = (self.task, self.request()?);
        let told = request.diff_refs.as_ref().and_then(|refs| refs.base_sha.as_ref());
        Ok((&request.head, &request.target_branch) != (&task.head, &task.target)
            || told.is_some_and(|base| *base != task.merge_base))
    }

    fn fetched(&self) -> Result<&Fetched> {
        once(&self.fetched, || {
            let (task, request, repo) = (self.task, self.request()?, self.task.repo()?);
            let (forge, head) = (self.project()?.0, &request.head);
            // Where nothing is known to have moved, the pinned commits will do.
            let patience = &match self.has_moved()? {
                true => Patience::default(),
                false => Patience::at_most(forge.timeout),
            };
            let (lock, base) = (repo.lock_within(patience.limit)?, task.own_ref("latest-base"));
            let (remote, attended) = (task.remote.as_deref().unwrap_or("origin"), self.attended);
            let fetch = Fetch { repo: &repo, remote, lock: &lock, attended, patience };
            let head_ref = forge.head_ref(self.locator()?.number);
            let target = format!("refs/heads/{}", request.target_branch);
            fetch.refs(&[(head_ref, task.own_ref("latest")), (target, base.clone())], &[])?;
            if repo.commit(head)?.is_none() {
                // A forge moves a request's ref some time after the push.
                fetch.refs(&[(head.clone(), task.own_ref("latest"))], &[])?;
            }
            let found = Range::of(&repo, head, &base)?.zip(repo.commit(&base)?);
            let (range, base) = found.ok_or_else(|| {
                let cause = format!("the clone lacks the history of {}", short(head));
                anyhow::anyhow!("{cause}; `agw-run setup {}` fetches it", task.name)
            })?;
            Ok(Fetched { range, base })
        })
    }

    /// Whether the remote has the task's last commit.
    pub fn is_pushed(&self) -> Result<bool> {
        self.target()?.has(self, &self.task.tip()?)
    }

    /// Where the task's commits go, and what is there now.
    pub fn target(&self) -> Result<&Target> {
        once(&self.target, || Target::look(self))
    }
}
