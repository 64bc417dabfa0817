//! What is done about the caches around a run that edits. They only save time, so nothing that
//! goes wrong here fails the run.

use anyhow::Result;

use super::Settings;
use crate::common::error;
use crate::worker::harness::Event;
use crate::worker::run::RunRequest;
use crate::worker::sandbox::rustup::Substitute;
use crate::worker::sandbox::{cache_limit, warm};
use crate::worker::task::Task;

type Stop<'a> = &'a dyn Fn() -> bool;
type OnEvent<'a> = &'a mut dyn FnMut(&Event);

pub fn before_run(settings: &Settings, task: &Task, run: &RunRequest, stop: Stop, tell: OnEvent) {
    if !run.edits() {
        return;
    }
    let settings = &settings.run.harness.sandbox;
    if let Ok(Some(substitute)) = Substitute::of(settings, task) {
        let remedy = format!("`rustup toolchain install {}` adds it", substitute.pinned);
        tell(&Event::Warning(format!("{substitute}; {remedy}")));
    }
    let bytes = or_tell(
        warm::restore(settings, task, stop),
        "The build starts without cached output",
        tell,
    );
    if bytes > 0 {
        let size = bytes.div_ceil(1_000_000);
        tell(&Event::Notice(format!("Reused {size} MB of compiled dependencies")));
    }
}

pub fn after_run(settings: &Settings, task: &Task, run: &RunRequest, stop: Stop, tell: OnEvent) {
    if !run.edits() || !task.folder.is_dir() || stop() {
        return;
    }
    let settings = &settings.run.harness.sandbox;
    or_tell(warm::save(settings, task, stop), "The build output was not saved", tell);
    if or_tell(cache_limit::enforce(settings, task), "The caches were not trimmed", tell) {
        let notice = "This task's cache was removed to keep within `[run] cache_gb`, so the next run builds from scratch";
        tell(&Event::Warning(notice.into()));
    }
}

fn or_tell<T: Default>(result: Result<T>, consequence: &str, tell: OnEvent) -> T {
    result.unwrap_or_else(|cause| {
        tell(&Event::Warning(format!("{consequence}: {}", error::describe_inline(&cause))));
        T::default()
    })
}
