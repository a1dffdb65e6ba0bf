//! `pitlane inspect`: one log, recognised by its content, as of its last line.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, bail};
use pitlane_shared::{Agent, Session, words};

use super::say;
use super::status::printable_json;
use crate::agents::{self, Adapter, LogRef};
use crate::engine::{CarKey, Engine, Observation, Sighting, SubagentActivity};
use crate::log::{Reader, Reading, Task};
use crate::paths::Paths;
use crate::settings::{Overrides, Settings, SettingsFile};
use crate::text::printable;

/// Every parser is tried on this much of the start, or more while none has recognised a line.
const CHUNK_BYTES: u64 = 256 << 10;
/// With nothing recognised by here, past the longest line that is read, it is no log.
const GIVE_UP_BYTES: u64 = 160 << 20;
/// The log is judged this long after its last line, when no doubt about a turn's end is left.
const SETTLED_MS: i64 = 60_000;

pub fn run(path: &Path, as_json: bool) -> anyhow::Result<()> {
    let paths = Paths::find().ok();
    let settings = paths.as_ref().map(|paths| SettingsFile::open(paths, Overrides::default())).transpose()?;
    let settings = Arc::new(settings.map(|file| file.current().without_privacy()).unwrap_or_default());
    let (adapter, readings) = read(path).with_context(|| format!("cannot inspect {}", path.display()))?;
    let home = paths.and_then(|paths| settings.homes(adapter, &paths.home).into_iter().next());
    let sessions: Vec<Session> = judge(adapter, readings, path, home.as_deref(), settings);
    if as_json {
        return Ok(say!("{}", printable_json(&serde_json::to_string_pretty(&sessions)?))?);
    }
    Ok(say!("{}", sessions.iter().map(describe).collect::<Vec<_>>().join("\n\n"))?)
}

fn read(path: &Path) -> anyhow::Result<(&'static dyn Adapter, Vec<Reading>)> {
    if path.is_dir() {
        bail!("it is a folder; name one log in it");
    }
    let mut file = File::open(path)?;
    for &adapter in agents::ALL {
        let replay = |log: LogRef| {
            let mut reading = Reading::default();
            adapter.replay(&log, &mut reading).map(|()| reading)
        };
        if let Some(sessions) = adapter.sessions_in(path, 0) {
            let sessions =
                sessions.with_context(|| format!("it is a database, but not {}'s", adapter.agent().title()))?;
            let readings: Vec<Reading> = sessions.into_iter().map(|head| replay(head.log)).collect::<Result<_, _>>()?;
            return Ok((adapter, readings.into_iter().filter(|reading| !reading.is_subagent).collect()));
        }
        // A document that is spread over lines starts with a line that holds only its brace.
        let is_spread = || path.is_file() && first_line(path).trim_start_matches('\u{feff}').trim() == "{";
        if let Some(reading) =
            is_spread().then(|| replay(path.to_owned().into()).ok()).flatten().filter(Reading::names_a_session)
        {
            return Ok((adapter, vec![reading]));
        }
    }
    let adapters = agents::ALL.iter().filter(|adapter| adapter.agent() != Agent::Other);
    let mut rivals: Vec<_> =
        adapters.map(|&adapter| (adapter, Reader::new(adapter.parser()()), Reading::default())).collect();
    let (mut chunk, mut start, mut total) = (Vec::new(), Vec::new(), 0);
    loop {
        chunk.clear();
        let is_at_end = file.by_ref().take(CHUNK_BYTES).read_to_end(&mut chunk)? == 0;
        if total == 0 {
            start.extend(chunk.iter().take(64));
        }
        total += chunk.len() as u64;
        for (_, reader, reading) in &mut rivals {
            if is_at_end { reader.finish(reading) } else { reader.push(&chunk, reading) }
        }
        // Other JSON can have a `type` that a parser knows, but it names no session.
        let score = |(_, reader, reading): &(_, Reader, Reading)| {
            if reading.names_a_session() { reader.known_lines } else { 0 }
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
    File::open(path).ok().and_then(|file| BufReader::new(file.take(64)).lines().next()?.ok()).unwrap_or_default()
}

fn why_unrecognised(start: &[u8]) -> String {
    let names: Vec<&str> = agents::ALL
        .iter()
        .map(|adapter| adapter.agent())
        .filter(|&agent| agent != Agent::Other)
        .map(Agent::title)
        .collect();
    match start.strip_prefix(b"\xef\xbb\xbf").unwrap_or(start).trim_ascii_start() {
        [] => "it is empty".into(),
        [0x1f, 0x8b, ..] | [0x28, 0xb5, 0x2f, 0xfd, ..] | [b'P', b'K', 3, 4, ..] => {
            "it is compressed; unpack it first".into()
        }
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => "it is UTF-16, and agents write UTF-8; save it as that".into(),
        [b'{' | b'[', ..] => {
            format!("it looks like JSON, but no line of it is a session record of {}", names.join(", "))
        }
        _ => format!("it is not JSON lines, so not a log of {}", names.join(", ")),
    }
}

fn judge(
    adapter: &dyn Adapter,
    readings: Vec<Reading>,
    path: &Path,
    home: Option<&Path>,
    settings: Arc<Settings>,
) -> Vec<Session> {
    let now = readings.iter().map(|reading| reading.at.max(reading.phase_at)).max().unwrap_or(0) + SETTLED_MS;
    let mut engine = Engine::new(settings.clone(), settings.host_name(), false, now);
    for (place, reading) in readings.into_iter().enumerate() {
        let (key, assumed_window) =
            (CarKey::Session(adapter.agent(), place.to_string()), adapter.assumed_window(&reading, home, None));
        engine.observe(
            Observation::Sighted(
                key.clone(),
                Box::new(Sighting { agent: adapter.agent(), cwd: adapter.folder_of(path), ..Sighting::default() }),
            ),
            now,
        );
        // Some agents record a subagent's end only in its own log. With no word of that log, it is not claimed to run.
        let activity = |task: &Task| {
            let mut feed = adapter.subagent_log(&path.to_owned().into(), task).map(|log| adapter.open(&log));
            let is_finished = feed.as_mut().is_none_or(|feed| {
                feed.advance().is_ok() && feed.reading().outcome().is_some() && feed.reading().phase_at < now
            });
            SubagentActivity { task_id: task.id.clone(), call: None, is_finished }
        };
        engine.observe(Observation::Subagents(key.clone(), reading.tasks.iter().map(activity).collect()), now);
        engine.observe(Observation::Log { key, reading: Box::new(reading), assumed_window, is_history: true }, now);
    }
    engine.step(now);
    // A file says nothing of a process.
    engine.board().0.sessions.into_iter().map(|session| Session { is_churning: false, pace: None, ..session }).collect()
}

fn describe(session: &Session) -> String {
    let number = |count: Option<u64>| count.map(|count| count.to_string());
    let (key, label) = (session.state.key(), words::label(session));
    let state = if label.eq_ignore_ascii_case(key) { key.to_owned() } else { format!("{key} ({label})") };
    let rows = [
        ("Agent", Some(session.agent.title().to_owned())),
        ("Session", session.session_id.clone()),
        ("Title", session.title.clone()),
        ("Folder", session.cwd.clone()),
        ("Branch", session.branch.clone()),
        ("Model", session.model.clone()),
        ("State", Some(state)),
        (
            "Context",
            Some(session.fill().map_or(String::new(), |_| words::percent(session) + ", ") + &words::context(session)),
        ),
        ("Tool calls", number(session.tool_calls)),
        ("Output tokens", number(session.output_tokens)),
        ("Skipped lines", number(Some(session.skipped_lines))),
    ];
    rows.iter()
        .filter_map(|(name, value)| Some(format!("{name:<15}{}", printable(value.as_ref()?))))
        .collect::<Vec<_>>()
        .join("\n")
}
