//! Cuts a stream of bytes into lines, in bounded memory however long a line is.

/// The most of one line that [`Lines`] holds at a time.
pub const PIECE: usize = 64 << 10;

/// A line, or a part of one that is longer than [`PIECE`]. It has no line break.
#[derive(Clone, Copy, Debug)]
pub struct Piece<'a> {
    pub bytes: &'a [u8],
    pub starts_line: bool,
    pub ends_line: bool,
}

#[derive(Default)]
pub struct Lines {
    pending: Vec<u8>,
    is_mid_line: bool,
}

impl Lines {
    pub fn push(&mut self, chunk: &[u8], mut on_piece: impl FnMut(Piece)) {
        for part in chunk.split_inclusive(|byte| *byte == b'\n') {
            let before_break = part.strip_suffix(b"\n");
            self.pending.extend_from_slice(before_break.unwrap_or(part));
            if before_break.is_some() || self.pending.len() >= PIECE {
                self.flush(before_break.is_some(), &mut on_piece);
            }
        }
    }

    /// Passes on a last line that has no line break.
    pub fn finish(mut self, on_piece: impl FnMut(Piece)) {
        if self.is_mid_line || !self.pending.is_empty() {
            self.flush(true, on_piece);
        }
    }

    fn flush(&mut self, ends_line: bool, mut on_piece: impl FnMut(Piece)) {
        on_piece(Piece { bytes: &self.pending, starts_line: !self.is_mid_line, ends_line });
        self.pending.clear();
        self.is_mid_line = !ends_line;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_are_bounded_and_add_up_to_the_lines() {
        let text = format!("a\n\n{}\nlast", "x".repeat(5 * PIECE));
        let (mut lines, mut found) = (Lines::default(), Vec::<Vec<u8>>::new());
        let mut take = |piece: Piece| {
            assert!(piece.bytes.len() < PIECE + 1000);
            found.extend(piece.starts_line.then(Vec::new));
            found.last_mut().unwrap().extend(piece.bytes);
        };
        text.as_bytes().chunks(1000).for_each(|chunk| lines.push(chunk, &mut take));
        lines.finish(&mut take);
        assert!(found.join(&b'\n') == text.as_bytes());
    }
}
