//! Gives each request or issue a task name that no other item has.

use std::collections::BTreeMap;

use super::{Facts, State, digest};
use crate::worker::forge::{Locator, TopicKind};
use crate::worker::git::clones;
use crate::worker::task::{TaskKind, TaskName};

/// The names that the topic's task may have, the plainest first. The last is its alone.
pub fn candidates(facts: &Facts) -> impl Iterator<Item = String> {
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
    pub fn keep_tasks_apart(&self, incoming: &mut [Facts]) {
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
            let longer = candidates(facts).skip_while(|name| *name != facts.task).skip(1);
            let choices = [facts.task.clone()].into_iter().chain(had).chain(longer);
            let name = choices.chain(candidates(facts).last()).find(is_free);
            facts.task = name.unwrap_or_default();
            holders.insert(facts.task.to_lowercase(), facts.key.clone());
        }
    }
}
