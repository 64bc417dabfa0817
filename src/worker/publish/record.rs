//! Stores what a preview has found out about a draft.

use super::open_request;
use super::prelude::*;
use crate::worker::drafts::{Blocked, compose};

impl PublishContext<'_> {
    /// Previews a draft and records the result. One that is sent or pointless by now is closed.
    pub fn check(&self, id: u32) -> Result<Preview> {
        self.record(self.preview(&Drafts::sync(self.task)?, id)?)
    }

    /// [`Self::check`] of several, with one reading of the forge.
    pub fn check_each(&self, ids: &[u32]) -> Result<Vec<Preview>> {
        let drafts = Drafts::sync(self.task)?;
        self.read_ahead_for(drafts.all().filter(|draft| ids.contains(&draft.id)));
        ids.iter().map(|id| self.record(self.preview(&drafts, *id)?)).collect()
    }

    /// [`Self::check`] of each open draft, in the order in which to send them.
    pub fn check_all(&self) -> Result<Vec<Preview>> {
        let mut previews: Vec<Preview> = Vec::new();
        // A check may write a new draft.
        loop {
            let drafts = Drafts::sync(self.task)?;
            let mut pending = drafts.pending();
            pending.retain(|draft| previews.iter().all(|preview| preview.draft.id != draft.id));
            if pending.is_empty() {
                previews.sort_by_key(|preview| preview.draft.order());
                return Ok(previews);
            }
            self.read_ahead_for(pending.iter());
            for draft in pending {
                previews.push(self.record(self.preview(&drafts, draft.id)?)?);
            }
        }
    }

    fn record(&self, mut preview: Preview) -> Result<Preview> {
        open_request::link(self)?;
        if let Some(approves) = preview.found_verdict.take() {
            let (draft, url) = (preview.draft.id, self.topic()?.url.clone());
            let mut store = Store::sync(self.task)?;
            // The send itself, or another check, may have recorded it during the preview.
            let lacks_it = |it: &Draft| it.end.is_none() && it.given_verdict != Some(approves);
            if store.get(draft).is_ok_and(lacks_it) {
                store.record(Event::VerdictGiven { draft, approves, url })?;
            }
        }
        if preview.shows_new_notes {
            preview.seen = Some(threads::last_note_ids(self.topic()?, self.me()?));
        }
        if self.is_shown {
            preview.mark_shown(self.task)?;
        }
        match preview.blocker().cloned() {
            Some(Blocker::AlreadySent(url)) => self.close(&mut preview, End::Sent { url })?,
            Some(Blocker::Retired(reason)) => self.close(&mut preview, End::Retired { reason })?,
            _ if preview.is_being_revised => {}
            _ => self.record_blocker(&preview)?,
        }
        Ok(preview)
    }

    /// A push that turns out to have gone through may lack the task's latest commits.
    fn close(&self, preview: &mut Preview, end: End) -> Result<()> {
        let was_open_push = preview.draft.end.is_none() && preview.draft.kind() == Some(Kind::Push);
        let has_more = was_open_push && matches!(end, End::Sent { .. }) && !self.is_pushed()?;
        let mut store = Store::sync(self.task)?;
        store.close(preview.draft.id, end)?;
        if has_more && store.pending().iter().all(|draft| draft.kind() != Some(Kind::Push)) {
            let why = "These commits were made after the last push.";
            let number = store.write("push", &compose(Kind::Push, &[], why))?.number;
            preview.remark(format!("Later commits are not pushed yet; they are draft {number}."));
        }
        Ok(())
    }

    /// For the queue, which counts only the drafts that can be sent.
    fn record_blocker(&self, preview: &Preview) -> Result<()> {
        let (mut store, draft) = (Store::sync(self.task)?, &preview.draft);
        let is_same = store.get(draft.id)?.current.line == draft.current.line;
        if is_same && matches!(preview.blocker(), Some(Blocker::Stale(_))) {
            store.unaccept(draft.id)?;
        }
        let (reason, closed) = match preview.blocker().cloned() {
            Some(Blocker::Unchecked(_)) => return Ok(()),
            Some(Blocker::Blocked(reason) | Blocker::Stale(reason)) => (reason, None),
            Some(Blocker::Follows(reason)) => (reason, Some(store.closed_count())),
            _ => return store.update_checks(|checks| drop(checks.blocked.remove(&draft.id))),
        };
        let blocked = Blocked { version: draft.current.line, reason, closed };
        store.update_checks(|checks| drop(checks.blocked.insert(draft.id, blocked)))
    }
}
