//! Finds where the values of a JSON text are, in one pass. It checks the structure and does not look
//! inside strings, which are most of a log: that makes it several times faster than a parser.

/// Members of one object or array past this many are ignored, to bound memory.
const MAX_MEMBERS: usize = 65_536;
/// Values that are deeper, or come after so many, are passed over and outlined only if they are asked for.
const EAGER_DEPTH: usize = 8;
const EAGER_NODES: usize = 4096;

/// A value. Its members follow it, each with their own.
#[derive(Clone, Copy, Default)]
pub struct Node<'a> {
    /// As it was written, without its quotes. Empty outside an object.
    pub key: &'a str,
    pub raw: &'a str,
    /// How many nodes are inside it. Also 0 where it was passed over.
    pub inner: usize,
}

/// The first node is the whole text. An error is the offset at which it goes wrong.
pub fn outline(text: &str) -> Result<Vec<Node<'_>>, usize> {
    let mut scanner = Scanner {
        text,
        at: 0,
        nodes: Vec::with_capacity(96),
    };
    let is_whole = scanner.value("", 0).is_some() && scanner.peek().is_none();
    if is_whole {
        Ok(scanner.nodes)
    } else {
        Err(scanner.at)
    }
}

struct Scanner<'a> {
    text: &'a str,
    at: usize,
    nodes: Vec<Node<'a>>,
}

impl<'a> Scanner<'a> {
    /// The next byte that is not white space.
    #[inline(always)]
    fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.text.as_bytes().get(self.at)? {
                b' ' | b'\t' | b'\r' | b'\n' => self.at += 1,
                byte => return Some(byte),
            }
        }
    }

    #[inline(always)]
    fn take(&mut self, byte: u8) -> bool {
        let is_there = self.peek() == Some(byte);
        self.at += usize::from(is_there);
        is_there
    }

    fn value(&mut self, key: &'a str, depth: usize) -> Option<()> {
        let (first, start, place) = (self.peek()?, self.at, self.nodes.len());
        self.nodes.push(Node::default());
        match first {
            b'"' => drop(self.string()?),
            b'{' | b'[' if depth < EAGER_DEPTH && place < EAGER_NODES => {
                self.members(first == b'{', depth)?
            }
            b'{' | b'[' => self.pass_over()?,
            _ => self.word()?,
        }
        if depth > 0 && self.nodes.len() > EAGER_NODES {
            self.nodes.truncate(place + 1);
        }
        self.nodes[place] = Node {
            key,
            raw: self.text.get(start..self.at)?,
            inner: self.nodes.len() - place - 1,
        };
        Some(())
    }

    fn members(&mut self, is_object: bool, depth: usize) -> Option<()> {
        let close = if is_object { b'}' } else { b']' };
        self.at += 1;
        let mut count = 0;
        while !self.take(close) {
            (count == 0 || self.take(b',')).then_some(())?;
            let key = if is_object {
                self.string().filter(|_| self.take(b':'))?
            } else {
                ""
            };
            self.value(key, depth + 1)?;
            count += 1;
            if count > MAX_MEMBERS {
                self.nodes.pop();
            }
        }
        Some(())
    }

    /// Returns what is between the quotes.
    fn string(&mut self) -> Option<&'a str> {
        let (start, bytes) = (self.take(b'"').then_some(self.at)?, self.text.as_bytes());
        let mut end = start;
        loop {
            end += memchr::memchr(b'"', &bytes[end..])?;
            if bytes[end - 1] != b'\\'
                || bytes[..end]
                    .iter()
                    .rev()
                    .take_while(|&&byte| byte == b'\\')
                    .count()
                    % 2
                    == 0
            {
                self.at = end + 1;
                return self.text.get(start..end);
            }
            end += 1;
        }
    }

    fn word(&mut self) -> Option<()> {
        let rest = &self.text.as_bytes()[self.at..];
        let length = rest
            .iter()
            .take_while(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'-' | b'.'))
            .count();
        self.at += length;
        matches!(
            &rest[..length],
            b"true" | b"false" | b"null" | [b'0'..=b'9' | b'-', ..]
        )
        .then_some(())
    }

    /// Only counts brackets, so that no depth can overflow the stack.
    fn pass_over(&mut self) -> Option<()> {
        let mut depth = 0_usize;
        loop {
            match self.peek()? {
                b'"' => {
                    self.string()?;
                    continue;
                }
                b'{' | b'[' => depth += 1,
                b'}' | b']' => depth -= 1,
                _ => {}
            }
            self.at += 1;
            if depth == 0 {
                return Some(());
            }
        }
    }
}
