//! What a command prints, as far as its rule knows the shape.

use super::arguments::Arguments;
use super::listing::Listing;
use super::program::RoleGroups;
use super::value::{self, Any, Number, Unknown, Value, Values};
use super::{Launch, Traced, Tracer};
use crate::common::process::Process;
use crate::guard::policy::{Base, Role, Rule};
use crate::guard::{limits, place};

fn line(text: impl Into<Value>) -> Values {
    value::one(text.into() + "\n")
}

impl Tracer<'_> {
    pub fn printed(
        &mut self,
        rule: &Rule,
        arguments: &Arguments,
        groups: &RoleGroups,
        launch: Launch,
    ) -> Traced<Values> {
        let has_unknown_flag = !arguments.undeclared.is_empty()
            || arguments.possible_flags().any(|word| word.starts_with(Any));
        let Some(shape) = rule.prints.as_deref().filter(|_| self.captured && !has_unknown_flag)
        else {
            return Ok(value::any());
        };
        let operands = arguments.operands.as_slice();
        Ok(match (shape, operands) {
            ("", _) => value::one(""),
            ("{input}", _) => launch.input.clone(),
            ("{lines}", _) => value::some_of(&value::lines(launch.input)),
            ("{folder-now}", _) => line(launch.folder),
            ("{words}", _) if !launch.args().iter().any(|word| word.is_listed(r"-* *\\*")) => {
                line(value::join_words(operands))
            }
            ("{work-tree}", []) if launch.folder.is_known() => {
                let root = place::work_tree(launch.folder.lossy_path());
                root.as_deref().map_or_else(value::any, line)
            }
            ("{base-name}", [path]) if !path.is_known() => line(self.altered(&path.base_name())),
            ("{base-name}", [path]) if path != "/" => line(path.base_name()),
            ("{base-name}", [path, suffix]) if let Some(suffix) = suffix.known() => {
                let name = self.altered(&path.base_name());
                let stem = name.lossy().strip_suffix(suffix).filter(|stem| !stem.is_empty());
                line(name.part(stem.unwrap_or(name.lossy())))
            }
            ("{parent}", [path]) if !path.contains(Any) => {
                let mut parents = line(match path.lossy().trim_end_matches('/').rsplit_once('/') {
                    Some(("", _)) => "/".into(),
                    Some((parent, _)) => path.part(parent),
                    None if path.starts_with('/') => "/".into(),
                    None => Value::from("."),
                });
                // An unknown last part may hold more folders.
                if !path.base_name().is_known() {
                    parents.insert(self.altered(path) + "\n");
                }
                parents
            }
            ("{real-path}", [path]) if launch.folder.join_path(path).is_known() => {
                let ends = self.real_folders(&launch.folder.join_path(path))?;
                let failed = (!ends.iter().all(|end| end.exists())).then(Value::default);
                ends.iter().map(|end| Value::from(end.as_path()) + "\n").chain(failed).collect()
            }
            ("{one-folder}", _) => line(Unknown::Folder),
            ("{program-folder}", _) => line(Value::from(Unknown::Folder) + "/bin"),
            // Only a push needs the branch's own name, and asking git takes time.
            ("{branch}", _)
                if self.policy.base == Base::Interactive && launch.folder.is_known() =>
            {
                self.view.budget.spend(limits::STEPS_PER_GIT_RUN)?;
                let git =
                    Process::git(launch.folder.lossy()).args(["symbolic-ref", "--short", "HEAD"]);
                git.answer().ok().flatten().as_deref().map_or_else(value::any, line)
            }
            ("{branch}", _) => self.lines_shaped("{name}", groups, launch),
            ("{date}", [format]) => date(format),
            ("{first-field}", []) => {
                match (arguments.values("-d").last(), arguments.values("-f").last()) {
                    (Some(delimiter), Some(field)) if field == "1" => {
                        first_fields(delimiter, launch.input)
                    }
                    _ => value::any(),
                }
            }
            ("{forge-field}", _) => {
                arguments.values("-q").last().map_or_else(value::any, forge_field)
            }
            _ => self.lines_shaped(shape, groups, launch),
        })
    }

    fn lines_shaped(&mut self, templates: &str, groups: &RoleGroups, launch: Launch) -> Values {
        let is_path =
            |role: &Role| !matches!(role, Role::Text | Role::OneOf(_) | Role::Matching(_));
        let paths: Vec<&Value> =
            groups.iter().filter(|(role, _)| is_path(role)).flat_map(|(_, words)| *words).collect();
        let mut lines = Values::new();
        let follows_links = groups.iter().any(|(role, _)| *role == Role::Follow);
        let mut listed = |path: &Value| {
            let folder = launch.folder.join_path(path);
            Value::from(self.name_from(Listing { folder, follows_links, ..Listing::default() }))
        };
        for template in templates.split('|') {
            let mut shaped = Value::from(template);
            for (name, kind) in [
                ("{number}", Number),
                ("{name}", Unknown::Name),
                ("{folder}", Unknown::Folder),
                ("{text}", Any),
            ] {
                shaped = shaped.replace(name, &kind.into());
            }
            match template {
                "{operand}" => lines.extend(groups.iter().flat_map(|(_, words)| *words).cloned()),
                "{path}" => lines.extend(paths.iter().copied().cloned()),
                "{listed}" if paths.is_empty() => lines.extend([listed(&".".into())]),
                "{listed}" => lines.extend(paths.iter().copied().map(&mut listed)),
                "{path}/{listed}" => {
                    lines.extend(paths.iter().map(|&path| path.clone() + "/" + listed(path)))
                }
                _ if shaped.contains('{') => return value::any(),
                _ => lines.extend([shaped]),
            }
        }
        value::some_of(&lines)
    }
}

fn date(format: &Value) -> Values {
    let Some(format) = format.strip_prefix("+") else { return value::any() };
    let mut pieces = format.split(&['%']);
    let start = pieces.next().unwrap_or_default();
    let filled = pieces.try_fold(start, |text, piece| {
        piece.is_listed("[YymdHMSsjFN]*").then(|| text + Number + piece.slice(1..))
    });
    filled.map_or_else(value::any, line)
}

/// `--jq '.[].number'`: a field whose shape the forge decides.
fn forge_field(filter: &Value) -> Values {
    let path = filter.lossy().replace(" | .", ".");
    let is_path = path.starts_with('.')
        && path.chars().all(|c| c.is_ascii_alphanumeric() || ".[]".contains(c));
    match path.rsplit('.').next().filter(|_| is_path) {
        Some("number" | "databaseId") => value::some_of(&value::one(Number)),
        Some("id" | "oid" | "headRefOid" | "headSha" | "nameWithOwner" | "login") => {
            value::some_of(&value::one(Unknown::Name))
        }
        _ => value::any(),
    }
}

pub fn first_fields(delimiter: &Value, input: &Values) -> Values {
    let field = |line: &Value| {
        let cut = delimiter.known().and_then(|delimiter| line.split_once(delimiter));
        let first = cut.map_or_else(|| line.clone(), |(first, _)| first);
        let is_whole =
            first.is_known_but_numbers() || (delimiter == " " && first.is(Unknown::Name));
        if is_whole { first } else { Any.into() }
    };
    value::some_of(&value::lines(input).iter().map(field).collect())
}
