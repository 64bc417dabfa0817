//! A commit's statuses, read as one pipeline.

use serde::Deserialize;

use crate::worker::forge::{ForgeApi, Job, Pipeline, PipelineState};
use crate::worker::http::ApiError;

#[derive(Deserialize)]
struct Combined {
    statuses: Option<Vec<Status>>,
}

#[derive(Deserialize)]
struct Status {
    context: String,
    status: String,
    target_url: String,
    description: String,
}

pub fn read(api: &ForgeApi, project: &str, commit: &str) -> Result<Pipeline, ApiError> {
    let path = format!("/repos/{project}/commits/{commit}/status?limit=50");
    let of_page = |page: Combined| page.statuses.unwrap_or_default();
    let statuses = match api.client.get_all_within(&path, of_page) {
        Err(ApiError::NotFound | ApiError::Status { code: 403, .. }) => {
            return Ok(Pipeline::with_state(PipelineState::Unknown));
        }
        statuses => statuses?,
    };
    let (mut running, mut failed, mut passed) = (Vec::new(), Vec::new(), Vec::new());
    for status in statuses {
        match &*status.status {
            "pending" => running.push(status.context),
            // Actions reports a cancelled job as a failure with these words.
            "failure" if status.description == "Has been cancelled" => {}
            "failure" | "error" => failed.push(Job {
                name: status.context,
                id: None,
                project: project.to_owned(),
                url: api.config.link(&status.target_url),
                summary: status.description,
            }),
            "success" | "warning" => passed.push(status.context),
            _ => {}
        }
    }
    find_job_ids(api, project, &mut failed)?;
    Ok(Pipeline::of_checks(running, failed, passed))
}

/// A status links to its Actions job by page, and the log goes by id. Only a repository's owner
/// may list the jobs, and Forgejo has no such list; the others keep just the link.
fn find_job_ids(api: &ForgeApi, project: &str, failed: &mut [Job]) -> Result<(), ApiError> {
    #[derive(Deserialize)]
    struct Jobs {
        jobs: Option<Vec<ActionsJob>>,
    }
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
    let of_page = |page: Jobs| page.jobs.unwrap_or_default();
    let jobs = match api.client.get_all_within(&path, of_page) {
        Err(error) if error.stops_the_forge() => return Err(error),
        jobs => jobs.unwrap_or_default(),
    };
    for job in failed {
        let Some(page) = job.url.as_deref().and_then(page_of) else { continue };
        let same = |other: &&ActionsJob| page_of(&other.html_url).as_ref() == Some(&page);
        job.id = jobs.iter().find(same).map(|found| found.id);
    }
    Ok(())
}
