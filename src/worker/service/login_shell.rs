//! The variables that the owner's shell sets. A service starts without them, and since they hold
//! tokens they are never stored: it asks the shell each time it starts.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::common::process::Process;

/// In the service's file, it names the shell to ask.
pub const SHELL_VARIABLE: &str = "AGW_LOGIN_SHELL";
/// Tells our line from whatever the shell's start-up files print.
const MARK: &str = "agw-variables:";
const SHELL_TIME: Duration = Duration::from_secs(30);

pub type Variables = BTreeMap<String, String>;

/// What `agw-run service variables` prints for [`ask`].
pub fn report() -> Result<String> {
    Ok(format!("{MARK}{}", serde_json::to_string(&ours())?))
}

pub fn ours() -> Variables {
    let all = std::env::vars_os();
    all.filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok())).collect()
}

/// The variables of a new terminal's shell that began with `given`.
pub fn ask(shell: &OsStr, given: &Variables) -> Result<Variables> {
    let output = Process::new(shell)
        .args(["-i", "-l", "-c", r#"exec "$AGW_RUN" service variables"#])
        .env_clear()
        .envs(given)
        .env("AGW_RUN", std::env::current_exe()?)
        .limit(SHELL_TIME)
        .output()?;
    // What it printed may hold secrets, so none of it goes into a message.
    let said = String::from_utf8_lossy(&output.stdout);
    let line = said.rsplit_once(MARK).and_then(|(_, rest)| rest.lines().next());
    line.and_then(|line| serde_json::from_str(line).ok()).with_context(|| {
        format!("{} did not report its environment variables ({})", shell.display(), output.status)
    })
}

/// In a service, restarts this program with the shell's variables added, and returns only on error.
pub fn adopt() -> Result<()> {
    let Some(shell) = std::env::var_os(SHELL_VARIABLE) else { return Ok(()) };
    let given = ours();
    let again = Process::new(std::env::current_exe()?).args(std::env::args_os().skip(1));
    Err(again.envs(ask(&shell, &given)?).envs(given).env_remove(SHELL_VARIABLE).replace_us())
}
