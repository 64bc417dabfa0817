//! Searches opaque text for a push, a forge write or `git clean -x`.

use super::forge;
use crate::guard::effects::value::{Any, Unknown, Value};
use crate::guard::policy::builtin::{API_WRITES, PUSHING_PROGRAMS};
use crate::guard::policy::{Action, Policy, is_listed};

const SENDING_WORDS: &str = "-[dFTX] -[sSfL]*[dX] -X[A-Z]* --data* --json --form* --upload-file --post-* post put patch POST PUT PATCH DELETE *.post *.put *.patch *.delete";

fn words(text: &str) -> Vec<&str> {
    let is_part = |c: char| c.is_alphanumeric() || "-_.$".contains(c);
    text.split(|c| !is_part(c)).filter(|word| !word.is_empty()).collect()
}

fn is_unknown(word: &str) -> bool {
    word.starts_with('$')
}

pub fn suspected_action(text: &Value, policy: &Policy) -> Option<&'static str> {
    let unquoted = text.edit(|text| {
        let joined = text.replace("\\\n", "").replace(",\n", ",");
        joined.replace("${", "$").replace(['\\', '\'', '"'], "")
    });
    // A part that could name a program is treated like a variable, and the others like letters.
    let unquoted =
        unquoted.fill(|kind| if matches!(kind, Any | Unknown::Folder) { "$" } else { "_" }.into());
    let unquoted = unquoted.lossy();
    let all = words(unquoted);
    let is_host = |word: &&str| {
        word.contains('.') && !word.ends_with(".sh") && forge::is_known_host(word, policy)
    };
    if all.iter().any(is_host) && all.iter().any(|word| is_listed(SENDING_WORDS, word)) {
        return Some("write to the forge");
    }
    unquoted.split([';', '&', '|', '\n']).find_map(|command| in_command(&words(command), policy))
}

fn in_command(words: &[&str], policy: &Policy) -> Option<&'static str> {
    let (mut after_git, mut after_clean) = (false, false);
    let has_writing_flag = words.iter().any(|word| is_listed(API_WRITES, word));
    for (index, word) in words.iter().enumerate() {
        let near =
            |offset| words.get(index.wrapping_add_signed(offset)).copied().unwrap_or_default();
        let writes = |program: &str| {
            may_write(program, [near(1), near(2), near(3), near(4)], has_writing_flag, policy)
        };
        match *word {
            "push" | "send-pack" if (after_git || is_unknown(near(-1))) && near(-1) != "stash" => {
                return Some("push");
            }
            _ if is_listed(PUSHING_PROGRAMS, word)
                && may_push(word, &[near(1), near(2), near(3), near(4)], policy) =>
            {
                return Some("push");
            }
            "sl" | "hg" | "jj" if index == 0 && is_unknown(near(1)) => return Some("push"),
            "git-push" => return Some("push"),
            _ if is_unknown(word) && near(-1) == "git" => return Some("push"),
            "clean" => after_clean = after_git,
            "post" if near(-1) == "agw-run" || near(-2) == "agw-run" || is_unknown(near(-1)) => {
                return Some("post a draft");
            }
            "gh" | "glab" | "tea" if writes(word) => return Some("write to the forge"),
            _ if is_unknown(word)
                && index == 0
                && !is_unknown(near(1))
                && names_forge_command(near(1), policy)
                && (writes("gh") || writes("glab")) =>
            {
                return Some("write to the forge");
            }
            _ if after_clean && is_listed("-[!-]*", word) && word.contains(['x', 'X']) => {
                return Some("delete `_scratch/`");
            }
            _ => {}
        }
        after_git |= *word == "git" || (is_unknown(word) && (index == 0 || near(-1) == "eval"));
    }
    None
}

/// Whether the words lead to a subcommand that pushes, such as `gt submit`.
pub fn may_push(command: &str, following: &[&str], policy: &Policy) -> bool {
    let Some(mut rule) = policy.rule(command) else { return false };
    for word in following.iter().take(8) {
        if let Some(child) = policy.rule(&format!("{} {word}", rule.name)) {
            rule = child;
        }
    }
    // `git stash push` is no `git push`, and the caller looks for that one itself.
    rule.does == Some(Action::Push) && rule.name != "git push"
}

fn names_forge_command(word: &str, policy: &Policy) -> bool {
    policy.has_rule(&format!("gh {word}")) || policy.has_rule(&format!("glab {word}"))
}

fn may_write(program: &str, following: [&str; 4], has_writing_flag: bool, policy: &Policy) -> bool {
    let mut name = program.to_owned();
    for word in following {
        if is_unknown(word) {
            return true;
        }
        let Some(rule) = policy.rule(&format!("{name} {word}")) else { continue };
        if !policy.has_subcommands(&rule.name) {
            return (rule.language.is_some() && has_writing_flag)
                || rule.does == Some(Action::ForgeWrite);
        }
        name = rule.name;
    }
    name != program
}
