//! Tickets as one more source of tasks.

/// One `[[tickets]]` of the config file.
#[derive(Clone, Debug, serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TicketsConfig {}

/// `[hooks]` of the config file.
#[derive(Clone, Debug, Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HooksConfig {}
