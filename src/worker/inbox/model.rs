//! What the inbox shows, and moving between its items and their tabs.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::diff::{self, Diff};
use super::guard::Guard;
use super::input::{Input, Question};
use super::item::Item;
use super::jobs::Jobs;
use super::pager::Pager;
use super::queue::{Queue, needs_decision};
use super::summary;
use crate::common::{error, text};
use crate::worker::app::App;
use crate::worker::drafts::{Action, Draft, Kind};
use crate::worker::git::CommitId;
use crate::worker::publish::Preview;
use crate::worker::publish::view::{self, POSTED, Page, Tone};
use crate::worker::queue::{Row, Status};
use crate::worker::task::{Task, TaskName};

/// An item that is opened is checked again if its last check is older than this.
const FRESH_FOR: Duration = Duration::from_mins(1);
const ITEMS_KEPT: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tab {
    Summary,
    Diff,
    /// With the draft's id.
    Draft(u32),
    Review,
    Log,
}

pub enum Mode {
    Reading,
    Help(Box<Pager>),
    Typing(Box<Question>, Input),
    /// Waits for the key that says which verdict.
    Verdict,
}

impl Mode {
    pub fn is_for_a_verdict(&self) -> bool {
        match self {
            Self::Typing(it, _) => matches!(**it, Question::Text(Action::Verdict { .. }, _)),
            other => matches!(other, Self::Verdict),
        }
    }
}

pub struct Inbox {
    pub app: Arc<App>,
    pub queue: Queue,
    /// The rows that were selected lately or may be next, by their id.
    pub items: HashMap<String, Item>,
    pub selected_at: Instant,
    pub tab: Tab,
    pub pager: Pager,
    pub mode: Mode,
    pub jobs: Jobs,
    pub guard: Guard,
    /// The head at which the owner first saw each row's change. It outlasts the row's item.
    first_heads: HashMap<String, CommitId>,
    pub last_confirmation: Option<Instant>,
    /// Each rejection of this session: the row's id, and the drafts'.
    pub rejected: Vec<(String, Vec<u32>)>,
    /// A text that was not saved, with the row's id and what it was for.
    pub abandoned: Vec<(String, Action, String)>,
    pub message: Option<(Tone, String)>,
    pub is_polling: bool,
    /// How many snoozes are shown and not stored yet.
    pub unsaved: usize,
    pub is_quitting: bool,
    /// The queue is that of `agw-run demo`.
    pub is_sample: bool,
}

impl Inbox {
    pub fn load(app: &App, named: Option<&TaskName>, here: Option<&TaskName>) -> Result<Self> {
        let status = Status::load(&app.queue())?;
        let is_it = |row: &Row, name: &TaskName| row.task.eq_ignore_ascii_case(name.as_str());
        if let Some(name) = named.filter(|name| !status.rows.iter().any(|row| is_it(row, name))) {
            let hint = "`agw-run status` lists the queue";
            Task::open(&app.dirs, name)?;
            return Err(error::problem(format!("{name} is not in the queue"), hint));
        }
        let queue = Queue::new(status);
        let at = named.or(here).and_then(|name| queue.position(|row| is_it(row, name)));
        let mut inbox = Self {
            app: Arc::new(app.clone()),
            queue,
            items: HashMap::new(),
            selected_at: Instant::now(),
            tab: Tab::Summary,
            pager: Pager::default(),
            mode: Mode::Reading,
            jobs: Jobs::new(),
            guard: Guard::default(),
            first_heads: HashMap::new(),
            last_confirmation: None,
            rejected: Vec::new(),
            abandoned: Vec::new(),
            message: None,
            is_polling: false,
            unsaved: 0,
            is_quitting: false,
            is_sample: false,
        };
        inbox.select_row(at.unwrap_or(inbox.queue.at));
        Ok(inbox)
    }

    /// It stays until each send has ended, so that the owner learns how.
    pub fn has_ended(&self) -> bool {
        self.is_quitting
            && self.unsaved == 0
            && self.items.values().all(|item| item.sending.is_empty())
    }

    /// Fails in the sample, and says what the key `does` elsewhere.
    pub fn refuse_in_sample(&self, does: &str) -> Result<()> {
        ensure!(!self.is_sample, "This is only a sample. On your own queue, this key {does}.");
        Ok(())
    }

    pub fn is_typing(&self) -> bool {
        matches!(self.mode, Mode::Typing(..) | Mode::Verdict)
    }

    pub fn row(&self) -> Result<&Row> {
        self.queue.selected().context("No item is selected.")
    }

    pub fn is_selected(&self, id: &str) -> bool {
        self.queue.selected().is_some_and(|row| row.id == id)
    }

    pub fn item(&self) -> Option<&Item> {
        self.items.get(&self.queue.selected()?.id)
    }

    pub fn item_mut(&mut self) -> Option<&mut Item> {
        self.items.get_mut(&self.queue.selected()?.id)
    }

    pub fn diff(&mut self) -> Option<&mut Diff> {
        self.item_mut()?.diff.as_mut()
    }

    pub fn task(&self) -> Result<Task> {
        let task = self.item().and_then(|item| item.task.clone());
        task.context("This item has no task yet. Press d to fetch it, or R to start a run.")
    }

    /// The draft that a key acts on: the tab's, or the one under the cursor in the diff.
    pub fn preview(&self) -> Option<&Preview> {
        let item = self.item()?;
        let id = match self.tab {
            Tab::Draft(id) => id,
            Tab::Diff => item.diff.as_ref()?.card()?.draft()?,
            _ => return None,
        };
        item.previews.get(&id).filter(|_| !item.sending.contains(&id))
    }

    pub fn say(&mut self, tone: Tone, message: impl Into<String>) {
        self.message = Some((tone, message.into()));
    }

    pub fn report(&mut self, outcome: Result<()>) {
        if let Err(cause) = outcome {
            self.say(Tone::Bad, error::describe_inline(&cause));
        }
    }

    pub fn tabs(&self) -> Vec<Tab> {
        let drafts = self.item().into_iter().flat_map(Item::waiting).map(|it| Tab::Draft(it.id));
        let review = self.item().and_then(|item| item.accepted().next()).map(|_| Tab::Review);
        let log = (self.tab == Tab::Log).then_some(Tab::Log);
        [Tab::Summary, Tab::Diff].into_iter().chain(drafts).chain(review).chain(log).collect()
    }

    pub fn select_row(&mut self, at: usize) {
        (self.queue.at, self.selected_at) = (at, Instant::now());
        self.items.values_mut().for_each(|item| item.news.retain(|news| !news.is_seen));
        if let Some(row) = self.queue.selected() {
            let id = row.id.clone();
            match self.items.contains_key(&id) {
                true => drop(self.read_files(&id)),
                false => drop(self.items.insert(id, Item::open(&self.app.dirs, &row.task))),
            }
        }
        if let Some(item) = self.item_mut() {
            item.used_at = Some(Instant::now());
            item.check.is_needed |=
                item.checked_at.take_if(|at| at.elapsed() > FRESH_FOR).is_some();
        }
        let at_rest = self.items.iter().filter(|(id, it)| it.is_at_rest() && !self.is_selected(id));
        let oldest = at_rest.min_by_key(|(_, item)| item.used_at).map(|(id, _)| id.clone());
        oldest.filter(|_| self.items.len() > ITEMS_KEPT).and_then(|id| self.items.remove(&id));
        self.select_tab(Tab::Summary);
    }

    pub fn select_tab(&mut self, tab: Tab) {
        (self.tab, self.pager) = (tab, Pager::default());
        self.show();
        self.guard.reset();
    }

    /// After a key, which may have put the diff's cursor on another draft.
    pub fn follow_cursor(&mut self) {
        if self.tab == Tab::Diff {
            let mut guard = std::mem::take(&mut self.guard);
            guard.follow(self.preview());
            self.guard = guard;
        }
    }

    /// Changes the queue. If the selected row is gone after that, the one in its place is opened.
    pub fn rearrange(&mut self, change: impl FnOnce(&mut Queue)) {
        let before = self.queue.selected().map(|row| row.id.clone());
        self.queue.rearrange(change);
        if !before.is_some_and(|id| self.is_selected(&id)) {
            self.select_row(self.queue.at);
        } else if self.tab == Tab::Summary {
            self.show();
        }
    }

    /// Reads an item's own files again, and brings its row up to date. True if its drafts changed.
    pub fn read_files(&mut self, id: &str) -> bool {
        let row = self.queue.status.rows.iter().find(|row| row.id == id);
        let read = row.zip(self.items.get_mut(id));
        let tally = read.and_then(|(row, item)| item.read(&self.app.dirs, &row.task));
        tally.map(|tally| self.queue.edit(id, |row| row.count_drafts(&tally))).is_some()
    }

    /// After the owner has changed the selected item's drafts.
    pub fn after_a_change(&mut self) -> Result<()> {
        self.read_files(&self.row()?.id.clone());
        self.show();
        self.guard.reset();
        Ok(())
    }

    /// Builds the tab from what is known now. If its draft is gone, no other takes its place, since
    /// a key that was meant for the old one would act on it.
    pub fn show(&mut self) {
        if !self.tabs().contains(&self.tab) {
            self.select_tab(Tab::Summary);
            return self.guard.changed();
        }
        let found = self.queue.selected().and_then(|row| Some((row, self.items.get_mut(&row.id)?)));
        let Some((row, item)) = found else {
            let mut body = Page::default();
            body.add(
                Tone::Faint,
                "",
                match self.queue.filter.is_empty() {
                    true => "The queue is empty. Press p to poll your forges.",
                    false => "No item matches the filter. Press Esc to clear it.",
                },
            );
            return self.pager.set(Page::default(), body, 0);
        };
        let moved = item.diff.as_ref().and_then(|diff| {
            let now = &diff.change.range.head;
            let first = self.first_heads.entry(row.id.clone()).or_insert_with(|| now.clone());
            let heads =
                (first != now).then(|| format!("from {} to {}", first.short(), now.short()))?;
            Some(format!("The merge request has changed {heads} since you first saw it."))
        });
        let has_moved = std::mem::replace(&mut item.moved, moved) != item.moved;
        let mut shown = Vec::new();
        let (head, body, to_read) = match self.tab {
            Tab::Summary => (Page::default(), summary::page(row, item), 0),
            Tab::Log => (Page::default(), summary::log(item), 0),
            Tab::Diff if item.diff.is_some() => {
                let cards = diff::cards(item);
                if item.diff.as_mut().is_some_and(|diff| diff.set_cards(cards)) {
                    self.guard.changed();
                }
                return self.guard.compare(Vec::from_iter(self.preview().cloned()));
            }
            Tab::Diff => (Page::default(), summary::without_a_diff(item), 0),
            Tab::Draft(id) => {
                let Some(preview) = item.previews.get(&id) else { return };
                // If this fails, the draft stays blocked after an edit, and shows the notes again.
                item.task.iter().for_each(|task| drop(preview.mark_shown(task)));
                shown.push(preview.clone());
                draft_page(preview, item)
            }
            Tab::Review => {
                shown.extend(item.accepted().cloned());
                // Until each draft is checked, the page shows none of them.
                if !self.guard.is_checked() && shown.iter().all(|it| it.is_checked) {
                    self.guard.gained();
                }
                review_page(item)
            }
        };
        if has_moved && !shown.is_empty() {
            self.guard.changed();
        }
        self.guard.compare(shown);
        let follows = self.tab == Tab::Log && self.pager.is_at_end();
        self.pager.set(head, body, to_read);
        if follows {
            self.pager.scroll_by(isize::MAX);
        }
    }

    /// Goes to what waits for a decision after the draft `past`: another draft, the review, or
    /// another item.
    pub fn advance(&mut self, past: Option<&Draft>) {
        let Some(item) = self.item() else { return };
        let is_next =
            |it: &&Draft| !it.is_accepted && past.is_none_or(|past| it.order() > past.order());
        let draft = item.waiting().find(is_next).map(|draft| Tab::Draft(draft.id));
        let review = item.accepted().next().map(|_| Tab::Review);
        match draft.or(review) {
            Some(tab) => self.select_tab(tab),
            None => self.next_item(),
        }
    }

    pub fn next_item(&mut self) {
        let is_sending =
            |row: &Row| self.items.get(&row.id).is_some_and(|it| !it.sending.is_empty());
        let next = self.queue.following().find(|(_, row)| needs_decision(row) && !is_sending(row));
        match next {
            Some((at, _)) => self.select_row(at),
            None => self.select_tab(Tab::Summary),
        }
    }
}

fn draft_page(preview: &Preview, item: &Item) -> (Page, Page, usize) {
    let (mut head, body) = (view::head(preview), view::body(preview));
    if preview.draft.approves().is_some() {
        summary::moved(&mut head, item);
    }
    if preview.draft.is_accepted {
        head.field(Tone::Good, "Review", "accepted, and not sent yet");
    }
    // Confirming these confirms the commits, which come last.
    let to_read = match preview.draft.kind().is_some_and(Kind::acts_on_commits) {
        true => body.0.len(),
        false => body.0.iter().rposition(|line| line.margin == POSTED).map_or(0, |at| at + 1),
    };
    (head, body, to_read)
}

/// Each text was read when it was accepted, so a confirmation needs only the list above them.
fn review_page(item: &Item) -> (Page, Page, usize) {
    let mut body = Page::default();
    let review = match item.review() {
        Some(Ok(review)) => review,
        other => {
            let cause = other.and_then(Result::err).map(|cause| error::describe_inline(&cause));
            let cause = cause.or(item.trouble.clone()).unwrap_or("Checking with the forge…".into());
            body.add(Tone::Faint, "", &cause);
            return (Page::default(), body, 0);
        }
    };
    summary::moved(&mut body, item);
    body.0.extend(view::review(&review).0);
    if let undecided @ 1.. = item.waiting().filter(|draft| !draft.is_accepted).count() {
        let said = format!("Not accepted, so not included: {}", text::count(undecided, "draft"));
        body.add(Tone::Warning, "     ", &said);
    }
    let to_read = body.0.len();
    for member in review.members.iter().filter(|member| !member.body.is_empty()) {
        let place = member.destination.split_once(' ').map(|(_, place)| place.to_owned());
        body.heading(&format!("{} {}", member.draft.number, place.unwrap_or(member.draft.label())));
        body.add(Tone::Strong, POSTED, member.body.trim_end());
    }
    (Page::default(), body, to_read)
}
