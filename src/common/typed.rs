//! Paths and durations as people type them.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Deserializer};

/// A path from the config file: `~/x`, `$HOME/x` and a relative `x` all start at the home folder.
pub fn from_home(path: &Path, home: &Path) -> PathBuf {
    let below = ["~", "$HOME", "${HOME}"].iter().find_map(|name| path.strip_prefix(name).ok());
    path_clean::clean(home.join(below.unwrap_or(path)))
}

/// A duration as people write it: `90s`, `30m`, `1h30m`, `2 days`.
pub fn parse_duration(typed: &str) -> Result<Duration, String> {
    let days_are_24_hours = jiff::SpanRelativeTo::days_are_24_hours();
    let span: Option<jiff::Span> = typed.trim().to_lowercase().parse().ok();
    span.and_then(|span| span.to_duration(days_are_24_hours).ok())
        .and_then(|signed| signed.try_into().ok())
        .ok_or_else(|| format!("\"{typed}\" is not a duration such as 90s, 30m or 1h30m"))
}

/// For `#[serde(deserialize_with = "typed::duration")]`.
pub fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    match toml::Value::deserialize(deserializer)? {
        toml::Value::String(typed) => parse_duration(&typed),
        other => Err(format!("{other} is not a duration such as \"90s\" or \"30m\"")),
    }
    .map_err(serde::de::Error::custom)
}

/// As [`duration`], for one that may not be zero.
pub fn time_limit<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    let limit = Some(duration(deserializer)?).filter(|it| !it.is_zero());
    limit.ok_or_else(|| serde::de::Error::custom("the timeout must be longer than zero"))
}

pub fn some_duration<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Duration>, D::Error> {
    duration(input).map(Some)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_need_a_unit() {
        assert_eq!(parse_duration("1h30m").unwrap().as_secs(), 5400);
        assert_eq!(parse_duration("2 Days").unwrap().as_secs(), 172_800);
        assert!(parse_duration("30").is_err());
        assert!(parse_duration("-5m").is_err());
    }
}
