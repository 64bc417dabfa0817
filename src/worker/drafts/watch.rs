//! Watches a task's drafts while an agent runs.
//!
//! Each version is recorded in the journal as it appears, so neither a crash nor the agent's next
//! write can lose one. A change is the agent's if a command, or a tool call that names the draft,
//! had yet to return when it was made. Otherwise it is the owner's, unless an earlier command may
//! have left a process behind.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, SystemTime};

use anyhow::Result;

use super::sync::{Changes, Writer};
use super::threads::LastNotes;
use super::{Author, Draft, End, Store, Unwatched, files};
use crate::common::lock::Lock;
use crate::worker::task::Task;

const TICK: Duration = Duration::from_millis(100);
/// How late the event for a tool call may reach us.
const EVENT_DELAY: Duration = Duration::from_millis(500);

/// A tool call that may write.
struct Call {
    is_command: bool,
    /// The command or the path.
    subject: String,
    returned: Option<SystemTime>,
}

impl Call {
    /// A file that is moved into place keeps an older time, so the call's start is no bound.
    fn explains(&self, file: &str, modified: SystemTime) -> Option<Writer> {
        let names_it =
            self.subject.contains(file) || (self.is_command && self.subject.contains("draft"));
        let writer =
            if names_it { Some(Writer::Agent) } else { self.is_command.then_some(Writer::Command) };
        writer.filter(|_| self.returned.is_none_or(|returned| modified <= returned))
    }
}

#[derive(Default)]
struct Seen {
    calls: Vec<Call>,
    /// The drafts' files that the sandbox lets no command write, with their inodes. It does not
    /// protect a file that the owner's editor has put in the place of one.
    read_only: BTreeMap<String, Option<u64>>,
    /// The files that changed during a command that does not name them.
    doubtful: BTreeSet<String>,
    /// Those of them that the agent has written since.
    written_over: BTreeSet<String>,
}

fn lock(seen: &Mutex<Seen>) -> MutexGuard<'_, Seen> {
    seen.lock().unwrap_or_else(PoisonError::into_inner)
}

fn writer_of(seen: &Mutex<Seen>, file: &str, modified: SystemTime) -> Writer {
    let explained = || {
        let seen = lock(seen);
        let writers = seen.calls.iter().filter_map(|call| call.explains(file, modified));
        writers.max_by_key(|writer| *writer == Writer::Agent)
    };
    if explained().is_none() {
        thread::sleep(EVENT_DELAY.saturating_sub(modified.elapsed().unwrap_or_default()));
    }
    let (writer, mut seen) = (explained(), lock(seen));
    match writer {
        Some(Writer::Command) if seen.read_only.contains_key(file) => {
            Writer::Other(Author::Unknown)
        }
        Some(writer) => {
            if writer == Writer::Command {
                seen.doubtful.insert(file.to_owned());
            } else if seen.doubtful.contains(file) {
                seen.written_over.insert(file.to_owned());
            }
            writer
        }
        None if seen.calls.iter().any(|call| call.is_command) => Writer::Other(Author::Unknown),
        None => Writer::Other(Author::Owner),
    }
}

pub struct Watch {
    task: Task,
    began: SystemTime,
    /// At the start of the run.
    journal_length: usize,
    seen: Arc<Mutex<Seen>>,
    thread: Option<(Sender<()>, JoinHandle<()>)>,
    // Dropped in this order.
    _lock: Lock,
    /// For what the agent writes if this process is killed.
    _unwatched: Unwatched,
}

impl Watch {
    /// Before a run, with the task's lock held. `given` are the threads that the agent gets.
    pub fn begin(task: &Task, given: &LastNotes) -> Result<Self> {
        let _unwatched = Unwatched::begin(task)?;
        let mut store = Store::sync(task)?;
        store.saw(Author::Agent, given)?;
        let _lock = Lock::acquire(&Store::watch_lock(task))?;
        let read_only = store
            .pending()
            .into_iter()
            .filter(Draft::is_protected)
            .map(|it| (it.file.clone(), inode(task, &it.file)));
        let seen = Seen { read_only: read_only.collect(), ..Seen::default() };
        let (began, seen) = (SystemTime::now(), Arc::new(Mutex::new(seen)));
        let (stop, stopped) = mpsc::channel();
        let (watched, shared) = (task.clone(), seen.clone());
        let thread = thread::spawn(move || {
            let mut last = None;
            while stopped.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                let now = Some(files::read_all(&watched));
                // A failure is met again, and reported, when the run ends.
                if now != last && sync(&watched, began, &shared, false).is_ok() {
                    last = now;
                }
            }
        });
        let (task, journal_length) = (task.clone(), store.journal.entries.len());
        Ok(Self {
            task,
            began,
            journal_length,
            seen,
            thread: Some((stop, thread)),
            _lock,
            _unwatched,
        })
    }

    pub fn saw_call(&self, tool: &str, subject: &str) {
        if !matches!(tool, "Read" | "Grep" | "Glob") {
            let (is_command, subject) = (tool == "Bash", subject.to_owned());
            lock(&self.seen).calls.push(Call { is_command, subject, returned: None });
        }
    }

    pub fn saw_return(&self, subject: &str) {
        let is_it = |call: &&mut Call| call.returned.is_none() && call.subject == subject;
        if let Some(call) = lock(&self.seen).calls.iter_mut().find(is_it) {
            call.returned = Some(SystemTime::now());
        }
    }

    /// Between two turns: records what the agent has left, and returns the open drafts.
    pub fn record_turn(&self) -> Result<Vec<Draft>> {
        sync(&self.task, self.began, &self.seen, true)
    }

    /// The version counts as the agent's, since agw only corrects it or carries it over. Nothing
    /// happens if the draft has changed since it was `read`, or the owner has taken it up.
    /// Returns whether it was revised.
    pub fn revise(&self, read: &Draft, text: &str) -> Result<bool> {
        let mut store = Store::sync(&self.task)?;
        if text == read.current.text || !store.is_still_agents(read)? {
            return Ok(false);
        }
        self.saw_call("Write", &read.file);
        let revised = store.revise(read.id, Author::Agent, text);
        self.saw_return(&read.file);
        revised.map(|()| true)
    }

    /// As [`Self::revise`]. Returns whether it was closed.
    pub fn close(&self, read: &Draft, end: End) -> Result<bool> {
        let mut store = Store::sync(&self.task)?;
        let may = store.is_still_agents(read)?;
        may.then(|| store.close(read.id, end)).transpose().map(|_| may)
    }

    /// Counts the drafts from this place in the journal as this run's, which goes on with another.
    pub fn continue_from(&mut self, journal_length: usize) {
        self.journal_length = self.journal_length.min(journal_length);
    }

    /// Whether an agent wrote it in this run, and it is still the agent's.
    pub fn is_new(&self, draft: &Draft) -> bool {
        draft.current.line > self.journal_length && draft.is_agents()
    }

    /// After the run: puts the owner's edits back, and returns the drafts that the run wrote.
    pub fn finish(mut self, warn: &mut dyn FnMut(String)) -> Result<Vec<Draft>> {
        let mut written = self.end()?;
        for file in &lock(&self.seen).written_over {
            warn(format!(
                "{file} changed during a command, and the agent then wrote over it. \
                 If that change was yours, it is in {}",
                files::HISTORY
            ));
        }
        written.retain(|it| it.current.line > self.journal_length && !it.is_protected());
        Ok(written)
    }

    fn end(&mut self) -> Result<Vec<Draft>> {
        let Some((stop, thread)) = self.thread.take() else { return Ok(Vec::new()) };
        drop(stop);
        drop(thread.join());
        sync(&self.task, self.began, &self.seen, true)
    }
}

impl Store<'_> {
    fn is_still_agents(&self, read: &Draft) -> Result<bool> {
        let now = self.get(read.id)?;
        let is_same =
            now.current.line == read.current.line && !self.being_revised.contains(&now.id);
        Ok(is_same && now.end.is_none() && now.is_agents() && now.attempts.is_empty())
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        drop(self.end());
    }
}

fn sync(task: &Task, began: SystemTime, seen: &Mutex<Seen>, has_ended: bool) -> Result<Vec<Draft>> {
    let mut store = Store::lock(task)?;
    let writer_of = &|file: &str, modified| writer_of(seen, file, modified);
    store.reconcile(Changes::InRun { began, writer_of, has_ended })?;
    lock(seen).read_only.retain(|file, first| inode(task, file) == *first);
    Ok(store.pending())
}

fn inode(task: &Task, file: &str) -> Option<u64> {
    Some(task.folder.join(files::path(file)).symlink_metadata().ok()?.ino())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_during_a_command_is_kept_if_no_command_could_make_it_and_else_reported() {
        let seen =
            Mutex::new(Seen { read_only: [("01-a.md".into(), None)].into(), ..Seen::default() });
        let call =
            |subject: &str| Call { is_command: true, subject: subject.into(), returned: None };
        let writer = |file| writer_of(&seen, file, SystemTime::now());
        lock(&seen).calls.push(call("cargo test"));
        assert_eq!(writer("01-a.md"), Writer::Other(Author::Unknown));
        assert_eq!(writer("02-b.md"), Writer::Command);
        lock(&seen).calls.push(call("tee 02-b.md"));
        assert_eq!(writer("02-b.md"), Writer::Agent);
        assert_eq!(lock(&seen).written_over, ["02-b.md".into()].into());
    }

    #[test]
    fn a_call_explains_a_change_until_it_returns() {
        let at = |seconds| SystemTime::UNIX_EPOCH + Duration::from_secs(seconds);
        for (is_command, subject, returned, explains) in [
            (false, "/my work/_scratch/drafts/01-a.md", None, Some(Writer::Agent)),
            (false, "/my work/_scratch/drafts/01-a.md", Some(at(10)), Some(Writer::Agent)),
            (false, "/my work/_scratch/drafts/01-a.md", Some(at(9)), None),
            (false, "/my work/_scratch/drafts/02-b.md", None, None),
            (true, "sed -i s/a/b/ _scratch/drafts/*", None, Some(Writer::Agent)),
            (true, "ls _scratch/drafts", Some(at(9)), None),
            (true, "cargo test", None, Some(Writer::Command)),
        ] {
            let call = Call { is_command, subject: subject.into(), returned };
            assert_eq!(call.explains("01-a.md", at(10)), explains, "{subject} {returned:?}");
        }
    }
}
