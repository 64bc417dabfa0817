//! The invisible comment by which agw recognises the texts that it has posted.

const MARKER_START: &str = "<!-- agw:";

/// What ends each text that agw posts. Forges keep it and do not show it.
pub fn new(id: &str) -> String {
    format!("{MARKER_START}{id} -->")
}

pub fn is_marked(body: &str) -> bool {
    without_marker(body).len() < body.trim_end().len()
}

fn without_marker(body: &str) -> &str {
    let body = body.trim_end();
    let is_id = |rest: &str| rest.strip_suffix(" -->").is_some_and(|id| !id.contains(' '));
    body.rsplit_once(MARKER_START)
        .filter(|(_, rest)| is_id(rest))
        .map_or(body, |it| it.0.trim_end())
}

pub fn marked(body: &str, marker: &str) -> String {
    format!("{body}\n\n{marker}").trim_start_matches('\n').to_owned()
}

/// For showing. A review's summary has a marker after each of its texts.
pub fn without_markers(body: &str) -> String {
    let is_marker = |line: &&str| is_marked(line) && without_marker(line).is_empty();
    let lines: Vec<&str> = body.lines().filter(|line| !is_marker(line)).collect();
    lines.join("\n").replace("\n\n\n", "\n\n").trim_end().to_owned()
}
