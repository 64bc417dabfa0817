//! Breaks lines to fit. No text that a confirmation is for is cut off.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::worker::publish::view::Line;

pub fn wrap(lines: &[Line], width: usize) -> Vec<Line> {
    let mut rows = Vec::new();
    for line in lines {
        let room = width.saturating_sub(line.margin.width()).max(2);
        let (mut rest, mut margin) = (&*line.text, line.margin.clone());
        loop {
            let (row, after) = rest.split_at(fitting(rest, room));
            let text = if line.may_be_cut { cut(rest, room) } else { row.to_owned() };
            rows.push(Line { margin: margin.clone(), text, ..*line });
            rest = after;
            if rest.is_empty() || line.may_be_cut {
                break;
            }
            // A bar is repeated on each row, but a line number or a field's name is not.
            margin = margin.chars().map(|c| if c.is_ascii() { ' ' } else { c }).collect();
        }
    }
    rows
}

/// As much as fits in `room` columns, with `…` if that is not all.
pub fn cut(text: &str, room: usize) -> String {
    if text.width() <= room {
        return text.to_owned();
    }
    let mut used = 0;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used < room
    };
    text.chars().take_while(fits).chain((room > 0).then_some('…')).collect()
}

/// How many bytes go on one row: up to a space, if there is one in its latter half.
fn fitting(text: &str, room: usize) -> usize {
    let (mut used, mut after_space) = (0, None);
    for (at, c) in text.char_indices() {
        // This selector turns the character before it into a wide emoji.
        used += if c == '\u{fe0f}' { 1 } else { c.width().unwrap_or(0) };
        if used > room {
            return if c == ' ' { at + 1 } else { after_space.unwrap_or(at) };
        }
        if c == ' ' && used > room / 2 {
            after_space = Some(at + 1);
        }
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::worker::publish::view::{Page, Tone};

    proptest::proptest! {
        #![proptest_config(proptest::test_runner::Config {
            rng_seed: proptest::test_runner::RngSeed::Fixed(5),
            ..Default::default()
        })]

        #[test]
        fn every_character_is_kept_and_fits(text in "[a 日é]{0,80}", width in 4_usize..30) {
            let mut page = Page::default();
            page.add(Tone::Plain, "┃ ", &text);
            let rows = wrap(&page.0, width);
            assert_eq!(rows.iter().map(|row| &*row.text).collect::<String>(), text);
            assert!(rows.iter().all(|row| row.margin == "┃ " && row.text.trim_end().width() <= width - 2));
        }
    }
}
