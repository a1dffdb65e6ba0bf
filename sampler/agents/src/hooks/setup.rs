//! How an agent is told to run hooks.

use std::path::PathBuf;

pub type Version = [u32; 3];

/// The first version of an event that every version with hooks knows.
pub const ANY_VERSION: Version = [0; 3];

/// `next` tells the user what they will see.
pub enum Setup {
    /// Commands in a JSON file, each event with the first version that knows it.
    Settings {
        file: PathBuf,
        events: Vec<(&'static str, Version)>,
        next: &'static str,
    },
    /// A file of Pitlane's own that the agent loads. `source` can call the `report` of `report.js`.
    Script {
        file: PathBuf,
        source: &'static str,
        next: &'static str,
    },
}

impl Setup {
    /// For events that every version with hooks takes.
    pub fn in_settings(file: PathBuf, events: &[&'static str], next: &'static str) -> Self {
        let events = events.iter().map(|&event| (event, ANY_VERSION)).collect();
        Self::Settings { file, events, next }
    }
}

/// The version in what a program prints for `--version`.
pub fn version_in(text: &str) -> Option<Version> {
    text.split(|letter: char| !letter.is_ascii_digit() && letter != '.')
        .find_map(parse_version)
}

/// Accepts exactly three numbers with dots between them.
fn parse_version(word: &str) -> Option<Version> {
    let mut numbers: Vec<u32> = Vec::new();
    for number in word.split('.') {
        numbers.push(number.parse().ok()?);
    }
    numbers.try_into().ok()
}
