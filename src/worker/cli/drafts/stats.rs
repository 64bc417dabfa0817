//! `agw-run stats`.

use std::io::Write;

use anyhow::Result;
use jiff::Timestamp;

use crate::common::error::tell;
use crate::common::store;
use crate::worker::app::App;
use crate::worker::cli::first_of_days;
use crate::worker::stats::{Stats, page};

const FORMAT_VERSION: u32 = 1;

pub fn run(app: &App, days: Option<u16>, json: bool) -> Result<()> {
    let (first, from) = days.map(first_of_days).transpose()?.unzip();
    let stats = Stats::since(&app.dirs, from.unwrap_or(Timestamp::UNIX_EPOCH))?;
    tell(&Vec::from_iter(stats.problems.iter().map(|problem| format!("Not counted: {problem}"))));
    match json {
        true => Ok(anstream::stdout().write_all(&store::json_line(FORMAT_VERSION, &stats)?)?),
        false => Ok(super::print(page::of(&stats, first))?),
    }
}
