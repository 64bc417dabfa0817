//! Keeps a key that was on its way from acting on what has only just been drawn.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::worker::publish::{Preview, view};

/// A key press this soon after something appears cannot be an answer to it.
pub const MOMENT: Duration = Duration::from_millis(700);
const CHANGED: &str = "It changed while it was shown. Read it, then press the key again.";

#[derive(Default)]
pub struct Guard {
    /// The drafts that a key would act on, as they were last drawn.
    shown: Vec<Preview>,
    /// They are not what they were, so the next key may be meant for the old ones.
    has_changed: bool,
    /// When there was last something new to read about them.
    gained_at: Option<Instant>,
}

impl Guard {
    /// For what the owner has moved to.
    pub fn follow(&mut self, now: Option<&Preview>) {
        if !self.shown.iter().map(|it| it.draft.id).eq(now.map(|it| it.draft.id)) {
            self.shown = Vec::from_iter(now.cloned());
        }
    }

    /// For what is drawn in place of the last.
    pub fn compare(&mut self, now: Vec<Preview>) {
        let before = std::mem::replace(&mut self.shown, now);
        let pairs = || self.shown.iter().zip(&before);
        if self.shown.len() != before.len() || !pairs().all(|(now, was)| is_alike(now, was)) {
            self.changed();
        } else if pairs().any(|(now, was)| has_gained(now, was)) {
            self.gained();
        }
    }

    pub fn is_checked(&self) -> bool {
        self.shown.iter().all(|preview| preview.is_checked)
    }

    pub fn changed(&mut self) {
        self.has_changed = true;
        self.gained();
    }

    pub fn gained(&mut self) {
        self.gained_at = Some(Instant::now());
    }

    /// The owner has brought about what is shown, so they know what it is.
    pub fn reset(&mut self) {
        (self.has_changed, self.gained_at) = (false, None);
    }

    /// Refuses the first key after a change.
    pub fn allow_key(&mut self) -> Result<()> {
        ensure!(!std::mem::take(&mut self.has_changed), CHANGED);
        Ok(())
    }

    /// Also refuses each confirmation for a moment after there was more to read.
    pub fn allow_confirmation(&mut self) -> Result<()> {
        self.allow_key()?;
        ensure!(self.gained_at.is_none_or(|at| at.elapsed() >= MOMENT), CHANGED);
        Ok(())
    }
}

/// Whether it is the same draft, and no check has overturned an earlier one.
fn is_alike(now: &Preview, before: &Preview) -> bool {
    now.draft.current.line == before.draft.current.line
        && (!before.is_checked || (now.is_as_shown(before) && now.blocker() == before.blocker()))
}

/// Each first check adds the account and a note's place, so those alone are no news.
fn has_gained(now: &Preview, before: &Preview) -> bool {
    now.remarks.iter().any(|remark| !before.remarks.contains(remark))
        || now.blocker().is_some_and(|blocker| Some(blocker) != before.blocker())
        || now.destination.split(' ').next() != before.destination.split(' ').next()
        || view::body(now) != view::body(before)
}
