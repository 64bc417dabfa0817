//! The sections and values of `agent-worker.yaml`. Every single value arrives as text.

use std::time::Duration;

use clap::ValueEnum;
use serde::Deserialize;
use serde_json::Value;
use tracing::Level;

use crate::common::text;
use crate::worker::feeds::tickets::config::{MOST_PARALLEL, MOST_RETRIES};
use crate::worker::harness::HarnessKind;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct File {
    pub version: Option<Number>,
    pub linear: LinearSection,
    pub repo: RepoSection,
    pub hooks: HooksSection,
    pub executor: Option<ExecutorSection>,
    /// An older name of `executor`.
    pub claude: Option<ExecutorSection>,
    pub log: LogSection,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct LinearSection {
    pub project_id: Option<Text>,
    pub poll_interval_seconds: Option<Seconds>,
    pub statuses: StatusesSection,
}

#[derive(Default, Deserialize)]
pub struct StatusesSection {
    pub ready: Option<Text>,
    pub in_progress: Option<Text>,
    pub done: Option<Text>,
    pub failed: Option<Text>,
}

#[derive(Default, Deserialize)]
pub struct RepoSection {
    pub path: Option<Text>,
    pub target: Option<Text>,
    pub lease_seconds: Option<Seconds>,
}

#[derive(Default, Deserialize)]
pub struct HooksSection {
    pub pre: Option<Commands>,
    pub post: Option<Commands>,
    pub timeout_seconds: Option<Seconds>,
}

#[derive(Default, Deserialize)]
pub struct ExecutorSection {
    pub r#type: Option<Program>,
    pub model: Option<Text>,
    pub timeout_seconds: Option<Seconds>,
    pub retries: Option<Retries>,
    pub parallel: Option<Parallel>,
}

#[derive(Default, Deserialize)]
pub struct LogSection {
    pub file: Option<Text>,
    pub level: Option<LogLevel>,
}

/// serde passes an error on as text. This stands between the wrong value and what is wanted.
pub const SEPARATOR: char = '\0';

/// Declares a type for one kind of value: what is wanted, and how to read it.
macro_rules! value {
    ($name:ident($inner:ty), $wanted:expr, $read:expr) => {
        pub struct $name(pub $inner);

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                let value = Value::deserialize(from)?;
                let read: fn(&Value) -> Option<$inner> = $read;
                let shown = text::one_line(&value.to_string(), 80);
                let wrong = || serde::de::Error::custom(format!("{shown}{SEPARATOR}{}", $wanted));
                read(&value).map(Self).ok_or_else(wrong)
            }
        }
    };
}

value!(Text(String), "one value", |value| Some(value.as_str()?.trim().to_owned()));
value!(Number(f64), "a plain number", number);
value!(Retries(u8), format!("a whole number from 0 to {MOST_RETRIES}"), |value| {
    (0..=MOST_RETRIES).find(|count| Some(f64::from(*count)) == number(value))
});
value!(Parallel(usize), format!("a whole number from 1 to {MOST_PARALLEL}"), |value| {
    (1..=MOST_PARALLEL).find(|count| Some(*count as f64) == number(value))
});
value!(Seconds(Duration), "a plain number of seconds, more than 0", |value| {
    let time = Duration::try_from_secs_f64(number(value)?).ok();
    time.filter(|time| !time.is_zero() && time.as_secs() < u32::MAX.into())
});
value!(
    Program(HarnessKind),
    text::list(HarnessKind::all().map(|it| it.to_string()), "or"),
    |value| { HarnessKind::from_str(value.as_str()?.trim(), true).ok() }
);
value!(LogLevel(Level), "debug, info, warn or error", |value| {
    match value.as_str()?.trim().to_lowercase().as_str() {
        "warning" => Some(Level::WARN),
        name @ ("debug" | "info" | "warn" | "error") => name.parse().ok(),
        _ => None,
    }
});
value!(
    Commands(Vec<String>),
    "a list of commands, each in double quotes if it holds `: `",
    |value| {
        let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        items.iter().map(|item| item.as_str().map(str::to_owned)).collect()
    }
);

fn number(value: &Value) -> Option<f64> {
    value.as_str()?.trim().parse().ok()
}
