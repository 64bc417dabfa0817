//! A removed task's work, in formats that git and tar restore without agw.

mod rebuilt;
mod survey;
mod tarball;

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use survey::files_at;

pub use survey::Survey;

use super::Task;
use crate::common::{Confined, Dirs, store, text};
use crate::worker::git::patch::PLAIN;
use crate::worker::git::{CommitId, Fetch, FetchLimit, RefName, Repo, commit_named, index};

const VERSION: u32 = 1;
const SUMMARY: &str = "archive.json";
const REMOTE_TIME: Duration = Duration::from_secs(60);
const RESTORE: &str = r#"
here=$(cd "$(dirname "$0")" && pwd)
mkdir -p "${1:?usage: sh restore.sh NEW_FOLDER [CLONE]}"
folder=$(cd "$1" && pwd)
clone=$(cd "${2:-$clone}" 2>/dev/null && pwd) || clone=
git() { command git -c core.hooksPath=/dev/null "$@"; }
if [ -n "$head" ]; then
    : "${clone:?the clone has moved; give its path after the folder}"
    for commit in $needs; do
        for source in "$commit" $sources; do
            git -C "$clone" cat-file -e "$commit" 2>/dev/null ||
                git -C "$clone" fetch -q --no-tags --refmap= -- "$remote" "$source" || :
        done
    done
    [ ! -f "$here/commits.bundle" ] || git -C "$clone" bundle unbundle "$here/commits.bundle" >/dev/null ||
        { echo "Fetch the default branch into $clone, then run this again." >&2; exit 1; }
    git -C "$clone" worktree add --quiet --detach "$folder" "$head"
    [ ! -s "$here/staged.patch" ] || git -C "$folder" apply --index --whitespace=nowarn "$here/staged.patch"
    [ ! -s "$here/deleted" ] || (cd "$folder" && xargs -0 rm -f -- <"$here/deleted")
fi
[ ! -f "$here/files.tar.gz" ] || tar -xzf "$here/files.tar.gz" -C "$folder"
echo "Restored in $folder"
"#;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Archive {
    pub task: String,
    /// [`super::Record::repo_name`]. An older archive has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repo: Option<String>,
    pub folder: PathBuf,
    pub files: usize,
    pub commits: usize,
    pub unsent_drafts: usize,
    /// Ignored files and folders that a build makes again.
    pub left_out: Vec<String>,
}

impl fmt::Display for Archive {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { folder, files, commits, unsent_drafts, left_out, .. } = self;
        writeln!(f, "Archive: {}", folder.display())?;
        writeln!(f, "  files: {files}, commits: {commits}, unsent drafts: {unsent_drafts}")?;
        if !left_out.is_empty() {
            let shown = text::one_line(&left_out.join(", "), 300);
            writeln!(f, "  left out as build output: {shown}")?;
        }
        write!(f, "Restore: sh {} NEW_FOLDER", quoted(&folder.join("restore.sh")))
    }
}

fn quoted(path: &Path) -> String {
    shlex::try_quote(&path.to_string_lossy()).unwrap_or_default().into_owned()
}

impl Archive {
    /// The archive gets its name only when it is whole.
    pub(super) fn make(dirs: &Dirs, task: &Task, drafts: &[(String, String)]) -> Result<Self> {
        let archives = dirs.state.join("archives");
        let partial = archives.join(format!(".{}", task.name));
        store::remove(&partial)?;
        store::make_folder(&partial)?;
        let mut archive = Self {
            task: task.name.to_string(),
            repo: Some(task.repo_name()),
            folder: partial.clone(),
            ..Self::default()
        };
        archive.fill(task, drafts).inspect_err(|_| drop(store::remove(&partial)))?;
        let time = jiff::ZonedDateTime::now().strftime("%Y%m%d-%H%M%S").to_string();
        archive.folder = archives.join(format!("{}-{time}", task.name));
        while archive.folder.exists() {
            archive.folder.as_mut_os_string().push("+");
        }
        store::write_json(&partial.join(SUMMARY), VERSION, &archive)?;
        store::rename(&partial, &archive.folder)?;
        store::writing(&archive.folder, store::sync(&archives))?;
        Ok(archive)
    }

    /// Each task's are oldest first. A folder without a readable summary is skipped.
    pub fn all(dirs: &Dirs) -> impl DoubleEndedIterator<Item = Self> {
        let archives = dirs.state.join("archives");
        let names = Confined::new(&archives).list("").into_iter();
        names
            .filter(|name| !name.starts_with('.'))
            .filter_map(move |name| Self::read(archives.join(name)))
    }

    pub fn read(folder: PathBuf) -> Option<Self> {
        let archive = store::read_json::<Self>(&folder.join(SUMMARY), VERSION).ok()??;
        Some(Self { folder, ..archive })
    }

    fn fill(&mut self, task: &Task, drafts: &[(String, String)]) -> Result<()> {
        self.unsent_drafts = drafts.len();
        for (file, text) in drafts {
            self.put(&format!("drafts/{file}"), text.as_bytes())?;
        }
        let repo = task.repo().ok();
        // If the worktree's git folder is gone or damaged, every file is archived.
        let has_head = task.git_dir.join("HEAD").exists();
        let git =
            repo.as_ref().filter(|_| has_head).map(|it| it.git().env("GIT_DIR", &task.git_dir));
        let checked_out = git.and_then(|git| commit_named(git, "HEAD").ok()?);
        if task.folder.is_dir() {
            self.add_files(task, checked_out.is_some())?;
        }
        let head = checked_out.or(task.tip().ok());
        let needs = match (&repo, &head) {
            (Some(repo), Some(head)) => self.add_commits(task, repo, head)?,
            _ => String::new(),
        };
        // A submodule's commits, and those of a run whose git folder was beyond repair.
        self.add_folders("submodules.tar.gz", &task.git_dir, |name| name == "modules")?;
        self.add_folders("agent-git.tar.gz", &task.state, |name| name.starts_with("git-"))?;
        let sources =
            format!("{} {} HEAD", task.head_ref.clone().unwrap_or_default(), task.branch_ref());
        let variables = [
            ("clone", task.clone.display().to_string()),
            ("head", head.unwrap_or_default().to_string()),
            ("remote", task.remote.clone().unwrap_or_default()),
            ("needs", needs),
            ("sources", sources.trim_start().to_owned()),
        ];
        let variables = variables.map(|(name, value)| format!("{name}={}", quoted(value.as_ref())));
        let title = format!("# Restores {} (agw archive, version 1).", task.name);
        let script = format!("#!/bin/sh\n{title}\nset -eu\n{}{RESTORE}", variables.join("\n"));
        self.put("restore.sh", script.as_bytes())
    }

    fn put(&self, name: &str, bytes: &[u8]) -> Result<()> {
        if bytes.is_empty() { Ok(()) } else { store::write_atomic(&self.folder.join(name), bytes) }
    }

    fn add_files(&mut self, task: &Task, has_git: bool) -> Result<()> {
        let survey =
            if has_git { Survey::of_changes(task)? } else { Survey::of_everything(&task.folder)? };
        if has_git {
            let diff = task.git()?.args(["diff-index", "--cached", "--binary", "--diff-filter=u"]);
            self.put("staged.patch", &diff.args(PLAIN).args(["HEAD", "--"]).bytes()?)?;
        }
        self.put("deleted", &index::path_list(&survey.deleted))?;
        self.files = survey.kept.len();
        self.left_out = survey.left_out.iter().map(|path| path.display().to_string()).collect();
        tarball::write(&self.folder.join("files.tar.gz"), &task.folder, &survey.kept)
    }

    /// Bundles those that the remote lacks. Returns the ones that a restore needs besides.
    fn add_commits(&mut self, task: &Task, repo: &Repo, head: &CommitId) -> Result<String> {
        repo.set_ref(&task.own_ref("checked-out"), head)?;
        let [checked_out, rescued] = ["checked-out", "rescued"].map(|name| task.own_ref(name));
        let mut revisions =
            repo.refs("%(refname)", &[&task.branch_ref(), &checked_out, &rescued])?;
        revisions.extend(public_commits(task, repo)?.lines().map(|commit| format!("^{commit}")));
        let list = repo.git().args(["rev-list", "--boundary", "--stdin"]);
        let listed = list.input_lines(&revisions).text()?;
        let mut needs = Vec::from_iter(listed.lines().filter_map(|it| it.strip_prefix('-')));
        self.commits = listed.lines().count() - needs.len();
        if !listed.lines().any(|commit| commit == &**head) {
            needs.push(head);
        }
        if self.commits > 0 {
            let bundle = self.folder.join("commits.bundle");
            let create = repo.git().args(["bundle", "create", "--quiet"]).arg(&bundle);
            create.arg("--stdin").input_lines(revisions).run()?;
            store::writing(&bundle, store::sync(&bundle))?;
            // `bundle verify` reads only the header. This reads every object.
            repo.git().args(["bundle", "unbundle"]).arg(&bundle).run()?;
        }
        Ok(needs.join(" "))
    }

    fn add_folders(&self, tarball: &str, root: &Path, is_wanted: fn(&str) -> bool) -> Result<()> {
        let names = Confined::new(root).list("");
        let wanted = names.iter().filter(|name| is_wanted(name));
        let files: Result<std::collections::BTreeSet<_>> =
            wanted.flat_map(|name| files_at(root, Path::new(name))).collect();
        match files? {
            files if files.is_empty() => Ok(()),
            files => tarball::write(&self.folder.join(tarball), root, &files),
        }
    }
}

/// One line for each of the remote's tips that the clone has too. If the remote does not
/// answer, only the default branch counts.
fn public_commits(task: &Task, repo: &Repo) -> Result<String> {
    let default = task.own_ref("default");
    let ask = |remote: &String| -> Result<String> {
        let (lock, fetch_limit) = (&repo.lock()?, &FetchLimit::at_most(REMOTE_TIME));
        let fetch = Fetch { repo, remote, lock, attended: false, fetch_limit };
        let head_ref = task.head_ref.iter().map(RefName::to_string);
        let listing = fetch.list(&Vec::from_iter(head_ref.chain(["refs/heads/*".into()])))?;
        if let Some(branch) = listing.default_branch {
            fetch.refs(&[(&RefName::of_branch(&branch), &default)], &[])?;
        }
        // Without `--missing`, a partial clone would fetch each one that it lacks.
        let known = ["rev-list", "--no-walk", "--ignore-missing", "--missing=allow-any", "--stdin"];
        repo.git().args(known).input_lines(listing.refs.iter().map(|(_, commit)| commit)).text()
    };
    let tips = task.remote.as_ref().and_then(|remote| ask(remote).ok()).unwrap_or_default();
    let default = repo.commit(&default)?.unwrap_or(task.merge_base.clone());
    Ok(format!("{default}\n{tips}"))
}
