//! The whole change as one long page, with drafts and threads in their places.
//!
//! A file is laid out only when the cursor or the screen reaches it, so no key takes longer in a
//! larger diff.

mod cards;
mod file;
mod moves;
mod paint;
mod syntax;

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};

pub use cards::{Card, cards};
pub use file::File;
pub use syntax::{Colours, colours};

use crate::common::text;
use crate::worker::drafts::{Action, Change};
use crate::worker::git::diff::{FileDiff, Place, Row, Side};
use crate::worker::git::{CommitId, Range, changes};
use crate::worker::task::Task;
use file::Entry;

/// A file, and an index into its entries.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct At {
    pub file: usize,
    entry: usize,
}

pub struct Diff {
    pub change: Change,
    /// The reviewed head after which it starts, if it does not show all.
    pub since: Option<CommitId>,
    clone: PathBuf,
    /// The tree that the old side shows.
    old: String,
    /// The last one stands for the conversation, and has no lines.
    pub files: Vec<File>,
    cards: Vec<Card>,
    pub cursor: At,
    /// The cursor's row on the screen.
    offset: usize,
    width: usize,
    height: usize,
    /// The files that were last on the screen.
    on_screen: std::ops::Range<usize>,
    /// The versions of the drafts whose last line has been on the screen.
    read: Vec<usize>,
    /// The file, and the old and new number of the line at which a range begins.
    pub range_start: Option<(usize, [Option<u32>; 2])>,
    pub search: String,
    is_reading: bool,
    is_colouring: bool,
}

/// A file to read whole, or to colour.
#[derive(Clone)]
pub struct Wanted {
    pub path: String,
    file: usize,
    clone: PathBuf,
    trees: [String; 2],
}

impl Wanted {
    pub fn read(&self) -> Result<Vec<Row>> {
        let read =
            FileDiff::read(&self.clone, [&self.trees[0], &self.trees[1]], &self.path, Side::New)?;
        Ok(read.map(|diff| diff.rows).unwrap_or_default())
    }
}

impl Diff {
    pub fn read(task: &Task, change: Change, since: Option<CommitId>) -> Result<Self> {
        let repo = task.repo()?;
        let old = match &since {
            None => change.range.merge_base.to_string(),
            Some(head) => {
                let reviewed = repo.commit(head)?.map(|head| Range::of(&repo, &head, &change.base));
                let lost = || format!("The clone lacks {}, which you last reviewed.", head.short());
                change.range.replay(&repo, &reviewed.transpose()?.flatten().with_context(lost)?)?
            }
        };
        let changed = changes::between(&repo, [&old, &change.range.head])?;
        Ok(Self {
            files: changed.into_iter().map(File::new).chain([File::conversation()]).collect(),
            change,
            since,
            clone: repo.root,
            old,
            cards: Vec::new(),
            cursor: At::default(),
            offset: 0,
            width: 80,
            height: 1,
            on_screen: 0..0,
            read: Vec::new(),
            range_start: None,
            search: String::new(),
            is_reading: false,
            is_colouring: false,
        })
    }

    /// Stays in the file that the owner was reading, if this diff has it too.
    pub fn in_place_of(mut self, before: Option<Self>) -> Self {
        let Some(before) = before else { return self };
        let path = &before.files[before.cursor.file].about.new_path;
        self.cursor.file = self.files.iter().position(|it| it.about.new_path == *path).unwrap_or(0);
        Self { search: before.search, ..self }
    }

    pub fn file_count(&self) -> usize {
        self.files.len() - 1
    }

    /// Such as `3 files, +40 −2`.
    pub fn size(&self) -> String {
        let sum = |count: fn(&File) -> usize| self.files.iter().map(count).sum::<usize>();
        let (added, removed) = (sum(|file| file.about.added), sum(|file| file.about.removed));
        let since = if self.since.is_some() { " since your review" } else { "" };
        format!("{}, +{added} −{removed}{since}", text::count(self.file_count(), "file"))
    }

    /// Returns whether the cursor is now on another draft or thread than before, or on none.
    pub fn set_cards(&mut self, cards: Vec<Card>) -> bool {
        let before = self.card().map(Card::identity);
        self.lay_out_again(|diff| {
            let (conversation, files) = (diff.file_count(), &mut diff.files);
            diff.cards.iter().for_each(|card| files[card.file].cards.clear());
            diff.cards = cards;
            for (at, card) in diff.cards.iter_mut().enumerate() {
                let is_its = |file: &File| {
                    [&file.about.new_path, &file.about.old_path]
                        .into_iter()
                        .any(|it| Some(it) == card.path.as_ref())
                };
                card.file = files[..conversation].iter().position(is_its).unwrap_or(conversation);
                // The old side is then another tree than the one whose lines a note counts.
                card.line.take_if(|(side, _)| *side == Side::Old && diff.since.is_some());
                files[card.file].cards.push(at);
            }
        });
        self.card().map(Card::identity) != before
    }

    /// After `change`, the cursor stays on its line or card, or else in its place.
    fn lay_out_again(&mut self, change: impl FnOnce(&mut Self)) {
        let file = self.cursor.file;
        let was = self.entry(self.cursor);
        let numbers = self.row().map(|row| (row.old, row.new));
        let card = self.card().map(Card::identity);
        change(self);
        self.files.iter_mut().for_each(|file| file.entries.clear());
        self.cards.iter_mut().for_each(|card| card.wrap(self.width));
        let count = self.count(file);
        let is_it = |entry: &Entry| match (*entry, was) {
            (Entry::Code(row), _) => {
                self.files[file].about.rows.get(row).map(|it| (it.old, it.new)) == numbers
            }
            (Entry::Card(at, line), Entry::Card(_, old)) => {
                let now = &self.cards[at];
                line == old.min(now.rows.len() - 1) && Some(now.identity()) == card
            }
            _ => false,
        };
        let found = self.files[file].entries.iter().position(is_it);
        self.cursor.entry = found.unwrap_or(self.cursor.entry.min(count - 1));
    }

    /// How many entries a file has, which lays it out if need be. It has at least its header.
    fn count(&mut self, file: usize) -> usize {
        self.files[file].lay_out(&self.cards)
    }

    fn entry(&self, at: At) -> Entry {
        self.files[at.file].entries.get(at.entry).copied().unwrap_or(Entry::Header)
    }

    /// The line under the cursor.
    fn row(&self) -> Option<&Row> {
        let Entry::Code(row) = self.entry(self.cursor) else { return None };
        self.files[self.cursor.file].about.rows.get(row)
    }

    /// The draft or thread under the cursor.
    pub fn card(&self) -> Option<&Card> {
        let Entry::Card(card, _) = self.entry(self.cursor) else { return None };
        self.cards.get(card)
    }

    pub fn is_card_read(&self) -> bool {
        self.card()
            .and_then(|card| card.draft)
            .is_none_or(|(_, version)| self.read.contains(&version))
    }

    /// The first such file that is on the screen or just after it, beginning with the cursor's.
    fn near(&self, is_it: fn(&File) -> bool) -> Option<Wanted> {
        let near = self.on_screen.start..self.file_count().min(self.on_screen.end + 1);
        let file = [self.cursor.file].into_iter().chain(near).find(|it| is_it(&self.files[*it]))?;
        let path = self.files[file].about.new_path.clone();
        Some(Wanted { path, file, clone: self.clone.clone(), trees: self.trees() })
    }

    /// One at a time, so that scrolling past many files leaves no backlog.
    pub fn file_to_read(&mut self) -> Option<Wanted> {
        let wanted = self.near(|file| !file.was_asked).filter(|_| !self.is_reading)?;
        (self.is_reading, self.files[wanted.file].was_asked) = (true, true);
        Some(wanted)
    }

    /// Likewise, with the file's lines.
    pub fn file_to_colour(&mut self) -> Option<(Wanted, Vec<Row>)> {
        let wanted =
            self.near(|it| it.is_whole && it.colours.is_none()).filter(|_| !self.is_colouring)?;
        let rows = self.files[wanted.file].about.rows.iter().take(syntax::MOST_LINES).cloned();
        self.is_colouring = true;
        Some((wanted, rows.collect()))
    }

    fn trees(&self) -> [String; 2] {
        [self.old.clone(), self.change.range.head.to_string()]
    }

    pub fn fill(&mut self, wanted: &Wanted, rows: Result<Vec<Row>>) -> Result<()> {
        if wanted.trees == self.trees() {
            self.is_reading = false;
            let rows = rows?;
            self.lay_out_again(|diff| diff.files[wanted.file].fill(rows));
        }
        Ok(())
    }

    pub fn paint(&mut self, wanted: &Wanted, colours: Colours) {
        if wanted.trees == self.trees() {
            (self.files[wanted.file].colours, self.is_colouring) = (Some(colours), false);
        }
    }

    pub fn change_context(&mut self, more: bool) {
        self.lay_out_again(|diff| diff.files[diff.cursor.file].change_context(more));
    }

    pub fn toggle_range(&mut self) -> Result<()> {
        if self.range_start.take().is_none() {
            let row = self.row().context("A range must begin on a line of code.")?;
            self.range_start = Some((self.cursor.file, [row.old, row.new]));
        }
        Ok(())
    }

    /// The rows of the cursor's file from the range's start to the cursor, or the cursor's alone.
    fn selection(&self) -> Option<std::ops::RangeInclusive<usize>> {
        let Entry::Code(end) = self.entry(self.cursor) else { return None };
        let mut rows = self.files[self.cursor.file].about.rows.iter();
        let start = match self.range_start {
            None => end,
            Some((file, _)) if file != self.cursor.file => return None,
            Some((_, numbers)) => rows.position(|row| [row.old, row.new] == numbers)?,
        };
        Some(start.min(end)..=start.max(end))
    }

    /// What a text that the owner writes here would be.
    pub fn target(&self) -> Result<Action> {
        let about = &self.files[self.cursor.file].about;
        let Some(rows) = self.selection().map(|rows| &about.rows[rows]) else {
            return Ok(match self.card().and_then(|card| card.thread.clone()) {
                _ if self.range_start.is_some() => {
                    bail!("A range must end on a line of the same file.")
                }
                Some(thread) => Action::Reply { thread },
                None if self.cursor.file == self.file_count() => Action::Note,
                None => bail!("Move the cursor to a line or a thread."),
            });
        };
        let side = if rows.iter().any(|row| row.new.is_some()) { Side::New } else { Side::Old };
        ensure!(
            side == Side::New || self.since.is_none(),
            "A note on a removed line needs the whole diff. Press i to show it."
        );
        let mut lines = rows.iter().filter_map(|row| row.on(side));
        let first = lines.next().context("There is no line here.")?;
        let path = if side == Side::New { &about.new_path } else { &about.old_path };
        Ok(Action::Inline(Place {
            path: path.clone(),
            side,
            first,
            last: lines.next_back().unwrap_or(first),
        }))
    }
}
