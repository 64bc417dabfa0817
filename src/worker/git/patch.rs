//! Diffs between trees, file by file, in bounded memory.

use std::collections::BTreeMap;

use anyhow::Result;

use super::Repo;
use crate::common::lines::{Lines, Piece};
use crate::common::{Process, text};

/// Whatever the owner configured, the output is a plain patch and no program is run for it.
pub const PLAIN: [&str; 6] = [
    "--no-color",
    "--no-ext-diff",
    "--no-textconv",
    "--src-prefix=a/",
    "--dst-prefix=b/",
    "--submodule=short",
];

/// In bytes. git takes a larger file for binary, since a diff of it needs many times its size.
pub const LARGEST_TEXT: u64 = 4 << 20;
/// One file's share, so that a generated file does not crowd out the others.
const FILE_LIMIT: Size = Size { lines: 20_000, bytes: 2 << 20 };
const PATCH_LIMIT: Size = Size { lines: 100_000, bytes: 8 << 20 };

#[derive(Clone, Copy, PartialEq)]
pub enum Show {
    /// Not the lines of files that the clone's `.gitattributes` marks `-diff`, such as bundles.
    AsTheCloneDoes,
    AllText,
}

/// Each changed file's part of a patch, by its path. Every file is named, and says how many of
/// its lines were left out.
#[derive(Clone, Debug, Default)]
pub struct Patch(BTreeMap<String, Part>);

#[derive(Clone, Debug, Default)]
struct Part {
    text: String,
    lines_kept: usize,
    lines_left_out: usize,
    lines_changed: usize,
    is_in_hunks: bool,
}

#[derive(Clone, Copy, Default)]
struct Size {
    lines: usize,
    bytes: usize,
}

#[derive(Default)]
struct Reader {
    patch: Patch,
    path: String,
    kept: Size,
}

pub fn git(repo: &Repo) -> Process {
    let largest = format!("core.bigFileThreshold={LARGEST_TEXT}");
    repo.git().args(["-c", "core.quotePath=false", "-c", &largest])
}

impl Patch {
    /// It runs in the clone, so a request's `.gitattributes` cannot pass code off as binary.
    pub fn between(repo: &Repo, old: &str, new: &str, show: Show) -> Result<Self> {
        let mut diff = git(repo);
        // git reads attributes from the work tree, and else from the index.
        let nowhere = (show == Show::AllText).then(tempfile::tempdir).transpose()?;
        if let Some(nowhere) = nowhere.as_ref().map(tempfile::TempDir::path) {
            diff = diff.env("GIT_DIR", &repo.common).env("GIT_WORK_TREE", nowhere);
            diff = diff.env("GIT_INDEX_FILE", nowhere.join("index")).arg("-C").arg(nowhere);
        }
        let diff = diff.args(["diff", "--find-renames", "--ignore-submodules=none"]).args(PLAIN);
        let mut reader = Reader::default();
        diff.args([old, new, "--"]).lines(|piece| reader.take(piece))?;
        Ok(reader.patch)
    }

    pub fn parse(text: &str) -> Self {
        let (mut reader, mut lines) = (Reader::default(), Lines::default());
        lines.push(text.as_bytes(), |piece| reader.take(piece));
        lines.finish(|piece| reader.take(piece));
        reader.patch
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// Drops the other files. False, and nothing is dropped, if it does not have this one.
    pub fn narrow_to(&mut self, path: &str) -> bool {
        let has_it = self.0.contains_key(path);
        self.0.retain(|other, _| !has_it || other == path);
        has_it
    }

    pub fn of_files(&self, paths: &[&str]) -> Self {
        Self(
            paths
                .iter()
                .filter_map(|path| Some((path.to_string(), self.0.get(*path)?.clone())))
                .collect(),
        )
    }

    pub fn cut_paths(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter(|(_, part)| part.lines_left_out > 0).map(|(path, _)| path.as_str())
    }

    pub fn text(&self) -> String {
        let mut whole = String::new();
        for (path, part) in &self.0 {
            whole += &part.text;
            if part.lines_left_out > 0 {
                let lines = text::count(part.lines_left_out, "more line");
                whole += &format!("Not shown: {lines} of {path}. Read them with git.\n");
            }
        }
        whole
    }

    /// Lines added plus lines removed.
    pub fn lines_changed(&self, path: &str) -> usize {
        self.0.get(path).map_or(0, |part| part.lines_changed)
    }
}

impl Reader {
    fn take(&mut self, Piece { bytes, starts_line, ends_line }: Piece) {
        if !starts_line {
            return;
        }
        let header = bytes.strip_prefix(b"diff --git ");
        if let Some(names) = header.map(String::from_utf8_lossy) {
            let (_, path) =
                names.rsplit_once(" b/").or(names.rsplit_once(" \"b/")).unwrap_or_default();
            self.path = path.trim_end_matches('"').to_owned();
        }
        let part = self.patch.0.entry(self.path.clone()).or_default();
        // A change of a file's type comes as two diffs of one path.
        part.is_in_hunks &= header.is_none();
        part.is_in_hunks |= bytes.starts_with(b"@@");
        part.lines_changed +=
            usize::from(part.is_in_hunks && matches!(bytes.first(), Some(b'+' | b'-')));
        let has_room = part.lines_kept < FILE_LIMIT.lines
            && part.text.len() < FILE_LIMIT.bytes
            && self.kept.lines < PATCH_LIMIT.lines
            && self.kept.bytes < PATCH_LIMIT.bytes;
        if has_room {
            part.text += &String::from_utf8_lossy(bytes);
            if !ends_line {
                part.text += "… (the rest of this line is not shown)";
            } else if bytes.starts_with(b"Binary files ") {
                part.text += &format!(" (a file over {} MB counts as binary)", LARGEST_TEXT >> 20);
            }
            part.text.push('\n');
            part.lines_kept += 1;
            self.kept = Size { lines: self.kept.lines + 1, bytes: self.kept.bytes + bytes.len() };
        }
        part.lines_left_out += usize::from(!has_room || !ends_line);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_huge_file_is_cut_and_hides_no_other() {
        let part = |path: &str, lines: &str| format!("diff --git a/{path} b/{path}\n@@\n{lines}");
        let patch = Patch::parse(&(part("a", &"+x\n".repeat(500_000)) + &part("b", "+small\n")));
        assert_eq!((patch.lines_changed("a"), patch.cut_paths().collect()), (500_000, vec!["a"]));
        let end = "+x\nNot shown: 480002 more lines of a. Read them with git.\n";
        assert!(patch.text().ends_with(&(end.to_owned() + &part("b", "+small\n"))));
    }
}
