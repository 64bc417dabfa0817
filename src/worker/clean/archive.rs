//! A removed task's work, in formats that git and tar restore without agw.

use std::fmt;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::survey::{Survey, files_at};
use super::{VERSION, tarball};
use crate::common::confined::Confined;
use crate::common::{store, text};
use crate::worker::App;
use crate::worker::drafts;
use crate::worker::git::Repo;
use crate::worker::git::patch::PLAIN;
use crate::worker::task::Task;

const SUMMARY: &str = "archive.json";
const RESTORE: &str = r#"
here=$(cd "$(dirname "$0")" && pwd)
mkdir -p "${1:?usage: sh restore.sh NEW_FOLDER [CLONE]}"
folder=$(cd "$1" && pwd)
clone=$(cd "${2:-$clone}" 2>/dev/null && pwd) || clone=
git() { command git -c core.hooksPath=/dev/null "$@"; }
if [ -n "$head" ]; then
    : "${clone:?the clone has moved; give its path after the folder}"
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
    /// Large ignored files and folders.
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
    pub(super) fn make(app: &App, task: &Task) -> Result<Self> {
        let archives = app.dirs.state.join("archives");
        let partial = archives.join(format!(".{}", task.name));
        store::remove(&partial)?;
        store::make_folder(&partial)?;
        let mut archive =
            Self { task: task.name.to_string(), folder: partial.clone(), ..Self::default() };
        archive.fill(task).inspect_err(|_| drop(store::remove(&partial)))?;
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
    pub fn all(app: &App) -> impl DoubleEndedIterator<Item = Self> {
        let archives = app.dirs.state.join("archives");
        let names = Confined::new(&archives).list("").into_iter();
        names.filter(|name| !name.starts_with('.')).filter_map(move |name| {
            let folder = archives.join(name);
            let archive = store::read_json::<Self>(&folder.join(SUMMARY), VERSION).ok()??;
            Some(Self { folder, ..archive })
        })
    }

    fn fill(&mut self, task: &Task) -> Result<()> {
        let pending = drafts::pending(task)?;
        self.unsent_drafts = pending.len();
        for draft in pending {
            self.put(&format!("drafts/{}", draft.file), draft.current.text.as_bytes())?;
        }
        let repo = task.repo().ok();
        let is_registered = repo.is_some() && task.git_dir.join("HEAD").exists();
        let checked_out = match (&repo, is_registered) {
            (Some(repo), true) => {
                let ask = ["rev-parse", "-q", "--verify", "HEAD^{commit}"];
                repo.git().env("GIT_DIR", &task.git_dir).args(ask).answer()?
            }
            _ => None,
        };
        if task.folder.is_dir() {
            self.add_files(task, checked_out.is_some())?;
        }
        let head = checked_out.or(task.tip().ok());
        if let (Some(repo), Some(head)) = (&repo, &head) {
            self.add_commits(task, repo, head)?;
        }
        // A submodule's commits, and those of a run whose git folder was beyond repair.
        self.add_folders("submodules.tar.gz", &task.git_dir, |name| name == "modules")?;
        self.add_folders("agent-git.tar.gz", &task.state, |name| name.starts_with("git-"))?;
        let script = format!(
            "#!/bin/sh\n# Restores {} (agw archive, version 1).\nset -eu\nclone={}\nhead={}{RESTORE}",
            task.name,
            quoted(&task.clone),
            head.unwrap_or_default(),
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

    /// All that the default branch lacks: a squashed request's commits soon exist nowhere else.
    fn add_commits(&mut self, task: &Task, repo: &Repo, head: &str) -> Result<()> {
        repo.set_ref(&task.own_ref("checked-out"), head)?;
        let list = ["for-each-ref", "--format=%(refname)", &task.branch_ref()];
        let refs =
            repo.git().args(list).args(["checked-out", "rescued"].map(|it| task.own_ref(it)));
        let default = repo.commit(&task.own_ref("default"))?.unwrap_or(task.merge_base.clone());
        let refs = refs.text()?;
        let revisions = || refs.lines().chain(["--not", &default]);
        self.commits =
            repo.git().args(["rev-list", "--count"]).args(revisions()).text()?.parse()?;
        if self.commits == 0 {
            return Ok(());
        }
        let bundle = self.folder.join("commits.bundle");
        repo.git().args(["bundle", "create", "--quiet"]).arg(&bundle).args(revisions()).run()?;
        store::writing(&bundle, File::open(&bundle).and_then(|file| file.sync_all()))?;
        // `bundle verify` reads only the header. This reads every object.
        repo.git().args(["bundle", "unbundle"]).arg(&bundle).run()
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
