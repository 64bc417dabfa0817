//! Which task the owner means: by its name, its request's URL or label, or the current folder.

use anyhow::Result;
use url::Url;

use crate::common::dirs::Dirs;
use crate::common::error::problem;
use crate::common::{store, text};
use crate::worker::forge::Locator;
use crate::worker::queue::State;
use crate::worker::task::{Task, TaskName};

pub const HELP: &str = "A task's name, a merge request's URL, or group/repo!12 [default: the task of the current folder]";

#[derive(Clone, Debug)]
pub enum Typed {
    Name(TaskName),
    Page(Url),
    /// Such as `group/repo!12`.
    Label(String),
}

impl std::str::FromStr for Typed {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        match Url::parse(typed.trim()).ok().filter(Url::has_host) {
            Some(page) => Ok(Self::Page(page)),
            None if Locator::from_label("", typed).is_some() => {
                Ok(Self::Label(typed.trim().into()))
            }
            None => typed.parse().map(Self::Name),
        }
    }
}

/// It reads no config and asks no forge, so a URL or a label must be of an item in the queue.
pub fn name(dirs: &Dirs, typed: Option<Typed>) -> Result<TaskName> {
    let (typed, is_page) = match typed {
        None => {
            let hint = "name one; `agw-run status` lists them";
            return here(dirs)
                .ok_or_else(|| problem("this folder does not belong to a task", hint));
        }
        Some(Typed::Name(name)) => return Ok(name),
        Some(Typed::Page(page)) => (page[..url::Position::AfterPath].to_owned(), true),
        Some(Typed::Label(label)) => (label, false),
    };
    // A request's other pages, such as its diff, lie below its own.
    let below = |url: &str| format!("{url}/").to_lowercase();
    let state = State::load(dirs)?;
    let found = state.items.values().map(|item| &item.facts).filter(|facts| match is_page {
        true => !facts.url.is_empty() && below(&typed).starts_with(&below(&facts.url)),
        false => facts.label.eq_ignore_ascii_case(&typed),
    });
    let shown = text::one_line(&typed, 200);
    match &Vec::from_iter(found.map(|facts| facts.task.clone()))[..] {
        [task] => task.parse().map_err(anyhow::Error::msg),
        [] => Err(problem(
            format!("{shown} is not in the queue"),
            format!("`agw-run setup '{shown}'` adds it"),
        )),
        tasks => Err(problem(format!("{shown} matches {}", tasks.join(" and ")), "name the task")),
    }
}

pub fn task(dirs: &Dirs, typed: Option<Typed>) -> Result<Task> {
    Task::open(dirs, &name(dirs, typed)?)
}

/// The task in whose folder this process is.
pub fn here(dirs: &Dirs) -> Option<TaskName> {
    let here = store::real_path(&std::env::current_dir().ok()?);
    let tasks = Task::names(dirs).into_iter().filter_map(|name| Task::find(dirs, &name).ok()?);
    let around = tasks.filter(|task| here.starts_with(store::real_path(&task.folder)));
    around.max_by_key(|task| task.folder.as_os_str().len()).map(|task| task.name.clone())
}
