//! The folder that a run has for itself, and that goes when the run ends.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::common::store;

#[derive(Clone, Debug, Default)]
pub struct RunFolder(pub PathBuf);

impl RunFolder {
    /// Short, since sockets are made below it and their paths are limited.
    pub fn choose() -> Result<Self> {
        let id = uuid::Uuid::new_v4().simple().to_string();
        Ok(Self(dunce::canonicalize("/tmp")?.join(format!("agw-{}", &id[..12]))))
    }

    /// Each step starts with an empty one.
    pub(super) fn make(&self) -> Result<()> {
        store::remove(&self.0)?;
        // Not `make_folder`, which would accept one that another user has just put there.
        let mut private = std::fs::DirBuilder::new();
        std::os::unix::fs::DirBuilderExt::mode(&mut private, 0o700);
        store::writing(&self.0, private.create(&self.0))?;
        [self.tmp(), self.provided(), self.for_harness()]
            .iter()
            .try_for_each(|it| store::make_folder(it))
    }

    /// The system clears /tmp of whatever cannot be removed now.
    pub fn remove(&self) {
        let _ = store::remove(&self.0);
    }

    /// The commands' temporary files.
    pub(super) fn tmp(&self) -> PathBuf {
        self.0.join("tmp")
    }

    /// Files that agw writes for commands to read.
    pub(super) fn provided(&self) -> PathBuf {
        self.0.join("etc")
    }

    /// Commands do not see this one.
    pub fn for_harness(&self) -> PathBuf {
        self.0.join("harness")
    }

    /// One line for each refusal of the proxy's that the agent has not been told about.
    pub fn refusals(&self) -> PathBuf {
        self.for_harness().join("refusals")
    }

    pub(super) fn commands_socket(&self) -> PathBuf {
        self.for_harness().join("commands")
    }

    pub(super) fn shell(&self) -> PathBuf {
        self.for_harness().join(SHELL)
    }

    /// The folder whose [`Self::shell`] this is.
    pub(super) fn of_shell(program: &Path) -> Option<Self> {
        let root = program.ancestors().nth(2).filter(|_| program.ends_with(SHELL))?;
        Some(Self(root.to_owned()))
    }
}

const SHELL: &str = "agw-shell";
