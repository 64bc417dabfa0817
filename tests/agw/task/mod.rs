//! Task folders and agent runs.

mod cache_limit;
mod clones;
mod commands;
mod formats;
mod guarded;
mod layouts;
mod packages;
mod projects;
mod real;
mod recovery;
mod registry;
mod results;
mod runs;
mod sandbox;
mod sessions;
mod setup;
mod steps;
mod warm;

use crate::support::Sandbox;

/// A process that has ended counts as gone even if nobody has collected it yet.
fn is_gone(sandbox: &Sandbox, pid: &str) -> bool {
    let state = sandbox.sh("/", &format!("ps -o stat= -p {pid} || true"));
    state.is_empty() || state.starts_with('Z')
}
