//! Which of a task folder's files exist nowhere else.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use walkdir::WalkDir;

use super::rebuilt::{self, Rebuilt};
use crate::worker::task::{SCRATCH, SHARED, Task};

/// In bytes. A larger file in a folder of build output is taken for a part of it.
const LARGEST_NOTE: u64 = 256 << 10;

/// Paths are relative to the task's folder.
#[derive(Debug, Default)]
pub struct Survey {
    /// Files and links.
    pub kept: BTreeSet<PathBuf>,
    pub deleted: Vec<PathBuf>,
    /// Ignored files and folders that a build makes again.
    pub left_out: Vec<PathBuf>,
    /// The size of the other ignored files, which are kept.
    pub ignored_bytes: u64,
}

impl Survey {
    /// Where git can no longer tell, every file counts.
    pub fn of_everything(folder: &Path) -> Result<Self> {
        let mut kept = files_at(folder, Path::new("")).collect::<Result<BTreeSet<_>>>()?;
        kept.remove(Path::new(".git"));
        Ok(Self { kept, ..Self::default() })
    }

    pub fn of_changes(task: &Task) -> Result<Self> {
        let (mut survey, folder) = (Self::default(), &task.folder);
        let mut wanted = BTreeSet::from([PathBuf::from(SCRATCH)]);
        let status = ["status", "--porcelain", "-z", "--no-renames", "--untracked-files=all"];
        let status =
            task.git()?.args(status).args(["--ignored=matching", "--ignore-submodules=all"]);
        for (code, path) in entries(&status.bytes()?, |_| Some(3)) {
            if path == Path::new(SHARED) && folder.join(path).is_symlink() {
                continue;
            } else if code.starts_with(b"!!") && !path.starts_with(SCRATCH) {
                survey.add_ignored(folder, path)?;
            } else {
                survey.deleted.extend(code.contains(&b'D').then(|| path.to_owned()));
                wanted.insert(path.to_owned());
            }
        }
        // `status` is silent on files that git was told not to look at, and on submodules.
        let index = task.git()?.args(["ls-files", "-z", "-v", "--stage"]).bytes()?;
        let after_tab =
            |entry: &[u8]| entry.iter().position(|byte| *byte == b'\t').map(|at| at + 1);
        let is_unwatched = |code: &[u8]| !code.starts_with(b"H ") || code.starts_with(b"H 160000");
        let unwatched = entries(&index, after_tab).filter(|(code, _)| is_unwatched(code));
        wanted.extend(unwatched.map(|(_, path)| path.to_owned()));

        let is_reached_directly = |path: &&PathBuf| {
            path.ancestors().skip(1).all(|above| !folder.join(above).is_symlink())
        };
        for path in wanted.iter().filter(is_reached_directly) {
            survey.kept.extend(files_at(folder, path).collect::<Result<Vec<_>>>()?);
        }
        Ok(survey)
    }

    fn add_ignored(&mut self, root: &Path, named: &Path) -> Result<()> {
        // Each path, with the verdict on the folder above it.
        let mut unread = vec![(named.to_owned(), Rebuilt::No)];
        while let Some((path, within)) = unread.pop() {
            let whole = root.join(&path);
            let cannot_read = || format!("cannot read {}", whole.display());
            let found = whole.symlink_metadata().with_context(cannot_read)?;
            let is_output = within != Rebuilt::No;
            match rebuilt::judge(&whole, found.is_dir(), is_output || path == named) {
                _ if within == Rebuilt::Mostly && found.is_dir() => {}
                _ if is_output && found.is_file() && found.len() > LARGEST_NOTE => {}
                Rebuilt::Wholly if is_output => {}
                Rebuilt::Wholly => self.left_out.push(path),
                kind if found.is_dir() => {
                    let kind = if kind == Rebuilt::No { within } else { kind };
                    for entry in whole.read_dir().with_context(cannot_read)? {
                        unread.push((path.join(entry?.file_name()), kind));
                    }
                    self.left_out.extend((!is_output && kind != Rebuilt::No).then_some(path));
                }
                _ if found.is_file() || found.is_symlink() => {
                    self.ignored_bytes += found.len();
                    self.kept.insert(path);
                }
                // A socket or a pipe holds nothing.
                _ => {}
            }
        }
        Ok(())
    }
}

/// Each NUL-ended entry, cut where its path begins.
fn entries(
    listing: &[u8],
    path_start: impl Fn(&[u8]) -> Option<usize>,
) -> impl Iterator<Item = (&[u8], &Path)> {
    listing.split(|byte| *byte == 0).filter_map(move |entry| {
        let (code, path) = entry.split_at_checked(path_start(entry)?)?;
        Some((code, Path::new(OsStr::from_bytes(path.strip_suffix(b"/").unwrap_or(path)))))
    })
}

/// The files and links at or below `path`. No link is followed.
pub fn files_at<'a>(
    root: &'a Path,
    path: &Path,
) -> impl Iterator<Item = Result<PathBuf>> + use<'a> {
    let walk = WalkDir::new(root.join(path)).follow_root_links(false);
    walk.into_iter().filter_map(move |entry| match entry {
        // A socket or a pipe holds nothing.
        Ok(entry) if !entry.file_type().is_file() && !entry.path_is_symlink() => None,
        Ok(entry) => Some(entry.path().strip_prefix(root).map(Path::to_owned).map_err(Into::into)),
        Err(error) => {
            let context = format!("cannot read {}", error.path().unwrap_or(root).display());
            let error = error.into_io_error()?;
            let is_deleted = matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory);
            (!is_deleted).then(|| Err(error).context(context))
        }
    })
}
