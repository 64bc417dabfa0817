//! The repository's commit hooks. In a run they are called from the private git folder, inside the
//! sandbox, and agw keeps track of the commits that were made without one.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::common::process::is_program;
use crate::common::{Confined, Process, store, text};
use crate::worker::git::CommitId;
use crate::worker::git::config::Entry;
use crate::worker::task::Task;

/// Those that check or change a commit. One that follows it, such as `post-commit`, never runs.
const NAMES: [&str; 3] = ["pre-commit", "prepare-commit-msg", "commit-msg"];

/// In the private git folder. For each hook that passed: its name, the tree and the author's date.
const PASSED: &str = "hooks-passed";
const VERSION: u32 = 1;

/// The owner's own git may use this folder too while a run is going, and has no sandbox.
const WRAPPER: &str = r#"[ -n "$AGW_SANDBOX" ] || exit 0
PATH=$PWD/node_modules/.bin:$PWD/.venv/bin:$PATH
unset HUSKY LEFTHOOK
run "$@"
status=$?
case $status in
    0) echo "$name $(git write-tree) $GIT_AUTHOR_DATE" >>"$passed" ;;
    126 | 127) echo "agw: the $name hook cannot run here, so it is left out. The owner is told." >&2 ;;
    *) echo "agw: the $name hook failed. Fix what it found. Only if it cannot run here at all, commit with --no-verify; the owner is told." >&2
       exit $status ;;
esac
"#;

/// As `post-rewrite`. A rebase runs no hook, and what passed before it still counts.
const FOLLOW_REBASE: &str = r#"[ -n "$AGW_SANDBOX" ] && [ "$1" = rebase ] && [ -f "$passed" ] || exit 0
while read -r old new _; do
    carried=$(sed -n "s/ $(git rev-parse "$old^{tree}") / $(git rev-parse "$new^{tree}") /p" "$passed")
    echo "$carried" >>"$passed"
done
"#;

const RUN_PROGRAM: &str = r#"run() { "$hook" "$@"; }"#;
/// Older hooks begin by loading a file that husky's installer writes.
const RUN_HUSKY: &str =
    r#"run() { sh -ec "$(sed '/_\/husky\.sh/d; s/\r$//' "$hook")" "$hook" "$@"; }"#;
/// pre-commit may be installed only in the clone's environment. It exits with 3 if it breaks, as
/// when it cannot fetch a hook.
const RUN_PRE_COMMIT: &str = r#"run() {
    command -v pre-commit >/dev/null || [ -x "$(sed -n 's/^INSTALL_PYTHON=//p' "$hook")" ] || return 127
    "$hook" "$@"
    set -- $?
    [ "$1" != 3 ] || return 127
    return "$1"
}"#;

/// lefthook's hooks succeed if they cannot find it.
const RUN_LEFTHOOK: &str = r#"run() {
    said=$("$hook" "$@" 2>&1)
    set -- $?
    printf '%s\n' "$said" >&2
    case $said in *"t find lefthook"*) return 127 ;; esac
    return "$1"
}"#;

struct Hook {
    name: &'static str,
    file: PathBuf,
    /// The shell function that calls it.
    run: &'static str,
}

pub struct CommitHooks<'a> {
    task: &'a Task,
    hooks: Vec<Hook>,
}

/// The hooks that did not run, by [`Commit::key`].
#[derive(Default, Serialize, Deserialize)]
struct NotRun {
    commits: BTreeMap<String, BTreeSet<String>>,
}

struct Commit {
    id: CommitId,
    /// The tree and the author's time, as in [`PASSED`].
    mark: String,
    /// The author's time and the subject, which outlast a rebase and a signature.
    key: String,
}

impl<'a> CommitHooks<'a> {
    /// Another person's task has none.
    pub fn of(task: &'a Task) -> Result<Self> {
        let is_set = task.git_config()?.iter().any(|entry| entry.key == "core.hookspath");
        let mut folder = task.clone_git_dir.join("hooks");
        if is_set && task.is_own {
            // `Process::git` sets this key itself, and that value comes last.
            let values = task
                .git()?
                .args(["config", "--type=path", "--get-all", "core.hooksPath"])
                .text()?;
            folder = values.lines().nth_back(1).unwrap_or_default().into();
        }

        let husky = folder.ancestors().find(|it| it.ends_with(".husky"));
        let find = |name: &'static str| {
            let (file, in_clone) =
                (task.folder.join(&folder).join(name), task.clone.join(&folder).join(name));
            if husky.is_none() && (is_program(&file) || is_program(&in_clone)) {
                let file = tasks_copy(task, &file).unwrap_or(file);
                let script = std::fs::read_to_string(&file).unwrap_or_default();
                let managers =
                    [("INSTALL_PYTHON=", RUN_PRE_COMMIT), ("call_lefthook", RUN_LEFTHOOK)];
                let run = managers
                    .iter()
                    .find(|(sign, _)| script.contains(sign))
                    .map_or(RUN_PROGRAM, |it| it.1);
                return Some(Hook { name, file, run });
            }
            // Installing the dependencies would switch husky on.
            let file =
                task.folder.join(husky.or((!is_set).then_some(Path::new(".husky")))?).join(name);
            file.is_file().then_some(Hook { name, file, run: RUN_HUSKY })
        };
        Ok(Self {
            task,
            hooks: NAMES.into_iter().filter(|_| task.is_own).filter_map(find).collect(),
        })
    }

    /// What must be readable, outside the task's folder, for them to run.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        let outside = self.hooks.iter().filter(|hook| !hook.file.starts_with(&self.task.folder));
        outside.flat_map(|hook| hook.file.ancestors().take(2))
    }

    /// Returns the git config that switches them on.
    pub(super) fn install(&self, private: &Path) -> Result<String> {
        let quote =
            |path: &Path| anyhow::Ok(shlex::try_quote(&path.to_string_lossy())?.into_owned());
        let (folder, passed) = (private.join("hooks"), quote(&private.join(PASSED))?);
        let write = |name: &str, script: &str| {
            Confined::new(&folder)
                .write(name, format!("#!/bin/sh\npassed={passed}\n{script}").as_bytes())?;
            anyhow::Ok(std::fs::set_permissions(
                folder.join(name),
                PermissionsExt::from_mode(0o755),
            )?)
        };
        for Hook { name, file, run } in &self.hooks {
            write(name, &format!("name={name} hook={}\n{run}\n{WRAPPER}", quote(file)?))?;
        }
        if !self.hooks.is_empty() {
            write("post-rewrite", FOLLOW_REBASE)?;
        }
        let (key, value) = ("core.hooksPath".to_owned(), folder.display().to_string());
        Ok(Entry { is_system: false, file: None, key, value }.spelled())
    }

    pub(super) fn passed(private: &Path) -> String {
        let read = Confined::new(private).read(PASSED).ok().flatten().unwrap_or_default();
        String::from_utf8_lossy(&read).into_owned()
    }

    /// Notes which of the commits from `old` to `new` lack a hook. `passed` is empty for agw's own.
    pub fn record(&self, old: &CommitId, new: &CommitId, passed: &str) -> Result<()> {
        if self.hooks.is_empty() {
            return Ok(());
        }
        let (task, repo) = (self.task, self.task.repo()?);
        let log = |tip: &CommitId| repo.git().args(["log", "--no-show-signature", tip]);
        let not = |commit: &CommitId| format!("^{commit}");
        let added = commits(log(new).args([old, &task.base, &task.head].map(not)))?;
        let earlier = commits(log(old).arg(not(&task.base)))?;

        let mut not_run: NotRun = store::read_json_or_default(&file(task), VERSION)?;
        for commit in &added {
            let lacking = not_run.commits.entry(commit.key.clone()).or_default();
            for Hook { name, .. } in &self.hooks {
                let mark = format!("{name} {} ", commit.mark);
                if passed.lines().any(|line| line.starts_with(&mark)) {
                    lacking.remove(*name);
                } else if !earlier.iter().any(|it| it.key == commit.key) {
                    lacking.insert((*name).to_owned());
                }
            }
        }
        not_run.commits.retain(|_, lacking| !lacking.is_empty());
        store::write_json(&file(task), VERSION, &not_run)
    }

    /// One sentence for each hook that did not run on some of the commits that `log` lists.
    pub fn remarks(task: &Task, log: Process) -> Result<Vec<String>> {
        let not_run: NotRun = store::read_json_or_default(&file(task), VERSION)?;
        let listed = if not_run.commits.is_empty() { Vec::new() } else { commits(log)? };
        let remark = |name: &str| {
            let lacks = |commit: &&Commit| {
                not_run.commits.get(&commit.key).is_some_and(|it| it.contains(name))
            };
            let ids: Vec<&str> =
                listed.iter().filter(lacks).map(|commit| commit.id.short()).collect();
            (!ids.is_empty())
                .then(|| format!("Your {name} hook did not run on {}.", text::paths(ids)))
        };
        Ok(NAMES.into_iter().filter_map(remark).collect())
    }
}

/// For a link to a script in the clone's own files, which a run does not have.
fn tasks_copy(task: &Task, hook: &Path) -> Option<PathBuf> {
    let script = store::real_path(hook);
    let name = script
        .strip_prefix(&task.clone)
        .ok()
        .filter(|_| !script.starts_with(&task.clone_git_dir))?;
    Some(task.folder.join(name)).filter(|copy| is_program(copy))
}

fn file(task: &Task) -> PathBuf {
    task.state.join("hooks-not-run.json")
}

/// Without merges, for which git itself runs other hooks.
fn commits(log: Process) -> Result<Vec<Commit>> {
    let listed = log.args(["--no-merges", "--format=%H %T %at %s", "--"]).text()?;
    let parse = |line: &str| {
        let [id, tree, key] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else { return None };
        let mark = format!("{tree} @{}", key.split(' ').next()?);
        Some(Commit { id: CommitId::new(id), mark, key: key.into() })
    };
    Ok(listed.lines().filter_map(parse).collect())
}
