//! Work on other threads. Each job ends in a change to the inbox, which the main loop applies.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, Receiver, Sender};

use anyhow::{Result, anyhow};

use super::model::Inbox;
use crate::worker::publish::view::Tone;

pub type Update = Box<dyn FnOnce(&mut Inbox) -> Result<()> + Send>;

pub struct Jobs {
    sender: Sender<Update>,
    updates: Receiver<Update>,
    /// How many the owner may be waiting for.
    pub running: usize,
}

impl Jobs {
    pub fn new() -> Self {
        let (sender, updates) = mpsc::channel();
        Self { sender, updates, running: 0 }
    }

    pub fn start<T: Send + 'static>(
        &mut self,
        job: impl FnOnce() -> Result<T> + Send + 'static,
        then: impl FnOnce(&mut Inbox, Result<T>) -> Result<()> + Send + 'static,
    ) {
        self.running += 1;
        self.start_long(job, |inbox, result| {
            inbox.jobs.running -= 1;
            then(inbox, result)
        });
    }

    /// For a job that takes minutes, during which the inbox counts as idle.
    pub fn start_long<T: Send + 'static>(
        &self,
        job: impl FnOnce() -> Result<T> + Send + 'static,
        then: impl FnOnce(&mut Inbox, Result<T>) -> Result<()> + Send + 'static,
    ) {
        let sender = self.sender.clone();
        std::thread::spawn(move || {
            // Without a result, a send would seem to go on for ever.
            let result = catch_unwind(AssertUnwindSafe(job));
            let result = result.unwrap_or_else(|panic| {
                let said = panic.downcast_ref::<String>().map(String::as_str);
                let said = said.or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic");
                Err(anyhow!("internal error in agw: {said}"))
            });
            drop(sender.send(Box::new(move |inbox| then(inbox, result))));
        });
    }

    /// Lets a job show a message before it ends.
    pub fn reporter(&self, tone: Tone) -> impl Fn(&str) + Send + Sync + use<> {
        let sender = self.sender.clone();
        move |news| {
            let news = news.to_owned();
            drop(sender.send(Box::new(move |inbox| {
                inbox.say(tone, news);
                Ok(())
            })));
        }
    }

    pub fn finished(&self) -> Option<Update> {
        self.updates.try_recv().ok()
    }
}
