//! A policy file: the built-in roles and the owner's own have one format.

use std::fs;
use std::path::Path;

use anyhow::{Context, bail};
use serde::Deserialize;
use serde::de::Error;

use super::rule::{Action, Examples, Rule};
use crate::common::text::{nearest, without_bom};

const VERSION: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Base {
    Review,
    Fix,
    Interactive,
}

impl Base {
    pub const ALL: [Self; 3] = [Self::Review, Self::Fix, Self::Interactive];

    pub fn name(self) -> &'static str {
        match self {
            Self::Review => "review",
            Self::Fix => "fix",
            Self::Interactive => "interactive",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|base| base.name().eq_ignore_ascii_case(name))
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PolicyFile {
    pub version: Option<u32>,
    pub extends: Option<Base>,
    pub allow: Vec<Action>,
    pub deny: Vec<Action>,
    /// What `--sandboxed` adds to `allow`, if that has `build`.
    pub allow_sandboxed: Vec<Action>,
    pub trusted: Vec<String>,
    #[serde(deserialize_with = "globs")]
    pub write: Vec<String>,
    #[serde(deserialize_with = "globs")]
    pub protect: Vec<String>,
    #[serde(deserialize_with = "globs")]
    pub secret: Vec<String>,
    #[serde(deserialize_with = "globs")]
    pub readable: Vec<String>,
    pub tools: Vec<String>,
    pub variables: Vec<String>,
    pub protected_branches: Vec<String>,
    pub forge_hosts: Vec<String>,
    pub command: Vec<Rule>,
    pub examples: Examples,
}

impl PolicyFile {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let text = fs::read_to_string(path)
            .with_context(|| format!("cannot read the policy {}", path.display()))?;
        let text = without_bom(&text);
        let line_of = |at: usize| text.bytes().take(at).filter(|byte| *byte == b'\n').count() + 1;
        let outline: Option<Outline> = toml::from_str(text).ok();
        let version = outline.as_ref().and_then(|outline| outline.version);
        if let Some(version) = version.filter(|version| *version > VERSION) {
            bail!(
                "{} has version {version}, and this agw-guard reads {VERSION}; upgrade agw",
                path.display()
            );
        }
        let mut file: Self = match toml::from_str(text) {
            Ok(file) => file,
            Err(error) => {
                let line = line_of(error.span().map_or(0, |span| span.start));
                bail!("{}:{line}: {}", path.display(), with_near_name(error.message()))
            }
        };
        let positions = outline.map(|outline| outline.command).unwrap_or_default();
        for (rule, position) in file.command.iter_mut().zip(positions) {
            rule.source = format!("{}:{}", path.display(), line_of(position.span().start));
            if rule.name.trim().is_empty() {
                bail!("{}: this command has no `name`", rule.source);
            }
        }
        Ok(file)
    }

    pub fn merge(&mut self, added: Self) {
        self.allow.extend(added.allow);
        self.allow_sandboxed.extend(added.allow_sandboxed);
        for allowed in [&mut self.allow, &mut self.allow_sandboxed] {
            allowed.retain(|action| !action.is_among(&added.deny));
        }
        self.trusted.extend(added.trusted);
        self.write.extend(added.write);
        self.protect.extend(added.protect);
        self.secret.extend(added.secret);
        self.readable.extend(added.readable);
        self.tools.extend(added.tools);
        self.variables.extend(added.variables);
        self.protected_branches.extend(added.protected_branches);
        self.forge_hosts.extend(added.forge_hosts);
        self.command.extend(added.command);
        self.examples = added.examples;
    }
}

fn globs<'de, D: serde::Deserializer<'de>>(source: D) -> Result<Vec<String>, D::Error> {
    let globs = Vec::<String>::deserialize(source)?;
    for glob in &globs {
        if glob.starts_with('$') {
            return Err(D::Error::custom(format!(
                "a glob takes no variable, as in {glob}; write ~/ for your home folder"
            )));
        }
        // Only brackets can be malformed, and most globs have none.
        if glob.contains(['[', '{', '}', '\\']) {
            globset::Glob::new(glob).map_err(D::Error::custom)?;
        }
    }
    Ok(globs)
}

/// What can be read from a file of any version.
#[derive(Deserialize)]
struct Outline {
    version: Option<u32>,
    #[serde(default)]
    command: Vec<toml::Spanned<toml::Table>>,
}

/// serde says "unknown field `x`, expected one of `a`, `b`".
pub(super) fn with_near_name(message: &str) -> String {
    let mut quoted = message.split('`').skip(1).step_by(2);
    let near = quoted.next().and_then(|typed| nearest(typed, quoted));
    match (message.split_once(", expected"), near) {
        (Some((problem, _)), Some(near)) => format!("{problem}; did you mean `{near}`?"),
        _ => message.trim().to_owned(),
    }
}
