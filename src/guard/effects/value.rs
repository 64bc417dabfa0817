//! What a word may turn out to be: text with holes. A hole is a private-use character that stands
//! for text of a known shape, so joining and splitting work on it as on any string.

use std::collections::BTreeSet;

use crate::guard::limits::READINGS;

/// Any text at all: a flag, a path, several words.
pub const ANY: char = '\u{10fe00}';
pub const NUMBER: char = '\u{10fe01}';
/// A commit or a ref: one word, no flag, and as a path nothing above the folder.
pub const NAME: char = '\u{10fe02}';
/// An absolute path that belongs to a tool, such as its module cache.
pub const FOLDER: char = '\u{10fe03}';
/// The PATH that the shell started with.
pub const OWN_PATH: char = '\u{10fe04}';
/// `$!`: a process that the command itself started.
pub const JOB: char = '\u{10fe05}';
/// From here on, each stands for a relative path from one listing of a folder.
const FIRST_LISTING: u32 = 0x10fe10;

/// Every value that something may have.
pub type Values = BTreeSet<String>;

pub fn is_hole(c: char) -> bool {
    c >= ANY
}

pub fn has_hole(text: &str) -> bool {
    text.as_bytes().contains(&0xf4) && text.contains(is_hole)
}

/// True if all that is unknown in the text is numbers.
pub fn is_known_but_numbers(text: &str) -> bool {
    !has_hole(text) || !text.contains(|c| is_hole(c) && c != NUMBER)
}

/// True if no word of the text is known exactly.
pub fn is_only_shapes(text: &str) -> bool {
    text.split_ascii_whitespace().all(has_hole)
}

/// Whether an unquoted variable stands by itself, as one that holds flags would. It reads as two unknown words.
pub fn has_loose_variable(args: &[String]) -> bool {
    let is_unknown = |at: usize| args.get(at).is_some_and(|word| word.chars().eq([ANY]));
    let is_value = |at: usize| {
        at.checked_sub(1).and_then(|at| args.get(at)).is_some_and(|before| {
            matches!(before.as_str(), "-o" | "-O" | "-H" | "-R" | "-q" | "--jq" | "--output")
        })
    };
    (0..args.len()).any(|at| is_unknown(at) && is_unknown(at + 1) && !is_value(at))
}

pub fn is_numeric(text: &str) -> bool {
    text.chars().all(|c| c.is_ascii_digit() || c.is_ascii_whitespace() || c == '-' || c == NUMBER)
}

pub fn listing_hole(index: usize) -> char {
    u32::try_from(index).ok().and_then(|index| char::from_u32(FIRST_LISTING + index)).unwrap_or(ANY)
}

pub fn listing_index(c: char) -> Option<usize> {
    u32::from(c).checked_sub(FIRST_LISTING).map(|index| index as usize)
}

pub fn one(value: impl Into<String>) -> Values {
    Values::from([value.into()])
}

pub fn any() -> Values {
    one(ANY)
}

/// The same values, or any value at all once there are too many to follow.
pub fn bounded(values: Values) -> Values {
    if values.len() > READINGS { any() } else { values }
}

/// Each of the first values followed by each of the second.
pub fn followed_by(first: &Values, second: &Values) -> Values {
    if first.len() * second.len() > READINGS {
        return any();
    }
    first.iter().flat_map(|a| second.iter().map(move |b| format!("{a}{b}"))).collect()
}

pub fn lines(output: &Values) -> Values {
    output.iter().flat_map(|text| text.lines()).map(str::to_owned).collect()
}

/// Output made of any number of these lines. None, one and several cover every way in which
/// the words can fall on a command's operands.
pub fn some_of(lines: &Values) -> Values {
    let all: String = lines.iter().map(|line| format!("{line}\n")).collect();
    let each = lines.iter().map(|line| format!("{line}\n"));
    bounded(each.chain([String::new(), all.repeat(2)]).collect())
}

pub fn join_path(folder: &str, path: &str) -> String {
    if path.starts_with(['/', ANY, FOLDER]) { path.to_owned() } else { format!("{folder}/{path}") }
}

pub fn base_name(path: &str) -> &str {
    path.trim_end_matches('/').rsplit('/').next().unwrap_or_default()
}

/// For a message.
pub fn shown(text: &str) -> String {
    crate::common::text::one_line(text, 100).replace(is_hole, "…")
}
