//! Stores what a preview has found out about a draft.

use super::open_request;
use super::prelude::*;
use crate::worker::drafts::{Blocked, compose};

impl PublishContext<'_> {
    /// Previews a draft and records the result. One that is sent or pointless by now is closed.
    pub fn check(&self, id: u32) -> Result<Preview> {
        Ok(self.check_these(&Drafts::sync(self.task)?, &[id])?.remove(0))
    }

    /// [`Self::check`] of several, with one reading of the forge.
    pub fn check_each(&self, ids: &[u32]) -> Result<Vec<Preview>> {
        let drafts = Drafts::sync(self.task)?;
        self.read_ahead_for(drafts.all().filter(|draft| ids.contains(&draft.id)));
        self.check_these(&drafts, ids)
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
            let ids = Vec::from_iter(pending.iter().map(|draft| draft.id));
            previews.extend(self.check_these(&drafts, &ids)?);
        }
    }

    /// Storing blockers reads the whole journal, so it is done for many drafts at once.
    fn check_these(&self, drafts: &Drafts, ids: &[u32]) -> Result<Vec<Preview>> {
        let (mut previews, mut stored) = (Vec::new(), 0);
        for id in ids {
            let preview = self.preview(drafts, *id)?;
            if end_of(&preview).is_some() {
                // Before it is closed, since an earlier draft may be waiting for just that.
                self.record_blockers(&previews[stored..])?;
                stored = previews.len() + 1;
            }
            previews.push(self.record(preview)?);
        }
        self.record_blockers(&previews[stored..]).map(|()| previews)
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
        if let Some(end) = end_of(&preview) {
            self.close(&mut preview, end)?;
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
    fn record_blockers(&self, previews: &[Preview]) -> Result<()> {
        if previews.is_empty() {
            return Ok(());
        }
        let (mut store, mut found) = (Store::sync(self.task)?, Vec::new());
        for preview in previews.iter().filter(|preview| !preview.is_being_revised) {
            let (id, version) = (preview.draft.id, preview.draft.current.line);
            let is_same = store.get(id)?.current.line == version;
            if is_same && matches!(preview.blocker(), Some(Blocker::Stale(_))) {
                store.unaccept(id)?;
            }
            let blocked = match preview.blocker().cloned() {
                Some(Blocker::Unchecked(_)) => continue,
                Some(Blocker::Blocked(reason) | Blocker::Stale(reason)) => Some((reason, None)),
                Some(Blocker::Follows(reason)) => Some((reason, Some(store.closed_count()))),
                _ => None,
            };
            found.push((id, blocked.map(|(reason, closed)| Blocked { version, reason, closed })));
        }
        store.update_checks(|checks| {
            for (id, blocked) in found {
                match blocked {
                    Some(blocked) => checks.blocked.insert(id, blocked),
                    None => checks.blocked.remove(&id),
                };
            }
        })
    }
}

/// For a draft that is sent or pointless by now.
fn end_of(preview: &Preview) -> Option<End> {
    match preview.blocker()? {
        Blocker::AlreadySent(url) => Some(End::Sent { url: url.clone() }),
        Blocker::Retired(reason) => Some(End::Retired { reason: reason.clone() }),
        _ => None,
    }
}
