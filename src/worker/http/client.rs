//! The client that reads. It has no call that changes anything; see `write` for those.

use std::io::Read;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::transport::{Reply, Transport, no_answer};
use super::{Answer, ApiError, ApiResult, Endpoint, MOST_PAGES, Method, Operation, Token};
use crate::common::mask;

const RETRY_PAUSES: [Duration; 2] = [Duration::from_millis(300), Duration::from_millis(1500)];
/// A rate limit that ends sooner than this is waited out.
const SHORT_WAIT: SignedDuration = SignedDuration::from_secs(5);
const DOWNLOAD_REDIRECTS: u32 = 3;

#[derive(Clone)]
pub struct Client {
    pub(super) transport: Transport,
}

impl Client {
    pub fn new(endpoint: Endpoint, token: Token) -> Self {
        Self { transport: Transport::new(endpoint, token) }
    }

    /// For the same server's paths outside its API.
    pub fn with_rest_base(&self, base: &str) -> Self {
        let mut transport = self.transport.clone();
        base.clone_into(&mut transport.endpoint.rest);
        Self { transport }
    }

    pub fn get<T: DeserializeOwned>(&self, path: &str) -> ApiResult<T> {
        self.get_reply(path)?.json()
    }

    pub fn get_header(&self, path: &str, name: &str) -> ApiResult<Option<String>> {
        Ok(self.get_reply(path)?.header(name).map(str::to_owned))
    }

    /// For a call that answers with its status alone.
    pub fn exists(&self, path: &str) -> ApiResult<bool> {
        match self.get_reply(path) {
            Err(ApiError::NotFound) => Ok(false),
            reply => reply.map(|_| true),
        }
    }

    /// Every page of a list. `path` names its own page size.
    pub fn get_all<T: DeserializeOwned>(&self, path: &str) -> ApiResult<Vec<T>> {
        self.get_all_within(path, Option::<Vec<T>>::unwrap_or_default)
    }

    /// For a list inside an object. Pages are asked for by number, so that a `Link` header
    /// cannot lead the token elsewhere.
    pub fn get_all_within<P: DeserializeOwned, T>(
        &self,
        path: &str,
        items_of: impl Fn(P) -> Vec<T>,
    ) -> ApiResult<Vec<T>> {
        self.get_pages(path, items_of, |_| true)
    }

    /// The start of a sorted list: no page is read after the first item that is not wanted.
    pub fn get_while<T: DeserializeOwned>(
        &self,
        path: &str,
        is_wanted: impl Fn(&T) -> bool,
    ) -> ApiResult<Vec<T>> {
        self.get_pages(path, Option::<Vec<T>>::unwrap_or_default, is_wanted)
    }

    fn get_pages<P: DeserializeOwned, T>(
        &self,
        path: &str,
        items_of: impl Fn(P) -> Vec<T>,
        is_wanted: impl Fn(&T) -> bool,
    ) -> ApiResult<Vec<T>> {
        let separator = if path.contains('?') { '&' } else { '?' };
        let mut all = Vec::new();
        for page in 1..=MOST_PAGES {
            let reply = self.get_reply(&format!("{path}{separator}page={page}"))?;
            let items = items_of(reply.json()?);
            let (is_empty, is_enough) = (items.is_empty(), !items.iter().all(&is_wanted));
            all.extend(items.into_iter().filter(&is_wanted));
            let has_next = reply.header("link").is_some_and(|link| link.contains("rel=\"next\""))
                || reply.number("x-next-page").is_some()
                || (!is_empty && reply.number("x-total-count") > i64::try_from(all.len()).ok());
            if is_enough || !has_next {
                return Ok(all);
            }
        }
        Err(super::too_many_pages())
    }

    /// The last `bytes` of a text that may be huge, and may be on another host.
    pub fn get_tail(&self, path: &str, bytes: usize) -> ApiResult<String> {
        with_retries(|| {
            let response =
                self.transport.open(Method::GET, Some(path), None, DOWNLOAD_REDIRECTS)?;
            if !response.status().is_success() {
                return Reply::read(response)?.success().map(|_| String::new());
            }
            let mut body = response.into_body().into_reader();
            let mut tail = Vec::new();
            loop {
                let read = (&mut body).take(bytes as u64).read_to_end(&mut tail);
                if read.map_err(|error| no_answer(&error.into()))? == 0 {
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
    ) -> ApiResult<Answer<T>> {
        assert!(operation.is_query, "only http::write sends mutations");
        let body = operation.body(&variables);
        with_retries(|| self.transport.exchange(Method::POST, None, Some(&body))?.answer())
    }

    pub fn query_whole(&self, operation: &Operation, variables: Value) -> ApiResult<Value> {
        self.query(operation, variables)?.whole()
    }

    fn get_reply(&self, path: &str) -> ApiResult<Reply> {
        with_retries(|| self.transport.exchange(Method::GET, Some(path), None)?.success())
    }
}

fn with_retries<T>(read: impl Fn() -> ApiResult<T>) -> ApiResult<T> {
    for pause in RETRY_PAUSES {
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

pub fn segment(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    utf8_percent_encode(text, RESERVED).to_string()
}
