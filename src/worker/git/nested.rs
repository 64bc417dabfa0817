//! Repositories inside a work tree. git runs what such a repository's config names, even for
//! a `git status` in the folder above it, so one that an agent made must not stay usable.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::Result;
use sha2::{Digest, Sha256};

use crate::common::store;

/// What makes a folder a repository: a `.git` in it, or the `HEAD` of a bare one.
pub struct Marker {
    pub path: PathBuf,
    /// It changes if something else takes the marker's place.
    pub id: u64,
}

impl Marker {
    /// None for an empty file, which is harmless.
    pub fn at(path: PathBuf) -> Option<Self> {
        let about = path.symlink_metadata().ok();
        let is_empty = about.as_ref().is_some_and(|it| it.is_file() && it.len() == 0);
        // A link cannot be kept read-only, and a new one may get the inode of the old.
        let target = path.read_link().map(|it| Sha256::digest(it.as_os_str().as_encoded_bytes()));
        let target =
            target.map_or(0, |hash| hash.iter().fold(0, |sum, byte| sum << 8 | u64::from(*byte)));
        (!is_empty).then(|| Self { path, id: about.map_or(0, |it| it.ino()) ^ target })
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
