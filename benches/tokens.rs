//! What the model is sent for a small review: `cargo bench --bench tokens`. It needs what
//! scripts/test.sh installs.

#![allow(dead_code, unused_imports, reason = "it needs only a part of the tests' fixtures")]

#[path = "../tests/agw/support/mod.rs"]
mod support;

use support::{Demo, Model, Step};

const TASK: &str = "mr-demo-9";
const VERDICT: &str = "cat >_scratch/drafts/01-verdict.md <<'END'\n---\nkind: verdict\nverdict: approve\n---\nLooks right.\nEND";
const BRIEFING: &str =
    "No findings.\n\nIt adds twenty functions, which nothing calls yet. I read all of them.";

/// In characters of JSON, with the real Claude Code and a model that does only what it must.
fn main() {
    let (mut demo, model) = (Demo::new(), Model::start());
    demo.use_real_claude(&model);
    let code =
        String::from_iter((0..20).map(|n| format!("pub fn double_{n}() -> u8 {{ 2 * {n} }}\n")));
    demo.push_request(9, &[("src/two.rs", &code)]);
    model.will([Step::bash(VERDICT), Step::text(BRIEFING)]);
    demo.agw(&[TASK]).ok();
    let sizes =
        Vec::from_iter(model.requests().iter().map(|request| request.to_string().chars().count()));
    println!("| Requests | First request | Whole input |\n|---|---|---|");
    println!("| {} | {} | {} |", sizes.len(), sizes[0], sizes.iter().sum::<usize>());
}
