//! Stored state: atomic writes, and JSON that carries its format's version. None of this locks;
//! hold a `Lock` around a read and a write.

use std::fs::{self, DirBuilder, File};
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use super::error::{Hint, problem};

/// A stored file that is not what agw wrote.
#[derive(Debug, thiserror::Error)]
#[error("{} is damaged", .0.display())]
pub struct Corrupt(pub PathBuf);

#[derive(Serialize)]
struct Versioned<'a, T> {
    version: u32,
    #[serde(flatten)]
    value: &'a T,
}

#[derive(Deserialize)]
struct Version {
    version: u64,
}

/// Makes the folder and those above it, readable by the owner only.
pub fn make_folder(folder: &Path) -> Result<()> {
    writing(folder, DirBuilder::new().recursive(true).mode(0o700).create(folder))
}

pub fn make_parent(path: &Path) -> Result<()> {
    make_folder(parent(path))
}

/// Afterwards the file holds either its old bytes or all the new ones. Only the owner can read it.
pub fn write_atomic(path: &Path, bytes: &[u8]) -> Result<()> {
    make_parent(path)?;
    let replace = || -> io::Result<()> {
        let mut file = tempfile::Builder::new().prefix(".agw-").tempfile_in(parent(path))?;
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        sync(parent(path))
    };
    writing(path, replace())
}

pub fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => read.map(Some).with_context(|| format!("cannot read {}", path.display())),
    }
}

/// The paths in a folder. One that cannot be read has none.
pub fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}

/// False for a link to one.
pub fn is_real_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_dir())
}

/// With its links resolved, if it exists.
pub fn real_path(path: &Path) -> PathBuf {
    dunce::canonicalize(path).unwrap_or_else(|_| path.to_owned())
}

pub fn sync(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

pub fn rename(from: &Path, to: &Path) -> Result<()> {
    writing(to, fs::rename(from, to))
}

pub fn append(path: &Path, text: &str) -> Result<()> {
    let file = File::options().create(true).append(true).open(path);
    writing(path, file.and_then(|mut file| file.write_all(text.as_bytes())))
}

/// Removes a file, a link or a whole folder, if it is there. Links are never followed.
pub fn remove(path: &Path) -> Result<()> {
    match path.symlink_metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Ok(found) if found.is_dir() => fs::remove_dir_all(path).or_else(|_| {
            make_writable(path);
            fs::remove_dir_all(path)
        }),
        _ => fs::remove_file(path),
    }
    .with_context(|| format!("cannot remove {}", path.display()))
}

/// Go's module cache, and many a test, leave folders that their owner cannot empty.
fn make_writable(root: &Path) {
    let mut pending = vec![root.to_owned()];
    while let Some(folder) = pending.pop() {
        let _ = fs::set_permissions(&folder, PermissionsExt::from_mode(0o700));
        pending.extend(entries(&folder).filter(|path| is_real_folder(path)));
    }
}

/// Writes a struct with a `version` key added, so `T` has none of its own.
pub fn write_json<T: Serialize>(path: &Path, version: u32, value: &T) -> Result<()> {
    write_atomic(path, &json_line(version, value)?)
}

/// None if there is no file. A version above `newest` is refused, and bad JSON is [`Corrupt`].
pub fn read_json<T: DeserializeOwned>(path: &Path, newest: u32) -> Result<Option<T>> {
    read(path)?.map(|bytes| parse(&bytes, path, newest)).transpose()
}

/// For a file whose loss costs little: a missing or damaged one gives the default.
pub fn read_json_or_default<T: DeserializeOwned + Default>(path: &Path, newest: u32) -> Result<T> {
    match read_json(path, newest) {
        Err(error) if error.is::<Corrupt>() => Ok(T::default()),
        read => Ok(read?.unwrap_or_default()),
    }
}

/// Adds one record to a log of JSON lines, and returns once it is on disk.
pub fn append_json<T: Serialize>(path: &Path, version: u32, value: &T) -> Result<()> {
    make_parent(path)?;
    let mut line = json_line(version, value)?;
    let mut append = || -> io::Result<()> {
        let mut file =
            File::options().create(true).read(true).append(true).mode(0o600).open(path)?;
        let mut last = [b'\n'];
        if let Some(end) = file.metadata()?.len().checked_sub(1) {
            file.read_exact_at(&mut last, end)?;
        }
        // Keeps this record apart from one that a crash cut short.
        if last != [b'\n'] {
            line.insert(0, b'\n');
        }
        file.write_all(&line)?;
        file.sync_data()
    };
    writing(path, append())
}

/// Every record of such a log. One that was cut short never counted as written, and is left out.
pub fn read_json_lines<T: DeserializeOwned>(path: &Path, newest: u32) -> Result<Vec<T>> {
    let mut records = Vec::new();
    each_json_line(path, 0..u64::MAX, newest, |record| records.push(record))?;
    Ok(records)
}

/// As [`read_json_lines`] for a part of the file, one record at a time. Returns where to go on:
/// a last line that is not whole may still be being written.
pub fn each_json_line<T: DeserializeOwned>(
    path: &Path,
    bytes: Range<u64>,
    newest: u32,
    mut on_record: impl FnMut(T),
) -> Result<u64> {
    let cannot_read = || format!("cannot read {}", path.display());
    let mut file = match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(bytes.start),
        opened => opened.with_context(cannot_read)?,
    };
    file.seek(SeekFrom::Start(bytes.start)).with_context(cannot_read)?;
    let mut lines = BufReader::new(file.take(bytes.end - bytes.start));
    let (mut line, mut position) = (Vec::new(), bytes.start);
    while lines.read_until(b'\n', &mut line).with_context(cannot_read)? > 0 {
        match parse(&line, path, newest) {
            Ok(record) => on_record(record),
            Err(error) if serde_json::from_slice::<IgnoredAny>(&line).is_ok() => return Err(error),
            Err(_) if !line.ends_with(b"\n") => break,
            Err(_) => {}
        }
        position += line.len() as u64;
        line.clear();
    }
    Ok(position)
}

pub fn json_line<T: Serialize>(version: u32, value: &T) -> Result<Vec<u8>> {
    let mut line = serde_json::to_vec(&Versioned { version, value })?;
    line.push(b'\n');
    Ok(line)
}

/// `path` is only for messages.
pub fn parse<T: DeserializeOwned>(bytes: &[u8], path: &Path, newest: u32) -> Result<T> {
    let Version { version } =
        serde_json::from_slice(bytes).with_context(|| Corrupt(path.to_owned()))?;
    if version > newest.into() {
        let cause = format!(
            "{} has version {version}; this agw reads up to version {newest}",
            path.display()
        );
        return Err(problem(cause, "upgrade agw"));
    }
    serde_json::from_slice(bytes).with_context(|| Corrupt(path.to_owned()))
}

fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Names the file in a failed write, with the remedy if the disk is full.
pub fn writing<T>(path: &Path, result: io::Result<T>) -> Result<T> {
    let is_full = result.as_ref().is_err_and(is_disk_full);
    let result = result.with_context(|| format!("cannot write {}", path.display()));
    if is_full { result.hint("free some disk space, then run the command again") } else { result }
}

pub fn is_disk_full(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Note {
        n: u8,
    }

    #[test]
    fn a_file_is_missing_whole_newer_or_damaged() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("new/note.json");
        assert_eq!(read_json::<Note>(&path, 1).unwrap(), None);
        write_json(&path, 2, &Note { n: 7 }).unwrap();
        assert_eq!(read_json(&path, 2).unwrap(), Some(Note { n: 7 }));
        let newer = read_json::<Note>(&path, 1).unwrap_err();
        assert!(newer.to_string().contains("has version 2") && !newer.is::<Corrupt>());
        write_atomic(&path, b"{\"version\":1,").unwrap();
        assert!(read_json::<Note>(&path, 1).unwrap_err().is::<Corrupt>());
    }

    #[test]
    fn a_read_only_folder_is_removed() {
        let folder = tempfile::tempdir().unwrap();
        let cache = folder.path().join("cache");
        write_atomic(&cache.join("module/file"), b"").unwrap();
        fs::set_permissions(cache.join("module"), PermissionsExt::from_mode(0o500)).unwrap();
        remove(&cache).unwrap();
        assert!(!cache.exists());
    }

    #[test]
    fn a_record_that_was_cut_short_damages_no_other() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("log");
        write_atomic(&path, b"{\"version\":1,\"n\":1}\n{\"version\":1,\"n").unwrap();
        append_json(&path, 1, &Note { n: 3 }).unwrap();
        assert_eq!(read_json_lines::<Note>(&path, 1).unwrap(), [Note { n: 1 }, Note { n: 3 }]);
    }
}
