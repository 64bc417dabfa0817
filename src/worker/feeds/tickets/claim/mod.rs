//! Reserves a ticket for this worker. A tracker's status cannot, since every update succeeds.
//!
//! On one machine a file lock decides, and among several a lease. Configuring a source permits
//! the writes that are made here: the lease, and the moves between ready and in progress.

mod lease;
mod monitor;
mod record;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use lease::{Lease, ObservedClaim, Terms};
use monitor::ClaimMonitor;
use uuid::Uuid;

pub use lease::LeaseRemote;
pub use monitor::Loss;
pub use record::{Conclusion, Record, WorkResult};

use super::TicketsConfig;
use super::report::without_output;
use crate::common::lock::Lock;
use crate::worker::http::{ApiError, WriteError, write};
use crate::worker::tracker::{Connection, Ticket};

/// Where one source's claims are kept.
pub struct Claims<'a> {
    pub folder: PathBuf,
    pub config: &'a TicketsConfig,
    pub tracker: Connection,
    /// None unless the source takes leases.
    pub remote: Option<&'a LeaseRemote>,
}

pub enum Unclaimed {
    /// By another worker.
    Held,
    NotReady,
}

/// Dropping it leaves the ticket claimed, to be resumed by the next poll or another worker.
pub struct Claim<'a> {
    pub ticket: Ticket,
    pub record: Record,
    /// It was taken over from a worker that did not finish.
    pub is_resumed: bool,
    /// False for one that is resumed after an outsider changed its text, which `ticket` then lacks.
    pub is_trusted: bool,
    claims: Claims<'a>,
    monitor: ClaimMonitor,
    lease: Option<Arc<Lease>>,
    _lock: Lock,
}

impl<'a> Claims<'a> {
    pub fn is_held_here(&self, identifier: &str) -> Result<bool> {
        Lock::is_held(&record::path(&self.folder, identifier, "lock"))
    }

    /// The claim's terms, if its holder has stopped renewing it.
    pub fn lapsed(&self, identifier: &str, seen: &ObservedClaim) -> Result<Option<Terms>> {
        let is_stale = Some(seen.unchanged_for) >= self.config.lease;
        let Some(remote) = self.remote.filter(|_| is_stale) else { return Ok(None) };
        let terms = remote.terms(identifier, seen)?;
        Ok(terms.filter(|terms| seen.unchanged_for.as_secs() >= terms.seconds))
    }

    /// The ticket stays in its status until [`Claim::begin`].
    pub fn take(self, id: &str, identifier: &str) -> Result<Result<Claim<'a>, Unclaimed>> {
        let Some(lock) = Lock::try_acquire(&record::path(&self.folder, identifier, "lock"))? else {
            return Ok(Err(Unclaimed::Held));
        };
        let earlier = Record::load(&self.folder, identifier)?;
        let earlier = earlier.filter(|record| record.source == self.config.source());
        let mut is_resumed = earlier.is_some();
        let mut record = earlier.unwrap_or_else(|| self.new_record(id, identifier));
        let mut lease = None;
        if let Some(remote) = self.remote {
            let Some((taken, inherited)) = self.lease(remote, &mut record, is_resumed)? else {
                return record.remove(&self.folder).map(|()| Err(Unclaimed::Held));
            };
            (lease, is_resumed) = (Some(Arc::new(taken)), inherited);
        }
        // The list is older than the lock: another worker may have come and gone since.
        let statuses = &self.config.statuses;
        let read = self.tracker.ticket(id).and_then(|ticket| {
            let distrust = if ticket.is_some() { self.tracker.distrust(id)? } else { None };
            Ok((ticket, distrust.is_none()))
        });
        let (ticket, is_trusted) = match read {
            // If the claim stayed, it could later resume a ticket that someone else has begun.
            Err(error) if !is_resumed => {
                return self.forget(&record, lease.as_deref()).and(Err(error.into()));
            }
            read => read?,
        };
        let ticket = ticket.filter(|ticket| match ticket.status.is(&statuses.ready) {
            true => is_trusted && ticket.summary.blockers.is_empty(),
            false => is_resumed && monitor::loss(Some(ticket), statuses).is_none(),
        });
        let Some(mut ticket) = ticket else {
            return self.forget(&record, lease.as_deref()).map(|()| Err(Unclaimed::NotReady));
        };
        if is_resumed && ticket.status.is(&statuses.ready) {
            // Someone made it ready again, and the new work gets a report of its own.
            record = Record { holder: record.holder, ..self.new_record(id, identifier) };
            is_resumed = false;
        }
        if !is_trusted {
            ticket.summary.title.clone_from(&record.title);
            ticket.description = "Left out: it has been changed from outside the project.".into();
        }
        record.title.clone_from(&ticket.summary.title);
        let monitor = ClaimMonitor::start(&self, id, lease.clone());
        Ok(Ok(Claim {
            ticket,
            record,
            is_resumed,
            is_trusted,
            claims: self,
            monitor,
            lease,
            _lock: lock,
        }))
    }

    /// The lease, and whether it continues an earlier one, whose terms are copied to `record`.
    fn lease(
        &self,
        remote: &LeaseRemote,
        record: &mut Record,
        was_ours: bool,
    ) -> Result<Option<(Lease, bool)>> {
        let identifier = record.identifier.clone();
        let seen = remote.claims()?.remove(&identifier);
        let mut earlier = None;
        if let Some(seen) = &seen {
            // The file lock was free, so a holder on this machine is known to be dead.
            let own = was_ours.then(|| remote.terms(&identifier, seen)).transpose()?.flatten();
            earlier = match own.filter(|terms| terms.holder == record.holder) {
                None => self.lapsed(&identifier, seen)?,
                own => own,
            };
            if earlier.is_none() {
                return Ok(None);
            }
        }
        let earlier = earlier.filter(|terms| terms.source == record.source);
        if earlier.as_ref().is_none_or(|terms| terms.holder != record.holder) {
            *record = self.new_record(&record.ticket, &identifier);
        }
        if let Some(terms) = &earlier {
            record.report.clone_from(&terms.report);
            record.result = record.result.take().or(terms.conclusion.map(without_output));
        }
        record.save(&self.folder)?;
        let terms = Terms {
            ticket: record.ticket.clone(),
            source: record.source.clone(),
            report: record.report.clone(),
            holder: record.holder.clone(),
            conclusion: record.result.as_ref().map(|result| result.conclusion),
            seconds: self.config.lease.unwrap_or_default().as_secs(),
            renewals: earlier.as_ref().map_or(0, |terms| terms.renewals),
        };
        let over = seen.as_ref().map(|seen| seen.commit.as_str());
        let objects = record::path(&self.folder, &identifier, "objects");
        Ok(remote.take(&identifier, terms, over, objects)?.map(|lease| (lease, earlier.is_some())))
    }

    fn new_record(&self, id: &str, identifier: &str) -> Record {
        Record {
            ticket: id.to_owned(),
            identifier: identifier.to_owned(),
            title: String::new(),
            source: self.config.source(),
            report: Uuid::new_v4().to_string(),
            holder: Uuid::new_v4().to_string(),
            failures: 0,
            result: None,
        }
    }

    fn forget(&self, record: &Record, lease: Option<&Lease>) -> Result<()> {
        lease.map_or(Ok(()), Lease::release)?;
        record.remove(&self.folder)
    }
}

impl Claim<'_> {
    pub fn begin(self) -> Result<Self> {
        self.save()?;
        if self.is_resumed {
            return Ok(self);
        }
        match self.move_to(&self.claims.config.statuses.in_progress) {
            Err(error) if matches!(error.downcast_ref(), Some(WriteError::NotDone(_))) => {
                self.release().and(Err(error))
            }
            moved => moved.map(|()| self),
        }
    }

    /// Stores the record, and on the remote what a worker that takes over must know of it.
    pub fn save(&self) -> Result<()> {
        self.record.save(&self.claims.folder)?;
        let conclusion = self.record.result.as_ref().map(|result| result.conclusion);
        let Some(lease) = &self.lease else { return Ok(()) };
        lease.declare(&self.record.report, conclusion)
    }

    /// Why the work has to stop, as far as is known without asking anyone.
    pub fn loss(&self) -> Option<Loss> {
        match &self.lease {
            Some(lease) if !lease.is_valid() => Some(Loss::Lease),
            _ => self.monitor.loss.get().cloned(),
        }
    }

    /// To be called before anything is published.
    pub fn ensure_held(&self) -> Result<()> {
        anyhow::ensure!(self.is_held()?, "{}", Loss::Lease);
        Ok(())
    }

    fn is_held(&self) -> Result<bool> {
        self.lease.as_ref().map_or(Ok(true), |lease| Ok(lease.keep()? && lease.is_valid()))
    }

    /// As [`Self::loss`], but asks the tracker and the remote now.
    pub fn confirm(&self) -> Result<Option<Loss>> {
        let ticket = self.claims.tracker.ticket(&self.record.ticket)?;
        let withdrawal = monitor::loss(ticket.as_ref(), &self.claims.config.statuses);
        let loss = if self.is_held()? { withdrawal } else { Some(Loss::Lease) };
        Ok(loss.inspect(|loss| _ = self.monitor.loss.set(loss.clone())))
    }

    /// Ends the claim, and leaves the ticket in the status that it has.
    pub fn release(self) -> Result<()> {
        self.claims.forget(&self.record, self.lease.as_deref())
    }

    /// Ends the claim and makes the ticket ready again, unless someone has moved it on.
    pub fn give_back(self) -> Result<()> {
        if self.confirm()?.is_none() {
            self.move_to(&self.claims.config.statuses.ready)?;
        }
        self.release()
    }

    fn move_to(&self, name: &str) -> Result<()> {
        self.ensure_held()?;
        let Claims { config, tracker, .. } = &self.claims;
        let status = self.ticket.team.status(config.tracker, name)?;
        let (id, failed) =
            (&self.record.ticket, || format!("cannot move the ticket to {}", status.name));
        for call in
            tracker.set_status(id, status).map_err(WriteError::NotDone).with_context(failed)?
        {
            let answer = write::send(tracker.client(), &call);
            answer.and_then(|answer| Ok(tracker.check_answer(answer)?)).with_context(failed)?;
        }
        // After any other error, the calls may well have worked.
        let confirmed = tracker.confirm_status(id, &status.id).map_err(|error| match error {
            ApiError::Refused(_) => WriteError::NotDone(error),
            _ => WriteError::Unsure(error),
        });
        confirmed.with_context(failed)
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        // Before the file lock goes, so that the next holder here never races a renewal.
        self.lease.iter().for_each(|lease| lease.abandon());
    }
}
