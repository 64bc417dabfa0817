//! Denials grouped by their cause, with the policy lines that would end those that keep coming.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use super::audit::{self, Entry};
use super::judge::Verdict;
use super::place::with_tilde;
use super::policy::Policy;
use crate::common::dirs::Dirs;
use crate::common::mask::mask;
use crate::common::text::{one_line, printable};

const EXAMPLES: usize = 2;
/// A denial keeps coming once one addition to the policy would have ended this many.
const REPEATS: usize = 3;

#[derive(Debug, Default)]
pub struct Group {
    /// The rule or the tool, and the reason.
    pub cause: String,
    pub count: usize,
    pub examples: Vec<String>,
    /// How often each pair of a policy and its missing lines came up.
    remedies: BTreeMap<(String, String), usize>,
}

#[derive(Default)]
pub struct Groups(BTreeMap<String, Group>);

/// Quoted paths differ from call to call, and would split one group into many.
fn without_paths(why: &str, keeps_names: bool) -> String {
    let mut pieces: Vec<&str> = why.split('`').collect();
    let is_path = |text: &&mut &str| !keeps_names && text.contains(['/', '.']);
    pieces.iter_mut().skip(1).step_by(2).filter(is_path).for_each(|quoted| *quoted = "…");
    pieces.join("`")
}

fn cause(source: &str, why: &str) -> String {
    // `mix hex.retire` is no path.
    let why = without_paths(why, why.starts_with("the guard has no rule"));
    one_line(&mask(&format!("{source}: {why}")), 160)
}

fn cause_of(entry: &Entry) -> String {
    cause(if entry.rule.is_empty() { &entry.tool } else { &entry.rule }, &entry.why)
}

/// One denied call of a run, as the agent saw it.
pub struct Denied<'a> {
    pub tool: &'a str,
    pub subject: &'a str,
    pub reason: &'a str,
}

/// A run's denials in groups. The log says which rule refused each, and which ones keep coming
/// across runs. Without it they are grouped by what the agent was told.
pub fn summary<'a>(denials: impl IntoIterator<Item = Denied<'a>>, dirs: &Dirs) -> Vec<String> {
    let (log, mut own) = (LazyCell::new(|| denied_in_log(dirs)), Groups::default());
    for Denied { tool, subject, reason } in denials {
        let first = reason.lines().next().unwrap_or_default();
        let mut logged = log.iter().rev().filter(|entry| first.contains(&entry.why));
        let entry = logged.clone().find(|entry| entry.subject == subject).or(logged.next());
        own.count(entry.map_or_else(|| cause(tool, first), cause_of), subject);
    }
    let all = LazyCell::new(|| Groups::of(log.iter()));
    let lines = |group: &Group| {
        let offer = all.0.get(&group.cause).map(|logged| logged.offer(dirs));
        [group.lines(), offer.unwrap_or_default()].concat()
    };
    own.ranked().into_iter().flat_map(lines).collect()
}

fn denied_in_log(dirs: &Dirs) -> Vec<Entry> {
    let mut entries = audit::read(dirs).unwrap_or_default();
    entries.retain(|entry| entry.verdict == Verdict::Deny && !entry.why.is_empty());
    entries
}

impl Groups {
    pub fn of<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> Self {
        let mut groups = Self::default();
        for entry in entries.into_iter().filter(|entry| entry.verdict == Verdict::Deny) {
            let group = groups.count(cause_of(entry), &entry.subject);
            if !entry.remedy.is_empty() {
                let remedy = (entry.policy.clone(), entry.remedy.clone());
                *group.remedies.entry(remedy).or_default() += 1;
            }
        }
        groups
    }

    /// `source` is the rule that refused the call, or else the tool.
    pub fn add(&mut self, source: &str, why: &str, example: &str) {
        self.count(cause(source, why), example);
    }

    fn count(&mut self, cause: String, example: &str) -> &mut Group {
        let group = self.0.entry(cause.clone()).or_insert(Group { cause, ..Group::default() });
        group.count += 1;
        if group.examples.len() < EXAMPLES {
            let example = one_line(&mask(example), 100);
            if !example.is_empty() && !group.examples.contains(&example) {
                group.examples.push(example);
            }
        }
        group
    }

    /// The most frequent first.
    pub fn ranked(&self) -> Vec<&Group> {
        let mut groups = Vec::from_iter(self.0.values());
        groups.sort_by_key(|group| std::cmp::Reverse(group.count));
        groups
    }
}

impl Group {
    /// The count and the cause, then each example.
    pub fn lines(&self) -> Vec<String> {
        let examples = self.examples.iter().map(|example| format!("    {example}"));
        [format!("{}x {}", self.count, self.cause)].into_iter().chain(examples).collect()
    }

    /// What to add to which policy file, if this denial keeps coming.
    pub fn offer(&self, dirs: &Dirs) -> Vec<String> {
        let most = self.remedies.iter().max_by_key(|(_, count)| **count);
        let Some(((policy, remedy), count)) = most.filter(|(_, count)| **count >= REPEATS) else {
            return Vec::new();
        };
        let file = match Policy::is_path(policy) {
            true => policy.clone(),
            false => with_tilde(&Policy::owners_file(policy, dirs), &dirs.home),
        };
        let place = if remedy.starts_with("[[") { "the end" } else { "the top" };
        let offer = format!(
            "    Denied {count} times. If it is safe, add this at {place} of {}:",
            one_line(&file, 200)
        );
        let lines = remedy.lines().map(|line| format!("      {}", printable(line)));
        [offer].into_iter().chain(lines).collect()
    }
}
