//! Finds the owner's clones in the workspace.

use std::path::{Path, PathBuf};

/// As deep as `workspace/host/group/repo`.
const DEEPEST: usize = 3;

/// Every clone's folder, the shallowest first. It starts no process.
pub fn find(workspace: &Path) -> Vec<PathBuf> {
    let (mut found, mut level) = (Vec::new(), vec![workspace.to_owned()]);
    for _ in 0..DEEPEST {
        let mut folders: Vec<PathBuf> = level.iter().flat_map(|dir| subfolders(dir)).collect();
        folders.sort();
        let (checkouts, others): (Vec<_>, _) =
            folders.into_iter().partition(|folder| folder.join(".git").exists());
        found.extend(checkouts.into_iter().filter(|folder| !is_linked_worktree(folder)));
        level = others;
    }
    found
}

/// The name of a clone's folder, without `.git`.
pub fn name(clone: &Path) -> String {
    let name = clone.file_name().unwrap_or_default().to_string_lossy();
    name.strip_suffix(".git").unwrap_or(&name).to_owned()
}

fn subfolders(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries
        .filter(|entry| {
            let name = entry.file_name().to_string_lossy().into_owned();
            !name.starts_with('.') && name != "_worktrees" && name != "node_modules"
        })
        .map(|entry| entry.path())
        .filter(|path| path.is_dir())
}

fn is_linked_worktree(folder: &Path) -> bool {
    super::worktree::pointed_at(folder).is_some_and(|git_dir| git_dir.join("commondir").exists())
}
