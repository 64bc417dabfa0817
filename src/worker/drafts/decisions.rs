//! What the owner does to drafts short of sending them: accept one, reopen one, write their own.

use anyhow::{Result, bail, ensure};

use super::sync::Changes;
use super::{Action, Author, Basis, Content, Draft, End, Event, Kind, Store};
use super::{compose, files, threads};
use crate::common::error::problem;
use crate::worker::git::diff::Side;
use crate::worker::git::{CommitId, Range};
use crate::worker::task::Task;

/// The version of a request that the owner has in front of them.
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    pub range: Range,
    /// The branch that it is to be merged into.
    pub target: String,
    /// Its tip.
    pub base: CommitId,
}

impl Change {
    /// The request as it was last fetched, or else the task's own work. It asks only the clone.
    pub fn of(task: &Task) -> Result<Self> {
        let head = if task.head_ref.is_some() { task.head.clone() } else { task.tip()? };
        Ok(Self { range: task.range(&head)?, target: task.target.clone(), base: task.base.clone() })
    }
}

impl Store<'_> {
    /// Puts a draft in the owner's review, if it is still the version that they were shown.
    pub fn accept(&mut self, shown: &Draft) -> Result<()> {
        let (draft, number) = (self.get(shown.id)?, shown.number);
        ensure!(draft.end.is_none(), "draft {number} is no longer open");
        let is_same = draft.current.line == shown.current.line;
        ensure!(is_same, "draft {number} changed after it was shown; read it again");
        ensure!(draft.kind().is_some_and(Kind::is_for_a_review), "it cannot be part of a review");
        // A review has one verdict.
        let is_other_verdict =
            |it: &&Draft| it.is_accepted && it.approves().and(shown.approves()).is_some();
        for other_verdict in self.pending().iter().filter(is_other_verdict) {
            self.unaccept(other_verdict.id)?;
        }
        self.record(Event::Accepted { draft: shown.id })
    }

    pub fn unaccept(&mut self, id: u32) -> Result<()> {
        match self.get(id)?.is_accepted {
            true => self.record(Event::Unaccepted { draft: id }),
            false => Ok(()),
        }
    }

    /// Takes rejections and refutations back. Returns what to tell the owner.
    pub fn reopen_all(&mut self, ids: &[u32]) -> Result<String> {
        ids.iter().try_for_each(|id| self.reopen(*id))?;
        Ok(format!("Reopened {}.", super::numbers(self.all().filter(|it| ids.contains(&it.id)))))
    }

    fn reopen(&mut self, id: u32) -> Result<()> {
        let draft = self.get(id)?.clone();
        match &draft.end {
            None => return Ok(()),
            Some(End::Rejected { .. } | End::Refuted { .. }) => {}
            Some(end) => bail!("draft {} was not rejected, but {end}", draft.number),
        }
        if files::read(self.task, &draft.file).is_some() {
            let cause = format!("another draft is now called {}", draft.file);
            return Err(problem(cause, "rename that one first"));
        }
        // The file comes first, since an open draft without one counts as withdrawn.
        self.restore(&draft)?;
        self.record(Event::Reopened { draft: id })?;
        self.reconcile(Changes::Skip)
    }

    /// A new draft by the owner, which counts as accepted. Its lines are those of `shown`.
    pub fn write_own(&mut self, action: &Action, body: &str, shown: &Change) -> Result<Draft> {
        let text = own_text(action, body);
        let content = Content::parse(&text).map_err(anyhow::Error::msg)?;
        // A run may have written files that the journal does not have yet.
        let on_disk = files::read_all(self.task).into_keys().filter_map(|it| files::number_in(&it));
        let number = on_disk.map(|taken| taken + 1).fold(self.next_number(), u32::max);
        let file = format!("{number:02}-my-{}.md", content.kind());
        let seen = |thread| self.journal.last_note_seen(Author::Owner, thread).cloned();
        let Change { range, target, base } = shown.clone();
        self.keep_commit(&range.head)?;
        let basis = Basis {
            head: Some(range.head),
            merge_base: Some(range.merge_base),
            other_bases: range.other_bases,
            target: Some(target),
            base: Some(base),
            last_note: content.thread().and_then(seen),
            owner_activity: seen(threads::OWNERS),
        };
        let (draft, by) = (self.journal.new_id(), Author::Owner);
        self.task.files().write(files::path(&file), text.as_bytes())?;
        self.record(Event::Written { draft, number, file, by, text, fault: None, basis })?;
        self.accept(&self.get(draft)?.clone())?;
        self.reconcile(Changes::Skip)?;
        self.get(draft).cloned()
    }
}

fn own_text(action: &Action, body: &str) -> String {
    let fields = match action {
        Action::Inline(place) => {
            let mut fields = vec![("path", place.path.clone()), ("line", place.last.to_string())];
            fields.extend(
                (place.first < place.last).then(|| ("start_line", place.first.to_string())),
            );
            fields.extend((place.side == Side::Old).then(|| ("side", "old".into())));
            fields
        }
        Action::Reply { thread } | Action::Resolve { thread } => vec![("thread", thread.clone())],
        Action::Verdict { approves: true } => vec![("verdict", "approve".into())],
        Action::Verdict { approves: false } => vec![("verdict", "request-changes".into())],
        _ => Vec::new(),
    };
    let fields = Vec::from_iter(fields.iter().map(|(key, value)| (*key, value.as_str())));
    compose(action.into(), &fields, body)
}
