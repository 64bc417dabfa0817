//! The owner's own sessions: pushes, writes to the forge and `git clean`, and no opinion on the rest.

use std::collections::{BTreeMap, BTreeSet};

use super::git::GitCommand;
use super::suspicion::might_leave;
use super::{Decision, Permits, Verdict, actions, forge, push};
use crate::guard::effects::value::{self, Any, Value};
use crate::guard::effects::{Cause, Effect, Finding, Refusal, cleans_ignored_files, refusal};
use crate::guard::paths::PIPE;
use crate::guard::place::{self, SCRATCH};
use crate::guard::policy::rule::Action;
use crate::guard::policy::syntax::is_listed;

/// A question takes a few calls of git: one for a folder's remotes, and one for each word of a push.
const MOST_GIT_QUERIES: usize = 32;
/// These leave the branch, the remote and the authors of a later push as they are.
const KEEPS_PUSH: &str = "add commit rm mv restore stash apply clean fetch tag";
const RUNS_COMMANDS: &str = "submodule bisect for-each-repo filter-branch difftool hook";
const JUDGED_BY_ARGUMENTS: &str = "curl wget http https xh xhs gh[!-a-z]* glab[!-a-z]*";
const PUSHES_TOO: &str = "send-pack http-push";

fn ask(why: impl Into<String>) -> (Verdict, Refusal) {
    (Verdict::Ask, refusal(why, ""))
}

#[derive(Default)]
struct Session<'f> {
    own_pushes: Vec<(&'f Finding, String)>,
    /// Something else in the call may change what a push would send.
    unsettled: bool,
    seen: BTreeSet<(&'f [Value], &'f Value)>,
    queries: usize,
    defines_alias: bool,
    /// By folder.
    own_hosts: BTreeMap<Value, Vec<String>>,
}

pub fn judge(findings: &[Finding], permits: &Permits) -> Decision {
    let (mut decision, mut session) = (Decision::new(Verdict::None), Session::default());
    for (index, finding) in findings.iter().enumerate() {
        let opinion = match &finding.effect {
            Effect::Does(Action::ForgeWrite, _) => {
                Some(ask("it may write to the forge in your name"))
            }
            Effect::Hides(text) => {
                let rule = finding.origin.rule.as_ref();
                if rule.is_some_and(|rule| is_listed(JUDGED_BY_ARGUMENTS, &rule.0)) {
                    continue;
                }
                // What a `<(...)` runs shows only in the command as it was written.
                let written =
                    text.lossy().contains(PIPE).then(|| Value::from_code(finding.origin.part()));
                might_leave(written.as_ref().unwrap_or(text), permits.policy)
                    .map(|what| ask(format!("the guard cannot follow it, and it may {what}")))
            }
            Effect::Runs { words, folder } if session.seen.insert((words, folder)) => {
                let own = findings
                    .iter()
                    .skip(index + 1)
                    .take_while(|next| !matches!(next.effect, Effect::Runs { .. }));
                let only_reads = || {
                    own.clone().all(|next| {
                        matches!(next.effect, Effect::Path(..))
                            || permits.check(&next.effect).is_ok()
                    })
                };
                session.command(finding, words, folder, &only_reads, permits)
            }
            Effect::Steers(name) => {
                session.unsettled |= name.is_listed("GIT_* HOME XDG_CONFIG_HOME PATH");
                None
            }
            _ => None,
        };
        if let Some((verdict, refusal)) = opinion {
            decision.raise(verdict, finding, refusal);
        }
    }
    let Some((finding, summary)) = session.own_pushes.first() else { return decision };
    if session.unsettled {
        decision.raise(
            Verdict::Ask,
            finding,
            ask("another part of the command may change what is pushed").1,
        );
    }
    // The rules refuse an alias as an unknown subcommand, but its push was worked out above.
    let is_own_alias = |finding: &Finding| {
        let Effect::Refused(refusal) = &finding.effect else { return false };
        matches!(&refusal.cause, Cause::UnknownSubcommand { program } if program == "git")
            && session.own_pushes.iter().any(|(own, _)| own.origin.part() == finding.origin.part())
    };
    let is_covered = |finding: &Finding| {
        matches!(finding.effect, Effect::Does(Action::Push, _))
            || is_own_alias(finding)
            || permits.check(&finding.effect).is_ok()
    };
    if decision.verdict == Verdict::None && findings.iter().all(is_covered) {
        return Decision::because(Verdict::Allow, finding.origin.part(), refusal(summary, ""));
    }
    decision
}

impl<'f> Session<'f> {
    fn command(
        &mut self,
        finding: &'f Finding,
        words: &[Value],
        folder: &Value,
        only_reads: &dyn Fn() -> bool,
        permits: &Permits,
    ) -> Option<(Verdict, Refusal)> {
        let (program, args) = words.split_first()?;
        match program.base_name().lossy() {
            "git" => self.git(finding, args, folder, only_reads(), permits),
            "gh" | "glab" | "tea" => {
                self.unsettled |= args.iter().any(|word| word == "checkout");
                None
            }
            name if forge::sends_data(name, args) => {
                self.queries += usize::from(!self.own_hosts.contains_key(folder));
                if self.queries > MOST_GIT_QUERIES {
                    return Some(ask("it sends data from too many folders to work out where"));
                }
                let hosts = self
                    .own_hosts
                    .entry(folder.into())
                    .or_insert_with(|| forge::own_hosts(folder, permits.place));
                forge::forge_named(args, finding.origin.part(), hosts, permits.policy).map(ask)
            }
            _ => None,
        }
    }

    fn git(
        &mut self,
        finding: &'f Finding,
        args: &[Value],
        folder: &Value,
        only_reads: bool,
        permits: &Permits,
    ) -> Option<(Verdict, Refusal)> {
        let mut command = GitCommand::read(args, folder)?;
        let is_push = command.name.lossy() == "push";
        if is_push || !permits.policy.has_rule(&format!("git {}", command.name.lossy())) {
            self.queries += if is_push { command.args.len() + 1 } else { 1 };
            if self.defines_alias && !is_push {
                return Some(ask("it runs an alias that it also defines"));
            }
            if self.queries > MOST_GIT_QUERIES {
                return Some(ask("it holds too many pushes or aliases to work out"));
            }
            if let Some(script) = command.expand_aliases(permits.policy) {
                self.unsettled = true;
                return might_leave(&script, permits.policy)
                    .map(|what| ask(format!("the alias may {what}")));
            }
        }
        match command.name.lossy() {
            "push" if matches!(command.args.as_slice(), [flag] if flag.is_listed("-h --help")) => {}
            "push" => match push::judge(&command, &permits.policy.settings.protected_branches) {
                Ok(summary) => self.own_pushes.push((finding, summary)),
                Err(why) => return Some(ask(why)),
            },
            "clean" if cleans_ignored_files(&command.args, &command.folder) => {
                if !command.folder.is_known() || command.moves_repository {
                    return Some(ask("it would delete `_scratch/` if it runs in a task folder"));
                }
                let root = place::work_tree(command.folder.lossy_path())?;
                if !root.join(SCRATCH).exists() {
                    return None;
                }
                command.args.retain(|word| !word.contains(Any));
                if cleans_ignored_files(&command.args, &command.folder) {
                    return Some((Verdict::Deny, actions::refuse(Action::LoseScratch, None)));
                }
                let why = "an argument is not known beforehand, and `-x` would delete `_scratch/`";
                return Some(ask(why));
            }
            name if !command.name.is_known() || is_listed(PUSHES_TOO, name) => {
                return Some(ask("it may push"));
            }
            name @ ("subtree" | "lfs" | "svn" | "p4" | "flow")
                if command
                    .args
                    .iter()
                    .any(|word| word.is_listed("push publish dcommit submit")) =>
            {
                return Some(ask(format!("`git {name}` pushes")));
            }
            name => {
                self.unsettled |= !only_reads && !is_listed(KEEPS_PUSH, name);
                let has = |patterns: &str| command.args.iter().any(|word| word.is_listed(patterns));
                self.defines_alias |= name == "config" && has("alias.*");
                let inner = (is_listed(RUNS_COMMANDS, name)
                    || (name == "rebase" && has("-x* -[!-]*x --ex*")))
                .then(|| Value::from("git ") + value::join_words(&command.args))?;
                return might_leave(&inner, permits.policy)
                    .map(|what| ask(format!("the command that it runs may {what}")));
            }
        }
        None
    }
}
