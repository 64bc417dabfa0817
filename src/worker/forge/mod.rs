//! What the three forges have in common.

/// One `[[forge]]` of the config file.
#[derive(Clone, Debug, serde::Deserialize)]
pub struct ForgeConfig {}
