//! Conflict markers in files.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::Result;

use crate::common::{Process, split_paths};

/// The first or the last line of a conflict, as an extended regular expression. `.gitattributes`
/// can make them longer. Then the label counts too, since headings are underlined alike.
pub const MARKER: &str = "^(<<<<<<<|>>>>>>>) |^<{8,} (HEAD|Updated upstream|ours)";
/// The last line of a conflict with a label that git writes and an example seldom has.
const GITS_OWN: &str = "^>{7,} ([0-9a-f]{7,}|origin/|upstream/|Stashed changes)";
/// Well within every system's limit on a command's arguments.
const PATHS_AT_ONCE: usize = 500;

type Git<'a> = &'a dyn Fn() -> Result<Process>;

/// The files with a conflict in `commit` (None for the worktree) that none of the commits `before`
/// has. A file that already had markers is a test's input or a manual.
pub fn new_in(
    git: Git,
    commit: Option<&str>,
    before: &[&str],
    paths: &[PathBuf],
) -> Result<BTreeSet<PathBuf>> {
    let marked = Vec::from_iter(matching(git, MARKER, commit, paths)?.into_keys());
    let mut found: BTreeSet<PathBuf> = marked.iter().cloned().collect();
    let mut added = matching(git, GITS_OWN, commit, &marked)?;
    for old in before {
        let had = matching(git, MARKER, Some(old), &marked)?;
        found.retain(|path| !had.contains_key(path));
        let had = matching(git, GITS_OWN, Some(old), &marked)?;
        added.retain(|path, count| had.get(path) < Some(count));
    }
    Ok(found.into_iter().chain(added.into_keys()).collect())
}

/// How many lines match in each file that has a match, in `commit` (None for the worktree).
pub fn matching(
    git: Git,
    pattern: &str,
    commit: Option<&str>,
    paths: &[PathBuf],
) -> Result<BTreeMap<PathBuf, usize>> {
    let (mut found, prefix) = (BTreeMap::new(), commit.map_or(0, |commit| commit.len() + 1));
    for paths in paths.chunks(PATHS_AT_ONCE) {
        let grep = git()?.env("GIT_LITERAL_PATHSPECS", "1");
        let grep = grep.args(["grep", "--no-color", "-c", "-z", "-a", "-E", "-e", pattern]);
        let listed = grep.args(commit).arg("--").args(paths).output()?;
        let said = String::from_utf8_lossy(&listed.stderr);
        anyhow::ensure!(matches!(listed.status.code(), Some(0 | 1)), "git grep failed: {said}");
        // A name ends at a NUL and its count at a line's end. A name may hold line ends too.
        let mut parts = listed.stdout.split(|byte| *byte == 0);
        let mut name = parts.next().unwrap_or_default();
        for part in parts {
            let mut halves = part.splitn(2, |byte| *byte == b'\n');
            let count = String::from_utf8_lossy(halves.next().unwrap_or_default()).parse()?;
            found.extend(split_paths(&name[prefix..]).map(|path| (path, count)));
            name = halves.next().unwrap_or_default();
        }
    }
    Ok(found)
}
