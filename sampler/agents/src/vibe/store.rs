//! A session's store, `unified/<id>/`. `CURRENT`, which counts as its log, names the latest
//! snapshot. What has happened since is in a journal, and each snapshot begins a new one.

use std::io;
use std::path::{Path, PathBuf};

use super::journal;
use crate::kit::files::entries;
use crate::log::json::{Json, Object};
use crate::log::{read_document, read_part};

pub const CURRENT: &str = "CURRENT";
pub const JOURNALS: &str = "journal";
pub const META: &str = "meta.json";
/// Of a longer conversation, only the latest part is read.
const MAX_CHUNK_BYTES: usize = 64 << 20;

/// The log of the session whose journal this is.
pub fn log_of(journal: &Path) -> Option<PathBuf> {
    let folder = journal
        .parent()
        .filter(|folder| folder.ends_with(JOURNALS))?;
    Some(folder.with_file_name(CURRENT))
}

/// The stores of a session's subagents, which lie beside its own.
pub fn subagent_folders(log: &Path) -> Vec<PathBuf> {
    let stores = log.ancestors().nth(2).unwrap_or(log);
    let text = Snapshot::read(log)
        .map(|snapshot| snapshot.members)
        .unwrap_or_default();
    let is_named_in_it = |folder: &PathBuf| {
        let name = folder.file_name().and_then(|name| name.to_str());
        name.is_some_and(|name| name.starts_with("child-") && text.contains(name))
    };
    entries(stores).filter(is_named_in_it).collect()
}

pub struct Snapshot {
    /// The members of a record that `Journal` parses, as JSON.
    pub members: String,
    /// The journal that goes on from it.
    pub journal: PathBuf,
}

pub fn parse(text: &str) -> io::Result<Object<'_>> {
    Object::parse(text).map_err(|_| io::ErrorKind::InvalidData.into())
}

fn plain_name(name: Json<'_>) -> io::Result<String> {
    let name = name.plain_id();
    name.map(String::from)
        .ok_or(io::ErrorKind::InvalidData.into())
}

impl Snapshot {
    pub fn read(log: &Path) -> io::Result<Self> {
        let generation = plain_name(parse(&read_part(log)?)?.get("generation"))?;
        let folder = log.with_file_name("generations").join(generation);
        let manifest = read_part(&folder.join("manifest.json"))?;
        let projection = read_part(&folder.join("projection-state.json"))?;
        let runtime = read_part(&folder.join("runtime-state.json"))?;
        let manifest = parse(&manifest)?;
        let runtime = parse(&runtime)?;

        let state = parse(&projection)?.get("snapshot");
        let compaction = runtime
            .object("core_settings")
            .object("context")
            .object("compaction");
        let chunks = read_chunks(log, manifest.object("projection_state").get("chunks"))?;
        let model = model(log, &runtime.object("identity"));
        let cwd = runtime.object("session_metadata").get("cwd");
        let window = compaction.get("token_threshold");
        let members = [
            format!(r#""model":{}"#, serde_json::Value::from(model)),
            format!(r#""cwd":{}"#, cwd.raw()),
            format!(r#""window":{}"#, window.raw()),
            format!(r#""chunks":[{}]"#, chunks.join(",")),
            format!(r#""state":{}"#, state.raw()),
            format!(r#""callbacks":{}"#, runtime.get("callbacks").raw()),
        ];
        let first_sequence = manifest
            .object("recovery_journal_segment")
            .count("first_sequence");
        Ok(Self {
            members: members.join(","),
            journal: log
                .with_file_name(JOURNALS)
                .join(format!("{first_sequence:016}.jsonl")),
        })
    }
}

/// Each is a list of the conversation's entries, as JSON.
fn read_chunks(log: &Path, names: Json) -> io::Result<Vec<String>> {
    let names: Vec<Json> = names.items().collect();
    let mut chunks = Vec::new();
    let mut bytes = 0;
    for name in names.into_iter().rev() {
        let file_name = plain_name(name)? + ".json";
        let chunk = read_document(&log.with_file_name("chunks").join(file_name))?;
        bytes += chunk.len();
        if bytes > MAX_CHUNK_BYTES {
            break;
        }
        chunks.push(chunk);
    }
    chunks.reverse();
    Ok(chunks)
}

/// A subagent has no `meta.json`, and is taken to run its session's model.
fn model(log: &Path, identity: &Object) -> Option<String> {
    let of_root = || {
        let root = plain_name(identity.get("root_session_id")).ok()?;
        own_model(&log.parent()?.with_file_name(root).join(CURRENT))
    };
    own_model(log).or_else(of_root)
}

pub fn own_model(log: &Path) -> Option<String> {
    let text = read_document(&log.with_file_name(META)).ok()?;
    let name = parse(&text).ok()?.object("config").get("model_name").text();
    name.map(String::from)
}

/// The snapshot, with those records of its journal that say anything.
pub fn as_one_record(log: &Path) -> io::Result<String> {
    let snapshot = Snapshot::read(log)?;
    let journal = read_document(&snapshot.journal).unwrap_or_default();
    let is_telling =
        |line: &&str| Object::parse(line).is_ok_and(|record| journal::is_telling(&record));
    let records: Vec<&str> = journal.lines().filter(is_telling).collect();
    Ok(format!(
        r#"{{"type":"snapshot",{},"journal":[{}]}}"#,
        snapshot.members,
        records.join(",")
    ))
}
