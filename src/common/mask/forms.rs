//! Finds secrets by their form or their name. It scans by hand because the guard masks every log
//! line, and building a regex costs more than a whole verdict.

use std::ops::Range;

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

/// As a variable's ending, these mark a secret too.
const SECRET_VARIABLES: &[&str] = &["_KEY", "_PASS", "_AUTH"];

/// Ordinary words that examples and local set-ups use as passwords.
const STOCK_WORDS: &str = "changeme development disabled insecure localhost minioadmin optional \
    password postgres production required undefined";
/// What marks a value as one to be filled in.
const PLACEHOLDERS: &[&str] = &["your", "example", "placeholder", "redacted", "xxx", "***", "..."];

const SHORTEST_PASSWORD: usize = 8;
/// A shorter name in code may look random by chance.
const SHORTEST_RANDOM: usize = 12;

pub struct Found {
    pub range: Range<usize>,
    /// False for what reads as prose, code or a placeholder.
    pub is_credible: bool,
}

/// What the text around a value says about it.
#[derive(Clone, Copy, PartialEq)]
enum Context {
    /// `NAME=value`, or a login: this can only be the value itself.
    Setting,
    /// A string in quotes, or a flag's argument.
    Literal,
    /// It may as well be a word of a sentence, or a name in code.
    Bare,
}

pub fn find(text: &str) -> Vec<Found> {
    let sure = |range| Found { range, is_credible: true };
    let mut found: Vec<Found> =
        private_keys(text).map(sure).chain(url_logins(text)).chain(flag_logins(text)).collect();
    let mut scanned = 0;
    for word in words(text) {
        if is_token(&text[word.clone()]) {
            found.push(sure(word));
        } else if word.start >= scanned
            && let Some(value) = named_value(text, word.clone()).or_else(|| in_prose(text, word))
        {
            scanned = value.range.end;
            found.push(value);
        }
    }
    found
}

pub fn is_secret_name(name: &str) -> bool {
    let ends_with = |ending: &&str| {
        let tail = name.len().checked_sub(ending.len()).and_then(|at| name.get(at..));
        tail.is_some_and(|tail| tail.eq_ignore_ascii_case(ending))
    };
    let is_folder = name.eq_ignore_ascii_case("pwd") || name == "OLDPWD";
    !is_folder
        && (SECRET_NAMES.iter().any(ends_with)
            || SECRET_VARIABLES.iter().any(|ending| name.ends_with(ending)))
}

/// Such as `SORT_KEY` or `USE_AUTH`, which often name no secret.
pub fn is_ambiguous_name(name: &str) -> bool {
    let is_surely_a_key = ["API_KEY", "ACCESS_KEY", "SECRET_KEY", "PRIVATE_KEY"];
    (name.ends_with("_KEY") || name.ends_with("_AUTH"))
        && !is_surely_a_key.iter().any(|ending| name.ends_with(ending))
}

pub fn is_stock_word(value: &str) -> bool {
    STOCK_WORDS.split_whitespace().any(|word| word.eq_ignore_ascii_case(value))
}

/// A random value changes between digits, upper and lower case far more often than a name.
pub fn is_random(value: &str) -> bool {
    let bytes: Vec<u8> = value.bytes().filter(u8::is_ascii_alphanumeric).collect();
    let class = |b: &u8| (b.is_ascii_digit(), b.is_ascii_uppercase());
    let changes = bytes.iter().zip(bytes.iter().skip(1)).filter(|(a, b)| class(a) != class(b));
    bytes.len() >= SHORTEST_RANDOM
        && bytes.iter().any(u8::is_ascii_digit)
        && (changes.count() * 3 >= bytes.len() || bytes.iter().all(u8::is_ascii_hexdigit))
}

fn is_credible(value: &str, context: Context) -> bool {
    let value = value.trim_matches(['`', '.', ',', ')', '}']);
    let lower = value.to_ascii_lowercase();
    let is_reference = value.starts_with(['$', '<', '{', '%', '~'])
        || ["(", "[", "${", "{{", "::"].iter().any(|sign| value.contains(sign));
    if value.len() < SHORTEST_PASSWORD
        || is_reference
        || is_stock_word(value)
        || PLACEHOLDERS.iter().any(|word| lower.contains(word))
    {
        return false;
    }
    let is_one_word = !value.contains(char::is_whitespace) && !value.starts_with('/');
    let has_digit = value.contains(|c: char| c.is_ascii_digit());
    let is_name = value.contains(['_', '.']) && !has_digit;
    match context {
        _ if value.split_whitespace().any(is_random) => true,
        Context::Setting => is_one_word && !is_name,
        Context::Literal => is_one_word && has_digit,
        Context::Bare => false,
    }
}

/// `value` is a slice of `text`.
fn range_of(value: &str, text: &str) -> Range<usize> {
    let start = value.as_ptr().addr() - text.as_ptr().addr();
    start..start + value.len()
}

fn found(value: &str, text: &str, context: Context) -> Found {
    Found { range: range_of(value, text), is_credible: is_credible(value, context) }
}

fn words(text: &str) -> impl Iterator<Item = Range<usize>> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && !matches!(c, '_' | '-' | '.'))
        .filter(|word| !word.is_empty())
        .map(move |word| range_of(word, text))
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
fn named_value(text: &str, word: Range<usize>) -> Option<Found> {
    let name = &text[word.clone()];
    if !is_secret_name(name) {
        return None;
    }
    let lower = name.to_ascii_lowercase();
    let after = text[word.end..].trim_start_matches(['"', '\'']);
    let is_flag = name.starts_with("--");
    let spaced = is_flag || lower.starts_with("aws_") || matches!(name, "Bearer" | "Basic");
    let is_variable = after.starts_with('=') && !name.contains(char::is_lowercase);
    let is_code = after.starts_with(' ') && !spaced;
    let after = (after.trim_start_matches(' ').strip_prefix(['=', ':']))
        .filter(|rest| !rest.starts_with(['=', ':', '>']))
        .or(after.strip_prefix(' ').filter(|_| spaced))?;
    let after = after.trim_start_matches(' ');
    let (value, length) = match after.chars().next()? {
        quote @ ('"' | '\'') => (&after[1..], after[1..].find([quote, '\n'])),
        _ if lower.ends_with("authorization") => (after, after.find(['"', '\'', '\n'])),
        _ => (after, after.find(|c: char| c.is_whitespace() || "\"'&;".contains(c))),
    };
    let context = if is_variable && !is_ambiguous_name(name) {
        Context::Setting
    } else if is_variable || is_flag || after.starts_with(['"', '\'']) {
        Context::Literal
    } else {
        Context::Bare
    };
    let value = &value[..length.unwrap_or(value.len())];
    let found = found(value, text, context);
    (found.is_credible || !(value.is_empty() || is_code)).then_some(found)
}

/// The value in "the token `value`" or "the API key is value", if it is random.
fn in_prose(text: &str, word: Range<usize>) -> Option<Found> {
    let name = &text[word.clone()];
    let is_key = name.eq_ignore_ascii_case("key")
        && text[..word.start].strip_suffix(' ').is_some_and(|before| {
            let kind = before.rsplit(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or_default();
            is_secret_name(&format!("{kind}_key"))
        });
    if !is_key && !is_secret_name(name) {
        return None;
    }
    let after = &text[word.end..];
    let after = after.strip_prefix(" is").unwrap_or(after);
    let value = after.trim_start_matches(['"', '\'', '`', ':', '=', ' ', '\t']);
    let value = value.split(|c: char| !c.is_ascii_alphanumeric() && !"+/_-".contains(c)).next()?;
    (value.len() >= 2 * SHORTEST_RANDOM && is_random(value))
        .then(|| found(value, text, Context::Bare))
}

/// `-u user:password`, and `-p password` after a program that takes it so.
fn flag_logins(text: &str) -> impl Iterator<Item = Found> {
    let (mut before, mut takes_password) = ("", false);
    text.split_ascii_whitespace().filter_map(move |word| {
        let flag = std::mem::replace(&mut before, word);
        takes_password |= matches!(word, "mysql" | "mysqldump" | "sshpass" | "login");
        let value = match flag {
            "-u" | "--user" => word.split_once(':')?.1,
            "-p" if takes_password => word,
            _ => word.strip_prefix("-p").filter(|value| takes_password && !value.is_empty())?,
        };
        Some(found(value, text, Context::Literal))
    })
}

fn url_logins(text: &str) -> impl Iterator<Item = Found> {
    text.match_indices("://").filter_map(|(at, separator)| {
        let start = at + separator.len();
        let authority = text[start..].split(|c: char| c == '/' || c.is_whitespace()).next()?;
        let login = &authority[..authority.rfind('@')?];
        let is_credible = match login.split_once(':') {
            Some((user, password)) => is_credible(password, Context::Setting) || is_random(user),
            None if login.len() >= SHORTEST_TOKEN_TAIL => is_random(login),
            None => return None,
        };
        Some(Found { range: range_of(login, text), is_credible })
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
