//! What the inbox shows. Whatever may wait on a forge runs in a thread, and sends a message back.

use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::reload_timer::ReloadTimer;
use crate::common::{error, text};
use crate::worker::app::App;
use crate::worker::drafts::{Draft, Store};
use crate::worker::publish::view::{self, Line, Page, Tone};
use crate::worker::publish::{Blocker, Outcome, Preview, PublishContext};
use crate::worker::queue::{Row, Status};
use crate::worker::task::Task;
use crate::worker::workflow::Briefing;

/// A draft that is selected for less than this is not checked against the forge.
const CHECK_DELAY: Duration = Duration::from_millis(80);

pub enum Message {
    /// With the number of the check that asked.
    Checked(u64, Box<Result<Preview>>),
    Sent(Result<Outcome>),
    Said(Tone, String),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Question {
    Reason,
    Rewrite,
}

#[derive(PartialEq, Eq)]
pub enum Mode {
    Reading,
    Help,
    Typing(Question, String),
    Sending,
}

pub struct Inbox<'a> {
    pub app: &'a App,
    pub status: Status,
    pub row: usize,
    /// Those of the selected row.
    pub drafts: Vec<Draft>,
    /// An index into `drafts`. None for the briefing.
    pub page: Option<usize>,
    /// None until the selected draft has been checked.
    pub preview: Option<Preview>,
    /// Stays in view above `body`.
    pub head: Page,
    pub body: Page,
    /// `body` as last wrapped, with that width.
    pub wrapped: Option<(usize, Vec<Line>)>,
    pub scroll: usize,
    /// How many rows of the body fit.
    pub height: usize,
    /// The last line of the text to post, or of the diff to push, has been on the screen.
    pub is_read: bool,
    /// The draft changed while it was on the screen, so the next yes may be for what it was.
    pub has_changed: bool,
    pub last_yes: Option<Instant>,
    pub mode: Mode,
    pub message: Option<(Tone, String)>,
    pub has_quit: bool,
    pub messages: Receiver<Message>,
    pub sender: Sender<Message>,
    reload_timer: ReloadTimer,
    checks: u64,
    check_at: Option<Instant>,
}

impl<'a> Inbox<'a> {
    pub fn load(app: &'a App) -> Result<Self> {
        let (status, (sender, messages)) = (Status::load(&app.queue())?, mpsc::channel());
        let mut inbox = Self {
            app,
            row: status.rows.iter().position(needs_decision).unwrap_or(0),
            status,
            drafts: Vec::new(),
            page: None,
            preview: None,
            head: Page::default(),
            body: Page::default(),
            wrapped: None,
            scroll: 0,
            height: 1,
            is_read: false,
            has_changed: false,
            last_yes: None,
            mode: Mode::Reading,
            message: None,
            has_quit: false,
            messages,
            sender,
            reload_timer: ReloadTimer::default(),
            checks: 0,
            check_at: None,
        };
        inbox.select_row(inbox.row);
        Ok(inbox)
    }

    pub fn selected(&self) -> Option<&Row> {
        self.status.rows.get(self.row)
    }

    pub fn draft(&self) -> Option<&Draft> {
        self.drafts.get(self.page?)
    }

    /// Read anew each time, since a run may have moved it on.
    pub fn task(&self) -> Result<Task> {
        let name =
            self.selected().map_or("", |row| &row.task).parse().map_err(anyhow::Error::msg)?;
        Task::open(&self.app.dirs, &name)
    }

    pub fn is_busy(&self) -> bool {
        matches!(self.mode, Mode::Typing(..) | Mode::Sending)
    }

    pub fn say(&mut self, tone: Tone, message: impl Into<String>) {
        self.message = Some((tone, message.into()));
    }

    pub fn report(&mut self, outcome: Result<()>) {
        if let Err(cause) = outcome {
            self.say(Tone::Bad, error::describe_inline(&cause));
        }
    }

    /// A task whose drafts cannot be read has the cause in its row.
    fn read_drafts(&self) -> Vec<Draft> {
        // A draft gets its lasting id only in the journal, and each key acts on an id.
        self.task().and_then(|task| Ok(Store::sync(&task)?.pending())).unwrap_or_default()
    }

    pub fn select_row(&mut self, row: usize) {
        self.row = row;
        self.drafts = self.read_drafts();
        self.select_page((!self.drafts.is_empty()).then_some(0));
    }

    pub fn select_page(&mut self, page: Option<usize>) {
        (self.page, self.scroll, self.has_changed) = (page, 0, false);
        self.check_again();
    }

    pub fn check_again(&mut self) {
        self.checks += 1;
        self.check_at = self.page.map(|_| Instant::now() + CHECK_DELAY);
        self.show(None);
    }

    pub fn check_when_due(&mut self) {
        let is_due = self.check_at.take_if(|at| *at <= Instant::now()).is_some();
        let Some(id) = self.draft().filter(|_| is_due).map(|draft| draft.id) else { return };
        let (app, task, check, sender) =
            (self.app.clone(), self.task(), self.checks, self.sender.clone());
        std::thread::spawn(move || {
            let preview =
                task.and_then(|task| PublishContext::new(&app.publish(), &task, false).check(id));
            drop(sender.send(Message::Checked(check, Box::new(preview))));
        });
    }

    fn show(&mut self, preview: Option<Preview>) {
        (self.head, self.body) = match (&preview, self.page) {
            (Some(preview), _) => (view::head(preview), view::body(preview)),
            (None, Some(_)) => {
                let mut head = Page::default();
                head.add(Tone::Faint, "", "Checking with the forge…");
                (head, Page::default())
            }
            (None, None) => self.briefing(),
        };
        (self.preview, self.wrapped, self.is_read) = (preview, None, false);
    }

    fn briefing(&self) -> (Page, Page) {
        let (mut head, mut body) = (Page::default(), Page::default());
        let Some(row) = self.selected() else {
            body.add(Tone::Faint, "", "Nothing is in the queue. `agw-run poll` reads it.");
            return (head, body);
        };
        head.field(Tone::Strong, "Item", format!("{} {}", row.label, row.title).trim());
        head.field(Tone::Plain, "You", &row.action);
        head.field(Tone::Plain, "Agent", &row.reason_and_blocked());
        head.field(Tone::Good, "Next", row.next.as_deref().unwrap_or_default());
        row.notices.iter().for_each(|notice| head.field(Tone::Warning, "Notice", notice));
        match self.task().ok().and_then(|task| Briefing::read(&task)) {
            Some(briefing) => {
                body.heading(&format!("Briefing, {}", briefing.date("%-d %b %H:%M")));
                for line in text::without_bom(&briefing.text).trim().lines() {
                    body.add(
                        if line.starts_with('#') { Tone::Strong } else { Tone::Plain },
                        "│ ",
                        line,
                    );
                }
            }
            None => body.add(Tone::Faint, "", "No briefing yet."),
        }
        (head, body)
    }

    pub fn refresh(&mut self) -> Result<()> {
        self.reload(Some(Status::load(&self.app.queue())?))
    }

    /// While the owner is idle. The selected task's drafts are read each time, and the whole queue
    /// only if it may have changed.
    pub fn refresh_if_due(&mut self) -> Result<()> {
        let status = self.reload_timer.reload_if_due(self.app)?;
        self.reload(status)
    }

    /// The selection stays on its row and draft. If that draft is gone, no other is selected,
    /// since a key that was meant for the old one would act on it.
    fn reload(&mut self, status: Option<Status>) -> Result<()> {
        let (row, shown) = (self.selected().map(|row| row.id.clone()), self.draft().cloned());
        status.into_iter().for_each(|status| self.status = status);
        let found = self.status.rows.iter().position(|it| Some(&it.id) == row.as_ref());
        self.row = found.unwrap_or(self.row.min(self.status.rows.len().saturating_sub(1)));
        self.drafts = self.read_drafts();
        let is_shown =
            |draft: &Draft| found.is_some() && shown.as_ref().is_some_and(|it| it.id == draft.id);
        self.page = self.drafts.iter().position(is_shown);
        let version = |draft: Option<&Draft>| draft.map(|draft| draft.current.line);
        if self.page.is_none() {
            self.scroll *= usize::from(shown.is_none());
            self.check_again();
        } else if version(self.draft()) != version(shown.as_ref()) {
            self.check_again();
            self.has_changed = true;
            self.say(Tone::Warning, "The draft's file has changed. This is the new text.");
        }
        Ok(())
    }

    /// After a decision, goes to the next draft that waits. `skip` passes over this one.
    pub fn advance(&mut self, skip: bool) -> Result<()> {
        let (row, page) = (self.selected().map(|row| row.id.clone()), self.page);
        self.refresh()?;
        let is_same_row = self.selected().map(|row| &row.id) == row.as_ref();
        let next = page.filter(|_| is_same_row).map_or(0, |page| page + usize::from(skip));
        let rows = &self.status.rows;
        let others = (1..=rows.len()).map(|step| (self.row + step) % rows.len());
        if next < self.drafts.len() && self.selected().is_some_and(needs_decision) {
            self.select_page(Some(next));
        } else if let Some(row) = others.into_iter().find(|row| needs_decision(&rows[*row])) {
            self.select_row(row);
        } else {
            self.select_page(None);
        }
        Ok(())
    }

    pub fn receive(&mut self, message: Message) -> Result<()> {
        match message {
            Message::Checked(check, preview) if check == self.checks => {
                self.checked((*preview)?)?
            }
            Message::Checked(..) => {}
            Message::Said(tone, message) => self.say(tone, message),
            Message::Sent(outcome) => {
                self.mode = Mode::Reading;
                self.sent(outcome)?;
            }
        }
        Ok(())
    }

    fn checked(&mut self, preview: Preview) -> Result<()> {
        let number = preview.draft.number;
        match preview.blocker() {
            Some(blocker @ (Blocker::Retired(_) | Blocker::AlreadySent(_))) => {
                let said = format!("Draft {number} is {}: {blocker}", blocker.name());
                self.say(Tone::Warning, [&[said], &preview.remarks[..]].concat().join(" "));
                return self.advance(false);
            }
            _ => self.adopt(preview),
        }
        Ok(())
    }

    fn adopt(&mut self, preview: Preview) {
        if let Some(draft) = self.page.and_then(|page| self.drafts.get_mut(page)) {
            draft.clone_from(&preview.draft);
        }
        self.show(Some(preview));
    }

    pub fn sent(&mut self, outcome: Result<Outcome>) -> Result<()> {
        match outcome.inspect_err(|_| self.check_again())? {
            Outcome::Sent { url, notices } => {
                self.say(Tone::Good, format!("Sent: {url} {}", notices.join(" ")))
            }
            Outcome::AlreadySent { url } => self.say(Tone::Good, format!("Already posted: {url}")),
            Outcome::Changed(preview) => {
                self.say(Tone::Warning, "Not sent: it changed after it was shown. Read it again.");
                self.scroll = 0;
                return self.checked(*preview);
            }
        }
        self.advance(false)
    }
}

pub fn needs_decision(row: &Row) -> bool {
    row.drafts > 0 && !row.is_put_off()
}
