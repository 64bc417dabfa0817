//! Turns `{id}` and its like into shell variables.
//!
//! No value is ever written into a command. It travels in the environment, so a misread quote
//! can garble a hook but never run a title.

use std::sync::LazyLock;

use regex::Regex;

use crate::common::text::is_in;

/// Replaces the delimiter of a quoted here-document, which is rewritten as an unquoted one.
const END: &str = "AGW_END_OF_TEXT";

pub struct Values {
    pub id: String,
    pub raw_title: String,
    pub branch: String,
    pub worktree: String,
}

/// `{id}` becomes the variable `AGW_ID`, and so on.
const PLACEHOLDERS: &str = "id title raw_title branch worktree date";

impl Values {
    /// The variables that [`script`] refers to, for this hook.
    pub fn environment(&self, hook: &str) -> [(&'static str, String); 6] {
        let evaluated = runs_text_as_code(hook);
        let raw_title = (self.raw_title.chars())
            .map(|c| if c.is_control() { ' ' } else { c })
            .filter(|c| !evaluated || c.is_alphanumeric() || " .,:_-/".contains(*c));
        [
            ("AGW_ID", self.id.clone()),
            ("AGW_TITLE", slug(&self.raw_title)),
            ("AGW_RAW_TITLE", raw_title.collect()),
            ("AGW_BRANCH", self.branch.clone()),
            ("AGW_WORKTREE", self.worktree.clone()),
            ("AGW_DATE", format!("{:.3}", jiff::Timestamp::now())),
        ]
    }
}

fn slug(title: &str) -> String {
    let title = title.to_lowercase();
    let words = title.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-")
}

/// Whether the hook hands text to a second interpreter, whose quoting we cannot control.
fn runs_text_as_code(hook: &str) -> bool {
    static INTERPRETER: LazyLock<Regex> = LazyLock::new(|| {
        let shell = r"((ba|da|k|z|fi)?sh|python[\d.]*|node|bun|perl|ruby|osascript|nix-shell)";
        let code = r"(\s+-\S+)*\s*(\s-[a-z]*[ce]\b|\s--(eval|run|command)\b|<<)";
        let pattern =
            format!(r"(^|[\s;&|(/])((eval|ssh|su)\s|{shell}{code})|\|\s*{shell}\s*($|[;&|)])");
        Regex::new(&pattern).expect("a valid pattern")
    });
    INTERPRETER.is_match(hook)
}

#[derive(Clone, Copy, PartialEq)]
enum Within {
    Single,
    Double,
    Parentheses,
    Backticks,
}

struct HereDocument {
    delimiter: String,
    quoted: bool,
    strips_tabs: bool,
}

/// The hook, with each placeholder replaced by a reference that fits the quotes around it.
pub fn script(hook: &str) -> String {
    let (mut script, mut rest) = (String::new(), hook);
    let (mut open, mut documents) = (Vec::new(), Vec::new());
    while let Some(c) = rest.chars().next() {
        let within = open.last().copied();
        if let Some((variable, after)) = placeholder(rest) {
            script += &match within {
                Some(Within::Single) => format!("'\"{variable}\"'"),
                Some(Within::Double) => variable,
                _ => format!("\"{variable}\""),
            };
            rest = after;
            continue;
        }
        let mut length = c.len_utf8();
        match (within, c) {
            (Some(Within::Single), '\'')
            | (Some(Within::Double), '"')
            | (Some(Within::Parentheses), ')')
            | (Some(Within::Backticks), '`') => drop(open.pop()),
            (Some(Within::Single), _) => {}
            (_, '\\') => length += rest[1..].chars().next().map_or(0, char::len_utf8),
            // `${title}` is the shell's own variable.
            (_, '$') if rest.starts_with("${") => length = 2,
            (_, '$') if rest.starts_with("$(") => {
                open.push(Within::Parentheses);
                length = 2;
            }
            (_, '`') => open.push(Within::Backticks),
            (Some(Within::Double), _) => {}
            (_, '\'') => open.push(Within::Single),
            (_, '"') => open.push(Within::Double),
            (_, '(') => open.push(Within::Parentheses),
            (_, '#') if script.chars().next_back().is_none_or(char::is_whitespace) => {
                length = rest.find('\n').unwrap_or(rest.len());
            }
            (_, '<') if rest.starts_with("<<<") => length = 3,
            (_, '<') => {
                if let Some((document, after)) = HereDocument::opened_by(rest) {
                    script += if document.strips_tabs { "<<-" } else { "<<" };
                    script += document.end();
                    documents.push(document);
                    rest = after;
                    continue;
                }
            }
            (_, '\n') => {
                script.push('\n');
                rest = &rest[1..];
                for document in documents.drain(..) {
                    rest = document.copy_body(rest, &mut script);
                }
                continue;
            }
            _ => {}
        }
        script += &rest[..length];
        rest = &rest[length..];
    }
    script
}

/// The variable for the placeholder that `text` starts with, and the text after it.
fn placeholder(text: &str) -> Option<(String, &str)> {
    let (name, after) = text.strip_prefix('{')?.split_once('}')?;
    is_in(PLACEHOLDERS, name).then(|| (format!("${{AGW_{}}}", name.to_uppercase()), after))
}

impl HereDocument {
    fn opened_by(text: &str) -> Option<(Self, &str)> {
        static OPENING: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"^<<(-?)[ \t]*('[^'\n]+'|"[^"\n]+"|\\?[A-Za-z_][\w.-]*)"#)
                .expect("a valid pattern")
        });
        let (whole, [dash, word]) = OPENING.captures(text)?.extract();
        let delimiter = word.trim_matches(['\'', '"', '\\']).to_owned();
        let document = Self { quoted: delimiter != word, delimiter, strips_tabs: dash == "-" };
        Some((document, &text[whole.len()..]))
    }

    fn end(&self) -> &str {
        if self.quoted { END } else { &self.delimiter }
    }

    /// Returns what follows the document.
    fn copy_body<'a>(&self, mut rest: &'a str, script: &mut String) -> &'a str {
        while !rest.is_empty() {
            let (mut line, after) = rest.split_once('\n').unwrap_or((rest, ""));
            rest = after;
            if line.trim_start_matches(|c| self.strips_tabs && c == '\t') == self.delimiter {
                *script += &format!("{}\n", self.end());
                break;
            }
            while let Some(c) = line.chars().next() {
                let is_shells_own = !self.quoted && script.ends_with('$');
                if let Some((variable, after)) = placeholder(line).filter(|_| !is_shells_own) {
                    *script += &variable;
                    line = after;
                    continue;
                }
                script.extend((self.quoted && "\\$`".contains(c)).then_some('\\'));
                script.push(c);
                line = &line[c.len_utf8()..];
            }
            script.push('\n');
        }
        rest
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::common::process::Process;

    fn run(shell: &str, hook: &str, title: &str) -> String {
        let values = Values {
            id: "ENG-42".into(),
            raw_title: title.into(),
            branch: "agent/task-ENG-42".into(),
            worktree: "/my work/wi".into(),
        };
        let folder = tempfile::tempdir().unwrap();
        let hook_process = Process::new(shell).arg("-c").arg(script(hook)).dir(folder.path());
        let printed = hook_process.envs(values.environment(hook)).text().unwrap();
        assert_eq!(folder.path().read_dir().unwrap().count(), 0, "{hook} ran {title}");
        printed
    }

    /// Each prints the title between angle brackets.
    const SPELLINGS: &[&str] = &[
        "printf '<%s>' {raw_title}",
        "printf %s '<{raw_title}>'",
        "printf %s \"<{raw_title}>\"",
        "printf %s \"$(printf '<%s>' {raw_title})\"",
        "printf %s \"$(printf %s '<{raw_title}>')\"",
        "x=`printf '<%s>' {raw_title}`; printf %s \"$x\"",
        ": \"it's\" \\' '\"' # don't\nprintf '<%s>' {raw_title}",
        "cat <<EOF\n<{raw_title}>\nEOF",
        "printf %s \"$(cat <<'EOF'\n<{raw_title}>\nEOF\n)\"",
        ": <<-\\EOF\n\tit's\n\tEOF\nprintf '<%s>' {raw_title}",
    ];

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 12,
            rng_seed: proptest::test_runner::RngSeed::Fixed(6),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]
        #[test]
        fn a_title_stays_text_however_it_is_quoted(
            title in r#"(['"`$\\;&|*(){} é#]|\$\(touch x\)|`touch x`|;touch x;|\{id\}|EOF){1,12}"#
        ) {
            for (hook, shell) in SPELLINGS.iter().flat_map(|hook| [(hook, "sh"), (hook, "bash")]) {
                prop_assert_eq!(run(shell, hook, &title), format!("<{title}>"), "{}", hook);
            }
        }
    }

    #[test]
    fn every_variable_has_its_value() {
        let printed = run("sh", "printf '%s|' {id} {title} {branch} {worktree}", " Add: Log-in 2!");
        assert_eq!(printed, "ENG-42|add-log-in-2|agent/task-ENG-42|/my work/wi|");
        let date = run("sh", "echo {date}", "");
        assert!(date.len() == 24 && date.parse::<jiff::Timestamp>().is_ok(), "{date}");
    }

    #[test]
    fn the_shells_own_text_is_left_alone() {
        let hook = "id=7; echo ${id} {other} \\{id} $((1<<2)); cat <<'E'\n$id `x` \\ {id}\nE";
        assert_eq!(run("sh", hook, ""), "7 {other} {id} 4\n$id `x` \\ ENG-42");
    }

    #[test]
    fn a_second_shell_gets_a_title_without_its_punctuation() {
        for hook in [
            "sh -c 'echo {raw_title}'",
            "/bin/bash --norc -ec \"echo '{raw_title}'\"",
            "true; eval echo {raw_title}",
            "echo echo {raw_title} | sh",
            "sh <<EOF\necho {raw_title}\nEOF",
        ] {
            assert_eq!(run("sh", hook, "Café'; touch x; $(touch y)"), "Café touch x touch y");
        }
        assert!(!runs_text_as_code("git push -u origin {branch} && ./ship.sh -c {raw_title}"));
    }
}
