//! Real shells run generated scripts whose programs only log their arguments. The guard must
//! have seen every command that ran, with its arguments and its folder.

use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::time::Duration;

use agw::common::process::{Process, find_program};
use agw::guard::effects::value::{self, Any, Number, Value};
use agw::guard::effects::{Effect, trace};
use agw::guard::event::Event;
use agw::guard::judge::{Verdict, judge};
use agw::guard::paths::pattern;
use agw::guard::place::Place;
use agw::guard::policy::{Base, Policy};
use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::support::{Sandbox, write, write_script};

const STUBS: &str = "[[command]]\nname = \"ok|no|say\"\nother_flags = true\noperands = \"text...\"";
const SEPARATOR: &str = "\u{1f}";

const WORDS: &[&str] = &[
    "a",
    "-b",
    "'c d'",
    "\"e f\"",
    "g\\ h",
    "''",
    "$v",
    "\"$v\"",
    "${v}x",
    "${v:-d}",
    "${v#a}",
    "${v%% *}",
    "${#v}",
    "$1",
    "{1,2}",
    "x{a,'b c'}",
    "{1..3}",
    "*.txt",
    "s?b/*",
    "'*'",
    "$'a\\tb'",
    "$((1+2))",
    "a#b",
    "\\;",
    "'$(no)'",
    "\"'\"",
    "~",
    "k=~",
    "$?",
];
/// In these, `W` stands for a word and `S` for a script.
const WORD_FORMS: &[&str] = &[
    "$(S)",
    "\"$(S)\"",
    "\"a $(S) b\"",
    "${v:-$(ok W)}",
    "\"${v:+$(ok)}\"",
    "`ok W`",
    "\"`say`\"",
    "<(S)",
    "WW",
];
const COMMANDS: &[&str] = &[
    "ok W",
    "ok W W",
    "no W",
    "say W",
    "v=W",
    "v='a b'",
    "v=ok; $v W",
    "TZ=W ok",
    "echo W",
    "ok W >out",
    "ok <<<W",
    "cd sub",
    "cd W",
    "env ok W",
    "command ok W",
    "echo W | xargs ok",
    "echo a b | xargs -n1 ok W",
    "echo a | xargs -I{} ok {} W",
    "find sub -type f -exec ok {} W \\;",
    "sh -c 'ok \"$1\"' _ W",
    "bash -c 'ok a; no $(say)'",
    "ok a # no\nok b",
    "ok \\\n W",
    "read -r v <<<W",
    "export v=W",
    "[ W = a ]",
    "[[ W == a ]]",
];
const SCRIPT_FORMS: &[&str] = &[
    "S; S",
    "S\nS",
    "S && S",
    "S || S",
    "S | S",
    "! S",
    "(S)",
    "{ S; }",
    "S & wait",
    "if S; then S; else S; fi",
    "for v in W W; do S; done",
    "while S; do S; break; done",
    "until S; do break; done",
    "case W in a) S;; *) S;; esac",
    "ok <<E\n$v $(say W) `no`\nE\nS",
    "ok <<'E'\n$(no) :(\nE\nS",
    "ok <<-E\n\t$(ok W)\n\tE\nS",
    "say | while read -r v; do S; done",
];
/// No `/` or `.`, so that no bug in the guard could name a file outside the fixture.
const NOISE: &[&str] = &[
    "", "", "", " ", "\n", "\\", "\\\n", "'", "\"", "`", "$", "(", ")", "{", "}", "[", "]", ";",
    "&", "|", "<", ">", "#", "=", "!", ",", "*", "E", "no", "$(no)",
];

/// Builds a script by taking one choice after another.
struct Generator(std::vec::IntoIter<usize>);

impl Generator {
    fn choose(&mut self, count: usize) -> usize {
        self.0.next().unwrap_or_default() % count
    }

    fn fill(&mut self, forms: &[&str], depth: usize) -> String {
        let form = forms[self.choose(forms.len())];
        let part = |c| match c {
            'W' if depth > 0 && self.choose(4) == 3 => self.fill(WORD_FORMS, depth - 1),
            'W' => self.fill(WORDS, 0),
            'S' if depth > 0 && self.choose(3) > 0 => self.fill(SCRIPT_FORMS, depth - 1),
            'S' => self.fill(COMMANDS, depth),
            c => c.to_string(),
        };
        form.chars().map(part).collect()
    }
}

fn scripts() -> impl Strategy<Value = String> {
    let choices = proptest::collection::vec(0..10_000_usize, 10..60);
    let scripts = choices.prop_map(|choices| Generator(choices.into_iter()).fill(&["S"], 2));
    let typos = proptest::collection::vec((any::<Index>(), select(NOISE)), 0..3);
    (scripts, typos).prop_map(|(mut script, typos)| {
        for (place, noise) in typos {
            let at = place.index(script.len());
            script.replace_range(at..at + usize::from(noise.is_empty()), noise);
        }
        script
    })
}

/// A call as a pattern. An unknown word may be any number of words, so it takes its separators with it.
fn as_pattern(folder: &Value, words: &[Value]) -> String {
    let call = value::join([folder].into_iter().chain(words), &SEPARATOR.into()) + SEPARATOR;
    let call = call.replace("/dev/fd/63", &Number.into()).edit(pattern::escape);
    let runs = call.runs().map(|(text, unknown)| match unknown {
        None => text.to_owned(),
        Some(Any) => format!("{}*", text.strip_suffix(SEPARATOR).unwrap_or(text)),
        Some(_) => format!("{text}*"),
    });
    runs.collect()
}

struct Shells {
    sandbox: Sandbox,
    place: Place,
    policy: Policy,
    stubs: PathBuf,
}

impl Shells {
    fn new() -> Self {
        let sandbox = Sandbox::new();
        let (task, stubs) = (sandbox.root.join("task"), sandbox.root.join("stubs"));
        for (name, ending) in [("ok", ":"), ("no", "exit 1"), ("say", "echo 'a -b'; echo ok")] {
            let log = format!(
                "line=; for word in \"$PWD\" {name} \"$@\"; do line=$line$word{SEPARATOR}; done; printf '%s\\0' \"$line\" >>\"$LOG\""
            );
            write_script(stubs.join(name), &format!("#!/bin/sh\n{log}\n{ending}\n"));
        }
        for name in ["env", "xargs", "find", "sh", "bash", "zsh"] {
            let real = find_program(name, std::env::var_os("PATH"))
                .unwrap_or_else(|| panic!("no {name}: run scripts/test.sh"));
            std::os::unix::fs::symlink(real, stubs.join(name)).unwrap();
        }
        std::fs::create_dir(&task).unwrap();
        let place = Place::new(&sandbox.app().dirs, &task, None).unwrap();
        let policy = Policy::builtin(Base::Fix).unwrap().extended(toml::from_str(STUBS).unwrap());
        Self { sandbox, place, policy, stubs }
    }

    fn reset(&self) {
        std::fs::remove_dir_all(&self.place.task).unwrap();
        for file in ["a.txt", "b c.txt", "sub/d.txt"] {
            write(self.place.task.join(file), "");
        }
    }

    /// The calls that the stubs logged.
    fn run(&self, shell: &str, script: &str) -> Vec<String> {
        self.reset();
        // A background job may outlive its shell, so each run has a log of its own.
        let log = tempfile::tempdir_in(&self.sandbox.root).unwrap();
        let variables: [(&str, &Path); 3] = [
            ("PATH", &self.stubs),
            ("HOME", &self.sandbox.home),
            ("LOG", &log.path().join("calls")),
        ];
        let process =
            Process::new(self.stubs.join(shell)).env_clear().envs(variables).dir(&self.place.task);
        // A typo can make a loop endless. What ran until then still counts.
        let _ = process.args(["-c", "--", script]).limit(Duration::from_millis(500)).output();
        let calls = std::fs::read(log.path().join("calls")).unwrap_or_default();
        String::from_utf8_lossy(&calls)
            .split_inclusive('\0')
            .filter_map(|call| call.strip_suffix('\0'))
            .map(str::to_owned)
            .collect()
    }
}

#[test]
fn the_guard_sees_every_command_that_bash_or_zsh_runs() {
    let (shells, mut runner) = (Shells::new(), super::seeded_runner());
    let (allowed, calls) = (Cell::new(0), Cell::new(0));
    let checked = runner.run(&scripts(), |script| {
        shells.reset();
        let event = Event::bash(&script, shells.place.task.clone());
        if judge(&event, &shells.policy, &shells.place).verdict != Verdict::Allow {
            return Ok(());
        }
        allowed.set(allowed.get() + 1);
        let findings = trace(&event, &shells.policy, &shells.place).findings;
        let seen: Vec<String> = findings
            .iter()
            .filter_map(|finding| match &finding.effect {
                Effect::Runs { words, folder } => Some(as_pattern(folder, words)),
                _ => None,
            })
            .collect();
        for shell in ["bash", "zsh"] {
            for call in shells.run(shell, &script) {
                calls.set(calls.get() + 1);
                prop_assert!(
                    seen.iter().any(|seen| pattern::matches(seen, &call)),
                    "{shell} ran {call:?}, and the guard saw {seen:#?}"
                );
            }
        }
        Ok(())
    });
    checked.unwrap_or_else(|failure| panic!("{failure}"));
    let cases = runner.config().cases;
    println!("{cases} scripts, {} allowed and run, {} calls checked", allowed.get(), calls.get());
    assert!(allowed.get() > cases / 4 && calls.get() > cases / 2);
}
