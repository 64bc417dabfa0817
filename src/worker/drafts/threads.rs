//! Telling a new reply from what a draft's author had read.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::worker::forge::marker::is_marked;
use crate::worker::forge::{Anchor, Note, Thread, ThreadKind, Topic, Verdict};

/// The latest note of each thread, leaving out what the owner sent through agw.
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

/// A note or a verdict of the owner's on the forge.
pub struct OwnerActivity<'a> {
    /// It has no space in it.
    pub id: String,
    /// GitLab does not say when a verdict was given.
    pub at: Option<Timestamp>,
    pub verdict: Option<Verdict>,
    pub note: Option<&'a Note>,
    pub anchor: Option<&'a Anchor>,
    pub is_from_agw: bool,
}

pub fn verdict_id(verdict: Verdict, at: Option<Timestamp>) -> String {
    format!("{verdict:?}@{}", at.unwrap_or_default())
}

pub fn owner_activity<'a>(
    topic: &'a Topic,
    me: &'a str,
) -> impl Iterator<Item = OwnerActivity<'a>> {
    let notes = topic.threads.iter().flat_map(|it| it.notes.iter().map(move |note| (it, note)));
    let notes = notes.filter(move |(_, note)| note.author.is(me));
    let texts = notes.clone();
    let reviews = topic.request.iter().flat_map(|request| &request.reviews);
    let reviews = reviews.filter(move |it| it.author.is(me) && it.verdict != Verdict::Commented);
    let verdicts = reviews.map(move |review| {
        let is_its_text = |(thread, note): &(&Thread, &Note)| {
            thread.kind == ThreadKind::Summary(review.verdict) && Some(note.created_at) == review.at
        };
        let note = texts.clone().find(is_its_text).map(|(_, note)| note);
        OwnerActivity {
            id: verdict_id(review.verdict, review.at),
            at: review.at,
            verdict: Some(review.verdict),
            note,
            anchor: None,
            is_from_agw: note.is_some_and(|note| is_marked(&note.body)),
        }
    });
    verdicts.chain(notes.map(|(thread, note)| OwnerActivity {
        id: note.id.clone(),
        at: Some(note.created_at),
        verdict: None,
        note: Some(note),
        anchor: thread.anchor.as_ref(),
        is_from_agw: is_marked(&note.body),
    }))
}

/// The ids of [`last_notes`], and those of [`owner_activity`] under [`OWNERS`].
pub type LastNotes = BTreeMap<String, String>;

/// No forge gives a thread this id.
pub const OWNERS: &str = "the owner's";

pub fn last_note_ids(topic: &Topic, me: &str) -> LastNotes {
    let ids = owner_activity(topic, me).filter(|it| !it.is_from_agw).map(|it| it.id);
    let ids = ids.collect::<Vec<_>>().join(" ");
    let last = last_notes(topic, me).into_iter().map(|(id, note)| (id.into(), note.id.clone()));
    last.chain([(OWNERS.to_owned(), ids)]).collect()
}

/// By its id, or by the id of one of its notes.
pub fn find<'a>(topic: &'a Topic, id: &str) -> Option<&'a Thread> {
    let holds_note = |thread: &&Thread| thread.notes.iter().any(|note| note.id == id);
    topic.threads.iter().find(|thread| thread.id == id).or(topic.threads.iter().find(holds_note))
}
