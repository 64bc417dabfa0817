//! The stated limits. Input past any of them is refused, so no call can stall or crash the guard.

use std::cell::Cell;

pub const EVENT_BYTES: usize = 8 << 20;
/// Substitutions, compound commands and wrappers inside one another.
pub const DEPTH: usize = 32;
/// Words in one script as written, and in one command after braces and globs.
pub const WORDS: usize = 20_000;
/// Possible values of one variable, word or command line. With more it counts as unknown.
pub const EXPANSIONS: usize = 64;
/// Folder listings that one call can tell apart. Names from any more count as unknown.
pub const LISTINGS: usize = 496;
/// Links in one path, as on Linux.
pub const LINKS: usize = 40;
pub const PATH_BYTES: usize = 4096;
/// All work on one call. A step is about one file system look-up.
pub const STEPS: usize = 300_000;

pub const STEPS_PER_GIT_RUN: usize = 4_000;

const BYTES_PER_STEP: usize = 128;

#[derive(Debug, thiserror::Error)]
#[error("it takes more than {STEPS} steps to check")]
pub struct Exhausted;

/// Counts steps instead of time, so that a verdict does not depend on the machine's load.
#[derive(Default)]
pub struct Budget(Cell<usize>);

impl Budget {
    pub fn spend(&self, steps: usize) -> Result<(), Exhausted> {
        self.0.set(self.0.get().saturating_add(steps));
        if self.is_exhausted() { Err(Exhausted) } else { Ok(()) }
    }

    pub fn is_exhausted(&self) -> bool {
        self.0.get() > STEPS
    }

    pub fn spend_on_text(&self, bytes: usize) -> Result<(), Exhausted> {
        self.spend(1 + bytes / BYTES_PER_STEP)
    }
}
