//! Repositories inside a work tree. git runs what such a repository's config names, even for
//! a `git status` in the folder above it, so one that an agent made must not stay usable.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::common::store;

/// What makes a folder a repository: a `.git` in it, or the `HEAD` of a bare one.
pub struct Marker {
    pub path: PathBuf,
    pub inode: u64,
}

impl Marker {
    /// None for an empty file, which is a sandbox's placeholder and harmless.
    pub fn at(path: PathBuf) -> Option<Self> {
        let about = path.symlink_metadata().ok();
        let is_empty = about.as_ref().is_some_and(|it| it.is_file() && it.len() == 0);
        (!is_empty).then(|| Self { path, inode: about.map_or(0, |it| it.ino()) })
    }

    /// What must stay unchanged for this repository to stay harmless.
    pub fn git_dir(&self) -> &Path {
        self.path.parent().filter(|_| self.path.ends_with("HEAD")).unwrap_or(&self.path)
    }
}

pub fn find(root: &Path) -> Vec<Marker> {
    let (mut found, mut pending) = (Vec::new(), vec![root.to_owned()]);
    while let Some(folder) = pending.pop() {
        // git can enter a folder that cannot be listed, so this has to as well.
        let listed = folder.read_dir().or_else(|_| {
            make_accessible(&folder);
            folder.read_dir()
        });
        for entry in listed.into_iter().flatten().flatten() {
            let (name, path) = (entry.file_name(), entry.path());
            let is_git = name.eq_ignore_ascii_case(".git");
            let is_bare = || {
                let beside = |name: &str| folder.join(name).exists();
                beside("commondir") || (beside("objects") && beside("refs"))
            };
            if is_git || (name.eq_ignore_ascii_case("HEAD") && is_bare()) {
                found.extend(Marker::at(path));
            } else if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                pending.push(path);
            }
        }
    }
    found
}

/// Renames a repository's marker, and returns the new name.
pub fn disable(marker: &Marker) -> Result<PathBuf> {
    let mut name = marker.path.with_added_extension("disabled");
    while name.symlink_metadata().is_ok() {
        name.add_extension("disabled");
    }
    let rename = || match std::fs::rename(&marker.path, &name) {
        // Another task's run has ended too, and was first.
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(()),
        renamed => renamed,
    };
    let retried = rename().or_else(|_| {
        marker.path.parent().inspect(|folder| make_accessible(folder));
        rename()
    });
    store::writing(&name, retried)?;
    Ok(name)
}

fn make_accessible(folder: &Path) {
    let _ = std::fs::set_permissions(folder, std::fs::Permissions::from_mode(0o755));
}
