//! The secrets whose values this process has met: tokens, variables and files such as `.env`.
//!
//! The list belongs to the process, so that no caller can leave it out.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{OnceLock, PoisonError, RwLock};

use aho_corasick::{AhoCorasick, MatchKind};

use super::forms;
use crate::common::text;

/// A shorter value, such as `true`, would match ordinary words.
const SHORTEST: usize = 8;
/// A word of a file that no name marks as a secret must be this long, and random.
const SHORTEST_UNNAMED: usize = 16;

struct Known {
    values: BTreeSet<String>,
    finder: OnceLock<Option<AhoCorasick>>,
}

static KNOWN: RwLock<Known> =
    RwLock::new(Known { values: BTreeSet::new(), finder: OnceLock::new() });

/// From now on this value is masked, and stops a text that holds it.
pub fn learn(value: &str) {
    let value = value.trim();
    if value.len() < SHORTEST || forms::is_stock_word(value) {
        return;
    }
    let mut known = KNOWN.write().unwrap_or_else(PoisonError::into_inner);
    if known.values.insert(value.to_owned()) {
        known.finder.take();
    }
}

/// Learns what is secret among this process's variables.
pub fn learn_environment() {
    for (name, value) in std::env::vars_os() {
        learn_setting(&name.to_string_lossy(), &value.to_string_lossy());
    }
}

/// Learns what is secret in a file of settings or keys, whatever its syntax.
pub fn learn_file(content: &str) {
    for line in text::without_bom(content).lines() {
        if let Some((name, value)) = line.split_once('=').or(line.split_once(':')) {
            let name = name.split_whitespace().last().unwrap_or_default().trim_matches(['"', '\'']);
            // Programs differ on quotes, comments and spaces, so each reading counts.
            let unquoted = value.trim().trim_end_matches(',').trim_matches(['"', '\'']);
            learn_setting(name, unquoted);
            let is_quoted = value.trim_start().starts_with(['"', '\'']);
            let word = shlex::Shlex::new(value).next();
            if let Some(word) = word.filter(|_| is_quoted || value.contains(" #")) {
                learn_setting(name, &word);
            }
        }
        learn_credible(line);
        let words = line.split(|c: char| !c.is_ascii_alphanumeric() && !"+_-".contains(c));
        words
            .filter(|word| word.len() >= SHORTEST_UNNAMED && forms::is_random(word))
            .for_each(learn);
    }
}

fn learn_setting(name: &str, value: &str) {
    let is_path = value.starts_with(['/', '~']) && !forms::is_random(value);
    // git's numbered settings are `GIT_CONFIG_KEY_0`, and `SORT_KEY=created_at` is no secret.
    let is_word = forms::is_ambiguous_name(name) && !value.contains(|c: char| c.is_ascii_digit());
    if forms::is_secret_name(name) && !is_path && !is_word {
        learn(value);
        // The lines of a key are shown one at a time.
        value.lines().filter(|line| forms::is_random(line)).for_each(learn);
    }
    learn_credible(value);
}

fn learn_credible(text: &str) {
    for found in forms::find(text).iter().filter(|found| found.is_credible) {
        let value = &text[found.range.clone()];
        if !value.starts_with("-----") {
            learn(value.rsplit_once(':').map_or(value, |(_, password)| password));
        }
    }
}

pub(super) fn find(text: &str) -> Vec<Range<usize>> {
    let known = KNOWN.read().unwrap_or_else(PoisonError::into_inner);
    if known.values.is_empty() {
        return Vec::new();
    }
    let build = || {
        let mut builder = AhoCorasick::builder();
        builder.match_kind(MatchKind::LeftmostLongest).build(&known.values).ok()
    };
    let matches = known.finder.get_or_init(build).iter().flat_map(|finder| finder.find_iter(text));
    matches.map(|found| found.range()).collect()
}
