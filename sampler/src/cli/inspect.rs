//! `pitlane inspect`: one log, recognised by its content, as of its last line.

use std::path::Path;
use std::sync::Arc;

use anyhow::Context;
use pitlane_shared::{Session, words};

use super::output::say;
use crate::agents::{self, Adapter};
use crate::engine::{CarKey, Engine, Observation, Sighting, SubagentActivity};
use crate::log::{Reading, Task};
use crate::paths::Paths;
use crate::settings::{Overrides, Settings, SettingsFile};
use crate::text::printable;
use crate::text::printable_json;

/// The log is judged this long after its last line, when no doubt about a turn's end is left.
const SETTLED_MS: i64 = 60_000;

pub fn run(path: &Path, as_json: bool) -> anyhow::Result<()> {
    let paths = Paths::find().ok();
    let settings = paths
        .as_ref()
        .map(|paths| SettingsFile::open(paths, Overrides::default()))
        .transpose()?;
    let settings = Arc::new(
        settings
            .map(|file| file.current().without_privacy())
            .unwrap_or_default(),
    );
    let (adapter, readings) =
        agents::read_any(path).with_context(|| format!("cannot inspect {}", path.display()))?;
    let home = paths.and_then(|paths| settings.homes(adapter, &paths.home).into_iter().next());
    let sessions: Vec<Session> = judge(adapter, readings, path, home.as_deref(), settings);
    if as_json {
        return Ok(say!(
            "{}",
            printable_json(&serde_json::to_string_pretty(&sessions)?)
        )?);
    }
    Ok(say!(
        "{}",
        sessions
            .iter()
            .map(describe)
            .collect::<Vec<_>>()
            .join("\n\n")
    )?)
}

fn judge(
    adapter: &dyn Adapter,
    readings: Vec<Reading>,
    path: &Path,
    home: Option<&Path>,
    settings: Arc<Settings>,
) -> Vec<Session> {
    let now = readings
        .iter()
        .map(|reading| reading.at.max(reading.phase_at))
        .max()
        .unwrap_or(0)
        + SETTLED_MS;
    let mut engine = Engine::new(settings.clone(), settings.host_name(), false, now);
    for (place, reading) in readings.into_iter().enumerate() {
        let (key, assumed_window) = (
            CarKey::Session(adapter.agent(), place.to_string()),
            adapter.assumed_window(&reading, home, None),
        );
        engine.observe(
            Observation::Sighted(
                key.clone(),
                Box::new(Sighting {
                    agent: adapter.agent(),
                    cwd: adapter.folder_of(path),
                    ..Sighting::default()
                }),
            ),
            now,
        );
        // Some agents record a subagent's end only in its own log. With no word of that log, it is not claimed to run.
        let activity = |task: &Task| {
            let mut feed = adapter
                .subagent_log(&path.to_owned().into(), task)
                .map(|log| adapter.open(&log));
            let is_finished = feed.as_mut().is_none_or(|feed| {
                feed.advance().is_ok()
                    && feed.reading().outcome().is_some()
                    && feed.reading().phase_at < now
            });
            SubagentActivity {
                task_id: task.id.clone(),
                call: None,
                is_finished,
            }
        };
        engine.observe(
            Observation::Subagents(key.clone(), reading.tasks.iter().map(activity).collect()),
            now,
        );
        engine.observe(
            Observation::Log {
                key,
                reading: Box::new(reading),
                assumed_window,
                is_history: true,
            },
            now,
        );
    }
    engine.step(now);
    // A file says nothing of a process.
    engine
        .board()
        .0
        .sessions
        .into_iter()
        .map(|session| Session {
            is_churning: false,
            pace: None,
            ..session
        })
        .collect()
}

fn describe(session: &Session) -> String {
    let number = |count: Option<u64>| count.map(|count| count.to_string());
    let (key, label) = (session.state.key(), words::label(session));
    let state = if label.eq_ignore_ascii_case(key) {
        key.to_owned()
    } else {
        format!("{key} ({label})")
    };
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
            Some(
                session
                    .fill()
                    .map_or(String::new(), |_| words::percent(session) + ", ")
                    + &words::context(session),
            ),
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
