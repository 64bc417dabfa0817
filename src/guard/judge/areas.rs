//! The one path rule: where a policy lets a call read, write and run code.

use std::cell::OnceCell;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};
use path_clean::PathClean;

use super::credentials::{Credentials, Relation, below};
use super::home::{Home, Privacy};
use crate::guard::effects::{Access, Traced, refusal, value};
use crate::guard::paths::{EntryKind, Last, Resolved, View, folded, unless_looping};
use crate::guard::place::{Place, SCRATCH, with_tilde};
use crate::guard::policy::builtin::{KEPT_FOLDERS, KEPT_NOTES};
use crate::guard::policy::{Base, Policy, is_listed};

/// One glob of a policy. It covers what it matches, and everything below that.
struct Area<'a> {
    /// The part before the first wildcard.
    root: PathBuf,
    rest: &'a str,
    real_root: OnceCell<PathBuf>,
    matcher: OnceCell<Result<GlobMatcher, globset::Error>>,
}

fn has_wildcard(text: &str) -> bool {
    text.contains(['*', '?', '[', '{'])
}

fn is_within(path: &str, folder: &str) -> bool {
    below(path, folder).is_some()
}

impl<'a> Area<'a> {
    fn new(glob: &'a str, place: &Place) -> Self {
        let (base, glob) =
            glob.strip_prefix("~/").map_or((&place.task, glob), |below| (&place.real_home, below));
        let plain = glob
            .split_inclusive('/')
            .take_while(|segment| !has_wildcard(segment))
            .map(str::len)
            .sum();
        let (root, rest) = glob.split_at(plain);
        Self {
            root: base.join(root).clean(),
            rest,
            real_root: OnceCell::new(),
            matcher: OnceCell::new(),
        }
    }

    /// Follows links only outside the task, since a branch could have made those inside it.
    fn real_root(&self, place: &Place) -> &Path {
        self.real_root.get_or_init(|| match self.root.starts_with(&place.task) {
            true => self.root.clone(),
            false => dunce::canonicalize(&self.root).unwrap_or_else(|_| self.root.clone()),
        })
    }

    fn matches(&self, below: &Path, any_case: bool) -> Traced<bool> {
        match self.rest.strip_prefix("**/") {
            _ if matches!(self.rest, "" | "**") => return Ok(true),
            Some(name) if any_case && !has_wildcard(name) && !name.contains('/') => {
                return Ok(below.iter().any(|part| part.eq_ignore_ascii_case(name)));
            }
            _ => {}
        }
        let build = || {
            Ok(GlobBuilder::new(self.rest)
                .literal_separator(true)
                .case_insensitive(any_case)
                .build()?
                .compile_matcher())
        };
        match self.matcher.get_or_init(build) {
            Ok(matcher) => Ok(below
                .ancestors()
                .any(|above| !above.as_os_str().is_empty() && matcher.is_match(above))),
            Err(error) => Err(refusal(
                format!("a glob in the policy is broken: {error}"),
                "The user must fix the policy.",
            )),
        }
    }

    /// For secret and protected areas, which another letter case must not bypass.
    fn covers_in_any_case(&self, path: &str, place: &Place) -> Traced<bool> {
        let below = below(path, &folded(self.real_root(place)));
        below.map_or(Ok(false), |below| self.matches(Path::new(below), true))
    }
}

pub struct Areas<'a> {
    policy: &'a Policy,
    place: &'a Place,
    view: &'a View,
    write: Vec<Area<'a>>,
    protect: Vec<Area<'a>>,
    secret: Vec<Area<'a>>,
    readable: Vec<Area<'a>>,
    credentials: Credentials,
    home: Home,
}

impl<'a> Areas<'a> {
    pub fn new(policy: &'a Policy, place: &'a Place, view: &'a View) -> Self {
        let areas = |globs: &'a [String]| globs.iter().map(|glob| Area::new(glob, place)).collect();
        let settings = &policy.settings;
        let (write, protect, secret) =
            (areas(&settings.write), areas(&settings.protect), areas(&settings.secret));
        let (readable, credentials, home) =
            (areas(&settings.readable), Credentials::default(), Home::default());
        Self { policy, place, view, write, protect, secret, readable, credentials, home }
    }

    pub fn check(&self, access: Access, path: &Path) -> Traced<()> {
        if access == Access::Name && !path.is_file() {
            return self.check(Access::List, path);
        }
        let acts_on_link = matches!(
            access,
            Access::Name | Access::Replace | Access::Remove | Access::RemoveMatches | Access::Stage
        );
        for end in self.view.resolve(path, if acts_on_link { Last::Keep } else { Last::Follow })? {
            let whole_tree = matches!(access, Access::Read | Access::Follow);
            self.check_not_secret(&end, whole_tree)?;
            match access {
                Access::List | Access::Name | Access::Read => {
                    self.check_not_private(&end, whole_tree)?
                }
                Access::Subject => self.check_subject(end.path())?,
                Access::Follow => {
                    self.check_not_private(&end, whole_tree)?;
                    self.check_links_below(end.path())?;
                }
                Access::Project => self.check_project(end.path())?,
                _ => self.check_change(access, &end)?,
            }
        }
        Ok(())
    }

    fn shown(&self, path: &Path) -> String {
        value::shown(&match path.strip_prefix(&self.place.task) {
            Ok(below) if below.as_os_str().is_empty() => ".".to_owned(),
            Ok(below) => below.display().to_string(),
            Err(_) => with_tilde(path, &self.place.real_home),
        })
    }

    fn check_not_secret(&self, end: &Resolved, whole_tree: bool) -> Traced<()> {
        let secret = |path: &Path| {
            refusal(format!("`{}` is a secret", self.shown(path)), "Do the work without it.")
        };
        let above = || {
            refusal(
                format!("reading all of `{}` would include secrets", self.shown(end.path())),
                "Name a narrower folder.",
            )
        };
        for path in end.links().iter().map(PathBuf::as_path).chain([end.path()]) {
            let is_tree = whole_tree && path == end.path();
            match self.credentials.relation(path, self.place) {
                Relation::Within => return Err(secret(path)),
                Relation::Above if is_tree => return Err(above()),
                _ => {}
            }
            for area in &self.secret {
                if area.covers_in_any_case(&folded(path), self.place)? {
                    return Err(secret(path));
                } else if is_tree && self.holds_part_of(path, area)? {
                    return Err(above());
                }
            }
        }
        Ok(())
    }

    fn check_not_private(&self, end: &Resolved, whole_tree: bool) -> Traced<()> {
        let (path, place) = (end.path(), self.place);
        let is_narrow = |folder: &Path| !place.real_home.starts_with(folder);
        if path.starts_with(&place.task) && is_narrow(&place.task) {
            return Ok(());
        }
        let shown = self.shown(path);
        let why = match self.home.privacy(path, end.links(), place) {
            Privacy::Private => {
                format!("`{shown}` is among the user's settings, which may hold logins")
            }
            Privacy::Mixed if whole_tree => {
                format!(
                    "reading `{shown}` would include the user's settings, which may hold logins"
                )
            }
            _ => return Ok(()),
        };
        // The task, its clone and its other folders may themselves lie in a dot-folder.
        let holds = |folder: &PathBuf| path.starts_with(folder) && is_narrow(folder);
        if self.writable_root(path)?.is_some_and(is_narrow)
            || place.clone_folders().iter().any(holds)
        {
            return Ok(());
        }
        let programs = std::env::var_os("PATH").unwrap_or_default();
        if std::env::split_paths(&programs).any(|folder| folder.ends_with("bin") && holds(&folder))
        {
            return Ok(());
        }
        for area in &self.readable {
            if let Ok(below) = path.strip_prefix(area.real_root(place))
                && area.matches(below, false)?
            {
                return Ok(());
            }
        }
        let advice = "Do the work without it. Toolchains and package caches there can be read.";
        Err(refusal(why, advice).with_setting("readable", &shown))
    }

    fn holds_part_of(&self, folder: &Path, area: &Area) -> Traced<bool> {
        let root = area.real_root(self.place);
        let holds_root = is_within(&folded(root), &folded(folder));
        if holds_root && matches!(area.rest, "" | "**") {
            return Ok(self.view.may_exist(root)?);
        }
        if !holds_root && !is_within(&folded(folder), &folded(root)) {
            return Ok(false);
        }
        let start = if holds_root { root } else { folder };
        for entry in self.view.below(start, |entry| entry.name() != ".git")? {
            if area.covers_in_any_case(&folded(&start.join(entry.path)), self.place)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn check_links_below(&self, root: &Path) -> Traced<()> {
        let (mut seen, mut next) = (vec![root.to_owned()], 0);
        while let Some(folder) = seen.get(next).cloned() {
            next += 1;
            let entries = self.view.below(&folder, |_| true)?;
            for entry in entries {
                if !matches!(entry.kind, EntryKind::Link | EntryKind::New) {
                    continue;
                }
                let link = folder.join(&entry.path);
                for end in unless_looping(self.view.resolve(&link, Last::Follow))? {
                    let checked = self.check_not_secret(&end, true);
                    checked.and_then(|()| self.check_not_private(&end, true)).map_err(|_| {
                        refusal(
                            format!("it follows the link `{}` to a secret", self.shown(&link)),
                            "Use a form that does not follow links: `grep -r`, `cp -R`.",
                        )
                    })?;
                    self.view.budget.spend(seen.len() / 8)?;
                    if end.path().is_dir()
                        && !seen.iter().any(|known| end.path().starts_with(known))
                    {
                        seen.push(end.path().to_owned());
                    }
                }
            }
        }
        Ok(())
    }

    fn writable_root(&self, path: &Path) -> Traced<Option<&Path>> {
        if let Some(tmp) = self.place.temporary_root(path) {
            return Ok(Some(tmp));
        }
        for area in &self.write {
            let root = area.real_root(self.place);
            if let Ok(below) = path.strip_prefix(root)
                && area.matches(below, false)?
            {
                return Ok(Some(root));
            }
        }
        Ok(None)
    }

    fn check_project(&self, path: &Path) -> Traced<()> {
        if path.starts_with(&self.place.task) || self.writable_root(path)?.is_some() {
            return Ok(());
        }
        let path = self.shown(path);
        let why = format!("it acts on `{path}`, outside the task");
        Err(refusal(why, "Work in the task's own folder.").with_setting("write", &path))
    }

    fn check_subject(&self, path: &Path) -> Traced<()> {
        self.check_project(path)?;
        let root = self.writable_root(path)?.unwrap_or(&self.place.task);
        self.check_not_protected(Access::Subject, path, root)?;
        if folded(path) == folded(&self.place.task.join(SCRATCH)) {
            return Err(refusal(
                "a tool may empty the folder that it is given",
                "Name a file or a folder inside `_scratch/`.",
            ));
        }
        Ok(())
    }

    fn check_change(&self, access: Access, end: &Resolved) -> Traced<()> {
        let path = end.path();
        let Some(root) = self.writable_root(path)? else {
            let through = |link: &PathBuf| format!(" through the link `{}`", self.shown(link));
            let by_link = end.links().last().map(through).unwrap_or_default();
            let advice = match self.policy.base {
                Base::Fix => "Write inside the worktree. Temporary files go in `_scratch/`.",
                _ => {
                    "Write only in `_scratch/` and `_shared/`. Suggest a change to the code in a draft."
                }
            };
            let path = self.shown(path);
            let why = format!("it changes `{path}`{by_link}, where this policy allows no writes");
            return Err(refusal(why, advice).with_setting("write", &path));
        };
        self.check_not_protected(access, path, root)?;
        if access == Access::Write
            && path.metadata().is_ok_and(|file| file.is_file() && file.nlink() > 1)
        {
            let why = format!(
                "`{}` is a hard link, so a write would change another file too",
                self.shown(path)
            );
            return Err(refusal(why, "Remove it first, then write a new file."));
        }
        if self.loses_notes(access, path, root) {
            let why = format!("it would lose the notes and drafts in `{}`", self.shown(path));
            return Err(refusal(
                why,
                "Leave `_scratch/` and `_shared` in place, and name single files.",
            ));
        }
        Ok(())
    }

    fn check_not_protected(&self, access: Access, path: &Path, root: &Path) -> Traced<()> {
        let (name, root) = (folded(path), folded(root));
        let below = Path::new(name.get(root.len()..).unwrap_or_default().trim_start_matches('/'));
        let own =
            [&self.place.dirs.config, &self.place.dirs.state].into_iter().chain(&self.policy.file);
        let mut steers =
            own.map(|own| folded(own)).any(|own| is_within(&name, &own) && !is_within(&root, &own));
        for area in &self.protect {
            // A name that is protected at any depth is protected in every writable area.
            let anywhere = area.rest.starts_with("**/") && area.root == self.place.task;
            steers = steers
                || (anywhere && area.matches(below, true)?)
                || area.covers_in_any_case(&name, self.place)?;
            if !steers && !anywhere && matches!(access, Access::Remove | Access::RemoveMatches) {
                steers = self.holds_part_of(path, area)?;
            }
        }
        if steers {
            let why = format!(
                "`{}` configures git or the agent, or is protected by the policy",
                self.shown(path)
            );
            return Err(refusal(
                why,
                "Leave it as it is, and say in the briefing what should change there.",
            ));
        }
        Ok(())
    }

    fn loses_notes(&self, access: Access, path: &Path, root: &Path) -> bool {
        let (name, scratch) = (folded(path), folded(&self.place.task.join(SCRATCH)));
        let within = below(&name, &scratch).filter(|below| !below.is_empty());
        let is_shared =
            root.ends_with("_shared") || name == folded(&self.place.task.join("_shared"));
        let is_kept = is_within(&scratch, &name)
            || within.is_some_and(|below| is_listed(KEPT_FOLDERS, below));
        let is_root = path == root && !path.starts_with(&self.place.task) && path.is_dir();
        match access {
            Access::Stage => is_kept || within.is_some(),
            Access::Replace => (is_kept || is_root) && path.exists(),
            Access::Remove => is_kept || is_root || (is_shared && path.is_dir()),
            Access::RemoveMatches => {
                is_kept
                    || is_root
                    || is_shared
                    || within.is_some_and(|below| is_listed(KEPT_NOTES, below))
            }
            _ => false,
        }
    }
}
