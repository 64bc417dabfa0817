//! Other people's text, made fit to show.

/// Text for a terminal: line breaks and tabs stay, and whatever else could move the cursor
/// or reorder the line is spelled out.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        let reorders = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if reorders || (c.is_control() && c != '\n' && c != '\t') {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// One printable line of at most `width` characters.
pub fn one_line(text: &str, width: usize) -> String {
    let start: String = text.trim().chars().take(width * 4).collect();
    let line = printable(&start.split_whitespace().collect::<Vec<_>>().join(" "));
    if line.chars().count() <= width && start.len() == text.trim().len() {
        return line;
    }
    line.chars().take(width.saturating_sub(1)).chain(['…']).collect()
}

/// Whether a program's version, such as `2.47.3` or `0.9.1-beta`, is `oldest` or later.
pub fn is_at_least(version: &str, oldest: &str) -> bool {
    let numbers = |version: &str| -> Vec<u32> {
        version.split(['.', '-']).map_while(|part| part.parse().ok()).collect()
    };
    numbers(version) >= numbers(oldest)
}

/// Whether a list of words, separated by spaces, has this one.
pub fn is_in(list: &str, word: impl AsRef<std::ffi::OsStr>) -> bool {
    list.split_whitespace().any(|listed| word.as_ref() == listed)
}

/// `1 file`, `2 files`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `a, b`, or the first few and how many more there are.
pub fn paths(paths: impl IntoIterator<Item = impl AsRef<std::path::Path>>) -> String {
    let mut paths = paths.into_iter().map(|path| path.as_ref().display().to_string());
    let first = paths.by_ref().take(12).collect::<Vec<_>>().join(", ");
    match paths.count() {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}

/// In whole seconds, such as `1m 30s`.
#[cfg(feature = "worker")]
pub fn duration(duration: std::time::Duration) -> String {
    format!("{:#}", jiff::SignedDuration::from_secs(duration.as_secs().cast_signed()))
}

/// Cents, unless that would round a real cost to nothing.
pub fn dollars(usd: f64) -> String {
    if usd > 0.0 && usd < 0.005 { "<$0.01".into() } else { format!("${:.2}", usd.abs()) }
}

/// What a terminal would still show of a line that draws over itself, as a progress bar does.
pub fn last_drawn(line: &str) -> &str {
    line.rsplit('\r').find(|part| !part.is_empty()).unwrap_or_default()
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

pub fn without_bom(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}

/// The candidate that `typed` was probably meant to be.
pub fn nearest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    candidates
        .into_iter()
        .map(|name| (strsim::damerau_levenshtein(&typed, &name.to_lowercase()), name))
        .filter(|(distance, name)| *distance <= name.len().div_ceil(3))
        .min()
        .map(|(_, name)| name)
}

/// `a, b and c`, where `last` is "and".
pub fn list(words: impl IntoIterator<Item = String>, last: &str) -> String {
    match Vec::from_iter(words).split_last() {
        Some((end, [])) => end.clone(),
        Some((end, others)) => format!("{} {last} {end}", others.join(", ")),
        None => String::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_sequences_are_spelled_out() {
        assert_eq!(printable("a\x1b[2Jb\r\nc\u{202e}"), "a\\u{1b}[2Jb\nc\\u{202e}");
    }

    #[test]
    fn a_long_text_becomes_one_short_line() {
        assert_eq!(one_line(" a\n  b ", 9), "a b");
        assert_eq!(one_line("abcdefghij", 5), "abcd…");
    }

    #[test]
    fn versions_compare_by_their_numbers() {
        assert!(is_at_least("2.100.0-rc1", "2.32") && is_at_least("2.32", "2.32"));
        assert!(!is_at_least("2.4.9", "2.32") && !is_at_least("", "0.1"));
    }

    #[test]
    fn only_a_near_name_is_suggested() {
        assert_eq!(nearest("reveiw", ["fix", "review"]), Some("review"));
        assert_eq!(nearest("deploy", ["fix", "review"]), None);
    }
}
