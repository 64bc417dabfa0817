//! What a call would read, write, run and send. Whether that is permitted is for `judge`.

mod arguments;
mod braces;
mod builtins;
mod expand;
mod inline;
mod languages;
mod launch;
mod listing;
mod names;
mod network;
mod operand;
mod output;
mod program;
mod script;
mod scripts;
mod state;
mod tools;
pub mod value;
mod variables;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::event::Event;
use super::limits::{self, Exhausted};
use super::paths::{Change, Last, PathError, View};
use super::place::Place;
use super::policy::{Action, Policy, Rule};
use arguments::Arguments;
pub use languages::git::cleans_ignored_files;
use launch::Launch;
use listing::Listing;
pub use names::words_of;
use state::{Flow, State};
use value::{Value, Values};

/// The most passes over a call. Each sees the file changes that earlier ones found.
const ROUNDS: usize = 5;
const SPLIT_IT: &str = "Split it into separate calls.";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    /// Names, sizes and dates, but no content.
    List,
    /// As `List`, without looking at the file that a link leads to.
    Name,
    /// The content of a file, or of everything below a folder.
    Read,
    /// As `Read`, through the links below the folder too.
    Follow,
    Write,
    /// Puts something new at this name, even if a link is there.
    Replace,
    Remove,
    /// Removal of whatever a pattern or a listing happens to match.
    RemoveMatches,
    /// Hands ignored files to git.
    Stage,
    /// Runs code from here, or runs project code in it.
    Project,
    /// Is handed to project code, which may well change it.
    Subject,
}

#[derive(Debug)]
pub enum Effect {
    Runs {
        words: Vec<Value>,
        folder: Value,
    },
    Path(Access, PathBuf),
    Does(Action, Wording),
    /// Sets a variable that changes how the shell, the loader or git behave.
    Steers(Value),
    /// Text that may be run as commands, though the guard cannot follow how.
    Opaque(Value),
    Refused(Refusal),
}

/// What to say in place of an action's usual texts, if it is refused.
#[derive(Debug, Default)]
pub struct Wording {
    pub why: Option<String>,
    pub advice: Option<String>,
}

/// The causes of a refusal that other code must tell apart.
#[derive(Clone, Debug, PartialEq)]
pub enum Cause {
    /// No rule describes this subcommand of the program.
    UnknownSubcommand {
        program: String,
    },
    Forbidden(Action),
    Other,
}

/// Decisions use `cause`. The texts are only for readers.
#[derive(Clone, Debug)]
pub struct Refusal {
    pub cause: Cause,
    pub why: String,
    pub advice: String,
    /// Lines for a policy file that would allow it.
    pub remedy: Option<String>,
}

pub type Traced<T> = Result<T, Refusal>;

pub fn refusal(why: impl Into<String>, advice: impl Into<String>) -> Refusal {
    Refusal { cause: Cause::Other, why: why.into(), advice: advice.into(), remedy: None }
}

fn refuse_if(condition: bool, why: &str, advice: &str) -> Traced<()> {
    if condition { Err(refusal(why, advice)) } else { Ok(()) }
}

impl Refusal {
    pub fn with_setting(self, key: &str, item: &str) -> Self {
        Self { remedy: Some(format!("{key} = [{}]", toml_string(item))), ..self }
    }

    fn with_rule(self, command: &str, lines: &str) -> Self {
        let rule = format!("[[command]]\nname = {}\n{lines}", toml_string(command));
        Self { remedy: Some(rule), ..self }
    }

    fn with_flag(self, command: &str, flag: &str) -> Self {
        self.with_rule(command, &format!("flags = {}", toml_string(flag)))
    }
}

pub fn toml_string(text: &str) -> String {
    serde_json::Value::from(value::shown(text)).to_string()
}

impl From<Exhausted> for Refusal {
    fn from(error: Exhausted) -> Self {
        refusal(error.to_string(), "Split it into smaller commands, or name a smaller folder.")
    }
}

impl From<PathError> for Refusal {
    fn from(error: PathError) -> Self {
        match error {
            PathError::TooMuchWork(exhausted) => exhausted.into(),
            _ => refusal(error.to_string(), "Name an ordinary file by its own path."),
        }
    }
}

pub type RuleSource = (String, String);

#[derive(Clone, Debug, Default)]
pub struct Origin {
    text: Rc<str>,
    span: Range<usize>,
    pub rule: Option<Rc<RuleSource>>,
    pub words: Option<Rc<[Value]>>,
}

impl Origin {
    fn whole(text: &str) -> Self {
        Self { text: text.into(), span: 0..text.len(), ..Self::default() }
    }

    pub fn part(&self) -> &str {
        self.text.get(self.span.clone()).unwrap_or_default()
    }
}

#[derive(Debug)]
pub struct Finding {
    pub effect: Effect,
    pub origin: Origin,
}

pub struct Trace {
    pub findings: Vec<Finding>,
    pub rules: BTreeSet<RuleSource>,
    /// The file system with the call's own changes, for resolving its paths.
    pub view: View,
}

/// Walks a call without running it.
struct Tracer<'a> {
    policy: &'a Policy,
    place: &'a Place,
    view: &'a View,
    findings: Vec<Finding>,
    rules: BTreeSet<RuleSource>,
    changes: Vec<(PathBuf, Change)>,
    origin: Origin,
    depth: usize,
    exhausted: bool,
    /// Whether anything uses the output of the current command.
    captured: bool,
    /// The states at each `break` and `continue`, merged.
    jumps: Option<State>,
    listings: Vec<Listing>,
    /// Words from a glob or from xargs, and whether their place among the arguments is uncertain.
    matched: BTreeMap<Value, bool>,
    entered: BTreeSet<Value>,
    moved: Vec<PathBuf>,
    /// Each value that a variable has been given so far, on any branch. Kept only in a sandbox.
    assigned: BTreeMap<Value, Values>,
}

pub fn trace(event: &Event, policy: &Policy, place: &Place) -> Trace {
    let (mut view, mut findings, mut rules) =
        (View::around(&place.task), Vec::new(), BTreeSet::new());
    for round in 1..=ROUNDS {
        let mut tracer = Tracer::new(policy, place, &view);
        tracer.call(event);
        let Tracer { findings: found, rules: used, changes, origin, .. } = tracer;
        rules.extend(used);
        findings.extend(found);
        let refusal = match view.record(&changes).map(|is_new| is_new && view.is_outdated()) {
            Ok(false) => break,
            Ok(true) if round < ROUNDS => continue,
            Ok(true) => refusal("it keeps acting on files that it makes itself", SPLIT_IT),
            Err(error) => error.into(),
        };
        findings.push(Finding { effect: Effect::Refused(refusal), origin });
        break;
    }
    Trace { findings, rules, view }
}

impl<'a> Tracer<'a> {
    fn new(policy: &'a Policy, place: &'a Place, view: &'a View) -> Self {
        Self {
            policy,
            place,
            view,
            findings: Vec::new(),
            rules: BTreeSet::new(),
            changes: Vec::new(),
            origin: Origin::default(),
            depth: 0,
            exhausted: false,
            captured: false,
            jumps: None,
            listings: Vec::new(),
            matched: BTreeMap::new(),
            entered: BTreeSet::new(),
            moved: Vec::new(),
            assigned: BTreeMap::new(),
        }
    }

    fn call(&mut self, event: &Event) {
        self.origin = Origin::whole(&value::escape_nul(event.subject()));
        let traced = self.tool(event).and_then(|()| self.check_moves(&event.cwd));
        self.record(traced);
        if self.exhausted {
            self.opaque_input(event.subject());
        }
    }

    /// A shell keeps its folder when that is moved, and `..` then leads somewhere else.
    fn check_moves(&self, start: &Path) -> Traced<()> {
        for moved in &self.moved {
            let sources = self.view.resolve(moved, Last::Keep)?;
            for folder in self.entered.iter().map(Value::lossy_path).chain([start]) {
                for end in self.view.resolve(folder, Last::Follow)? {
                    let is_inside =
                        sources.iter().any(|source| end.path().starts_with(source.path()));
                    refuse_if(is_inside, "it moves a folder that it also works in", SPLIT_IT)?;
                }
            }
        }
        Ok(())
    }

    fn emit(&mut self, effect: Effect) {
        self.findings.push(Finding { effect, origin: self.origin.clone() });
    }

    fn does(&mut self, action: Action) {
        self.emit(Effect::Does(action, Wording::default()));
    }

    fn does_with_advice(&mut self, action: Action, advice: &str) {
        self.emit(Effect::Does(action, Wording { why: None, advice: Some(advice.into()) }));
    }

    fn does_because(&mut self, action: Action, why: &str, advice: Option<&str>) {
        let wording = Wording { why: Some(why.into()), advice: advice.map(str::to_owned) };
        self.emit(Effect::Does(action, wording));
    }

    fn does_by_rule(&mut self, action: Action, rule: &Rule) {
        let wording = Wording { why: rule.why.clone(), advice: rule.advice.clone() };
        self.emit(Effect::Does(action, wording));
    }

    /// For text straight from the event, where a NUL is real and separates words.
    fn opaque_input(&mut self, text: &str) {
        self.emit(Effect::Opaque(text.replace('\0', " ").as_str().into()));
    }

    /// Records a refusal, so that the rest of the call is still traced.
    fn record<T>(&mut self, traced: Traced<T>) -> Option<T> {
        self.exhausted |= self.view.budget.is_exhausted();
        traced.map_err(|refusal| self.emit(Effect::Refused(refusal))).ok()
    }

    fn nested<T>(&mut self, trace: impl FnOnce(&mut Self) -> Traced<T>) -> Traced<T> {
        if self.depth >= limits::DEPTH {
            self.exhausted = true;
            return Err(refusal(format!("it nests deeper than {}", limits::DEPTH), "Simplify it."));
        }
        let origin = self.origin.clone();
        self.depth += 1;
        let traced = trace(self);
        self.depth -= 1;
        self.origin = origin;
        traced
    }
}
