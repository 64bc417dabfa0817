//! Finds the owner's clones in the workspace.

use std::path::{Path, PathBuf};

use super::worktree::{belongs_to, pointed_at};
use crate::common::store;

/// As deep as `workspace/host/group/repo`.
const DEEPEST: usize = 3;

/// Every clone's folder, the shallowest first. It starts no process.
pub fn find(workspace: &Path) -> Vec<PathBuf> {
    let (mut found, mut level) = (Vec::new(), vec![workspace.to_owned()]);
    for _ in 0..DEEPEST {
        let mut folders: Vec<PathBuf> = level.iter().flat_map(|dir| subfolders(dir)).collect();
        folders.sort();
        let (mut bare, mut others) = (Vec::new(), Vec::new());
        for folder in folders {
            if let Some(common) = shared_git_dir(&folder) {
                // A worktree leads to a bare clone that is hidden, or outside the workspace.
                if !common.ends_with(".git") {
                    bare.push(common);
                }
            } else if folder.join(".git").exists() {
                found.push(folder);
            } else if folder.join("HEAD").is_file() && folder.join("objects").is_dir() {
                bare.push(folder);
            } else {
                others.push(folder);
            }
        }
        // A mirror beside a clone of the same name is not where the owner works.
        for common in bare.into_iter().filter(|it| is_bare_clone(it)) {
            let root = root_of(&common).unwrap_or(&common);
            if found.iter().all(|known: &PathBuf| name(known) != name(root)) {
                found.push(root.to_owned());
            }
        }
        level = others;
    }
    found
}

/// The name of a clone's folder, without `.git`. `shop/.bare` is named after `shop`.
pub fn name(clone: &Path) -> String {
    let folder = clone.parent().filter(|_| clone.ends_with(".bare")).unwrap_or(clone);
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    name.strip_suffix(".git").unwrap_or(&name).to_owned()
}

/// The folder above a git folder, if its `.git` is that folder or names it.
pub fn root_of(git_dir: &Path) -> Option<&Path> {
    git_dir.parent().filter(|folder| git_dir.ends_with(".git") || belongs_to(folder, git_dir))
}

/// A bare repository that has no remote is itself somebody's remote.
fn is_bare_clone(git_dir: &Path) -> bool {
    let config = std::fs::read_to_string(git_dir.join("config")).unwrap_or_default();
    !git_dir.join("index").exists() && config.contains("[remote ")
}

fn subfolders(folder: &Path) -> impl Iterator<Item = PathBuf> {
    store::entries(folder).filter(|path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        !name.starts_with('.') && name != "_worktrees" && name != "node_modules" && path.is_dir()
    })
}

/// The git folder of the clone that `folder` is a linked worktree of.
fn shared_git_dir(folder: &Path) -> Option<PathBuf> {
    let git_dir = pointed_at(folder)?;
    let common = git_dir.join(std::fs::read_to_string(git_dir.join("commondir")).ok()?.trim_end());
    Some(store::real_path(&common))
}
