//! `agw-run service`.

use std::io::Write;

use anstream::stdout;
use anyhow::Result;

use crate::common::dirs::Dirs;
use crate::worker::app::App;
use crate::worker::feeds;
use crate::worker::harness::HarnessKind;
use crate::worker::http::TokenSource;
use crate::worker::service::{Service, login_shell};

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Start the service now and at each login. Run this again after changing the config or PATH
    Install,
    /// Stop the service and remove it
    Uninstall,
    /// Pass the login shell's variables to the service
    #[command(hide = true)]
    Variables,
}

impl Command {
    /// Only installing needs a config file that is in order.
    pub fn run(self) -> Result<()> {
        match self {
            Self::Install => install(&App::load()?),
            Self::Uninstall => uninstall(&Service::new(&Dirs::from_env()?)),
            Self::Variables => Ok(writeln!(std::io::stdout(), "{}", login_shell::report()?)?),
        }
    }
}

fn install(app: &App) -> Result<()> {
    feeds::all(app.feeds())?;
    let service = Service::new(&app.dirs);
    service.install()?;
    let (file, log) = (service.file(), service.log_command());
    writeln!(stdout(), "Wrote {} and started it.\nIts log: {log}", file.display())?;
    for name in service.would_lack(needed_variables(app)) {
        writeln!(
            stdout(),
            "\nThe service will not have {name}: it is not set in a new terminal, and agw does not store secrets.\n\
             Export it in your shell's start-up file, or use a token_command or the program's own \
             login. Then run this again."
        )?;
    }
    Ok(())
}

fn needed_variables(app: &App) -> Vec<&str> {
    let forges = app.config.forges.iter().flat_map(|it| it.agent_token.iter().chain([&it.token]));
    let tokens = forges.chain(app.config.tickets.iter().map(|source| &source.key));
    let named = tokens.filter_map(TokenSource::variable);
    let logins = HarnessKind::all().flat_map(|harness| harness.login_variables()).copied();
    let logins = logins.filter(|name| std::env::var_os(name).is_some());
    named.chain(logins).collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}

fn uninstall(service: &Service) -> Result<()> {
    Ok(match service.uninstall()? {
        true => writeln!(stdout(), "Stopped the service and removed {}", service.file().display()),
        false => writeln!(stdout(), "The service is not installed."),
    }?)
}
