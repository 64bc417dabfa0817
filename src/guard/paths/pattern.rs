//! Shell patterns, matched directly: compiling one would cost more than a whole verdict.

pub fn has_wildcard(pattern: &str) -> bool {
    let mut chars = pattern.chars();
    let mut bracket_open = false;
    while let Some(c) = chars.next() {
        match c {
            '\\' => drop(chars.next()),
            '*' | '?' => return true,
            ']' if bracket_open => return true,
            '[' => bracket_open = true,
            _ => {}
        }
    }
    false
}

pub fn escape(text: &str) -> String {
    let mut pattern = String::new();
    for c in text.chars() {
        if "*?[]\\!^-".contains(c) {
            pattern.push('\\');
        }
        pattern.push(c);
    }
    pattern
}

pub fn unescape(pattern: &str) -> String {
    let (mut text, mut rest) = (String::new(), pattern);
    while let Some((c, after)) = split_literal(rest) {
        text.push(c);
        rest = after;
    }
    text
}

/// `*`, `?`, `[...]` and `\` as in a `case` pattern, where `/` is an ordinary character.
pub fn matches(mut pattern: &str, mut text: &str) -> bool {
    let mut after_star: Option<(&str, &str)> = None;
    loop {
        if let Some(rest) = pattern.strip_prefix('*') {
            pattern = rest;
            after_star = Some((pattern, text));
            continue;
        }
        let Some((c, rest_of_text)) = split_first(text) else { return pattern.is_empty() };
        if let Some(rest) = match_one(pattern, c) {
            (pattern, text) = (rest, rest_of_text);
            continue;
        }
        let Some((retry, from)) = after_star else { return false };
        (pattern, text) = (retry, split_first(from).map_or("", |(_, rest)| rest));
        after_star = Some((pattern, text));
    }
}

fn split_first(text: &str) -> Option<(char, &str)> {
    let mut chars = text.chars();
    Some((chars.next()?, chars.as_str()))
}

fn split_literal(pattern: &str) -> Option<(char, &str)> {
    pattern.strip_prefix('\\').and_then(split_first).or_else(|| split_first(pattern))
}

/// The rest of the pattern if its first element matches `c`.
fn match_one(pattern: &str, c: char) -> Option<&str> {
    if let Some((matched, rest)) = pattern.strip_prefix('[').and_then(|set| match_set(set, c)) {
        return matched.then_some(rest);
    }
    let (literal, rest) = split_literal(pattern)?;
    (literal == c || pattern.starts_with('?')).then_some(rest)
}

/// None if the set is never closed, which makes its `[` an ordinary character.
fn match_set(set: &str, c: char) -> Option<(bool, &str)> {
    let negated = set.starts_with(['!', '^']);
    let mut rest = &set[usize::from(negated)..];
    let mut found = false;
    loop {
        if let Some((class, after)) =
            rest.strip_prefix("[:").and_then(|class| class.split_once(":]"))
        {
            found |= in_class(class, c);
            rest = after;
        } else {
            let (low, after) = split_literal(rest)?;
            let range =
                after.strip_prefix('-').filter(|end| !end.starts_with(']')).and_then(split_literal);
            let (high, after) = range.unwrap_or((low, after));
            found |= (low..=high).contains(&c);
            rest = after;
        }
        if let Some(after) = rest.strip_prefix(']') {
            return Some((found != negated, after));
        }
    }
}

fn in_class(class: &str, c: char) -> bool {
    match class {
        "alnum" => c.is_alphanumeric(),
        "word" => c.is_alphanumeric() || c == '_',
        "alpha" => c.is_alphabetic(),
        "ascii" => c.is_ascii(),
        "digit" => c.is_ascii_digit(),
        "xdigit" => c.is_ascii_hexdigit(),
        "lower" => c.is_lowercase(),
        "upper" => c.is_uppercase(),
        "space" => c.is_whitespace(),
        "blank" => c == ' ' || c == '\t',
        "punct" => c.is_ascii_punctuation(),
        "cntrl" => c.is_control(),
        "print" => !c.is_control(),
        "graph" => !c.is_control() && c != ' ',
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_as_in_the_shell() {
        for (pattern, text, expected) in [
            ("*.rs", "a.b.rs", true),
            ("*.rs", "a.rsx", false),
            ("a?c*", "aéc", true),
            ("[a-c]x", "bx", true),
            ("[!a-c]x", "bx", false),
            ("[]]", "]", true),
            ("[[:digit:]_]*", "_a", true),
            ("[a", "[a", true),
            ("\\*", "a", false),
            ("*a*b", "aab", true),
        ] {
            assert_eq!(matches(pattern, text), expected, "{pattern} on {text}");
        }
    }
}
