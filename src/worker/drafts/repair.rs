//! Corrects the slips in an agent's draft that have only one reading. Whatever has two is left for
//! [`Content::parse`] to name.

use std::collections::BTreeMap;
use std::path::Path;

use super::format::{self, Kind};
use super::proof::PROOFS;
use crate::common::text;

/// Another name for a key, and the key.
const ALIASES: [(&str, &str); 5] = [
    ("type", "kind"),
    ("file filename file_path filepath", "path"),
    ("lines line_number line_range range", "line"),
    ("line_start", "start_line"),
    ("thread_id discussion discussion_id", "thread"),
];

const SEVERITIES: [(&str, &str); 4] = [
    ("blocker blocking critical p0", "blocker"),
    ("major high p1 severe", "major"),
    ("question", "question"),
    ("minor low nit nitpick p3 trivial", "minor"),
];

/// These would say where a draft goes, or hold a part of its text, so dropping one changes what the
/// agent meant.
const MEANINGFUL: &str = "base body branch comment commit description draft fix force head host \
    in_reply_to issue merge_request message mr new_line number old_line old_path pr project \
    pull_request remote reply_to repo repository request resolve suggestion target target_branch \
    text to url";

/// A value of more words is text for the reader.
const MOST_WORDS_OF_A_LABEL: usize = 3;

/// The files that a `path` may mean.
pub struct Files<'a> {
    /// Where the agent worked.
    pub folder: &'a Path,
    /// Those that the change touches, by their old and new names.
    pub changed: &'a [String],
}

impl Files<'_> {
    fn relative(&self, typed: &str) -> String {
        typed.replace(&format!("{}/", self.folder.display()), "")
    }

    fn find(&self, typed: &str) -> String {
        let path = self.relative(typed.trim_matches('`'));
        let path = path.trim_start_matches("./");
        let is_changed = |path: &&str| self.changed.iter().any(|it| it == path);
        if is_changed(&path) || (!path.starts_with('/') && self.folder.join(path).is_file()) {
            return path.into();
        }
        let bare = ["a/", "b/", "/"]
            .iter()
            .filter_map(|prefix| path.strip_prefix(prefix))
            .find(is_changed);
        let ending = format!("/{path}");
        match (bare, &Vec::from_iter(self.changed.iter().filter(|it| it.ends_with(&ending)))[..]) {
            (Some(bare), _) => bare.into(),
            (None, [only]) => only.to_string(),
            _ => path.into(),
        }
    }
}

/// The text itself if there is nothing to correct.
pub fn repair(draft: &str, files: &Files) -> String {
    let plain = format::with_unix_lines(draft);
    let framed = framed(&plain);
    let Some((mut fields, body)) = Fields::read(&framed) else { return draft.into() };
    let as_typed = fields.clone();
    fields.rename();
    fields.place(files);
    fields.kind();
    fields.drop_remarks();
    fields.severity();
    if let Some(proof) = fields.get("proof").map(|it| files.relative(it)) {
        let name = proof.trim_start_matches("proofs/");
        fields.set(
            "proof",
            &if name.contains('/') { proof.clone() } else { format!("{PROOFS}/{name}") },
        );
    }
    let text = files.relative(body);
    match fields == as_typed && !fields.needs_quotes && framed == plain && text == body {
        true => draft.into(),
        false => fields.write(&text),
    }
}

/// The draft with this `proof`.
pub fn with_proof(draft: &str, path: &str) -> String {
    let plain = format::with_unix_lines(draft);
    let Some((mut fields, body)) = Fields::read(&plain) else { return draft.into() };
    if fields.get("proof") == Some(path) {
        return draft.into();
    }
    fields.set("proof", path);
    fields.write(body)
}

/// Without a code fence around it all, and with the first `---`.
fn framed(draft: &str) -> String {
    let fenced = draft.trim().strip_prefix("```").and_then(|it| it.strip_suffix("\n```"));
    let draft = fenced.and_then(|it| it.split_once('\n')).map_or(draft, |(_, inside)| inside);
    match draft.trim_start().starts_with("kind:") {
        true => format!("---\n{}", draft.trim_start()),
        false => draft.into(),
    }
}

fn meant(table: &[(&str, &'static str)], typed: &str) -> Option<&'static str> {
    table.iter().find(|(others, _)| text::is_in(others, typed)).map(|(_, meant)| *meant)
}

/// `90`, `L90`, `90-95` or `L90..L95`, as its first and its last line.
fn lines(typed: &str) -> Option<(u32, u32)> {
    let number = |part: &str| part.trim().trim_start_matches(['#', 'L', 'l']).parse().ok();
    let ends = ["-", "–", "..=", "..", " to "].iter().find_map(|sign| typed.split_once(sign));
    let (first, last) = ends.unwrap_or((typed, typed));
    Some((number(first)?, number(last)?))
}

#[derive(Clone, PartialEq)]
struct Fields {
    entries: Vec<(String, String)>,
    /// YAML would refuse a value, or take a part of it for a comment.
    needs_quotes: bool,
}

impl Fields {
    /// Key by key, so that one value which is no YAML does not hide the others.
    fn read(draft: &str) -> Option<(Self, &str)> {
        let (front, body) = format::split(draft).ok()?;
        let mut typed: Vec<String> = Vec::new();
        let is_entry =
            |line: &&str| !matches!(line.trim(), "" | "---") && !line.trim().starts_with('#');
        for line in front.lines().filter(is_entry) {
            match typed.last_mut().filter(|_| line.starts_with([' ', '\t', '-'])) {
                Some(entry) => entry.extend(["\n", line]),
                None => typed.push(line.into()),
            }
        }
        let mut fields = Self { entries: Vec::new(), needs_quotes: false };
        for entry in &typed {
            let (key, raw) = entry.split_once(':').filter(|_| !entry.starts_with([' ', '{']))?;
            let (key, raw) = (format::key(key), raw.trim());
            let yaml = serde_saphyr::from_str::<BTreeMap<String, Option<String>>>(entry);
            let value = yaml.ok().map(|it| it.into_values().flatten().next().unwrap_or_default());
            let is_cut = key == "title" && raw.contains(" #") && !raw.starts_with(['"', '\'']);
            fields.needs_quotes |= value.is_none() || is_cut;
            let value = value.filter(|_| !is_cut).unwrap_or(raw.into());
            fields.entries.extend(Some((key, value)).filter(|(_, value)| !value.trim().is_empty()));
        }
        Some((fields, body))
    }

    fn write(&self, body: &str) -> String {
        let line = |(key, value): &(String, String)| {
            let is_plain = value.starts_with(|c: char| c.is_alphanumeric() || c == '_')
                && value.chars().all(|c| c.is_alphanumeric() || "_-./".contains(c));
            format!(
                "{key}: {}\n",
                if is_plain { value.clone() } else { serde_json::json!(value).to_string() }
            )
        };
        format!(
            "---\n{}---\n{}\n",
            String::from_iter(self.entries.iter().map(line)),
            body.trim_end()
        )
    }

    fn get(&self, key: &str) -> Option<&str> {
        self.entries.iter().find(|(known, _)| known == key).map(|(_, value)| value.trim())
    }

    fn set(&mut self, key: &str, value: &str) {
        match self.entries.iter_mut().find(|(known, _)| known == key) {
            Some((_, old)) => *old = value.into(),
            None => self.entries.push((key.into(), value.into())),
        }
    }

    fn rename(&mut self) {
        for at in 0..self.entries.len() {
            let key = meant(&ALIASES, &self.entries[at].0).filter(|key| self.get(key).is_none());
            key.into_iter().for_each(|key| self.entries[at].0 = key.into());
        }
    }

    fn place(&mut self, files: &Files) {
        if let Some(typed) = self.get("path").map(str::to_owned) {
            let with_line = typed.trim_matches('`').rsplit_once([':', '#']).filter(|(_, line)| {
                lines(line).is_some()
                    && self.get("line").is_none_or(|other| lines(other) == lines(line))
            });
            with_line.iter().for_each(|(_, line)| self.set("line", line));
            self.set("path", &files.find(with_line.map_or(&*typed, |(path, _)| path)));
        }
        let keys = ["start_line", "line", "end_line", "line_end"];
        let given = keys.iter().filter_map(|key| self.get(key)).map(lines);
        let Some(given) = given.collect::<Option<Vec<_>>>() else { return };
        let mut ends = Vec::from_iter(given.into_iter().flat_map(|(first, last)| [first, last]));
        ends.sort_unstable();
        ends.dedup();
        let ([first @ last] | [first, last]) = ends[..] else { return };
        self.entries.retain(|(key, _)| !keys[2..].contains(&key.as_str()));
        if first < last {
            self.set("start_line", &first.to_string());
        }
        self.set("line", &last.to_string());
    }

    fn kind(&mut self) {
        let typed = format::name(self.get("kind").unwrap_or_default());
        let has = |key| self.get(key).is_some();
        let is_vague = typed.is_empty()
            || text::is_in(
                "comment finding general inline-comment inline-note note question review suggestion",
                &typed,
            );
        let kind = match (has("path") && has("line"), has("thread"), has("verdict")) {
            (false, false, false) if text::is_in("approve request-changes", &typed) => {
                self.set("verdict", &typed);
                Kind::Verdict
            }
            _ if !is_vague => return,
            (true, false, false) => Kind::Inline,
            (false, true, false) if !typed.is_empty() => Kind::Reply,
            (false, false, true) => Kind::Verdict,
            (false, false, false) if text::is_in("comment general", &typed) => Kind::Note,
            _ => return,
        };
        self.set("kind", &kind.to_string());
    }

    /// As in `**High**` or `major (security)`.
    fn severity(&mut self) {
        let typed = self.get("severity").unwrap_or_default().to_lowercase();
        let named = Vec::from_iter(
            typed.split(|c: char| !c.is_alphanumeric()).filter_map(|word| meant(&SEVERITIES, word)),
        );
        // `non-blocking` is no blocker.
        let is_denied = typed.starts_with("no");
        if let [severity] = named[..]
            && severity != typed
            && !is_denied
        {
            self.set("severity", severity);
        }
    }

    /// Drops keys such as `confidence`, which nothing reads and no reader would miss.
    fn drop_remarks(&mut self) {
        self.entries.retain(|(key, value)| {
            text::nearest(key, format::all_keys()).is_some()
                || format::all_keys().any(|known| known == key)
                || ALIASES[1..].iter().any(|(others, _)| text::is_in(others, key))
                || text::is_in(MEANINGFUL, key)
                || ["line", "fix", "suggest", "summary"].iter().any(|part| key.contains(part))
                || (value.split_whitespace().count() > MOST_WORDS_OF_A_LABEL
                    && !value.starts_with(['[', '-']))
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::worker::drafts::Content;

    const CLEAN: &str = "---\nkind: inline\npath: src/lib.rs\nstart_line: 90\nline: 95\nseverity: major\n---\nSee src/a.rs.\n";
    const LINES: &str = "start_line: 90\nline: 95";

    fn repaired(draft: &str) -> String {
        let changed = ["src/lib.rs", "b/src/main.rs", "src/main.rs", "x/mod.rs", "y/mod.rs"]
            .map(String::from);
        repair(draft, &Files { folder: Path::new("/no such/task"), changed: &changed })
    }

    #[test]
    fn a_mistake_with_one_reading_is_corrected() {
        for (from, to) in [
            (LINES, "line: 90-95"),
            (LINES, "lines: L90–L95"),
            (LINES, "line: \"90..95\""),
            (LINES, "line: 90\nend_line: 95"),
            (LINES, "start_line: 95\nline: 90"),
            (LINES, "line_start: 90\nline_end: 95"),
            ("lib.rs\nstart_line: 90\nline: 95", "lib.rs:90-95"),
            ("path: src", "path: b/src"),
            ("path: src", "path: /no such/task/src"),
            ("path: src", "file: /src"),
            ("path: src/", "path: "),
            ("src/lib.rs", "`src/lib.rs`"),
            ("major", "High\nconfidence: 0.9\ntags:\n  - a\n  - b\ncategory: [bug, io]"),
            ("major", "**Major** (security)"),
            ("kind: inline\n", ""),
            ("kind: inline", "type: comment"),
            ("kind: inline", "kind: inline\ntype: bug"),
            ("kind: inline", "kind: note"),
            ("---\nkind", "kind"),
            ("See ", "See /no such/task/"),
            (CLEAN, &format!("```markdown\n{CLEAN}```\n")),
            (
                CLEAN,
                &format!("\u{feff}{}", CLEAN.replace(LINES, "line: 90-95").replace('\n', "\r\n")),
            ),
        ] {
            assert_eq!(
                Content::parse(&repaired(&CLEAN.replace(from, to))),
                Content::parse(CLEAN),
                "{to}"
            );
        }
        for title in ["fix: the parser", "Fix #12", "[api] Retry"] {
            let draft =
                Content::parse(&repaired(&format!("---\nkind: open-mr\ntitle: {title}\n---\n")));
            assert_eq!(draft.unwrap().title.unwrap(), title);
        }
        let verdict = Content::parse(&repaired("---\nkind: approve\n---\n")).unwrap();
        assert_eq!(verdict.summary(), "approve");
    }

    #[test]
    fn a_mistake_with_two_readings_stays_malformed() {
        for (from, to) in [
            (LINES, "line: 90, 95"),
            (LINES, "start_line: 80\nline: 90-95"),
            ("major", "major\nproject: other/repo"),
            ("major", "major\nsuggestion: let x = 1;"),
            ("major", "major\nthread: 7"),
            ("severity", "severtiy"),
            ("major", "major\nimpact: Every new user loses their cart."),
            ("path: src", "path: /elsewhere/src"),
        ] {
            assert!(Content::parse(&repaired(&CLEAN.replace(from, to))).is_err(), "{to}");
        }
    }

    #[test]
    fn a_valid_draft_keeps_its_bytes_and_an_ambiguous_path_its_spelling() {
        for draft in [
            CLEAN.replace('\n', "\r\n"),
            CLEAN.replace("src/lib.rs", "b/src/main.rs  # a real folder"),
            CLEAN.replace("src/lib.rs", "mod.rs"),
            "---\nkind: reply\nthread: \"007\"\n---\n```\na\n```".into(),
        ] {
            assert_eq!(repaired(&draft), draft);
        }
    }
}
