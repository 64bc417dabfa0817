//! The ways in which a call to a forge or a tracker fails. No message holds a token.

use jiff::Timestamp;
use jiff::tz::TimeZone;

pub type ApiResult<T> = Result<T, ApiError>;
pub type WriteResult<T> = Result<T, WriteError>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ApiError {
    /// The text has the cause and the remedy.
    #[error("{0}")]
    NoToken(String),
    #[error("the token is expired or revoked")]
    Unauthorized,
    #[error("rate limited until {}", until.to_zoned_datetime(TimeZone::system()).strftime("%H:%M"))]
    RateLimited { until: Timestamp },
    /// No connection was made, so nothing was sent.
    #[error("cannot connect: {0}")]
    Offline(String),
    /// The certificate or the proxy is at fault, and nothing was sent.
    #[error("no secure connection: {0}")]
    Untrusted(String),
    /// The call was sent, and no complete answer came back.
    #[error("no answer: {cause}")]
    NoAnswer { cause: String, timed_out: bool },
    #[error("not found, or hidden from this token")]
    NotFound,
    #[error("redirected to {to}")]
    Moved { to: String },
    #[error("HTTP {code}: {message}")]
    Status { code: u16, message: String },
    /// A GraphQL error, or an answer in a shape that agw does not know.
    #[error("unexpected answer from the server: {0}")]
    BadAnswer(String),
    /// This version of the service has no GraphQL field of that name.
    #[error("this version of the server has no `{0}`")]
    UnknownField(String),
    /// A push or a mutation that was turned down, and why.
    #[error("{0}")]
    Refused(String),
}

impl ApiError {
    pub fn bad_answer(cause: impl ToString) -> Self {
        Self::BadAnswer(cause.to_string())
    }

    /// Further calls to the same forge would fail alike.
    pub fn stops_the_forge(&self) -> bool {
        !matches!(
            self,
            Self::NotFound
                | Self::Moved { .. }
                | Self::Status { .. }
                | Self::BadAnswer(_)
                | Self::UnknownField(_)
        )
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(transparent)]
pub enum WriteError {
    /// The call never left, or the server refused it.
    NotDone(ApiError),
    /// The server may have carried it out.
    Unsure(ApiError),
}

impl WriteError {
    pub fn refused(cause: impl std::fmt::Display) -> Self {
        Self::NotDone(ApiError::Refused(format!("{cause:#}")))
    }
}

impl From<ApiError> for WriteError {
    fn from(error: ApiError) -> Self {
        match error {
            ApiError::NoAnswer { .. }
            | ApiError::BadAnswer(_)
            | ApiError::Status { code: 408 | 499.., .. } => Self::Unsure(error),
            _ => Self::NotDone(error),
        }
    }
}
