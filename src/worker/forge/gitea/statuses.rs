//! A commit's statuses, read as one pipeline.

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

pub fn read(api: &ForgeApi, project: &str, commit: &str) -> ApiResult<Pipeline> {
    let path = format!("/repos/{project}/commits/{commit}/status?limit=50");
    let statuses = match get_all::<Status>(api, &path) {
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
            "failure" if status.description == "Has been cancelled" => {}
            "failure" | "error" => pipeline.failed.push(Job {
                name: status.context,
                id: None,
                project: project.to_owned(),
                url: api.config.link(&status.target_url),
                summary: status.description,
                is_in_running_workflow: false,
            }),
            "success" | "warning" => pipeline.passed.push(status.context),
            _ => {}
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
