//! One look at a task's request and remote. Each is asked once, and only if a draft needs it.

use std::cell::OnceCell;

use anyhow::Result;

use super::plan::{Hold, blocked};
use super::push::Target;
use crate::common::error::describe_inline;
use crate::worker::App;
use crate::worker::forge::{ForgeConfig, ForgeError, Locator, Remote, Request, Topic, TopicKind};
use crate::worker::git::patch::Range;
use crate::worker::git::{Fetch, Patience, short};
use crate::worker::source::Source;
use crate::worker::task::Task;

type Once<T> = OnceCell<Result<T, Hold>>;

pub struct Desk<'a> {
    pub app: &'a App,
    pub task: &'a Task,
    /// The owner is at the terminal, so git may ask for a passphrase.
    pub attended: bool,
    project: Once<(&'a ForgeConfig, String)>,
    source: Once<Source>,
    topic: Once<Topic>,
    range: Once<Range>,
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
        let (project, source, topic, range, target) = Default::default();
        Self { app, task, attended, project, source, topic, range, target }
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

    /// The request's diff as it is now, fetched if it has moved since the task was set up.
    pub fn range(&self) -> Result<&Range> {
        once(&self.range, || {
            let (task, request, repo) = (self.task, self.request()?, self.task.repo()?);
            let head = request.head.clone();
            let told = request.diff_refs.as_ref().and_then(|refs| refs.base_sha.as_ref());
            if (&head, &request.target_branch) == (&task.head, &task.target)
                && told.is_none_or(|base| *base == task.merge_base)
            {
                return Ok(Range { merge_base: task.merge_base.clone(), head });
            }
            let (lock, base) = (repo.lock()?, task.own_ref("latest-base"));
            let remote = task.remote.as_deref().unwrap_or("origin");
            let (attended, patience) = (self.attended, &Patience::default());
            let fetch = Fetch { repo: &repo, remote, lock: &lock, attended, patience };
            let head_ref = self.project()?.0.head_ref(self.locator()?.number);
            let target = format!("refs/heads/{}", request.target_branch);
            fetch.refs(&[(head_ref, task.own_ref("latest")), (target, base.clone())], &[])?;
            if repo.commit(&head)?.is_none() {
                // A forge moves a request's ref some time after the push.
                fetch.refs(&[(head.clone(), task.own_ref("latest"))], &[])?;
            }
            let merge_base = repo.merge_base(&head, &base)?.ok_or_else(|| {
                let cause = format!("the clone lacks the history of {}", short(&head));
                anyhow::anyhow!("{cause}; `agw-run setup {}` fetches it", task.name)
            })?;
            Ok(Range { merge_base, head })
        })
    }

    /// Where the task's commits go, and what is there now.
    pub fn target(&self) -> Result<&Target> {
        once(&self.target, || Target::look(self))
    }
}
