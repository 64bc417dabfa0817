//! `test`, `[[`, `printf` and arithmetic. Each runs `cmd` if it is handed `a[$(cmd)]` in a place
//! where it expects a number or a variable's name.

use crate::guard::effects::value::{self, ANY, Values};
use crate::guard::effects::{Refusal, Traced, refusal};
use crate::guard::policy::syntax::is_listed;

fn could_run(what: &str) -> Refusal {
    refusal(
        format!("{what} can run commands that are hidden in a value"),
        "Quote every variable, and compare with `[ \"$a\" -gt \"$b\" ]`.",
    )
}

/// Not known to be free of a subscript.
fn may_hide_command(word: &str) -> bool {
    word.contains(|c| c == ANY || value::listing_index(c).is_some())
        || (word.contains('[') && word.contains(['$', '`']))
}

pub fn check_numbers(values: &Values) -> Traced<()> {
    if values.iter().all(|text| value::is_numeric(text)) {
        Ok(())
    } else {
        Err(could_run("arithmetic on what may not be a number"))
    }
}

pub fn check_test(args: &[String]) -> Traced<()> {
    let may_name_variable = |word: &str| {
        is_listed("-v -R -t", word)
            || word
                .trim_start_matches('-')
                .starts_with(|c| c == ANY || value::listing_index(c).is_some())
    };
    let names_one = |pair: &[String]| matches!(pair, [operator, name] if may_name_variable(operator) && (may_hide_command(name) || name.contains('[')));
    if args.windows(2).any(names_one) {
        Err(could_run("`test -v`, which this may be,"))
    } else {
        Ok(())
    }
}

/// In `[[ ]]` an operator is always written out.
pub fn check_double_brackets(words: &[Values]) -> Traced<()> {
    let is = |word: &Values, operators: &str| word.iter().any(|text| is_listed(operators, text));
    for (index, word) in words.iter().enumerate() {
        let next = words.get(index + 1);
        if is(word, "-eq -ne -lt -le -gt -ge") {
            index
                .checked_sub(1)
                .and_then(|before| words.get(before))
                .into_iter()
                .chain(next)
                .try_for_each(check_numbers)?;
        }
        if is(word, "-v -R -t")
            && next.into_iter().flatten().any(|name| may_hide_command(name) || name.contains('['))
        {
            return Err(could_run("`[[ -v`"));
        }
    }
    Ok(())
}

pub fn printf(args: &[String]) -> Traced<Values> {
    let args = args.strip_prefix(&["--".to_owned()]).map_or((args, true), |rest| (rest, false));
    let ((format, values), may_be_flag) =
        (args.0.split_first().ok_or_else(|| could_run("`printf`"))?, args.1);
    if (may_be_flag && format.starts_with("-v"))
        || (!value::is_known_but_numbers(format) && !values.is_empty())
    {
        return Err(refusal(
            "`printf` can set variables, unless its format is written out",
            "Write `printf '%s\\n' \"$value\"`.",
        ));
    }
    // zsh takes the argument of a numeric conversion for arithmetic.
    let mut numeric = Vec::new();
    for piece in format.replace("%%", "").split('%').skip(1) {
        let conversion = piece.trim_start_matches(|c: char| "-+ #0123456789.*'lh".contains(c));
        let modifiers = piece.get(..piece.len() - conversion.len()).unwrap_or_default();
        numeric.extend(modifiers.matches('*').map(|_| true));
        numeric.push(!conversion.starts_with(['s', 'b', 'q', 'c']));
        if conversion.starts_with(['n', '$']) {
            return Err(could_run("`printf` with `%n` or numbered arguments"));
        }
    }
    if values.iter().zip(numeric.iter().cycle()).any(|(text, numeric)| {
        *numeric && (may_hide_command(text) || text.contains(char::is_alphabetic))
    }) {
        return Err(refusal(
            "in zsh, `printf` can run commands hidden in what should be a number",
            "Use `%s`.",
        ));
    }
    Ok(match (format.as_str(), values) {
        ("%s", [only]) => value::one(only),
        ("%s\\n", [_, ..]) => value::one(values.join("\n") + "\n"),
        (_, []) if !format.replace("\\n", "").contains(['%', '\\']) => {
            value::one(format.replace("\\n", "\n"))
        }
        _ => value::any(),
    })
}
