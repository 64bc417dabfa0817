//! What this machine remembers of a ticket while it is claimed, so that a crash loses nothing.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::common::store;

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Record {
    /// The tracker's id of the ticket.
    pub ticket: String,
    pub identifier: String,
    pub title: String,
    pub source: String,
    /// The id that the closing comment will have.
    pub report: String,
    /// Marks the leases that were taken here.
    pub holder: String,
    pub failures: u8,
    /// Set once the work is over and only the report is left.
    pub result: Option<WorkResult>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct WorkResult {
    #[serde(rename = "verdict")]
    pub conclusion: Conclusion,
    pub comment: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Conclusion {
    Done,
    Failed,
}

pub(super) fn path(folder: &Path, identifier: &str, extension: &str) -> PathBuf {
    folder.join(format!("{identifier}.{extension}"))
}

impl Record {
    pub fn identifiers(folder: &Path) -> Vec<String> {
        let files = folder.read_dir().into_iter().flatten().flatten();
        let names = files.filter_map(|file| file.file_name().into_string().ok());
        names.filter_map(|name| Some(name.strip_suffix(".json")?.into())).collect()
    }

    pub fn load(folder: &Path, identifier: &str) -> Result<Option<Self>> {
        store::read_json(&path(folder, identifier, "json"), VERSION)
    }

    pub(super) fn save(&self, folder: &Path) -> Result<()> {
        store::write_json(&path(folder, &self.identifier, "json"), VERSION, self)
    }

    pub(super) fn remove(&self, folder: &Path) -> Result<()> {
        store::remove(&path(folder, &self.identifier, "json"))
    }
}
