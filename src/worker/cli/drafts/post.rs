//! `agw-run post`.

use std::io::Write;
use std::process::ExitCode;

use anstream::{stderr, stdout};
use anyhow::Result;
use rustix::termios::{QueueSelector, tcflush};

use crate::common::error::problem;
use crate::common::text;
use crate::worker::app::App;
use crate::worker::drafts::Consent;
use crate::worker::publish::{
    self, Blocker, Outcome, PublishContext, Review, ReviewOutcome, ReviewSender, view,
};
use crate::worker::task::Task;

/// With any `hashes`, each draft must have one of them.
pub fn run(app: &App, task: &Task, ids: &[u32], yes: bool, hashes: &[String]) -> Result<ExitCode> {
    let is_named = |hash: &str| {
        hashes.is_empty() || hashes.iter().any(|it| it.trim().eq_ignore_ascii_case(hash))
    };
    match ids {
        [id] => single(app, task, *id, yes, &is_named),
        _ => review(app, task, ids, yes, &is_named),
    }
}

type IsNamed<'a> = &'a dyn Fn(&str) -> bool;

fn review(app: &App, task: &Task, ids: &[u32], yes: bool, is_named: IsNamed) -> Result<ExitCode> {
    let settings = &app.publish();
    // With no question in between, one check serves for showing and for sending.
    let mut sender =
        yes.then(|| ReviewSender::check(settings, task, ids, true, &tell)).transpose()?;
    let mut review = match &sender {
        Some(sender) => sender.review.clone(),
        None => Review::of(PublishContext::new(settings, task, true).check_each(ids)?)?,
    };
    let changed = || {
        let cause = "a draft changed after it was shown, and nothing was sent";
        problem(cause, "read them above, then post them again")
    };
    loop {
        review.members.iter().try_for_each(super::show)?;
        let mut held = Vec::new();
        for preview in std::mem::take(&mut review.left_out) {
            match (preview.blocker(), preview.draft.number) {
                (Some(sent @ Blocker::AlreadySent(_)), number) => {
                    done(&format!("Draft {number} is {sent}"), &preview.remarks)?;
                }
                (blocker, number) => {
                    super::show(&preview)?;
                    held.extend(blocker.map(|blocker| format!("draft {number}: {blocker}")));
                }
            }
        }
        if !held.is_empty() {
            anyhow::bail!("nothing was sent: {}", held.join("; "));
        } else if review.members.is_empty() {
            return Ok(ExitCode::SUCCESS);
        } else if !review.members.iter().all(|member| is_named(&member.hash())) {
            return Err(changed());
        }
        super::print(view::review(&review))?;
        if !yes && !ask()? {
            writeln!(stdout(), "Not sent.")?;
            return Ok(ExitCode::FAILURE);
        }
        let outcome = match sender.take() {
            Some(sender) => sender.send(review.approve()?, &tell)?,
            None => publish::publish_review(settings, task, review.approve()?, true, &tell)?,
        };
        review = match outcome {
            ReviewOutcome::Sent { url } => return done(&format!("Sent: {url}"), &[]),
            ReviewOutcome::Changed(_) if yes => return Err(changed()),
            ReviewOutcome::Changed(now) => now,
        };
        writeln!(stdout(), "It changed after it was shown. This is the current version:\n")?;
    }
}

fn tell(news: &str) {
    drop(writeln!(stderr(), "{news}"));
}

fn single(app: &App, task: &Task, id: u32, yes: bool, is_named: IsNamed) -> Result<ExitCode> {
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
        let approved = preview.approve(Consent::Confirmed);
        let approved = approved.map_err(|blocker| anyhow::anyhow!("not sent: {blocker}"))?;
        if !is_named(&shown) {
            return Err(changed());
        }
        if !yes && !ask()? {
            writeln!(stdout(), "Not sent.")?;
            return Ok(ExitCode::FAILURE);
        }
        preview = match publish::publish(&settings, approved, true, &tell)? {
            Outcome::Sent { url, notices } => return done(&format!("Sent: {url}"), &notices),
            Outcome::AlreadySent { url } => return done(&format!("Already posted: {url}"), &[]),
            Outcome::Changed(now) if yes && now.blocker().is_none() => {
                super::show(&now)?;
                return Err(changed());
            }
            Outcome::Changed(now) => *now,
        };
        writeln!(stdout(), "It changed after it was shown. This is the current version:\n")?;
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
        return Err(problem(
            "not sent: there was no answer to the prompt",
            "add --yes to send without being asked",
        ));
    }
    Ok(matches!(&*answer.trim().to_lowercase(), "y" | "yes"))
}
