//! The sample's forge: the few reads of Gitea's API that the inbox makes, served on loopback.
//! It has no route that writes.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tiny_http::{Method, Response, Server};

use super::sample::{ME, PROJECT, Request, Sample, TARGET};

struct Forge {
    sample: Arc<Sample>,
    address: String,
    started: Timestamp,
}

/// Serves until the process ends, and returns the forge's address.
pub fn serve(sample: Arc<Sample>) -> Result<String> {
    let server = Server::http("127.0.0.1:0").map_err(|error| anyhow!(error));
    let server = server.context("cannot listen on 127.0.0.1 for the sample's forge")?;
    let address = format!("http://{}", server.server_addr());
    let forge = Forge { sample, address: address.clone(), started: Timestamp::now() };
    std::thread::spawn(move || {
        for call in server.incoming_requests() {
            let (status, body) = match (call.method(), forge.read(call.url())) {
                (Method::Get, Some(body)) => (200, body),
                (Method::Get, None) => (404, json!({"message": "the sample has no such thing"})),
                _ => (403, json!({"message": "the sample takes no changes"})),
            };
            drop(call.respond(Response::from_string(body.to_string()).with_status_code(status)));
        }
    });
    Ok(address)
}

fn user(login: &str) -> Value {
    json!({"id": 1, "login": login})
}

impl Forge {
    fn read(&self, url: &str) -> Option<Value> {
        let (path, query) = url.split_once('?').unwrap_or((url, ""));
        let path = path.strip_prefix("/api/v1/")?;
        let path = path.strip_prefix(&format!("repos/{PROJECT}/")).unwrap_or(path);
        let request =
            |number: &str| self.sample.requests.iter().find(|it| number.parse() == Ok(it.number));
        Some(match Vec::from_iter(path.split('/'))[..] {
            ["user"] => user(ME),
            ["repos", "issues", "search"] => self.search(query),
            ["commits", _, "status"] => json!({"statuses": [
                {"context": "tests", "status": "success", "target_url": "", "description": ""},
            ]}),
            ["collaborators", _, "permission"] => json!({"permission": "write"}),
            ["pulls", number] => self.pull(request(number)?),
            ["pulls", number, "reviews"] => self.reviews(request(number)?),
            ["pulls", number, "reviews", id, "comments"] => {
                self.comments(request(number)?, id.parse().ok()?)?
            }
            _ => return None,
        })
    }

    fn opened(&self, request: &Request) -> Timestamp {
        self.started - SignedDuration::from_hours(request.hours_old)
    }

    fn page(&self, request: &Request) -> String {
        format!("{}/{PROJECT}/pulls/{}", self.address, request.number)
    }

    fn search(&self, query: &str) -> Value {
        let filter =
            |request: &Request| if request.author == ME { "created" } else { "review_requested" };
        let hit = |request: &Request| {
            json!({
                "number": request.number, "updated_at": self.opened(request),
                "repository": {"full_name": PROJECT}, "pull_request": {},
            })
        };
        self.sample.requests.iter().filter(|it| query.contains(filter(it))).map(hit).collect()
    }

    fn pull(&self, request: &Request) -> Value {
        let clone_url = format!("{}/{PROJECT}.git", self.address);
        let repo =
            json!({"full_name": PROJECT, "private": true, "clone_url": clone_url, "ssh_url": ""});
        json!({
            "html_url": self.page(request), "title": request.title, "body": request.description,
            "state": "open", "created_at": self.opened(request), "updated_at": self.opened(request),
            "user": user(&request.author), "comments": 0, "labels": [], "merged": false,
            "mergeable": true, "merge_base": self.sample.base,
            "base": {"label": TARGET, "sha": self.sample.base, "repo": repo},
            "head": {"label": request.branch, "sha": request.head, "repo": repo},
        })
    }

    /// The fields that a review shares with a comment. The first comment on request 9 has id 901.
    fn note(&self, request: &Request, index: usize, author: &str, text: &str) -> Value {
        json!({
            "id": request.number * 100 + index as u64, "user": user(author), "body": text,
            "created_at": self.opened(request) + SignedDuration::from_hours(1),
            "html_url": self.page(request), "commit_id": request.head,
        })
    }

    /// Each comment is a review of its own. Gitea lists a request for a review among them.
    fn reviews(&self, request: &Request) -> Value {
        let review = |index, author: &str, state, comments: u8| {
            let mut review = self.note(request, index, author, "");
            (review["state"], review["comments_count"]) = (json!(state), json!(comments));
            review
        };
        let asked = (request.author != ME).then(|| review(0, ME, "REQUEST_REVIEW", 0));
        let given =
            (1..).zip(&request.comments).map(|(at, it)| review(at, &it.author, "COMMENT", 1));
        asked.into_iter().chain(given).collect()
    }

    fn comments(&self, request: &Request, review: usize) -> Option<Value> {
        let index = review % 100;
        let comment = request.comments.get(index.checked_sub(1)?)?;
        let mut note = self.note(request, index, &comment.author, &comment.text);
        (note["path"], note["position"]) = (json!(comment.path), json!(comment.line));
        note["original_position"] = json!(0);
        Some(json!([note]))
    }
}
