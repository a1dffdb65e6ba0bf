//! Flattens YAML into dotted keys, each with its line.

use yaml_rust2::parser::{Event, Parser};
use yaml_rust2::scanner::TScalarStyle;

/// Deeper than any setting.
const MAX_DEPTH: usize = 8;

#[derive(Debug, PartialEq)]
pub struct Entry {
    pub key: String,
    /// One for a scalar, any number for a list, none for an empty value or section.
    pub values: Vec<String>,
    pub line: usize,
}

#[derive(Debug, PartialEq)]
pub struct Fault {
    pub line: usize,
    pub message: String,
}

struct Flattener<'a> {
    parser: Parser<std::str::Chars<'a>>,
    entries: Vec<Entry>,
}

pub fn flatten(text: &str) -> Result<Vec<Entry>, Fault> {
    let mut flattener = Flattener {
        parser: Parser::new_from_str(text),
        entries: Vec::new(),
    };
    loop {
        match flattener.next()? {
            (Event::StreamEnd, _) => return Ok(flattener.entries),
            (Event::MappingStart(..), _) => flattener.mapping("", 0)?,
            (Event::Scalar(text, style, ..), _) if is_null(&text, style) => {}
            (Event::Scalar(..) | Event::SequenceStart(..), line) => {
                return Err(fault(line, "expected `key: value`"));
            }
            _ => {}
        }
    }
}

impl Flattener<'_> {
    fn next(&mut self) -> Result<(Event, usize), Fault> {
        let (event, mark) = self.parser.next_token().map_err(|error| {
            fault(
                error.marker().line(),
                &format!("not valid YAML: {}", error.info()),
            )
        })?;
        Ok((event, mark.line()))
    }

    fn mapping(&mut self, prefix: &str, depth: usize) -> Result<(), Fault> {
        loop {
            let (key, line) = match self.next()? {
                (Event::MappingEnd, _) => return Ok(()),
                (Event::Scalar(key, ..), line) => (format!("{prefix}{key}"), line),
                (_, line) => return Err(fault(line, "a key must be a word")),
            };
            let values = match self.next()?.0 {
                Event::Scalar(text, style, ..) => {
                    Vec::from_iter((!is_null(&text, style)).then_some(text))
                }
                Event::SequenceStart(..) => self.list(&key)?,
                Event::MappingStart(..) if depth < MAX_DEPTH => {
                    self.mapping(&format!("{key}."), depth + 1)?;
                    continue;
                }
                _ => {
                    return Err(fault(
                        line,
                        &format!(
                            "`{key}` needs a plain value: aliases and deep nesting are not read"
                        ),
                    ));
                }
            };
            self.entries.push(Entry { key, values, line });
        }
    }

    fn list(&mut self, key: &str) -> Result<Vec<String>, Fault> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd, _) => return Ok(items),
                (Event::Scalar(text, style, ..), _) => {
                    items.extend((!is_null(&text, style)).then_some(text))
                }
                (_, line) => {
                    return Err(fault(
                        line,
                        &format!("the items of `{key}` must be plain values"),
                    ));
                }
            }
        }
    }
}

fn is_null(text: &str, style: TScalarStyle) -> bool {
    style == TScalarStyle::Plain && matches!(text, "" | "~" | "null" | "Null" | "NULL")
}

fn fault(line: usize, message: &str) -> Fault {
    Fault {
        line,
        message: message.to_owned(),
    }
}
