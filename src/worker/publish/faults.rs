//! What would keep an agent's draft from being sent, as far as the agent can correct it. No forge
//! is asked.

use super::prelude::*;
use super::{anchor, body};
use crate::worker::drafts::proof;
use crate::worker::forge::has_suggestion;

pub struct DraftCheck<'a> {
    /// Or the copy of it in which the agent works.
    pub task: &'a Task,
    /// The change whose lines the drafts count.
    pub range: &'a Range,
    /// Empty where the agent was given no threads.
    pub threads: &'a threads::LastNotes,
    /// None if the owner may have asked for a mention or a path.
    pub home: Option<&'a std::path::Path>,
}

impl DraftCheck<'_> {
    /// The cause and the remedy.
    pub fn fault(&self, draft: &str) -> Option<String> {
        self.check(draft)
            .err()
            .map(|cause| text::one_line(&mask::mask_credible(&cause.to_string()), 400))
    }

    fn check(&self, draft: &str) -> Result<()> {
        let content = Content::parse(draft).map_err(Blocker::Malformed)?;
        if let Action::Inline(place) = &content.action {
            let at = anchor::locate(&self.task.clone, self.range, place)?;
            if !at.diff.is_touched {
                block!(
                    "the change does not touch {}; choose a line that the diff shows, or make this a `kind: note`",
                    place.path
                );
            } else if !at.diff.is_in_hunk(at.last) {
                block!(
                    "the diff does not show {place}; choose a line that it shows, or make this a `kind: note`"
                );
            } else if has_suggestion(&content.body) && place.side == Side::Old {
                block!(
                    "a `suggestion` can only replace lines of the new side; use a plain code fence"
                );
            }
        }
        let is_unknown = |id: &&str| {
            !self.threads.is_empty()
                && !self.threads.contains_key(*id)
                && !self.threads.values().any(|note| note == id)
        };
        if let Some(id) = content.thread().filter(is_unknown) {
            block!("there is no thread {id}; take the id from _scratch/context/threads.md");
        }
        if let Some(path) = &content.proof {
            proof::read_script(self.task, path)?
                .with_context(|| format!("there is no {path}; write it, or remove `proof`"))?;
        }
        if content.kind().posts_its_body() { self.check_text(&content.body) } else { Ok(()) }
    }

    fn check_text(&self, text: &str) -> Result<()> {
        if mask::holds_secret(text) {
            block!(
                "the text contains what looks like a token or a key; describe it without quoting it"
            );
        } else if let Some(command) = body::slash_command(text) {
            block!(
                "a forge could run the line {command} as a command; put it in backticks, or remove it"
            );
        }
        match self.home.and_then(|home| body::remarks(text, home).into_iter().next()) {
            Some(remark) => {
                block!("{remark} Remove that, or put a name from the code in backticks.")
            }
            None => Ok(()),
        }
    }
}
