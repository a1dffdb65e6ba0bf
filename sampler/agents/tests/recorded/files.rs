//! Makes a case's changes to real files, in a scratch home.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use pitlane_shared::Millis;
use rusqlite::Connection;
use rusqlite::types::Value as Cell;
use serde_json::{Map, Value};

use crate::case::Act;

const TABLES: &str = "
    PRAGMA synchronous = OFF;
    CREATE TABLE IF NOT EXISTS session
        (id PRIMARY KEY, parent_id, directory, title, version, time_created, time_updated);
    CREATE TABLE IF NOT EXISTS message (id PRIMARY KEY, session_id, time_created, data);
    CREATE TABLE IF NOT EXISTS part (id PRIMARY KEY, message_id, data);";

/// Returns the file that has changed, which is dated `now`. `None` if the act is not on a file.
pub fn change(act: &Act, agent: &str, home: &Path, now: Millis) -> Option<PathBuf> {
    let database = format!(".local/share/{agent}/{agent}.db");
    let name = match act {
        Act::Append(name, _) | Act::Write(name, _) | Act::Remove(name) => name,
        Act::Put(..) | Act::Delete(..) => Path::new(&database),
        _ => return None,
    };
    let path = home.join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let mut file = File::options()
        .create(true)
        .append(true)
        .open(&path)
        .unwrap();
    match act {
        Act::Append(_, record) => writeln!(file, "{record}").unwrap(),
        Act::Write(_, text) => fs::write(&path, text).unwrap(),
        Act::Put(table, row) => put(&open(&path), table, row),
        Act::Delete(table, id) => {
            let sql = format!("DELETE FROM {table} WHERE id = ?");
            open(&path).execute(&sql, [id]).unwrap();
        }
        _ => fs::remove_file(&path).unwrap(),
    }
    let time = UNIX_EPOCH + Duration::from_millis(now.unsigned_abs());
    file.set_modified(time).unwrap();
    Some(path)
}

fn open(path: &Path) -> Connection {
    let database = Connection::open(path).unwrap();
    database.execute_batch(TABLES).unwrap();
    database
}

fn put(database: &Connection, table: &str, row: &Map<String, Value>) {
    let columns: Vec<&str> = row.keys().map(String::as_str).collect();
    let marks = vec!["?"; columns.len()].join(", ");
    let sql = format!(
        "REPLACE INTO {table} ({}) VALUES ({marks})",
        columns.join(", ")
    );
    let cells = row.values().map(|value| match value {
        Value::Number(number) => Cell::Integer(number.as_i64().unwrap()),
        Value::String(text) => Cell::Text(text.clone()),
        Value::Null => Cell::Null,
        json => Cell::Text(json.to_string()),
    });
    database
        .execute(&sql, rusqlite::params_from_iter(cells))
        .unwrap();
}
