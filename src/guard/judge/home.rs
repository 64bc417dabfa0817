//! Tools keep their logins in the home folder's dot-files and in `~/Library`, and no list of them
//! is ever complete. So all of that is private, except for what `readable_in_home` lists.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use super::credentials::below;
use crate::common::store;
use crate::guard::paths::{folded, pattern};
use crate::guard::place::Place;
use crate::guard::policy::builtin::{PRIVATE_IN_HOME, PRIVATE_IN_TOOLCHAINS, READABLE_IN_HOME};
use crate::guard::policy::is_listed;

/// Variables that move one of the private folders.
const MOVED_BY: [(&str, &str); 7] = [
    ("XDG_CONFIG_HOME", ".config"),
    ("XDG_DATA_HOME", ".local/share"),
    ("XDG_STATE_HOME", ".local/state"),
    ("XDG_CACHE_HOME", ".cache"),
    ("CLAUDE_CONFIG_DIR", ".claude"),
    ("CODEX_HOME", ".codex"),
    ("CARGO_HOME", ".cargo"),
];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Privacy {
    Readable,
    /// It holds private files, or leads to readable ones, so only its names may be read.
    Mixed,
    Private,
}

/// A case-folded folder, and the name below the home folder that it stands for.
type Alias = (String, String);

#[derive(Default)]
pub struct Home {
    aliases: OnceCell<Vec<Alias>>,
}

/// `name` is case-folded and starts at the home folder.
fn by_name(name: &str) -> Privacy {
    if name.is_empty() {
        return Privacy::Mixed;
    } else if !is_listed(PRIVATE_IN_HOME, name) {
        return Privacy::Readable;
    } else if is_listed(PRIVATE_IN_TOOLCHAINS, name) {
        return Privacy::Private;
    }
    let to_entry = |entry: &str| {
        let mut pairs = entry.split('/').zip(name.split('/'));
        match pairs.all(|(wanted, part)| pattern::matches(wanted, part)) {
            true if entry.split('/').count() <= name.split('/').count() => Privacy::Readable,
            true => Privacy::Mixed,
            false => Privacy::Private,
        }
    };
    READABLE_IN_HOME.split(' ').map(to_entry).min().unwrap_or(Privacy::Private)
}

fn alias(folder: &Path, name: &str, place: &Place) -> Option<Alias> {
    let real = store::real_path(folder);
    let is_own_folder = real.is_absolute() && !place.real_home.starts_with(&real);
    is_own_folder.then(|| (folded(&real), name.to_owned()))
}

fn names<'a>(path: &'a str, aliases: &'a [Alias]) -> impl Iterator<Item = String> + 'a {
    aliases.iter().filter_map(|(folder, name)| {
        Some(format!("{name}/{}", below(path, folder)?).trim_matches('/').to_owned())
    })
}

impl Home {
    /// `links` are those on the way to `path`, in order.
    pub fn privacy(&self, path: &Path, links: &[PathBuf], place: &Place) -> Privacy {
        let mut aliases = self.aliases.get_or_init(|| known_aliases(place)).clone();
        // A dotfile manager may keep any of these folders elsewhere, behind a link.
        for link in links {
            let named = Vec::from_iter(names(&folded(link), &aliases));
            let private = named.iter().filter(|name| by_name(name) != Privacy::Readable);
            aliases.extend(private.filter_map(|name| alias(link, name, place)));
        }
        let path = folded(path);
        let named = Vec::from_iter(names(&path, &aliases));
        // A folder has several names if it was moved. The owner's name for it counts, so that
        // a `CARGO_HOME` of `~/.local/share/cargo` is as readable as `~/.cargo`.
        let is_private = |name: &&String| is_listed(PRIVATE_IN_HOME, name);
        let own = named.iter().filter(is_private).map(|name| by_name(name)).min();
        let holds_one = aliases.iter().any(|(folder, _)| below(folder, &path).is_some());
        own.unwrap_or(if holds_one { Privacy::Mixed } else { Privacy::Readable })
    }
}

fn known_aliases(place: &Place) -> Vec<Alias> {
    let mut aliases = vec![(folded(&place.real_home), String::new())];
    for (variable, name) in MOVED_BY {
        let folder = std::env::var_os(variable).map(PathBuf::from).filter(|it| it.is_absolute());
        aliases.extend(folder.and_then(|folder| alias(&folder, name, place)));
    }
    for entry in place.real_home.read_dir().into_iter().flatten().flatten() {
        let name = folded(Path::new(&entry.file_name()));
        let is_link = entry.file_type().is_ok_and(|kind| kind.is_symlink());
        if is_link && by_name(&name) != Privacy::Readable {
            aliases.extend(alias(&entry.path(), &name, place));
        }
    }
    aliases
}
