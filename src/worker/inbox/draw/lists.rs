//! The queue and the files of a diff. Only the rows that fit are built.

use std::ops::Range;

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Paragraph};
use unicode_width::UnicodeWidthStr;

use super::{pane, style};
use crate::common::text;
use crate::worker::inbox::diff::Diff;
use crate::worker::inbox::item::Item;
use crate::worker::inbox::model::Inbox;
use crate::worker::inbox::queue::needs_decision;
use crate::worker::inbox::wrap::cut;
use crate::worker::publish::view::Tone;
use crate::worker::queue::{Row, RunState};

const WIDEST_TASK: usize = 24;

/// The entries to show, with the selected one in the middle where that is possible.
fn around(selected: usize, count: usize, room: usize) -> Range<usize> {
    let first = selected.saturating_sub(room / 2).min(count.saturating_sub(room));
    first..count.min(first + room)
}

fn pointer(is_selected: bool) -> Span<'static> {
    if is_selected { "▌".cyan() } else { " ".into() }
}

pub fn queue(frame: &mut Frame, inbox: &Inbox, area: Rect, is_wide: bool) {
    let (queue, status) = (&inbox.queue, &inbox.queue.status);
    let drafts: usize =
        status.rows.iter().filter(|row| needs_decision(row)).map(|row| row.drafts).sum();
    let mut title = vec![
        " agw".reset().bold(),
        format!(
            " {drafts} to decide · item {} of {} ",
            queue.count().min(queue.at + 1),
            queue.count()
        )
        .reset(),
    ];
    title
        .extend((!queue.filter.is_empty()).then(|| format!("/{} ", queue.filter).reset().yellow()));
    let age = match inbox.is_polling {
        true => " polling… ".into(),
        false => format!(" {}{} ", status.age(), if status.is_paused { ", paused" } else { "" }),
    };
    let block = match (is_wide, area.height) {
        (true, _) => pane().title(title).title_bottom(age),
        (false, 1) => Block::new(),
        (false, _) => Block::new().title(title).title(Line::from(age).dim().right_aligned()),
    };
    let inside = block.inner(area);
    let (width, per_item) = (usize::from(inside.width), if is_wide { 2 } else { 1 });
    let shown = around(queue.at, queue.count(), usize::from(inside.height) / per_item);
    let rows = Vec::from_iter(shown.filter_map(|at| Some((queue.get(at)?, at == queue.at))));
    let widest = rows.iter().map(|(row, _)| row.task.width()).max().unwrap_or(0).min(WIDEST_TASK);
    let mut lines = Vec::new();
    for (row, is_selected) in rows {
        let (badge, state) = state(row, inbox.items.get(&row.id));
        let tone = if row.is_quiet() { Tone::Faint } else { Tone::Strong };
        let name = if is_selected { Style::new().cyan().bold() } else { style(tone) };
        let name = Span::styled(format!("{:widest$}  ", cut(&row.task, widest)), name);
        let (start, room) = ([pointer(is_selected), badge, name], width.saturating_sub(widest + 6));
        let title = |room| {
            Span::styled(
                cut(&row.title, room),
                style(if row.is_quiet() { tone } else { Tone::Plain }),
            )
        };
        if is_wide {
            lines.push(Line::from_iter(start.into_iter().chain([title(room)])));
            let state = Span::styled(cut(&state.content, width.saturating_sub(4)), state.style);
            lines.push(Line::from(vec![pointer(is_selected), "   ".into(), state]));
        } else {
            let said =
                cut(&state.content, room.saturating_sub(row.title.width() + 2).max(room * 3 / 5));
            let title = title(room.saturating_sub(said.width() + 2));
            let gap = Span::raw(" ".repeat(room.saturating_sub(title.width() + said.width())));
            lines.push(Line::from_iter(start.into_iter().chain([
                title,
                gap,
                Span::styled(said, state.style),
            ])));
        }
    }
    frame.render_widget(Paragraph::new(lines).block(block), area);
}

/// A row's badge, and what was found or else what the owner has to do.
fn state(row: &Row, item: Option<&Item>) -> (Span<'static>, Span<'static>) {
    let (action, reason) = (&row.action, &row.reason);
    match (row.run, row.drafts) {
        _ if item.is_some_and(|item| !item.sending.is_empty()) => {
            (" ↑ ".yellow(), "Sending…".yellow())
        }
        _ if let Some(failure) = item.and_then(|item| item.failures.last()) => {
            (" ! ".red().bold(), text::one_line(&failure.cause, 300).red())
        }
        _ if let Some(news) = item.and_then(|item| item.news.last()) => {
            (" ! ".yellow().bold(), text::one_line(&news.text, 300).yellow())
        }
        (RunState::Snoozed | RunState::Muted, _) => (" z ".dim(), action.clone().dim()),
        (RunState::Running, _) => (" … ".yellow(), format!("{action} · {reason}").yellow()),
        (_, drafts @ 1..) => {
            let accepted = Some(row.accepted_drafts).filter(|count| *count > 0);
            let accepted = accepted.map(|count| format!("{count} accepted · ")).unwrap_or_default();
            let found = format!("{accepted}{}", row.findings);
            let found =
                if row.findings.contains("blocker") { found.red() } else { found.magenta() };
            (format!("{drafts:>2} ").magenta().bold(), found)
        }
        (RunState::Failed, _) => (" ! ".red(), format!("{action} · {reason}").red()),
        (RunState::Held | RunState::Due, _) => ("   ".into(), format!("{action} · {reason}").dim()),
        _ if !row.notices.is_empty() => (" ! ".yellow(), action.clone().dim()),
        _ => ("   ".into(), action.clone().dim()),
    }
}

/// The end of a path says the most.
pub fn path_end(path: &str, room: usize) -> String {
    let backwards: String = text::one_line(path, 1000).chars().rev().collect();
    cut(&backwards, room).chars().rev().collect()
}

/// Those that fit what is `typed`.
pub fn files(frame: &mut Frame, diff: &Diff, item: &str, typed: &str, area: Rect) {
    let item = format!(" {} ", cut(item, usize::from(area.width).saturating_sub(4)));
    let block =
        pane().title(item.reset().bold()).title_bottom(format!(" {} ", diff.size()).reset());
    let (inside, files) = (block.inner(area), diff.files_like(typed));
    let selected = files.binary_search(&diff.cursor.file).unwrap_or(0);
    let line = |at: usize| {
        let (file, is_selected) = (&diff.files[files[at]], files[at] == diff.cursor.file);
        let count =
            |sign: &str, count| if count == 0 { String::new() } else { format!(" {sign}{count}") };
        let counts = [
            count("●", file.cards.len()).magenta(),
            count("+", file.about.added).green(),
            count("−", file.about.removed).red(),
        ];
        let room = usize::from(inside.width)
            .saturating_sub(1 + counts.iter().map(Span::width).sum::<usize>());
        let name = path_end(file.name(), room);
        let name = Span::raw(name.clone() + &" ".repeat(room.saturating_sub(name.width())));
        let name = if is_selected { name.cyan().bold() } else { name };
        Line::from_iter([pointer(is_selected), name].into_iter().chain(counts))
    };
    let lines = Vec::from_iter(around(selected, files.len(), inside.height.into()).map(line));
    frame.render_widget(Paragraph::new(lines).block(block), area);
}
