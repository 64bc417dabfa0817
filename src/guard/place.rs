//! Where a call is made: the folders that the guard's own arguments name.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};

use super::policy::{Base, Policy};
use super::temporary::Temporary;
use crate::common::dirs::Dirs;

pub const SCRATCH: &str = "_scratch";

#[derive(Clone)]
pub struct Place {
    pub dirs: Dirs,
    /// Without links, as is `real_home`.
    pub task: PathBuf,
    pub tmp: Temporary,
    pub real_home: PathBuf,
    pub skills: Vec<String>,
}

impl Place {
    pub fn new<'a>(
        dirs: &Dirs,
        task: &Path,
        tmp: impl IntoIterator<Item = &'a Path>,
    ) -> anyhow::Result<Self> {
        let real = |folder: &Path| {
            dunce::canonicalize(folder)
                .with_context(|| format!("cannot open the folder {}", folder.display()))
        };
        let task = real(task)?;
        // Every folder above a real path is real.
        let above = task.ancestors().find(|above| *above == dirs.home).map(Path::to_owned);
        Ok(Self {
            dirs: dirs.clone(),
            tmp: Temporary::new(tmp.into_iter().map(real).collect::<Result<_, _>>()?),
            real_home: above.or_else(|| real(&dirs.home).ok()).unwrap_or_else(|| dirs.home.clone()),
            task,
            skills: Vec::new(),
        })
    }

    /// The temporary folder that holds this path, if the path is the run's to use.
    pub fn temporary_root(&self, path: &Path) -> Option<&Path> {
        self.tmp.holding(path, self)
    }

    /// Where a worktree's repository is kept, if that is outside the task.
    pub fn git_folders(&self) -> Vec<PathBuf> {
        let pointer = fs::read_to_string(self.task.join(".git")).unwrap_or_default();
        let Some(git) = pointer.strip_prefix("gitdir:") else { return Vec::new() };
        let git = self.task.join(git.trim());
        // A private git folder names the clone only as the source of its objects.
        let objects = git.join("objects");
        let sources = fs::read_to_string(objects.join("info/alternates")).unwrap_or_default();
        sources.lines().map(|source| objects.join(source)).chain([git]).collect()
    }

    /// The owner's clone, as far as the task's git folder tells.
    pub fn clone_folders(&self) -> Vec<PathBuf> {
        let clone = |git: PathBuf| {
            let git = dunce::canonicalize(git).ok()?;
            Some(git.ancestors().find(|above| above.ends_with(".git"))?.parent()?.to_owned())
        };
        self.git_folders().into_iter().filter_map(clone).collect()
    }

    /// Refuses a task folder in which the policy would allow too much.
    pub fn check_for(&self, policy: &Policy) -> anyhow::Result<()> {
        let task = self.task.display();
        if policy.base == Base::Fix {
            if self.real_home.starts_with(&self.task) {
                bail!(
                    "the fix policy cannot be used in {task}, which holds the whole home folder; name a worktree with --task"
                );
            }
            if !self.task.join(".git").exists() {
                bail!("{task} is not the root of a git work tree; name one with --task");
            }
        }
        let Some(file) = &policy.file else { return Ok(()) };
        // A session in the home folder always has the owner's config below it.
        let holds =
            |path: &Path| path.starts_with(&self.task) && !self.real_home.starts_with(&self.task);
        if file.ancestors().flat_map(dunce::canonicalize).any(|real| holds(&real)) {
            bail!(
                "the policy {} is in the task's folder, where an agent or a branch could change it; move it to {}",
                file.display(),
                self.dirs.config.join("policies").display()
            );
        }
        Ok(())
    }
}

pub fn with_tilde(path: &Path, home: &Path) -> String {
    path.strip_prefix(home)
        .map_or(path.display().to_string(), |below| format!("~/{}", below.display()))
}

pub fn work_tree(folder: &Path) -> Option<PathBuf> {
    let real = folder.ancestors().find_map(|above| dunce::canonicalize(above).ok())?;
    real.ancestors().find(|above| above.join(".git").exists()).map(Path::to_owned)
}
