//! Gives each topic its clone, and a task that no other topic has.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::worker::feeds::Settings;
use crate::worker::forge::{ForgeConfig, Remote, Topic};
use crate::worker::git::clones;
use crate::worker::queue::{Facts, task_names};
use crate::worker::task::{Record, Task};

pub struct Places {
    /// By project, in lower case.
    remotes: BTreeMap<String, Remote>,
    tasks: Vec<Record>,
}

impl Places {
    /// `first` is a clone that may lie outside the workspace, and goes before those within.
    pub fn survey(settings: &Settings, forge: &ForgeConfig, first: Option<&Path>) -> Self {
        let names = Task::names(&settings.dirs);
        let tasks = names.iter().filter_map(|name| Task::find(&settings.dirs, name).ok().flatten());
        let tasks: Vec<Record> = tasks.map(|task| task.record).collect();
        let mut remotes = first.map(Remote::all_of).unwrap_or_default();
        remotes.extend(Remote::all_in(&settings.workflow.workspace.root));
        let mut elsewhere: BTreeSet<&Path> = tasks.iter().map(|task| &*task.clone).collect();
        elsewhere.retain(|clone| !remotes.iter().any(|remote| remote.clone == *clone));
        remotes.extend(elsewhere.into_iter().flat_map(Remote::all_of));
        let mut found: BTreeMap<String, Remote> = BTreeMap::new();
        for remote in remotes {
            let Some(project) = remote.project_on(forge).map(|it| it.to_lowercase()) else {
                continue;
            };
            // Of two clones of one project, the one that bears its name.
            let fit = |remote: &Remote| {
                let is_namesake =
                    project.rsplit('/').next() == Some(&clones::name(&remote.clone).to_lowercase());
                (Some(&*remote.clone) == first, is_namesake)
            };
            if found.get(&project).is_none_or(|other| fit(&remote) > fit(other)) {
                found.insert(project, remote);
            }
        }
        Self { remotes: found, tasks }
    }

    pub fn has_task(&self, name: &str) -> bool {
        self.task(name).is_some()
    }

    pub fn task(&self, name: &str) -> Option<&Record> {
        self.tasks.iter().find(|task| task.name.as_str() == name)
    }

    /// A task stays with the clone that it was made from.
    pub fn remote_for(&self, facts: &Facts) -> Option<Remote> {
        let locator = facts.locator()?;
        let of_key = facts.key.strip_prefix(&locator.forge.to_lowercase());
        let old_name = of_key.and_then(|rest| rest.get(1..rest.rfind(['!', '#'])?));
        let usual = self.remotes.get(&locator.project.to_lowercase());
        let usual = usual.or_else(|| self.remotes.get(old_name?))?.clone();
        Some(match self.task(&facts.task) {
            Some(Record { clone, remote: Some(name), locator: Some(_), .. }) if clone.is_dir() => {
                Remote { clone: clone.clone(), name: name.clone(), ..usual }
            }
            _ => usual,
        })
    }

    /// Fills in the clone, and the task that the topic has or would get.
    pub fn place(&self, facts: &mut Facts, topic: Option<&Topic>) {
        let existing = self.tasks.iter().find(|task| match &task.locator {
            Some(locator) => locator.key() == facts.key,
            None => topic.is_some_and(|topic| self.grew_into(task, facts, topic)),
        });
        if let Some(task) = existing {
            facts.task = task.name.to_string();
        }
        let clone = self.remote_for(facts).map(|remote| remote.clone);
        if let Some(topic) = &mut facts.topic {
            topic.clone = clone;
        }
        if facts.task.is_empty() {
            let free = task_names::candidates(facts).find(|name| self.is_free(name, facts));
            facts.task = free.unwrap_or_default();
        }
    }

    /// The owner opened the request from a ticket's branch, or another task's.
    fn grew_into(&self, task: &Record, facts: &Facts, topic: &Topic) -> bool {
        facts.topic.as_ref().is_some_and(|topic| topic.is_own)
            && topic.request.as_ref().is_some_and(|request| request.source_branch == task.branch)
            && self.remote_for(facts).is_some_and(|remote| is_same(&remote.clone, &task.clone))
    }

    /// A task that was set up by name alone belongs to the project of its clone and remote.
    fn is_free(&self, name: &str, facts: &Facts) -> bool {
        let holder = self.tasks.iter().find(|task| task.name.as_str().eq_ignore_ascii_case(name));
        holder.is_none_or(|task| {
            task.locator.is_none()
                && self.remote_for(facts).is_some_and(|remote| {
                    is_same(&remote.clone, &task.clone) && task.remote == Some(remote.name)
                })
        })
    }
}

fn is_same(one: &Path, other: &Path) -> bool {
    dunce::canonicalize(one).is_ok_and(|one| one == other)
}
