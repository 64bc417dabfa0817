//! A commit's check runs and statuses, read as one pipeline.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{all_of, operation, repository};
use crate::worker::forge::{ForgeApi, Job, Pipeline};
use crate::worker::http::ApiError;
use crate::worker::http::graphql::Page;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Commit {
    status_check_rollup: Option<Rollup>,
}

#[derive(Deserialize)]
struct Rollup {
    id: String,
    contexts: Page<Check>,
}

/// A `CheckRun` or a `StatusContext`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Check {
    database_id: Option<u64>,
    #[serde(alias = "context")]
    name: String,
    #[serde(alias = "state")]
    status: String,
    conclusion: Option<String>,
    #[serde(alias = "targetUrl")]
    details_url: Option<String>,
    #[serde(alias = "description")]
    title: Option<String>,
    #[serde(default)]
    check_suite: Value,
}

pub fn of_branch(api: &ForgeApi, project: &str, branch: &str) -> Result<Pipeline, ApiError> {
    let mut variables = repository(project);
    variables["ref"] = json!(format!("refs/heads/{branch}"));
    let data: Value = api.client.query(&operation("Branch"), variables)?.whole()?;
    let commit = Commit::deserialize(&data["repository"]["ref"]["target"]);
    of_commit(api, project, commit.map_err(|_| ApiError::NotFound)?)
}

pub fn of_commit(api: &ForgeApi, project: &str, commit: Commit) -> Result<Pipeline, ApiError> {
    let Some(rollup) = commit.status_check_rollup else { return Ok(Pipeline::default()) };
    let mut checks = all_of(api, rollup.contexts, "MoreChecks", &rollup.id)?;
    // A workflow that ran twice on one commit is listed twice, and only its last run counts.
    checks.sort_by_key(|check| check.database_id);
    let latest: BTreeMap<_, _> = (checks.into_iter())
        .map(|check| ((check.name.clone(), check.check_suite.to_string()), check))
        .collect();
    let (mut running, mut failed, mut passed) = (Vec::new(), Vec::new(), Vec::new());
    for check in latest.into_values() {
        match check.conclusion.as_deref().unwrap_or(&check.status) {
            "QUEUED" | "IN_PROGRESS" | "PENDING" | "REQUESTED" => running.push(check.name),
            "FAILURE" | "ERROR" | "TIMED_OUT" | "STARTUP_FAILURE" => failed.push(Job {
                id: check
                    .database_id
                    .filter(|_| check.check_suite["app"]["slug"] == "github-actions"),
                name: check.name,
                project: project.to_owned(),
                url: check.details_url,
                summary: check.title.unwrap_or_default(),
            }),
            "SUCCESS" => passed.push(check.name),
            _ => {}
        }
    }
    Ok(Pipeline::of_checks(running, failed, passed))
}
