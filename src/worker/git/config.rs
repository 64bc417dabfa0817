//! git's configuration, as git itself reads it.

use std::path::PathBuf;

use anyhow::Result;

use crate::common::{Process, mask};

#[derive(Clone, Debug)]
pub struct Entry {
    pub is_system: bool,
    /// Relative to where git ran, unless absolute.
    pub file: Option<PathBuf>,
    pub key: String,
    pub value: String,
}

impl Entry {
    /// A token in a remote's URL, an `extraHeader`, an inline credential helper and the like.
    pub fn holds_secret(&self) -> bool {
        let line = format!("{}={}", self.key, self.value);
        mask::mask(&line) != line || self.key.ends_with(".smtppass")
    }

    /// `name` of `section.name.key`.
    pub fn subsection_of(&self, section: &str) -> Option<&str> {
        Some(self.key.strip_prefix(section)?.strip_prefix('.')?.rsplit_once('.')?.0)
    }

    /// The entry as a config file spells it.
    pub fn spelled(&self) -> String {
        let quote =
            |text: &str| text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
        let (scope, name) = self.key.rsplit_once('.').unwrap_or_default();
        let header = match scope.split_once('.') {
            Some((section, subsection)) => format!("{section} \"{}\"", quote(subsection)),
            None => scope.to_owned(),
        };
        format!("[{header}]\n\t{name} = \"{}\"\n", quote(&self.value))
    }
}

/// Everything from files that this `git` would see, with includes followed, in order.
pub fn entries(git: Process) -> Result<Vec<Entry>> {
    let listed = git.args(["config", "--list", "-z", "--show-scope", "--show-origin"]).text()?;
    let fields: Vec<&str> = listed.split_terminator('\0').collect();
    let from_files = fields.as_chunks::<3>().0.iter().filter(|[scope, ..]| *scope != "command");
    Ok(from_files
        .map(|[scope, origin, setting]| {
            let (key, value) = setting.split_once('\n').unwrap_or((setting, "true"));
            let file = origin.strip_prefix("file:").map(PathBuf::from);
            Entry { is_system: *scope == "system", file, key: key.into(), value: value.into() }
        })
        .collect())
}

/// The last one, which is the one that git uses.
pub fn value<'a>(entries: &'a [Entry], key: &str) -> Option<&'a str> {
    entries.iter().rfind(|entry| entry.key == key).map(|entry| entry.value.as_str())
}

/// Settings as the variables that hand them to git and to every git that it starts.
pub fn as_variables(settings: &[(String, String)]) -> Vec<(String, String)> {
    let numbered = settings.iter().enumerate().flat_map(|(n, (key, value))| {
        [
            (format!("GIT_CONFIG_KEY_{n}"), key.clone()),
            (format!("GIT_CONFIG_VALUE_{n}"), value.clone()),
        ]
    });
    numbered.chain([("GIT_CONFIG_COUNT".into(), settings.len().to_string())]).collect()
}

/// The names of the filters other than Git LFS. A name may come several times.
pub fn filters(entries: &[Entry]) -> impl Iterator<Item = &str> {
    entries.iter().filter_map(|entry| entry.subsection_of("filter")).filter(|name| *name != "lfs")
}

/// Settings under which git runs nothing from a work tree. A filter such as `./tools/clean`
/// or `python -m clean` would, so all are off but Git LFS.
pub fn inert(entries: &[Entry]) -> Vec<(String, String)> {
    let mut filters: Vec<&str> = filters(entries).collect();
    filters.dedup();
    let off = [("clean", ""), ("smudge", ""), ("process", ""), ("required", "false")];
    let filters = filters.into_iter().flat_map(|name| {
        off.map(|(key, value)| (format!("filter.{name}.{key}"), value.to_owned()))
    });
    // A textconv that decrypts has no key here, and would fail every diff. It cannot be unset.
    let converters = entries.iter().filter(|entry| entry.key.ends_with(".textconv"));
    let converters = converters.map(|entry| (entry.key.clone(), "cat".to_owned()));
    let submodules = [("submodule.recurse", "false"), ("diff.ignoreSubmodules", "dirty")];
    let submodules = submodules.map(|(key, value)| (key.to_owned(), value.to_owned()));
    filters.chain(converters).chain(submodules).collect()
}
