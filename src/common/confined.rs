//! Files below a folder that an agent can write. Any name there may be a link to one of the
//! owner's files, or a pipe that blocks for ever, so each part of a path is checked.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail};
use rustix::fs::{AtFlags, CWD, Dir, Mode, OFlags, mkdirat, openat, renameat, unlinkat};
use rustix::io::Errno;

use super::store;

const LARGEST_FILE: u64 = 16 << 20;

const FOLDER: OFlags = OFlags::DIRECTORY.union(OFlags::CLOEXEC);

/// The root itself is trusted. Paths are relative to it.
#[derive(Clone, Debug)]
pub struct Confined {
    root: PathBuf,
}

impl Confined {
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into() }
    }

    /// None if there is no such file. A link, or anything else but a plain file, is an error.
    pub fn read(&self, path: impl AsRef<Path>) -> Result<Option<Vec<u8>>> {
        let Some(file) = self.open(&path)? else { return Ok(None) };
        let mut bytes = Vec::new();
        file.take(LARGEST_FILE + 1).read_to_end(&mut bytes)?;
        if bytes.len() as u64 > LARGEST_FILE {
            bail!("{} is over {} MB", self.root.join(path).display(), LARGEST_FILE >> 20);
        }
        Ok(Some(bytes))
    }

    /// As [`Self::read`], for a file of any size.
    pub fn open(&self, path: impl AsRef<Path>) -> Result<Option<File>> {
        let (path, shown) = (path.as_ref(), self.root.join(path.as_ref()));
        let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let opened = split(path).and_then(|(parent, name)| {
            openat(self.walk(parent, false)?, name, flags, Mode::empty()).map(File::from)
        });
        match opened {
            Ok(file) if file.metadata()?.is_file() => Ok(Some(file)),
            Err(Errno::NOENT) => Ok(None),
            Ok(_) | Err(Errno::LOOP | Errno::NOTDIR) => {
                bail!("{} is a link or not a plain file", shown.display())
            }
            Err(error) => Err(error).with_context(|| format!("cannot read {}", shown.display())),
        }
    }

    /// The sorted names in a folder. A folder that is missing, or is a link, has none.
    pub fn list(&self, path: impl AsRef<Path>) -> Vec<String> {
        let entries = self.walk(path.as_ref(), false).and_then(Dir::new).into_iter().flatten();
        let mut names: Vec<String> = entries
            .filter_map(|entry| Some(entry.ok()?.file_name().to_str().ok()?.to_owned()))
            .filter(|name| name != "." && name != "..")
            .collect();
        names.sort();
        names
    }

    /// Makes a real folder. A link or file in its way is removed.
    pub fn make_folder(&self, path: impl AsRef<Path>) -> Result<()> {
        let made = self.walk(path.as_ref(), true).map(drop).map_err(io::Error::from);
        store::writing(&self.root.join(path), made)
    }

    /// Replaces whatever has this name in one step, making the folders above it.
    pub fn write(&self, path: impl AsRef<Path>, bytes: &[u8]) -> Result<()> {
        let (path, whole) = (path.as_ref(), self.root.join(path.as_ref()));
        let replace = || -> io::Result<()> {
            let (parent, name) = split(path)?;
            let folder = self.walk(parent, true)?;
            if store::is_real_folder(&whole) {
                std::fs::remove_dir_all(&whole)?;
            }
            let fresh = format!(".agw-{}", uuid::Uuid::new_v4().simple());
            let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
            File::from(openat(&folder, &fresh, flags, Mode::from_raw_mode(0o644))?)
                .write_all(bytes)
                .and_then(|()| Ok(renameat(&folder, &fresh, &folder, name)?))
                .inspect_err(|_| _ = unlinkat(&folder, &fresh, AtFlags::empty()))
        };
        store::writing(&whole, replace())
    }

    /// As [`Self::write`], with this as the time of its last change.
    pub fn write_dated(
        &self,
        path: impl AsRef<Path>,
        bytes: &[u8],
        time: std::time::SystemTime,
    ) -> Result<()> {
        self.write(&path, bytes)?;
        let dated = self.open(&path)?.map_or(Ok(()), |file| file.set_modified(time));
        super::store::writing(&self.root.join(path), dated)
    }

    pub fn write_line(&self, path: &str, line: impl std::fmt::Display) -> Result<()> {
        self.write(path, format!("{line}\n").as_bytes())
    }

    /// Renames a folder from elsewhere on the same disk to `path`, unless a link lies on the way.
    pub fn move_in(&self, folder: &Path, path: &Path) -> Result<()> {
        let moved = split(path)
            .and_then(|(parent, name)| renameat(CWD, folder, self.walk(parent, false)?, name));
        store::writing(&self.root.join(path), moved.map_err(io::Error::from))
    }

    /// Removes a file, link or folder, unless a link lies on the way to it.
    pub fn remove(&self, path: impl AsRef<Path>) -> Result<()> {
        match split(path.as_ref()).and_then(|(parent, _)| self.walk(parent, false)) {
            Ok(_) => store::remove(&self.root.join(path)),
            Err(_) => Ok(()),
        }
    }

    fn walk(&self, path: &Path, create: bool) -> Result<OwnedFd, Errno> {
        let mut folder = rustix::fs::open(&self.root, FOLDER, Mode::empty())?;
        for component in path.components() {
            let Component::Normal(name) = component else { return Err(Errno::INVAL) };
            let step = || openat(&folder, name, FOLDER | OFlags::NOFOLLOW, Mode::empty());
            folder = match step() {
                Err(Errno::NOENT | Errno::LOOP | Errno::NOTDIR) if create => {
                    // Either may fail because another process was first; the open decides.
                    let _ = unlinkat(&folder, name, AtFlags::empty());
                    match mkdirat(&folder, name, Mode::from_raw_mode(0o755)) {
                        Ok(()) | Err(Errno::EXIST) => step()?,
                        Err(error) => return Err(error),
                    }
                }
                opened => opened?,
            };
        }
        Ok(folder)
    }
}

fn split(path: &Path) -> Result<(&Path, &OsStr), Errno> {
    path.parent().zip(path.file_name()).ok_or(Errno::INVAL)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn no_link_is_followed() {
        let (inside, outside) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let key = outside.path().join("key");
        std::fs::write(&key, "secret").unwrap();
        symlink(outside.path(), inside.path().join("out")).unwrap();
        symlink(&key, inside.path().join("key")).unwrap();
        let files = Confined::new(inside.path());

        assert!(files.read("key").is_err() && files.read("out/key").is_err());
        assert!(files.read("../key").is_err() && files.write("../key", b"").is_err());
        assert!(files.list("out").is_empty());
        files.remove("out/key").unwrap();
        files.write("key", b"a").unwrap();
        files.write("out/key", b"b").unwrap();

        assert_eq!(std::fs::read_to_string(&key).unwrap(), "secret");
        assert_eq!(files.read("out/key").unwrap().unwrap(), b"b");
        assert_eq!(files.read("no/such").unwrap(), None);
    }
}
