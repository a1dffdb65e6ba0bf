//! How the commands print.

use std::fmt;
use std::io::{self, Write};

use pitlane_core::text::printable;

/// Prints a line. When the reader has gone it returns an error, where `println!` would panic.
macro_rules! say {
    ($($words:tt)*) => {{
        use std::io::Write as _;
        writeln!(std::io::stdout(), $($words)*)
    }};
}
pub(super) use say;

/// An error that is followed by a list, an item to a line.
#[derive(Debug)]
pub struct Listed {
    pub heading: String,
    pub items: Vec<String>,
}

impl fmt::Display for Listed {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.heading)
    }
}

/// Prints an error and its causes to standard error.
pub fn complain(error: &anyhow::Error) {
    let mut message = printable(&format!("{error:#}"));
    if let Some(Listed { items, .. }) = error.downcast_ref() {
        for item in items {
            message += &format!("\n  {}", printable(item));
        }
    }
    // If this fails there is nowhere left to report it.
    let _ = writeln!(io::stderr(), "pitlane: {message}");
}

pub fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error
        .downcast_ref::<io::Error>()
        .is_some_and(pitlane_host::os::is_closed_pipe)
}
