//! The keys that start another program: the editor, the browser, the agent.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::decide::meant;
use super::model::{Inbox, Tab};
use super::screen::Screen;
use crate::common::process::Process;
use crate::common::{store, text};
use crate::worker::drafts::{Author, Draft, Store};
use crate::worker::publish::view::Tone;
use crate::worker::queue::RunState;
use crate::worker::task::{TaskLock, TaskName, state_folder};

/// Lets the owner edit `text` in the file `copy`, which stays if `save` fails on a changed text.
fn in_editor(
    screen: &mut Screen,
    copy: &Path,
    text: &str,
    save: impl FnOnce(&str) -> Result<()>,
) -> Result<()> {
    store::write_atomic(copy, text.as_bytes())?;
    let editor = format!("{} \"$1\"", variable(&["VISUAL", "EDITOR"]).unwrap_or("vi".into()));
    let status = screen
        .suspend(|| Process::new("sh").args(["-c", &editor, "sh"]).arg(copy).foreground())??;

    let edited = store::read(copy)?.unwrap_or_default();
    let saved = (|| {
        ensure!(status.success(), "the editor failed ({status})");
        save(std::str::from_utf8(&edited).context("the file is not UTF-8")?)
    })();
    if saved.is_err() && edited != text.as_bytes() {
        return saved.with_context(|| {
            format!("Your edit could not be applied, and is kept in {}", copy.display())
        });
    }
    store::remove(copy)?;
    saved
}

/// The editor gets a copy, out of the reach of an agent that may be running.
pub fn edit(inbox: &mut Inbox, screen: &mut Screen) -> Result<()> {
    let (task, draft) = (inbox.task()?, meant(inbox)?);
    let now = Store::sync(&task)?.get(draft.id)?.current.clone();
    let file = task.folder.join("_scratch/drafts").join(&draft.file);
    ensure!(
        now.fault.is_none(),
        "This file cannot be edited as text. Fix or replace {}",
        file.display()
    );
    let copy = task.state.join(format!("draft-{}-{}.md", draft.number, std::process::id()));
    let save = |text: &str| Store::sync(&task)?.revise(draft.id, Author::Owner, text);
    let saved = in_editor(screen, &copy, &now.text, save);
    inbox.after_a_change()?;
    inbox.select_tab(inbox.tab);
    saved
}

/// For a text that the owner is typing.
pub fn edit_text(inbox: &Inbox, screen: &mut Screen, text: &mut String) -> Result<()> {
    let copy = inbox.task()?.state.join(format!("note-{}.md", std::process::id()));
    in_editor(screen, &copy, &text.clone(), |edited| {
        *text = edited.trim_end().to_owned();
        Ok(())
    })
}

/// With a log for its output and a session of its own, it outlives the inbox.
fn detached(log: &Path, args: &[&str]) -> Result<Process> {
    store::make_parent(log)?;
    let shell = Process::new("sh").args(["-c", r#"exec "$@" >>"$0" 2>&1"#]).arg(log);
    Ok(shell.arg(std::env::current_exe()?).args(args))
}

pub fn rewrite(inbox: &mut Inbox, draft: &Draft, instruction: &str) -> Result<()> {
    ensure!(
        !instruction.trim().is_empty(),
        "No rewrite was requested: you must say what should change."
    );
    let (task, id, number) = (inbox.task()?, draft.id, draft.number);
    Store::sync(&task)?.ask_for_rewrite(id, instruction.trim())?;
    let is_in_use = TaskLock::holder(&inbox.app.dirs, &task.name)?.is_some();
    let log = task.state.join("rewrite.log");
    let run = detached(&log, &["rewrite", task.name.as_str()])?;
    let which = format!("draft {number} of {}", task.name);
    let is_open =
        move || run.run().and_then(|()| Ok(Store::sync(&task)?.get(id)?.rewrite.is_some()));
    inbox.jobs.start_long(is_open, move |inbox, is_open| {
        match is_open {
            Ok(false) => inbox.say(Tone::Good, format!("The agent is done with {which}.")),
            Ok(true) => inbox.say(Tone::Warning, format!("The agent left {which} as it was.")),
            Err(_) => inbox.say(Tone::Bad, format!("The rewrite failed; see {}", log.display())),
        }
        Ok(())
    });
    inbox.say(
        Tone::Plain,
        match is_in_use {
            true => format!("The agent will rewrite draft {number} as soon as the task is free."),
            false => format!("The agent is rewriting draft {number}."),
        },
    );
    inbox.after_a_change()?;
    if inbox.tab != Tab::Diff {
        inbox.advance(Some(draft));
    }
    Ok(())
}

/// As `agw-run TASK`, whatever holds the item.
pub fn run_now(inbox: &mut Inbox) -> Result<()> {
    inbox.refuse_in_sample("runs an agent")?;
    let (id, task) = inbox.row().map(|row| (row.id.clone(), row.task.clone()))?;
    let name: TaskName = task.parse().map_err(anyhow::Error::msg)?;
    let is_free = inbox.row()?.run != RunState::Running
        && TaskLock::holder(&inbox.app.dirs, &name)?.is_none();
    ensure!(is_free, "{task} is in use. Press L to see its log.");
    let log = state_folder(&inbox.app.dirs, &name).join("run-now.log");
    store::remove(&log)?;
    let run = detached(&log, &[&task])?;
    inbox.queue.edit(&id, |row| {
        (row.run, row.reason) = (RunState::Running, "an agent is starting".into())
    });
    inbox.say(Tone::Plain, format!("Started a run on {task}. Press L to see its log."));
    inbox.show();
    let run = move || run.run().map_err(|_| last_words(&log));
    inbox.jobs.start_long(run, move |inbox, ran| {
        inbox.queue.needs_reload = true;
        ran.with_context(|| format!("The run on {task} failed"))?;
        inbox.say(Tone::Good, format!("The run on {task} is done."));
        Ok(())
    });
    Ok(())
}

fn last_words(log: &Path) -> anyhow::Error {
    let said = std::fs::read_to_string(log).unwrap_or_default();
    let cause = said.rfind("error: ").map_or_else(|| said.lines().last(), |at| said.get(at..));
    anyhow::anyhow!("{}; see {}", text::one_line(cause.unwrap_or_default(), 300), log.display())
}

/// Makes the task of an item that has had no run, so that its diff can be shown.
pub fn set_up(inbox: &mut Inbox) -> Result<()> {
    let (id, task) = inbox.row().map(|row| (row.id.clone(), row.task.clone()))?;
    let Some(item) = inbox.item_mut().filter(|it| it.task.is_none() && !it.is_being_set_up) else {
        return Ok(());
    };
    let setup = Process::new(std::env::current_exe()?).args(["setup", &task]);
    item.is_being_set_up = true;
    let setup = move || {
        let ran = setup.output()?;
        ensure!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr).trim());
        Ok(())
    };
    inbox.jobs.start(setup, move |inbox, ran| {
        if let Some(item) = inbox.items.get_mut(&id) {
            (item.is_being_set_up, item.trouble) = (false, ran.err().map(|it| it.to_string()));
        }
        inbox.read_files(&id);
        inbox.queue.needs_reload = true;
        inbox.show();
        Ok(())
    });
    Ok(())
}

pub fn browse(inbox: &mut Inbox) -> Result<()> {
    inbox.refuse_in_sample("opens the page in your browser")?;
    let urls = [inbox.preview().map(|it| it.url.clone()), Some(inbox.row()?.url.clone())];
    // Anyone can set a job's link, and the opener would start any kind of handler.
    let url = urls
        .into_iter()
        .flatten()
        .find(|url| url.starts_with("https://") || url.starts_with("http://"));
    let url = url.context("This item has no web page.")?;
    let usual = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
    let opener = format!("{} \"$1\"", variable(&["BROWSER"]).unwrap_or(usual.into()));
    inbox.say(Tone::Plain, format!("Opened {url}"));
    let open = Process::new("sh").args(["-c", &opener, "sh", &url]);
    inbox.jobs.start_long(
        || open.run(),
        move |_, opened| {
            opened.ok().with_context(|| format!("Could not open {url} in a browser; set BROWSER."))
        },
    );
    Ok(())
}

pub fn take_over(inbox: &mut Inbox, screen: &mut Screen) -> Result<()> {
    inbox.refuse_in_sample("continues the agent's session")?;
    let open = Process::new(std::env::current_exe()?).args(["open", &inbox.row()?.task]);
    screen.suspend(|| {
        if !open.foreground()?.success() {
            eprintln!("Press Enter to go back to the inbox.");
            std::io::stdin().read_line(&mut String::new())?;
        }
        anyhow::Ok(())
    })??;
    inbox.queue.needs_reload = true;
    inbox.select_row(inbox.queue.at);
    super::send::check_again(inbox);
    Ok(())
}

fn variable(names: &[&str]) -> Option<String> {
    names.iter().filter_map(|name| std::env::var(name).ok()).find(|value| !value.trim().is_empty())
}
