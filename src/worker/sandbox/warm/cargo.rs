//! Which of cargo's output is the same in every task.
//!
//! cargo judges a workspace's own crates by the times of their files, so it would take another
//! task's build of one as fresh. A package from a registry or from git never changes, and the names
//! of its output hold a hash of its version, features and compiler. So only those are shared, and
//! a task with another lock file just finds fewer that it can use.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::time::Duration;

use path_clean::PathClean;
use walkdir::WalkDir;

use crate::common::{Confined, store};
use crate::worker::task::Task;

/// Or each task would hand on every version that any before it had used.
const OLDEST: Duration = Duration::from_secs(30 * 24 * 60 * 60);

#[derive(Default)]
pub struct Output {
    /// Relative to the task's folder.
    pub files: Vec<PathBuf>,
    /// cargo's own, so that no build changes the files while they are copied.
    locks: Vec<File>,
}

impl Output {
    pub fn find(task: &Task, targets: &[PathBuf], cargo_home: &Path) -> Self {
        let (mut output, files) = (Self::default(), task.files());
        let inside = |folder: &PathBuf| -> Vec<PathBuf> {
            files.list(folder).iter().map(|name| folder.join(name)).collect()
        };
        for target in targets {
            // `debug`, or `<triple>/debug`.
            let mut folders = inside(target);
            folders.extend(Vec::from_iter(folders.iter().flat_map(inside)));
            let before = output.files.len();
            for folder in &folders {
                let Ok(Some(lock)) = files.open(folder.join(".cargo-lock")) else { continue };
                if lock.try_lock_shared().is_err() {
                    return Self::default();
                }
                output.locks.push(lock);
                let profile = Profile { root: &task.folder, files: &files, folder, cargo_home };
                output.files.extend(profile.shared_files());
            }
            // cargo writes it only in a folder that it has made itself.
            let tag = target.join("CACHEDIR.TAG");
            if output.files.len() > before && matches!(files.open(&tag), Ok(Some(_))) {
                output.files.push(tag);
            }
        }
        output
    }
}

/// One run of rustc or of a build script.
struct Unit {
    /// `<package>-<hash>`
    name: String,
    files: Vec<PathBuf>,
}

/// A folder such as `target/debug`.
struct Profile<'a> {
    root: &'a Path,
    files: &'a Confined,
    folder: &'a Path,
    cargo_home: &'a Path,
}

impl Profile<'_> {
    /// A package goes whole or not at all, since a build script's output does not say whose it is.
    fn shared_files(&self) -> Vec<PathBuf> {
        let mut compiled: BTreeMap<String, Vec<PathBuf>> = BTreeMap::new();
        for name in self.files.list(self.folder.join("deps")) {
            let stem = name.split('.').next().unwrap_or_default();
            if let Some((_, hash)) = stem.rsplit_once('-') {
                compiled.entry(hash.into()).or_default().push(self.folder.join("deps").join(&name));
            }
        }
        let mut packages: BTreeMap<String, Vec<Unit>> = BTreeMap::new();
        for name in self.files.list(self.folder.join(".fingerprint")) {
            let Some((package, hash)) = name.rsplit_once('-') else { continue };
            let mut files = compiled.remove(hash).unwrap_or_default();
            files.extend(self.below(".fingerprint", &name).chain(self.below("build", &name)));
            // The others did not finish, or are documentation.
            let script_output = self.folder.join("build").join(&name).join("output");
            if files.iter().any(|file| is_source_list(file) || *file == script_output) {
                packages.entry(package.into()).or_default().push(Unit { name, files });
            }
        }
        let shared = packages.into_values().filter(|units| self.is_shared(units)).flatten();
        shared.filter(|unit| self.is_recent(unit)).flat_map(|unit| unit.files).collect()
    }

    /// All but folders, so links too.
    fn below(&self, kind: &str, unit: &str) -> impl Iterator<Item = PathBuf> {
        let kind = self.root.join(self.folder).join(kind);
        let walk = store::is_real_folder(&kind).then(|| WalkDir::new(kind.join(unit)));
        let entries = walk.into_iter().flat_map(|walk| walk.follow_root_links(false)).flatten();
        let files = entries.filter(|entry| !entry.file_type().is_dir());
        files.filter_map(|entry| Some(entry.path().strip_prefix(self.root).ok()?.to_owned()))
    }

    /// False for a time in the future, which would make the unit look fresh whatever changes.
    fn is_recent(&self, unit: &Unit) -> bool {
        let stamp = self.folder.join(".fingerprint").join(&unit.name).join("invoked.timestamp");
        let began = [stamp, self.folder.join("build").join(&unit.name).join("invoked.timestamp")];
        let age = |file: &PathBuf| {
            self.root.join(file).symlink_metadata().ok()?.modified().ok()?.elapsed().ok()
        };
        began.iter().find_map(age).is_some_and(|age| age < OLDEST)
            && unit.files.iter().all(|file| age(file).is_some())
    }

    fn is_shared(&self, units: &[Unit]) -> bool {
        let is_unit_shared = |unit: &Unit| {
            let script = self.folder.join("build").join(&unit.name);
            let is_file_shared = |file: &PathBuf| match self.files.open(file) {
                Ok(Some(opened)) if file.starts_with(script.join("out")) => {
                    !self.is_text_that_names_a_task(opened)
                }
                Ok(Some(_)) if *file == script.join("output") => self.is_output_shared(&script),
                Ok(Some(_)) if is_source_list(file) => self.are_sources_shared(file, units),
                opened => matches!(opened, Ok(Some(_))),
            };
            unit.files.iter().all(is_file_shared)
        };
        let is_compiled = |unit: &Unit| {
            let generated = self.folder.join("build").join(&unit.name).join("out");
            unit.files.iter().any(|file| is_source_list(file) && !file.starts_with(&generated))
        };
        units.iter().any(is_compiled) && units.iter().all(is_unit_shared)
    }

    /// rustc lists each file that it read on a line of its own, and then each variable.
    fn are_sources_shared(&self, list: &Path, units: &[Unit]) -> bool {
        let Some(list) = self.text(list) else { return false };
        let sources = list.lines().filter(|line| !line.starts_with('#'));
        let sources = sources.filter_map(|line| line.strip_suffix(':'));
        let (downloaded, others): (Vec<PathBuf>, Vec<PathBuf>) = sources
            .map(|path| Path::new(&path.replace("\\ ", " ")).clean())
            .partition(|path| path.starts_with(self.cargo_home));
        // Not by the task's own path: the unit may have come from an earlier task.
        let is_generated = |path: &PathBuf| {
            let is_in = |unit: &Unit, above: &Path| {
                above.ends_with(Path::new("build").join(&unit.name).join("out"))
            };
            path.ancestors().any(|above| units.iter().any(|unit| is_in(unit, above)))
        };
        // A crate that asks for OUT_DIR and includes nothing from it keeps the path for later.
        let is_kept = |variable: &str| others.is_empty() || !variable.starts_with("OUT_DIR=");
        let mut variables = list.lines().filter_map(|line| line.strip_prefix("# env-dep:"));
        !downloaded.is_empty()
            && others.iter().all(is_generated)
            && !variables.any(|variable| self.names_a_task(variable) && is_kept(variable))
    }

    /// cargo corrects a build script's own folder in what the script told it, and no other path.
    fn is_output_shared(&self, script: &Path) -> bool {
        let [told, own] = ["output", "root-output"].map(|name| self.text(&script.join(name)));
        told.zip(own).is_some_and(|(told, own)| {
            let mut told = told.lines().filter(|line| line.starts_with("cargo:"));
            !told.any(|line| self.names_a_task(&line.replace(&own, "")))
        })
    }

    /// In object code, such a path is only for a debugger.
    fn is_text_that_names_a_task(&self, file: File) -> bool {
        let mut file = BufReader::new(file);
        let is_binary = file.fill_buf().is_ok_and(|start| start.contains(&0));
        let names = |line: Vec<u8>| self.names_a_task(&String::from_utf8_lossy(&line));
        !is_binary && file.split(b'\n').any(|line| line.map_or(true, names))
    }

    fn names_a_task(&self, text: &str) -> bool {
        text.contains(&*self.root.parent().unwrap_or(self.root).to_string_lossy())
    }

    fn text(&self, file: &Path) -> Option<String> {
        Some(String::from_utf8_lossy(&self.files.read(file).ok()??).into_owned())
    }
}

fn is_source_list(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension == "d")
}
