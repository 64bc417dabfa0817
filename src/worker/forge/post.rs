//! What a forge is given to describe a write, and the parts that several forges share.

use super::marker::marked;
use super::prelude::*;

/// A method that returns a [`Call`] only describes a write, and `publish` sends it. Such a method
/// fails with [`Unsupported`] if the forge would not take the write.
///
/// The default calls are GitHub's, which Gitea has too.
pub trait Writes {
    /// The open request from this branch.
    fn find_open(&self, api: &ForgeApi, route: &Route) -> ApiResult<Option<Found>>;

    /// Whether the owner's separate approval, or request for changes, is in force.
    fn verdict_stands(&self, _: &ForgeApi, _: &Topic, _approves: bool) -> ApiResult<bool> {
        Ok(false)
    }

    /// An inline note's text as it must be posted, if the note covers `lines_above` its last line.
    fn inline_text(&self, text: &str, _lines_above: u32) -> String {
        text.to_owned()
    }

    fn note(&self, post: &Post) -> Call {
        Call::post(path(post.topic, "issues", "comments"), post.text_only())
    }

    fn inline(&self, post: &mut Post, at: &Position) -> Result<Write>;

    fn reply(&self, post: &mut Post, thread: &Thread) -> Result<Write>;

    /// Only the last call shows any text to others. It gets no verdict if those are separate.
    fn review(&self, review: &NewReview) -> Result<Vec<Call>>;

    /// The owner's unpublished notes, if a review is made of those.
    fn staged(&self, _: &ForgeApi, _: &Topic) -> ApiResult<Vec<Staged>> {
        Ok(Vec::new())
    }

    fn resolve(&self, api: &ForgeApi, topic: &Topic, thread: &Thread) -> Result<Call>;

    /// With separate verdicts, this leaves out the text, and is empty if the verdict is in force.
    fn verdict(&self, post: &Post, approves: bool) -> Result<Vec<Call>>;

    fn retry(&self, job: &Job, id: u64) -> Result<Call>;

    /// Asks these people, who have reviewed the request before, for another review.
    fn request_review(&self, _: &ForgeApi, topic: &Topic, logins: &[&str]) -> Result<Vec<Call>> {
        Ok(vec![Call::post(
            path(topic, "pulls", "requested_reviewers"),
            json!({"reviewers": logins}),
        )])
    }

    /// In the way that the project is set up for. The forge must refuse it if the head has moved.
    fn merge(&self, api: &ForgeApi, topic: &Topic) -> Result<Merge>;

    fn open(&self, request: &NewRequest) -> Call {
        let NewRequest { route, target, title, body } = request;
        let head =
            if route.is_from_fork() { route.owner_and_branch() } else { route.branch.clone() };
        let body = json!({"head": head, "base": target, "title": title, "body": body});
        Call::post(format!("/repos/{}/pulls", route.to.project), body)
    }

    /// What an error means for this call, where that is not what it means for the others.
    fn explain(&self, _: &Call, _: &ApiError) -> Option<&'static str> {
        None
    }

    /// Why a mutation was refused, if the forge says so inside a successful answer.
    fn refusal(&self, _answer: &Value) -> Option<String> {
        None
    }
}

pub struct Post<'a> {
    pub api: &'a ForgeApi,
    pub topic: &'a Topic,
    pub body: &'a str,
    pub marker: String,
    /// What the owner should know before the confirmation.
    pub remarks: &'a mut Vec<String>,
}

impl<'a> Post<'a> {
    pub fn marked(&self) -> String {
        marked(self.body, &self.marker)
    }

    pub fn remark(&mut self, text: &str) {
        self.remarks.push(text.into());
    }

    pub fn text_only(&self) -> Value {
        json!({"body": self.marked()})
    }

    pub fn request(&self) -> Result<&'a Request> {
        request_of(self.topic)
    }
}

pub fn request_of(topic: &Topic) -> Result<&Request> {
    topic.request.as_ref().ok_or_else(|| unsupported("this is an issue, not a merge request"))
}

/// A note as calls of its own, and as a part of a review if the forge takes it there.
pub struct Write {
    pub calls: Vec<Call>,
    /// For [`NewReview::comments`].
    pub comment: Option<Value>,
}

pub struct NewReview<'a> {
    pub api: &'a ForgeApi,
    pub topic: &'a Topic,
    /// The notes on code and in threads, in the forge's own terms.
    pub comments: Vec<Value>,
    /// The general notes and the verdict's text, each with its marker.
    pub texts: Vec<String>,
    pub approves: Option<bool>,
}

impl NewReview<'_> {
    pub fn summary(&self) -> String {
        self.texts.join("\n\n")
    }
}

pub struct Merge {
    pub call: Call,
    /// Such as "a merge commit".
    pub method: String,
    pub deletes_branch: bool,
}

pub fn may_merge(is_allowed: bool) -> Result<()> {
    ensure!(is_allowed, unsupported("you may not merge into that branch; ask someone who may"));
    Ok(())
}

/// Its name in the call, the repository's setting that allows it, and what it makes.
pub struct MergeMethod(pub &'static str, pub &'static str, pub &'static str);

impl MergeMethod {
    /// The name and the words of the default. A repository can forbid its own default, and then
    /// this takes the first that it allows.
    pub fn choose(
        all: &[Self],
        default: &str,
        settings: &Value,
    ) -> Result<(&'static str, &'static str)> {
        let Some(default) = all.iter().find(|it| it.0.eq_ignore_ascii_case(default)) else {
            let cause =
                format!("agw does not know the merge style {default}; do it in the browser");
            return Err(unsupported(cause));
        };
        let allowed = Some(default).filter(|it| settings[it.1] != false);
        let allowed = allowed.or_else(|| all.iter().find(|it| settings[it.1] == true));
        let none = || unsupported("the repository allows no merge method that agw knows");
        allowed.map(|it| (it.0, it.2)).ok_or_else(none)
    }
}

/// A note that only the owner can see so far.
pub struct Staged {
    pub text: String,
    pub delete: Call,
}

/// Where a request comes from, and the project that it is opened in.
pub struct Route {
    pub from: Repository,
    pub branch: String,
    pub to: Repository,
}

impl Route {
    pub fn is_from_fork(&self) -> bool {
        !self.from.project.eq_ignore_ascii_case(&self.to.project)
    }

    /// As GitHub and Gitea name a branch among a project's forks.
    pub fn owner_and_branch(&self) -> String {
        format!("{}:{}", self.from.project.split('/').next().unwrap_or_default(), self.branch)
    }
}

pub struct NewRequest<'a> {
    pub route: &'a Route,
    pub target: &'a str,
    pub title: &'a str,
    pub body: &'a str,
}

/// A request that was found by its branch, under the names that the REST APIs use.
#[derive(Deserialize)]
pub struct Found {
    #[serde(alias = "iid")]
    pub number: u64,
    #[serde(rename = "html_url", alias = "web_url")]
    pub url: String,
    #[serde(alias = "body")]
    pub description: Option<String>,
}

/// The forge would not take a write. The text has the cause and the remedy.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unsupported(pub String);

pub fn unsupported(cause: impl Into<String>) -> anyhow::Error {
    Unsupported(cause.into()).into()
}

pub fn has_suggestion(body: &str) -> bool {
    body.lines().any(|line| suggestion_range(line).is_some())
}

/// What follows `suggestion` on a line that opens a suggested change.
pub fn suggestion_range(line: &str) -> Option<&str> {
    let fenced = line.trim().strip_prefix("```")?;
    let range = fenced.trim_start_matches('`').trim_start().strip_prefix("suggestion")?;
    (range.is_empty() || range.starts_with(':')).then_some(range)
}

pub fn pending_review() -> anyhow::Error {
    unsupported(
        "you have a pending review in the browser, and this would collide with it; \
         submit or discard that review first",
    )
}

/// As GitHub and Gitea address a part of a topic.
pub fn path(topic: &Topic, noun: &str, rest: &str) -> String {
    format!("/repos/{}/{noun}/{}/{rest}", topic.locator.project, topic.locator.number)
}

/// GitHub and Gitea have threads on code only.
pub fn reply_in_conversation(post: &mut Post) -> Write {
    post.remark("That comment has no thread, so this is posted at the end of the conversation.");
    Write { calls: vec![post.api.config.kind.note(post)], comment: None }
}

pub fn may_resolve(thread: &Thread) -> Result<()> {
    ensure!(thread.can_resolve, unsupported("the forge does not let you resolve this thread"));
    Ok(())
}

pub fn refuse_own_request(post: &Post) -> Result<()> {
    let cause = "this forge does not let you approve or request changes on your own merge request; reject this draft";
    ensure!(!post.topic.author.is(&post.api.me), unsupported(cause));
    Ok(())
}
