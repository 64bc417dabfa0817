//! A commit's statuses, read as one pipeline.

use globset::Glob;

use crate::worker::forge::prelude::*;

#[derive(Deserialize)]
struct List<T> {
    #[serde(rename = "statuses", alias = "jobs")]
    items: Option<Vec<T>>,
}

#[derive(Deserialize)]
struct Status {
    context: String,
    status: String,
    target_url: String,
    description: String,
}

fn get_all<T: DeserializeOwned>(api: &ForgeApi, path: &str) -> ApiResult<Vec<T>> {
    api.client.get_all_within(path, |page: List<T>| page.items.unwrap_or_default())
}

fn of_commit(api: &ForgeApi, project: &str, commit: &str) -> ApiResult<Vec<Status>> {
    get_all(api, &format!("/repos/{project}/commits/{commit}/status?limit=50"))
}

/// Those of a branch's required checks that the commit has not passed. Each is a pattern, which
/// some status must match, and no status that is not a success.
pub fn unmet<'a>(
    api: &ForgeApi,
    project: &str,
    commit: &str,
    required: &[&'a str],
) -> ApiResult<Vec<&'a str>> {
    let statuses = of_commit(api, project, commit)?;
    let is_unmet = |pattern: &&str| {
        // Gitea too passes over a pattern that it cannot read.
        let Ok(glob) = Glob::new(pattern).map(|glob| glob.compile_matcher()) else { return false };
        let mut matching = statuses.iter().filter(|it| glob.is_match(&it.context)).peekable();
        matching.peek().is_none()
            || matching.any(|it| !matches!(&*it.status, "success" | "warning" | "skipped"))
    };
    Ok(required.iter().copied().filter(is_unmet).collect())
}

pub fn read(api: &ForgeApi, project: &str, commit: &str) -> ApiResult<Pipeline> {
    let statuses = match of_commit(api, project, commit) {
        Err(ApiError::NotFound | ApiError::Status { code: 403, .. }) => {
            return Ok(Pipeline::with_state(PipelineState::Unknown));
        }
        statuses => statuses?,
    };
    let mut pipeline = Pipeline::default();
    for status in statuses {
        match &*status.status {
            "pending" => pipeline.running.push(status.context),
            // Actions reports a cancelled job as a failure with these words.
            "failure" if status.description == "Has been cancelled" => {
                pipeline.halted.push(format!("{} (cancelled)", status.context));
            }
            "failure" | "error" => pipeline.failed.push(Job {
                name: status.context,
                id: None,
                project: project.to_owned(),
                url: api.config.link(&status.target_url),
                summary: status.description,
                is_in_running_workflow: false,
            }),
            "success" | "warning" => pipeline.passed.push(status.context),
            "skipped" => {}
            other => pipeline.halted.push(format!("{} ({other})", status.context)),
        }
    }
    find_job_ids(api, project, &mut pipeline.failed)?;
    pipeline.sum_up(|_| false);
    Ok(pipeline)
}

/// A status links to its Actions job by page, and the log goes by id. Only a repository's owner
/// may list the jobs, and Forgejo has no such list; the others keep just the link.
fn find_job_ids(api: &ForgeApi, project: &str, failed: &mut [Job]) -> ApiResult<()> {
    #[derive(Deserialize)]
    struct ActionsJob {
        id: u64,
        html_url: String,
    }
    let page_of = |url: &str| url.split_once("/actions/runs/").map(|(_, page)| page.to_owned());
    if !failed.iter().any(|job| job.url.as_deref().and_then(page_of).is_some()) {
        return Ok(());
    }
    let path = format!("/repos/{project}/actions/jobs?status=failure&limit=50");
    let jobs = match get_all(api, &path) {
        Err(error) if error.stops_the_forge() => return Err(error),
        jobs => jobs.unwrap_or_default(),
    };
    for job in failed {
        let Some(page) = job.url.as_deref().and_then(page_of) else { continue };
        let same = |it: &&ActionsJob| page_of(&it.html_url).as_ref() == Some(&page);
        job.id = jobs.iter().find(same).map(|it| it.id);
    }
    Ok(())
}
