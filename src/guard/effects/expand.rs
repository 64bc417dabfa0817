//! Words to arguments: variables, substitutions, braces, `~`, splitting and globs.

use super::languages::conditions::check_numbers;
use super::listing::known_paths;
use super::value::{self, Any, Number, Unknown, Value, Values};
use super::{State, Traced, Tracer, braces, refusal, refuse_if};
use crate::guard::limits::{self, EXPANSIONS};
use crate::guard::paths::{self, pattern};
use crate::guard::shell::{self, Modifier, Part, Piece, Word};

/// The arguments that some words become, for one choice of the values in them.
pub type Expansion = Vec<Value>;

/// A value of a slot, and whether it is quoted.
type Choice = (Value, bool);

fn literal(word: &Word) -> Option<&str> {
    let [part] = word.as_slice() else { return None };
    part.text().filter(|text| part.quoted || !text.contains(['{', '~', '*', '?', '[']))
}

fn has_tilde(word: &Word) -> bool {
    word.iter().filter_map(Part::text).any(|text| text.contains('~'))
}

fn append_each(starts: &[Expansion], ends: &[Expansion]) -> Vec<Expansion> {
    starts.iter().flat_map(|start| ends.iter().map(|end| [&start[..], end].concat())).collect()
}

impl Tracer<'_> {
    pub fn expansions(&mut self, words: &[Word], state: &State) -> Traced<Vec<Expansion>> {
        let mut expansions = vec![Expansion::new()];
        for word in words {
            let mut choices = match literal(word) {
                Some(text) => vec![vec![Value::from_code(text)]],
                None => self.word_expansions(word, state)?,
            };
            if expansions.len() * choices.len() > EXPANSIONS {
                choices = vec![vec![Any.into(), Any.into()]];
            }
            let size = value::size(choices.iter().flatten());
            self.view.budget.spend_on_text(size * expansions.len())?;
            match choices.as_slice() {
                [only] => expansions.iter_mut().for_each(|words| words.extend_from_slice(only)),
                _ => expansions = append_each(&expansions, &choices),
            }
            if expansions.iter().any(|words| words.len() > limits::WORDS) {
                return Err(refusal(
                    format!("it expands to more than {} words", limits::WORDS),
                    "Name the folder instead.",
                ));
            }
        }
        Ok(expansions)
    }

    /// The values of a word that is neither split nor matched against files.
    pub fn joined(&mut self, word: &Word, state: &State) -> Traced<Values> {
        self.concatenate(word, state, false)
    }

    pub fn concatenate(&mut self, word: &Word, state: &State, assigned: bool) -> Traced<Values> {
        let mut texts = vec![Value::default()];
        for (index, part) in word.iter().enumerate() {
            let mut values = match part.unquoted_text().filter(|text| text.contains('~')) {
                Some(text) => {
                    let (text, is_last) = (Value::from_code(text), index + 1 == word.len());
                    value::one(self.with_homes(&text, index == 0, assigned, is_last))
                }
                None => self.piece(&part.piece, state)?,
            };
            if texts.len() * values.len() > EXPANSIONS {
                values = value::any();
            }
            self.view.budget.spend_on_text(value::size(&values) * texts.len())?;
            if let Some(only) = values.first()
                && values.len() == 1
            {
                texts.iter_mut().for_each(|text| text.push(only));
            } else {
                self.view.budget.spend_on_text(value::size(&texts) * values.len())?;
                texts = Vec::from_iter(value::followed_by(&Values::from_iter(texts), &values));
            }
        }
        Ok(Values::from_iter(texts))
    }

    /// Expands `~` at the start of a word, and in an assignment after each `:` too.
    fn with_homes(
        &self,
        text: &Value,
        starts_word: bool,
        assigned: bool,
        ends_word: bool,
    ) -> Value {
        let entries: Vec<Value> = text.split(if assigned { &[':'] } else { &[] }).collect();
        let expand = |(index, entry): (usize, &Value)| match entry.strip_prefix("~") {
            Some(rest) if index > 0 || starts_word => {
                let whole = rest.is_empty() && (ends_word || index + 1 < entries.len());
                if whole || rest.starts_with('/') { self.home() + rest } else { Any.into() }
            }
            _ => entry.clone(),
        };
        value::join(entries.iter().enumerate().map(expand), &":".into())
    }

    pub fn home(&self) -> Value {
        self.place.dirs.home.as_path().into()
    }

    fn piece(&mut self, piece: &Piece, state: &State) -> Traced<Values> {
        Ok(match piece {
            Piece::Text(text) => value::one(Value::from_code(text)),
            Piece::Output(script) => self.substitution(script, state)?,
            Piece::Pipe(script) => {
                self.substitution(script, state).map(|_| value::one(paths::PIPE))?
            }
            Piece::Arithmetic(operands) => {
                for operand in operands {
                    check_numbers(&self.piece(&operand.piece, state)?)?;
                }
                value::one(Number)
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
            Modifier::Length => value::one(Number),
            Modifier::Other(word) => self.joined(word, state).map(|_| value::any())?,
            Modifier::Default(word) => {
                let default = self.joined(word, state)?;
                // Whether `~` expands here depends on the quotes around it and on the shell.
                if values.remove(&Value::default()) {
                    values.extend(if has_tilde(word) { value::any() } else { default });
                }
                value::bounded(values)
            }
            Modifier::Slice { start, length } => {
                let slice = |value: Value| match value.known() {
                    Some(text) if text.is_ascii() => {
                        value.slice(*start..text.len().min(start.saturating_add(*length)))
                    }
                    None if *start == 0 && value.is_only(Unknown::Name) => value,
                    _ => Any.into(),
                };
                values.into_iter().map(slice).collect()
            }
            Modifier::Trim { from_end, longest, pattern } => {
                let patterns = self.joined(pattern, state)?;
                let is_plain = matches!(pattern.as_slice(), [only] if only.text().is_some());
                let Some(plain) = patterns.first().filter(|_| is_plain && !has_tilde(pattern))
                else {
                    return Ok(value::any());
                };
                let trim = |text| self.trimmed(text, plain.lossy(), *from_end, *longest);
                values.iter().map(trim).collect::<Traced<_>>()?
            }
        })
    }

    fn trimmed(
        &mut self,
        value: &Value,
        pattern: &str,
        from_end: bool,
        longest: bool,
    ) -> Traced<Value> {
        let Some(text) = value.known() else {
            let is_extension = pattern
                .strip_prefix('.')
                .is_some_and(|rest| rest.chars().all(char::is_alphanumeric));
            return Ok(match (from_end, longest, pattern) {
                (false, true, "*/") => self.altered(&value.base_name()),
                (true, _, _) if is_extension && value.unknown_at_end().is_some() => {
                    self.altered(value)
                }
                _ => Any.into(),
            });
        };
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
        Ok(kept.unwrap_or(text).into())
    }

    fn word_expansions(&mut self, word: &Word, state: &State) -> Traced<Vec<Expansion>> {
        let (template, slots) = self.template(word, state)?;
        let templates = braces::expand(&template, &self.view.budget)?;
        let braced = templates.len() > 1;
        let is_bare = |part: &Part| {
            !part.quoted && matches!(part.piece, Piece::Variable { braced: false, .. })
        };
        refuse_if(
            braced && word.iter().any(is_bare),
            "braces can join a `$name` to what follows it",
            "Write `${name}`.",
        )?;
        let count = slots.iter().try_fold(1_usize, |count, slot| count.checked_mul(slot.len()));
        let Some(count) = count.filter(|count| *count <= EXPANSIONS) else {
            let splits = slots.iter().flatten().any(|(_, quoted)| !quoted)
                || braced
                || pattern::has_wildcard(template.lossy());
            return Ok(vec![vec![Any.into(); if splits { 2 } else { 1 }]]);
        };
        let shells: &[bool] = if template.contains('~') { &[true, false] } else { &[true] };
        let mut expansions = Vec::new();
        for number in 0..count {
            let chosen = combination(&slots, number);
            for &in_bash in shells {
                let split = |template| split(&self.with_home(template, &chosen, in_bash), &chosen);
                let fields: Vec<_> = templates.iter().map(split).collect();
                refuse_if(
                    braced && fields.iter().any(Vec::is_empty),
                    "braces make an empty word, which only zsh keeps",
                    "Write the words out.",
                )?;
                refuse_if(
                    has_computed_range(&template, &chosen),
                    "only zsh takes quotes or a variable in `{a..b}`",
                    "Write the range out, or use `seq`.",
                )?;
                let fields: Vec<Field> = fields.into_iter().flatten().collect();
                expansions.extend(self.globbed(&fields, state)?);
            }
        }
        expansions.sort();
        expansions.dedup();
        Ok(expansions)
    }

    fn globbed(&mut self, fields: &[Field], state: &State) -> Traced<Vec<Expansion>> {
        self.view.budget.spend_on_text(fields.iter().map(|field| field.text.size() + 16).sum())?;
        let folders = if fields.iter().any(Field::is_glob) { usize::MAX } else { 1 };
        // `wide` covers zsh's recursive `**/`, and several matches of a partly unknown pattern.
        let varies = |field: &Field| field.pattern.known().is_none_or(|glob| glob.contains("**/"));
        let may_widen = fields.iter().any(varies) || !state.folders.iter().all(Value::is_known);
        let widths: &[bool] = if may_widen { &[false, true] } else { &[false] };
        let mut expansions = Vec::new();
        for folder in state.folders.iter().take(folders) {
            for &wide in widths {
                let matched = fields.iter().map(|field| self.matching_files(field, folder, wide));
                expansions.push(matched.collect::<Traced<Vec<_>>>()?.concat());
            }
        }
        Ok(expansions)
    }

    /// Only bash expands the `~` in an argument such as `a=~/b`, and only zsh the one in `''~/b`.
    fn with_home(&self, template: &Value, chosen: &[&Choice], in_bash: bool) -> Value {
        if in_bash
            && let Some((name, assigned)) = template.split_once("=")
            && shell::is_name(name.lossy())
        {
            return name + "=" + self.with_homes(&assigned, true, true, true);
        }
        let may_be_empty = |at: &usize| match template.unknown_at(*at) {
            Some(Unknown::Slot(index)) => {
                chosen.get(index).is_some_and(|(text, _)| text.is_only(Any))
            }
            _ => false,
        };
        let bare = template.slice((0..).take_while(may_be_empty).count()..);
        // `$commit~1` names no home folder.
        let names_home = bare.starts_with('~') && !bare.is_listed("~[0-9.]*");
        self.with_homes(if names_home && !in_bash { &bare } else { template }, true, false, true)
    }

    /// The word's unquoted text, with a slot for each other part.
    fn template(&mut self, word: &Word, state: &State) -> Traced<(Value, Vec<Vec<Choice>>)> {
        let (mut template, mut slots) = (Value::default(), Vec::new());
        for part in word {
            if let Some(text) = part.unquoted_text() {
                template.push(&Value::from_code(text));
                continue;
            }
            let is_variable = matches!(part.piece, Piece::Variable { .. });
            let mut slot = Vec::new();
            for text in self.piece(&part.piece, state)? {
                // zsh neither splits a variable nor matches it against files.
                if is_variable
                    && !part.quoted
                    && (text.is_known() || !text.has_no_known_word())
                    && text.contains([' ', '\t', '\n', '*', '?', '['])
                {
                    slot.push((text.clone(), true));
                }
                let is_list = matches!(&part.piece, Piece::Variable { name, .. } if name == "@");
                slot.push((text, part.quoted && !is_list));
            }
            template.push(&Unknown::Slot(slots.len()).into());
            slots.push(slot);
        }
        Ok((template, slots))
    }

    fn matching_files(&mut self, field: &Field, folder: &Value, wide: bool) -> Traced<Vec<Value>> {
        if !field.is_glob() {
            return Ok(vec![field.text.clone()]);
        }
        if !folder.join_path(&field.text).is_known() {
            return Ok(vec![self.unknown_matches(&field.pattern, folder); 1 + usize::from(wide)]);
        }
        let found =
            known_paths(self.view.glob(folder.lossy_path(), field.pattern.lossy(), wide)?)?;
        let uncertain = found.len() > 1;
        let found = if found.is_empty() { vec![field.text.clone()] } else { found };
        for path in &found {
            *self.matched.entry(path.clone()).or_default() |= uncertain;
        }
        Ok(found)
    }
}

/// The combination with this number, out of all that take one choice from each slot.
fn combination(slots: &[Vec<Choice>], mut number: usize) -> Vec<&Choice> {
    let mut chosen = Vec::new();
    for slot in slots {
        chosen.extend(slot.get(number % slot.len()));
        number /= slot.len();
    }
    chosen
}

#[derive(Default)]
struct Field {
    text: Value,
    /// `text` with its quoted parts escaped, once a wildcard appears.
    pattern: Value,
    exists: bool,
}

impl Field {
    fn is_glob(&self) -> bool {
        pattern::has_wildcard(self.pattern.lossy())
    }

    fn push(&mut self, text: &Value, quoted: bool) {
        match (self.pattern.is_empty(), quoted) {
            (true, false) if text.contains(['*', '?', '[']) => {
                self.pattern = self.text.edit(pattern::escape) + text
            }
            (true, _) => {}
            (false, true) => self.pattern.push(&text.edit(pattern::escape)),
            (false, false) => self.pattern.push(text),
        }
        self.text.push(text);
        self.exists |= quoted || !text.is_empty();
    }
}

/// Whether braces hold a `..` together with a quoted or substituted part.
fn has_computed_range(template: &Value, chosen: &[&Choice]) -> bool {
    let groups = template.split(&['{']).skip(1).filter_map(|rest| rest.split_once("}"));
    groups.filter(|(group, _)| !group.contains(',') && !group.is_known()).any(|(group, _)| {
        let text = value::join(split(&group, chosen).iter().map(|field| &field.text), &"".into());
        text.fill_kind(Any, "").lossy().contains("..")
    })
}

fn split(template: &Value, chosen: &[&Choice]) -> Vec<Field> {
    let (mut fields, mut field) = (Vec::new(), Field::default());
    for (text, unknown) in template.runs() {
        field.push(&text.into(), false);
        let Some(Unknown::Slot(index)) = unknown else {
            field.push(&unknown.map(Value::from).unwrap_or_default(), false);
            continue;
        };
        match chosen.get(index) {
            None => {}
            Some((text, true)) => field.push(text, true),
            Some((text, false)) => {
                let text = text.fill_kind(Any, value::join_words([Any, Any]));
                for (index, word) in text.split(&[' ', '\t', '\n']).enumerate() {
                    if index > 0 {
                        fields.push(std::mem::take(&mut field));
                    }
                    field.push(&word, false);
                }
            }
        }
    }
    fields.push(field);
    fields.retain(|field| field.exists);
    fields
}
