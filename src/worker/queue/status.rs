//! The queue as the owner sees it. It asks no forge and starts no process.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;
use jiff::{Timestamp, ZonedDateTime};
use serde::Serialize;

use super::clock::{self, is_within};
use super::feed::lock_file;
use super::plan::{Decision, Hold, plan};
use super::{Item, Need, Settings, State, TroubleKind, tasks};
use crate::common::lock::Lock;
use crate::common::text;
use crate::worker::forge::Locator;

const FORMAT_VERSION: u32 = 1;

/// Every text in it is one printable line.
#[derive(Clone, Debug, Serialize)]
pub struct Status {
    pub version: u32,
    /// When the source with the oldest data was last read. None before the first poll.
    pub polled_at: Option<Timestamp>,
    pub age_seconds: Option<u64>,
    pub is_paused: bool,
    pub problems: Vec<Problem>,
    /// The most pressing first.
    pub rows: Vec<Row>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Problem {
    /// A feed's name, `agent` or `state`.
    pub source: String,
    pub cause: String,
    pub remedy: Option<String>,
    /// False for what passes by itself, such as being offline.
    pub needs_owner: bool,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Row {
    /// Stays the same for as long as the row is there.
    pub id: String,
    pub task: String,
    /// Such as `acme/api!12`. Empty, like the title and url, for a task that no source lists.
    pub label: String,
    pub title: String,
    pub url: String,
    pub locator: Option<Locator>,
    pub need: Need,
    /// What the owner has to do.
    pub action: String,
    pub next: Option<String>,
    /// How many drafts wait for a yes.
    pub drafts: usize,
    /// How many more cannot be sent as they stand.
    pub blocked_drafts: usize,
    /// What the owner should hear of the last run.
    pub notices: Vec<String>,
    pub run: RunState,
    /// Why an agent runs or does not.
    pub reason: String,
    /// The task's folder exists.
    pub has_task: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum RunState {
    /// Nothing calls for a run.
    #[default]
    Idle,
    Due,
    Held,
    Running,
    Failed,
    Snoozed,
    Muted,
}

impl Status {
    pub fn load(settings: &Settings) -> Result<Self> {
        Self::of(settings, State::load(&settings.dirs)?, &ZonedDateTime::now())
    }

    pub fn of(settings: &Settings, mut state: State, now: &ZonedDateTime) -> Result<Self> {
        let served = served_feeds(settings, &state);
        state.feeds.retain(|name, _| served.contains(name));
        state.items.retain(|_, item| served.contains(&item.feed));
        let snapshot = tasks::snapshot(settings)?;
        let planned = plan(&settings.config, &snapshot, &state, now);
        let mut rows: Vec<Row> =
            planned.iter().map(|(item, it)| Row::new(settings, item, it)).collect();
        tasks::add_tasks(settings, &snapshot, &mut rows);
        rows.retain(|row| row.need != Need::Closed || row.has_task);
        rows.sort_by_key(Row::is_put_off);
        let polled_at = state.feeds.values().filter_map(|feed| feed.read_at).min();
        Ok(Self {
            version: FORMAT_VERSION,
            polled_at,
            age_seconds: polled_at.map(|at| clock::age(at, now.timestamp()).as_secs()),
            is_paused: snapshot.is_paused,
            problems: problems(settings, &state, now),
            rows,
        })
    }

    /// Such as "polled 3 min ago".
    pub fn age(&self) -> String {
        let ago = |seconds| format!("polled {} ago", clock::roughly(Duration::from_secs(seconds)));
        self.age_seconds.map_or_else(|| "not polled yet".into(), ago)
    }
}

impl Row {
    pub fn is_put_off(&self) -> bool {
        matches!(self.run, RunState::Snoozed | RunState::Muted)
    }

    /// The reason, and how many drafts are blocked.
    pub fn reason_and_blocked(&self) -> String {
        match self.blocked_drafts {
            0 => self.reason.clone(),
            count => format!("{}; {} cannot be sent", self.reason, text::count(count, "draft")),
        }
    }

    /// Nothing in it calls for the owner now.
    pub fn is_quiet(&self) -> bool {
        self.is_put_off() || (self.drafts == 0 && matches!(self.need, Need::Wait | Need::Closed))
    }

    fn new(settings: &Settings, item: &Item, decision: &Decision) -> Self {
        let (facts, task) = (&item.facts, &item.facts.task);
        let by_hand = || Some(format!("`agw-run {task}` starts a run now"));
        let (run, hint) = match decision {
            Decision::Start(_) | Decision::Hold(Hold::Parallel) => (RunState::Due, None),
            Decision::Hold(hold) => match hold {
                Hold::Running => (RunState::Running, None),
                Hold::Snoozed => (RunState::Snoozed, None),
                Hold::Muted => (RunState::Muted, None),
                Hold::NothingToDo => (RunState::Idle, None),
                Hold::Unchanged(_) => (RunState::Idle, after_a_run(item)),
                Hold::GaveUp { .. } => (RunState::Failed, by_hand()),
                Hold::BackingOff { .. } => (RunState::Failed, None),
                Hold::Idle(_) => (RunState::Held, by_hand()),
                Hold::PipelineFixes(_) => {
                    (RunState::Held, Some("look at the failed jobs yourself".into()))
                }
                Hold::NoClone => {
                    let project = facts.locator().map_or("it", |locator| &locator.project);
                    let workspace = settings.workspace.display();
                    (RunState::Held, Some(format!("clone {project} into {workspace}")))
                }
                _ => (RunState::Held, None),
            },
        };
        let closed = facts.closed_at.map(|_| format!("`agw-run clean {task}` archives it now"));
        Self {
            id: facts.key.clone(),
            task: task.clone(),
            label: line(&facts.label),
            title: line(&facts.title),
            url: line(&facts.url),
            locator: facts.locator().cloned(),
            need: facts.need,
            action: line(&facts.action),
            next: hint.or_else(|| facts.hint.clone()).or(closed).as_deref().map(line),
            run,
            reason: line(&decision.to_string()),
            ..Self::default()
        }
    }
}

/// Those in the config file, and those that a worker with a file of its own is polling.
fn served_feeds(settings: &Settings, state: &State) -> BTreeSet<String> {
    let is_polled =
        |name: &&String| Lock::is_held(&lock_file(&settings.dirs, name)).unwrap_or(false);
    settings.feeds.iter().chain(state.feeds.keys().filter(is_polled)).cloned().collect()
}

/// What a run has left for the owner, if it left no draft.
fn after_a_run(item: &Item) -> Option<String> {
    let commit = item.history.last_run.as_ref()?.commit.as_deref();
    Some(match commit.and_then(|commit| commit.get(..7)) {
        Some(commit) => {
            format!("the agent's commit {commit} is not pushed; `agw-run open {}`", item.facts.task)
        }
        None => "read the briefing in `agw-run inbox`".into(),
    })
}

pub(super) fn line(text: &str) -> String {
    text::one_line(text, 400)
}

fn problems(settings: &Settings, state: &State, now: &ZonedDateTime) -> Vec<Problem> {
    let of_feeds = state.feeds.iter().filter_map(|(name, feed)| {
        let trouble = feed.trouble.as_ref()?;
        Some(Problem {
            source: line(name),
            cause: line(&trouble.cause),
            remedy: trouble.remedy.as_deref().map(line),
            needs_owner: trouble.kind == TroubleKind::Lasting,
        })
    });
    let agent = state.agent_trouble.iter().filter(|it| it.lasts(now.timestamp())).map(|trouble| {
        let until = now.time_zone().to_datetime(trouble.until).strftime("%a %H:%M").to_string();
        Problem {
            source: "agent".into(),
            cause: line(&format!("{}; no run starts before {until}", trouble.cause)),
            remedy: Some(line(&trouble.remedy)),
            needs_owner: true,
        }
    });
    let is_recent = |at: &Timestamp| is_within(*at, Duration::from_hours(24), now.timestamp());
    let rebuilt = state.rebuilt_at.filter(is_recent).map(|_| Problem {
        source: "state".into(),
        cause: format!(
            "{} was damaged; a poll keeps a copy and rebuilds it",
            State::path(&settings.dirs).display()
        ),
        remedy: Some("snooze or mute again what you had".into()),
        needs_owner: false,
    });
    of_feeds.chain(agent).chain(rebuilt).collect()
}
