//! From a command's first word to the rule that describes it.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use path_clean::PathClean;

use super::value::{self, Any, Unknown, Value, Values};
use super::{Access, Effect, Refusal, Traced, Tracer, refusal, refuse_if};
use crate::guard::policy::builtin::{
    BIN_FOLDERS, ENTRY_MODULES, MODULE_FOLDERS, PROGRAM_FOLDERS, PROJECT_MODULES, PROJECT_PROGRAMS,
    REPEATING_COMMANDS, SCRIPT_RUNNERS, USUAL_PACKAGE_SCRIPTS, USUAL_SCRIPTS, USUAL_TASKS,
};
use crate::guard::policy::{Action, Base, Role, Rule, is_listed};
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

/// Many runners hand a word like this to a shell: `bundle exec 'git push'`.
fn is_shell_text(word: &Value) -> bool {
    word.contains([' ', '\t', '\n', ';', '&', '|', '`', '<', '>'])
}

fn declares_script(folder: &Path, name: &str) -> bool {
    const LARGEST: u64 = 1 << 20;
    let scripts = || {
        let path = Some(folder.join("package.json")).filter(|path| path.is_file())?;
        let mut text = String::new();
        File::open(path).ok()?.take(LARGEST).read_to_string(&mut text).ok()?;
        Some(serde_json::from_str::<serde_json::Value>(&text).ok()?.get_mut("scripts")?.take())
    };
    scripts().is_some_and(|scripts| scripts.get(name).is_some())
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

    /// Some runners drop the first `--` wherever it stands, as in `npm exec sort -- -o FILE`, and
    /// others pass it on. Both readings must be allowed.
    pub fn through_runner(
        &mut self,
        launch: Launch,
        trace: fn(&mut Self, &Value, Launch) -> Traced<Values>,
    ) -> Values {
        let printed = self.launch_as(launch, trace);
        let Some(dashes) = launch.words.iter().position(|word| word == "--") else {
            return printed;
        };
        let mut words = launch.words.to_vec();
        words.remove(dashes);
        self.launch_as(Launch { words: &words, ..launch }, trace);
        value::any()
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
        if is_shell_text(program) {
            return self.as_shell_text(launch);
        }
        let package = match program.lossy().rsplit_once('@') {
            Some((name, version)) if !name.is_empty() && !version.contains([':', '/']) => name,
            _ => program.lossy(),
        };
        if let Some(rule) = self.rule_for(package) {
            return self.by_rule(rule, launch);
        }
        if program.is_listed("*.py *.js *.mjs *.cjs *.ts *.rb *.sh *.php")
            || self.is_installed_in_project(program, launch)
        {
            return self.project_script(program, launch);
        }
        self.program(program, launch)
    }

    fn as_shell_text(&mut self, launch: Launch) -> Traced<Values> {
        self.apply_role(Role::Shell, &[value::join_words(launch.words)], launch)?;
        Ok(value::any())
    }

    /// Whether the test holds for the command's folder, or for one above it in the task.
    fn in_or_above(&self, launch: Launch, test: impl Fn(&Path) -> bool) -> bool {
        let folder = launch.folder.lossy_path().clean();
        folder.ancestors().take_while(|above| above.starts_with(&self.place.task)).any(test)
    }

    fn is_installed_in_project(&self, program: &Value, launch: Launch) -> bool {
        let holds_it = |above: &Path| {
            PROJECT_PROGRAMS.split(' ').any(|bin| above.join(bin).join(program.lossy()).is_file())
        };
        !program.contains('/') && self.in_or_above(launch, holds_it)
    }

    /// What `yarn NAME` or the like starts: a project script, or else any program.
    pub fn task_or_tool(&mut self, name: &Value, launch: Launch) -> Traced<Values> {
        let runner = self.origin.rule.as_ref().map(|rule| rule.0.clone()).unwrap_or_default();
        if is_listed(REPEATING_COMMANDS, &runner) {
            let program = Value::from(runner.split(' ').next().unwrap_or_default());
            let words = [&[program], launch.words].concat();
            return Ok(self.launch(Launch { words: &words, ..launch }));
        }
        // In `hatch run test:cov`, `test` is an environment and `cov` is what runs there.
        if runner == "hatch run"
            && let Some((_, inner)) = name.split_once(":")
        {
            self.run_task(name)?;
            let words = [std::slice::from_ref(&inner), launch.args()].concat();
            return Ok(self.launch_as(Launch { words: &words, ..launch }, Self::task_or_tool));
        }
        if is_shell_text(name) {
            return self.as_shell_text(launch);
        }
        refuse_if(
            runner == "yarn" && name.is_listed("*/* . .."),
            "Yarn takes a path in that place as the folder for another command",
            "Use `yarn --cwd FOLDER`.",
        )?;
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
        if is_listed(SCRIPT_RUNNERS, &runner) && !self.is_package_script(name, launch) {
            let name = name.shown();
            let why = format!(
                "the guard cannot tell whether `{name}` is a script or a command of `{runner}` itself"
            );
            let advice =
                format!("If it is one of the project's scripts, use `{runner} run {name}`.");
            return Err(
                refusal(why, advice).with_rule(&format!("{runner} {name}"), self.guessed_rule())
            );
        }
        self.arguments_of_project_code(Some(name), launch)
    }

    fn is_package_script(&self, name: &Value, launch: Launch) -> bool {
        [USUAL_SCRIPTS, USUAL_PACKAGE_SCRIPTS, USUAL_TASKS].iter().any(|list| name.is_listed(list))
            || self.is_installed_in_project(name, launch)
            || self.in_or_above(launch, |folder| declares_script(folder, name.lossy()))
    }

    /// What `python -m` starts.
    pub fn module(&mut self, module: &Value, launch: Launch) -> Traced<Values> {
        let is_own = |package: &str| {
            self.in_or_above(launch, |above| {
                ["", "src"].iter().any(|at| above.join(at).join(package).is_dir())
            })
        };
        let name = match module.lossy().split_once('.') {
            Some((package, below)) if is_listed(ENTRY_MODULES, below) && !is_own(package) => {
                package
            }
            _ => module.lossy(),
        };
        self.does(Action::Build);
        let as_program = || {
            let program = name.replace('_', "-");
            self.policy
                .rule(name)
                .or_else(|| self.policy.rule(&program))
                .filter(|rule| rule.does.is_some() || self.policy.has_subcommands(&rule.name))
        };
        if let Some(rule) = self.policy.rule(&format!("python:{name}")).or_else(as_program) {
            return self.by_rule(rule, launch);
        }
        let path = module.replace(".", &"/".into());
        let is_name = module.lossy().split('.').next().is_some_and(shell::is_name);
        if is_name && (module.is_listed(PROJECT_MODULES) || self.holds_module(&path, launch)) {
            return self.project_script(&path, launch);
        }
        Err(self.unknown_program(&format!("python:{name}"), launch))
    }

    /// Whether the project has the module's file, or this call writes it. A folder of that name is
    /// not enough: Python prefers an installed `wandb` to the `wandb/` that holds its logs.
    fn holds_module(&self, module: &Value, launch: Launch) -> bool {
        let Some(module) = module.known() else { return false };
        let files = [format!("{module}.py"), format!("{module}/__main__.py")];
        let exists = |file: &Path| {
            file.is_file() || self.changes.iter().any(|(changed, _)| changed.clean() == file)
        };
        let holds_it = |root: &Path| files.iter().any(|file| exists(&root.join(file).clean()));
        self.in_or_above(launch, |above| {
            MODULE_FOLDERS.split(' ').any(|folder| match folder.contains('*') {
                true => self
                    .view
                    .glob(above, folder, false)
                    .is_ok_and(|found| found.iter().any(|it| holds_it(&above.join(it)))),
                false => holds_it(&above.join(folder)),
            })
        })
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
        let advice = "Use a common tool instead, or tell the user in the briefing what you need.";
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

#[cfg(test)]
mod tests {
    use super::declares_script;

    #[test]
    fn only_the_scripts_of_a_readable_manifest_are_declared() {
        let folder = tempfile::tempdir().unwrap();
        let declares = |name| declares_script(folder.path(), name);
        let write = |text| std::fs::write(folder.path().join("package.json"), text).unwrap();
        assert!(!declares("extract"));
        write(r#"{"scripts": {"extract": "lingui extract"}, "dependencies": {"react": "19"}}"#);
        assert!(declares("extract") && !declares("react"));
        for broken in [r#"{"scripts": {"extract""#, r#"{"scripts": ["extract"]}"#, "[]"] {
            write(broken);
            assert!(!declares("extract"), "{broken}");
        }
    }
}
