//! What a text would do, or give away, once posted.

use std::path::Path;

/// The first line that GitLab, or a bot, could take for a command such as `/merge`.
///
/// Any name counts, since each release adds some. GitLab's idea of a code block has changed over
/// time, so a block is skipped only if the text before it is unambiguous.
pub fn slash_command(body: &str) -> Option<&str> {
    let mut is_plain = true;
    let mut lines = body.lines();
    while let Some(line) = lines.next() {
        let language = line.strip_prefix("```").filter(|rest| !rest.contains('`'));
        let length = || lines.clone().position(|line| line.contains("```"));
        if let Some(length @ 1..) = language.filter(|_| is_plain).and_then(|_| length())
            && lines.clone().nth(length) == Some("```")
        {
            lines.nth(length);
            continue;
        }
        let line = line.trim_start();
        let command = line.split(char::is_whitespace).next().unwrap_or_default();
        if command.strip_prefix('/').is_some_and(|name| {
            name.starts_with(char::is_alphabetic)
                && name.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '-'))
        }) {
            return Some(command);
        }
        is_plain &= !["<", ">>>", "~~~", "$$"].iter().any(|start| line.starts_with(start))
            && !line.contains("``")
            && line.matches('`').count() % 2 == 0;
    }
    None
}

/// What the owner should know before a confirmation, though it stops nothing.
pub fn remarks(body: &str, home: &Path) -> Vec<String> {
    let mut remarks = Vec::new();
    let words = body.split(|c: char| !c.is_alphanumeric() && !"@_-/.`".contains(c));
    let words = words.map(|word| word.trim_end_matches(['.', '/']));
    let is_mention = |word: &&str| word.len() > 1 && word.starts_with('@') && !word.contains('`');
    let mut people: Vec<&str> = words.filter(is_mention).collect();
    people.sort_unstable();
    people.dedup();
    if !people.is_empty() {
        remarks.push(format!("It notifies {}.", people.join(", ")));
    }
    let home = format!("{}/", home.display());
    let mut local = [&*home, "_worktrees/", "_scratch/", "_shared/", "/Users/"].into_iter();
    if let Some(path) = local.find(|path| path.len() > 2 && body.contains(path)) {
        remarks.push(format!("It names a path on this machine ({path})."));
    }
    let hidden = body.chars().filter(|c| is_invisible(*c)).count();
    if hidden > 0 {
        remarks.push(format!("It contains invisible characters ({hidden})."));
    }
    remarks
}

fn is_invisible(c: char) -> bool {
    matches!(c, '\u{200b}' | '\u{2060}'..='\u{2064}' | '\u{feff}' | '\u{e0000}'..='\u{e01ef}')
}

pub fn cited_commits(body: &str) -> impl Iterator<Item = &str> {
    body.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| {
        (6..=64).contains(&word.len()) && word.bytes().all(|b| b.is_ascii_hexdigit())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_found_wherever_some_gitlab_would_run_it() {
        for body in [
            "/merge",
            "ok\n/merge\n",
            "  /merge now",
            "```\n/merge",
            "```\na\n```\n/merge",
            "```\n```\n/merge\n```",
            "<div>\n```\n</div>\n/merge\n```",
            ">>>\n```\n>>>\n/merge\n```",
            "a `b\n```\n/merge\n```",
            "~~~\n```\n~~~\n/merge\n```",
            "```\na\n ```\n/merge\n```",
            "/merge\u{a0}",
        ] {
            assert_eq!(slash_command(body), Some("/merge"), "{body:?}");
        }
        assert_eq!(slash_command("/Assign_Reviewer @me"), Some("/Assign_Reviewer"));
    }

    #[test]
    fn paths_and_code_are_no_commands() {
        for body in ["/usr/bin/env", "use `/merge`", "a /merge", "// a", "`a`:\n```sh\n/merge\n```"]
        {
            assert_eq!(slash_command(body), None, "{body:?}");
        }
    }

    #[test]
    fn mentions_and_local_paths_are_pointed_out() {
        let body = "@all, ask @a/b. Not me@x.org or `@Test`. See /home/me/x\u{e0041}";
        assert_eq!(
            remarks(body, Path::new("/home/me")),
            [
                "It notifies @a/b, @all.",
                "It names a path on this machine (/home/me/).",
                "It contains invisible characters (1)."
            ]
        );
    }
}
