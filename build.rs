//! Builds `policies/` into the guard. Each rule becomes its own piece of JSON behind a sorted
//! index, so that a verdict parses only the rules that it needs.

#[path = "src/guard/policy/names.rs"]
mod names;

use std::collections::BTreeMap;
use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use serde_json::{Value, json};

type Built<T> = Result<T, Box<dyn Error>>;

fn main() -> Built<()> {
    println!("cargo::rerun-if-changed=policies");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    link_for_a_quick_start(&out)?;
    fs::write(out.join("prompts.rs"), prompts()?)?;
    let mut code = commands()?;
    for role in ["review", "fix", "interactive"] {
        let mut file = read(&Path::new("policies/roles").join(role).with_extension("toml"))?;
        let examples = file["examples"].take();
        file["examples"] = json!({});
        let name = role.to_uppercase();
        writeln!(code, "pub const {name}: &str = {:?};", file.to_string())?;
        writeln!(code, "pub const {name}_EXAMPLES: &str = {:?};", examples.to_string())?;
    }
    for (name, list) in texts(&read(Path::new("policies/words.toml"))?) {
        writeln!(code, "pub const {}: &str = {list:?};", name.to_uppercase())?;
    }
    let tools = read(Path::new("policies/tools.toml"))?;
    writeln!(code, "pub const TOOLS: &[(&str, &str)] = &{:?};", Vec::from_iter(texts(&tools)))?;
    Ok(fs::write(out.join("policies.rs"), code)?)
}

/// Loading shared libraries takes longer than a verdict, so with glibc the guard is linked
/// statically. `crt-static` would do the same to agw-run, which needs the system's resolver.
fn link_for_a_quick_start(out: &Path) -> Built<()> {
    let target = env::var("TARGET")?;
    let has_archive = || {
        let found = Command::new("cc").arg("-print-file-name=libc.a").output();
        found.is_ok_and(|found| found.stdout.starts_with(b"/"))
    };
    if !target.ends_with("-linux-gnu") || target != env::var("HOST")? || !has_archive() {
        return Ok(());
    }
    // rustc asks for the shared libraries by name, and finds these linker scripts first.
    for name in ["c", "m", "gcc_s", "dl", "pthread", "rt", "util"] {
        let archive = if name == "gcc_s" { "gcc" } else { name };
        fs::write(
            out.join(format!("lib{name}.so")),
            format!("GROUP(-l:lib{archive}.a -l:libgcc.a -l:libgcc_eh.a)"),
        )?;
    }
    for argument in ["-static", "-no-pie", &format!("-L{}", out.display())] {
        println!("cargo::rustc-link-arg-bin=agw-guard={argument}");
    }
    Ok(())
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
        Some(set) => with_sets(sets.get(set).ok_or(format!("no flag set {word}"))?, sets),
        None => Ok(word.to_owned()),
    });
    Ok(words.collect::<Built<Vec<_>>>()?.join(" "))
}

fn commands() -> Built<String> {
    let (mut text, mut spans, mut examples) = (String::new(), BTreeMap::new(), Vec::new());
    let mut files = fs::read_dir("policies/commands")?.collect::<Result<Vec<_>, _>>()?;
    files.sort_by_key(fs::DirEntry::path);
    for path in files.iter().map(fs::DirEntry::path) {
        if path.extension().is_none_or(|extension| extension != "toml") {
            continue;
        }
        let mut file = read(&path)?;
        let sets = texts(&file["sets"]);
        for rule in file["command"].as_array_mut().into_iter().flatten() {
            let rule = rule.as_object_mut().ok_or("a command must be a table")?;
            let name = rule.remove("name").unwrap_or_default();
            let name = name.as_str().ok_or("a command needs a name")?;
            examples.push(json!([name, rule.remove("examples").unwrap_or(json!({}))]));
            for key in ["flags", "shared_flags"] {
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
