//! Sees that an agent's drafts arrive usable: slips are corrected, and duplicates merged.

use anyhow::Result;

use super::Settings;
use crate::common::text;
use crate::worker::drafts::likeness::Words;
use crate::worker::drafts::repair::{self, Files};
use crate::worker::drafts::{Action, Draft, End, Watch};
use crate::worker::git::Range;
use crate::worker::publish::DraftCheck;
use crate::worker::run::RunRequest;
use crate::worker::task::Task;

/// How alike two notes must be to count as one, on lines this near and elsewhere.
const NEAR_LINES: u32 = 3;
const ALIKE_NEARBY: f64 = 0.6;
const ALIKE_ON_NO_LINE: f64 = 0.8;

/// For the drafts of one session.
pub struct Repairer<'a> {
    check: DraftCheck<'a>,
    changed: Vec<String>,
}

impl<'a> Repairer<'a> {
    pub fn new(
        settings: &'a Settings,
        task: &'a Task,
        request: &'a RunRequest,
        range: &'a Range,
    ) -> Result<Self> {
        let changed = range
            .changed_paths(&task.repo()?)?
            .iter()
            .map(|path| path.display().to_string())
            .collect();
        let home = request.instructions.is_none().then_some(&*settings.dirs.home);
        Ok(Self { check: DraftCheck { task, range, threads: &request.last_notes, home }, changed })
    }

    pub fn repair(&self, draft: &str) -> String {
        repair::repair(draft, &Files { folder: &self.check.task.folder, changed: &self.changed })
    }

    /// What is still wrong once it is repaired, after the name of its file.
    pub fn fault(&self, file: &str, draft: &str) -> Option<String> {
        self.check
            .fault(&self.repair(draft))
            .map(|cause| format!("{}: {cause}", text::one_line(file, 200)))
    }

    pub fn faults(&self, drafts: &[Draft]) -> Vec<String> {
        let fault = |Draft { file, current, .. }: &Draft| match &current.fault {
            Some(cause) => Some(format!("{}: {cause}", text::one_line(file, 200))),
            None => self.fault(file, &current.text),
        };
        drafts.iter().filter_map(fault).collect()
    }
}

/// Where a part's draft says the same as an earlier part's, the more serious stays. The part began
/// at the journal's line `part_began`. Returns what to tell the owner.
pub fn merge_duplicates(watch: &Watch, part_began: usize) -> Result<Vec<String>> {
    let mut drafts = watch.record_turn()?;
    drafts.retain(|draft| watch.is_new(draft));
    drafts.sort_by_key(|draft| (draft.rank(), draft.approves(), draft.number));
    let (mut kept, mut notices) = (Vec::<(Draft, Words)>::new(), Vec::new());
    for draft in drafts {
        let Ok(content) = &draft.content else { continue };
        let words = Words::of(&content.body);
        let says_the_same =
            |(other, others_words): &&(Draft, Words)| match (other.action(), &content.action) {
                (Some(Action::Verdict { .. }), Action::Verdict { .. }) => true,
                // One session that wrote both meant two things.
                _ if (other.current.line > part_began) == (draft.current.line > part_began) => {
                    false
                }
                (Some(Action::Inline(one)), Action::Inline(two)) => {
                    let is_near = one.first <= two.last.saturating_add(NEAR_LINES)
                        && two.first <= one.last.saturating_add(NEAR_LINES);
                    one.path == two.path && is_near && words.likeness(others_words) >= ALIKE_NEARBY
                }
                (Some(Action::Note | Action::Inline(_)), Action::Note) => {
                    words.likeness(others_words) >= ALIKE_ON_NO_LINE
                }
                _ => false,
            };
        match kept
            .iter()
            .find(says_the_same)
            .map(|(other, _)| format!("merged into draft {}", other.number))
        {
            Some(reason) if watch.close(&draft, End::Retired { reason: reason.clone() })? => {
                notices.push(format!(
                    "Draft {} is {reason}, which says the same. Its text is in _scratch/history/",
                    draft.number
                ));
            }
            _ => kept.push((draft, words)),
        }
    }
    Ok(notices)
}
