//! How alike two notes are, by their words.

use crate::common::text;
use std::collections::BTreeSet;

/// Shorter ones are mostly grammar, unless they are names such as `x1`.
const SHORTEST_WORD: usize = 4;

/// Longer ones that say as little.
const FILLERS: &str =
    "also could from have here please should that there these they this will with would";
/// Chinese and Japanese have no spaces, so each pair of characters counts as a word.
const FIRST_IDEOGRAPH: char = '\u{2e80}';

pub struct Words(BTreeSet<String>);

impl Words {
    pub fn of(text: &str) -> Self {
        let counts = |word: &&str| {
            word.len() >= SHORTEST_WORD || word.contains(|c: char| c.is_numeric() || c == '_')
        };
        let stem = |word: &str| word.to_lowercase().trim_end_matches('s').to_owned();
        let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
        let (unspaced, words): (Vec<&str>, Vec<&str>) =
            words.partition(|word| word.contains(|c| c >= FIRST_IDEOGRAPH));
        let pairs = unspaced.into_iter().flat_map(|run| {
            run.chars().zip(run.chars().skip(1)).map(|(one, two)| String::from_iter([one, two]))
        });
        let words = words
            .into_iter()
            .filter(counts)
            .filter(|word| !text::is_in(FILLERS, word.to_lowercase()));
        Self(words.map(stem).chain(pairs).collect())
    }

    /// From 0 to 1: the share of their words that the two have in common (Dice's coefficient).
    pub fn likeness(&self, other: &Self) -> f64 {
        let common = self.0.intersection(&other.0).count();
        2.0 * common as f64 / (self.0.len() + other.0.len()).max(1) as f64
    }
}

#[cfg(test)]
mod tests {
    use super::Words;

    #[test]
    fn the_words_that_matter_decide() {
        let likeness = |one, other| Words::of(one).likeness(&Words::of(other));
        assert!(
            likeness(
                "Please add a docstring to this private function.",
                "Please add a test to this private function."
            ) < 0.7
        );
        assert_eq!(
            likeness(
                "Could this function have a docstring?",
                "These functions should have docstrings."
            ),
            1.0
        );
        assert!(
            likeness(
                "请给这个私有函数添加文档字符串说明返回值",
                "请给这个私有方法添加文档字符串说明返回值"
            ) > 0.8
        );
    }
}
