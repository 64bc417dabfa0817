//! The notes that the owner has rejected or edited in a repository.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::History;
use crate::common::text;
use crate::worker::drafts::likeness::Words;
use crate::worker::drafts::{Action, Draft, End};
use crate::worker::task::Task;

/// In characters, of each text.
const LONGEST: usize = 500;
/// For a review: how many of each sort, and how many bytes in all.
const MOST_REJECTIONS: usize = 6;
const MOST_EDITS: usize = 4;
const MOST_BYTES: usize = 4000;
/// A draft is held against this many of the latest rejections.
const MOST_COMPARED: usize = 2000;
const RESEMBLES: f64 = 0.7;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Lesson {
    at: Timestamp,
    path: Option<String>,
    note: String,
    response: Response,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Response {
    /// With the reason, which may be empty.
    Rejected(String),
    /// Into this.
    Edited(String),
}

impl Lesson {
    pub(super) fn of(draft: &Draft) -> Option<Self> {
        let (content, short) =
            (draft.content.as_ref().ok()?, |text: &str| text::one_line(text, LONGEST));
        let (note, response) = match draft.end.as_ref()? {
            End::Rejected { reason } => (content.body.clone(), Response::Rejected(short(reason))),
            End::Sent { .. } => {
                let (before, after) =
                    draft.owners_edit().filter(|(before, after)| before != after)?;
                // So that an edit near the end of a long note is not cut off.
                let same =
                    before.chars().zip(after.chars()).take_while(|(old, new)| old == new).count();
                let from_the_edit = |text: &str| match same.saturating_sub(LONGEST / 2) {
                    0 => text.to_owned(),
                    skipped => String::from_iter("…".chars().chain(text.chars().skip(skipped))),
                };
                (from_the_edit(&before), Response::Edited(short(&from_the_edit(&after))))
            }
            _ => return None,
        };
        let path = if let Action::Inline(place) = &content.action {
            Some(place.path.clone())
        } else {
            None
        };
        Some(Self { at: draft.ended_at?, path, note: short(&note), response })
    }

    fn reason(&self) -> Option<&str> {
        if let Response::Rejected(reason) = &self.response { Some(reason) } else { None }
    }

    fn as_markdown(&self) -> String {
        let place = self
            .path
            .as_ref()
            .map(|path| format!(" on {}", text::one_line(path, 200)))
            .unwrap_or_default();
        let note = &self.note;
        match &self.response {
            Response::Rejected(reason) if reason.is_empty() => {
                format!("- Rejected{place}: {note}\n")
            }
            Response::Rejected(reason) => {
                format!("- Rejected{place}: {note}\n  The owner's reason: {reason}\n")
            }
            Response::Edited(after) => {
                format!("- Drafted{place}: {note}\n  The owner sent: {after}\n")
            }
        }
    }
}

/// Each with its task's name, the latest first.
pub struct Lessons(Vec<(String, Lesson)>);

impl Lessons {
    pub fn of(history: &History, task: &Task) -> Self {
        let repo = task.repo_name();
        let summaries = history.summaries.iter().filter(|it| it.repo.eq_ignore_ascii_case(&repo));
        let mut all = Vec::from_iter(
            summaries
                .flat_map(|it| it.lessons().into_iter().map(|lesson| (it.task.clone(), lesson))),
        );
        all.sort_by_key(|(_, lesson)| Reverse(lesson.at));
        Self(all)
    }

    /// As Markdown, those nearest to the `changed` files first. The task's own are left out, since
    /// its run has those already. Empty if there are none.
    pub fn for_review<'a>(&self, task: &Task, changed: impl Iterator<Item = &'a str>) -> String {
        let near = BTreeSet::from_iter(changed.flat_map(|path| Path::new(path).ancestors()));
        let closeness = |lesson: &Lesson| {
            let path = Path::new(lesson.path.as_deref().unwrap_or_default());
            let shared =
                path.ancestors().find(|it| near.contains(it)).map_or(0, |it| it.iter().count());
            (lesson.path.is_some() && near.contains(path), shared, lesson.reason() != Some(""))
        };
        let mut others = Vec::from_iter(
            self.0.iter().filter(|(name, _)| name != task.name.as_str()).map(|(_, it)| it),
        );
        others.sort_by_cached_key(|lesson| Reverse(closeness(lesson)));
        let (mut page, mut room, mut seen) =
            (String::new(), [MOST_EDITS, MOST_REJECTIONS], BTreeSet::new());
        for lesson in others {
            let room = &mut room[usize::from(lesson.reason().is_some())];
            if *room > 0 && seen.insert(&lesson.note) {
                let entry = lesson.as_markdown();
                if page.len() + entry.len() > MOST_BYTES {
                    break;
                }
                (*room, page) = (*room - 1, page + &entry);
            }
        }
        page
    }

    pub fn rejections(self) -> Rejections {
        let rejected =
            self.0.into_iter().filter(|(_, lesson)| lesson.reason().is_some()).take(MOST_COMPARED);
        Rejections(rejected.map(|(task, lesson)| (Words::of(&lesson.note), task, lesson)).collect())
    }
}

#[derive(Default)]
pub struct Rejections(Vec<(Words, String, Lesson)>);

impl Rejections {
    /// A sentence for the owner, if the text closely resembles any. It gives the latest reason.
    pub fn resembling(&self, body: &str) -> Option<String> {
        let words = Words::of(&text::one_line(body, LONGEST));
        let alike = Vec::from_iter(
            self.0.iter().filter(|(others, ..)| words.likeness(others) >= RESEMBLES),
        );
        let (_, task, lesson) =
            alike.iter().find(|it| it.2.reason() != Some("")).or(alike.first())?;
        let what =
            if alike.len() == 1 { "a note".into() } else { text::count(alike.len(), "note") };
        let day = lesson
            .at
            .to_zoned_datetime(jiff::tz::TimeZone::system())
            .strftime("%-d %b %Y")
            .to_string();
        let why = lesson
            .reason()
            .filter(|it| !it.is_empty())
            .map_or("no reason given".into(), |it| format!("\"{it}\""));
        Some(format!("It resembles {what} that you rejected ({task}, {day}): {why}"))
    }
}
