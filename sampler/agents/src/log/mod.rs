//! From the bytes of a log to a reading of its session. Nothing here knows any one agent.

#[path = "../../../core/src/event.rs"]
mod event;
mod feed;
pub mod json;
mod lines;
mod outline;
mod reader;
#[path = "../../../core/src/reading.rs"]
mod reading;
mod tail;
mod whole;

pub use event::{Event, Failure, Outcome, Parser, Sink, TaskKind, ToolKind, Usage, reason_to_wait};
pub use feed::{Feed, LogFeed, Progress, read_end, read_start};
pub use reader::Reader;
pub use reading::{OpenCall, Phase, Reading, Task};
pub use tail::{Tail, Tailed};
pub use whole::{WholeFeed, read_whole};
