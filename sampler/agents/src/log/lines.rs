//! Splits bytes into lines, however they are chunked.

/// A longer line is skipped, and its bytes are not kept meanwhile.
pub const MAX_LINE_BYTES: usize = 64 << 20;

#[derive(Debug, PartialEq)]
pub enum Line<'a> {
    Whole(&'a [u8]),
    TooLong,
}

#[derive(Default)]
pub struct Splitter {
    /// A half-written line, waiting for its end.
    partial: Vec<u8>,
    is_skipping: bool,
}

impl Splitter {
    /// For a start in the middle of a file, where the first line is a fragment.
    pub fn mid_line() -> Self {
        Self {
            partial: Vec::new(),
            is_skipping: true,
        }
    }

    pub fn push(&mut self, mut bytes: &[u8], mut emit: impl FnMut(Line)) {
        while !bytes.is_empty() {
            let end = memchr::memchr(b'\n', bytes);
            let piece = &bytes[..end.unwrap_or(bytes.len())];
            bytes = &bytes[end.map_or(bytes.len(), |end| end + 1)..];
            if !self.is_skipping && self.partial.len() + piece.len() > MAX_LINE_BYTES {
                *self = Self::mid_line();
                emit(Line::TooLong);
            }
            if self.is_skipping {
                self.is_skipping = end.is_none();
            } else if end.is_none() {
                self.keep(piece);
            } else if self.partial.is_empty() {
                emit(Line::Whole(piece));
            } else {
                self.keep(piece);
                // Taken, not cleared, so that a huge line gives its memory back.
                emit(Line::Whole(&std::mem::take(&mut self.partial)));
            }
        }
    }

    /// Plain doubling could take twice the limit.
    fn keep(&mut self, piece: &[u8]) {
        let room = (self.partial.len() + piece.len())
            .next_power_of_two()
            .min(MAX_LINE_BYTES);
        self.partial.reserve_exact(room - self.partial.len());
        self.partial.extend_from_slice(piece);
    }

    pub fn partial(&self) -> &[u8] {
        &self.partial
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_limit_is_read_and_one_byte_more_is_skipped_in_bounded_memory() {
        let (mut splitter, mut seen) = (Splitter::default(), Vec::new());
        let mut push = |splitter: &mut Splitter, bytes: &[u8]| {
            splitter.push(bytes, |line| {
                seen.push(if let Line::Whole(bytes) = line {
                    Some(bytes.len())
                } else {
                    None
                })
            });
        };
        let limit = vec![b'x'; MAX_LINE_BYTES];
        for bytes in [&limit[..], b"\n", &limit, b"x", &limit] {
            push(&mut splitter, bytes);
        }
        assert_eq!(splitter.partial.capacity(), 0);
        push(&mut splitter, b"x\nabc\nhalf");
        assert_eq!(seen, [Some(MAX_LINE_BYTES), None, Some(3)]);
    }
}
