//! The client that reads. It has no call that changes anything; see `write` for those.

use std::io::Read;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde_json::Value;
use ureq::http::Method;

use super::graphql::{Answer, Operation};
use super::transport::{Reply, Transport};
use super::{ApiError, MOST_PAGES, Token, too_many_pages};
use crate::common::mask;

/// The pauses between tries of a read.
const PAUSES: [Duration; 2] = [Duration::from_millis(300), Duration::from_millis(1500)];
/// A rate limit that ends sooner than this is waited out.
const SHORT_WAIT: SignedDuration = SignedDuration::from_secs(5);
const DOWNLOAD_REDIRECTS: u32 = 3;

/// Where an API is, and how it wants its token.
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
pub struct Client {
    pub(super) endpoint: Endpoint,
    pub(super) transport: Transport,
}

impl Client {
    pub fn new(endpoint: Endpoint, token: Token) -> Self {
        let transport =
            Transport::new(&endpoint.graphql, endpoint.scheme, token, endpoint.time_limit);
        Self { endpoint, transport }
    }

    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, ApiError> {
        self.transport.parse(&self.get_reply(path)?.body)
    }

    /// Every page of a list. `path` names its own page size.
    pub fn get_all<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>, ApiError> {
        self.get_all_within(path, Option::<Vec<T>>::unwrap_or_default)
    }

    /// Every page of a list that lies inside an object.
    ///
    /// Pages are asked for by number, so that a `Link` header cannot lead the token elsewhere.
    pub fn get_all_within<P: DeserializeOwned, T>(
        &self,
        path: &str,
        items_of: impl Fn(P) -> Vec<T>,
    ) -> Result<Vec<T>, ApiError> {
        let separator = if path.contains('?') { '&' } else { '?' };
        let mut all = Vec::new();
        for page in 1..=MOST_PAGES {
            let reply = self.get_reply(&format!("{path}{separator}page={page}"))?;
            let items = items_of(self.transport.parse(&reply.body)?);
            let is_empty = items.is_empty();
            all.extend(items);
            let has_next = reply.header("link").is_some_and(|link| link.contains("rel=\"next\""))
                || reply.number("x-next-page").is_some()
                || (!is_empty && reply.number("x-total-count") > i64::try_from(all.len()).ok());
            if !has_next {
                return Ok(all);
            }
        }
        Err(too_many_pages())
    }

    /// The last `bytes` of a text that may be huge, and may be on another host.
    pub fn get_tail(&self, path: &str, bytes: usize) -> Result<String, ApiError> {
        let url = format!("{}{path}", self.endpoint.rest);
        with_retries(|| {
            let response = self.transport.open(Method::GET, &url, None, DOWNLOAD_REDIRECTS)?;
            if !response.status().is_success() {
                return self
                    .transport
                    .accept(self.transport.read(response)?)
                    .map(|_| String::new());
            }
            let mut body = response.into_body().into_reader();
            let mut tail = Vec::new();
            loop {
                let read = (&mut body).take(bytes as u64).read_to_end(&mut tail);
                if read.map_err(|error| self.transport.no_answer(&error.into()))? == 0 {
                    return Ok(mask::mask_credible(&String::from_utf8_lossy(&tail)));
                }
                tail.drain(..tail.len().saturating_sub(bytes));
            }
        })
    }

    /// # Panics
    /// If the operation is a mutation.
    pub fn query<T: DeserializeOwned>(
        &self,
        operation: &Operation,
        variables: Value,
    ) -> Result<Answer<T>, ApiError> {
        assert!(operation.is_query, "only http::write sends mutations");
        let body = operation.body(&variables);
        with_retries(|| {
            let reply = self.transport.exchange(Method::POST, &self.endpoint.graphql, Some(&body));
            self.transport.answer(reply?)
        })
    }

    fn get_reply(&self, path: &str) -> Result<Reply, ApiError> {
        let url = format!("{}{path}", self.endpoint.rest);
        with_retries(|| self.transport.accept(self.transport.exchange(Method::GET, &url, None)?))
    }
}

fn with_retries<T>(read: impl Fn() -> Result<T, ApiError>) -> Result<T, ApiError> {
    for pause in PAUSES {
        let pause = match read() {
            Err(ApiError::Status { code: 500 | 502 | 503 | 504, .. }) => pause,
            // A dropped connection is worth another try. A forge that hangs would hang again.
            Err(ApiError::NoAnswer { timed_out: false, .. }) => pause,
            Err(ApiError::RateLimited { until }) if until < Timestamp::now() + SHORT_WAIT => {
                Duration::try_from(Timestamp::now().duration_until(until)).unwrap_or(pause)
            }
            result => return result,
        };
        std::thread::sleep(pause);
    }
    read()
}

/// A project path or branch name as one segment of a URL's path.
pub fn segment(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    utf8_percent_encode(text, RESERVED).to_string()
}
