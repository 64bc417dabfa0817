//! Turns a ticket's result into drafts, and with `approval = "auto"` sends them. Any other draft of
//! the agent's waits for the owner.

use std::path::Path;

use anyhow::{Context, Result};

use super::claim::{Claim, Conclusion, WorkResult};
use super::{TicketsConfig, report};
use crate::worker::drafts::{self, Consent, Draft, End, Kind, Store, compose};
use crate::worker::feeds::Settings;
use crate::worker::hooks::{Hooks, Output};
use crate::worker::publish::{self, Blocker, Outcome, PublishContext};
use crate::worker::task::{ClosingComment, Task, TicketLink};
use crate::worker::workflow::work;

const MOST_PUSHES: usize = 3;

pub struct Handover<'a> {
    pub settings: &'a Settings,
    pub config: &'a TicketsConfig,
    pub task: &'a Task,
    pub claim: &'a Claim<'a>,
}

/// The report of an earlier claim says nothing about this one.
pub fn retire_earlier_report(task: &Task) -> Result<()> {
    let mut store = Store::sync(task)?;
    for draft in store.pending() {
        let is_report = matches!(draft.kind(), Some(Kind::TicketComment | Kind::TicketStatus));
        if is_report && !draft.is_protected() {
            let reason = "the ticket was made ready again".into();
            store.close(draft.id, End::Retired { reason })?;
        }
    }
    Ok(())
}

pub fn has_pending(task: &Task, kind: Kind) -> Result<bool> {
    Ok(drafts::pending(task)?.iter().any(|draft| draft.kind() == Some(kind)))
}

impl Handover<'_> {
    /// The post-hooks that have not run yet, the push and the request.
    pub fn code(&self, hooks: &Hooks, output: &mut Output) -> Result<()> {
        if !self.config.is_auto() {
            work::draft_post_hooks(self.task, hooks)?;
        }
        if self.task.remote.is_none() {
            output.say("The clone has no remote, so the work stays on its branch");
            return Ok(());
        }
        let (identifier, title) = (&self.claim.record.identifier, &self.claim.record.title);
        let (tracker, reference) = (self.config.tracker, self.config.tracker.reference(identifier));
        let push = compose(Kind::Push, &[], &format!("The work on {reference}."));
        let mut drafts = vec![self.open_or_new(Kind::Push, &push)?];
        let context = PublishContext::new(&self.settings.publish, self.task, false);
        if context.project().is_err() {
            output.say(
                "No [[forge]] in your config matches this clone, so agw opens no merge request",
            );
        } else if !context.has_request() {
            let title = [("title", &*tracker.headline(identifier, title))];
            let request = compose(Kind::OpenMr, &title, &format!("Fixes {reference}."));
            drafts.push(self.open_or_new(Kind::OpenMr, &request)?);
        }
        for draft in drafts.iter().filter(|_| self.config.is_auto()) {
            let is_push = draft.kind() == Some(Kind::Push);
            match if is_push { self.push(&push)? } else { self.send(draft)? } {
                Ok(said) => output.output(&said),
                // Signing may prompt, which nothing in the background does.
                Err(blocker @ Blocker::Unsigned) => {
                    output.say(&format!("The rest waits in `agw-run inbox`: {blocker}"));
                    break;
                }
                Err(blocker) => return Err(blocker).context(format!("cannot {}", draft.summary())),
            }
        }
        Ok(())
    }

    /// The closing comment and, if the ticket still `moves`, its final status.
    pub fn report(&self, result: &WorkResult, moves: bool) -> Result<()> {
        let statuses = &self.config.statuses;
        let status = match result.conclusion {
            Conclusion::Done => statuses.done.as_ref(),
            Conclusion::Failed => statuses.failed.as_ref(),
        };
        let move_to = |status: &String| {
            let text = compose(Kind::TicketStatus, &[("status", status)], "");
            Store::sync(self.task)?.write("ticket-status", &text)
        };
        let comment = self.draft_comment(&result.comment)?;
        let status = status.filter(|_| moves).map(move_to).transpose()?;

        let pending = drafts::pending(self.task)?;
        let awaits_push = result.conclusion == Conclusion::Done
            && !self.config.hooks_publish
            && self.task.remote.is_some()
            && pending.iter().any(|draft| draft.kind() == Some(Kind::Push));
        if !self.config.is_auto() || awaits_push {
            self.settings.notify(self.task, &pending);
            return Ok(());
        }
        match self.send(&comment)? {
            // It holds a secret that the masks missed.
            Err(Blocker::Blocked(_)) => {
                let plain = report::without_output(result.conclusion);
                self.send(&self.draft_comment(&plain.comment)?)??
            }
            sent => sent?,
        };
        status.map_or(Ok(()), |status| Ok(self.send(&status)?.map(drop)?))
    }

    fn draft_comment(&self, text: &str) -> Result<Draft> {
        let below = |folder: &Path| format!("{}/", folder.display());
        let text = text.replace(&below(&self.task.folder), "");
        let text = text.replace(&below(&self.settings.dirs.home), "~/");
        let text = compose(Kind::TicketComment, &[], &text);
        let draft = Store::sync(self.task)?.write("ticket-comment", &text)?;
        let mut link =
            TicketLink::load(self.task)?.context("the task is no longer linked to a ticket")?;
        let id = self.claim.record.report.clone();
        link.closing_comment = Some(ClosingComment { draft: draft.id, id });
        link.save(self.task).map(|()| draft)
    }

    /// Pushes until the remote has the task's last commit. A killed worker's push may arrive at any
    /// time, and then closes the draft or makes `--force-with-lease` fail.
    fn push(&self, text: &str) -> Result<Result<String, Blocker>> {
        let mut tries = 0;
        loop {
            let sent = self.send(&self.open_or_new(Kind::Push, text)?);
            let has_more = has_pending(self.task, Kind::Push)?;
            tries += 1;
            match sent {
                Ok(Ok(_)) if has_more && tries == MOST_PUSHES => {
                    anyhow::bail!("the branch kept getting new commits during the push")
                }
                Ok(Ok(_) | Err(Blocker::Stale(_))) | Err(_) if has_more && tries < MOST_PUSHES => {}
                sent => return sent,
            }
        }
    }

    /// The agent's own draft of this kind says more than agw can.
    fn open_or_new(&self, kind: Kind, text: &str) -> Result<Draft> {
        let mut store = Store::sync(self.task)?;
        let open = store.pending().into_iter().find(|draft| draft.kind() == Some(kind));
        open.map_or_else(|| store.write(&kind.to_string(), text), Ok)
    }

    /// Returns a line for the log, or what blocks the draft.
    fn send(&self, draft: &Draft) -> Result<Result<String, Blocker>> {
        let mut context = PublishContext::new(&self.settings.publish, self.task, false);
        context.holds_task = true;
        let preview = context.check(draft.id)?;
        let done = |url: String| Ok(Ok(format!("{}: {url}", draft.summary())));
        let approved = match preview.approve(Consent::Standing) {
            Ok(approved) => approved,
            Err(Blocker::AlreadySent(url)) => return done(url),
            Err(Blocker::Retired(reason)) => return done(reason),
            Err(blocker) => return Ok(Err(blocker)),
        };
        self.claim.ensure_held()?;
        let published = publish::publish(&self.settings.publish, approved, false, &|_| {});
        match published.with_context(|| format!("cannot {}", draft.summary()))? {
            Outcome::Sent { url, .. } | Outcome::AlreadySent { url } => done(url),
            Outcome::Changed(now) => match now.blocker().cloned() {
                Some(Blocker::Retired(reason)) => done(reason),
                Some(blocker) => Ok(Err(blocker)),
                None => Ok(Err(Blocker::Stale("it changed in the meantime".into()))),
            },
        }
    }
}
