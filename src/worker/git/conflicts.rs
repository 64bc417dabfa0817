//! Conflict markers in files.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;

use super::index;
use crate::common::process::Process;

/// The first or the last line of a conflict, as an extended regular expression.
pub const MARKER: &str = "^(<<<<<<<|>>>>>>>) ";
/// Well within every system's limit on a command's arguments.
const PATHS_AT_ONCE: usize = 500;

pub fn is_marker(line: &[u8]) -> bool {
    line.starts_with(b"<<<<<<< ") || line.starts_with(b">>>>>>> ")
}

/// Those of the files that have a line like `pattern` in `commit`, or else in the worktree.
pub fn matching(
    git: &dyn Fn() -> Result<Process>,
    pattern: &str,
    commit: Option<&str>,
    paths: &[PathBuf],
) -> Result<BTreeSet<PathBuf>> {
    let (mut found, prefix) = (BTreeSet::new(), commit.map_or(0, |commit| commit.len() + 1));
    for paths in paths.chunks(PATHS_AT_ONCE) {
        let grep = git()?.env("GIT_LITERAL_PATHSPECS", "1");
        let grep = grep.args(["grep", "--no-color", "-l", "-z", "-a", "-E", "-e", pattern]);
        let listed = grep.args(commit).arg("--").args(paths).output()?;
        let said = String::from_utf8_lossy(&listed.stderr);
        anyhow::ensure!(matches!(listed.status.code(), Some(0 | 1)), "git grep failed: {said}");
        let names = listed.stdout.split(|byte| *byte == 0).filter_map(|name| name.get(prefix..));
        found.extend(names.flat_map(index::paths));
    }
    Ok(found)
}
