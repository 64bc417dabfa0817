//! The output of a ticket's hooks and agent: masked, logged, and its end kept for the report.

use std::collections::VecDeque;

use crate::common::{mask, text};

const TAIL_LINES: usize = 50;
const LONGEST_TAIL_LINE: usize = 1000;
/// In characters. Of a longer line, the log gets the end.
const LONGEST_LINE: usize = 4000;
/// In bytes, for one hook or one run of the agent. Beyond it, the log gets only the last lines.
const MOST_LOGGED: usize = 2 << 20;
/// What a line's time and subject add to it in the log.
const LINE_OVERHEAD: usize = 40;

pub struct Output<'a> {
    tell: &'a mut dyn FnMut(&str),
    tail: VecDeque<String>,
    logged: usize,
    /// Lines since the log was full.
    unlogged: usize,
    is_in_private_key: bool,
}

impl<'a> Output<'a> {
    pub fn new(tell: &'a mut dyn FnMut(&str)) -> Self {
        Self { tell, tail: VecDeque::new(), logged: 0, unlogged: 0, is_in_private_key: false }
    }

    /// Logs a message of agw's own, which the tail leaves out.
    pub fn say(&mut self, message: &str) {
        (self.tell)(&mask::mask(message));
    }

    pub fn output(&mut self, output: &str) {
        for line in anstream::adapter::strip_str(output).to_string().lines() {
            let line = text::last_drawn(line);
            let was_in_key = self.is_in_private_key;
            if line.contains("PRIVATE KEY") && line.contains("-----") {
                self.is_in_private_key = line.rfind("-----BEGIN") > line.rfind("-----END");
            }
            if was_in_key {
                continue;
            }
            // Masked first, so that the cut leaves no part of a secret.
            let mut line = mask::mask(line);
            if let Some((cut, _)) = line.char_indices().rev().nth(LONGEST_LINE) {
                line.replace_range(..cut, "…");
            }
            if self.logged < MOST_LOGGED {
                self.logged += line.len() + LINE_OVERHEAD;
                (self.tell)(&format!("| {line}"));
            } else {
                self.unlogged += 1;
            }
            self.tail.push_back(text::printable(&line).chars().take(LONGEST_TAIL_LINE).collect());
            if self.tail.len() > TAIL_LINES {
                self.tail.pop_front();
            }
        }
    }

    /// After a hook or the agent has ended: logs the last of the lines that did not fit.
    pub fn end_output(&mut self) {
        let (unlogged, kept) = (self.unlogged, self.unlogged.min(self.tail.len()));
        if unlogged > kept {
            self.say(&format!("Left out of this log: {}", text::count(unlogged - kept, "line")));
        }
        for line in self.tail.range(self.tail.len() - kept..) {
            (self.tell)(&format!("| {line}"));
        }
        (self.logged, self.unlogged) = (0, 0);
    }

    /// The end of the output since this was last called.
    pub fn take_tail(&mut self) -> String {
        self.end_output();
        self.is_in_private_key = false;
        Vec::from(std::mem::take(&mut self.tail)).join("\n").trim().to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn endless_output_leaves_a_bounded_log_with_its_end() {
        let mut log = String::new();
        let mut tell = |line: &str| log += &format!("{line}\n");
        let mut output = Output::new(&mut tell);
        output.output(&format!("{}error", ".".repeat(200_000)));
        (0..60_000).for_each(|number| output.output(&format!("line {number}")));
        output.end_output();
        let first = log.lines().next().unwrap();
        assert!(first.len() < 2 * LONGEST_LINE && first.ends_with("..error"));
        assert!(log.len() < MOST_LOGGED && log.ends_with("| line 59998\n| line 59999\n"));
        assert!(log.contains("Left out of this log: "));
    }

    #[test]
    fn the_tail_holds_no_secret_even_one_that_spans_lines() {
        let mut tell = |_: &str| {};
        let mut output = Output::new(&mut tell);
        mask::learn("plain-old-key");
        (0..60).for_each(|number| output.output(&number.to_string()));
        for line in [
            "-----BEGIN OPENSSH PRIVATE KEY-----",
            "b3BlbnNzaC1rZXktdjEAAAAA",
            "-----END OPENSSH PRIVATE KEY-----",
            "\x1b[31msent plain-old\x1b[0m-key",
        ] {
            output.output(line);
        }
        let tail = output.take_tail();
        assert!(tail.starts_with("12\n"), "{tail}");
        assert!(tail.ends_with("59\n[masked]\nsent [masked]"), "{tail}");
    }
}
