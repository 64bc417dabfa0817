//! The name of a task's branch.

use anyhow::Result;
use serde::Deserialize;

use super::{Task, TaskSpec, Workspace, private_git};
use crate::common::problem;
use crate::worker::git::{RefName, Repo};

const TASK: &str = "{task}";

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Template(String);

impl TryFrom<String> for Template {
    type Error = String;

    fn try_from(mut typed: String) -> Result<Self, String> {
        let Some(at) = typed.to_ascii_lowercase().find(TASK) else {
            return Err(format!("a branch needs {TASK} in it, as in \"me/{TASK}\""));
        };
        typed.replace_range(at..at + TASK.len(), TASK);
        Ok(Self(typed.trim().into()))
    }
}

/// Gives a task that is there already the branch that `spec` asks for, unless its own has commits.
/// The caller holds the task's lock.
pub fn rename_unused_branch(workspace: &Workspace, spec: &TaskSpec) -> Result<()> {
    let found = Task::find(&workspace.dirs, &spec.name).ok().flatten();
    let is_agws = |task: &Task| task.made_by_agw && !private_git::is_attached(task);
    let Some(mut task) = found.filter(is_agws) else { return Ok(()) };
    let repo = Repo::open(&spec.clone)?;
    let usual = Choices::new(workspace, &repo, &TaskSpec::new(spec.name.clone(), &spec.clone))?;
    let wanted = Choices::new(workspace, &repo, spec)?;
    if repo.common != task.clone_git_dir
        || !usual.0.contains(&task.branch)
        || wanted.0.contains(&task.branch)
    {
        return Ok(());
    }
    let _lock = repo.lock()?;
    let name = wanted.choose(&repo, repo.branches("remotes")?)?;
    match (repo.commit(&task.branch_ref())?, repo.commit(&RefName::of_branch(&name))?) {
        (Some(tip), None) if tip == task.start => {
            repo.git().args(["branch", "-m", &task.branch, &name]).run()?;
        }
        // agw was killed after git had renamed it.
        (None, Some(_)) => {}
        _ => return Ok(()),
    }
    task.update(|record| record.branch = name)
}

/// The names that a new task's branch may get, the best first.
pub(super) struct Choices(pub Vec<String>);

impl Choices {
    pub fn new(workspace: &Workspace, repo: &Repo, spec: &TaskSpec) -> Result<Self> {
        let clone = repo.name();
        let Some(Template(template)) = workspace.repo_config(&clone).branch else {
            let usual = spec.branch.clone().unwrap_or_else(|| format!("agw/{}", spec.name));
            return Ok(Self(vec![usual.clone(), usual.replace('/', "-")]));
        };
        let name = template.replace(TASK, spec.name.as_str());
        let check = repo.git().args(["check-ref-format", &format!("refs/heads/{name}")]);
        if name.starts_with('-') || name.contains(['{', '}']) || check.answer()?.is_none() {
            let hint = format!("correct `branch` under [repo.{clone}]; only {TASK} is filled in");
            return Err(problem(format!("git does not allow the branch name {name}"), hint));
        }
        Ok(Self(vec![name]))
    }

    /// Patterns for the branches that could collide with it: git cannot have both `a` and `a/b`.
    pub fn clash_patterns(&self) -> Vec<String> {
        let of_name = |name: &String| {
            let folders = name.match_indices('/').map(|(at, _)| name[..at].to_owned());
            folders.chain([format!("{name}/*")]).collect::<Vec<_>>()
        };
        self.0.iter().flat_map(of_name).map(|name| format!("refs/heads/{name}")).collect()
    }

    /// `on_remote` are the remote's branches that match [`Self::clash_patterns`].
    pub fn choose(&self, repo: &Repo, on_remote: Vec<String>) -> Result<String> {
        let all = [repo.branches("heads")?, on_remote].concat();
        // Refs are files, and on macOS their letter case does not count.
        let is_below = |one: &str, other: &str| {
            one.to_lowercase().starts_with(&format!("{}/", other.to_lowercase()))
        };
        let clash = |name: &str| all.iter().find(|it| is_below(name, it) || is_below(it, name));
        if let Some(free) = self.0.iter().find(|name| clash(name).is_none()) {
            return Ok(free.clone());
        }
        let (name, clone) = (&self.0[0], repo.name());
        let other = clash(name).map_or("", String::as_str);
        let hint = format!("choose other names with `branch = \"me/{TASK}\"` under [repo.{clone}]");
        Err(problem(format!("git cannot create the branch {name} while {other} exists"), hint))
    }
}
