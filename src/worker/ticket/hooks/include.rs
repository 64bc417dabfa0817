//! `.worktreeinclude`: ignored files of the owner's clone, such as `.env`, that a task needs too.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::common::process::Process;
use crate::common::store;

const LIST: &str = ".worktreeinclude";

/// The clone's files that the list names. It is the clone's list, since an agent can write the
/// worktree's.
pub fn listed(clone: &Path) -> anyhow::Result<Vec<PathBuf>> {
    if !clone.join(LIST).is_file() {
        return Ok(Vec::new());
    }
    let listed = Process::git(clone)
        .args(["ls-files", "-z", "--others", "--ignored", "--exclude-from", LIST])
        .bytes()?;
    Ok(names(&listed).filter(|name| clone.join(name).is_file()).collect())
}

/// Copies those that the worktree lacks, and returns their names.
///
/// A file must be ignored on both sides, or `git add -A` would publish it.
pub fn copy(
    mut files: Vec<PathBuf>,
    clone: &Path,
    worktree: &Path,
) -> anyhow::Result<Vec<PathBuf>> {
    let is_link = |folder: &Path| folder != "" && worktree.join(folder).is_symlink();
    files.retain(|name| !worktree.join(name).exists() && !name.ancestors().any(is_link));
    let files = ignored(worktree, ignored(clone, files)?)?;
    for name in &files {
        let copy = worktree.join(name);
        store::make_parent(&copy)?;
        store::writing(&copy, std::fs::copy(clone.join(name), &copy))?;
    }
    Ok(files)
}

fn ignored(folder: &Path, files: Vec<PathBuf>) -> anyhow::Result<Vec<PathBuf>> {
    if files.is_empty() {
        return Ok(files);
    }
    let input = files.iter().flat_map(|name| name.as_os_str().as_bytes().iter().chain(&[0]));
    let check = Process::git(folder).args(["check-ignore", "-z", "--stdin"]);
    Ok(names(&check.input(input.copied().collect::<Vec<u8>>()).output()?.stdout).collect())
}

fn names(list: &[u8]) -> impl Iterator<Item = PathBuf> {
    let names = list.split(|byte| *byte == 0).filter(|name| !name.is_empty());
    names.map(|name| OsStr::from_bytes(name).into())
}
