//! The commands that change the shell itself.

use path_clean::PathClean;

use super::languages::conditions::check_numbers;
use super::value::{self, Any, Value, Values};
use super::variables::Kind;
use super::{Access, Effect, Flow, Launch, State, Traced, Tracer, refusal};
use crate::guard::paths::Last;
use crate::guard::policy::builtin::RELIED_ON_VARIABLES;
use crate::guard::policy::{Action, is_listed};
use crate::guard::shell::{self, Part, Word};

const NAMES: &str = "cd pushd popd read set unset exit break continue";

fn unsupported(command: &str, form: &str) -> super::Refusal {
    refusal(
        format!("the guard does not follow this form of `{command}`"),
        format!("Write `{form}`."),
    )
}

/// A shell may go on after an `exit` with any other number.
fn is_valid_status(number: &str) -> bool {
    !number.is_empty() && !number.contains(['-', ' ', '\n', '\t'])
}

impl Tracer<'_> {
    pub fn builtin(&mut self, launch: Launch, state: &State) -> Traced<Option<Flow>> {
        if self.policy.is_sandboxed() && launch.words.first().is_some_and(|name| name == "eval") {
            return self.eval(launch, state).map(Some);
        }
        let Some((name, args)) =
            launch.words.split_first().filter(|(name, _)| name.is_listed(NAMES))
        else {
            return Ok(None);
        };
        self.emit(Effect::Runs { words: launch.words.to_vec(), folder: Value::default() });
        let (name, texts) = (name.lossy(), value::lossy(args));
        if let Some((variable, _)) =
            launch.variables.iter().find(|(variable, _)| name != "read" || variable != "IFS")
        {
            let why = format!("`{}` is set for `{name}`", variable.lossy());
            return Err(refusal(why, "Leave out the variable."));
        }
        let mut after = state.clone();
        match name {
            "cd" | "pushd" | "popd" => return self.change_folder(name, args, state).map(Some),
            "read" => return self.read(&texts, launch, state).map(Some),
            "set" => self.set(&texts)?,
            "unset" => {
                for variable in texts.iter().filter(|arg| **arg != "-v") {
                    if !shell::is_name(variable) || is_listed(RELIED_ON_VARIABLES, variable) {
                        return Err(unsupported(
                            "unset",
                            "unset NAME` with a variable of your own, not `PATH` or `HOME",
                        ));
                    }
                    after.variables.insert((*variable).to_owned(), value::one(""));
                }
            }
            _ => {
                check_numbers(&args.iter().cloned().collect())?;
                if name != "exit" {
                    self.jumps =
                        Some(self.jumps.take().map_or(state.clone(), |jumps| jumps.or(state)));
                } else if texts.len() <= 1 && texts.iter().all(|status| is_valid_status(status)) {
                    after = after.unreachable();
                }
            }
        }
        Ok(Some(Flow::silent(after)))
    }

    /// Separate from `builtin`, because `export` does not split its arguments.
    pub fn export(&mut self, words: &[Word], state: &State) -> Traced<Option<Flow>> {
        let [first, args @ ..] = words else { return Ok(None) };
        if args.is_empty()
            || !matches!(&first[..], [only] if only.unquoted_text() == Some("export"))
        {
            return Ok(None);
        }
        let mut after = state.clone();
        for word in args {
            let written = word.first().and_then(Part::unquoted_text).unwrap_or_default();
            let name = written.split('=').next().unwrap_or_default();
            let has_braces =
                word.iter().filter_map(Part::unquoted_text).any(|text| text.contains('{'));
            if !shell::is_name(name) || (word.len() > 1 && name == written) || has_braces {
                return Err(unsupported("export", "export NAME=value"));
            }
            let values = match written.contains('=') {
                true => self.exported_value(word, name, state)?,
                false => self.variable(name, &after),
            };
            if self.kind_of(&name.into(), &values) == Kind::Unknown {
                self.export_unknown(name);
            }
            self.assign(name, values, &mut after);
        }
        Ok(Some(Flow::silent(after)))
    }

    fn exported_value(&mut self, word: &Word, name: &str, state: &State) -> Traced<Values> {
        let tilde = word.first().and_then(Part::text).is_some_and(|text| text.contains("=~"));
        let home = self.home();
        let without_name = |text: &Value| match text.slice(name.len() + 1..) {
            value if tilde && value.is_listed("~/*") => home.clone() + value.slice(1..),
            value if tilde && value.starts_with('~') => Any.into(),
            value => value,
        };
        Ok(self.concatenate(word, state, true)?.iter().map(without_name).collect())
    }

    fn set(&mut self, args: &[&str]) -> Traced<()> {
        if args.is_empty() {
            self.does_with_advice(Action::Secret, "Print the one variable that you need.");
        }
        for arg in args {
            match arg.strip_prefix(['-', '+']) {
                Some("a") => self.export_unknown("set -a"),
                Some(letters)
                    if !letters.is_empty() && letters.chars().all(|c| "euxvEo".contains(c)) => {}
                None if is_listed("pipefail errexit nounset xtrace", arg)
                    && args.first() != Some(arg) => {}
                _ => return Err(unsupported("set", "set -euxo pipefail")),
            }
        }
        Ok(())
    }

    fn read(&mut self, args: &[&str], launch: Launch, state: &State) -> Traced<Flow> {
        let (mut names, mut rest) = (Vec::new(), args.iter());
        let mut whole_lines = true;
        while let Some(arg) = rest.next() {
            match *arg {
                "-r" => {}
                "-d" | "-rd" => whole_lines &= rest.next().is_some_and(|end| end.is_empty()),
                name if shell::is_name(name) => names.push(name),
                _ => return Err(unsupported("read", "read -r NAME...")),
            }
        }
        let separators = launch.variables.last().map(|(_, values)| values);
        let splits = separators.is_none();
        let lines = value::lines(launch.input);
        // `read` may cut known text in other ways, such as at a backslash.
        let known = whole_lines
            && separators.is_none_or(|values| *values == value::one(""))
            && lines.iter().all(Value::has_no_known_word);
        let (mut succeeded, mut failed) = (state.clone(), state.clone());
        for (index, name) in names.iter().enumerate() {
            let is_last = index + 1 == names.len();
            let field = |line: &Value| match (splits, is_last) {
                _ if !known || line.starts_with(Any) => Any.into(),
                (false, _) if index == 0 => line.clone(),
                (false, _) => Value::default(),
                (true, true) => value::join_words(line.words().skip(index)),
                _ if line.words().take(index + 1).any(|word| word.contains(Any)) => Any.into(),
                _ => line.words().nth(index).unwrap_or_default(),
            };
            let mut values: Values = lines.iter().map(field).collect();
            if values.is_empty() || (index > 0 && lines.iter().any(|line| line.contains(Any))) {
                values = value::any();
            }
            self.assign(name, value::bounded(values), &mut succeeded);
            failed.variables.remove(*name);
        }
        if names.is_empty() {
            succeeded.variables.remove("REPLY");
            failed.variables.remove("REPLY");
        }
        Ok(Flow { succeeded, failed, output: value::one("") })
    }

    fn change_folder(&mut self, name: &str, args: &[Value], state: &State) -> Traced<Flow> {
        let remembered =
            |variable: &str| state.variables.get(variable).cloned().unwrap_or_else(value::any);
        let mut targets = match (name, args) {
            ("cd", []) => value::one(self.home()),
            ("cd", [only]) if only == "-" => remembered("OLDPWD"),
            ("popd", []) => remembered("DIRSTACK"),
            ("cd" | "pushd", [flags @ .., target])
                if matches!(value::lossy(flags)[..], [] | ["--"])
                    && !target.starts_with(['-', '+']) =>
            {
                value::one(target)
            }
            // Output of several lines: bash refuses it, but bash 3 takes the first.
            ("cd", [first, _, ..]) if !first.is_known() && !first.starts_with('-') => {
                value::one(first)
            }
            _ => return Err(unsupported(name, "cd FOLDER")),
        };
        let searched = std::env::var("CDPATH").unwrap_or_default();
        for target in targets.clone().iter().filter(|target| !target.starts_with(['/', '.'])) {
            let found = searched
                .split(':')
                .map(|entry| Value::from(entry) + "/" + target)
                .filter(|path| !searched.is_empty() && path.lossy_path().is_dir());
            targets.extend(found);
        }
        let mut after = state.clone();
        after.folders.clear();
        for folder in &state.folders {
            for target in &targets {
                after.folders.extend(self.folders_reached(folder, target)?);
            }
        }
        let exists =
            |folder: &Value| folder.is_known() && self.view.stays_folder(folder.lossy_path());
        let certain = name != "popd" && after.folders.iter().all(exists);
        self.entered.extend(after.folders.iter().filter(|folder| folder.is_known()).cloned());
        after.folders = value::bounded(after.folders);
        after.variables.insert("OLDPWD".into(), state.folders.clone());
        if name == "pushd" {
            after.variables.entry("DIRSTACK".into()).or_default().extend(state.folders.clone());
        }
        let quiet = name == "cd" && value::lossy(args) != ["-"] && searched.is_empty();
        Ok(Flow {
            succeeded: after,
            failed: if certain { state.clone().unreachable() } else { state.clone() },
            output: if quiet { value::one("") } else { value::any() },
        })
    }

    /// `cd` first resolves `..` in the text of the path, and if that fails, through links.
    fn folders_reached(&mut self, folder: &Value, target: &Value) -> Traced<Values> {
        let path = folder.join_path(target);
        let goes_up = path.has_parent_segment();
        if !path.is_known() {
            return Ok(if goes_up || path.contains(Any) { value::any() } else { value::one(path) });
        }
        let written = path.lossy_path().clean();
        self.emit(Effect::Path(Access::List, written.clone()));
        let mut reached = value::one(written.as_path());
        if goes_up {
            let same = self.view.resolve(&written, Last::Follow)?;
            let ends = self.view.resolve(path.lossy_path(), Last::Follow)?;
            let others =
                ends.iter().filter(|end| !same.iter().any(|known| known.path() == end.path()));
            reached.extend(others.map(|end| end.path().into()));
        }
        Ok(reached)
    }
}
