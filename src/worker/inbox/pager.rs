//! A page of text that scrolls, and whether the part to be confirmed has been on the screen.

use super::wrap::wrap;
use crate::worker::publish::view::{Line, POSTED, Page, Tone};

#[derive(Default)]
pub struct Pager {
    /// Stays in view above `body`.
    head: Page,
    body: Page,
    /// How many lines of the body a confirmation needs to have been shown.
    to_read: usize,
    /// The body as last wrapped: the width, the rows, and how many of those a confirmation needs.
    wrapped: Option<(usize, Vec<Line>, usize)>,
    /// None until the owner scrolls.
    scroll: Option<usize>,
    /// The first row that was last shown, and how many rows of the body fit.
    first: usize,
    height: usize,
    pub is_read: bool,
}

/// What fits on the screen.
pub struct Window {
    pub rows: Vec<Line>,
    /// The first and last row shown, and how many there are, unless all fit.
    pub place: Option<(usize, usize, usize)>,
}

impl Pager {
    pub fn set(&mut self, head: Page, body: Page, to_read: usize) {
        if (&body, to_read) != (&self.body, self.to_read) {
            (self.body, self.to_read, self.wrapped, self.is_read) = (body, to_read, None, false);
        }
        self.head = head;
    }

    pub fn scroll_by(&mut self, rows: isize) {
        self.scroll = Some(self.scroll.unwrap_or(self.first).saturating_add_signed(rows));
    }

    pub fn page_step(&self) -> isize {
        self.height.max(2) as isize - 1
    }

    pub fn is_at_end(&self) -> bool {
        self.wrapped.as_ref().is_none_or(|(_, rows, _)| self.first + self.height >= rows.len())
    }

    pub fn window(&mut self, width: usize, room: usize) -> Window {
        let mut head = self.head.clone();
        if !head.0.is_empty() {
            head.add(Tone::Plain, "", "");
        }
        let mut head = wrap(&head.0, width);
        // What does not fit above the body scrolls with it.
        let overflow = head.split_off(if head.len() > room / 2 { 0 } else { head.len() });
        self.wrapped.take_if(|(was, ..)| *was != width);
        let (_, body, to_read) = self.wrapped.get_or_insert_with(|| {
            let (needed, rest) = self.body.0.split_at(self.to_read);
            let mut rows = wrap(needed, width);
            let to_read = rows.len();
            rows.extend(wrap(rest, width));
            (width, rows, to_read)
        });
        let (height, total) = (room - head.len(), overflow.len() + body.len());
        let start = self.scroll.unwrap_or_else(|| {
            // Scrolls a long thread until the text to post shows, but keeps most of the room for
            // it.
            let needed = if overflow.is_empty() { &body[..*to_read] } else { &[] };
            let first = needed.iter().position(|row| row.margin == POSTED).unwrap_or(0);
            needed.len().saturating_sub(height).min(first.saturating_sub(height * 2 / 3))
        });
        (self.height, self.first) = (height, start.min(total.saturating_sub(height)));
        self.scroll = self.scroll.and(Some(self.first));
        let end = total.min(self.first + height);
        self.is_read |= end >= overflow.len() + *to_read;
        head.extend(overflow.iter().chain(&*body).skip(self.first).take(height).cloned());
        Window { rows: head, place: (total > height).then_some((self.first + 1, end, total)) }
    }
}
