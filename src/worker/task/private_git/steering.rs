//! What a run can write and the owner's git or agent would obey: nested repositories, hooks, and
//! the config of agents and hook managers. What is there at the start stays read-only. A sandbox
//! could keep a name free only with a placeholder, so what appears is renamed after the run.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::common::store::real_path;
use crate::worker::git::nested::{self, Marker};
use crate::worker::git::{CommitId, control, index};
use crate::worker::task::{SHARED, Task};

impl Task {
    fn steering_names(&self) -> Result<Vec<String>> {
        Ok(control::PROTECTED.split(' ').map(str::to_owned).chain(self.control_paths()?).collect())
    }

    /// For what [`disable_new`] may have renamed, from the top of the task's folder.
    pub fn disabled_patterns(&self) -> Result<Vec<String>> {
        Ok(self.steering_names()?.iter().map(|name| format!("{name}.disabled*")).collect())
    }
}

/// Nested repositories come first, so that they are harmless before git looks at anything else.
pub fn markers(task: &Task) -> Result<Vec<Marker>> {
    let shared = dunce::canonicalize(task.folder.with_file_name(SHARED));
    let mut found: Vec<Marker> =
        shared.iter().chain([&task.folder]).flat_map(|root| nested::find(root)).collect();
    found.retain(|marker| marker.path != task.folder.join(".git"));
    if !task.folder.is_dir() {
        return Ok(found);
    }
    let mut paths = BTreeSet::new();
    for name in task.steering_names()? {
        let path = task.folder.join(name);
        let links =
            path.ancestors().take_while(|it| *it != task.folder).filter(|it| it.is_symlink());
        paths.extend(links.last().map(Path::to_owned));
        paths.extend(
            Some(real_path(&path))
                .filter(|it| it.exists() && it.starts_with(&task.folder) && *it != task.folder),
        );
    }
    Ok(found.into_iter().chain(paths.into_iter().filter_map(Marker::at)).collect())
}

/// Renames the markers that were not there before, and returns their new names.
pub(super) fn disable_new(task: &Task, start: &super::RunStart) -> Result<Vec<PathBuf>> {
    let mut new = markers(task)?;
    let is_known_kind = |it: &Marker| {
        start.has_all_markers
            || !it.path.strip_prefix(&task.folder).is_ok_and(control::is_protected)
    };
    new.retain(|it| !start.repositories.contains(&it.id) && is_known_kind(it));
    let is_harmful = |it: &&Marker| {
        it.path.symlink_metadata().is_ok() && came_from_the_remote(task, &it.path) != Some(true)
    };
    new.iter().filter(is_harmful).map(nested::disable).collect()
}

/// Whether it is just as the target or the request has it, as after a merge.
fn came_from_the_remote(task: &Task, path: &Path) -> Option<bool> {
    let (name, folder) = (path.strip_prefix(&task.folder).ok()?, tempfile::tempdir().ok()?);
    let git = || {
        Some(
            index::with_index(task.git().ok()?, &folder.path().join("index"))
                .env("GIT_LITERAL_PATHSPECS", "1"),
        )
    };
    let id_in = |tree: &str| {
        git()?
            .args(["rev-parse", "-q", "--verify"])
            .arg(format!("{tree}:{}", name.display()))
            .text()
            .ok()
    };
    let known = Some([&task.base, &task.head].map(|commit| id_in(commit)))
        .filter(|it| *it != [None, None])?;
    git()?.args(["add", "-f", "--"]).arg(name).run().ok()?;
    Some(known.contains(&Some(id_in(&git()?.arg("write-tree").text().ok()?)?)))
}

/// The protected files that the commits from `old` to `new` change, other than by a merge.
pub(super) fn committed(task: &Task, old: &CommitId, new: &CommitId) -> Result<Vec<PathBuf>> {
    let (repo, own) = (task.repo()?, task.control_paths()?);
    let names = ["--name-only", "--no-renames", "-z"];
    let log = repo.git().args(["log", "--no-show-signature", "--format=", "-c"]).args(names);
    let touched: BTreeSet<PathBuf> =
        log.args([new, "--not", old, &task.base, &task.head, "--"]).paths()?;
    let mut changed: Vec<PathBuf> =
        repo.git().args(["diff-tree", "-r"]).args(names).args([old, new]).paths()?;
    let steers =
        |path: &Path| control::is_protected(path) || own.iter().any(|it| path.starts_with(it));
    changed.retain(|path| touched.contains(path) && steers(path));
    Ok(changed)
}
