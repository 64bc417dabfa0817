//! The file system as a command will find it: what is there now, and what the command itself
//! makes, moves and removes. Order is ignored, so a link counts wherever in the command it is made.

pub mod pattern;
mod tree;

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Component, Path, PathBuf};

use super::limits::{self, Budget, Exhausted};
pub use tree::{Entry, EntryKind, unless_looping};

/// macOS shows the data volume's folders both here and under `/`.
const DATA_VOLUME: &str = "/System/Volumes/Data";
const STREAMS: [&str; 8] = [
    "/dev/null",
    "/dev/stdin",
    "/dev/stdout",
    "/dev/stderr",
    "/dev/fd/0",
    "/dev/fd/1",
    "/dev/fd/2",
    PIPE,
];
/// What `<(...)` stands for.
pub const PIPE: &str = "/dev/fd/63";

#[derive(Debug, thiserror::Error)]
pub enum PathError {
    #[error("a path leads through a loop of links")]
    TooManyLinks,
    #[error("a path is too long")]
    TooLong,
    /// It names another file in each process, as `/proc/self/cwd` does.
    #[error("a path names a device or a process's own files")]
    PerProcess,
    #[error("a folder holds a name that is not plain text")]
    NotUnicode,
    #[error(transparent)]
    TooMuchWork(#[from] Exhausted),
}

/// Where a path leads. Only [`View::resolve`] makes one.
#[derive(Debug)]
pub struct Resolved {
    path: PathBuf,
    links: Vec<PathBuf>,
}

impl Resolved {
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn links(&self) -> &[PathBuf] {
        &self.links
    }
}

/// What to do with a link at the end of a path.
#[derive(Clone, Copy, PartialEq)]
pub enum Last {
    Follow,
    Keep,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    Created,
    Folder,
    Removed,
    Link(PathBuf),
    /// It becomes what this other path is, with the links inside it.
    CopyOf(PathBuf),
}

#[derive(Default)]
pub struct View {
    /// By case-folded path, since on macOS `A` finds a link made as `a`.
    changes: BTreeMap<String, BTreeSet<Change>>,
    /// The same paths as spelled, for globs to match.
    names: BTreeSet<PathBuf>,
    /// Whether anything is linked, moved or removed; most commands only create.
    rearranged: bool,
    has_copies: bool,
    /// Whether a result so far depends on which files exist.
    consulted: Cell<bool>,
    missing: RefCell<Vec<PathBuf>>,
    /// Caches link targets, since most paths share their first folders.
    targets: RefCell<BTreeMap<OsString, Option<PathBuf>>>,
    /// A folder whose path has no links, so that a walk below it can start there.
    real_folder: Option<PathBuf>,
    pub budget: Budget,
}

#[derive(Clone)]
struct Walk {
    at: PathBuf,
    /// The remaining names, in reverse order.
    ahead: Vec<OsString>,
    links: Vec<PathBuf>,
}

impl Walk {
    fn enqueue(&mut self, path: &Path) {
        if path.is_absolute() {
            self.at = "/".into();
        }
        let names =
            path.components().filter(|c| matches!(c, Component::Normal(_) | Component::ParentDir));
        self.ahead.extend(names.rev().map(|name| name.as_os_str().to_owned()));
    }
}

pub fn is_stream(path: &Path) -> bool {
    STREAMS.iter().any(|stream| path.as_os_str() == *stream)
}

/// A path as a case-insensitive volume compares it.
pub fn folded(path: &Path) -> String {
    if let Some(text) = path.to_str().filter(|text| text.is_ascii()) {
        return text.to_ascii_lowercase();
    }
    let text = path.to_string_lossy();
    let ignored = |c| matches!(c, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}');
    text.replace(ignored, "").to_uppercase().to_lowercase()
}

fn is_per_process(folder: &Path, name: &OsStr) -> bool {
    let name = name.as_encoded_bytes();
    match folder.as_os_str().as_encoded_bytes() {
        b"/proc" => name.ends_with(b"self") || name.iter().all(u8::is_ascii_digit),
        b"/dev" => matches!(name, b"fd" | b"tcp" | b"udp" | b"stdin" | b"stdout" | b"stderr"),
        b"/" => matches!(name, b".vol" | b".nofollow" | b".resolve"),
        _ => false,
    }
}

impl View {
    /// `real_folder` must have no links in its path.
    pub fn around(real_folder: &Path) -> Self {
        let is_plain = !["/proc", "/dev", DATA_VOLUME].iter().any(|it| real_folder.starts_with(it));
        Self { real_folder: is_plain.then(|| real_folder.to_owned()), ..Self::default() }
    }

    /// Walks an absolute path name by name, as the kernel does. It has several results when the
    /// command changes a link on the way.
    pub fn resolve(&self, path: &Path, last: Last) -> Result<Vec<Resolved>, PathError> {
        let bytes = path.as_os_str().as_encoded_bytes();
        if bytes.len() > limits::PATH_BYTES {
            return Err(PathError::TooLong);
        }
        let keeps_last = last == Last::Keep && !bytes.ends_with(b"/") && !bytes.ends_with(b"/.");
        let mut first = Walk { at: "/".into(), ahead: Vec::new(), links: Vec::new() };
        let start = self.real_folder.as_ref().filter(|_| !self.rearranged);
        match start.and_then(|start| Some((start, path.strip_prefix(start).ok()?))) {
            Some((start, below)) => {
                self.budget.spend_on_text(bytes.len())?;
                first.at.clone_from(start);
                first.enqueue(below);
            }
            None => first.enqueue(path),
        }
        let (mut walks, mut ends) = (vec![first], Vec::new());
        while let Some(mut walk) = walks.pop() {
            let Some(name) = walk.ahead.pop() else {
                ends.push(Resolved { path: walk.at, links: walk.links });
                continue;
            };
            if name == ".." {
                walk.at.pop();
            } else if is_per_process(&walk.at, &name) {
                return Err(PathError::PerProcess);
            } else {
                walk.at.push(name);
                if walk.at.as_os_str().eq_ignore_ascii_case(DATA_VOLUME) {
                    walk.at = "/".into();
                } else if !(keeps_last && walk.ahead.is_empty()) {
                    self.step(walk, &mut walks)?;
                    continue;
                }
            }
            walks.push(walk);
        }
        Ok(ends)
    }

    /// Continues a walk once for each thing that its current name may be.
    fn step(&self, walk: Walk, walks: &mut Vec<Walk>) -> Result<(), PathError> {
        if !self.rearranged && self.link_target(&walk.at).is_none() {
            self.budget.spend_on_text(walk.at.as_os_str().len())?;
            walks.push(walk);
            return Ok(());
        }
        let mut targets = BTreeSet::new();
        for origin in self.origins(&walk.at)? {
            self.budget.spend_on_text(origin.as_os_str().len())?;
            let target = self.link_target(&origin);
            let is_link = target.is_some();
            targets.insert(target);
            if self.rearranged {
                if is_link && self.is_removed(&origin) {
                    targets.insert(None);
                }
                for change in self.changes_at(&origin) {
                    if let Change::Link(target) = change {
                        targets.insert(Some(target.clone()));
                    }
                }
            }
        }
        for target in targets.iter().flatten() {
            if walk.links.len() >= limits::LINKS {
                return Err(PathError::TooManyLinks);
            }
            self.budget.spend(walk.ahead.len())?;
            let mut onward = walk.clone();
            onward.links.push(walk.at.clone());
            onward.at.pop();
            onward.enqueue(target);
            walks.push(onward);
        }
        if targets.contains(&None) {
            walks.push(walk);
        }
        Ok(())
    }

    fn link_target(&self, path: &Path) -> Option<PathBuf> {
        let known = self.targets.borrow().get(path.as_os_str()).cloned();
        known.unwrap_or_else(|| {
            let target = fs::read_link(path).ok();
            self.targets.borrow_mut().insert(path.into(), target.clone());
            target
        })
    }

    /// A resolved path, and each path whose content the command moves or copies there.
    fn origins(&self, path: &Path) -> Result<Vec<PathBuf>, PathError> {
        let mut origins = vec![path.to_owned()];
        let mut next = 0;
        while self.has_copies
            && let Some(current) = origins.get(next).cloned()
        {
            next += 1;
            for above in current.ancestors() {
                self.budget.spend_on_text(above.as_os_str().len())?;
                for change in self.changes_at(above) {
                    // Copying a folder into itself makes endless origins.
                    if origins.len() > limits::EXPANSIONS {
                        return Err(Exhausted.into());
                    }
                    self.budget.spend(origins.len())?;
                    if let (Change::CopyOf(source), Ok(below)) =
                        (change, current.strip_prefix(above))
                    {
                        let origin: PathBuf =
                            source.components().chain(below.components()).collect();
                        if !origins.contains(&origin) {
                            origins.push(origin);
                        }
                    }
                }
            }
        }
        Ok(origins)
    }

    fn changes_at(&self, path: &Path) -> impl Iterator<Item = &Change> {
        self.changes.get(&folded(path)).into_iter().flatten()
    }

    fn is_removed(&self, path: &Path) -> bool {
        path.ancestors()
            .any(|above| self.changes_at(above).any(|change| *change == Change::Removed))
    }

    /// Records the command's changes, and says whether any is new.
    pub fn record(&mut self, changes: &[(PathBuf, Change)]) -> Result<bool, PathError> {
        let mut is_new = false;
        for (path, change) in changes {
            let changes = match change {
                Change::CopyOf(source) => {
                    let ends = self.resolve(source, Last::Keep)?;
                    ends.into_iter().map(|end| Change::CopyOf(end.path)).collect()
                }
                other => vec![other.clone()],
            };
            for place in self.resolve(path, Last::Keep)? {
                if *change != Change::Removed {
                    is_new |= self.names.insert(place.path.clone());
                }
                let known = self.changes.entry(folded(&place.path)).or_default();
                for change in &changes {
                    self.rearranged |= !matches!(change, Change::Created | Change::Folder);
                    self.has_copies |= matches!(change, Change::CopyOf(_));
                    is_new |= known.insert(change.clone());
                }
            }
        }
        Ok(is_new)
    }

    /// Whether the recorded changes could alter an earlier result.
    pub fn is_outdated(&self) -> bool {
        let is_made = |path: &PathBuf| self.made_below(path).next().is_some();
        self.rearranged || self.consulted.get() || self.missing.borrow().iter().any(is_made)
    }

    pub fn stays_folder(&self, path: &Path) -> bool {
        let ends = self.resolve(path, Last::Follow).unwrap_or_default();
        matches!(ends.as_slice(), [only] if only.path.is_dir() && !self.is_removed(&only.path))
    }

    pub fn may_become_folder(&self, path: &Path) -> Result<bool, PathError> {
        self.consulted.set(true);
        let is_made = |origin: &PathBuf| {
            self.changes_at(origin).any(|change| *change == Change::Folder)
                || self.made_below(origin).any(|below| !below.as_os_str().is_empty())
                || (origin != path && origin.is_dir())
        };
        Ok(self.origins(path)?.iter().any(is_made))
    }

    /// True if nothing is there now, and the command puts nothing else there.
    pub fn becomes_only(&self, path: &Path, change: &Change) -> Result<bool, PathError> {
        let ends = self.resolve(path, Last::Keep)?;
        let [end] = ends.as_slice() else { return Ok(false) };
        Ok(end.path.symlink_metadata().is_err()
            && self.origins(&end.path)?.len() == 1
            && self.changes_at(&end.path).all(|known| known == change || *known == Change::Created)
            && self.made_below(&end.path).all(|below| below.as_os_str().is_empty()))
    }

    pub fn may_become_link(&self, path: &Path) -> bool {
        self.consulted.set(true);
        path.ancestors().any(|above| self.is_replaced(above))
    }

    fn is_replaced(&self, path: &Path) -> bool {
        self.changes_at(path).any(|change| matches!(change, Change::Link(_) | Change::CopyOf(_)))
    }

    /// True if something is there now, or may be while the command runs.
    pub fn may_exist(&self, path: &Path) -> Result<bool, PathError> {
        for end in self.resolve(path, Last::Keep)? {
            for origin in self.origins(&end.path)? {
                if origin.symlink_metadata().is_ok() || self.made_below(&origin).next().is_some() {
                    return Ok(true);
                }
                self.missing.borrow_mut().push(origin);
            }
        }
        Ok(false)
    }

    /// The paths at or below `folder` that the command makes, relative to it.
    fn made_below<'a>(&'a self, folder: &'a Path) -> impl Iterator<Item = &'a Path> {
        self.names.range(folder.to_owned()..).map_while(move |path| path.strip_prefix(folder).ok())
    }
}
