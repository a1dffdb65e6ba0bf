//! Hooks are optional. They make an agent's state exact, and put any other program on the track.

pub mod forward;
mod install;
mod payload;
mod settings_file;

use std::path::PathBuf;

pub use install::{Installer, SWITCHED_OFF, Standing, installed_version};
pub use payload::Payload;

pub type Version = [u32; 3];

/// How an agent takes hooks. `next` tells the user what they will see.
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
        Self::Settings {
            file,
            events: events.iter().map(|&event| (event, [0; 3])).collect(),
            next,
        }
    }
}
