//! From an argument and its role to the paths that it touches.

use std::path::{Path, PathBuf};

use super::value::{self, Any, Number, Unknown, Value, Values};
use super::{Access, Effect, Launch, Refusal, State, Traced, Tracer, refusal};
use crate::guard::limits;
use crate::guard::paths::{self, Change, Last, pattern};
use crate::guard::policy::Role;
use crate::guard::shell::Dialect;

fn unknown_path(path: &Value) -> Refusal {
    refusal(format!("the path `{}` is not known in advance", path.shown()), "Write the path out.")
}

/// Text that only looks like a path: a test's name, `/health works`, or `/p:A=b`.
fn is_no_path(word: &Value) -> bool {
    let top = word.strip_prefix("/").and_then(|rest| rest.split(&['/']).next());
    let is_missing = |top: &str| Path::new("/").join(top).symlink_metadata().is_err();
    word == "/dev/null" || top.as_ref().and_then(Value::known).is_some_and(is_missing)
}

fn without_magic(spec: &str) -> &str {
    let Some(rest) = spec.strip_prefix(':') else { return spec };
    let long_form = rest.strip_prefix('(').and_then(|rest| rest.split_once(')'));
    long_form.map_or(rest.trim_start_matches(['/', ':']), |(_, glob)| glob)
}

impl Tracer<'_> {
    /// Returns what a wrapped command prints.
    pub fn apply_role(
        &mut self,
        role: Role,
        words: &[Value],
        launch: Launch,
    ) -> Traced<Option<Values>> {
        let inner = Launch { words, ..launch };
        Ok(match role {
            _ if words.is_empty() => None,
            Role::Command => Some(self.launch(inner)),
            Role::Line => {
                self.apply_to_word(Role::Shell, &value::join_words(words), launch)?;
                // Some versions of such a wrapper run the words as they are.
                (words.len() > 1).then(|| self.launch(inner))
            }
            Role::Run => Some(self.through_runner(inner, Self::task_or_tool)),
            Role::Tool => Some(self.through_runner(inner, Self::tool_of_project)),
            Role::Module => Some(self.launch_as(inner, Self::module)),
            _ => {
                words.iter().try_for_each(|word| self.apply_to_word(role, word, launch))?;
                None
            }
        })
    }

    fn apply_to_word(&mut self, role: Role, word: &Value, launch: Launch) -> Traced<()> {
        let folder = launch.folder;
        match role {
            Role::Text
            | Role::Folder
            | Role::Command
            | Role::Run
            | Role::Tool
            | Role::Module
            | Role::Line => Ok(()),
            Role::Subject | Role::Data if is_no_path(word) => Ok(()),
            Role::Data if word.starts_with(Any) => Ok(()),
            Role::Arg => self.project_argument(folder, word),
            Role::Filter => self.jq_filter(word),
            Role::List => self.touch(Access::Name, folder, word),
            Role::Read => self.touch(Access::Read, folder, word),
            Role::Follow => self.touch(Access::Follow, folder, word),
            Role::Write => self.touch(Access::Write, folder, word),
            Role::Project | Role::Subject | Role::Data => self.touch(Access::Subject, folder, word),
            Role::Remove => self.touch(self.removal_of(word), folder, word),
            Role::Edit => self.edit(folder, word),
            Role::Rewrite => {
                self.touch(Access::Write, folder, word)?;
                self.touch(Access::Remove, folder, word)
            }
            Role::Mkdir => {
                // `mkdir -p a/../b` makes `a` on the way.
                for (at, _) in word.lossy().match_indices("/..") {
                    let passed = word.slice(..at);
                    if !folder.lossy_path().join(passed.lossy()).is_dir() {
                        self.touch(Access::Write, folder, &passed)?;
                    }
                }
                let made = folder.join_path(word).fill_kind(Number, "0");
                self.changes.push((made.lossy().into(), Change::Folder));
                self.touch(Access::Write, folder, word)
            }
            Role::Tracked | Role::Stage => self.pathspec(role == Role::Stage, folder, word),
            Role::Script => self.run_script(word, launch),
            Role::Task => match word.split_once("=") {
                Some((name, path)) if name.is_listed("DESTDIR PREFIX prefix") => {
                    self.touch(Access::Subject, folder, &path)
                }
                _ => self.run_task(word),
            },
            Role::Target => self.run_target(word),
            Role::Aliases => self.run_aliases(word),
            Role::Library => self.load_library(word, launch),
            Role::Variable => {
                self.check_not_secret(word);
                Ok(())
            }
            Role::Shell => self.shell(word, Dialect::Posix, State::starting_in(folder)).map(drop),
            Role::Code => self.inline_code(launch),
            Role::Loopback => {
                self.loopback_address(word);
                Ok(())
            }
            Role::Host => {
                self.database_host(word);
                Ok(())
            }
            Role::Database => {
                self.database(word);
                Ok(())
            }
            Role::Body => self.request_body(word, folder),
            Role::Field => self.form_field(word, folder),
            Role::OneOf(choices) if word.is_known_but_numbers() && word.is_listed(choices) => {
                Ok(())
            }
            Role::OneOf(choices) if word.is(Unknown::Job) && choices.contains("$!") => Ok(()),
            Role::OneOf(choices) => Err(refusal(
                format!("`{}` is not a value that the guard knows to be safe here", word.shown()),
                format!("Use one of: {}.", choices.replace('|', ", ")),
            )),
            Role::Matching(regex) => match regex::Regex::new(&format!("^(?:{regex})$")) {
                Ok(compiled) if word.known().is_some_and(|text| compiled.is_match(text)) => Ok(()),
                Ok(_) => Err(refusal(
                    format!("`{}` does not match /{regex}/", word.shown()),
                    "Use a value that does.",
                )),
                Err(error) => Err(refusal(
                    format!("the rule's regex is broken: {error}"),
                    "The user must fix the policy.",
                )),
            },
        }
    }

    /// The value of an undeclared `--flag=value` that is given to project code.
    pub fn attached_value(&mut self, value: &Value, launch: Launch) -> Traced<()> {
        let is_installed = value
            .is_listed("/usr /usr/* /opt/* /etc/* /nix/* /Library/* /Applications/*")
            && !value.has_parent_segment();
        if is_installed || !value.is_known() {
            return Ok(());
        }
        self.apply_to_word(Role::Subject, value, launch)
    }

    /// An argument of project code, which may be a path or anything else.
    pub fn project_argument(&mut self, folder: &Value, word: &Value) -> Traced<()> {
        let flag = word.split_once("=").filter(|_| word.starts_with('-'));
        let path = flag.as_ref().map_or(word, |(_, value)| value);
        let plausible = path.known().filter(|text| text.len() < 256 && !text.contains('\n'));
        let exists = |text: &str| text.starts_with("~/") || folder.lossy_path().join(text).exists();
        if plausible.is_some_and(exists) { self.touch(Access::List, folder, path) } else { Ok(()) }
    }

    fn pathspec(&mut self, reaches_ignored: bool, folder: &Value, spec: &Value) -> Traced<()> {
        if spec.is_listed(":!* :^* :(exclude)*") {
            return if reaches_ignored { Err(unknown_path(spec)) } else { Ok(()) };
        }
        let text = spec.lossy();
        let is_pattern =
            text.starts_with(':') || pattern::has_wildcard(text) || text.contains('\\');
        let is_exact = spec.is_known() && !is_pattern;
        // git replaces a link and never writes through one.
        let replaced =
            |name: &str| Effect::Path(Access::Replace, folder.lossy_path().join(name).join("file"));
        match (reaches_ignored, is_exact) {
            (true, true) => self.touch(Access::Stage, folder, spec)?,
            (true, false) => {
                return Err(refusal(
                    "a forced pattern can reach `_scratch/`",
                    "Name the files one by one.",
                ));
            }
            (false, true) => self.emit(replaced(text)),
            (false, false) if !spec.is_known() || !folder.is_known() => {}
            (false, false) => {
                let glob = without_magic(text);
                let top = glob.split('/').next().unwrap_or_default();
                let matched = self.view.glob(folder.lossy_path(), top, false)?;
                for name in matched.iter().map(String::as_str).chain([glob]) {
                    if name != ".." && name != ".git" {
                        self.emit(replaced(name));
                    }
                }
            }
        }
        Ok(())
    }

    pub fn edit(&mut self, folder: &Value, path: &Value) -> Traced<()> {
        self.touch(Access::Write, folder, path)?;
        self.touch(Access::Replace, folder, path)
    }

    pub fn removal_of(&self, path: &Value) -> Access {
        if self.matched.contains_key(path) || !path.is_known() {
            Access::RemoveMatches
        } else {
            Access::Remove
        }
    }

    pub fn touch_folder(&mut self, access: Access, folder: &Value) -> Traced<()> {
        self.touch(access, folder, &".".into())
    }

    pub fn touch_absolute(&mut self, access: Access, path: &Value) -> Traced<()> {
        self.touch(access, &"/".into(), path)
    }

    pub fn touch(&mut self, access: Access, folder: &Value, path: &Value) -> Traced<()> {
        self.view.budget.spend_on_text(path.size())?;
        let only_reads =
            matches!(access, Access::List | Access::Name | Access::Read | Access::Follow);
        let is_input = matches!(path.lossy(), "/dev/stdin" | "/dev/fd/0");
        if paths::is_stream(path.lossy_path())
            && (only_reads || (access == Access::Write && !is_input))
        {
            return Ok(());
        }
        // Some programs expand a quoted `~` themselves.
        if let Some(below) = path.strip_prefix("~/") {
            self.touch_absolute(access, &(self.home() + "/" + below))?;
        }
        let full = folder.join_path(path);
        if let Some(full) = full.known() {
            self.touch_exactly(access, full.into());
            return Ok(());
        }
        let unknown = full.slice(full.known_start().len()..);
        let (above, started) = full.known_start().rsplit_once('/').unwrap_or_default();
        if full.contains(Any) || full.contains(Unknown::InitialPath) || unknown.has_parent_segment()
        {
            return Err(unknown_path(path));
        }
        if !only_reads && !matches!(access, Access::Project | Access::Subject) {
            for path in self.possible_paths(&full)? {
                self.touch_exactly(access, path.lossy().into());
            }
            return Ok(());
        }
        if full.starts_with(Unknown::Folder) {
            return if only_reads { Ok(()) } else { Err(unknown_path(path)) };
        }
        if started.is_empty() && unknown.starts_with(Number) && above == "/proc" {
            return Err(paths::PathError::PerProcess.into());
        }
        let through_links = unknown
            .unknowns()
            .filter_map(|kind| self.listing(kind))
            .any(|listing| listing.follows_links);
        let access = if access == Access::Read && through_links { Access::Follow } else { access };
        self.touch_exactly(access, format!("{above}/").into());
        Ok(())
    }

    fn touch_exactly(&mut self, access: Access, path: PathBuf) {
        match access {
            Access::Write | Access::Replace => self.changes.push((path.clone(), Change::Created)),
            Access::Remove | Access::RemoveMatches => {
                self.changes.push((path.clone(), Change::Removed))
            }
            _ => {}
        }
        self.emit(Effect::Path(access, path));
    }

    /// What a partly unknown path may be: each match that exists now, and one that does not.
    pub fn possible_paths(&mut self, path: &Value) -> Traced<Vec<Value>> {
        if path.is_known() {
            return Ok(vec![path.clone()]);
        }
        if path.is_known_but_numbers() {
            let glob = path.edit(pattern::escape).fill_kind(Number, "[-0-9]*");
            let found = self.view.glob(Path::new("/"), glob.lossy(), false)?;
            let found = found.iter().map(|path| path.as_str().into());
            return Ok(found.chain([path.fill_kind(Number, "0")]).collect());
        }
        let only_unknown = path.unknowns().next().filter(|_| path.unknowns().count() == 1);
        let listing = only_unknown
            .and_then(|kind| self.listing(kind))
            .filter(|listing| {
                !listing.altered && !listing.follows_links && listing.folder.is_known()
            })
            .ok_or_else(|| unknown_path(&path.base_name()))?;
        let names = self.listed_paths(listing)?;
        if names.len() > limits::WORDS {
            return Err(limits::Exhausted.into());
        }
        let names = names.into_iter().chain(["file".into()]);
        Ok(names.map(|name| path.fill(|_| name.clone())).collect())
    }

    /// Where a folder really is. For a partly unknown one, where its known part is.
    pub fn real_folders(&self, folder: &Value) -> Traced<Vec<PathBuf>> {
        let known = folder.lossy_path().ancestors().find(|above| Value::from(*above).is_known());
        let ends = self.view.resolve(known.unwrap_or(Path::new("/")), Last::Follow)?;
        Ok(ends.iter().map(|end| end.path().to_owned()).collect())
    }
}
