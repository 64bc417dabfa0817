//! Looks after a task's drafts while an agent runs.
//!
//! Each version is taken into the journal as it appears, so neither a crash nor the agent's next
//! write can lose one. A change to a draft that no tool call has named is the owner's.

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

/// The command or path of each tool call so far. One that only reads counts as empty.
#[derive(Default)]
struct Calls(Mutex<Vec<String>>);

impl Calls {
    fn so_far(&self) -> MutexGuard<'_, Vec<String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn author_of(&self, file: &str) -> Author {
        let may_write = |call: &String| {
            let is_one_other_file = call.ends_with(".md") && !call.contains(char::is_whitespace);
            call.contains(file) || (call.contains("draft") && !is_one_other_file)
        };
        // Until a harness has reported a call, its silence proves nothing.
        let is_agents = || {
            let calls = self.so_far();
            calls.is_empty() || calls.iter().any(may_write)
        };
        if !is_agents() {
            thread::sleep(SLACK);
        }
        if is_agents() { Author::Agent } else { Author::Owner }
    }
}

pub struct Watch {
    task: Task,
    began: SystemTime,
    /// How long the journal was.
    known: usize,
    calls: Arc<Calls>,
    thread: Option<(Sender<()>, JoinHandle<()>)>,
    _lock: Lock,
}

impl Watch {
    /// Before a run, with the task's lock held. `given` are the threads that the agent gets.
    pub fn begin(task: &Task, given: &LastNotes) -> Result<Self> {
        let mut store = Store::open(task)?;
        store.saw(Author::Agent, given)?;
        let _lock = Lock::acquire(&Store::watch_lock(task))?;
        let (began, calls) = (SystemTime::now(), Arc::<Calls>::default());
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
        self.calls.so_far().push(if only_reads { String::new() } else { subject.to_owned() });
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

fn sync(task: &Task, began: SystemTime, calls: &Calls, has_ended: bool) -> Result<Vec<Draft>> {
    let mut store = Store::lock(task)?;
    store.sync(Changes::InRun { began, author_of: &|file| calls.author_of(file), has_ended })?;
    Ok(store.pending())
}
