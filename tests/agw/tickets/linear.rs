//! A Linear stand-in. As in Linear, a status update has no precondition, and a comment's id can
//! be used only once.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use serde_json::{Value, json};

use crate::forges::graphql::{connection, execute, failure};

pub const KEY: &str = "linear-key-of-the-owner";
pub const PROJECT: &str = "project-1";
const STATUSES: [(&str, &str); 7] = [
    ("Backlog", "backlog"),
    ("Todo", "unstarted"),
    ("In Progress", "started"),
    ("In Review", "started"),
    ("Pr\u{fc}fung", "started"),
    ("Done", "completed"),
    ("Canceled", "canceled"),
];

#[derive(Clone, Debug, Default)]
pub struct Issue {
    pub title: String,
    pub description: Option<String>,
    pub priority: u8,
    /// Every status that it has had.
    pub statuses: Vec<&'static str>,
    /// Numbers of tickets.
    pub blocked_by: Vec<usize>,
    pub related_to: Vec<usize>,
    /// Each one's id and body.
    pub comments: Vec<(String, String)>,
}

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// For this many seconds.
    RateLimited(i64),
    Down,
    /// The call is carried out, and the connection closed without an answer.
    AnswerLost,
}

#[derive(Default)]
pub struct Workspace {
    /// `ENG-1` comes first.
    pub issues: Vec<Issue>,
    /// The name of each operation that was asked for.
    pub calls: Vec<String>,
    /// Each meets the next call of the operation that it names.
    pub faults: Vec<(&'static str, Fault)>,
    pub page_size: usize,
}

pub struct Linear {
    pub url: String,
    workspace: Arc<Mutex<Workspace>>,
}

impl Issue {
    pub fn status(&self) -> &'static str {
        self.statuses.last().unwrap()
    }

    pub fn is_closed(&self) -> bool {
        matches!(self.status(), "Done" | "Canceled")
    }
}

impl Linear {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/graphql", listener.local_addr().unwrap());
        let workspace = Arc::new(Mutex::new(Workspace { page_size: 100, ..Workspace::default() }));
        let shared = Arc::downgrade(&workspace);
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let shared = shared.clone();
                std::thread::spawn(move || serve(stream, &shared));
            }
        });
        Self { url, workspace }
    }

    pub fn workspace(&self) -> MutexGuard<'_, Workspace> {
        self.workspace.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Adds a ticket in Todo, and returns its number.
    pub fn add(&self, title: &str) -> usize {
        let issue = Issue { title: title.into(), statuses: vec!["Todo"], ..Issue::default() };
        let mut workspace = self.workspace();
        workspace.issues.push(issue);
        workspace.issues.len()
    }

    pub fn issue(&self, number: usize) -> Issue {
        self.workspace().issues[number - 1].clone()
    }

    pub fn change(&self, number: usize, change: impl FnOnce(&mut Issue)) {
        change(&mut self.workspace().issues[number - 1]);
    }

    pub fn count(&self, operation: &str) -> usize {
        self.workspace().calls.iter().filter(|call| *call == operation).count()
    }
}

/// One request. A client that was killed half way is no fault.
fn serve(mut stream: TcpStream, workspace: &Weak<Mutex<Workspace>>) -> Option<()> {
    let mut reader = BufReader::new(stream.try_clone().ok()?);
    let head: Vec<String> =
        (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name));
    let mut body = vec![0; header("content-length: ")?.parse().ok()?];
    reader.read_exact(&mut body).ok()?;
    let request: Value = serde_json::from_slice(&body).unwrap();
    let is_owner = header("authorization: ") == Some(KEY);
    let (status, headers, answer) = workspace.upgrade()?.lock().ok()?.answer(&request, is_owner)?;
    let answer = answer.to_string();
    let head = format!("{headers}connection: close\r\ncontent-length: {}", answer.len());
    stream.write_all(format!("HTTP/1.1 {status} -\r\n{head}\r\n\r\n{answer}").as_bytes()).ok()
}

impl Workspace {
    fn answer(&mut self, request: &Value, is_owner: bool) -> Option<(u16, String, Value)> {
        let refusal = |code| json!({"errors": [{"message": code, "extensions": {"code": code}}]});
        let operation = request["operationName"].as_str().unwrap();
        self.calls.push(operation.into());
        let fault = self.faults.iter().position(|(name, _)| *name == operation);
        match fault.map(|index| self.faults.remove(index).1) {
            _ if !is_owner => Some((400, String::new(), refusal("AUTHENTICATION_ERROR"))),
            Some(Fault::RateLimited(seconds)) => {
                let reset = jiff::Timestamp::now().as_millisecond() + seconds * 1000;
                let headers = format!("x-ratelimit-requests-reset: {reset}\r\n");
                Some((400, headers, refusal("RATELIMITED")))
            }
            Some(Fault::Down) => Some((503, String::new(), json!({}))),
            fault => {
                let size = self.page_size;
                let answer =
                    execute(request, size, &mut |on, field, with| self.field(on, field, with));
                fault.is_none().then_some((200, String::new(), answer))
            }
        }
    }

    fn field(&mut self, object: &Value, field: &str, arguments: &Value) -> Option<Value> {
        let not_found = || failure("INPUT_ERROR", "Entity not found");
        let number = |id: &Value| id.as_str()?.strip_prefix("issue-")?.parse::<usize>().ok();
        let issue = object["number"].as_u64().map(|number| &self.issues[number as usize - 1]);
        let (filter, input) = (&arguments["filter"], &arguments["input"]);
        Some(match field {
            "project" if arguments["id"] != PROJECT => not_found(),
            "project" => json!({"id": PROJECT, "name": "Demo", "teams": connection([json!({})])}),
            "team" => json!({}),
            "name" => json!("Engineering"),
            "states" => connection(STATUSES.map(|(name, _)| status(name))),
            "issues" if filter["project"]["id"]["eq"] != PROJECT => connection([]),
            "issues" => {
                let wanted = filter["state"]["name"]["eqIgnoreCase"].as_str().unwrap();
                // Linear lists the newest first.
                let numbers = (1..=self.issues.len()).rev();
                let ready =
                    numbers.filter(|n| self.issues[n - 1].status().eq_ignore_ascii_case(wanted));
                connection(ready.map(|number| self.node(number)))
            }
            "issue" => match number(&arguments["id"]).filter(|it| *it <= self.issues.len()) {
                Some(number) => self.node(number),
                None => not_found(),
            },
            "inverseRelations" => {
                let related = issue?.related_to.iter().map(|other| ("related", other));
                let all = related.chain(issue?.blocked_by.iter().map(|other| ("blocks", other)));
                connection(
                    all.map(|(kind, other)| json!({"type": kind, "issue": self.node(*other)})),
                )
            }
            "comments" => {
                let found = issue?.comments.iter().filter(|(id, _)| filter["id"]["eq"] == *id);
                connection(found.map(|(id, body)| comment(id, body)))
            }
            "issueUpdate" => {
                let (name, _) =
                    STATUSES.iter().find(|it| status(it.0)["id"] == input["stateId"])?;
                self.issues[number(&arguments["id"])? - 1].statuses.push(name);
                json!({"success": true})
            }
            "commentCreate" => {
                let (id, body) = (input["id"].as_str()?, input["body"].as_str()?);
                assert_eq!(uuid::Uuid::parse_str(id).unwrap().get_version_num(), 4);
                if self.issues.iter().flat_map(|issue| &issue.comments).any(|it| it.0 == id) {
                    return Some(failure("INPUT_ERROR", "conflict on insert of Comment"));
                }
                self.issues[number(&input["issueId"])? - 1].comments.push((id.into(), body.into()));
                json!({"success": true, "comment": comment(id, body)})
            }
            _ => return None,
        })
    }

    fn node(&self, number: usize) -> Value {
        let issue = &self.issues[number - 1];
        json!({
            "id": format!("issue-{number}"),
            "identifier": format!("ENG-{number}"),
            "number": number,
            "title": issue.title,
            "description": issue.description,
            "url": format!("https://linear.example/ENG-{number}"),
            "priority": issue.priority,
            "createdAt": jiff::Timestamp::from_second(1_700_000_000 + number as i64).unwrap(),
            "updatedAt": jiff::Timestamp::from_second(1_750_000_000 + issue.statuses.len() as i64).unwrap(),
            "archivedAt": null,
            "trashed": null,
            "state": status(issue.status()),
        })
    }
}

fn status(name: &str) -> Value {
    let (_, stage) = STATUSES.iter().find(|(known, _)| *known == name).unwrap();
    json!({"id": format!("status {name}"), "name": name, "type": stage})
}

fn comment(id: &str, body: &str) -> Value {
    json!({"body": body, "url": format!("https://linear.example/comment/{id}")})
}
