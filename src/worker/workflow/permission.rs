//! Whose code a review may run: `[repo.NAME] prove`.

use anyhow::Result;

use super::Settings;
use crate::worker::git::{Fetch, FetchLimit};
use crate::worker::publish::PublishContext;
use crate::worker::task::{Prove, Task};

const LONGEST_LISTING: std::time::Duration = std::time::Duration::from_mins(1);

/// Why this task's code may not run, if that is so. In doubt it may not.
pub fn refusal(settings: &Settings, task: &Task) -> Result<Option<String>> {
    let name = task.repo()?.name();
    let why = match settings.workspace.repo_config(&name).prove {
        Prove::Never => return Ok(Some(format!("[repo.{name}] has `prove = \"never\"`"))),
        Prove::Anyone => return Ok(None),
        Prove::Members if task.is_own => return Ok(None),
        Prove::Members => match forges_word(settings, task) {
            Ok((_, true)) => return Ok(None),
            Ok((author, false)) => format!("{author} cannot push to this project"),
            Err(_) => match is_on_a_branch(task) {
    Ok(true) => return Ok(None),
    Ok(false) => "agw cannot tell whether the author can push to this project".into(),
    Err(_) => return Ok(Some("agw could not ask the forge or the remote whether the author can push; try again when they are reachable".into())),
},
        },
    };
    Ok(Some(format!("{why}; `prove = \"anyone\"` under [repo.{name}] would run their code")))
}

/// The request's author, and whether they can push.
fn forges_word(settings: &Settings, task: &Task) -> Result<(String, bool)> {
    let context = PublishContext::new(&settings.publish, task, false);
    let topic = context.topic()?;
    Ok((
        topic.author.login.clone(),
        context.api()?.can_push(&topic.locator.project, &topic.author.login)?,
    ))
}

/// Whether a branch of the project itself is at the request's head, which only someone who can push
/// could have done.
fn is_on_a_branch(task: &Task) -> Result<bool> {
    let (repo, Some(remote)) = (&task.repo()?, &task.remote) else { return Ok(false) };
    let (lock, fetch_limit) = (&repo.lock()?, &FetchLimit::at_most(LONGEST_LISTING));
    let listed = Fetch { repo, remote, lock, attended: false, fetch_limit }
        .list(&["refs/heads/*".into()])?;
    Ok(listed
        .refs
        .iter()
        .any(|(name, commit)| name.starts_with("refs/heads/") && *commit == *task.head))
}
