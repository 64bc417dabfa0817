//! The page on which an item opens, and the log of its last run.

use crate::worker::drafts::outcome::Outcome;
use std::io::{Read, Seek, SeekFrom};

use jiff::Timestamp;

use super::item::{Item, Remote};
use crate::common::text;
use crate::worker::forge::{PipelineState, Request, ThreadKind, Verdict, marker};
use crate::worker::publish::Blocker;
use crate::worker::publish::view::{self, Page, Tone};
use crate::worker::queue::{Row, clock};

/// The diff has the rest of the threads and of the conversation.
const THREADS_SHOWN: usize = 20;
const COMMENTS_SHOWN: usize = 3;
const LOG_BYTES_SHOWN: u64 = 64 << 10;

pub fn page(row: &Row, item: &Item) -> Page {
    let mut page = Page::default();
    let title = if row.title.is_empty() { &row.task } else { &row.title };
    page.add(Tone::Strong, "", format!("{title}  {}", row.label).trim_end());
    // First, since it counts as seen once this page has been.
    item.news.iter().for_each(|news| page.field(Tone::Warning, "News", &news.text));
    let request = item.remote.as_ref().and_then(|remote| remote.topic.request.as_ref());
    match &item.remote {
        Some(remote) => page.field(Tone::Plain, "By", &origin(remote)),
        None if row.locator.is_some() && item.trouble.is_none() => {
            page.field(Tone::Faint, "By", "…")
        }
        None => {}
    }
    match item.diff.as_ref().filter(|diff| diff.file_count() > 0) {
        Some(diff) => page.field(Tone::Plain, "Size", &diff.size()),
        None if item.task.is_none() && request.is_some() => {
            page.field(Tone::Faint, "Size", "not fetched yet; press d to fetch it")
        }
        None => {}
    }
    request.into_iter().for_each(|request| standing(&mut page, request));
    page.field(Tone::Plain, "You", &row.action);
    page.field(Tone::Plain, "Agent", &row.reason_and_blocked());
    page.field(
        Tone::Good,
        "Next",
        row.next
            .as_deref()
            .filter(|_| row.drafts == 0 && item.briefing.is_none())
            .unwrap_or_default(),
    );
    row.notices.iter().for_each(|notice| page.field(Tone::Warning, "Notice", notice));
    page.field(Tone::Bad, "Error", item.trouble.as_deref().unwrap_or_default());
    item.failures.iter().for_each(|failure| page.field(Tone::Bad, "Send", &failure.cause));
    moved(&mut page, item);

    findings(&mut page, item);
    sent(&mut page, item);
    if let Some(Remote { topic, .. }) =
        item.remote.as_ref().filter(|it| !it.topic.description.trim().is_empty())
    {
        page.heading("Description");
        markdown(&mut page, &marker::without_markers(&topic.description));
    }
    if let Some(briefing) = &item.briefing {
        page.heading(&format!("Briefing, {}", briefing.date("%-d %b %H:%M")));
        markdown(&mut page, &briefing.text);
    }
    item.remote.iter().for_each(|remote| threads(&mut page, remote));
    page
}

pub fn moved(page: &mut Page, item: &Item) {
    page.field(Tone::Warning, "Warning", item.moved.as_deref().unwrap_or_default());
}

fn origin(Remote { topic, .. }: &Remote) -> String {
    let age = clock::roughly(clock::age(topic.created_at, Timestamp::now()));
    let branches = topic.request.as_ref().map(|request| {
        let draft = if request.is_draft { ", a draft" } else { "" };
        format!(", {} into {}{draft}", request.source_branch, request.target_branch)
    });
    format!("{}, {age} ago{}", topic.author.login, branches.unwrap_or_default())
}

fn standing(page: &mut Page, request: &Request) {
    let failed = text::paths(request.pipeline.failed.iter().map(|job| &job.name));
    let (tone, state) = match (request.pipeline.state, failed.is_empty()) {
        (PipelineState::Running, false) => {
            (Tone::Bad, format!("running, and has failed: {failed}"))
        }
        (_, false) => (Tone::Bad, format!("failed: {failed}")),
        (PipelineState::Failed, _) => (Tone::Bad, "failed".into()),
        (PipelineState::Running, _) => (Tone::Warning, "running".into()),
        (PipelineState::Halted, _) => {
            (Tone::Warning, format!("not finished: {}", text::paths(&request.pipeline.halted)))
        }
        (PipelineState::Passed, _) => (Tone::Good, "passed".into()),
        (PipelineState::Unknown, _) => (Tone::Faint, "your token may not read it".into()),
        (PipelineState::None, _) => (Tone::Faint, "none".into()),
    };
    page.field(tone, "CI", &state);
    let reviews = request.standing_reviews();
    let given = reviews.iter().map(|review| {
        let is_old = review.head.as_ref().is_some_and(|head| *head != request.head);
        let what = match review.verdict {
            Verdict::Approved if !review.is_from_member => "(not a member) approved",
            Verdict::Approved => "approved",
            Verdict::ChangesRequested => "requested changes",
            Verdict::Commented => "commented",
        };
        format!("{} {what}{}", review.author.login, if is_old { " earlier" } else { "" })
    });
    let awaited =
        request.awaited.iter().map(|account| format!("{} was asked to review", account.login));
    let tone = match reviews.iter().any(|review| review.verdict == Verdict::ChangesRequested) {
        true => Tone::Warning,
        false => Tone::Plain,
    };
    page.field(tone, "Reviews", &Vec::from_iter(given.chain(awaited)).join(", "));
}

fn findings(page: &mut Page, item: &Item) {
    let mut previews =
        Vec::from_iter(item.drafts.iter().filter_map(|it| item.previews.get(&it.id)));
    previews.sort_by_key(|preview| (!preview.draft.is_reproduced(), preview.draft.rank()));
    if !previews.is_empty() {
        page.heading("Drafts");
    }
    let widest = previews.iter().map(|it| it.draft.label().chars().count()).max().unwrap_or(0);
    for preview in previews {
        let draft = &preview.draft;
        let (tone, state) = match preview.blocker().filter(|_| preview.is_checked) {
            _ if item.sending.contains(&draft.id) => (Tone::Faint, "sending… ".into()),
            Some(Blocker::Follows(_) | Blocker::Unsigned) | None => {
                (severity_tone(draft.rank()), String::new())
            }
            Some(blocker) => (Tone::Faint, format!("{}: ", blocker.name())),
        };
        let margin = format!("{}{:>2} ", if draft.is_accepted { '+' } else { ' ' }, draft.number);
        let tone = if draft.is_accepted { Tone::Good } else { tone };
        let proof =
            draft.proof.as_ref().map(|proof| format!("[{}] ", proof.label())).unwrap_or_default();
        let line = format!(
            "{:widest$}  {state}{proof}{}",
            draft.label(),
            text::one_line(&preview.body, 300)
        );
        page.add_cut(tone, &margin, line.trim_end());
    }
}

fn sent(page: &mut Page, item: &Item) {
    if !item.sent.is_empty() {
        page.heading("Sent notes");
    }
    let widest = item.sent.iter().map(|it| it.label().chars().count()).max().unwrap_or(0);
    for (draft, outcome) in item.sent.iter().filter_map(|it| Some((it, it.outcome()?))) {
        let start =
            draft.content.as_ref().map(|it| text::one_line(&it.body, 300)).unwrap_or_default();
        let tone = if outcome == Outcome::Addressed { Tone::Good } else { Tone::Plain };
        page.add_cut(
            tone,
            &format!("{:>3} ", draft.number),
            &format!("{:widest$}  {:<9}  {start}", draft.label(), outcome.to_string()),
        );
    }
}

pub fn severity_tone(rank: usize) -> Tone {
    [Tone::Bad, Tone::Warning].get(rank).copied().unwrap_or(Tone::Plain)
}

fn markdown(page: &mut Page, text: &str) {
    for line in text::without_bom(text).trim().lines() {
        page.add(if line.starts_with('#') { Tone::Strong } else { Tone::Plain }, "│ ", line);
    }
}

fn threads(page: &mut Page, Remote { topic, places, .. }: &Remote) {
    let (mut open, comments): (Vec<_>, Vec<_>) =
        topic.threads.iter().partition(|thread| thread.kind == ThreadKind::Discussion);
    open.retain(|thread| !thread.is_resolved);
    if !open.is_empty() {
        page.heading(&text::count(open.len(), "open thread"));
    }
    for (thread, last) in
        open.iter().take(THREADS_SHOWN).filter_map(|it| Some((it, it.notes.last()?)))
    {
        let path = thread.anchor.as_ref().map(|anchor| anchor.path.clone());
        let place = places.get(&thread.id).map(ToString::to_string).or(path).unwrap_or_default();
        let line =
            format!("{place} {}: {}", last.author.login, marker::without_markers(&last.body));
        page.add_cut(Tone::Plain, "│ ", &text::one_line(&line, 300));
    }
    let notes = comments.iter().flat_map(|thread| &thread.notes);
    let mut notes = Vec::from_iter(notes.map(|note| (note, marker::without_markers(&note.body))));
    notes.retain(|(_, body)| !body.is_empty());
    for (note, body) in &notes[notes.len().saturating_sub(COMMENTS_SHOWN)..] {
        page.heading(&view::byline(note));
        markdown(page, body);
    }
}

pub fn without_a_diff(item: &Item) -> Page {
    let mut page = Page::default();
    match (&item.trouble, &item.task) {
        _ if item.is_being_set_up => page.add(Tone::Faint, "", "Fetching the change…"),
        (Some(trouble), _) => page.add(Tone::Bad, "", trouble),
        (None, Some(_)) => page.add(Tone::Faint, "", "Reading the diff…"),
        (None, None) => {
            page.add(Tone::Faint, "", "This item has no task yet. Press d to fetch it.")
        }
    }
    page
}

/// The end of the last run's log.
pub fn log(item: &Item) -> Page {
    let read = || {
        let mut file = std::fs::File::open(item.task.as_ref()?.last_log()?).ok()?;
        let (start, mut bytes) =
            (file.metadata().ok()?.len().saturating_sub(LOG_BYTES_SHOWN), Vec::new());
        file.seek(SeekFrom::Start(start)).and_then(|_| file.read_to_end(&mut bytes)).ok()?;
        Some((start > 0, String::from_utf8_lossy(&bytes).into_owned()))
    };
    let mut page = Page::default();
    match read() {
        Some((is_cut, log)) => {
            if is_cut {
                page.add(Tone::Faint, "", "`agw-run log` prints the earlier lines too.");
            }
            page.add(Tone::Plain, "│ ", log.trim_end());
        }
        None => page.add(Tone::Faint, "", "No agent has run on this item. Press R to start a run."),
    }
    page
}
