//! The uncommitted changes in a task's folder, and which of them may be committed.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::Result;

use super::{Outgoing, RESERVED, Task, unfinished};
use crate::common::{Confined, Process, split_paths, store, text};
use crate::worker::git::{Filter, commit_tree, conflicts, filters, index};

const REFRESH: [&str; 5] = ["update-index", "-q", "--unmerged", "--ignore-submodules", "--refresh"];

struct Change {
    path: PathBuf,
    state: State,
}

#[derive(PartialEq)]
enum State {
    Untracked,
    Staged,
    Deleted,
    Edited,
    /// It has exactly the bytes that git stores, and only a conversion makes it differ. That is so
    /// for a file stored with CRLF against `.gitattributes`.
    Untouched,
    Unmerged,
    /// Unmerged and still as git left it, in a conflict for which git writes no markers.
    Undecided,
}

/// A changed file that agw cannot store as the owner's git would.
pub struct Unfiltered {
    pub path: PathBuf,
    pub filter: String,
    pub is_tracked: bool,
}

impl Task {
    /// Whether a tracked file differs from the last commit.
    pub fn is_dirty(&self) -> Result<bool> {
        Ok(self.changes("no")?.iter().any(|change| change.state != State::Untouched))
    }

    /// As [`Self::is_dirty`], with untracked files.
    pub fn has_changes(&self) -> Result<bool> {
        Ok(self.changes("normal")?.iter().any(|change| change.state != State::Untouched))
    }

    /// Makes git see untouched files as clean, so that none stops a checkout or gets committed.
    pub fn refresh_untouched(&self) -> Result<()> {
        let untouched = paths(&self.changes("no")?, &[State::Untouched]);
        if untouched.is_empty() {
            return Ok(());
        }
        untouched.iter().try_for_each(|path| self.backdate(path))?;
        // Only `info/attributes` outranks `.gitattributes`, and the clone's is not ours to write.
        let common = tempfile::tempdir()?;
        let files = Confined::new(common.path());
        files.make_folder("refs")?;
        let config = store::read(&self.clone_git_dir.join("config"))?;
        files.write("config", &config.unwrap_or_default())?;
        files.write("info/attributes", b"* -text -ident -filter -working-tree-encoding\n")?;
        let git = self.git()?.env("GIT_COMMON_DIR", common.path());
        let git = git.env("GIT_OBJECT_DIRECTORY", self.clone_git_dir.join("objects"));
        git.args(REFRESH).with_watchdog(None).output().map(drop)
    }

    /// Lines for `info/attributes` that keep a git from converting the files that are stored with
    /// CRLF against `.gitattributes`. Under `text=auto` it leaves them alone anyway.
    pub(super) fn attributes_for_crlf(&self) -> Result<String> {
        let converted = [":(attr:text)", ":(attr:!text eol=crlf)", ":(attr:!text eol=lf)"];
        let grep = ["grep", "--cached", "--no-color", "-l", "-z", "-I", "-F", "-e", "\r", "--"];
        let listed = self.git()?.args(grep).args(converted).output()?.stdout;
        let line = |path: PathBuf| {
            let is_plain = |c: char| c.is_alphanumeric() || "/._-".contains(c);
            format!("/{} -text\n", path.to_string_lossy().replace(|c| !is_plain(c), "?"))
        };
        Ok(split_paths(&listed).map(line).collect())
    }

    /// Makes the owner's git leave encrypted files alone. It would encrypt them a second time, or
    /// fail at every command, as git-crypt finds no key in a linked worktree.
    pub fn refresh_filtered(&self) -> Result<()> {
        let names = filters::required(self.git_config()?);
        let patterns: Vec<String> = names.map(|name| format!(":(attr:filter={name})")).collect();
        if patterns.is_empty() {
            return Ok(());
        }
        let listed = self.git()?.args(["ls-files", "-z", "--"]).args(patterns).output()?.stdout;
        split_paths(&listed).try_for_each(|path| self.backdate(&path))?;
        self.git()?.args(REFRESH).arg("--force-write-index").with_watchdog(None).output().map(drop)
    }

    /// git trusts what its index says of a file only if the file is older than the index.
    fn backdate(&self, path: &Path) -> Result<()> {
        let earlier = SystemTime::now() - Duration::from_secs(5);
        match self.files().open(path) {
            Ok(Some(file)) if file.metadata()?.modified()? > earlier => {
                store::writing(path, file.set_modified(earlier))
            }
            _ => Ok(()),
        }
    }

    /// The files that still hold a conflict. A conflict that leaves no markers, such as one over
    /// a binary file, counts until its file is changed or staged, unless `keeps_sides`.
    pub fn conflicts(&self, keeps_sides: bool) -> Result<Vec<PathBuf>> {
        let changes = self.changes("no")?;
        let git = &|| self.git();
        let unmerged = paths(&changes, &[State::Unmerged, State::Undecided]);
        let marked = conflicts::matching(git, "^(<{7,}|>{7,}) ", None, &unmerged)?;
        let mut found = BTreeSet::from_iter(marked.into_keys());
        if !keeps_sides {
            found.extend(paths(&changes, &[State::Undecided]));
        }
        let edited = paths(&changes, &[State::Edited, State::Staged]);
        let marked = Vec::from_iter(conflicts::new_in(git, None, &["HEAD", &self.base], &edited)?);
        // Only files that HEAD has count. A new one with markers is a test's input.
        found.extend(conflicts::matching(git, "^", Some("HEAD"), &marked)?.into_keys());
        Ok(found.into_iter().collect())
    }

    pub fn has_unmerged_files(&self) -> Result<bool> {
        Ok(!index::entries(self.git()?, "--unmerged")?.is_empty())
    }

    pub fn unfiltered(&self) -> Result<Vec<Unfiltered>> {
        let mut changes = self.changes("all")?;
        changes.retain(|it| !matches!(it.state, State::Staged | State::Deleted | State::Untouched));
        let paths: Vec<PathBuf> = changes.iter().map(|change| change.path.clone()).collect();
        let repo = self.repo()?;
        let is_left_as_it_is = |path: &Path, filter: &Filter| {
            let content = self.files().read(path).ok()??;
            let raw = repo.git().args(["hash-object", "--stdin"]).input(&*content).text().ok()?;
            Some(filter.blob_of(&repo.main_checkout(&self.default_branch)?, path, content)? == raw)
        };
        let mut found = filters::of_paths(&repo, &[&self.base, &self.tip()?], &paths)?;
        let unfiltered = changes.into_iter().filter_map(|Change { path, state }| {
            let filter = found.remove(&path).filter(|filter| filter.is_required)?;
            let differs = is_left_as_it_is(&path, &filter) != Some(true);
            let is_tracked = state != State::Untracked;
            differs.then_some(Unfiltered { path, filter: filter.name, is_tracked })
        });
        Ok(unfiltered.collect())
    }

    /// Stages every change but the notes and `left_out`. `git` has the index to use.
    pub fn stage_all(
        &self,
        git: &dyn Fn() -> Result<Process>,
        left_out: &[Unfiltered],
    ) -> Result<()> {
        let mut pathspecs = b".\0".to_vec();
        for file in left_out {
            pathspecs.extend([b":(exclude,literal)", &*index::path_list([&file.path])].concat());
        }
        let add = git()?.args(["add", "-A", "--pathspec-from-file=-", "--pathspec-file-nul"]);
        add.input(pathspecs).with_watchdog(None).run()?;
        git()?.args(["reset", "-q", "--"]).args(RESERVED).with_watchdog(None).run()
    }

    /// Why the owner's post-hooks must not run, since they may commit and push all that is here.
    pub fn objection_to_hooks(&self) -> Result<Option<String>> {
        if let Some(operation) = unfinished::operation(&self.git_dir) {
            return Ok(Some(format!("{operation} is unfinished in the task's folder")));
        }
        let (conflicts, unfiltered) = (self.conflicts(true)?, self.unfiltered()?);
        if !conflicts.is_empty() {
            return Ok(Some(format!("conflicts are left in {}", text::paths(conflicts))));
        }
        // A hook's git runs the filter, which suits a new file, but would encrypt an old one twice.
        if unfiltered.iter().any(|file| file.is_tracked) {
            return Ok(Some(Unfiltered::explain(&unfiltered)));
        }
        let folder = tempfile::tempdir()?;
        let copy = folder.path().join("index");
        index::copy_with_time(&self.git_dir.join("index"), &copy)?;
        let git = || Ok(index::with_index(self.git()?, &copy));
        self.stage_all(&git, &unfiltered)?;
        let tree = git()?.arg("write-tree").text()?;
        let parents: &[&str] = if self.is_merging() { &["HEAD", "MERGE_HEAD"] } else { &["HEAD"] };
        let all = commit_tree(git()?, &tree, parents, "All changes")?;
        Ok(Outgoing::new(self, &self.base, Some(&self.head), &all)?.inspect()?.objection)
    }

    /// `untracked` is for `git status --untracked-files`.
    fn changes(&self, untracked: &str) -> Result<Vec<Change>> {
        let status = ["status", "--porcelain=v2", "-z", "--no-renames", "--ignore-submodules=all"];
        let listed = self.git()?.args(status).arg(format!("-u{untracked}")).bytes()?;
        let (mut changes, mut to_hash) = (Vec::new(), Vec::new());
        for line in listed.split(|byte| *byte == 0) {
            let count = match line.first() {
                Some(b'?') => 2,
                Some(b'1') => 9,
                Some(b'u') => 11,
                _ => continue,
            };
            let mut fields: Vec<&[u8]> = line.splitn(count, |byte| *byte == b' ').collect();
            let path = PathBuf::from(OsStr::from_bytes(fields.pop().unwrap_or_default()));
            let is_file = |mode: &[u8]| mode.starts_with(b"100");
            // `blobs` are the stored versions that the file may still be equal to.
            let (state, blobs) = match fields[..] {
                [b"1", [_, b'.'], ..] => (State::Staged, vec![]),
                [b"1", [_, b'D'], ..] => (State::Deleted, vec![]),
                [b"1", _, _, _, staged, mode, _, blob] if staged == mode && is_file(mode) => {
                    (State::Edited, vec![blob])
                }
                [b"1", ..] => (State::Edited, vec![]),
                [b"u", .., mode, _, ours, theirs] if is_file(mode) => {
                    (State::Unmerged, vec![ours, theirs])
                }
                [b"u", ..] => (State::Unmerged, vec![]),
                _ => (State::Untracked, vec![]),
            };
            let is_staged_too = fields.get(1).is_some_and(|code| !code.starts_with(b"."));
            if !blobs.is_empty() && !path.as_os_str().as_bytes().contains(&b'\n') {
                to_hash.push((changes.len(), blobs, is_staged_too));
            }
            changes.push(Change { path, state });
        }
        if to_hash.is_empty() {
            return Ok(changes);
        }
        let line = |path: &Path| [b"./", path.as_os_str().as_bytes(), b"\n"].concat();
        let lines: Vec<u8> = to_hash.iter().flat_map(|(at, ..)| line(&changes[*at].path)).collect();
        let hash = self.git()?.args(["hash-object", "--no-filters", "--stdin-paths"]);
        for (hash, (at, blobs, is_staged_too)) in hash.input(lines).text()?.lines().zip(to_hash) {
            let Change { path, state } = &mut changes[at];
            let has_both_sides = blobs.iter().all(|id| id.iter().any(|digit| *digit != b'0'));
            *state = match state {
                _ if !blobs.contains(&hash.as_bytes()) => continue,
                State::Unmerged if has_both_sides && self.gets_markers(path)? => continue,
                State::Unmerged => State::Undecided,
                _ if is_staged_too => State::Staged,
                _ => State::Untouched,
            };
        }
        Ok(changes)
    }

    fn gets_markers(&self, path: &Path) -> Result<bool> {
        let attribute = self.git()?.args(["check-attr", "merge", "--"]).arg(path).text()?;
        let is_text = self.files().read(path).ok().flatten().is_some_and(|it| !it.contains(&0));
        Ok(is_text && !attribute.ends_with(": unset") && !attribute.ends_with(": binary"))
    }
}

fn paths(changes: &[Change], states: &[State]) -> Vec<PathBuf> {
    changes.iter().filter(|it| states.contains(&it.state)).map(|it| it.path.clone()).collect()
}

impl Unfiltered {
    pub fn explain(files: &[Self]) -> String {
        let names: BTreeSet<&str> = files.iter().map(|file| &*file.filter).collect();
        format!(
            "{} must pass through the filter {}, which agw does not run; make that change yourself",
            text::paths(files.iter().map(|file| &file.path)),
            text::paths(names),
        )
    }
}
