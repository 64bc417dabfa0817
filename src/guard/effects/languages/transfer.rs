//! `cp`, `mv`, `ln` and `mktemp`: where each file ends up, and what later paths lead to.

use crate::guard::effects::value::{self, Number, Value, Values};
use crate::guard::effects::{
    Access, Arguments, Effect, Launch, Traced, Tracer, refusal, refuse_if,
};
use crate::guard::paths::{Change, EntryKind, Last};

/// The shell and the command itself, with no loop or wrapper between them.
const DEPTH_OF_PLAIN_COMMAND: usize = 2;

/// One source, as written and in full, and one possible target.
struct Transfer {
    written: Value,
    source: Value,
    target: Value,
}

impl Tracer<'_> {
    fn transfers(&mut self, arguments: &Arguments, launch: Launch) -> Traced<Vec<Transfer>> {
        let folder_flag = arguments.values("-t").last();
        let (destination, sources) = match (folder_flag, arguments.operands.as_slice()) {
            (Some(folder), sources) => (folder, sources),
            (None, sources @ ([] | [_])) => (&".".into(), sources),
            (None, [sources @ .., last]) => {
                self.check_order_is_certain(std::slice::from_ref(last))?;
                (last, sources)
            }
        };
        let destination = launch.folder.join_path(destination);
        refuse_if(
            !destination.is_known_but_numbers(),
            "the destination is not known in advance",
            "Write it out.",
        )?;
        let keeps_last = arguments.has("-T --no-dereference -h") && folder_flag.is_none();
        let is_folder = folder_flag.is_some()
            || sources.len() > 1
            || self.view.stays_folder(destination.lossy_path());
        let mut may_be_folder = is_folder || destination.is_listed("*/");
        for end in self.view.resolve(destination.lossy_path(), Last::Follow)? {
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
            let full = launch.folder.join_path(written);
            for source in self.possible_paths(&full)? {
                let inside = destination.clone() + "/" + source.base_name();
                // BSD's `cp -R folder/` copies what is in the folder.
                let itself = !is_folder || keeps_last || source.is_listed("*/");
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

    /// The view already holds the link that `ln` makes, but a single run of `ln` cannot meet it.
    fn meets_only_its_own_link(&self, source: &Value, destination: &Value) -> Traced<bool> {
        let link = Change::Link(source.lossy().into());
        let runs_once = self.depth <= DEPTH_OF_PLAIN_COMMAND
            && self.changes.iter().all(|(_, made)| *made != link);
        Ok(runs_once && self.view.becomes_only(destination.lossy_path(), &link)?)
    }

    fn becomes(&mut self, target: &Value, change: Change) -> Traced<()> {
        refuse_if(
            !target.is_known(),
            "a link or a folder would get a name that is not known in advance",
            "Write the name out.",
        )?;
        self.changes.push((target.lossy().into(), change));
        Ok(())
    }

    /// True unless the path is, and stays, an ordinary file.
    fn may_hold_links(&self, path: &Value) -> Traced<bool> {
        let mut may = false;
        for end in self.view.resolve(path.lossy_path(), Last::Keep)? {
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
            let access = if arguments.has("-r -L") { Access::Follow } else { Access::Read };
            self.touch_absolute(access, &source)?;
            self.touch_absolute(Access::Write, &target)?;
            if (whole_trees || arguments.has("-P -d")) && self.may_hold_links(&source)? {
                self.becomes(&target, Change::CopyOf(source.lossy().into()))?;
            }
            if !whole_trees {
                continue;
            }
            for entry in self.view.below(source.lossy_path(), |_| true)? {
                let access =
                    if entry.kind == EntryKind::Link { Access::Replace } else { Access::Write };
                self.emit(Effect::Path(access, target.lossy_path().join(entry.path)));
            }
        }
        Ok(())
    }

    pub fn rename(&mut self, arguments: &Arguments, launch: Launch) -> Traced<()> {
        for Transfer { written, source, target } in self.transfers(arguments, launch)? {
            self.touch_absolute(self.removal_of(&written), &source)?;
            self.touch_absolute(Access::Replace, &target)?;
            if self.may_hold_links(&source)? {
                self.becomes(&target, Change::CopyOf(source.lossy().into()))?;
                self.moved.push(source.lossy().into());
            }
        }
        Ok(())
    }

    pub fn link(&mut self, arguments: &Arguments, launch: Launch) -> Traced<()> {
        for Transfer { written, source, target } in self.transfers(arguments, launch)? {
            refuse_if(
                !written.is_known(),
                "a link's target is not known in advance",
                "Write it out.",
            )?;
            self.touch_absolute(Access::Replace, &target)?;
            if arguments.has("-s") {
                let leads_to = if arguments.has("-r") { source } else { written };
                self.becomes(&target, Change::Link(leads_to.lossy().into()))?;
                self.touch_absolute(Access::List, &target)?;
            } else {
                // Writing to a hard link changes its source.
                self.edit(&"/".into(), &source)?;
                self.becomes(&target, Change::CopyOf(source.lossy().into()))?;
            }
        }
        Ok(())
    }

    pub fn mktemp(&mut self, arguments: &Arguments, launch: Launch) -> Traced<Values> {
        let template = arguments.operands.first().cloned().unwrap_or_else(|| "tmp.XXXXXX".into());
        let name = template.split_once("XXX").map_or(template, |(start, end)| start + Number + end);
        let name = name.replace("X", &"".into());
        let folder = match arguments.values("-p").last() {
            Some(folder) => Some(launch.folder.join_path(folder)),
            None if arguments.operands.is_empty() || arguments.has("-t") => {
                self.place.tmp.first().map(Value::from)
            }
            None => Some(launch.folder.to_owned()),
        };
        let folder = folder.ok_or_else(|| {
            refusal("this run has no temporary folder", "Write `mktemp _scratch/tmp.XXXXXX`.")
        })?;
        let made = folder.join_path(&name);
        self.touch_absolute(Access::Write, &made)?;
        Ok(value::one(made + "\n"))
    }
}
