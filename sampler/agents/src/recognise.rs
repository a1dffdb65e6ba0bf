//! Tells by its content which agent wrote a file, and reads it whole.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, bail};
use pitlane_shared::Agent;

use super::{ALL, Adapter, LogRef};
use crate::log::{Reader, Reading};

/// Every parser is tried on this much of the start, or more while none has recognised a line.
const CHUNK_BYTES: u64 = 256 << 10;
/// With nothing recognised by here, past the longest line that is read, it is no log.
const GIVE_UP_BYTES: u64 = 160 << 20;

/// A store holds many sessions, and a log one.
pub fn read_any(path: &Path) -> anyhow::Result<(&'static dyn Adapter, Vec<Reading>)> {
    if path.is_dir() {
        bail!("it is a folder; name one log in it");
    }
    let mut file = File::open(path)?;
    for &adapter in ALL {
        let replay = |log: LogRef| {
            let mut reading = Reading::default();
            adapter.replay(&log, &mut reading).map(|()| reading)
        };
        if let Some(sessions) = adapter.sessions_in(path, 0) {
            let sessions = sessions.with_context(|| {
                format!("it is a database, but not {}'s", adapter.agent().title())
            })?;
            let readings: Vec<Reading> = sessions
                .into_iter()
                .map(|head| replay(head.log))
                .collect::<Result<_, _>>()?;
            return Ok((
                adapter,
                readings
                    .into_iter()
                    .filter(|reading| !reading.is_subagent)
                    .collect(),
            ));
        }
        // A document that is spread over lines starts with a line that holds only its brace.
        let is_spread =
            || path.is_file() && first_line(path).trim_start_matches('\u{feff}').trim() == "{";
        if let Some(reading) = is_spread()
            .then(|| replay(path.to_owned().into()).ok())
            .flatten()
            .filter(Reading::names_a_session)
        {
            return Ok((adapter, vec![reading]));
        }
    }
    let adapters = ALL.iter().filter(|adapter| adapter.agent() != Agent::Other);
    let mut rivals: Vec<_> = adapters
        .map(|&adapter| (adapter, Reader::new(adapter.parser()()), Reading::default()))
        .collect();
    let (mut chunk, mut start, mut total) = (Vec::new(), Vec::new(), 0);
    loop {
        chunk.clear();
        let is_at_end = file.by_ref().take(CHUNK_BYTES).read_to_end(&mut chunk)? == 0;
        if total == 0 {
            start.extend(chunk.iter().take(64));
        }
        total += chunk.len() as u64;
        for (_, reader, reading) in &mut rivals {
            if is_at_end {
                reader.finish(reading)
            } else {
                reader.push(&chunk, reading)
            }
        }
        // Other JSON can have a `type` that a parser knows, but it names no session.
        let score = |(_, reader, reading): &(_, Reader, Reading)| {
            if reading.names_a_session() {
                reader.known_lines
            } else {
                0
            }
        };
        let best = rivals.iter().map(score).max().unwrap_or(0);
        rivals.retain(|rival| score(rival) == best);
        if best == 0 && (is_at_end || total > GIVE_UP_BYTES) {
            bail!(why_unrecognised(&start));
        }
        if is_at_end {
            let (adapter, reader, mut reading) = rivals.swap_remove(0);
            reading.skipped_lines = reader.skipped_lines;
            return Ok((adapter, vec![reading]));
        }
    }
}

fn first_line(path: &Path) -> String {
    File::open(path)
        .ok()
        .and_then(|file| BufReader::new(file.take(64)).lines().next()?.ok())
        .unwrap_or_default()
}

fn why_unrecognised(start: &[u8]) -> String {
    let names: Vec<&str> = ALL
        .iter()
        .map(|adapter| adapter.agent())
        .filter(|&agent| agent != Agent::Other)
        .map(Agent::title)
        .collect();
    match start
        .strip_prefix(b"\xef\xbb\xbf")
        .unwrap_or(start)
        .trim_ascii_start()
    {
        [] => "it is empty".into(),
        [0x1f, 0x8b, ..] | [0x28, 0xb5, 0x2f, 0xfd, ..] | [b'P', b'K', 3, 4, ..] => {
            "it is compressed; unpack it first".into()
        }
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => {
            "it is UTF-16, and agents write UTF-8; save it as that".into()
        }
        [b'{' | b'[', ..] => {
            format!(
                "it looks like JSON, but no line of it is a session record of {}",
                names.join(", ")
            )
        }
        _ => format!("it is not JSON lines, so not a log of {}", names.join(", ")),
    }
}
