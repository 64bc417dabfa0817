//! `awk`: a program passes unless it can run a command or open a computed file name.

use crate::guard::effects::output::first_fields;
use crate::guard::effects::value::{self, Any, Number, PLACEHOLDER, Value, Values};
use crate::guard::effects::{Access, Arguments, Launch, Traced, Tracer, refusal};
use crate::guard::policy::is_listed;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Token<'p> {
    Word(&'p str),
    Text(&'p str),
    Regex,
    Mark(char),
    /// The `)` after `if`, `while` or `for`, where a statement starts.
    ConditionEnd,
    /// `||`, `&&`, `++`, `--`, `>=`, `>>`
    Pair(&'p str),
}

/// A number may run straight into a name, as in `1system("x")`.
const UNSAFE_NAMES: &str = "*system *ARGV *ARGC *SYMTAB *ENVIRON *extension";
const BEFORE_VALUE: &str = "print printf return in do else case exit delete";

fn literal_length(text: &str, end: char, knows_brackets: bool) -> Option<usize> {
    let (mut chars, mut bracket) = (text.char_indices(), None);
    while let Some((at, c)) = chars.next() {
        match (c, bracket) {
            ('\\', _) => drop(chars.next()),
            ('\n', _) => return None,
            ('[', None) if knows_brackets => bracket = Some(at),
            (']', Some(start)) if !matches!(text.get(start..at), Some("[" | "[^")) => {
                bracket = None
            }
            (_, None) if c == end => return Some(at),
            _ => {}
        }
    }
    None
}

fn tokens(mut rest: &str, knows_brackets: bool) -> Option<Vec<Token<'_>>> {
    let (mut tokens, mut opened) = (Vec::new(), Vec::new());
    while let Some(c) = rest.chars().next() {
        let after = rest.get(c.len_utf8()..)?;
        let is_word = |c: char| c.is_alphanumeric() || c == '_' || c == PLACEHOLDER;
        let divides = match tokens.last() {
            _ if c != '/' => false,
            // Versions of awk differ on whether a regex can start here.
            Some(
                Token::Pair("++" | "--")
                | Token::Word("length" | "getline" | "case")
                | Token::Mark('$'),
            ) => return None,
            Some(Token::Word(word)) => !is_listed(BEFORE_VALUE, word),
            last => {
                matches!(last, Some(Token::Text(_) | Token::Regex | Token::Mark(')' | ']' | '.')))
            }
        };
        let (token, length) = match c {
            ' ' | '\t' | '\r' => (None, 1),
            '\\' if after.starts_with('\n') => (None, 2),
            '#' => (None, rest.find('\n').unwrap_or(rest.len())),
            '"' => literal_length(after, c, false)
                .map(|length| (after.get(..length).map(Token::Text), length + 2))?,
            '/' if !divides => (Some(Token::Regex), literal_length(after, c, knows_brackets)? + 2),
            '(' => {
                opened.push(matches!(tokens.last(), Some(Token::Word("if" | "while" | "for"))));
                (Some(Token::Mark(c)), 1)
            }
            ')' => (Some(if opened.pop()? { Token::ConditionEnd } else { Token::Mark(c) }), 1),
            _ if is_word(c) => {
                let length = rest.find(|c| !is_word(c)).unwrap_or(rest.len());
                (rest.get(..length).map(Token::Word), length)
            }
            _ if let Some(pair @ ("||" | "&&" | "++" | "--" | ">=" | ">>")) = rest.get(..2) => {
                (Some(Token::Pair(pair)), 2)
            }
            _ => (Some(Token::Mark(c)), c.len_utf8()),
        };
        tokens.extend(token);
        rest = rest.get(length..)?;
    }
    Some(tokens)
}

/// The files that the program writes, or None if it can do more than that.
fn written<'p>(tokens: &[Token<'p>]) -> Option<Vec<&'p str>> {
    let (mut files, mut printing, mut depth, mut reading) = (Vec::new(), false, 0_i32, false);
    for (at, token) in tokens.iter().enumerate() {
        let is_continued = || {
            let before = tokens.iter().take(at).rfind(|token| **token != Token::Mark('\n'));
            matches!(before, Some(Token::Mark(',' | '?' | ':') | Token::Pair("&&" | "||")))
        };
        match token {
            Token::Word(word) if is_listed(UNSAFE_NAMES, word) => return None,
            Token::Mark('|' | '@' | '\\') => return None,
            Token::Word(word) if word.ends_with("getline") => reading = true,
            Token::Mark('<') if reading => return None,
            Token::Word(word) if is_listed("*print *printf", word) => (printing, depth) = (true, 0),
            Token::Mark('(' | '[') => depth += 1,
            Token::Mark(')' | ']') | Token::ConditionEnd => depth -= 1,
            Token::Mark('\n') if !printing && !reading => {}
            Token::Mark('\n') if depth > 0 || is_continued() => {}
            Token::Mark(';' | '}' | '{' | '\n') => (printing, reading) = (false, false),
            Token::Mark('>') | Token::Pair(">>") if printing && depth <= 0 => {
                match (tokens.get(at + 1), tokens.get(at + 2)) {
                    (Some(Token::Text(path)), None | Some(Token::Mark(';' | '}' | '\n')))
                        if !path.contains('\\') =>
                    {
                        files.push(*path)
                    }
                    _ => return None,
                }
            }
            _ => {}
        }
    }
    Some(files)
}

impl Tracer<'_> {
    pub fn awk(&mut self, arguments: &Arguments, launch: Launch) -> Traced<Values> {
        let own_program = usize::from(!arguments.has("-f"));
        let (program, files) =
            arguments.operands.split_at(own_program.min(arguments.operands.len()));
        self.check_order_is_certain(program)?;
        for program in program {
            let lines = program.lossy().matches('\n').count();
            self.view.budget.spend(program.size() / 32 + lines.pow(2) / 1024)?;
            let usual = tokens(program.lossy(), true).filter(|_| program.is_known_but_numbers());
            let other = tokens(program.lossy(), false).unwrap_or_default();
            let Some((usual, other)) = usual.as_deref().and_then(written).zip(written(&other))
            else {
                return Err(refusal(
                    "this `awk` program may run commands or open files of its own choosing",
                    "Keep to patterns and `print`; pass values with `-v`, and redirect in the shell.",
                ));
            };
            for path in usual.iter().chain(&other) {
                self.touch(Access::Write, launch.folder, &program.part(path))?;
            }
        }
        for file in files {
            // gawk opens a network connection for these.
            if file.is_listed("/inet*") {
                return Err(crate::guard::paths::PathError::PerProcess.into());
            }
            self.touch(Access::Read, launch.folder, file)?;
        }
        let plain = arguments.flags.iter().all(|given| given.flag.is_named("-F"))
            && !files.iter().any(|file| file.contains('=') || file.contains(Any));
        let program = program
            .first()
            .filter(|_| plain)
            .and_then(|program| tokens(program.lossy(), true))
            .unwrap_or_default();
        Ok(match program.as_slice() {
            [
                Token::Mark('{'),
                Token::Word("print"),
                Token::Mark('$'),
                Token::Word("1"),
                Token::Mark('}'),
            ] if files.is_empty() => {
                match arguments.values("-F").last().map_or(" ", Value::lossy) {
                    delimiter @ (" " | ":") => first_fields(&delimiter.into(), launch.input),
                    _ => value::any(),
                }
            }
            [
                Token::Regex,
                Token::Mark('{'),
                Token::Word("print"),
                Token::Word("NR"),
                Token::Mark(';' | '}'),
                rest @ ..,
            ] if rest
                .iter()
                .all(|token| matches!(token, Token::Word("exit") | Token::Mark(';' | '}'))) =>
            {
                value::some_of(&value::one(Number))
            }
            _ => value::any(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn files(program: &str) -> Option<Vec<&str>> {
        written(&tokens(program, true)?)
    }

    #[test]
    fn comparisons_and_regexes_are_not_redirects() {
        for program in [
            "NR>3 && /a|b/ {print ($1>2), \"|>\"}",
            "{ s += $1 / 2 } END { if (s > 1) print s/2 }",
            "/system/",
        ] {
            assert_eq!(files(program), Some(vec![]), "{program}");
        }
        assert_eq!(files("{ print > \"a\"; print $1,\n $2 >> \"b\" }"), Some(vec!["a", "b"]));
    }

    #[test]
    fn commands_and_computed_files_are_refused() {
        for program in [
            "{ print | \"sh\" }",
            "{ \"id\" | getline x }",
            "{ getline x < \"f\" }",
            "{ print > $1 }",
            "{ print > \"a\" \"b\" }",
            "BEGIN { ARGV[1] = \"f\" }",
            "{ if (1) /\"/; system(\"id\") } # \"",
            "@load \"x\"",
        ] {
            assert_eq!(files(program), None, "{program}");
        }
    }
}
