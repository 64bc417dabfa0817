//! Every run and what it cost. One file a month, so that the recent runs stay quick to read.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{CauseKind, RunKind};
use crate::common::confined::Confined;
use crate::common::dirs::Dirs;
use crate::common::lock::Lock;
use crate::common::store;
use crate::worker::git::CommitId;
use crate::worker::harness::{Ending, HarnessKind};
use crate::worker::task::TaskName;

const VERSION: u32 = 1;

/// Written when the run starts, and again when it ends. The later line counts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub id: String,
    pub task: TaskName,
    pub kind: RunKind,
    pub goals: Vec<CauseKind>,
    pub harness: HarnessKind,
    pub model: Option<String>,
    pub is_background: bool,
    pub fingerprint: Option<String>,
    /// The request's head that the run was given.
    pub head: CommitId,
    pub started: Timestamp,
    /// In USD: the most that the run was allowed.
    pub budget: Option<f64>,
    /// None while it runs.
    pub ended: Option<Timestamp>,
    pub ending: Option<Ending>,
    /// In USD, of this run alone. None while it runs, or if the harness does not say.
    pub cost: Option<f64>,
}

pub fn record(dirs: &Dirs, entry: &Entry) -> Result<()> {
    let _lock = Lock::acquire(&dirs.state.join("locks/ledger"))?;
    store::append_json(&folder(dirs).join(file_name(entry.started)), VERSION, entry)
}

/// A place in the ledger: how many bytes of each month's file lie before it. A run that ends in
/// the next month still adds to the file of its start.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Position(BTreeMap<String, u64>);

impl Position {
    pub fn is_within(&self, end: &Self) -> bool {
        self.0.iter().all(|(file, bytes)| end.0.get(file).is_some_and(|length| bytes <= length))
    }

    /// Goes back to the start of that month.
    pub fn without_months_from(&self, time: Timestamp) -> Self {
        Self(self.0.range(..file_name(time)).map(|(file, bytes)| (file.clone(), *bytes)).collect())
    }
}

pub fn end(dirs: &Dirs) -> Position {
    let files = Confined::new(folder(dirs)).list("").into_iter();
    let length =
        |file: String| Some((file.clone(), folder(dirs).join(file).metadata().ok()?.len()));
    Position(files.filter(|file| file.ends_with(".jsonl")).filter_map(length).collect())
}

/// Hands over each line from `position` up to `end`, and moves `position` past them.
pub fn read(
    dirs: &Dirs,
    position: &mut Position,
    end: &Position,
    mut on_entry: impl FnMut(Entry),
) -> Result<()> {
    for (file, length) in &end.0 {
        let from = position.0.entry(file.clone()).or_default();
        if *from < *length {
            let path = folder(dirs).join(file);
            *from = store::each_json_line(&path, *from..*length, VERSION, &mut on_entry)?;
        }
    }
    Ok(())
}

/// The runs that started at or after `from`, oldest first. `Timestamp::UNIX_EPOCH` gives all.
pub fn since(dirs: &Dirs, from: Timestamp) -> Result<Vec<Entry>> {
    let (mut entries, mut place, end) = (Vec::<Entry>::new(), HashMap::new(), end(dirs));
    read(dirs, &mut end.without_months_from(from), &end, |entry| {
        if entry.started >= from {
            let at = *place.entry(entry.id.clone()).or_insert(entries.len());
            match entries.get_mut(at) {
                Some(earlier) => *earlier = entry,
                None => entries.push(entry),
            }
        }
    })?;
    Ok(entries)
}

fn folder(dirs: &Dirs) -> PathBuf {
    dirs.state.join("runs")
}

fn file_name(time: Timestamp) -> String {
    time.strftime("%Y-%m.jsonl").to_string()
}
