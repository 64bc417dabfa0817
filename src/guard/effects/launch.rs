//! From a command's first word to the rule that describes it.

use std::path::Path;

use path_clean::PathClean;

use super::value::{self, Any, Unknown, Value, Values};
use super::{Access, Effect, Refusal, Traced, Tracer, refusal};
use crate::guard::policy::builtin::{
    BIN_FOLDERS, OTHER_PYTHON_PROGRAMS, PROGRAM_FOLDERS, PROJECT_PROGRAMS, USUAL_TASKS,
};
use crate::guard::policy::{Action, Base, Rule, is_listed};
use crate::guard::{place, shell};

/// One expansion of a command, in one folder.
#[derive(Clone, Copy)]
pub struct Launch<'a> {
    pub words: &'a [Value],
    pub folder: &'a Value,
    pub input: &'a Values,
    /// Set for this command alone.
    pub variables: &'a [(Value, Values)],
}

impl Launch<'_> {
    pub fn args(&self) -> &[Value] {
        self.words.get(1..).unwrap_or_default()
    }

    pub fn text(&self) -> Value {
        let input = self.input.iter().filter(|text| !text.is(Any));
        value::join_words(self.words.iter().chain(input))
    }
}

impl Tracer<'_> {
    pub fn launch(&mut self, launch: Launch) -> Values {
        self.launch_as(launch, Self::program)
    }

    pub fn launch_as(
        &mut self,
        launch: Launch,
        trace: fn(&mut Self, &Value, Launch) -> Traced<Values>,
    ) -> Values {
        let Some(program) = launch.words.first() else { return value::one("") };
        let traced = self.nested(|tracer| {
            tracer
                .view
                .budget
                .spend_on_text(launch.words.iter().map(|word| word.size() + 16).sum())?;
            tracer.emit(Effect::Runs {
                words: launch.words.to_vec(),
                folder: launch.folder.to_owned(),
            });
            if value::all_known(launch.words).is_some_and(|words| tracer.policy.trusts(&words)) {
                return Ok(None);
            }
            tracer.origin.words = Some(launch.words.into());
            let traced = trace(tracer, program, launch);
            Ok(tracer.record(traced))
        });
        self.record(traced).flatten().unwrap_or_else(value::any)
    }

    fn program(&mut self, program: &Value, launch: Launch) -> Traced<Values> {
        let (folder, name) = match program.lossy().rsplit_once('/') {
            Some((folder, name)) => (Some(program.part(folder)), name),
            None => (None, program.lossy()),
        };
        let is_installed = folder.as_ref().is_none_or(|folder| self.is_program_folder(folder));
        match (&folder, self.rule_for(name)) {
            (_, Some(rule)) if is_installed => self.by_rule(rule, launch),
            // zsh does not split `$command`, so it looks for a program with blanks in its name.
            (None, None)
                if name.contains(' ')
                    && self.rule_for(name.split(' ').next().unwrap_or_default()).is_some() =>
            {
                self.emit(Effect::Opaque(launch.text()));
                Ok(value::any())
            }
            (_, None) if is_installed => Err(self.unknown_program(name, launch)),
            // Another copy of a known program, such as a virtual environment's.
            (Some(folder), Some(rule)) if folder.base_name().is_listed(BIN_FOLDERS) => {
                self.does(Action::Build);
                self.touch_folder(Access::Project, launch.folder)?;
                self.touch(Access::List, launch.folder, program)?;
                self.by_rule(rule, launch)
            }
            _ => self.project_script(program, launch),
        }
    }

    /// What a runner such as `npx` starts: a known program, or one that the project holds.
    pub fn tool_of_project(&mut self, program: &Value, launch: Launch) -> Traced<Values> {
        let package = match program.lossy().rsplit_once('@') {
            Some((name, version)) if !name.is_empty() && !version.contains([':', '/']) => name,
            _ => program.lossy(),
        };
        if let Some(rule) = self.rule_for(package) {
            return self.by_rule(rule, launch);
        }
        let installed = |folder: &str| {
            launch.folder.lossy_path().ancestors().any(|above| {
                above.starts_with(&self.place.task)
                    && above.join(folder).join(program.lossy()).is_file()
            })
        };
        if program.is_listed("*.py *.js *.mjs *.cjs *.ts *.rb *.sh *.php")
            || (!program.contains('/') && PROJECT_PROGRAMS.split(' ').any(installed))
        {
            return self.project_script(program, launch);
        }
        self.program(program, launch)
    }

    /// What `yarn NAME` or the like starts: a project script, or else any program.
    pub fn task_or_tool(&mut self, name: &Value, launch: Launch) -> Traced<Values> {
        if name.contains('/') {
            return self.program(name, launch);
        }
        if name == "-" || name.contains('.') {
            return self.project_script(name, launch);
        }
        if let Some(rule) = self.rule_for(name.lossy()).filter(|_| !name.is_listed(USUAL_TASKS)) {
            return self.by_rule(rule, launch);
        }
        self.run_task(name)?;
        self.run_project_code(launch)?;
        self.arguments_of_project_code(Some(name), launch)
    }

    /// What `python -m` starts.
    pub fn module(&mut self, module: &Value, launch: Launch) -> Traced<Values> {
        let name = module.lossy();
        self.does(Action::Build);
        let as_program = || {
            self.policy
                .rule(name)
                .filter(|rule| rule.does.is_some() || self.policy.has_subcommands(name))
        };
        if let Some(rule) = self.policy.rule(&format!("python:{name}")).or_else(as_program) {
            return self.by_rule(rule, launch);
        }
        // Any other module counts as a script on disk.
        let top = name.split('.').next().unwrap_or_default();
        if shell::is_name(top) && !is_listed(OTHER_PYTHON_PROGRAMS, top) {
            return self.project_script(&module.replace(".", &"/".into()), launch);
        }
        Err(self.unknown_program(&format!("python:{name}"), launch))
    }

    pub fn rule_for(&self, name: &str) -> Option<Rule> {
        if name.contains(' ') {
            return None;
        }
        let unversioned =
            name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.').trim_end_matches('-');
        self.policy
            .rule(name)
            .or_else(|| self.policy.rule(unversioned).filter(|rule| rule.versioned))
    }

    fn unknown_program(&mut self, name: &str, launch: Launch) -> Refusal {
        self.emit(Effect::Opaque(launch.text()));
        if !Value::from(name).is_known() {
            return refusal("the program's name is not known in advance", "Write the name out.");
        }
        let why = format!("the guard has no rule for `{}`", value::shown(name));
        let advice = "Use a common tool instead, or tell the owner in the briefing what you need.";
        refusal(why, advice).with_rule(name, self.guessed_rule())
    }

    /// The lines that the guard offers for a command without a rule.
    pub fn guessed_rule(&self) -> &'static str {
        match self.policy.base {
            Base::Fix => "does = \"build\"\nother_flags = true\noperands = \"subject...\"",
            _ => "does = \"read\"\nother_flags = true\noperands = \"read...\"",
        }
    }

    /// A folder of installed programs, which neither a task nor a branch can write.
    pub fn is_program_folder(&self, folder: &Value) -> bool {
        if folder.starts_with(Unknown::Folder) {
            return folder.is_listed("*/bin") && !folder.is_listed("*..*");
        }
        let Some(folder) = folder.known() else { return false };
        let path = Path::new(folder);
        let home = &self.place.dirs.home;
        let spelled = place::with_tilde(path, home);
        let tasks = self.place.task.parent();
        let has_other_tasks =
            tasks.is_some_and(|tasks| path.starts_with(tasks) && !home.starts_with(tasks));
        let is_temporary = self.place.temporary_root(path).is_some();
        let listed = is_listed(PROGRAM_FOLDERS, &spelled)
            && !has_other_tasks
            && !is_temporary
            && !folder.contains("..");
        let on_path = || {
            std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
                .any(|entry| entry == path)
        };
        path.is_absolute() && !path.clean().starts_with(&self.place.task) && (listed || on_path())
    }
}
