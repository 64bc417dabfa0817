//! `[queue]` of the config file.

use std::time::Duration;

use serde::{Deserialize, Deserializer};

use super::Work;
use crate::common::typed::duration;

const MINUTE: Duration = Duration::from_mins(1);
const DAY: Duration = Duration::from_hours(24);

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct QueueConfig {
    #[serde(deserialize_with = "interval")]
    pub interval: Duration,
    #[serde(deserialize_with = "places")]
    pub parallel: usize,
    pub runs_per_poll: usize,
    pub runs_per_five_hours: usize,
    pub runs_per_day: DailyCaps,
    #[serde(deserialize_with = "dollars")]
    pub daily_budget_usd: f64,
    #[serde(deserialize_with = "duration")]
    pub cooldown: Duration,
    /// How often a pipeline is mended before it must pass once.
    pub pipeline_fixes: u32,
    /// The start of a review bot's login, or of its check's name.
    pub bots: Vec<String>,
    #[serde(deserialize_with = "duration")]
    pub bot_wait: Duration,
    #[serde(deserialize_with = "duration")]
    pub idle_after: Duration,
    #[serde(deserialize_with = "duration")]
    pub clean_after: Duration,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a cap for each kind, such as { review = 5 }")]
pub struct DailyCaps {
    pub review: usize,
    pub fix: usize,
    pub triage: usize,
    pub ticket: usize,
}

impl Default for QueueConfig {
    fn default() -> Self {
        Self {
            interval: 10 * MINUTE,
            parallel: 2,
            runs_per_poll: 3,
            runs_per_five_hours: 8,
            runs_per_day: DailyCaps::default(),
            daily_budget_usd: 20.0,
            cooldown: 30 * MINUTE,
            pipeline_fixes: 2,
            bots: ["coderabbit", "copilot", "GitLabDuo", "greptile"].map(String::from).into(),
            bot_wait: 20 * MINUTE,
            idle_after: 14 * DAY,
            clean_after: 3 * DAY,
        }
    }
}

impl Default for DailyCaps {
    fn default() -> Self {
        Self { review: 10, fix: 6, triage: 10, ticket: 6 }
    }
}

impl QueueConfig {
    pub fn daily_cap(&self, work: Work) -> usize {
        let caps = &self.runs_per_day;
        match work {
            Work::Review => caps.review,
            Work::Fix => caps.fix,
            Work::Triage => caps.triage,
            Work::Ticket => caps.ticket,
        }
    }

    pub fn is_review_bot(&self, name: &str) -> bool {
        let name = name.to_lowercase();
        let mut known = self.bots.iter().map(|bot| bot.trim().trim_end_matches("[bot]"));
        known.any(|bot| !bot.is_empty() && name.starts_with(&bot.to_lowercase()))
    }
}

fn interval<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    Some(duration(deserializer)?)
        .filter(|interval| !interval.is_zero())
        .ok_or_else(|| serde::de::Error::custom("the interval must be longer than zero"))
}

fn places<'de, D: Deserializer<'de>>(deserializer: D) -> Result<usize, D::Error> {
    Some(usize::deserialize(deserializer)?).filter(|places| *places > 0).ok_or_else(|| {
        serde::de::Error::custom("parallel must be 1 or more; `agw-run pause` holds all runs")
    })
}

fn dollars<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    Some(f64::deserialize(deserializer)?)
        .filter(|dollars| *dollars >= 0.0)
        .ok_or_else(|| serde::de::Error::custom("the budget must be zero or more"))
}
