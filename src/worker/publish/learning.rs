//! Where the owner's decisions meet the history: rules, earlier rejections and outcomes.

use super::prelude::*;
use crate::common::Dirs;
use crate::worker::git::FetchLimit;
use crate::worker::history::rules::Rules;
use crate::worker::history::{self, Followed};

/// As [`super::reject`], and the reason becomes a rule for the task's repository.
pub fn reject_always(dirs: &Dirs, task: &Task, ids: &[u32], reason: &str) -> Result<String> {
    let rules = Rules::of(dirs, task)?;
    rules.check(reason)?;
    let said = super::reject(task, ids, reason)?;
    rules.add(reason).with_context(|| format!("{said} But the rule was not saved"))?;
    Ok(format!("{said} The rule is in {}.", rules.path.display()))
}

/// Takes rejections back. Returns what to tell the owner.
pub fn reopen(dirs: &Dirs, task: &Task, ids: &[u32]) -> Result<String> {
    let mut store = Store::sync(task)?;
    let reasons = Vec::from_iter(ids.iter().filter_map(|id| match &store.get(*id).ok()?.end {
        Some(End::Rejected { reason }) => Some(reason.clone()),
        _ => None,
    }));
    let said = store.reopen_all(ids)?;
    let rules = Rules::of(dirs, task).ok().filter(|rules| reasons.iter().any(|it| rules.has(it)));
    Ok(rules.map_or(said.clone(), |rules| {
        format!("{said} Its rule stays in {}.", rules.path.display())
    }))
}

impl PublishContext<'_> {
    /// Records what has become of the task's sent notes. It asks the forge only if there are any.
    pub fn follow_notes(&self) -> Result<()> {
        if !self.has_request() || !Drafts::read(self.task)?.all().any(Draft::is_sent_review) {
            return Ok(());
        }
        let (topic, forge, me) = (self.topic()?, self.forge()?, self.me()?);
        let fetch_limit = &FetchLimit::at_most(self.project()?.0.timeout);
        history::follow(self.task, &Followed { topic, forge, me, asked_at: None, fetch_limit })
    }

    pub(super) fn remark_on_likeness(&self, preview: &mut Preview) {
        let draft = &preview.draft;
        let content =
            draft.content.as_ref().ok().filter(|_| draft.is_finding() && draft.end.is_none());
        let remark = content.and_then(|content| self.rejections().resembling(&content.body));
        preview.remarks.extend(remark);
    }
}
