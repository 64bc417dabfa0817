//! The owner's own sessions: pushes, writes to the forge or to the owner's rules, and `git clean`.
//! It has no opinion on the rest.

use crate::common::store;
use crate::guard::event::Event;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::git::GitCommand;
use super::suspicion::{may_push, suspected_action};
use super::{Decision, Permissions, Verdict, actions, forge, post, push};
use crate::guard::effects::value::{self, Any, Value};
use crate::guard::effects::{
    Access, Cause, Effect, Finding, Refusal, Wording, cleans_ignored_files, refusal,
};
use crate::guard::paths::PIPE;
use crate::guard::place::{self, Place, SCRATCH};
use crate::guard::policy::{Action, Policy, is_listed};

/// Bounds the runs of git. A folder's remotes count as one query, as does each word of a push.
const MAX_GIT_QUERIES: usize = 32;
/// These cannot change the branch, remote or authors of a later push.
const KEEPS_PUSH: &str = "add commit rm mv restore stash apply clean fetch tag";
const RUNS_COMMANDS: &str = "submodule bisect for-each-repo filter-branch difftool hook";
const JUDGED_BY_ARGUMENTS: &str = "curl wget http https xh xhs gh[!-a-z]* glab[!-a-z]*";
const PUSHES_TOO: &str = "send-pack http-push";
const OTHER_PUSH: &str = "it may push, and the guard cannot tell which branches";

const CHANGES_RULES: &str =
    "it changes your agw rules, which every run follows as your instructions";

fn ask(why: impl Into<String>) -> (Verdict, Refusal) {
    (Verdict::Ask, refusal(why, ""))
}

/// Any tool but a shell.
pub fn judge_tool(event: &Event, policy: &Policy, place: &Place) -> Decision {
    let file = event
        .tool_input
        .get("file_path")
        .and_then(|it| it.as_str())
        .filter(|_| event.tool_name != "Read");
    match file.is_some_and(|file| is_among_rules(&event.cwd.join(file), place)) {
        true => Decision::because(Verdict::Ask, &event.tool_name, refusal(CHANGES_RULES, "")),
        false => forge::judge_tool(event, policy),
    }
}

/// The folder is often a link to the owner's dotfiles.
fn is_among_rules(path: &Path, place: &Place) -> bool {
    let rules = place.dirs.config.join("rules");
    let is_named_so = |folder: &&Path| folder.ends_with("rules");
    path.ancestors()
        .take(2)
        .find(is_named_so)
        .is_some_and(|folder| store::real_path(folder) == store::real_path(&rules))
}

#[derive(Default)]
struct Session<'f> {
    own_pushes: Vec<(&'f Finding, String)>,
    push_may_change: bool,
    seen: BTreeSet<(&'f [Value], &'f Value)>,
    queries: usize,
    defines_alias: bool,
    /// By folder.
    own_hosts: BTreeMap<Value, Vec<String>>,
}

pub fn judge(findings: &[Finding], permissions: &Permissions) -> Decision {
    let (mut decision, mut session) = (Decision::new(Verdict::None), Session::default());
    for (index, finding) in findings.iter().enumerate() {
        let opinion = match &finding.effect {
            Effect::Does(Action::ForgeWrite, _) => {
                Some(ask("it may write to the forge in your name"))
            }
            // A plain `git push` is worked out below.
            Effect::Does(Action::Push, _)
                if finding.origin.rule.as_ref().is_some_and(|rule| rule.0 != "git push") =>
            {
                Some(ask(OTHER_PUSH))
            }
            Effect::Opaque(text) => {
                let rule = finding.origin.rule.as_ref();
                if rule.is_some_and(|rule| is_listed(JUDGED_BY_ARGUMENTS, &rule.0)) {
                    continue;
                }
                // What a `<(...)` runs shows only in the command as it was written.
                let written =
                    text.lossy().contains(PIPE).then(|| Value::from_code(finding.origin.part()));
                suspected_action(written.as_ref().unwrap_or(text), permissions.policy)
                    .map(|what| ask(format!("the guard cannot follow it, and it may {what}")))
            }
            Effect::Runs { words, folder } if session.seen.insert((words, folder)) => {
                let later = findings.iter().skip(index + 1).map(|next| &next.effect);
                let own = later.take_while(|effect| !matches!(effect, Effect::Runs { .. }));
                let is_harmless = |effect| {
                    matches!(effect, &Effect::Path(..)) || permissions.check(effect).is_ok()
                };
                session.command(
                    finding,
                    words,
                    folder,
                    &|| own.clone().all(is_harmless),
                    permissions,
                )
            }
            Effect::Path(
                Access::Write | Access::Replace | Access::Remove | Access::RemoveMatches,
                path,
            ) if is_among_rules(path, permissions.place) => Some(ask(CHANGES_RULES)),
            Effect::Steers(name) => {
                session.push_may_change |= name.is_listed("GIT_* HOME XDG_CONFIG_HOME PATH");
                None
            }
            _ => None,
        };
        if let Some((verdict, refusal)) = opinion {
            decision.raise(verdict, finding, refusal);
        }
    }
    let Some((finding, summary)) = session.own_pushes.first() else { return decision };
    if session.push_may_change {
        let why = "another part of the command may change what is pushed";
        decision.raise(Verdict::Ask, finding, refusal(why, ""));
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
            || permissions.check(&finding.effect).is_ok()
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
        permissions: &Permissions,
    ) -> Option<(Verdict, Refusal)> {
        let (program, args) = words.split_first()?;
        match program.base_name().lossy() {
            "git" => self.git(finding, args, folder, only_reads(), permissions),
            "gh" | "glab" | "tea" => {
                self.push_may_change |= args.iter().any(|word| word == "checkout");
                None
            }
            "agw-run"
                if let Some((_, args)) =
                    args.split_first().filter(|(first, _)| *first == "post") =>
            {
                if args.iter().any(|word| word.is_listed("-h --help")) {
                    return None;
                }
                let drafts = post::drafts(args, folder, permissions.place);
                Some((Verdict::Ask, refusal("it sends drafts in your name", drafts)))
            }
            "agw-run"
                if args.first().is_some_and(|it| it == "reject")
                    && args.iter().any(|word| word == "--always" || !word.is_known()) =>
            {
                Some(ask(CHANGES_RULES))
            }
            name if forge::sends_data(name, args) => {
                self.queries += usize::from(!self.own_hosts.contains_key(folder));
                if self.queries > MAX_GIT_QUERIES {
                    return Some(ask(
                        "it runs in too many folders for the guard to tell where it sends data",
                    ));
                }
                let hosts = self
                    .own_hosts
                    .entry(folder.into())
                    .or_insert_with(|| forge::own_hosts(folder, permissions.place));
                forge::forge_named(args, finding.origin.part(), hosts, permissions.policy).map(ask)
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
        permissions: &Permissions,
    ) -> Option<(Verdict, Refusal)> {
        let mut command = GitCommand::read(args, folder)?;
        let is_push = command.name.lossy() == "push";
        if is_push || !permissions.policy.has_rule(&format!("git {}", command.name.lossy())) {
            self.queries += if is_push { command.args.len() + 1 } else { 1 };
            if self.defines_alias && !is_push {
                return Some(ask("it runs an alias that it also defines"));
            }
            if self.queries > MAX_GIT_QUERIES {
                return Some(ask("it holds too many pushes or aliases for the guard to check"));
            }
            if let Some(script) = command.expand_aliases(permissions.policy) {
                self.push_may_change = true;
                return suspected_action(&script, permissions.policy)
                    .map(|what| ask(format!("the alias may {what}")));
            }
        }
        let has = |patterns: &str| command.args.iter().any(|word| word.is_listed(patterns));
        match command.name.lossy() {
            "push" if command.args.len() == 1 && has("-h --help") => {}
            "push" => {
                match push::judge(&command, &permissions.policy.settings.protected_branches) {
                    Ok(summary) => self.own_pushes.push((finding, summary)),
                    Err(why) => return Some(ask(why)),
                }
            }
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
                    return Some((
                        Verdict::Deny,
                        actions::refuse(Action::LoseScratch, &Wording::default()),
                    ));
                }
                let why = "an argument is not known in advance, and `-x` would delete `_scratch/`";
                return Some(ask(why));
            }
            name if !command.name.is_known() || is_listed(PUSHES_TOO, name) => {
                return Some(ask("it may push"));
            }
            name @ ("subtree" | "lfs" | "svn" | "p4" | "flow")
                if has("push publish dcommit submit") =>
            {
                return Some(ask(format!("`git {name}` pushes")));
            }
            name if may_push(
                &format!("git {name}"),
                &value::lossy(&command.args),
                permissions.policy,
            ) =>
            {
                return Some(ask(OTHER_PUSH));
            }
            name => {
                self.push_may_change |= !only_reads && !is_listed(KEEPS_PUSH, name);
                self.defines_alias |= name == "config" && has("alias.*");
                if !is_listed(RUNS_COMMANDS, name)
                    && (name != "rebase" || !has("-x* -[!-]*x --ex*"))
                {
                    return None;
                }
                let inner = Value::from("git ") + value::join_words(&command.args);
                return suspected_action(&inner, permissions.policy)
                    .map(|what| ask(format!("the command that it runs may {what}")));
            }
        }
        None
    }
}
