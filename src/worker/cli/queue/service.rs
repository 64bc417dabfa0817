//! `agw-run service`.

use std::io::Write;

use crate::worker::App;
use crate::worker::forge::TokenSource;
use crate::worker::queue::{self, Service};

/// The variables with which an agent may be logged in.
const AGENT_LOGINS: [&str; 3] =
    ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"];

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Start it now and at each login. Run this again after you change the config or your PATH
    Install,
    /// Stop it and remove it
    Uninstall,
}

impl Command {
    pub fn run(self, app: &App) -> anyhow::Result<()> {
        let (service, mut out) = (Service::new(&app.dirs), anstream::stdout());
        let file = service.file().display().to_string();
        if matches!(self, Self::Uninstall) {
            return Ok(match service.uninstall()? {
                true => writeln!(out, "Stopped the service and removed {file}"),
                false => writeln!(out, "The service is not installed."),
            }?);
        }
        queue::feeds(app)?;
        service.install()?;
        writeln!(out, "Wrote {file} and started it.\nIts log: {}", service.log_command())?;
        for forge in &app.config.forges {
            if let TokenSource::Variable(name) = &forge.token {
                writeln!(
                    out,
                    "\nA service does not get {name} from your shell, and agw stores no token.\n\
                     Give {} a token_command in config.toml, then run this again.",
                    forge.name()
                )?;
            }
        }
        if let Some(name) = AGENT_LOGINS.iter().find(|name| std::env::var_os(name).is_some()) {
            writeln!(
                out,
                "\nA service does not get {name} from your shell. Log in with `claude`, or give it an apiKeyHelper."
            )?;
        }
        Ok(())
    }
}
