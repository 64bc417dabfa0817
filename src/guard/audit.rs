//! The log of decisions: private, bounded in size, with secrets masked.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::event::Event;
use super::judge::{Decision, Verdict};
use crate::common::dirs::Dirs;
use crate::common::mask::mask;

const VERSION: u32 = 1;
/// The log is this file and the one before it.
const FILE_BYTES: u64 = 4 << 20;
const SUBJECT_CHARS: usize = 2000;

#[derive(Debug, Deserialize, Serialize)]
pub struct Entry {
    pub version: u32,
    /// RFC 3339, in UTC.
    pub time: String,
    pub verdict: Verdict,
    pub policy: String,
    pub session: String,
    pub folder: String,
    pub tool: String,
    pub subject: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub why: String,
    /// The rule that refused the call.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub rule: String,
    /// Lines for the policy that would have allowed it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub remedy: String,
}

/// Cuts at a blank, since half a token might be too short to be masked.
fn shortened(text: &str) -> &str {
    if text.len() <= SUBJECT_CHARS {
        return text;
    }
    text[..text.floor_char_boundary(SUBJECT_CHARS)].trim_end_matches(|c: char| !c.is_whitespace())
}

impl Entry {
    pub fn new(event: Option<&Event>, policy: &str, decision: &Decision) -> Self {
        let field = |get: fn(&Event) -> &str| mask(shortened(event.map_or("", get)));
        let reason = decision.reasons.first();
        Self {
            version: VERSION,
            time: humantime::format_rfc3339_micros(std::time::SystemTime::now()).to_string(),
            verdict: decision.verdict,
            policy: policy.to_owned(),
            session: field(|event| &event.session_id),
            folder: field(|event| event.cwd.to_str().unwrap_or_default()),
            tool: field(|event| &event.tool_name),
            subject: match event {
                // No file holds that code, so the owner can read it only here.
                Some(event) if decision.runs_inline_code => mask(event.subject()),
                _ => field(Event::subject),
            },
            why: mask(reason.map_or("", |reason| &reason.refusal.why)),
            rule: mask(reason.and_then(|reason| reason.rule.as_ref()).map_or("", |rule| &rule.0)),
            remedy: mask(decision.remedy.as_deref().unwrap_or_default()),
        }
    }
}

pub fn files(dirs: &Dirs) -> [PathBuf; 2] {
    [dirs.state.join("guard.1.jsonl"), dirs.state.join("guard.jsonl")]
}

fn open(path: &Path) -> io::Result<File> {
    OpenOptions::new().append(true).create(true).mode(0o600).open(path)
}

pub fn append(dirs: &Dirs, entry: &Entry) -> io::Result<()> {
    let mut line = serde_json::to_vec(entry)?;
    line.push(b'\n');
    write(dirs, &line)
}

/// The file to which guards append, with room in it. A guard that has only this file of the state
/// folder can neither create it nor move it when it is full.
pub fn make_room(dirs: &Dirs) -> io::Result<PathBuf> {
    let [_, current] = files(dirs);
    write(dirs, b"").and_then(|()| open(&current)).map(|_| current)
}

fn write(dirs: &Dirs, bytes: &[u8]) -> io::Result<()> {
    let [older, current] = files(dirs);
    let mut file = open(&current).or_else(|_| {
        DirBuilder::new().recursive(true).mode(0o700).create(&dirs.state)?;
        open(&current)
    })?;
    file.write_all(bytes)?;
    // Of several guards that see a full file, only the first may move it.
    if file.metadata()?.len() > FILE_BYTES
        && file.try_lock().is_ok()
        && fs::metadata(&current)?.len() > FILE_BYTES
    {
        fs::rename(current, older)?;
    }
    Ok(())
}

/// Oldest first. A line that a full disk cut short is passed over.
pub fn read(dirs: &Dirs) -> io::Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for path in files(dirs).iter().filter(|path| path.exists()) {
        entries
            .extend(fs::read(path)?.split(|byte| *byte == b'\n').flat_map(serde_json::from_slice));
    }
    Ok(entries)
}
