//! Splits bytes into lines, however they are chunked.

/// A longer line is skipped, and its bytes are not kept meanwhile.
pub const MAX_LINE_BYTES: usize = 64 << 20;

#[derive(Debug, PartialEq)]
pub enum Line<'a> {
    /// A line without its newline.
    Whole(&'a [u8]),
    TooLong,
}

#[derive(Default)]
pub struct Splitter {
    /// A half-written line, waiting for its end.
    partial: Vec<u8>,
    /// Whether everything up to the next newline is discarded.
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

    /// Calls `emit` for each line that `bytes` completes, and once for each that grows too long.
    pub fn push(&mut self, mut bytes: &[u8], mut emit: impl FnMut(Line)) {
        while !bytes.is_empty() {
            let Some(newline) = memchr::memchr(b'\n', bytes) else {
                self.continue_line(bytes, &mut emit);
                return;
            };
            self.end_line(&bytes[..newline], &mut emit);
            bytes = &bytes[newline + 1..];
        }
    }

    /// The last line so far, which has no newline yet.
    pub fn partial(&self) -> &[u8] {
        &self.partial
    }

    fn continue_line(&mut self, piece: &[u8], emit: &mut impl FnMut(Line)) {
        self.skip_if_too_long(piece, emit);
        if !self.is_skipping {
            self.append(piece);
        }
    }

    fn end_line(&mut self, piece: &[u8], emit: &mut impl FnMut(Line)) {
        self.skip_if_too_long(piece, emit);
        if self.is_skipping {
            self.is_skipping = false;
        } else if self.partial.is_empty() {
            emit(Line::Whole(piece));
        } else {
            self.append(piece);
            // The buffer is taken and not cleared, so that a huge line gives its memory back.
            let line = std::mem::take(&mut self.partial);
            emit(Line::Whole(&line));
        }
    }

    fn skip_if_too_long(&mut self, piece: &[u8], emit: &mut impl FnMut(Line)) {
        if !self.is_skipping && self.partial.len() + piece.len() > MAX_LINE_BYTES {
            *self = Self::mid_line();
            emit(Line::TooLong);
        }
    }

    fn append(&mut self, piece: &[u8]) {
        // The capacity is chosen here because `Vec`'s own doubling could take twice the limit.
        let needed = self.partial.len() + piece.len();
        let capacity = needed.next_power_of_two().min(MAX_LINE_BYTES);
        self.partial.reserve_exact(capacity - self.partial.len());
        self.partial.extend_from_slice(piece);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_limit_is_read_and_one_byte_more_is_skipped_in_bounded_memory() {
        let mut splitter = Splitter::default();
        let mut seen = Vec::new();
        let mut push = |splitter: &mut Splitter, bytes: &[u8]| {
            splitter.push(bytes, |line| match line {
                Line::Whole(bytes) => seen.push(Some(bytes.len())),
                Line::TooLong => seen.push(None),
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
