//! Looks after a task's drafts while an agent runs.
//!
//! Each version is taken into the journal as it appears, so neither a crash nor the agent's next
//! write can lose one. A change to a draft that no tool call has named is the owner's.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, SystemTime};

use anyhow::Result;

use super::sync::Changes;
use super::threads::LastNotes;
use super::{Author, Draft, Store, files};
use crate::common::lock::Lock;
use crate::worker::task::Task;

const TICK: Duration = Duration::from_millis(100);
/// How late the news of a tool call may reach us.
const SLACK: Duration = Duration::from_millis(500);
/// How long one write of a file may go on showing changes.
const ONE_WRITE: Duration = Duration::from_secs(1);

#[derive(Default)]
struct Calls {
    /// The command or path of each tool call so far. One that only reads counts as empty.
    subjects: Vec<String>,
    /// The modification times of each file that were put down to the agent.
    explained: BTreeMap<String, BTreeSet<SystemTime>>,
}

type Shared = Mutex<Calls>;

fn lock(calls: &Shared) -> MutexGuard<'_, Calls> {
    calls.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Calls {
    /// A command may write any number of times. A tool that writes one file explains one change.
    fn explain(&mut self, file: &str, modified: SystemTime) -> bool {
        let is_path = |call: &&String| {
            let path = call.strip_suffix(".md").and_then(|it| it.rsplit_once("_scratch/drafts/"));
            path.is_some() && (call.starts_with('/') || !call.contains(char::is_whitespace))
        };
        let (paths, commands): (Vec<_>, Vec<_>) = self.subjects.iter().partition(is_path);
        let writes = paths.iter().filter(|path| path.ends_with(&format!("/{file}"))).count();
        let explained = self.explained.entry(file.to_owned()).or_default();
        // Until a harness has reported a call, its silence proves nothing.
        let is_agents = self.subjects.is_empty()
            || commands.iter().any(|call| call.contains(file) || call.contains("draft"))
            || writes > explained.len()
            || explained.last().is_some_and(|last| modified <= *last + ONE_WRITE);
        explained.extend(is_agents.then_some(modified));
        is_agents
    }
}

fn author_of(calls: &Shared, file: &str, modified: SystemTime) -> Author {
    if !lock(calls).explain(file, modified) {
        thread::sleep(SLACK.saturating_sub(modified.elapsed().unwrap_or_default()));
    }
    if lock(calls).explain(file, modified) { Author::Agent } else { Author::Owner }
}

pub struct Watch {
    task: Task,
    began: SystemTime,
    /// How long the journal was.
    known: usize,
    calls: Arc<Shared>,
    thread: Option<(Sender<()>, JoinHandle<()>)>,
    _lock: Lock,
}

impl Watch {
    /// Before a run, with the task's lock held. `given` are the threads that the agent gets.
    pub fn begin(task: &Task, given: &LastNotes) -> Result<Self> {
        let mut store = Store::open(task)?;
        store.saw(Author::Agent, given)?;
        let _lock = Lock::acquire(&Store::watch_lock(task))?;
        let (began, calls) = (SystemTime::now(), Arc::<Shared>::default());
        let (stop, stopped) = mpsc::channel();
        let (watched, shared) = (task.clone(), calls.clone());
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
        let (task, known) = (task.clone(), store.journal.entries.len());
        Ok(Self { task, began, known, calls, thread: Some((stop, thread)), _lock })
    }

    pub fn saw_call(&self, tool: &str, subject: &str) {
        let only_reads = matches!(tool, "Read" | "Grep" | "Glob");
        lock(&self.calls).subjects.push(if only_reads {
            String::new()
        } else {
            subject.to_owned()
        });
    }

    /// After the run: puts the owner's edits back, and returns the drafts that the run wrote.
    pub fn finish(mut self) -> Result<Vec<Draft>> {
        let mut written = self.end()?;
        written.retain(|it| it.current.line > self.known && it.current.by != Author::Owner);
        Ok(written)
    }

    fn end(&mut self) -> Result<Vec<Draft>> {
        let Some((stop, thread)) = self.thread.take() else { return Ok(Vec::new()) };
        drop(stop);
        drop(thread.join());
        sync(&self.task, self.began, &self.calls, true)
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        drop(self.end());
    }
}

fn sync(task: &Task, began: SystemTime, calls: &Shared, has_ended: bool) -> Result<Vec<Draft>> {
    let mut store = Store::lock(task)?;
    let author_of = &|file: &str, modified| author_of(calls, file, modified);
    store.sync(Changes::InRun { began, author_of, has_ended })?;
    Ok(store.pending())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_write_explains_one_change() {
        let at = |seconds| SystemTime::UNIX_EPOCH + Duration::from_secs(seconds);
        let subjects = vec!["/my work/_scratch/drafts/01-a.md".into(), "cargo test".into()];
        let mut calls = Calls { subjects, ..Calls::default() };
        assert!(!calls.explain("02-b.md", at(10)));
        assert!(calls.explain("01-a.md", at(10)) && calls.explain("01-a.md", at(10)));
        assert!(!calls.explain("01-a.md", at(60)));
        calls.subjects.push("sed -i s/a/b/ _scratch/drafts/*".into());
        assert!(calls.explain("01-a.md", at(70)) && calls.explain("01-a.md", at(80)));
    }
}
