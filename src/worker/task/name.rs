//! Task names: `mr-<repo>-<id>`, `wi-<repo>-<id>` and `adhoc-<repo>-<topic>`.

use std::fmt;
use std::str::FromStr;

use anyhow::Result;
use serde::{Deserialize, Serialize};

/// In bytes. A name is also a file's and a ref's name, with room for an ending.
const LONGEST: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(ascii_case_insensitive)]
pub enum TaskKind {
    #[strum(serialize = "mr")]
    Request,
    #[strum(serialize = "wi")]
    WorkItem,
    #[strum(serialize = "adhoc")]
    Adhoc,
}

/// Safe as a folder's name, as part of a ref, and as a shell word.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct TaskName(String);

impl TaskName {
    /// From a repository's name and an id or topic, whatever characters those hold.
    pub fn new(kind: TaskKind, repo: &str, id: &str) -> Result<Self> {
        format!("{kind}-{}-{}", slug(repo), slug(id)).parse().map_err(anyhow::Error::msg)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn kind(&self) -> TaskKind {
        self.0.split_once('-').unwrap_or_default().0.parse().unwrap_or(TaskKind::Adhoc)
    }

    pub fn request_number(&self) -> Option<u64> {
        self.0.rsplit('-').next()?.parse().ok().filter(|_| self.kind() == TaskKind::Request)
    }

    /// Whether the name fits a repository of this name. Both parts may hold hyphens, so
    /// `adhoc-api-docs-typos` fits `api` and `api-docs`.
    pub fn fits(&self, repo: &str) -> bool {
        let (rest, repo) = (self.rest().to_lowercase(), slug(repo).to_lowercase());
        let id = rest.strip_prefix(&repo).and_then(|after| after.strip_prefix('-'));
        id.is_some_and(|id| self.kind() != TaskKind::Request || !id.contains('-'))
    }

    /// The name without its kind.
    pub fn rest(&self) -> &str {
        self.0.split_once('-').unwrap_or_default().1
    }
}

/// The text with each run of characters that a task's name cannot hold turned into one hyphen.
pub fn slug(text: &str) -> String {
    let text = text.replace("..", "-");
    let words = text.split(|c| !is_name_character(c)).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-")
}

fn is_name_character(c: char) -> bool {
    let is_accent = ('\u{300}'..='\u{36f}').contains(&c);
    c.is_alphanumeric() || is_accent || matches!(c, '-' | '_' | '.')
}

impl FromStr for TaskName {
    type Err = String;

    /// Also takes a task folder's path, which is what a shell completes.
    fn from_str(typed: &str) -> Result<Self, String> {
        let trimmed = typed.trim().trim_end_matches('/');
        let name = trimmed.rsplit_once("_worktrees/").map_or(trimmed, |(_, name)| name);
        let (prefix, rest) = name.split_once('-').unwrap_or_default();
        let (repo, id) = rest.rsplit_once('-').unwrap_or_default();
        let (Ok(kind), false) = (prefix.parse::<TaskKind>(), repo.is_empty() || id.is_empty())
        else {
            return Err("a task is mr-<repo>-<id>, wi-<repo>-<id> or adhoc-<repo>-<topic>".into());
        };
        if let Some(bad) = rest.chars().find(|c| !is_name_character(*c)) {
            return Err(format!(
                "a task's name may contain only letters, digits, `-`, `_` and `.`, not {bad:?}"
            ));
        }
        if rest.contains("..") || rest.ends_with('.') || rest.ends_with(".lock") {
            return Err("git does not allow that branch name: leave out the dots".into());
        }
        if name.len() > LONGEST {
            return Err(format!("a task's name is at most {LONGEST} bytes long"));
        }
        let id = match id.parse::<u64>() {
            _ if kind != TaskKind::Request => id.to_owned(),
            Ok(number) => number.to_string(),
            Err(_) => {
                return Err("the name of an mr- task must end in the merge request's number".into());
            }
        };
        Ok(Self(format!("{kind}-{repo}-{id}")))
    }
}

impl TryFrom<String> for TaskName {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse()
    }
}

impl fmt::Display for TaskName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name(typed: &str) -> TaskName {
        typed.parse().unwrap()
    }

    #[test]
    fn one_task_has_one_name() {
        for typed in ["mr-my-app-7", "MR-my-app-007", " ~/w/_worktrees/mr-my-app-7/"] {
            assert_eq!(name(typed).as_str(), "mr-my-app-7");
        }
        assert_eq!(name("mr-my-app-7").request_number(), Some(7));
        assert_eq!(name("wi-app-7").request_number(), None);
    }

    #[test]
    fn a_name_that_could_escape_or_confuse_git_is_refused() {
        for typed in
            ["", "mr-7", "mr-a-b", "x-a-1", "wi-../a-1", "wi-a-b..c", "wi-a-x.lock", "wi-a-$x"]
        {
            assert!(typed.parse::<TaskName>().is_err(), "{typed}");
        }
    }

    #[test]
    fn a_repository_may_hold_hyphens_spaces_and_accents() {
        assert!(name("mr-my-app-7").fits("My App") && !name("mr-my-app-7").fits("my"));
        assert!(name("wi-app-ENG-42").fits("app") && !name("adhoc-apple-x").fits("app"));
        let made = TaskName::new(TaskKind::WorkItem, "mon dépôt", "ENG/42").unwrap();
        assert_eq!(made.as_str(), "wi-mon-dépôt-ENG-42");
    }
}
