//! The parser's position in the text, and the blanks between tokens.

use super::redirect::PendingHeredoc;
use super::{Dialect, SyntaxError};
use crate::guard::limits;

pub type Parsed<T> = Result<T, SyntaxError>;

#[derive(Default)]
pub struct Parser<'a> {
    pub text: &'a str,
    pub at: usize,
    pub dialect: Dialect,
    pub pending: Vec<PendingHeredoc>,
    pub in_substitution: bool,
    /// Whether the outermost substitution that is open has had a heredoc.
    pub after_heredoc: bool,
    pub depth: usize,
    pub parts: usize,
}

pub fn ends_word(c: char) -> bool {
    matches!(c, ' ' | '\t' | '\n' | ';' | '&' | '|' | '(' | ')' | '<' | '>')
}

pub fn name_length(text: &str) -> usize {
    if text.starts_with(|c: char| c.is_ascii_digit()) {
        return 0;
    }
    text.bytes().take_while(|b| b.is_ascii_alphanumeric() || *b == b'_').count()
}

impl<'a> Parser<'a> {
    pub fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    pub fn peek(&self) -> Option<char> {
        self.rest().chars().next()
    }

    pub fn sees(&self, token: &str) -> bool {
        self.rest().starts_with(token)
    }

    pub fn sees_any(&self, tokens: &[&str]) -> bool {
        tokens.iter().any(|token| self.sees(token))
    }

    pub fn eat_any(&mut self, tokens: &[&str]) -> bool {
        tokens.iter().any(|token| self.eat(token))
    }

    pub fn eat(&mut self, token: &str) -> bool {
        let found = self.sees(token);
        if found {
            self.at += token.len();
        }
        found
    }

    pub fn take(&mut self, length: usize) -> &'a str {
        let taken = &self.rest()[..length];
        self.at += length;
        taken
    }

    pub fn take_char(&mut self) -> &'a str {
        self.take(self.peek().map_or(0, char::len_utf8))
    }

    pub fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        self.take(self.rest().find(|c| !wanted(c)).unwrap_or(self.rest().len()))
    }

    pub fn sees_keyword(&self, keyword: &str) -> bool {
        self.rest().strip_prefix(keyword).is_some_and(|after| {
            let glued = after.starts_with("<(") || after.starts_with(">(");
            !glued && after.chars().next().is_none_or(ends_word)
        })
    }

    pub fn eat_keyword(&mut self, keyword: &str) -> bool {
        self.skip_blanks();
        self.sees_keyword(keyword) && self.eat(keyword)
    }

    pub fn expect_keyword(&mut self, keyword: &str) -> Parsed<()> {
        if self.eat_keyword(keyword) { Ok(()) } else { self.fail(format!("a missing `{keyword}`")) }
    }

    pub fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.eat(token) { Ok(()) } else { self.fail(format!("a missing `{token}`")) }
    }

    pub fn fail<T>(&self, problem: impl Into<String>) -> Parsed<T> {
        Err(SyntaxError { at: self.at, problem: problem.into() })
    }

    pub fn fail_if(&self, condition: bool, problem: &str) -> Parsed<()> {
        if condition { self.fail(problem) } else { Ok(()) }
    }

    pub fn bash_only(&self, syntax: &str) -> Parsed<()> {
        self.fail_if(
            self.dialect == Dialect::Posix,
            &format!("`{syntax}`, which needs bash and not sh"),
        )
    }

    /// A `\` and line break next to a blank. Elsewhere it could join two tokens.
    pub fn sees_continuation(&self) -> bool {
        let Some(after) = self.rest().strip_prefix("\\\n") else { return false };
        after.starts_with([' ', '\t']) || self.text[..self.at].ends_with([' ', '\t'])
    }

    pub fn skip_blanks(&mut self) {
        loop {
            self.take_while(|c| c == ' ' || c == '\t');
            if !self.sees_continuation() {
                break;
            }
            self.at += 2;
        }
        if self.sees("#") {
            self.take_while(|c| c != '\n');
        }
    }

    pub fn skip_lines(&mut self) -> Parsed<()> {
        self.skip_blanks();
        while self.eat("\n") {
            self.read_heredocs()?;
            self.skip_blanks();
        }
        Ok(())
    }

    pub fn count_part(&mut self) -> Parsed<()> {
        self.parts += 1;
        if self.parts > limits::WORDS {
            return self.fail(format!("more than {} words and expansions", limits::WORDS));
        }
        Ok(())
    }

    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth >= limits::DEPTH {
            return self.fail(format!("nesting deeper than {}", limits::DEPTH));
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    /// Parses as if the text stopped at `end`.
    pub fn up_to<T>(
        &mut self,
        end: usize,
        parse: impl FnOnce(&mut Self) -> Parsed<T>,
    ) -> Parsed<T> {
        let whole = self.text;
        self.text = &whole[..end];
        let parsed = parse(self);
        self.text = whole;
        parsed
    }
}
