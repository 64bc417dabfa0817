//! What speaks against an approval.

use super::prelude::*;
use crate::worker::forge::{PipelineState, ThreadKind, Topic, Verdict};

pub fn to_approving(topic: &Topic, me: &str) -> Vec<String> {
    let Some(request) = &topic.request else { return Vec::new() };
    let mut found = Vec::new();
    let failed = request.pipeline.failed.iter().map(|job| &job.name);
    match (request.pipeline.state, request.pipeline.failed.len()) {
        (_, 1..) => found.push(format!("The pipeline fails: {}.", text::paths(failed))),
        (PipelineState::Failed, _) => found.push("The pipeline fails.".into()),
        _ => {}
    }
    for review in request.standing_reviews() {
        if review.verdict == Verdict::ChangesRequested && !review.author.is(me) {
            found.push(format!("{} has requested changes.", review.author.login));
        }
    }
    let threads = topic.threads.iter().filter(|it| it.kind == ThreadKind::Discussion);
    match threads.filter(|thread| !thread.is_resolved).count() {
        0 => {}
        1 => found.push("1 thread is open.".into()),
        open => found.push(format!("{open} threads are open.")),
    }
    found
}
