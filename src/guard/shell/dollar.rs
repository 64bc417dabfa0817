//! What starts with `$` or a backtick.

use super::cursor::{Parsed, Parser, name_length};
use super::word::push_text;
use super::{Modifier, Part, Piece, Script, Word};

/// zsh reads these letters after `$name:` as modifiers.
const ZSH_MODIFIERS: &str = "aAcefFghlPqQrstuwWx&";

impl Parser<'_> {
    pub fn expansion(&mut self, word: &mut Word, quoted: bool) -> Parsed<()> {
        self.count_part()?;
        let piece = if self.eat("`") {
            Piece::Output(self.backticks(quoted)?)
        } else if self.eat("$((") {
            Piece::Arithmetic(self.nested(Self::arithmetic)?)
        } else if self.eat("$(") {
            Piece::Output(self.substitution()?)
        } else if self.eat("${") {
            self.nested(Self::braced_variable)?
        } else {
            self.expect("$")?;
            let name = self.variable_name();
            self.fail_if(
                self.sees("\\\n") && (quoted || !self.sees_continuation()),
                "a line break right after `$`",
            )?;
            if name.is_empty() {
                self.fail_if(
                    self.sees_any(&["[", "=", "~", "^", "+"]) || (!quoted && self.sees("\"")),
                    "an unsupported `$` form (write `\\$` for a dollar sign)",
                )?;
                push_text(word, "$", quoted);
                return Ok(());
            }
            self.bare_variable(name)?
        };
        word.push(Part { piece, quoted });
        Ok(())
    }

    fn variable_name(&mut self) -> String {
        let special =
            self.rest().starts_with(|c: char| c.is_ascii_digit() || "?$!#@*-".contains(c));
        self.take(if special { 1 } else { name_length(self.rest()) }).to_owned()
    }

    fn bare_variable(&mut self, name: String) -> Parsed<Piece> {
        let glued = match name.as_str() {
            "$" => self.rest().starts_with(['(', '{', '\'']),
            "#" => {
                self.peek().is_some_and(|c| c.is_ascii_alphanumeric() || "_${*@?#-!".contains(c))
            }
            _ => name_length(&name) == 0 && self.rest().starts_with(|c: char| c.is_ascii_digit()),
        };
        if glued || self.sees("[") {
            return self.fail(format!("`${name}` glued to what follows (write `${{{name}}}`)"));
        }
        let after_colon = self.rest().strip_prefix(':');
        let edited =
            after_colon.is_some_and(|after| after.starts_with(|c| ZSH_MODIFIERS.contains(c)));
        let modifier = if edited { Modifier::Other(Word::new()) } else { Modifier::None };
        Ok(Piece::Variable { name, braced: false, modifier })
    }

    fn braced_variable(&mut self) -> Parsed<Piece> {
        let length = !self.sees("#}") && self.eat("#");
        let mut name = self.variable_name();
        if name == "PIPESTATUS" && self.eat("[") {
            self.take_while(|c| c.is_ascii_digit() || c == '@');
            self.expect("]")?;
            name = "?".into();
        }
        let is_special = name_length(&name) == 0;
        let unsupported = "an unsupported `${...}` form";
        self.fail_if(name.is_empty() || (is_special && !self.sees_any(&["}", ":-"])), unsupported)?;
        let modifier = if length { Modifier::Length } else { self.modifier()? };
        let is_closed = self.eat("}");
        self.fail_if(!is_closed, unsupported)?;
        Ok(Piece::Variable { name, braced: true, modifier })
    }

    fn modifier(&mut self) -> Parsed<Modifier> {
        if self.eat(":-") {
            return Ok(Modifier::Default(self.operand()?));
        }
        for (operator, from_end) in [("#", false), ("%", true)] {
            if self.eat(operator) {
                let longest = self.eat(operator);
                return Ok(Modifier::Trim { from_end, longest, pattern: self.operand()? });
            }
        }
        if self.eat_any(&[":+", ":?", "+", "-", "/", "^", ","]) {
            return Ok(Modifier::Other(self.operand()?));
        }
        if self.eat(":") {
            let start = self.whole_number()?;
            let length = if self.eat(":") { self.whole_number()? } else { usize::MAX };
            return Ok(Modifier::Slice { start, length });
        }
        Ok(Modifier::None)
    }

    fn whole_number(&mut self) -> Parsed<usize> {
        let digits = self.take_while(|c| c.is_ascii_digit());
        match digits.parse() {
            Ok(number) if digits == "0" || !digits.starts_with('0') => Ok(number),
            _ => self.fail("a `${name:...}` form other than plain numbers"),
        }
    }

    /// Quotes are refused here, since shells differ on them.
    fn operand(&mut self) -> Parsed<Word> {
        let mut word = Word::new();
        loop {
            push_text(&mut word, self.take_while(|c| !"{}$`'\"\\()<>\n".contains(c)), false);
            match self.peek() {
                Some('}') => return Ok(word),
                Some('$') if !self.sees("$'") => self.expansion(&mut word, false)?,
                _ if self.eat("\\/") => push_text(&mut word, "/", true),
                _ => return self.fail("quotes, brackets or escapes inside `${...}`"),
            }
        }
    }

    /// Refuses assignments and subscripts, which can run commands.
    fn arithmetic(&mut self) -> Parsed<Word> {
        let (mut operands, mut open) = (Word::new(), 0usize);
        loop {
            self.count_part()?;
            let name = self.take(name_length(self.rest())).to_owned();
            if !name.is_empty() {
                let piece = Piece::Variable { name, braced: true, modifier: Modifier::None };
                operands.push(Part { piece, quoted: true });
                self.fail_if(self.sees("$"), "a computed name in arithmetic")?;
            } else if self.sees("$") {
                self.expansion(&mut operands, true)?;
            } else if self.eat("(") {
                open += 1;
            } else if self.eat(")") {
                match open.checked_sub(1) {
                    Some(still_open) => open = still_open,
                    None => return self.expect(")").map(|()| operands),
                }
            } else if self.sees_any(&["++", "--", "<<=", ">>="]) || !self.eat_digit_or_operator() {
                return self.fail("arithmetic beyond numbers, variables and operators");
            }
        }
    }

    fn eat_digit_or_operator(&mut self) -> bool {
        self.eat_any(&["==", "!=", "<=", ">="])
            || self.take_char().starts_with(|c| " 0123456789+-*/%<>!&|^?:".contains(c))
    }

    pub fn substitution(&mut self) -> Parsed<Script> {
        let script = self.inner_script(Self::script)?;
        self.expect(")").map(|()| script)
    }

    fn backticks(&mut self, quoted: bool) -> Parsed<Script> {
        let Some(length) = self.rest().find('`') else { return self.fail("a missing backtick") };
        let inside = &self.rest()[..length];
        self.fail_if(
            inside.contains('\\') || (quoted && inside.contains('"')),
            "escapes or quotes inside backticks (write `$(...)`)",
        )?;
        let script =
            self.up_to(self.at + length, |parser| parser.inner_script(Self::whole_script))?;
        self.expect("`").map(|()| script)
    }

    fn inner_script(&mut self, parse: fn(&mut Self) -> Parsed<Script>) -> Parsed<Script> {
        let start = self.at;
        let outer_heredocs = std::mem::take(&mut self.pending);
        let was_inside = std::mem::replace(&mut self.in_substitution, true);
        let script = self.nested(parse)?;
        let spans_lines = !outer_heredocs.is_empty() && self.text[start..self.at].contains('\n');
        self.fail_if(
            spans_lines || !self.pending.is_empty(),
            "a heredoc that crosses the edge of a substitution",
        )?;
        (self.pending, self.in_substitution) = (outer_heredocs, was_inside);
        self.after_heredoc &= was_inside;
        Ok(script)
    }
}
