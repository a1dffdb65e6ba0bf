//! Reads enough of a log to tell which process may be writing it.

use std::path::Path;

use pitlane_core::reading::Reading;
use pitlane_core::source::LogHead;

use super::files::modified_at;
use crate::log::{Parser, read_start};

/// Reads as little of a log's start as names its session. A subagent's log has no head.
pub fn read(path: &Path, parser: Box<dyn Parser>) -> Option<LogHead> {
    // This comes first because opening anything but a regular file could block.
    modified_at(path)?;
    of_reading(path, &read_start(path, parser)?)
}

pub fn of_reading(path: &Path, reading: &Reading) -> Option<LogHead> {
    if reading.is_subagent {
        return None;
    }
    let modified_at = modified_at(path)?;
    Some(LogHead {
        log: path.to_owned().into(),
        session_id: reading.session_id.clone(),
        cwd: reading.cwd.clone(),
        started_at: reading.started_at.unwrap_or(modified_at),
        modified_at,
    })
}
