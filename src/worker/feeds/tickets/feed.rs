//! One ticket source, as the scheduler sees it.

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use jiff::Timestamp;
use tracing::debug;

use super::attempts::{Attempts, TaskFault, task_name};
use super::claim::{Claims, LeaseRemote, Record, Unclaimed};
use super::{TicketsConfig, locked, log, not_started};
use crate::common::error::{self, Hint, problem};
use crate::common::typed::from_home;
use crate::common::{mask, text};
use crate::worker::drafts::{Draft, End, Kind, Store};
use crate::worker::feeds::{self, Settings};
use crate::worker::forge::{Checkup, Remote};
use crate::worker::git::{Repo, clones};
use crate::worker::harness::Ending;
use crate::worker::http::{ApiError, Gap, TokenSource, WriteError};
use crate::worker::queue::{
    self, Facts, Feed, FeedOptions, Item, Need, Reading, RunResult, State, StopFlag, Trouble,
    TroubleKind, Vetting,
};
use crate::worker::run::{Cause, RunKind};
use crate::worker::task::{Task, TicketLink, state_folder};
use crate::worker::tracker::{Provider, Summary, Tracker};
use crate::worker::workflow::clean::{self, Sweep};

/// How often it looks for tasks whose tickets are closed.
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
    /// As the tracker spells it.
    ready: String,
    repo: Repo,
    /// For a forge's issues, the clone's remote for their project.
    project_remote: Option<String>,
    remote: Option<LeaseRemote>,
}

impl TicketFeed {
    pub fn new(settings: Arc<Settings>, config: TicketsConfig) -> Self {
        let (resolved, tidied, checked) = Default::default();
        Self { config, settings, resolved, tidied, checked }
    }

    /// For `agw-run doctor`: what the source would do, unless something keeps it from that.
    pub fn examine(&self) -> (Option<String>, Checkup) {
        let mut checkup = Checkup::default();
        let explain = |error: anyhow::Error| self.as_problem(self.trouble(&error));
        let mut summary = || {
            let (claims, resolved) = self.connect().map_err(explain)?;
            let ready = claims.tracker.ready(&resolved.project, &resolved.ready);
            let first = ready.iter().flatten().next().map(|ticket| &*ticket.id);
            checkup = claims.tracker.check_up(&resolved.project, first);
            checkup.lacks_list = ready.is_err();
            let (run, ready) = (&self.settings.run, ready.map_err(|it| explain(it.into()))?.len());
            let harness = self.config.harness.unwrap_or(run.config.harness);
            let agent = harness.check(&run.harness)?;
            harness.login(&run.harness)?;
            let (name, repo) = (self.name(), resolved.repo.name());
            anyhow::Ok(format!("{ready} ready in {name}, for {repo} with {agent}"))
        };
        let summary = summary().inspect_err(|error| {
            let needed_for = format!("taking tickets from {}", self.name());
            checkup.gaps.push(Gap::new(error::describe(error), &needed_for));
        });
        (summary.ok(), checkup)
    }

    /// Fails if the source cannot be read, unless that will pass by itself.
    pub fn check(&self) -> Result<()> {
        match self.connect().map_err(|error| self.trouble(&error)) {
            Err(trouble) if trouble.kind == TroubleKind::Lasting => Err(self.as_problem(trouble)),
            _ => Ok(()),
        }
    }

    fn connect(&self) -> Result<(Claims<'_>, &Resolved)> {
        let (config, folder) = (&self.config, self.config.claims_folder(&self.settings.dirs));
        let (project, project_remote) = match self.resolved.get() {
            Some(resolved) => (resolved.project.clone(), None),
            None => self.project()?,
        };
        let tracker =
            self.settings.publish.keys.connect(config.tracker, &config.source(), &project)?;
        let resolved = match self.resolved.get() {
            Some(resolved) => resolved,
            None => {
                let new = self.resolve(&*tracker, &project)?;
                self.resolved.get_or_init(|| Resolved { project_remote, ..new })
            }
        };
        Ok((Claims { folder, config, tracker, remote: resolved.remote.as_ref() }, resolved))
    }

    /// Its id, and the clone's remote for it if it is on a forge.
    fn project(&self) -> Result<(String, Option<String>)> {
        if !self.config.tracker.is_forge {
            return Ok((self.config.project.clone(), None));
        }
        let (clone, forges) = (self.repo()?.root, &self.settings.forges);
        let on_forge = |remote: Remote| {
            let id = forges
                .iter()
                .find_map(|it| Some(format!("{}/{}", it.name(), remote.project_on(it)?)));
            Some((id?, Some(remote.name)))
        };
        Remote::all_of(&clone).into_iter().find_map(on_forge).ok_or_else(|| {
            let cause =
                format!("no [[forge]] in your config matches a remote of {}", clone.display());
            problem(cause, "`agw-run init` adds one")
        })
    }

    fn resolve(&self, tracker: &dyn Tracker, id: &str) -> Result<Resolved> {
        let (config, repo, mut remote) = (&self.config, self.repo()?, None);
        if config.lease.is_some() {
            let cause = || format!("{} has no remote to hold a lease", repo.root.display());
            let name = repo.choose_remote(None)?.with_context(cause);
            let name = name.hint("add one, or set no lease")?;
            let seen = self.settings.dirs.cache.join("claims").join(queue::digest(&self.name()));
            remote = Some(LeaseRemote::new(&repo.root, &name, seen)?);
        }
        let project = match tracker.project(id) {
            Err(ApiError::NotFound) => {
                let Provider { title, how_to_find_project, .. } = *config.tracker;
                let cause = format!("{title} has no project {id} for this key");
                return Err(problem(cause, how_to_find_project));
            }
            project => project?,
        };
        let in_any_team = |name| {
            let found = project.teams.iter().map(|team| team.status(config.tracker, name));
            found.reduce(Result::or).transpose()
        };
        config.statuses.names().try_for_each(|name| in_any_team(name).map(drop))?;
        let ready = &config.statuses.ready;
        let ready = in_any_team(ready)?.map_or(ready, |status| &status.name).clone();
        Ok(Resolved { project: project.id, ready, repo, remote, project_remote: None })
    }

    fn repo(&self) -> Result<Repo> {
        let (typed, workspace) = (&self.config.repo, &self.settings.workspace.root);
        let is_it = |clone: &PathBuf| self.config.is_for(clone, &self.settings.dirs.home);
        let named = || clones::find(workspace).into_iter().find(is_it);
        let path = named().unwrap_or_else(|| from_home(Path::new(typed), &self.settings.dirs.home));
        Repo::open(&path).map_err(|cause| {
            let folder = workspace.display();
            let hint = format!("give the path of a git clone, or its name in {folder}");
            problem(format!("the repository {typed} cannot be used: {cause:#}"), hint)
        })
    }

    fn list(&self, state: &State) -> Result<Reading> {
        let (claims, Resolved { project, ready, repo, remote, .. }) = self.connect()?;
        let (folder, source) = (&claims.folder, self.config.source());
        let ready = claims.tracker.ready(project, ready)?;
        let leases = remote.as_ref().map(LeaseRemote::claims).transpose()?.unwrap_or_default();
        debug!(subject = %self.name(), "{} ready", ready.len());

        let (mut items, mut trouble) = (Vec::<Facts>::new(), None);
        let mut partial = |error| {
            trouble = Some(Trouble { kind: TroubleKind::Partial, ..self.trouble(&error) });
        };
        for identifier in Record::identifiers(folder) {
            let record = Record::load(folder, &identifier).map_err(&mut partial).ok().flatten();
            let Some(record) = record.filter(|it| it.source == source) else { continue };
            let mut facts = self.claimed(repo, &record.ticket, &identifier, &record.holder)?;
            facts.title = record.title;
            facts.work.take_if(|_| claims.is_held_here(&identifier).unwrap_or(true));
            items.push(facts);
        }
        for (identifier, seen) in &leases {
            let terms = claims.lapsed(identifier, seen).map_err(&mut partial).ok().flatten();
            let Some(terms) = terms.filter(|it| it.source == source) else { continue };
            items.retain(|facts| facts.label != *identifier);
            items.push(self.claimed(repo, &terms.ticket, identifier, &seen.commit)?);
        }
        let claimed = items.len();
        for ticket in ready {
            if items[..claimed].iter().all(|facts| facts.label != ticket.identifier) {
                let seen = leases.get(&ticket.identifier);
                let vetting = self.vet(&*claims.tracker, state, &ticket).map_err(&mut partial).ok();
                let mut facts = self.ready(repo, state, ticket)?;
                facts.hold = facts.hold.or(vetting.as_ref().and_then(|it| it.distrust.clone()));
                facts.vetting = vetting.filter(|_| self.config.tracker.is_forge);
                if seen.is_some_and(|seen| Some(seen.unchanged_for) < self.config.lease) {
                    facts.hold = Some("another worker has claimed it".into());
                }
                items.push(facts);
            }
        }
        let feed = self.name();
        let known = state.items_of(&feed).map(|item| &item.facts.key);
        let gone = known.filter(|key| items.iter().all(|it| it.key != **key)).cloned().collect();
        Ok(Reading { items, gone, trouble, was_reached: true })
    }

    /// The last poll's answer, if the issue has not changed since. A claim asks afresh.
    fn vet(&self, tracker: &dyn Tracker, state: &State, ticket: &Summary) -> Result<Vetting> {
        let known = state.items.get(&self.key(&ticket.id)).and_then(|it| it.facts.vetting.clone());
        if let Some(known) = known.filter(|it| it.updated_at == ticket.updated_at) {
            return Ok(known);
        }
        let distrust = tracker.distrust(&ticket.id)?.map(|it| it.to_string());
        Ok(Vetting { updated_at: ticket.updated_at, distrust })
    }

    fn key(&self, id: &str) -> String {
        format!("{}/{id}", self.name())
    }

    /// A ticket whose claim may need resuming. Those come before any new one.
    fn claimed(&self, repo: &Repo, id: &str, identifier: &str, holder: &str) -> Result<Facts> {
        Ok(Facts {
            key: self.key(id),
            task: task_name(repo, identifier)?.to_string(),
            label: identifier.to_owned(),
            need: Need::Ticket,
            action: "Ticket in progress".into(),
            work: Some(RunKind::Ticket),
            fingerprint: [Cause::Ticket(format!("claimed by {holder}"))].into(),
            ..Facts::default()
        })
    }

    fn ready(&self, repo: &Repo, state: &State, ticket: Summary) -> Result<Facts> {
        let facts = self.claimed(repo, &ticket.id, &ticket.identifier, "")?;
        // A ticket that is ready after a run has ended was put back for another.
        let last_run = state.items.get(&facts.key).and_then(|item| item.history.last_run.as_ref());
        let last_run = last_run.map(|run| run.ended_at).unwrap_or_default();
        // One on which the agent did not start goes last, so the others show if it is at fault.
        let folder = state_folder(&self.settings.dirs, &task_name(repo, &facts.label)?);
        let rank = i64::from(ticket.priority) + if not_started::is_marked(&folder) { 8 } else { 0 };
        let blockers = ticket.blockers.join(", ");
        Ok(Facts {
            title: ticket.title,
            url: ticket.url,
            action: "Ticket ready".into(),
            order: (rank << 48) + ticket.created_at.as_millisecond(),
            fingerprint: [Cause::Ticket(format!("{} {last_run}", ticket.updated_at))].into(),
            hold: (!blockers.is_empty()).then(|| format!("blocked by {blockers}")),
            ..facts
        })
    }

    fn trouble(&self, error: &anyhow::Error) -> Trouble {
        let from_api = match error::find(error) {
            Some(WriteError::NotDone(cause) | WriteError::Unsure(cause)) => Some(cause),
            None => error::find(error),
        };
        let key = format!("a personal API key for {}", self.config.tracker.title);
        let remedy = match from_api {
            Some(ApiError::NoToken(_) | ApiError::Unauthorized) => Some(match &self.config.key {
                TokenSource::Cli => self.config.tracker.how_to_connect.into(),
                TokenSource::Variable(name) => format!("put {key} in {name}"),
                _ => format!("make token_command print {key}"),
            }),
            _ => error::hint_of(error).map(str::to_owned),
        };
        feeds::trouble(from_api, text::one_line(&mask::mask(&format!("{error:#}")), 400), remedy)
    }

    fn as_problem(&self, trouble: Trouble) -> anyhow::Error {
        problem(trouble.cause, trouble.remedy.unwrap_or(self.config.tracker.how_to_connect.into()))
    }

    /// The next ticket is chosen from a fresh list: priorities change, and others take tickets.
    /// `after` is vetted anew, since its claim may have found otherwise.
    fn read_again(&self, after: &Item) -> Result<()> {
        let dirs = &self.settings.dirs;
        let mut state = State::load(dirs)?;
        state.items.entry(after.facts.key.clone()).and_modify(|it| it.facts.vetting = None);
        let reading = self.read(&state, Timestamp::now());
        State::edit(dirs, |state| state.apply(&self.name(), reading, Timestamp::now()))
    }

    fn claim_and_work(&self, item: &Item, stop: &StopFlag) -> Result<Ending> {
        let (claims, Resolved { repo, project_remote, .. }) = self.connect()?;
        let Facts { key, label, .. } = &item.facts;
        let id = key.strip_prefix(&(self.name() + "/")).context("not this source's ticket")?;
        let clone = (repo, project_remote.as_deref());
        let claim = match claims.take(id, label)? {
            Ok(claim) => claim,
            // Trying the next ticket costs no call to the tracker, unlike a new list.
            Err(Unclaimed::Held) => return Ok(Ending::Needless),
            Err(Unclaimed::NotReady) => return self.read_again(item).map(|()| Ending::Needless),
        };
        let file = state_folder(&self.settings.dirs, &task_name(repo, label)?).join("ticket.log");
        let _in_span = log::ticket_span(&self.config.tracker.reference(label), &file)
            .map_err(TaskFault)?
            .entered();
        match Attempts::set_up(&self.settings, &self.config, clone, &claim, stop) {
            // A fault of this machine's must not move every ticket to failed.
            Err(error) if !claim.is_resumed => claim.release().and(Err(error)),
            attempts => attempts?.run(claim),
        }
    }

    /// This source's tasks that nobody is using. One that has a request is left to its forge.
    fn idle_tasks(&self) -> impl Iterator<Item = (Task, TicketLink)> {
        Task::names(&self.settings.dirs).into_iter().filter_map(|name| {
            let task = feeds::idle_task(&self.settings, &name).filter(|it| it.locator.is_none())?;
            let link = TicketLink::load(&task).ok()??;
            (link.source == self.config.source()).then_some((task, link))
        })
    }
}

/// True at most once in `interval`.
fn is_due(last: &Mutex<Option<Instant>>, interval: Duration) -> bool {
    let mut last = locked(last);
    let is_due = last.is_none_or(|at| at.elapsed() >= interval);
    *last = is_due.then(Instant::now).or(*last);
    is_due
}

impl Feed for TicketFeed {
    fn name(&self) -> String {
        self.config.feed_name()
    }

    fn read(&self, state: &State, now: Timestamp) -> Reading {
        let list = || self.list(state).unwrap_or_else(|it| Reading::failed(self.trouble(&it)));
        feeds::rate_limited(state, &self.name(), now).unwrap_or_else(list)
    }

    fn work(&self, item: &Item, stop: &StopFlag) -> Result<RunResult> {
        let (error, is_task_fault) = match self.claim_and_work(item, stop) {
            Ok(ending @ (Ending::Done | Ending::GaveUp { .. })) => {
                return self.read_again(item).map(|()| ending.into());
            }
            Ok(ending) => return Ok(ending.into()),
            Err(error) => {
                error.downcast().map_or_else(|error| (error, false), |TaskFault(it)| (it, true))
            }
        };
        if stop.load(Ordering::Relaxed) {
            return Err(error);
        }
        // The next ticket would most likely fail too, so none starts before the next poll.
        let mut trouble = self.trouble(&error);
        let is_claimed = Record::identifiers(&self.config.claims_folder(&self.settings.dirs))
            .contains(&item.facts.label);
        let cause = text::one_line(&error::describe(&error).replace("\nhint: ", ". Next: "), 600);
        let ending = match is_claimed || trouble.kind == TroubleKind::Passing {
            true => Ending::Postponed { cause },
            false => Ending::NotStarted { cause },
        };
        // A claimed one comes first at every poll, and would hold up the others for good.
        if (is_claimed || is_task_fault) && trouble.retry_at.is_none() {
            trouble.kind = TroubleKind::Partial;
        }
        State::edit(&self.settings.dirs, |state| state.set_trouble(&self.name(), trouble))?;
        Ok(ending.into())
    }

    fn check_drafts(&self, _: &State) {
        let check = |(task, link): (Task, TicketLink)| {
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
            let is_closed = link.closed_at(&self.settings.publish.keys)?.is_some();
            Store::sync(&task)?.update_checks(|checks| checks.is_ticket_closed = is_closed)
        };
        if is_due(&self.checked, self.settings.queue.config.interval) {
            // What fails here is tried again next time.
            self.idle_tasks().map(check).for_each(drop);
        }
    }

    fn tidy(&self, _: &State) -> Vec<Result<String>> {
        if !is_due(&self.tidied, TIDY_INTERVAL) {
            return Vec::new();
        }
        let grace = self.settings.queue.config.clean_after;
        let is_old = |at: Timestamp| !queue::clock::is_within(at, grace, Timestamp::now());
        let is_over = |(task, link): &(Task, TicketLink)| {
            let closed_at = || link.closed_at(&self.settings.publish.keys).ok().flatten();
            task.made_by_agw && is_old(link.claimed_at) && closed_at().is_some_and(is_old)
        };
        let remove = |task: &Task| {
            let name = &task.name;
            match clean::remove_unasked(&self.settings, task, "closed") {
                Ok(Sweep::Removed { archive, .. }) => {
                    Some(Ok(format!("Removed {name}, whose ticket is closed.\n{archive}")))
                }
                Ok(Sweep::Kept { is_news: false, .. }) => None,
                swept => Some(
                    swept.map(|it| it.describe(name)).context(format!("{name} was not removed")),
                ),
            }
        };
        self.idle_tasks().filter(is_over).filter_map(|(task, _)| remove(&task)).collect()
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
