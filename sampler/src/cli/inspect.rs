//! `pitlane inspect`: one log, recognised by its content, as of its last line.

use std::path::{Path, PathBuf};

use anyhow::Context;
use pitlane_agents::agent::KnownAgent;
use pitlane_agents::recognise::read_any;
use pitlane_core::engine::Engine;
use pitlane_core::observation::{LogUpdate, Observation, SubagentLog};
use pitlane_core::reading::{Reading, Task};
use pitlane_core::session::{SessionKey, Sighting};
use pitlane_core::text::{printable, printable_json};
use pitlane_shared::{Millis, Session, words};

use super::output::say;
use crate::settings::{Overrides, Settings, SettingsFile};
use crate::state::paths::Paths;
use crate::watcher;

/// The log is judged this long after its last line, when no doubt about a turn's end is left.
const SETTLED_MS: Millis = 60_000;

/// The file that is inspected.
struct Log<'a> {
    path: &'a Path,
    agent: &'static KnownAgent,
    /// The agent's folder, whose settings may give the context window.
    home: Option<PathBuf>,
}

pub fn run(path: &Path, as_json: bool) -> anyhow::Result<()> {
    let paths = Paths::find().ok();
    let settings = match &paths {
        Some(paths) => SettingsFile::open(paths, Overrides::default())?
            .current()
            .without_privacy(),
        None => Settings::default(),
    };
    let (agent, readings) =
        read_any(path).with_context(|| format!("cannot inspect {}", path.display()))?;
    let home = paths.and_then(|paths| {
        settings
            .homes(agent.description, &paths.home)
            .into_iter()
            .next()
    });
    let sessions = Log { path, agent, home }.judge(readings, &settings);
    let text = if as_json {
        printable_json(&serde_json::to_string_pretty(&sessions)?)
    } else {
        let descriptions: Vec<String> = sessions.iter().map(describe).collect();
        descriptions.join("\n\n")
    };
    say!("{text}")?;
    Ok(())
}

pub fn redact(path: &Path) -> anyhow::Result<()> {
    pitlane_agents::redact::write(path, &mut std::io::stdout().lock())
        .with_context(|| format!("cannot redact {}", path.display()))
}

impl Log<'_> {
    fn judge(&self, readings: Vec<Reading>, settings: &Settings) -> Vec<Session> {
        let last_times = readings
            .iter()
            .map(|reading| reading.at.max(reading.phase_at));
        let now = last_times.max().unwrap_or(0) + SETTLED_MS;
        let system = watcher::system();
        let mut engine = Engine::new(settings.rules(), settings.host_name(), false, now);
        for (place, reading) in readings.into_iter().enumerate() {
            let key = SessionKey::with_id(self.agent.description.id, &place.to_string());
            let sighting = Sighting {
                cwd: self.agent.archive.folder_of(self.path),
                home: self.home.clone(),
                ..Sighting::of(self.agent.description)
            };
            let assumed_window = self
                .agent
                .source
                .assumed_window(&reading, &sighting, system);
            let subagents = reading
                .tasks
                .iter()
                .map(|task| self.subagent(task, now))
                .collect();
            let update = LogUpdate {
                reading: Box::new(reading),
                assumed_window,
                is_history: true,
            };
            engine.observe(Observation::Sighted(key.clone(), Box::new(sighting)), now);
            engine.observe(Observation::Subagents(key.clone(), subagents), now);
            engine.observe(Observation::Log(key, update), now);
        }
        engine.step(now);
        let (mut board, _) = engine.board();
        // A file says nothing of a process.
        for session in &mut board.sessions {
            session.is_churning = false;
            session.pace = None;
        }
        board.sessions
    }

    fn subagent(&self, task: &Task, now: Millis) -> SubagentLog {
        SubagentLog {
            task_id: task.id.clone(),
            nested: None,
            reading: Box::default(),
            is_finished: self.has_finished(task, now),
        }
    }

    /// Some agents record a subagent's end only in its own log. With no word of that log, it is
    /// not claimed to run.
    fn has_finished(&self, task: &Task, now: Millis) -> bool {
        let source = self.agent.source;
        let logs = source.subagent_logs(&self.path.to_owned().into(), task);
        let Some(log) = logs.first() else {
            return true;
        };
        let mut feed = source.open(log);
        feed.advance().is_ok()
            && feed.reading().outcome().is_some()
            && feed.reading().phase_at < now
    }
}

fn describe(session: &Session) -> String {
    let number = |count: Option<u64>| count.map(|count| count.to_string());
    let key = session.state.key();
    let label = words::label(session);
    let state = if label.eq_ignore_ascii_case(key) {
        key.to_owned()
    } else {
        format!("{key} ({label})")
    };
    let context = match session.fill() {
        Some(_) => format!("{}, {}", words::percent(session), words::context(session)),
        None => words::context(session),
    };
    let rows = [
        ("Agent", Some(session.agent_name().to_owned())),
        ("Session", session.session_id.clone()),
        ("Title", session.title.clone()),
        ("Folder", session.cwd.clone()),
        ("Branch", session.branch.clone()),
        ("Model", session.model.clone()),
        ("State", Some(state)),
        ("Context", Some(context)),
        ("Tool calls", number(session.tool_calls)),
        ("Output tokens", number(session.output_tokens)),
        ("Skipped lines", number(Some(session.skipped_lines))),
    ];
    let mut lines = Vec::new();
    for (name, value) in rows {
        if let Some(value) = value {
            lines.push(format!("{name:<15}{}", printable(&value)));
        }
    }
    lines.join("\n")
}
