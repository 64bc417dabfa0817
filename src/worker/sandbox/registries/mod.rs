//! Which package registries the owner uses, learned from their package managers. These are
//! asked outside the task, so a repository cannot add one. No login is carried over.

mod cargo;
mod go;
mod node;
mod python;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use url::Url;

pub use node::uses_pnpm;

use super::manifests::Manifests;
use super::{Settings, environment};
use crate::common::process::find_program;
use crate::common::{Dirs, Process};

/// For a question that a registry must answer. The owner may be offline.
const LONGEST_LOOKUP: Duration = Duration::from_secs(10);

type Learn = fn(&mut Registries, &Owner);

/// Who is asked, and the files that call for it.
const SOURCES: [(Learn, &str); 6] = [
    (cargo::learn, "Cargo.toml"),
    (node::learn, "package.json"),
    (python::learn_pip, python::MANIFESTS),
    (python::learn_uv, python::MANIFESTS),
    (go::learn, "go.mod"),
    (learn_gem, "Gemfile"),
];

#[derive(Default)]
pub struct Registries {
    pub hosts: BTreeSet<String>,
    pub variables: BTreeMap<String, String>,
    /// Files that the settings name, with the certificates of a mirror.
    pub certificates: Vec<PathBuf>,
    /// This and the following are the text of that package manager's config file.
    pub cargo: String,
    pub npm: String,
    pub yarn: String,
    pub uv: String,
}

impl Registries {
    /// Only for the languages that the task's branch has a manifest of.
    pub fn of(settings: &Settings, manifests: &Manifests) -> Self {
        let owner = &Owner { settings, dirs: &settings.workspace.dirs, manifests };
        let needed = SOURCES.iter().filter(|(_, names)| manifests.has(names));
        let answers = side_by_side(needed, |(learn, _)| {
            let mut found = Self::default();
            learn(&mut found, owner);
            found
        });
        let mut all = Self::default();
        answers.into_iter().for_each(|found| all.add(found));
        all
    }

    /// No two sources write the same config file.
    fn add(&mut self, other: Self) {
        self.hosts.extend(other.hosts);
        self.variables.extend(other.variables);
        self.certificates.extend(other.certificates);
        self.cargo += &other.cargo;
        self.npm += &other.npm;
        self.yarn += &other.yarn;
        self.uv += &other.uv;
    }

    fn set(&mut self, name: &str, value: &str) {
        self.variables.insert(name.into(), value.into());
    }

    /// Passes on those of the owner's variables, which hold no login.
    fn inherit(&mut self, names: &str) {
        for name in names.split_whitespace() {
            variable(name).inspect(|value| self.set(name, value));
        }
    }

    /// Allows the URL's host, and returns the URL without a login.
    fn allow(&mut self, url: &str) -> Option<String> {
        let mut url = Url::parse(url.strip_prefix("sparse+").unwrap_or(url)).ok()?;
        url.set_username("").and(url.set_password(None)).ok()?;
        url.set_query(None);
        matches!(url.scheme(), "http" | "https").then(|| {
            self.hosts.insert(url.authority().to_owned());
            url.into()
        })
    }
}

/// The owner's package managers, and the project that needs them.
struct Owner<'a> {
    settings: &'a Settings,
    dirs: &'a Dirs,
    manifests: &'a Manifests,
}

impl Owner<'_> {
    /// None if it is not installed. It starts in the home folder, and installs nothing.
    fn program(&self, name: &str) -> Option<Process> {
        let program = find_program(name, Some(environment::path(self.settings)))?;
        let settings = [
            ("npm_config_update_notifier", "false"),
            ("COREPACK_ENABLE_NETWORK", "0"),
            ("GOTOOLCHAIN", "local"),
            ("RUSTUP_AUTO_INSTALL", "0"),
            ("UV_PYTHON_DOWNLOADS", "never"),
        ];
        let process = Process::new(program).envs(settings).dir(&self.dirs.home);
        Some(process.limit(Duration::from_secs(60)))
    }

    /// A package manager that is missing or fails has no registry to tell of.
    fn ask(&self, name: &str, args: &[&str]) -> String {
        self.program(name).and_then(|it| it.args(args).text().ok()).unwrap_or_default()
    }

    /// Where a package manager keeps what it has looked up for agw. No sandbox sees it.
    fn lookups(&self, name: &str) -> PathBuf {
        self.dirs.cache.join("lookups").join(name)
    }
}

fn learn_gem(found: &mut Registries, owner: &Owner) {
    for line in owner.ask("gem", &["sources", "--list"]).lines() {
        found.allow(line);
    }
}

/// A package manager takes up to half a second to start.
fn side_by_side<Q: Send, A: Send>(
    questions: impl IntoIterator<Item = Q>,
    ask: impl Fn(Q) -> A + Sync,
) -> Vec<A> {
    std::thread::scope(|scope| {
        let threads = Vec::from_iter(questions.into_iter().map(|it| scope.spawn(|| ask(it))));
        let answers = threads.into_iter().map(|thread| thread.join());
        answers.map(|it| it.unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect()
    })
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// Empty if it is missing.
fn read(path: &Path) -> String {
    std::fs::read_to_string(path).unwrap_or_default()
}

fn is_newer_than(path: &Path, age: Duration) -> bool {
    let changed = path.metadata().and_then(|about| about.modified());
    changed.is_ok_and(|changed| changed.elapsed().is_ok_and(|elapsed| elapsed < age))
}
