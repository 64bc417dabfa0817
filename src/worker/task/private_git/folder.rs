//! A git folder of the agent's own. It reads the clone's objects and copies its refs, so the
//! agent can commit while the clone stays read-only.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use sha2::{Digest, Sha256};

use crate::common::{Confined, Process, store, text};
use crate::worker::git::config::{self, Entry};
use crate::worker::git::index::copy_with_time;
use crate::worker::git::{CommitId, ONLY_WHAT_IS_NAMED, RefName, Repo, commit_named};
use crate::worker::task::Task;

/// What tells git where to look and what to run. The sandbox keeps these read-only.
pub const CONTROL: [&str; 5] = ["config", "config.worktree", "commondir", "hooks", "objects/info"];

/// All that is read from the folder after a run: its commits, and what it was in the middle of.
const DATA: &str = "HEAD objects refs packed-refs lfs index MERGE_HEAD MERGE_MSG MERGE_AUTOSTASH \
    CHERRY_PICK_HEAD REVERT_HEAD BISECT_START sequencer rebase-merge rebase-apply";

/// Config that describes the clone's layout or reaches a remote.
const NOT_COPIED: &str = "core.bare core.worktree core.repositoryformatversion extensions. \
    include. includeif. credential. http. url. lfs.storage";

const OVERRIDES: &str = "[core]\n\thooksPath = /dev/null\n\tfsmonitor = false\n\tsplitIndex = false
[commit]\n\tgpgSign = false\n[tag]\n\tgpgSign = false\n[rebase]\n\tupdateRefs = false
[gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n[diff]\n\tignoreSubmodules = dirty
[status]\n\tsubmoduleSummary = false\n[submodule]\n\trecurse = false\n";

const LONGEST_STEP: Duration = Duration::from_mins(10);

pub struct PrivateDir {
    pub path: PathBuf,
    pub repo: Repo,
}

impl PrivateDir {
    pub fn of(task: &Task) -> Result<Self> {
        Ok(Self { path: super::private_dir(task), repo: task.repo()? })
    }

    pub fn make(&self, task: &Task) -> Result<()> {
        let (config, attributes) = (task.git_config()?, task.attributes_for_crlf()?);
        store::remove(&self.path)?;
        store::make_folder(&self.path)?;
        let files = Confined::new(&self.path);
        self.write_control(config, &copied_config(config))?;
        store::append(
            &self.path.join("config"),
            &super::CommitHooks::of(task)?.install(&self.path)?,
        )?;
        files.write_line("HEAD", format!("ref: {}", task.branch_ref()))?;
        self.copy_refs()?;
        // agw has fetched the target more recently than the clone has.
        if let Some(remote) = &task.remote {
            files.write_line(&format!("refs/remotes/{remote}/{}", task.target), &task.base)?;
        }
        files.make_folder("info")?;

        let own = Confined::new(&task.git_dir).list("");
        let own = own.iter().map(String::as_str).filter(|name| name.starts_with("sharedindex."));
        let own = own.chain(["index", "info/sparse-checkout", "MERGE_HEAD", "MERGE_MSG"]);
        let own = own.map(|name| (&task.git_dir, name));
        for (from, name) in own.chain([(&self.repo.common, "info/exclude")]) {
            copy_with_time(&from.join(name), &self.path.join(name))?;
        }
        let clones = store::read(&self.repo.common.join("info/attributes"))?.unwrap_or_default();
        files.write("info/attributes", &[&clones, attributes.as_bytes()].join(&b'\n'))
    }

    /// Drops all but the data, and writes the rest anew. Only then may git look at the folder.
    pub fn sanitize(&self) -> Result<()> {
        let files = Confined::new(&self.path);
        for name in files.list("") {
            let kind = self.path.join(&name).symlink_metadata()?.file_type();
            let is_data = text::is_in(DATA, &name) || name.starts_with("sharedindex.");
            if !is_data || !(kind.is_file() || kind.is_dir()) {
                files.remove(name)?;
            }
        }
        files.remove("objects/info")?;
        self.write_control(&config::entries(self.repo.git())?, "")
    }

    /// Only for reading, and only after [`Self::sanitize`].
    pub fn git(&self) -> Process {
        Process::git(&self.path).env("GIT_DIR", &self.path).limit(LONGEST_STEP)
    }

    pub fn commit(&self, name: &str) -> Result<Option<CommitId>> {
        commit_named(self.git(), name)
    }

    /// Copies a commit into the clone, checking each object, and points `ours` at it.
    pub fn export(&self, commit: &CommitId, ours: &RefName) -> Result<()> {
        let lock = self.repo.lock()?;
        let settings =
            ["fetch.fsckObjects=true", "protocol.file.allow=always", "protocol.version=2"];
        let git = self.repo.git().args(settings.iter().flat_map(|setting| ["-c", setting]));
        let fetch = git.args(ONLY_WHAT_IS_NAMED).arg(&self.path);
        fetch
            .arg(format!("+{commit}:{ours}"))
            .limit(LONGEST_STEP)
            .with_watchdog(Some(lock.file()))
            .run()
    }

    /// Copies the large files that Git LFS stored here, each under the name of its true hash.
    pub fn export_lfs(&self) -> Result<()> {
        let files = Confined::new(&self.path);
        let below = |at: PathBuf| files.list(&at).into_iter().map(move |name| at.join(name));
        // A file's path is `lfs/objects/ab/cd/abcd…`.
        for path in below("lfs/objects".into()).flat_map(below).flat_map(below) {
            let target = self.repo.common.join(&path);
            let Some(mut file) = files.open(&path)?.filter(|_| !target.exists()) else { continue };
            let hash = sha256(&file)?;
            if path.ends_with(format!("{}/{}/{hash}", &hash[..2], &hash[2..4])) {
                store::make_parent(&target)?;
                let mut copy = tempfile::NamedTempFile::new_in(self.repo.common.join("lfs"))?;
                file.rewind()?;
                store::writing(&target, std::io::copy(&mut file, &mut copy))?;
                copy.persist(&target)?;
            }
        }
        Ok(())
    }

    fn write_control(&self, clone_config: &[Entry], copied: &str) -> Result<()> {
        let files = Confined::new(&self.path);
        let format = config::value(clone_config, "extensions.objectformat").unwrap_or("sha1");
        let layout = "[core]\n\trepositoryformatversion = 1\n\tbare = false\n[extensions]";
        let text = format!("{copied}{layout}\n\tobjectFormat = {format}\n{OVERRIDES}");
        files.write("config", text.as_bytes())?;
        // A sandbox can keep these read-only only if they exist.
        files.write("commondir", b".\n")?;
        files.write("config.worktree", b"")?;
        files.make_folder("hooks")?;
        files.make_folder("refs/heads")?;
        files.write_line("objects/info/alternates", self.repo.common.join("objects").display())?;
        copy_with_time(&self.repo.common.join("shallow"), &self.path.join("shallow"))
    }

    fn copy_refs(&self) -> Result<()> {
        let wanted = ["refs/heads", "refs/remotes", "refs/tags"];
        let (files, mut packed) = (Confined::new(&self.path), String::new());
        for line in self.repo.refs("%(objectname) %(refname) %(symref)", &wanted)? {
            match line.split(' ').collect::<Vec<_>>()[..] {
                [_, _, ""] => packed.extend([line.trim_end(), "\n"]),
                [_, name, target] => files.write_line(name, format!("ref: {target}"))?,
                _ => {}
            }
        }
        files.write("packed-refs", packed.as_bytes())
    }
}

fn copied_config(entries: &[Entry]) -> String {
    let wanted = |entry: &&Entry| {
        let dropped = NOT_COPIED.split_whitespace().any(|prefix| entry.key.starts_with(prefix));
        !dropped && !entry.is_system && !entry.holds_secret()
    };
    entries.iter().filter(wanted).map(Entry::spelled).collect()
}

fn sha256(file: &File) -> Result<String> {
    let (mut hasher, mut reader) = (Sha256::new(), BufReader::new(file));
    while let piece @ [_, ..] = reader.fill_buf()? {
        let length = piece.len();
        hasher.update(piece);
        reader.consume(length);
    }
    Ok(text::hex(&hasher.finalize()))
}
