//! How alike two notes are, by their words.

use std::collections::BTreeSet;

/// Shorter ones are mostly grammar, unless they are names such as `x1`.
const SHORTEST_WORD: usize = 4;

pub struct Words(BTreeSet<String>);

impl Words {
    pub fn of(text: &str) -> Self {
        let counts = |word: &&str| {
            word.len() >= SHORTEST_WORD || word.contains(|c: char| c.is_numeric() || c == '_')
        };
        let stem = |word: &str| word.to_lowercase().trim_end_matches('s').to_owned();
        let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
        Self(words.filter(counts).map(stem).collect())
    }

    /// From 0 to 1: the share of their words that the two have in common (Dice's coefficient).
    pub fn likeness(&self, other: &Self) -> f64 {
        let common = self.0.intersection(&other.0).count();
        2.0 * common as f64 / (self.0.len() + other.0.len()).max(1) as f64
    }
}
