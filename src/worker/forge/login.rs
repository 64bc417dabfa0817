//! The owner's token for a forge, and the read-only one that agents may get.

use super::prelude::*;
use crate::worker::http::{Token, TokenSource};

/// What an agent needs to read the forge with its own gh or glab.
pub struct AgentAccess {
    pub hosts: Vec<String>,
    pub variables: Vec<(String, String)>,
}

impl ForgeConfig {
    /// The owner's, read afresh.
    pub fn token(&self) -> ApiResult<Token> {
        self.read(&self.token)
    }

    pub fn token_remedy(&self) -> String {
        match (&self.token, self.kind.about().program) {
            (TokenSource::Variable(name), _) => format!("put a valid token in {name}"),
            (TokenSource::Command(_), _) => "make token_command print a valid token".into(),
            (TokenSource::Cli, None) => {
                "set token_env or token_command for it in config.toml".into()
            }
            (TokenSource::Cli, Some(program)) => {
                let login = format!("{program} auth login --hostname {}", self.host());
                format!("run `{login}`, or set token_env in config.toml")
            }
        }
    }

    /// None unless the owner configured a token for agents.
    pub fn agent_access(&self) -> ApiResult<Option<AgentAccess>> {
        let Some(source) = &self.agent_token else { return Ok(None) };
        let token = self.read(source)?;
        if self.token().is_ok_and(|own| own == token) {
            let cause = "the agent's token is your own; give it a separate one that can only read";
            return Err(ApiError::NoToken(cause.into()));
        }
        let mut hosts = vec![self.host().to_owned()];
        hosts.extend(Url::parse(&self.endpoint().rest).map(|api| api.authority().to_owned()));
        hosts.dedup();
        let variables = self.kind.agent_variables(self, token.reveal()).into_iter();
        let variables = variables.map(|(name, value)| (name.into(), value.into())).collect();
        Ok(Some(AgentAccess { hosts, variables }))
    }

    pub fn usual_variables(&self) -> &'static [&'static str] {
        self.kind.variables(self).token
    }

    /// Whether the environment says that the token variables are meant for this forge.
    pub fn owns_usual_variables(&self) -> bool {
        let Variables { host, default_host, .. } = self.kind.variables(self);
        let named = host.iter().find_map(|name| std::env::var(name).ok());
        self.is_named_by(named.as_deref().unwrap_or(default_host))
    }

    /// An address with no scheme stands for either. Another path on the host may be another
    /// party's, so a bare host names only the forge at its root.
    pub(super) fn is_named_by(&self, address: &str) -> bool {
        Self::new(self.kind, address).is_ok_and(|named| {
            named.name() == self.name()
                && !(address.trim().starts_with("https://") && self.url.scheme() == "http")
        })
    }

    fn read(&self, source: &TokenSource) -> ApiResult<Token> {
        let of_program = self.kind.about().program.zip(self.kind.token_command(self));
        match of_program.filter(|_| *source == TokenSource::Cli) {
            Some((name, command)) => Token::printed_by(name, command),
            None => source.read(),
        }
    }

    /// The forge's own program, asked about this host. It does not get the usual variables unless
    /// they are meant for this host, since it would hand out their token for any host.
    pub(super) fn program(&self, program: &str, args: &[&str]) -> Process {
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
