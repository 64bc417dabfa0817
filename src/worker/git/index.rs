//! The entries of a git index, and a throw-away index for work that has no checkout.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Repo;
use crate::common::{Process, store};

#[derive(Clone)]
pub struct Version {
    pub mode: String,
    pub blob: String,
}

impl Version {
    /// False for a link or a submodule.
    pub fn is_file(&self) -> bool {
        self.mode.starts_with("100")
    }
}

#[derive(Clone)]
pub struct Entry {
    pub path: PathBuf,
    /// 0 if merged. In a conflict, 1 is the common ancestor's, 2 ours and 3 theirs.
    pub stage: usize,
    pub version: Version,
}

/// What `git ls-files` prints for `--stage` or `--unmerged`.
pub fn entries(git: Process, which: &str) -> Result<Vec<Entry>> {
    let parse = |line: &[u8]| {
        let tab = line.iter().position(|byte| *byte == b'\t')?;
        let mut words = str::from_utf8(&line[..tab]).ok()?.split(' ');
        let version = Version { mode: words.next()?.into(), blob: words.next()?.into() };
        let path = OsStr::from_bytes(&line[tab + 1..]).into();
        Some(Entry { path, stage: words.next()?.parse().ok().filter(|it| *it < 4)?, version })
    };
    let listed = git.args(["ls-files", "-z", which]).bytes()?;
    Ok(listed.split(|byte| *byte == 0).filter_map(parse).collect())
}

/// Removes every stage of the paths in `removed`, then adds the entries.
pub fn update(git: Process, removed: &[Entry], added: &[Entry]) -> Result<()> {
    let line = |entry: &Entry, mode: &str| {
        let start = format!("{mode} {} {}\t", entry.version.blob, entry.stage);
        [start.as_bytes(), entry.path.as_os_str().as_bytes(), b"\0"].concat()
    };
    let removals = removed.iter().flat_map(|entry| line(entry, "0"));
    let additions = added.iter().flat_map(|entry| line(entry, &entry.version.mode));
    let input: Vec<u8> = removals.chain(additions).collect();
    git.args(["update-index", "-z", "--index-info"]).input(input).run()
}

/// Stages the files as the worktree has them.
pub fn stage(git: Process, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<()> {
    let update = git.args(["update-index", "--add", "--remove", "--replace"]);
    update.args(["--ignore-skip-worktree-entries", "-z", "--stdin"]).input(path_list(paths)).run()
}

/// The names as git's `-z` input.
pub fn path_list(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Vec<u8> {
    let with_end = |path: &Path| [path.as_os_str().as_bytes(), b"\0"].concat();
    paths.into_iter().flat_map(|path| with_end(path.as_ref())).collect()
}

/// git compares the index's time with each file's to notice an edit made in the same instant.
pub fn copy_with_time(from: &Path, to: &Path) -> Result<()> {
    let Ok(source) = from.metadata() else { return Ok(()) };
    let copy = || {
        std::fs::copy(from, to)?;
        std::fs::File::open(to)?.set_modified(source.modified()?)
    };
    store::writing(to, copy())
}

/// git with another index. A split one would leave its shared part in the git folder.
pub fn with_index(git: Process, file: &Path) -> Process {
    git.env("GIT_INDEX_FILE", file).args(["-c", "core.splitIndex=false"])
}

pub struct TempIndex<'a> {
    repo: &'a Repo,
    pub folder: tempfile::TempDir,
}

impl<'a> TempIndex<'a> {
    /// `trees` are the arguments of `git read-tree`.
    pub fn read(repo: &'a Repo, trees: &[&str]) -> Result<Self> {
        let index = Self { repo, folder: tempfile::tempdir()? };
        index.git().args(["read-tree", "--no-sparse-checkout"]).args(trees).run()?;
        Ok(index)
    }

    pub fn git(&self) -> Process {
        let git = with_index(self.repo.git(), &self.folder.path().join("index"));
        git.args(["-c", "core.sparseCheckout=false"])
    }
}
