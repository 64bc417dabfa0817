//! The secrets whose values this process has read: tokens, variables and files such as `.env`.
//!
//! The list belongs to the process, so that no caller can leave it out.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{OnceLock, PoisonError, RwLock};

use aho_corasick::{AhoCorasick, MatchKind};

use super::forms;
use crate::common::text::{self, is_in};

/// A shorter value, such as `true`, would match ordinary words.
const SHORTEST: usize = 8;
/// A word of a file that no name marks as a secret must be this long, and random.
const SHORTEST_UNNAMED: usize = 16;

/// In any place of a name, these words make a secret of a value that has letters and digits.
const SECRET_WORDS: &str = "token secret password passwd passphrase pass pat webhook dsn salt";
/// A name that ends with one of these says something about a secret, or names something public.
const PUBLIC_WORDS: &str = "id uuid name file path dir host user header type version sha bucket \
    region arn ttl expiry timeout algorithm";

struct Known {
    values: BTreeSet<String>,
    finder: OnceLock<Option<AhoCorasick>>,
}

static KNOWN: RwLock<Known> =
    RwLock::new(Known { values: BTreeSet::new(), finder: OnceLock::new() });

/// From now on this value is masked, and a draft that holds it is not sent.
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
        let name = line.split(['=', ':']).next().filter(|name| name.len() < line.len());
        if !name.is_some_and(|name| ends_with_any(&words_of(name), PUBLIC_WORDS)) {
            learn_random_words(line);
        }
    }
}

fn learn_random_words(text: &str) {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"+_-".contains(c));
    words.filter(|word| word.len() >= SHORTEST_UNNAMED && forms::is_random(word)).for_each(learn);
}

/// The words of a name in any style, in lower case.
fn words_of(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for (before, sign) in std::iter::once(' ').chain(name.chars()).zip(name.chars()) {
        spaced.extend((before.is_lowercase() && sign.is_uppercase()).then_some(' '));
        spaced.push(if sign.is_alphanumeric() { sign.to_ascii_lowercase() } else { ' ' });
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

fn ends_with_any(words: &[String], list: &str) -> bool {
    words.last().is_some_and(|last| is_in(list, last))
}

fn learn_setting(name: &str, value: &str) {
    learn_credible(value);
    let (words, has_digit) = (words_of(name), value.contains(|c: char| c.is_ascii_digit()));
    // git's numbered settings are `GIT_CONFIG_KEY_0`, and `SORT_KEY=created_at` is no secret.
    let is_named = (forms::is_secret_name(name) || ends_with_any(&words, "pass pat"))
        && (has_digit || !forms::is_ambiguous_name(name));
    let is_hinted =
        words.iter().any(|word| is_in(SECRET_WORDS, word)) && !ends_with_any(&words, PUBLIC_WORDS);
    let is_mixed = has_digit && value.contains(char::is_alphabetic);
    if value.starts_with(['/', '~']) && !forms::is_random(value) {
        return;
    }
    if !is_named && is_hinted && value.contains("://") {
        learn_random_words(value);
    } else if is_named || (is_hinted && is_mixed && !value.contains(' ')) {
        learn(value);
        // The lines of a key are shown one at a time.
        value.lines().filter(|line| forms::is_random(line)).for_each(learn);
        // Alone, it would match ordinary text.
        if value.len() < SHORTEST && is_mixed {
            let signs = ["=", "=\"", "='", ": ", ": \"", " = ", " = \"", "\": \""];
            signs.iter().for_each(|sign| learn(&format!("{name}{sign}{value}")));
        }
    }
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
