//! `jq`: a filter passes unless it reads the environment or loads a module.

use crate::guard::effects::value::{Unknown, Value};
use crate::guard::effects::{Access, Arguments, Launch, Traced, Tracer, refuse_if};
use crate::guard::policy::{Action, is_listed};

const UNSAFE_NAMES: &str = "env ENV import include modulemeta";

fn reads_env_or_module(filter: &str) -> bool {
    let is_name = |c: char| c.is_ascii_alphabetic() || c == '_';
    // The brackets and the strings that are open.
    let (mut open, mut before, mut rest) = (Vec::new(), ' ', filter);
    while let Some(c) = rest.chars().next() {
        let mut length = c.len_utf8();
        match (open.last(), c) {
            (Some('"'), '\\') if rest.starts_with("\\(") => {
                open.push('(');
                length = 2;
            }
            (Some('"'), '\\') => length += rest.chars().nth(1).map_or(0, char::len_utf8),
            (Some('"'), '"') => drop(open.pop()),
            (Some('"'), _) => {}
            // Versions of jq differ on where a comment ends.
            (_, '#') => {
                return rest.split(|c| !is_name(c)).any(|word| is_listed(UNSAFE_NAMES, word));
            }
            (_, '"' | '(' | '[' | '{') => open.push(c),
            (_, ')' | ']' | '}') => drop(open.pop()),
            (inside, _) if is_name(c) => {
                length =
                    rest.find(|c: char| !is_name(c) && !c.is_ascii_digit()).unwrap_or(rest.len());
                let is_key = inside == Some(&'{') && matches!(before, '{' | ',');
                let is_field = filter.strip_suffix(rest).is_some_and(|start| start.ends_with('.'));
                if !is_key
                    && !is_field
                    && is_listed(UNSAFE_NAMES, rest.get(..length).unwrap_or_default())
                {
                    return true;
                }
            }
            _ => {}
        }
        if !c.is_whitespace() {
            before = if length == 2 && c == '\\' { '(' } else { c };
        }
        rest = rest.get(length..).unwrap_or_default();
    }
    false
}

impl Tracer<'_> {
    pub fn jq(&mut self, arguments: &Arguments, launch: Launch) -> Traced<()> {
        let Some((filter, files)) = arguments.operands.split_first() else { return Ok(()) };
        self.check_order_is_certain(std::slice::from_ref(filter))?;
        if arguments.has("-f") {
            self.run_script(filter, launch)?;
        } else {
            self.jq_filter(filter)?;
        }
        files.iter().try_for_each(|file| self.touch(Access::Read, launch.folder, file))
    }

    pub fn jq_filter(&mut self, filter: &Value) -> Traced<()> {
        refuse_if(
            filter.unknowns().any(Unknown::is_arbitrary),
            "the `jq` filter is not known in advance",
            "Pass values with `jq --arg NAME VALUE`.",
        )?;
        if reads_env_or_module(filter.lossy()) {
            self.does_with_advice(
                Action::Secret,
                "Leave out `env`, `$ENV`, `import` and `include`.",
            );
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn env_counts_only_where_it_is_a_function() {
        for filter in [
            "env",
            "[1, env]",
            "{a: env}",
            "\"\\(env.A)\"",
            "$ENV.A",
            "{$ENV}",
            "include \"a\"; .",
            "1 # \"\n,env",
        ] {
            assert!(reads_env_or_module(filter), "{filter}");
        }
        for filter in [
            ".env",
            "{a, env}",
            "{env: 1}",
            "has(\"env\")",
            "\"\\(.a) \\\" env\"",
            ".a.include | environment",
        ] {
            assert!(!reads_env_or_module(filter), "{filter}");
        }
    }
}
