//! The part of the diff that is on the screen, as styled rows.

use std::collections::VecDeque;

use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::cards::INDENT;
use super::file::Entry;
use super::moves::matches_in;
use super::{At, Diff, syntax};
use crate::common::text;
use crate::worker::inbox::draw::spans;

/// The rows that stay in view on either side of the cursor.
const MARGIN: usize = 3;

impl Diff {
    pub fn window(&mut self, width: usize, height: usize) -> Vec<Line<'static>> {
        if std::mem::replace(&mut self.width, width) != width {
            self.lay_out_again(|_| {});
        }
        self.height = height;
        self.count(self.cursor.file);
        let own = self.rows_of(self.cursor);
        let lowest = height.saturating_sub(own.len() + MARGIN.min(height / 4));
        let highest = if self.cursor.entry == 0 { 0 } else { MARGIN.min(height / 4) };
        let (wanted, mut at) = (self.offset.max(highest).min(lowest), self.cursor);
        let mut rows = VecDeque::new();
        while rows.len() < wanted
            && let Some(above) = self.step(at, false)
        {
            at = above;
            self.rows_of(at).into_iter().rev().for_each(|row| rows.push_front(row));
        }
        rows.drain(..rows.len().saturating_sub(wanted));
        (self.offset, self.on_screen.start, at) = (rows.len(), at.file, self.cursor);
        rows.extend(own);
        while rows.len() < height
            && let Some(below) = self.step(at, true)
        {
            at = below;
            rows.extend(self.rows_of(at));
        }
        self.on_screen.end = at.file + 1;
        rows.into_iter().take(height).collect()
    }

    pub(super) fn height_of(&mut self, at: At) -> usize {
        let Entry::Code(row) = self.entry(at) else { return 1 };
        let is_short = self.files[at.file].about.rows[row].text.len() < self.width / 2;
        if is_short { 1 } else { self.code(at.file, row).len() }
    }

    /// Each starts with the cursor's column.
    fn rows_of(&mut self, at: At) -> Vec<Line<'static>> {
        let (entry, mut is_selected) = (self.entry(at), false);
        let mut rows = match entry {
            Entry::Header => vec![self.header(at.file)],
            Entry::Blank => vec![Vec::new()],
            Entry::Gap(Some(count)) => {
                vec![vec![format!("      ⋯ {}", text::count(count, "unchanged line")).dark_gray()]]
            }
            Entry::Gap(None) => vec![vec!["      ⋯ reading the rest of this file…".yellow()]],
            Entry::Code(row) => {
                is_selected = self.range_start.is_some()
                    && at.file == self.cursor.file
                    && self.selection().is_some_and(|rows| rows.contains(&row));
                self.code(at.file, row)
            }
            Entry::Card(index, line) => {
                is_selected =
                    matches!(self.entry(self.cursor), Entry::Card(other, _) if other == index);
                let card = &self.cards[index];
                let read = card
                    .draft
                    .filter(|it| line + 1 == card.rows.len() && !self.read.contains(&it.1));
                self.read.extend(read.map(|(_, version)| version));
                vec![
                    [Span::raw(" ".repeat(INDENT - 1))]
                        .into_iter()
                        .chain(spans(&card.rows[line]))
                        .collect(),
                ]
            }
        };
        for row in &mut rows {
            let mark = match (at == self.cursor, is_selected) {
                (true, _) => "▶".cyan().bold(),
                (_, true) => "▌".cyan(),
                _ => " ".into(),
            };
            row.insert(0, mark);
        }
        rows.into_iter().map(Line::from).collect()
    }

    fn header(&self, file: usize) -> Vec<Span<'static>> {
        let (name, about) = (self.files[file].name(), &self.files[file].about);
        let mut facts = Vec::new();
        facts.extend((about.old_path != about.new_path).then(|| format!("was {}", about.old_path)));
        // Nearly every file has this mode, so only another is worth the room.
        facts.extend(about.modes.iter().map(|mode| mode.replace(" file mode 100644", "")));
        facts.extend(about.is_binary.then(|| "binary or over 4 MB, and not shown".into()));
        facts.extend(
            (about.added + about.removed > 0)
                .then(|| format!("+{} −{}", about.added, about.removed)),
        );
        let name = format!(" {} ", text::one_line(name, 300));
        let facts = format!(" {} ", text::one_line(&facts.join(", "), 300));
        let rule = "─".repeat(self.width.saturating_sub(name.width() + facts.width() + 1));
        vec![name.bold().reversed(), facts.into(), rule.dark_gray()]
    }

    /// A long line takes several rows. One that would fill the screen says how much is left out.
    fn code(&mut self, file: usize, at: usize) -> Vec<Vec<Span<'static>>> {
        let file = &mut self.files[file];
        let (rows, row) = (&file.about.rows, &file.about.rows[at]);
        let find_marks =
            || if row.is_changed() { syntax::changed_words(rows, at) } else { Vec::new() };
        let marks = &*file.marks.entry(at).or_insert_with(find_marks);
        let colours = row
            .new
            .and_then(|line| file.colours.as_ref()?.get(line as usize - 1))
            .map_or(&[][..], |it| it);
        let matches = Vec::from_iter(matches_in(&row.text, &self.search));
        let plain = Style::new();
        let (sign, gutter, usual, marked) = match (row.old, row.new) {
            (None, _) => ('+', plain.green().reversed(), plain.green(), plain.green().reversed()),
            (_, None) => ('-', plain.red().reversed(), plain.red(), plain.red().reversed()),
            _ => (' ', plain, plain.dim(), plain),
        };
        let style_at = |byte: usize| match colours.iter().find(|(bytes, _)| bytes.contains(&byte)) {
            _ if matches.iter().any(|bytes| bytes.contains(&byte)) => plain.yellow().reversed(),
            _ if marks.iter().any(|bytes| bytes.contains(&byte)) => marked,
            // Dimmed as well, a comment could not be read.
            Some((_, Color::DarkGray)) => plain.dark_gray(),
            Some((_, colour)) => usual.fg(*colour),
            None if sign == '+' && file.colours.as_ref().is_some_and(|it| !it.is_empty()) => plain,
            None => usual,
        };
        let start = |number: String| {
            vec![Span::styled(number, usual), Span::styled(sign.to_string(), gutter), " ".into()]
        };
        let number = format!("{:>5} ", row.new.or(row.old).unwrap_or_default());
        let (room, indent) = (self.width.saturating_sub(number.len() + 3).max(10), number.len());
        let (mut done, mut line, mut used) = (Vec::new(), start(number), 0);
        for (byte, c) in row.text.char_indices() {
            let shown = match c {
                ' '..='~' => None,
                '\t' => Some("    ".to_owned()),
                _ => Some(text::printable(c.encode_utf8(&mut [0; 4]))),
            };
            let width =
                shown.as_ref().map_or(1, |it| it.chars().map(|c| c.width().unwrap_or(0)).sum());
            if used + width > room {
                done.push(std::mem::replace(&mut line, start(" ".repeat(indent))));
                used = 0;
                if done.len() + 2 >= self.height.max(4) {
                    let left = text::count(row.text[byte..].chars().count(), "more character");
                    line.push(format!("… {left}, not shown").yellow());
                    break;
                }
            }
            used += width;
            let style = style_at(byte);
            if line.last().is_none_or(|span| span.style != style) {
                line.push(Span::styled(String::new(), style));
            }
            if let Some(span) = line.last_mut() {
                match shown {
                    Some(shown) => span.content.to_mut().push_str(&shown),
                    None => span.content.to_mut().push(c),
                }
            }
        }
        done.push(line);
        done
    }
}
