//! Drafts and threads, as boxes between the lines of the diff.

use crate::common::text;
use crate::worker::drafts::outcome::Outcome;
use crate::worker::drafts::{Action, Draft, threads};
use crate::worker::forge::{Thread, ThreadKind, Verdict, marker};
use crate::worker::git::CommitId;
use crate::worker::git::diff::{Place, Side};
use crate::worker::inbox::item::{Item, Remote};
use crate::worker::inbox::summary::severity_tone;
use crate::worker::inbox::wrap::wrap;
use crate::worker::publish::cited::Cited;
use crate::worker::publish::view::{self, Line, POSTED, Page, Tone};
use crate::worker::publish::{Preview, evidence};

/// The columns to the left of a card.
pub const INDENT: usize = 8;
/// Prose is hard to read in longer lines.
const WIDEST: usize = 110;
/// In lines, of a commit that a reply cites.
const LONGEST_CITED: usize = 40;
/// In lines. The draft's own tab has all of it.
const LONGEST_OUTPUT: usize = 6;

#[derive(Default)]
pub struct Card {
    /// The draft's id and version, if it is one.
    pub(super) draft: Option<(u32, usize)>,
    /// The thread that it is, or that it answers.
    pub thread: Option<String>,
    pub(super) path: Option<String>,
    /// None if it is on no line of this version.
    pub(super) line: Option<(Side, u32)>,
    /// The index of the file that shows it.
    pub(super) file: usize,
    page: Page,
    pub(super) rows: Vec<Line>,
    width: usize,
}

impl Card {
    pub fn draft(&self) -> Option<u32> {
        self.draft.map(|(id, _)| id)
    }

    /// A draft that answers a thread is the same one before that thread is known.
    pub(super) fn identity(&self) -> (Option<u32>, Option<String>) {
        (self.draft(), self.thread.clone().filter(|_| self.draft.is_none()))
    }

    pub(super) fn wrap(&mut self, width: usize) {
        if std::mem::replace(&mut self.width, width) != width {
            self.rows = wrap(&self.page.0, width.saturating_sub(INDENT).min(WIDEST));
        }
    }

    fn at(self, place: Option<&Place>) -> Self {
        let line = place.map(|place| (place.side, place.last));
        Self { path: place.map(|place| place.path.clone()).or(self.path), line, ..self }
    }
}

/// Each thread with the drafts that answer it, and then the other drafts of a review.
pub fn cards(item: &Item) -> Vec<Card> {
    let Some(head) = item.diff.as_ref().map(|diff| &diff.change.range.head) else {
        return Vec::new();
    };
    let previews = item.drafts.iter().filter_map(|draft| item.previews.get(&draft.id));
    let mut previews = Vec::from_iter(
        previews.filter(|it| it.draft.kind().is_some_and(|it| it.is_for_a_review())),
    );
    let draft = |preview: &Preview| draft_card(preview, item.sending.contains(&preview.draft.id));
    let mut cards = Vec::new();
    if let Some(Remote { topic, places, cited, .. }) = &item.remote {
        let is_current = topic.request.as_ref().is_some_and(|request| request.head == *head);
        for thread in &topic.threads {
            let place = places.get(&thread.id).filter(|_| is_current);
            let answers_it = |preview: &mut &Preview| {
                let id = preview.draft.content.as_ref().ok().and_then(|content| content.thread());
                id.and_then(|id| threads::find(topic, id)).is_some_and(|it| it.id == thread.id)
            };
            let answers = previews.extract_if(.., answers_it).map(draft);
            let cited = cited.get(&thread.id).map_or(&[][..], Vec::as_slice);
            let outcome = item
                .sent
                .iter()
                .find(|it| thread.notes.iter().any(|note| it.is_posted_as(note)))
                .and_then(Draft::outcome);
            cards.extend(
                thread_card(thread, place, cited, outcome).into_iter().chain(answers).map(|card| {
                    let path = thread.anchor.as_ref().map(|anchor| anchor.path.clone());
                    Card { thread: Some(thread.id.clone()), path, ..card }.at(place)
                }),
            );
        }
    }
    cards.extend(previews.into_iter().map(|preview| draft(preview).at(place_of(preview, head))));
    cards
}

/// Where an inline draft is at `head`: as a check has re-anchored it, or as it was written.
fn place_of<'a>(preview: &'a Preview, head: &CommitId) -> Option<&'a Place> {
    let Action::Inline(written) = preview.draft.action()? else { return None };
    let checked = preview.subject.code.as_ref().filter(|code| code.head == *head);
    let is_current = preview.draft.current.basis.head.as_ref() == Some(head);
    checked.map(|code| &code.place).or(is_current.then_some(written))
}

fn draft_card(preview: &Preview, is_sending: bool) -> Card {
    let (draft, mut page) = (&preview.draft, Page::default());
    let (tone, state) = match (is_sending, draft.is_accepted) {
        (true, _) => (Tone::Faint, "sending…"),
        (_, true) => (Tone::Good, "accepted"),
        _ => (severity_tone(draft.rank()), "undecided"),
    };
    page.add(tone, "┏ ", &format!("Draft {} · {} · {state}", draft.number, draft.label()));
    if let Some(blocker) = preview.blocker().filter(|_| preview.is_checked) {
        page.add(Tone::Bad, "┆ ", &text::one_line(&format!("{}: {blocker}", blocker.name()), 2000));
    }
    preview.remarks.iter().for_each(|it| page.add(Tone::Warning, "┆ ", &text::one_line(it, 2000)));
    if draft.kind().is_some_and(|kind| kind.posts_its_body()) && !preview.body.is_empty() {
        page.add(Tone::Strong, POSTED, preview.body.trim_end());
    }
    if let Some((proof, (tone, name, line))) = draft.proof.as_ref().zip(evidence::summary(preview))
    {
        page.add(tone, "┆ ", &text::one_line(&format!("{name} {line}"), 2000));
        evidence::excerpt(&mut page, proof, LONGEST_OUTPUT);
    }
    let path = if let Some(Action::Inline(place)) = draft.action() {
        Some(place.path.clone())
    } else {
        None
    };
    Card { draft: Some((draft.id, draft.current.line)), path, page, ..Card::default() }
}

/// None for a review that has no text but agw's marker.
fn thread_card(
    thread: &Thread,
    place: Option<&Place>,
    cited: &[Cited],
    outcome: Option<Outcome>,
) -> Option<Card> {
    let mut page = Page::default();
    let about = match (thread.kind, &thread.anchor, place) {
        (ThreadKind::Summary(Verdict::Approved), ..) => " · approved".into(),
        (ThreadKind::Summary(Verdict::ChangesRequested), ..) => " · requested changes".into(),
        (_, _, Some(place)) => format!(" · {}:{}", place.path.rsplit('/').next()?, place.last),
        (_, Some(anchor), None) => match anchor.line {
            Some(line) => format!(" · outdated, was on {}:{line}", anchor.path),
            None => format!(" · {}", anchor.path),
        },
        _ => String::new(),
    };
    let about = if thread.is_resolved { about + " · resolved" } else { about };
    let about = about + &outcome.map(|outcome| format!(" · {outcome}")).unwrap_or_default();
    let tone = |tone| if thread.is_resolved { Tone::Faint } else { tone };
    for note in &thread.notes {
        let body = marker::without_markers(&note.body);
        if body.is_empty() {
            continue;
        }
        let (corner, about) = if page.0.is_empty() { ("┌ ", &*about) } else { ("├ ", "") };
        page.add(tone(Tone::Heading), corner, &text::one_line(&(view::byline(note) + about), 300));
        page.add(tone(Tone::Plain), "│ ", &body);
    }
    for commit in cited {
        let end = page.0.len() + LONGEST_CITED;
        view::cited(&mut page, commit);
        if page.0.len() > end {
            let more = text::count(page.0.drain(end..).count(), "more line");
            page.add(Tone::Faint, "  ", &format!("… and {more}"));
        }
    }
    (!page.0.is_empty()).then(|| Card { page, ..Card::default() })
}
