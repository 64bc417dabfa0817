//! The files in `_scratch/drafts/`. An agent may have put anything there.

use std::collections::BTreeMap;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};

use crate::worker::task::Task;

pub const DRAFTS: &str = "_scratch/drafts";
pub const HISTORY: &str = "_scratch/history";
const LARGEST: u64 = 256 << 10;

#[derive(PartialEq)]
pub struct File {
    /// Empty if there is a fault.
    pub text: String,
    pub fault: Option<String>,
    pub modified: SystemTime,
}

impl File {
    pub fn new(text: &str) -> Self {
        Self { text: text.into(), fault: None, modified: SystemTime::now() }
    }
}

pub fn path(name: &str) -> PathBuf {
    Path::new(DRAFTS).join(name)
}

/// By name. What editors and file managers leave behind is passed over.
pub fn read_all(task: &Task) -> BTreeMap<String, File> {
    let is_draft = |name: &String| {
        let ending = Path::new(name).extension().unwrap_or_default();
        !name.starts_with(['.', '#', '~'])
            && ["md", "markdown", "txt"].iter().any(|known| ending.eq_ignore_ascii_case(known))
    };
    let names = task.files().list(DRAFTS).into_iter().filter(is_draft);
    names.filter_map(|name| read(task, &name).map(|file| (name, file))).collect()
}

/// None unless it is there and is text.
pub fn read_text(task: &Task, name: &str) -> Option<String> {
    read(task, name).filter(|file| file.fault.is_none()).map(|file| file.text)
}

pub fn read(task: &Task, name: &str) -> Option<File> {
    let faulty = |fault| File { fault: Some(fault), modified: UNIX_EPOCH, ..File::new("") };
    match task.files().open(path(name)) {
        Ok(file) => Some(read_opened(file?).unwrap_or_else(|fault| faulty(fault.to_string()))),
        Err(_) => {
            Some(faulty("it is a link or not a plain file; put the text itself there".into()))
        }
    }
}

fn read_opened(file: std::fs::File) -> Result<File> {
    let about = file.metadata()?;
    ensure!(about.nlink() <= 1, "it is a hard link; put the text itself there");
    let mut bytes = Vec::new();
    file.take(LARGEST + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= LARGEST, "it is over {} KB; shorten it", LARGEST >> 10);
    let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    let text = text.context("it is not UTF-8 text; save it as UTF-8")?;
    Ok(File { text, fault: None, modified: about.modified()? })
}

/// 2 for `02-slug.md`.
pub fn number_in(name: &str) -> Option<u32> {
    name.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok().filter(|n| *n < 1_000_000)
}
