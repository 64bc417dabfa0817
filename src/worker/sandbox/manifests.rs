//! The files that a task's branch tracks, by name. They tell which package managers it needs.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::common::{Confined, text};
use crate::worker::task::Task;

pub struct Manifests {
    files: Confined,
    /// Those nearest the top come first.
    tracked: Vec<PathBuf>,
}

impl Manifests {
    pub fn of(task: &Task) -> Result<Self> {
        let mut tracked: Vec<PathBuf> = task.git()?.args(["ls-files", "-z"]).paths()?;
        // A file with a conflict is listed once for each side.
        tracked.dedup();
        tracked.sort_by_cached_key(|path| path.components().count());
        Ok(Self { files: task.files(), tracked })
    }

    /// `names` are separated by spaces.
    pub fn named(&self, names: &str) -> impl Iterator<Item = &Path> {
        let paths = self.tracked.iter().map(PathBuf::as_path);
        paths.filter(move |path| path.file_name().is_some_and(|name| text::is_in(names, name)))
    }

    pub fn has(&self, names: &str) -> bool {
        self.named(names).next().is_some()
    }

    /// The one nearest the top. It is empty if there is none, or if that is a link.
    pub fn text(&self, names: &str) -> String {
        let bytes = self.named(names).next().and_then(|path| self.files.read(path).ok()?);
        String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned()
    }
}
