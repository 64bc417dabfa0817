//! The owner's decisions.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::model::{Inbox, Message, Mode};
use super::screen::Screen;
use crate::common::process::Process;
use crate::common::store;
use crate::worker::drafts::{Author, Consent, Draft, Kind, Store};
use crate::worker::publish::view::Tone;
use crate::worker::publish::{self, Blocker, PublishContext};
use crate::worker::queue::{self, SnoozeFor};
use crate::worker::task::{Task, TaskLock};

/// A second `y` this soon is a bounce or a held key, and no decision on the next draft.
const BOUNCE: Duration = Duration::from_millis(700);

fn chosen(inbox: &Inbox) -> Result<(Task, Draft)> {
    Ok((inbox.task()?, inbox.draft().context("No draft is selected.")?.clone()))
}

pub fn yes(inbox: &mut Inbox, screen: &mut Screen) -> Result<()> {
    let is_bounce = inbox.last_yes.is_some_and(|at| at.elapsed() < BOUNCE);
    if is_bounce {
        inbox.last_yes = Some(Instant::now());
    }
    let why_not = match &inbox.preview {
        _ if is_bounce => "That was too quick for a second yes. Press y again.",
        None => "Still checking with the forge.",
        Some(_) if std::mem::take(&mut inbox.has_changed) => {
            "Not sent: it changed while it was shown. Read it, then press y again."
        }
        Some(preview) if preview.blocker().is_none() && !inbox.is_read => {
            inbox.scroll += inbox.height.max(2) - 1;
            "There was more to read. Press y again."
        }
        Some(preview) if preview.blocker() == Some(&Blocker::Unsigned) => {
            let (app, task) = (inbox.app, inbox.task()?);
            screen
                .suspend(|| publish::sign(&PublishContext::new(&app.publish(), &task, true)))??;
            inbox.refresh()?;
            inbox.check_again();
            "The commits are signed. Press y to push them."
        }
        Some(preview) => return send(inbox, screen, preview.clone()),
    };
    inbox.say(Tone::Warning, why_not);
    Ok(())
}

fn send(inbox: &mut Inbox, screen: &mut Screen, preview: publish::Preview) -> Result<()> {
    let may_ask = preview.draft.kind().is_some_and(Kind::acts_on_commits);
    let approved = preview.approve(Consent::Yes).context("Not sent")?;
    let app = inbox.app.clone();
    if may_ask {
        // git may want a passphrase.
        let outcome = screen.suspend(|| {
            eprintln!("Sending…");
            publish::publish(&app.publish(), approved, true, &|text| eprintln!("{text}"))
        })?;
        inbox.last_yes = Some(Instant::now());
        return inbox.sent(outcome);
    }
    let sender = inbox.sender.clone();
    std::thread::spawn(move || {
        let tell = |text: &str| drop(sender.send(Message::Said(Tone::Warning, text.into())));
        let outcome = publish::publish(&app.publish(), approved, false, &tell);
        drop(sender.send(Message::Sent(outcome)));
    });
    (inbox.mode, inbox.last_yes) = (Mode::Sending, Some(Instant::now()));
    inbox.say(Tone::Faint, "Sending…");
    Ok(())
}

pub fn reject(inbox: &mut Inbox, reason: &str) -> Result<()> {
    let (task, draft) = chosen(inbox)?;
    inbox.say(Tone::Plain, publish::reject(&task, draft.id, reason)?);
    inbox.advance(false)
}

/// The editor gets a copy, out of the reach of an agent that may be running.
pub fn edit(inbox: &mut Inbox, screen: &mut Screen) -> Result<()> {
    let (task, draft) = chosen(inbox)?;
    let now = Store::sync(&task)?.get(draft.id)?.current.clone();
    let file = task.folder.join("_scratch/drafts").join(&draft.file);
    ensure!(now.fault.is_none(), "That is no text to edit. Fix or replace {}", file.display());
    let copy = task.state.join(format!("draft-{}-{}.md", draft.number, std::process::id()));
    store::write_atomic(&copy, now.text.as_bytes())?;
    let editor = format!("{} \"$1\"", variable(&["VISUAL", "EDITOR"]).unwrap_or("vi".into()));
    let status = screen
        .suspend(|| Process::new("sh").args(["-c", &editor, "sh"]).arg(&copy).foreground())??;

    let edited = store::read(&copy)?.unwrap_or_default();
    let save = || {
        ensure!(status.success(), "the editor failed ({status})");
        let text = std::str::from_utf8(&edited).context("the file is not UTF-8")?;
        Store::sync(&task)?.revise(draft.id, Author::Owner, text)
    };
    let saved = save();
    if saved.is_err() && edited != now.text.as_bytes() {
        return saved.with_context(|| format!("Your edit is in {}, since", copy.display()));
    }
    store::remove(&copy)?;
    inbox.refresh()?;
    inbox.select_page(inbox.page);
    inbox.message = None;
    saved
}

pub fn rewrite(inbox: &mut Inbox, wish: &str) -> Result<()> {
    ensure!(!wish.trim().is_empty(), "No rewrite was asked for: say what should change.");
    let (task, draft) = chosen(inbox)?;
    Store::sync(&task)?.ask_for_rewrite(draft.id, wish.trim())?;
    let is_in_use = TaskLock::holder(&inbox.app.dirs, &task.name)?.is_some();
    // With a log for its output and a session of its own, the run outlives the inbox.
    let (log, number) = (task.state.join("rewrite.log"), draft.number);
    let run = Process::new("sh").args(["-c", r#"exec "$@" >>"$0" 2>&1"#]).arg(&log);
    let run = run.arg(std::env::current_exe()?).args(["rewrite", task.name.as_str()]);
    let sender = inbox.sender.clone();
    std::thread::spawn(move || {
        let is_open = || Ok(Store::sync(&task)?.get(draft.id)?.rewrite.is_some());
        let which = format!("draft {number} of {}", task.name);
        let message = match run.run().and_then(|()| is_open()) {
            Ok(false) => Message::Said(Tone::Good, format!("The agent is done with {which}.")),
            Ok(true) => Message::Said(Tone::Warning, format!("The agent left {which} as it was.")),
            Err(_) => {
                Message::Said(Tone::Bad, format!("The rewrite failed; see {}", log.display()))
            }
        };
        drop(sender.send(message));
    });
    inbox.say(
        Tone::Plain,
        match is_in_use {
            true => format!("The agent will rewrite draft {number} as soon as the task is free."),
            false => format!("The agent is rewriting draft {number}."),
        },
    );
    inbox.advance(true)
}

pub fn snooze(inbox: &mut Inbox) -> Result<()> {
    let row = inbox.selected().context("No item is selected.")?.clone();
    if row.is_put_off() {
        queue::snooze(&inbox.app.dirs, &row.task, SnoozeFor::Off)?;
        inbox.say(Tone::Plain, format!("{} is back in the queue.", row.task));
        return inbox.refresh();
    }
    queue::snooze(&inbox.app.dirs, &row.task, SnoozeFor::UntilChange)?;
    inbox.say(Tone::Plain, format!("{} is snoozed until it changes.", row.task));
    inbox.advance(true)
}

pub fn browse(inbox: &mut Inbox) -> Result<()> {
    let mut urls =
        inbox.preview.iter().map(|it| &it.url).chain(inbox.selected().map(|row| &row.url));
    // Anyone can set a job's link, and the opener would start any kind of handler.
    let url = urls.find(|url| url.starts_with("https://") || url.starts_with("http://"));
    let url = url.context("This has no page.")?.clone();
    let usual = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
    let opener = format!("{} \"$1\"", variable(&["BROWSER"]).unwrap_or(usual.into()));
    inbox.say(Tone::Plain, format!("Opened {url}"));
    let sender = inbox.sender.clone();
    std::thread::spawn(move || {
        if Process::new("sh").args(["-c", &opener, "sh", &url]).run().is_err() {
            drop(
                sender.send(Message::Said(
                    Tone::Bad,
                    format!("No browser opened {url}; set BROWSER."),
                )),
            );
        }
    });
    Ok(())
}

pub fn take_over(inbox: &mut Inbox, screen: &mut Screen) -> Result<()> {
    let task = inbox.selected().context("No item is selected.")?.task.clone();
    let open = Process::new(std::env::current_exe()?).args(["open", &task]);
    screen.suspend(|| {
        if !open.foreground()?.success() {
            eprintln!("Press Enter to go back to the inbox.");
            std::io::stdin().read_line(&mut String::new())?;
        }
        anyhow::Ok(())
    })??;
    inbox.refresh()?;
    inbox.select_row(inbox.row);
    Ok(())
}

fn variable(names: &[&str]) -> Option<String> {
    names.iter().filter_map(|name| std::env::var(name).ok()).find(|value| !value.trim().is_empty())
}
