//! `agw-run costs`.

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::Result;
use jiff::tz::TimeZone;
use serde::Serialize;

use crate::common::text;
use crate::common::text::dollars;
use crate::worker::app::App;
use crate::worker::cli::first_of_days;
use crate::worker::run::ledger::{self, Entry};

#[derive(Debug, clap::Args)]
pub struct CostsArgs {
    /// How many days to cover, today included
    #[arg(long, default_value_t = 30, value_parser = clap::value_parser!(u16).range(1..))]
    days: u16,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Default, Serialize)]
struct Sum {
    runs: u32,
    usd: f64,
    /// Runs that are under way, or whose harness gave no cost.
    runs_without_cost: u32,
}

#[derive(Default, Serialize)]
struct Costs {
    total: Sum,
    by_day: BTreeMap<String, Sum>,
    by_task: BTreeMap<String, Sum>,
    by_model: BTreeMap<String, Sum>,
}

impl Costs {
    fn add(&mut self, entry: &Entry, zone: &TimeZone) {
        let day = entry.started.to_zoned_datetime(zone.clone()).date().to_string();
        let model = entry.model.clone().unwrap_or_else(|| "default".into());
        for sum in [
            &mut self.total,
            self.by_day.entry(day).or_default(),
            self.by_task.entry(entry.task.to_string()).or_default(),
            self.by_model.entry(model).or_default(),
        ] {
            sum.runs += 1;
            sum.usd += entry.cost.unwrap_or(0.0);
            sum.runs_without_cost += u32::from(entry.cost.is_none());
        }
    }
}

impl CostsArgs {
    pub fn show(&self, app: &App) -> Result<()> {
        let (zone, mut costs) = (TimeZone::system(), Costs::default());
        let (first, from) = first_of_days(self.days)?;
        for entry in ledger::since(&app.dirs, from)? {
            costs.add(&entry, &zone);
        }
        let mut out = anstream::stdout().lock();
        if self.json {
            return Ok(writeln!(out, "{}", serde_json::to_string_pretty(&costs)?)?);
        }
        if costs.total.runs == 0 {
            return Ok(writeln!(out, "No runs since {first}")?);
        }
        let tables = [("Day", &costs.by_day), ("Task", &costs.by_task), ("Model", &costs.by_model)];
        let names = tables.iter().flat_map(|(_, sums)| sums.keys());
        let width = names.map(|name| name.chars().count()).max().unwrap_or(0).clamp(16, 60);
        let row = |name: &str, sum: &Sum| {
            format!(
                "{:<width$}  {:>5}  {:>9}",
                text::one_line(name, width),
                sum.runs,
                dollars(sum.usd)
            )
        };
        let bold = anstyle::Style::new().bold();
        for (heading, sums) in tables {
            let mut rows: Vec<_> = sums.iter().collect();
            if heading != "Day" {
                rows.sort_by(|(_, one), (_, other)| other.usd.total_cmp(&one.usd));
            }
            writeln!(out, "{bold}{heading:<width$}  {:>5}  {:>9}{bold:#}", "Runs", "Cost")?;
            rows.into_iter().try_for_each(|(name, sum)| writeln!(out, "{}", row(name, sum)))?;
            writeln!(out)?;
        }
        writeln!(out, "{bold}{}{bold:#}", row(&format!("Since {first}"), &costs.total))?;
        if let unknown @ 1.. = costs.total.runs_without_cost {
            writeln!(out, "Runs that have reported no cost, and count as $0: {unknown}")?;
        }
        Ok(())
    }
}
