//! Text in which some parts are unknown until the command runs.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::ops::Add;
use std::path::Path;
use std::slice::SliceIndex;

use crate::guard::limits::EXPANSIONS;
use crate::guard::policy::is_listed;
pub use Unknown::{Any, Number};

/// Stands for an unknown part in [`Value::lossy`]. No real argument or file name can hold it.
pub const PLACEHOLDER: char = '\0';

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unknown {
    /// Any text at all: a flag, a path, several words.
    Any,
    Number,
    /// A commit or a ref: one word, no flag, and as a path nothing above the folder.
    Name,
    /// An absolute path that belongs to a tool, such as its module cache.
    Folder,
    /// The PATH that the shell started with.
    InitialPath,
    /// `$!`: a process that the command itself started.
    Job,
    /// A relative path from the folder listing with this index.
    Listed(usize),
    /// Only while a word is expanded: its quoted or substituted part with this index.
    Slot(usize),
}

impl Unknown {
    /// A listed name counts, since a repository chooses its file names.
    pub fn is_arbitrary(self) -> bool {
        matches!(self, Any | Self::Listed(_))
    }
}

/// Has no `Display` or `Deref`, so it cannot pass for known text by accident.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Value {
    text: String,
    /// The offset and the kind of each placeholder in `text`.
    unknowns: Vec<(usize, Unknown)>,
}

pub type Values = BTreeSet<Value>;

impl Value {
    /// `kind` is asked for each placeholder, by offset. The default is `Any`.
    pub fn new(text: impl Into<String>, mut kind: impl FnMut(usize) -> Option<Unknown>) -> Self {
        let text = text.into();
        let offsets = text.match_indices(PLACEHOLDER);
        Self { unknowns: offsets.map(|(at, _)| (at, kind(at).unwrap_or(Any))).collect(), text }
    }

    /// In code that reaches the parser, every unknown part is a number.
    pub fn from_code(text: &str) -> Self {
        Self::new(text, |_| Some(Number))
    }

    pub fn known(&self) -> Option<&str> {
        self.is_known().then_some(&self.text)
    }

    pub fn is_known(&self) -> bool {
        self.unknowns.is_empty()
    }

    pub fn is_known_but_numbers(&self) -> bool {
        self.unknowns().all(|kind| kind == Number)
    }

    /// The text with placeholders. A match on it says nothing about the unknown parts.
    pub fn lossy(&self) -> &str {
        &self.text
    }

    pub fn lossy_path(&self) -> &Path {
        Path::new(&self.text)
    }

    pub fn shown(&self) -> String {
        shown(&self.text)
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    /// The bytes that a copy takes, for the work budget.
    pub fn size(&self) -> usize {
        self.text.len() + size_of_val(self.unknowns.as_slice())
    }

    pub fn unknowns(&self) -> impl Iterator<Item = Unknown> {
        self.unknowns.iter().map(|(_, kind)| *kind)
    }

    pub fn unknown_at(&self, offset: usize) -> Option<Unknown> {
        let index = self.unknowns.binary_search_by_key(&offset, |(at, _)| *at).ok()?;
        Some(self.unknowns.get(index)?.1)
    }

    pub fn unknown_at_end(&self) -> Option<Unknown> {
        self.unknown_at(self.text.len().checked_sub(1)?)
    }

    /// Each run of known text, with the unknown part that follows it.
    pub fn runs(&self) -> impl Iterator<Item = (&str, Option<Unknown>)> {
        self.text.split(PLACEHOLDER).zip(self.unknowns().map(Some).chain([None]))
    }

    pub fn known_start(&self) -> &str {
        self.text.split(PLACEHOLDER).next().unwrap_or_default()
    }

    pub fn is(&self, kind: Unknown) -> bool {
        self.text.len() == 1 && self.contains(kind)
    }

    /// True for an empty value too.
    pub fn is_only(&self, kind: Unknown) -> bool {
        self.text.len() == self.unknowns().filter(|own| *own == kind).count()
    }

    pub fn has_no_known_word(&self) -> bool {
        self.text.split_ascii_whitespace().all(|word| word.contains(PLACEHOLDER))
    }

    pub fn is_digits_or(&self, others: &str) -> bool {
        let is_allowed = |c: char| c.is_ascii_digit() || c == PLACEHOLDER || others.contains(c);
        self.is_known_but_numbers() && self.text.chars().all(is_allowed)
    }

    pub fn is_listed(&self, patterns: &str) -> bool {
        is_listed(patterns, &self.text)
    }

    pub fn contains(&self, needle: impl Needle) -> bool {
        needle.offset_in(self).is_some()
    }

    pub fn starts_with(&self, needle: impl Needle) -> bool {
        needle.offset_in(self) == Some(0)
    }

    /// A slice of `self.lossy()` with its unknown parts. In any other text they become `Any`.
    pub fn part(&self, slice: &str) -> Self {
        let start = slice.as_ptr().addr().wrapping_sub(self.text.as_ptr().addr());
        Self::new(slice, |at| self.unknown_at(start.wrapping_add(at)))
    }

    pub fn slice(&self, range: impl SliceIndex<str, Output = str>) -> Self {
        self.part(self.text.get(range).unwrap_or_default())
    }

    pub fn strip_prefix(&self, prefix: &str) -> Option<Self> {
        self.text.strip_prefix(prefix).map(|rest| self.part(rest))
    }

    pub fn trim_start(&self, chars: &[char]) -> Self {
        self.part(self.text.trim_start_matches(chars))
    }

    pub fn split(&self, separators: &[char]) -> impl Iterator<Item = Self> {
        self.text.split(separators).map(|slice| self.part(slice))
    }

    pub fn split_once(&self, separator: &str) -> Option<(Self, Self)> {
        self.text.split_once(separator).map(|(head, tail)| (self.part(head), self.part(tail)))
    }

    pub fn name_and_value(&self) -> (Self, Option<Self>) {
        self.split_once("=").map_or_else(|| (self.clone(), None), |(name, text)| (name, Some(text)))
    }

    pub fn words(&self) -> impl Iterator<Item = Self> {
        self.text.split_ascii_whitespace().map(|word| self.part(word))
    }

    pub fn push(&mut self, other: &Self) {
        let start = self.text.len();
        self.unknowns.extend(other.unknowns.iter().map(|(at, kind)| (start + at, *kind)));
        self.text.push_str(&other.text);
    }

    /// Changes the known text. `change` must keep the placeholders in their order.
    pub fn edit(&self, change: impl FnOnce(&str) -> String) -> Self {
        let mut kinds = self.unknowns();
        Self::new(change(&self.text), |_| kinds.next())
    }

    pub fn replace(&self, from: &str, to: &Self) -> Self {
        join(self.text.split(from).map(|slice| self.part(slice)), to)
    }

    pub fn fill(&self, mut with: impl FnMut(Unknown) -> Self) -> Self {
        let mut filled = Self::default();
        for (text, kind) in self.runs() {
            filled = filled + text + kind.map(&mut with).unwrap_or_default();
        }
        filled
    }

    pub fn fill_kind(&self, wanted: Unknown, with: impl Into<Self>) -> Self {
        let with = with.into();
        self.fill(|kind| if kind == wanted { with.clone() } else { kind.into() })
    }

    pub fn join_path(&self, path: &Self) -> Self {
        let may_be_absolute =
            path.text.starts_with('/') || matches!(path.unknown_at(0), Some(Any | Unknown::Folder));
        if may_be_absolute { path.clone() } else { self.clone() + "/" + path }
    }

    pub fn base_name(&self) -> Self {
        self.part(self.text.trim_end_matches('/').rsplit('/').next().unwrap_or_default())
    }

    pub fn has_parent_segment(&self) -> bool {
        self.text.split('/').any(|segment| segment == "..")
    }

    fn sort_key(&self) -> impl Iterator<Item = Result<u8, Option<Unknown>>> {
        let mut kinds = self.unknowns();
        self.text.bytes().map(move |byte| if byte == 0 { Err(kinds.next()) } else { Ok(byte) })
    }
}

/// Known text comes first, so that a refusal names a known value where it can.
impl Ord for Value {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self.known(), other.known()) {
            (Some(own), Some(other)) => own.cmp(other),
            _ if self == other => Ordering::Equal,
            _ => self.sort_key().cmp(other.sort_key()),
        }
    }
}

impl PartialOrd for Value {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq<str> for Value {
    fn eq(&self, text: &str) -> bool {
        self.known() == Some(text)
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::new(text, |_| None)
    }
}

impl From<&Path> for Value {
    fn from(path: &Path) -> Self {
        Self::new(path.to_string_lossy(), |_| None)
    }
}

impl From<Unknown> for Value {
    fn from(kind: Unknown) -> Self {
        Self::new(PLACEHOLDER, |_| Some(kind))
    }
}

impl From<&Value> for Value {
    fn from(value: &Value) -> Self {
        value.clone()
    }
}

impl<T: Into<Value>> Add<T> for Value {
    type Output = Self;

    fn add(mut self, other: T) -> Self {
        self.push(&other.into());
        self
    }
}

pub trait Needle {
    fn offset_in(self, value: &Value) -> Option<usize>;
}

impl Needle for Unknown {
    fn offset_in(self, value: &Value) -> Option<usize> {
        value.unknowns.iter().find(|(_, kind)| *kind == self).map(|(at, _)| *at)
    }
}

impl Needle for char {
    fn offset_in(self, value: &Value) -> Option<usize> {
        value.text.find(self)
    }
}

impl<const N: usize> Needle for [char; N] {
    fn offset_in(self, value: &Value) -> Option<usize> {
        self.into_iter().filter_map(|c| value.text.find(c)).min()
    }
}

pub fn join(values: impl IntoIterator<Item = impl Into<Value>>, separator: &Value) -> Value {
    let values = values.into_iter().map(Into::into);
    values.reduce(|joined, next| joined + separator + next).unwrap_or_default()
}

pub fn join_words(words: impl IntoIterator<Item = impl Into<Value>>) -> Value {
    join(words, &" ".into())
}

pub fn size<'a>(values: impl IntoIterator<Item = &'a Value>) -> usize {
    values.into_iter().map(Value::size).sum()
}

pub fn all_known(words: &[Value]) -> Option<Vec<&str>> {
    words.iter().map(Value::known).collect()
}

pub fn lossy(words: &[Value]) -> Vec<&str> {
    words.iter().map(Value::lossy).collect()
}

/// Whether an unquoted variable (two unknown words) stands where it could hold flags.
pub fn has_loose_variable(args: &[Value]) -> bool {
    let is_unknown = |at: usize| args.get(at).is_some_and(|word| word.is(Any));
    let is_value = |at: usize| {
        let before = at.checked_sub(1).and_then(|at| args.get(at));
        before.is_some_and(|flag| flag.is_listed("-o -O -H -R -q --jq --output"))
    };
    (0..args.len()).any(|at| is_unknown(at) && is_unknown(at + 1) && !is_value(at))
}

pub fn one(value: impl Into<Value>) -> Values {
    Values::from([value.into()])
}

pub fn any() -> Values {
    one(Any)
}

pub fn bounded(values: Values) -> Values {
    if values.len() > EXPANSIONS { any() } else { values }
}

pub fn followed_by(first: &Values, second: &Values) -> Values {
    if first.len() * second.len() > EXPANSIONS {
        return any();
    }
    first.iter().flat_map(|a| second.iter().map(move |b| a.clone() + b)).collect()
}

pub fn lines(output: &Values) -> Values {
    output.iter().flat_map(|text| text.lossy().lines().map(|line| text.part(line))).collect()
}

/// Output of any number of these lines. None, one and several cover all cases.
pub fn some_of(lines: &Values) -> Values {
    let each = lines.iter().map(|line| line.clone() + "\n");
    let all = each.clone().fold(Value::default(), Add::add);
    bounded(each.chain([Value::default(), all.clone() + all]).collect())
}

pub fn shown(text: &str) -> String {
    crate::common::text::one_line(&text.replace(PLACEHOLDER, "…"), 100)
}

/// For input that may hold a real NUL, which must not pass for a placeholder.
pub fn escape_nul(text: &str) -> String {
    text.replace('\0', "\\u{0}")
}
