//! agent-worker's `agent-worker.yaml`, read as a ticket source with `approval = "auto"`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use clap::ValueEnum;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tracing::Level;

use crate::common::error::{Hint, problem};
use crate::common::text;
use crate::worker::feeds::tickets::config::{MOST_PARALLEL, MOST_RETRIES, Statuses};
use crate::worker::feeds::tickets::{Approval, TicketsConfig};
use crate::worker::harness::HarnessKind;
use crate::worker::hooks::Hooks;
use crate::worker::tracker::TrackerKind;

#[derive(Debug)]
pub struct WorkerFile {
    pub tickets: TicketsConfig,
    pub log_file: Option<PathBuf>,
    pub log_level: Level,
    /// About unknown keys, which agent-worker ignores silently.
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
        let mut document = Some(tidied(document)).filter(|it| !it.is_null()).unwrap_or(json!({}));
        // First, since a newer release may take values that this one refuses.
        if number(&document["version"]).is_ok_and(|version| version > 1.0) {
            return Err(problem(
                "its version is above 1, the newest that this agw reads",
                "upgrade agw",
            ));
        }
        // `claude` is an older name of `executor`. Beside that, it is an unknown key.
        if let Some(top) = document.as_object_mut()
            && top.get("executor").is_none_or(|it| *it == json!({}))
        {
            let older = top.shift_remove("claude");
            top.extend(older.map(|section| ("executor".into(), section)));
        }
        let mut unknown = Vec::new();
        let mut ignore = |key: serde_ignored::Path| unknown.push(key.to_string().replace(".?", ""));
        let document = serde_ignored::Deserializer::new(document, &mut ignore);
        let File { linear, repo, hooks, executor, log, .. } =
            serde_path_to_error::deserialize(document).map_err(explain)?;

        if let Some(path) = unknown.iter().find(|path| may_narrow_tickets(path)) {
            // A required key that is misspelt is better reported as missing.
            let has_all =
                [&linear.project_id, &linear.statuses.ready].iter().all(|it| it.0.is_some());
            let hint = "remove it if agw may take every ticket in the ready status, or give those \
                        that it may take a status or a project of their own";
            let cause =
                format!("agw does not know the key {path}, which may be meant to filter tickets");
            anyhow::ensure!(!has_all, problem(cause + &suggestion(path), hint));
        }
        let required = |value: Text, path: &str| value.0.ok_or_else(|| missing(path, &unknown));
        let absolute = |typed: String| match Path::new(&typed).strip_prefix("~") {
            Ok(below) => Ok(home.join(below)),
            Err(_) => std::path::absolute(typed),
        };
        let statuses = linear.statuses;
        let tickets = TicketsConfig {
            tracker: TrackerKind::Linear,
            project: required(linear.project_id, "linear.project_id")?,
            repo: absolute(required(repo.path, "repo.path")?)?.display().to_string(),
            label: None,
            target: repo.target.0,
            key: TrackerKind::Linear.usual_key(),
            approval: Approval::Auto,
            statuses: Statuses {
                ready: required(statuses.ready, "linear.statuses.ready")?,
                in_progress: required(statuses.in_progress, "linear.statuses.in_progress")?,
                done: Some(required(statuses.done, "linear.statuses.done")?),
                failed: Some(required(statuses.failed, "linear.statuses.failed")?),
            },
            harness: Some(executor.r#type.0.unwrap_or_default()),
            model: executor.model.0,
            timeout: executor.timeout_seconds.0.or(Some(Duration::from_mins(5))),
            retries: executor.retries.0.unwrap_or(0),
            parallel: executor.parallel.0.unwrap_or(1).into(),
            interval: linear.poll_interval_seconds.0.unwrap_or(Duration::from_mins(1)),
            lease: repo.lease_seconds.0,
            hooks: Hooks {
                pre: Some(hooks.pre.0.unwrap_or_default()),
                post: Some(hooks.post.0.unwrap_or_default()),
                timeout: hooks.timeout_seconds.0,
            },
            hooks_publish: true,
        };
        Ok(Self {
            tickets: tickets.checked().map_err(|fault| problem(fault, "correct that setting"))?,
            log_file: log.file.0.map(absolute).transpose()?,
            log_level: log.level.0.unwrap_or(Level::INFO),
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

fn explain(error: serde_path_to_error::Error<serde_json::Error>) -> anyhow::Error {
    let path = error.path().to_string();
    // serde reads a list as a section too, and the path then ends in an index.
    let (name, index) = path.split_once('[').unwrap_or((&path, ""));
    if let (Some((value, wanted)), "") = (error.inner().to_string().split_once(SEPARATOR), index) {
        return problem(format!("{name} cannot be {value}"), format!("give it {wanted}"));
    }
    let name = if matches!(name, "" | ".") { "the file" } else { name };
    let hint = "write one `key: value` a line, indented below its section";
    problem(format!("{name} must hold keys and their values"), hint)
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

/// Forks of agent-worker add filters. To ignore one would claim and push what it excludes.
///
/// The other sections are about how a ticket is worked on, so there the key's name decides.
fn may_narrow_tickets(path: &str) -> bool {
    const WORDS: [&str; 12] = [
        "filter", "label", "assign", "team", "priorit", "only", "includ", "exclud", "skip",
        "query", "ticket", "issue",
    ];
    let path = path.to_lowercase();
    match path.strip_prefix("linear.") {
        // Another status to move a ticket to selects none.
        Some(key) => !key.starts_with("statuses.") || WORDS.iter().any(|word| key.contains(word)),
        None => !path.starts_with("log.") && WORDS.iter().any(|word| path.contains(word)),
    }
}

fn suggestion(path: &str) -> String {
    let key = path.rsplit('.').next().unwrap_or(path);
    let near = text::nearest(key, KEYS.split_whitespace()).filter(|near| *near != key);
    near.map(|near| format!("; did you mean {near}?")).unwrap_or_default()
}

fn ignoring(path: &str) -> String {
    format!("ignoring the unknown key {path}{}", suggestion(path))
}

/// The file once [`tidied`], so every single value is text.
#[derive(Default, Deserialize)]
#[serde(default)]
struct File {
    #[serde(rename = "version")]
    _version: Number,
    linear: LinearSection,
    repo: RepoSection,
    hooks: HooksSection,
    executor: ExecutorSection,
    log: LogSection,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct LinearSection {
    project_id: Text,
    poll_interval_seconds: Seconds,
    statuses: StatusesSection,
}

#[derive(Default, Deserialize)]
struct StatusesSection {
    ready: Text,
    in_progress: Text,
    done: Text,
    failed: Text,
}

#[derive(Default, Deserialize)]
struct RepoSection {
    path: Text,
    target: Text,
    lease_seconds: Seconds,
}

#[derive(Default, Deserialize)]
struct HooksSection {
    pre: Commands,
    post: Commands,
    timeout_seconds: Seconds,
}

#[derive(Default, PartialEq, Deserialize)]
struct ExecutorSection {
    r#type: Program,
    model: Text,
    timeout_seconds: Seconds,
    retries: Retries,
    parallel: Parallel,
}

#[derive(Default, Deserialize)]
struct LogSection {
    file: Text,
    level: LogLevel,
}

/// serde passes an error on as text. This stands between the wrong value and what is wanted.
const SEPARATOR: char = '\0';

/// Declares a type for one kind of optional value. `$read` fails with what is wanted instead.
macro_rules! value {
    ($name:ident($inner:ty), $read:expr) => {
        #[derive(Default, PartialEq)]
        struct $name(Option<$inner>);

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                let read: fn(&Value) -> Result<$inner, String> = $read;
                let value = Option::<Value>::deserialize(from)?;
                let read = value.map(|it| read(&it).map_err(|wanted| wrong(&it, &wanted)));
                read.transpose().map(Self)
            }
        }
    };
}

fn wrong<E: serde::de::Error>(value: &Value, wanted: &str) -> E {
    E::custom(format!("{}{SEPARATOR}{wanted}", text::one_line(&value.to_string(), 80)))
}

value!(Text(String), |value| Ok(scalar(value)?.into()));
value!(Number(f64), number);
value!(Retries(u8), |value| count(value, 0, MOST_RETRIES));
value!(Parallel(u8), |value| count(value, 1, MOST_PARALLEL as u8));
value!(Seconds(Duration), |value| match Duration::try_from_secs_f64(number(value)?) {
    Ok(time) if !time.is_zero() && time.as_secs() < u32::MAX.into() => Ok(time),
    _ => Err("seconds, more than 0".into()),
});
value!(Program(HarnessKind), |value| {
    let names = HarnessKind::all().map(|it| it.to_string());
    HarnessKind::from_str(scalar(value)?, true).map_err(|_| text::list(names, "or"))
});
value!(LogLevel(Level), |value| match &*scalar(value)?.to_lowercase() {
    "debug" => Ok(Level::DEBUG),
    "info" => Ok(Level::INFO),
    "warn" | "warning" => Ok(Level::WARN),
    "error" => Ok(Level::ERROR),
    _ => Err("debug, info, warn or error".into()),
});
value!(Commands(Vec<String>), |value| {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    let wanted = "a list of commands, each in double quotes if it holds `: `";
    items.iter().map(|item| Ok(item.as_str().ok_or(wanted)?.into())).collect()
});

fn scalar(value: &Value) -> Result<&str, String> {
    Ok(value.as_str().ok_or("one value")?.trim())
}

fn number(value: &Value) -> Result<f64, String> {
    scalar(value)?.parse().map_err(|_| "a plain number".into())
}

fn count(value: &Value, least: u8, most: u8) -> Result<u8, String> {
    let number = number(value)?;
    let found = (least..=most).find(|count| f64::from(*count) == number);
    found.ok_or_else(|| format!("a whole number from {least} to {most}"))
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
            SAMPLE.replace("executor:", "executor: {}\nclaude:").replace("pre: []", "pre:").into(),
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
            ("hooks:", "hooks: [a, b, c]\nunused:", "hooks must hold keys"),
            ("  path:", "\tpath:", "line 11"),
            ("linear:", "linear:\n  filters: {labels: [agent]}", "know the key linear.filters"),
            ("linear:", "linear:\n  cycle: current", "filter tickets"),
            ("linear:", "requiredLabels: [agent]\nlinear:", "filter tickets"),
            ("linear:", "version: 2\nlinear:", "upgrade agw"),
        ] {
            let error = parse(SAMPLE.replace(right, wrong)).unwrap_err();
            assert!(error.contains(message), "{error}");
        }
    }

    #[test]
    fn an_unknown_key_gets_a_warning() {
        let file = parse(SAMPLE.replace("retries", "retrys")).unwrap();
        let warning = "ignoring the unknown key executor.retrys; did you mean retries?";
        assert_eq!(file.warnings, [warning]);
        let file = parse(format!("{SAMPLE}claude: {{retries: 9}}")).unwrap();
        assert_eq!(file.warnings, ["ignoring the unknown key claude"]);
    }
}
