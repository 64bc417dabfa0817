//! `.worktreeinclude`: ignored files of the owner's clone, such as `.env`, that a task needs too.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::common::process::Process;
use crate::common::store;

const LIST: &str = ".worktreeinclude";

/// Copies each listed file that the worktree lacks, and returns their names.
///
/// The list is the clone's, since an agent can write the worktree's. A file must be ignored on
/// both sides, or `git add -A` would publish it.
pub fn copy(clone: &Path, worktree: &Path) -> anyhow::Result<Vec<PathBuf>> {
    if !clone.join(LIST).is_file() {
        return Ok(Vec::new());
    }
    let listed = Process::git(clone)
        .args(["ls-files", "-z", "--others", "--ignored", "--exclude-from", LIST])
        .bytes()?;
    let free = |name: &&[u8]| {
        let name = Path::new(OsStr::from_bytes(name));
        let is_link = |folder: &Path| worktree.join(folder).is_symlink();
        clone.join(name).is_file()
            && worktree.join(name).symlink_metadata().is_err()
            && !name.ancestors().any(|folder| folder != "" && is_link(folder))
    };
    let wanted: BTreeSet<Vec<u8>> = names(&listed).filter(free).map(Vec::from).collect();
    let wanted = ignored(worktree, &ignored(clone, &wanted)?)?;
    for name in wanted.iter().map(|name| OsStr::from_bytes(name)) {
        let copy = worktree.join(name);
        store::make_parent(&copy)?;
        store::writing(&copy, std::fs::copy(clone.join(name), &copy))?;
    }
    Ok(wanted.iter().map(|name| OsStr::from_bytes(name).into()).collect())
}

fn ignored(folder: &Path, files: &BTreeSet<Vec<u8>>) -> anyhow::Result<BTreeSet<Vec<u8>>> {
    let input: Vec<u8> = files.iter().flat_map(|name| name.iter().chain(&[0])).copied().collect();
    let check = Process::git(folder).args(["check-ignore", "-z", "--stdin"]).input(input);
    Ok(names(&check.output()?.stdout).map(Vec::from).collect())
}

fn names(list: &[u8]) -> impl Iterator<Item = &[u8]> {
    list.split(|byte| *byte == 0).filter(|name| !name.is_empty())
}
