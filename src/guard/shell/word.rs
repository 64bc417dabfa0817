//! Words and their quoting.

use super::cursor::{Parsed, Parser, ends_word};
use super::{Part, Piece, Word};

pub fn push_text(word: &mut Word, text: &str, quoted: bool) {
    match word.last_mut() {
        Some(Part { piece: Piece::Text(last), quoted: was }) if *was == quoted => {
            last.push_str(text)
        }
        _ => word.push(Part { piece: Piece::Text(text.into()), quoted }),
    }
}

impl Parser<'_> {
    pub fn next_word(&mut self) -> Parsed<Word> {
        self.skip_blanks();
        if self.sees_word() { self.word() } else { self.fail("a missing word") }
    }

    pub fn word(&mut self) -> Parsed<Word> {
        let after_equals = self.rest().strip_prefix('=').unwrap_or_default();
        self.fail_if(
            after_equals.starts_with(|c| !ends_word(c) && !"=~".contains(c)),
            "a word that starts with an unquoted `=`, which zsh expands",
        )?;
        let mut word = Word::new();
        while self.sees_word() {
            self.unquoted_part(&mut word)?;
        }
        Ok(word)
    }

    /// The right side of `=~`, where parentheses and `|` belong to the word.
    pub fn regex_word(&mut self) -> Parsed<Word> {
        let (mut word, mut open) = (Word::new(), 0usize);
        loop {
            match self.peek() {
                Some('(') => open += 1,
                Some(')') if open > 0 => open -= 1,
                Some('|') if open > 0 => {}
                _ if self.sees_word() => {
                    self.unquoted_part(&mut word)?;
                    continue;
                }
                _ if open > 0 => return self.fail("a blank or operator inside a regex group"),
                _ => return Ok(word),
            }
            push_text(&mut word, self.take_char(), true);
        }
    }

    fn unquoted_part(&mut self, word: &mut Word) -> Parsed<()> {
        self.count_part()?;
        if self.eat("'") {
            push_text(word, self.take_while(|c| c != '\''), true);
            self.expect("'")?;
        } else if self.eat("\"") {
            push_text(word, "", true);
            self.quoted_parts(word, true)?;
            self.expect("\"")?;
        } else if self.eat("\\") {
            // After an escaped blank, a continued line would seem to start a new word.
            self.fail_if(
                self.rest().is_empty() || self.sees_any(&["\n", " \\\n", "\t\\\n"]),
                "a line break in the middle of a word",
            )?;
            push_text(word, self.take_char(), true);
        } else if self.eat("$'") {
            self.bash_only("$'")?;
            push_text(word, &self.escaped_text()?, true);
        } else if self.eat_any(&["<(", ">("]) {
            word.push(Part { piece: Piece::Pipe(self.substitution()?), quoted: true });
        } else if self.sees("$") || self.sees("`") {
            self.expansion(word, false)?;
        } else {
            push_text(word, self.take_while(|c| !ends_word(c) && !"'\"\\$`".contains(c)), false);
        }
        Ok(())
    }

    pub fn quoted_parts(&mut self, word: &mut Word, in_quotes: bool) -> Parsed<()> {
        let special = |c: char| matches!(c, '$' | '`' | '\\') || (in_quotes && c == '"');
        loop {
            match self.peek() {
                None => return Ok(()),
                Some('"') if in_quotes => return Ok(()),
                Some('$' | '`') => {
                    let start = self.at;
                    self.expansion(word, true)?;
                    self.fail_if(
                        !in_quotes && self.text[start..self.at].contains('\n'),
                        "a substitution of several lines inside a heredoc",
                    )?;
                }
                Some('\\') => {
                    self.at += 1;
                    if !self.eat("\n") {
                        let escaped = self.peek().is_some_and(special);
                        push_text(word, if escaped { self.take_char() } else { "\\" }, true);
                    }
                }
                Some(_) => push_text(word, self.take_while(|c| !special(c)), true),
            }
        }
    }

    fn escaped_text(&mut self) -> Parsed<String> {
        let mut text = String::new();
        loop {
            text.push_str(self.take_while(|c| c != '\'' && c != '\\'));
            if !self.eat("\\") {
                return self.expect("'").map(|()| text);
            }
            text.push(match self.peek() {
                Some('0'..='7') => self.character_code(8, 3)?,
                _ => match self.take_char() {
                    "n" => '\n',
                    "t" => '\t',
                    "r" => '\r',
                    "e" => '\x1b',
                    "\\" => '\\',
                    "'" => '\'',
                    "\"" => '"',
                    "x" => self.character_code(16, 2)?,
                    _ => return self.fail("an unsupported escape in `$'...'`"),
                },
            });
        }
    }

    fn character_code(&mut self, radix: u32, most_digits: usize) -> Parsed<char> {
        let digits =
            self.rest().chars().take(most_digits).take_while(|c| c.is_digit(radix)).count();
        match u8::from_str_radix(self.take(digits), radix) {
            Ok(code @ 2..0x7f) => Ok(code.into()),
            _ => self.fail("an escape for something other than an ASCII character"),
        }
    }
}
