//! `session_index.jsonl`, which holds the threads' titles. A rollout has none.

use std::path::{Path, PathBuf};

use crate::log::json::{Json, records};
use crate::log::read_end;

pub fn index_in(home: &Path) -> PathBuf {
    home.join("session_index.jsonl")
}

/// Hands `take` each thread's id and title in the last `max_bytes` of the index, the latest last.
pub fn read(home: &Path, max_bytes: u64, mut take: impl FnMut(&str, Json)) {
    let end = read_end(&index_in(home), max_bytes);
    for record in records(&end) {
        take(&record.text("id"), record.get("thread_name"));
    }
}
