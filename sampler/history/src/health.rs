//! What `pitlane doctor` says of the store.

use std::path::{Path, PathBuf};

use super::store::{self, damage};

pub enum Health {
    Absent,
    Sound,
    Damaged,
    Unreadable(anyhow::Error),
}

/// Reads every page, and changes nothing.
pub fn check(path: &Path) -> Health {
    const HAS_BAD_TURN: &str = "SELECT EXISTS (SELECT 1 FROM turns WHERE NOT json_valid(course))";
    if path.metadata().map_or(true, |metadata| metadata.len() == 0) {
        return Health::Absent;
    }
    let has_bad_row = store::open_for_reading(path).and_then(|connection| {
        damage::check(&connection)?;
        let has_bad_turn: bool = connection.query_row(HAS_BAD_TURN, [], |row| row.get(0))?;
        Ok(has_bad_turn || !damage::bad_courses(&connection)?.is_empty())
    });
    match has_bad_row {
        Ok(false) => Health::Sound,
        Ok(true) => Health::Damaged,
        Err(error) if damage::is_damage(&error) => Health::Damaged,
        Err(error) => Health::Unreadable(error),
    }
}

pub fn damaged_copies(path: &Path) -> Vec<PathBuf> {
    damage::copies(path)
}
