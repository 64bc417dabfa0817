//! Tokens: where one comes from, and keeping it out of messages.

use std::fmt;
use std::time::Duration;

use serde::Deserialize;

use super::{ForgeConfig, ForgeError, ForgeKind};
use crate::common::process::Process;
use crate::common::{mask, text};

/// Long enough to unlock a password manager.
const COMMAND_TIME: Duration = Duration::from_secs(30);

/// It cannot be printed or stored by accident.
#[derive(Clone, PartialEq, Eq)]
pub struct Token(String);

impl Token {
    /// From the first line of `text`, if that could be a token. From then on it is masked.
    pub fn new(text: &str) -> Option<Self> {
        let line = text::without_bom(text).trim_start().lines().next()?.trim_end();
        mask::learn(line);
        line.bytes().all(|byte| byte.is_ascii_graphic()).then(|| Self(line.to_owned()))
    }

    pub(super) fn reveal(&self) -> &str {
        &self.0
    }

    pub fn starts_with(&self, prefix: &str) -> bool {
        self.0.starts_with(prefix)
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Token([masked])")
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TokenSource {
    Variable(String),
    Command(Vec<String>),
    /// The login of gh or glab.
    Cli,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a command such as [\"pass\", \"show\", \"forge\"]")]
pub enum CommandLine {
    Words(Vec<String>),
    Line(String),
}

fn printed_by(name: &str, command: Process) -> Result<Token, ForgeError> {
    // Whatever the command printed may be a secret, so none of it goes into a message.
    let output = command.limit(COMMAND_TIME).output();
    let output = output.map_err(|error| ForgeError::NoToken(error.to_string()))?;
    if !output.status.success() {
        return Err(ForgeError::NoToken(format!("{name} gave no token ({})", output.status)));
    }
    Token::new(&String::from_utf8_lossy(&output.stdout))
        .ok_or_else(|| ForgeError::NoToken(format!("{name} gave no token")))
}

impl TokenSource {
    /// For a service that has no program with a login of its own.
    pub fn read(&self) -> Result<Token, ForgeError> {
        match self {
            Self::Variable(name) => {
                let token = std::env::var(name).ok().and_then(|value| Token::new(&value));
                token.ok_or_else(|| ForgeError::NoToken(format!("{name} holds no token")))
            }
            Self::Command(words) => {
                printed_by(&words[0], Process::new(&words[0]).args(&words[1..]))
            }
            Self::Cli => Err(ForgeError::NoToken("no token is configured".into())),
        }
    }

    /// From the config's `KEY_env` and `KEY_command`.
    pub fn typed(
        key: &str,
        variable: Option<String>,
        command: Option<CommandLine>,
    ) -> Result<Option<Self>, String> {
        match (variable, command) {
            (None, None) => Ok(None),
            (Some(_), Some(_)) => Err(format!("give {key}_env or {key}_command, not both")),
            (Some(variable), None) => {
                let name = variable.trim().trim_matches(['$', '{', '}']);
                // A Gitea token is 40 hexadecimal digits, which could pass for a name.
                let is_name = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
                    && !name.chars().all(|c| c.is_ascii_digit() || matches!(c, 'a'..='f'))
                    && !mask::holds_secret(name);
                is_name
                    .then(|| Some(Self::Variable(name.to_owned())))
                    .ok_or_else(|| format!("{key}_env takes the name of a variable, not the token"))
            }
            (None, Some(command)) => match command {
                CommandLine::Words(words) => Some(words),
                CommandLine::Line(line) => shlex::split(&line),
            }
            .filter(|words| !words.is_empty())
            .map(|words| Some(Self::Command(words)))
            .ok_or_else(|| format!("{key}_command names no program")),
        }
    }
}

/// What an agent needs to read the forge with its own gh or glab.
pub struct AgentAccess {
    pub hosts: Vec<String>,
    pub variables: Vec<(String, String)>,
}

impl ForgeConfig {
    /// The owner's token, read afresh.
    pub fn token(&self) -> Result<Token, ForgeError> {
        self.read(&self.token)
    }

    /// glab's OAuth token lasts two hours and is renewed when glab is used. True if it was.
    pub fn renew_token(&self) -> bool {
        (self.kind, &self.token) == (ForgeKind::Gitlab, &TokenSource::Cli)
            && self.glab(&["auth", "status", "--hostname"]).limit(COMMAND_TIME).run().is_ok()
    }

    /// What to do about a token that is missing or was refused.
    pub fn token_remedy(&self) -> String {
        match (&self.token, self.kind) {
            (TokenSource::Variable(name), _) => format!("put a valid token in {name}"),
            (TokenSource::Command(_), _) => "make token_command print a valid token".into(),
            (TokenSource::Cli, ForgeKind::Gitea) => {
                "set token_env or token_command for it in config.toml".into()
            }
            (TokenSource::Cli, kind) => {
                let cli = if kind == ForgeKind::Github { "gh" } else { "glab" };
                let host = self.host();
                format!("run `{cli} auth login --hostname {host}`, or set token_env in config.toml")
            }
        }
    }

    /// None unless the owner configured a token for agents.
    pub fn agent_access(&self) -> Result<Option<AgentAccess>, ForgeError> {
        let Some(source) = &self.agent_token else { return Ok(None) };
        let token = self.read(source)?;
        if self.token().is_ok_and(|own| own == token) {
            return Err(ForgeError::NoToken(
                "the agent's token is your own; give it a separate one that can only read".into(),
            ));
        }
        let (host, token) = (self.host().to_owned(), token.0);
        let api = url::Url::parse(&self.endpoint().rest).map(|api| api.authority().to_owned());
        let hosts = [host.clone()].into_iter().chain(api.ok().filter(|api| *api != host)).collect();
        let variables = match self.kind {
            ForgeKind::Github => {
                vec![("GH_HOST", host), ("GH_TOKEN", token.clone()), ("GH_ENTERPRISE_TOKEN", token)]
            }
            ForgeKind::Gitlab => vec![("GITLAB_HOST", self.base().into()), ("GITLAB_TOKEN", token)],
            ForgeKind::Gitea => vec![("GITEA_URL", self.base().into()), ("GITEA_TOKEN", token)],
        };
        let variables = variables.into_iter().map(|(name, value)| (name.into(), value)).collect();
        Ok(Some(AgentAccess { hosts, variables }))
    }

    /// The variables in which this kind of forge's tools look for a token.
    pub fn usual_variables(&self) -> &'static [&'static str] {
        match self.kind {
            ForgeKind::Github if self.host() == "github.com" => &["GH_TOKEN", "GITHUB_TOKEN"],
            ForgeKind::Github => &["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"],
            ForgeKind::Gitlab => &["GITLAB_TOKEN", "GITLAB_ACCESS_TOKEN", "OAUTH_TOKEN"],
            ForgeKind::Gitea => &["GITEA_TOKEN", "FORGEJO_TOKEN"],
        }
    }

    /// Whether the environment says that those variables are meant for this host.
    pub fn owns_usual_variables(&self) -> bool {
        let (pointers, default): (&[&str], _) = match self.kind {
            ForgeKind::Github if self.host() == "github.com" => return true,
            ForgeKind::Github => (&["GH_HOST"], ""),
            ForgeKind::Gitlab => (&["GITLAB_HOST", "GITLAB_URI", "GL_HOST"], "gitlab.com"),
            ForgeKind::Gitea => (&["GITEA_URL", "FORGEJO_URL"], ""),
        };
        let named = pointers.iter().find_map(|name| std::env::var(name).ok());
        Self::new(self.kind, named.as_deref().unwrap_or(default))
            .is_ok_and(|named| named.host() == self.host())
    }

    fn read(&self, source: &TokenSource) -> Result<Token, ForgeError> {
        match (source, self.kind) {
            (TokenSource::Cli, ForgeKind::Github) => {
                printed_by("gh", self.cli("gh", &["auth", "token", "--hostname"]))
            }
            (TokenSource::Cli, ForgeKind::Gitlab) => {
                printed_by("glab", self.glab(&["config", "get", "token", "--host"]))
            }
            _ => source.read(),
        }
    }

    fn glab(&self, args: &[&str]) -> Process {
        self.cli("glab", args)
            .envs([("GLAB_CHECK_UPDATE", "false"), ("GLAB_SEND_TELEMETRY", "false")])
    }

    /// Both programs would hand out a variable's token for any host that they are asked about.
    fn cli(&self, program: &str, args: &[&str]) -> Process {
        let foreign = self.usual_variables().iter().filter(|_| !self.owns_usual_variables());
        foreign.fold(Process::new(program).args(args).arg(self.host()), Process::env_remove)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn forge(more: &str) -> ForgeConfig {
        toml::from_str(&format!("kind = 'github'\n{more}")).unwrap()
    }

    #[test]
    fn a_command_gives_its_first_line() {
        let token = forge(r#"token_command = "printf 'abc\\r\\nlogin: me\\n'""#).token().unwrap();
        assert_eq!((token.reveal(), &*format!("{token:?}")), ("abc", "Token([masked])"));
    }

    #[test]
    fn a_failing_command_is_not_quoted() {
        let failing = forge("token_command = ['sh', '-c', 'echo hush; echo hush >&2; exit 3']");
        assert_eq!(failing.token().unwrap_err().to_string(), "sh gave no token (exit status: 3)");
    }

    #[test]
    fn an_agent_never_gets_the_owners_token() {
        let access = |agent: &str| {
            forge(&format!("token_command = 'echo mine'\nagent_token_command = 'echo {agent}'"))
                .agent_access()
        };
        assert!(access("mine").is_err());
        assert_eq!(access("other").unwrap().unwrap().hosts, ["github.com", "api.github.com"]);
    }
}
