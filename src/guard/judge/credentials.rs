//! Whether a path lies within or above the owner's credentials, in any letter case.

use std::cell::OnceCell;
use std::path::Path;

use crate::guard::paths::folded;
use crate::guard::place::Place;
use crate::guard::secrets;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Relation {
    Unrelated,
    Above,
    Within,
}

/// Case-folded folders, each with the names of its secrets.
type Groups = Vec<(String, &'static [&'static str])>;

#[derive(Default)]
pub struct Credentials {
    named: OnceCell<Groups>,
    /// Dotfile managers keep them elsewhere, behind links. Looking for those takes time.
    linked: OnceCell<Groups>,
    /// Most paths are in the task, which is rarely near a secret.
    of_task: OnceCell<Relation>,
}

pub fn below<'p>(path: &'p str, folder: &str) -> Option<&'p str> {
    let folder = folder.trim_end_matches('/');
    let (start, rest) = path.split_at_checked(folder.len())?;
    let is_whole_name = folder.is_empty() || rest.is_empty() || rest.starts_with('/');
    (is_whole_name && start.eq_ignore_ascii_case(folder)).then(|| rest.trim_start_matches('/'))
}

fn relation(path: &str, secret: &str) -> Relation {
    match below(path, secret) {
        Some(_) => Relation::Within,
        None if below(secret, path).is_some() => Relation::Above,
        None => Relation::Unrelated,
    }
}

impl Credentials {
    pub fn relation(&self, path: &Path, place: &Place) -> Relation {
        let of_task = || *self.of_task.get_or_init(|| self.look_up(&place.task, place));
        if path.starts_with(&place.task) && of_task() == Relation::Unrelated {
            return Relation::Unrelated;
        }
        self.look_up(path, place)
    }

    fn look_up(&self, path: &Path, place: &Place) -> Relation {
        let named = self.named.get_or_init(|| {
            let groups = secrets::groups(&place.real_home).into_iter();
            // /proc holds each process's environment.
            groups
                .map(|(folder, names)| (folded(&folder), names))
                .chain([("/proc".into(), &["self"][..])])
                .collect()
        });
        let linked = || {
            let existing =
                secrets::paths(&place.real_home).into_iter().filter(|path| path.exists());
            existing
                .filter_map(|path| Some((folded(&dunce::canonicalize(path).ok()?), &[""][..])))
                .collect()
        };
        let linked = (!path.starts_with(&place.task)).then(|| self.linked.get_or_init(linked));
        let path = folded(path);
        let to_group = |(folder, names): &(String, &[&str])| match below(&path, folder) {
            Some(rest) => {
                let may_match = |name: &&&str| match (rest.bytes().next(), name.bytes().next()) {
                    (Some(first), Some(other)) => first.eq_ignore_ascii_case(&other),
                    _ => true,
                };
                names.iter().filter(may_match).map(|name| relation(rest, name)).max()
            }
            None => Some(relation(&path, folder)),
        };
        named
            .iter()
            .chain(linked.into_iter().flatten())
            .filter_map(to_group)
            .max()
            .unwrap_or(Relation::Unrelated)
    }
}
