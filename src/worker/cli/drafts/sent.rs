//! `agw-run sent`.

use std::io::Write;

use anyhow::Result;
use jiff::tz::TimeZone;

use crate::common::text;
use crate::worker::app::App;
use crate::worker::cli::first_of_days;
use crate::worker::drafts::{Consent, JOURNAL, sent};
use crate::worker::task::{Archive, Task, state_folder};

const FORMAT_VERSION: u32 = 1;

pub fn run(app: &App, days: u16, json: bool) -> Result<()> {
    let zone = TimeZone::system();
    let (first, from) = first_of_days(days)?;

    let tasks = Task::names(&app.dirs)
        .into_iter()
        .map(|name| (name.to_string(), state_folder(&app.dirs, &name)));
    let archives = Archive::all(&app.dirs).map(|archive| (archive.task, archive.folder));
    let mut all = Vec::new();
    for (task, folder) in tasks.chain(archives) {
        // Nothing in it can be later than its last line.
        let changed = folder.join(JOURNAL).metadata().and_then(|it| it.modified());
        if changed.is_ok_and(|at| jiff::Timestamp::try_from(at).is_ok_and(|at| at < from)) {
            continue;
        }
        all.extend(sent::in_journal(&task, folder.join(JOURNAL))?);
    }
    all.retain(|sent| sent.at >= from);
    all.sort_by_key(|sent| sent.at);
    // A task whose clean-up was cut short has its journal in both places.
    all.dedup_by_key(|sent| (sent.at, sent.task.clone()));

    let mut out = anstream::stdout().lock();
    if json {
        return Ok(writeln!(
            out,
            "{}",
            serde_json::json!({"version": FORMAT_VERSION, "sent": all})
        )?);
    } else if all.is_empty() {
        writeln!(out, "Nothing was sent since {first}.")?;
    }
    for sent in all {
        let time = sent.at.to_zoned_datetime(zone.clone()).strftime("%F %R").to_string();
        let why =
            if sent.consent == Some(Consent::Standing) { " (allowed by your config)" } else { "" };
        let outcome = sent.outcome.map(|outcome| format!(" [{outcome}]")).unwrap_or_default();
        let what = text::one_line(&format!("{}{why}: {}{outcome}", sent.summary, sent.url), 400);
        writeln!(out, "{time}  {} {}  {what}", sent.task, sent.number)?;
    }
    Ok(())
}
