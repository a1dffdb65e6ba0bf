//! Works out from its content which agent wrote a file, and reads it whole.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use pitlane_core::reading::Reading;
use pitlane_core::session::LogRef;
use pitlane_core::source::LogHead;

use crate::agent::KnownAgent;
use crate::all;
use crate::log::{self, Reader, Splitter};

/// Every parser is tried on this much of the start, or more while none has recognised a line.
const CHUNK_BYTES: u64 = 256 << 10;
/// A file with nothing recognised by here, past the longest line that is read, is not a log.
const GIVE_UP_BYTES: u64 = 160 << 20;
/// This much of a file's start is enough to see what kind of file it is.
const START_BYTES: usize = 64;

/// Returns a reading of each session in the file. A store holds many, and a log holds one.
pub fn read_any(path: &Path) -> anyhow::Result<(&'static KnownAgent, Vec<Reading>)> {
    if path.is_dir() {
        bail!("it is a folder; name one log in it");
    }
    let file = File::open(path)?;
    for agent in agents_to_try(path) {
        if let Some(session) = agent.archive.session_at(path) {
            return Ok((agent, vec![replay(agent, &session)?]));
        }
        if let Some(sessions) = agent.archive.sessions_in(path, 0) {
            let sessions = sessions.with_context(|| {
                format!("it is a database, but not {}'s", agent.description.title)
            })?;
            return Ok((agent, read_store(agent, &sessions)?));
        }
        let is_packed_log = log::is_packed(path) && agent.archive.is_log(path);
        if (is_multiline_document(path) || is_packed_log)
            && let Ok(reading) = replay(agent, &path.to_owned().into())
            && reading.names_a_session()
        {
            return Ok((agent, vec![reading]));
        }
    }
    let best = read_lines(file)?;
    Ok((best.agent, vec![best.into_reading()]))
}

/// Those that name a store as this file is named come first, since a fork's has the same tables.
fn agents_to_try(path: &Path) -> Vec<&'static KnownAgent> {
    let folder = path
        .parent()
        .filter(|folder| *folder != Path::new(""))
        .unwrap_or(Path::new("."));
    let is_its_store = |store: &PathBuf| store.file_name() == path.file_name();
    let mut agents: Vec<&KnownAgent> = all::with_own_files().collect();
    agents.sort_by_cached_key(|agent| !agent.archive.stores(folder).iter().any(is_its_store));
    agents
}

/// Reads the sessions of a store, and leaves out those of subagents.
fn read_store(agent: &KnownAgent, sessions: &[LogHead]) -> io::Result<Vec<Reading>> {
    let mut readings = Vec::new();
    for session in sessions {
        let reading = replay(agent, &session.log)?;
        if !reading.is_subagent {
            readings.push(reading);
        }
    }
    Ok(readings)
}

pub fn replay(agent: &KnownAgent, log: &LogRef) -> io::Result<Reading> {
    let mut reading = Reading::default();
    agent.archive.replay(log, &mut reading)?;
    Ok(reading)
}

/// A document that is spread over lines starts with a line that holds only its brace.
pub fn is_multiline_document(path: &Path) -> bool {
    path.is_file()
        && first_line(path).is_some_and(|line| line.trim_start_matches('\u{feff}').trim() == "{")
}

fn first_line(path: &Path) -> Option<String> {
    let start = File::open(path).ok()?.take(START_BYTES as u64);
    BufReader::new(start).lines().next()?.ok()
}

/// One agent's parser, as it is tried on a file.
struct Candidate {
    agent: &'static KnownAgent,
    reader: Reader,
    reading: Reading,
}

impl Candidate {
    fn new(agent: &'static KnownAgent) -> Self {
        Self {
            agent,
            reader: Reader::new(agent.archive.parser()),
            reading: Reading::default(),
        }
    }

    fn score(&self) -> u64 {
        // Other JSON can have a `type` that a parser knows, but it names no session.
        if self.reading.names_a_session() {
            self.reader.known_lines
        } else {
            0
        }
    }

    fn into_reading(mut self) -> Reading {
        self.reading.skipped_lines = self.reader.skipped_lines;
        self.reading
    }
}

/// Reads a file of JSON lines with every parser, and keeps only the best after each chunk.
fn read_lines(mut file: File) -> anyhow::Result<Candidate> {
    let mut candidates: Vec<Candidate> = all::with_own_files().map(Candidate::new).collect();
    // They share it, or each would hold its own copy of a long line.
    let mut splitter = Splitter::default();
    let mut chunk = Vec::new();
    let mut start = Vec::new();
    let mut total_bytes = 0;
    loop {
        chunk.clear();
        file.by_ref().take(CHUNK_BYTES).read_to_end(&mut chunk)?;
        let is_at_end = chunk.is_empty();
        if total_bytes == 0 {
            start.extend(chunk.iter().take(START_BYTES));
        }
        total_bytes += chunk.len() as u64;

        // A last line that lacks only its newline is read too.
        if is_at_end && log::is_whole_record(splitter.partial()) {
            chunk.push(b'\n');
        }
        splitter.push(&chunk, |line| {
            for candidate in &mut candidates {
                candidate.reader.read_line(&line, &mut candidate.reading);
            }
        });
        let best_score = candidates.iter().map(Candidate::score).max().unwrap_or(0);
        candidates.retain(|candidate| candidate.score() == best_score);
        if best_score == 0 && (is_at_end || total_bytes > GIVE_UP_BYTES) {
            bail!(why_unrecognised(&start));
        }
        // Where a log's lines pass for an earlier agent's too, the later has the stricter parser.
        if is_at_end && let Some(best) = candidates.pop() {
            return Ok(best);
        }
    }
}

fn why_unrecognised(start: &[u8]) -> String {
    const UTF8_BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
    let titles: Vec<&str> = all::with_own_files()
        .map(|agent| agent.description.title)
        .collect();
    let agents = titles.join(", ");
    let start = start.strip_prefix(UTF8_BYTE_ORDER_MARK).unwrap_or(start);
    match start.trim_ascii_start() {
        [] => "it is empty".into(),
        // These are the signatures of gzip, Zstandard and zip.
        [0x1f, 0x8b, ..] | [0x28, 0xb5, 0x2f, 0xfd, ..] | [b'P', b'K', 3, 4, ..] => {
            "it is compressed; unpack it first".into()
        }
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => {
            "it is UTF-16, and agents write UTF-8; save it as that".into()
        }
        [b'{' | b'[', ..] => {
            format!("it looks like JSON, but no line of it is a session record of {agents}")
        }
        _ => format!("it is not JSON lines, so not a log of {agents}"),
    }
}
