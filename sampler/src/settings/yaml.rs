//! Flattens YAML into dotted keys, each with its line.

use yaml_rust2::parser::{Event, Parser};
use yaml_rust2::scanner::TScalarStyle;

/// No setting is nested this deeply.
const MAX_DEPTH: usize = 8;

#[derive(Debug, PartialEq)]
pub struct Entry {
    pub key: String,
    /// One for a scalar, any number for a list, and none for an empty value or section.
    pub values: Vec<String>,
    pub line: usize,
}

#[derive(Debug, PartialEq)]
pub struct ParseError {
    pub line: usize,
    pub message: String,
}

impl ParseError {
    pub fn new(line: usize, message: impl Into<String>) -> Self {
        Self {
            line,
            message: message.into(),
        }
    }
}

pub fn flatten(text: &str) -> Result<Vec<Entry>, ParseError> {
    let mut flattener = Flattener {
        parser: Parser::new_from_str(text),
        entries: Vec::new(),
    };
    loop {
        let Token { event, line } = flattener.next_token()?;
        match event {
            Event::StreamEnd => return Ok(flattener.entries),
            Event::MappingStart(..) => flattener.read_mapping("", 0)?,
            Event::Scalar(text, style, ..) if is_null(&text, style) => {}
            Event::Scalar(..) | Event::SequenceStart(..) => {
                return Err(ParseError::new(line, "expected `key: value`"));
            }
            _ => {}
        }
    }
}

struct Flattener<'a> {
    parser: Parser<std::str::Chars<'a>>,
    entries: Vec<Entry>,
}

struct Token {
    event: Event,
    line: usize,
}

impl Flattener<'_> {
    fn next_token(&mut self) -> Result<Token, ParseError> {
        match self.parser.next_token() {
            Ok((event, marker)) => Ok(Token {
                event,
                line: marker.line(),
            }),
            Err(error) => {
                let message = format!("not valid YAML: {}", error.info());
                Err(ParseError::new(error.marker().line(), message))
            }
        }
    }

    /// Reads to the end of a mapping that has begun, and puts `prefix` before each of its keys.
    fn read_mapping(&mut self, prefix: &str, depth: usize) -> Result<(), ParseError> {
        loop {
            let Token { event, line } = self.next_token()?;
            let key = match event {
                Event::MappingEnd => return Ok(()),
                Event::Scalar(key, ..) => format!("{prefix}{key}"),
                _ => return Err(ParseError::new(line, "a key must be a word")),
            };
            let values = match self.next_token()?.event {
                Event::Scalar(text, style, ..) if is_null(&text, style) => Vec::new(),
                Event::Scalar(text, ..) => vec![text],
                Event::SequenceStart(..) => self.read_list(&key)?,
                Event::MappingStart(..) if depth < MAX_DEPTH => {
                    self.read_mapping(&format!("{key}."), depth + 1)?;
                    continue;
                }
                _ => {
                    let message = format!(
                        "`{key}` needs a plain value: aliases and deep nesting are not read"
                    );
                    return Err(ParseError::new(line, message));
                }
            };
            self.entries.push(Entry { key, values, line });
        }
    }

    /// Reads to the end of a list that has begun.
    fn read_list(&mut self, key: &str) -> Result<Vec<String>, ParseError> {
        let mut items = Vec::new();
        loop {
            let Token { event, line } = self.next_token()?;
            match event {
                Event::SequenceEnd => return Ok(items),
                Event::Scalar(text, style, ..) if is_null(&text, style) => {}
                Event::Scalar(text, ..) => items.push(text),
                _ => {
                    let message = format!("the items of `{key}` must be plain values");
                    return Err(ParseError::new(line, message));
                }
            }
        }
    }
}

fn is_null(text: &str, style: TScalarStyle) -> bool {
    style == TScalarStyle::Plain && matches!(text, "" | "~" | "null" | "Null" | "NULL")
}
