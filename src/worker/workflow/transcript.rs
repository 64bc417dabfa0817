//! The beginning and the end of a command's output, in bounded memory.

use std::collections::VecDeque;

use crate::common::{mask, text};

const FIRST_LINES: usize = 15;
const LAST_LINES: usize = 45;
/// In characters.
const WIDEST: usize = 300;
/// Beyond these, a command is taken to print without end.
const MOST_LINES: usize = 1_000_000;
const MOST_BYTES: usize = 200 << 20;

#[derive(Default)]
pub struct Transcript {
    first: Vec<String>,
    last: VecDeque<String>,
    lines: usize,
    bytes: usize,
}

impl Transcript {
    /// False once the command has printed too much.
    pub fn add(&mut self, line: &str) -> bool {
        (self.lines, self.bytes) = (self.lines + 1, self.bytes + line.len());
        if self.first.len() < FIRST_LINES {
            self.first.push(line.into());
        } else {
            self.last.drain(..self.last.len().saturating_sub(LAST_LINES - 1));
            self.last.push_back(line.into());
        }
        self.lines <= MOST_LINES && self.bytes <= MOST_BYTES
    }

    /// As a terminal would have left it, without colours or secrets.
    pub fn text(self) -> String {
        let left_out = self.lines - self.first.len() - self.last.len();
        let gap = (left_out > 0).then(|| format!("… {} left out …", text::count(left_out, "line")));
        let all = Vec::from_iter(self.first.into_iter().chain(gap).chain(self.last)).join("\n");
        let masked = mask::mask_credible(&anstream::adapter::strip_str(&all).to_string());
        let drawn =
            |line| text::printable(&String::from_iter(text::last_drawn(line).chars().take(WIDEST)));
        Vec::from_iter(masked.lines().map(drawn)).join("\n")
    }
}
