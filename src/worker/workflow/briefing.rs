//! `_scratch/BRIEFING.md`: the last run's result, dated. Earlier ones are in `_scratch/history/`.

use std::time::SystemTime;

use anyhow::Result;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::common::{mask, text};
use crate::worker::harness::Ending;
use crate::worker::run::{Brief, RunRequest};
use crate::worker::task::{BRIEFING, STATE, Task};

/// How the last line begins, which dates it.
const FOOTER: &str = "_From the ";
const NO_ANSWER: &str = "The run wrote no briefing and gave no answer.";

#[derive(Clone, PartialEq)]
pub struct Briefing {
    pub text: String,
    pub written: SystemTime,
}

impl Briefing {
    pub fn read(task: &Task) -> Option<Self> {
        let written = task.files().open(BRIEFING).ok()??.metadata().ok()?.modified().ok()?;
        let text = String::from_utf8_lossy(&task.files().read(BRIEFING).ok()??).into_owned();
        Some(Self { text, written }).filter(|briefing| !briefing.text.trim().is_empty())
    }

    pub fn date(&self, format: &str) -> String {
        let time = Timestamp::try_from(self.written).unwrap_or_default();
        time.to_zoned_datetime(TimeZone::system()).strftime(format).to_string()
    }

    /// Before a run, which may write over it or be killed. The name is the same each time.
    pub(super) fn copy_to_history(&self, task: &Task, label: &str) -> Result<()> {
        if self.text.starts_with(NO_ANSWER) {
            return Ok(());
        }
        let name = format!("BRIEFING.{}{label}.md", self.date("%Y%m%d-%H%M%S%.3f"));
        task.files().write(format!("_scratch/history/{name}"), self.text.as_bytes())
    }

    fn write(&self, task: &Task) -> Result<()> {
        task.files().write_dated(BRIEFING, self.text.as_bytes(), self.written)
    }

    /// `news` go first, since the first step's own first line may be untrue by now. They replace a
    /// first line that begins with `outdated`.
    pub(super) fn add_verification(
        task: &Task,
        outdated: &str,
        news: &[String],
        answer: &str,
    ) -> Result<()> {
        let old = Self::read(task).map(|briefing| briefing.text).unwrap_or_default();
        let old = match old.strip_prefix(outdated) {
            Some(rest) => rest.split_once('\n').unwrap_or_default().1,
            None if news.is_empty() && answer.is_empty() => return Ok(()),
            None => &old,
        };
        let (body, footer) = old.split_at(old.rfind(FOOTER).unwrap_or(old.len()));
        let answer = Some(mask::mask_credible(answer.trim())).filter(|answer| !answer.is_empty());
        let answer =
            answer.map(|answer| format!("## Verification\n\n{answer}")).unwrap_or_default();
        let parts = [&news.join("\n"), body, &answer, footer].map(|part| part.trim().to_owned());
        let text =
            Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("\n\n") + "\n";
        Self { text, written: SystemTime::now() }.write(task)
    }

    /// After a run, given the briefing from `before` it and the agent's final `answer`. Returns
    /// the first line of a follow-up's, which does not take the briefing's place.
    pub(super) fn finish(
        task: &Task,
        request: &RunRequest,
        before: Option<Self>,
        ending: &Ending,
        answer: &str,
    ) -> Result<Option<String>> {
        let now = Self::read(task);
        let written = now.clone().filter(|now| Some(now) != before.as_ref());
        let text = match (written, answer.trim()) {
            (Some(written), _) => written.text,
            _ if *ending != Ending::Done => {
                return before
                    .filter(|_| now.is_none())
                    .map_or(Ok(()), |it| it.write(task))
                    .map(|()| None);
            }
            (None, "") => NO_ANSWER.to_owned(),
            (None, answer) => mask::mask_credible(answer),
        };
        // An agent that adds to the last briefing leaves its date in the middle.
        let is_date = |line: &str| {
            line.starts_with(FOOTER) && line.contains(" run of 2") && line.ends_with("._")
        };
        let lines = text::without_bom(&text).lines().filter(|line| !is_date(line));
        let mut new =
            Self { text: lines.collect::<Vec<_>>().join("\n"), written: SystemTime::now() };
        let first_line = new.text.trim().lines().next().unwrap_or_default().to_owned();
        let kind =
            if request.only_instructions { "follow-up" } else { request.kind.recorded_as.into() };
        let cut_short = if *ending == Ending::Done { "" } else { ", which did not finish" };
        let (date, commit) = (new.date("%F %R"), task.tip()?);
        let footer = format!("{FOOTER}{kind} run of {date}, at {}{cut_short}._", commit.short());
        new.text = format!("{}\n\n{footer}\n", new.text.trim_end());
        match before.filter(|_| request.only_instructions) {
            Some(before) => {
                new.copy_to_history(task, "-follow-up")?;
                before.write(task).map(|()| Some(first_line).filter(|line| line != NO_ANSWER))
            }
            None => new.write(task).map(|()| None),
        }
    }
}

/// The bytes of STATE.md.
pub(super) fn state(task: &Task) -> Option<Vec<u8>> {
    task.files().read(STATE).ok().flatten()
}

/// Saves a run the request that writing its own memory would take, unless it has done that.
pub(super) fn add_to_state(
    task: &Task,
    request: &RunRequest,
    brief: &Brief,
    before: Option<Vec<u8>>,
    answer: &str,
) -> Result<()> {
    // One that cannot be read is not written over.
    if !task.folder.is_dir()
        || answer.trim().is_empty()
        || task.files().read(STATE).ok() != Some(before.clone())
    {
        return Ok(());
    }
    let part = if let (part, of @ 2..) = brief.part {
        format!(", part {} of {of}", part + 1)
    } else {
        String::new()
    };
    let (kind, head, answer) =
        (request.kind.recorded_as, brief.range.head.short(), mask::mask_credible(answer.trim()));
    let gap = if before.is_some() { "\n" } else { "" };
    let added = format!("{gap}## The {kind} of {head}{part}\n\n{answer}\n");
    task.files().write(STATE, &[before.unwrap_or_default(), added.into_bytes()].concat())
}
