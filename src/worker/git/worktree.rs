//! Makes a folder a linked worktree of a clone, whatever the folder already holds.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::Repo;
use crate::common::{Confined, Lock, store};

/// The git folder that `folder/.git` names, if that is a file.
pub fn pointed_at(folder: &Path) -> Option<PathBuf> {
    let text = String::from_utf8(Confined::new(folder).read(".git").ok()??).ok()?;
    Some(folder.join(text.strip_prefix("gitdir: ")?.trim_end_matches(['\r', '\n'])))
}

pub fn belongs_to(folder: &Path, git_dir: &Path) -> bool {
    pointed_at(folder).is_some_and(|named| store::real_path(&named) == git_dir)
}

pub fn point_at(folder: &Path, git_dir: &Path) -> Result<()> {
    Confined::new(folder).write_line(".git", format!("gitdir: {}", git_dir.display()))
}

/// The git folder and the folder of each linked worktree. Only files of the clone are read.
pub fn all(repo: &Repo) -> Vec<(PathBuf, PathBuf)> {
    let with_folder = |git_dir: PathBuf| {
        let named = std::fs::read_to_string(git_dir.join("gitdir")).ok()?;
        let named = path_clean::clean(git_dir.join(named.trim_end_matches('\n')));
        let folder = named.parent().filter(|_| named.ends_with(".git"))?.to_owned();
        Some((git_dir, folder))
    };
    store::entries(&repo.common.join("worktrees")).filter_map(with_folder).collect()
}

/// The clone's own git folder for this worktree.
pub fn registered(repo: &Repo, folder: &Path) -> Option<PathBuf> {
    // On macOS git may spell a path in another letter case, or with its accents composed.
    let folder = store::real_path(folder);
    all(repo).into_iter().find(|(_, tree)| store::real_path(tree) == folder).map(|found| found.0)
}

/// Registers `folder` on `branch` with no file checked out, and returns its git folder.
/// git only accepts an empty folder, so the worktree is made elsewhere, then pointed here.
pub fn attach(repo: &Repo, lock: &Lock, folder: &Path, branch: &str) -> Result<PathBuf> {
    let (parent, name) = folder.parent().zip(folder.file_name()).context("no task folder")?;
    let empty = parent.join(".new").join(name);
    if let Some(half_made) = registered(repo, &empty) {
        store::remove(&half_made)?;
    }
    store::remove(&empty)?;
    let add = repo.git().args(["worktree", "add", "--quiet", "--no-checkout"]).arg(&empty);
    add.arg(branch).with_watchdog(Some(lock.file())).run()?;
    let git_dir = registered(repo, &empty).context("git did not register the worktree")?;

    store::writing(folder, std::fs::create_dir_all(folder))?;
    point_at(folder, &git_dir)?;
    Confined::new(&git_dir).write_line("gitdir", folder.join(".git").display())?;
    store::remove(&empty)?;
    Ok(git_dir)
}

/// Adds the lines that the clone's `info/exclude` lacks.
pub fn exclude(repo: &Repo, _lock: &Lock, lines: &[&str]) -> Result<()> {
    let path = repo.common.join("info/exclude");
    let old = String::from_utf8_lossy(&store::read(&path)?.unwrap_or_default()).into_owned();
    let missing = lines.iter().filter(|line| !old.lines().any(|had| had == **line));
    let mut added: String = missing.map(|line| format!("{line}\n")).collect();
    if added.is_empty() {
        return Ok(());
    }
    if !old.is_empty() && !old.ends_with('\n') {
        added.insert(0, '\n');
    }
    store::writing(&path, std::fs::create_dir_all(repo.common.join("info")))?;
    store::append(&path, &added)
}
