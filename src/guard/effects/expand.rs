//! Words to arguments: variables, substitutions, braces, `~`, splitting and globs.

use std::borrow::Cow;
use std::path::Path;

use super::state::State;
use super::value::{self, ANY, NUMBER, Values};
use super::{Traced, Tracer, braces, refusal};
use crate::guard::limits::{self, READINGS};
use crate::guard::paths::{self, pattern};
use crate::guard::shell::{self, Modifier, Piece, Word};

/// In a template, the character at this offset plus `n` stands for slot `n`.
const FIRST_SLOT: u32 = 0xf0000;

/// The arguments that some words become, for one choice of the values in them.
pub type Reading = Vec<String>;

/// A part of a word that braces and `~` do not look into. Each choice says whether it is quoted.
type Slot = Vec<(String, bool)>;

fn slot_index(c: char) -> Option<usize> {
    u32::from(c).checked_sub(FIRST_SLOT).filter(|_| !value::is_hole(c)).map(|index| index as usize)
}

fn literal(word: &Word) -> Option<&str> {
    match word.as_slice() {
        [shell::Part { piece: Piece::Text(text), quoted }]
            if *quoted || !text.contains(['{', '~', '*', '?', '[']) =>
        {
            Some(text)
        }
        _ => None,
    }
}

/// Appends each of `choices` to each reading so far.
fn multiply<T: Clone>(readings: &mut Vec<Vec<T>>, choices: Vec<Vec<T>>) {
    if let [only] = choices.as_slice() {
        readings.iter_mut().for_each(|reading| reading.extend(only.iter().cloned()));
        return;
    }
    let longer = readings
        .iter()
        .flat_map(|start| choices.iter().map(move |choice| [start.as_slice(), choice].concat()));
    *readings = longer.collect();
}

impl Tracer<'_> {
    /// Every list of arguments that the words may become.
    pub fn readings(&mut self, words: &[Word], state: &State) -> Traced<Vec<Reading>> {
        let mut readings = vec![Reading::new()];
        for word in words {
            let mut choices = match literal(word) {
                Some(text) => vec![vec![text.to_owned()]],
                None => self.word_readings(word, state)?,
            };
            if readings.len() * choices.len() > READINGS {
                choices = vec![vec![ANY.into(), ANY.into()]];
            }
            let size: usize = choices.iter().flatten().map(String::len).sum();
            self.view.budget.spend_on_text(size * readings.len())?;
            multiply(&mut readings, choices);
            if readings.iter().any(|reading| reading.len() > limits::WORDS) {
                return Err(refusal(
                    format!("it expands to more than {} words", limits::WORDS),
                    "Name the folder instead.",
                ));
            }
        }
        Ok(readings)
    }

    /// The values of a word that is neither split nor matched against files.
    pub fn joined(&mut self, word: &Word, state: &State) -> Traced<Values> {
        self.concatenate(word, state, false)
    }

    pub fn assigned_value(&mut self, word: &Word, state: &State) -> Traced<Values> {
        self.concatenate(word, state, true)
    }

    fn concatenate(&mut self, word: &Word, state: &State, assigned: bool) -> Traced<Values> {
        let mut texts = vec![String::new()];
        for (index, part) in word.iter().enumerate() {
            let mut values = match &part.piece {
                Piece::Text(text) if !part.quoted && text.contains('~') => {
                    value::one(self.with_homes(text, index == 0, assigned, index + 1 == word.len()))
                }
                piece => self.piece(piece, state)?,
            };
            if texts.len() * values.len() > READINGS {
                values = value::any();
            }
            self.view
                .budget
                .spend_on_text(values.iter().map(String::len).sum::<usize>() * texts.len())?;
            match values.first() {
                Some(only) if values.len() == 1 => {
                    texts.iter_mut().for_each(|text| text.push_str(only))
                }
                _ => {
                    self.view.budget.spend_on_text(
                        texts.iter().map(String::len).sum::<usize>() * values.len(),
                    )?;
                    texts = value::followed_by(&texts.into_iter().collect(), &values)
                        .into_iter()
                        .collect();
                }
            }
        }
        Ok(texts.into_iter().collect())
    }

    /// Expands `~` at the start of a word, and in an assignment after each `:` too.
    fn with_homes(&self, text: &str, starts_word: bool, assigned: bool, ends_word: bool) -> String {
        let entries: Vec<&str> = if assigned { text.split(':').collect() } else { vec![text] };
        let expand = |(index, entry): (usize, &&str)| match entry.strip_prefix('~') {
            Some(rest) if index > 0 || starts_word => {
                let whole = rest.is_empty() && (ends_word || index + 1 < entries.len());
                if whole || rest.starts_with('/') {
                    format!("{}{rest}", self.place.dirs.home.display())
                } else {
                    ANY.into()
                }
            }
            _ => (*entry).to_owned(),
        };
        entries.iter().enumerate().map(expand).collect::<Vec<_>>().join(":")
    }

    fn piece(&mut self, piece: &Piece, state: &State) -> Traced<Values> {
        Ok(match piece {
            Piece::Text(text) => value::one(text),
            Piece::Output(script) => self.substitution(script, state)?,
            Piece::Pipe(script) => {
                self.substitution(script, state).map(|_| value::one(paths::PIPE))?
            }
            Piece::Arithmetic(operands) => {
                for operand in operands {
                    super::languages::conditions::check_numbers(
                        &self.piece(&operand.piece, state)?,
                    )?;
                }
                value::one(NUMBER)
            }
            Piece::Variable { name, modifier, .. } => {
                let values = self.variable(name, state);
                self.modified(values, modifier, state)?
            }
        })
    }

    fn modified(
        &mut self,
        mut values: Values,
        modifier: &Modifier,
        state: &State,
    ) -> Traced<Values> {
        Ok(match modifier {
            Modifier::None => values,
            Modifier::Length => value::one(NUMBER),
            Modifier::Other(word) => self.joined(word, state).map(|_| value::any())?,
            Modifier::Default(word) => {
                let default = self.joined(word, state)?;
                // Whether `~` expands here depends on the quotes around it and on the shell.
                let has_tilde = word
                    .iter()
                    .any(|part| matches!(&part.piece, Piece::Text(text) if text.contains('~')));
                if values.remove("") {
                    values.extend(if has_tilde { value::any() } else { default });
                }
                value::bounded(values)
            }
            Modifier::Slice { start, length } => {
                let slice = |text: String| match text.is_ascii() {
                    true => text.chars().skip(*start).take(*length).collect(),
                    false if *start == 0 && text.chars().all(|c| c == value::NAME) => text,
                    false => ANY.into(),
                };
                values.into_iter().map(slice).collect()
            }
            Modifier::Trim { from_end, longest, pattern } => {
                let patterns = self.joined(pattern, state)?;
                let is_plain = matches!(pattern.as_slice(), [shell::Part { piece: Piece::Text(text), .. }] if !text.contains('~'));
                match patterns.first().filter(|_| is_plain) {
                    Some(pattern) => values
                        .iter()
                        .map(|text| self.trimmed(text, pattern, *from_end, *longest))
                        .collect::<Traced<_>>()?,
                    None => value::any(),
                }
            }
        })
    }

    fn trimmed(
        &mut self,
        text: &str,
        pattern: &str,
        from_end: bool,
        longest: bool,
    ) -> Traced<String> {
        if value::has_hole(text) {
            let is_extension = pattern
                .strip_prefix('.')
                .is_some_and(|rest| rest.chars().all(char::is_alphanumeric));
            return Ok(match (from_end, longest, pattern) {
                (false, true, "*/") => self.altered(value::base_name(text)),
                (true, _, _) if is_extension && text.ends_with(value::is_hole) => {
                    self.altered(text)
                }
                _ => ANY.into(),
            });
        }
        self.view.budget.spend_on_text(
            text.len().saturating_mul(text.len()).saturating_mul(pattern.len()) / 16,
        )?;
        let mut cuts: Vec<usize> =
            text.char_indices().map(|(at, _)| at).chain([text.len()]).collect();
        if from_end != longest {
            cuts.reverse();
        }
        let kept = cuts.into_iter().find_map(|at| {
            let (head, tail) = text.split_at(at);
            let (cut, kept) = if from_end { (tail, head) } else { (head, tail) };
            pattern::matches(pattern, cut).then_some(kept)
        });
        Ok(kept.unwrap_or(text).to_owned())
    }

    fn word_readings(&mut self, word: &Word, state: &State) -> Traced<Vec<Reading>> {
        let (template, slots) = self.template(word, state)?;
        let templates = braces::expand(&template, &self.view.budget)?;
        let braced = templates.len() > 1;
        if braced
            && word.iter().any(|part| {
                !part.quoted && matches!(part.piece, Piece::Variable { braced: false, .. })
            })
        {
            return Err(refusal(
                "braces can join a `$name` to what follows it",
                "Write `${name}`.",
            ));
        }
        let count = slots.iter().try_fold(1_usize, |count, slot| count.checked_mul(slot.len()));
        let Some(count) = count.filter(|count| *count <= READINGS) else {
            let splits = slots.iter().flatten().any(|(_, quoted)| !quoted)
                || braced
                || pattern::has_wildcard(&template);
            return Ok(vec![vec![ANY.into(); if splits { 2 } else { 1 }]]);
        };
        let shells: &[bool] = if template.contains('~') { &[true, false] } else { &[true] };
        let mut readings = Vec::new();
        for (mut number, in_bash) in
            (0..count).flat_map(|number| shells.iter().map(move |in_bash| (number, *in_bash)))
        {
            let choose = |slot| {
                let slot: &Slot = slot;
                let chosen = slot.get(number % slot.len());
                number /= slot.len();
                chosen
            };
            let chosen: Vec<_> = slots.iter().filter_map(choose).collect();
            let fields: Vec<_> = templates
                .iter()
                .map(|template| split(&self.with_home(template, &chosen, in_bash), &chosen))
                .collect();
            if braced && fields.iter().any(Vec::is_empty) {
                return Err(refusal(
                    "braces make an empty word, which only zsh keeps",
                    "Write the words out.",
                ));
            }
            if hides_range(&template, &chosen) {
                return Err(refusal(
                    "only zsh takes quotes or a variable in `{a..b}`",
                    "Write the range out, or use `seq`.",
                ));
            }
            let fields: Vec<Field> = fields.into_iter().flatten().collect();
            self.view
                .budget
                .spend_on_text(fields.iter().map(|field| field.text.len() + 16).sum())?;
            let matches_files = fields.iter().any(|field| pattern::has_wildcard(&field.pattern));
            // zsh reads `**/` as any number of folders, and bash as one. And a pattern that is
            // only partly known may match one name or several.
            let varies =
                |field: &Field| field.pattern.contains("**/") || value::has_hole(&field.pattern);
            let may_widen = fields.iter().any(varies)
                || state.folders.iter().any(|folder| value::has_hole(folder));
            for folder in state.folders.iter().take(if matches_files { usize::MAX } else { 1 }) {
                for wide in [false, true].into_iter().take(1 + usize::from(may_widen)) {
                    let matched =
                        fields.iter().map(|field| self.matching_files(field, folder, wide));
                    readings.push(matched.collect::<Traced<Vec<_>>>()?.concat());
                }
            }
        }
        readings.sort();
        readings.dedup();
        Ok(readings)
    }

    /// Only bash expands the `~` in an argument such as `a=~/b`, and only zsh the one in `''~/b`.
    fn with_home(&self, template: &str, chosen: &[&(String, bool)], in_bash: bool) -> String {
        let is_empty = |c| {
            slot_index(c)
                .and_then(|index| chosen.get(index))
                .is_some_and(|(text, _)| text.chars().all(|c| c == ANY))
        };
        let bare = template.trim_start_matches(is_empty);
        // `$commit~1` names no home folder.
        let names_home = bare
            .strip_prefix('~')
            .is_some_and(|rest| !rest.starts_with(|c: char| c.is_ascii_digit() || c == '.'));
        match template.split_once('=').filter(|(name, _)| in_bash && shell::is_name(name)) {
            Some((name, assigned)) => {
                format!("{name}={}", self.with_homes(assigned, true, true, true))
            }
            None => self.with_homes(
                if names_home && !in_bash { bare } else { template },
                true,
                false,
                true,
            ),
        }
    }

    /// The word's unquoted text, with a placeholder for each other part.
    fn template(&mut self, word: &Word, state: &State) -> Traced<(String, Vec<Slot>)> {
        let (mut template, mut slots) = (String::new(), Vec::new());
        for part in word {
            if let (Piece::Text(text), false) = (&part.piece, part.quoted) {
                if text.contains(|c| slot_index(c).is_some()) {
                    return Err(refusal(
                        "it holds a private-use character outside quotes",
                        "Quote it.",
                    ));
                }
                template.push_str(text);
                continue;
            }
            let is_variable = matches!(part.piece, Piece::Variable { .. });
            let mut slot = Slot::new();
            for text in self.piece(&part.piece, state)? {
                // zsh neither splits a variable nor matches it against files.
                if is_variable
                    && !part.quoted
                    && !(value::has_hole(&text) && value::is_only_shapes(&text))
                    && text.contains([' ', '\t', '\n', '*', '?', '['])
                {
                    slot.push((text.clone(), true));
                }
                let is_list = matches!(&part.piece, Piece::Variable { name, .. } if name == "@");
                slot.push((text, part.quoted && !is_list));
            }
            template.extend(
                u32::try_from(slots.len())
                    .ok()
                    .and_then(|index| char::from_u32(FIRST_SLOT + index)),
            );
            slots.push(slot);
        }
        Ok((template, slots))
    }

    fn matching_files(&mut self, field: &Field, folder: &str, wide: bool) -> Traced<Vec<String>> {
        if !pattern::has_wildcard(&field.pattern) {
            return Ok(vec![field.text.clone()]);
        }
        if value::has_hole(&value::join_path(folder, &field.text)) {
            return Ok(vec![self.unknown_matches(&field.pattern, folder); 1 + usize::from(wide)]);
        }
        let found = self.view.glob(Path::new(folder), &field.pattern, wide)?;
        if found.iter().any(|path| value::has_hole(path)) {
            return Err(paths::PathError::NotUnicode.into());
        }
        let uncertain = found.len() > 1;
        let found = if found.is_empty() { vec![field.text.clone()] } else { found };
        for path in &found {
            *self.matched.entry(path.clone()).or_default() |= uncertain;
        }
        Ok(found)
    }
}

/// An argument before it is matched against files.
#[derive(Default)]
struct Field {
    text: String,
    /// The same text with what was quoted escaped. It starts once a wildcard may be in it.
    pattern: String,
    exists: bool,
}

impl Field {
    fn push(&mut self, text: &str, quoted: bool) {
        if self.pattern.is_empty() && !quoted && text.contains(['*', '?', '[']) {
            pattern::push_escaped(&mut self.pattern, &self.text);
            self.pattern.push_str(text);
        } else if !self.pattern.is_empty() {
            if quoted {
                pattern::push_escaped(&mut self.pattern, text)
            } else {
                self.pattern.push_str(text)
            }
        }
        self.text.push_str(text);
        self.exists |= quoted || !text.is_empty();
    }
}

fn hides_range(template: &str, chosen: &[&(String, bool)]) -> bool {
    let groups = template.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0));
    let mut with_slots =
        groups.filter(|group| !group.contains(',') && group.contains(|c| slot_index(c).is_some()));
    let known = |group| {
        split(group, chosen).iter().map(|field| field.text.replace(ANY, "")).collect::<String>()
    };
    with_slots.any(|group| known(group).contains(".."))
}

fn split(template: &str, chosen: &[&(String, bool)]) -> Vec<Field> {
    let (mut fields, mut field) = (Vec::new(), Field::default());
    for piece in template.split_inclusive(|c| slot_index(c).is_some()) {
        field.push(piece.trim_end_matches(|c| slot_index(c).is_some()), false);
        match piece.chars().next_back().and_then(slot_index).and_then(|index| chosen.get(index)) {
            None => {}
            Some((text, true)) => field.push(text, true),
            Some((text, false)) => {
                let text = if text.contains(ANY) {
                    Cow::from(text.replace(ANY, &format!("{ANY} {ANY}")))
                } else {
                    text.into()
                };
                for (index, word) in text.split([' ', '\t', '\n']).enumerate() {
                    if index > 0 {
                        fields.push(std::mem::take(&mut field));
                    }
                    field.push(word, false);
                }
            }
        }
    }
    fields.push(field);
    fields.retain(|field| field.exists);
    fields
}
