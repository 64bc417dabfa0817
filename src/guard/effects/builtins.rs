//! The commands that change the shell itself.

use path_clean::PathClean;

use super::languages::conditions::check_numbers;
use super::launch::Launch;
use super::state::{Flow, State};
use super::value::{self, Any, Value, Values};
use super::variables::Kind;
use super::{Access, Effect, Traced, Tracer, refusal};
use crate::guard::paths::Last;
use crate::guard::policy::builtin::RELIED_ON_VARIABLES;
use crate::guard::policy::rule::Action;
use crate::guard::policy::syntax::is_listed;
use crate::guard::shell::{self, Part, Piece, Word};

const NAMES: &str = "cd pushd popd read set unset exit break continue";

fn unsupported(command: &str, form: &str) -> super::Refusal {
    refusal(
        format!("the guard does not follow this form of `{command}`"),
        format!("Write `{form}`."),
    )
}

impl Tracer<'_> {
    /// None if the command is not one of these.
    pub fn builtin(&mut self, launch: Launch, state: &State) -> Traced<Option<Flow>> {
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
                } else if args.len() <= 1
                    && args
                        .iter()
                        .all(|arg| !arg.is_empty() && !arg.contains(['-', ' ', '\n', '\t']))
                {
                    after = after.unreachable();
                }
            }
        }
        Ok(Some(Flow::silent(after)))
    }

    /// `export`, whose arguments are assignments and are not split. None for any other command.
    pub fn export(&mut self, words: &[Word], state: &State) -> Traced<Option<Flow>> {
        let is_export = |word: &Word| matches!(word.as_slice(), [Part { piece: Piece::Text(text), quoted: false }] if text == "export");
        let Some((_, args)) =
            words.split_first().filter(|(first, args)| is_export(first) && !args.is_empty())
        else {
            return Ok(None);
        };
        let mut after = state.clone();
        for word in args {
            let written = match word.first() {
                Some(Part { piece: Piece::Text(text), quoted: false }) => text.as_str(),
                _ => "",
            };
            let name = written
                .split('=')
                .next()
                .filter(|name| shell::is_name(name) && (word.len() == 1 || written.contains('=')));
            let has_braces = word.iter().any(|part| {
                !part.quoted && matches!(&part.piece, Piece::Text(text) if text.contains('{'))
            });
            let name = name
                .filter(|_| !has_braces)
                .ok_or_else(|| unsupported("export", "export NAME=value"))?;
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
        let tilde = matches!(word.first(), Some(Part { piece: Piece::Text(text), .. }) if text.contains("=~"));
        let home = self.home();
        let without_name = |text: &Value| match text.slice(name.len() + 1..) {
            value if tilde && value.is_listed("~/*") => home.clone() + value.slice(1..),
            value if tilde && value.starts_with('~') => Any.into(),
            value => value,
        };
        Ok(self.assigned_value(word, state)?.iter().map(without_name).collect())
    }

    fn set(&mut self, args: &[&str]) -> Traced<()> {
        if args.is_empty() {
            self.emit(Effect::Does(
                Action::Secret,
                Some("Print the one variable that you need.".into()),
            ));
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
        // `read` may cut known text in ways that are not followed here, such as at a backslash.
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
        let is_folder = |target: &Value| !target.starts_with(['-', '+']);
        let mut targets = match (name, args) {
            ("cd", []) => value::one(self.home()),
            ("cd", [only]) if only == "-" => remembered("OLDPWD"),
            ("popd", []) => remembered("DIRSTACK"),
            ("cd" | "pushd", [target]) if is_folder(target) => value::one(target),
            ("cd" | "pushd", [dashes, target]) if dashes == "--" && is_folder(target) => {
                value::one(target)
            }
            // Output that may have several lines: bash refuses them, and bash 3 takes the first.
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
        let certain = name != "popd"
            && after
                .folders
                .iter()
                .all(|folder| folder.is_known() && self.view.stays_folder(folder.lossy_path()));
        self.entered.extend(after.folders.iter().filter(|folder| folder.is_known()).cloned());
        after.folders = value::bounded(after.folders);
        after.variables.insert("OLDPWD".into(), state.folders.clone());
        if name == "pushd" {
            after
                .variables
                .entry("DIRSTACK".into())
                .or_default()
                .extend(state.folders.iter().cloned());
        }
        let quiet = name == "cd" && value::lossy(args) != ["-"] && searched.is_empty();
        Ok(Flow {
            succeeded: after,
            failed: if certain { state.clone().unreachable() } else { state.clone() },
            output: if quiet { value::one("") } else { value::any() },
        })
    }

    /// `cd` takes `..` off the path as written, and falls back to the kernel's way.
    fn folders_reached(&mut self, folder: &Value, target: &Value) -> Traced<Values> {
        let path = folder.join_path(target);
        let climbs = path.has_parent_segment();
        if !path.is_known() {
            return Ok(if climbs || path.contains(Any) { value::any() } else { value::one(path) });
        }
        let written = path.lossy_path().clean();
        self.emit(Effect::Path(Access::List, written.clone()));
        let mut reached = value::one(written.as_path());
        if climbs {
            let same = self.view.resolve(&written, Last::Follow)?;
            let ends = self.view.resolve(path.lossy_path(), Last::Follow)?;
            let others =
                ends.iter().filter(|end| !same.iter().any(|known| known.path() == end.path()));
            reached.extend(others.map(|end| end.path().into()));
        }
        Ok(reached)
    }
}
