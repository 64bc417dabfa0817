//! While a ticket is worked on: renews its lease, and notices when the ticket is withdrawn.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::Claims;
use super::lease::Lease;
use crate::worker::feeds::tickets::config::Statuses;
use crate::worker::tracker::{Stage, Ticket};

const LEASE_TICK: Duration = Duration::from_millis(250);

/// Why a claimed ticket is no longer this worker's to finish.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Loss {
    #[error("the lease on the ticket was lost")]
    Lease,
    #[error("the ticket was moved to {0}")]
    Completed(String),
    #[error("the ticket was moved to {0}")]
    Withdrawn(String),
    #[error("the ticket was deleted or archived")]
    Deleted,
}

pub(super) struct ClaimMonitor {
    /// The first one that was noticed.
    pub loss: Arc<OnceLock<Loss>>,
    /// Each thread ends when its sender is dropped.
    _threads: Vec<Sender<()>>,
}

/// Any started status will do, since a tracker may move a ticket on when a request opens.
pub(super) fn loss(ticket: Option<&Ticket>, statuses: &Statuses) -> Option<Loss> {
    let Some(Ticket { status, .. }) = ticket else { return Some(Loss::Deleted) };
    match status.stage {
        _ if status.is(&statuses.in_progress) || status.is(&statuses.ready) => None,
        Stage::Started => None,
        Stage::Completed => Some(Loss::Completed(status.name.clone())),
        Stage::Canceled | Stage::NotStarted => Some(Loss::Withdrawn(status.name.clone())),
    }
}

impl ClaimMonitor {
    /// A call that fails here is simply made again at the next tick.
    pub fn start(claims: &Claims, id: &str, lease: Option<Arc<Lease>>) -> Self {
        let first = Arc::new(OnceLock::new());
        let (tracker, statuses) = (claims.tracker.clone(), claims.config.statuses.clone());
        let (found, id) = (first.clone(), id.to_owned());
        let mut threads = vec![every(claims.config.interval, move || {
            if let Ok(Some(loss)) = tracker.ticket(&id).map(|it| loss(it.as_ref(), &statuses)) {
                found.get_or_init(|| loss);
            }
        })];
        threads.extend(lease.map(|lease| every(LEASE_TICK, move || drop(lease.keep()))));
        Self { loss: first, _threads: threads }
    }
}

fn every(interval: Duration, tick: impl Fn() + Send + 'static) -> Sender<()> {
    let (sender, ended) = mpsc::channel();
    std::thread::spawn(move || {
        while ended.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
            tick();
        }
    });
    sender
}
