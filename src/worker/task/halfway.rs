//! Git operations that broke off at a file which the sandbox keeps read-only, such as a skill.
//!
//! git changes all the other files and then fails, with no note of it in its folder. Only the files
//! show it, and a commit of them would pass off the target's changes as the task's, or undo them.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;

use super::Task;
use crate::worker::git::{CommitId, Range, control, index};

type Paths = BTreeSet<PathBuf>;

impl Task {
    /// The files that a merge, a rebase or the like has changed on its way to the target or the
    /// request's head. Empty if there is no sign of one.
    pub(super) fn half_checked_out(&self, tip: &CommitId) -> Result<Paths> {
        let repo = self.repo()?;
        for other in BTreeSet::from([&self.base, &self.head]).into_iter().filter(|it| *it != tip) {
            let range = Range::of(&repo, tip, other)?.filter(|range| range.merge_base != *other);
            let Some(range) = range else { continue };
            let Some(paths) = self.writable_rest(self.differing(tip, other)?)? else { continue };
            let Some(folder) = self.as_in_folder(tip, &paths) else { continue };
            let changed = self.differing(tip, &folder)?;
            if changed.is_empty() {
                continue;
            }
            let merged = range.merge_with(&repo, other)?.tree;
            let has_others_change = !changed.is_subset(&self.differing(&folder, &merged)?);
            // A task may undo some of its own changes, but only a rebase undoes them all.
            if has_others_change || self.differing(&folder, other)?.is_disjoint(&paths) {
                return Ok(changed);
            }
        }
        Ok(Paths::new())
    }

    /// Whether the writable files among those that a merge has `staged` are back as in `tip`.
    pub(super) fn is_half_aborted(&self, tip: &CommitId, staged: Paths) -> Result<bool> {
        match self.writable_rest(staged)?.and_then(|paths| self.as_in_folder(tip, &paths)) {
            Some(folder) => Ok(self.differing(tip, &folder)?.is_empty()),
            None => Ok(false),
        }
    }

    /// None unless some of `paths` are read-only and some are not.
    fn writable_rest(&self, paths: Paths) -> Result<Option<Paths>> {
        let own = self.control_paths()?;
        let (read_only, rest): (Paths, Paths) = paths.into_iter().partition(|path| {
            control::is_protected(path) || own.iter().any(|name| path.starts_with(name))
        });
        Ok((!read_only.is_empty() && !rest.is_empty()).then_some(rest))
    }

    /// The tree of `tip`, with `paths` as the folder has them. None if one is a folder by now.
    fn as_in_folder(&self, tip: &CommitId, paths: &Paths) -> Option<String> {
        let folder = tempfile::tempdir().ok()?;
        let git = || Some(index::with_index(self.git().ok()?, &folder.path().join("index")));
        git()?.args(["read-tree", tip]).run().ok()?;
        index::stage(git()?, paths).ok()?;
        git()?.arg("write-tree").text().ok()
    }

    fn differing(&self, one: &str, other: &str) -> Result<Paths> {
        let diff = ["diff-tree", "-r", "-z", "--name-only", "--ignore-submodules", one, other];
        self.git()?.args(diff).paths()
    }
}
