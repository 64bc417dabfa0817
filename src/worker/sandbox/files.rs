//! The files that a sandbox has. The rule for the deepest folder wins, and what no rule covers
//! is not there.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use crate::common::store::real_path;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Hidden,
    /// Hidden as well. Where a backend can, it puts an empty writable folder in its place.
    Replaced,
    Read,
    Write,
}

impl Access {
    pub fn is_visible(self) -> bool {
        matches!(self, Self::Read | Self::Write)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Files {
    /// No link is left in these paths. A folder sorts before what is in it.
    pub(super) rules: BTreeMap<PathBuf, Access>,
    /// The links on the way to those paths, each with its target as written.
    pub(super) links: BTreeMap<PathBuf, PathBuf>,
}

impl Files {
    /// For a path that the owner controls, since its links are followed. One that does not exist
    /// gets no rule, so nothing is created to stand in for it.
    pub fn allow(&mut self, path: impl AsRef<Path>, access: Access) {
        if let Ok(real) = dunce::canonicalize(&path) {
            self.add_links(path.as_ref());
            self.rules.insert(real, access);
        }
    }

    /// For a path that an agent or a request may have made. It gets no rule if a link leads there.
    pub fn allow_without_links(&mut self, path: PathBuf, access: Access) {
        if dunce::canonicalize(&path).is_ok_and(|real| real == path) {
            self.rules.insert(path, access);
        }
    }

    /// Puts a link in a folder that is closed, where the backend can.
    pub(super) fn link_if_closed(&mut self, link: PathBuf, target: PathBuf) {
        if !self.around(&link).is_visible() && !self.rules.contains_key(&link) {
            self.links.entry(link).or_insert(target);
        }
    }

    /// The rules for what is inside it stay in force.
    pub fn hide_if_visible(&mut self, path: &Path) {
        if let Ok(real) = dunce::canonicalize(path)
            && self.access(&real).is_visible()
        {
            self.rules.insert(real, Access::Hidden);
        }
    }

    pub fn is_visible(&self, path: &Path) -> bool {
        self.access(&real_path(path)).is_visible()
    }

    pub(super) fn access(&self, real: &Path) -> Access {
        real.ancestors()
            .find_map(|folder| self.rules.get(folder).copied())
            .unwrap_or(Access::Hidden)
    }

    /// What a path would get without its own rule.
    pub(super) fn around(&self, real: &Path) -> Access {
        real.parent().map_or(Access::Hidden, |parent| self.access(parent))
    }

    pub(super) fn with(&self, access: Access) -> impl Iterator<Item = &Path> {
        self.rules.iter().filter(move |(_, it)| **it == access).map(|(path, _)| &**path)
    }

    /// The read-only paths within writable folders.
    pub fn protected(&self) -> impl Iterator<Item = &Path> {
        self.with(Access::Read).filter(|path| self.around(path) == Access::Write)
    }

    /// `path` must resolve, or this would not end.
    pub(super) fn add_links(&mut self, path: &Path) {
        let mut walked = PathBuf::new();
        for part in path.components() {
            if part == Component::ParentDir {
                walked.pop();
                continue;
            }
            let next = walked.join(part);
            if let Ok(target) = next.read_link() {
                self.add_links(&walked.join(&target));
                self.links.insert(next.clone(), target);
                walked = real_path(&next);
            } else {
                walked = next;
            }
        }
    }
}
