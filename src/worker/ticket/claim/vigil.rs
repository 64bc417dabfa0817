//! While a ticket is worked on: renews its lease, and notices when the ticket is withdrawn.

use std::fmt;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::Registry;
use super::lease::Lease;
use crate::worker::ticket::config::Statuses;
use crate::worker::ticket::linear::{Stage, Ticket};

const LEASE_TICK: Duration = Duration::from_millis(250);

/// Why a claimed ticket is no longer this worker's to finish.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Loss {
    Lease,
    /// With the status that it was moved to.
    Completed(String),
    Withdrawn(String),
    Deleted,
}

pub(super) struct Vigil {
    withdrawal: Arc<OnceLock<Loss>>,
    /// Each thread ends when its sender is dropped.
    _threads: Vec<Sender<()>>,
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Lease => f.write_str("the lease on the ticket was lost"),
            Self::Completed(status) | Self::Withdrawn(status) => {
                write!(f, "the ticket was moved to {status}")
            }
            Self::Deleted => f.write_str("the ticket was deleted or archived"),
        }
    }
}

/// Any started status will do, since Linear moves a ticket on by itself when a request opens.
pub(super) fn loss(ticket: Option<&Ticket>, statuses: &Statuses) -> Option<Loss> {
    let Some(Ticket { status, .. }) = ticket else { return Some(Loss::Deleted) };
    match status.stage {
        _ if status.is(&statuses.in_progress) || status.is(&statuses.ready) => None,
        Stage::Started => None,
        Stage::Completed => Some(Loss::Completed(status.name.clone())),
        Stage::Canceled | Stage::NotStarted => Some(Loss::Withdrawn(status.name.clone())),
    }
}

impl Vigil {
    /// A call that fails here is simply made again at the next tick.
    pub fn start(registry: Registry, id: &str, lease: Option<Arc<Lease>>) -> Self {
        let withdrawal = Arc::<OnceLock<Loss>>::default();
        let (linear, statuses) = (registry.linear.clone(), registry.config.statuses.clone());
        let (found, id) = (withdrawal.clone(), id.to_owned());
        let mut threads = vec![every(registry.config.interval, move || {
            if let Ok(Some(loss)) = linear.ticket(&id).map(|it| loss(it.as_ref(), &statuses)) {
                found.get_or_init(|| loss);
            }
        })];
        threads.extend(lease.map(|lease| every(LEASE_TICK, move || drop(lease.keep()))));
        Self { withdrawal, _threads: threads }
    }

    pub fn withdrawal(&self) -> Option<Loss> {
        self.withdrawal.get().cloned()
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
