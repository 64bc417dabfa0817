//! A policy: which effects it permits, and the rules that say what each program does.

pub mod builtin;
mod file;
mod names;
mod rule;
mod syntax;

use std::collections::BTreeMap;
use std::io::ErrorKind::NotFound;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};

use crate::common::dirs::Dirs;
use crate::common::text::nearest;
use crate::guard::paths::pattern;
pub use file::{Base, PolicyFile};
pub use rule::{Action, Examples, Language, Rule, When};
pub use syntax::{Flag, Role, Roles, is_listed};

/// A rule whose name starts with this takes the place of the plain one in a sandbox.
const SANDBOXED: &str = "--sandboxed";

#[derive(Clone)]
pub struct Policy {
    pub base: Base,
    pub settings: PolicyFile,
    pub file: Option<PathBuf>,
    /// For each command, which of the owner's rules name it.
    added: BTreeMap<String, Vec<usize>>,
    /// Whether the caller declares that commands run in a sandbox.
    has_sandbox: bool,
}

impl Policy {
    pub fn builtin(base: Base) -> anyhow::Result<Self> {
        let mut settings: PolicyFile = serde_json::from_str(builtin::REVIEW)?;
        match base {
            Base::Review => {}
            Base::Fix => settings.merge(serde_json::from_str(builtin::FIX)?),
            Base::Interactive => settings.merge(serde_json::from_str(builtin::INTERACTIVE)?),
        }
        Ok(Self { base, settings, file: None, added: BTreeMap::new(), has_sandbox: false })
    }

    /// `name` is a built-in policy (plus the owner's file of that name), an owner's policy or a
    /// path.
    pub fn load(name: &str, dirs: &Dirs) -> anyhow::Result<Self> {
        let is_path = Self::is_path(name);
        let named = Base::named(name);
        let path = if is_path {
            PathBuf::from(name)
        } else {
            Self::owners_file(named.map_or(name, |base| base.name()), dirs)
        };
        if !is_path && path.symlink_metadata().is_err_and(|error| error.kind() == NotFound) {
            return match (named, nearest(name, Base::ALL.map(Base::name))) {
                (Some(base), _) => Self::builtin(base),
                (None, Some(near)) => bail!("there is no policy `{name}`; did you mean `{near}`?"),
                (None, None) => {
                    bail!("there is no policy `{name}`; use review, fix, interactive or a file")
                }
            };
        }
        let file = PolicyFile::read(&path)?;
        if let (Some(named), Some(extends)) = (named, file.extends)
            && named != extends
        {
            bail!("{} must extend `{}`, as its name says", path.display(), named.name());
        }
        let base = file.extends.or(Self::base_by_name(&path)).with_context(|| {
            format!("{}:1: say which policy this extends: `extends = \"review\"`, \"fix\" or \"interactive\"", path.display())
        })?;
        Ok(Self { file: Some(std::path::absolute(path)?), ..Self::builtin(base)?.extended(file) })
    }

    pub fn extended(mut self, file: PolicyFile) -> Self {
        for (index, rule) in file.command.iter().enumerate() {
            for name in names::expand(&rule.name) {
                self.added.entry(name).or_default().push(self.settings.command.len() + index);
            }
        }
        self.settings.merge(file);
        self
    }

    pub fn with_sandbox(self, has_sandbox: bool) -> Self {
        Self { has_sandbox, ..self }
    }

    /// A sandbox counts only where a script on disk could already do all that it adds.
    pub fn is_sandboxed(&self) -> bool {
        self.has_sandbox
            && self.base != Base::Interactive
            && self.settings.allow.contains(&Action::Build)
    }

    pub fn is_path(name: &str) -> bool {
        name.contains('/') || name.to_lowercase().ends_with(".toml")
    }

    pub fn owners_file(name: &str, dirs: &Dirs) -> PathBuf {
        dirs.config.join("policies").join(format!("{name}.toml"))
    }

    fn base_by_name(path: &Path) -> Option<Base> {
        Base::named(path.file_stem()?.to_str()?)
    }

    /// Whether a policy that cannot be loaded was meant for the owner's own sessions.
    pub fn seems_interactive(name: &str, dirs: &Dirs) -> bool {
        let extends_it = |path: &Path| {
            let text = std::fs::read_to_string(path).unwrap_or_default();
            text.lines().any(|line| line.contains("extends") && line.contains("interactive"))
        };
        Self::base_by_name(Path::new(name)) == Some(Base::Interactive)
            || extends_it(Path::new(name))
            || extends_it(&Self::owners_file(name, dirs))
    }

    pub fn allows(&self, action: Action) -> bool {
        action == Action::Read
            || action.is_among(&self.settings.allow)
            || (self.is_sandboxed() && action.is_among(&self.settings.allow_sandboxed))
    }

    pub fn names_tool(&self, tool: &str) -> bool {
        self.settings.tools.iter().any(|pattern| is_listed(pattern, tool))
    }

    pub fn trusts(&self, words: &[&str]) -> bool {
        self.settings.trusted.iter().filter_map(|command| shlex::split(command)).any(|patterns| {
            patterns.len() == words.len()
                && patterns.iter().zip(words).all(|(pattern, word)| pattern::matches(pattern, word))
        })
    }

    /// The rule for a command such as `git` or `gh pr view`.
    pub fn rule(&self, command: &str) -> Option<Rule> {
        let names = self.rule_names(command);
        let stored = names.iter().rev().find_map(|wanted| {
            builtin::rules_from(wanted).next().filter(|(name, _)| name == wanted)
        });
        // A built-in rule that does not parse fails the self-test, and denies its command.
        let mut rule: Option<Rule> = stored.and_then(|(_, json)| serde_json::from_str(json).ok());
        for index in names.iter().filter_map(|name| self.added.get(name)).flatten() {
            rule.get_or_insert_default().extend(self.settings.command.get(*index)?);
        }
        let mut rule = rule.or_else(|| self.has_subcommands(command).then(Rule::default))?;
        rule.name = command.to_owned();
        rule.sandboxed = self.is_sandboxed();
        Some(rule)
    }

    /// The names that a command's rules may have, the most special one last.
    fn rule_names(&self, command: &str) -> Vec<String> {
        match self.is_sandboxed() {
            // A program of that name must not reach the sandbox's rules as its subcommands.
            _ if command.starts_with(SANDBOXED) => Vec::new(),
            true => vec![command.to_owned(), format!("{SANDBOXED} {command}")],
            false => vec![command.to_owned()],
        }
    }

    /// Whether a built-in rule names the command.
    pub fn has_rule(&self, command: &str) -> bool {
        builtin::rules_from(command).next().is_some_and(|(name, _)| name == command)
            || self.has_subcommands(command)
    }

    pub fn has_subcommands(&self, command: &str) -> bool {
        self.rule_names(command).into_iter().any(|name| self.has_rule_starting(name + " "))
    }

    fn has_rule_starting(&self, start: String) -> bool {
        let builtin = builtin::rules_from(&start).next().map(|(name, _)| name);
        let added = self.added.range(start.clone()..).next().map(|(name, _)| name.as_str());
        builtin.into_iter().chain(added).any(|name| name.starts_with(&start))
    }
}
