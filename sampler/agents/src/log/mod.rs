//! From the bytes of a log to a reading of its session. Nothing here knows any one agent.

mod feed;
pub mod json;
mod lines;
mod outline;
mod packed;
mod parser;
mod reader;
mod tail;
mod whole;

pub(crate) use feed::TURN_BYTES;
pub use feed::{LogFeed, read_end, read_start};
pub(crate) use lines::Splitter;
pub use packed::{is_packed, read_packed};
pub use parser::{NoLines, Parser};
pub use reader::Reader;
pub(crate) use reader::{is_whole_record, without_padding};
pub use tail::{Tail, Tailed};
pub use whole::{WholeFeed, parse_document, read_document, read_part, read_whole};
