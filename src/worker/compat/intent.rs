//! What the owner's hooks plainly mean to do, as far as agw has to make way for it.

use regex::Regex;

use crate::worker::hooks::Hooks;

pub fn commits(hooks: &Hooks) -> bool {
    let commit = pattern(r#"\bgit(\s+-[cC]\s+(\S|"[^"]*"|'[^']*')+)*\s+commit(\s|$)"#);
    hooks.post().iter().any(|hook| commit.is_match(hook))
}

pub fn targets(hooks: &Hooks) -> Vec<String> {
    let name = r#"['"]?(?:origin/)?(\w[\w./-]*)['"]?(?:\s|;|$)"#;
    let request = pattern(&format!(r"\s(?:--base|--target-branch|-B)[ =]{name}"));
    let start = pattern(&format!(r"\bgit (?:checkout|switch) (?:-[bBcC] \S+ )?{name}"));
    let found = |pattern: &Regex, hooks: &[String]| -> Vec<String> {
        hooks.iter().flat_map(|hook| pattern.captures_iter(hook)).map(|it| it[1].into()).collect()
    };
    [found(&request, hooks.post()), found(&start, hooks.pre())].concat()
}

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hooks(pre: &str, post: &str) -> Hooks {
        Hooks { pre: Some(vec![pre.into()]), post: Some(vec![post.into()]), timeout: None }
    }

    #[test]
    fn a_commit_is_recognised_among_other_commands() {
        for (hook, expected) in [
            ("git add -A && git commit -m '{id}'", true),
            ("git -c user.name='A Bot' -C {worktree} commit", true),
            ("pre-commit run; git commit-graph write", false),
        ] {
            assert_eq!(commits(&hooks("", hook)), expected, "{hook}");
        }
    }

    #[test]
    fn the_target_is_read_from_a_request_or_a_checkout() {
        for (pre, post, expected) in [
            ("git checkout main", "gh pr create --base 'release/2.x' --fill", "release/2.x main"),
            ("git switch -c {branch} origin/develop", "", "develop"),
            ("git checkout -b {branch} && make", "gh pr create --base feature/{id}", ""),
        ] {
            assert_eq!(targets(&hooks(pre, post)).join(" "), expected);
        }
    }
}
