//! Several drafts as one review, and the confirmation that binds to exactly those.

use super::prelude::*;
use crate::common::error::problem;

#[derive(Clone, Debug, Default)]
pub struct Review {
    /// What a confirmation sends, in order.
    pub members: Vec<Preview>,
    /// Each has a blocker.
    pub left_out: Vec<Preview>,
}

/// A confirmation for each member of a review. It cannot be copied or stored, and a send uses it
/// up.
#[derive(Debug)]
pub struct ApprovedReview(pub(super) Vec<Preview>);

impl Review {
    pub fn of(mut previews: Vec<Preview>) -> Result<Self> {
        previews.sort_by_key(|preview| preview.draft.order());
        let is_alone = |it: &&Preview| it.draft.kind().is_some_and(|kind| !kind.is_for_a_review());
        if let Some(Preview { draft, .. }) = previews.iter().find(is_alone) {
            let cause =
                format!("draft {} ({}) cannot be part of a review", draft.number, draft.summary());
            return Err(problem(cause, "send it by itself"));
        }
        let ready =
            Vec::from_iter(previews.iter().filter(|it| it.plan.is_ok()).map(|it| it.draft.id));
        let (mut members, left_out): (Vec<_>, _) = (previews.into_iter())
            .partition(|it| ready.contains(&it.follows.unwrap_or(it.draft.id)));
        if members.iter().filter(|it| it.draft.approves().is_some()).count() > 1 {
            return Err(problem("a review takes one verdict", "leave the others out"));
        }
        // Last, since an approval can merge the request.
        members.sort_by_key(|member| member.draft.approves().is_some());
        // GitLab takes one reply to a thread in a review.
        let mut answered = std::collections::BTreeSet::new();
        for Preview { plan, subject, .. } in &mut members {
            if let (Ok(plan), Some(first)) = (plan, subject.thread.first()) {
                plan.part = plan.part.take().filter(|_| answered.insert(first.id.clone()));
            }
        }
        Ok(Self { members, left_out })
    }

    /// Whether the forge takes this member only in a call of its own.
    pub fn goes_apart(&self, member: &Preview) -> bool {
        self.members.len() > 1 && part_of(member).is_none()
    }

    /// Whether confirming `shown` also confirms this. What was sent since does not count.
    pub fn is_as_shown(&self, shown: &[Preview]) -> bool {
        let is_sent = |it: &Preview| matches!(it.blocker(), Some(Blocker::AlreadySent(_)));
        let was_shown = |now: &Preview| {
            shown.iter().any(|it| it.draft.id == now.draft.id && now.is_as_shown(it))
        };
        self.members.iter().all(was_shown)
            && (self.left_out.iter().filter(|it| !is_sent(it)))
                .all(|now| shown.iter().all(|it| it.draft.id != now.draft.id))
    }

    /// Call it only for a review that the owner was shown.
    pub fn approve(self) -> Result<ApprovedReview> {
        anyhow::ensure!(!self.members.is_empty(), "none of these can be sent");
        Ok(ApprovedReview(self.members))
    }
}

pub(super) fn part_of(preview: &Preview) -> Option<(&Plan, &Part)> {
    let plan = preview.plan.as_ref().ok()?;
    Some((plan, plan.part.as_ref()?))
}
