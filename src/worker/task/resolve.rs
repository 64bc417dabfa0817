//! Which clone a task's name means.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Task, TaskName, Workspace, slug};
use crate::common::{problem, text};
use crate::worker::git::{Repo, clones};

/// In order: the one that is named, the task's own, the current repository, one in the workspace.
/// The last two count only if the name fits them, and the longest fit wins.
pub fn clone_for(workspace: &Workspace, name: &TaskName, named: Option<&Path>) -> Result<PathBuf> {
    if let Some(named) = named {
        return Ok(Repo::open(named)?.root);
    }
    let known = Task::find(&workspace.dirs, name).ok().flatten();
    if let Some(repo) = known.as_ref().and_then(|task| task.repo().ok()) {
        return Ok(repo.root);
    }
    let current = Repo::open(Path::new(".")).ok();
    let current = current.filter(|repo| !repo.common.starts_with(&workspace.dirs.state));
    let all = clones::find(&workspace.root);
    let fit = |folder: &PathBuf| {
        Some(folder_name(folder)).filter(|repo| name.fits(repo)).map(|repo| repo.len())
    };
    let best = current.iter().map(|repo| &repo.root).chain(&all).filter_map(fit).max();
    let is_best = |folder: &&PathBuf| best.is_some() && fit(folder) == best;
    if let Some(root) = current.as_ref().map(|repo| &repo.root).filter(is_best) {
        return Ok(root.clone());
    }
    match &Vec::from_iter(all.iter().filter(is_best))[..] {
        [only] => Ok(only.to_path_buf()),
        [] => match (current.filter(|repo| remote_fits(repo, name)), known) {
            (Some(current), _) => Ok(current.root),
            (None, Some(task)) => task.repo().map(|repo| repo.root),
            (None, None) => Err(not_found(workspace, name, &all)),
        },
        several => {
            let shown = Vec::from_iter(several.iter().map(|path| path.display().to_string()));
            Err(problem(format!("{name} matches {}", shown.join(" and ")), "choose with --repo"))
        }
    }
}

fn folder_name(folder: &Path) -> String {
    slug(&clones::name(folder))
}

/// A clone's folder may have another name than its project.
fn remote_fits(repo: &Repo, name: &TaskName) -> bool {
    let urls = repo.git().args(["config", "--get-regexp", r"^remote\..*\.url$"]).text();
    urls.unwrap_or_default().lines().any(|url| name.fits(&folder_name(Path::new(url))))
}

fn not_found(workspace: &Workspace, name: &TaskName, all: &[PathBuf]) -> anyhow::Error {
    let names: Vec<String> = all.iter().map(|folder| folder_name(folder)).collect();
    let rest = name.rest();
    let mut starts = rest.rmatch_indices('-').filter_map(|(at, _)| rest.get(..at));
    let hint = match starts.find_map(|repo| text::nearest(repo, names.iter().map(String::as_str))) {
        Some(near) => {
            format!("did you mean the repository {near}? Otherwise name the clone with --repo")
        }
        None => {
            "name the clone with --repo, or set `workspace` in ~/.config/agw/config.toml".into()
        }
    };
    problem(format!("no clone for {name} here or in {}", workspace.root.display()), hint)
}
