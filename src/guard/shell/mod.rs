//! Text to script, for the subset of shell on which bash and zsh agree.
//! Whatever lies outside it is an error: the parser may refuse a command but never skip one.

mod cursor;
mod dollar;
mod grammar;
mod redirect;
mod word;

use std::cell::OnceCell;
use std::ops::Range;
use std::rc::Rc;

use cursor::Parser;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Dialect {
    #[default]
    Bash,
    /// `sh` may be dash, which reads `[[`, `&>` and `$'` as something else.
    Posix,
}

#[derive(Debug)]
pub struct SyntaxError {
    pub at: usize,
    pub problem: String,
}

pub fn parse(text: &str, dialect: Dialect) -> Result<Script, SyntaxError> {
    // bash uses these to mark quoting inside its own strings. A NUL is an unknown number here.
    if let Some(at) = text.bytes().position(|byte| matches!(byte, 1 | 0x7f)) {
        return Err(SyntaxError { at, problem: "a raw control character".into() });
    }
    Parser { text, dialect, ..Parser::default() }.whole_script()
}

pub fn is_name(text: &str) -> bool {
    !text.is_empty() && cursor::name_length(text) == text.len()
}

pub type Script = Vec<List>;

/// Pipelines joined by `&&` and `||`.
#[derive(Debug)]
pub struct List {
    pub first: Pipeline,
    pub rest: Vec<(Join, Pipeline)>,
    pub background: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Join {
    And,
    Or,
}

#[derive(Debug)]
pub struct Pipeline {
    pub negated: bool,
    pub commands: Vec<Command>,
}

#[derive(Debug)]
pub struct Command {
    pub form: Form,
    pub redirects: Vec<Redirect>,
    pub span: Range<usize>,
}

#[derive(Debug)]
pub enum Form {
    Simple {
        assignments: Vec<(String, Word)>,
        words: Vec<Word>,
    },
    Group(Script),
    Subshell(Script),
    If {
        branches: Vec<(Script, Script)>,
        otherwise: Script,
    },
    For {
        name: String,
        values: Vec<Word>,
        body: Script,
    },
    While {
        until: bool,
        condition: Script,
        body: Script,
    },
    Case {
        subject: Word,
        arms: Vec<(Vec<Word>, Script)>,
    },
    /// The words of `[[ ... ]]`, without `&&`, `||` and parentheses.
    Test(Vec<Word>),
}

#[derive(Debug)]
pub enum Redirect {
    Read(Word),
    Write(Word),
    /// Such as `2>&1`, which touches no file.
    Duplicate,
    HereString(Word),
    /// Filled in when the parser reaches the end of the line.
    Heredoc(Rc<OnceCell<Word>>),
}

pub type Word = Vec<Part>;

#[derive(Debug)]
pub struct Part {
    pub piece: Piece,
    pub quoted: bool,
}

impl Part {
    pub fn text(&self) -> Option<&str> {
        if let Piece::Text(text) = &self.piece { Some(text) } else { None }
    }

    pub fn unquoted_text(&self) -> Option<&str> {
        self.text().filter(|_| !self.quoted)
    }
}

#[derive(Debug)]
pub enum Piece {
    Text(String),
    Variable {
        name: String,
        braced: bool,
        modifier: Modifier,
    },
    Output(Script),
    /// `<(...)` or `>(...)`.
    Pipe(Script),
    /// The variables and substitutions in `$((...))`.
    Arithmetic(Word),
}

#[derive(Debug)]
pub enum Modifier {
    None,
    Length,
    Default(Word),
    Trim {
        from_end: bool,
        longest: bool,
        pattern: Word,
    },
    Slice {
        start: usize,
        length: usize,
    },
    /// Any other modifier. Its result counts as unknown.
    Other(Word),
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_subset_parses() {
        for text in [
            "git commit -m \"$(cat <<'EOF'\n1) don't :( `x`\nEOF\n)\" && git status",
            "cat <<A <<-B | wc\n$(date)\nA\n\tx\n\tB\nls",
            "if ! a; then b; elif c; then :; else d; fi; for f in a b; do c; done > x",
            "case $x in a|b) c;; (*) d; esac; while read -r l; do e; done < <(f)",
            "[[ $x =~ ^(a|b)+$ && ( -f y || ! -d z ) ]]",
            "echo ${x:-$(a)} ${#x} ${x%.*} ${x:0:8} $((1 + (n * $m))) `a` $'\\t' \"$\" a#b # c",
            "a \\\n  -b &&\n # why\n c |& d & { e; } 2>&1; (f) &>/dev/null; time -p g",
        ] {
            assert!(parse(text, Dialect::Bash).is_ok(), "{text}: {:?}", parse(text, Dialect::Bash));
        }
    }

    #[test]
    fn what_shells_read_differently_or_not_at_all_is_refused() {
        for text in [
            "echo \"open",
            "echo $(a",
            "a &&",
            "a | | b",
            "if a; then b",
            "a) b",
            "a(b)",
            "a;; b",
            "a; done",
            "echo `a",
            "echo ${x",
            "a >",
            "f() { a; }",
            "((n++))",
            "echo $[1]",
            "a=(1)",
            "echo ${x@P}",
            "echo ${!x}",
            "echo ${(e)x}",
            "echo ${x:=1}",
            "echo $x[1]",
            "echo $#${x}",
            "echo $(cat <<E\nE\na; b)",
            "echo a\\ \\\nb",
            "ls *(e:a:)",
            "echo $((a[1]))",
            "echo $((n = 1))",
            "echo `a \\`b\\``",
            "echo \"${x:-'$(a)'}\"",
            "echo $\\\n(a)",
            "echo \"$\\\n(a)\"",
            "a &\\\n& b",
            "cat <<E\nx",
            "cat <<E\nE\\\n\na\nE",
            "echo $(cat <<E\nE)\na\nE\n)",
            "cat <<E $(a\nb)\nE",
            "a {fd}>x",
            "a 1<x",
            "a >&0",
            "a >!x",
            "rm =ls",
            "echo $\"a\"",
        ] {
            assert!(parse(text, Dialect::Bash).is_err(), "{text}");
        }
        for text in ["[[ a || b ]]", "a &>/dev/null b", "echo $'a'"] {
            assert!(parse(text, Dialect::Posix).is_err(), "{text}");
        }
    }
}
