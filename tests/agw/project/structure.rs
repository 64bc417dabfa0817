//! Who may use whom, as docs/ARCHITECTURE.md says.

use regex::Regex;

use super::{files, read};

const WRITERS: &[&str] = &["src/worker/publish/", "src/worker/ticket/claim/"];

/// `pattern` is in the code of each of `places`, and nowhere else below `src/`. So a pattern
/// that has gone stale fails too. Comments and unit tests do not count.
#[track_caller]
fn assert_only_in(places: &[&str], pattern: &str) {
    let (pattern, comment) = (Regex::new(pattern).unwrap(), Regex::new(r"(?m)^ *//.*").unwrap());
    let found: Vec<String> = (files("src", "rs").into_iter())
        .filter(|file| {
            let source = read(file);
            let code = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
            pattern.is_match(&comment.replace_all(code, ""))
        })
        .map(|file| file.display().to_string())
        .collect();
    for file in &found {
        assert!(places.iter().any(|place| file.starts_with(place)), "{file} has {pattern}");
    }
    for place in places {
        assert!(found.iter().any(|file| file.starts_with(place)), "{place} lacks {pattern}");
    }
}

/// A module's name in a path or in a `use`, whatever it is renamed to.
fn naming(module: &str) -> String {
    format!(r"\b{module}::|(?m)^ *(pub\S* )?use [^;]*\b{module}\b")
}

#[test]
fn the_guard_never_uses_the_worker_and_common_uses_neither() {
    assert_only_in(&["src/worker/", "src/bin/agw-run.rs"], &naming("worker"));
    assert_only_in(&["src/guard/", "src/worker/", "src/bin/agw-guard.rs"], &naming("guard"));
}

#[test]
fn nothing_in_the_worker_uses_its_command_line() {
    let places = ["src/worker/cli/", "src/bin/"];
    assert_only_in(&places, r"worker::(\{[^;]*)?\bcli\b");
}

#[test]
fn only_publish_and_the_claim_write_to_a_forge() {
    assert_only_in(
        WRITERS,
        r"\bforge::(\{[^;]*)?\bwrite(::|[;,}]| as )|\bwrite::(send|mutate|\{|\*)",
    );
    // There is no way round that module: the client's own calls are GETs and queries.
    assert_only_in(&["src/worker/forge/"], r"\bureq\b|\bTcpStream\b");
    let senders = ["src/worker/forge/client.rs", "src/worker/forge/write.rs"];
    assert_only_in(&senders, r"transport\s*\.(exchange|open)\(");
    assert_only_in(&["src/worker/publish/"], r"Method::(PUT|PATCH|DELETE)");
}

#[test]
fn only_publish_and_the_claim_push() {
    assert_only_in(WRITERS, r#"(arg\(|args\(\s*&?\[[^\]]*)"(push|send-pack|http-push)""#);
}

#[test]
fn one_wrapper_starts_every_child() {
    assert_only_in(&["src/common/process.rs"], r"\bCommand::new\(");
}
