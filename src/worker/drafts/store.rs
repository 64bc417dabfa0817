//! One task's drafts: locked for a change, or only read.

use std::cell::OnceCell;
use std::path::PathBuf;

use anyhow::Result;

use super::journal::Journal;
use super::sync::Changes;
use super::threads::LastNotes;
use super::{Author, Draft, End, Event, files, record, unwatched};
use crate::common::error::problem;
use crate::common::lock::Lock;
use crate::worker::git::Range;
use crate::worker::task::{Task, slug};

/// Hold it briefly, and never across a call to a forge.
pub struct Store<'a> {
    pub(super) task: &'a Task,
    pub(super) journal: Journal,
    /// The open drafts whose file a run has changed, and whose new text is not recorded yet.
    pub being_revised: Vec<u32>,
    /// The change that the task's folder shows, once a new version of a draft has needed it.
    pub(super) checked_out: OnceCell<Option<Range>>,
    lock: Option<Lock>,
}

/// The drafts at one moment, without the lock.
pub struct Drafts<'a>(Store<'a>);

impl<'a> Drafts<'a> {
    /// As [`Store::sync`] would find them. It locks nothing and changes nothing.
    pub fn read(task: &'a Task) -> Result<Self> {
        Store::load(task, None)?.with_changed_files().map(Self)
    }

    /// As [`Store::sync`] has recorded them. A send needs these: its checks and its marker depend
    /// on a version's basis, which [`Self::read`] does not work out.
    pub fn sync(task: &'a Task) -> Result<Self> {
        let mut store = Store::sync(task)?;
        store.lock = None;
        Ok(Self(store))
    }
}

impl<'a> std::ops::Deref for Drafts<'a> {
    type Target = Store<'a>;

    fn deref(&self) -> &Store<'a> {
        &self.0
    }
}

impl<'a> Store<'a> {
    /// Records the owner's edits in the journal, and puts back lost files.
    pub fn sync(task: &'a Task) -> Result<Self> {
        Self::lock(task)?.with_changed_files()
    }

    fn with_changed_files(mut self) -> Result<Self> {
        let changes = match Lock::is_held(&Self::watch_lock(self.task))? {
            true => Changes::Skip,
            false => Changes::By(unwatched::author(self.task)),
        };
        self.reconcile(changes)?;
        self.load_proofs();
        Ok(self)
    }

    pub(super) fn lock(task: &'a Task) -> Result<Self> {
        Self::load(task, Some(Lock::acquire(&task.state.join("journal.lock"))?))
    }

    fn load(task: &'a Task, lock: Option<Lock>) -> Result<Self> {
        let mut journal = Journal::read(Self::journal_path(task))?;
        journal.is_read_only = lock.is_none();
        Ok(Self { task, journal, being_revised: Vec::new(), checked_out: OnceCell::new(), lock })
    }

    pub fn journal_path(task: &Task) -> PathBuf {
        task.state.join(super::JOURNAL)
    }

    pub(super) fn watch_lock(task: &Task) -> PathBuf {
        task.state.join("watch.lock")
    }

    /// Open and closed, oldest first.
    pub fn all(&self) -> impl DoubleEndedIterator<Item = &Draft> {
        self.journal.drafts.values()
    }

    /// In the order in which to send them.
    pub fn pending(&self) -> Vec<Draft> {
        let mut open: Vec<Draft> = self.journal.open_drafts().cloned().collect();
        open.sort_by_key(Draft::order);
        open
    }

    pub fn get(&self, id: u32) -> Result<&Draft> {
        let hint = || format!("`agw-run drafts {}` lists those that are left", self.task.name);
        self.journal.drafts.get(&id).ok_or_else(|| problem("that draft is gone", hint()))
    }

    /// By its number or its file's name: the open draft, or else the latest closed one.
    pub fn find(&self, typed: &str) -> Result<&Draft> {
        let name = typed.trim().rsplit('/').next().unwrap_or(typed);
        let is_it = |draft: &&Draft| {
            name.parse() == Ok(draft.number)
                || [name, &format!("{name}.md")].contains(&&*draft.file)
        };
        let open: Vec<&Draft> = self.journal.open_drafts().filter(is_it).collect();
        if let [first, _, ..] = open[..] {
            let files: Vec<&str> = open.iter().map(|draft| &*draft.file).collect();
            return Err(problem(
                format!("the drafts {} share the number {}", files.join(" and "), first.number),
                "name the one that you mean by its file, or rename one",
            ));
        }
        let task = &self.task.name;
        let hint = format!("`agw-run drafts {task}` lists them");
        let found = open.first().copied().or(self.all().rfind(is_it));
        found.ok_or_else(|| problem(format!("{task} has no draft {name}"), hint))
    }

    pub fn number_remark(&self, draft: &Draft) -> Option<String> {
        let shares_it = |it: &&Draft| it.number == draft.number && it.file != draft.file;
        let others = self.all().filter(shares_it).filter(|it| it.end != Some(End::Withdrawn));
        let number = draft.number;
        Some(match others.min_by_key(|other| other.end.is_some()) {
            Some(Draft { file, end: None, .. }) => {
                format!("{file} has the number {number} too. Rename one, or name it by its file.")
            }
            Some(Draft { file, end: Some(end), .. }) => {
                format!("The number {number} was also used by {file}, which was {}.", end.name())
            }
            None if files::number_in(&draft.file).is_some() => return None,
            None => format!("Its file name has no number, so agw calls it draft {number}."),
        })
    }

    pub fn record(&mut self, event: Event) -> Result<()> {
        self.journal.record(jiff::Timestamp::now(), event)
    }

    /// Closes a draft that is open, and moves its file to `history/`.
    pub fn close(&mut self, id: u32, end: End) -> Result<()> {
        self.close_all(&[id], &end)
    }

    pub fn close_all(&mut self, ids: &[u32], end: &End) -> Result<()> {
        for &draft in ids {
            if self.get(draft)?.end.is_none() {
                self.record(Event::Closed { draft, end: end.clone() })?;
            }
        }
        self.reconcile(Changes::Skip)
    }

    /// Replaces a draft's text. Saving it unchanged still shows that the author has seen it.
    pub fn revise(&mut self, id: u32, by: Author, text: &str) -> Result<()> {
        let draft = self.get(id)?;
        if let Some(end) = &draft.end {
            anyhow::bail!("draft {} was {} in the meantime", draft.number, end.name());
        }
        self.put(&draft.file.clone(), by, text)
    }

    /// A draft that agw writes. It replaces the open one of this name, unless that is the owner's.
    pub fn write(&mut self, name: &str, text: &str) -> Result<Draft> {
        let ending = format!("-{}.md", slug(name));
        let has_ending =
            |draft: &&Draft| draft.file.trim_start_matches(|c: char| c.is_ascii_digit()) == ending;
        let file = match self.journal.open_drafts().find(has_ending) {
            Some(draft) if draft.is_protected() => return Ok(draft.clone()),
            Some(draft) => draft.file.clone(),
            None => format!("{:02}{ending}", self.next_number()),
        };
        self.put(&file, Author::Agw, text)?;
        self.find(&file).cloned()
    }

    pub fn put(&mut self, name: &str, by: Author, text: &str) -> Result<()> {
        if self.task.folder.is_dir() {
            self.task.files().write(files::path(name), text.as_bytes())?;
        }
        self.record_version(name, by, files::File::new(text))?;
        self.reconcile(Changes::Skip)
    }

    /// Hands a draft back to the agent, which may then replace even the owner's edit.
    pub fn ask_for_rewrite(&mut self, id: u32, instruction: &str) -> Result<()> {
        self.record(Event::RewriteAsked { draft: id, instruction: instruction.to_owned() })?;
        self.reconcile(Changes::Skip)
    }

    pub fn saw(&mut self, by: Author, threads: &LastNotes) -> Result<()> {
        if threads.iter().all(|(id, note)| self.journal.last_note_seen(by, id) == Some(note)) {
            return Ok(());
        }
        self.record(Event::Seen { by, threads: threads.clone() })
    }

    /// What became of earlier drafts, as Markdown for the next run. Empty if there are none.
    pub fn feedback(&self, is_hidden: &dyn Fn(&Draft) -> bool) -> String {
        record::feedback(self.task, &self.journal, is_hidden)
    }

    /// [`super::Version::line`] of every later version is above this.
    pub fn journal_length(&self) -> usize {
        self.journal.entries.len()
    }

    pub fn next_number(&self) -> u32 {
        self.all().map(|draft| draft.number).max().unwrap_or_default() + 1
    }
}
