//! Reads in the background what the owner is looking at, and what they will look at next.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::diff::{self, Diff};
use super::item::{Item, News, Remote};
use super::model::{Inbox, Mode, Tab};
use super::queue::needs_decision;
use crate::common::error::describe_inline;
use crate::worker::app::App;
use crate::worker::drafts::Change;
use crate::worker::feeds;
use crate::worker::forge::{ForgeApi, Locator, Thread, Topic};
use crate::worker::git::CommitId;
use crate::worker::git::diff::{FileDiff, Place, Side};
use crate::worker::publish::view::Tone;
use crate::worker::publish::{Blocker, Preview, PublishContext, cited};
use crate::worker::queue::{self, Status};
use crate::worker::task::Task;

/// Nothing is read for an item that is selected for less than this.
const LOAD_DELAY: Duration = Duration::from_millis(60);

/// Starts the jobs that are due. Returns whether anything is under way or about to be.
pub fn whats_due(inbox: &mut Inbox) -> bool {
    if inbox.queue.needs_reload
        && !inbox.queue.is_reloading
        && inbox.unsaved == 0
        && !inbox.is_typing()
    {
        reload_queue(inbox);
    }
    if inbox.selected_at.elapsed() < LOAD_DELAY {
        return true;
    }
    let Some(id) = inbox.queue.selected().map(|row| row.id.clone()) else {
        return inbox.jobs.running > 0;
    };
    if inbox.tab == Tab::Summary && matches!(inbox.mode, Mode::Reading) {
        inbox.item_mut().into_iter().flat_map(|it| &mut it.news).for_each(|it| it.is_seen = true);
    }
    load_item(inbox, &id);
    if inbox.tab == Tab::Diff {
        load_whole_file(inbox, &id);
    }
    // The selected item goes first. Then come the row that Tab leads to, and the next with drafts.
    if inbox.item().is_some_and(|item| !item.local.is_open() && !item.check.is_open()) {
        let next = inbox.queue.following().take(1);
        let with_drafts = inbox.queue.following().filter(|(_, row)| needs_decision(row)).take(1);
        let ahead =
            Vec::from_iter(next.chain(with_drafts).map(|(_, it)| (it.id.clone(), it.task.clone())));
        for (id, task) in ahead {
            let open =
                || Item { used_at: Some(Instant::now()), ..Item::open(&inbox.app.dirs, &task) };
            inbox.items.entry(id.clone()).or_insert_with(open);
            load_item(inbox, &id);
        }
    }
    inbox.jobs.running > 0
}

/// While the owner is idle. The selected task's files are read each time, and the whole queue only
/// if it may have changed.
pub fn changed_files(inbox: &mut Inbox) {
    inbox.queue.needs_reload |= inbox.queue.timer.is_due(&inbox.app.dirs);
    let Some(id) = inbox.queue.selected().map(|row| row.id.clone()) else { return };
    let version = |inbox: &Inbox| inbox.preview().map(|it| (it.draft.id, it.draft.current.line));
    let before = version(inbox);
    if inbox.read_files(&id) || matches!(inbox.tab, Tab::Summary | Tab::Log) {
        inbox.show();
    }
    if before.zip(version(inbox)).is_some_and(|(old, new)| old.0 == new.0 && old.1 != new.1) {
        inbox.say(Tone::Warning, "The draft's file has changed. This is the new text.");
    }
}

fn reload_queue(inbox: &mut Inbox) {
    let (app, changes, began) = (inbox.app.clone(), inbox.queue.changes, Instant::now());
    (inbox.queue.needs_reload, inbox.queue.is_reloading) = (false, true);
    inbox.jobs.start(
        move || Status::load(&app.queue()),
        move |inbox, status| {
            inbox.queue.is_reloading = false;
            inbox.queue.timer.has_read(began.elapsed());
            let status = status?;
            if inbox.queue.changes != changes || inbox.is_typing() {
                inbox.queue.needs_reload = true;
            } else {
                inbox.rearrange(|queue| queue.status = status);
            }
            Ok(())
        },
    );
}

/// Reads the forges, and starts no run.
pub fn poll(inbox: &mut Inbox) {
    if std::mem::replace(&mut inbox.is_polling, true) {
        return;
    }
    let (app, tell) = (inbox.app.clone(), inbox.jobs.reporter(Tone::Faint));
    let read = move || queue::read(&app.queue(), &feeds::all(app.feeds())?, &tell);
    inbox.jobs.start(read, |inbox, status| {
        (inbox.is_polling, inbox.queue.needs_reload) = (false, true);
        inbox.items.values_mut().for_each(|item| item.check.is_needed = true);
        match status?.problems.first() {
            Some(problem) => {
                inbox.say(Tone::Warning, format!("{}: {}", problem.source, problem.cause))
            }
            None => inbox.say(Tone::Plain, "The queue is up to date."),
        }
        Ok(())
    });
}

/// Applies a job's result to its item, if that is still there.
fn update(inbox: &mut Inbox, id: &str, change: impl FnOnce(&mut Item) -> Result<()>) {
    let Some(item) = inbox.items.get_mut(id) else { return };
    if let Err(cause) = change(item) {
        item.trouble = Some(describe_inline(&cause));
    }
    if inbox.is_selected(id) {
        inbox.show();
    }
}

fn load_item(inbox: &mut Inbox, id: &str) {
    let Some(item) = inbox.items.get_mut(id) else { return };
    if item.local.start() {
        let unchecked = Vec::from_iter(item.previews.values().filter(|it| !it.is_checked).cloned());
        let (task, id) = (item.task.clone(), id.to_owned());
        let read = move || {
            let Some(task) = task else { return Ok((Vec::new(), None)) };
            let previews = Vec::from_iter(unchecked.into_iter().map(|it| it.with_code(&task)));
            Ok((previews, Some(Change::of(&task)?)))
        };
        inbox.jobs.start(read, move |inbox, read| {
            update(inbox, &id, |item| {
                item.local.is_running = false;
                let (previews, change) = read?;
                item.adopt(previews);
                // The forge may have named a later head than the task has.
                if item.change.is_none()
                    || item.remote.as_ref().is_none_or(|it| it.topic.request.is_none())
                {
                    item.change = change;
                }
                Ok(())
            });
            Ok(())
        });
    }
    // A check in the middle of a send would report it as unanswered.
    if item.sending.is_empty() && item.check.start() {
        let row = inbox.queue.status.rows.iter().find(|row| row.id == id);
        let locator = row.and_then(|row| row.locator.clone());
        let (app, task, id) = (inbox.app.clone(), item.task.clone(), id.to_owned());
        inbox
            .jobs
            .start(move || check(&app, task, locator), move |inbox, it| checked(inbox, &id, it));
    }
    let Some((task, change)) = item.task.as_ref().zip(item.change.as_ref()) else { return };
    if item.diff_asked.as_ref().is_some_and(|it| (&it.0, &it.1) == (&change.range, &item.since)) {
        return;
    }
    let asked = Some((change.range.clone(), item.since.clone()));
    item.diff_asked.clone_from(&asked);
    let (task, change, since, id) =
        (task.clone(), change.clone(), item.since.clone(), id.to_owned());
    inbox.jobs.start(
        move || Diff::read(&task, change, since),
        move |inbox, diff| {
            let Some(item) = inbox.items.get_mut(&id).filter(|it| it.diff_asked == asked) else {
                return Ok(());
            };
            if diff.is_err() && item.since.take().is_some() {
                return diff.map(drop);
            }
            let head = |diff: &Diff| diff.change.range.head.clone();
            let heads = item.diff.as_ref().map(head).zip(diff.as_ref().ok().map(head));
            update(inbox, &id, |item| {
                item.diff = Some(diff?.in_place_of(item.diff.take()));
                Ok(())
            });
            if let Some((_, new)) = heads.filter(|(old, new)| old != new && inbox.is_selected(&id))
            {
                inbox.say(
                    Tone::Warning,
                    format!("The merge request has changed. The diff now shows {}.", new.short()),
                );
            }
            Ok(())
        },
    );
}

/// More context and syntax colours need all of a file, so it is read once it is on the screen.
fn load_whole_file(inbox: &mut Inbox, id: &str) {
    fn diff<'a>(inbox: &'a mut Inbox, id: &str) -> Option<&'a mut Diff> {
        inbox.items.get_mut(id)?.diff.as_mut()
    }
    if let Some(wanted) = inbox.diff().and_then(Diff::file_to_read) {
        let (id, source) = (id.to_owned(), wanted.clone());
        inbox.jobs.start(
            move || source.read(),
            move |inbox, rows| diff(inbox, &id).map_or(Ok(()), |diff| diff.fill(&wanted, rows)),
        );
    }
    if let Some((wanted, rows)) = inbox.diff().and_then(Diff::file_to_colour) {
        let (id, path) = (id.to_owned(), wanted.path.clone());
        inbox.jobs.start(
            move || Ok(diff::colours(&path, &rows)),
            move |inbox, colours| {
                if let Some(diff) = diff(inbox, &id) {
                    diff.paint(&wanted, colours.unwrap_or_default());
                }
                Ok(())
            },
        );
    }
}

#[derive(Default)]
struct Checked {
    previews: Vec<Preview>,
    remote: Option<Remote>,
    change: Option<Change>,
    trouble: Option<anyhow::Error>,
}

/// One reading of the forge serves the summary, the threads and every draft.
fn check(app: &App, task: Option<Task>, locator: Option<Locator>) -> Result<Checked> {
    let Some(task) = &task else {
        let Some(locator) = locator else { return Ok(Checked::default()) };
        let forge = app.config.forges.iter().find(|forge| forge.name() == locator.forge);
        let api = ForgeApi::connect(forge.context("its forge is not in config.toml")?)?;
        let remote = Remote::new(api.fetch(&locator)?, api.me);
        return Ok(Checked { remote: Some(remote), ..Checked::default() });
    };
    let settings = app.publish();
    let context = PublishContext::unseen(&settings, task);
    let mut checked = Checked { previews: context.check_all()?, ..Checked::default() };
    let mut read_topic = || {
        let (topic, me) = (context.topic()?.clone(), context.me()?.to_owned());
        let remote = checked.remote.insert(Remote::new(topic, me));
        checked.change = context.change()?;
        if let Some(change) = &checked.change {
            remote.places = places(task, &remote.topic, &change.range.head);
        }
        for thread in remote.topic.threads.iter().filter(|it| !it.is_resolved) {
            remote.cited.insert(thread.id.clone(), cited::in_replies(task, thread)?);
        }
        // The next poll tries again.
        drop(context.follow_notes());
        anyhow::Ok(())
    };
    checked.trouble =
        (task.locator.is_some() || context.has_request()).then(|| read_topic().err()).flatten();
    Ok(checked)
}

/// Follows each thread's line from the commit that it was written on.
fn places(task: &Task, topic: &Topic, head: &CommitId) -> BTreeMap<String, Place> {
    let mut moves = BTreeMap::new();
    let place = |thread: &Thread| {
        let anchor = thread.anchor.as_ref()?;
        let (mut path, mut line, side) = (anchor.path.clone(), anchor.line?, anchor.side);
        if let Some(then) = anchor.commit.as_ref().filter(|it| *it != head && side == Side::New) {
            let read = || {
                let known = task.repo().ok()?.commit(then).ok()??;
                FileDiff::read(&task.clone, [&known, head], &path, Side::Old).ok()?
            };
            let moved = moves.entry((then.clone(), path.clone())).or_insert_with(read).as_ref()?;
            (path, line) = (moved.new_path.clone(), moved.follow(line, line)?.0);
        }
        Some((thread.id.clone(), Place { path, side, first: line, last: line }))
    };
    topic.threads.iter().filter_map(place).collect()
}

fn checked(inbox: &mut Inbox, id: &str, checked: Result<Checked>) -> Result<()> {
    let previews = checked.iter().flat_map(|checked| &checked.previews);
    let news = Vec::from_iter(previews.filter_map(|preview| {
        let (number, remarks) = (preview.draft.number, preview.remarks.join(" "));
        match preview.blocker()? {
            over @ (Blocker::Retired(_) | Blocker::AlreadySent(_)) => {
                Some(format!("Draft {number} is {}: {over}. {remarks}", over.name()))
            }
            Blocker::Stale(_) if preview.draft.is_accepted => {
                Some(format!("Draft {number} is no longer accepted, since its code has changed."))
            }
            _ => None,
        }
    }));
    if !news.is_empty() && inbox.is_selected(id) {
        inbox.say(Tone::Warning, news.join(" "));
    }
    inbox.read_files(id);
    update(inbox, id, |item| {
        (item.check.is_running, item.checked_at, item.trouble) =
            (false, Some(Instant::now()), None);
        item.news.extend(news.into_iter().map(|text| News { text, is_seen: false }));
        let Checked { previews, remote, change, trouble } = checked?;
        item.adopt(previews);
        item.remote = remote.or(item.remote.take());
        item.change = change.or(item.change.take());
        trouble.map_or(Ok(()), Err)
    });
    Ok(())
}
