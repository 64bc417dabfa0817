//! Gives each topic its clone, and a task that no other topic has.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::Settings;
use crate::worker::forge::{ForgeConfig, Remote, Topic, TopicKind};
use crate::worker::git::clones;
use crate::worker::queue::{Facts, Need};
use crate::worker::task::{Record, Task};

/// The clones and tasks on this machine.
pub struct Local {
    /// By project, in lower case.
    remotes: BTreeMap<String, Remote>,
    tasks: Vec<Record>,
}

impl Local {
    /// `first` is a clone that may lie outside the workspace, and goes before those within.
    pub fn scan(settings: &Settings, forge: &ForgeConfig, first: Option<&Path>) -> Self {
        let record = |name| Some(Task::find(&settings.dirs, name).ok()??.record);
        let names = Task::names(&settings.dirs);
        let tasks: Vec<Record> = names.iter().filter_map(record).collect();
        let mut remotes = first.map(Remote::all_of).unwrap_or_default();
        remotes.extend(Remote::all_in(&settings.workspace.root));
        let mut elsewhere: BTreeSet<&Path> = tasks.iter().map(|task| &*task.clone).collect();
        elsewhere.retain(|clone| !remotes.iter().any(|remote| remote.clone == *clone));
        remotes.extend(elsewhere.into_iter().flat_map(Remote::all_of));
        let mut found: BTreeMap<String, Remote> = BTreeMap::new();
        for remote in remotes {
            let Some(project) = remote.project_on(forge) else { continue };
            let project = project.to_lowercase();
            // Of two clones of one project, prefer the one with the project's name.
            let fit = |remote: &Remote| {
                let name = clones::name(&remote.clone).to_lowercase();
                (Some(&*remote.clone) == first, project.rsplit('/').next() == Some(&name))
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
        // After a rename, the key and the clone's remote still have the project's old name.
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
    pub fn assign(&self, facts: &mut Facts, topic: Option<&Topic>) {
        let existing = self.tasks.iter().find(|task| match &task.locator {
            Some(locator) => locator.key() == facts.key,
            None => topic.is_some_and(|topic| self.is_opened_from(task, facts, topic)),
        });
        if let Some(task) = existing {
            facts.task = task.name.to_string();
        }
        let clone = self.remote_for(facts).map(|remote| remote.clone);
        if let Some(topic) = &mut facts.topic {
            topic.clone = clone;
        }
        if facts.locator().is_some_and(|it| it.kind == TopicKind::Issue) {
            self.leave_task_to_request(facts);
        }
        if facts.task.is_empty() {
            let free = facts.task_names().into_iter().find(|name| self.is_free(name, facts));
            facts.task = free.unwrap_or_default();
        }
    }

    /// An issue's task goes on as that of the request that was opened from it.
    fn leave_task_to_request(&self, issue: &mut Facts) {
        let is_requests = |name: &str| {
            let locator = self.task(name).and_then(|task| task.locator.as_ref());
            locator.is_some_and(|it| it.kind == TopicKind::Request)
        };
        if issue.need == Need::Ticket {
            issue.has_other_row |= issue.task_names().iter().any(|name| is_requests(name));
        } else if is_requests(&issue.task) {
            issue.task.clear();
        }
    }

    /// The owner opened the request from a ticket's branch, or another task's.
    fn is_opened_from(&self, task: &Record, facts: &Facts, topic: &Topic) -> bool {
        facts.topic.as_ref().is_some_and(|topic| topic.is_own)
            && topic.request.as_ref().is_some_and(|request| request.source_branch == task.branch)
            && self.remote_in(task, facts).is_some()
    }

    /// A task that was set up by name alone belongs to the project of its clone and remote.
    fn is_free(&self, name: &str, facts: &Facts) -> bool {
        let holder = self.tasks.iter().find(|task| task.name.as_str().eq_ignore_ascii_case(name));
        holder.is_none_or(|task| {
            task.locator.is_none()
                && self.remote_in(task, facts).is_some_and(|it| task.remote == Some(it.name))
        })
    }

    /// The topic's remote, if it is in the task's clone.
    fn remote_in(&self, task: &Record, facts: &Facts) -> Option<Remote> {
        let remote = self.remote_for(facts)?;
        (dunce::canonicalize(&remote.clone).ok()? == task.clone).then_some(remote)
    }
}
