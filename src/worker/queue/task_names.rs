//! Gives each request or issue a task name that no other item has.

use std::collections::{BTreeMap, BTreeSet};

use super::{Facts, State, TopicFacts, digest};
use crate::worker::forge::TopicKind;
use crate::worker::git::clones;
use crate::worker::task::{TaskKind, TaskName};

impl Facts {
    /// The names that the topic's task may have, the plainest first. The last is unique to it.
    pub fn task_names(&self) -> Vec<String> {
        let Some(TopicFacts { locator, clone, .. }) = &self.topic else { return Vec::new() };
        let is_request = locator.kind == TopicKind::Request;
        let kind = if is_request { TaskKind::Request } else { TaskKind::WorkItem };
        let repo = clone.as_deref().map_or_else(|| locator.repo().into(), clones::name);
        let unique = format!("{repo:.40}-{:.8}", digest(&self.key));
        let name = |repo| TaskName::new(kind, repo, &locator.number.to_string()).ok();
        let names = [&*repo, &locator.project, &unique].into_iter().filter_map(name);
        names.map(|name| name.to_string()).collect()
    }
}

impl State {
    /// Renames each incoming topic's task if another item has that name. Feeds are read in
    /// parallel, so all names are known only here, under the lock.
    pub fn make_tasks_unique(&self, incoming: &mut [Facts]) {
        let needs_name = |facts: &Facts| facts.topic.is_some() && !facts.has_other_row;
        let given_up: BTreeSet<&str> =
            incoming.iter().filter(|it| it.has_other_row).map(|it| &*it.key).collect();
        let topics = (self.items.values())
            .filter(|it| needs_name(&it.facts) && !given_up.contains(&*it.facts.key));
        let kind = |facts: &Facts| facts.locator().map(|it| it.kind);
        let held_by = |facts: &Facts| (facts.task.to_lowercase(), (facts.key.clone(), kind(facts)));
        let mut holders = BTreeMap::from_iter(topics.map(|item| held_by(&item.facts)));
        // One with a clone can be worked on, and so has first choice.
        incoming.sort_by_key(|facts| facts.topic.as_ref().is_some_and(|it| it.clone.is_none()));
        for facts in incoming.iter_mut().filter(|facts| needs_name(facts)) {
            let is_free = |name: &&String| {
                // A request asks for an issue's name only once it has taken over that task.
                holders.get(&name.to_lowercase()).is_none_or(|(key, holder)| {
                    *key == facts.key
                        || (*holder, kind(facts))
                            == (Some(TopicKind::Issue), Some(TopicKind::Request))
                })
            };
            let old = self.items.get(&facts.key).map(|item| &item.facts.task);
            let names = facts.task_names();
            let longer = names.iter().skip_while(|name| **name != facts.task).skip(1);
            let choices = [&facts.task].into_iter().chain(old).chain(longer);
            let name = choices.chain(names.last()).find(is_free).cloned();
            facts.task = name.unwrap_or_default();
            holders.extend([held_by(facts)]);
        }
    }
}
