//! Moving the cursor through the diff.

use anyhow::{Context, Result};

use super::file::{Entry, File};
use super::{At, Diff};

impl Diff {
    pub(super) fn step(&mut self, At { file, entry }: At, forward: bool) -> Option<At> {
        match forward {
            true if entry + 1 < self.count(file) => Some(At { file, entry: entry + 1 }),
            true if file + 1 < self.files.len() => self.top_of(file + 1).into(),
            false if entry > 0 => Some(At { file, entry: entry - 1 }),
            false if file > 0 => Some(At { file: file - 1, entry: self.count(file - 1) - 1 }),
            _ => None,
        }
    }

    fn top_of(&mut self, file: usize) -> At {
        self.count(file);
        At { file, entry: 0 }
    }

    pub fn page_step(&self) -> isize {
        self.height.max(3) as isize - 2
    }

    /// By rows of the screen. One row moves the cursor, and more move the page under it.
    pub fn move_by(&mut self, rows: isize) {
        let (forward, last) = (rows > 0, self.file_count());
        match rows {
            isize::MIN => return self.go_to_file(0),
            isize::MAX => {
                (self.cursor, self.offset) =
                    (At { file: last, entry: self.count(last) - 1 }, self.height);
                return;
            }
            _ => {}
        }
        let mut moved = 0;
        while moved < rows.unsigned_abs()
            && let Some(next) = self.step(self.cursor, forward)
        {
            moved += self.height_of(if forward { self.cursor } else { next });
            self.cursor = next;
        }
        if rows.abs() == 1 {
            self.offset =
                if forward { self.offset + moved } else { self.offset.saturating_sub(moved) };
        }
    }

    /// Further down in the card under the cursor, by at most a page.
    pub fn scroll_in_card(&mut self) {
        let Entry::Card(card, line) = self.entry(self.cursor) else { return };
        let left = self.cards[card].rows.len() - 1 - line;
        let below = self.height.saturating_sub(self.offset + 1);
        self.cursor.entry += left.min(below + self.page_step().unsigned_abs());
        self.offset = self.height;
    }

    fn go_to_file(&mut self, file: usize) {
        (self.cursor, self.offset) = (self.top_of(file), 0);
    }

    pub fn next_file(&mut self, forward: bool) {
        let At { file, entry } = self.cursor;
        let previous = file.saturating_sub(usize::from(entry == 0));
        self.go_to_file(if forward { self.file_count().min(file + 1) } else { previous });
    }

    /// The files whose path has each of the typed words.
    pub fn files_like(&self, typed: &str) -> Vec<usize> {
        let typed = typed.to_lowercase();
        let words = Vec::from_iter(typed.split_whitespace());
        let fits = |file: &File| {
            words.is_empty() || {
                let name = file.name().to_lowercase();
                words.iter().all(|word| name.contains(word))
            }
        };
        (0..self.files.len()).filter(|file| fits(&self.files[*file])).collect()
    }

    /// Goes to one of [`Self::files_like`], `step` places from the cursor's.
    pub fn pick_file(&mut self, typed: &str, step: isize) {
        let files = self.files_like(typed);
        let at = files.iter().position(|file| *file == self.cursor.file);
        let picked = files.get(at.map_or(0, |at| at.saturating_add_signed(step)));
        if let Some(file) = picked.filter(|file| **file != self.cursor.file) {
            self.go_to_file(*file);
        }
    }

    /// The nearest entry after or before the cursor, round the ends. Only files that `may_have`
    /// one are laid out.
    fn find(
        &mut self,
        forward: bool,
        may_have: impl Fn(&File) -> bool,
        is_it: impl Fn(&File, usize) -> bool,
    ) -> Option<()> {
        let (count, cursor) = (self.files.len(), self.cursor);
        for step in 0..=count {
            let file = (cursor.file + if forward { step } else { count - step }) % count;
            if !may_have(&self.files[file]) {
                continue;
            }
            let is_ahead = |entry: &usize| {
                step > 0 || (*entry != cursor.entry && (*entry > cursor.entry) == forward)
            };
            let mut found =
                (0..self.count(file)).filter(is_ahead).filter(|it| is_it(&self.files[file], *it));
            if let Some(entry) = if forward { found.next() } else { found.next_back() } {
                (self.cursor, self.offset) = (At { file, entry }, self.height / 3);
                return Some(());
            }
        }
        None
    }

    pub fn next_card(&mut self, forward: bool) -> Result<()> {
        let begins = |file: &File, entry: usize| matches!(file.entries[entry], Entry::Card(_, 0));
        self.find(forward, |file| !file.cards.is_empty(), begins)
            .context("There is no draft or thread.")
    }

    pub fn go_to_draft(&mut self, id: u32) {
        let Some(card) = self.cards.iter().position(|card| card.draft() == Some(id)) else {
            return;
        };
        self.find(
            true,
            |it| it.cards.contains(&card),
            |it, entry| it.entries[entry] == Entry::Card(card, 0),
        );
    }

    pub fn next_change(&mut self, forward: bool) -> Result<()> {
        let begins = |file: &File, entry: usize| {
            let Entry::Code(row) = file.entries[entry] else { return false };
            let rows = &file.about.rows;
            rows[row].is_changed()
                && row.checked_sub(1).is_none_or(|above| !rows[above].is_changed())
        };
        self.find(forward, |file| !file.about.rows.is_empty(), begins)
            .context("There is no change.")
    }

    pub fn next_match(&mut self, forward: bool) -> Result<()> {
        let wanted = self.search.clone();
        let has_it = |text: &str| matches_in(text, &wanted).next().is_some();
        let may_have = |file: &File| file.about.rows.iter().any(|row| has_it(&row.text));
        let is_it = |file: &File, entry: usize| matches!(file.entries[entry], Entry::Code(row) if has_it(&file.about.rows[row].text));
        if wanted.is_empty() || self.find(forward, may_have, is_it).is_some() {
            return Ok(());
        }
        let is_cut = self.files.iter().any(|file| file.about.is_cut);
        anyhow::bail!(
            "No line has \"{wanted}\"{}.",
            if is_cut { ", in the files read so far" } else { "" }
        )
    }
}

/// The bytes of each match. The case of letters counts only if `wanted` has a capital.
pub(super) fn matches_in(
    text: &str,
    wanted: &str,
) -> impl Iterator<Item = std::ops::Range<usize>> + use<> {
    let mut text = text.to_owned();
    if !wanted.bytes().any(|byte| byte.is_ascii_uppercase()) {
        text.make_ascii_lowercase();
    }
    let starts = (!wanted.is_empty() && text.contains(wanted)).then(|| text.match_indices(wanted));
    Vec::from_iter(starts.into_iter().flatten().map(|(at, _)| at..at + wanted.len())).into_iter()
}
