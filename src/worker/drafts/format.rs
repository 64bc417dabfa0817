//! A draft file: YAML front matter that says where it goes, then the Markdown that is posted.

use super::proof::PROOFS;
use std::collections::BTreeMap;

use strum::{Display, EnumString, VariantArray};

use crate::common::text;
use crate::worker::git::diff::{Place, Side};

const VERSION: u32 = 1;

const KEYS_OF_ANY_KIND: [&str; 5] = ["version", "kind", "title", "severity", "proof"];

pub(super) fn all_keys<'a>() -> impl Iterator<Item = &'a str> {
    Kind::VARIANTS.iter().flat_map(|kind| kind.keys()).chain(&KEYS_OF_ANY_KIND).copied()
}

impl Kind {
    /// The keys that say where it goes.
    fn keys(self) -> &'static [&'static str] {
        match self {
            Self::Inline => &["path", "line", "start_line", "side"],
            Self::Reply | Self::Resolve => &["thread"],
            Self::Verdict => &["verdict"],
            Self::Retry => &["job"],
            Self::RequestReview => &["reviewers"],
            Self::Merge => &["head"],
            Self::TicketStatus => &["status"],
            Self::PostHooks | Self::Push | Self::OpenMr | Self::Note | Self::TicketComment => &[],
        }
    }

    /// The body of any other kind is an explanation for the owner.
    pub fn posts_its_body(self) -> bool {
        use Kind::*;
        matches!(self, Note | Inline | Reply | Verdict | OpenMr | TicketComment)
    }

    /// It can be accepted, and then is sent with the owner's review.
    pub fn is_for_a_review(self) -> bool {
        matches!(self, Self::Inline | Self::Reply | Self::Resolve | Self::Note | Self::Verdict)
    }

    /// No standing permission covers it.
    pub fn needs_confirmation(self) -> bool {
        matches!(self, Self::RequestReview | Self::Merge)
    }

    pub fn acts_on_commits(self) -> bool {
        matches!(self, Self::Push | Self::PostHooks)
    }

    pub fn is_for_a_ticket(self) -> bool {
        matches!(self, Self::PostHooks | Self::TicketComment | Self::TicketStatus)
    }
}

/// What a draft asks for, in the order in which a task's drafts are best sent. It names no request:
/// a draft can only go to its own task's.
#[derive(Clone, Debug, PartialEq, Eq, strum::EnumDiscriminants)]
#[strum_discriminants(name(Kind), derive(PartialOrd, Ord, Display, EnumString, VariantArray))]
#[strum_discriminants(derive(strum::VariantNames), strum(serialize_all = "kebab-case"))]
pub enum Action {
    PostHooks,
    Push,
    OpenMr {
        title: String,
    },
    Inline(Place),
    Reply {
        thread: String,
    },
    Resolve {
        thread: String,
    },
    Note,
    Verdict {
        approves: bool,
    },
    Retry {
        job: String,
    },
    RequestReview {
        reviewers: Vec<String>,
    },
    /// Without a `head`, it is for the one that is shown.
    Merge {
        head: Option<String>,
    },
    TicketComment,
    TicketStatus {
        status: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Content {
    pub action: Action,
    pub title: Option<String>,
    pub severity: Option<String>,
    /// The path of a script that shows the fault, from the task's folder.
    pub proof: Option<String>,
    /// With Unix line ends, and without blank lines at either end.
    pub body: String,
}

impl Content {
    /// An error gives the cause and the remedy.
    pub fn parse(file: &str) -> Result<Self, String> {
        let file = with_unix_lines(file);
        let (front, body) = split(&file)?;
        let fields = Fields::parse(front)?;
        if let Some(version) = fields.optional("version").filter(|it| *it != VERSION.to_string()) {
            return Err(format!("it has version {version}; this agw reads {VERSION}. Upgrade agw"));
        }
        let kind = fields.kind()?;
        let action = match kind {
            Kind::Note => Action::Note,
            Kind::Inline => Action::Inline(fields.place()?),
            Kind::Reply => Action::Reply { thread: fields.required("thread")? },
            Kind::Resolve => Action::Resolve { thread: fields.required("thread")? },
            Kind::Verdict => Action::Verdict { approves: fields.approves()? },
            Kind::Push => Action::Push,
            Kind::OpenMr => Action::OpenMr { title: fields.required("title")? },
            Kind::Retry => Action::Retry { job: fields.required("job")? },
            Kind::RequestReview => Action::RequestReview { reviewers: fields.reviewers()? },
            Kind::Merge => Action::Merge { head: fields.head()? },
            Kind::PostHooks => Action::PostHooks,
            Kind::TicketComment => Action::TicketComment,
            Kind::TicketStatus => Action::TicketStatus { status: fields.required("status")? },
        };
        let blank: usize =
            body.split_inclusive('\n').take_while(|it| it.trim().is_empty()).map(str::len).sum();
        let body = body[blank..].trim_end().to_owned();
        let may_be_empty =
            matches!(action, Action::Verdict { approves: true } | Action::OpenMr { .. });
        if body.is_empty() && kind.posts_its_body() && !may_be_empty {
            return Err("it has no text; write some below the second `---`".into());
        }
        let (title, severity) = (fields.optional("title"), fields.optional("severity"));
        Ok(Self { action, title, severity, proof: fields.proof()?, body })
    }

    pub fn kind(&self) -> Kind {
        Kind::from(&self.action)
    }

    pub fn thread(&self) -> Option<&str> {
        match &self.action {
            Action::Reply { thread } | Action::Resolve { thread } => Some(thread),
            _ => None,
        }
    }

    pub fn summary(&self) -> String {
        match &self.action {
            Action::Note => "post a note".into(),
            Action::Inline(place) => format!("post a note on {place}"),
            Action::Reply { .. } => "reply to a thread".into(),
            Action::Resolve { .. } => "resolve a thread".into(),
            Action::Verdict { approves: true } => "approve".into(),
            Action::Verdict { approves: false } => "request changes".into(),
            Action::Push => "push the commits".into(),
            Action::OpenMr { title } => format!("open the request \"{title}\""),
            Action::Retry { job } => format!("retry the job {job}"),
            Action::RequestReview { reviewers } => {
                format!("ask {} to review again", text::list(reviewers.clone(), "and"))
            }
            Action::Merge { .. } => "merge the request".into(),
            Action::PostHooks => "run the post-hooks".into(),
            Action::TicketComment => "comment on the ticket".into(),
            Action::TicketStatus { status } => format!("move the ticket to {status}"),
        }
    }
}

pub fn verdict_name(approves: bool) -> &'static str {
    if approves { "approval" } else { "request for changes" }
}

/// The text of a draft that agw itself writes.
pub fn compose(kind: Kind, fields: &[(&str, &str)], body: &str) -> String {
    let line = |(key, value): &(&str, &str)| format!("{key}: {}\n", serde_json::json!(value));
    let fields: String = fields.iter().map(line).collect();
    format!("---\nversion: {VERSION}\nkind: {kind}\n{fields}---\n{}\n", body.trim_end())
}

pub(super) fn with_unix_lines(file: &str) -> String {
    text::without_bom(file).replace("\r\n", "\n").replace('\r', "\n")
}

/// The front matter keeps its first `---`, so that YAML counts lines as the file does.
pub(super) fn split(file: &str) -> Result<(&str, &str), String> {
    let mut is_open = false;
    let mut at = 0;
    for line in file.split_inclusive('\n') {
        match (is_open, line.trim()) {
            (false, "") => {}
            (false, "---") => is_open = true,
            (false, _) => break,
            (true, _) if line.trim_end() == "---" => {
                return Ok((&file[..at], &file[at + line.len()..]));
            }
            (true, _) => {}
        }
        at += line.len();
    }
    Err(match is_open {
        true => "its front matter is not closed; put a line `---` above the text",
        false => "it has no front matter; begin it with the lines `---`, `kind: note` and `---`",
    }
    .into())
}

/// `Open_MR` and `open mr` are `open-mr`.
pub(super) fn name(typed: &str) -> String {
    typed.trim().to_lowercase().replace(['_', ' '], "-")
}

pub(super) fn key(typed: &str) -> String {
    name(typed).replace('-', "_")
}

struct Fields(BTreeMap<String, String>);

impl Fields {
    fn parse(front: &str) -> Result<Self, String> {
        // As strings, so that a thread id of 40 digits keeps its leading zeros.
        let typed = serde_saphyr::from_str::<Option<BTreeMap<String, Option<String>>>>(front);
        let typed = typed.map_err(|error| {
            let cause = text::one_line(&error.without_snippet().to_string(), 200);
            format!(
                "its front matter is not `key: value` lines ({cause}); \
                 put a value that holds `:` or `#` in quotes"
            )
        })?;
        let mut fields = BTreeMap::new();
        for (key, value) in typed.into_iter().flatten() {
            let key = self::key(&key);
            if let Some(value) = value.filter(|value| !value.trim().is_empty())
                && fields.insert(key.clone(), value.trim().to_owned()).is_some()
            {
                return Err(format!("it has `{key}` twice; remove one"));
            }
        }
        Ok(Self(fields))
    }

    fn optional(&self, key: &str) -> Option<String> {
        self.0.get(key).cloned()
    }

    fn required(&self, key: &str) -> Result<String, String> {
        self.optional(key)
            .ok_or_else(|| format!("it needs a line `{key}: ...` in its front matter"))
    }

    /// No key is ignored: a `path` on a plain note would otherwise be dropped silently.
    fn kind(&self) -> Result<Kind, String> {
        let typed = self.required("kind")?;
        let names = <Kind as strum::VariantNames>::VARIANTS;
        let Ok(kind) = name(&typed).parse::<Kind>() else {
            return Err(match text::nearest(&typed, names.iter().copied()) {
                Some(near) => format!("the kind `{typed}` is unknown; did you mean `{near}`?"),
                None => format!("the kind `{typed}` is not one of {}", names.join(", ")),
            });
        };
        let known = || kind.keys().iter().chain(&KEYS_OF_ANY_KIND).copied();
        let Some(key) = self.0.keys().find(|key| !known().any(|known| known == *key)) else {
            return Ok(kind);
        };
        let other = Kind::VARIANTS.iter().find(|other| other.keys().contains(&key.as_str()));
        let remedy = match (other, text::nearest(key, known())) {
            (Some(other), _) => format!("remove it, or make this `kind: {other}`"),
            (None, Some(near)) => format!("did you mean `{near}`?"),
            (None, None) => "remove it. A draft always goes to its own task's request".into(),
        };
        Err(format!("`kind: {kind}` takes no `{key}`; {remedy}"))
    }

    fn place(&self) -> Result<Place, String> {
        let number = |key: &str, typed: String| {
            let line = typed.parse::<u32>().ok().filter(|line| *line > 0);
            line.ok_or(format!(
                "`{key}: {typed}` is not a line number; for a range, use `start_line` and `line`"
            ))
        };
        let last = number("line", self.required("line")?)?;
        let first = self.optional("start_line").map_or(Ok(last), |it| number("start_line", it))?;
        if first > last {
            return Err("`start_line` comes after `line`; swap them".into());
        }
        let side = match self.optional("side").map(|side| name(&side)).as_deref() {
            None | Some("new" | "right") => Side::New,
            Some("old" | "left") => Side::Old,
            Some(other) => return Err(format!("`side: {other}` is neither new nor old")),
        };
        let typed = self.required("path")?;
        let path = path_clean::clean(&typed);
        if !path.components().all(|part| matches!(part, std::path::Component::Normal(_))) {
            return Err(format!("`path: {typed}` must start at the repository's root"));
        }
        Ok(Place { path: path.to_string_lossy().into_owned(), side, first, last })
    }

    fn proof(&self) -> Result<Option<String>, String> {
        let Some(typed) = self.optional("proof") else { return Ok(None) };
        let path = path_clean::clean(&typed);
        match path.starts_with(PROOFS) && path != std::path::Path::new(PROOFS) {
            true => Ok(Some(path.to_string_lossy().into_owned())),
            false => Err(format!("`proof: {typed}` must name a script in {PROOFS}/")),
        }
    }

    fn reviewers(&self) -> Result<Vec<String>, String> {
        let typed = self.required("reviewers")?;
        let logins = typed.split([',', ' ']).map(|login| login.trim_start_matches('@'));
        let logins = Vec::from_iter(logins.filter(|login| !login.is_empty()).map(str::to_owned));
        Some(logins)
            .filter(|it| !it.is_empty())
            .ok_or("`reviewers` names nobody; write `alice, bob`".into())
    }

    fn head(&self) -> Result<Option<String>, String> {
        match self.optional("head") {
            Some(head) if head.len() < 7 || !head.bytes().all(|it| it.is_ascii_hexdigit()) => {
                Err(format!("`head: {head}` is not a commit; give at least 7 digits of its id"))
            }
            head => Ok(head.map(|head| head.to_lowercase())),
        }
    }

    fn approves(&self) -> Result<bool, String> {
        match &*name(&self.required("verdict")?) {
            "approve" | "approved" => Ok(true),
            "request-changes" | "changes-requested" => Ok(false),
            other => Err(format!("`verdict: {other}` is neither approve nor request-changes")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLEAN: &str = "---\nkind: inline\npath: src/lib.rs\nline: 42\n---\n    Café\n\n---\nb\n";

    #[test]
    fn a_file_reads_alike_however_it_was_saved() {
        let clean = Content::parse(CLEAN).unwrap();
        assert_eq!(clean.body, "    Café\n\n---\nb");
        assert_eq!(clean.summary(), "post a note on src/lib.rs:42");
        for saved in [
            format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
            CLEAN.replace('\n', "\r"),
            format!("\n \n{CLEAN}\n\n"),
            CLEAN.trim_end().to_owned(),
            CLEAN.replace("kind: inline", "Kind:  INLINE  # a comment\n\nversion: 1\nthread:"),
            CLEAN.replace("42\n---\n", "'42'\nStart-Line: 42\nside: RIGHT\n---  \n\n"),
            CLEAN.replace("src/lib.rs", "\"./src/lib.rs\""),
        ] {
            assert_eq!(Content::parse(&saved).as_ref(), Ok(&clean), "{saved:?}");
        }
    }

    #[test]
    fn a_thread_id_is_text_whatever_it_looks_like() {
        for id in ["0000000000000000000000000000000000001001", "12e345", "1001", "PRRT_kw-A"] {
            let draft = Content::parse(&format!("---\nkind: resolve\nthread: {id}\n---")).unwrap();
            assert_eq!(draft.thread(), Some(id));
        }
    }

    #[test]
    fn a_mistake_is_named() {
        for (from, to, cause) in [
            ("---\nkind", "kind", "no front matter"),
            ("\n---\n", "\n", "is not closed"),
            ("kind: inline\npath: src/lib.rs\nline: 42\n", "", "needs a line `kind"),
            ("inline", "inlnie", "did you mean `inline`"),
            ("inline", "note", "make this `kind: inline`"),
            ("line: 42", "lnie: 42", "did you mean `line`"),
            ("42", "42\nproject: other/repo", "own task's request"),
            ("42", "42\nLINE: 43", "twice"),
            ("42", "42\nline: 43", "line 5"),
            ("42", "42\ntitle: fix: this", "in quotes"),
            ("42", "40-42", "not a line number"),
            ("42", "0", "not a line number"),
            ("42", "42\nstart_line: 43", "swap"),
            ("42", "42\nversion: 2\nnovel: x", "Upgrade agw"),
            ("src/", "src/../../", "repository's root"),
            ("src/", "/", "repository's root"),
            ("42", "42\nproof: _scratch/proofs/../../.env", "a script in"),
            ("    Café\n\n---\nb", " ", "no text"),
        ] {
            let error = Content::parse(&CLEAN.replace(from, to)).unwrap_err();
            assert!(error.contains(cause), "{to}: {error}");
        }
    }

    #[test]
    fn what_agw_composes_reads_back() {
        let title = "fix: \"a\" #1\n---\nkind: push";
        let draft = Content::parse(&compose(Kind::OpenMr, &[("title", title)], "---")).unwrap();
        assert_eq!((draft.action, &*draft.body), (Action::OpenMr { title: title.into() }, "---"));
    }
}
