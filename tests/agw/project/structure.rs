//! Who may use whom, as docs/ARCHITECTURE.md says.

use std::collections::BTreeSet;
use std::path::Path;

use regex::Regex;

use super::{files, read};

const WRITERS: &[&str] = &["src/worker/publish/", "src/worker/feeds/tickets/claim/"];

/// `pattern` is in the code of each of `places`, and nowhere else below `src/`. So a pattern
/// that has gone stale fails too.
#[track_caller]
fn assert_only_in(places: &[&str], pattern: &str) {
    let pattern = Regex::new(pattern).unwrap();
    let mut found = files("src", "rs");
    found.retain(|file| pattern.is_match(&code_of(file)));
    for file in &found {
        assert!(
            places.iter().any(|place| file.starts_with(place)),
            "{} has {pattern}",
            file.display()
        );
    }
    for place in places {
        assert!(found.iter().any(|file| file.starts_with(place)), "{place} lacks {pattern}");
    }
}

/// Without comments and unit tests.
fn code_of(file: &Path) -> String {
    let source = read(file);
    let code = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
    code.lines().filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n")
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

/// The layers of the worker as ARCHITECTURE.md draws them, the highest first.
fn layers() -> Vec<Vec<String>> {
    let page = read("docs/ARCHITECTURE.md");
    let rows =
        page.split("## Layers").nth(1).unwrap().lines().skip_while(|it| !it.starts_with("| `"));
    let name = Regex::new(r"`(\w+)`").unwrap();
    let names = |row: &str| {
        name.captures_iter(row.split('|').nth(1).unwrap()).map(|it| it[1].to_owned()).collect()
    };
    rows.take_while(|row| row.starts_with('|')).map(names).collect()
}

/// The modules of the worker that a file's code names by a path from `crate` or `super`.
fn used_by(file: &Path) -> Vec<String> {
    let depth = file.components().count() - 2 - usize::from(file.ends_with("mod.rs"));
    let start = format!(r"(?:crate::worker::|[^:](?:super::){{{depth}}})");
    let paths = Regex::new(&format!(r"{start}(\w+|\{{[^;]*)")).unwrap();
    let (inner, first) =
        (Regex::new(r"::\{[^{}]*\}").unwrap(), Regex::new(r"(?:^|[{,])\s*(\w+)").unwrap());
    let code = code_of(file);
    let named = paths.captures_iter(&code).map(|path| inner.replace_all(&path[1], "").into_owned());
    named
        .flat_map(|path| Vec::from_iter(first.captures_iter(&path).map(|it| it[1].to_owned())))
        .collect()
}

#[test]
fn a_module_of_the_worker_uses_only_lower_layers() {
    let layers = layers();
    let layer_of = |module: &str| {
        let found = layers.iter().position(|layer| layer.iter().any(|name| name == module));
        found.unwrap_or_else(|| panic!("ARCHITECTURE.md has no layer for {module}"))
    };
    let mut uses = BTreeSet::new();
    for file in files("src/worker", "rs").iter().filter(|file| file.components().count() > 3) {
        let own = file.iter().nth(2).unwrap().to_str().unwrap().to_owned();
        for used in used_by(file).into_iter().filter(|used| *used != own) {
            assert!(layer_of(&used) > layer_of(&own), "{} uses {used}", file.display());
            uses.insert((own.clone(), used));
        }
    }
    // Both forms of path are seen, so the loop above has not passed by finding nothing.
    assert!(uses.contains(&("app".into(), "compat".into())), "{uses:?}");
    assert!(uses.contains(&("drafts".into(), "forge".into())), "{uses:?}");
}

#[test]
fn only_the_top_layers_have_the_whole_config() {
    assert_only_in(
        &["src/worker/app/", "src/worker/cli/", "src/worker/demo/", "src/worker/inbox/"],
        r"\bApp\b",
    );
}

#[test]
fn no_code_asks_which_forge_tracker_or_harness_it_has() {
    // agent-worker's file is about Linear and nothing else.
    assert_only_in(&["src/worker/compat/"], r"\b(Forge|Tracker|Harness)Kind::[A-Z]");
}

#[test]
fn only_the_driver_sets_up_a_task_and_runs_a_step() {
    assert_only_in(&["src/worker/workflow/driver.rs"], r"\btask::set_up\(");
    assert_only_in(&["src/worker/workflow/"], r"=\s+Runner \{");
}

#[test]
fn only_publish_and_the_claim_write_to_a_forge() {
    assert_only_in(WRITERS, r"\bhttp::(\{[^;]*)?\bwrite(::|[;,}]| as )|\bwrite::(send|\{|\*)");
    // There is no way round that module: the client's own calls are GETs and queries.
    assert_only_in(&["src/worker/http/"], r"\bureq\b");
    // These pass on the bytes of an agent's commands, and have no token of the owner's.
    assert_only_in(
        &["src/worker/sandbox/proxy.rs", "src/worker/harness/codex/bridge.rs"],
        r"\bTcpStream\b",
    );
    let senders = ["src/worker/http/client.rs", "src/worker/http/write.rs"];
    assert_only_in(&senders, r"transport\s*\.(exchange|open)\(");
}

#[test]
fn only_publish_and_the_claim_push() {
    assert_only_in(WRITERS, r#"(arg\(|args\(\s*&?\[[^\]]*)"(push|send-pack|http-push)""#);
}

#[test]
fn one_wrapper_starts_every_child() {
    assert_only_in(&["src/common/process/"], r"\bCommand::new\(");
}
