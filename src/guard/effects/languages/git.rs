//! The parts of git that a table cannot describe.

use crate::common::process::Process;
use crate::guard::effects::value::{Any, Value};
use crate::guard::effects::{Access, Arguments, Launch, Traced, Tracer};
use crate::guard::limits;
use crate::guard::paths::folded;
use crate::guard::place::SCRATCH;
use crate::guard::policy::{Action, Role};

#[derive(Default)]
struct Clean {
    dry_run: bool,
    with_ignored: bool,
    only_ignored: bool,
    excludes: Vec<Value>,
}

impl Clean {
    fn read(args: &[Value]) -> Self {
        let (mut clean, mut rest) = (Self::default(), args.iter().take_while(|word| *word != "--"));
        while let Some(word) = rest.next() {
            let (name, attached) = word.name_and_value();
            let abbreviates = |flag: &str| name.lossy().len() > 2 && flag.starts_with(name.lossy());
            if word.trim_start(&['-']).starts_with(Any) || abbreviates("--no-dry-run") {
                clean.dry_run = false;
                clean.only_ignored |= word.contains(Any);
            } else if abbreviates("--dry-run") {
                clean.dry_run = true;
            } else if abbreviates("--exclude") {
                clean.excludes.extend(attached.or_else(|| rest.next().cloned()));
            } else if word.starts_with('-') && !word.is_listed("--*") {
                let (letters, exclude) = word.split_once("e").unzip();
                let letters = letters.as_ref().unwrap_or(word);
                clean.dry_run |= letters.contains('n');
                clean.with_ignored |= letters.contains('x');
                clean.only_ignored |= letters.contains('X') || letters.contains(Any);
                clean.excludes.extend(exclude.and_then(|text| {
                    if text.is_empty() { rest.next().cloned() } else { Some(text) }
                }));
            }
        }
        clean
    }

    fn excludes_scratch(&self) -> bool {
        self.excludes.iter().filter_map(Value::known).any(|exclude| {
            exclude.strip_prefix('/').unwrap_or(exclude).trim_end_matches('/') == SCRATCH
        })
    }

    fn deletes_scratch(&self, folder: &Value) -> bool {
        let unignores = self
            .excludes
            .iter()
            .any(|exclude| exclude.starts_with('!') || exclude.starts_with(Any));
        let spared = self.excludes_scratch() && !folded(folder.lossy_path()).contains(SCRATCH);
        !self.dry_run && (self.only_ignored || unignores || (self.with_ignored && !spared))
    }
}

pub fn cleans_ignored_files(args: &[Value], folder: &Value) -> bool {
    Clean::read(args).deletes_scratch(folder)
}

impl Tracer<'_> {
    /// git treats a folder with `HEAD` and objects as a repository, and obeys its config.
    pub fn check_repository(&mut self, folder: &Value) -> Traced<()> {
        self.touch_folder(Access::List, folder)?;
        let mut looks_bare = false;
        for start in self.real_folders(folder)? {
            if !folder.is_known() {
                let below = self.view.below(&start, |entry| entry.name() != ".git")?;
                looks_bare |= below.iter().any(|entry| entry.name().eq_ignore_ascii_case("HEAD"));
            }
            for above in start
                .ancestors()
                .take_while(|above| !above.ends_with(".git") && !above.join(".git").exists())
            {
                let holds = |name: &str| self.view.may_exist(&above.join(name));
                looks_bare |= holds("HEAD")? && (holds("objects")? || holds("commondir")?);
            }
        }
        if looks_bare {
            let why = "the folder looks like a bare repository, whose config could run code";
            self.does_because(Action::Build, why, Some("Run git from the task's root."));
        }
        Ok(())
    }

    pub fn git_clean(&mut self, launch: Launch) -> Traced<()> {
        let args: Vec<Value> =
            launch.args().iter().skip_while(|word| *word != "clean").cloned().collect();
        let clean = Clean::read(&args);
        if clean.deletes_scratch(launch.folder) {
            self.does(Action::LoseScratch);
        }
        if clean.dry_run {
            return Ok(());
        }
        if !clean.excludes_scratch() && !self.scratch_stays_ignored()? {
            self.does_with_advice(Action::LoseScratch, "git may not ignore it. Add `-e _scratch`.");
        }
        self.commit_in(launch.folder)
    }

    pub fn git_stash(&mut self, arguments: &Arguments) -> Traced<()> {
        if arguments.has("-u") && !self.scratch_stays_ignored()? {
            self.does_with_advice(Action::LoseScratch, "git may not ignore it. Leave out `-u`.");
        }
        Ok(())
    }

    /// A `.gitignore` outranks the clone's `info/exclude`, and can un-ignore the folder.
    fn scratch_stays_ignored(&self) -> Traced<bool> {
        self.view.budget.spend(limits::STEPS_PER_GIT_RUN)?;
        let check = ["check-ignore", "--quiet", "--no-index", SCRATCH];
        let is_ignored =
            || matches!(Process::git(&self.place.task).args(check).answer(), Ok(Some(_)));
        let edits_rules =
            self.changes.iter().any(|(path, _)| folded(path).ends_with("/.gitignore"));
        Ok(!self.place.task.join(SCRATCH).exists() || (!edits_rules && is_ignored()))
    }

    /// `git checkout` may restore files, but not move to another branch.
    pub fn git_checkout(&mut self, arguments: &Arguments, launch: Launch) -> Traced<()> {
        let operands = arguments.operands.as_slice();
        if let (None, [_]) = (arguments.dashes, operands) {
            self.view.budget.spend(limits::STEPS_PER_GIT_RUN)?;
        }
        let paths = match (arguments.dashes, operands) {
            (Some(dashes), _) => operands.get(dashes..).unwrap_or_default(),
            (None, [only])
                if !arguments.has("--ours --theirs") && may_be_revision(only, launch.folder) =>
            {
                &[]
            }
            (None, _) => operands,
        };
        if paths.is_empty() {
            let advice = "Stay on the task's branch. Read another with `git show REV:PATH`, or restore files with `git checkout REV -- PATH`.";
            self.does_with_advice(Action::SharedGit, advice);
        }
        self.apply_role(Role::Tracked, paths, launch).map(drop)
    }
}

fn may_be_revision(value: &Value, folder: &Value) -> bool {
    let Some(word) = value.known() else { return true };
    let prints = |args: &[&str]| {
        let Some(folder) = folder.known() else { return false };
        let answer = Process::git(folder).args(args).answer();
        answer.map_or(true, |said| said.is_some_and(|text| !text.is_empty()))
    };
    // A branch of that name could be fetched after the verdict.
    let looks_like_path = value.base_name().contains(['.', '*'])
        || word.ends_with('/')
        || folder.lossy_path().join(word).exists();
    word != "."
        && (!looks_like_path
            || word == "-"
            || word.contains(['@', '~', '^', ':'])
            || word.contains("...")
            || prints(&["rev-parse", "--verify", "--quiet", "--end-of-options", word])
            || prints(&["for-each-ref", "--count=1", &format!("refs/remotes/**/{word}")]))
}
