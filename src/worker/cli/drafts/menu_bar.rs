//! `status --swiftbar`, in the part of the format that SwiftBar, xbar and Argos all read.
//!
//! xbar refuses a line with a parameter that it does not know, and on macOS a row with a submenu
//! takes no click. So the menu is flat, and text is made harmless without any parameter's help.

use std::io::Write;
use std::path::Path;

use anyhow::Result;

use crate::common::{error, text};
use crate::worker::app::App;
use crate::worker::queue::Status;

const PLAIN: &str = "emojize=false ansi=false";
const GREY: &str = "color=#808080";

/// A menu shows nothing of a plugin that fails, so an error is a menu too.
pub fn print() -> Result<()> {
    let load = || {
        let app = App::load()?;
        anyhow::Ok(menu(&Status::load(&app.queue())?, &launcher(&app)?))
    };
    let menu = load().unwrap_or_else(|cause| {
        let lines = error::describe(&cause);
        let lines = lines.lines().map(|line| format!("{} | {PLAIN}\n", label(line, 200)));
        format!("agw !\n---\n{}", lines.collect::<String>())
    });
    Ok(std::io::stdout().write_all(menu.as_bytes())?)
}

/// The hosts hand `bash=` to a shell, each with its own quoting, so a path that would need any is
/// reached through a link that does not.
fn launcher(app: &App) -> Result<String> {
    let is_plain = |path: &Path| {
        path.to_str()
            .is_some_and(|it| it.chars().all(|c| c.is_alphanumeric() || "/._-+@".contains(c)))
    };
    let (program, link) = (std::env::current_exe()?, app.dirs.state.join("agw-run"));
    if is_plain(&program) {
        return Ok(program.display().to_string());
    } else if !is_plain(&link) {
        return Ok("agw-run".into());
    }
    if link.read_link().ok().as_ref() != Some(&program) {
        crate::common::store::make_parent(&link)?;
        crate::common::store::remove(&link)?;
        std::os::unix::fs::symlink(&program, &link)?;
    }
    Ok(link.display().to_string())
}

fn menu(status: &Status, program: &str) -> String {
    let click = |words: &[&str], terminal: bool| {
        let words = words.iter().zip(1..).map(|(word, n)| format!(" param{n}={word}"));
        format!("bash={program}{} terminal={terminal}", words.collect::<String>())
    };
    let drafts: usize =
        status.rows.iter().filter(|row| !row.is_put_off()).map(|row| row.drafts).sum();
    let mut title = String::from("agw");
    title.extend((drafts > 0).then(|| format!(" {drafts}")));
    title.extend(status.problems.iter().any(|it| it.needs_owner).then_some(" !"));
    title.extend(status.is_paused.then_some(" (paused)"));

    let inbox = click(&["inbox"], true);
    let mut lines = vec![title, "---".into(), format!("Open the inbox | {inbox}"), "---".into()];
    for problem in &status.problems {
        let remedy = problem.remedy.as_ref().map(|it| format!(": {it}")).unwrap_or_default();
        let said = label(&format!("! {}: {}{remedy}", problem.source, problem.cause), 200);
        lines.push(format!(
            "{said} | {PLAIN} {}",
            if problem.needs_owner { "color=red" } else { GREY }
        ));
    }
    for row in &status.rows {
        let grey = if row.is_quiet() { format!(" {GREY}") } else { String::new() };
        let title = text::one_line(&row.title, 50);
        let parts = [&*row.task, &row.action, &row.findings, &title]
            .into_iter()
            .filter(|part| !part.is_empty());
        let said = label(&parts.collect::<Vec<_>>().join(" · "), 160);
        let inbox = click(&["inbox", &row.task], true);
        lines.push(format!("{said} | {PLAIN}{grey} {inbox}"));
        let notices = row.notices.iter().map(|notice| label(notice, 100));
        lines.extend(notices.map(|notice| format!("↳ Notice: {notice} | {PLAIN} {inbox}")));
        if let Some(next) = &row.next {
            let action = if row.drafts > 0 { &inbox } else { GREY };
            lines.push(format!("↳ Next: {} | {PLAIN} {action}", label(next, 100)));
        }
    }
    let (switch, verb) = if status.is_paused { ("Resume", "resume") } else { ("Pause", "pause") };
    lines.extend([
        "---".into(),
        format!("{switch} background runs | {} refresh=true", click(&[verb], false)),
        format!("{} | refresh=true", status.age()),
    ]);
    lines.join("\n") + "\n"
}

/// `|` starts the parameters, `--` a submenu and `~~~` a new menu. Argos reads `<` and `&` as
/// markup, and both it and xbar read backslash escapes. Each becomes a look-alike.
fn label(text: &str, width: usize) -> String {
    let harmless = |(at, c): (usize, char)| match c {
        '|' => '¦',
        '<' => '‹',
        '>' => '›',
        '&' => '＆',
        '\\' => '∖',
        '~' => '∼',
        '-' if at == 0 => '–',
        c => c,
    };
    text::one_line(text, width).char_indices().map(harmless).collect()
}
