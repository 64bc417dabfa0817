//! What becomes of sent notes, the statistics, and what later runs learn.

mod learning;
mod outcomes;
mod stats;

use serde_json::Value;

use crate::support::Sandbox;

impl Sandbox {
    fn stats(&self) -> Value {
        serde_json::from_str(&self.agw(&["stats", "--json"]).ok().stdout).unwrap()
    }

    /// Of each sent note, by its number.
    fn outcomes(&self) -> Vec<String> {
        let listing: Value =
            serde_json::from_str(&self.agw(&["sent", "--json"]).ok().stdout).unwrap();
        let mut sent = listing["sent"].as_array().unwrap().clone();
        sent.sort_by_key(|it| it["number"].as_u64());
        sent.iter().filter_map(|it| it["outcome"].as_str()).map(str::to_owned).collect()
    }
}
