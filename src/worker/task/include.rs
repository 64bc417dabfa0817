//! `.worktreeinclude`: ignored files of the owner's clone, such as `.env`, that a task needs too.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Task;
use crate::common::{Confined, Process, mask, split_paths, store};
use crate::worker::git::index;

const LIST: &str = ".worktreeinclude";
/// A larger file is data, not settings.
const LARGEST_SETTINGS: u64 = 256 << 10;
/// A list may name a whole folder of dependencies. The files nearest the top count.
const MOST_SETTINGS_FILES: usize = 200;

impl Task {
    /// Copies the listed files that the worktree lacks, and returns their names.
    pub fn copy_included(&self) -> Result<Vec<PathBuf>> {
        let Some(checkout) = self.repo()?.main_checkout(&self.default_branch) else {
            return Ok(Vec::new());
        };
        let mut files = listed(&checkout)?;
        files.sort_by_key(|name| name.components().count());
        let settings = files.iter().filter_map(|name| name.to_str()).take(MOST_SETTINGS_FILES);
        if !files.is_empty() {
            self.clone().update(|record| record.included.extend(settings.map(str::to_owned)))?;
        }
        self.learn_secrets()?;
        copy(files, &checkout, &self.folder)
    }

    pub(super) fn copy_included_to(&self, folder: &Path) -> Result<()> {
        let Some(checkout) = self.repo()?.main_checkout(&self.default_branch) else {
            return Ok(());
        };
        copy(listed(&checkout)?, &checkout, folder).map(drop)
    }

    /// Those of the files that git ignores here. They need not exist.
    pub fn ignored(&self, files: &[PathBuf]) -> Result<Vec<PathBuf>> {
        ignored(self.git()?, files)
    }

    /// Tells [`mask`] the secrets of the included files, as the clone and the task have them now,
    /// and of the clone's own `.env` files, which a hook may have copied.
    pub fn learn_secrets(&self) -> Result<()> {
        // `self` may be older than the last copy.
        let included = super::Record::load(&self.state)?.map(|it| it.included).unwrap_or_default();
        let checkout = self.repo().ok().and_then(|repo| repo.main_checkout(&self.default_branch));
        let copies = included.iter().filter_map(|name| self.files().open(name).ok().flatten());
        copies.for_each(learn);
        let Some(checkout) = checkout else { return Ok(()) };
        let names = included.iter().map(PathBuf::from).chain(untracked_env_files(&checkout)?);
        let paths = names.map(|name| checkout.join(name)).filter(|path| path.is_file());
        paths.filter_map(|path| std::fs::File::open(path).ok()).for_each(learn);
        Ok(())
    }
}

fn learn(file: std::fs::File) {
    let mut bytes = Vec::new();
    let read = file.take(LARGEST_SETTINGS).read_to_end(&mut bytes);
    if read.is_ok_and(|length| (length as u64) < LARGEST_SETTINGS) {
        mask::learn_file(&String::from_utf8_lossy(&bytes));
    }
}

/// The names of `.env`, `.env.local` and the like.
fn env_files(checkout: &Path) -> Vec<String> {
    let mut names = Confined::new(checkout).list("");
    names.retain(|name| name.starts_with(".env") && checkout.join(name).is_file());
    names
}

fn untracked_env_files(checkout: &Path) -> Result<Vec<PathBuf>> {
    let names = env_files(checkout);
    if names.is_empty() {
        return Ok(Vec::new());
    }
    let git = Process::git(checkout).env("GIT_LITERAL_PATHSPECS", "1");
    git.args(["ls-files", "-z", "--others", "--"]).args(names).paths()
}

/// The clone's files that the list names. It is the clone's list, since an agent can write the
/// worktree's.
fn listed(clone: &Path) -> Result<Vec<PathBuf>> {
    if !clone.join(LIST).is_file() {
        return Ok(Vec::new());
    }
    let list = ["ls-files", "-z", "--others", "--ignored", "--exclude-from", LIST];
    let listed = Process::git(clone).args(list).bytes()?;
    Ok(split_paths(&listed).filter(|name| clone.join(name).is_file()).collect())
}

/// A file must be ignored on both sides, or `git add -A` would publish it.
fn copy(mut files: Vec<PathBuf>, clone: &Path, worktree: &Path) -> Result<Vec<PathBuf>> {
    let is_link = |folder: &Path| folder != "" && worktree.join(folder).is_symlink();
    files.retain(|name| !worktree.join(name).exists() && !name.ancestors().any(is_link));
    let files = ignored(Process::git(worktree), &ignored(Process::git(clone), &files)?)?;
    for name in &files {
        let copy = worktree.join(name);
        store::make_parent(&copy)?;
        store::writing(&copy, std::fs::copy(clone.join(name), &copy))?;
    }
    Ok(files)
}

fn ignored(git: Process, files: &[PathBuf]) -> Result<Vec<PathBuf>> {
    if files.is_empty() {
        return Ok(Vec::new());
    }
    let check = git.args(["check-ignore", "-z", "--stdin"]);
    Ok(split_paths(&check.input(index::path_list(files)).output()?.stdout).collect())
}
