//! Counts Ctrl-C and SIGTERM, for a loop that chooses when to stop.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use signal_hook::consts::{SIGINT, SIGTERM};

#[derive(Clone, Debug, Default)]
pub struct Signals(Arc<AtomicUsize>);

impl Signals {
    pub fn install() -> anyhow::Result<Self> {
        let signals = Self::default();
        let mut incoming = signal_hook::iterator::Signals::new([SIGINT, SIGTERM])?;
        let count = signals.0.clone();
        std::thread::spawn(move || {
            incoming.forever().for_each(|_| _ = count.fetch_add(1, Ordering::Relaxed))
        });
        Ok(signals)
    }

    pub fn count(&self) -> usize {
        self.0.load(Ordering::Relaxed)
    }
}
