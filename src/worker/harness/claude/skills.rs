//! The default branch's skills and instructions. The checked-out ones are the request's own.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::common::confined::Confined;
use crate::common::{store, text};
use crate::worker::task::Task;

const PLUGIN: &str = "repo";
const IN_REPO: &str = ".claude/skills/";

/// All that is kept of a skill's front matter. Its `hooks` would run outside the sandbox.
#[derive(Default, serde::Serialize, serde::Deserialize)]
#[serde(default)]
struct FrontMatter {
    description: String,
    #[serde(rename = "disable-model-invocation")]
    is_manual: bool,
}

pub struct Skills {
    pub plugin: PathBuf,
    /// As the Skill tool names them.
    pub names: Vec<String>,
}

pub fn export(task: &Task, settings_dir: &Path) -> Result<Skills> {
    let (repo, plugin) = (task.repo()?, settings_dir.join(PLUGIN));
    store::make_folder(&plugin)?;
    let list = ["ls-tree", "--full-tree", "-r", "-z", &task.own_ref("default"), IN_REPO];
    let (listed, mut names) = (repo.git().args(list).text()?, Vec::new());
    for (about, path) in listed.split('\0').filter_map(|entry| entry.split_once('\t')) {
        // Links and submodules are left out.
        let [mode @ ("100644" | "100755"), _, blob] = about.split(' ').collect::<Vec<_>>()[..]
        else {
            continue;
        };
        let Some((skill, file)) = path.strip_prefix(IN_REPO).and_then(|p| p.split_once('/')) else {
            continue;
        };
        let mut bytes = repo.git().args(["cat-file", "blob", blob]).bytes()?;
        if file.rsplit('/').next().is_some_and(|name| name.eq_ignore_ascii_case("SKILL.md")) {
            bytes = sanitized(&String::from_utf8_lossy(&bytes))?.into_bytes();
        }
        if file == "SKILL.md" {
            names.push(format!("{PLUGIN}:{skill}"));
        }
        let copy = Path::new("skills").join(skill).join(file);
        Confined::new(&plugin).write(&copy, &bytes)?;
        if mode == "100755" {
            let executable = std::os::unix::fs::PermissionsExt::from_mode(0o755);
            std::fs::set_permissions(plugin.join(copy), executable)?;
        }
    }
    Ok(Skills { plugin, names })
}

/// A file that holds the default branch's CLAUDE.md, and the AGENTS.md that it often imports.
pub fn export_instructions(task: &Task) -> Result<PathBuf> {
    let mut texts = Vec::new();
    for name in ["CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.md"] {
        let read =
            task.repo()?.git().args(["cat-file", "--batch=%(objecttype)", "--follow-symlinks"]);
        let found = read.input(format!("{}:{name}\n", task.own_ref("default"))).text()?;
        let text = found.strip_prefix("blob\n").map(str::to_owned);
        texts.extend(text.filter(|text| !texts.contains(text)));
    }
    if !texts.is_empty() {
        texts.insert(0, "The repository's instructions, from its default branch:".into());
    }
    let file = task.state.join("instructions.md");
    store::write_atomic(&file, texts.join("\n\n").as_bytes()).map(|()| file)
}

fn sanitized(skill: &str) -> Result<String> {
    let skill = text::without_bom(skill).replace("\r\n", "\n");
    let parts = skill.strip_prefix("---\n").and_then(|rest| rest.split_once("\n---"));
    let (yaml, body) = parts.unwrap_or(("", &skill));
    let front: FrontMatter = serde_saphyr::from_str(yaml).unwrap_or_else(|_| {
        // Claude Code accepts a description that is not valid YAML, such as one with a colon.
        let line = yaml.lines().find_map(|line| line.strip_prefix("description:"));
        FrontMatter { description: line.unwrap_or_default().trim().into(), is_manual: false }
    });
    let description = serde_json::to_string(&front.description.replace("---", "-"))?;
    let manual = front.is_manual;
    Ok(format!("---\ndescription: {description}\ndisable-model-invocation: {manual}\n---\n{body}"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_skill_keeps_its_text_and_loses_its_hooks() {
        for description in ["Lints", "Use when: linting"] {
            let skill = format!(
                "\u{feff}---\r\ndescription: {description}\r\nhooks:\r\n  Stop: []\r\n---\r\nBody"
            );
            let kept = super::sanitized(&skill).unwrap();
            assert!(
                kept.contains(description) && kept.ends_with("Body") && !kept.contains("hooks")
            );
        }
    }
}
