//! A session's file, which only ever grows.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use crate::worker::harness::SessionFile;

/// The few fields that matter. Top-level ones, so that no quoted text can pass for them.
#[derive(serde::Deserialize)]
struct Line {
    subtype: Option<String>,
    #[serde(rename = "totalCostUSD")]
    cost: Option<f64>,
}

pub fn find(config_dir: &Path, session: &str) -> Option<PathBuf> {
    let projects = config_dir.join("projects").read_dir().ok()?.flatten();
    let mut files = projects.map(|project| project.path().join(format!("{session}.jsonl")));
    files.find(|file| file.is_file())
}

pub fn measure(config_dir: &Path, session: &str) -> Option<SessionFile> {
    let path = find(config_dir, session)?;
    let mut reader = BufReader::new(std::fs::File::open(&path).ok()?);
    let mut found = SessionFile { path, bytes: 0, bytes_since_compaction: 0, cost: 0.0 };
    let mut line = Vec::new();
    while reader.read_until(b'\n', &mut line).ok()? > 0 {
        if let Ok(Line { subtype, cost }) = serde_json::from_slice(&line) {
            found.cost = cost.unwrap_or(found.cost);
            if subtype.as_deref() == Some("compact_boundary") {
                found.bytes_since_compaction = 0;
            }
        }
        found.bytes += line.len() as u64;
        found.bytes_since_compaction += line.len() as u64;
        line.clear();
    }
    Some(found)
}
