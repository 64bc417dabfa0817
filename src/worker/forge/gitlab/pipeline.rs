//! A pipeline's state and its failed jobs, child pipelines included.

use super::{Project, part, rest_id};
use crate::worker::forge::prelude::*;

/// How many pipelines are read for one commit, the first included.
const MOST_PIPELINES: usize = 20;

#[derive(Deserialize)]
pub struct RawPipeline {
    iid: String,
    status: String,
    project: Option<Project>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawJob {
    id: Option<String>,
    name: Option<String>,
    allow_failure: bool,
    web_path: Option<String>,
    failure_message: Option<String>,
    downstream_pipeline: Option<RawPipeline>,
}

pub fn read(api: &ForgeApi, raw: Option<RawPipeline>) -> ApiResult<Pipeline> {
    let Some(raw) = raw else { return Ok(Pipeline::default()) };
    let halted = |why: &str| {
        Ok(Pipeline { halted: vec![why.into()], ..Pipeline::with_state(PipelineState::Halted) })
    };
    let mut pipeline = Pipeline::with_state(match &*raw.status {
        "SUCCESS" => PipelineState::Passed,
        "FAILED" => PipelineState::Failed,
        "SKIPPED" => PipelineState::None,
        "CANCELED" | "CANCELING" => return halted("it was cancelled"),
        "MANUAL" => return halted("it waits for a manual job"),
        "SCHEDULED" => return halted("it waits for a delayed job"),
        _ => PipelineState::Running,
    });
    if pipeline.state == PipelineState::Failed {
        let mut left = MOST_PIPELINES;
        pipeline.failed = failed_jobs(api, &raw, &mut left)?;
    }
    Ok(pipeline)
}

fn failed_jobs(api: &ForgeApi, pipeline: &RawPipeline, left: &mut usize) -> ApiResult<Vec<Job>> {
    let Some(project) = pipeline.project.as_ref().filter(|_| *left > 0) else {
        return Ok(Vec::new());
    };
    *left -= 1;
    let page = |after: Option<&str>| -> ApiResult<Page<RawJob>> {
        let variables = json!({"project": project.full_path, "iid": pipeline.iid, "after": after});
        part(api, "FailedJobs", variables, "/project/parent/page")
    };
    let jobs = match page(None) {
        Err(ApiError::NotFound) => Vec::new(),
        first => first?.and_the_rest(|after| page(Some(after)))?,
    };
    let mut failed = Vec::new();
    for job in jobs.into_iter().filter(|job| !job.allow_failure) {
        let name = job.name.unwrap_or_default();
        let below = match &job.downstream_pipeline {
            Some(child) => failed_jobs(api, child, left)?,
            None => Vec::new(),
        };
        if below.is_empty() {
            // A status that an outside service sets is a job too, with no log and no retry.
            let id = job.id.filter(|id| id.contains("/Ci::Build/"));
            failed.push(Job {
                name,
                id: id.and_then(|id| rest_id(&id).parse().ok()),
                project: project.full_path.clone(),
                url: job.web_path.and_then(|path| api.config.link(&path)),
                summary: job.failure_message.unwrap_or_default(),
                is_in_running_workflow: false,
            });
        } else {
            let named = |child: Job| Job { name: format!("{name} / {}", child.name), ..child };
            failed.extend(below.into_iter().map(named));
        }
    }
    Ok(failed)
}
