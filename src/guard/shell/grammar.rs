//! Lists, pipelines and commands.

use super::cursor::{Parsed, Parser, ends_word, name_length};
use super::{Command, Form, Join, List, Modifier, Part, Piece, Pipeline, Redirect, Script};

const CLOSERS: [&str; 8] = ["then", "elif", "else", "fi", "do", "done", "esac", "}"];
const UNSUPPORTED: [&str; 6] = ["function", "select", "coproc", "in", "]]", "!"];

impl Parser<'_> {
    pub fn whole_script(&mut self) -> Parsed<Script> {
        let script = self.script()?;
        match self.peek() {
            Some('(') => self.fail("an unquoted `(` (functions and arrays are not supported)"),
            Some(_) => self.fail("an unexpected word or operator"),
            None if !self.pending.is_empty() => self.fail("a heredoc without its end line"),
            None => Ok(script),
        }
    }

    pub fn script(&mut self) -> Parsed<Script> {
        let mut script = Script::new();
        loop {
            self.skip_lines()?;
            let closed = CLOSERS.iter().any(|closer| self.sees_keyword(closer));
            if closed || self.sees(";;") || matches!(self.peek(), None | Some(')')) {
                return Ok(script);
            }
            let mut list = self.list()?;
            // bash 5.2 drops such a `;`, which joins two commands.
            if self.after_heredoc && self.sees(";") {
                return self.fail("a `;` after a heredoc inside a substitution");
            }
            list.background = self.eat("&");
            let goes_on = list.background || self.sees("\n") || (!self.sees(";;") && self.eat(";"));
            script.push(list);
            if !goes_on {
                return Ok(script);
            }
        }
    }

    fn body(&mut self) -> Parsed<Script> {
        let script = self.script()?;
        if script.is_empty() { self.fail("a missing command") } else { Ok(script) }
    }

    fn body_until(&mut self, keyword: &str) -> Parsed<Script> {
        let script = self.body()?;
        self.expect_keyword(keyword)?;
        Ok(script)
    }

    fn list(&mut self) -> Parsed<List> {
        let mut list = List { first: self.pipeline()?, rest: Vec::new(), background: false };
        loop {
            let join = if self.eat("&&") {
                Join::And
            } else if self.eat("||") {
                Join::Or
            } else {
                return Ok(list);
            };
            self.skip_lines()?;
            list.rest.push((join, self.pipeline()?));
        }
    }

    fn pipeline(&mut self) -> Parsed<Pipeline> {
        if self.eat_keyword("time") {
            self.eat_keyword("-p");
        }
        let mut pipeline = Pipeline { negated: self.eat_keyword("!"), commands: Vec::new() };
        loop {
            let mut command = self.command()?;
            let with_errors = self.eat("|&");
            if with_errors {
                command.redirects.push(Redirect::Duplicate);
            }
            pipeline.commands.push(command);
            if !with_errors && (self.sees("||") || !self.eat("|")) {
                return Ok(pipeline);
            }
            self.skip_lines()?;
        }
    }

    fn command(&mut self) -> Parsed<Command> {
        self.skip_blanks();
        self.count_part()?;
        let start = self.at;
        let mut redirects = Vec::new();
        let form = match self.nested(Self::compound)? {
            Some(form) => {
                while let Some(redirect) = self.redirect()? {
                    redirects.push(redirect);
                }
                form
            }
            None => self.simple(&mut redirects)?,
        };
        Ok(Command { form, redirects, span: start..self.at })
    }

    fn compound(&mut self) -> Parsed<Option<Form>> {
        if let Some(word) = UNSUPPORTED.iter().chain(&CLOSERS).find(|w| self.sees_keyword(w)) {
            return self.fail(format!("`{word}` where a command should start"));
        }
        Ok(Some(if self.sees("((") {
            return self.fail("an arithmetic command (write `n=$((n + 1))`)");
        } else if self.eat("(") {
            let body = self.body()?;
            self.expect(")")?;
            Form::Subshell(body)
        } else if self.eat_keyword("{") {
            Form::Group(self.body_until("}")?)
        } else if self.eat_keyword("if") {
            self.conditional()?
        } else if self.eat_keyword("for") {
            self.for_loop()?
        } else if self.eat_keyword("while") {
            self.while_loop(false)?
        } else if self.eat_keyword("until") {
            self.while_loop(true)?
        } else if self.eat_keyword("case") {
            self.case()?
        } else if self.eat_keyword("[[") {
            self.test()?
        } else {
            return Ok(None);
        }))
    }

    fn simple(&mut self, redirects: &mut Vec<Redirect>) -> Parsed<Form> {
        let (mut assignments, mut words) = (Vec::new(), Vec::new());
        loop {
            if let Some(redirect) = self.redirect()? {
                redirects.push(redirect);
            } else if !self.sees_word() {
                break;
            } else if words.is_empty()
                && let Some(assignment) = self.assignment()?
            {
                assignments.push(assignment);
            } else {
                words.push(self.word()?);
            }
        }
        self.fail_if(self.sees("("), "an unquoted `(` (functions and arrays are not supported)")?;
        self.fail_if(
            assignments.is_empty() && words.is_empty() && redirects.is_empty(),
            "a missing command",
        )?;
        Ok(Form::Simple { assignments, words })
    }

    fn assignment(&mut self) -> Parsed<Option<(String, Vec<Part>)>> {
        let (name, after) = self.rest().split_at(name_length(self.rest()));
        if name.is_empty() || !(after.starts_with('=') || after.starts_with("+=")) {
            return Ok(None);
        }
        self.at += name.len();
        let mut value = Vec::new();
        if self.eat("+") {
            let piece =
                Piece::Variable { name: name.into(), braced: true, modifier: Modifier::None };
            value.push(Part { piece, quoted: true });
        }
        self.expect("=")?;
        if self.sees_word() {
            value.extend(self.word()?);
        }
        Ok(Some((name.into(), value)))
    }

    fn conditional(&mut self) -> Parsed<Form> {
        let mut branches = vec![(self.body_until("then")?, self.body()?)];
        while self.eat_keyword("elif") {
            branches.push((self.body_until("then")?, self.body()?));
        }
        let otherwise = if self.eat_keyword("else") { self.body()? } else { Script::new() };
        self.expect_keyword("fi")?;
        Ok(Form::If { branches, otherwise })
    }

    fn for_loop(&mut self) -> Parsed<Form> {
        self.skip_blanks();
        let name = self.take(name_length(self.rest())).to_owned();
        let is_plain = !name.is_empty() && self.eat_keyword("in");
        self.fail_if(!is_plain, "a loop that is not `for NAME in WORDS`")?;
        let mut values = Vec::new();
        self.skip_blanks();
        while self.sees_word() {
            values.push(self.word()?);
            self.skip_blanks();
        }
        self.eat(";");
        self.skip_lines()?;
        self.expect_keyword("do")?;
        Ok(Form::For { name, values, body: self.body_until("done")? })
    }

    fn while_loop(&mut self, until: bool) -> Parsed<Form> {
        Ok(Form::While { until, condition: self.body_until("do")?, body: self.body_until("done")? })
    }

    fn case(&mut self) -> Parsed<Form> {
        let subject = self.next_word()?;
        self.skip_lines()?;
        self.expect_keyword("in")?;
        let mut arms = Vec::new();
        loop {
            self.skip_lines()?;
            if self.eat_keyword("esac") {
                return Ok(Form::Case { subject, arms });
            }
            self.eat("(");
            let mut patterns = Vec::new();
            while patterns.is_empty() || self.eat("|") {
                patterns.push(self.next_word()?);
                self.skip_blanks();
            }
            self.expect(")")?;
            arms.push((patterns, self.script()?));
            if !self.sees_keyword("esac") {
                self.expect(";;")?;
            }
        }
    }

    fn test(&mut self) -> Parsed<Form> {
        self.bash_only("[[")?;
        let mut words = Vec::new();
        while !self.eat_keyword("]]") {
            if self.eat_keyword("=~") {
                self.skip_blanks();
                words.push(self.regex_word()?);
            } else if self.sees_word() {
                words.push(self.word()?);
                self.fail_if(self.sees("("), "an unquoted `(` in a pattern")?;
            } else if self.eat_any(&["&&", "||"]) {
                self.skip_lines()?;
            } else if !self.eat_any(&["(", ")", "< ", "> "]) {
                return self.fail("a missing `]]`");
            }
        }
        Ok(Form::Test(words))
    }

    pub fn sees_word(&self) -> bool {
        let starts = self.peek().is_some_and(|c| !ends_word(c)) && !self.sees_continuation();
        starts || self.sees_any(&["<(", ">("])
    }
}
