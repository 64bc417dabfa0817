//! `sed`: the files that a script reads and writes, and those edited in place.

use crate::guard::effects::value::{self, PLACEHOLDER, Value};
use crate::guard::effects::{Access, Arguments, Launch, Traced, Tracer, refuse_if};

#[derive(Debug, PartialEq)]
enum Step<'s> {
    Read(&'s str),
    Write(&'s str),
    Run,
}

struct Reader<'s> {
    rest: &'s str,
    /// Whether a delimiter inside `[...]` is an ordinary character. Versions differ.
    knows_brackets: bool,
    steps: Vec<Step<'s>>,
}

impl<'s> Reader<'s> {
    fn next(&mut self) -> Option<char> {
        let next = self.rest.chars().next()?;
        self.rest = self.rest.strip_prefix(next)?;
        Some(next)
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'s str {
        let (taken, rest) =
            self.rest.split_at(self.rest.find(|c| !wanted(c)).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    fn line(&mut self) -> &'s str {
        self.take_while(|c| c != '\n').trim_start_matches([' ', '\t'])
    }

    fn push_file(&mut self, step: fn(&'s str) -> Step<'s>) {
        let path = self.line();
        self.steps.push(step(path));
    }

    fn delimited(&mut self, delimiter: char, is_regex: bool) -> Option<()> {
        loop {
            match self.next().filter(|c| *c != '\n')? {
                c if c == delimiter => return Some(()),
                '\\' => drop(self.next()?),
                '[' if is_regex && self.knows_brackets => self.bracket()?,
                _ => {}
            }
        }
    }

    fn bracket(&mut self) -> Option<()> {
        self.rest = self.rest.strip_prefix('^').unwrap_or(self.rest);
        self.rest = self.rest.strip_prefix(']').unwrap_or(self.rest);
        loop {
            match (self.next()?, self.rest.chars().next()) {
                (']', _) => return Some(()),
                ('[', Some(kind @ (':' | '.' | '='))) => {
                    self.rest = self.rest.get(1..)?.split_once(&format!("{kind}]"))?.1
                }
                _ => {}
            }
        }
    }

    fn addresses(&mut self) -> Option<()> {
        loop {
            self.take_while(|c| {
                c.is_ascii_digit() || c == PLACEHOLDER || "$,+~! \t\n;".contains(c)
            });
            let delimiter = match self.rest.chars().next() {
                Some('/') => self.next()?,
                Some('\\') => self.next().and_then(|_| self.next())?,
                _ => return Some(()),
            };
            self.delimited(delimiter, true)?;
            self.take_while(|c| c == 'I' || c == 'M');
        }
    }

    /// None at a syntax error. Earlier steps are kept.
    fn script(&mut self) -> Option<()> {
        loop {
            self.addresses()?;
            let Some(command) = self.next() else { return Some(()) };
            match command {
                _ if "{}=dDgGhHlnNpPqQxzF".contains(command) => {}
                '#' => drop(self.line()),
                // BSD reads a label to the line's end. GNU stops at `;`, which reveals more commands.
                ':' | 'b' | 't' | 'T' => {
                    self.take_while(|c| c == ' ' || c == '\t');
                    self.take_while(|c| c.is_alphanumeric() || c == '_' || c == '-');
                    self.rest.chars().next().is_none_or(|c| " \t\n;}".contains(c)).then_some(())?;
                }
                'a' | 'i' | 'c' => {
                    // The text goes on after a line that ends in an unescaped backslash.
                    let is_continued =
                        |line: &str| (line.len() - line.trim_end_matches('\\').len()) % 2 == 1;
                    while is_continued(self.line()) && self.next().is_some() {}
                }
                'r' | 'R' => self.push_file(Step::Read),
                'w' | 'W' => self.push_file(Step::Write),
                'e' => {
                    self.line();
                    self.steps.push(Step::Run);
                }
                's' | 'y' => {
                    let delimiter = self
                        .next()
                        .filter(|c| c.is_ascii() && *c != PLACEHOLDER && !"\\\n[]".contains(*c))?;
                    self.delimited(delimiter, command == 's')?;
                    self.delimited(delimiter, false)?;
                    // The flags `e` and `w` are left to be parsed as commands.
                    self.take_while(|c| c.is_ascii_digit() || "gpiImM \t".contains(c));
                }
                _ => return None,
            }
        }
    }
}

/// The steps with and without bracket expressions, and whether the script parses with them.
fn steps(script: &str) -> (Vec<Step<'_>>, bool) {
    let mut reader = Reader { rest: script, knows_brackets: false, steps: Vec::new() };
    if script.contains('[') && reader.script().is_none() {
        reader.steps.retain(|step| matches!(step, Step::Write(_)));
    }
    (reader.rest, reader.knows_brackets) = (script, true);
    let whole = reader.script().is_some();
    (reader.steps, whole)
}

impl Tracer<'_> {
    pub fn sed(&mut self, arguments: &Arguments, launch: Launch) -> Traced<()> {
        let in_place = arguments.has("-i");
        let mut operands = arguments.operands.as_slice();
        let mut suffixes: Vec<&Value> = arguments.values("-i").collect();
        let mut scripts: Vec<&Value> = arguments.values("-e").collect();
        let own_script = usize::from(!arguments.has("-e -f"));
        // Only BSD reads the word after a bare `-i` as the backup's suffix.
        let is_bare = |word: &Value| word.is_listed("-i -[!-]*i");
        let after_flag = launch
            .args()
            .iter()
            .skip_while(|word| !is_bare(word))
            .nth(1)
            .filter(|_| in_place && suffixes.is_empty());
        match (after_flag, operands) {
            (Some(suffix), [first, rest @ ..])
                if suffix == first && (suffix.is_empty() || suffix.starts_with('.')) =>
            {
                suffixes.push(suffix);
                operands = rest;
                let exists = |word: &&Value| launch.folder.lossy_path().join(word.lossy()).exists();
                for word in operands.iter().take(own_script).filter(exists) {
                    self.edit(launch.folder, word)?;
                }
            }
            (Some(suffix), [first, second, ..])
                if suffix == first && own_script == 1 && second.is_known() =>
            {
                let (mut steps, whole) = steps(second.lossy());
                steps.retain(|step| whole && *step != Step::Run);
                self.sed_steps(second, steps, launch)?;
            }
            _ => {}
        }
        let (script, files) = operands.split_at(own_script.min(operands.len()));
        self.check_order_is_certain(script)?;
        scripts.extend(script);
        let script = value::join(scripts, &"\n".into());
        let (steps, whole) = steps(script.lossy());
        refuse_if(
            !whole || !script.is_known_but_numbers(),
            "the guard cannot read this `sed` script",
            "Write the script out plainly, or use the Edit tool.",
        )?;
        self.sed_steps(&script, steps, launch)?;
        refuse_if(
            suffixes.iter().any(|suffix| suffix.contains(['/', '*']) || !suffix.is_known()),
            "the backup's suffix can name another folder",
            "Use a plain suffix such as `.bak`.",
        )?;
        for file in files {
            self.touch(Access::Read, launch.folder, file)?;
            if in_place {
                self.edit(launch.folder, file)?;
            }
            for suffix in suffixes.iter().filter(|suffix| !suffix.is_empty()) {
                self.touch(Access::Replace, launch.folder, &(file.clone() + *suffix))?;
            }
        }
        Ok(())
    }

    fn sed_steps(&mut self, script: &Value, steps: Vec<Step>, launch: Launch) -> Traced<()> {
        for step in steps {
            match step {
                Step::Read(path) => self.touch(Access::Read, launch.folder, &script.part(path))?,
                Step::Write(path) => {
                    self.touch(Access::Write, launch.folder, &script.part(path))?
                }
                Step::Run => self.hidden_commands(launch),
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_shows_what_it_reads_writes_and_runs() {
        for (script, expected) in [
            ("/a;w x/,+3{s|w|e|2gp;y/ab/cd/}", vec![]),
            ("1a w x\\\nw y", vec![]),
            ("s/[^/]*//;r in", vec![Step::Read("in")]),
            ("s/a/b/gw out;p", vec![Step::Write("out;p")]),
            (":a;N;ba;W out", vec![Step::Write("out")]),
            ("s/a/b/ e", vec![Step::Run]),
        ] {
            let (mut found, whole) = steps(script);
            found.dedup();
            assert_eq!((found, whole), (expected, true), "{script}");
        }
    }
}
