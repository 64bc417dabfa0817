//! A removed task's work, in formats that git and tar restore without agw.

mod rebuilt;
mod survey;
mod tarball;

use std::fmt;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use survey::files_at;

pub use survey::Survey;

use super::Task;
use crate::common::confined::Confined;
use crate::common::dirs::Dirs;
use crate::common::{store, text};
use crate::worker::git::patch::PLAIN;
use crate::worker::git::{CommitId, Fetch, FetchLimit, RefName, Repo};

const VERSION: u32 = 1;
const SUMMARY: &str = "archive.json";
const REMOTE_TIME: std::time::Duration = std::time::Duration::from_secs(60);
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
            writeln!(
                f,
                "  left out as build output: {}",
                text::one_line(&left_out.join(", "), 300)
            )?;
        }
        write!(f, "Restore: sh {} NEW_FOLDER", quoted(&folder.join("restore.sh")))
    }
}

fn quoted(path: &Path) -> String {
    shlex::try_quote(&path.to_string_lossy()).unwrap_or_default().into_owned()
}

impl Archive {
    /// The archive gets its name only when it is whole.
    /// `drafts` are the unsent ones, as `(file name, text)`.
    pub(super) fn make(dirs: &Dirs, task: &Task, drafts: &[(String, String)]) -> Result<Self> {
        let archives = dirs.state.join("archives");
        let partial = archives.join(format!(".{}", task.name));
        store::remove(&partial)?;
        store::make_folder(&partial)?;
        let mut archive =
            Self { task: task.name.to_string(), folder: partial.clone(), ..Self::default() };
        archive.fill(task, drafts).inspect_err(|_| drop(store::remove(&partial)))?;
        let time = jiff::ZonedDateTime::now().strftime("%Y%m%d-%H%M%S").to_string();
        archive.folder = archives.join(format!("{}-{time}", task.name));
        while archive.folder.exists() {
            archive.folder.as_mut_os_string().push("+");
        }
        store::write_json(&partial.join(SUMMARY), VERSION, &archive)?;
        let rename = std::fs::rename(&partial, &archive.folder);
        store::writing(&archive.folder, rename.and_then(|()| File::open(&archives)?.sync_all()))?;
        Ok(archive)
    }

    /// Each task's are oldest first. A folder without a readable summary is none.
    pub fn all(dirs: &Dirs) -> impl DoubleEndedIterator<Item = Self> {
        let archives = dirs.state.join("archives");
        let names = Confined::new(&archives).list("").into_iter();
        names.filter(|name| !name.starts_with('.')).filter_map(move |name| {
            let folder = archives.join(name);
            let archive = store::read_json::<Self>(&folder.join(SUMMARY), VERSION).ok()??;
            Some(Self { folder, ..archive })
        })
    }

    fn fill(&mut self, task: &Task, drafts: &[(String, String)]) -> Result<()> {
        self.unsent_drafts = drafts.len();
        for (file, text) in drafts {
            self.put(&format!("drafts/{file}"), text.as_bytes())?;
        }
        let repo = task.repo().ok();
        let is_registered = repo.is_some() && task.git_dir.join("HEAD").exists();
        let checked_out = match (&repo, is_registered) {
            (Some(repo), true) => {
                let ask = ["rev-parse", "-q", "--verify", "HEAD^{commit}"];
                // If the git folder is damaged, every file is archived.
                repo.git().env("GIT_DIR", &task.git_dir).args(ask).text().ok().map(CommitId::new)
            }
            _ => None,
        };
        if task.folder.is_dir() {
            self.add_files(task, checked_out.is_some())?;
        }
        let head = checked_out.or(task.tip().ok());
        let needs = match (&repo, &head) {
            (Some(repo), Some(head)) => self.add_commits(task, repo, head)?,
            _ => Vec::new(),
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
            ("needs", needs.join(" ")),
            ("sources", sources.trim_start().to_owned()),
        ];
        let variables = variables.map(|(name, value)| format!("{name}={}", quoted(value.as_ref())));
        let script = format!(
            "#!/bin/sh\n# Restores {} (agw archive, version 1).\nset -eu\n{}{RESTORE}",
            task.name,
            variables.join("\n"),
        );
        self.put("restore.sh", script.as_bytes())
    }

    fn put(&self, name: &str, bytes: &[u8]) -> Result<()> {
        if bytes.is_empty() { Ok(()) } else { store::write_atomic(&self.folder.join(name), bytes) }
    }

    fn add_files(&mut self, task: &Task, has_git: bool) -> Result<()> {
        let survey =
            if has_git { Survey::of_changes(task)? } else { Survey::of_everything(&task.folder)? };
        if has_git {
            let staged =
                task.git()?.args(["diff-index", "--cached", "--binary", "--diff-filter=u"]);
            self.put("staged.patch", &staged.args(PLAIN).arg("HEAD").arg("--").bytes()?)?;
        }
        let deleted = survey.deleted.iter().flat_map(|path| [path.as_os_str().as_bytes(), b"\0"]);
        self.put("deleted", &deleted.collect::<Vec<_>>().concat())?;
        self.files = survey.kept.len();
        self.left_out = survey.left_out.iter().map(|path| path.display().to_string()).collect();
        tarball::write(&self.folder.join("files.tar.gz"), &task.folder, &survey.kept)
    }

    /// All that the remote lacks. Returns the commits that a restore has to find in the clone, or
    /// fetch.
    fn add_commits(&mut self, task: &Task, repo: &Repo, head: &CommitId) -> Result<Vec<String>> {
        repo.set_ref(&task.own_ref("checked-out"), head)?;
        let list = ["for-each-ref", "--format=%(refname)", &task.branch_ref()];
        let refs =
            repo.git().args(list).args(["checked-out", "rescued"].map(|it| task.own_ref(it)));
        let refs = refs.text()?;
        let public = public_commits(task, repo)?.into_iter().map(|commit| format!("^{commit}\n"));
        let revisions: String =
            refs.lines().map(|name| format!("{name}\n")).chain(public).collect();
        let listed = repo
            .git()
            .args(["rev-list", "--boundary", "--stdin"])
            .input(revisions.clone())
            .text()?;
        let (needs, own): (Vec<&str>, Vec<&str>) =
            listed.lines().partition(|it| it.starts_with('-'));
        let needs =
            needs.iter().map(|it| &it[1..]).chain((!own.contains(&&**head)).then_some(&**head));
        self.commits = own.len();
        if self.commits > 0 {
            let bundle = self.folder.join("commits.bundle");
            let create = repo.git().args(["bundle", "create", "--quiet"]).arg(&bundle);
            create.arg("--stdin").input(revisions).run()?;
            store::writing(&bundle, File::open(&bundle).and_then(|file| file.sync_all()))?;
            // `bundle verify` reads only the header. This reads every object.
            repo.git().args(["bundle", "unbundle"]).arg(&bundle).run()?;
        }
        Ok(needs.map(str::to_owned).collect())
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

/// The tips that the remote has now, as far as the clone has them too. Where the remote does not
/// answer, only the default branch is taken to stay.
fn public_commits(task: &Task, repo: &Repo) -> Result<Vec<String>> {
    let default = task.own_ref("default");
    let ask = |remote: &String| -> Result<String> {
        let (lock, fetch_limit) = (&repo.lock()?, &FetchLimit::at_most(REMOTE_TIME));
        let fetch = Fetch { repo, remote, lock, attended: false, fetch_limit };
        let patterns: Vec<String> =
            task.head_ref.iter().map(RefName::to_string).chain(["refs/heads/*".into()]).collect();
        let listing = fetch.list(&patterns)?;
        if let Some(branch) = listing.default_branch {
            fetch.refs(&[(&RefName::of_branch(&branch), &default)], &[])?;
        }
        let tips: String = listing.refs.iter().map(|(_, commit)| format!("{commit}\n")).collect();
        // Without `--missing`, a partial clone would fetch each one that it lacks.
        let known = ["rev-list", "--no-walk", "--ignore-missing", "--missing=allow-any", "--stdin"];
        repo.git().args(known).input(tips).text()
    };
    let tips = task.remote.as_ref().and_then(|remote| ask(remote).ok()).unwrap_or_default();
    let default = repo.commit(&default)?.unwrap_or(task.merge_base.clone());
    Ok(tips.lines().map(str::to_owned).chain([default.to_string()]).collect())
}
