//! The desktop notification that drafts are ready.

use std::time::Duration;

use super::Draft;
use crate::common::process::Process;
use crate::worker::task::Task;

/// The texts are arguments, never part of the script.
const APPLE_SCRIPT: [&str; 3] =
    ["on run argv", "display notification (item 2 of argv) with title (item 1 of argv)", "end run"];

/// A machine without a desktop shows nothing, and that is no fault.
pub fn ready(task: &Task, drafts: &[Draft]) {
    let Some(first) = drafts.first() else { return };
    let title = match drafts.len() {
        1 => format!("agw: a draft for {}", task.name),
        count => format!("agw: {count} drafts for {}", task.name),
    };
    let body = format!("Next: {}", first.summary());
    let notifier = if cfg!(target_os = "macos") {
        Process::new("osascript")
            .args(APPLE_SCRIPT.iter().flat_map(|line| ["-e", line]))
            .args([title, body])
    } else {
        // The body is markup, and notify-send also reads backslash escapes in it.
        let body = body.replace('&', "&amp;").replace('<', "&lt;").replace('\\', "\\\\");
        Process::new("notify-send").args(["--app-name=agw", "--", &title, &body])
    };
    drop(notifier.limit(Duration::from_secs(5)).run());
}
