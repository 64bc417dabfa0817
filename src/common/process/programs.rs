//! Where programs are.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::common::store;

/// Where `program` is on `path`, a value of PATH. Relative entries are passed over, since in a
/// task's folder they would find what a request or an agent put there.
pub fn find_program(program: &str, path: Option<OsString>) -> Option<PathBuf> {
    let folders = Vec::from_iter(std::env::split_paths(&path?).filter(|dir| dir.is_absolute()));
    folders.iter().map(|dir| dir.join(program)).find(|file| is_program(file))
}

pub fn is_program(file: &Path) -> bool {
    file.is_file() && rustix::fs::access(file, rustix::fs::Access::EXEC_OK).is_ok()
}

/// The path of `agw-run`. Linux marks that of a running program which an upgrade has replaced.
pub fn own_program() -> Result<PathBuf> {
    let this = std::env::current_exe()?;
    let installed = store::real_path(&this).with_file_name("agw-run");
    Ok(if installed.is_file() { installed } else { this })
}
