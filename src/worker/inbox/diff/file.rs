//! One file of the diff, as a list of entries for the cursor to move over.

use std::collections::HashMap;
use std::ops::Range;

use super::{Card, Colours};
use crate::worker::git::changes::ChangedFile;
use crate::worker::git::diff::Row;

/// The steps of unchanged lines around a change. The first is what git and the forges show.
const CONTEXTS: [usize; 4] = [3, 15, 60, usize::MAX];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Entry {
    Header,
    /// Stands for lines that are not shown: how many, if that is known.
    Gap(Option<usize>),
    /// With an index into the file's rows.
    Code(usize),
    /// With the card's index, and that of one of its rows.
    Card(usize, usize),
    Blank,
}

#[derive(Default)]
pub struct File {
    pub about: ChangedFile,
    /// The indices of the cards in it.
    pub cards: Vec<usize>,
    /// Its rows are every line of it, and not only the hunks.
    pub(super) is_whole: bool,
    pub(super) was_asked: bool,
    /// An index into [`CONTEXTS`].
    context: usize,
    /// Empty until it is laid out.
    pub(super) entries: Vec<Entry>,
    pub(super) colours: Option<Colours>,
    /// The bytes in which a row differs from its counterpart, for the rows that have been shown.
    pub(super) marks: HashMap<usize, Vec<Range<usize>>>,
}

impl File {
    pub fn new(about: ChangedFile) -> Self {
        Self { was_asked: about.is_binary, about, ..Self::default() }
    }

    pub fn conversation() -> Self {
        Self { was_asked: true, ..Self::default() }
    }

    pub fn name(&self) -> &str {
        if self.about.new_path.is_empty() { "Conversation" } else { &self.about.new_path }
    }

    /// If the whole has fewer changes than the hunks, as for a file that became a link, those stay.
    pub(super) fn fill(&mut self, rows: Vec<Row>) {
        let changes = |rows: &[Row]| rows.iter().filter(|row| row.is_changed()).count();
        if changes(&rows) >= changes(&self.about.rows) {
            (self.about.rows, self.about.is_cut, self.is_whole) = (rows, false, true);
            self.marks.clear();
        }
    }

    pub(super) fn change_context(&mut self, more: bool) {
        self.context = if more {
            (self.context + 1).min(CONTEXTS.len() - 1)
        } else {
            self.context.saturating_sub(1)
        };
    }

    /// Returns how many entries it has.
    pub(super) fn lay_out(&mut self, cards: &[Card]) -> usize {
        if self.entries.is_empty() {
            self.entries = self.entries_with(cards);
        }
        self.entries.len()
    }

    fn entries_with(&self, cards: &[Card]) -> Vec<Entry> {
        let rows = &self.about.rows;
        let row_of = |card: usize| {
            let (side, line) = cards[card].line?;
            rows.iter().position(|row| row.on(side) == Some(line))
        };
        // Those without a line come first, right below the header.
        let mut placed = Vec::from_iter(self.cards.iter().map(|card| (row_of(*card), *card)));
        placed.sort();
        let mut is_shown = vec![!self.is_whole; rows.len()];
        let mut centres = Vec::from_iter((0..rows.len()).filter(|at| rows[*at].is_changed()));
        centres.extend(placed.iter().filter_map(|(row, _)| *row));
        centres.sort_unstable();
        // A file that was only renamed has no change to be near.
        centres.extend((centres.is_empty() && self.context > 0).then_some(0));
        let (context, mut done) = (CONTEXTS[self.context], 0);
        for centre in centres {
            let end = centre.saturating_add(context).saturating_add(1).min(rows.len());
            is_shown[centre.saturating_sub(context).max(done).min(end)..end].fill(true);
            done = end;
        }

        let (mut entries, mut placed) = (vec![Entry::Header], placed.into_iter().peekable());
        let mut add_cards = |entries: &mut Vec<Entry>, row: Option<usize>| {
            while let Some((_, card)) = placed.next_if(|(its, _)| *its == row) {
                entries.extend((0..cards[card].rows.len()).map(|line| Entry::Card(card, line)));
            }
        };
        add_cards(&mut entries, None);
        let mut last = 0;
        for (at, row) in rows.iter().enumerate().filter(|(at, _)| is_shown[*at]) {
            // A hunk begins with an unchanged line, unless it is at the top.
            if let Some(skipped @ 1..) = row.new.and_then(|line| line.checked_sub(last + 1)) {
                entries.push(Entry::Gap(Some(skipped as usize)));
            }
            last = row.new.unwrap_or(last);
            entries.push(Entry::Code(at));
            add_cards(&mut entries, Some(at));
        }
        let rest = is_shown.iter().rev().take_while(|is_shown| !**is_shown).count();
        entries.extend(
            (rest > 0 || self.about.is_cut).then_some(Entry::Gap((rest > 0).then_some(rest))),
        );
        entries.push(Entry::Blank);
        entries
    }
}
