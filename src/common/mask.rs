//! Finds credentials in text. It scans by hand because the guard masks every log line,
//! and building a regex costs more than a whole verdict.

use std::ops::Range;

const MASK: &str = "[masked]";

/// How issuers begin their tokens.
const TOKEN_PREFIXES: &[&str] = &[
    "ghp_",
    "gho_",
    "ghu_",
    "ghs_",
    "ghr_",
    "github_pat_",
    "glpat-",
    "gloas-",
    "gldt-",
    "glrt-",
    "glptt-",
    "glcbt-",
    "lin_api_",
    "lin_oauth_",
    "sk-",
    "sk_live_",
    "rk_live_",
    "xoxb-",
    "xoxp-",
    "xoxa-",
    "xoxs-",
    "xapp-",
    "npm_",
    "pypi-",
    "hf_",
    "AKIA",
    "ASIA",
    "AIza",
    "ya29.",
    "eyJ",
];
const SHORTEST_TOKEN_TAIL: usize = 16;

/// A value that follows a name with one of these endings is taken for a secret.
const SECRET_NAMES: &[&str] = &[
    "token",
    "secret",
    "password",
    "passwd",
    "passphrase",
    "pwd",
    "api_key",
    "api-key",
    "apikey",
    "access_key",
    "secret_key",
    "private_key",
    "credentials",
    "authorization",
    "cookie",
    "bearer",
    "basic",
];

/// True if the text holds a private key or a token in an issuer's known form.
/// Unlike [`mask`], this does not guess from names, so prose about passwords passes.
pub fn holds_credential(text: &str) -> bool {
    private_keys(text).next().is_some() || words(text).any(|word| is_token(&text[word]))
}

/// The text with tokens, private keys, URL passwords and values named like secrets hidden.
pub fn mask(text: &str) -> String {
    let mut hidden: Vec<Range<usize>> =
        private_keys(text).chain(url_logins(text)).chain(flag_logins(text)).collect();
    let mut covered = 0;
    for word in words(text) {
        if is_token(&text[word.clone()]) {
            hidden.push(word);
        } else if word.start >= covered
            && let Some(value) = named_value(text, word)
        {
            covered = value.end;
            hidden.push(value);
        }
    }
    hidden.sort_by_key(|range| range.start);
    let (mut masked, mut copied) = (String::new(), 0);
    for range in hidden {
        if range.start >= copied {
            masked.push_str(&text[copied..range.start]);
            masked.push_str(MASK);
        }
        copied = copied.max(range.end);
    }
    masked + &text[copied..]
}

fn words(text: &str) -> impl Iterator<Item = Range<usize>> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && !matches!(c, '_' | '-' | '.'))
        .filter(|word| !word.is_empty())
        .map(move |word| {
            let start = word.as_ptr().addr() - text.as_ptr().addr();
            start..start + word.len()
        })
}

fn is_token(word: &str) -> bool {
    // Markdown's emphasis, a diff's sign or an ellipsis may touch it.
    let word = word.trim_start_matches(['_', '-', '.']);
    TOKEN_PREFIXES.iter().filter_map(|prefix| word.strip_prefix(prefix)).any(|tail| {
        // `npm_config_registry_url` is a name; a token's tail is random, or at least not words.
        let random = tail.bytes().any(|b| b.is_ascii_digit() || b.is_ascii_uppercase());
        let unbroken = tail.split(['_', '-', '.']).any(|part| part.len() >= SHORTEST_TOKEN_TAIL);
        tail.len() >= SHORTEST_TOKEN_TAIL && (random || unbroken)
    })
}

/// The value in `NAME=value`, `name: value`, `--name value` or `Bearer value`.
fn named_value(text: &str, word: Range<usize>) -> Option<Range<usize>> {
    let name = text[word.clone()].to_ascii_lowercase();
    let is_variable =
        ["_KEY", "_PASS", "_AUTH"].iter().any(|ending| text[word.clone()].ends_with(ending));
    if name == "pwd" || !(is_variable || SECRET_NAMES.iter().any(|ending| name.ends_with(ending))) {
        return None;
    }
    let after = text[word.end..].trim_start_matches(['"', '\'']);
    let spaced = name.starts_with("--")
        || name.starts_with("aws_")
        || matches!(&text[word], "Bearer" | "Basic");
    let after = after.strip_prefix(['=', ':']).or(after.strip_prefix(' ').filter(|_| spaced))?;
    let after = after.trim_start_matches(' ');
    let (value, length) = match after.chars().next()? {
        quote @ ('"' | '\'') => (&after[1..], after[1..].find([quote, '\n'])),
        _ if name.ends_with("authorization") => (after, after.find(['"', '\'', '\n'])),
        _ => (after, after.find(|c: char| c.is_whitespace() || "\"'&;".contains(c))),
    };
    let (start, length) = (text.len() - value.len(), length.unwrap_or(value.len()));
    (length > 0).then_some(start..start + length)
}

/// `-u user:password`, and `-p password` after a program that takes it so.
fn flag_logins(text: &str) -> impl Iterator<Item = Range<usize>> {
    let (mut before, mut takes_password) = ("", false);
    text.split_ascii_whitespace().filter_map(move |word| {
        let flag = std::mem::replace(&mut before, word);
        takes_password |= matches!(word, "mysql" | "mysqldump" | "sshpass" | "login");
        let value = match flag {
            "-u" | "--user" => word.split_once(':')?.1,
            "-p" if takes_password => word,
            _ => word.strip_prefix("-p").filter(|value| takes_password && !value.is_empty())?,
        };
        let start = value.as_ptr().addr() - text.as_ptr().addr();
        Some(start..start + value.len())
    })
}

fn url_logins(text: &str) -> impl Iterator<Item = Range<usize>> {
    text.match_indices("://").filter_map(|(at, separator)| {
        let start = at + separator.len();
        let authority = text[start..].split(|c: char| c == '/' || c.is_whitespace()).next()?;
        let login = &authority[..authority.rfind('@')?];
        (login.contains(':') || login.len() >= SHORTEST_TOKEN_TAIL)
            .then_some(start..start + login.len())
    })
}

fn private_keys(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut from = 0;
    std::iter::from_fn(move || {
        loop {
            let start = from + text[from..].find("-----BEGIN ")?;
            from = start + "-----BEGIN ".len();
            if text[from..].split("-----").next().is_some_and(|label| label.contains("PRIVATE KEY"))
            {
                from = text[from..].find("-----END ").map_or(text.len(), |end| from + end);
                return Some(start..from);
            }
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_hidden_and_the_rest_stays() {
        let token = format!("ghp_{}", "A1".repeat(18));
        for (text, masked) in [
            (format!("echo {token} | x"), "echo [masked] | x"),
            ("DB_PASSWORD='a b' make".into(), "DB_PASSWORD='[masked]' make"),
            ("tool --token abc --x".into(), "tool --token [masked] --x"),
            (r#"{"api_key": "abc"}"#.into(), r#"{"api_key": "[masked]"}"#),
            ("-H 'Authorization: token abc' u".into(), "-H 'Authorization: [masked]' u"),
            ("DB_PASS=abc curl -u me:abc x".into(), "DB_PASS=[masked] curl -u me:[masked] x"),
            ("mkdir -p a; mysql -pabc".into(), "mkdir -p a; mysql -p[masked]"),
            ("https://me:pw@host/x".into(), "https://[masked]@host/x"),
            ("-----BEGIN RSA PRIVATE KEY-----\nabc".into(), "[masked]"),
            ("grep token ssh://git@host/é".into(), "grep token ssh://git@host/é"),
        ] {
            assert_eq!(mask(&text), masked);
        }
    }

    #[test]
    fn prose_holds_no_credential() {
        assert!(holds_credential(&format!("use glpat-{}", "x9".repeat(10))));
        assert!(holds_credential(&format!("it is _ghp_{}_", "qz".repeat(18))));
        assert!(!holds_credential("password: must be hashed; see npm_config_registry_override"));
    }
}
