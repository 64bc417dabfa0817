//! `agw-run post`.

use std::io::Write;
use std::process::ExitCode;

use anstream::{stderr, stdout};
use anyhow::Result;
use rustix::termios::{QueueSelector, tcflush};

use crate::common::error::problem;
use crate::common::text;
use crate::worker::app::App;
use crate::worker::drafts::{Consent, Store};
use crate::worker::publish::{self, Blocker, Outcome, PublishContext};
use crate::worker::task::Task;

pub fn run(app: &App, task: &Task, typed: &str, yes: bool, hash: Option<&str>) -> Result<ExitCode> {
    let id = Store::sync(task)?.find(typed)?.id;
    let settings = app.publish();
    let context = PublishContext::new(&settings, task, true);
    let mut preview = context.check(id)?;
    if preview.blocker() == Some(&Blocker::Unsigned) {
        publish::sign(&context)?;
        preview = context.check(id)?;
    }
    let number = preview.draft.number;
    let changed = || {
        let cause = format!("draft {number} changed after it was shown, and was not sent");
        problem(cause, "read it above, then post it again")
    };
    loop {
        if let Some(Blocker::AlreadySent(url)) = preview.blocker() {
            return done(&format!("Already posted: {url}"), &preview.remarks);
        }
        super::show(&preview)?;
        let shown = preview.hash();
        let approved = preview.approve(Consent::Yes);
        let approved = approved.map_err(|blocker| anyhow::anyhow!("not sent: {blocker}"))?;
        if hash.is_some_and(|hash| !hash.trim().eq_ignore_ascii_case(&shown)) {
            return Err(changed());
        }
        if !yes && !ask()? {
            writeln!(stdout(), "Not sent.")?;
            return Ok(ExitCode::FAILURE);
        }
        let tell = |news: &str| drop(writeln!(stderr(), "{news}"));
        preview = match publish::publish(&settings, approved, true, &tell)? {
            Outcome::Sent { url, notices } => return done(&format!("Sent: {url}"), &notices),
            Outcome::AlreadySent { url } => return done(&format!("Already posted: {url}"), &[]),
            Outcome::Changed(now) if yes && now.blocker().is_none() => {
                super::show(&now)?;
                return Err(changed());
            }
            Outcome::Changed(now) => *now,
        };
        writeln!(stdout(), "It changed after it was shown. This is how it stands:\n")?;
    }
}

fn done(said: &str, notices: &[String]) -> Result<ExitCode> {
    for line in [said].into_iter().chain(notices.iter().map(String::as_str)) {
        writeln!(stdout(), "{}", text::one_line(line, 1000))?;
    }
    Ok(ExitCode::SUCCESS)
}

/// What was typed before the question is no answer to it.
fn ask() -> Result<bool> {
    let _ = tcflush(std::io::stdin(), QueueSelector::IFlush);
    write!(stdout(), "Send it? [y/N] ")?;
    stdout().flush()?;
    let mut answer = String::new();
    if std::io::stdin().read_line(&mut answer)? == 0 {
        writeln!(stdout())?;
        return Err(problem("not sent: no answer came", "add --yes to send without being asked"));
    }
    Ok(matches!(&*answer.trim().to_lowercase(), "y" | "yes"))
}
