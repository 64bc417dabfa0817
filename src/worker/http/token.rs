//! Tokens: where one comes from, and keeping it out of messages.

use std::fmt;
use std::time::Duration;

use serde::Deserialize;

use super::{ApiError, ApiResult};
use crate::common::process::Process;
use crate::common::{mask, text};

/// Long enough to unlock a password manager.
const COMMAND_TIME: Duration = Duration::from_secs(30);

/// It has no `Display` or `Serialize`, so that it is not printed or stored by accident.
#[derive(Clone, PartialEq, Eq)]
pub struct Token(String);

impl Token {
    /// From the first line of `text`, if that could be a token. From then on it is masked.
    pub fn new(text: &str) -> Option<Self> {
        let line = text::without_bom(text).trim_start().lines().next()?.trim_end();
        mask::learn(line);
        line.bytes().all(|byte| byte.is_ascii_graphic()).then(|| Self(line.to_owned()))
    }

    pub fn reveal(&self) -> &str {
        &self.0
    }

    /// `name` is for messages.
    pub fn printed_by(name: &str, command: Process) -> ApiResult<Self> {
        // Whatever the command printed may be a secret, so none of it goes into a message.
        let output = command.limit(COMMAND_TIME).output();
        let output = output.map_err(|error| ApiError::NoToken(error.to_string()))?;
        if !output.status.success() {
            return Err(ApiError::NoToken(format!("{name} gave no token ({})", output.status)));
        }
        Self::new(&String::from_utf8_lossy(&output.stdout))
            .ok_or_else(|| ApiError::NoToken(format!("{name} gave no token")))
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

impl TokenSource {
    /// For a service that has no program with a login of its own.
    pub fn read(&self) -> ApiResult<Token> {
        match self {
            Self::Variable(name) => {
                let token = std::env::var(name).ok().and_then(|value| Token::new(&value));
                token.ok_or_else(|| ApiError::NoToken(format!("{name} holds no token")))
            }
            Self::Command(words) => {
                Token::printed_by(&words[0], Process::new(&words[0]).args(&words[1..]))
            }
            Self::Cli => Err(ApiError::NoToken("no token is configured".into())),
        }
    }

    pub fn variable(&self) -> Option<&str> {
        if let Self::Variable(name) = self { Some(name) } else { None }
    }

    /// From the config's `KEY_env` and `KEY_command`.
    pub fn typed(
        key: &str,
        variable: Option<String>,
        command: Option<CommandLine>,
    ) -> Result<Option<Self>, String> {
        let run = |words: Vec<String>| match words.is_empty() {
            true => Err(format!("{key}_command names no program")),
            false => Ok(Some(Self::Command(words))),
        };
        match (variable, command) {
            (None, None) => Ok(None),
            (Some(_), Some(_)) => Err(format!("give {key}_env or {key}_command, not both")),
            (Some(variable), None) => {
                let name = variable.trim().trim_matches(['$', '{', '}']);
                // A Gitea token is 40 hexadecimal digits, which could pass for a name.
                let is_name = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
                    && !name.chars().all(|c| c.is_ascii_digit() || matches!(c, 'a'..='f'))
                    && !mask::holds_secret(name);
                match is_name {
                    true => Ok(Some(Self::Variable(name.to_owned()))),
                    false => Err(format!("{key}_env takes the name of a variable, not the token")),
                }
            }
            (None, Some(CommandLine::Words(words))) => run(words),
            (None, Some(CommandLine::Line(line))) => run(shlex::split(&line).unwrap_or_default()),
        }
    }
}
