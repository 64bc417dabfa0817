//! From an argument and its role to the paths that it touches.

use std::path::{Path, PathBuf};

use super::launch::Launch;
use super::state::State;
use super::value::{self, ANY, FOLDER, NUMBER, OWN_PATH, Values};
use super::{Access, Effect, Refusal, Traced, Tracer, refusal};
use crate::guard::limits;
use crate::guard::paths::{self, Change, Last, pattern};
use crate::guard::policy::syntax::{Role, is_listed};
use crate::guard::shell::Dialect;

fn unknown_path(path: &str) -> Refusal {
    refusal(
        format!("the path `{}` is not known beforehand", value::shown(path)),
        "Write the path out.",
    )
}

fn climbs(path: &str) -> bool {
    path.split('/').any(|segment| segment == "..")
}

/// Such as a test's name, `/health works`, or a setting, `/p:A=b`.
fn is_no_path(word: &str) -> bool {
    let top = word
        .strip_prefix('/')
        .and_then(|rest| rest.split('/').next())
        .filter(|top| !value::has_hole(top));
    word == "/dev/null"
        || top.is_some_and(|top| Path::new("/").join(top).symlink_metadata().is_err())
}

impl Tracer<'_> {
    /// Returns what a wrapped command prints.
    pub fn apply_role(
        &mut self,
        role: Role,
        words: &[String],
        launch: Launch,
    ) -> Traced<Option<Values>> {
        let inner = Launch { words, ..launch };
        Ok(match role {
            _ if words.is_empty() => None,
            Role::Command => Some(self.launch(inner)),
            Role::Run => Some(self.launch_as(inner, Self::task_or_tool)),
            Role::Tool => Some(self.launch_as(inner, Self::tool_of_project)),
            Role::Module => Some(self.launch_as(inner, Self::module)),
            _ => words
                .iter()
                .try_for_each(|word| self.apply_to_word(role, word, launch))
                .map(|()| None)?,
        })
    }

    fn apply_to_word(&mut self, role: Role, word: &str, launch: Launch) -> Traced<()> {
        let folder = launch.folder;
        match role {
            Role::Text | Role::Folder | Role::Command | Role::Run | Role::Tool | Role::Module => {
                Ok(())
            }
            Role::Subject if is_no_path(word) => Ok(()),
            Role::Arg => self.mention(folder, word),
            Role::Filter => self.jq_filter(word),
            Role::List => self.touch(Access::Name, folder, word),
            Role::Read => self.touch(Access::Read, folder, word),
            Role::Follow => self.touch(Access::Follow, folder, word),
            Role::Write => self.touch(Access::Write, folder, word),
            Role::Project | Role::Subject => self.touch(Access::Subject, folder, word),
            Role::Remove => self.remove(folder, word),
            Role::Edit => self.edit(folder, word),
            Role::Rewrite => [Access::Write, Access::Remove]
                .into_iter()
                .try_for_each(|access| self.touch(access, folder, word)),
            Role::Mkdir => {
                // `mkdir -p a/../b` makes `a` on the way.
                for (at, _) in word.match_indices("/..") {
                    let passed = word.get(..at).unwrap_or_default();
                    if !Path::new(folder).join(passed).is_dir() {
                        self.touch(Access::Write, folder, passed)?;
                    }
                }
                self.changes.push((
                    value::join_path(folder, word).replace(NUMBER, "0").into(),
                    Change::Folder,
                ));
                self.touch(Access::Write, folder, word)
            }
            Role::Tracked | Role::Stage => self.pathspec(role == Role::Stage, folder, word),
            Role::Script => self.run_script(word, launch),
            Role::Task => match word.split_once('=') {
                Some(("DESTDIR" | "PREFIX" | "prefix", path)) => {
                    self.touch(Access::Subject, folder, path)
                }
                _ => self.run_task(word),
            },
            Role::Variable => {
                self.check_not_secret(word);
                Ok(())
            }
            Role::Shell => self.shell(word, Dialect::Posix, State::starting_in(folder)).map(drop),
            Role::Code => {
                self.inline_code(launch);
                Ok(())
            }
            Role::OneOf(choices)
                if value::is_known_but_numbers(word) && is_listed(choices, word) =>
            {
                Ok(())
            }
            Role::OneOf(choices) if word.chars().eq([value::JOB]) && choices.contains("$!") => {
                Ok(())
            }
            Role::OneOf(choices) => Err(refusal(
                format!(
                    "`{}` is not a value that the guard knows to be safe here",
                    value::shown(word)
                ),
                format!("Use one of: {}.", choices.replace('|', ", ")),
            )),
            Role::Matching(regex) => match regex::Regex::new(&format!("^(?:{regex})$")) {
                Ok(compiled) if !value::has_hole(word) && compiled.is_match(word) => Ok(()),
                Ok(_) => Err(refusal(
                    format!("`{}` does not match /{regex}/", value::shown(word)),
                    "Use a value that does.",
                )),
                Err(error) => Err(refusal(
                    format!("the rule's regex is broken: {error}"),
                    "The owner must mend the policy.",
                )),
            },
        }
    }

    /// The value in `--flag=value`, where the rule does not know the flag of a program that runs project code.
    pub fn attached_value(&mut self, value: &str, launch: Launch) -> Traced<()> {
        let is_installed =
            is_listed("/usr /usr/* /opt/* /etc/* /nix/* /Library/* /Applications/*", value)
                && !climbs(value);
        if is_installed || value::has_hole(value) {
            Ok(())
        } else {
            self.apply_to_word(Role::Subject, value, launch)
        }
    }

    /// An argument of project code, which may be a path or anything else.
    pub fn mention(&mut self, folder: &str, word: &str) -> Traced<()> {
        let path =
            word.split_once('=').filter(|_| word.starts_with('-')).map_or(word, |(_, value)| value);
        let could_be_path = !value::has_hole(path) && path.len() < 256 && !path.contains('\n');
        let is_there =
            could_be_path && (path.starts_with("~/") || Path::new(folder).join(path).exists());
        if is_there { self.touch(Access::List, folder, path) } else { Ok(()) }
    }

    fn pathspec(&mut self, reaches_ignored: bool, folder: &str, spec: &str) -> Traced<()> {
        if spec.starts_with(":!") || spec.starts_with(":^") || spec.starts_with(":(exclude)") {
            return if reaches_ignored { Err(unknown_path(spec)) } else { Ok(()) };
        }
        let is_pattern =
            spec.starts_with(':') || pattern::has_wildcard(spec) || spec.contains('\\');
        match (reaches_ignored, is_pattern || value::has_hole(spec)) {
            (true, true) => {
                Err(refusal("a forced pattern can reach `_scratch/`", "Name the files one by one."))
            }
            (true, false) => self.touch(Access::Stage, folder, spec),
            (false, true) if value::has_hole(spec) || value::has_hole(folder) => Ok(()),
            (false, true) => {
                let magic = spec
                    .strip_prefix(":(")
                    .and_then(|rest| rest.split_once(')'))
                    .map(|(_, glob)| glob);
                let glob = magic.unwrap_or(
                    spec.strip_prefix(':').map_or(spec, |rest| rest.trim_start_matches(['/', ':'])),
                );
                let top = glob.split('/').next().unwrap_or_default();
                for name in self
                    .view
                    .glob(Path::new(folder), top, false)?
                    .iter()
                    .map(String::as_str)
                    .chain([glob])
                {
                    if name != ".." && name != ".git" {
                        self.emit(Effect::Path(
                            Access::Replace,
                            Path::new(folder).join(name).join("file"),
                        ));
                    }
                }
                Ok(())
            }
            (false, false) => {
                // git replaces a link and never writes through one.
                self.emit(Effect::Path(Access::Replace, Path::new(folder).join(spec).join("file")));
                Ok(())
            }
        }
    }

    pub fn edit(&mut self, folder: &str, path: &str) -> Traced<()> {
        self.touch(Access::Write, folder, path)?;
        self.touch(Access::Replace, folder, path)
    }

    pub fn remove(&mut self, folder: &str, path: &str) -> Traced<()> {
        let swept = self.matched.contains_key(path) || value::has_hole(path);
        self.touch(if swept { Access::Sweep } else { Access::Remove }, folder, path)
    }

    pub fn touch(&mut self, access: Access, folder: &str, path: &str) -> Traced<()> {
        self.view.budget.spend_on_text(path.len())?;
        let only_reads =
            matches!(access, Access::List | Access::Name | Access::Read | Access::Follow);
        let is_input = matches!(path, "/dev/stdin" | "/dev/fd/0");
        if paths::is_stream(Path::new(path))
            && (only_reads || (access == Access::Write && !is_input))
        {
            return Ok(());
        }
        // Some programs expand a quoted `~` themselves.
        if let Some(below) = path.strip_prefix("~/") {
            self.touch(access, "/", &format!("{}/{below}", self.place.dirs.home.display()))?;
        }
        let full = value::join_path(folder, path);
        if !value::has_hole(&full) {
            self.touch_exactly(access, full.into());
            return Ok(());
        }
        let (known, unknown) = full.split_at(full.find(value::is_hole).unwrap_or_default());
        let (above, started) = known.rsplit_once('/').unwrap_or_default();
        if full.contains([ANY, OWN_PATH]) || climbs(unknown) {
            return Err(unknown_path(path));
        }
        if !only_reads && !matches!(access, Access::Project | Access::Subject) {
            return self.possible_paths(&full)?.into_iter().try_for_each(|path| {
                self.touch_exactly(access, path.into());
                Ok(())
            });
        }
        if full.starts_with(FOLDER) {
            return if only_reads { Ok(()) } else { Err(unknown_path(path)) };
        }
        if started.is_empty() && unknown.starts_with(NUMBER) && above == "/proc" {
            return Err(paths::PathError::PerProcess.into());
        }
        let follows = access == Access::Read
            && unknown
                .chars()
                .any(|hole| self.listing(hole).is_some_and(|listing| listing.follows_links));
        self.touch_exactly(
            if follows { Access::Follow } else { access },
            format!("{above}/").into(),
        );
        Ok(())
    }

    fn touch_exactly(&mut self, access: Access, path: PathBuf) {
        match access {
            Access::Write | Access::Replace => self.changes.push((path.clone(), Change::Created)),
            Access::Remove | Access::Sweep => self.changes.push((path.clone(), Change::Removed)),
            _ => {}
        }
        self.emit(Effect::Path(access, path));
    }

    /// The paths that one with holes may be: those that are there now, and one that is not.
    pub fn possible_paths(&mut self, path: &str) -> Traced<Vec<String>> {
        if !value::has_hole(path) {
            return Ok(vec![path.to_owned()]);
        }
        if value::is_known_but_numbers(path) {
            let mut glob = String::new();
            pattern::push_escaped(&mut glob, path);
            let mut found =
                self.view.glob(Path::new("/"), &glob.replace(NUMBER, "[-0-9]*"), false)?;
            found.push(path.replace(NUMBER, "0"));
            return Ok(found);
        }
        let holes: Vec<char> = path.chars().filter(|c| value::is_hole(*c)).collect();
        let listing = holes
            .first()
            .and_then(|hole| self.listing(*hole))
            .filter(|listing| holes.len() == 1 && !listing.altered && !listing.follows_links);
        let listing = listing
            .filter(|listing| !value::has_hole(&listing.folder))
            .ok_or_else(|| unknown_path(value::base_name(path)))?;
        let names = self.listed_paths(listing)?;
        if names.len() > limits::WORDS {
            return Err(limits::Exhausted.into());
        }
        Ok(names
            .iter()
            .map(String::as_str)
            .chain(["file"])
            .map(|name| path.replace(value::is_hole, name))
            .collect())
    }

    /// Where a folder really is. For one with holes, where its known part is.
    pub fn real_folders(&self, folder: &str) -> Traced<Vec<PathBuf>> {
        let known =
            Path::new(folder).ancestors().find(|above| !value::has_hole(&above.to_string_lossy()));
        let ends = self.view.resolve(known.unwrap_or(Path::new("/")), Last::Follow)?;
        Ok(ends.iter().map(|end| end.path().to_owned()).collect())
    }
}
