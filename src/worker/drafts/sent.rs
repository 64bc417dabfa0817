//! What was sent, as a journal tells it.

use super::outcome::Outcome;
use std::path::PathBuf;

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;

use super::journal::Journal;
use super::{Action, Consent, Content, End, Event};

#[derive(Serialize)]
pub struct Sent {
    pub at: Timestamp,
    pub task: String,
    pub number: u32,
    pub summary: String,
    pub url: String,
    /// None where agw found the text on the forge without having sent it, as are the next two.
    pub destination: Option<String>,
    pub account: Option<String>,
    pub consent: Option<Consent>,
    /// The text that was posted, if the kind posts one.
    pub body: Option<String>,
    /// None unless it is a review note.
    pub outcome: Option<Outcome>,
}

pub fn in_journal(task: &str, path: PathBuf) -> Result<Vec<Sent>> {
    let journal = Journal::read(path)?;
    let sent = journal.entries.iter().filter_map(|entry| {
        let (id, url, verdict) = match &entry.event {
            Event::Closed { draft, end: End::Sent { url } } => (draft, url, None),
            Event::VerdictGiven { draft, url, approves } => (draft, url, Some(*approves)),
            _ => return None,
        };
        let draft = journal.drafts.get(id)?;
        let sending = journal.entries.iter().rev().find_map(|entry| match &entry.event {
            Event::Sending { draft, text, destination, account, consent, .. } if draft == id => {
                Some((text, destination, account, *consent))
            }
            _ => None,
        });
        let mut content = Content::parse(sending.map_or(&draft.current.text, |it| it.0)).ok()?;
        content.action = match (verdict, content.action) {
            (Some(approves), _) => Action::Verdict { approves },
            (None, Action::Verdict { approves }) if draft.given_verdict == Some(approves) => {
                Action::Note
            }
            (None, action) => action,
        };
        Some(Sent {
            at: entry.at,
            task: task.to_owned(),
            number: draft.number,
            outcome: draft.outcome().filter(|_| journal.is_review_note(task, draft)),
            summary: content.summary(),
            url: url.clone(),
            destination: sending.map(|it| it.1.clone()),
            account: sending.map(|it| it.2.clone()),
            consent: sending.map(|it| it.3),
            body: (content.kind().posts_its_body() && verdict.is_none()).then_some(content.body),
        })
    });
    Ok(sent.collect())
}
