//! Shows how far the reading of old logs has got, on a terminal and only once it has taken a while.

use std::io::{IsTerminal, Write, stderr};
use std::time::{Duration, Instant};

const SILENT_FOR: Duration = Duration::from_millis(400);

/// Dropping it wipes its line.
pub struct Progress {
    started: Instant,
    line: String,
}

impl Progress {
    pub fn start() -> Self {
        Self {
            started: Instant::now(),
            line: String::new(),
        }
    }

    pub fn is_watched(&self) -> bool {
        stderr().is_terminal()
    }

    pub fn show(&mut self, percent: u8) {
        if self.is_watched() && self.started.elapsed() >= SILENT_FOR {
            self.line = format!("Reading old logs: {percent:>2}%");
            // The import matters more than its progress, so a failure to print is passed over.
            let _ = write!(stderr(), "\r{}", self.line);
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if !self.line.is_empty() {
            let _ = write!(stderr(), "\r{}\r", " ".repeat(self.line.len()));
        }
    }
}
