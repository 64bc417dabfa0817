//! Writes the `tracing` events of the ticket feed to the terminal and to log files.
//!
//! Each line has a subject: the event's `subject` field, or the ticket whose span it is in.

use std::fmt::Debug;
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::Result;
use tracing::field::Field;
use tracing::{Event, Level, Span};
use tracing_subscriber::layer::{Context, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;
use tracing_subscriber::{Layer, Registry};

use crate::common::{mask, store, text};

pub struct Log {
    file: Option<File>,
    level: Level,
    /// On the terminal, lines look like those of `agw-run watch` and not like those in the file.
    is_brief: bool,
}

/// Kept with a ticket's span.
struct TicketLog {
    identifier: String,
    file: File,
}

impl Log {
    pub fn brief() -> Self {
        Self { file: None, level: Level::INFO, is_brief: true }
    }

    pub fn full(file: Option<&Path>, level: Level) -> Result<Self> {
        Ok(Self { file: file.map(open).transpose()?, level, is_brief: false })
    }

    /// For all threads, and for the rest of this process.
    pub fn install(self) -> Result<()> {
        Ok(tracing::subscriber::set_global_default(Registry::default().with(self))?)
    }
}

/// The events within the span are about this ticket, and go to its own file as well.
pub fn ticket_span(identifier: &str, file: &Path) -> Result<Span> {
    let log = TicketLog { identifier: identifier.to_owned(), file: open(file)? };
    let span = tracing::info_span!("ticket");
    span.with_subscriber(|(id, subscriber)| {
        let stored = subscriber.downcast_ref::<Registry>().and_then(|registry| registry.span(id));
        stored.map(|stored| stored.extensions_mut().insert(log))
    });
    Ok(span)
}

fn open(path: &Path) -> Result<File> {
    store::make_parent(path)?;
    store::writing(path, File::options().create(true).append(true).mode(0o600).open(path))
}

impl Layer<Registry> for Log {
    fn on_event(&self, event: &Event, context: Context<Registry>) {
        let span = context.event_span(event);
        let extensions = span.as_ref().map(|span| span.extensions());
        let ticket = extensions.as_ref().and_then(|all| all.get::<TicketLog>());
        let mut subject = ticket.map_or("agw", |ticket| &ticket.identifier).to_owned();
        let mut message = String::new();
        event.record(&mut |field: &Field, value: &dyn Debug| match field.name() {
            "subject" => subject = format!("{value:?}"),
            _ => message = text::printable(&mask::mask(&format!("{value:?}"))),
        });

        let (now, level) = (jiff::ZonedDateTime::now(), *event.metadata().level());
        let after = |start: String| -> String {
            message.lines().map(|line| format!("{start} {subject}: {line}\n")).collect()
        };
        let lines = after(format!("{} {level:5}", now.strftime("%F %T")));
        // A closed pipe or a full disk must not end a ticket's run.
        let append = |mut file: &File| drop(file.write_all(lines.as_bytes()));
        if level <= self.level {
            let brief = self.is_brief.then(|| after(now.strftime("%b %d %H:%M ").to_string()));
            let _ = std::io::stdout().write_all(brief.as_ref().unwrap_or(&lines).as_bytes());
            self.file.iter().for_each(append);
        }
        ticket.filter(|_| level <= Level::INFO).inspect(|ticket| append(&ticket.file));
    }
}
