//! Why a git command failed. git exits with 128 for almost every reason, so its message is read,
//! here and nowhere else. `Process::git` asks for it in English.

use crate::common::process::{Failed, TimedOut};
use crate::common::{error, store};

const TEMPORARY: &[&str] = &["to write", "Could not write", "of signal", ".lock"];

#[derive(Debug, PartialEq, Eq)]
pub enum Failure {
    MissingRef(String),
    /// Any other failure of a fetch or an `ls-remote`.
    Remote,
    /// A checkout would have overwritten files that git does not track.
    FilesInTheWay,
    DiskFull,
    /// A signal, a failed write, or a lock that another git holds. Another try may succeed.
    Temporary,
}

impl Failure {
    pub fn of(error: &anyhow::Error) -> Option<Self> {
        if error::find(error).is_some_and(store::is_disk_full) {
            return Some(Self::DiskFull);
        }
        let is_remote = |name: &str| matches!(name, "git fetch" | "git ls-remote");
        if let Some(TimedOut { name, .. }) = error::find(error) {
            return is_remote(name).then_some(Self::Remote);
        }
        let Failed { name, status, stderr } = error::find(error)?;
        let says = |signs: &[&str]| signs.iter().any(|sign| stderr.contains(sign));
        if let Some((_, rest)) = stderr.split_once("couldn't find remote ref ") {
            Some(Self::MissingRef(rest.lines().next().unwrap_or(rest).into()))
        } else if says(&["would be overwritten", "would lose"]) {
            Some(Self::FilesInTheWay)
        } else if says(&["No space left", "quota exceeded"]) {
            Some(Self::DiskFull)
        } else if status.code().is_none() || says(TEMPORARY) {
            Some(Self::Temporary)
        } else {
            is_remote(name).then_some(Self::Remote)
        }
    }
}
