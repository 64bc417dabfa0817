//! What a program does, flag by flag.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::syntax::{Flags, Role, Roles};

/// What a command does beyond reading and writing the paths that it names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    #[default]
    Read,
    ForgeRead,
    /// Runs the project's code: a build, a test, a script on disk.
    Build,
    /// Changes the task's own index, files and branch through git.
    Commit,

    SharedGit,
    Push,
    ForgeWrite,
    Send,
    Publish,
    /// Runs what is neither in a file nor judged. Allowing or denying it covers `Code` too.
    Inline,
    /// Runs inline code in another language than the shell's, or shell text that is judged too.
    Code,
    /// Talks to the run's own servers, or starts and signals its own processes.
    Local,
    Secret,
    System,
    LoseScratch,
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Action {
    /// Whether it is more than `fix` allows without a sandbox.
    pub fn is_risky(self) -> bool {
        !matches!(self, Self::Read | Self::ForgeRead | Self::Build | Self::Commit)
    }

    pub fn is_among(self, actions: &[Self]) -> bool {
        actions.contains(&self) || (self == Self::Code && actions.contains(&Self::Inline))
    }
}

/// A program whose arguments need more than a table.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Language {
    ApplyPatch,
    Awk,
    Copy,
    Env,
    Fd,
    Find,
    ForgeApi,
    Git,
    GitCheckout,
    GitClean,
    GitStash,
    Jq,
    Link,
    Mktemp,
    Move,
    Patch,
    Printf,
    Sed,
    Shell,
    Tar,
    Test,
    Trap,
    Xargs,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rule {
    pub name: String,
    pub flags: Flags,
    /// Flags that the subcommands take too.
    pub shared_flags: Flags,
    pub other_flags: Option<bool>,
    pub flags_first: bool,
    pub single_dash: bool,
    /// BSD's version reads no flags after the first operand.
    pub bsd: bool,
    /// Also known as `name3.12` or `name-17`.
    pub versioned: bool,
    pub operands: Option<Roles>,
    pub after_dashes: Option<Roles>,
    pub default: Option<String>,
    pub does: Option<Action>,
    pub prints: Option<String>,
    /// The reason for refusing its action, where the usual one would be untrue.
    pub why: Option<String>,
    pub advice: Option<String>,
    /// Patterns for the subcommands that this rule covers itself. Any other needs a rule of its own.
    pub subcommands: Option<String>,
    pub when: Vec<When>,
    /// What a subcommand without a rule is taken to do.
    pub otherwise: Option<Action>,
    /// Files through which a folder can make the program run its code.
    pub steered_by: String,
    /// Variables that act like arguments, by the patterns of their names.
    pub variables: BTreeMap<String, Roles>,
    pub language: Option<Language>,
    pub examples: Examples,
    pub source: String,
    /// Whether the command will run in a sandbox.
    #[serde(skip)]
    pub sandboxed: bool,
}

/// Conditions, and what is different when all of them hold. Later ones win.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct When {
    pub given: Option<String>,
    pub without: Option<String>,
    pub any_operand: Option<String>,
    pub every_operand: Option<String>,
    pub at_least: Option<usize>,
    pub at_most: Option<usize>,

    pub flags: Flags,
    pub operands: Option<Roles>,
    pub after_dashes: Option<Roles>,
    pub default: Option<String>,
    pub does: Option<Action>,
    pub prints: Option<String>,
    pub why: Option<String>,
    pub advice: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Examples {
    /// By the strictest built-in policy that allows them.
    pub review: Vec<String>,
    pub fix: Vec<String>,
    /// Allowed only with `--sandboxed`.
    pub sandboxed: Vec<String>,
    pub never: Vec<String>,
    /// By their verdict under the policy that holds them.
    pub allow: Vec<String>,
    pub ask: Vec<String>,
    pub deny: Vec<String>,
    pub none: Vec<String>,
}

/// Copies each of these optional fields that the second value sets.
macro_rules! overlay {
    ($old:ident, $new:ident: $($field:ident),*) => {
        $($old.$field = $new.$field.clone().or($old.$field.take());)*
    };
}

impl Rule {
    pub fn extend(&mut self, added: &Rule) {
        self.flags.put_first(&added.flags);
        self.shared_flags.put_first(&added.shared_flags);
        self.flags_first |= added.flags_first;
        self.single_dash |= added.single_dash;
        self.bsd |= added.bsd;
        self.versioned |= added.versioned;
        overlay!(self, added: other_flags, otherwise, language);
        overlay!(self, added: operands, after_dashes, default, does, prints, why, advice);
        if let Some(more) = &added.subcommands {
            *self.subcommands.get_or_insert_default() += &format!(" {more}");
        }
        if added.does.is_some() {
            self.when.iter_mut().for_each(|when| when.does = None);
        }
        self.when.extend(added.when.iter().cloned());
        self.variables.extend(added.variables.clone());
        self.steered_by = format!("{} {}", self.steered_by, added.steered_by);
        self.source.clone_from(&added.source);
    }

    pub fn apply(&mut self, when: &When) {
        self.flags.put_first(&when.flags);
        if when.does.is_some() {
            self.why = None;
        }
        overlay!(self, when: operands, after_dashes, default, does, prints, why, advice);
    }

    pub fn roles(&self) -> impl Iterator<Item = Role<'_>> {
        let changed = self.when.iter().flat_map(|when| [&when.operands, &when.after_dashes]);
        let operands = [&self.operands, &self.after_dashes]
            .into_iter()
            .chain(changed)
            .flatten()
            .flat_map(Roles::iter);
        operands
            .map(|(role, _)| role)
            .chain(self.flags.iter().chain(self.shared_flags.iter()).flat_map(|flag| flag.roles()))
    }

    pub fn is_open(&self) -> bool {
        self.other_flags == Some(true)
    }

    /// True for a rule that only says what a command does, whatever its arguments.
    pub fn ignores_arguments(&self) -> bool {
        let stays_in_task = matches!(
            self.does,
            None | Some(Action::Read | Action::ForgeRead | Action::Build | Action::Commit)
        );
        !stays_in_task && self.when.is_empty() && self.operands.is_none() && self.language.is_none()
    }

    /// Whether a `when` that changes the effects tests this flag.
    pub fn depends_on(&self, flag: &str) -> bool {
        let changes_effects =
            |when: &&When| when.does.is_some() || when.operands.is_some() || when.default.is_some();
        let lists =
            self.when.iter().filter(changes_effects).flat_map(|when| [&when.given, &when.without]);
        lists
            .flatten()
            .flat_map(|list| list.split_whitespace())
            .any(|named| named.split('=').next() == Some(flag))
    }
}
