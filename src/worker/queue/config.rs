//! `[queue]` of the config file.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::common::typed::duration;
use crate::worker::run::RunKind;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct QueueConfig {
    #[serde(deserialize_with = "interval")]
    pub interval: Duration,
    #[serde(deserialize_with = "parallel")]
    pub parallel: usize,
    pub runs_per_poll: usize,
    pub runs_per_five_hours: usize,
    #[serde(deserialize_with = "daily_caps")]
    pub runs_per_day: DailyCaps,
    #[serde(deserialize_with = "dollars")]
    pub daily_budget_usd: f64,
    #[serde(deserialize_with = "duration")]
    pub cooldown: Duration,
    /// The most attempts to fix a pipeline that has not passed in between.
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
            interval: Duration::from_mins(10),
            parallel: 2,
            runs_per_poll: 3,
            runs_per_five_hours: 30,
            runs_per_day: BTreeMap::new(),
            daily_budget_usd: 20.0,
            cooldown: Duration::from_mins(30),
            pipeline_fixes: 2,
            bots: ["coderabbit", "copilot", "GitLabDuo", "greptile"].map(String::from).into(),
            bot_wait: Duration::from_mins(20),
            idle_after: Duration::from_hours(14 * 24),
            clean_after: Duration::from_hours(3 * 24),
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

type DailyCaps = BTreeMap<RunKind, usize>;

/// Reads a plain map, with a better message for a value that is none.
fn daily_caps<'de, D: Deserializer<'de>>(from: D) -> Result<DailyCaps, D::Error> {
    struct Caps;
    impl<'de> Visitor<'de> for Caps {
        type Value = DailyCaps;

        fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
            f.write_str("a cap for each kind, such as { review = 5 }")
        }

        fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<DailyCaps, A::Error> {
            DailyCaps::deserialize(MapAccessDeserializer::new(map))
        }
    }
    from.deserialize_map(Caps)
}

fn interval<'de, D: Deserializer<'de>>(from: D) -> Result<Duration, D::Error> {
    require(duration(from)?, |it| !it.is_zero(), "the interval must be longer than zero")
}

fn parallel<'de, D: Deserializer<'de>>(from: D) -> Result<usize, D::Error> {
    let rule = "parallel must be 1 or more; to start no runs, use `agw-run pause`";
    require(usize::deserialize(from)?, |it| *it > 0, rule)
}

fn dollars<'de, D: Deserializer<'de>>(from: D) -> Result<f64, D::Error> {
    require(f64::deserialize(from)?, |it| *it >= 0.0, "the budget must be zero or more")
}

fn require<T, E: Error>(value: T, is_valid: fn(&T) -> bool, rule: &str) -> Result<T, E> {
    if is_valid(&value) { Ok(value) } else { Err(E::custom(rule)) }
}
