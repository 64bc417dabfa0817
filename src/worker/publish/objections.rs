//! What speaks against an approval.

use super::prelude::*;
use crate::worker::forge::{PipelineState, ThreadKind, Topic, Verdict};

#[derive(Default)]
pub struct Objections {
    pub remarks: Vec<String>,
    /// One for each job, person and thread. A yes stands unless one is new.
    pub keys: Vec<String>,
}

pub fn to_approving(topic: &Topic, me: &str) -> Objections {
    let Some(request) = &topic.request else { return Objections::default() };
    let (mut remarks, mut keys) = (Vec::new(), Vec::new());
    let failed = request.pipeline.failed.iter().map(|job| &job.name);
    keys.extend(failed.clone().map(|name| format!("job {name}")));
    match (request.pipeline.state, request.pipeline.failed.len()) {
        (_, 1..) => remarks.push(format!("The pipeline fails: {}.", text::paths(failed))),
        (PipelineState::Failed, _) => remarks.push("The pipeline fails.".into()),
        _ => {}
    }
    keys.extend((!remarks.is_empty()).then(|| "pipeline".into()));
    for review in request.standing_reviews() {
        if review.verdict == Verdict::ChangesRequested && !review.author.is(me) {
            remarks.push(format!("{} has requested changes.", review.author.login));
            keys.push(format!("reviewer {}", review.author.login));
        }
    }
    let open =
        topic.threads.iter().filter(|it| it.kind == ThreadKind::Discussion && !it.is_resolved);
    match open.clone().count() {
        0 => {}
        1 => remarks.push("1 thread is open.".into()),
        open => remarks.push(format!("{open} threads are open.")),
    }
    // The owner's own are no news, such as those of the review that this approval ends.
    let of_others = open.filter(|thread| thread.notes.iter().any(|note| !note.author.is(me)));
    keys.extend(of_others.map(|thread| format!("thread {}", thread.id)));
    Objections { remarks, keys }
}
