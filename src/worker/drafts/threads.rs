//! Telling a new reply from what a draft's author had read, and agw's notes from other people's.

use std::collections::BTreeMap;

use crate::worker::forge::{Note, Thread, ThreadKind, Topic};

const MARKER_START: &str = "<!-- agw:";

/// What ends each text that agw posts. Forges keep it and do not show it.
pub fn marker(id: &str) -> String {
    format!("{MARKER_START}{id} -->")
}

pub fn is_marked(body: &str) -> bool {
    without_marker(body).len() < body.trim_end().len()
}

pub fn without_marker(body: &str) -> &str {
    let body = body.trim_end();
    let is_id = |rest: &str| rest.strip_suffix(" -->").is_some_and(|id| !id.contains(' '));
    body.rsplit_once(MARKER_START)
        .filter(|(_, rest)| is_id(rest))
        .map_or(body, |it| it.0.trim_end())
}

/// The note that had the last word in each thread, leaving out what the owner sent through agw.
/// A comment that stands alone is answered by the next one in the general conversation.
pub fn last_notes<'a>(topic: &'a Topic, me: &str) -> BTreeMap<&'a str, &'a Note> {
    let counts = |note: &&Note| !(note.author.is(me) && is_marked(&note.body));
    let stands_alone = |thread: &Thread| thread.kind != ThreadKind::Discussion;
    let general = (topic.threads.iter().filter(|thread| stands_alone(thread)))
        .flat_map(|thread| &thread.notes)
        .filter(|note| !note.author.is_bot)
        .rfind(counts);
    let last_of = |thread: &'a Thread| {
        let own = thread.notes.iter().rfind(counts).or(thread.notes.first())?;
        let later = general.filter(|it| stands_alone(thread) && it.created_at >= own.created_at);
        Some((&*thread.id, later.unwrap_or(own)))
    };
    topic.threads.iter().filter_map(last_of).collect()
}

/// [`last_notes`] by their ids, to remember.
pub type LastNotes = BTreeMap<String, String>;

pub fn last_note_ids(topic: &Topic, me: &str) -> LastNotes {
    last_notes(topic, me).into_iter().map(|(id, note)| (id.into(), note.id.clone())).collect()
}

/// By its id, or by the id of one of its notes.
pub fn find<'a>(topic: &'a Topic, id: &str) -> Option<&'a Thread> {
    let holds_note = |thread: &&Thread| thread.notes.iter().any(|note| note.id == id);
    topic.threads.iter().find(|thread| thread.id == id).or(topic.threads.iter().find(holds_note))
}
