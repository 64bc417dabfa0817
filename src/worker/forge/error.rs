//! The ways in which a call to a forge fails. No message holds a token.

use std::fmt;

use jiff::Timestamp;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ForgeError {
    /// No token could be had. The text has the cause and the remedy.
    NoToken(String),
    /// The token is expired, revoked or wrong.
    Unauthorized,
    RateLimited {
        until: Timestamp,
    },
    /// No connection was made, so nothing was sent.
    Offline(String),
    /// The certificate or the proxy is at fault, and nothing was sent.
    Untrusted(String),
    /// The call was sent, and no whole answer came back in time.
    NoAnswer(String),
    /// Deleted, or hidden from this token.
    NotFound,
    Moved {
        to: String,
    },
    Status {
        code: u16,
        message: String,
    },
    /// A GraphQL error, or an answer in a shape that agw does not know.
    BadAnswer(String),
    /// A push or a mutation that was turned down, and why.
    Refused(String),
}

impl ForgeError {
    /// Further calls to the same forge would fail alike.
    pub fn stops_the_forge(&self) -> bool {
        !matches!(
            self,
            Self::NotFound | Self::Moved { .. } | Self::Status { .. } | Self::BadAnswer(_)
        )
    }
}

impl fmt::Display for ForgeError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NoToken(cause) | Self::Refused(cause) => f.write_str(cause),
            Self::Unauthorized => f.write_str("the token is expired or revoked"),
            Self::RateLimited { until } => {
                let until = until.to_zoned_datetime(jiff::tz::TimeZone::system());
                write!(f, "rate limited until {}", until.strftime("%H:%M"))
            }
            Self::Offline(cause) => write!(f, "cannot connect: {cause}"),
            Self::Untrusted(cause) => write!(f, "no secure connection: {cause}"),
            Self::NoAnswer(cause) => write!(f, "no answer: {cause}"),
            Self::NotFound => f.write_str("not found, or hidden from this token"),
            Self::Moved { to } => write!(f, "redirected to {to}"),
            Self::Status { code, message } => write!(f, "HTTP {code}: {message}"),
            Self::BadAnswer(cause) => write!(f, "unusable answer: {cause}"),
        }
    }
}

impl std::error::Error for ForgeError {}
