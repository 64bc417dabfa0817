//! A run's log. Every event goes here, and each warning to the task's row as well.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use jiff::Timestamp;

use crate::common::confined::Confined;
use crate::common::store;
use crate::worker::harness::Event;
use crate::worker::run::RunRequest;
use crate::worker::task::{Notices, Task};

const LOGS_KEPT: usize = 20;

pub struct RunLog<'a> {
    pub path: PathBuf,
    task: &'a Task,
    file: File,
    notices: Notices,
    is_background: bool,
}

impl<'a> RunLog<'a> {
    pub fn open(task: &'a Task, request: &RunRequest, first_notices: &[String]) -> Result<Self> {
        let folder = task.logs();
        store::make_folder(&folder)?;
        for old in Confined::new(&folder).list("").iter().rev().skip(LOGS_KEPT - 1) {
            store::remove(&folder.join(old))?;
        }
        let time = Timestamp::now().strftime("%Y%m%dT%H%M%S%.3f").to_string();
        let path = folder.join(format!("{time}-{}.log", request.kind.recorded_as));
        let file = store::writing(&path, File::create(&path))?;
        // These add to what the last run left for the owner.
        let continues_last_run = request.only_instructions || request.is_retry;
        let kept = Some(Notices::load(task)?).filter(|it| it.are_late || continues_last_run);
        let notices = Notices { are_late: false, ..kept.unwrap_or_default() };
        notices.save(task)?;
        let mut log = Self { path, task, file, notices, is_background: request.is_background };
        first_notices.iter().for_each(|notice| log.add(&Event::Warning(notice.clone())));
        Ok(log)
    }

    /// A log that cannot be written is no reason to end the run.
    pub fn add(&mut self, event: &Event) {
        let _ = writeln!(self.file, "{} {event}", jiff::ZonedDateTime::now().strftime("%T"));
        if let Event::Warning(notice) = event {
            self.notices.add(notice, self.is_background);
            let _ = self.notices.save(self.task);
        }
    }
}
