//! Repositories inside a work tree. git runs what such a repository's config names, even for
//! a `git status` in the folder above it, so one that an agent made must not stay usable.

use std::collections::BTreeSet;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::common::store;

/// What makes a folder a repository: a `.git` in it, or the `HEAD` of a bare one.
pub struct Marker {
    pub path: PathBuf,
    pub inode: u64,
}

impl Marker {
    /// What must stay unchanged for this repository to stay harmless.
    pub fn git_dir(&self) -> &Path {
        self.path.parent().filter(|_| self.path.ends_with("HEAD")).unwrap_or(&self.path)
    }
}

/// Every one below `root`, apart from `root` itself.
pub fn find(root: &Path) -> Vec<Marker> {
    let (mut found, mut pending) = (Vec::new(), vec![root.to_owned()]);
    while let Some(folder) = pending.pop() {
        for entry in entries(&folder) {
            let (name, path) = (entry.file_name(), entry.path());
            let is_git = name.eq_ignore_ascii_case(".git");
            let is_bare = || {
                let beside = |name: &str| folder.join(name).exists();
                beside("commondir") || (beside("objects") && beside("refs"))
            };
            if is_git || (name.eq_ignore_ascii_case("HEAD") && is_bare()) {
                let inode = entry.metadata().map_or(0, |found| found.ino());
                found.extend((!is_git || folder != root).then_some(Marker { path, inode }));
            } else if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                pending.push(path);
            }
        }
    }
    found
}

/// Renames the marker of each repository that is not `known`, and returns the new names.
pub fn disarm(root: &Path, known: &BTreeSet<u64>) -> anyhow::Result<Vec<PathBuf>> {
    let mut renamed = Vec::new();
    for marker in find(root).into_iter().filter(|marker| !known.contains(&marker.inode)) {
        let mut name = marker.path.with_added_extension("disabled");
        while name.symlink_metadata().is_ok() {
            name.add_extension("disabled");
        }
        let rename = || std::fs::rename(&marker.path, &name);
        let retried = rename().or_else(|_| {
            marker.path.parent().inspect(|folder| open_up(folder));
            rename()
        });
        store::writing(&name, retried)?;
        renamed.push(name);
    }
    Ok(renamed)
}

/// git can enter a folder that cannot be listed, so such a folder is made listable.
fn entries(folder: &Path) -> impl Iterator<Item = std::fs::DirEntry> + use<> {
    let listed = folder.read_dir().or_else(|_| {
        open_up(folder);
        folder.read_dir()
    });
    listed.into_iter().flatten().flatten()
}

fn open_up(folder: &Path) {
    let _ = std::fs::set_permissions(folder, std::fs::Permissions::from_mode(0o755));
}
