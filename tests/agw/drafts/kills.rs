//! A kill at an exact step, which strace delivers as the program enters a system call.

use crate::support::{Ran, Sandbox};

/// Runs `agw-run`, and kills it at its `nth` such call; `clone` starts a child.
/// False if it ended before that.
pub fn is_killed_at(sandbox: &Sandbox, (call, nth): (&str, usize), args: &[&str]) -> bool {
    let mut strace = sandbox.command("strace");
    strace.args(["-o", "/dev/null", "-e", &format!("trace={call}")]);
    strace.args(["-e", &format!("inject={call}:signal=KILL:when={nth}")]);
    let ran = Ran::of(strace.arg(env!("CARGO_BIN_EXE_agw-run")).args(args));
    assert!(matches!(ran.code, None | Some(0)), "{call} {nth}: {ran:?}");
    ran.code.is_none()
}
