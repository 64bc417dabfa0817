//! `agw-guard replay`: past tool calls, judged against the folders as they are today.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::Context;
use serde_json::Value;
use walkdir::WalkDir;

use super::Scope;
use crate::common::dirs::Dirs;
use crate::common::error::problem;
use crate::common::store::real_path;
use crate::common::text::without_bom;
use crate::guard::denials::Groups;
use crate::guard::event::Event;
use crate::guard::judge::{Verdict, judge};
use crate::guard::place::{Place, work_tree};
use crate::guard::policy::Policy;

#[derive(Default)]
struct Tally {
    verdicts: BTreeMap<Verdict, usize>,
    denials: Groups,
    /// A resumed session repeats the calls before it.
    seen: HashSet<String>,
    unreadable: usize,
}

pub fn run(scope: &Scope, top: usize, paths: &[PathBuf], dirs: &Dirs) -> anyhow::Result<()> {
    let policy = scope.policy(dirs)?;
    let (folders, mut files): (Vec<_>, Vec<_>) =
        paths.iter().cloned().partition(|path| path.is_dir());
    for folder in folders {
        for entry in WalkDir::new(&folder).min_depth(1) {
            // walkdir's own message would name the path and the cause twice.
            let entry = entry
                .map_err(|error| error.into_io_error().unwrap_or(ErrorKind::Other.into()))
                .with_context(|| format!("cannot list {}", folder.display()))?;
            if !entry.file_type().is_dir() && entry.path().extension() == Some("jsonl".as_ref()) {
                files.push(entry.into_path());
            }
        }
    }
    let mut tally = Tally::default();
    for file in &files {
        tally
            .add(file, scope, &policy, dirs)
            .with_context(|| format!("cannot read {}", file.display()))?;
    }
    if tally.verdicts.is_empty() {
        return Err(problem(
            "found no tool calls there",
            "name Claude Code's transcripts, such as ~/.claude/projects",
        ));
    }
    tally.print(top, &scope.policy)
}

impl Tally {
    fn add(
        &mut self,
        file: &Path,
        scope: &Scope,
        policy: &Policy,
        dirs: &Dirs,
    ) -> anyhow::Result<()> {
        let place_at = |task: &Path| Place::new(dirs, task, scope.tmp());
        let mut place = scope.task.as_deref().map(place_at).transpose()?;
        for line in BufReader::new(File::open(file)?).split(b'\n') {
            let line = line?;
            let line = String::from_utf8_lossy(&line);
            if !line.contains("\"tool_use\"") {
                continue;
            }
            let Ok(record) = serde_json::from_str::<Value>(without_bom(&line)) else {
                self.unreadable += 1;
                continue;
            };
            let folder = record["cwd"]
                .as_str()
                .map_or_else(std::env::current_dir, |folder| Ok(folder.into()))?;
            let place = match &mut place {
                Some(place) => place,
                // The session's first folder stands for its task, even if it is gone by now.
                None => {
                    let task = work_tree(&folder)
                        .filter(|_| folder.exists())
                        .unwrap_or_else(|| real_path(&folder));
                    place.insert(Place { task, ..place_at(Path::new("/"))? })
                }
            };
            let blocks = record["message"]["content"].as_array().into_iter().flatten();
            for call in blocks.filter(|block| block["type"] == "tool_use") {
                let (Some(tool), Some(input)) = (call["name"].as_str(), call["input"].as_object())
                else {
                    continue;
                };
                if call["id"].as_str().is_none_or(|id| self.seen.insert(id.to_owned())) {
                    self.judge(&Event::new(tool, input.clone(), folder.clone()), policy, place);
                }
            }
        }
        Ok(())
    }

    fn judge(&mut self, event: &Event, policy: &Policy, place: &Place) {
        let decision = judge(event, policy, place);
        *self.verdicts.entry(decision.verdict).or_default() += 1;
        let Some(reason) = decision.reasons.first().filter(|_| decision.verdict >= Verdict::Ask)
        else {
            return;
        };
        let who = reason.rule.as_ref().map_or(event.tool_name.as_str(), |(name, _)| name);
        self.denials.add(who, &reason.refusal.why, &reason.part);
    }

    fn print(self, top: usize, policy: &str) -> anyhow::Result<()> {
        let mut out = anstream::stdout().lock();
        let total: usize = self.verdicts.values().sum();
        let share = |(verdict, count): (&Verdict, &usize)| {
            format!("{count} {verdict} ({:.0}%)", 100.0 * *count as f64 / total as f64)
        };
        writeln!(
            out,
            "{total} calls under {policy}: {}",
            self.verdicts.iter().map(share).collect::<Vec<_>>().join(", ")
        )?;
        let kinds = self.denials.ranked();
        for group in kinds.iter().take(top) {
            writeln!(out, "\n{}", group.lines().join("\n"))?;
        }
        if kinds.len() > top {
            writeln!(out, "\n{} rarer kinds are not shown; see --top.", kinds.len() - top)?;
        }
        if self.unreadable > 0 {
            writeln!(out, "\nSkipped lines that were not JSON: {}", self.unreadable)?;
        }
        Ok(())
    }
}
