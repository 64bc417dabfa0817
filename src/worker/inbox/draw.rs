//! The inbox on the screen: the queue above the draft, or beside it where there is room.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, List, ListItem, ListState, Padding, Paragraph};
use unicode_width::UnicodeWidthStr;

use super::keys::HELP;
use super::model::{Inbox, Mode, Question, needs_decision};
use super::wrap::wrap;
use crate::common::text;
use crate::worker::drafts::{Draft, Kind};
use crate::worker::publish::Blocker;
use crate::worker::publish::view::{self, POSTED, Page, Tone};
use crate::worker::queue::{Row, RunState};

const SMALLEST: (u16, u16) = (50, 14);
const SIDE_BY_SIDE: u16 = 110;
const QUEUE_WIDTH: u16 = 36;

fn style(tone: Tone) -> Style {
    match tone {
        Tone::Plain => Style::new(),
        Tone::Strong => Style::new().bold(),
        Tone::Faint => Style::new().dim(),
        Tone::Heading => Style::new().cyan(),
        Tone::Good | Tone::Added => Style::new().green(),
        Tone::Warning => Style::new().yellow(),
        Tone::Bad | Tone::Removed => Style::new().red(),
    }
}

fn lines(rows: &[view::Line]) -> Paragraph<'_> {
    Paragraph::new(Vec::from_iter(rows.iter().map(|row| {
        let margin = match &*row.margin {
            POSTED => Style::new().fg(Color::Magenta),
            pointer if pointer.starts_with('>') => style(row.tone).reversed(),
            _ => Style::new().dim(),
        };
        Line::from(vec![
            Span::styled(&*row.margin, margin),
            Span::styled(&*row.text, style(row.tone)),
        ])
    })))
}

fn pane<'a>() -> Block<'a> {
    Block::bordered().border_type(BorderType::Rounded).border_style(Style::new().dark_gray())
}

pub fn draw(frame: &mut Frame, inbox: &mut Inbox) {
    let area = frame.area();
    if area.width < SMALLEST.0 || area.height < SMALLEST.1 {
        let (columns, rows) = SMALLEST;
        return frame.render_widget(format!("The inbox needs {columns}x{rows}."), area);
    }
    let notices = wrap(&notices(inbox), area.width.into());
    let notices = &notices[..notices.len().min(usize::from(area.height / 5))];
    let heights =
        [Constraint::Fill(1), Constraint::Length(notices.len() as u16), Constraint::Length(1)];
    let [main, above_footer, last_row] = Layout::vertical(heights).areas(area);
    frame.render_widget(lines(notices), above_footer);
    footer(frame, inbox, last_row);
    if inbox.mode == Mode::Help {
        return help(frame, main);
    }
    let is_wide = area.width >= SIDE_BY_SIDE;
    let rows = inbox.status.rows.len().clamp(1, usize::from(area.height / 8).max(1)) as u16;
    let [left, right] = match is_wide {
        true => {
            Layout::horizontal([Constraint::Length(QUEUE_WIDTH), Constraint::Fill(1)]).areas(main)
        }
        false => Layout::vertical([Constraint::Length(rows + 1), Constraint::Fill(1)]).areas(main),
    };
    queue(frame, inbox, left, is_wide);
    page(frame, inbox, right);
}

/// The latest message or, without one, what is wrong with the queue.
fn notices(inbox: &Inbox) -> Page {
    let mut page = Page::default();
    match (&inbox.message, inbox.status.problems.iter().find(|it| it.needs_owner)) {
        (Some((tone, message)), _) => page.add(*tone, " ", &text::one_line(message, 1000)),
        (None, Some(problem)) => {
            let remedy = problem.remedy.as_deref().unwrap_or_default();
            page.add(Tone::Bad, " ", &format!("{}: {}. {remedy}", problem.source, problem.cause));
        }
        (None, None) => {}
    }
    page
}

fn queue(frame: &mut Frame, inbox: &Inbox, area: Rect, is_wide: bool) {
    let (status, count) = (&inbox.status, inbox.status.rows.len());
    let drafts: usize =
        status.rows.iter().filter(|row| needs_decision(row)).map(|row| row.drafts).sum();
    let title = format!(" {drafts} to decide · item {} of {count} ", count.min(inbox.row + 1));
    let title = Line::from(vec![
        Span::styled(" agw", Style::reset().bold()),
        Span::styled(title, Style::reset()),
    ]);
    let age = format!(" {}{} ", status.age(), if status.is_paused { ", paused" } else { "" });
    let block = match is_wide {
        true => pane().title(title).title_bottom(age),
        false => Block::new().title(title).title(Line::from(age).dim().right_aligned()),
    };
    let widest = status.rows.iter().map(|row| row.task.width()).max().unwrap_or(0).min(28);
    let items = status.rows.iter().map(|row| item(row, is_wide, widest));
    let list = List::new(items).block(block).highlight_symbol("▌").repeat_highlight_symbol(true);
    let list = list.highlight_style(Style::new().fg(Color::Cyan).not_dim()).scroll_padding(1);
    frame.render_stateful_widget(
        list,
        area,
        &mut ListState::default().with_selected(Some(inbox.row)),
    );
}

fn item(row: &Row, is_wide: bool, widest: usize) -> ListItem<'_> {
    let badge = match (row.run, row.drafts) {
        (RunState::Snoozed | RunState::Muted, _) => "  z ".dim(),
        (RunState::Running, _) => "  … ".yellow(),
        (_, 1..) => format!("{:>3} ", row.drafts).magenta().bold(),
        (RunState::Failed, _) => "  ! ".red(),
        _ if !row.notices.is_empty() => "  ! ".yellow(),
        _ => "    ".into(),
    };
    let task = Span::styled(
        format!("{:widest$}", row.task),
        style(if row.is_quiet() { Tone::Faint } else { Tone::Strong }),
    );
    if !is_wide {
        return Line::from(vec![
            badge,
            task,
            format!("  {}  ", row.action).into(),
            (*row.title).dim(),
        ])
        .into();
    }
    let below = |text: &str| format!("    {}", text::one_line(text, usize::from(QUEUE_WIDTH) - 7));
    vec![Line::from(vec![badge, task]), below(&row.action).into(), below(&row.title).dim().into()]
        .into()
}

/// The briefing and each draft. Tabs before the selected one are dropped if they do not fit.
fn tabs(inbox: &Inbox, width: usize) -> Line<'static> {
    let name = |draft: &Draft| {
        let what = match draft.kind() {
            Some(Kind::Verdict) => draft.summary(),
            kind => kind.map_or("malformed".into(), |kind| kind.to_string()),
        };
        format!(" {} {what} ", draft.number)
    };
    let names: Vec<String> =
        [" briefing ".to_owned()].into_iter().chain(inbox.drafts.iter().map(name)).collect();
    let selected = inbox.page.map_or(0, |page| page + 1);
    let fits = |first: &usize| names[*first..=selected].concat().width() + 4 <= width;
    let first = (0..selected).find(fits).unwrap_or(selected);
    let tab = |(at, name): (usize, &String)| {
        Span::styled(
            name.clone(),
            if at == selected { Style::reset().reversed().bold() } else { Style::reset() },
        )
    };
    let more = (first > 0).then(|| Span::raw("‹"));
    more.into_iter().chain(names.iter().enumerate().skip(first).map(tab)).collect()
}

fn page(frame: &mut Frame, inbox: &mut Inbox, area: Rect) {
    let inside = area.inner(Margin::new(2, 1));
    let (width, room) = (usize::from(inside.width), usize::from(inside.height));
    let mut head = inbox.head.clone();
    head.add(Tone::Plain, "", "");
    let mut head = wrap(&head, width);
    // What does not fit above the body scrolls with it.
    let overflow = head.split_off(if head.len() > room / 2 { 0 } else { head.len() });
    let is_new = inbox.wrapped.is_none() && inbox.scroll == 0 && overflow.is_empty();
    let (_, body) = inbox
        .wrapped
        .take()
        .filter(|(was, _)| *was == width)
        .unwrap_or_else(|| (width, wrap(&inbox.body, width)));
    let (height, total) = (room - head.len(), overflow.len() + body.len());
    let last_posted = body.iter().rposition(|row| row.margin == POSTED).map_or(0, |at| at + 1);
    // A yes to these is a yes to the commits, which come last.
    let is_about_commits = inbox.draft().and_then(Draft::kind).is_some_and(Kind::acts_on_commits);
    let to_read = if is_about_commits { body.len() } else { last_posted };
    if is_new {
        // Scrolls a long thread until the text to post shows, but keeps most of the room for it.
        let first_posted = body.iter().position(|row| row.margin == POSTED).unwrap_or(0);
        inbox.scroll =
            last_posted.saturating_sub(height).min(first_posted.saturating_sub(height * 2 / 3));
    }
    (inbox.height, inbox.scroll) = (height, inbox.scroll.min(total.saturating_sub(height)));
    let end = total.min(inbox.scroll + height);
    inbox.is_read |= end >= overflow.len() + to_read;

    let mut block = pane().title(tabs(inbox, width)).padding(Padding::horizontal(1));
    if total > height {
        let more = if end < total { "↓ " } else { "" };
        let place =
            Span::styled(format!(" {more}{}-{end} of {total} ", inbox.scroll + 1), Style::reset());
        block = block.title_bottom(Line::from(place).right_aligned());
    }
    head.extend(overflow.iter().chain(&body).skip(inbox.scroll).take(height).cloned());
    frame.render_widget(lines(&head).block(block), area);
    inbox.wrapped = Some((width, body));
}

fn footer(frame: &mut Frame, inbox: &Inbox, area: Rect) {
    if let Mode::Typing(question, typed) = &inbox.mode {
        let asked = match question {
            Question::Reason => " Why not? (Enter rejects, Esc cancels) ",
            Question::Rewrite => " What should change? (Esc cancels) ",
        };
        let room = usize::from(area.width).saturating_sub(asked.len() + 1);
        let start = typed.char_indices().map(|(at, _)| at).find(|at| typed[*at..].width() <= room);
        let line = Line::from(vec![asked.yellow(), typed[start.unwrap_or(0)..].into()]);
        frame.set_cursor_position((area.x + line.width() as u16, area.y));
        return frame.render_widget(line, area);
    }
    let yes = match inbox.preview.as_ref().map(|preview| preview.blocker()) {
        Some(None) => "y yes",
        Some(Some(Blocker::Unsigned)) => "y sign",
        _ => "c check",
    };
    let keys = match (&inbox.mode, inbox.page) {
        (Mode::Help, _) => vec!["any-key back"],
        (_, None) => vec![
            "→ drafts",
            "Tab next item",
            "a agent",
            "z snooze",
            "o browser",
            "? help",
            "q quit",
        ],
        (_, Some(_)) => vec![
            yes,
            "n no",
            "e edit",
            "r rewrite",
            "s skip",
            "z snooze",
            "o browser",
            "? help",
            "q quit",
        ],
    };
    let spans = keys
        .into_iter()
        .filter_map(|key| key.split_once(' '))
        .flat_map(|(key, what)| [format!(" {key}").cyan().bold(), format!(" {what} ").into()]);
    frame.render_widget(Line::from_iter(spans), area);
}

fn help(frame: &mut Frame, area: Rect) {
    let row = |(keys, what): (&str, &'static str)| {
        Line::from(vec![format!("{keys:>15}  ").cyan().bold(), what.into()])
    };
    frame.render_widget(
        Paragraph::new(HELP.map(row).to_vec()).block(pane().title(" Keys ".reset())),
        area,
    );
}
