//! Syntax colours, and the words in which two lines differ.
//!
//! The colours are the terminal's own, so they suit its background.

use std::ops::Range;
use std::sync::LazyLock;

use ratatui::style::Color;
use similar::{Algorithm, DiffOp, capture_diff_slices};
use two_face::re_exports::syntect::easy::ScopeRangeIterator;
use two_face::re_exports::syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxSet};

use crate::worker::git::diff::Row;

/// Beyond these a file is generated, and its colours are not worth their time.
pub const MOST_LINES: usize = 10_000;
const LONGEST_LINE: usize = 1000;
/// A changed line is compared with at most this many on the other side.
const LONGEST_BLOCK: usize = 40;
const MOST_COMPARED: usize = 5;

static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(two_face::syntax::extra_no_newlines);
/// Red and green are left to the diff. The first that fits wins.
const PALETTE: [(&str, Color); 9] = [
    ("comment", Color::DarkGray),
    ("string", Color::Yellow),
    ("constant", Color::Cyan),
    ("keyword.operator", Color::Reset),
    ("keyword", Color::Magenta),
    ("storage", Color::Magenta),
    ("entity.name", Color::LightBlue),
    ("markup.heading", Color::LightBlue),
    ("support", Color::Cyan),
];

/// For each line of a file's new side, its coloured bytes.
pub type Colours = Vec<Vec<(Range<usize>, Color)>>;

pub fn colours(path: &str, rows: &[Row]) -> Colours {
    let name = path.rsplit('/').next().unwrap_or(path);
    let mut endings = [name, name.rsplit('.').next().unwrap_or(name)].into_iter();
    let Some(syntax) = endings.find_map(|it| SYNTAXES.find_syntax_by_extension(it)) else {
        return Colours::new();
    };
    let palette =
        Vec::from_iter(PALETTE.iter().filter_map(|(name, it)| Some((Scope::new(name).ok()?, *it))));
    let (mut parser, mut scopes) = (ParseState::new(syntax), ScopeStack::new());
    let line = |row: &Row| {
        let changes = parser.parse_line(&row.text, &SYNTAXES).ok()?;
        let mut coloured = Vec::new();
        for (bytes, change) in ScopeRangeIterator::new(&changes, &row.text) {
            scopes.apply(change).ok()?;
            let fit = |scope: &Scope| palette.iter().find(|(known, _)| known.is_prefix_of(*scope));
            let colour = scopes.as_slice().iter().rev().find_map(fit).filter(|_| !bytes.is_empty());
            coloured.extend(colour.map(|(_, colour)| (bytes, *colour)));
        }
        Some(coloured)
    };
    let lines = rows.iter().filter(|row| row.new.is_some());
    lines.take_while(|row| row.text.len() <= LONGEST_LINE).map_while(line).collect()
}

/// The bytes in which a changed row differs from the line that it replaces or is replaced by.
pub fn changed_words(rows: &[Row], at: usize) -> Vec<Range<usize>> {
    let start =
        at - rows[..at].iter().rev().take(LONGEST_BLOCK).take_while(|it| it.is_changed()).count();
    let block = rows[start..].iter().take(2 * LONGEST_BLOCK).take_while(|row| row.is_changed());
    let is_alike = |row: &&Row| row.new.is_some() == rows[at].new.is_some();
    let place = rows[start..at].iter().filter(is_alike).count();
    let mut others = Vec::from_iter(block.filter(|row| !is_alike(row)).enumerate());
    others.sort_by_key(|(other, _)| other.abs_diff(place));
    let compared =
        others.iter().take(MOST_COMPARED).filter_map(|(_, it)| compare(&rows[at].text, &it.text));
    compared.min_by_key(|(differing, _)| *differing).map(|(_, marks)| marks).unwrap_or_default()
}

/// How many bytes of the two differ, and which of `line`. None if they have little in common.
fn compare(line: &str, other: &str) -> Option<(usize, Vec<Range<usize>>)> {
    if line.len().max(other.len()) > LONGEST_LINE {
        return None;
    }
    let (ours, theirs) = (words(line), words(other));
    let offset = |word: usize| ours[..word].iter().map(|it| it.len()).sum::<usize>();
    let (mut marks, mut same) = (Vec::new(), 0);
    for change in capture_diff_slices(Algorithm::Myers, &ours, &theirs) {
        let bytes = offset(change.old_range().start)..offset(change.old_range().end);
        match change {
            DiffOp::Equal { .. } => same += line[bytes].trim().len(),
            DiffOp::Insert { .. } => {}
            _ => marks.push(bytes),
        }
    }
    let all = line.trim().len() + other.trim().len();
    (4 * same >= all).then(|| (all.saturating_sub(2 * same), marks))
}

/// Each name or number, and each other character.
fn words(line: &str) -> Vec<&str> {
    let is_name = |c: char| c.is_alphanumeric() || c == '_';
    let mut rest = line;
    let next = || {
        let first = rest.chars().next()?;
        let goes_on = |c: char| is_name(first) && is_name(c);
        let end = rest.find(|c| !goes_on(c)).unwrap_or(rest.len()).max(first.len_utf8());
        let word;
        (word, rest) = rest.split_at(end);
        Some(word)
    };
    std::iter::from_fn(next).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn row(old: Option<u32>, new: Option<u32>, text: &str) -> Row {
        Row { old, new, text: text.into() }
    }

    #[test]
    fn a_line_is_compared_with_the_one_that_it_resembles() {
        let rows = [
            row(Some(1), None, "total = price * count"),
            row(None, Some(1), "# Something new"),
            row(None, Some(2), "total = prïce_net * count"),
        ];
        let marked = |at: usize| {
            Vec::from_iter(changed_words(&rows, at).into_iter().map(|it| &rows[at].text[it]))
        };
        assert_eq!([marked(0), marked(1), marked(2)], [vec!["price"], vec![], vec!["prïce_net"]]);
    }

    #[test]
    fn a_string_keeps_its_colour_across_lines() {
        let lines = ["x = '''a", "if", "'''", "if x: pass"];
        let rows = Vec::from_iter(lines.iter().zip(1..).map(|(text, n)| row(None, Some(n), text)));
        let found = colours("src/a.py", &rows);
        assert_eq!((&found[1][0], &found[3][0]), (&(0..2, Color::Yellow), &(0..2, Color::Magenta)));
        assert!(colours("unknown.zzz", &rows).is_empty());
    }
}
