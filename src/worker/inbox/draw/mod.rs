//! The inbox on the screen: a list above the item, or beside it where there is room.

mod lists;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Padding, Paragraph};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::help;
use super::input::{Input, Question};
use super::model::{Inbox, Mode, Tab};
use super::pager::Pager;
use super::summary::severity_tone;
use super::wrap::{cut, wrap};
use crate::common::text;
use crate::worker::publish::view::{self, POSTED, Page, Tone};

const SMALLEST: (u16, u16) = (50, 14);
const SIDE_BY_SIDE: u16 = 120;
const SAMPLE: &str = "SAMPLE: made-up data, nothing can be sent. q quits";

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

pub fn spans(row: &view::Line) -> [Span<'static>; 2] {
    let margin = match &*row.margin {
        POSTED | "┏ " => Style::new().fg(Color::Magenta),
        pointer if pointer.starts_with('>') => style(row.tone).reversed(),
        _ => Style::new().dim(),
    };
    [Span::styled(row.margin.clone(), margin), Span::styled(row.text.clone(), style(row.tone))]
}

fn lines(rows: &[view::Line]) -> Paragraph<'static> {
    Paragraph::new(Vec::from_iter(rows.iter().map(|row| Line::from_iter(spans(row)))))
}

fn pane<'a>() -> Block<'a> {
    Block::bordered().border_type(BorderType::Rounded).border_style(Style::new().dark_gray())
}

pub fn draw(frame: &mut Frame, inbox: &mut Inbox) {
    let area = frame.area();
    if area.width < SMALLEST.0 || area.height < SMALLEST.1 {
        let (columns, rows) = SMALLEST;
        return frame.render_widget(format!("Enlarge to {columns}x{rows} or more."), area);
    }
    let notices = wrap(&notices(inbox).0, area.width.into());
    let notices = &notices[..notices.len().min(usize::from(area.height / 5))];
    let typed = match &inbox.mode {
        Mode::Typing(question, input) => Some((question.title(), typed_rows(input, area))),
        _ => None,
    };
    let box_height = typed.as_ref().map_or(0, |(_, (rows, _))| rows.len() as u16 + 2);
    let heights = [inbox.is_sample.into(), box_height, notices.len() as u16, 1];
    let [top, typing, told, keys] = heights.map(Constraint::Length);
    let [banner, main, input_box, above_footer, last_row] =
        Layout::vertical([top, Constraint::Fill(1), typing, told, keys]).areas(area);
    frame.render_widget(Line::from(SAMPLE).centered().yellow().reversed(), banner);
    frame.render_widget(lines(notices), above_footer);
    footer(frame, inbox, last_row);
    if let Some((title, (rows, (x, y)))) = typed {
        let title =
            Span::styled(format!(" {} ", text::one_line(&title, 200)), Style::reset().yellow());
        let block = pane().title(title).padding(Padding::horizontal(1));
        frame.render_widget(
            Paragraph::new(Vec::from_iter(rows.into_iter().map(Line::from))).block(block),
            input_box,
        );
        frame.set_cursor_position((input_box.x + 2 + x, input_box.y + 1 + y));
    }
    match &mut inbox.mode {
        Mode::Help(pager) => text_page(frame, pager, pane().title(" Keys ".reset()), main),
        _ => panes(frame, inbox, main),
    }
}

fn panes(frame: &mut Frame, inbox: &mut Inbox, area: Rect) {
    let (is_wide, is_diff) =
        (area.width >= SIDE_BY_SIDE, inbox.tab == Tab::Diff && inbox.diff().is_some());
    let (picked, is_filtering) = match &inbox.mode {
        Mode::Typing(question, input) => (
            matches!(**question, Question::File).then(|| input.text.clone()),
            matches!(**question, Question::Filter),
        ),
        _ => (None, false),
    };
    let [list, page] = if is_wide {
        let width = if is_diff { area.width / 4 } else { area.width * 3 / 8 };
        Layout::horizontal([Constraint::Length(width), Constraint::Fill(1)]).areas(area)
    } else {
        // The further the owner is into an item, the more of the screen it gets.
        let rows = match inbox.tab {
            _ if picked.is_some() || is_filtering => area.height / 2,
            Tab::Summary => (inbox.queue.count() as u16).min(area.height / 4).max(1) + 1,
            _ => 1,
        };
        Layout::vertical([Constraint::Length(rows), Constraint::Fill(1)]).areas(area)
    };
    let block = pane().title(tabs(inbox, usize::from(page.width) - 2));
    match inbox.diff().filter(|_| is_diff) {
        Some(diff) => {
            let inside = block.inner(page);
            let rows = diff.window(inside.width.into(), inside.height.into());
            let (at, count) = (diff.cursor.file + 1, diff.file_count());
            let number = if at <= count { format!(" · {at} of {count}") } else { String::new() };
            let since =
                diff.since.as_ref().map(|head| format!(" since your review of {} ", head.short()));
            let room = usize::from(inside.width)
                .saturating_sub(since.as_ref().map_or(0, |it| it.len()) + number.len() + 2);
            let place = format!(" {}{number} ", lists::path_end(diff.files[at - 1].name(), room));
            let block = block
                .title_bottom(Span::styled(since.unwrap_or_default(), Style::reset().yellow()));
            let block = block.title_bottom(Line::from(place.reset()).right_aligned());
            frame.render_widget(Paragraph::new(rows).block(block), page);
        }
        None => text_page(frame, &mut inbox.pager, block, page),
    }
    let name =
        inbox.queue.selected().map(|row| format!("{} {}", row.task, row.title)).unwrap_or_default();
    match inbox.diff().filter(|_| is_diff && (is_wide || picked.is_some())) {
        Some(diff) => lists::files(frame, diff, &name, &picked.unwrap_or_default(), list),
        None => lists::queue(frame, inbox, list, is_wide),
    }
}

/// The latest message or, without one, what is wrong with the queue.
fn notices(inbox: &Inbox) -> Page {
    let mut page = Page::default();
    match (&inbox.message, inbox.queue.status.problems.iter().find(|it| it.needs_owner)) {
        (Some((tone, message)), _) => page.add(*tone, " ", &text::one_line(message, 1000)),
        (None, Some(problem)) => {
            let remedy = problem.remedy.as_deref().unwrap_or_default();
            page.add(Tone::Bad, " ", &format!("{}: {}. {remedy}", problem.source, problem.cause));
        }
        (None, None) => {}
    }
    // It comes first, since the last rows may not fit.
    if let Some(moved) = inbox.item().and_then(|item| item.moved.as_ref())
        && inbox.mode.is_for_a_verdict()
    {
        let rest = std::mem::take(&mut page);
        page.add(Tone::Warning, " ", moved);
        page.0.extend(rest.0);
    }
    page
}

/// Tabs before the selected one are dropped if they do not fit.
fn tabs(inbox: &Inbox, width: usize) -> Line<'static> {
    let Some(item) = inbox.item() else { return Line::default() };
    let tab = |tab: &Tab| {
        let (name, tone) = match tab {
            Tab::Summary => ("summary".into(), Tone::Plain),
            Tab::Diff => ("diff".into(), Tone::Plain),
            Tab::Log => ("log".into(), Tone::Plain),
            Tab::Review => (format!("review of {}", item.accepted().count()), Tone::Good),
            Tab::Draft(id) => match item.drafts.iter().find(|draft| draft.id == *id) {
                Some(it) if it.is_accepted => {
                    (format!("✓{} {}", it.number, it.label()), Tone::Good)
                }
                Some(it) => (format!("{} {}", it.number, it.label()), severity_tone(it.rank())),
                None => (String::new(), Tone::Plain),
            },
        };
        let style = Style::reset().patch(style(tone));
        Span::styled(
            format!(" {} ", cut(&name, 36)),
            if *tab == inbox.tab { style.reversed().bold() } else { style },
        )
    };
    let all = inbox.tabs();
    let selected = all.iter().position(|tab| *tab == inbox.tab).unwrap_or(0);
    let names = Vec::from_iter(all.iter().map(tab));
    let fit = |tabs: &[Span]| tabs.iter().map(Span::width).sum::<usize>() + 2 <= width;
    let first = (0..selected).find(|first| fit(&names[*first..=selected])).unwrap_or(selected);
    let end =
        (selected + 1..=names.len()).rfind(|end| fit(&names[first..*end])).unwrap_or(selected + 1);
    let (before, after) =
        ((first > 0).then(|| "‹".reset()), (end < names.len()).then(|| "›".reset()));
    before.into_iter().chain(names[first..end].iter().cloned()).chain(after).collect()
}

fn text_page(frame: &mut Frame, pager: &mut Pager, block: Block, area: Rect) {
    let inside = area.inner(Margin::new(2, 1));
    let window = pager.window(inside.width.into(), inside.height.into());
    let mut block = block.padding(Padding::horizontal(1));
    if let Some((first, last, all)) = window.place {
        let place = format!(" {}{first}-{last} of {all} ", if last < all { "↓ " } else { "" });
        block = block.title_bottom(Line::from(place.reset()).right_aligned());
    }
    frame.render_widget(lines(&window.rows).block(block), area);
}

/// The rows of the typed text that fit in a third of the screen, and the cursor's place in them.
fn typed_rows(input: &Input, area: Rect) -> (Vec<String>, (u16, u16)) {
    let (room, most) = (usize::from(area.width) - 5, usize::from(area.height / 3));
    let (mut rows, mut row, mut used, mut cursor) = (Vec::new(), String::new(), 0, None);
    for (at, c) in input.text.char_indices() {
        let shown = if c.is_control() { ' ' } else { c };
        if c != '\n' && used + shown.width().unwrap_or(0) > room {
            rows.push(std::mem::take(&mut row));
            used = 0;
        }
        cursor = cursor.or((at == input.at).then_some((used, rows.len())));
        row.push(shown);
        used += shown.width().unwrap_or(0);
        if c == '\n' {
            rows.push(std::mem::take(&mut row));
            used = 0;
        }
    }
    let (x, y) = cursor.unwrap_or((used, rows.len()));
    rows.push(row);
    let first = (y + 1).saturating_sub(most);
    (rows.into_iter().skip(first).take(most).collect(), (x as u16, (y - first) as u16))
}

/// As many hints as fit, and the one for help.
fn footer(frame: &mut Frame, inbox: &Inbox, area: Rect) {
    let help = matches!(inbox.mode, Mode::Reading).then_some("? help");
    let mut room = usize::from(area.width) - help.map_or(0, |hint| hint.len() + 2);
    let fits =
        |hint: &&str| room.checked_sub(hint.width() + 2).inspect(|left| room = *left).is_some();
    let hints = help::hints(inbox).into_iter().take_while(fits).chain(help);
    let spans = hints
        .filter_map(|hint| hint.split_once(' '))
        .flat_map(|(key, what)| [format!(" {key}").cyan().bold(), format!(" {what} ").into()]);
    frame.render_widget(Line::from_iter(spans), area);
}
