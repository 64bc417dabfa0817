//! `test`, `[[`, `printf` and arithmetic. Each runs `cmd` if it is handed `a[$(cmd)]` in a place
//! where it expects a number or a variable's name.

use crate::guard::effects::value::{self, Unknown, Value, Values};
use crate::guard::effects::{Refusal, Traced, refusal, refuse_if};

fn could_run(what: &str) -> Refusal {
    refusal(
        format!("{what} can run commands that are hidden in a value"),
        "Quote every variable, and compare with `[ \"$a\" -gt \"$b\" ]`.",
    )
}

/// Whether it may hold a subscript like `a[$(cmd)]`.
fn may_hide_command(word: &Value) -> bool {
    word.unknowns().any(Unknown::is_arbitrary) || (word.contains('[') && word.contains(['$', '`']))
}

pub fn check_numbers(values: &Values) -> Traced<()> {
    if values.iter().all(|text| text.is_digits_or("- \t\n\r\x0c")) {
        Ok(())
    } else {
        Err(could_run("arithmetic on what may not be a number"))
    }
}

pub fn check_test(args: &[Value]) -> Traced<()> {
    let may_name_variable = |word: &Value| {
        word.is_listed("-v -R -t")
            || word.trim_start(&['-']).unknown_at(0).is_some_and(Unknown::is_arbitrary)
    };
    let has_subscript = |name: &Value| may_hide_command(name) || name.contains('[');
    if args.array_windows().any(|[flag, name]| may_name_variable(flag) && has_subscript(name)) {
        Err(could_run("`test -v`, which this may be,"))
    } else {
        Ok(())
    }
}

/// In `[[ ]]` an operator is always written out.
pub fn check_double_brackets(words: &[Values]) -> Traced<()> {
    let is = |word: &Values, operators: &str| word.iter().any(|text| text.is_listed(operators));
    for (index, word) in words.iter().enumerate() {
        let next = words.get(index + 1);
        if is(word, "-eq -ne -lt -le -gt -ge") {
            let previous = index.checked_sub(1).and_then(|before| words.get(before));
            previous.into_iter().chain(next).try_for_each(check_numbers)?;
        }
        if is(word, "-v -R -t")
            && next.into_iter().flatten().any(|name| may_hide_command(name) || name.contains('['))
        {
            return Err(could_run("`[[ -v`"));
        }
    }
    Ok(())
}

pub fn printf(args: &[Value]) -> Traced<Values> {
    let after_dashes = args.strip_prefix(&["--".into()]);
    let (format, values) =
        after_dashes.unwrap_or(args).split_first().ok_or_else(|| could_run("`printf`"))?;
    refuse_if(
        (after_dashes.is_none() && format.is_listed("-v*"))
            || (!format.is_known_but_numbers() && !values.is_empty()),
        "`printf` can set variables, unless its format is written out",
        "Write `printf '%s\\n' \"$value\"`.",
    )?;
    // zsh evaluates the argument of a numeric conversion as arithmetic.
    let mut numeric = Vec::new();
    for piece in format.lossy().replace("%%", "").split('%').skip(1) {
        let conversion = piece.trim_start_matches(|c: char| "-+ #0123456789.*'lh".contains(c));
        let modifiers = piece.get(..piece.len() - conversion.len()).unwrap_or_default();
        numeric.extend(modifiers.matches('*').map(|_| true));
        numeric.push(!conversion.starts_with(['s', 'b', 'q', 'c']));
        if conversion.starts_with(['n', '$']) {
            return Err(could_run("`printf` with `%n` or numbered arguments"));
        }
    }
    if values.iter().zip(numeric.iter().cycle()).any(|(text, numeric)| {
        *numeric && (may_hide_command(text) || text.lossy().contains(char::is_alphabetic))
    }) {
        return Err(refusal(
            "in zsh, `printf` can run commands hidden in what should be a number",
            "Use `%s`.",
        ));
    }
    let unescaped = format.replace("\\n", &"\n".into());
    Ok(match (format.lossy(), values) {
        ("%s", [only]) => value::one(only),
        ("%s\\n", [_, ..]) => value::one(value::join(values, &"\n".into()) + "\n"),
        (_, []) if !unescaped.contains(['%', '\\']) => value::one(unescaped),
        _ => value::any(),
    })
}
