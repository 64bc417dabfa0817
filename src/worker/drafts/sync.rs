//! Brings the journal and the files into agreement. Every step is safe to repeat after a kill.

use std::collections::BTreeMap;
use std::time::SystemTime;

use anyhow::Result;
use jiff::Timestamp;

use super::files::{self, DRAFTS, File, HISTORY};
use super::{Action, Author, Basis, Content, Draft, End, Event, Store, Version, record, threads};
use crate::common::store;
use crate::worker::git::{CommitId, Range};
use crate::worker::task::{SCRATCH, Task};

/// Whose work a changed file is.
#[derive(Clone, Copy)]
pub enum Changes<'a> {
    /// Outside a run.
    By(Author),
    /// Changed files are left to the run's watch, or to the next sync.
    Skip,
    /// `writer_of` tells, from the file's name and time.
    InRun { began: SystemTime, writer_of: &'a dyn Fn(&str, SystemTime) -> Writer, has_ended: bool },
}

/// Who changed a file during a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Writer {
    /// A tool call that names the draft.
    Agent,
    /// A command of the agent's was running, such as a formatter.
    Command,
    Other(Author),
}

impl Store<'_> {
    pub(super) fn reconcile(&mut self, changes: Changes) -> Result<()> {
        if !self.task.folder.is_dir() {
            return Ok(());
        }
        let archived = self.archive_closed()?;
        let mut found = files::read_all(self.task);
        found.retain(|name, _| !archived.contains(name));
        if found.is_empty() && self.journal.drafts.is_empty() {
            return Ok(());
        }
        // A `git clean` takes these too. Whoever deletes one draft on purpose leaves them.
        let is_lost = |path: &&str| {
            self.task.folder.join(path).symlink_metadata().ok().is_none_or(|it| it.is_symlink())
        };
        if [SCRATCH, DRAFTS, record::READABLE].iter().any(is_lost) {
            self.restore_lost(&mut found)?;
        }
        if matches!(changes, Changes::Skip) {
            let differs =
                |it: &&Draft| found.get(&it.file).is_none_or(|file| file.text != it.current.text);
            self.being_revised =
                self.journal.open_drafts().filter(differs).map(|it| it.id).collect();
        } else {
            for draft in self.journal.open_drafts().cloned().collect::<Vec<_>>() {
                self.compare(&draft, found.remove(&draft.file), changes)?;
            }
            self.archive_closed()?;
            self.add(found, changes)?;
        }
        if self.journal.is_read_only { Ok(()) } else { record::mirror(self.task, &self.journal) }
    }

    fn restore_lost(&self, found: &mut BTreeMap<String, File>) -> Result<()> {
        for draft in self.journal.open_drafts() {
            if !found.contains_key(&draft.file) && draft.current.fault.is_none() {
                self.restore(draft)?;
                found.insert(draft.file.clone(), File::new(&draft.current.text));
            }
        }
        if self.journal.is_read_only { Ok(()) } else { self.task.files().make_folder(DRAFTS) }
    }

    pub(super) fn restore(&self, draft: &Draft) -> Result<()> {
        if self.journal.is_read_only || draft.current.fault.is_some() {
            return Ok(());
        }

        // With its version's time, so that a run's watch does not take it for a new save.
        let written = SystemTime::UNIX_EPOCH + draft.current.at.as_duration().unsigned_abs();
        self.task.files().write_dated(
            files::path(&draft.file),
            draft.current.text.as_bytes(),
            written,
        )
    }

    fn compare(&mut self, draft: &Draft, file: Option<File>, changes: Changes) -> Result<()> {
        let (is_in_run, may_restore) = match changes {
            Changes::InRun { has_ended, .. } => (true, has_ended),
            _ => (false, true),
        };
        let Draft { id, ref current, .. } = *draft;
        let Some(file) = file else {
            // A send that may have arrived must not be forgotten.
            let is_kept = (is_in_run && (draft.is_protected() || draft.is_accepted))
                || !draft.attempts.is_empty();
            return match (may_restore, is_kept) {
                (false, _) => Ok(()),
                (true, true) => self.restore(draft),
                (true, false) => self.record(Event::Closed { draft: id, end: End::Withdrawn }),
            };
        };
        let is_same = (&file.text, &file.fault) == (&current.text, &current.fault);
        let by = match changes {
            Changes::InRun { began, .. } if is_same && file.modified <= began => return Ok(()),
            Changes::InRun { .. } if is_same && draft.is_protected() => return Ok(()),
            Changes::InRun { writer_of, .. } if file.fault.is_none() => {
                match writer_of(&draft.file, file.modified) {
                    // Only the agent's own saving says that the draft still holds for today's code.
                    Writer::Command if is_same => return Ok(()),
                    Writer::Agent | Writer::Command => Author::Agent,
                    Writer::Other(author) => author,
                }
            }
            Changes::By(author) => author,
            _ => Author::Agent,
        };
        let set_aside = draft.earlier.last().filter(|it| it.line > current.line);
        let is_set_aside = set_aside.is_some_and(|version| version.text == file.text);
        if is_same && (by != Author::Agent || draft.is_protected()) {
            Ok(())
        } else if is_set_aside || (by == Author::Agent && draft.is_protected()) {
            if !is_set_aside {
                self.record(Event::SetAside { draft: id, text: file.text })?;
            }
            if may_restore { self.restore(draft) } else { Ok(()) }
        } else {
            self.record_version(&draft.file, by, file)?;
            self.keep_later_rewrite(draft, changes)
        }
    }

    /// A run cannot have made a rewrite that was asked for after it began.
    fn keep_later_rewrite(&mut self, before: &Draft, changes: Changes) -> Result<()> {
        let Changes::InRun { began, .. } = changes else { return Ok(()) };
        let is_later = before.rewrite_asked_at > Timestamp::try_from(began).ok();
        let after = self.get(before.id)?;
        let was_cleared = after.current.by == Author::Agent && after.rewrite.is_none();
        match before.rewrite.clone().filter(|_| is_later && was_cleared) {
            Some(instruction) => self.record(Event::RewriteAsked { draft: before.id, instruction }),
            None => Ok(()),
        }
    }

    /// Files without a number come last, and in a run only at its end, so that the numbers they
    /// are given clash with no other file's.
    fn add(&mut self, found: BTreeMap<String, File>, changes: Changes) -> Result<()> {
        let by = if let Changes::By(author) = changes { author } else { Author::Agent };
        let (numbered, mut others): (Vec<_>, Vec<_>) =
            found.into_iter().partition(|(name, _)| files::number_in(name).is_some());
        if matches!(changes, Changes::InRun { has_ended: false, .. }) {
            others.clear();
        }
        let mut files = numbered.into_iter().chain(others);
        files.try_for_each(|(name, file)| self.record_version(&name, by, file))
    }

    /// Records a version of the open draft with this file name, or of a new one.
    pub(super) fn record_version(&mut self, name: &str, by: Author, file: File) -> Result<()> {
        let File { text, fault, modified } = file;
        let known = self.journal.open_drafts().find(|draft| draft.file == name);
        // A file that was renamed, or put back, is still its author's and about the same code.
        let moved =
            self.all().rfind(|it| it.end == Some(End::Withdrawn) && it.current.text == text);
        let (by, basis) = match moved.filter(|_| known.is_none() && by != Author::Agent) {
            Some(moved) => (moved.current.by, moved.current.basis.clone()),
            // Working out a basis runs git, and sets a ref.
            None if self.journal.is_read_only => (by, Basis::default()),
            None => (by, self.basis(known, by, Content::parse(&text).ok())?),
        };
        let is_same = |it: &Version| (&it.text, &it.fault, &it.basis) == (&text, &fault, &basis);
        let (draft, number) = match known {
            Some(known) if is_same(&known.current) => return Ok(()),
            Some(known) => (known.id, known.number),
            None => (self.journal.new_id(), files::number_in(name).unwrap_or(self.next_number())),
        };
        let now = Timestamp::now();
        let at = Timestamp::try_from(modified).ok().filter(|at| fault.is_none() && *at < now);
        let written = Event::Written { draft, number, file: name.into(), by, text, fault, basis };
        self.journal.record(at.unwrap_or(now), written)
    }

    fn basis(&self, known: Option<&Draft>, by: Author, content: Option<Content>) -> Result<Basis> {
        let thread = content.as_ref().and_then(Content::thread);
        let last_note = thread.and_then(|thread| self.journal.last_note_seen(by, thread)).cloned();
        let mut owner_activity = self.journal.last_note_seen(by, threads::OWNERS).cloned();
        // Only an agent rereads the code. If anyone else keeps the lines, the old basis stays.
        let place = |content: Option<&Content>| match &content?.action {
            Action::Inline(place) => Some(place.clone()),
            _ => None,
        };
        if let Some(known) = known.filter(|_| by != Author::Agent) {
            let mut versions = known.earlier.iter().chain([&known.current]).rev();
            let before = versions.find_map(|version| Content::parse(&version.text).ok());
            if content.is_none() || place(before.as_ref()) == place(content.as_ref()) {
                return Ok(Basis { last_note, owner_activity, ..known.current.basis.clone() });
            }
        }
        let range = self.checked_out.get_or_init(|| checked_out(self.task).ok()).clone();
        let other_bases = range.iter().flat_map(|range| range.other_bases.clone()).collect();
        let (head, merge_base) = range.map(|range| (range.head, range.merge_base)).unzip();
        // Saving a verdict again must not override one that the owner gave on the same code.
        if let Some(Draft { current: Version { basis, .. }, rewrite: None, .. }) = known
            && matches!(content.map(|it| it.action), Some(Action::Verdict { .. }))
            && basis.head == head
        {
            owner_activity = basis.owner_activity.clone().or(Some(String::new()));
        }
        head.iter().try_for_each(|head| self.keep_commit(head))?;
        let (target, base) = (Some(self.task.target.clone()), Some(self.task.base.clone()));
        Ok(Basis { head, merge_base, other_bases, target, base, last_note, owner_activity })
    }

    /// A force-push must not take away the commit whose lines a draft counts.
    pub(super) fn keep_commit(&self, head: &CommitId) -> Result<()> {
        if self.all().any(|it| it.current.basis.head.as_ref() == Some(head)) {
            return Ok(());
        }
        self.task.repo()?.set_ref(&self.task.own_ref(&format!("reviewed/{head}")), head)
    }

    /// Moves the files of closed drafts out of `drafts/`. A read-only journal returns their names.
    fn archive_closed(&mut self) -> Result<Vec<String>> {
        let mut archived = Vec::new();
        let closed = self.all().filter(|draft| draft.end.is_some() && !draft.is_archived);
        for draft in closed.cloned().collect::<Vec<_>>() {
            let path = files::path(&draft.file);
            match files::read(self.task, &draft.file) {
                // An editor that saves by renaming has put it back, and it is a new draft.
                _ if draft.end == Some(End::Withdrawn) => {}
                _ if self.journal.is_read_only => archived.push(draft.file),
                // The journal lacks these bytes: they came too late, or are no text.
                Some(file) if file.fault.is_some() || file.text != draft.current.text => {
                    self.task.files().make_folder(HISTORY)?;
                    let name = record::history_name(&draft, &draft.current, "unsent");
                    let kept = self.task.folder.join(HISTORY).join(name);
                    store::writing(&kept, std::fs::rename(self.task.folder.join(path), &kept))?;
                }
                _ => self.task.files().remove(path)?,
            }
            self.record(Event::Archived { draft: draft.id })?;
        }
        Ok(archived)
    }
}

/// The version of the change whose lines the task's folder shows.
fn checked_out(task: &Task) -> Result<Range> {
    let repo = task.repo()?;
    if task.head_ref.is_none() {
        return task.range(&task.tip()?);
    }
    let has_head = task.start == task.head || repo.is_ancestor(&task.head, &task.start)?;
    task.range(if has_head { &task.head } else { &task.start })
}
