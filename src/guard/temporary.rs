//! The folders that `--tmp` names. `/tmp` may be one, with the task or the home folder below it.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::paths::folded;
use super::place::Place;

#[derive(Clone)]
pub struct Temporary {
    /// Without links.
    folders: Vec<PathBuf>,
    /// Looked up on demand, since few calls name a temporary file.
    lasting: OnceLock<Vec<PathBuf>>,
}

impl Temporary {
    pub fn new(folders: Vec<PathBuf>) -> Self {
        Self { folders, lasting: OnceLock::new() }
    }

    /// Where `$TMPDIR` and `mktemp` lead.
    pub fn first(&self) -> Option<&Path> {
        self.folders.first().map(PathBuf::as_path)
    }

    /// The temporary folder that a path belongs to. An entry of that folder which leads to
    /// something lasting is not temporary, and neither is anything in it.
    pub fn holding(&self, path: &Path, place: &Place) -> Option<&Path> {
        let holders = self.folders.iter().filter(|folder| path.starts_with(folder));
        let folder = holders.max_by_key(|folder| folder.as_os_str().len())?;
        let entry = |path: &Path| Some(folder.join(path.strip_prefix(folder).ok()?.iter().next()?));
        let Some(own) = entry(path) else { return Some(folder) };
        let lasting = self.lasting.get_or_init(|| lasting_folders(place));
        let is_lasting = lasting.iter().filter_map(|path| entry(path)).any(|kept| {
            // Tasks that lie right in the folder have no common entry.
            folded(&kept) == folded(&own) || (kept == place.task && own.join(".git").exists())
        });
        (!is_lasting).then_some(folder)
    }
}

fn lasting_folders(place: &Place) -> Vec<PathBuf> {
    let (task, dirs) = (&place.task, &place.dirs);
    let mut folders = vec![task.clone(), task.with_file_name("_shared")];
    folders.extend([&dirs.home, &dirs.config, &dirs.state, &dirs.cache].map(PathBuf::clone));
    folders.extend(place.git_folders());
    folders.iter().map(|folder| without_links(folder)).collect()
}

/// The folder need not exist yet.
fn without_links(folder: &Path) -> PathBuf {
    let real = |above: &Path| {
        Some(dunce::canonicalize(above).ok()?.join(folder.strip_prefix(above).ok()?))
    };
    folder.ancestors().find_map(real).unwrap_or_else(|| folder.to_owned())
}
