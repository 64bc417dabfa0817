//! What the model is sent for a small review: `cargo bench --bench tokens`. It needs what
//! scripts/test.sh installs. With `AGW_BEFORE` naming an older `agw-run`, that is measured too.

#![allow(dead_code, unused_imports, reason = "it needs only a part of the tests' fixtures")]

#[path = "../tests/agw/support/mod.rs"]
mod support;

use std::ffi::OsStr;

use support::{Demo, Model, Ran, Step};

const TASK: &str = "mr-demo-9";
const VERDICT: &str = "cat >_scratch/drafts/01-verdict.md <<'END'\n---\nkind: verdict\nverdict: approve\n---\nLooks right.\nEND";
const BRIEFING: &str =
    "No findings.\n\nIt adds twenty functions, which nothing calls yet. I read all of them.";

fn main() {
    println!("| | Requests | First request | Whole input |\n|---|---|---|---|");
    measure("This build", "agw-run".as_ref(), [Step::bash(VERDICT), Step::text(BRIEFING)].into());
    if let Some(program) = std::env::var_os("AGW_BEFORE") {
        // The fewest requests in which the prompts of 0.1.0 can be followed.
        let read = "cat _scratch/STATE.md _shared/demo.md _scratch/context/*";
        let notes =
            format!("{VERDICT}\necho '{BRIEFING}' | tee _scratch/BRIEFING.md >_scratch/STATE.md");
        measure(
            "AGW_BEFORE",
            &program,
            [Step::bash(read), Step::bash(&notes), Step::text("No findings.")].into(),
        );
    }
}

/// In characters of JSON, with the real Claude Code and a model that does only what it must.
fn measure(name: &str, program: &OsStr, steps: Vec<Step>) {
    let (mut demo, model) = (Demo::new(), Model::start());
    demo.use_real_claude(&model);
    let code =
        String::from_iter((0..20).map(|n| format!("pub fn double_{n}() -> u8 {{ 2 * {n} }}\n")));
    demo.push_request(9, &[("src/two.rs", &code)]);
    model.will(steps);
    Ran::of(demo.command(program).arg(TASK)).ok();
    let sizes =
        Vec::from_iter(model.requests().iter().map(|request| request.to_string().chars().count()));
    println!("| {name} | {} | {} | {} |", sizes.len(), sizes[0], sizes.iter().sum::<usize>());
}
