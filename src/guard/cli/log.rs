//! `agw-guard log`

use std::io::Write;

use anyhow::Context;
use tz::{DateTime, TimeZone};

use crate::common::dirs::Dirs;
use crate::common::text::one_line;
use crate::guard::denials::Groups;
use crate::guard::judge::Verdict;
use crate::guard::{audit, explain};

/// How many groups of denials follow the list of decisions.
const SUMMARY: usize = 5;

#[derive(clap::Args)]
pub struct Options {
    /// How many of the latest decisions, or groups of denials, to show
    #[arg(short = 'n', long, value_name = "N", default_value_t = 50)]
    last: usize,
    /// Only this verdict
    #[arg(long, value_parser = ["allow", "none", "ask", "deny"])]
    verdict: Option<String>,
    /// Only calls made in a folder whose path contains this text, such as a task's name
    #[arg(long, value_name = "TEXT")]
    task: Option<String>,
    /// Show only the denials, grouped by cause
    #[arg(long, conflicts_with_all = ["json", "verdict"])]
    denials: bool,
    /// One JSON object per line
    #[arg(long)]
    json: bool,
}

pub fn run(options: &Options, dirs: &Dirs) -> anyhow::Result<()> {
    let mut entries = audit::read(dirs)
        .with_context(|| format!("cannot read the log in {}", dirs.state.display()))?;
    entries.retain(|entry| {
        options.verdict.as_ref().is_none_or(|verdict| *verdict == entry.verdict.to_string())
            && options.task.as_ref().is_none_or(|task| entry.folder.contains(task))
    });
    let mut out = anstream::stdout().lock();
    entries.retain(|entry| !options.denials || entry.verdict == Verdict::Deny);
    if entries.is_empty() && !options.json {
        writeln!(out, "The log has no decisions to show.")?;
    }
    let zone =
        std::env::var("TZ").map_or_else(|_| TimeZone::local(), |it| TimeZone::from_posix_tz(&it));
    let zone = zone.unwrap_or_else(|_| TimeZone::utc());
    let latest = if options.denials { 0 } else { options.last };
    for entry in entries.iter().skip(entries.len().saturating_sub(latest)) {
        if options.json {
            writeln!(out, "{}", serde_json::to_string(entry)?)?;
            continue;
        }
        let time = local_time(&entry.time, &zone).unwrap_or_else(|| one_line(&entry.time, 19));
        let (verdict, style) = (entry.verdict, explain::style(entry.verdict));
        let folder = entry.folder.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
        let folder = one_line(folder, 30);
        let (tool, subject) = (one_line(&entry.tool, 50), one_line(&entry.subject, 100));
        writeln!(out, "{time}  {style}{verdict:5}{style:#}  {folder}  {tool}  {subject}")?;
        if !entry.why.is_empty() {
            writeln!(out, "{:28}{}", "", one_line(&entry.why, 160))?;
        }
    }
    if options.json {
        return Ok(());
    }
    let groups = Groups::of(&entries);
    let groups = groups.ranked();
    let shown = if options.denials { options.last } else { SUMMARY };
    if !groups.is_empty() && !options.denials {
        writeln!(out, "\nThe most frequent denials in the log:")?;
    }
    for group in groups.iter().take(shown) {
        writeln!(out, "{}", [group.lines(), group.offer(dirs)].concat().join("\n"))?;
    }
    if groups.len() > shown {
        let all = groups.len();
        writeln!(out, "`agw-guard log --denials -n {all}` shows all {all} causes.")?;
    }
    Ok(())
}

fn local_time(stored: &str, zone: &TimeZone) -> Option<String> {
    let since =
        humantime::parse_rfc3339(stored).ok()?.duration_since(std::time::UNIX_EPOCH).ok()?;
    let time = DateTime::from_timespec(since.as_secs().cast_signed(), 0, zone.as_ref()).ok()?;
    Some(time.to_string().get(..19)?.replace('T', " "))
}
