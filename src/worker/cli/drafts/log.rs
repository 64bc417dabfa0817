//! `agw-run log`.

use std::io::{BufRead, BufReader, Write};
use std::time::Duration;

use anyhow::{Context, Result};

use crate::common::error::problem;
use crate::common::text;
use crate::worker::app::App;
use crate::worker::task::{Holder, Task, TaskLock};

const PAUSE: Duration = Duration::from_millis(200);

pub fn run(app: &App, task: &Task, follow: bool) -> Result<()> {
    let is_followed =
        || anyhow::Ok(follow && TaskLock::holder(&app.dirs, &task.name)? == Some(Holder::Worker));
    let (mut open, mut line) = (None, Vec::new());
    loop {
        // Asked before the reading, so that the run's last lines are not missed.
        let goes_on = is_followed()?;
        // A run that is still setting up has no log yet.
        if let Some(path) =
            task.last_log().filter(|it| open.as_ref().is_none_or(|(was, _)| was != it))
        {
            let file = std::fs::File::open(&path);
            let file = file.with_context(|| format!("cannot read {}", path.display()))?;
            open = Some((path, BufReader::new(file)));
        }
        if let Some((_, log)) = &mut open {
            while log.read_until(b'\n', &mut line)? > 0 && (line.ends_with(b"\n") || !goes_on) {
                let shown = text::printable(&String::from_utf8_lossy(&std::mem::take(&mut line)));
                std::io::stdout().write_all(shown.as_bytes())?;
            }
        }
        if !goes_on {
            let hint = format!("`agw-run {}` starts one", task.name);
            return open
                .map(drop)
                .ok_or_else(|| problem(format!("{} has not been run yet", task.name), hint));
        }
        std::thread::sleep(PAUSE);
    }
}
