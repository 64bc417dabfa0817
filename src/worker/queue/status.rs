//! The queue as the owner sees it. It asks no forge and starts no process.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;
use jiff::{Timestamp, ZonedDateTime};
use serde::Serialize;

use super::clock::{self, is_within};
use super::feed::lock_file;
use super::plan::{Decision, Hold, Snapshot, plan};
use super::{Item, Need, Settings, State, Trouble, TroubleKind};
use crate::common::lock::Lock;
use crate::common::text;
use crate::worker::drafts::{self, Draft, Drafts, Kind, Tally};
use crate::worker::forge::Locator;
use crate::worker::git::CommitId;
use crate::worker::task::{Holder, Notices, Task, TaskLock, TaskName, TicketLink};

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
    /// How many drafts wait for a confirmation.
    pub drafts: usize,
    /// What those are, such as `1 blocker, 2 minor, request changes`.
    pub findings: String,
    /// How many of them the owner has accepted.
    pub accepted_drafts: usize,
    /// How many more cannot be sent as they stand.
    pub blocked_drafts: usize,
    pub notices: Vec<String>,
    pub run: RunState,
    /// Why an agent runs or does not.
    pub reason: String,
    pub has_task: bool,
    /// When the forge said what `need` and `action` rest on, and how many threads waited then.
    #[serde(skip)]
    polled: Option<(Timestamp, usize)>,
    /// The head that the owner last reviewed in person.
    #[serde(skip)]
    pub reviewed_head: Option<CommitId>,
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
        // A worker with a file of its own polls a feed that the config file lacks.
        let is_polled = |it: &str| Lock::is_held(&lock_file(&settings.dirs, it)).unwrap_or(false);
        let is_configured = |name: &String| settings.feeds.contains(name);
        state.feeds.retain(|name, _| is_configured(name) || is_polled(name));
        state.items.retain(|_, it| is_configured(&it.feed) || state.feeds.contains_key(&it.feed));
        state.items.retain(|_, item| !item.facts.has_other_row);
        let (snapshot, mut rows) = (Snapshot::load(settings)?, Vec::<Row>::new());
        let mut places = HashMap::<String, usize>::new();
        for (item, decision) in plan(&settings.config, &snapshot, &state, now) {
            let row = Row::new(settings, item, &decision);
            // A ticket and a mention in its issue share a task, and so a row.
            match places.get(&row.task).filter(|_| !row.task.is_empty()) {
                Some(&first) => rows[first].action += &format!("; {}", row.action),
                None => {
                    places.insert(row.task.clone(), rows.len());
                    rows.push(row);
                }
            }
        }
        add_tasks(settings, &snapshot, &places, &mut rows);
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

    pub fn age(&self) -> String {
        let ago = |seconds| format!("polled {} ago", clock::roughly(Duration::from_secs(seconds)));
        self.age_seconds.map_or_else(|| "not polled yet".into(), ago)
    }
}

impl Row {
    pub fn is_put_off(&self) -> bool {
        matches!(self.run, RunState::Snoozed | RunState::Muted)
    }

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

    pub fn count_drafts(&mut self, Tally { waiting, blocked, sent, .. }: &Tally) {
        if std::mem::take(&mut self.drafts) > 0 {
            (self.next, self.findings, self.accepted_drafts) = Default::default();
        }
        (self.has_task, self.blocked_drafts) = (true, *blocked);
        if self.need == Need::Closed {
            self.blocked_drafts += waiting.len();
        } else if let [first, others @ ..] = &waiting[..] {
            let more = format!(" (and {} more)", others.len());
            (self.drafts, self.findings) = (waiting.len(), drafts::findings(waiting));
            self.accepted_drafts = waiting.iter().filter(|draft| draft.is_accepted).count();
            self.next = Some(match self.accepted_drafts == self.drafts {
                true => "send your review from `agw-run inbox`".into(),
                false => first.summary() + if others.is_empty() { "" } else { &more },
            });
        } else if let Some(done) = self.done_by(sent) {
            (self.need, self.action, self.next) = (Need::Wait, done.into(), None);
        } else if let (Need::Answer, Some((polled_at, threads))) = (self.need, self.polled) {
            let is_reply =
                |it: &&Draft| it.ended_at > Some(polled_at) && it.kind() == Some(Kind::Reply);
            if let answered @ 1.. = sent.iter().filter(is_reply).count() {
                self.action = format!("Answer {}", text::count(threads - answered, "thread"));
            }
        }
    }

    /// What the owner has done about the row's need since the last poll, if that meets it.
    fn done_by(&self, sent: &[Draft]) -> Option<&'static str> {
        let (polled_at, threads) = self.polled?;
        let sent = || sent.iter().filter(|draft| draft.ended_at > Some(polled_at));
        let count =
            |kinds: &[Kind]| sent().filter_map(Draft::kind).filter(|it| kinds.contains(it)).count();
        let verdict = sent().filter_map(|it| Some((it.ended_at, it.approves()?))).max();
        match (self.need, verdict) {
            _ if count(&[Kind::Merge]) > 0 => Some("You merged it"),
            _ if count(&[Kind::RequestReview]) > 0 => Some("You asked for a review"),
            (Need::Review, Some((_, true))) => Some("You approved"),
            (Need::Review, Some((_, false))) => Some("You requested changes"),
            (Need::Review, None) => {
                (count(&[Kind::Inline, Kind::Note]) > 0).then_some("You commented")
            }
            (Need::Answer | Need::Mention, _) => {
                (count(&[Kind::Reply, Kind::Note]) >= threads.max(1)).then_some("You replied")
            }
            (Need::FixPipeline | Need::ResolveConflict, _) => {
                (count(&[Kind::Push]) > 0).then_some("You pushed a fix")
            }
            _ => None,
        }
    }

    fn new(settings: &Settings, item: &Item, decision: &Decision) -> Self {
        let (facts, task) = (&item.facts, &item.facts.task);
        let run = match decision {
            Decision::Start(_) | Decision::Hold(Hold::Parallel) => RunState::Due,
            Decision::Hold(Hold::Running) => RunState::Running,
            Decision::Hold(Hold::Snoozed) => RunState::Snoozed,
            Decision::Hold(Hold::Muted) => RunState::Muted,
            Decision::Hold(Hold::NothingToDo | Hold::Unchanged(_)) => RunState::Idle,
            Decision::Hold(Hold::GaveUp { .. } | Hold::BackingOff { .. }) => RunState::Failed,
            Decision::Hold(_) => RunState::Held,
        };
        let is_assigned = facts.need == Need::Ticket && facts.topic.is_some();
        let hint = match decision {
            Decision::Hold(Hold::Unchanged(_)) => after_a_run(item),
            Decision::Hold(Hold::GaveUp { .. } | Hold::Idle(_)) => {
                Some(format!("`agw-run {task}` starts a run now"))
            }
            Decision::Hold(Hold::NothingToDo) if is_assigned && item.history.last_run.is_none() => {
                item.topic().map(|topic| match &topic.clone {
                    Some(_) => format!("press R in the inbox, or run `agw-run {task}`, to start"),
                    None => format!(
                        "clone {} into {}",
                        topic.locator.project,
                        settings.workspace.display()
                    ),
                })
            }
            Decision::Hold(Hold::PipelineFixes(_)) => {
                Some("look at the failed jobs yourself".into())
            }
            Decision::Hold(Hold::NoClone) => {
                let project = facts.locator().map_or("it", |locator| &locator.project);
                Some(format!("clone {project} into {}", settings.workspace.display()))
            }
            _ => None,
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
            reason: match decision {
                Decision::Hold(Hold::NothingToDo) if is_assigned => {
                    "a run starts only on your command".into()
                }
                _ => line(&decision.to_string()),
            },
            polled: item.topic().map(|topic| {
                (topic.fetched_at, facts.fingerprint.iter().filter(|it| it.is_note()).count())
            }),
            reviewed_head: item.topic().and_then(|topic| topic.reviewed_head.clone()),
            ..Self::default()
        }
    }
}

/// What a run has left for the owner, if it left no draft.
fn after_a_run(item: &Item) -> Option<String> {
    let (run, task) = (item.history.last_run.as_ref()?, &item.facts.task);
    Some(match run.commit.as_ref().and_then(|commit| commit.get(..7)) {
        Some(commit) => format!("the agent's commit {commit} is not pushed; `agw-run open {task}`"),
        None => "read the briefing in `agw-run inbox`".into(),
    })
}

fn line(text: &str) -> String {
    text::one_line(text, 400)
}

fn problems(settings: &Settings, state: &State, now: &ZonedDateTime) -> Vec<Problem> {
    let mut problems = Vec::new();
    for (name, feed) in &state.feeds {
        let Some(Trouble { kind, cause, remedy, .. }) = &feed.trouble else { continue };
        let (remedy, needs_owner) = (remedy.as_deref().map(line), *kind == TroubleKind::Lasting);
        problems.push(Problem { source: line(name), cause: line(cause), remedy, needs_owner });
    }
    if let Some(trouble) = state.agent_trouble.as_ref().filter(|it| it.lasts(now.timestamp())) {
        let until = now.time_zone().to_datetime(trouble.until).strftime("%a %H:%M").to_string();
        let cause = line(&format!("{}; no run starts before {until}", trouble.cause));
        let remedy = Some(line(&trouble.remedy));
        problems.push(Problem { source: "agent".into(), cause, remedy, needs_owner: true });
    }
    if state.rebuilt_at.is_some_and(|at| is_within(at, Duration::from_hours(24), now.timestamp())) {
        let file = State::path(&settings.dirs);
        let cause = format!("{} was damaged; a poll keeps a copy and rebuilds it", file.display());
        let remedy = Some("snoozes and mutes were lost, so set them again".into());
        problems.push(Problem { source: "state".into(), cause, remedy, needs_owner: false });
    }
    problems
}

impl Snapshot {
    pub(super) fn load(Settings { dirs, run_budget, .. }: &Settings) -> Result<Self> {
        let is_paused = super::is_paused(dirs);
        let mut snapshot = Self { is_paused, run_budget: *run_budget, ..Self::default() };
        for name in Task::names(dirs) {
            match TaskLock::holder(dirs, &name)? {
                Some(Holder::Worker) => snapshot.running.insert(name.to_string()),
                Some(Holder::Owner) => snapshot.open.insert(name.to_string()),
                None => continue,
            };
        }
        Ok(snapshot)
    }
}

#[derive(Default)]
struct Summary {
    drafts: Tally,
    notices: Notices,
    /// Why the task cannot be read.
    fault: Option<String>,
}

/// Adds each task's drafts and notices to its row. A task that no source lists may get a new row.
/// `places` has the index of each task's row.
fn add_tasks(
    settings: &Settings,
    snapshot: &Snapshot,
    places: &HashMap<String, usize>,
    rows: &mut Vec<Row>,
) {
    for name in Task::names(&settings.dirs) {
        let summary = Summary::read(settings, &name).unwrap_or_else(|error| Summary {
            fault: Some(format!("cannot read this task: {error:#}")),
            ..Summary::default()
        });
        match places.get(name.as_str()) {
            Some(&at) => summary.add_to(&mut rows[at]),
            None => rows.extend(summary.own_row(settings, snapshot, &name)),
        }
    }
    rows.sort_by_key(|row| row.need);
}

impl Summary {
    fn read(settings: &Settings, name: &TaskName) -> Result<Self> {
        let task = Task::open(&settings.dirs, name)?;
        let drafts = Drafts::read(&task)?.tally()?;
        Ok(Self { drafts, notices: Notices::load(&task)?, fault: None })
    }

    fn add_to(&self, row: &mut Row) {
        row.count_drafts(&self.drafts);
        row.notices.clone_from(&self.notices.lines);
        row.next = self.fault.as_deref().map(|it| text::one_line(it, 300)).or(row.next.take());
    }

    fn own_row(&self, settings: &Settings, snapshot: &Snapshot, name: &TaskName) -> Option<Row> {
        let is_running = snapshot.running.contains(name.as_str());
        let is_recent = |at| is_within(at, settings.config.clean_after, Timestamp::now());
        let Tally { waiting, blocked, is_ticket_closed, .. } = &self.drafts;
        let (need, action) = if *is_ticket_closed {
            (Need::Closed, "Closed")
        } else if !waiting.is_empty() || self.fault.is_some() {
            (Need::Ticket, "Decide on its drafts")
        } else if is_running {
            (Need::Wait, "Wait for the agent")
        } else if *blocked > 0 {
            (Need::Wait, "Its drafts are blocked")
        } else if self.notices.unseen_since.is_some_and(is_recent) {
            (Need::Wait, "Read the run's notices")
        } else {
            return None;
        };
        let (run, hold) = match is_running {
            true => (RunState::Running, Hold::Running),
            false => (RunState::Idle, Hold::NothingToDo),
        };
        let (task, action, reason) = (name.to_string(), action.into(), hold.to_string());
        let mut row = Row { id: task.clone(), task, need, action, run, reason, ..Row::default() };
        let link = Task::open(&settings.dirs, name).and_then(|task| TicketLink::load(&task));
        if let Ok(Some(ticket)) = link {
            (row.id, row.label) = (ticket.key(), ticket.tracker.reference(&ticket.identifier));
            (row.title, row.url) = (line(&ticket.title), line(&ticket.url));
        }
        self.add_to(&mut row);
        Some(row)
    }
}
