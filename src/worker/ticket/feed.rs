//! One ticket source, as the scheduler sees it.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Context;
use jiff::Timestamp;

use super::TicketsConfig;
use super::claim::{Miss, Record, Registry, Remote};
use super::linear::{Linear, Summary};
use super::link::Link;
use super::log::{Level, Log};
use super::not_started;
use super::pipeline::{Pipeline, task_name};
use crate::common::error::{self, Hint, problem};
use crate::common::typed::from_home;
use crate::common::{mask, text};
use crate::worker::App;
use crate::worker::clean::{self, Sweep};
use crate::worker::drafts::{Draft, End, Kind, Store};
use crate::worker::forge::{ForgeError, LONGEST_WAIT, TokenSource, WriteError};
use crate::worker::git::{Repo, clones};
use crate::worker::queue::{
    self, Cause, Ending, Facts, Feed, Item, Manner, Need, Reading, State, Trouble, TroubleKind,
    Work,
};
use crate::worker::task::{Task, TaskLock, TaskName};

/// Between two looks for tasks whose tickets are closed.
const TIDY_INTERVAL: Duration = Duration::from_hours(1);

pub struct TicketFeed {
    config: TicketsConfig,
    log: Arc<Log>,
    site: OnceLock<Site>,
    tidied: Mutex<Option<Instant>>,
    checked: Mutex<Option<Instant>>,
}

/// What the config's names stand for, once they are known to be right.
struct Site {
    project: String,
    /// As Linear spells it.
    ready: String,
    repo: Repo,
    remote: Option<Remote>,
}

impl TicketFeed {
    pub fn new(config: TicketsConfig, log: Arc<Log>) -> Self {
        Self {
            config,
            log,
            site: OnceLock::new(),
            tidied: Mutex::default(),
            checked: Mutex::default(),
        }
    }

    /// For `agw-run doctor`: what the source would do, or what keeps it from that.
    pub fn examine(&self, app: &App) -> anyhow::Result<String> {
        let (linear, site) = self.connect(app).map_err(|error| as_problem(self.trouble(&error)))?;
        let harness = self.config.harness.unwrap_or(app.config.run.harness).get();
        let agent = harness.check(app).and_then(|version| harness.login(app).map(|_| version))?;
        let ready = linear.ready(&site.project, &site.ready)?.len();
        Ok(format!("{ready} ready in {}, for {} with {agent}", self.name(), site.repo.name()))
    }

    /// Fails if the source cannot be read, unless that will pass by itself.
    pub fn check(&self, app: &App) -> anyhow::Result<()> {
        let trouble = self.connect(app).err().map(|error| self.trouble(&error));
        trouble
            .filter(|it| it.kind == TroubleKind::Lasting)
            .map_or(Ok(()), |it| Err(as_problem(it)))
    }

    fn connect(&self, app: &App) -> anyhow::Result<(Linear, &Site)> {
        let linear = Linear::connect(&self.config.key)?;
        if let Some(site) = self.site.get() {
            return Ok((linear, site));
        }
        let repo = self.repo(app)?;
        let remote = self.config.lease.map(|_| {
            let cause = || format!("{} has no remote to hold a lease", repo.root.display());
            let name =
                repo.choose_remote(None)?.with_context(cause).hint("add one, or set no lease")?;
            let seen = app.dirs.cache.join("claims").join(queue::digest(&self.name()));
            Remote::new(&repo.root, &name, seen)
        });
        let remote = remote.transpose()?;
        let project = match linear.project(&self.config.project) {
            Err(ForgeError::NotFound) => {
                let cause = format!("Linear has no project {} for this key", self.config.project);
                return Err(problem(
                    cause,
                    "in the project, press Cmd+K and choose Copy model UUID",
                ));
            }
            project => project?,
        };
        for name in self.config.statuses.names() {
            let found = project.teams.iter().map(|team| team.status(name).map(drop));
            found.reduce(Result::or).transpose()?;
        }
        let ready = &self.config.statuses.ready;
        let status = project.teams.iter().find_map(|team| team.status(ready).ok());
        let ready = status.map_or(ready, |status| &status.name).clone();
        Ok((linear, self.site.get_or_init(|| Site { project: project.id, ready, repo, remote })))
    }

    fn repo(&self, app: &App) -> anyhow::Result<Repo> {
        let (typed, workspace) = (&self.config.repo, &app.config.workspace);
        let is_it = |clone: &PathBuf| clone.ends_with(typed) || clones::name(clone) == *typed;
        let named = || clones::find(workspace).into_iter().find(is_it);
        let path = named().unwrap_or_else(|| from_home(Path::new(typed), &app.dirs.home));
        Repo::open(&path).map_err(|cause| {
            let hint =
                format!("give the path of a git clone, or its name in {}", workspace.display());
            problem(format!("the repository {typed} cannot be used: {cause:#}"), hint)
        })
    }

    fn registry<'a>(&'a self, app: &'a App, linear: &'a Linear, site: &'a Site) -> Registry<'a> {
        Registry { dirs: &app.dirs, config: &self.config, linear, remote: site.remote.as_ref() }
    }

    /// The ready tickets and the claimed ones, and what went wrong with single ones.
    fn list(
        &self,
        app: &App,
        state: &State,
    ) -> anyhow::Result<(Vec<Facts>, Option<anyhow::Error>)> {
        let (linear, site) = self.connect(app)?;
        let (registry, source) = (self.registry(app, &linear, site), self.config.source());
        let ready = linear.ready(&site.project, &site.ready)?;
        let claims = site.remote.as_ref().map(Remote::claims).transpose()?.unwrap_or_default();
        self.log.say(Level::Debug, &self.name(), &format!("{} ready", ready.len()));

        let (mut items, mut fault) = (Vec::<Facts>::new(), None);
        for identifier in Record::identifiers(&app.dirs) {
            let record = Record::load(&app.dirs, &identifier).map_err(|error| fault = Some(error));
            let Some(record) = record.ok().flatten().filter(|it| it.source == source) else {
                continue;
            };
            let mut facts = self.claimed(site, &record.ticket, &identifier, &record.holder)?;
            facts.title = record.title;
            facts.work.take_if(|_| registry.is_held_here(&identifier).unwrap_or(true));
            items.push(facts);
        }
        for (identifier, seen) in &claims {
            let terms = registry.lapsed(identifier, seen).map_err(|error| fault = Some(error));
            let Some(terms) = terms.ok().flatten().filter(|it| it.source == source) else {
                continue;
            };
            items.retain(|facts| facts.label != *identifier);
            items.push(self.claimed(site, &terms.ticket, identifier, &seen.commit)?);
        }
        let claimed = items.len();
        for ticket in ready {
            if items[..claimed].iter().all(|facts| facts.label != ticket.identifier) {
                let seen = claims.get(&ticket.identifier);
                let is_taken =
                    seen.is_some_and(|seen| Some(seen.unchanged_for) < self.config.lease);
                let mut facts = self.ready(site, state, ticket, is_taken)?;
                // If the fault was this ticket's, the others will show that.
                if not_started::is_marked(&app.task_state(&task_name(&site.repo, &facts.label)?)) {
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
        site: &Site,
        id: &str,
        identifier: &str,
        holder: &str,
    ) -> anyhow::Result<Facts> {
        Ok(Facts {
            key: format!("{}/{id}", self.name()),
            task: task_name(&site.repo, identifier)?.to_string(),
            label: identifier.to_owned(),
            need: Need::Ticket,
            action: "Ticket in progress".into(),
            work: Some(Work::Ticket),
            fingerprint: [Cause::Ticket(format!("claimed by {holder}"))].into(),
            ..Facts::default()
        })
    }

    fn ready(
        &self,
        site: &Site,
        state: &State,
        ticket: Summary,
        is_taken: bool,
    ) -> anyhow::Result<Facts> {
        let facts = self.claimed(site, &ticket.id, &ticket.identifier, "")?;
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
        let linear = error.chain().find_map(|cause| match cause.downcast_ref() {
            Some(WriteError::NotDone(error) | WriteError::Unsure(error)) => Some(error),
            None => cause.downcast_ref::<ForgeError>(),
        });
        let key_remedy = || match &self.config.key {
            TokenSource::Variable(name) => format!("put a personal API key of Linear's in {name}"),
            _ => "make token_command print a personal API key of Linear's".into(),
        };
        let (kind, remedy, retry_at) = match linear {
            Some(ForgeError::RateLimited { until }) => (TroubleKind::Passing, None, Some(*until)),
            Some(
                ForgeError::Offline(_)
                | ForgeError::NoAnswer(_)
                | ForgeError::Status { code: 500.., .. },
            ) => (TroubleKind::Passing, None, None),
            Some(ForgeError::NoToken(_) | ForgeError::Unauthorized) => {
                (TroubleKind::Lasting, Some(key_remedy()), None)
            }
            _ => (TroubleKind::Lasting, error::hint_of(error).map(str::to_owned), None),
        };
        let cause = text::one_line(&mask::mask(&format!("{error:#}")), 400);
        Trouble { kind, cause, remedy, retry_at }
    }

    /// The next ticket is chosen from a fresh list: priorities change, and others take tickets.
    fn read_again(&self, app: &App) -> anyhow::Result<()> {
        let reading = self.read(app, &State::load(&app.dirs)?, Timestamp::now());
        State::update(&app.dirs, |state| {
            state.take_in(&self.name(), reading, Timestamp::now());
            Ok(())
        })
    }

    fn claim_and_work(
        &self,
        app: &App,
        item: &Item,
        stop: &Arc<AtomicBool>,
    ) -> anyhow::Result<Ending> {
        let (linear, site) = self.connect(app)?;
        let Facts { key, label, fingerprint, .. } = &item.facts;
        let id =
            key.strip_prefix(&format!("{}/", self.name())).context("not this source's ticket")?;
        let claim = match self.registry(app, &linear, site).take(id, label)? {
            Ok(claim) => claim,
            // Trying the next ticket costs no call to Linear, unlike a new list.
            Err(Miss::Held) => return Ok(Ending::Needless(None)),
            Err(Miss::NotReady) => return self.read_again(app).map(|()| Ending::Needless(None)),
        };
        let (config, repo) = (&self.config, &site.repo);
        let own_log = Log::file_only(&app.task_state(&task_name(repo, label)?).join("ticket.log"))?;
        let say = &|level, line: &str| {
            [&*self.log, &own_log].iter().for_each(|log| log.say(level, label, line))
        };
        Pipeline { app, config, repo, say, fingerprint, stop }.run(claim)
    }
}

/// True at most once in `interval`.
fn is_due(last: &Mutex<Option<Instant>>, interval: Duration) -> bool {
    let mut last = last.lock().unwrap_or_else(PoisonError::into_inner);
    let is_due = last.is_none_or(|at| at.elapsed() >= interval);
    *last = is_due.then(Instant::now).or(*last);
    is_due
}

fn as_problem(trouble: Trouble) -> anyhow::Error {
    let remedy = "check your connection, and AGW_LINEAR_URL if you have set it";
    problem(trouble.cause, trouble.remedy.unwrap_or(remedy.into()))
}

impl Feed for TicketFeed {
    fn name(&self) -> String {
        self.config.feed_name()
    }

    fn read(&self, app: &App, state: &State, now: Timestamp) -> Reading {
        let known = state.feeds.get(&self.name()).and_then(|feed| feed.trouble.clone());
        let is_limited = |until: Timestamp| now < until && until <= now + LONGEST_WAIT;
        if known.as_ref().and_then(|trouble| trouble.retry_at).is_some_and(is_limited) {
            return Reading { trouble: known, ..Reading::default() };
        }
        match self.list(app, state) {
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

    fn work(&self, app: &App, item: &Item, stop: &Arc<AtomicBool>) -> anyhow::Result<Ending> {
        let error = match self.claim_and_work(app, item, stop) {
            Ok(ending @ (Ending::Done { .. } | Ending::Failed(_))) => {
                return self.read_again(app).map(|()| ending);
            }
            Ok(ending) => return Ok(ending),
            Err(error) if stop.load(Ordering::Relaxed) => return Err(error),
            Err(error) => error,
        };
        // The next ticket would most likely fare alike, so none starts before the next poll.
        let mut trouble = self.trouble(&error);
        let is_claimed = Record::identifiers(&app.dirs).contains(&item.facts.label);
        let said = error::describe(&error).replace("\nhint: ", ". Next: ");
        let ending = match is_claimed || trouble.kind == TroubleKind::Passing {
            true => Ending::Postponed(text::one_line(&said, 600)),
            false => Ending::NotStarted(text::one_line(&said, 600)),
        };
        // A claimed one comes first at every poll, and would hold up the others for good.
        // An error that names the ticket is about its own folder or branch.
        let is_its_own = is_claimed || said.contains(&item.facts.label);
        if is_its_own && trouble.retry_at.is_none() {
            trouble.kind = TroubleKind::Partial;
        }
        State::note_trouble(&app.dirs, &self.name(), trouble).map(|()| ending)
    }

    fn check_drafts(&self, app: &App, _: &State) {
        let check = |name: &TaskName| {
            let task = Task::open(app, name)?;
            let link = Link::load(&task)?.filter(|link| link.source == self.config.source());
            let is_idle = task.locator.is_none() && TaskLock::holder(app, name)?.is_none();
            let Some(link) = link.filter(|_| is_idle) else { return Ok(()) };
            let store = Store::open(&task)?;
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
            let is_closed = link.closed_at(app)?.is_some();
            Store::open(&task)?.update_checks(|checks| checks.is_ticket_closed = is_closed)
        };
        if is_due(&self.checked, app.config.queue.interval) {
            // What fails here is tried again next time.
            Task::names(app).iter().for_each(|name| drop(check(name)));
        }
    }

    fn tidy(&self, app: &App, _: &State) -> Vec<anyhow::Result<String>> {
        if !is_due(&self.tidied, TIDY_INTERVAL) {
            return Vec::new();
        }
        let grace = app.config.queue.clean_after;
        let is_old = |at: Timestamp| !queue::clock::is_within(at, grace, Timestamp::now());
        let is_over = |task: &Task| -> anyhow::Result<bool> {
            let link = Link::load(task)?.filter(|link| link.source == self.config.source());
            let Some(link) = link.filter(|link| is_old(link.claimed_at)) else { return Ok(false) };
            Ok(link.closed_at(app)?.is_some_and(is_old))
        };
        // A task that has a request goes on the forge's word.
        let is_free = |task: &Task| {
            let is_unused = matches!(TaskLock::holder(app, &task.name), Ok(None));
            is_unused && task.made_by_agw && task.locator.is_none()
        };
        let remove = |task: Task| match clean::remove_unasked(app, &task, "closed") {
            Ok(Sweep::Removed { archive, .. }) => {
                Some(Ok(format!("Removed {}, whose ticket is closed.\n{archive}", task.name)))
            }
            Ok(Sweep::Kept { is_news: false, .. }) => None,
            swept => Some(
                swept.map(|it| it.describe(&task.name)).context(format!("{} stays", task.name)),
            ),
        };
        let tasks = Task::names(app).into_iter().filter_map(|name| Task::open(app, &name).ok());
        tasks
            .filter(|task| is_free(task) && is_over(task).unwrap_or(false))
            .filter_map(remove)
            .collect()
    }

    fn manner(&self) -> Manner {
        Manner {
            interval: Some(self.config.interval),
            parallel: Some(self.config.parallel),
            finishes_runs: true,
            is_shared: true,
        }
    }
}
