//! `cp`, `mv`, `ln` and `mktemp`: where each file ends up, and what later paths lead to.

use std::path::{Path, PathBuf};

use crate::guard::effects::arguments::Arguments;
use crate::guard::effects::launch::Launch;
use crate::guard::effects::value::{self, NUMBER, Values};
use crate::guard::effects::{Access, Traced, Tracer, refusal};
use crate::guard::paths::{Change, EntryKind, Last};

/// The shell and the command itself, with no loop or wrapper between them.
const DEPTH_OF_PLAIN_COMMAND: usize = 2;

/// A source as it was written and as a full path, and one place that it may go to.
struct Transfer {
    written: String,
    source: String,
    target: String,
}

impl Tracer<'_> {
    fn transfers(&mut self, arguments: &Arguments, launch: Launch) -> Traced<Vec<Transfer>> {
        let folder_flag = arguments.values("-t").last();
        let (destination, sources) = match (folder_flag, arguments.operands.as_slice()) {
            (Some(folder), sources) => (folder, sources),
            (None, sources @ ([] | [_])) => (".", sources),
            (None, [sources @ .., last]) => {
                self.check_place_is_certain(std::slice::from_ref(last))?;
                (last.as_str(), sources)
            }
        };
        let destination = value::join_path(launch.folder, destination);
        if !value::is_known_but_numbers(&destination) {
            return Err(refusal("the destination is not known beforehand", "Write it out."));
        }
        let keeps_last = arguments.has("-T --no-dereference -h") && folder_flag.is_none();
        let is_folder = folder_flag.is_some()
            || sources.len() > 1
            || self.view.stays_folder(Path::new(&destination));
        let mut may_be_folder = is_folder || destination.ends_with('/');
        for end in self.view.resolve(Path::new(&destination), Last::Follow)? {
            may_be_folder |= end.path().is_dir() || self.view.may_become_folder(end.path())?;
        }
        if let [source] = sources
            && !is_folder
            && arguments.has("-s")
            && self.meets_only_its_own_link(source, &destination)?
        {
            may_be_folder = false;
        }
        let mut transfers = Vec::new();
        for written in sources {
            let full = value::join_path(launch.folder, written);
            for source in self.possible_paths(&full)? {
                let inside = format!("{destination}/{}", value::base_name(&source));
                // BSD's `cp -R folder/` copies what is in the folder.
                let itself = !is_folder || keeps_last || source.ends_with('/');
                let targets = may_be_folder
                    .then_some(inside)
                    .into_iter()
                    .chain(itself.then(|| destination.clone()));
                transfers.extend(targets.map(|target| Transfer {
                    written: written.clone(),
                    source: source.clone(),
                    target,
                }));
            }
        }
        Ok(transfers)
    }

    /// The view holds the link that `ln` makes, which is not there yet if `ln` runs only once.
    fn meets_only_its_own_link(&self, source: &str, destination: &str) -> Traced<bool> {
        let link = Change::Link(source.into());
        let runs_once = self.depth <= DEPTH_OF_PLAIN_COMMAND
            && self.changes.iter().all(|(_, made)| *made != link);
        Ok(runs_once && self.view.becomes_only(Path::new(destination), &link)?)
    }

    fn becomes(&mut self, target: &str, change: Change) -> Traced<()> {
        if value::has_hole(target) {
            return Err(refusal(
                "a link or a folder would get a name that is not known beforehand",
                "Write the name out.",
            ));
        }
        self.changes.push((target.into(), change));
        Ok(())
    }

    /// True unless the path is, and stays, an ordinary file.
    fn may_hold_links(&self, path: &str) -> Traced<bool> {
        let mut may = false;
        for end in self.view.resolve(Path::new(path), Last::Keep)? {
            may |= end.path().is_symlink()
                || end.path().is_dir()
                || self.view.may_become_folder(end.path())?
                || self.view.may_become_link(end.path());
        }
        Ok(may)
    }

    pub fn copy(&mut self, arguments: &Arguments, launch: Launch) -> Traced<()> {
        let whole_trees = arguments.has("-r -R -a");
        for Transfer { source, target, .. } in self.transfers(arguments, launch)? {
            // BSD's `-r` follows links.
            self.touch(
                if arguments.has("-r -L") { Access::Follow } else { Access::Read },
                "/",
                &source,
            )?;
            self.touch(Access::Write, "/", &target)?;
            if (whole_trees || arguments.has("-P -d")) && self.may_hold_links(&source)? {
                self.becomes(&target, Change::Like(source.as_str().into()))?;
            }
            let entries = if whole_trees {
                self.view.below(Path::new(&source), |_| true)?
            } else {
                Vec::new()
            };
            for entry in entries {
                let access =
                    if entry.kind == EntryKind::Link { Access::Replace } else { Access::Write };
                self.emit(crate::guard::effects::Effect::Path(
                    access,
                    Path::new(&target).join(entry.path),
                ));
            }
        }
        Ok(())
    }

    pub fn rename(&mut self, arguments: &Arguments, launch: Launch) -> Traced<()> {
        for Transfer { written, source, target } in self.transfers(arguments, launch)? {
            let swept = self.matched.contains_key(&written) || value::has_hole(&written);
            self.touch(if swept { Access::Sweep } else { Access::Remove }, "/", &source)?;
            self.touch(Access::Replace, "/", &target)?;
            if self.may_hold_links(&source)? {
                self.becomes(&target, Change::Like(source.as_str().into()))?;
                self.moved.push(source.into());
            }
        }
        Ok(())
    }

    pub fn link(&mut self, arguments: &Arguments, launch: Launch) -> Traced<()> {
        for Transfer { written, source, target } in self.transfers(arguments, launch)? {
            if value::has_hole(&written) {
                return Err(refusal("a link's target is not known beforehand", "Write it out."));
            }
            self.touch(Access::Replace, "/", &target)?;
            if arguments.has("-s") {
                self.becomes(
                    &target,
                    Change::Link(PathBuf::from(if arguments.has("-r") { source } else { written })),
                )?;
                self.touch(Access::List, "/", &target)?;
            } else {
                // A hard link is one more way to write the source.
                self.edit("/", &source)?;
                self.becomes(&target, Change::Like(source.into()))?;
            }
        }
        Ok(())
    }

    pub fn mktemp(&mut self, arguments: &Arguments, launch: Launch) -> Traced<Values> {
        let template = arguments.operands.first().map_or("tmp.XXXXXX", String::as_str);
        let name = template.replacen("XXX", &NUMBER.to_string(), 1).replace('X', "");
        let temporary = || self.place.tmp.as_ref().map(|tmp| tmp.to_string_lossy().into_owned());
        let folder = match arguments.values("-p").last() {
            Some(folder) => Some(value::join_path(launch.folder, folder)),
            None if arguments.operands.is_empty() || arguments.has("-t") => temporary(),
            None => Some(launch.folder.to_owned()),
        };
        let folder = folder.ok_or_else(|| {
            refusal("this run has no temporary folder", "Write `mktemp _scratch/tmp.XXXXXX`.")
        })?;
        let made = value::join_path(&folder, &name);
        self.touch(Access::Write, "/", &made)?;
        Ok(value::one(made + "\n"))
    }
}
