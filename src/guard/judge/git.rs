//! Parses a git command line, expands its aliases, and queries its repository.

use std::time::Duration;

use crate::common::process::Process;
use crate::guard::effects::value::{self, Any, Value};
use crate::guard::policy::Policy;

const MAX_ALIASES: usize = 8;
const TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct GitCommand {
    pub folder: Value,
    /// From `-c`.
    pub settings: Vec<Value>,
    pub moves_repository: bool,
    pub name: Value,
    pub args: Vec<Value>,
}

impl GitCommand {
    pub fn read(args: &[Value], folder: &Value) -> Option<Self> {
        let mut command = Self { folder: folder.clone(), ..Self::default() };
        command.take(args)?;
        Some(command)
    }

    fn take(&mut self, args: &[Value]) -> Option<()> {
        let mut rest = args.iter().peekable();
        loop {
            let word = rest.next()?;
            self.moves_repository |= word.is_listed(
                "--git-dir* --work-tree* --namespace* --config-env* --exec-path=* --bare",
            );
            match word.lossy() {
                "-C" => {
                    self.folder = self.folder.join_path(rest.next()?);
                    // An unquoted variable expands to two unknown words. Skip the second.
                    rest.next_if(|word| {
                        self.folder.unknown_at_end() == Some(Any) && word.starts_with(Any)
                    });
                }
                "-c" => self.settings.push(rest.next()?.clone()),
                "--git-dir" | "--work-tree" | "--namespace" | "--config-env" | "--attr-source" => {
                    rest.next()?;
                }
                _ if word.starts_with('-') && !word.contains(Any) => {}
                _ => {
                    (self.name, self.args) = (word.clone(), rest.cloned().collect());
                    return Some(());
                }
            }
        }
    }

    /// Replaces the command with its alias. A shell alias is returned as text instead.
    pub fn expand_aliases(&mut self, policy: &Policy) -> Option<Value> {
        for _ in 0..MAX_ALIASES {
            let name = self.name.known().filter(|name| !policy.has_rule(&format!("git {name}")))?;
            let key = format!("alias.{name}");
            let mut settings = self.settings.iter().filter_map(|setting| setting.split_once("="));
            let alias = match settings.rfind(|(name, _)| name.lossy().eq_ignore_ascii_case(&key)) {
                Some((_, alias)) => alias,
                None => self.ask(&["config", "--get", &key])?.as_str().into(),
            };
            let Some(words) = shlex::split(alias.lossy()).filter(|_| !alias.starts_with('!'))
            else {
                return Some(alias + " " + value::join_words(&self.args));
            };
            let mut kinds = alias.unknowns();
            let mut words =
                Vec::from_iter(words.iter().map(|word| Value::new(word, |_| kinds.next())));
            words.append(&mut self.args);
            self.take(&words)?;
        }
        Some("git push".into())
    }

    pub fn ask(&self, args: &[&str]) -> Option<String> {
        // The session's own settings count, and `agw-run open` passes some this way.
        let session = ["GIT_CONFIG_COUNT", "GIT_CONFIG_PARAMETERS"];
        let inherited =
            session.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
        let folder = self.folder.known().unwrap_or("/");
        Process::git(folder).envs(inherited).args(args).limit(TIMEOUT).answer().ok()?
    }
}
