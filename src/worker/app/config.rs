//! `config.toml`. The file is optional, and so is every key in it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;
use toml::Spanned;
use toml::de::{DeString, DeTable, DeValue};

use crate::common::dirs::Dirs;
use crate::common::error::{Hint, problem};
use crate::common::text;
use crate::common::typed::from_home;
use crate::worker::feeds::tickets::TicketsConfig;
use crate::worker::forge::ForgeConfig;
use crate::worker::hooks::HooksConfig;
use crate::worker::queue::QueueConfig;
use crate::worker::run::RunConfig;
use crate::worker::task::RepoConfig;

const VERSION: i64 = 1;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub version: Option<u32>,
    /// The folder that holds the owner's clones. Absolute once loaded.
    pub workspace: PathBuf,
    #[serde(rename = "forge")]
    pub forges: Vec<ForgeConfig>,
    pub run: RunConfig,
    pub queue: QueueConfig,
    pub tickets: Vec<TicketsConfig>,
    pub hooks: HooksConfig,
    /// By the clone's name.
    #[serde(rename = "repo")]
    pub repos: BTreeMap<String, RepoConfig>,
    /// False turns off the desktop notification that drafts are ready.
    pub notify: Option<bool>,
    pub inbox: InboxConfig,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct InboxConfig {
    /// `y` sends a note by itself, where it would otherwise accept it for the review.
    pub send_at_once: bool,
}

impl Config {
    pub fn path(dirs: &Dirs) -> PathBuf {
        dirs.config.join("config.toml")
    }

    pub fn load(dirs: &Dirs) -> Result<Self> {
        let path = Self::path(dirs);
        let source = match std::fs::read_to_string(&path) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => String::new(),
            read => read
                .with_context(|| format!("cannot read {}", path.display()))
                .hint("save it as UTF-8 text that you may read")?,
        };
        Self::parse(&source, &path, &dirs.home)
    }

    /// `path` is only for messages.
    pub fn parse(source: &str, path: &Path, home: &Path) -> Result<Self> {
        let source = text::without_bom(source);
        let mut table = DeTable::parse(source).map_err(|error| explain(&error, source, path))?;
        if let Err(twice) = fold_keys(table.get_mut()) {
            let cause = format!("{}: `{twice}` is set twice", place(twice.span(), source, path));
            return Err(problem(cause, "remove one of the two"));
        }
        // Before the keys are checked, since a newer release has keys that this one lacks.
        let version = table.get_ref().get("version").and_then(|it| it.get_ref().as_integer());
        if let Some(version @ 2..) = version.and_then(|it| it.as_str().parse::<i64>().ok()) {
            let file = path.display();
            let cause = format!("{file} has version {version}; this agw reads {VERSION}");
            return Err(problem(cause, "upgrade agw"));
        }
        let mut config = Self::deserialize(toml::Deserializer::from(table))
            .map_err(|error| explain(&error, source, path))?;
        if config.workspace.as_os_str().is_empty() {
            config.workspace = "~/workspace".into();
        }
        config.workspace = from_home(&config.workspace, home);
        Ok(config)
    }
}

/// `Max-Notes` is `max_notes`. The error is a key that two spellings then share.
fn fold_keys(table: &mut DeTable) -> Result<(), Spanned<String>> {
    for (key, mut value) in std::mem::take(table) {
        let folded = key.get_ref().to_lowercase().replace('-', "_");
        let mut inner: Vec<&mut Spanned<DeValue>> = Vec::new();
        match (&*folded, value.get_mut()) {
            // Its keys are the names of repositories.
            ("repo", DeValue::Table(named)) => inner.extend(named.iter_mut().map(|(_, it)| it)),
            // Its keys are the names of variables.
            ("env", _) => {}
            ("harness" | "sandbox" | "tracker", DeValue::String(name)) => {
                *name = name.to_lowercase().into()
            }
            (_, DeValue::Table(table)) => fold_keys(table)?,
            (_, DeValue::Array(items)) => inner.extend(items.iter_mut()),
            _ => {}
        }
        for item in inner {
            if let DeValue::Table(table) = item.get_mut() {
                fold_keys(table)?;
            }
        }
        merge(table, Spanned::new(key.span(), folded.into()), value)?;
    }
    Ok(())
}

/// `[Run]` and `[run.size]` are parts of one table.
fn merge<'a>(
    table: &mut DeTable<'a>,
    key: Spanned<DeString<'a>>,
    value: Spanned<DeValue<'a>>,
) -> Result<(), Spanned<String>> {
    let Some(old) = table.get_mut(&key) else {
        table.insert(key, value);
        return Ok(());
    };
    match (old.get_mut(), value.into_inner()) {
        (DeValue::Table(old), DeValue::Table(new)) => {
            new.into_iter().try_for_each(|(key, value)| merge(old, key, value))?;
        }
        (DeValue::Array(old), DeValue::Array(new))
            if new.iter().all(|it| it.get_ref().is_table()) =>
        {
            new.into_iter().for_each(|item| old.push(item));
        }
        _ => return Err(Spanned::new(key.span(), key.into_inner().into())),
    }
    Ok(())
}

fn place(span: Range<usize>, source: &str, path: &Path) -> String {
    let before = source.get(..span.start).unwrap_or_default();
    format!("{}, line {}", path.display(), before.matches('\n').count() + 1)
}

fn explain(error: &toml::de::Error, source: &str, path: &Path) -> anyhow::Error {
    let place = place(error.span().unwrap_or_default(), source, path);
    let message = error.message().trim();
    // The keys of some tables are an enum's variants.
    let rest = error.span().and_then(|span| source.get(span.end..)).unwrap_or_default();
    let what = match message.split('`').next() {
        Some("unknown variant ") if rest.trim_start().starts_with('=') => "key",
        Some("unknown field ") => "key",
        Some("unknown variant ") => "value",
        _ => return problem(format!("{place}: {message}"), remedy(message)),
    };
    let mut quoted = message.split('`').skip(1).step_by(2);
    let typed = quoted.next().unwrap_or_default();
    let known: Vec<&str> = quoted.collect();
    let hint = match text::nearest(typed, known.iter().copied()) {
        Some(near) => format!("did you mean `{near}`?"),
        None if known.is_empty() => "remove that line".to_owned(),
        None => format!("the {what}s here are: {}", known.join(", ")),
    };
    problem(format!("{place}: unknown {what} `{typed}`"), hint)
}

/// For the mistakes whose message speaks of Rust's types rather than TOML's.
fn remedy(message: &str) -> &'static str {
    let (found, wanted) = message.rsplit_once(", expected ").unwrap_or_default();
    match wanted {
        "a sequence" if found.ends_with("map") => "write its name in double brackets, as [[forge]]",
        "a sequence" => "write a list, as [\"one\", \"two\"]",
        "f64" | "u8" | "u32" | "usize" => "write a plain number, without quotes",
        _ => "correct that line",
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::common::error::describe;
    use crate::worker::feeds::tickets::Approval;

    fn parse(source: &str) -> Result<Config, String> {
        Config::parse(source, Path::new("config.toml"), Path::new("/home/me"))
            .map_err(|error| describe(&error))
    }

    #[test]
    fn the_workspace_starts_at_home() {
        for (source, folder) in [
            ("", "/home/me/workspace"),
            ("\u{feff}\r\nworkspace = '~/code/'\r\n", "/home/me/code"),
            ("version = 1\nworkspace = 'code'", "/home/me/code"),
            ("workspace = '/srv/code'", "/srv/code"),
        ] {
            assert_eq!(parse(source).unwrap().workspace, Path::new(folder));
        }
    }

    #[test]
    fn an_unknown_key_gets_its_line_and_a_near_name() {
        assert_eq!(
            parse("# mine\n\nWorkspce = 'x'").unwrap_err(),
            "config.toml, line 3: unknown key `workspce`\nhint: did you mean `workspace`?"
        );
        let error = |source| parse(source).unwrap_err();
        assert!(error("[run]\nbudget = 1\n[Run]\nBudget = 2").contains("`budget` is set twice"));
        assert!(error("[queue.runs_per_day]\nfixx = 1").contains("line 2: unknown key `fixx`"));
    }

    #[test]
    fn a_value_of_the_wrong_shape_gets_the_right_one() {
        for (source, hint) in
            [("[forge]", "[[forge]]"), ("run.hide = 'x'", "a list"), ("run.budget = '5'", "quotes")]
        {
            assert!(parse(source).unwrap_err().contains(hint), "{source}");
        }
    }

    #[test]
    fn a_newer_version_is_refused_before_its_keys() {
        assert!(parse("novel = 1\nversion = 2").unwrap_err().ends_with("upgrade agw"));
    }

    const LEAST: &str = "[[tickets]]\nproject = 'p'\nrepo = 'api'\n";

    #[test]
    fn by_default_a_source_asks_cancels_nothing_and_writes_no_ref() {
        let source = parse(LEAST).unwrap().tickets.remove(0);
        assert_eq!(source.approval, Approval::Ask);
        assert_eq!((source.statuses.failed, source.lease, source.parallel), (None, None, 1));
    }

    #[test]
    fn a_ticket_setting_that_cannot_work_is_refused() {
        for (line, fault) in [
            ("retries = 4", "from 0 to 3"),
            ("parallel = 0", "from 1 to 64"),
            ("interval = '0s'", "more than 0"),
            ("lease = '1s'", "at least 4 seconds"),
            ("statuses.failed = 'todo'", "for ever"),
            ("approval = 'yes'", "unknown value `yes`"),
        ] {
            let error = parse(&format!("{LEAST}{line}")).unwrap_err();
            assert!(error.contains(fault), "{error}");
        }
    }

    #[test]
    fn the_narrower_hooks_win_key_by_key() {
        let config = parse("[hooks]\npre = ['a']\npost = ['b']\n[hooks.repo.api]\npost = []");
        let hooks = config.unwrap().hooks;
        assert_eq!(hooks.for_repo("api").pre(), ["a"]);
        assert!(hooks.for_repo("api").post().is_empty());
        assert_eq!(hooks.for_repo("web").post(), ["b"]);
    }
}
