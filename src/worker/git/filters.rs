//! Files that git must pass through a filter before it stores them, as git-crypt's are.
//!
//! A filter may run code from the worktree, so none runs in a task. What is committed there is
//! therefore stored as it was written, and for such a file that may be plain text.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use super::index::{self, TempIndex};
use super::{Repo, config};
use crate::common::{Process, split_paths};

const FILTER_TIME: Duration = Duration::from_secs(30);

pub struct Filter {
    pub name: String,
    /// git would refuse to store the file without it.
    pub is_required: bool,
}

/// The names of the filters that the owner's config calls required, other than Git LFS.
pub fn required(entries: &[config::Entry]) -> impl Iterator<Item = &str> {
    let is_required = |name: &&str| {
        let value = config::value(entries, &format!("filter.{name}.required")).unwrap_or_default();
        matches!(&*value.to_lowercase(), "true" | "yes" | "on" | "1")
    };
    config::filters(entries).filter(is_required).collect::<BTreeSet<_>>().into_iter()
}

/// The filter of each of `paths` that has one in any of `commits`, other than Git LFS.
/// Several commits count, since one may take the attribute away.
pub fn of_paths(
    repo: &Repo,
    commits: &[&str],
    paths: &[PathBuf],
) -> Result<BTreeMap<PathBuf, Filter>> {
    let (entries, mut found) = (config::entries(repo.git())?, BTreeMap::new());
    let is_configured = config::filters(&entries).next().is_some();
    for commit in commits.iter().filter(|_| !paths.is_empty()) {
        let search = ["grep", "-q", "filter=.*crypt", commit, "--", "*.gitattributes"];
        if !is_configured && repo.git().args(search).answer()?.is_none() {
            continue;
        }
        let index = TempIndex::read(repo, &[commit])?;
        for (path, name) in attribute(index.git().args(["check-attr", "--cached"]), paths)? {
            let setting = |key: &str| config::value(&entries, &format!("filter.{name}.{key}"));
            // A clone that is still locked has no setting for its encryption.
            let is_required = required(&entries).any(|it| it == name) || name.contains("crypt");
            if name != "lfs" && (is_required || setting("clean").or(setting("process")).is_some()) {
                found.insert(path, Filter { name, is_required });
            }
        }
    }
    Ok(found)
}

impl Filter {
    /// The blob that the owner's own git would store for `content`. None if that is unknown.
    ///
    /// `checkout` is the owner's, so a filter that is a script there is theirs too.
    pub fn blob_of(&self, checkout: &Path, path: &Path, content: Vec<u8>) -> Option<String> {
        let git = || Process::git(checkout).limit(FILTER_TIME);
        let key = format!("^filter\\.{}\\.(clean|process)$", regex::escape(&self.name));
        git().args(["config", "--get-regexp", &key]).answer().ok()??;
        let assigned = attribute(git().arg("check-attr"), &[path.to_owned()]).ok()?;
        assigned.iter().find(|(_, name)| *name == self.name)?;
        let required = format!("filter.{}.required=true", self.name);
        let hash = git().args(["-c", &required, "hash-object", "--stdin", "--path"]).arg(path);
        hash.input(content).text().ok()
    }
}

/// The filter of each path that has one. `git` is a `git check-attr`.
fn attribute(git: Process, paths: &[PathBuf]) -> Result<Vec<(PathBuf, String)>> {
    let listed = git.args(["-z", "--stdin", "filter"]).input(index::path_list(paths)).bytes()?;
    let words: Vec<&[u8]> = listed.split(|byte| *byte == 0).collect();
    let named = words.as_chunks::<3>().0.iter().filter_map(|[path, _, value]| {
        let name = String::from_utf8_lossy(value).into_owned();
        let is_name = !matches!(&*name, "unspecified" | "unset" | "set" | "");
        split_paths(path).next().filter(|_| is_name).map(|path| (path, name))
    });
    Ok(named.collect())
}
