//! Turns a ticket's result into drafts. With `approval = "auto"`, it sends those that it names
//! itself; whatever else an agent has drafted waits for the owner.

use std::path::Path;

use anyhow::{Context, Result};

use super::claim::{Claim, Verdict, WorkResult};
use super::link::{ClosingComment, Link};
use super::log::Transcript;
use super::{Approval, Hooks, TicketsConfig, report};
use crate::worker::App;
use crate::worker::drafts::{self, Consent, Draft, End, Kind, Store, compose, notify};
use crate::worker::publish::{self, Desk, Hold, Outcome};
use crate::worker::task::Task;

const MOST_PUSHES: usize = 3;

pub struct Handover<'a> {
    pub app: &'a App,
    pub config: &'a TicketsConfig,
    pub task: &'a Task,
    pub claim: &'a Claim<'a>,
}

impl Handover<'_> {
    /// The report of an earlier go at the ticket says nothing about this one.
    pub fn retire_earlier_report(&self) -> Result<()> {
        let mut store = Store::open(self.task)?;
        for draft in store.pending() {
            let is_report = matches!(draft.kind(), Some(Kind::TicketComment | Kind::TicketStatus));
            if is_report && !draft.is_protected() {
                let reason = "the ticket was made ready again".into();
                store.close(draft.id, End::Retired { reason })?;
            }
        }
        Ok(())
    }

    /// The post-hooks that have not run yet, the push and the request.
    pub fn code(&self, hooks: &Hooks, transcript: &mut Transcript) -> Result<()> {
        if !self.is_auto() {
            draft_post_hooks(self.task, hooks)?;
        }
        if self.task.remote.is_none() {
            transcript.say("The clone has no remote, so the work stays on its branch");
            return Ok(());
        }
        let (identifier, title) = (&self.claim.record.identifier, &self.claim.record.title);
        let push = compose(Kind::Push, &[], &format!("The work on {identifier}."));
        let mut drafts = vec![self.open_or_new(Kind::Push, &push)?];
        let desk = Desk::new(self.app, self.task, false);
        if desk.project().is_err() {
            transcript.say("No [[forge]] serves this clone, so agw opens no request");
        } else if !desk.has_request() {
            let title = [("title", &*format!("{identifier}: {title}"))];
            let request = compose(Kind::OpenMr, &title, &format!("Fixes {identifier}."));
            drafts.push(self.open_or_new(Kind::OpenMr, &request)?);
        }
        for draft in drafts.iter().filter(|_| self.is_auto()) {
            let sent =
                if draft.kind() == Some(Kind::Push) { self.push(&push) } else { self.send(draft) };
            match sent? {
                Ok(said) => transcript.output(&said),
                // Signing may prompt, which nothing in the background does.
                Err(hold @ Hold::Unsigned) => {
                    transcript.say(&format!("The rest waits in `agw-run inbox`: {hold}"));
                    break;
                }
                Err(hold) => return Err(hold).context(format!("cannot {}", draft.summary())),
            }
        }
        Ok(())
    }

    /// The closing comment and, if the ticket still `moves`, its final status.
    pub fn report(&self, result: &WorkResult, moves: bool) -> Result<()> {
        let statuses = &self.config.statuses;
        let status = match result.verdict {
            Verdict::Done => Some(&statuses.done),
            Verdict::Failed => statuses.failed.as_ref(),
        };
        let move_to = |status: &String| {
            let text = compose(Kind::TicketStatus, &[("status", status)], "");
            Store::open(self.task)?.write("ticket-status", &text)
        };
        let comment = self.draft_comment(&result.comment)?;
        let status = status.filter(|_| moves).map(move_to).transpose()?;

        let pending = drafts::pending(self.task)?;
        let awaits_push = result.verdict == Verdict::Done
            && !self.config.hooks_publish
            && self.task.remote.is_some()
            && pending.iter().any(|draft| draft.kind() == Some(Kind::Push));
        if !self.is_auto() || awaits_push {
            notify::ready(self.app, self.task, &pending);
            return Ok(());
        }
        match self.send(&comment)? {
            // It holds a secret that the masks missed.
            Err(Hold::Blocked(_)) => {
                self.send(&self.draft_comment(&report::without_output(result.verdict).comment)?)??
            }
            sent => sent?,
        };
        status.map_or(Ok(()), |status| Ok(self.send(&status)?.map(drop)?))
    }

    fn draft_comment(&self, text: &str) -> Result<Draft> {
        let below = |folder: &Path| format!("{}/", folder.display());
        let text =
            text.replace(&below(&self.task.folder), "").replace(&below(&self.app.dirs.home), "~/");
        let text = compose(Kind::TicketComment, &[], &text);
        let draft = Store::open(self.task)?.write("ticket-comment", &text)?;
        let mut link = Link::load(self.task)?.context("the task has lost its ticket")?;
        let id = self.claim.record.report.clone();
        link.closing_comment = Some(ClosingComment { draft: draft.id, id });
        link.save(self.task).map(|()| draft)
    }

    /// Until the remote has the task's last commit. The push of a worker that was killed may land
    /// at any time, and then closes the draft or defeats the lease.
    fn push(&self, text: &str) -> Result<Result<String, Hold>> {
        let mut tries = 0;
        loop {
            let sent = self.send(&self.open_or_new(Kind::Push, text)?);
            let has_more =
                drafts::pending(self.task)?.iter().any(|it| it.kind() == Some(Kind::Push));
            tries += 1;
            match sent {
                Ok(Ok(_)) if has_more && tries == MOST_PUSHES => {
                    anyhow::bail!("the branch keeps moving")
                }
                Ok(Ok(_) | Err(Hold::Stale(_))) | Err(_) if has_more && tries < MOST_PUSHES => {}
                sent => return sent,
            }
        }
    }

    /// The agent's own draft of this kind says more than agw can.
    fn open_or_new(&self, kind: Kind, text: &str) -> Result<Draft> {
        let mut store = Store::open(self.task)?;
        let open = store.pending().into_iter().find(|draft| draft.kind() == Some(kind));
        open.map_or_else(|| store.write(&kind.to_string(), text), Ok)
    }

    /// What came of it, or what holds it back.
    fn send(&self, draft: &Draft) -> Result<Result<String, Hold>> {
        let mut desk = Desk::new(self.app, self.task, false);
        desk.holds_task = true;
        let review = desk.review(draft.id)?;
        let done = |url: String| Ok(Ok(format!("{}: {url}", draft.summary())));
        let approved = match review.approve(Consent::Standing) {
            Ok(approved) => approved,
            Err(Hold::AlreadySent(url)) => return done(url),
            Err(Hold::Retired(reason)) => return done(reason),
            Err(hold) => return Ok(Err(hold)),
        };
        self.claim.ensure_held()?;
        let published = publish::publish(self.app, approved, false, &|_| {});
        match published.with_context(|| format!("cannot {}", draft.summary()))? {
            Outcome::Sent { url, .. } | Outcome::AlreadySent { url } => done(url),
            Outcome::Changed(now) => match now.hold().cloned() {
                Some(Hold::Retired(reason)) => done(reason),
                hold => Ok(Err(hold.unwrap_or(Hold::Stale("it changed meanwhile".into())))),
            },
        }
    }

    fn is_auto(&self) -> bool {
        self.config.approval == Approval::Auto
    }
}

/// The name of the draft's file, if there are any post-hooks.
pub fn draft_post_hooks(task: &Task, hooks: &Hooks) -> Result<Option<String>> {
    if hooks.post().is_empty() {
        return Ok(None);
    }
    let text = compose(Kind::PostHooks, &[], "The commands come from your config file.");
    Ok(Some(Store::open(task)?.write("post-hooks", &text)?.file))
}
