//! Objections to an approval or a merge.

use jiff::Timestamp;

use super::digest;
use super::prelude::*;
use crate::worker::forge::{Note, PipelineState, Thread, ThreadKind, Topic, Verdict};

#[derive(Default)]
pub struct Objections {
    pub remarks: Vec<String>,
    /// One for each job, person, thread and comment. A confirmation stays valid unless one is new.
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
    if let halted @ [_, ..] = &request.pipeline.halted[..] {
        remarks.push(format!("The pipeline has not finished: {}.", text::paths(halted)));
        keys.extend(halted.iter().map(|name| format!("halted {name}")));
    }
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

/// Also returns the comments to show, since any of them may say "do not merge".
pub fn to_merging(topic: &Topic, me: &str, drafted_at: Timestamp) -> (Objections, Vec<Note>) {
    let (mut found, comments) = (to_approving(topic, me), comments(topic, me, drafted_at));
    found.keys.extend(comments.iter().map(|it| format!("note {}", digest(&[&it.id, &it.body]))));
    found.remarks.extend(comments.last().map(|last| {
        let (count, start) =
            (text::count(comments.len(), "comment"), text::one_line(&last.body, 100));
        format!("{count} to read (new or unanswered). {} wrote: {start}", last.author.login)
    }));
    (found, comments)
}

/// What others wrote after the draft, or the owner has not answered. Oldest first.
fn comments(topic: &Topic, me: &str, drafted_at: Timestamp) -> Vec<Note> {
    let own_last = |thread: &Thread| {
        thread.notes.iter().rfind(|note| note.author.is(me)).map(|note| note.created_at)
    };
    let general = topic.threads.iter().filter(|it| it.anchor.is_none()).filter_map(own_last).max();
    let mut found = Vec::new();
    for thread in &topic.threads {
        // The general conversation has no replies: any later note of the owner's answers.
        let answered_at =
            if thread.kind == ThreadKind::Discussion { own_last(thread) } else { general };
        // GitHub and Gitea count whole seconds, so a tie is shown.
        let is_unread = |note: &&Note| {
            let is_report = note.author.is_bot && thread.anchor.is_none();
            note.created_at.as_second() >= drafted_at.as_second()
                || !(thread.is_resolved || is_report || answered_at > Some(note.created_at))
        };
        found.extend(thread.notes.iter().filter(|it| !it.author.is(me)).filter(is_unread).cloned());
    }
    found.sort_by_key(|note| note.created_at);
    found
}
