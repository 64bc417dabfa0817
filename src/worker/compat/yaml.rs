//! agent-worker's `agent-worker.yaml`, read as a ticket source with `approval = "auto"`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};
use tracing::Level;

use super::schema::{File, Number, SEPARATOR, Seconds, Text};
use crate::common::error::{Hint, problem};
use crate::common::text;
use crate::worker::feeds::tickets::config::Statuses;
use crate::worker::feeds::tickets::{Approval, TicketsConfig};
use crate::worker::hooks::Hooks;
use crate::worker::tracker::TrackerKind;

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
    pub fn load(path: &Path, home: &Path) -> Result<Self> {
        let bytes = std::fs::read(path)
            .with_context(|| format!("cannot read {}", path.display()))
            .hint("give --config the path of an agent-worker.yaml")?;
        Self::parse(&bytes, home).with_context(|| path.display().to_string())
    }

    fn parse(bytes: &[u8], home: &Path) -> Result<Self> {
        let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false };
        let document = serde_saphyr::from_reader_with_options(bytes, options)
            .hint("correct that line; indent with spaces, and put a command in quotes")?;
        let document = Some(tidied(document)).filter(|it| !it.is_null()).unwrap_or(json!({}));
        let mut unknown = Vec::new();
        let mut note_unknown =
            |path: serde_ignored::Path| unknown.push(path.to_string().replace(".?", ""));
        let file = serde_path_to_error::deserialize(serde_ignored::Deserializer::new(
            document,
            &mut note_unknown,
        ));
        let File { version, linear, repo, hooks, executor, claude, log } =
            file.map_err(|error| explain(&error))?;
        if version.is_some_and(|Number(version)| version > 1.0) {
            return Err(problem("its version is above 1, which this agw reads", "upgrade agw"));
        }

        let required = |value: Option<Text>, path: &str| {
            value.map(|it| it.0).ok_or_else(|| missing(path, &unknown))
        };
        let absolute = |typed: String| match Path::new(&typed).strip_prefix("~") {
            Ok(below) => Ok(home.join(below)),
            Err(_) => std::path::absolute(typed),
        };
        let (executor, statuses) = (executor.or(claude).unwrap_or_default(), linear.statuses);
        let seconds = |value: Option<Seconds>| value.map(|it| it.0);
        let tickets = TicketsConfig {
            tracker: TrackerKind::Linear,
            project: required(linear.project_id, "linear.project_id")?,
            repo: absolute(required(repo.path, "repo.path")?)?.display().to_string(),
            target: repo.target.map(|it| it.0),
            key: TrackerKind::Linear.usual_key(),
            approval: Approval::Auto,
            statuses: Statuses {
                ready: required(statuses.ready, "linear.statuses.ready")?,
                in_progress: required(statuses.in_progress, "linear.statuses.in_progress")?,
                done: required(statuses.done, "linear.statuses.done")?,
                failed: Some(required(statuses.failed, "linear.statuses.failed")?),
            },
            harness: Some(executor.r#type.map(|it| it.0).unwrap_or_default()),
            model: executor.model.map(|it| it.0),
            timeout: seconds(executor.timeout_seconds).or(Some(Duration::from_mins(5))),
            retries: executor.retries.map_or(0, |it| it.0),
            parallel: executor.parallel.map_or(1, |it| it.0),
            interval: seconds(linear.poll_interval_seconds).unwrap_or(Duration::from_mins(1)),
            lease: seconds(repo.lease_seconds),
            hooks: Hooks {
                pre: Some(hooks.pre.map(|it| it.0).unwrap_or_default()),
                post: Some(hooks.post.map(|it| it.0).unwrap_or_default()),
                timeout: seconds(hooks.timeout_seconds),
            },
            hooks_publish: true,
        };
        Ok(Self {
            tickets: tickets.checked().map_err(|fault| problem(fault, "correct that setting"))?,
            log_file: log.file.map(|it| absolute(it.0)).transpose()?,
            log_level: log.level.map_or(Level::INFO, |it| it.0),
            warnings: unknown.iter().map(|path| ignoring(path)).collect(),
        })
    }
}

/// Every key of every section, so that other spellings can be mapped to these.
const KEYS: &str = "version linear repo hooks executor claude log project_id poll_interval_seconds \
    statuses ready in_progress done failed path target lease_seconds pre post timeout_seconds type \
    model retries parallel file level";

/// Spells `projectId` or `Project-ID` as `project_id`, drops empty values, and turns numbers and
/// booleans into the text that was typed.
fn tidied(value: Value) -> Value {
    let bare = |key: &str| key.to_lowercase().replace(['_', '-', ' ', '\u{a0}'], "");
    let known = |key: &str| KEYS.split_whitespace().find(|known| bare(known) == bare(key));
    match value {
        Value::Object(map) => {
            let mut tidy = Map::new();
            for (key, value) in &map {
                // A second spelling of a key stays as it is, and so counts as unknown.
                let name =
                    known(key).filter(|name| !tidy.contains_key(*name) && !map.contains_key(*name));
                tidy.insert(name.unwrap_or(key).to_owned(), tidied(value.clone()));
            }
            tidy.retain(|key, value| !value.is_null() || known(key).is_none());
            tidy.into()
        }
        Value::Array(items) => items.into_iter().map(tidied).filter(|it| !it.is_null()).collect(),
        Value::String(text) if text.trim().is_empty() => Value::Null,
        Value::Bool(_) | Value::Number(_) => value.to_string().into(),
        other => other,
    }
}

fn explain(error: &serde_path_to_error::Error<serde_json::Error>) -> anyhow::Error {
    let path = Some(error.path().to_string()).filter(|path| path != ".");
    let name = path.as_deref().unwrap_or("the file");
    match error.inner().to_string().split_once(SEPARATOR) {
        Some((value, wanted)) => {
            problem(format!("{name} cannot be {value}"), format!("give it {wanted}"))
        }
        None => problem(
            format!("{name} must hold keys and their values"),
            "write one `key: value` a line, indented below its section",
        ),
    }
}

fn missing(path: &str, unknown: &[String]) -> anyhow::Error {
    let (section, key) = path.rsplit_once('.').unwrap_or_default();
    let beside = unknown.iter().filter_map(|it| it.strip_prefix(section)?.strip_prefix('.'));
    let hint = match text::nearest(key, beside) {
        Some(near) => format!("is `{near}` a misspelling of it?"),
        None => format!("add `{key}:` below `{section}:`"),
    };
    problem(format!("{path} is missing"), hint)
}

fn ignoring(path: &str) -> String {
    let key = path.rsplit('.').next().unwrap_or(path);
    let near = text::nearest(key, KEYS.split_whitespace()).filter(|near| *near != key);
    let near = near.map(|near| format!("; did you mean {near}?")).unwrap_or_default();
    format!("ignoring the unknown key {path}{near}")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::common::error::describe;
    use crate::worker::harness::HarnessKind;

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
        assert_eq!((log_level, warnings.len()), (Level::WARN, 0));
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
