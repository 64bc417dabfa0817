//! A git command line of the owner's, with its aliases, and questions to its repository.

use std::time::Duration;

use crate::common::process::Process;
use crate::guard::effects::value;
use crate::guard::policy::Policy;
use crate::guard::policy::syntax::is_listed;

const MOST_ALIASES: usize = 8;
const PATIENCE: Duration = Duration::from_secs(3);

pub struct GitCommand {
    pub folder: String,
    /// From `-c`.
    pub settings: Vec<String>,
    pub moves_repository: bool,
    pub name: String,
    pub args: Vec<String>,
}

impl GitCommand {
    pub fn read(args: &[String], folder: &str) -> Option<Self> {
        let mut command = Self {
            folder: folder.into(),
            settings: Vec::new(),
            moves_repository: false,
            name: String::new(),
            args: Vec::new(),
        };
        command.take(args)?;
        Some(command)
    }

    fn take(&mut self, args: &[String]) -> Option<()> {
        let mut rest = args.iter().peekable();
        loop {
            let word = rest.next()?;
            self.moves_repository |= is_listed(
                "--git-dir* --work-tree* --namespace* --config-env* --exec-path=* --bare",
                word,
            );
            match word.as_str() {
                "-C" => {
                    self.folder = value::join_path(&self.folder, rest.next()?);
                    // The rest of an unquoted variable.
                    rest.next_if(|word| {
                        self.folder.ends_with(value::ANY) && word.starts_with(value::ANY)
                    });
                }
                "-c" => self.settings.push(rest.next()?.clone()),
                "--git-dir" | "--work-tree" | "--namespace" | "--config-env" | "--attr-source" => {
                    rest.next()?;
                }
                flag if flag.starts_with('-') && !flag.contains(value::ANY) => {}
                name => {
                    (self.name, self.args) = (name.to_owned(), rest.cloned().collect());
                    return Some(());
                }
            }
        }
    }

    /// Becomes the command that the alias stands for. One that runs a shell is returned as text.
    pub fn expand_aliases(&mut self, policy: &Policy) -> Option<String> {
        for _ in 0..MOST_ALIASES {
            if policy.has_rule(&format!("git {}", self.name)) || value::has_hole(&self.name) {
                return None;
            }
            let key = format!("alias.{}", self.name);
            let given = self
                .settings
                .iter()
                .rev()
                .filter_map(|setting| setting.split_once('='))
                .find(|(name, _)| name.eq_ignore_ascii_case(&key));
            let alias = given
                .map(|(_, alias)| alias.to_owned())
                .or_else(|| self.ask(&["config", "--get", &key]))?;
            let Some(mut words) = shlex::split(&alias).filter(|_| !alias.starts_with('!')) else {
                return Some(format!("{alias} {}", self.args.join(" ")));
            };
            words.append(&mut self.args);
            self.take(&words)?;
        }
        Some("git push".into())
    }

    /// What git prints in the command's folder, if it succeeds.
    pub fn ask(&self, args: &[&str]) -> Option<String> {
        // The session's own settings count, and `agw-run open` passes some this way.
        let session = ["GIT_CONFIG_COUNT", "GIT_CONFIG_PARAMETERS"];
        let inherited =
            session.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
        let folder = if value::has_hole(&self.folder) { "/" } else { &self.folder };
        Process::git(folder).envs(inherited).args(args).limit(PATIENCE).answer().ok()?
    }
}
