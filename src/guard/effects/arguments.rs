//! Sorts a command's words into flags and operands, as its rule says.

use super::value::{Any, Value};
use super::{Refusal, Traced, refusal};
use crate::guard::paths::pattern;
use crate::guard::policy::{Action, Flag, Role, Rule, When};

pub struct Given<'r> {
    pub flag: Flag<'r>,
    pub values: Vec<Value>,
}

#[derive(Default)]
pub struct Arguments<'r> {
    pub flags: Vec<Given<'r>>,
    /// Flags that only `other_flags` let through.
    pub undeclared: Vec<Value>,
    /// The values in undeclared `--flag=value` words.
    pub attached: Vec<Value>,
    pub operands: Vec<Value>,
    /// How many operands come before `--`.
    pub dashes: Option<usize>,
    /// How many operands stand where a flag could.
    before_flags_end: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    Mixed,
    FlagsFirst,
}

struct Reader<'r, 'w> {
    rule: &'r Rule,
    rest: std::slice::Iter<'w, Value>,
    read: Arguments<'r>,
}

impl<'r> Arguments<'r> {
    pub fn read(rule: &'r Rule, words: &[Value], order: Order) -> Traced<Self> {
        let mut reader = Reader { rule, rest: words.iter(), read: Self::default() };
        while let Some(word) = reader.rest.next() {
            if word == "--" {
                reader.read.dashes = Some(reader.read.operands.len());
                break;
            }
            if !reader.flag(word)? {
                reader.read.operands.push(word.clone());
                reader.read.before_flags_end += 1;
                if order == Order::FlagsFirst {
                    break;
                }
            }
        }
        reader.read.operands.extend(reader.rest.cloned());
        Ok(reader.read)
    }

    pub fn possible_flags(&self) -> impl Iterator<Item = &Value> {
        self.operands.iter().take(self.before_flags_end)
    }

    /// Whether a flag such as `-c` holds the program, so that no operand does.
    pub fn has_code(&self) -> bool {
        self.flags.iter().any(|given| given.flag.roles().eq([Role::Code]))
    }

    /// `--flag=pattern` tests the flag's last value.
    pub fn has(&self, names: &str) -> bool {
        names.split_whitespace().any(|wanted| match wanted.split_once('=') {
            None => {
                self.flags.iter().any(|given| given.flag.is_named(wanted))
                    || self.undeclared.iter().any(|name| name == wanted)
            }
            Some((name, pattern)) => self
                .values(name)
                .last()
                .is_some_and(|value| pattern::matches(pattern, value.lossy())),
        })
    }

    fn has_among_its_values(&self, names: &str) -> bool {
        let mut tests = names.split_whitespace().filter_map(|wanted| wanted.split_once('='));
        tests.any(|(name, pattern)| {
            self.values(name).any(|it| pattern::matches(pattern, it.lossy()))
        })
    }

    pub fn values<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Value> {
        self.flags
            .iter()
            .filter(move |given| given.flag.is_named(name))
            .flat_map(|given| &given.values)
    }

    pub fn meet(&self, when: &When) -> bool {
        let (operands, count) = (&self.operands, self.operands.len());
        // A repeated flag may add to its earlier values, so a later one must not hide a danger.
        let is_given = |names: &str| {
            self.has(names)
                || (when.does.is_some_and(Action::is_risky) && self.has_among_its_values(names))
        };
        when.given.as_ref().is_none_or(|names| is_given(names))
            && when.without.as_ref().is_none_or(|names| !self.has(names))
            && when.any_operand.as_ref().is_none_or(|list| {
                operands.iter().any(|word| word.contains(Any) || word.is_listed(list))
            })
            && when.every_operand.as_ref().is_none_or(|list| {
                count > 0 && operands.iter().all(|word| !word.contains(Any) && word.is_listed(list))
            })
            && when.at_least.is_none_or(|least| count >= least)
            && when.at_most.is_none_or(|most| count <= most)
    }
}

fn has_effect(rule: &Rule, flag: Flag) -> bool {
    flag.refused
        || !flag.roles().all(Role::is_inert)
        || flag.names.split('|').any(|name| rule.depends_on(name))
}

/// Whether any flag at all would leave the command's effects as they are.
fn ignores_flags(rule: &Rule) -> bool {
    rule.is_open()
        && rule.language.is_none()
        && !rule.flags.iter().any(|flag| has_effect(rule, flag))
}

/// Whether a flag could make the command do more than read.
pub fn has_dangerous_flags(rule: &Rule) -> bool {
    let changes_action = rule.when.iter().any(|when| when.does.is_some());
    !rule.is_open()
        || changes_action
        || rule.flags.iter().any(|flag| flag.refused || !flag.roles().all(Role::only_reads))
}

impl<'r> Reader<'r, '_> {
    /// Takes the word and its values if it is a flag.
    fn flag(&mut self, word: &Value) -> Traced<bool> {
        let rule = self.rule;
        if word.starts_with(Any) {
            // No flag could do more than the code that runs anyway.
            let runs_code =
                rule.sandboxed && (rule.does == Some(Action::Code) || self.read.has_code());
            return if ignores_flags(rule) || runs_code {
                Ok(false)
            } else {
                Err(self.may_be_any_flag())
            };
        }
        if let (Some(rest), Some(flag)) = (word.strip_prefix("+"), rule.flags.find("+*"))
            && !rest.contains('/')
            && !rest.contains(Any)
        {
            return self.take(flag, word.lossy(), None).map(|()| true);
        }
        let Some(letters) = word.strip_prefix("-").filter(|letters| !letters.is_empty()) else {
            return Ok(false);
        };
        let (spelled, attached) = word.name_and_value();
        let (name, is_long) = (spelled.lossy(), letters.starts_with('-'));
        let whole = rule.flags.find(name).filter(|_| is_long || rule.single_dash || name.len() > 2);
        let whole = whole
            .or_else(|| rule.flags.find(name.get(1..)?).filter(|_| is_long && rule.single_dash));
        if let Some(flag) = whole {
            self.take(flag, name, attached)?;
        } else if let Some(flag) = rule.flags.find("-#").filter(|_| letters.is_digits_or("")) {
            self.take(flag, word.lossy(), None)?;
        } else if is_long || rule.single_dash {
            self.long_flag(word)?;
        } else {
            self.cluster(&letters)?;
        }
        Ok(true)
    }

    fn long_flag(&mut self, word: &Value) -> Traced<()> {
        let rule = self.rule;
        // Compilers attach values to one-letter flags: `-oout`, `-Iinclude`.
        if let Some(short) = word.lossy().get(..2)
            && let Some(flag) = rule.flags.find(short)
            && (flag.optional || (rule.is_open() && flag.roles().count() == 1))
        {
            return self.take(flag, short, Some(word.slice(2..)));
        }
        let (spelled, attached) = word.name_and_value();
        let name = spelled.lossy();
        let may_abbreviate = rule.is_open() && name.starts_with("--");
        let mut candidates =
            rule.flags.iter().filter(|flag| may_abbreviate && has_effect(rule, *flag));
        let abbreviated = candidates.find_map(|flag| {
            Some((flag, flag.names.split('|').find(|full| full.starts_with(name))?))
        });
        match abbreviated {
            None => self.read.attached.extend(attached.clone()),
            // Project code runs anyway, so checking the flag's path is enough.
            Some((flag, _))
                if rule.does == Some(Action::Build)
                    && flag.roles().any(|role| matches!(role, Role::Project | Role::Write)) =>
            {
                let value = attached.as_ref().or(self.rest.as_slice().first());
                self.read.flags.push(Given { flag, values: Vec::from_iter(value.cloned()) });
            }
            Some((_, full)) => {
                let why = format!("`{name}` may be short for `{full}`");
                return Err(refusal(why, "Spell the flag out.").with_flag(&rule.name, name));
            }
        }
        self.undeclared(&spelled, attached.is_some())
    }

    fn cluster(&mut self, letters: &Value) -> Traced<()> {
        for (at, letter) in letters.lossy().char_indices() {
            let end = at + letter.len_utf8();
            let spelled = Value::from("-") + letters.slice(at..end);
            let name = spelled.lossy();
            let numeric = || self.rule.flags.find("-#").filter(|_| letter.is_ascii_digit());
            match self.rule.flags.find(name).or_else(numeric) {
                None => self.undeclared(&spelled, false)?,
                Some(flag) if flag.roles().next().is_none() => self.take(flag, name, None)?,
                Some(flag) => {
                    let rest = letters.slice(end..);
                    // Parsers differ on whether the `=` in `-o=x` belongs to the value.
                    if let Some(bare) = rest.strip_prefix("=").filter(|bare| !bare.is_empty()) {
                        self.take(flag, name, Some(bare))?;
                    }
                    return self.take(flag, name, Some(rest).filter(|rest| !rest.is_empty()));
                }
            }
        }
        Ok(())
    }

    fn take(&mut self, flag: Flag<'r>, name: &str, attached: Option<Value>) -> Traced<()> {
        if flag.refused {
            let why = format!("`{} {name}` can do more than the guard can check", self.rule.name);
            return Err(self.without_flag(why, name));
        }
        let mut values = Vec::from_iter(attached);
        let wanted = if flag.optional { 0 } else { flag.roles().count() };
        values.extend(self.rest.by_ref().take(wanted.saturating_sub(values.len())).cloned());
        if flag.roles().any(Role::takes_the_rest) {
            values.extend(self.rest.by_ref().cloned());
        }
        self.read.flags.push(Given { flag, values });
        Ok(())
    }

    fn undeclared(&mut self, name: &Value, has_value: bool) -> Traced<()> {
        if !name.is_known_but_numbers() && !ignores_flags(self.rule) {
            return Err(self.may_be_any_flag());
        }
        if !self.rule.is_open() {
            let why = format!("the guard does not know `{} {}`", self.rule.name, name.shown());
            let flag = format!("{}{}", name.lossy(), if has_value { "=" } else { "" });
            return Err(self.without_flag(why, &flag));
        }
        self.read.undeclared.push(name.to_owned());
        Ok(())
    }

    fn may_be_any_flag(&self) -> Refusal {
        refusal(
            format!(
                "an argument of `{}` is not known in advance, so it could be any flag",
                self.rule.name
            ),
            "Run the inner command first, then write its result out.",
        )
    }

    fn without_flag(&self, why: String, flag: &str) -> Refusal {
        let advice = self.rule.advice.as_deref().unwrap_or("Run it without that flag.");
        refusal(why, advice).with_flag(&self.rule.name, flag)
    }
}
