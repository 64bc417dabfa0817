//! Patches, by the files that they name.

use std::io::Read;

use crate::guard::effects::value::{self, Value};
use crate::guard::effects::{Access, Arguments, Launch, Traced, Tracer, refusal};
use crate::guard::limits;
use crate::guard::policy::Rule;

fn changed_path(line: &str, stripped: usize) -> Option<&str> {
    let (path, stripped) = if line.starts_with("+++ ") || line.starts_with("--- a/") {
        (line.get(4..)?, stripped)
    } else {
        let starts = ["rename to ", "rename from ", "copy to "];
        (starts.iter().find_map(|start| line.strip_prefix(start))?, 0)
    };
    let path = path.split('\t').next()?.trim_matches('"');
    path.splitn(stripped + 1, '/')
        .last()
        .filter(|_| path != "/dev/null" && Value::from(path).is_known())
}

impl Tracer<'_> {
    /// Codex's own format.
    pub fn apply_patch(&mut self, patch: &str, folder: &Value) -> Traced<()> {
        let unreadable = || {
            refusal(
                "the guard cannot read this patch",
                "Send one that starts with `*** Begin Patch`.",
            )
        };
        if !patch.contains("*** Begin Patch") {
            return Err(unreadable());
        }
        let mut updated = "";
        for line in patch.lines() {
            let Some(header) = line.trim().strip_prefix("*** ") else { continue };
            match header.split_once(':').map(|(kind, path)| (kind, path.trim())) {
                Some(("Add File", path)) => self.tool_path(Access::Write, folder, path)?,
                Some(("Delete File", path)) => self.tool_path(Access::Remove, folder, path)?,
                Some(("Update File", path)) => {
                    updated = path;
                    self.tool_path(Access::Write, folder, path)?;
                }
                Some(("Move to", path)) => {
                    self.tool_path(Access::Remove, folder, updated)?;
                    self.tool_path(Access::Write, folder, path)?;
                }
                _ if matches!(header, "Begin Patch" | "End Patch" | "End of File")
                    || !line.starts_with('*') => {}
                _ => return Err(unreadable()),
            }
        }
        Ok(())
    }

    pub fn apply_patch_program(&mut self, arguments: &Arguments, launch: Launch) -> Traced<()> {
        let patches: Vec<&Value> = if arguments.operands.is_empty() {
            launch.input.iter().collect()
        } else {
            arguments.operands.iter().collect()
        };
        let apply =
            |patch: &Value| self.apply_patch(patch.known().unwrap_or_default(), launch.folder);
        patches.into_iter().try_for_each(apply)
    }

    /// `git apply` and `patch` never leave their folder. An existing patch must also avoid
    /// protected files; one that the call writes is treated like a script on disk.
    pub fn unified_diff(
        &mut self,
        rule: &Rule,
        arguments: &Arguments,
        launch: Launch,
    ) -> Traced<()> {
        let edits_operand = rule.name.ends_with("patch");
        let (targets, files) =
            arguments.operands.split_at(arguments.operands.len().min(usize::from(edits_operand)));
        let mut patches: Vec<Value> = launch.input.iter().cloned().collect();
        for file in files.iter().chain(arguments.values("--input")) {
            self.touch(Access::Read, launch.folder, file)?;
            let (path, mut bytes) = (launch.folder.lossy_path().join(file.lossy()), Vec::new());
            if path.is_file()
                && let Ok(opened) = std::fs::File::open(path)
            {
                self.view.budget.spend_on_text(
                    opened.take(limits::EVENT_BYTES as u64).read_to_end(&mut bytes).unwrap_or(0),
                )?;
            }
            patches.push(value::escape_nul(&String::from_utf8_lossy(&bytes)).as_str().into());
        }
        if arguments.has("--check --stat --numstat --summary --dry-run")
            && !arguments.has("--apply")
        {
            return Ok(());
        }
        self.commit_in(launch.folder)?;
        targets.iter().try_for_each(|target| self.edit(launch.folder, target))?;
        let stripped =
            arguments.values("-p").last().and_then(|count| count.lossy().parse().ok()).unwrap_or(1);
        for line in patches.iter().flat_map(|patch| patch.lossy().lines()) {
            if let Some(path) = changed_path(line, stripped) {
                self.touch(Access::Replace, launch.folder, &path.into())?;
            }
        }
        Ok(())
    }
}
