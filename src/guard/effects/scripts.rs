//! Scripts on disk and a project's targets, and the known tools that hide among them.

use std::path::Path;

use super::names::{sounds_like_publishing, target_publishes};
use super::program::runs_commands;
use super::value::{self, Any, Value, Values};
use super::{Access, Effect, Launch, Traced, Tracer, refuse_if};
use crate::guard::paths;
use crate::guard::policy::builtin::{BIN_FOLDERS, LAUNCHERS, PACKAGE_FOLDERS};
use crate::guard::policy::{Action, Rule, is_listed};

/// The programs that a script's path may stand for, the likeliest first.
fn tool_names(path: &str) -> Vec<String> {
    let parts = Vec::from_iter(path.split('/').filter(|part| !matches!(*part, "" | ".")));
    let Some((&file, folders)) = parts.split_last() else { return Vec::new() };
    let stem = file.rsplit_once('.').map_or(file, |(stem, _)| stem);
    let is_in_bin = folders.last().is_some_and(|folder| is_listed(BIN_FOLDERS, folder));
    let mut names = Vec::new();
    if is_in_bin || is_listed(LAUNCHERS, file) {
        names.push(file.to_owned());
    }
    if folders.ends_with(&[".yarn", "releases"]) {
        names.push("yarn".into());
    }
    if file.ends_with(".phar") {
        names.push(stem.to_owned());
    }
    if let Some(at) = folders.iter().rposition(|folder| is_listed(PACKAGE_FOLDERS, folder)) {
        names.extend(is_in_bin.then(|| stem.to_owned()));
        names.extend(match parts.get(at + 1..) {
            Some([scope, package, ..]) if scope.starts_with('@') => {
                Some(format!("{scope}/{package}"))
            }
            Some([package, ..]) => Some((*package).to_owned()),
            _ => None,
        });
        names.push(stem.to_owned());
    }
    names
}

/// The program that Go builds from an import path such as `example.com/tool/v2@latest`.
fn go_program(package: &str) -> Option<&str> {
    let path = package.split('@').next()?;
    let is_version = |part: &&str| is_listed("v[0-9] v[0-9][0-9]", part);
    path.rsplit('/').find(|part| !is_version(part))
}

/// `upload_test` usually uploads to a test registry, unless it is built from `upload_test.c`.
fn is_test_program(name: &str, task: &Path) -> bool {
    let has_source = |folder: &str| {
        ["c", "cc", "cpp"]
            .iter()
            .any(|ending| task.join(folder).join(name).with_extension(ending).is_file())
    };
    is_listed("*[-_]test *[-_]tests *_unittest", name)
        && !name.contains(['/', '.'])
        && ["", "src", "test", "tests"].into_iter().any(has_source)
}

impl Tracer<'_> {
    /// A script with its arguments, started directly or by an interpreter.
    pub fn project_script(&mut self, script: &Value, launch: Launch) -> Traced<Values> {
        self.run_script(script, launch)?;
        // A package that shares its name with a plain reader, such as `diff`, is another program.
        let is_tool = |rule: &Rule| {
            script.is_listed("*.bin/*")
                || runs_commands(rule)
                || rule.does.is_some()
                || !rule.steered_by.is_empty()
                || self.policy.has_subcommands(&rule.name)
        };
        let mut names = tool_names(&script.lossy().to_lowercase());
        let is_import_path =
            script.split(&['/']).next().is_some_and(|host| host.is_listed("[!.]*.*"));
        names.extend(match self.origin.rule.as_ref().map(|rule| rule.0.as_str()) {
            // Ruby projects have a `bin/console` too, so Symfony's is known by its interpreter.
            Some("php") if script.is_listed("*bin/console") => Some("php:console".into()),
            Some("go run") if is_import_path => go_program(script.lossy()).map(String::from),
            Some("go tool") => go_program(script.lossy()).map(String::from),
            _ => None,
        });
        match names.iter().filter_map(|name| self.rule_for(name)).find(is_tool) {
            Some(rule) => self.by_rule(rule, launch),
            None if self.is_own_or_test(script) => self.arguments_of_project_code(None, launch),
            None => self.arguments_of_project_code(Some(&stem(script)), launch),
        }
    }

    /// A first argument that is a plain word continues the name: `ops.sh deploy`, `test.sh upload`.
    pub fn arguments_of_project_code(
        &mut self,
        name: Option<&Value>,
        launch: Launch,
    ) -> Traced<Values> {
        if let (Some(name), Some(first)) = (name, launch.args().first())
            && first.lossy().chars().all(|c| c.is_alphabetic() || c == ':')
        {
            self.run_task(&(name.clone() + " " + first))?;
        }
        launch.args().iter().try_for_each(|arg| self.project_argument(launch.folder, arg))?;
        // What looked like the script may be a flag's value, or a wrapper: `node inspect TOOL`.
        let is_tool =
            |arg: &Value| arg.is_listed("*node_modules/.bin/* *vendor/bin/*") && !arg.contains('=');
        if let Some(at) = launch.args().iter().position(is_tool) {
            self.launch_as(
                Launch { words: launch.args().split_at(at).1, ..launch },
                Self::project_script,
            );
        }
        Ok(value::any())
    }

    pub fn run_script(&mut self, script: &Value, launch: Launch) -> Traced<()> {
        if is_stream(script) {
            return self.streamed_script(launch);
        }
        if script.lossy().contains("://") {
            self.does(Action::Send);
        }
        self.does(Action::Build);
        self.run_project_code(launch)?;
        self.touch(Access::Project, launch.folder, script)?;
        if self.is_own_or_test(script) { Ok(()) } else { self.run_task(&stem(script)) }
    }

    /// A test named `deploy` only tests deploying, so its name is not judged.
    fn is_own_or_test(&self, script: &Value) -> bool {
        let path = script.lossy_path();
        let within = path.strip_prefix(&self.place.task).unwrap_or(path);
        let mut folders = within.iter().map(|folder| folder.to_string_lossy());
        !script.has_parent_segment()
            && folders.any(|folder| is_listed("_scratch test tests spec __tests__", &folder))
    }

    /// Project code may run its arguments, so a push or forge command among them counts.
    pub fn run_project_code(&mut self, launch: Launch) -> Traced<()> {
        self.emit(Effect::Opaque(launch.text()));
        let starts_command = |[program, word]: &[Value; 2]| match program.lossy() {
            "git" => word == "push",
            "gh" | "glab" => word.is_listed("pr mr issue release api"),
            _ => false,
        };
        if let Some(at) = launch.args().array_windows().position(starts_command) {
            self.launch(Launch { words: launch.args().split_at(at).1, ..launch });
        }
        self.touch_folder(Access::Project, launch.folder)
    }

    /// A project's task can do anything, so it is judged by its name.
    pub fn run_task(&mut self, name: &Value) -> Traced<()> {
        if name.known().is_some_and(|name| is_test_program(name, &self.place.task)) {
            return Ok(());
        }
        self.judge_name(name, |name| match name.split_once('#') {
            Some(_) => target_publishes(name),
            None => {
                let is_file = name.contains('/') && name.contains('.') && !name.starts_with("//");
                !name.contains('=') && !is_file && name.split(',').any(sounds_like_publishing)
            }
        })
    }

    /// A task whose name may start with a module's.
    pub fn run_target(&mut self, name: &Value) -> Traced<()> {
        self.judge_name(name, target_publishes)
    }

    fn judge_name(&mut self, name: &Value, publishes: fn(&str) -> bool) -> Traced<()> {
        let why = "the name of the script or target is not known in advance";
        refuse_if(name.contains(Any), why, "Write the name out.")?;
        if publishes(name.lossy()) {
            let why = format!("the name `{}` suggests that it publishes or deploys", name.shown());
            self.does_because(Action::Publish, &why, None);
        }
        Ok(())
    }
}

pub fn is_stream(script: &Value) -> bool {
    script == "-" || paths::is_stream(script.lossy_path())
}

fn stem(script: &Value) -> Value {
    script.base_name().split(&['.']).next().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::is_test_program;

    #[test]
    fn a_target_is_a_test_program_only_if_it_has_a_source_file() {
        let task = tempfile::tempdir().unwrap();
        std::fs::create_dir(task.path().join("tests")).unwrap();
        for file in ["tests/upload_test.c", "deploy.c"] {
            std::fs::write(task.path().join(file), "").unwrap();
        }
        assert!(is_test_program("upload_test", task.path()));
        assert!(!is_test_program("publish_test", task.path()));
        assert!(!is_test_program("deploy", task.path()));
    }
}
