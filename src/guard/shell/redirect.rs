//! Redirects and heredocs.

use std::cell::OnceCell;
use std::rc::Rc;

use super::cursor::{Parsed, Parser, ends_word, name_length};
use super::word::push_text;
use super::{Piece, Redirect, Word};

pub struct PendingHeredoc {
    delimiter: String,
    expands: bool,
    strips_tabs: bool,
    body: Rc<OnceCell<Word>>,
}

impl Parser<'_> {
    pub fn redirect(&mut self) -> Parsed<Option<Redirect>> {
        self.skip_blanks();
        let starts_redirect =
            |text: &str| text.starts_with(['<', '>']) && !text[1..].starts_with('(');
        let named = self
            .rest()
            .strip_prefix('{')
            .and_then(|rest| rest[name_length(rest)..].strip_prefix('}'));
        let digits = self.rest().bytes().take_while(u8::is_ascii_digit).count();
        let redirects = starts_redirect(&self.rest()[digits..]);
        self.fail_if(
            named.is_some_and(starts_redirect) || (redirects && digits > 1),
            "a file descriptor that is not one digit",
        )?;
        if !redirects && !self.sees("&>") {
            return Ok(None);
        }
        self.count_part()?;
        // A file opened for reading on another descriptor can be reopened for writing by /dev/fd.
        let is_stdin = matches!(self.take(digits), "" | "0");
        self.fail_if(!is_stdin && self.sees("<"), "input on a descriptor other than 0")?;
        Ok(Some(if self.eat("<<<") {
            Redirect::HereString(self.next_word()?)
        } else if self.eat("<<") {
            self.heredoc()?
        } else if self.eat(">&") {
            let is_known = ["1", "2", "-"].iter().any(|target| self.eat_keyword(target));
            self.fail_if(!is_known, "`>&` to anything but 1, 2 or -")?;
            Redirect::Duplicate
        } else if self.eat("<") {
            Redirect::Read(self.next_word()?)
        } else {
            if self.eat("&") {
                self.bash_only("&>")?;
            }
            self.expect(">")?;
            self.eat_any(&[">", "|"]);
            self.fail_if(self.sees("!"), "`>!`, which zsh reads as another operator")?;
            Redirect::Write(self.next_word()?)
        }))
    }

    fn heredoc(&mut self) -> Parsed<Redirect> {
        self.after_heredoc = self.in_substitution;
        let strips_tabs = self.eat("-");
        self.skip_blanks();
        let start = self.at;
        let (mut delimiter, mut expands) = (String::new(), true);
        for part in self.next_word()? {
            expands &= !part.quoted;
            delimiter.extend(part.text());
        }
        let unusual = |c| ends_word(c) && c != ' ' || "$`".contains(c);
        self.fail_if(
            delimiter.is_empty() || self.text[start..self.at].contains(unusual),
            "a heredoc delimiter that is not a plain word",
        )?;
        let body = Rc::new(OnceCell::new());
        self.pending.push(PendingHeredoc { delimiter, expands, strips_tabs, body: body.clone() });
        Ok(Redirect::Heredoc(body))
    }

    pub fn read_heredocs(&mut self) -> Parsed<()> {
        for heredoc in std::mem::take(&mut self.pending) {
            let start = self.at;
            let end = self.skip_body(&heredoc)?;
            let after = std::mem::replace(&mut self.at, start);
            let mut body = Word::new();
            if heredoc.expands {
                self.up_to(end, |parser| parser.quoted_parts(&mut body, false))?;
            } else {
                push_text(&mut body, &self.text[start..end], true);
            }
            if heredoc.strips_tabs {
                strip_tabs(&mut body);
            }
            heredoc.body.get_or_init(|| body);
            self.at = after;
        }
        Ok(())
    }

    /// Moves past the end line and returns where it began.
    fn skip_body(&mut self, heredoc: &PendingHeredoc) -> Parsed<usize> {
        let mut continued = false;
        while !self.rest().is_empty() {
            let start = self.at;
            let line = self.take_while(|c| c != '\n');
            self.eat("\n");
            let line = if heredoc.strips_tabs { line.trim_start_matches('\t') } else { line };
            let backslashes = line.len() - line.trim_end_matches('\\').len();
            let continues = heredoc.expands && backslashes % 2 == 1;
            // Shells differ on an end line that is joined up from pieces, or that shares its line
            // with the `)` of a substitution.
            let joined = (continued && line == heredoc.delimiter)
                || (continues && heredoc.delimiter.starts_with(&line[..line.len() - 1]));
            let closes =
                self.in_substitution && line.starts_with(&heredoc.delimiter) && line.contains(')');
            self.fail_if(joined || closes, "a heredoc with other text on its end line")?;
            if line == heredoc.delimiter {
                return Ok(start);
            }
            continued = continues;
        }
        self.fail(format!("a heredoc without its end line `{}`", heredoc.delimiter))
    }
}

fn strip_tabs(body: &mut Word) {
    let mut at_line_start = true;
    for part in body {
        match &mut part.piece {
            Piece::Text(text) => text.retain(|c| {
                let stripped = at_line_start && c == '\t';
                at_line_start = stripped || c == '\n';
                !stripped
            }),
            _ => at_line_start = false,
        }
    }
}
