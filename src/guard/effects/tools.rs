//! The harness's tools, field by field.

use path_clean::PathClean;
use serde_json::Value as Json;

use super::value::{self, Value};
use super::{Access, Effect, State, Traced, Tracer, refusal};
use crate::guard::event::Event;
use crate::guard::paths::PathError;
use crate::guard::policy::builtin::TOOLS;
use crate::guard::policy::{Action, is_listed};
use crate::guard::shell::Dialect;

impl Tracer<'_> {
    pub fn tool(&mut self, event: &Event) -> Traced<()> {
        let tool = event.tool_name.as_str();
        let folder = Value::from(event.cwd.as_path());
        let fields =
            TOOLS.iter().find(|(names, _)| is_listed(names, tool)).map(|(_, fields)| *fields);
        // A tool that touches files or runs commands is judged even when a policy names it.
        let Some(fields) = fields.filter(|fields| *fields != "send") else {
            if self.policy.names_tool(tool) {
                return Ok(());
            }
            self.opaque_input(event.subject());
            let why = match fields {
                Some(_) => format!("`{tool}` uses the network or reaches other sessions"),
                None => format!("the policy does not name the tool `{}`", value::shown(tool)),
            };
            let advice = "Work from the files here with Read, Grep, Glob and Bash. What is meant for others goes in a draft.";
            return Err(refusal(why, advice).with_setting("tools", tool));
        };
        let specs = || fields.split(' ').map(|field| field.split_once('=').unwrap_or((field, "")));
        for required in specs().filter_map(|(name, _)| name.strip_suffix('!')) {
            if !event.tool_input.get(required).is_some_and(Json::is_string) {
                let given = event.tool_input.get(required).map(Json::to_string);
                self.opaque_input(&given.unwrap_or_default());
                let why = format!("the call has no text in `{required}`");
                return Err(refusal(why, "Send it again in full."));
            }
        }
        for (name, given) in event.tool_input.iter().filter(|(_, given)| !given.is_null()) {
            let role = specs()
                .find(|(known, _)| known.trim_end_matches('!') == name || *known == "*")
                .map(|(_, role)| role);
            match (role, given) {
                (Some(""), _) | (Some("off"), Json::Bool(false)) => {}
                (Some("off"), Json::Array(items)) if items.is_empty() => {}
                (Some("glob"), Json::String(glob)) => {
                    let start = event.tool_input.get("path").and_then(Json::as_str).unwrap_or(".");
                    let joined = Value::from(start).join_path(&glob.as_str().into());
                    self.field("glob", joined.lossy(), &folder)?;
                    self.field("glob", glob, &folder)?;
                }
                (Some(role), Json::String(text)) if role != "off" => {
                    self.field(role, text, &folder)?
                }
                // The other fields are still traced.
                _ => self.emit(Effect::Refused(refusal(
                    format!("`{tool}` may not be given `{}`", value::shown(name)),
                    "Call it without that field.",
                ))),
            }
        }
        if tool == "Grep" && event.tool_input.get("path").is_none_or(Json::is_null) {
            self.touch_folder(Access::Read, &folder)?;
        }
        Ok(())
    }

    fn field(&mut self, role: &str, text: &str, folder: &Value) -> Traced<()> {
        if text.contains('\0') || !folder.is_known() {
            self.opaque_input(text);
            return Err(refusal(
                "it holds a reserved or control character",
                "Leave that character out.",
            ));
        }
        match role {
            "shell" => {
                self.shell(&text.into(), Dialect::Bash, State::starting_in(folder)).map(drop)
            }
            "patch" => self.apply_patch(text, folder),
            "read" => self.tool_path(Access::Read, folder, text),
            "list" => self.tool_path(Access::List, folder, text),
            "write" => self.tool_path(Access::Write, folder, text),
            "glob" => {
                let known = text.split(['*', '?', '[', '{']).next().unwrap_or_default();
                let above = known.rsplit_once('/').map_or(".", |(above, _)| above);
                self.tool_path(Access::List, folder, above)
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
                self.does(Action::Inline);
                Ok(())
            }
        }
    }

    /// A tool may normalise a path before it opens it, so both spellings are judged.
    pub fn tool_path(&mut self, access: Access, folder: &Value, path: &str) -> Traced<()> {
        let trimmed = path.trim();
        let expanded =
            match trimmed.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with('/'))
            {
                Some(rest) => format!("{}{rest}", self.place.dirs.home.display()),
                None => trimmed.to_owned(),
            };
        let normalised = folder.lossy_path().join(&expanded).clean();
        if normalised.starts_with("/dev") && !normalised.starts_with("/dev/shm") {
            return Err(PathError::PerProcess.into());
        }
        let written = if trimmed.starts_with('~') { &expanded } else { path };
        if normalised != folder.lossy_path().join(written) {
            self.touch(access, folder, &written.into())?;
        }
        self.touch(access, folder, &folder.edit(|_| normalised.display().to_string()))
    }
}
