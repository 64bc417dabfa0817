//! Tickets, their statuses and their teams.

use anyhow::Result;
use icu_normalizer::ComposingNormalizer;
use jiff::Timestamp;
use serde::Deserialize;

use super::TrackerKind;
use crate::common::error::problem;
use crate::common::text;
use crate::worker::http::Page;

/// A ticket as a list has it.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    /// The tracker's own id, which stays when a ticket moves to another team.
    pub id: String,
    /// Such as `ENG-42`. It is safe in a file name and in a branch.
    pub identifier: String,
    pub title: String,
    pub url: String,
    /// 1 is urgent and 4 is low, and [`Self::NO_PRIORITY`] comes last.
    #[serde(skip)]
    pub priority: u8,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    /// The open tickets that block this one.
    #[serde(skip)]
    pub blockers: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Ticket {
    pub summary: Summary,
    pub description: String,
    pub status: Status,
    pub team: Team,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Status {
    pub id: String,
    pub name: String,
    #[serde(rename = "type")]
    pub stage: Stage,
}

/// The group that a team has put a status in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    Started,
    Completed,
    #[serde(alias = "duplicate")]
    Canceled,
    #[serde(other)]
    NotStarted,
}

/// Each team has statuses of its own, and a project can span teams.
#[derive(Clone, Debug, Deserialize)]
pub struct Team {
    pub name: String,
    #[serde(rename = "states", deserialize_with = "nodes")]
    pub statuses: Vec<Status>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Project {
    pub id: String,
    #[serde(deserialize_with = "nodes")]
    pub teams: Vec<Team>,
}

impl Summary {
    pub const NO_PRIORITY: u8 = 5;
}

impl Status {
    pub fn is(&self, name: &str) -> bool {
        plain_name(&self.name) == plain_name(name)
    }
}

impl Stage {
    pub fn is_closed(self) -> bool {
        matches!(self, Self::Completed | Self::Canceled)
    }
}

impl Team {
    pub fn status(&self, kind: TrackerKind, name: &str) -> Result<&Status> {
        self.statuses.iter().find(|status| status.is(name)).ok_or_else(|| {
            let names = self.statuses.iter().map(|status| status.name.as_str());
            let hint = match text::nearest(name, names.clone()) {
                Some(near) => format!("did you mean \"{near}\"?"),
                None => format!("its statuses are: {}", names.collect::<Vec<_>>().join(", ")),
            };
            problem(format!("the {} team {} has no status \"{name}\"", kind.title, self.name), hint)
        })
    }
}

/// A status's name with its letter case, spaces and accents normalised, for comparing.
pub fn plain_name(name: &str) -> String {
    let name = name.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase();
    ComposingNormalizer::new_nfc().normalize(&name).into_owned()
}

pub fn is_identifier(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'))
}

fn nodes<'de, D: serde::Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Vec<T>, D::Error> {
    Ok(Page::deserialize(deserializer)?.into_nodes().collect())
}
