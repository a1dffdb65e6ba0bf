//! Runs git so that it takes no lock, and runs nothing that the repository's configuration names.
//! An agent can write that configuration, and may be in a sandbox that Pitlane is not.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{anyhow, ensure};

use crate::program::{self, Call};

/// For all the commands of one reading together.
const TIME_LIMIT: Duration = Duration::from_secs(5);
const SETTINGS: [&str; 3] = [
    "core.fsmonitor=",
    "core.hooksPath=/dev/null",
    "log.showSignature=false",
];
const FILTER_SETTINGS: [&str; 3] = ["clean=", "process=", "required=false"];
/// A partial clone would fetch what it lacks, through whatever program its remote names.
const VARIABLES: [(&str, &str); 3] = [
    ("GIT_OPTIONAL_LOCKS", "0"),
    ("GIT_NO_LAZY_FETCH", "1"),
    ("GIT_ALLOW_PROTOCOL", "none"),
];

pub struct Git {
    /// What comes before each command.
    options: Vec<String>,
    deadline: Instant,
    /// False where the user has told git to ignore new files, as in a repository of a whole home.
    pub shows_untracked: bool,
}

impl Git {
    pub fn in_checkout(root: &Path) -> anyhow::Result<Self> {
        let mut git = Self {
            options: vec!["-C".into(), root.to_string_lossy().into()],
            deadline: Instant::now() + TIME_LIMIT,
            shows_untracked: true,
        };
        for setting in SETTINGS {
            git.set(setting.into());
        }
        for entry in git.run(&["config", "--list", "-z"])?.split('\0') {
            let (key, value) = entry.split_once('\n').unwrap_or((entry, ""));
            if key == "status.showuntrackedfiles" {
                git.shows_untracked = !matches!(value, "no" | "false");
            } else if key.starts_with("filter.")
                && let Some((filter, _)) = key.rsplit_once('.')
            {
                git.switch_off(filter)?;
            }
        }
        Ok(git)
    }

    fn switch_off(&mut self, filter: &str) -> anyhow::Result<()> {
        let can_be_named = !filter.contains(['=', char::REPLACEMENT_CHARACTER]);
        ensure!(
            can_be_named,
            "the repository has a filter that cannot be switched off"
        );
        for setting in FILTER_SETTINGS {
            self.set(format!("{filter}.{setting}"));
        }
        Ok(())
    }

    fn set(&mut self, setting: String) {
        self.options.extend(["-c".into(), setting]);
    }

    pub fn run(&self, command: &[&str]) -> anyhow::Result<String> {
        let options = self.options.iter().map(String::as_str);
        let mut call = Call::new("git", options.chain(command.iter().copied()));
        for (name, value) in VARIABLES {
            call = call.with_variable(name, Some(value));
        }
        let answer = call.with_time_limit(self.time_left()?).run();
        answer.map_err(|error| {
            if program::has_timed_out(&error) {
                too_slow()
            } else {
                error
            }
        })
    }

    pub fn time_left(&self) -> anyhow::Result<Duration> {
        self.deadline
            .checked_duration_since(Instant::now())
            .ok_or_else(too_slow)
    }
}

fn too_slow() -> anyhow::Error {
    anyhow!("git took more than {} s", TIME_LIMIT.as_secs())
}
