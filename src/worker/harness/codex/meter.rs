//! What a Codex turn costs. Its events give the tokens only at the end, so they are read from its
//! transcript, which gets a record after each answer.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use crate::worker::harness::prices::{self, Price, Tokens};

#[derive(Default)]
pub struct Meter {
    prices: BTreeMap<String, Price>,
    session_file: Option<BufReader<File>>,
    /// The part of the last line that has been written so far.
    line: Vec<u8>,
    model: String,
    spent: Option<f64>,
    /// Notices that the owner has not been shown.
    pub warning: Option<String>,
    has_warned: bool,
}

/// What the hook gets when the session starts.
#[derive(Deserialize)]
struct Start {
    transcript_path: Option<PathBuf>,
    model: String,
}

impl Meter {
    pub fn new(prices: BTreeMap<String, Price>) -> Self {
        Self { prices, ..Self::default() }
    }

    /// In USD. `start` is the file in which the hook has saved its input.
    pub fn read(&mut self, start: &Path) -> Option<f64> {
        if self.session_file.is_none() && self.spent.is_none() {
            let start: Start = serde_json::from_slice(&std::fs::read(start).ok()?).ok()?;
            self.model = start.model;
            self.session_file = File::open(start.transcript_path?).ok().map(BufReader::new);
        }
        while let Some(session_file) = &mut self.session_file
            && session_file.read_until(b'\n', &mut self.line).is_ok()
            && self.line.ends_with(b"\n")
        {
            let record: Value = serde_json::from_slice(&self.line).unwrap_or_default();
            self.line.clear();
            if record["type"] == "token_usage_record" {
                let payload = &record["payload"];
                payload["model"].as_str().inspect(|model| self.model = (*model).to_owned());
                self.add(&payload["usage"]);
            }
        }
        self.spent
    }

    /// `usage` is the whole turn's. It counts if the transcript has told nothing.
    pub fn finish(&mut self, start: &Path, usage: &Value) {
        if self.read(start).is_none() {
            self.add(usage);
            self.warning = Some(
                "Codex reported its token use only at the end, so the budget could not be enforced"
                    .into(),
            );
        }
    }

    fn add(&mut self, usage: &Value) {
        let Ok(tokens) = Tokens::deserialize(usage) else { return };
        let (price, is_known) = prices::of(&self.model, &self.prices);
        self.spent = Some(self.spent.unwrap_or(0.0) + price.cost(&tokens));
        if !is_known && !std::mem::replace(&mut self.has_warned, true) {
            self.warning = Some(format!(
                "No price is known for {0}, so agw assumes a high one; set it under [run.prices.\"{0}\"]",
                self.model
            ));
        }
    }
}
