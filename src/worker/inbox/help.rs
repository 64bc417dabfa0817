//! The list of keys, and the few that the last row of the screen names.

use super::input::Question;
use super::model::{Inbox, Mode, Tab};
use super::pager::Pager;
use crate::worker::drafts::Kind;
use crate::worker::publish::Blocker;
use crate::worker::publish::view::{Page, Tone};

type Keys = &'static [(&'static str, &'static str)];

const DRAFTS: Keys = &[
    ("y", "Accept a note or verdict into the review; send other kinds"),
    ("Y", "Send this draft now, without the rest of the review"),
    ("S", "Show the review; press y there to send it"),
    ("n X", "Reject this draft; reject all that are not accepted"),
    ("A", "Reject it, and make the reason a rule for this repository"),
    ("u", "Undo accepting this draft, or undo the last rejection"),
    ("e r", "Edit it in $VISUAL or $EDITOR; ask the agent for a rewrite"),
    ("P", "Add its proof script to the text"),
    ("w V", "Write your own note; approve or request changes"),
    ("Enter s", "Skip to the next undecided draft"),
    ("c", "Check again that the draft can be sent"),
];
const MOVING: Keys = &[
    ("Tab ⇧Tab J K", "The next or the previous item"),
    ("← → h l", "The previous or the next tab of this item"),
    ("b d L", "Show the summary; the diff; the last run's log"),
    ("↑ ↓ j k", "Scroll"),
    ("Space PgUp g G", "Scroll by a page, or to either end"),
    ("q", "Quit"),
];
const QUEUE: Keys = &[
    ("/", "Filter the queue; Esc clears the filter"),
    ("p R", "Poll now; run an agent on this item now"),
    ("z", "Snooze the item until it changes, or end the snooze"),
    ("o a", "Open it in the browser; take over the agent's session"),
];
const DIFF: Keys = &[
    ("] [ f", "The next or the previous file; choose from the list"),
    ("} {", "The next or the previous draft or thread"),
    (". ,", "The next or the previous change"),
    ("/ n N", "Search; the next or the previous match, until Esc"),
    ("+ -", "More or less context in this file"),
    ("i", "Show only what changed since your last review (on or off)"),
    ("w", "Write a note on this line, or a reply in this thread"),
    ("v", "Begin a range of lines for a note"),
    ("x", "Resolve this thread"),
    ("Enter", "Open the draft under the cursor"),
];

pub fn page(tab: Tab) -> Pager {
    let mut sections =
        [("Drafts", DRAFTS), ("Moving", MOVING), ("The queue", QUEUE), ("The diff", DIFF)];
    sections.rotate_right(usize::from(tab == Tab::Diff));
    let (mut page, mut pager) = (Page::default(), Pager::default());
    for (heading, keys) in sections {
        page.heading(heading);
        keys.iter()
            .for_each(|(key, what)| page.add(Tone::Plain, "", &format!("{key:>14}  {what}")));
    }
    pager.set(Page::default(), page, 0);
    pager
}

/// Each is a key, a space and what it does. The most useful come first.
pub fn hints(inbox: &Inbox) -> Vec<&'static str> {
    let listed = |hints: &'static str| Vec::from_iter(hints.split(", "));
    match &inbox.mode {
        Mode::Help(_) => return listed("↑↓ scroll, any-other-key back"),
        Mode::Verdict => return listed("a approve, r request changes, Esc cancel"),
        Mode::Typing(question, _) => {
            return listed(match **question {
                Question::Text(..) => "Enter save, ^J new line, ^O editor, Esc cancel",
                Question::Reason(..) => "Enter reject, Esc cancel",
                Question::File => "↑↓ choose, Enter go, Esc cancel",
                _ => "Enter done, Esc cancel",
            });
        }
        Mode::Reading => {}
    }
    let Some(item) = inbox.item() else { return listed("p poll, / filter, q quit") };
    let mut hints = Vec::new();
    if let Some(preview) = inbox.preview() {
        let is_accepted = preview.draft.kind().is_some_and(Kind::is_for_a_review)
            && !inbox.app.config.inbox.send_at_once;
        hints.push(match preview.blocker() {
            _ if preview.draft.is_accepted => "u unaccept",
            _ if is_accepted && preview.may_be_accepted().is_ok() => "y accept",
            None if inbox.tab == Tab::Diff => "y open",
            None => "y send",
            Some(Blocker::Unsigned) => "y sign",
            Some(_) => "c check",
        });
        hints.extend(listed("n reject, e edit, r rewrite"));
        let script = preview.draft.proof.as_ref().and_then(|proof| proof.script.as_ref().ok());
        hints.extend(script.filter(|it| !preview.body.contains(it.trim())).map(|_| "P add script"));
    }
    let review = item.accepted().next().map(|_| "S review");
    let card = item.diff.as_ref().and_then(|diff| diff.card());
    let (first, rest) = match inbox.tab {
        Tab::Draft(_) => (
            "s skip, d diff",
            "A reject always, Y send now, X reject all, w write, V verdict, o browser",
        ),
        Tab::Review if matches!(item.review(), Some(Ok(it)) if !it.members.is_empty()) => {
            return listed(
                "y send the review, ← drafts, V verdict, w write, Tab next item, q quit",
            );
        }
        Tab::Review => return listed("c check, ← drafts, Tab next item, q quit"),
        Tab::Diff if inbox.preview().is_some() => {
            ("} next note", "] next file, w write, b summary")
        }
        Tab::Diff
            if card.and_then(|it| it.thread.as_ref()).is_some_and(|it| item.is_resolved(it)) =>
        {
            ("} next note", "] next file, V verdict, b summary")
        }
        Tab::Diff if card.is_some() => {
            ("w reply, x resolve, } next note", "] next file, V verdict, b summary")
        }
        Tab::Diff => (
            "w write, } next note, ] next file",
            "f files, / search, + context, v range, . next change, i since review, V verdict, b summary",
        ),
        _ if item.waiting().next().is_some() => (
            "Enter drafts, d diff",
            "Tab next item, z snooze, V verdict, X reject all, / filter, p poll, L log, o browser",
        ),
        _ => (
            "d diff, Tab next item",
            "R run, V verdict, z snooze, / filter, p poll, L log, a agent, o browser",
        ),
    };
    hints
        .into_iter()
        .chain(listed(first))
        .chain(review)
        .chain(listed(rest))
        .chain(["q quit"])
        .collect()
}
