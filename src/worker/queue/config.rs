//! `[queue]` of the config file.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Deserializer};

use crate::common::typed::duration;
use crate::worker::run::RunKind;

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
    #[serde(deserialize_with = "daily_caps")]
    pub runs_per_day: BTreeMap<RunKind, usize>,
    #[serde(deserialize_with = "dollars")]
    pub daily_budget_usd: f64,
    #[serde(deserialize_with = "duration")]
    pub cooldown: Duration,
    /// How often a pipeline is fixed before it must pass once.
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

impl Default for QueueConfig {
    fn default() -> Self {
        Self {
            interval: 10 * MINUTE,
            parallel: 2,
            runs_per_poll: 3,
            runs_per_five_hours: 8,
            runs_per_day: BTreeMap::new(),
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

impl QueueConfig {
    pub fn daily_cap(&self, work: RunKind) -> usize {
        self.runs_per_day.get(&work).copied().unwrap_or(work.daily_cap)
    }

    pub fn is_review_bot(&self, name: &str) -> bool {
        let name = name.to_lowercase();
        let mut known = self.bots.iter().map(|bot| bot.trim().trim_end_matches("[bot]"));
        known.any(|bot| !bot.is_empty() && name.starts_with(&bot.to_lowercase()))
    }
}

fn daily_caps<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<BTreeMap<RunKind, usize>, D::Error> {
    let is_wrong = "expected a cap for each kind, such as { review = 5 }";
    let typed = BTreeMap::<String, usize>::deserialize(deserializer)
        .map_err(|_| serde::de::Error::custom(is_wrong))?;
    let kind = |name: &str| {
        let unknown =
            || serde::de::Error::unknown_field(name, <RunKind as strum::VariantNames>::VARIANTS);
        RunKind::all().find(|kind| kind.to_string() == name).ok_or_else(unknown)
    };
    typed.iter().map(|(name, cap)| Ok((kind(name)?, *cap))).collect()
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
