//! A session's folder: its log, and beside that its title and its task list.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use pitlane_core::event::{Event, Sink};
use pitlane_core::reading::Reading;
use pitlane_core::source::{Feed, Progress};
use pitlane_core::time;
use pitlane_core::todos::TodoChange;
use yaml_rust2::YamlLoader;

use super::events::Events;
use crate::kit::content::is_start_of;
use crate::kit::files::{Stamp, read_small};
use crate::kit::sqlite;
use crate::log::json::records;
use crate::log::{LogFeed, Tail};

pub const SESSIONS: &str = "session-state";
pub const LOG: &str = "events.jsonl";
const WORKSPACE: &str = "workspace.yaml";
const DATABASE: &str = "session.db";
const MAX_WORKSPACE_BYTES: u64 = 64 << 10;
/// The first prompt is looked for in so much of a log's start.
const FIRST_PROMPT_BYTES: u64 = 256 << 10;

/// The log of the session whose title or task list this file holds.
pub fn log_beside(file: &Path) -> Option<PathBuf> {
    let is_beside_a_log = file.ends_with(WORKSPACE) || file.ends_with(DATABASE);
    is_beside_a_log.then(|| file.with_file_name(LOG))
}

/// Until a model or the user has named a session, its name is its first prompt, which is no title.
pub fn title(folder: &Path) -> Option<String> {
    let text = read_small(&folder.join(WORKSPACE), MAX_WORKSPACE_BYTES)?;
    let workspace = YamlLoader::load_from_str(&text).ok()?.pop()?;
    let name = workspace["name"].as_str()?;
    if workspace["user_named"].as_bool() == Some(true) {
        return Some(name.to_owned());
    }
    let prompt = first_prompt(&folder.join(LOG))?;
    (!is_start_of(name, &prompt)).then(|| name.to_owned())
}

fn first_prompt(log: &Path) -> Option<String> {
    let mut start = Vec::new();
    let _ = Tail::default().read(log, FIRST_PROMPT_BYTES, u64::MAX, |bytes| {
        start.extend_from_slice(bytes)
    });
    let start = String::from_utf8_lossy(&start);
    let prompt = records(&start).find(|record| record.text("type") == "user.message")?;
    Some(prompt.object("data").text("content").into_owned())
}

struct Todo {
    text: String,
    status: String,
}

/// The model keeps its list in a table, by SQL of its own.
fn todos(database: &Path) -> rusqlite::Result<Vec<Todo>> {
    const SQL: &str = "
        SELECT title, iif(status = 'done', 'completed', status)
        FROM todos ORDER BY rowid LIMIT 100";
    let connection = sqlite::open_read_only(database)?;
    connection.busy_timeout(Duration::ZERO)?;
    let mut select = connection.prepare(SQL)?;
    let rows = select.query_map([], |row| {
        Ok(Todo {
            text: row.get(0)?,
            status: row.get(1)?,
        })
    })?;
    rows.collect()
}

pub struct SessionFeed {
    folder: PathBuf,
    log: LogFeed,
    /// The two other files, as they were when last read.
    workspace: Option<Stamp>,
    database: Option<Stamp>,
    title: Option<String>,
    todos: Vec<Todo>,
    /// The log's own, with the title and the list.
    reading: Reading,
}

impl SessionFeed {
    pub fn new(log: PathBuf) -> Self {
        Self {
            folder: log.parent().map(Path::to_owned).unwrap_or_default(),
            log: LogFeed::new(log, || Box::<Events>::default()),
            workspace: None,
            database: None,
            title: None,
            todos: Vec::new(),
            reading: Reading::default(),
        }
    }

    /// Returns whether either has changed.
    fn read_other_files(&mut self) -> bool {
        let workspace = Stamp::of(&self.folder.join(WORKSPACE));
        let database = Stamp::of(&self.folder.join(DATABASE));
        let has_changed = workspace != self.workspace || database != self.database;
        if workspace != self.workspace {
            self.title = title(&self.folder);
        }
        // One that is caught half written changes again at once.
        if database != self.database
            && let Ok(todos) = todos(&self.folder.join(DATABASE))
        {
            self.todos = todos;
        }
        self.workspace = workspace;
        self.database = database;
        has_changed
    }

    fn combine(&mut self) {
        self.reading = self.log.reading().clone();
        self.reading.push(Event::Title {
            text: self.title.as_deref().unwrap_or_default(),
            is_chosen: true,
        });
        // A list that is done says nothing of the next piece of work.
        let written_at = self
            .database
            .and_then(|stamp| stamp.modified)
            .map(time::millis);
        let is_done = self.todos.iter().all(|todo| todo.status == "completed");
        if is_done && written_at < self.reading.prompted_at {
            return;
        }
        for Todo { text, status } in &self.todos {
            self.reading.push(Event::Todo(TodoChange::Added {
                id: "",
                text,
                status,
            }));
        }
    }
}

impl Feed for SessionFeed {
    fn advance(&mut self) -> io::Result<Progress> {
        let mut progress = self.log.advance()?;
        progress.has_changed |= self.read_other_files();
        if progress.has_changed {
            self.combine();
        }
        Ok(progress)
    }

    fn backfill(&mut self) -> io::Result<Progress> {
        let progress = self.log.backfill()?;
        if progress.has_changed {
            self.combine();
        }
        Ok(progress)
    }

    fn reading(&self) -> &Reading {
        &self.reading
    }

    fn keep_excerpts(&mut self) {
        self.log.keep_excerpts();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_task_list_comes_from_the_session_s_database() {
        let folder = tempfile::tempdir().unwrap();
        let log = folder.path().join(LOG);
        std::fs::write(
            &log,
            "{\"type\":\"user.message\",\"data\":{\"content\":\"Go\"}}\n",
        )
        .unwrap();
        let mut feed = SessionFeed::new(log);
        feed.keep_excerpts();
        feed.advance().unwrap();

        let database = rusqlite::Connection::open(folder.path().join(DATABASE)).unwrap();
        let sql = "CREATE TABLE todos (title, status);
            INSERT INTO todos VALUES
                ('Read', 'done'), ('Write', 'in_progress'), ('Test', 'pending')";
        database.execute_batch(sql).unwrap();
        assert!(feed.advance().unwrap().has_changed);
        let progress = feed.reading().todos.progress().unwrap();
        assert_eq!(
            (progress.done, progress.total, progress.current.as_deref()),
            (1, 3, Some("Write"))
        );
    }
}
