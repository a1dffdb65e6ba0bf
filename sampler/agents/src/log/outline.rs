//! Finds where the values of a JSON text are, in one pass.
//!
//! It checks the structure but does not look inside strings. Strings are most of a log, so that
//! makes it several times faster than a parser.

/// Members of one object or array past this many are ignored, to bound memory.
const MAX_MEMBERS: usize = 65_536;
/// The contents of a value this deep are skipped, and outlined only if they are asked for.
const EAGER_DEPTH: usize = 8;
/// So are the contents of a value that comes after this many nodes.
const EAGER_NODES: usize = 4096;
/// An outline starts with room for this many.
const USUAL_NODES: usize = 96;

/// One value. In an outline its members follow it, each followed by its own.
#[derive(Clone, Copy, Default)]
pub struct Node<'a> {
    /// The key as it was written, without its quotes. It is empty outside an object.
    pub key: &'a str,
    /// The value as it was written.
    pub raw: &'a str,
    /// How many nodes are inside it. This is also 0 if its contents were skipped.
    pub descendants: usize,
}

pub struct Outline<'a> {
    /// The first is the whole text.
    pub nodes: Vec<Node<'a>>,
    /// The most brackets that were open at once, counted only where contents were skipped.
    pub depth: usize,
}

/// An error is the offset at which the text goes wrong.
pub fn outline(text: &str) -> Result<Outline<'_>, usize> {
    let mut scanner = Scanner {
        text,
        offset: 0,
        nodes: Vec::with_capacity(USUAL_NODES),
        deepest: 0,
    };
    let has_value = scanner.value("", 0).is_some();
    if has_value && scanner.peek().is_none() {
        Ok(Outline {
            nodes: scanner.nodes,
            depth: scanner.deepest,
        })
    } else {
        Err(scanner.offset)
    }
}

/// Its methods return `None` where the text is malformed, and leave `offset` there.
struct Scanner<'a> {
    text: &'a str,
    offset: usize,
    nodes: Vec<Node<'a>>,
    deepest: usize,
}

impl<'a> Scanner<'a> {
    /// Moves past white space, and returns the byte after it.
    #[inline(always)]
    fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.text.as_bytes().get(self.offset)? {
                b' ' | b'\t' | b'\r' | b'\n' => self.offset += 1,
                byte => return Some(byte),
            }
        }
    }

    /// Moves past `byte` if it comes next, and returns whether it did.
    #[inline(always)]
    fn take(&mut self, byte: u8) -> bool {
        let is_next = self.peek() == Some(byte);
        if is_next {
            self.offset += 1;
        }
        is_next
    }

    /// Moves past `byte`, which must come next.
    #[inline(always)]
    fn require(&mut self, byte: u8) -> Option<()> {
        if self.take(byte) { Some(()) } else { None }
    }

    /// Adds a node for the next value, and nodes for what is inside it.
    fn value(&mut self, key: &'a str, depth: usize) -> Option<()> {
        let first_byte = self.peek()?;
        let start = self.offset;
        let index = self.nodes.len();
        // The node comes before its members, but can be filled in only after them.
        self.nodes.push(Node::default());
        match first_byte {
            b'"' => {
                self.string()?;
            }
            b'{' | b'[' if depth < EAGER_DEPTH && index < EAGER_NODES => {
                let is_object = first_byte == b'{';
                self.members(is_object, depth)?;
            }
            b'{' | b'[' => self.skip_container(depth)?,
            _ => self.literal()?,
        }
        if depth > 0 && self.nodes.len() > EAGER_NODES {
            self.nodes.truncate(index + 1);
        }
        self.nodes[index] = Node {
            key,
            raw: self.text.get(start..self.offset)?,
            descendants: self.nodes.len() - index - 1,
        };
        Some(())
    }

    /// Outlines the contents of the object or array whose opening bracket comes next.
    fn members(&mut self, is_object: bool, depth: usize) -> Option<()> {
        let closing_bracket = if is_object { b'}' } else { b']' };
        self.offset += 1;
        let mut count = 0;
        while !self.take(closing_bracket) {
            if count > 0 {
                self.require(b',')?;
            }
            let mut key = "";
            if is_object {
                key = self.string()?;
                self.require(b':')?;
            }
            self.value(key, depth + 1)?;
            count += 1;
            if count > MAX_MEMBERS {
                self.nodes.pop();
            }
        }
        Some(())
    }

    /// Moves past a string, and returns what is between its quotes.
    fn string(&mut self) -> Option<&'a str> {
        self.require(b'"')?;
        let bytes = self.text.as_bytes();
        let start = self.offset;
        let mut end = start;
        loop {
            end += memchr::memchr(b'"', &bytes[end..])?;
            if !is_escaped(bytes, end) {
                self.offset = end + 1;
                return self.text.get(start..end);
            }
            end += 1;
        }
    }

    /// Moves past a number, `true`, `false` or `null`.
    fn literal(&mut self) -> Option<()> {
        let rest = &self.text.as_bytes()[self.offset..];
        let length = rest
            .iter()
            .take_while(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'-' | b'.'))
            .count();
        self.offset += length;
        match &rest[..length] {
            b"true" | b"false" | b"null" | [b'0'..=b'9' | b'-', ..] => Some(()),
            _ => None,
        }
    }

    /// Moves past an object or array. It only counts brackets, so no depth can overflow the stack.
    fn skip_container(&mut self, outer_depth: usize) -> Option<()> {
        let mut depth = 0_usize;
        loop {
            match self.peek()? {
                b'"' => {
                    self.string()?;
                    continue;
                }
                b'{' | b'[' => {
                    depth += 1;
                    self.deepest = self.deepest.max(outer_depth + depth);
                }
                b'}' | b']' => depth -= 1,
                _ => {}
            }
            self.offset += 1;
            if depth == 0 {
                return Some(());
            }
        }
    }
}

/// Whether an odd number of backslashes stands before `index`, which is inside a string.
#[inline(always)]
fn is_escaped(bytes: &[u8], index: usize) -> bool {
    if bytes[index - 1] != b'\\' {
        return false;
    }
    let backwards = bytes[..index].iter().rev();
    let backslashes = backwards.take_while(|&&byte| byte == b'\\').count();
    backslashes % 2 == 1
}
