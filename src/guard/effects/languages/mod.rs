//! Programs whose arguments are a language of their own.

mod awk;
pub mod conditions;
mod fd;
pub mod find;
mod forge_api;
pub mod git;
mod graphql;
mod jq;
mod patch;
mod sed;
mod transfer;
mod wrappers;

use super::arguments::{Arguments, Order};
use super::value::{self, Value, Values};
use super::{Launch, Traced, Tracer};
use crate::guard::policy::{Language, Rule};

/// `tar cfz a b` as `tar -c -f a -z b`. None if it has its dashes.
fn with_dashes(args: &[Value]) -> Option<Vec<Value>> {
    let (letters, rest) =
        args.split_first().filter(|(first, _)| first.lossy().starts_with(char::is_alphabetic))?;
    let (mut spelled, mut rest) = (Vec::new(), rest.iter().cloned());
    for letter in letters.lossy().split_inclusive(|_| true) {
        spelled.push(Value::from("-") + letters.part(letter));
        if matches!(letter, "f" | "C") {
            spelled.extend(rest.next());
        }
    }
    Some(spelled.into_iter().chain(rest).collect())
}

impl Tracer<'_> {
    /// For programs whose words are not flags and operands. None for all others.
    pub fn whole_language(
        &mut self,
        rule: &Rule,
        launch: Launch,
        args: &[Value],
    ) -> Option<Traced<Values>> {
        Some(match rule.language? {
            Language::Fd => self.fd(rule, args, launch)?,
            Language::Find => self.find(args, launch),
            Language::Tar => {
                self.apply_arguments(rule, launch, &with_dashes(args)?, Order::Mixed, &[])
            }
            Language::Test => conditions::check_test(args).map(|()| value::one("")),
            Language::Printf => conditions::printf(args),
            _ => return None,
        })
    }

    /// For programs whose operands need code. None if the rule's own roles cover them.
    pub fn language(
        &mut self,
        rule: &Rule,
        arguments: &Arguments,
        launch: Launch,
    ) -> Option<Traced<Values>> {
        let traced = match rule.language? {
            Language::Fd
            | Language::Find
            | Language::Tar
            | Language::Test
            | Language::Printf
            | Language::Git => {
                return None;
            }
            Language::Shell => return self.shell_program(arguments, launch),
            Language::Env => return Some(self.env(arguments, launch)),
            Language::Xargs => return Some(self.xargs(arguments, launch)),
            Language::Mktemp => return Some(self.mktemp(arguments, launch)),
            Language::Jq => self.jq(arguments, launch),
            Language::Sed => self.sed(arguments, launch),
            Language::Awk => return Some(self.awk(arguments, launch)),
            Language::ForgeApi => self.forge_api(arguments, launch),
            Language::Copy => self.copy(arguments, launch),
            Language::Move => self.rename(arguments, launch),
            Language::Link => self.link(arguments, launch),
            Language::GitClean => self.git_clean(launch),
            // The rule's roles cover its paths.
            Language::GitStash => return self.git_stash(arguments).err().map(Err),
            Language::Trap => self.trap(arguments.operands.first()),
            Language::GitCheckout => self.git_checkout(arguments, launch),
            Language::Patch => self.unified_diff(rule, arguments, launch),
            Language::ApplyPatch => self.apply_patch_program(arguments, launch),
        };
        Some(traced.map(|()| value::any()))
    }
}
