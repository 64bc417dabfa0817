//! The notation for flags and operands in a rule: `-o|--output=write`, `text read...`.

use serde::Deserialize;
use serde::de::{IntoDeserializer, value};

use super::file::with_near_name;
use crate::guard::paths::pattern;

/// What a program does with an argument.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role<'a> {
    Text,
    /// An argument of project code: anything but a secret's path.
    Arg,
    List,
    Read,
    /// A recursive read that follows links.
    Follow,
    Write,
    Mkdir,
    /// Writes a new file and renames it over the old one.
    Edit,
    /// Changes a whole tree in place.
    Rewrite,
    Remove,
    /// A pathspec for files that git tracks.
    Tracked,
    /// A pathspec that reaches ignored files too.
    Stage,
    Project,
    /// What project code is pointed at: a path in the task, or text that is no path.
    Subject,
    /// Where a server keeps files: as `Subject`, and if it is unknown, left to the sandbox.
    Data,
    /// A URL or a host that must be known to be this machine.
    Loopback,
    /// A database's host, which must not be plainly remote.
    Host,
    /// A database's name, URL or connection string, with the same condition.
    Database,
    /// Text to send, or `@FILE`.
    Body,
    /// A form's field, which may name files.
    Field,
    /// The folder that the command moves to first.
    Folder,
    Script,
    /// The name of a script or target of the project.
    Task,
    /// The same, where a module's name may come first.
    Target,
    /// Several such names, joined by `:`.
    Aliases,
    /// A package or file that an interpreter loads before the script.
    Library,
    Variable,
    Filter,
    Shell,
    Code,
    /// These five take all the words that are left.
    Command,
    Run,
    Tool,
    Module,
    /// Words that are joined and given to a shell.
    Line,
    /// `(a|b*)`
    #[serde(skip)]
    OneOf(&'a str),
    /// `/regex/`
    #[serde(skip)]
    Matching(&'a str),
}

impl<'a> Role<'a> {
    pub fn parse(word: &'a str) -> Result<Self, String> {
        let between = |open: char, close: char| word.strip_prefix(open)?.strip_suffix(close);
        if word.is_empty() {
            return Ok(Role::Text);
        }
        let pattern = between('(', ')').map(Role::OneOf).or(between('/', '/').map(Role::Matching));
        pattern.map_or_else(|| Self::deserialize(word.into_deserializer()), Ok).map_err(
            |error: value::Error| with_near_name(&error.to_string().replacen("variant", "role", 1)),
        )
    }

    /// For text that was already validated. The fallback, `Code`, is denied by default.
    fn checked(word: &'a str) -> Self {
        Self::parse(word).unwrap_or(Role::Code)
    }

    pub fn takes_the_rest(self) -> bool {
        matches!(self, Role::Command | Role::Run | Role::Tool | Role::Module | Role::Line)
    }

    pub fn is_inert(self) -> bool {
        matches!(self, Role::Text | Role::Arg)
    }

    pub fn only_reads(self) -> bool {
        self.is_inert() || matches!(self, Role::List | Role::Read | Role::Follow | Role::Filter)
    }
}

/// Whether one of the patterns, which blanks or `|` separate, matches the whole text.
pub fn is_listed(patterns: &str, text: &str) -> bool {
    patterns
        .split([' ', '\n', '|'])
        .any(|pattern| !pattern.is_empty() && pattern::matches(pattern, text))
}

#[derive(Clone, Copy, Debug)]
pub struct Flag<'a> {
    /// Its spellings, separated by `|`.
    pub names: &'a str,
    pub refused: bool,
    /// It has a value only if that is attached.
    pub optional: bool,
    values: Option<&'a str>,
}

impl<'a> Flag<'a> {
    fn parse(word: &'a str) -> Self {
        let (names, values) =
            word.split_once('=').map_or((word, None), |(names, values)| (names, Some(values)));
        let optional = names.ends_with('[');
        Self {
            names: names.trim_start_matches('!').trim_end_matches('['),
            refused: word.starts_with('!'),
            optional,
            values: values
                .map(|values| if optional { values.trim_start_matches(']') } else { values }),
        }
    }

    pub fn is_named(&self, name: &str) -> bool {
        self.names.as_bytes().split(|byte| *byte == b'|').any(|own| own == name.as_bytes())
    }

    fn role_words(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let split = |values: &'a str| {
            values.splitn(if values.starts_with(['/', '(']) { 1 } else { 4 }, ',')
        };
        self.values.into_iter().flat_map(split)
    }

    pub fn roles(&self) -> impl Iterator<Item = Role<'a>> + use<'a> {
        self.role_words().map(Role::checked)
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "String")]
pub struct Flags(String);

impl TryFrom<String> for Flags {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let flags = Self(text);
        let is_plain = |word: &&str| {
            word.starts_with('-') && word.bytes().rev().skip(1).all(|byte| byte != b'=')
        };
        for flag in flags.0.split_ascii_whitespace().filter(|word| !is_plain(word)).map(Flag::parse)
        {
            if !flag.names.starts_with(['-', '+']) {
                return Err(format!(
                    "`{}` is not a flag; write `-x`, `--name=` or `--name=ROLE`",
                    flag.names
                ));
            }
            flag.role_words().try_for_each(|word| Role::parse(word).map(drop))?;
        }
        Ok(flags)
    }
}

impl Flags {
    pub fn iter(&self) -> impl Iterator<Item = Flag<'_>> {
        self.0.split_ascii_whitespace().map(Flag::parse)
    }

    pub fn find(&self, name: &str) -> Option<Flag<'_>> {
        // Parsing every flag on the way would be a tenth of a verdict's work.
        let (text, last) = (self.0.as_str(), name.chars().next_back()?);
        let word_at = |(at, found): (usize, &str)| {
            let before = text[..at + found.len()].strip_suffix(name)?;
            let start = before.bytes().rposition(|byte| byte.is_ascii_whitespace());
            text[start.map_or(0, |blank| blank + 1)..].split_ascii_whitespace().next()
        };
        text.match_indices(last)
            .filter_map(word_at)
            .map(Flag::parse)
            .find(|flag| flag.is_named(name))
    }

    pub fn put_first(&mut self, other: &Flags) {
        self.0 = format!("{} {}", other.0, self.0);
    }

    pub fn put_last(&mut self, other: &Flags) {
        self.0.extend([" ", &other.0]);
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "String")]
pub struct Roles(String);

impl TryFrom<String> for Roles {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.split_ascii_whitespace()
            .try_for_each(|word| Role::parse(word.trim_end_matches("...")).map(drop))?;
        let roles = Self(text);
        if roles.iter().filter(|(_, repeats)| *repeats).count() > 1 {
            return Err("only one role may end in `...`".into());
        }
        Ok(roles)
    }
}

impl Roles {
    pub fn iter(&self) -> impl Iterator<Item = (Role<'_>, bool)> {
        let words = self.0.split_ascii_whitespace();
        words.map(|word| (Role::checked(word.trim_end_matches("...")), word.ends_with("...")))
    }
}
