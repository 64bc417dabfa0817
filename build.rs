//! Builds `policies/` into the guard. Each rule becomes its own piece of JSON behind a sorted
//! index, so that a verdict parses only the rules that it needs.

#[path = "src/guard/policy/names.rs"]
mod names;

use std::collections::BTreeMap;
use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use serde_json::{Value, json};

type Built<T> = Result<T, Box<dyn Error>>;

fn main() -> Built<()> {
    println!("cargo::rerun-if-changed=policies");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("prompts.rs"), prompts()?)?;
    let words = texts(&read(Path::new("policies/words.toml"))?);
    let mut code = commands(&words)?;
    for role in ["review", "fix", "interactive"] {
        let mut file = read(&Path::new("policies/roles").join(role).with_extension("toml"))?;
        let examples = file["examples"].take();
        file["examples"] = json!({});
        let name = role.to_uppercase();
        writeln!(code, "pub const {name}: &str = {:?};", file.to_string())?;
        writeln!(code, "pub const {name}_EXAMPLES: &str = {:?};", examples.to_string())?;
    }
    for (name, list) in words {
        writeln!(code, "pub const {}: &str = {list:?};", name.to_uppercase())?;
    }
    let tools = read(Path::new("policies/tools.toml"))?;
    writeln!(code, "pub const TOOLS: &[(&str, &str)] = &{:?};", Vec::from_iter(texts(&tools)))?;
    Ok(fs::write(out.join("policies.rs"), code)?)
}

/// The worker's built-in templates, as an array of `(name, text)`.
fn prompts() -> Built<String> {
    println!("cargo::rerun-if-changed=prompts");
    let mut prompts = BTreeMap::new();
    for file in fs::read_dir("prompts")? {
        let file = file?;
        if file.path().extension().is_some_and(|extension| extension == "md") {
            prompts.insert(file.file_name(), fs::read_to_string(file.path())?);
        }
    }
    Ok(format!("{:?}", Vec::from_iter(prompts)))
}

fn read(file: &Path) -> Built<Value> {
    let parsed = toml::from_str(&fs::read_to_string(file)?);
    parsed.map_err(|error| {
        eprintln!("{error}");
        format!("{} is not valid TOML", file.display()).into()
    })
}

fn texts(table: &Value) -> BTreeMap<String, String> {
    let entries = table.as_object().into_iter().flatten();
    entries.filter_map(|(name, text)| Some((name.clone(), one_line(text.as_str()?)))).collect()
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn with_sets(flags: &str, sets: &BTreeMap<String, String>) -> Built<String> {
    let words = flags.split_whitespace().map(|word| match word.strip_prefix('@') {
        Some(set) => with_sets(sets.get(set).ok_or(format!("no set {word}"))?, sets),
        None => Ok(word.to_owned()),
    });
    Ok(words.collect::<Built<Vec<_>>>()?.join(" "))
}

/// A rule may name a set of its own file, or one of `words`.
fn commands(words: &BTreeMap<String, String>) -> Built<String> {
    let (mut text, mut spans, mut examples) = (String::new(), BTreeMap::new(), Vec::new());
    let mut files = fs::read_dir("policies/commands")?.collect::<Result<Vec<_>, _>>()?;
    files.sort_by_key(fs::DirEntry::path);
    for path in files.iter().map(fs::DirEntry::path) {
        if path.extension().is_none_or(|extension| extension != "toml") {
            continue;
        }
        let mut file = read(&path)?;
        let mut sets = words.clone();
        sets.extend(texts(&file["sets"]));
        for rule in file["command"].as_array_mut().into_iter().flatten() {
            let rule = rule.as_object_mut().ok_or("a command must be a table")?;
            let name = rule.remove("name").unwrap_or_default();
            let name = name.as_str().ok_or("a command needs a name")?;
            examples.push(json!([name, rule.remove("examples").unwrap_or(json!({}))]));
            for key in ["flags", "shared_flags", "subcommands"] {
                if let Some(Value::String(flags)) = rule.get_mut(key) {
                    *flags = with_sets(flags, &sets)?;
                }
            }
            rule.insert("source".into(), json!(path));
            let start = text.len();
            text += &serde_json::to_string(rule)?;
            for name in names::expand(name) {
                if spans.insert(name.clone(), (start, text.len())).is_some() {
                    return Err(format!("{}: `{name}` has two rules", path.display()).into());
                }
            }
        }
    }
    // Offsets instead of references, which the loader would have to relocate at every start.
    let mut index = Vec::new();
    for (name, (start, end)) in spans {
        index.push([text.len(), text.len() + name.len(), start, end]);
        text += &name;
    }
    Ok(format!(
        "static TEXT: &str = {text:?};\nstatic INDEX: &[[u32; 4]] = &{index:?};\n\
         pub const RULE_EXAMPLES: &str = {:?};\n",
        json!(examples).to_string()
    ))
}
