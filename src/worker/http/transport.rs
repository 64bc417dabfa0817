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
use ureq::{Agent, Body, Timeout};
use url::{Host, Url};

use super::graphql::{Answer, FieldError};
use super::{ApiError, Token};
use crate::common::{mask, text};

const CONNECT_TIME: Duration = Duration::from_secs(10);
const LARGEST_ANSWER: u64 = 32 << 20;
const DEFAULT_WAIT: SignedDuration = SignedDuration::from_mins(1);
/// No forge has a longer window, so a later reset comes from a wrong clock.
pub const LONGEST_WAIT: SignedDuration = SignedDuration::from_hours(1);

#[derive(Clone)]
pub(super) struct Transport {
    agent: Agent,
    /// What goes before the token in the `Authorization` header.
    scheme: &'static str,
    token: Token,
}

pub(super) struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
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
        let reset_ms = ["x-ratelimit-reset", "ratelimit-reset"]
            .iter()
            .find_map(|name| Some(self.number(name)?.saturating_mul(1000)))
            .or_else(|| {
                let is_complexity = self.number("x-ratelimit-complexity-remaining") == Some(0);
                let limit = if is_complexity { "complexity" } else { "requests" };
                self.number(&format!("x-ratelimit-{limit}-reset"))
            })
            // GitHub's secondary limit leaves the hourly quota, and so its reset, out of it.
            .filter(|_| self.number("x-ratelimit-remaining").is_none_or(|left| left == 0))
            .and_then(|ms| Timestamp::from_millisecond(ms).ok());
        let wait = (self.number("retry-after").map(SignedDuration::from_secs))
            .or(reset_ms.map(|reset| now.duration_until(reset)))
            .filter(|wait| !wait.is_negative())
            .unwrap_or(DEFAULT_WAIT);
        ApiError::RateLimited { until: now + wait.min(LONGEST_WAIT) }
    }
}

impl Transport {
    pub fn new(address: &str, scheme: &'static str, token: Token, time_limit: Duration) -> Self {
        Self { agent: agent(address, time_limit), scheme, token }
    }

    /// Follows no redirect unless told to, and then without the token.
    pub fn open(
        &self,
        method: Method,
        url: &str,
        body: Option<&Value>,
        redirects: u32,
    ) -> Result<Response<Body>, ApiError> {
        let request = Request::builder()
            .method(method)
            .uri(url)
            .header("authorization", format!("{}{}", self.scheme, self.token.reveal()));
        let sent = match body {
            Some(body) => (request.header("content-type", "application/json"))
                .body(body.to_string())
                .map(|request| self.run(request, redirects)),
            None => request.body(()).map(|request| self.run(request, redirects)),
        };
        sent.map_err(|error| ApiError::Offline(self.quote(&error.to_string())))?
    }

    fn run(
        &self,
        request: Request<impl ureq::AsSendBody>,
        redirects: u32,
    ) -> Result<Response<Body>, ApiError> {
        let request = self.agent.configure_request(request).max_redirects(redirects).build();
        self.agent.run(request).map_err(|error| self.failure(&error))
    }

    pub fn exchange(
        &self,
        method: Method,
        url: &str,
        body: Option<&Value>,
    ) -> Result<Reply, ApiError> {
        self.read(self.open(method, url, body, 0)?)
    }

    pub fn read(&self, response: Response<Body>) -> Result<Reply, ApiError> {
        let (head, body) = response.into_parts();
        let body = body.into_with_config().limit(LARGEST_ANSWER).read_to_vec();
        let body = body.map_err(|error| self.no_answer(&error))?;
        Ok(Reply { status: head.status.as_u16(), headers: head.headers, body })
    }

    /// The reply, if its status is a success.
    pub fn accept(&self, reply: Reply) -> Result<Reply, ApiError> {
        if (200..300).contains(&reply.status) {
            return Ok(reply);
        }
        let message = self.message_of(&reply.body);
        let is_limit = reply.header("retry-after").is_some()
            || reply.number("x-ratelimit-remaining") == Some(0)
            || message.to_lowercase().contains("rate limit");
        Err(match reply.status {
            300..=399 => {
                ApiError::Moved { to: self.quote(reply.header("location").unwrap_or("nowhere")) }
            }
            401 => ApiError::Unauthorized,
            403 if is_limit => reply.rate_limited(),
            429 => reply.rate_limited(),
            404 | 410 => ApiError::NotFound,
            code => ApiError::Status { code, message },
        })
    }

    pub fn parse<T: DeserializeOwned>(&self, body: &[u8]) -> Result<T, ApiError> {
        serde_json::from_slice(body)
            .map_err(|error| ApiError::BadAnswer(self.quote(&error.to_string())))
    }

    /// GitHub reports its rate limit with status 200, and Linear with 400.
    pub fn answer<T: DeserializeOwned>(&self, reply: Reply) -> Result<Answer<T>, ApiError> {
        #[derive(serde::Deserialize)]
        struct Envelope {
            data: Option<Box<RawValue>>,
            errors: Option<Vec<FieldError>>,
        }
        let envelope = self.parse::<Envelope>(&reply.body);
        let has_code = |code: &str| {
            let mut errors = envelope.iter().flat_map(|envelope| &envelope.errors).flatten();
            errors.any(|error| error.has_code(code))
        };
        if ["RATE_LIMITED", "RATE_LIMIT", "RATELIMITED"].into_iter().any(has_code) {
            return Err(reply.rate_limited());
        }
        if has_code("AUTHENTICATION_ERROR") {
            return Err(ApiError::Unauthorized);
        }
        self.accept(reply)?;
        let Envelope { data, errors } = envelope?;
        let mut errors = errors.unwrap_or_default();
        for error in &mut errors {
            error.message = self.quote(&error.message);
        }
        let data = self.parse(data.as_deref().map_or("null", RawValue::get).as_bytes());
        match (data, errors.first()) {
            (Ok(data), _) => Ok(Answer { data, errors }),
            (Err(_), Some(cause)) => Err(cause.to_forge_error()),
            (Err(error), None) => Err(error),
        }
    }

    fn message_of(&self, body: &[u8]) -> String {
        let json: Value = serde_json::from_slice(body).unwrap_or_default();
        let parts: Vec<String> = ["message", "error_description", "error", "errors"]
            .iter()
            .filter_map(|key| json.get(key))
            .map(|part| part.as_str().map_or_else(|| part.to_string(), str::to_owned))
            .collect();
        if parts.is_empty() {
            self.quote(&String::from_utf8_lossy(body))
        } else {
            self.quote(&parts.join(" "))
        }
    }

    /// Text from the other side, made fit for a message: a server may echo the token.
    fn quote(&self, text: &str) -> String {
        text::one_line(&mask::mask(text), 300)
    }

    pub fn token(&self) -> &Token {
        &self.token
    }

    pub fn no_answer(&self, error: &ureq::Error) -> ApiError {
        let timed_out = match error {
            ureq::Error::Io(io) => io.kind() == ErrorKind::TimedOut,
            error => matches!(error, ureq::Error::Timeout(_)),
        };
        ApiError::NoAnswer { cause: self.quote(&error.to_string()), timed_out }
    }

    fn failure(&self, error: &ureq::Error) -> ApiError {
        let cause = self.quote(&error.to_string());
        match error {
            ureq::Error::HostNotFound
            | ureq::Error::ConnectionFailed
            | ureq::Error::Timeout(Timeout::Resolve | Timeout::Connect) => ApiError::Offline(cause),
            ureq::Error::Tls(_)
            | ureq::Error::Rustls(_)
            | ureq::Error::ConnectProxyFailed(_)
            | ureq::Error::InvalidProxyUrl => ApiError::Untrusted(cause),
            ureq::Error::Io(io) => match io.kind() {
                ErrorKind::ConnectionRefused
                | ErrorKind::NetworkUnreachable
                | ErrorKind::HostUnreachable
                | ErrorKind::NetworkDown
                | ErrorKind::AddrNotAvailable => ApiError::Offline(cause),
                // Neither std's resolver nor rustls gives its errors a kind of their own.
                _ if cause.contains("failed to lookup address") => ApiError::Offline(cause),
                _ if cause.contains("invalid peer certificate") => ApiError::Untrusted(cause),
                _ => self.no_answer(error),
            },
            _ => self.no_answer(error),
        }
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
