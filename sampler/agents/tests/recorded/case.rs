//! A case's file: a line for its heading, and then one for each step.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use pitlane_shared::{AlertKind, Millis};
use serde::Deserialize;
use serde_json::{Map, Value};

pub struct Case {
    /// The agent's id, a dash, and the feature.
    pub name: String,
    pub heading: Heading,
    steps: String,
}

#[derive(Deserialize)]
pub struct Heading {
    /// The time that the steps count from.
    pub began: Millis,
    /// How many cars are ever on the board.
    pub cars: usize,
}

#[derive(Deserialize)]
pub struct Step {
    pub at: Millis,
    #[serde(flatten)]
    pub act: Act,
}

/// Paths are under the home folder, which is `~` in a text.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Act {
    /// A process starts, or changes its command line or its folder.
    Start(Start),
    Exit(u32),
    Suspend(u32),
    Resume(u32),
    /// Whether a process's terminal takes single keys.
    Keys(u32, bool),
    /// A tmux pane's title.
    Title(String, String),
    Append(PathBuf, Value),
    Write(PathBuf, String),
    Remove(PathBuf),
    /// The process that now holds a file's lock.
    Lock(PathBuf, Option<u32>),
    /// A row of a table in opencode's or Kilo's database.
    Put(String, Map<String, Value>),
    Delete(String, String),
    Post(u32, Value),
    Right(Right),
}

#[derive(Clone, Deserialize)]
pub struct Start {
    pub pid: u32,
    pub parent: u32,
    pub ticks: u64,
    pub started_at: Millis,
    pub name: String,
    pub arguments: Vec<String>,
    pub cwd: PathBuf,
    pub has_tty: bool,
    pub variables: BTreeMap<String, String>,
}

/// Some fields of a session or of its details, and its `label`.
pub type Car = Map<String, Value>;

#[derive(Clone, Deserialize)]
pub struct Right {
    /// All that are on the board, oldest first.
    pub cars: Vec<Car>,
    /// The same, where less can be known without hooks.
    pub without_hooks: Option<Vec<Car>>,
    /// All so far.
    pub alerts: Option<Vec<AlertKind>>,
}

impl Step {
    /// Whether two lines reach a file in one write.
    pub fn is_written_with(&self, next: &Self) -> bool {
        let (Act::Append(file, _), Act::Append(next_file, _)) = (&self.act, &next.act) else {
            return false;
        };
        file == next_file && self.at == next.at
    }
}

impl Case {
    pub fn all() -> Vec<Self> {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/recorded/cases");
        let wanted = std::env::var("CASE").unwrap_or_default();
        let files = pitlane_agents::kit::files::entries(&folder);
        let mut cases: Vec<Self> = files.map(|file| Self::read(&file)).collect();
        cases.retain(|case| case.name.contains(&wanted));
        cases.sort_by(|one, other| one.name.cmp(&other.name));
        assert!(!cases.is_empty());
        cases
    }

    fn read(file: &Path) -> Self {
        let text = std::fs::read_to_string(file).unwrap();
        let (heading, steps) = text.split_once('\n').unwrap();
        Self {
            name: file.file_stem().unwrap().to_str().unwrap().to_owned(),
            heading: serde_json::from_str(heading).unwrap(),
            steps: steps.to_owned(),
        }
    }

    pub fn agent(&self) -> &str {
        self.name.split('-').next().unwrap()
    }

    pub fn steps(&self, home: &Path) -> Vec<Step> {
        let text = self.steps.replace("~/", &format!("{}/", home.display()));
        let read = |line| serde_json::from_str(line).unwrap();
        text.lines().map(read).collect()
    }
}
