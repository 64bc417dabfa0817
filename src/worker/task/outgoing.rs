//! What must not leave with a task's commits, whoever pushes them: conflict markers, plain text
//! where a filter belongs, the owner's secrets and the task's notes.
//!
//! Each commit counts, not only their sum: a file that one adds and the next removes is pushed too.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Task;
use super::scratch::is_reserved_path;
use crate::common::lines::Piece;
use crate::common::{Process, mask, text};
use crate::worker::git::patch::{self, PLAIN};
use crate::worker::git::{CommitId, Filter, Repo, conflicts, control, filters};

/// The commits up to `tip` that neither the target nor the remote's branch has.
pub struct Outgoing<'a> {
    task: &'a Task,
    repo: Repo,
    tip: &'a CommitId,
    public: Vec<&'a str>,
}

#[derive(Default)]
pub struct Findings {
    /// Why the commits must not be pushed, with the remedy.
    pub objection: Option<String>,
    pub remarks: Vec<String>,
    /// Every file that one of the commits changes.
    pub paths: BTreeSet<PathBuf>,
}

#[derive(Default)]
struct Scan {
    has_lookalike: bool,
    secrets: BTreeSet<String>,
}

/// The blobs that the commits store at each path. A removed file has none.
type Stored = BTreeMap<PathBuf, BTreeSet<String>>;

impl<'a> Outgoing<'a> {
    pub fn new(
        task: &'a Task,
        base: &'a CommitId,
        remote_tip: Option<&'a CommitId>,
        tip: &'a CommitId,
    ) -> Result<Self> {
        let public = [base].into_iter().chain(remote_tip).map(|commit| &**commit).collect();
        Ok(Self { task, repo: task.repo()?, tip, public })
    }

    pub fn log(&self) -> Process {
        let log = patch::git(&self.repo).args(["log", "--no-show-signature", self.tip]);
        log.args(self.public.iter().map(|commit| format!("^{commit}")))
    }

    pub fn inspect(&self) -> Result<Findings> {
        self.task.learn_secrets()?;
        let stored = self.stored()?;
        let (scan, mut remarks) = (self.scan(&stored)?, Vec::new());
        let (required, optional): (Vec<_>, Vec<_>) =
            self.unfiltered(&stored)?.into_iter().partition(|(_, filter)| filter.is_required);
        let marked = self.with_markers(&stored)?;
        let notes = stored.iter().find(|(path, blobs)| !blobs.is_empty() && is_reserved_path(path));
        let open = format!("`agw-run open {}`", self.task.name);
        let objection = if let Some((notes, _)) = notes {
            Some(format!("a commit contains {}; rewrite that commit, with {open}", notes.display()))
        } else if !marked.is_empty() {
            let files = text::paths(&marked);
            Some(format!("conflict markers are left in {files}; resolve them, with {open}"))
        } else if let Some((_, Filter { name, .. })) = required.first() {
            Some(format!(
                "a commit stores {} without the filter {name}, which agw does not run, so it could be pushed as plain text; take it out of the commits with {open}, and add it in your clone",
                text::paths(required.iter().map(|(path, _)| path))
            ))
        } else {
            self.place_of_new_secret(&scan.secrets)?.map(|place| {
                format!(
                    "{place} contains one of your own secrets, from a variable or a file such as \
                     .env; rewrite that commit, with {open}"
                )
            })
        };
        if scan.has_lookalike {
            remarks.push("A commit contains what looks like a token or a key.".into());
        }
        if let Some((_, Filter { name, .. })) = optional.first() {
            let files = text::paths(optional.iter().map(|(path, _)| path));
            remarks.push(format!("Your filter {name} did not run on {files}."));
        }
        let steering = Vec::from_iter(stored.keys().filter(|path| control::is_protected(path)));
        if !steering.is_empty() {
            remarks.push(format!(
                "It changes files that configure an agent, an editor or git: {}.",
                text::paths(steering)
            ));
        }
        remarks.extend(super::private_git::CommitHooks::remarks(self.task, self.log())?);
        Ok(Findings { objection, remarks, paths: stored.into_keys().collect() })
    }

    /// Of a merge, only what neither parent has.
    fn stored(&self) -> Result<Stored> {
        let raw = ["--format=", "--raw", "-c", "--no-abbrev", "--no-renames", "-z"];
        let words: Vec<PathBuf> = self.log().args(raw).paths()?;
        let mut stored = Stored::new();
        for [about, path] in words.as_chunks::<2>().0 {
            // The modes and the blobs of each parent and of the commit, then the status.
            let about = about.to_string_lossy();
            let about: Vec<&str> = about.split_whitespace().collect();
            let (mode, blob) = (about[about.len() / 2 - 1], about[about.len() - 2]);
            let blobs = stored.entry(path.clone()).or_default();
            blobs.extend((!matches!(mode, "000000" | "160000")).then(|| blob.to_owned()));
        }
        Ok(stored)
    }

    fn scan(&self, stored: &Stored) -> Result<Scan> {
        let (mut scan, mut is_added) = (Scan::default(), false);
        // A message's lines are marked as if they were added. A merge's patch has two columns.
        let log = self.log().args(["--format=%w(0,1,1)%B", "--cc", "-p", "-U0"]).args(PLAIN);
        log.lines(|Piece { bytes, starts_line, .. }| {
            if starts_line {
                is_added = matches!(bytes, [b'+' | b' ', ..]) && !bytes.starts_with(b" -");
            }
            if is_added {
                let line = String::from_utf8_lossy(bytes);
                if mask::holds_secret(&line) {
                    scan.has_lookalike = true;
                    scan.secrets.extend(mask::known_secrets(&line).map(str::to_owned));
                }
            }
        })?;
        // A patch leaves out what git takes for binary. The pieces overlap, so that no secret falls
        // between two.
        let mut window = Vec::new();
        let blobs = self.repo.git().args(["cat-file", "--batch", "--buffer"]);
        blobs.input_lines(stored.values().flatten()).chunks(|chunk| {
            window.drain(..window.len().saturating_sub(1024));
            window.extend_from_slice(chunk);
            let text = String::from_utf8_lossy(&window);
            scan.secrets.extend(mask::known_secrets(&text).map(str::to_owned));
        })?;
        Ok(scan)
    }

    /// A value that the target already holds, as in a `.env.example`, is public.
    fn place_of_new_secret(&self, secrets: &BTreeSet<String>) -> Result<Option<String>> {
        for secret in secrets {
            let grep = |commits: &[&str]| {
                let grep = ["grep", "--no-color", "-l", "-z", "-F", "-f", "-"];
                self.repo.git().args(grep).args(commits).input(secret.as_bytes()).answer()
            };
            if grep(&self.public)?.is_none() {
                let files = grep(&[self.tip])?.unwrap_or_default();
                let file = files.split('\0').next().and_then(|it| it.split_once(':'));
                let place =
                    file.map_or("a commit".into(), |(_, file)| format!("{file} in a commit"));
                return Ok(Some(place));
            }
        }
        Ok(None)
    }

    /// A conflict arises in a file that was there. A new one with markers is a test's input.
    fn with_markers(&self, stored: &Stored) -> Result<Vec<PathBuf>> {
        let (git, paths) = (|| Ok(self.repo.git()), Vec::from_iter(stored.keys().cloned()));
        let marked = conflicts::new_in(&git, Some(self.tip), &self.public, &paths)?;
        if marked.is_empty() {
            return Ok(Vec::new());
        }
        let changed = ["--format=", "-m", "--text", "--name-only", "-z", "--diff-filter=MR", "-G"];
        Ok(Vec::from_iter(&marked & &self.log().args(changed).arg(conflicts::MARKER).paths()?))
    }

    fn unfiltered(&self, stored: &Stored) -> Result<BTreeMap<PathBuf, Filter>> {
        let commits = [&self.public[..], &[self.tip]].concat();
        let paths = Vec::from_iter(stored.keys().cloned());
        let mut found = filters::of_paths(&self.repo, &commits, &paths)?;
        found.retain(|path, filter| {
            stored.get(path).into_iter().flatten().any(|blob| !self.is_filtered(path, filter, blob))
        });
        Ok(found)
    }

    /// The remote has it at that path, or the owner's git made it from the file in the folder, or
    /// the filter would leave it as it is.
    fn is_filtered(&self, path: &Path, filter: &Filter, blob: &str) -> bool {
        let git = || self.repo.git();
        let is_in = |commit: &&str| {
            let name = format!("{commit}:{}", path.display());
            git().args(["rev-parse", "-q", "--verify", &name]).text().is_ok_and(|it| it == blob)
        };
        let gives_it = |content: Option<Vec<u8>>| {
            let checkout = self.repo.main_checkout(&self.task.default_branch);
            let made = checkout.zip(content).and_then(|(at, it)| filter.blob_of(&at, path, it));
            made.is_some_and(|made| made == blob)
        };
        self.public.iter().any(is_in)
            || gives_it(self.task.files().read(path).ok().flatten())
            || gives_it(git().args(["cat-file", "blob", blob]).bytes().ok())
    }
}
