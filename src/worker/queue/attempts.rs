//! What the start and the end of a run change in the state.

use std::time::Duration;

use jiff::Timestamp;

use super::clock::{is_within, lasts};
use super::{AgentTrouble, Ending, Item, LastRun, Setback, Start, State, Work};

/// Longer than any calendar day.
pub const CAPS_LOOK_BACK: Duration = Duration::from_hours(26);
/// When an agent does not say when it will be back, one run finds out after this long.
const AGENT_RETRY: Duration = Duration::from_mins(30);
/// A subscription's longest limit is weekly.
const LONGEST_LIMIT: Duration = Duration::from_hours(8 * 24);

impl State {
    /// Counts the run as failed until it says otherwise. A ticket is the exception: after a kill its
    /// claim must be taken up at once, and the caps end a loop of crashes.
    pub fn begin(&mut self, item: &Item, work: Work, now: Timestamp) {
        self.starts.retain(|start| is_within(start.at, CAPS_LOOK_BACK, now));
        self.starts.push(Start { at: now, task: item.facts.task.clone(), work });
        if let Some(stored) = self.items.get_mut(&item.facts.key).filter(|_| work != Work::Ticket) {
            stored.history.setback =
                Some(next_setback(item, "agw was stopped during the run", now));
        }
    }

    /// `item` is as it was before [`Self::begin`].
    pub fn end(
        &mut self,
        item: &Item,
        work: Work,
        began: Timestamp,
        ending: &Ending,
        now: Timestamp,
    ) {
        let has_spent = matches!(
            ending,
            Ending::Done { .. } | Ending::Failed(_) | Ending::Interrupted(_) | Ending::Stopped
        );
        if !has_spent {
            self.starts.retain(|start| (start.at, &start.task) != (began, &item.facts.task));
        }
        match ending {
            Ending::AgentUnavailable { cause, remedy, until } => {
                let until = until.filter(|until| lasts(*until, LONGEST_LIMIT, now));
                let until = until.unwrap_or(now + AGENT_RETRY);
                let (cause, remedy) = (cause.clone(), remedy.clone());
                self.agent_trouble = Some(AgentTrouble { cause, remedy, since: now, until });
            }
            Ending::Done { .. } => drop(self.agent_trouble.take_if(|it| it.since < began)),
            _ => {}
        }
        let Some(stored) = self.items.get_mut(&item.facts.key) else { return };
        let history = &mut stored.history;
        let (fingerprint, commit) = match ending {
            Ending::Done { fingerprint, commit } => (fingerprint, commit.clone()),
            // The owner stopped it, and would not want it back at the next poll.
            Ending::Stopped => (&item.facts.fingerprint, None),
            Ending::Failed(cause) | Ending::NotStarted(cause) => {
                if work == Work::Ticket {
                    history.setback = Some(next_setback(item, cause, now));
                } else if let Some(setback) = &mut history.setback {
                    (setback.at, setback.cause) = (now, cause.clone());
                }
                return;
            }
            _ => {
                history.setback.clone_from(&item.history.setback);
                if let Ending::Needless(Some(facts)) = ending {
                    stored.observe((**facts).clone());
                }
                return;
            }
        };
        history.mark_handled(fingerprint);
        let commit = commit.or_else(|| history.last_run.take()?.commit);
        history.last_run = Some(LastRun { work, ended_at: now, commit });
        history.setback = None;
    }
}

fn next_setback(item: &Item, cause: &str, now: Timestamp) -> Setback {
    Setback {
        count: item.history.setback.as_ref().map_or(0, |setback| setback.count) + 1,
        at: now,
        cause: cause.to_owned(),
        fingerprint: item.facts.fingerprint.clone(),
    }
}
