//! Brace expansion: `{a,b}` and `{1..3}`.

use super::value::Value;
use super::{Traced, refusal};
use crate::guard::limits::{self, Budget};

pub fn expand(word: &Value, budget: &Budget) -> Traced<Vec<Value>> {
    let (mut pending, mut done) = (vec![word.clone()], Vec::new());
    while let Some(word) = pending.pop() {
        match first_group(&word, budget)? {
            Some((before, choices, after)) => {
                for choice in choices.iter().rev() {
                    budget.spend_on_text(word.size())?;
                    pending.push(before.clone() + choice + &after);
                }
            }
            None => done.push(word),
        }
        if pending.len() + done.len() > limits::WORDS {
            return Err(too_many());
        }
    }
    Ok(done)
}

fn too_many() -> super::Refusal {
    refusal(format!("braces make more than {} words", limits::WORDS), "Use fewer.")
}

fn unclear() -> super::Refusal {
    refusal("shells differ on what these braces mean", "Quote them, or write the words out.")
}

fn first_group(value: &Value, budget: &Budget) -> Traced<Option<(Value, Vec<Value>, Value)>> {
    let word = value.lossy();
    if !word.contains(',') && !word.contains("..") {
        return Ok(None);
    }
    for (open, _) in word.match_indices('{') {
        let (before, group) = word.split_at(open);
        budget.spend_on_text(group.len())?;
        let (mut depth, mut start, mut choices) = (0, 1, Vec::new());
        let close = group.char_indices().find(|&(at, c)| {
            depth += i32::from(c == '{') - i32::from(c == '}');
            if depth == 0 || (depth == 1 && c == ',') {
                choices.push(group.get(start..at).unwrap_or_default());
                start = at + 1;
            }
            depth == 0
        });
        let after = close.and_then(|(at, _)| group.get(at + 1..)).ok_or_else(unclear)?;
        let choices = match choices.as_slice() {
            [only] if only.contains("..") => {
                sequence(only)?.iter().map(|item| item.as_str().into()).collect()
            }
            // bash reads on past this brace in search of a comma.
            [_] if after.matches('}').count() > after.matches('{').count() => return Err(unclear()),
            [_] => continue,
            _ => choices.iter().map(|choice| value.part(choice)).collect(),
        };
        return Ok(Some((value.part(before), choices, value.part(after))));
    }
    Ok(None)
}

fn sequence(range: &str) -> Traced<Vec<String>> {
    let (first, last) = range.split_once("..").ok_or_else(unclear)?;
    let mut items: Vec<String> = match (first.as_bytes(), last.as_bytes()) {
        (&[a @ b'a'..=b'z'], &[b @ b'a'..=b'z']) | (&[a @ b'A'..=b'Z'], &[b @ b'A'..=b'Z']) => {
            (a.min(b)..=a.max(b)).map(|letter| char::from(letter).to_string()).collect()
        }
        _ => {
            let number = |text: &str| {
                text.parse::<u32>().ok().filter(|_| !text.starts_with('+')).ok_or_else(unclear)
            };
            let (a, b) = (number(first)?, number(last)?);
            if a.abs_diff(b) as usize > limits::WORDS {
                return Err(too_many());
            }
            let padded = [first, last].iter().any(|end| end.len() > 1 && end.starts_with('0'));
            let width = if padded { first.len().max(last.len()).min(20) } else { 0 };
            (a.min(b)..=a.max(b)).map(|number| format!("{number:0width$}")).collect()
        }
    };
    if items
        .first()
        .is_some_and(|item| item.trim_start_matches('0') != first.trim_start_matches('0'))
    {
        items.reverse();
    }
    Ok(items)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn braces_expand_as_in_bash() {
        for (word, words) in [
            ("a{b,c{d,}}e", "abe acde ace"),
            ("{3..1}{a..b}", "3a 3b 2a 2b 1a 1b"),
            ("{08..10}", "08 09 10"),
            ("HEAD@{1}..HEAD@{u}", "HEAD@{1}..HEAD@{u}"),
            ("{{a,b}}", "{a} {b}"),
        ] {
            let expanded = expand(&word.into(), &Budget::default()).unwrap();
            assert_eq!(expanded, Vec::from_iter(Value::from(words).words()));
        }
        for word in ["{a},b}", "{a,b", "{a..Z}", "{1..99999}"] {
            assert!(expand(&word.into(), &Budget::default()).is_err(), "{word}");
        }
    }
}
