//! One ticket source, as the scheduler sees it.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use jiff::Timestamp;
use tracing::debug;

use super::attempts::{Attempts, TaskFault, task_name};
use super::claim::{Claims, LeaseRemote, Record, Unclaimed};
use super::{TicketsConfig, log, not_started};
use crate::common::error::{self, Hint, problem};
use crate::common::typed::from_home;
use crate::common::{mask, text};
use crate::worker::drafts::{Draft, End, Kind, Store};
use crate::worker::feeds::Settings;
use crate::worker::git::{Repo, clones};
use crate::worker::harness::Ending;
use crate::worker::http::{ApiError, LONGEST_WAIT, TokenSource, WriteError};
use crate::worker::queue::{
    self, Facts, Feed, FeedOptions, Item, Need, Reading, RunResult, State, Trouble, TroubleKind,
};
use crate::worker::run::{Cause, RunKind};
use crate::worker::task::{Task, TaskLock, TaskName, TicketLink, state_folder};
use crate::worker::tracker::{Connection, Provider, Summary};
use crate::worker::workflow::clean::{self, Sweep};

/// Between two looks for tasks whose tickets are closed.
const TIDY_INTERVAL: Duration = Duration::from_hours(1);

pub struct TicketFeed {
    config: TicketsConfig,
    settings: Arc<Settings>,
    resolved: OnceLock<Resolved>,
    tidied: Mutex<Option<Instant>>,
    checked: Mutex<Option<Instant>>,
}

/// What the config's names stand for, once they are known to be right.
struct Resolved {
    project: String,
    /// As Linear spells it.
    ready: String,
    repo: Repo,
    remote: Option<LeaseRemote>,
}

impl TicketFeed {
    pub fn new(settings: Arc<Settings>, config: TicketsConfig) -> Self {
        Self {
            config,
            settings,
            resolved: OnceLock::new(),
            tidied: Mutex::default(),
            checked: Mutex::default(),
        }
    }

    /// For `agw-run doctor`: what the source would do, or what keeps it from that.
    pub fn examine(&self) -> Result<String> {
        let (tracker, resolved) =
            self.connect().map_err(|error| self.as_problem(self.trouble(&error)))?;
        let harness = self.config.harness.unwrap_or(self.settings.workflow.run.config.harness);
        let settings = &self.settings.workflow.run.harness;
        let agent =
            harness.check(settings).and_then(|version| harness.login(settings).map(|_| version))?;
        let ready = tracker.ready(&resolved.project, &resolved.ready)?.len();
        Ok(format!("{ready} ready in {}, for {} with {agent}", self.name(), resolved.repo.name()))
    }

    /// Fails if the source cannot be read, unless that will pass by itself.
    pub fn check(&self) -> Result<()> {
        let trouble = self.connect().err().map(|error| self.trouble(&error));
        trouble
            .filter(|it| it.kind == TroubleKind::Lasting)
            .map_or(Ok(()), |it| Err(self.as_problem(it)))
    }

    fn connect(&self) -> Result<(Connection, &Resolved)> {
        let tracker = (self.config.tracker.connect)(&self.config.key)?;
        if let Some(resolved) = self.resolved.get() {
            return Ok((tracker, resolved));
        }
        let repo = self.repo()?;
        let remote = self.config.lease.map(|_| {
            let cause = || format!("{} has no remote to hold a lease", repo.root.display());
            let name =
                repo.choose_remote(None)?.with_context(cause).hint("add one, or set no lease")?;
            let seen = self.settings.dirs.cache.join("claims").join(queue::digest(&self.name()));
            LeaseRemote::new(&repo.root, &name, seen)
        });
        let remote = remote.transpose()?;
        let project = match tracker.project(&self.config.project) {
            Err(ApiError::NotFound) => {
                let Provider { title, how_to_find_project, .. } = *self.config.tracker;
                let cause = format!("{title} has no project {} for this key", self.config.project);
                return Err(problem(cause, how_to_find_project));
            }
            project => project?,
        };
        for name in self.config.statuses.names() {
            let found =
                project.teams.iter().map(|team| team.status(self.config.tracker, name).map(drop));
            found.reduce(Result::or).transpose()?;
        }
        let ready = &self.config.statuses.ready;
        let status =
            project.teams.iter().find_map(|team| team.status(self.config.tracker, ready).ok());
        let ready = status.map_or(ready, |status| &status.name).clone();
        Ok((
            tracker,
            self.resolved.get_or_init(|| Resolved { project: project.id, ready, repo, remote }),
        ))
    }

    fn repo(&self) -> Result<Repo> {
        let (typed, workspace) = (&self.config.repo, &self.settings.workflow.workspace.root);
        let is_it = |clone: &PathBuf| clone.ends_with(typed) || clones::name(clone) == *typed;
        let named = || clones::find(workspace).into_iter().find(is_it);
        let path = named().unwrap_or_else(|| from_home(Path::new(typed), &self.settings.dirs.home));
        Repo::open(&path).map_err(|cause| {
            let hint =
                format!("give the path of a git clone, or its name in {}", workspace.display());
            problem(format!("the repository {typed} cannot be used: {cause:#}"), hint)
        })
    }

    fn claims<'a>(&'a self, tracker: &'a Connection, resolved: &'a Resolved) -> Claims<'a> {
        Claims {
            dirs: &self.settings.dirs,
            config: &self.config,
            tracker,
            remote: resolved.remote.as_ref(),
        }
    }

    /// The ready tickets and the claimed ones, and what went wrong with single ones.
    fn list(&self, state: &State) -> Result<(Vec<Facts>, Option<anyhow::Error>)> {
        let (tracker, resolved) = self.connect()?;
        let (claims, source) = (self.claims(&tracker, resolved), self.config.source());
        let ready = tracker.ready(&resolved.project, &resolved.ready)?;
        let leases =
            resolved.remote.as_ref().map(LeaseRemote::claims).transpose()?.unwrap_or_default();
        debug!(subject = %self.name(), "{} ready", ready.len());

        let (mut items, mut fault) = (Vec::<Facts>::new(), None);
        for identifier in Record::identifiers(&self.settings.dirs) {
            let record =
                Record::load(&self.settings.dirs, &identifier).map_err(|error| fault = Some(error));
            let Some(record) = record.ok().flatten().filter(|it| it.source == source) else {
                continue;
            };
            let mut facts = self.claimed(resolved, &record.ticket, &identifier, &record.holder)?;
            facts.title = record.title;
            facts.work.take_if(|_| claims.is_held_here(&identifier).unwrap_or(true));
            items.push(facts);
        }
        for (identifier, seen) in &leases {
            let terms = claims.lapsed(identifier, seen).map_err(|error| fault = Some(error));
            let Some(terms) = terms.ok().flatten().filter(|it| it.source == source) else {
                continue;
            };
            items.retain(|facts| facts.label != *identifier);
            items.push(self.claimed(resolved, &terms.ticket, identifier, &seen.commit)?);
        }
        let claimed = items.len();
        for ticket in ready {
            if items[..claimed].iter().all(|facts| facts.label != ticket.identifier) {
                let seen = leases.get(&ticket.identifier);
                let is_taken =
                    seen.is_some_and(|seen| Some(seen.unchanged_for) < self.config.lease);
                let mut facts = self.ready(resolved, state, ticket, is_taken)?;
                // If the fault was this ticket's, the others will show that.
                if not_started::is_marked(&state_folder(
                    &self.settings.dirs,
                    &task_name(&resolved.repo, &facts.label)?,
                )) {
                    facts.order += 8 << 48;
                }
                items.push(facts);
            }
        }
        Ok((items, fault))
    }

    /// A ticket whose claim may need taking up. Those come before any new one.
    fn claimed(
        &self,
        resolved: &Resolved,
        id: &str,
        identifier: &str,
        holder: &str,
    ) -> Result<Facts> {
        Ok(Facts {
            key: format!("{}/{id}", self.name()),
            task: task_name(&resolved.repo, identifier)?.to_string(),
            label: identifier.to_owned(),
            need: Need::Ticket,
            action: "Ticket in progress".into(),
            work: Some(RunKind::Ticket),
            fingerprint: [Cause::Ticket(format!("claimed by {holder}"))].into(),
            ..Facts::default()
        })
    }

    fn ready(
        &self,
        resolved: &Resolved,
        state: &State,
        ticket: Summary,
        is_taken: bool,
    ) -> Result<Facts> {
        let facts = self.claimed(resolved, &ticket.id, &ticket.identifier, "")?;
        // A ticket that is ready after a run has ended was put back for another.
        let last_run = state.items.get(&facts.key).and_then(|item| item.history.last_run.as_ref());
        let last_run = last_run.map(|run| run.ended_at).unwrap_or_default();
        let hold = match ticket.blockers.join(", ") {
            _ if is_taken => Some("another worker has claimed it".into()),
            blockers if blockers.is_empty() => None,
            blockers => Some(format!("blocked by {blockers}")),
        };
        Ok(Facts {
            title: ticket.title,
            url: ticket.url,
            action: "Ticket ready".into(),
            order: (i64::from(ticket.priority) << 48) + ticket.created_at.as_millisecond(),
            fingerprint: [Cause::Ticket(format!("{} {last_run}", ticket.updated_at))].into(),
            hold,
            ..facts
        })
    }

    fn trouble(&self, error: &anyhow::Error) -> Trouble {
        let of_write =
            error::find(error).map(|(WriteError::NotDone(it) | WriteError::Unsure(it))| it);
        let (from_api, title) =
            (of_write.or_else(|| error::find(error)), self.config.tracker.title);
        let key_remedy = || match &self.config.key {
            TokenSource::Variable(name) => format!("put a personal API key of {title}'s in {name}"),
            _ => format!("make token_command print a personal API key of {title}'s"),
        };
        let (kind, remedy, retry_at) = match from_api {
            Some(ApiError::RateLimited { until }) => (TroubleKind::Passing, None, Some(*until)),
            Some(
                ApiError::Offline(_)
                | ApiError::NoAnswer { .. }
                | ApiError::Status { code: 500.., .. },
            ) => (TroubleKind::Passing, None, None),
            Some(ApiError::NoToken(_) | ApiError::Unauthorized) => {
                (TroubleKind::Lasting, Some(key_remedy()), None)
            }
            _ => (TroubleKind::Lasting, error::hint_of(error).map(str::to_owned), None),
        };
        let cause = text::one_line(&mask::mask(&format!("{error:#}")), 400);
        Trouble { kind, cause, remedy, retry_at }
    }

    fn as_problem(&self, trouble: Trouble) -> anyhow::Error {
        problem(trouble.cause, trouble.remedy.unwrap_or(self.config.tracker.how_to_connect.into()))
    }

    /// The next ticket is chosen from a fresh list: priorities change, and others take tickets.
    fn read_again(&self) -> Result<()> {
        let reading = self.read(&State::load(&self.settings.dirs)?, Timestamp::now());
        State::update(&self.settings.dirs, |state| {
            state.take_in(&self.name(), reading, Timestamp::now());
            Ok(())
        })
    }

    fn claim_and_work(&self, item: &Item, stop: &Arc<AtomicBool>) -> Result<Ending> {
        let (tracker, resolved) = self.connect()?;
        let Facts { key, label, .. } = &item.facts;
        let id =
            key.strip_prefix(&format!("{}/", self.name())).context("not this source's ticket")?;
        let claim = match self.claims(&tracker, resolved).take(id, label)? {
            Ok(claim) => claim,
            // Trying the next ticket costs no call to Linear, unlike a new list.
            Err(Unclaimed::Held) => return Ok(Ending::Needless),
            Err(Unclaimed::NotReady) => return self.read_again().map(|()| Ending::Needless),
        };
        let (config, repo) = (&self.config, &resolved.repo);
        let file = state_folder(&self.settings.dirs, &task_name(repo, label)?).join("ticket.log");
        let _in_span = log::ticket_span(label, &file).map_err(TaskFault)?.entered();
        match Attempts::set_up(&self.settings, config, repo, &claim, stop) {
            // A fault of this machine's must not move every ticket to failed.
            Err(error) if !claim.is_resumed => claim.release().and(Err(error)),
            attempts => attempts?.run(claim),
        }
    }
}

/// True at most once in `interval`.
fn is_due(last: &Mutex<Option<Instant>>, interval: Duration) -> bool {
    let mut last = last.lock().unwrap_or_else(PoisonError::into_inner);
    let is_due = last.is_none_or(|at| at.elapsed() >= interval);
    *last = is_due.then(Instant::now).or(*last);
    is_due
}

impl Feed for TicketFeed {
    fn name(&self) -> String {
        self.config.feed_name()
    }

    fn read(&self, state: &State, now: Timestamp) -> Reading {
        let known = state.feeds.get(&self.name()).and_then(|feed| feed.trouble.clone());
        let is_limited = |until: Timestamp| now < until && until <= now + LONGEST_WAIT;
        if known.as_ref().and_then(|trouble| trouble.retry_at).is_some_and(is_limited) {
            return Reading { trouble: known, ..Reading::default() };
        }
        match self.list(state) {
            Ok((items, fault)) => {
                let mut gone = state.items_of(&self.name());
                items.iter().for_each(|facts| _ = gone.remove(&*facts.key));
                let partial =
                    |error| Trouble { kind: TroubleKind::Partial, ..self.trouble(&error) };
                Reading {
                    gone: gone.into_keys().map(str::to_owned).collect(),
                    items,
                    trouble: fault.map(partial),
                    was_reached: true,
                }
            }
            Err(error) => Reading { trouble: Some(self.trouble(&error)), ..Reading::default() },
        }
    }

    fn work(&self, item: &Item, stop: &Arc<AtomicBool>) -> Result<RunResult> {
        let (error, is_task_fault) = match self.claim_and_work(item, stop) {
            Ok(ending @ (Ending::Done | Ending::GaveUp { .. })) => {
                return self.read_again().map(|()| ending.into());
            }
            Ok(ending) => return Ok(ending.into()),
            Err(error) => {
                error.downcast().map_or_else(|error| (error, false), |TaskFault(it)| (it, true))
            }
        };
        if stop.load(Ordering::Relaxed) {
            return Err(error);
        }
        // The next ticket would most likely fare alike, so none starts before the next poll.
        let mut trouble = self.trouble(&error);
        let is_claimed = Record::identifiers(&self.settings.dirs).contains(&item.facts.label);
        let cause = text::one_line(&error::describe(&error).replace("\nhint: ", ". Next: "), 600);
        let ending = match is_claimed || trouble.kind == TroubleKind::Passing {
            true => Ending::Postponed { cause },
            false => Ending::NotStarted { cause },
        };
        // A claimed one comes first at every poll, and would hold up the others for good.
        if (is_claimed || is_task_fault) && trouble.retry_at.is_none() {
            trouble.kind = TroubleKind::Partial;
        }
        State::note_trouble(&self.settings.dirs, &self.name(), trouble).map(|()| ending.into())
    }

    fn check_drafts(&self, _: &State) {
        let check = |name: &TaskName| {
            let task = Task::open(&self.settings.dirs, name)?;
            let link = TicketLink::load(&task)?.filter(|link| link.source == self.config.source());
            let is_idle =
                task.locator.is_none() && TaskLock::holder(&self.settings.dirs, name)?.is_none();
            let Some(link) = link.filter(|_| is_idle) else { return Ok(()) };
            let store = Store::sync(&task)?;
            // Having sent the final status, the owner may yet want to send the rest.
            let is_sent_status = |draft: &&Draft| {
                draft.kind() == Some(Kind::TicketStatus)
                    && draft.current.at > link.claimed_at
                    && matches!(draft.end, Some(End::Sent { .. }))
            };
            if store.pending().is_empty() || store.all().any(|draft| is_sent_status(&draft)) {
                return Ok(());
            }
            drop(store);
            let is_closed = link.closed_at(&self.settings.workflow.publish.keys)?.is_some();
            Store::sync(&task)?.update_checks(|checks| checks.is_ticket_closed = is_closed)
        };
        if is_due(&self.checked, self.settings.queue.config.interval) {
            // What fails here is tried again next time.
            Task::names(&self.settings.dirs).iter().for_each(|name| drop(check(name)));
        }
    }

    fn tidy(&self, _: &State) -> Vec<Result<String>> {
        if !is_due(&self.tidied, TIDY_INTERVAL) {
            return Vec::new();
        }
        let grace = self.settings.queue.config.clean_after;
        let is_old = |at: Timestamp| !queue::clock::is_within(at, grace, Timestamp::now());
        let is_over = |task: &Task| -> Result<bool> {
            let link = TicketLink::load(task)?.filter(|link| link.source == self.config.source());
            let Some(link) = link.filter(|link| is_old(link.claimed_at)) else { return Ok(false) };
            Ok(link.closed_at(&self.settings.workflow.publish.keys)?.is_some_and(is_old))
        };
        // A task that has a request goes on the forge's word.
        let is_free = |task: &Task| {
            let is_unused = matches!(TaskLock::holder(&self.settings.dirs, &task.name), Ok(None));
            is_unused && task.made_by_agw && task.locator.is_none()
        };
        let remove =
            |task: Task| match clean::remove_unasked(&self.settings.workflow, &task, "closed") {
                Ok(Sweep::Removed { archive, .. }) => {
                    Some(Ok(format!("Removed {}, whose ticket is closed.\n{archive}", task.name)))
                }
                Ok(Sweep::Kept { is_news: false, .. }) => None,
                swept => Some(
                    swept.map(|it| it.describe(&task.name)).context(format!("{} stays", task.name)),
                ),
            };
        let tasks = Task::names(&self.settings.dirs)
            .into_iter()
            .filter_map(|name| Task::open(&self.settings.dirs, &name).ok());
        tasks
            .filter(|task| is_free(task) && is_over(task).unwrap_or(false))
            .filter_map(remove)
            .collect()
    }

    fn options(&self) -> FeedOptions {
        FeedOptions {
            interval: Some(self.config.interval),
            parallel: Some(self.config.parallel),
            finishes_runs: true,
            is_shared: true,
        }
    }
}
