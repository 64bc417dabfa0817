//! agent-worker's `agent-worker.yaml`, read as a ticket source with `approval = "auto"`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use clap::ValueEnum;
use serde_json::{Map, Value};

use super::config::{Approval, Hooks, KEY_VARIABLE, MOST_RETRIES, Statuses, TicketsConfig};
use super::log::Level;
use crate::common::error::{Hint, problem};
use crate::common::text;
use crate::worker::forge::TokenSource;
use crate::worker::harness::HarnessKind;

#[derive(Debug)]
pub struct WorkerFile {
    pub tickets: TicketsConfig,
    pub log_file: Option<PathBuf>,
    pub log_level: Level,
    /// agent-worker passes over keys that it does not know. So does agw, but it says so.
    pub warnings: Vec<String>,
}

impl WorkerFile {
    /// Relative paths in the file start at the current folder, as they do in agent-worker.
    pub fn load(path: &Path, home: &Path) -> anyhow::Result<Self> {
        let bytes = std::fs::read(path)
            .with_context(|| format!("cannot read {}", path.display()))
            .hint("give --config the path of an agent-worker.yaml")?;
        Self::parse(&bytes, home).with_context(|| path.display().to_string())
    }

    fn parse(bytes: &[u8], home: &Path) -> anyhow::Result<Self> {
        let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false };
        let document = serde_saphyr::from_reader_with_options(bytes, options)
            .hint("correct that line; indent with spaces, and put a command in quotes")?;
        let mut top = Section::new(String::new(), document)?;
        if top.number("version")?.is_some_and(|version| version > 1.0) {
            return Err(problem("its version is above 1, which this agw reads", "upgrade agw"));
        }
        let (mut linear, mut repo) = (top.section("linear")?, top.section("repo")?);
        let (mut hooks, mut log) = (top.section("hooks")?, top.section("log")?);
        let mut statuses = linear.section("statuses")?;
        let mut executor = top.section("executor")?;
        if executor.values.is_empty() {
            executor = top.section("claude")?;
        }
        let absolute = |typed: String| match Path::new(&typed).strip_prefix("~") {
            Ok(below) => Ok(home.join(below)),
            Err(_) => std::path::absolute(typed),
        };
        let tickets = TicketsConfig {
            project: linear.required("project_id")?,
            repo: absolute(repo.required("path")?)?.display().to_string(),
            target: repo.text("target")?,
            key: TokenSource::Variable(KEY_VARIABLE.into()),
            approval: Approval::Auto,
            statuses: Statuses {
                ready: statuses.required("ready")?,
                in_progress: statuses.required("in_progress")?,
                done: statuses.required("done")?,
                failed: Some(statuses.required("failed")?),
            },
            harness: Some(executor.harness("type")?),
            model: executor.text("model")?,
            timeout: executor.seconds("timeout_seconds")?.or(Some(Duration::from_mins(5))),
            retries: executor.count("retries", 0, MOST_RETRIES)?,
            parallel: executor.count("parallel", 1, super::config::MOST_PARALLEL as u8)?.into(),
            interval: linear.seconds("poll_interval_seconds")?.unwrap_or(Duration::from_mins(1)),
            lease: repo.seconds("lease_seconds")?,
            hooks: Hooks {
                pre: Some(hooks.commands("pre")?),
                post: Some(hooks.commands("post")?),
                timeout: hooks.seconds("timeout_seconds")?,
            },
            hooks_publish: true,
        };
        let log_level = match log.text("level")?.map(|level| level.to_lowercase()).as_deref() {
            Some("debug") => Level::Debug,
            Some("info") | None => Level::Info,
            Some("warn" | "warning") => Level::Warn,
            Some("error") => Level::Error,
            Some(other) => {
                return Err(log.wrong("level", &other.into(), "debug, info, warn or error"));
            }
        };
        Ok(Self {
            tickets: tickets.checked().map_err(|fault| problem(fault, "correct that setting"))?,
            log_file: log.text("file")?.map(absolute).transpose()?,
            log_level,
            warnings: [top, linear, statuses, repo, hooks, executor, log]
                .iter()
                .flat_map(Section::unknown_keys)
                .collect(),
        })
    }
}

/// One mapping of the file. Keys are taken out as they are read, and those left are unknown.
struct Section {
    /// Such as `linear.statuses.`
    prefix: String,
    values: Map<String, Value>,
    known: Vec<&'static str>,
}

impl Section {
    fn new(prefix: String, value: Value) -> anyhow::Result<Self> {
        let values = match value {
            Value::Object(values) => values,
            Value::Null => Map::new(),
            _ => {
                let name = prefix.strip_suffix('.').unwrap_or("the file");
                let hint = "write one `key: value` a line, indented below its section";
                return Err(problem(format!("{name} must hold keys and their values"), hint));
            }
        };
        Ok(Self { prefix, values, known: Vec::new() })
    }

    /// `project_id` may be spelled `projectId`, `Project-ID` or `projectid`.
    fn take(&mut self, key: &'static str) -> Value {
        let bare = |key: &str| key.to_lowercase().replace(['_', '-', ' ', '\u{a0}'], "");
        self.known.push(key);
        let typed = self.values.keys().filter(|typed| bare(typed) == bare(key));
        let typed = typed.max_by_key(|typed| *typed == key).cloned();
        typed.and_then(|typed| self.values.shift_remove(&typed)).unwrap_or_default()
    }

    fn section(&mut self, key: &'static str) -> anyhow::Result<Self> {
        Self::new(format!("{}{key}.", self.prefix), self.take(key))
    }

    fn text(&mut self, key: &'static str) -> anyhow::Result<Option<String>> {
        let value = self.take(key);
        let text = scalar(&value).ok_or_else(|| self.wrong(key, &value, "one value"))?;
        Ok(Some(text.trim().to_owned()).filter(|text| !text.is_empty()))
    }

    fn required(&mut self, key: &'static str) -> anyhow::Result<String> {
        self.text(key)?.ok_or_else(|| {
            let hint = match text::nearest(key, self.values.keys().map(String::as_str)) {
                Some(near) => format!("is `{near}` a misspelling of it?"),
                None => format!("add `{key}:` below `{}:`", self.prefix.trim_end_matches('.')),
            };
            problem(format!("{}{key} is missing", self.prefix), hint)
        })
    }

    fn harness(&mut self, key: &'static str) -> anyhow::Result<HarnessKind> {
        let Some(typed) = self.text(key)? else { return Ok(HarnessKind::Claude) };
        HarnessKind::from_str(&typed, true)
            .map_err(|_| self.wrong(key, &typed.into(), "claude or codex"))
    }

    fn number(&mut self, key: &'static str) -> anyhow::Result<Option<f64>> {
        let Some(typed) = self.text(key)? else { return Ok(None) };
        typed.parse().map(Some).map_err(|_| self.wrong(key, &typed.into(), "a plain number"))
    }

    fn seconds(&mut self, key: &'static str) -> anyhow::Result<Option<Duration>> {
        let Some(number) = self.number(key)? else { return Ok(None) };
        let seconds = Duration::try_from_secs_f64(number).ok();
        (seconds.filter(|time| !time.is_zero() && time.as_secs() < u32::MAX.into()).map(Some))
            .ok_or_else(|| self.wrong(key, &number.to_string().into(), "seconds, more than 0"))
    }

    /// `least` is also the default.
    fn count(&mut self, key: &'static str, least: u8, most: u8) -> anyhow::Result<u8> {
        let Some(number) = self.number(key)? else { return Ok(least) };
        (least..=most).find(|count| f64::from(*count) == number).ok_or_else(|| {
            let wanted = format!("a whole number from {least} to {most}");
            self.wrong(key, &number.to_string().into(), &wanted)
        })
    }

    fn commands(&mut self, key: &'static str) -> anyhow::Result<Vec<String>> {
        let items = match self.take(key) {
            Value::Array(items) => items,
            one => vec![one],
        };
        let wanted = "a list of commands, each in double quotes if it holds `: `";
        let commands = items.iter().map(|it| scalar(it).ok_or_else(|| self.wrong(key, it, wanted)));
        commands.filter(|command| !command.as_ref().is_ok_and(|it| it.trim().is_empty())).collect()
    }

    fn wrong(&self, key: &str, value: &Value, wanted: &str) -> anyhow::Error {
        let value = text::one_line(&value.to_string(), 80);
        problem(format!("{}{key} cannot be {value}", self.prefix), format!("give it {wanted}"))
    }

    fn unknown_keys(&self) -> impl Iterator<Item = String> {
        self.values.keys().map(|key| {
            let near = text::nearest(key, self.known.iter().copied());
            let near = near.map(|near| format!("; did you mean {near}?")).unwrap_or_default();
            format!("ignoring the unknown key {}{key}{near}", self.prefix)
        })
    }
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::Null => Some(String::new()),
        Value::String(text) => Some(text.clone()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        Value::Array(_) | Value::Object(_) => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::common::error::describe;

    const SAMPLE: &str = include_str!("../../../tests/formats/agent-worker.yaml");

    fn parse(bytes: impl AsRef<[u8]>) -> Result<WorkerFile, String> {
        WorkerFile::parse(bytes.as_ref(), Path::new("/home/me")).map_err(|error| describe(&error))
    }

    #[test]
    fn the_sample_opens_whole() {
        let WorkerFile { tickets, log_file, log_level, warnings } = parse(SAMPLE).unwrap();
        assert_eq!((&*tickets.project, &*tickets.repo), ("project-1", "/home/me/code/api"));
        assert!(tickets.statuses.names().eq(["Todo", "In Progress", "Done", "Canceled"]));
        assert_eq!(tickets.hooks.post()[1], "git commit -m '{id}: {raw_title}'");
        assert_eq!((tickets.interval.as_secs(), tickets.timeout.unwrap().as_secs()), (30, 900));
        assert_eq!((tickets.harness.unwrap(), tickets.retries), (HarnessKind::Codex, 1));
        assert_eq!(log_file.unwrap(), std::env::current_dir().unwrap().join("agent-worker.log"));
        assert_eq!((log_level, warnings.len()), (Level::Warn, 0));
    }

    #[test]
    fn the_file_reads_alike_however_it_was_saved() {
        let utf16 = format!("\u{feff}{SAMPLE}");
        let clean = format!("{:?}", parse(SAMPLE).unwrap());
        for saved in [
            utf16.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            format!("\u{feff}{}", SAMPLE.replace('\n', "\r\n")).into_bytes(),
            format!("\n---\n{}...\n", SAMPLE.replace('\n', "  \n\n")).into(),
            SAMPLE.replace("poll_interval_seconds", "pollintervalseconds").into(),
            SAMPLE.replace("linear:", "Linear:").replace("in_progress", "inProgress").into(),
            SAMPLE.replace("codex", "Codex").replace("900", "\"900\"").into(),
            SAMPLE.replace("executor:", "claude:").replace("pre: []", "pre:").into(),
        ] {
            assert_eq!(format!("{:?}", parse(saved).unwrap()), clean);
        }
    }

    #[test]
    fn a_mistake_is_named_with_its_remedy() {
        for (right, wrong, message) in [
            ("project_id", "projekt_id", "linear.project_id is missing\nhint: is `projekt_id`"),
            ("retries: 1", "retries: 4", "executor.retries cannot be \"4\"\nhint: give it a whole"),
            ("900", "15m", "executor.timeout_seconds cannot be \"15m\""),
            ("30", "0", "linear.poll_interval_seconds cannot be \"0\""),
            ("\"git add -A\"", "echo done: yes", "each in double quotes"),
            ("  path:", "\tpath:", "line 11"),
            ("linear:", "version: 2\nlinear:", "upgrade agw"),
        ] {
            let error = parse(SAMPLE.replace(right, wrong)).unwrap_err();
            assert!(error.contains(message), "{error}");
        }
    }

    #[test]
    fn an_unknown_key_is_passed_over_aloud() {
        let file = parse(SAMPLE.replace("retries", "retrys")).unwrap();
        assert_eq!(
            file.warnings,
            ["ignoring the unknown key executor.retrys; did you mean retries?"]
        );
    }
}
