//! From a task's name or a page's address, as the owner typed it, to its request or issue.

use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::Timestamp;
use url::Url;

use super::examine::Examiner;
use super::{Assignment, Settings};
use crate::common::error::problem;
use crate::worker::forge::{ForgeApi, ForgeConfig, Locator, Remote, TopicKind};
use crate::worker::git::Repo;
use crate::worker::http::ApiError;
use crate::worker::queue::{Facts, Item, Listed, State};
use crate::worker::task::{Task, TaskKind, TaskName, TicketLink, resolve, slug};

/// The name or address that the owner typed, with `--repo` and `--remote`.
pub struct Wanted<'a> {
    pub typed: &'a str,
    pub repo: Option<&'a Path>,
    pub remote: Option<&'a str>,
}

struct Found<'a> {
    forge: &'a ForgeConfig,
    locator: Locator,
    clone: Option<PathBuf>,
    /// The name that the owner chose for it.
    name: Option<TaskName>,
}

/// None for a name that is no request or issue of a configured forge. With notices for the owner.
pub fn look_up(settings: &Settings, wanted: &Wanted) -> Result<(Option<Assignment>, Vec<String>)> {
    let state = State::current(&settings.queue)?;
    let found = match Url::parse(wanted.typed.trim()).ok().filter(Url::has_host) {
        Some(page) => Some(by_address(settings, &page, wanted)?),
        None if Locator::from_label("", wanted.typed).is_some() => {
            Some(by_label(settings, wanted)?)
        }
        None => by_name(settings, &state, wanted)?,
    };
    let Some(Found { forge, locator, clone, name }) = found else { return Ok((None, Vec::new())) };
    let explain = |error: ApiError| {
        let hint = match error {
            ApiError::NoToken(_) | ApiError::Unauthorized => forge.token_remedy(),
            ApiError::NotFound => {
                "check the number, and that your token may read the project".into()
            }
            _ => "try again when the forge is reachable".into(),
        };
        problem(format!("cannot read {locator} on {}: {error}", forge.name()), hint)
    };
    let has_task =
        || wanted.typed.parse().is_ok_and(|name| Task::open(&settings.dirs, &name).is_ok());
    let api = match ForgeApi::connect(forge) {
        Err(error @ (ApiError::Offline(_) | ApiError::NoAnswer { .. })) if has_task() => {
            let notice = format!("Continuing without the threads from {}: {error}", forge.name());
            return Ok((None, vec![notice]));
        }
        api => api.map_err(explain)?,
    };
    let key = locator.key();
    let has_key = |it: &Facts| it.key == key || it.locator().is_some_and(|it| it.key() == key);
    let known = state.items.values().find(|item| has_key(&item.facts));
    let listed = known.and_then(Item::topic).map(|topic| topic.listed.clone());
    let listed = listed.unwrap_or(Listed { is_absent: true, ..Listed::default() });
    let examiner = Examiner::new(settings, api, clone.as_deref(), Timestamp::now());
    let (topic, mut facts) = examiner.examine(&locator, &listed, known).map_err(explain)?;
    let Examiner { api, local, .. } = examiner;
    if let Some(name) =
        name.filter(|it| !local.has_task(&facts.task) && !local.has_task(it.as_str()))
    {
        facts.task = name.to_string();
    }
    let remote = local.remote_for(&facts).ok_or_else(|| {
        let (workspace, project) = (settings.workspace.root.display(), &locator.project);
        let cause = format!("no clone in {workspace} has {project} as a remote");
        problem(cause, "clone it there, or name the clone with --repo")
    })?;
    // From now on it has a row, and its task is cleaned up once it is closed.
    State::edit(&settings.dirs, |state| {
        state.make_tasks_unique(std::slice::from_mut(&mut facts));
        state.observe(&forge.name(), facts.clone());
    })?;
    Ok((Some(Assignment::new(api, topic, facts, remote)?), Vec::new()))
}

fn by_address<'a>(settings: &'a Settings, page: &Url, wanted: &Wanted) -> Result<Found<'a>> {
    let on_host = || settings.forges.iter().filter(|forge| forge.host() == page.authority());
    let Some((forge, locator)) = on_host().find_map(|forge| Some((forge, forge.locate(page)?)))
    else {
        return Err(match on_host().next() {
            Some(_) => {
                problem("that URL is not a merge request or an issue", "give the URL of one")
            }
            None => problem(
                format!("{} is not a forge in config.toml", page.host_str().unwrap_or_default()),
                "run `agw-run init`, or add a [[forge]] for it",
            ),
        });
    };
    Ok(Found { forge, locator, clone: nearest_clone(settings, wanted)?, name: None })
}

/// On the forge where a clone has that project as a remote.
fn by_label<'a>(settings: &'a Settings, wanted: &Wanted) -> Result<Found<'a>> {
    let clone = nearest_clone(settings, wanted)?;
    let mut remotes = clone.as_deref().map(Remote::all_of).unwrap_or_default();
    remotes.extend(Remote::all_in(&settings.workspace.root));
    let on_forge = |forge: &'a ForgeConfig| {
        let locator = Locator::from_label(&forge.name(), wanted.typed)?;
        let mut projects = remotes.iter().filter_map(|remote| remote.project_on(forge));
        projects.any(|it| it.eq_ignore_ascii_case(&locator.project)).then_some((forge, locator))
    };
    let (typed, mut found) = (wanted.typed.trim(), settings.forges.iter().filter_map(on_forge));
    match (found.next(), found.next()) {
        (Some((forge, locator)), None) => Ok(Found { forge, locator, clone, name: None }),
        (Some(_), Some(_)) => Err(problem(format!("several forges have {typed}"), "give its URL")),
        (None, _) => Err(problem(
            format!("no clone has the project of {typed} as a remote on a forge in config.toml"),
            "clone it into the workspace, or name the clone with --repo",
        )),
    }
}

/// The one that was named, or else the current repository.
fn nearest_clone(settings: &Settings, wanted: &Wanted) -> Result<Option<PathBuf>> {
    let named = wanted.repo.map(Repo::open).transpose()?;
    let here = || {
        Repo::open(Path::new(".")).ok().filter(|it| !it.common.starts_with(&settings.dirs.state))
    };
    Ok(named.or_else(here).map(|repo| repo.root))
}

fn by_name<'a>(
    settings: &'a Settings,
    state: &State,
    wanted: &Wanted,
) -> Result<Option<Found<'a>>> {
    let Ok(name) = wanted.typed.parse::<TaskName>() else { return Ok(None) };
    let task = Task::find(&settings.dirs, &name).ok().flatten();
    let is_chosen = wanted.repo.is_some() || wanted.remote.is_some();
    let in_queue = state.item_of_task(name.as_str()).filter(|_| !is_chosen);
    let known = task.as_ref().and_then(|task| task.locator.as_ref());
    if let Some(locator) = known.or_else(|| in_queue?.facts.locator()) {
        let forge = settings.forges.iter().find(|forge| forge.name() == locator.forge);
        let clone = wanted.repo.map(Repo::open).transpose()?.map(|repo| repo.root);
        return Ok(forge.map(|forge| Found { forge, locator: locator.clone(), clone, name: None }));
    }
    // A ticket's run gets the text that was claimed, and not what its issue says by now.
    if task.as_ref().is_some_and(|task| matches!(TicketLink::load(task), Ok(Some(_)))) {
        return Ok(None);
    }
    let kind = match name.kind() {
        TaskKind::Adhoc => return Ok(None),
        TaskKind::Request => TopicKind::Request,
        TaskKind::WorkItem => TopicKind::Issue,
    };
    let (repo, number) = name.rest().rsplit_once('-').unwrap_or_default();
    let (Ok(number), false) = (number.parse(), settings.forges.is_empty()) else {
        return Ok(None);
    };
    let clone = resolve::clone_for(&settings.workspace, &name, wanted.repo)?;
    let chosen = wanted.remote.or(task.as_ref().and_then(|task| task.remote.as_deref()));
    let mut remotes = Remote::all_of(&clone);
    remotes.retain(|remote| chosen.is_none_or(|chosen| remote.name == chosen));
    let on_forge = |remote: &Remote| {
        settings.forges.iter().find_map(|forge| Some((forge, remote.project_on(forge)?)))
    };
    let Some((forge, project)) = remotes.iter().find_map(on_forge) else { return Ok(None) };
    let locator = Locator { forge: forge.name(), project, kind, number };
    // `wi-api-ENG-42` is a ticket, and not issue 42 of `api`.
    let is_repo = |known: &str| slug(known).eq_ignore_ascii_case(repo);
    let is_issue = kind == TopicKind::Issue;
    if is_issue && !is_repo(locator.repo()) && !is_repo(&Repo::open(&clone)?.name()) {
        return Ok(None);
    }
    Ok(Some(Found { forge, locator, clone: Some(clone), name: Some(name) }))
}
