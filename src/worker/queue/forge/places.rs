//! Gives each topic its clone, and a task that no other topic has.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::worker::App;
use crate::worker::forge::{ForgeConfig, Locator, Remote, Topic, TopicKind};
use crate::worker::git::clones;
use crate::worker::queue::{Facts, State, digest};
use crate::worker::task::{Record, Task, TaskKind, TaskName};

pub struct Places {
    /// By project, in lower case.
    remotes: BTreeMap<String, Remote>,
    tasks: Vec<Record>,
}

impl Places {
    /// `first` is a clone that may lie outside the workspace, and goes before those within.
    pub fn survey(app: &App, forge: &ForgeConfig, first: Option<&Path>) -> Self {
        let names = Task::names(app);
        let tasks = names.iter().filter_map(|name| Task::find(app, name).ok().flatten());
        let tasks: Vec<Record> = tasks.map(|task| task.record).collect();
        let mut remotes = first.map(Remote::all_of).unwrap_or_default();
        remotes.extend(Remote::all_in(&app.config.workspace));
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
            let free = names(facts).find(|name| self.is_free(name, facts));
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

/// The names that the topic's task may have, the plainest first. The last is its alone.
fn names(facts: &Facts) -> impl Iterator<Item = String> {
    facts.topic.iter().flat_map(|topic| {
        let Locator { project, kind, number, .. } = &topic.locator;
        let kind = if *kind == TopicKind::Request { TaskKind::Request } else { TaskKind::WorkItem };
        let repo = topic.clone.as_deref().map_or_else(|| topic.locator.repo().into(), clones::name);
        let short: String = repo.chars().take(40).collect();
        let unique = format!("{short}-{}", &digest(&facts.key)[..8]);
        let repos = [repo, project.clone(), unique].into_iter();
        repos.filter_map(move |repo| {
            Some(TaskName::new(kind, &repo, &number.to_string()).ok()?.to_string())
        })
    })
}

impl State {
    /// Renames each new topic's task that another item has. Feeds are read side by side, so only
    /// here, under the lock, are all names known.
    pub(in crate::worker::queue) fn keep_tasks_apart(&self, incoming: &mut [Facts]) {
        let topics = self.items.values().filter(|item| item.facts.topic.is_some());
        let mut holders: BTreeMap<String, String> =
            topics.map(|item| (item.facts.task.to_lowercase(), item.facts.key.clone())).collect();
        // One with a clone can be worked on, and so has first choice.
        incoming.sort_by_key(|facts| facts.topic.as_ref().is_some_and(|it| it.clone.is_none()));
        for facts in incoming.iter_mut().filter(|facts| facts.topic.is_some()) {
            let is_free = |name: &String| {
                holders.get(&name.to_lowercase()).is_none_or(|key| *key == facts.key)
            };
            let had = self.items.get(&facts.key).map(|item| item.facts.task.clone());
            let longer = names(facts).skip_while(|name| *name != facts.task).skip(1);
            let choices = [facts.task.clone()].into_iter().chain(had).chain(longer);
            let name = choices.chain(names(facts).last()).find(is_free);
            facts.task = name.unwrap_or_default();
            holders.insert(facts.task.to_lowercase(), facts.key.clone());
        }
    }
}
