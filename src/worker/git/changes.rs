//! Every file that differs between two trees, with the numbered lines of its hunks.

use anyhow::Result;

use super::diff::Row;
use super::{Repo, patch};
use crate::common::lines::Piece;

/// A file that does not fit in these is cut, and can be read by itself as a `FileDiff`.
const MOST_ROWS: usize = 300_000;
const MOST_BYTES: usize = 32 << 20;

#[derive(Clone, Debug, Default)]
pub struct ChangedFile {
    pub old_path: String,
    pub new_path: String,
    pub added: usize,
    pub removed: usize,
    pub is_binary: bool,
    /// git's lines about the file itself, such as `new mode 100755`.
    pub modes: Vec<String>,
    pub rows: Vec<Row>,
    pub is_cut: bool,
}

#[derive(Default)]
struct Reader {
    files: Vec<ChangedFile>,
    /// How many files have begun, and the first line of the last.
    begun: usize,
    header: Vec<u8>,
    /// The numbers of the next old and new line, within a hunk.
    next: Option<(u32, u32)>,
    rows: usize,
    bytes: usize,
}

pub fn between(repo: &Repo, [old, new]: [&str; 2]) -> Result<Vec<ChangedFile>> {
    let diff =
        || patch::git(repo).env_remove("GIT_DIFF_OPTS").args(["diff-tree", "-r", "-M", old, new]);
    // Only this listing spells each path as it is. The patch has the files in the same order.
    let files = listed(&diff().args(["--numstat", "-z"]).text()?);
    let mut reader = Reader { files, ..Reader::default() };
    diff().arg("-p").lines(|piece| reader.take(piece))?;
    Ok(reader.files)
}

fn listed(numstat: &str) -> Vec<ChangedFile> {
    let mut words = numstat.split('\0');
    let next = || {
        let mut parts = words.next()?.splitn(3, '\t');
        let (added, removed, path) = (parts.next()?, parts.next()?, parts.next()?);
        let (old, new) =
            if path.is_empty() { (words.next()?, words.next()?) } else { (path, path) };
        Some(ChangedFile {
            old_path: old.into(),
            new_path: new.into(),
            added: added.parse().unwrap_or(0),
            removed: removed.parse().unwrap_or(0),
            is_binary: added == "-",
            ..ChangedFile::default()
        })
    };
    std::iter::from_fn(next).collect()
}

impl Reader {
    fn take(&mut self, Piece { bytes, starts_line, .. }: Piece) {
        if !starts_line {
            return;
        }
        if bytes.starts_with(b"diff --git ") {
            // A change of a file's type comes as two diffs of one path.
            self.begun += usize::from(self.header != bytes);
            (self.header, self.next) = (bytes.to_vec(), None);
            return;
        }
        let Some(file) = self.files.get_mut(self.begun.wrapping_sub(1)) else { return };
        let line = String::from_utf8_lossy(bytes);
        match (bytes.first(), &mut self.next) {
            (Some(b'@'), next) => *next = hunk_start(&line),
            (_, None)
                if line.contains(" mode ")
                    && !line.contains('/')
                    && !line.starts_with("rename") =>
            {
                file.modes.push(line.into());
            }
            (Some(b'\\'), _) | (_, None) => {}
            _ if self.rows >= MOST_ROWS || self.bytes >= MOST_BYTES => file.is_cut = true,
            (sign, Some((old, new))) => {
                let take = |number: &mut u32| std::mem::replace(number, *number + 1);
                file.rows.push(Row {
                    old: (sign != Some(&b'+')).then(|| take(old)),
                    new: (sign != Some(&b'-')).then(|| take(new)),
                    text: line.get(1..).unwrap_or_default().trim_end_matches('\r').into(),
                });
                (self.rows, self.bytes) = (self.rows + 1, self.bytes + bytes.len());
            }
        }
    }
}

/// From `@@ -3,7 +3,8 @@`.
fn hunk_start(line: &str) -> Option<(u32, u32)> {
    let mut starts = line.split(' ').skip(1).map(|it| it.get(1..)?.split(',').next()?.parse().ok());
    Some((starts.next()??, starts.next()??))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_file_gets_its_own_lines_whatever_it_is_called() {
        let files = listed("1\t1\ta\tb\0-\t-\tpic\x001\t0\t\0old\0new\0");
        let mut reader = Reader { files, ..Reader::default() };
        let patch = "diff --git x x\ndeleted file mode 100644\n@@ -1 +0,0 @@\n--- a\n\
                     diff --git x x\nnew file mode 120000\n@@ -0,0 +1 @@\n+target\n\\ No newline\n\
                     diff --git pic pic\nBinary files differ\n\
                     diff --git old new\n--- a/old\n@@ -7,1 +9,2 @@ fn x\n same\n+diff --git";
        for line in patch.lines() {
            reader.take(Piece { bytes: line.as_bytes(), starts_line: true, ends_line: true });
        }
        let [link, picture, moved] = &reader.files[..] else { panic!("not three files") };
        let rows = |file: &ChangedFile| Vec::from_iter(file.rows.iter().map(|it| (it.old, it.new)));
        assert_eq!((&*link.new_path, link.modes.len()), ("a\tb", 2));
        assert_eq!(rows(link), [(Some(1), None), (None, Some(1))]);
        assert!(picture.is_binary && picture.rows.is_empty());
        assert_eq!((&*moved.old_path, &*moved.new_path), ("old", "new"));
        assert_eq!(rows(moved), [(Some(7), Some(9)), (None, Some(10))]);
    }
}
