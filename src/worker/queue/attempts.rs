//! What the start and the end of a run change in the state.

use std::time::Duration;

use jiff::Timestamp;

use super::clock::{is_within, lasts};
use super::{AgentTrouble, Failures, Item, LastRun, RunResult, Start, State};
use crate::worker::harness::Ending;
use crate::worker::run::RunKind;

/// Longer than any calendar day.
pub const CAPS_LOOK_BACK: Duration = Duration::from_hours(26);
/// When an agent does not say when it will be back, one run finds out after this long.
const AGENT_RETRY: Duration = Duration::from_mins(30);
/// A subscription's longest limit is weekly.
const LONGEST_LIMIT: Duration = Duration::from_hours(8 * 24);

impl State {
    /// Counts the run as failed until it says otherwise. A ticket is the exception: after a kill its
    /// claim must be taken up at once, and the caps end a loop of crashes.
    pub fn begin(&mut self, item: &Item, work: RunKind, now: Timestamp) {
        self.starts.retain(|start| is_within(start.at, CAPS_LOOK_BACK, now));
        self.starts.push(Start { at: now, task: item.facts.task.clone(), work });
        if let Some(stored) =
            self.items.get_mut(&item.facts.key).filter(|_| work != RunKind::Ticket)
        {
            stored.history.failures =
                Some(one_more_failure(item, "agw was stopped during the run", now));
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
        let has_spent = ending.is_failure()
            || matches!(ending, Ending::Done | Ending::Interrupted { .. } | Ending::Stopped);
        if !has_spent {
            self.starts.retain(|start| (start.at, &start.task) != (began, &item.facts.task));
        }
        if let Some(remedy) = ending.remedy_for_all_runs() {
            let until = match ending {
                Ending::UsageLimit { until: Some(until), .. }
                    if lasts(*until, LONGEST_LIMIT, now) =>
                {
                    *until
                }
                _ => now + AGENT_RETRY,
            };
            self.agent_trouble =
                Some(AgentTrouble { cause: ending.to_string(), remedy, since: now, until });
        } else if *ending == Ending::Done {
            self.agent_trouble.take_if(|trouble| trouble.since < began);
        }
        let Some(stored) = self.items.get_mut(&item.facts.key) else { return };
        let history = &mut stored.history;
        let failure = match ending {
            Ending::NotStarted { cause } => Some(cause.clone()),
            _ => ending.is_failure().then(|| ending.to_string()),
        };
        if let Some(cause) = failure {
            if work == RunKind::Ticket {
                history.failures = Some(one_more_failure(item, &cause, now));
            } else if let Some(failures) = &mut history.failures {
                (failures.at, failures.cause) = (now, cause);
            }
            return;
        }
        let (dealt_with, commit) = match ending {
            Ending::Done => (facts.as_deref().unwrap_or(&item.facts), commit.clone()),
            // The owner stopped it, and would not want it back at the next poll.
            Ending::Stopped => (&item.facts, None),
            _ => {
                history.failures.clone_from(&item.history.failures);
                if let (Ending::Needless, Some(facts)) = (ending, facts) {
                    stored.observe((**facts).clone());
                }
                return;
            }
        };
        history.mark_handled(&dealt_with.fingerprint);
        let commit = commit.or_else(|| history.last_run.take()?.commit);
        history.last_run = Some(LastRun { work, ended_at: now, commit });
        history.failures = None;
    }
}

fn one_more_failure(item: &Item, cause: &str, now: Timestamp) -> Failures {
    Failures {
        count: item.history.failures.as_ref().map_or(0, |failures| failures.count) + 1,
        at: now,
        cause: cause.to_owned(),
        fingerprint: item.facts.fingerprint.clone(),
    }
}
