//! Listing folders: for globs, and for commands that act on a whole tree.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use super::{Change, Last, PathError, View, pattern};

const STEPS_PER_LISTING: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum EntryKind {
    File,
    Folder,
    Link,
    /// The command makes it, so it could be any of them.
    New,
}

#[derive(Debug)]
pub struct Entry {
    /// Relative to the folder that was listed.
    pub path: String,
    pub kind: EntryKind,
}

impl Entry {
    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }
}

/// A loop of links leads to nothing, which is no error for a listing.
pub fn unless_looping<T: Default>(found: Result<T, PathError>) -> Result<T, PathError> {
    match found {
        Err(PathError::TooManyLinks) => Ok(T::default()),
        other => other,
    }
}

impl View {
    /// Empty if the path is no folder.
    pub fn list(&self, folder: &Path) -> Result<Vec<Entry>, PathError> {
        self.consulted.set(true);
        let mut found = BTreeMap::new();
        for end in unless_looping(self.resolve(folder, Last::Follow))? {
            for origin in self.origins(&end.path)? {
                self.budget.spend(STEPS_PER_LISTING)?;
                for entry in fs::read_dir(&origin).into_iter().flatten().flatten() {
                    self.budget.spend(1)?;
                    let kind = match entry.file_type() {
                        Ok(kind) if kind.is_symlink() => EntryKind::Link,
                        Ok(kind) if kind.is_dir() => EntryKind::Folder,
                        _ => EntryKind::File,
                    };
                    let known = found.entry(entry.file_name()).or_insert(kind);
                    if *known != kind {
                        *known = EntryKind::New;
                    }
                }
                for name in self.made_below(&origin).filter_map(|below| below.iter().next()) {
                    self.budget.spend(1)?;
                    if self.is_replaced(&origin.join(name)) || !found.contains_key(name) {
                        found.insert(name.to_owned(), EntryKind::New);
                    }
                }
            }
        }
        let entry = |(name, kind): (std::ffi::OsString, _)| {
            Ok(Entry { path: name.into_string().map_err(|_| PathError::NotUnicode)?, kind })
        };
        found.into_iter().map(entry).collect()
    }

    /// Everything below a folder, without following links. `enters` may keep the walk out of a folder.
    pub fn below(
        &self,
        root: &Path,
        enters: impl Fn(&Entry) -> bool,
    ) -> Result<Vec<Entry>, PathError> {
        let (mut entries, mut folders) = (Vec::new(), vec![String::new()]);
        while let Some(folder) = folders.pop() {
            for mut entry in self.list(&root.join(&folder))? {
                entry.path.insert_str(0, &folder);
                let is_link = || {
                    self.changes_at(&root.join(&entry.path)).any(|c| matches!(c, Change::Link(_)))
                };
                let may_be_folder =
                    entry.kind == EntryKind::Folder || (entry.kind == EntryKind::New && !is_link());
                if may_be_folder && enters(&entry) {
                    folders.push(format!("{}/", entry.path));
                }
                entries.push(entry);
            }
        }
        Ok(entries)
    }

    /// The paths that a shell pattern matches, spelled as the shell would spell them.
    /// With `deep`, `**/` matches any number of folders, as in zsh.
    pub fn glob(&self, folder: &Path, glob: &str, deep: bool) -> Result<Vec<String>, PathError> {
        let mut paths = vec![String::new()];
        let mut segments = glob.split('/').peekable();
        while let Some(segment) = segments.next() {
            let slash = if segments.peek().is_some() { "/" } else { "" };
            let mut longer = Vec::new();
            for path in paths {
                self.budget.spend_on_text(path.len())?;
                if !pattern::has_wildcard(segment) {
                    let path = path + &pattern::unescape(segment) + slash;
                    if !slash.is_empty() || unless_looping(self.may_exist(&folder.join(&path)))? {
                        longer.push(path);
                    }
                } else if deep && !slash.is_empty() && matches!(segment, "**" | "***") {
                    let visible = |entry: &Entry| !entry.name().starts_with('.');
                    let entries = self.below(&folder.join(&path), visible)?;
                    let folders = entries.iter().filter(|e| {
                        visible(e) && matches!(e.kind, EntryKind::Folder | EntryKind::New)
                    });
                    longer.extend(folders.map(|entry| format!("{path}{}/", entry.path)));
                    longer.push(path);
                } else {
                    // Before 5.2, bash lets `.*` match the parent folder too.
                    let entries = self.list(&folder.join(&path))?;
                    let names =
                        entries.iter().filter(|e| slash.is_empty() || e.kind != EntryKind::File);
                    for name in names.map(Entry::name).chain([".."]) {
                        self.budget.spend(segment.len() * name.len() / 1024)?;
                        let hidden = name.starts_with('.')
                            && !segment.trim_start_matches('\\').starts_with('.');
                        if !hidden && pattern::matches(segment, name) {
                            longer.push(format!("{path}{name}{slash}"));
                        }
                    }
                }
            }
            paths = longer;
        }
        paths.sort();
        Ok(paths)
    }
}
