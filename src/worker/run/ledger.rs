//! Every run and what it cost. One file a month, so that the recent runs stay quick to read.

use std::collections::HashMap;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Ending, Goal, RunKind};
use crate::common::confined::Confined;
use crate::common::lock::Lock;
use crate::common::store;
use crate::worker::App;
use crate::worker::harness::HarnessKind;
use crate::worker::task::TaskName;

const VERSION: u32 = 1;

/// Written when the run starts, and again when it ends. The later line counts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub id: String,
    pub task: TaskName,
    pub kind: RunKind,
    pub goals: Vec<Goal>,
    pub harness: HarnessKind,
    pub model: Option<String>,
    pub is_background: bool,
    pub fingerprint: Option<String>,
    /// The request's head that the run was given.
    pub head: String,
    pub started: Timestamp,
    /// In USD: the most that the run was allowed.
    pub budget: Option<f64>,
    /// None while it runs.
    pub ended: Option<Timestamp>,
    pub ending: Option<Ending>,
    /// In USD, of this run alone. None while it runs, or if the harness does not say.
    pub cost: Option<f64>,
}

pub fn record(app: &App, entry: &Entry) -> anyhow::Result<()> {
    let _lock = Lock::acquire(&app.dirs.state.join("locks/ledger"))?;
    store::append_json(&folder(app).join(file_name(entry.started)), VERSION, entry)
}

/// The runs that started at or after `from`, oldest first. `Timestamp::UNIX_EPOCH` gives all.
pub fn since(app: &App, from: Timestamp) -> anyhow::Result<Vec<Entry>> {
    let (mut entries, mut place) = (Vec::<Entry>::new(), HashMap::new());
    let (files, first) = (Confined::new(folder(app)).list(""), file_name(from));
    for file in files.iter().filter(|file| **file >= first && file.ends_with(".jsonl")) {
        for entry in store::read_json_lines::<Entry>(&folder(app).join(file), VERSION)? {
            let at = *place.entry(entry.id.clone()).or_insert(entries.len());
            match entries.get_mut(at) {
                Some(earlier) => *earlier = entry,
                None => entries.push(entry),
            }
        }
    }
    entries.retain(|entry| entry.started >= from);
    Ok(entries)
}

fn folder(app: &App) -> PathBuf {
    app.dirs.state.join("runs")
}

fn file_name(time: Timestamp) -> String {
    time.strftime("%Y-%m.jsonl").to_string()
}
