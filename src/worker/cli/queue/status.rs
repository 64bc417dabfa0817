//! The queue as a table for a terminal.

use std::fmt::Write as _;
use std::io::{Write, stdout};

use anstream::AutoStream;
use anstyle::{AnsiColor, Style};
use anyhow::Result;

use crate::common::text;
use crate::worker::app::App;
use crate::worker::cli::with_remedy;
use crate::worker::queue::{Row, RunState, Status};

const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
const RED: Style = AnsiColor::Red.on_default();
const GREEN: Style = AnsiColor::Green.on_default();
const YELLOW: Style = AnsiColor::Yellow.on_default();
/// A title gets more than this where the terminal has room.
const TITLE_WIDTH: usize = 50;

pub fn print(app: &App, status: &Status) -> Result<()> {
    let mut page = String::new();
    for problem in &status.problems {
        let style = if problem.needs_owner { RED } else { DIM };
        let remedy = with_remedy("", problem.remedy.as_ref());
        writeln!(page, "{style}! {}: {}{style:#}{remedy}", problem.source, problem.cause)?;
    }
    let widest = |text: fn(&Row) -> &str| {
        status.rows.iter().map(|row| text(row).chars().count()).max().unwrap_or(0).min(36)
    };
    let (tasks, actions) = (widest(|row| &row.task), widest(|row| &row.action));
    let columns: usize =
        rustix::termios::tcgetwinsize(stdout()).map_or(0, |size| size.ws_col.into());
    for row in &status.rows {
        let style = if row.is_quiet() { DIM } else { BOLD };
        let found =
            if row.findings.is_empty() { String::new() } else { format!("{}  ", row.findings) };
        let others = tasks + actions + found.len() + row.reason_and_blocked().len() + 8;
        let title = text::one_line(&row.title, columns.saturating_sub(others).max(TITLE_WIDTH));
        let why = if row.run == RunState::Failed { RED } else { DIM };
        let (Row { task, action, .. }, reason) = (row, row.reason_and_blocked());
        writeln!(
            page,
            "{style}{task:tasks$}{style:#}  {action:actions$}  {title}  {YELLOW}{found}{YELLOW:#}{why}({reason}){why:#}"
        )?;
        for notice in &row.notices {
            writeln!(page, "{:tasks$}  {YELLOW}Notice:{YELLOW:#} {notice}", "")?;
        }
        if let Some(next) = &row.next {
            writeln!(page, "{:tasks$}  {GREEN}Next:{GREEN:#} {next}", "")?;
        }
    }
    let items = text::count(status.rows.len(), "item");
    let paused = if status.is_paused { " Paused until `agw-run resume`." } else { "" };
    let advice = match status.polled_at {
        None if app.config.forges.is_empty() && app.config.tickets.is_empty() => {
            " `agw-run init` finds your forges."
        }
        None if status.problems.is_empty() => " `agw-run poll` reads the queue.",
        _ => "",
    };
    writeln!(page, "{items}, {}.{paused}{advice}", status.age())?;
    // Stripping the colours on the way out would take a system call for each line.
    let mut shown = AutoStream::new(Vec::new(), AutoStream::choice(&stdout()));
    shown.write_all(page.as_bytes())?;
    Ok(stdout().write_all(&shown.into_inner())?)
}
