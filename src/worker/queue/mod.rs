//! Decides which items need a run, and starts them.

/// `[queue]` of the config file.
#[derive(Clone, Debug, Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct QueueConfig {}
