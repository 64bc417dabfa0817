//! The HTTP side of a stand-in: logins, faults, routes that tests add, and git.

use std::collections::BTreeMap;
use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::process::Stdio;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;

use agw::worker::forge::ForgeKind;
use serde_json::{Value, json};
use tempfile::TempDir;
use tiny_http::{Header, Response, Server};

use super::data::ForgeData;
use super::work_copy::{WorkCopy, git, git_command};
use super::{github, gitlab, graphql, issues};

#[derive(Clone, Debug)]
pub struct Call {
    pub method: String,
    /// As sent, so a project's path in it is still percent-encoded.
    pub path: String,
    pub query: BTreeMap<String, String>,
    pub body: Value,
    pub authorization: Option<String>,
    /// Whose token it carries, if that is a valid one.
    pub login: Option<String>,
}

impl Call {
    /// The name of the GraphQL operation, or "".
    pub fn operation(&self) -> &str {
        self.body["operationName"].as_str().unwrap_or_default()
    }

    pub fn is_write(&self) -> bool {
        self.method != "GET" && !self.body["query"].as_str().is_some_and(|q| q.starts_with("query"))
    }

    pub fn segments(&self) -> Vec<String> {
        let decoded =
            |part: &str| url::form_urlencoded::parse(part.as_bytes()).next().map(|it| it.0.into());
        self.path.split('/').filter_map(decoded).collect()
    }
}

#[derive(Clone)]
pub enum Reply {
    Http {
        status: u16,
        headers: Vec<(String, String)>,
        body: Vec<u8>,
    },
    /// The answer breaks off.
    Lost,
    /// No answer ever comes.
    Hang,
}

impl Reply {
    pub fn text(status: u16, body: &str) -> Self {
        Self::Http { status, headers: Vec::new(), body: body.into() }
    }

    pub fn json(status: u16, body: Value) -> Self {
        Self::text(status, &body.to_string()).header("content-type", "application/json")
    }

    pub fn header(mut self, name: &str, value: impl ToString) -> Self {
        if let Self::Http { headers, .. } = &mut self {
            headers.push((name.into(), value.to_string()));
        }
        self
    }
}

type Route = Box<dyn FnMut(&mut ForgeData, &Call) -> Option<Reply> + Send>;

/// GitLab or GitHub Enterprise on loopback. It reads; [`StandIn::route`] adds anything else.
pub struct StandIn {
    pub kind: ForgeKind,
    pub url: String,
    data: Arc<Mutex<ForgeData>>,
    routes: Arc<Mutex<Vec<Route>>>,
    server: Arc<Server>,
    thread: Option<JoinHandle<()>>,
    folder: TempDir,
}

impl StandIn {
    pub fn start(kind: ForgeKind) -> Self {
        Self::start_below(kind, "")
    }

    /// Served below a path such as `/git`.
    pub fn start_below(kind: ForgeKind, prefix: &'static str) -> Self {
        // Accepted sockets inherit this, which saves 40 ms on each answer.
        let socket = TcpStream::from(OwnedFd::from(TcpListener::bind("127.0.0.1:0").unwrap()));
        socket.set_nodelay(true).unwrap();
        let listener = TcpListener::from(OwnedFd::from(socket));
        let url = format!("http://{}{prefix}", listener.local_addr().unwrap());
        let server = Arc::new(Server::from_listener(listener, None).unwrap());
        let folder = tempfile::tempdir().unwrap();
        let data =
            Arc::new(Mutex::new(ForgeData::new(kind, url.clone(), folder.path().join("bare"))));
        let routes = Arc::<Mutex<Vec<Route>>>::default();
        let shared = (server.clone(), data.clone(), routes.clone());
        let thread = std::thread::spawn(move || serve(&shared.0, prefix, &shared.1, &shared.2));
        Self { kind, url, data, routes, server, thread: Some(thread), folder }
    }

    /// One of each, for a test that holds on both.
    pub fn both() -> impl Iterator<Item = Self> {
        [ForgeKind::Gitlab, ForgeKind::Github].into_iter().map(Self::start)
    }

    /// The server waits while the guard is held.
    pub fn data(&self) -> MutexGuard<'_, ForgeData> {
        self.data.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Sees each call that has a valid token, before the built-in routes and those added earlier.
    pub fn route(
        &self,
        route: impl FnMut(&mut ForgeData, &Call) -> Option<Reply> + Send + 'static,
    ) {
        self.routes.lock().unwrap().push(Box::new(route));
    }

    /// Gives `reply` to the next `times` calls that match.
    pub fn fail(&self, mut times: usize, matches: fn(&Call) -> bool, reply: Reply) {
        self.route(move |_, call| {
            (times > 0 && matches(call)).then(|| {
                times -= 1;
                reply.clone()
            })
        });
    }

    pub fn clear_routes(&self) {
        self.routes.lock().unwrap().clear();
    }

    /// This forge's own way of saying that the limit ends in `seconds`.
    pub fn rate_limit(&self, seconds: i64) -> Reply {
        if self.kind == ForgeKind::Gitlab {
            return Reply::text(429, "Retry later\n").header("retry-after", seconds);
        }
        let error = json!({"type": "RATE_LIMITED", "message": "API rate limit exceeded"});
        Reply::json(200, json!({"errors": [error]}))
            .header("x-ratelimit-remaining", 0)
            .header("x-ratelimit-reset", jiff::Timestamp::now().as_second() + seconds + 1)
    }

    /// The API calls since this was last asked.
    pub fn take_calls(&self) -> Vec<Call> {
        std::mem::take(&mut self.data().calls)
    }

    pub fn clone_url(&self, project: &str) -> String {
        format!("{}/{project}.git", self.url)
    }

    /// A real repository, which git fetches from and pushes to over HTTP without a login.
    pub fn create_repo(&self, project: &str) -> WorkCopy {
        let bare = self.data().bare(project);
        std::fs::create_dir_all(&bare).unwrap();
        git(&bare, &["init", "-q", "--bare", "-b", "main"]);
        WorkCopy::start(self.folder.path().join("copies").join(project), &self.clone_url(project))
    }

    /// A `[[forge]]` table that takes its token from `variable`.
    pub fn config(&self, variable: &str) -> String {
        format!(
            "[[forge]]\nkind = \"{}\"\nurl = \"{}\"\ntoken_env = \"{variable}\"\n",
            self.kind, self.url
        )
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        self.server.unblock();
        let served = self.thread.take().unwrap().join();
        assert!(served.is_ok() || std::thread::panicking(), "the stand-in panicked");
    }
}

fn serve(server: &Server, prefix: &str, data: &Mutex<ForgeData>, routes: &Mutex<Vec<Route>>) {
    let mut hung = Vec::new();
    for mut request in server.incoming_requests() {
        let mut body = Vec::new();
        let read = request.as_reader().read_to_end(&mut body);
        if read.is_err() || request.body_length().is_some_and(|length| body.len() < length) {
            continue;
        }
        let mut data = data.lock().unwrap_or_else(PoisonError::into_inner);
        let reply = match request.url().strip_prefix(prefix) {
            Some(url) if url.contains(".git/") => serve_git(&mut data, &request, url, &body),
            Some(url) => serve_api(&mut data, &mut routes.lock().unwrap(), &request, url, &body),
            None => Reply::text(404, "Not Found"),
        };
        drop(data);
        // A client that was killed no longer listens, and that is no fault.
        match reply {
            Reply::Http { status, headers, body } => {
                let mut response = Response::from_data(body).with_status_code(status);
                for (name, value) in headers {
                    response.add_header(Header::from_bytes(name, value).unwrap());
                }
                drop(request.respond(response));
            }
            Reply::Lost => {
                let mut writer = request.into_writer();
                drop(writer.write_all(b"\0\r\n\r\n").and_then(|()| writer.flush()));
            }
            Reply::Hang => hung.push(request),
        }
    }
}

fn header(request: &tiny_http::Request, name: &'static str) -> Option<String> {
    let found = request.headers().iter().find(|header| header.field.equiv(name));
    found.map(|header| header.value.to_string())
}

fn serve_api(
    data: &mut ForgeData,
    routes: &mut [Route],
    request: &tiny_http::Request,
    url: &str,
    body: &[u8],
) -> Reply {
    let (path, query) = url.split_once('?').unwrap_or((url, ""));
    let scheme = if data.kind == ForgeKind::Gitea { "token " } else { "Bearer " };
    let authorization = header(request, "authorization");
    let token = authorization.as_deref().and_then(|value| value.strip_prefix(scheme));
    let call = Call {
        method: request.method().to_string(),
        path: path.into(),
        query: url::form_urlencoded::parse(query.as_bytes()).into_owned().collect(),
        body: serde_json::from_slice(body).unwrap_or_default(),
        login: token.and_then(|token| data.tokens.get(token)).cloned(),
        authorization,
    };
    data.calls.push(call.clone());
    if call.login.is_none() && path.starts_with("/api/") {
        return Reply::json(401, json!({"message": "401 Unauthorized"}));
    }
    if let Some(refusal) = graphql::refuse_unknown(&call.body, &data.missing_fields) {
        return Reply::json(200, refusal);
    }
    let built_in = if data.kind == ForgeKind::Gitlab { gitlab::answer } else { github::answer };
    (routes.iter_mut().rev().find_map(|route| route(data, &call)))
        .or_else(|| built_in(data, &call))
        .or_else(|| issues::answer(data, &call))
        .unwrap_or_else(|| Reply::json(404, json!({"message": "404 Not Found"})))
}

fn serve_git(data: &mut ForgeData, request: &tiny_http::Request, url: &str, body: &[u8]) -> Reply {
    let (path, query) = url.split_once('?').unwrap_or((url, ""));
    let mut backend = git_command(&data.root)
        .arg("http-backend")
        .env("GIT_PROJECT_ROOT", &data.root)
        .envs([("GIT_HTTP_EXPORT_ALL", "1"), ("REMOTE_USER", "anyone")])
        .envs([("PATH_INFO", path), ("QUERY_STRING", query)])
        .env("REQUEST_METHOD", request.method().as_str())
        .env("CONTENT_TYPE", header(request, "content-type").unwrap_or_default())
        .env("GIT_PROTOCOL", header(request, "git-protocol").unwrap_or_default())
        .env("HTTP_CONTENT_ENCODING", header(request, "content-encoding").unwrap_or_default())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    drop(backend.stdin.take().unwrap().write_all(body));
    let output = backend.wait_with_output().unwrap().stdout;
    if path.ends_with("git-receive-pack") {
        (0..data.topics.len()).for_each(|at| data.follow_branches(at));
    }
    let end = output.windows(4).position(|bytes| bytes == b"\r\n\r\n").unwrap();
    let head = String::from_utf8_lossy(&output[..end]);
    let headers = head.lines().filter_map(|line| line.split_once(": "));
    let status = headers.clone().find(|(name, _)| *name == "Status");
    Reply::Http {
        status: status.map_or(200, |(_, value)| value[..3].parse().unwrap()),
        headers: headers.map(|(name, value)| (name.into(), value.into())).collect(),
        body: output[end + 4..].to_vec(),
    }
}
