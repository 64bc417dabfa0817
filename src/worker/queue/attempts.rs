//! What the start and the end of a run change in the state.

use std::time::Duration;

use jiff::Timestamp;

use super::clock::{is_within, lasts};
use super::{AgentTrouble, Failures, Item, RunResult, Start, State};
use crate::worker::harness::Ending;
use crate::worker::run::RunKind;

/// Longer than any calendar day.
pub const CAPS_LOOK_BACK: Duration = Duration::from_hours(26);
/// How long runs are held when the agent does not say when it is available again.
const AGENT_RETRY: Duration = Duration::from_mins(30);
/// A subscription's longest limit is weekly.
const LONGEST_LIMIT: Duration = Duration::from_hours(8 * 24);

impl State {
    /// Counts the run as failed until it ends, so that a crash counts too. A ticket is exempt: its
    /// claim must be resumed at once after a kill, and the caps end a loop of crashes.
    pub fn begin(&mut self, item: &Item, work: RunKind, now: Timestamp) {
        self.starts.retain(|start| is_within(start.at, CAPS_LOOK_BACK, now));
        self.starts.push(Start { at: now, task: item.facts.task.clone(), work });
        if work != RunKind::Ticket
            && let Some(stored) = self.items.get_mut(&item.facts.key)
        {
            stored.history.failures = one_more_failure(item, "agw was stopped during the run", now);
        }
    }

    /// `item` is as it was before [`Self::begin`].
    pub fn end(
        &mut self,
        item: &Item,
        work: RunKind,
        began: Timestamp,
        result: &RunResult,
        now: Timestamp,
    ) {
        let RunResult { ending, facts, commit } = result;
        let agent_ran = ending.is_failure()
            || matches!(ending, Ending::Done | Ending::Interrupted { .. } | Ending::Stopped);
        if !agent_ran {
            self.starts.retain(|start| (start.at, &start.task) != (began, &item.facts.task));
        }
        if let Some(remedy) = ending.remedy_for_all_runs() {
            let until = if let Ending::UsageLimit { until, .. } = ending { *until } else { None };
            let until = until.filter(|until| lasts(*until, LONGEST_LIMIT, now));
            let (cause, until) = (ending.to_string(), until.unwrap_or(now + AGENT_RETRY));
            self.agent_trouble = Some(AgentTrouble { cause, remedy, since: now, until });
        } else if *ending == Ending::Done {
            self.agent_trouble.take_if(|trouble| trouble.since < began);
        }
        let Some(stored) = self.items.get_mut(&item.facts.key) else { return };
        let history = &mut stored.history;
        let cause = match ending {
            Ending::Done => {
                let handled = &facts.as_deref().unwrap_or(&item.facts).fingerprint;
                return history.record_run(work, handled, commit.clone(), now);
            }
            // The owner stopped it, and would not want it back at the next poll.
            Ending::Stopped => return history.record_run(work, &item.facts.fingerprint, None, now),
            Ending::NotStarted { cause } => cause.clone(),
            _ if ending.is_failure() => ending.to_string(),
            _ => {
                history.failures.clone_from(&item.history.failures);
                if let (Ending::Needless, Some(facts)) = (ending, facts) {
                    stored.observe((**facts).clone());
                }
                return;
            }
        };
        if work == RunKind::Ticket {
            history.failures = one_more_failure(item, &cause, now);
        } else if let Some(failures) = &mut history.failures {
            (failures.at, failures.cause) = (now, cause);
        }
    }
}

fn one_more_failure(item: &Item, cause: &str, at: Timestamp) -> Option<Failures> {
    let count = item.history.failures.as_ref().map_or(0, |failures| failures.count) + 1;
    Some(Failures { count, at, cause: cause.into(), fingerprint: item.facts.fingerprint.clone() })
}
