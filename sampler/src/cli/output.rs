//! How the commands print.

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

/// Prints an error and its causes to standard error.
pub fn complain(error: &anyhow::Error) {
    let message = printable(&format!("{error:#}"));
    // If this fails there is nowhere left to report it.
    let _ = writeln!(io::stderr(), "pitlane: {message}");
}
