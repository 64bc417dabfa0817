//! What the owner is asked, and the text that they type.

use ratatui::crossterm::event::KeyCode;

use crate::worker::drafts::{self, Action, Change, Draft};

pub enum Question {
    /// Why these drafts are rejected, and whether that becomes a rule.
    Reason(Vec<Draft>, bool),
    Rewrite(Box<Draft>),
    /// The text of a draft of the owner's own, on the change that they were shown.
    Text(Action, Change),
    Filter,
    Search,
    File,
}

impl Question {
    pub fn title(&self) -> String {
        let name = |draft: &Draft| format!("draft {} ({})", draft.number, draft.label());
        match self {
            Self::Reason(drafts, true) => format!(
                "Why reject {}? This becomes a rule for this repository",
                drafts::numbers(drafts)
            ),
            Self::Reason(drafts, _) if let [draft] = &drafts[..] => {
                format!("Why reject {}?", name(draft))
            }
            Self::Reason(all, _) => format!("Why reject {}?", drafts::numbers(all)),
            Self::Rewrite(draft) => format!("What should change in {}?", name(draft)),
            Self::Text(Action::Inline(place), _) => format!("Your note on {place}"),
            Self::Text(Action::Reply { .. }, _) => "Your reply".into(),
            Self::Text(Action::Verdict { approves: true }, _) => {
                "Approve (the comment is optional)".into()
            }
            Self::Text(Action::Verdict { .. }, _) => "Request changes".into(),
            Self::Text(..) => "Your general note".into(),
            Self::Filter => "Filter the queue".into(),
            Self::Search => "Search the diff".into(),
            Self::File => "Go to a file".into(),
        }
    }

    pub fn takes_lines(&self) -> bool {
        matches!(self, Self::Text(..))
    }
}

#[derive(Default)]
pub struct Input {
    pub text: String,
    /// The cursor, in bytes.
    pub at: usize,
}

impl Input {
    pub fn new(text: String) -> Self {
        Self { at: text.len(), text }
    }

    pub fn insert(&mut self, text: &str) {
        self.text.insert_str(self.at, text);
        self.at += text.len();
    }

    /// The usual keys of a line editor. Others are ignored.
    pub fn press(&mut self, code: KeyCode, is_chord: bool) {
        let (before, after) = self.text.split_at(self.at);
        let previous = before.char_indices().next_back().map_or(0, |(at, _)| at);
        let next = self.at + after.chars().next().map_or(0, char::len_utf8);
        let start = before.rfind('\n').map_or(0, |at| at + 1);
        let end = self.at + after.find('\n').unwrap_or(after.len());
        let word = before.trim_end().trim_end_matches(|c: char| !c.is_whitespace()).len();
        match (code, is_chord) {
            (KeyCode::Left, _) => self.at = previous,
            (KeyCode::Right, _) => self.at = next,
            (KeyCode::Up, _) => self.at = start.saturating_sub(1),
            (KeyCode::Down, _) => self.at = self.text.len().min(end + 1),
            (KeyCode::Home, _) | (KeyCode::Char('a'), true) => self.at = start,
            (KeyCode::End, _) | (KeyCode::Char('e'), true) => self.at = end,
            (KeyCode::Backspace, false) => self.delete(previous..self.at),
            (KeyCode::Delete, _) => self.delete(self.at..next),
            (KeyCode::Char('u'), true) => self.delete(start..self.at),
            (KeyCode::Char('w') | KeyCode::Backspace, true) => self.delete(word..self.at),
            (KeyCode::Char(c), false) => self.insert(c.encode_utf8(&mut [0; 4])),
            _ => {}
        }
    }

    fn delete(&mut self, range: std::ops::Range<usize>) {
        self.at = range.start;
        self.text.replace_range(range, "");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn editing_moves_by_characters_and_lines() {
        let mut input = Input::new("one\ndéjà vu".into());
        input.press(KeyCode::Char('w'), true);
        for code in
            [KeyCode::Left, KeyCode::Backspace, KeyCode::Up, KeyCode::Char('é'), KeyCode::Delete]
        {
            input.press(code, false);
        }
        assert_eq!(input.text, "oneédéj ");
    }
}
