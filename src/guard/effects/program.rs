//! Traces a program by its rule.

use std::borrow::Cow;
use std::rc::Rc;

use super::arguments::{Arguments, Order, has_dangerous_flags};
use super::scripts::is_stream;
use super::value::{self, Value, Values};
use super::{Access, Cause, Effect, Launch, Refusal, Traced, Tracer, refusal};
use crate::guard::place;
use crate::guard::policy::builtin::API_WRITES;
use crate::guard::policy::{Action, Language, Role, Roles, Rule};

pub type RoleGroups<'r, 'w> = Vec<(Role<'r>, &'w [Value])>;

pub fn runs_commands(rule: &Rule) -> bool {
    use Language::{Awk, Env, Fd, Find, Sed, Shell, Xargs};
    let runs = |role: Role| {
        role.takes_the_rest() || matches!(role, Role::Shell | Role::Code | Role::Script)
    };
    rule.roles().any(runs)
        || matches!(rule.language, Some(Shell | Xargs | Fd | Find | Env | Awk | Sed))
}

/// `--help` sends nothing, but refusing it tells the agent early to write a draft.
fn help_on_sending() -> Refusal {
    refusal(
        "that command sends something, which the user must confirm",
        "Write a draft in `_scratch/drafts/`.",
    )
}

fn no_rule(parent: &Rule, why: String, advice: &str) -> Refusal {
    let program = parent.name.split(' ').next().unwrap_or_default().to_owned();
    Refusal { cause: Cause::UnknownSubcommand { program }, ..refusal(why, advice) }
}

impl Tracer<'_> {
    pub fn by_rule(&mut self, rule: Rule, launch: Launch) -> Traced<Values> {
        self.command_or_subcommand(rule, launch, launch.args(), &mut Vec::new())
    }

    /// `above` collects the parent commands' rules, which are checked once the folder is known.
    fn command_or_subcommand(
        &mut self,
        mut rule: Rule,
        launch: Launch,
        args: &[Value],
        above: &mut Vec<Rule>,
    ) -> Traced<Values> {
        self.origin.rule = Some(Rc::new((rule.name.clone(), rule.source.clone())));
        if let Some(parent) = above.last() {
            rule.shared_flags.put_last(&parent.shared_flags);
            rule.otherwise = rule.otherwise.or(parent.otherwise);
            // A group such as `helm show` has no rule, and so no wording, of its own.
            if rule.source.is_empty() {
                (rule.why, rule.advice) = (parent.why.clone(), parent.advice.clone());
            }
        }
        rule.flags.put_last(&rule.shared_flags);
        let asks_for = |flag: &str| matches!(args, [only] if only == flag);
        let asks_version = above.is_empty()
            && (asks_for("--version") || (rule.single_dash && asks_for("-version")));
        if asks_version || asks_for("--help") {
            if !above.is_empty()
                && matches!(rule.does, Some(Action::Push | Action::ForgeWrite | Action::Publish))
            {
                return Err(help_on_sending());
            }
            // Tools such as test runners load the project's plugins to list their flags.
            if !asks_version && rule.does == Some(Action::Build) {
                self.apply_action(&rule, launch)?;
            }
            for rule in above.iter().chain([&rule]) {
                self.check_folder(rule, launch.folder)?;
            }
            return Ok(value::any());
        }
        if rule.subcommands.is_none() && !self.policy.has_subcommands(&rule.name) {
            return self.without_subcommands(&rule, launch, args, above);
        }
        let leading = Arguments::read(&rule, args, Order::FlagsFirst)
            .inspect_err(|_| self.unknown_subcommand(&rule, launch))?;
        let named = |word: &Value| {
            let word = word.known().filter(|word| !word.contains(' '))?;
            self.policy.rule(&format!("{} {word}", rule.name))
        };
        let is_covered = |word: &Value| {
            word.is_known() && rule.subcommands.as_ref().is_some_and(|list| word.is_listed(list))
        };
        let admits = |word: &Value| match rule.subcommands {
            Some(_) => is_covered(word),
            None => word.is_known() && (rule.operands.is_some() || rule.ignores_arguments()),
        };
        // An unknown flag may take a value, and then any later word could be the subcommand.
        if let Some(flag) = leading.undeclared.first()
            && leading.operands.iter().any(|word| named(word).is_some() || is_covered(word))
        {
            self.unknown_subcommand(&rule, launch);
            let why = format!("the guard does not know `{} {}`", rule.name, flag.shown());
            let refused = refusal(why, "Put the flag after the subcommand.");
            return Err(refused.with_flag(&rule.name, flag.lossy()));
        }
        match leading.operands.split_first().map(|(word, rest)| (word, named(word), rest)) {
            Some((word, Some(child), rest)) => {
                self.check_order_is_certain(std::slice::from_ref(word))?;

                let folder = self.apply_flags(&leading, launch)?;
                above.push(rule.clone());
                self.command_or_subcommand(child, Launch { folder: &folder, ..launch }, rest, above)
            }
            Some((_, None, [flag]))
                if flag.is_listed("-h --help")
                    && !above.is_empty()
                    && rule.otherwise == Some(Action::ForgeWrite) =>
            {
                Err(help_on_sending())
            }
            Some((word, None, _)) if !admits(word) => {
                self.unknown_subcommand(&rule, launch);
                let name = format!("{} {}", rule.name, word.shown());
                let advice = rule
                    .advice
                    .as_deref()
                    .unwrap_or("Use a subcommand that reads, builds or tests.");
                let why = format!("the guard has no rule for `{name}`");
                Err(no_rule(&rule, why, advice).with_rule(&name, self.guessed_rule()))
            }
            // Only its subcommands have rules, and alone it may do anything.
            None if rule.source.is_empty() => {
                self.unknown_subcommand(&rule, launch);
                let why = format!("the guard has no rule for `{}` by itself", rule.name);
                Err(no_rule(&rule, why, "Name a subcommand."))
            }
            _ => self.without_subcommands(&rule, launch, args, above),
        }
    }

    fn unknown_subcommand(&mut self, rule: &Rule, launch: Launch) {
        if let Some(action) = rule.otherwise {
            self.does_by_rule(action, rule);
        }
        if matches!(rule.otherwise, None | Some(Action::System)) {
            self.emit(Effect::Opaque(launch.text()));
        }
    }

    fn without_subcommands(
        &mut self,
        rule: &Rule,
        launch: Launch,
        args: &[Value],
        above: &[Rule],
    ) -> Traced<Values> {
        self.rules.insert((rule.name.clone(), rule.source.clone()));
        if rule.ignores_arguments() {
            return self.apply_action(rule, launch).map(|()| value::any());
        }
        let order = if rule.flags_first { Order::FlagsFirst } else { Order::Mixed };
        let traced = self.apply_arguments(rule, launch, args, order, above);
        if traced.is_err() {
            // A flag that the rule does not know may run a command. git's flags are judged
            // separately.
            if runs_commands(rule) || (!rule.is_open() && !rule.name.starts_with("git ")) {
                self.emit(Effect::Opaque(launch.text()));
            }
            // With unreadable arguments, assume that it writes.
            let looks_like_write = || {
                value::has_loose_variable(args)
                    || args.iter().any(|word| word.is_listed(API_WRITES))
            };
            if rule.language == Some(Language::ForgeApi) && looks_like_write() {
                self.does(Action::ForgeWrite);
            } else if let Some(action @ (Action::ForgeWrite | Action::Push)) = rule.does {
                self.does(action);
            }
        }
        let has_late_flag =
            || args.iter().skip_while(|arg| arg.starts_with('-')).any(|arg| arg.starts_with('-'));
        if rule.bsd && traced.is_ok() && has_late_flag() {
            self.apply_arguments(rule, launch, args, Order::FlagsFirst, above)?;
        }
        traced
    }

    pub fn apply_arguments(
        &mut self,
        rule: &Rule,
        launch: Launch,
        args: &[Value],
        order: Order,
        above: &[Rule],
    ) -> Traced<Values> {
        if let Some(traced) = self.whole_language(rule, launch, args) {
            return traced;
        }
        let mut arguments = Arguments::read(rule, args, order)?;
        let mut effective = Cow::Borrowed(rule);
        for when in rule.when.iter().filter(|when| arguments.meet(when)) {
            effective.to_mut().apply(when);
        }
        if rule.when.iter().any(|when| when.flags.iter().next().is_some()) {
            arguments = Arguments::read(&effective, args, order)?;
        }
        let folder = self.apply_flags(&arguments, launch)?;
        let launch = Launch { folder: &folder, ..launch };
        above.iter().chain([rule]).try_for_each(|rule| self.check_folder(rule, &folder))?;
        self.apply_action(&effective, launch)?;
        self.apply_variables(&effective, launch)?;
        if effective.does == Some(Action::Build)
            && effective.roles().any(|role| matches!(role, Role::Subject | Role::Target))
        {
            arguments.attached.iter().try_for_each(|value| self.attached_value(value, launch))?;
        }
        if has_dangerous_flags(rule) {
            arguments.possible_flags().try_for_each(|word| self.check_names_are_no_flags(word))?;
        }
        if let Some(traced) = self.language(&effective, &arguments, launch) {
            return traced;
        }
        let default = effective.default.as_deref().filter(|word| !word.is_empty()).map(Value::from);
        let mut default = default.as_slice();
        let dashes = arguments.dashes.filter(|_| effective.after_dashes.is_some());
        let (before, after) =
            arguments.operands.split_at(dashes.unwrap_or(arguments.operands.len()));
        if !after.is_empty() {
            default = &[];
        }
        let mut groups = self.assign_roles(&effective, &effective.operands, before, default)?;
        groups.extend(self.assign_roles(&effective, &effective.after_dashes, after, &[])?);
        let mut output = None;
        let has_code = rule.sandboxed && arguments.has_code();
        let interpreted = match groups.as_slice() {
            [(Role::Script, [script]), (Role::Arg, _)] if !has_code && !is_stream(script) => {
                before.first()
            }
            _ => None,
        };
        if let Some(script) = interpreted {
            self.emit(Effect::Opaque(launch.text()));
            return self.nested(|it| it.project_script(script, Launch { words: before, ..launch }));
        }
        for (role, words) in &groups {
            let role = if has_code && *role == Role::Script { Role::Arg } else { *role };
            output = self.apply_role(role, words, launch)?.or(output);
        }
        let Some(output) = output else {
            return self.printed(&effective, &arguments, &groups, launch);
        };
        // A wrapper may add output of its own, unless its rule says that it adds none.
        let is_all =
            effective.prints.as_deref() == Some("{command}") && arguments.undeclared.is_empty();
        Ok(if is_all { output } else { value::any() })
    }

    /// Returns the folder that the command works in.
    fn apply_flags(&mut self, arguments: &Arguments, launch: Launch) -> Traced<Value> {
        let mut folder = launch.folder.to_owned();
        for given in arguments.flags.iter().filter(|given| given.flag.roles().eq([Role::Folder])) {
            for target in &given.values {
                self.touch(Access::List, &folder, target)?;
                folder = folder.join_path(target);
            }
        }
        for given in &arguments.flags {
            for (index, role) in given.flag.roles().enumerate() {
                let end = if role.takes_the_rest() { given.values.len() } else { index + 1 };
                let Some(values) = given.values.get(index..end) else { continue };
                if !role.takes_the_rest() {
                    self.check_order_is_certain(values)?;
                }
                self.apply_role(role, values, Launch { folder: &folder, ..launch })?;
            }
        }
        Ok(folder)
    }

    fn apply_action(&mut self, rule: &Rule, launch: Launch) -> Traced<()> {
        let action = match rule.does {
            None | Some(Action::Read) => return Ok(()),
            Some(Action::Commit) => return self.commit_in(launch.folder),
            Some(action) => action,
        };
        self.does_by_rule(action, rule);
        match action {
            Action::Build => self.run_project_code(launch),
            Action::Code => self.like_a_script(launch),
            Action::Publish | Action::Inline | Action::System | Action::Send | Action::Secret => {
                self.emit(Effect::Opaque(launch.text()));
                Ok(())
            }
            _ => Ok(()),
        }
    }

    pub fn commit_in(&mut self, folder: &Value) -> Traced<()> {
        self.does(Action::Commit);
        self.touch_folder(Access::Project, folder)?;
        let root = place::work_tree(folder.lossy_path());
        root.map_or(Ok(()), |root| self.touch_absolute(Access::Project, &root.as_path().into()))
    }

    /// Some programs run code named in a config file in or above their folder.
    fn check_folder(&mut self, rule: &Rule, folder: &Value) -> Traced<()> {
        if rule.language == Some(Language::Git) {
            return self.check_repository(folder);
        }
        for name in rule.steered_by.split_whitespace() {
            let mut steered = !folder.is_known();
            for start in self.real_folders(folder)? {
                for above in
                    start.ancestors().take_while(|above| !self.place.real_home.starts_with(above))
                {
                    steered = steered || self.view.may_exist(&above.join(name))?;
                }
            }
            if steered {
                let why = format!("`{name}` can make `{}` run the project's code", rule.name);
                self.does_because(Action::Build, &why, Some("Read the files instead."));
                return self.touch_folder(Access::Project, folder);
            }
        }
        Ok(())
    }

    fn assign_roles<'r, 'w>(
        &self,
        rule: &Rule,
        roles: &'r Option<Roles>,
        mut words: &'w [Value],
        mut default: &'w [Value],
    ) -> Traced<RoleGroups<'r, 'w>> {
        let roles: Vec<_> = roles.iter().flat_map(Roles::iter).collect();
        let mut groups = RoleGroups::new();
        for (index, (role, repeats)) in roles.iter().enumerate() {
            let count = match (role.takes_the_rest(), repeats) {
                (true, _) => words.len(),
                (_, true) => words.len().saturating_sub(roles.len() - index - 1),
                _ => words.len().min(1),
            };
            let (taken, rest) = words.split_at(count);
            if !repeats && roles.iter().any(|(other, _)| other != role) {
                self.check_order_is_certain(taken.get(..1).unwrap_or_default())?;
            }
            groups
                .push((*role, if taken.is_empty() { std::mem::take(&mut default) } else { taken }));
            words = rest;
        }
        let Some(extra) = words.first() else { return Ok(groups) };
        let why = format!(
            "the guard does not know what `{}` does with the operand `{}`",
            rule.name,
            extra.shown()
        );
        let advice = rule.advice.as_deref().unwrap_or("Run it without that operand.");
        Err(refusal(why, advice).with_rule(&rule.name, "operands = \"arg...\""))
    }

    /// The order of a glob's matches depends on the locale and on timing.
    pub fn check_order_is_certain(&self, words: &[Value]) -> Traced<()> {
        let is_uncertain = |word: &&Value| self.matched.get(*word) == Some(&true);
        let Some(word) = words.iter().find(is_uncertain).map(Value::shown) else { return Ok(()) };
        Err(refusal(
            format!("`{word}` is one of several matches, in a place where their order matters"),
            "Quote the pattern, or name the one file that you mean.",
        ))
    }
}
