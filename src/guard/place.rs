//! Where a call is made: the folders that the guard's own arguments name.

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
        Ok(Self {
            dirs: dirs.clone(),
            task: real(task)?,
            tmp: Temporary::new(tmp.into_iter().map(real).collect::<Result<_, _>>()?),
            real_home: real(&dirs.home).unwrap_or_else(|_| dirs.home.clone()),
            skills: Vec::new(),
        })
    }

    /// The temporary folder that holds this path, if the path is the run's to use.
    pub fn temporary_root(&self, path: &Path) -> Option<&Path> {
        self.tmp.holding(path, self)
    }

    /// Refuses a task folder in which the policy would allow too much.
    pub fn check_for(&self, policy: &Policy) -> anyhow::Result<()> {
        let task = self.task.display();
        if policy.base == Base::Fix {
            if self.real_home.starts_with(&self.task) {
                bail!(
                    "the fix policy will not open {task}, which holds the whole home folder; name a worktree with --task"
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
                "the policy {} lies in the task's folder, where an agent or a branch could change it; move it to {}",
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
