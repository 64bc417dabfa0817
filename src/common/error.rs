//! An error is a cause and a hint. Errors are `anyhow`'s; this adds the hint.

use std::fmt;
use std::io::{self, Write};

use super::{mask, text};

/// Displays only its cause, so that a hint can be anywhere in a chain of contexts.
#[derive(Debug)]
struct Hinted {
    cause: anyhow::Error,
    hint: String,
}

impl fmt::Display for Hinted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.cause)
    }
}

impl std::error::Error for Hinted {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.cause.source()
    }
}

pub fn problem(cause: impl Into<String>, hint: impl Into<String>) -> anyhow::Error {
    Hinted { cause: anyhow::Error::msg(cause.into()), hint: hint.into() }.into()
}

pub trait Hint<T> {
    /// Says what to do about the error, unless it already has a hint.
    fn hint(self, hint: impl Into<String>) -> anyhow::Result<T>;
}

impl<T, E: Into<anyhow::Error>> Hint<T> for Result<T, E> {
    fn hint(self, hint: impl Into<String>) -> anyhow::Result<T> {
        self.map_err(|cause| {
            let cause = cause.into();
            match hint_of(&cause) {
                Some(_) => cause,
                None => Hinted { cause, hint: hint.into() }.into(),
            }
        })
    }
}

pub fn hint_of(error: &anyhow::Error) -> Option<&str> {
    find::<Hinted>(error).map(|found| found.hint.as_str())
}

/// The first error of this type among the causes, also behind a hint.
pub fn find<E: std::error::Error + 'static>(error: &anyhow::Error) -> Option<&E> {
    error.chain().find_map(|link| {
        link.downcast_ref().or_else(|| find(&link.downcast_ref::<Hinted>()?.cause))
    })
}

/// The cause, then the hint on a line of its own, with secrets masked and fit for a terminal.
pub fn describe(error: &anyhow::Error) -> String {
    let hint = hint_of(error).map(|hint| format!("\nhint: {hint}")).unwrap_or_default();
    text::printable(&(mask::mask(&format!("{error:#}")) + &hint))
}

/// As [`describe`], with the hint after a semicolon.
pub fn describe_inline(error: &anyhow::Error) -> String {
    describe(error).replace("\nhint:", ";")
}

/// Prints the error for the owner. Output into a closed pipe is not worth a message.
pub fn report(error: &anyhow::Error) {
    let kind = error.downcast_ref::<io::Error>().map(io::Error::kind);
    if kind != Some(io::ErrorKind::BrokenPipe) {
        let red = anstyle::AnsiColor::Red.on_default().bold();
        let _ = writeln!(anstream::stderr(), "{red}error:{red:#} {}", describe(error));
    }
}

/// Notices go to standard error, so that they never mix with output that a script reads.
pub fn tell(notices: &[String]) {
    for notice in notices {
        let shown = text::printable(&mask::mask(notice));
        let _ = writeln!(anstream::stderr(), "{shown}");
    }
}

#[cfg(test)]
mod tests {
    use anyhow::Context;

    use super::*;

    #[test]
    fn the_hint_nearest_the_cause_survives_added_context() {
        let failed: anyhow::Result<()> = Err(problem("disk full", "free some space"));
        let error = failed.context("cannot save").hint("try again").unwrap_err();
        assert_eq!(describe(&error), "cannot save: disk full\nhint: free some space");
    }
}
