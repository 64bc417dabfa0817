//! `agw-run drafts`.

use crate::worker::drafts::proof::{Execution, ExecutionEnd, ProofState};
use crate::worker::git::CommitId;
use std::io::Write;

use anstream::stdout;
use anyhow::Result;
use serde_json::{Value, json};

use crate::common::text;
use crate::worker::app::App;
use crate::worker::drafts::{Author, Draft, Store};
use crate::worker::publish::{Blocker, Preview, PublishContext};
use crate::worker::task::Task;

const FORMAT_VERSION: u32 = 1;

pub fn run(app: &App, task: &Task, json: bool) -> Result<()> {
    // A check closes a draft that has been sent, or has nothing left to do.
    let mut previews = PublishContext::new(&app.publish(), task, !json).check_all()?;
    let closed: Vec<Draft> =
        Store::sync(task)?.all().filter(|it| it.end.is_some()).cloned().collect();
    previews.retain(|preview| closed.iter().all(|draft| draft.id != preview.draft.id));
    if json {
        let listing = json!({
            "version": FORMAT_VERSION,
            "task": task.name,
            "drafts": previews.iter().map(|preview| open_json(task, preview)).collect::<Value>(),
            "closed": closed.iter().map(closed_json).collect::<Value>(),
        });
        return Ok(writeln!(stdout(), "{listing}")?);
    }
    previews.iter().try_for_each(super::show)?;
    for draft in &closed {
        let end = draft.end.as_ref().map(ToString::to_string).unwrap_or_default();
        let line = format!("Draft {} ({}) was {end}", draft.number, draft.summary());
        writeln!(stdout(), "{}", text::one_line(&line, 400))?;
    }
    let name = &task.name;
    match previews
        .iter()
        .find(|preview| preview.blocker().is_none_or(|blocker| *blocker == Blocker::Unsigned))
    {
        Some(Preview { draft, .. }) => {
            let is_shared =
                previews.iter().filter(|it| it.draft.number == draft.number).count() > 1;
            let which = if is_shared { draft.file.clone() } else { draft.number.to_string() };
            let which = text::one_line(&shlex::try_quote(&which)?, 300);
            writeln!(stdout(), "Next: agw-run post {name} {which}")?;
        }
        None if previews.is_empty() => writeln!(stdout(), "{name} has no open drafts.")?,
        None => writeln!(stdout(), "None of these drafts can be sent yet.")?,
    }
    Ok(())
}

fn open_json(task: &Task, preview: &Preview) -> Value {
    let draft = &preview.draft;
    json!({
        "number": draft.number,
        "file": task.folder.join("_scratch/drafts").join(&draft.file),
        "kind": draft.kind().map(|kind| kind.to_string()),
        "summary": draft.summary(),
        "state": preview.blocker().map_or("ready", Blocker::name),
        "reason": preview.blocker().map(ToString::to_string),
        "hash": preview.hash(),
        "destination": preview.destination,
        "account": preview.account,
        "by": if draft.current.by == Author::Unknown { Author::Agent } else { draft.current.by },
        "severity": draft.content.as_ref().ok().and_then(|content| content.severity.as_ref()),
        "is_accepted": draft.is_accepted,
        "remarks": preview.remarks,
        "body": preview.body,
        "proof": draft.proof.as_ref().map(proof_json),
        "tests": draft.test_run.as_ref().zip(preview.subject.is_tested).map(|(run, is_tested)| json!({
            "result": match (is_tested, &run.execution.end) {
                (true, ExecutionEnd::Exited(0)) => "passed",
                (true, ExecutionEnd::Exited(_)) => "failed",
                _ => "not-run",
            },
            "command": run.command,
            "commit": run.commit,
            "output": run.execution.output,
        })),
    })
}

fn proof_json(proof: &ProofState) -> Value {
    let side = |commit: &CommitId, execution: &Execution| {
        let exit = if let ExecutionEnd::Exited(code) = execution.end { Some(code) } else { None };
        json!({"commit": commit, "exit": exit, "output": execution.output})
    };
    json!({
        "result": proof.result(),
        "reason": proof.reason(),
        "is_stale": proof.stale.is_some(),
        "script": proof.script.as_ref().ok(),
        "head": proof.current().map(|run| side(&run.head, &run.at_head)),
        "base": proof.current().and_then(|run| Some(side(&run.base, run.at_base.as_ref()?))),
    })
}

fn closed_json(draft: &Draft) -> Value {
    json!({
        "number": draft.number,
        "kind": draft.kind().map(|kind| kind.to_string()),
        "summary": draft.summary(),
        "end": draft.end,
    })
}
