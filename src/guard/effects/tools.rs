//! The harness's tools, field by field.

use std::path::Path;

use path_clean::PathClean;
use serde_json::Value;

use super::state::State;
use super::value;
use super::{Access, Effect, Traced, Tracer, refusal};
use crate::guard::event::Event;
use crate::guard::policy::builtin::TOOLS;
use crate::guard::policy::rule::Action;
use crate::guard::policy::syntax::is_listed;
use crate::guard::shell::Dialect;

impl Tracer<'_> {
    pub fn tool(&mut self, event: &Event) -> Traced<()> {
        let tool = event.tool_name.as_str();
        let folder = event.cwd.to_string_lossy();
        let fields =
            TOOLS.iter().find(|(names, _)| is_listed(names, tool)).map(|(_, fields)| *fields);
        // A tool that touches files or runs commands is judged even when a policy names it.
        let Some(fields) = fields.filter(|fields| *fields != "send") else {
            if self.policy.names_tool(tool) {
                return Ok(());
            }
            self.emit(Effect::Hides(event.subject().to_owned()));
            let why = match fields {
                Some(_) => format!("`{tool}` reaches beyond this machine"),
                None => format!("the policy does not name the tool `{}`", value::shown(tool)),
            };
            let advice = "Work from the files here with Read, Grep, Glob and Bash. What is meant for others goes in a draft.";
            return Err(refusal(why, advice).with_setting("tools", tool));
        };
        let specs = || fields.split(' ').map(|field| field.split_once('=').unwrap_or((field, "")));
        for required in specs().filter_map(|(name, _)| name.strip_suffix('!')) {
            if !event.tool_input.get(required).is_some_and(Value::is_string) {
                self.emit(Effect::Hides(
                    event.tool_input.get(required).map(Value::to_string).unwrap_or_default(),
                ));
                return Err(refusal(
                    format!("the call has no text in `{required}`"),
                    "Send it again in full.",
                ));
            }
        }
        for (name, given) in event.tool_input.iter().filter(|(_, given)| !given.is_null()) {
            let role = specs()
                .find(|(known, _)| known.trim_end_matches('!') == name || *known == "*")
                .map(|(_, role)| role);
            match (role, given) {
                (Some(""), _) | (Some("off"), Value::Bool(false)) => {}
                (Some("off"), Value::Array(items)) if items.is_empty() => {}
                (Some("glob"), Value::String(glob)) => {
                    let start = event.tool_input.get("path").and_then(Value::as_str).unwrap_or(".");
                    self.field("glob", &value::join_path(start, glob), &folder)?;
                    self.field("glob", glob, &folder)?;
                }
                (Some(role), Value::String(text)) if role != "off" => {
                    self.field(role, text, &folder)?
                }
                // The other fields are still traced.
                _ => self.emit(Effect::Refused(refusal(
                    format!("`{tool}` may not be given `{}`", value::shown(name)),
                    "Call it without that field.",
                ))),
            }
        }
        if tool == "Grep" && event.tool_input.get("path").is_none_or(Value::is_null) {
            self.touch(Access::Read, &folder, ".")?;
        }
        Ok(())
    }

    fn field(&mut self, role: &str, text: &str, folder: &str) -> Traced<()> {
        if value::has_hole(text) || value::has_hole(folder) || text.contains('\0') {
            self.emit(Effect::Hides(text.to_owned()));
            return Err(refusal(
                "it holds a reserved or control character",
                "Leave that character out.",
            ));
        }
        match role {
            "shell" => self.shell(text, Dialect::Bash, State::starting_in(folder)).map(drop),
            "patch" => self.apply_patch(text, folder),
            "read" => self.tool_path(Access::Read, folder, text),
            "list" => self.tool_path(Access::List, folder, text),
            "write" => self.tool_path(Access::Write, folder, text),
            "glob" => {
                let known = text.split(['*', '?', '[', '{']).next().unwrap_or_default();
                self.tool_path(
                    Access::List,
                    folder,
                    known.rsplit_once('/').map_or(".", |(above, _)| above),
                )
            }
            "skill" => {
                let tool = format!("Skill({text})");
                if self.place.skills.iter().any(|own| own == text) || self.policy.names_tool(&tool)
                {
                    return Ok(());
                }
                let why = format!("the skill `{}` is not one of this run's", value::shown(text));
                Err(refusal(why, "Do the work without it.").with_setting("tools", &tool))
            }
            _ => {
                self.emit(Effect::Does(Action::Inline, None));
                Ok(())
            }
        }
    }

    /// A tool may tidy a path before it opens it, so both spellings are judged.
    pub fn tool_path(&mut self, access: Access, folder: &str, path: &str) -> Traced<()> {
        let trimmed = path.trim();
        let expanded =
            match trimmed.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with('/'))
            {
                Some(rest) => format!("{}{rest}", self.place.dirs.home.display()),
                None => trimmed.to_owned(),
            };
        let tidied = Path::new(folder).join(&expanded).clean();
        if tidied.starts_with("/dev") && !tidied.starts_with("/dev/shm") {
            return Err(crate::guard::paths::PathError::PerProcess.into());
        }
        let written = if trimmed.starts_with('~') { &expanded } else { path };
        if tidied != Path::new(folder).join(written) {
            self.touch(access, folder, written)?;
        }
        self.touch(access, folder, &tidied.to_string_lossy())
    }
}
