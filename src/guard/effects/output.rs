//! What a command prints, as far as its rule knows the shape.

use std::path::Path;

use super::arguments::Arguments;
use super::launch::Launch;
use super::listing::Listing;
use super::program::Cast;
use super::value::{self, ANY, FOLDER, NAME, NUMBER, Values};
use super::{Traced, Tracer};
use crate::common::process::Process;
use crate::guard::policy::Base;
use crate::guard::policy::rule::Rule;
use crate::guard::policy::syntax::Role;
use crate::guard::{limits, place};

fn line(text: &str) -> Values {
    value::one(format!("{text}\n"))
}

impl Tracer<'_> {
    pub fn printed(
        &mut self,
        rule: &Rule,
        arguments: &Arguments,
        cast: &Cast,
        launch: Launch,
    ) -> Traced<Values> {
        let unknown_word =
            arguments.operands.iter().take(arguments.exposed).any(|word| word.starts_with(ANY));
        let Some(shape) = rule
            .prints
            .as_deref()
            .filter(|_| self.captured && arguments.undeclared.is_empty() && !unknown_word)
        else {
            return Ok(value::any());
        };
        let operands = arguments.operands.as_slice();
        Ok(match (shape, operands) {
            ("", _) => value::one(""),
            ("{input}", _) => launch.input.clone(),
            ("{lines}", _) => value::some_of(&value::lines(launch.input)),
            ("{folder-now}", _) => line(launch.folder),
            ("{words}", _)
                if !launch
                    .args()
                    .iter()
                    .any(|word| word.contains('\\') || word.starts_with('-')) =>
            {
                line(&operands.join(" "))
            }
            ("{work-tree}", []) if !value::has_hole(launch.folder) => {
                place::work_tree(Path::new(launch.folder))
                    .map_or_else(value::any, |root| line(&root.to_string_lossy()))
            }
            ("{base-name}", [path]) if value::has_hole(path) => {
                line(&self.altered(value::base_name(path)))
            }
            ("{base-name}", [path]) if path != "/" => line(value::base_name(path)),
            ("{base-name}", [path, suffix]) if !value::has_hole(suffix) => {
                let name = self.altered(value::base_name(path));
                line(
                    name.strip_suffix(suffix.as_str())
                        .filter(|stem| !stem.is_empty())
                        .unwrap_or(&name),
                )
            }
            ("{parent}", [path]) if !path.contains(ANY) => {
                let parent = match path.trim_end_matches('/').rsplit_once('/') {
                    Some(("", _)) => "/",
                    Some((parent, _)) => parent,
                    None => {
                        if path.starts_with('/') {
                            "/"
                        } else {
                            "."
                        }
                    }
                };
                let deeper = value::has_hole(value::base_name(path))
                    .then(|| format!("{}\n", self.altered(path)));
                line(parent).into_iter().chain(deeper).collect()
            }
            ("{real-path}", [path]) if !value::has_hole(&value::join_path(launch.folder, path)) => {
                let ends = self.real_folders(&value::join_path(launch.folder, path))?;
                let failed = (!ends.iter().all(|end| end.exists())).then(String::new);
                ends.iter().map(|end| format!("{}\n", end.display())).chain(failed).collect()
            }
            ("{one-folder}", _) => line(&FOLDER.to_string()),
            // Only a push needs the branch's own name, and asking git takes time.
            ("{branch}", _)
                if self.policy.base == Base::Interactive && !value::has_hole(launch.folder) =>
            {
                self.view.budget.spend(limits::STEPS_OF_GIT)?;
                let branch =
                    Process::git(launch.folder).args(["symbolic-ref", "--short", "HEAD"]).answer();
                branch.ok().flatten().map_or_else(value::any, |branch| line(&branch))
            }
            ("{branch}", _) => self.lines_shaped("{name}", cast, launch),
            ("{date}", [format]) => date(format),
            ("{first-field}", []) => {
                match (arguments.values("-d").last(), arguments.values("-f").last()) {
                    (Some(delimiter), Some("1")) => first_fields(delimiter, launch.input),
                    _ => value::any(),
                }
            }
            ("{forge-field}", _) => {
                arguments.values("-q").last().map_or_else(value::any, forge_field)
            }
            _ => self.lines_shaped(shape, cast, launch),
        })
    }

    /// Any number of lines, each shaped like one of the templates.
    fn lines_shaped(&mut self, templates: &str, cast: &Cast, launch: Launch) -> Values {
        let is_path =
            |role: &Role| !matches!(role, Role::Text | Role::OneOf(_) | Role::Matching(_));
        let paths: Vec<&String> =
            cast.iter().filter(|(role, _)| is_path(role)).flat_map(|(_, words)| *words).collect();
        let mut lines = Values::new();
        for template in templates.split('|') {
            let shaped =
                [("{number}", NUMBER), ("{name}", NAME), ("{folder}", FOLDER), ("{text}", ANY)]
                    .iter()
                    .fold(template.to_owned(), |shaped, (name, hole)| {
                        shaped.replace(name, &hole.to_string())
                    });
            let follows_links = cast.iter().any(|(role, _)| *role == Role::Follow);
            let listed = |tracer: &mut Self, path: &str| {
                tracer.hole_for(Listing {
                    folder: value::join_path(launch.folder, path),
                    follows_links,
                    ..Listing::default()
                })
            };
            match shaped.as_str() {
                "{operand}" => lines.extend(cast.iter().flat_map(|(_, words)| *words).cloned()),
                "{path}" => lines.extend(paths.iter().map(|path| (*path).clone())),
                "{listed}" if paths.is_empty() => lines.extend([listed(self, ".").to_string()]),
                "{listed}" => lines.extend(paths.iter().map(|path| listed(self, path).to_string())),
                "{path}/{listed}" => {
                    lines.extend(paths.iter().map(|path| format!("{path}/{}", listed(self, path))))
                }
                _ if shaped.contains('{') => return value::any(),
                _ => lines.extend([shaped]),
            }
        }
        value::some_of(&lines)
    }
}

/// `+%Y-%m-%d` and the like.
fn date(format: &str) -> Values {
    let mut pieces = format.strip_prefix('+').unwrap_or("%").split('%');
    let start = pieces.next().unwrap_or_default().to_owned();
    let filled = pieces.try_fold(start, |text, piece| {
        let rest = piece.strip_prefix(['Y', 'y', 'm', 'd', 'H', 'M', 'S', 's', 'j', 'F', 'N'])?;
        Some(format!("{text}{NUMBER}{rest}"))
    });
    filled.map_or_else(value::any, |text| line(&text))
}

/// `--jq '.[].number'`: a field whose shape the forge decides.
fn forge_field(filter: &str) -> Values {
    let path = filter.replace(" | .", ".");
    let is_path = path.starts_with('.')
        && path.chars().all(|c| c.is_ascii_alphanumeric() || ".[]".contains(c));
    match path.rsplit('.').next().filter(|_| is_path) {
        Some("number" | "databaseId") => value::some_of(&value::one(NUMBER)),
        Some("id" | "oid" | "headRefOid" | "headSha" | "nameWithOwner" | "login") => {
            value::some_of(&value::one(NAME))
        }
        _ => value::any(),
    }
}

pub fn first_fields(delimiter: &str, input: &Values) -> Values {
    let field = |line: &String| match line.split(delimiter).next().unwrap_or_default() {
        first
            if value::is_known_but_numbers(first)
                || (delimiter == " " && first.chars().eq([NAME])) =>
        {
            first.to_owned()
        }
        _ => ANY.into(),
    };
    value::some_of(&value::lines(input).iter().map(field).collect())
}
