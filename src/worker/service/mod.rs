//! `watch` as a launchd agent or a systemd user unit.

pub mod login_shell;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use login_shell::{SHELL_VARIABLE, Variables};
use serde_json::json;

use crate::common::dirs::Dirs;
use crate::common::error::Hint;
use crate::common::process::Process;
use crate::common::store;
use crate::worker::forge::ForgeKind;
use crate::worker::harness::HarnessKind;

const LABEL: &str = "agw.watch";
const UNIT: &str = "agw.service";
const MANAGER_TIME: Duration = Duration::from_secs(90);

/// What a service needs to find programs, settings and hosts, even if the shell gives it nothing.
const INHERITED: &str = "PATH LANG XDG_CONFIG_HOME XDG_STATE_HOME XDG_CACHE_HOME CARGO_HOME \
    RUSTUP_HOME GOPATH JAVA_HOME SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS ANTHROPIC_BASE_URL \
    HTTP_PROXY HTTPS_PROXY NO_PROXY http_proxy https_proxy no_proxy";

#[derive(PartialEq)]
enum Manager {
    Launchd,
    Systemd,
}

pub struct Service<'a> {
    manager: Manager,
    dirs: &'a Dirs,
}

impl<'a> Service<'a> {
    pub fn new(dirs: &'a Dirs) -> Self {
        let manager = if cfg!(target_os = "macos") { Manager::Launchd } else { Manager::Systemd };
        Self { manager, dirs }
    }

    pub fn file(&self) -> PathBuf {
        match self.manager {
            Manager::Launchd => self.dirs.home.join(format!("Library/LaunchAgents/{LABEL}.plist")),
            Manager::Systemd => self.dirs.config.with_file_name("systemd/user").join(UNIT),
        }
    }

    /// How to read what the service prints.
    pub fn log_command(&self) -> String {
        match self.manager {
            Manager::Launchd => format!("tail -f {}", self.log().display()),
            Manager::Systemd => format!("journalctl --user -fu {UNIT}"),
        }
    }

    /// Writes the file and starts the service, in place of one that is running.
    pub fn install(&self) -> Result<()> {
        let program = std::env::current_exe().context("cannot tell where agw-run is")?;
        store::make_folder(&self.dirs.state)?;
        store::write_atomic(&self.file(), &self.definition(&program, &inherited())?)?;
        let started = match self.manager {
            Manager::Launchd => {
                self.stop();
                launchctl().arg("bootstrap").arg(domain()).arg(self.file()).run()
            }
            Manager::Systemd => [&["daemon-reload"][..], &["enable", UNIT], &["restart", UNIT]]
                .into_iter()
                .try_for_each(|args| systemctl().args(args).run()),
        };
        started
            .map_err(|error| anyhow::anyhow!("{error:#}"))
            .with_context(|| format!("wrote {}, but cannot start it", self.file().display()))
            .hint("run this in a desktop or ssh login, or keep `agw-run watch` running yourself")
    }

    /// Which of `names` the service would start without.
    pub fn would_lack<'n>(&self, mut names: Vec<&'n str>) -> Vec<&'n str> {
        if names.is_empty() {
            return names;
        }
        let mut given = inherited();
        given.insert("HOME".into(), self.dirs.home.to_string_lossy().into_owned());
        given.extend(std::env::var("USER").map(|user| ("USER".into(), user)));
        let of_shell = given.get(SHELL_VARIABLE).map(|it| login_shell::ask(it.as_ref(), &given));
        let found = of_shell.and_then(Result::ok).unwrap_or_default();
        names.retain(|name| found.get(*name).is_none_or(String::is_empty));
        names
    }

    /// False if it was not installed.
    pub fn uninstall(&self) -> Result<bool> {
        if !self.file().exists() {
            return Ok(false);
        }
        self.stop();
        store::remove(&self.file())?;
        if self.manager == Manager::Systemd {
            drop(systemctl().arg("daemon-reload").run());
        }
        Ok(true)
    }

    /// Errors are ignored, since both managers fail when the service is not loaded.
    fn stop(&self) {
        drop(match self.manager {
            Manager::Launchd => launchctl().arg("bootout").arg(domain() + "/" + LABEL).run(),
            Manager::Systemd => systemctl().args(["disable", "--now", UNIT]).run(),
        });
    }

    fn log(&self) -> PathBuf {
        self.dirs.state.join("watch.log")
    }

    fn definition(&self, program: &Path, variables: &Variables) -> Result<Vec<u8>> {
        if self.manager == Manager::Systemd {
            return Ok(unit(program, variables).into_bytes());
        }
        let agent = json!({
            "Label": LABEL,
            "ProgramArguments": [program.to_string_lossy(), "watch"],
            "EnvironmentVariables": variables,
            "RunAtLoad": true,
            "KeepAlive": {"SuccessfulExit": false},
            "ThrottleInterval": 60,
            "ExitTimeOut": 60,
            "StandardOutPath": self.log().to_string_lossy(),
            "StandardErrorPath": self.log().to_string_lossy(),
        });
        let mut xml = Vec::new();
        plist::to_writer_xml(&mut xml, &agent)?;
        Ok(xml)
    }
}

fn inherited() -> Variables {
    let mut variables = login_shell::ours();
    let shell = variables.remove("SHELL");
    let of_forges = ForgeKind::all().filter_map(|kind| kind.about().config_variable);
    let of_agents = HarnessKind::all().map(|kind| kind.home_variable());
    let names: Vec<&str> = INHERITED.split(' ').chain(of_forges).chain(of_agents).collect();
    variables.retain(|name, value| {
        // An address may hold a login, and no secret goes into the file.
        let is_address = name.to_lowercase().ends_with("_proxy") || name.ends_with("_URL");
        names.contains(&name.as_str()) && !(is_address && value.contains('@'))
    });
    variables.extend(shell.map(|shell| (SHELL_VARIABLE.into(), shell)));
    variables
}

fn unit(program: &Path, variables: &Variables) -> String {
    // A unit file takes a JSON string's escapes, and expands what follows a percent sign.
    let quoted = |text: &str| json!(text).to_string().replace('%', "%%");
    let setting = |(name, value)| format!("Environment={}\n", quoted(&format!("{name}={value}")));
    format!(
        "[Unit]\nDescription=agw: poll the queue and prepare drafts\n\n\
         [Service]\nExecStart={} watch\n{}Restart=on-failure\nRestartSec=60\n\
         KillMode=mixed\nTimeoutStopSec=60\n\n\
         [Install]\nWantedBy=default.target\n",
        quoted(&program.to_string_lossy()),
        variables.iter().map(setting).collect::<String>(),
    )
}

fn domain() -> String {
    format!("gui/{}", rustix::process::getuid().as_raw())
}

fn launchctl() -> Process {
    Process::new("launchctl").limit(MANAGER_TIME)
}

fn systemctl() -> Process {
    Process::new("systemctl").arg("--user").limit(MANAGER_TIME)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn definition(manager: Manager) -> Vec<u8> {
        let home = PathBuf::from("/Users/zoë");
        let dirs =
            Dirs { config: home.join("c"), state: home.join("s"), cache: home.join("k"), home };
        let variables = [("PATH".into(), "/a b/100%:/<\"c\">".to_owned())].into();
        let service = Service { manager, dirs: &dirs };
        service.definition(Path::new("/my bin/agw-run"), &variables).unwrap()
    }

    #[test]
    fn a_launchd_agent_reads_back_with_its_path() {
        let agent: serde_json::Value = plist::from_bytes(&definition(Manager::Launchd)).unwrap();
        assert_eq!(agent["ProgramArguments"], json!(["/my bin/agw-run", "watch"]));
        assert_eq!(agent["EnvironmentVariables"]["PATH"], "/a b/100%:/<\"c\">");
        assert_eq!(agent["StandardErrorPath"], "/Users/zoë/s/watch.log");
    }

    #[test]
    fn a_unit_quotes_spaces_and_percent_signs() {
        let unit = String::from_utf8(definition(Manager::Systemd)).unwrap();
        assert!(unit.contains("ExecStart=\"/my bin/agw-run\" watch\n"));
        assert!(unit.contains(r#"Environment="PATH=/a b/100%%:/<\"c\">""#));
    }
}
