//! One HTTP exchange, and what its status and headers mean.

use std::io::ErrorKind;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;
use ureq::config::RedirectAuthHeaders;
use ureq::http::{HeaderMap, Method, Request, Response};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, AsSendBody, Body, Error, Timeout};
use url::{Host, Url};

use super::{Answer, ApiError, ApiResult, FieldError, Token};
use crate::common::{mask, parallel, text};

const CONNECT_TIME: Duration = Duration::from_secs(10);
const LARGEST_ANSWER: u64 = 32 << 20;
const DEFAULT_WAIT: SignedDuration = SignedDuration::from_mins(1);
/// No forge has a longer window, so a later reset comes from a wrong clock.
pub const LONGEST_WAIT: SignedDuration = SignedDuration::from_hours(1);

#[derive(Clone, Debug)]
pub struct Endpoint {
    /// What REST paths are appended to.
    pub rest: String,
    pub graphql: String,
    /// What goes before the token in the `Authorization` header, such as `"Bearer "`.
    pub scheme: &'static str,
    /// For one call, from connecting to the last byte.
    pub time_limit: Duration,
}

#[derive(Clone)]
pub(super) struct Transport {
    agent: Agent,
    pub endpoint: Endpoint,
    token: Token,
}

impl Transport {
    pub fn new(endpoint: Endpoint, token: Token) -> Self {
        Self { agent: agent(&endpoint.graphql, endpoint.time_limit), endpoint, token }
    }

    pub fn with_new_connection(&self) -> Self {
        Self::new(self.endpoint.clone(), self.token.clone())
    }

    /// Calls a REST `path`, or else GraphQL. A redirect is followed without the token.
    pub fn open(
        &self,
        method: Method,
        path: Option<&str>,
        body: Option<&Value>,
        redirects: u32,
    ) -> ApiResult<Response<Body>> {
        let Endpoint { rest, graphql, scheme, .. } = &self.endpoint;
        let request = Request::builder()
            .method(method)
            .uri(path.map_or(graphql.clone(), |path| format!("{rest}{path}")))
            .header("authorization", format!("{scheme}{}", self.token.reveal()));
        let sent = match body {
            Some(body) => (request.header("content-type", "application/json"))
                .body(body.to_string())
                .map(|request| self.run(request, redirects)),
            None => request.body(()).map(|request| self.run(request, redirects)),
        };
        sent.map_err(|error| ApiError::Offline(quote(error)))?
    }

    fn run(&self, request: Request<impl AsSendBody>, redirects: u32) -> ApiResult<Response<Body>> {
        let request = self.agent.configure_request(request).max_redirects(redirects).build();
        self.agent.run(request).map_err(|error| failure(&error))
    }

    pub fn exchange(
        &self,
        method: Method,
        path: Option<&str>,
        body: Option<&Value>,
    ) -> ApiResult<Reply> {
        Reply::read(self.open(method, path, body, 0)?)
    }
}

pub(super) struct Reply {
    status: u16,
    headers: HeaderMap,
    body: Vec<u8>,
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok().map(str::trim)
    }

    pub fn number(&self, name: &str) -> Option<i64> {
        self.header(name)?.parse().ok()
    }

    fn rate_limited(&self) -> ApiError {
        let now = Timestamp::now();
        let is_complexity = self.number("x-ratelimit-complexity-remaining") == Some(0);
        let limit = if is_complexity { "complexity" } else { "requests" };
        let reset = (self.number("x-ratelimit-reset").or(self.number("ratelimit-reset")))
            .map(|seconds| seconds.saturating_mul(1000))
            .or(self.number(&format!("x-ratelimit-{limit}-reset")))
            // GitHub's secondary limit does not use up the hourly quota, and ends before its reset.
            .filter(|_| self.number("x-ratelimit-remaining").is_none_or(|left| left == 0))
            .and_then(|ms| Timestamp::from_millisecond(ms).ok());
        let wait = (self.number("retry-after").map(SignedDuration::from_secs))
            .or(reset.map(|reset| now.duration_until(reset)))
            .filter(|wait| !wait.is_negative())
            .unwrap_or(DEFAULT_WAIT);
        ApiError::RateLimited { until: now + wait.min(LONGEST_WAIT) }
    }

    pub fn read(response: Response<Body>) -> ApiResult<Self> {
        let (head, body) = response.into_parts();
        let body = body.into_with_config().limit(LARGEST_ANSWER).read_to_vec();
        let body = body.map_err(|error| no_answer(&error))?;
        Ok(Self { status: head.status.as_u16(), headers: head.headers, body })
    }

    pub fn success(self) -> ApiResult<Self> {
        if (200..300).contains(&self.status) {
            return Ok(self);
        }
        let message = self.message();
        let is_limit = self.header("retry-after").is_some()
            || self.number("x-ratelimit-remaining") == Some(0)
            || message.to_lowercase().contains("rate limit");
        Err(match self.status {
            300..=399 => {
                ApiError::Moved { to: quote(self.header("location").unwrap_or("nowhere")) }
            }
            401 => ApiError::Unauthorized,
            403 if is_limit => self.rate_limited(),
            429 => self.rate_limited(),
            404 | 410 => ApiError::NotFound,
            code => ApiError::Status { code, message },
        })
    }

    pub fn json<T: DeserializeOwned>(&self) -> ApiResult<T> {
        parse(&self.body)
    }

    /// GitHub reports its rate limit with status 200, and Linear with 400.
    pub fn answer<T: DeserializeOwned>(self) -> ApiResult<Answer<T>> {
        #[derive(serde::Deserialize)]
        struct Envelope {
            data: Option<Box<RawValue>>,
            errors: Option<Vec<FieldError>>,
        }
        let envelope = self.json::<Envelope>();
        let errors = || envelope.iter().flat_map(|envelope| &envelope.errors).flatten();
        let has_code = |code: &str| errors().any(|error| error.has_code(code));
        if ["RATE_LIMITED", "RATE_LIMIT", "RATELIMITED"].into_iter().any(has_code) {
            return Err(self.rate_limited());
        }
        if has_code("AUTHENTICATION_ERROR") {
            return Err(ApiError::Unauthorized);
        }
        // Linear refuses a query that does not fit its schema with 400.
        if !(self.status == 400 && errors().any(FieldError::refuses_the_query)) {
            self.success()?;
        }
        let Envelope { data, errors } = envelope?;
        let mut errors = errors.unwrap_or_default();
        for error in &mut errors {
            error.message = quote(&error.message);
        }
        let data = parse(data.as_deref().map_or("null", RawValue::get).as_bytes());
        match (data, errors.first()) {
            (Ok(data), _) => Ok(Answer { data, errors }),
            (Err(_), Some(cause)) => Err(cause.to_api_error()),
            (Err(error), None) => Err(error),
        }
    }

    fn message(&self) -> String {
        let json: Value = self.json().unwrap_or_default();
        let parts: Vec<String> = ["message", "error_description", "error", "errors"]
            .iter()
            .filter_map(|key| json.get(key))
            .map(|part| part.as_str().map_or_else(|| part.to_string(), str::to_owned))
            .collect();
        if parts.is_empty() {
            quote(String::from_utf8_lossy(&self.body))
        } else {
            quote(parts.join(" "))
        }
    }
}

fn parse<T: DeserializeOwned>(json: &[u8]) -> ApiResult<T> {
    serde_json::from_slice(json).map_err(|error| ApiError::BadAnswer(quote(error)))
}

/// The server's text, masked and cut short for a message: it may echo the token.
fn quote(text: impl ToString) -> String {
    text::one_line(&mask::mask(&text.to_string()), 300)
}

pub fn no_answer(error: &Error) -> ApiError {
    let timed_out = match error {
        Error::Io(io) => io.kind() == ErrorKind::TimedOut,
        error => matches!(error, Error::Timeout(_)),
    };
    ApiError::NoAnswer { cause: quote(error), timed_out }
}

fn failure(error: &Error) -> ApiError {
    let cause = quote(error);
    match error {
        Error::HostNotFound
        | Error::ConnectionFailed
        | Error::Timeout(Timeout::Resolve | Timeout::Connect) => ApiError::Offline(cause),
        Error::Tls(_)
        | Error::Rustls(_)
        | Error::ConnectProxyFailed(_)
        | Error::InvalidProxyUrl => ApiError::Untrusted(cause),
        Error::Io(io) => match io.kind() {
            ErrorKind::ConnectionRefused
            | ErrorKind::NetworkUnreachable
            | ErrorKind::HostUnreachable
            | ErrorKind::NetworkDown
            | ErrorKind::AddrNotAvailable => ApiError::Offline(cause),
            // Neither std's resolver nor rustls gives its errors a kind of their own.
            _ if cause.contains("failed to lookup address") => ApiError::Offline(cause),
            _ if cause.contains("invalid peer certificate") => ApiError::Untrusted(cause),
            _ => no_answer(error),
        },
        _ => no_answer(error),
    }
}

/// Uses the system's certificates, and its proxy variables for any host but this machine.
fn agent(address: &str, time_limit: Duration) -> Agent {
    let is_local = Url::parse(address).is_ok_and(|url| match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(ip)) => ip.is_loopback(),
        Some(Host::Ipv6(ip)) => ip.is_loopback(),
        None => false,
    });
    Agent::config_builder()
        .user_agent(concat!("agw/", env!("CARGO_PKG_VERSION")))
        .http_status_as_error(false)
        .timeout_connect(Some(CONNECT_TIME.min(time_limit)))
        .timeout_global(Some(time_limit))
        .max_redirects(0)
        .max_idle_connections(parallel::AT_ONCE * 2)
        .max_idle_connections_per_host(parallel::AT_ONCE * 2)
        .redirect_auth_headers(RedirectAuthHeaders::Never)
        .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
        .proxy(ureq::Proxy::try_from_env().filter(|_| !is_local))
        .build()
        .new_agent()
}

/// Whether an API is at `url`: one answers in JSON even when it refuses. No token is sent.
pub fn answers_in_json(url: &str, time_limit: Duration) -> Option<bool> {
    let answer = agent(url, time_limit).get(url).call().ok()?;
    let is_json = answer.body().mime_type().is_some_and(|mime| mime.ends_with("json"));
    Some(is_json && matches!(answer.status().as_u16(), 200 | 401 | 403))
}
