//! Scripts on disk and a project's targets, and the known tools that hide among them.

use std::path::Path;

use super::names::{sounds_like_publishing, target_publishes};
use super::program::runs_commands;
use super::value::{self, Any, Value, Values};
use super::{Access, Effect, Launch, Traced, Tracer, refuse_if};
use crate::guard::paths;
use crate::guard::policy::builtin::{
    BIN_FOLDERS, LAUNCHERS, OUTWARD_ARGUMENTS, PACKAGE_FOLDERS, PACKED_LAUNCHERS,
};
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
    if is_listed("*.jar *.phar *.*.* clojure.main", file) {
        let launchers = PACKED_LAUNCHERS.split(' ').filter_map(|entry| entry.split_once('='));
        names.extend(launchers.filter(|it| is_listed(it.0, file)).map(|it| it.1.to_owned()));
    }
    if file.ends_with(".phar") {
        let unversioned = stem.trim_end_matches(|c: char| c.is_ascii_digit() || ".-_".contains(c));
        names.push(unversioned.to_owned());
    }
    if let Some(package) = installed_package(path) {
        names.extend(is_in_bin.then(|| stem.to_owned()));
        names.extend([package, stem.to_owned()]);
    }
    names
}

/// The package that a path such as `node_modules/@scope/name/index.js` lies in.
fn installed_package(path: &str) -> Option<String> {
    let (folders, _) = path.trim_end_matches('/').rsplit_once('/')?;
    let at =
        Vec::from_iter(folders.split('/')).iter().rposition(|it| is_listed(PACKAGE_FOLDERS, it))?;
    package_at_start(path.split('/').skip(at + 1))
}

fn package_at_start<'a>(parts: impl Iterator<Item = &'a str>) -> Option<String> {
    let mut parts = parts.filter(|part| !matches!(*part, "" | "."));
    match (parts.next()?, parts.next()) {
        (scope, Some(name)) if scope.starts_with('@') => Some(format!("{scope}/{name}")),
        (name, _) => Some(name.to_owned()),
    }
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
        let is_tool = |rule: &Rule| script.is_listed("*.bin/*") || self.is_tool(rule);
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

    /// A package that shares its name with a plain reader, such as `diff`, is another program.
    fn is_tool(&self, rule: &Rule) -> bool {
        runs_commands(rule)
            || rule.does.is_some()
            || !rule.steered_by.is_empty()
            || self.policy.has_subcommands(&rule.name)
    }

    /// The rule of the installed package whose code this path names.
    fn packaged_tool(&self, path: &Value) -> Option<Rule> {
        let package = installed_package(&path.lossy().to_lowercase())?;
        let is_code = !path.is_listed("*=* *.json *.md *.txt *.map *.css *.d.ts *.pyi");
        self.rule_for(&package).filter(|rule| is_code && self.is_tool(rule))
    }

    /// A tool starts as soon as its code is loaded, as with `node -r vercel`.
    pub fn load_library(&mut self, library: &Value, launch: Launch) -> Traced<()> {
        let named = || self.rule_for(&package_at_start(library.lossy().split('/'))?);
        let rule =
            self.packaged_tool(library).or_else(|| named().filter(|_| !library.is_listed("[./]*")));
        if let Some(rule) = rule.filter(|rule| rule.does == Some(Action::Publish)) {
            self.does_by_rule(Action::Publish, &rule);
        }
        self.project_argument(launch.folder, library)
    }

    /// `ops.sh build deploy`. A word that may be a flag's value or a file's name is skipped.
    fn later_arguments(&mut self, name: &Value, launch: Launch) -> Traced<()> {
        let args = launch.args();
        let is_outward =
            |word: &Value| word.lossy().split(':').any(|it| is_listed(OUTWARD_ARGUMENTS, it));
        if !args.iter().skip(1).any(is_outward)
            || args.iter().any(|word| word.is_listed("help --help --dry-run"))
        {
            return Ok(());
        }
        let (mut phrase, mut follows_flag) = (name.clone(), false);
        for word in args {
            if !follows_flag && is_plain(word) {
                phrase = phrase + " " + word;
                self.view.budget.spend_on_text(phrase.size())?;
                if is_outward(word) && !launch.folder.lossy_path().join(word.lossy()).exists() {
                    self.run_task(&phrase)?;
                }
            }
            follows_flag = word.starts_with('-') && word != "--" && !word.contains('=');
        }
        Ok(())
    }

    /// A first argument that is a plain word continues the name: `ops.sh deploy`, `test.sh upload`.
    pub fn arguments_of_project_code(
        &mut self,
        name: Option<&Value>,
        launch: Launch,
    ) -> Traced<Values> {
        if let (Some(name), Some(first)) = (name, launch.args().first())
            && is_plain(first)
        {
            self.run_task(&(name.clone() + " " + first))?;
        }
        name.map_or(Ok(()), |name| self.later_arguments(name, launch))?;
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
        if let Some(at) = launch.args().iter().position(|arg| self.packaged_tool(arg).is_some()) {
            let inner = Launch { words: launch.args().split_at(at).1, ..launch };
            self.launch_as(inner, |tracer, path, launch| match tracer.packaged_tool(path) {
                Some(rule) => tracer.by_rule(rule, launch),
                None => Ok(value::any()),
            });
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

    /// Clojure's `:test:deploy` is two aliases, and neither excuses the other.
    pub fn run_aliases(&mut self, names: &Value) -> Traced<()> {
        self.judge_name(names, |names| names.split(':').any(sounds_like_publishing))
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

fn is_plain(word: &Value) -> bool {
    word.lossy().chars().all(|c| c.is_alphabetic() || c == ':')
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
