//! One file at two commits, line by line, as git and therefore the forges pair its lines.

use serde::{Deserialize, Serialize};
use std::fmt;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use anyhow::Result;
use lru::LruCache;

use super::CommitId;
use crate::common::Process;

/// The unchanged lines that a forge shows around a change.
const CONTEXT: usize = 3;
/// git's own default, in percent.
pub const RENAME_SIMILARITY: u8 = 50;
const LISTINGS_KEPT: NonZeroUsize = NonZeroUsize::new(16).unwrap();
const WHOLE_FILE: &str = "-U999999999";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row {
    /// None for an added line.
    pub old: Option<u32>,
    /// None for a removed line.
    pub new: Option<u32>,
    pub text: String,
}

impl Row {
    pub fn on(&self, side: Side) -> Option<u32> {
        if side == Side::Old { self.old } else { self.new }
    }

    pub fn is_changed(&self) -> bool {
        self.old.is_none() || self.new.is_none()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileDiff {
    pub old_path: String,
    pub new_path: String,
    pub is_touched: bool,
    /// Every line of both versions. Empty for a binary file.
    pub rows: Vec<Row>,
}

/// Two commits, by their ids.
#[derive(Clone, PartialEq, Eq, Hash)]
struct TreeDiff {
    clone: PathBuf,
    old: String,
    new: String,
    similarity: u8,
}

impl TreeDiff {
    fn git(&self) -> Process {
        let git = Process::git(&self.clone).env("GIT_LITERAL_PATHSPECS", "1");
        let renames = format!("-M{}%", self.similarity);
        git.env_remove("GIT_DIFF_OPTS").args(["diff-tree", "-r", &renames, &self.old, &self.new])
    }

    /// As `--name-status -z` prints it. The search for renames reads the whole change, and every
    /// draft and thread of a request needs the same result, so the latest few are kept.
    fn listing(&self) -> Result<Arc<str>> {
        static KEPT: LazyLock<Mutex<LruCache<TreeDiff, Arc<str>>>> =
            LazyLock::new(|| Mutex::new(LruCache::new(LISTINGS_KEPT)));
        let kept = || KEPT.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(listing) = kept().get(self) {
            return Ok(listing.clone());
        }
        let listing = Arc::<str>::from(self.git().args(["--name-status", "-z"]).text()?);
        kept().put(self.clone(), listing.clone());
        Ok(listing)
    }
}

impl FileDiff {
    /// `path` is the file's name on `side`; a renamed file is found by its other name too.
    /// None if neither commit has the file.
    pub fn read(clone: &Path, commits: [&str; 2], path: &str, side: Side) -> Result<Option<Self>> {
        Self::read_with(clone, commits, path, side, RENAME_SIMILARITY)
    }

    /// Two files that are `similarity` percent alike count as one that was renamed.
    pub fn read_with(
        clone: &Path,
        [old, new]: [&str; 2],
        path: &str,
        side: Side,
        similarity: u8,
    ) -> Result<Option<Self>> {
        let trees = TreeDiff { clone: clone.into(), old: old.into(), new: new.into(), similarity };
        let listing = trees.listing()?;
        let files = changed_files(&listing);
        let by_old = files.iter().find(|(old, _)| *old == path);
        let by_new = files.iter().find(|(_, new)| *new == path);
        let touched = if side == Side::Old { by_old.or(by_new) } else { by_new.or(by_old) };
        let (old_path, new_path) = touched.copied().unwrap_or((path, path));
        let mut rows = match touched {
            Some(_) => {
                rows_of(&trees.git().args(["-p", WHOLE_FILE, "--", old_path, new_path]).text()?)
            }
            None => Vec::new(),
        };
        if rows.is_empty() {
            let blob = Process::git(clone).args(["cat-file", "blob", &format!("{new}:{new_path}")]);
            let read = blob.output()?;
            if !read.status.success() && touched.is_none() {
                return Ok(None);
            }
            let row =
                |(text, n): (&str, u32)| Row { old: Some(n), new: Some(n), text: text.into() };
            if !read.stdout.contains(&0) {
                rows = String::from_utf8_lossy(&read.stdout).lines().zip(1..).map(row).collect();
            }
        }
        let (old_path, new_path) = (old_path.to_owned(), new_path.to_owned());
        Ok(Some(Self { old_path, new_path, is_touched: touched.is_some(), rows }))
    }

    pub fn find(&self, side: Side, line: u32) -> Option<usize> {
        self.rows.iter().position(|row| row.on(side) == Some(line))
    }

    /// Whether a forge shows this row without being asked for more context.
    pub fn is_in_hunk(&self, at: usize) -> bool {
        let near = at.saturating_sub(CONTEXT)..self.rows.len().min(at + CONTEXT + 1);
        self.rows[near].iter().any(Row::is_changed)
    }

    /// Where the old lines `first..=last` are now, if none changed and nothing came between.
    pub fn follow(&self, first: u32, last: u32) -> Option<(u32, u32)> {
        let rows = &self.rows[self.find(Side::Old, first)?..=self.find(Side::Old, last)?];
        (!rows.iter().any(Row::is_changed)).then_some((rows.first()?.new?, rows.last()?.new?))
    }
}

/// The old and new name of each file in `--name-status -z`.
fn changed_files(listing: &str) -> Vec<(&str, &str)> {
    let mut words = listing.split('\0');
    std::iter::from_fn(|| {
        let (status, old) = (words.next()?, words.next()?);
        Some((old, if status.starts_with('R') { words.next()? } else { old }))
    })
    .collect()
}

/// The rows of a patch whose one hunk is the whole file.
fn rows_of(patch: &str) -> Vec<Row> {
    let (mut old, mut new) = (1.., 1..);
    (patch.lines().skip_while(|line| !line.starts_with("@@")).skip(1))
        .take_while(|line| !line.starts_with("diff "))
        .filter(|line| !line.starts_with('\\'))
        .map(|line| Row {
            old: if line.starts_with('+') { None } else { old.next() },
            new: if line.starts_with('-') { None } else { new.next() },
            text: line.get(1..).unwrap_or_default().into(),
        })
        .collect()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Side {
    Old,
    New,
}

/// Lines of one file, on one side of a diff.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    pub path: String,
    pub side: Side,
    pub first: u32,
    pub last: u32,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.path, self.first)?;
        if self.last != self.first {
            write!(f, "-{}", self.last)?;
        }
        f.write_str(if self.side == Side::Old { " (old side)" } else { "" })
    }
}

#[derive(Clone, Debug)]
pub struct Position {
    pub place: Place,
    pub head: CommitId,
    pub diff: FileDiff,
    pub first: usize,
    pub last: usize,
}

impl Position {
    /// Forges number an unchanged line by the new side.
    pub fn line(&self, row: usize) -> (Side, u32) {
        let row = &self.diff.rows[row];
        row.new.map_or((Side::Old, row.old.unwrap_or_default()), |line| (Side::New, line))
    }
}
