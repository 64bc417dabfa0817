//! What the name of a script or a target says about it. The guard does not read project code, so
//! the name is all that it has.

use crate::guard::policy::builtin::{
    BUILDING_TASKS, CHECKING_TASKS, MODULE_TASKS, OUTWARD_TASKS, REHEARSING_TASKS,
};
use crate::guard::policy::is_listed;

/// `publishToMaven` and `deploy:prod` as lower-case words.
pub fn words_of(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for c in name.chars() {
        if c.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(if c.is_alphabetic() { c } else { ' ' });
    }
    spaced.to_lowercase().split_whitespace().map(str::to_owned).collect()
}

pub fn sounds_like_publishing(name: &str) -> bool {
    words_of(name).split(|word| is_listed("and then", word)).any(|words| {
        let has = |list: &str| words.iter().any(|word| is_listed(list, word));
        let mut unchecked = words.iter().take_while(|word| !is_listed(CHECKING_TASKS, word));
        let publishes = |word: &String| {
            is_listed(OUTWARD_TASKS, word) && !(word.starts_with("release") && has(BUILDING_TASKS))
        };
        unchecked.any(publishes) && !has(REHEARSING_TASKS)
    })
}

/// As [`sounds_like_publishing`], where a module may come first: `:upload:test` or `upload/test`.
/// sbt also takes several commands in one word, each with its arguments.
pub fn target_publishes(text: &str) -> bool {
    text.replace(" / ", "/").split([';', '\n']).any(|command| {
        let command = command.trim();
        let (target, arguments) = command.split_once(' ').unwrap_or((command, ""));
        let task = match target {
            _ if target.contains('#') => target.rsplit('#').next(),
            _ if target.starts_with(':') || target.contains('/') => {
                target.rsplit([':', '/']).next()
            }
            _ => target.split_once(':').or(target.rsplit_once('.')).map(|(_, task)| task),
        };
        let is_usual = |word: &String| {
            [CHECKING_TASKS, BUILDING_TASKS, MODULE_TASKS].iter().any(|list| is_listed(list, word))
        };
        match task {
            _ if target == "project" => false,
            // `all test publish` and `++2.13 publish` run their arguments.
            _ if is_listed("all ++*", target) => arguments.split(' ').any(sounds_like_publishing),
            // A module named `test` does not excuse its task.
            Some(task) if sounds_like_publishing(task) => true,
            // `//deploy:prod` may well deploy, so only a usual task excuses its module.
            Some(task) if words_of(task).iter().any(is_usual) => false,
            _ => sounds_like_publishing(command),
        }
    })
}
