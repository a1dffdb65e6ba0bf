//! `pitlane history`.

use std::time::Duration;

use anyhow::{anyhow, bail};
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use pitlane_core::text::{printable, printable_json};
use pitlane_core::time;
use pitlane_history::{Query, is_damage, zoned};
use pitlane_host::clock;
use pitlane_host::tuning;
use pitlane_shared::{Command, History, Millis, PastAnswer, PastSession, Tally, words};

use super::arguments::Grouping;
use super::history_csv::as_csv;
use super::output::{complain, say};
use super::progress::Progress;
use super::table::{self, Column, local_time_cell};
use super::width;
use crate::client::Client;
use crate::history;
use crate::settings::{Overrides, Settings, SettingsFile};
use crate::state::paths::Paths;

const TURNS: Column = Column::whole("TURNS").priority(2);
const WORKED: Column = Column::whole("WORKED").priority(6);
const WAITED: Column = Column::whole("WAITED").priority(5);
const UNKNOWN: Column = Column::whole("UNKNOWN").priority(1);
const TOKENS: Column = Column::whole("TOKENS").priority(3);
const COST: Column = Column::whole("COST");
const SESSION_COLUMNS: [Column; 11] = [
    Column::whole("STARTED"),
    Column::name("PROJECT", 10).priority(8),
    Column::whole("AGENT").priority(4),
    TURNS,
    WORKED,
    WAITED,
    UNKNOWN,
    TOKENS,
    COST,
    Column::name("BRANCH", 12).priority(7),
    Column::text("TITLE", 18),
];
const PROGRESS_POLL: Duration = Duration::from_millis(250);

type SessionRow = [String; SESSION_COLUMNS.len()];

#[derive(Clone, Copy)]
pub enum Format {
    Table,
    Totals(Grouping),
    Json,
    Csv,
}

impl Format {
    pub fn from_flags(json: bool, csv: bool, by: Option<Grouping>) -> Self {
        if json {
            Self::Json
        } else if csv {
            Self::Csv
        } else {
            by.map_or(Self::Table, Self::Totals)
        }
    }
}

pub fn clear(paths: &Paths) -> anyhow::Result<()> {
    if let Ok(client) = Client::find(paths) {
        client.command(&Command::ClearHistory)?;
    } else {
        paths.create_state()?;
        // Settings that cannot be read are no reason to keep the history.
        let file = SettingsFile::open(paths, Overrides::default())
            .unwrap_or_else(|_| SettingsFile::defaults());
        history::clear(&paths.history(), &paths.home, &file.current())?;
    }
    say!("The history is erased, and nothing from before now will be read in again.")?;
    Ok(())
}

pub fn show(
    paths: &Paths,
    since: Option<&str>,
    search: Option<String>,
    format: Format,
) -> anyhow::Result<()> {
    let zone = TimeZone::system();
    let now = clock::now();
    let from = match since {
        Some(text) => parse_since(text, now, &zone)?,
        None => 0,
    };
    let settings = SettingsFile::open(paths, Overrides::default())?.current();
    let is_search = search.is_some();
    let query = Query {
        from,
        to: Millis::MAX,
        zone: zone.clone(),
        with_timeline: false,
        search: search.unwrap_or_default(),
    };
    let mut history = read_up_to_date(paths, &query, &settings)?;
    history.to = now;

    let text = match format {
        Format::Json => printable_json(&serde_json::to_string(&history)?),
        Format::Csv => as_csv(&history)?,
        Format::Table if history.sessions.is_empty() && is_search => {
            "No session matches that.".into()
        }
        Format::Table if history.sessions.is_empty() => "There is no history for that time.".into(),
        Format::Table if is_search => as_matches(&history, &zone),
        Format::Table => as_table(&history, &zone),
        Format::Totals(grouping) => as_totals(&history, grouping),
    };
    say!("{}", text.trim_end())?;
    Ok(())
}

/// Gets what is new in the agents' logs into the history first, and warns if some may be missing.
fn read_up_to_date(paths: &Paths, query: &Query, settings: &Settings) -> anyhow::Result<History> {
    let Ok(client) = Client::find(paths) else {
        tuning::apply();
        paths.create_state()?;
        let mut progress = Progress::start();
        let show = move |percent| progress.show(percent);
        let (history, warning) =
            history::import_and_read(&paths.history(), &paths.home, query, settings, show);
        if let Some(warning) = warning {
            complain(&anyhow!(warning));
        }
        return history;
    };
    // Any question about the history makes the sampler catch up, so the answer is not needed.
    client.get(&format!("/api/history?from={}", clock::now()))?;
    let mut progress = Progress::start();
    while progress.is_watched()
        && let Some(percent) = client.board()?.import_percent
    {
        progress.show(percent);
        std::thread::sleep(PROGRESS_POLL);
    }
    drop(progress);
    // It is read here even so, to be in this shell's time zone.
    let read = || history::read(&paths.history(), Some(&paths.home), query, settings);
    let mut history = read();
    if history.as_ref().is_err_and(is_damage) {
        // The sampler repairs the store when it meets the damage itself.
        client.get(&format!("/api/history?from={}&to={}", query.from, query.to))?;
        history = read();
    }
    if let Some(percent) = client.board()?.import_percent {
        complain(&anyhow!(
            "old logs are still being read ({percent}%), so this is not all"
        ));
    }
    history
}

fn parse_since(text: &str, now: Millis, zone: &TimeZone) -> anyhow::Result<Millis> {
    let trimmed = text.trim();
    let today = zoned(now, zone)?.date();
    let local_time: Option<DateTime> = match trimmed {
        "today" => Some(today.into()),
        "yesterday" => Some(today.yesterday()?.into()),
        other => other.parse().ok(),
    };
    // A time that states its own offset comes first, because it also parses as a local one.
    if let Ok(at) = trimmed.parse::<jiff::Timestamp>() {
        return Ok(at.as_millisecond());
    }
    if let Some(local_time) = local_time
        && let Ok(zoned) = local_time.to_zoned_datetime(zone.clone())
    {
        return Ok(zoned.timestamp().as_millisecond());
    }
    if let Ok(span) = humantime::parse_duration(trimmed) {
        return Ok(now.saturating_sub(time::span(span)).max(0));
    }
    bail!(
        "--since takes `today`, `yesterday`, a span such as `7d` or a date such as `2026-12-01`, \
         not `{text}`"
    )
}

fn as_table(history: &History, zone: &TimeZone) -> String {
    let mut rows = Vec::new();
    for session in &history.sessions {
        rows.push(session_row(session, zone));
    }
    rows.push(total_row(&history.total));
    let sessions = table::render(SESSION_COLUMNS, rows);
    if history.answers.is_empty() {
        return sessions;
    }
    format!("{sessions}\n\n{}", answers_table(&history.answers, zone))
}

/// The latest comes last, next to the prompt.
fn as_matches(history: &History, zone: &TimeZone) -> String {
    let mut sessions: Vec<&PastSession> = history.sessions.iter().collect();
    sessions.sort_by_key(|session| session.ended_at);
    let limit = width::of_output();
    let describe = |session: &PastSession| {
        let ended = local_time_cell(session.ended_at, zone);
        let cost = session.tally.cost();
        let facts = [
            Some(&ended),
            Some(&session.tally.name),
            session.branch.as_ref(),
            Some(&cost),
        ];
        let facts: Vec<&str> = facts.into_iter().flatten().map(String::as_str).collect();
        let title = session.title.as_deref().unwrap_or(session.agent_name());
        let resume = session
            .resume_command
            .as_deref()
            .unwrap_or("(no resume command)");
        let mut lines = width::wrap(title, limit, ["", ""]);
        lines.extend(width::wrap(&facts.join(" · "), limit, ["  "; 2]));
        // A break would spoil it for pasting.
        lines.push(format!("  {}", printable(resume)));
        lines.join("\n")
    };
    let descriptions: Vec<String> = sessions.into_iter().map(describe).collect();
    descriptions.join("\n\n")
}

fn as_totals(history: &History, grouping: Grouping) -> String {
    let (name, tallies) = match grouping {
        Grouping::Day => ("DAY", &history.days),
        Grouping::Project => ("PROJECT", &history.projects),
        Grouping::Repository => ("REPOSITORY", &history.repositories),
        Grouping::Branch => ("BRANCH", &history.branches),
        Grouping::Agent => ("AGENT", &history.agents),
        Grouping::Model => ("MODEL", &history.models),
    };
    let name = Column::name(name, 16);
    let total = Tally {
        name: "Total".into(),
        ..history.total.clone()
    };
    let row = |tally: &Tally| {
        let [turns, worked, waited, unknown, tokens, cost] = figures(tally);
        [
            tally.name.clone(),
            turns,
            worked,
            waited,
            unknown,
            tokens,
            cost,
        ]
    };
    let rows = tallies.iter().chain([&total]).map(row);
    if grouping == Grouping::Model {
        // Time is not told apart by model.
        return table::render(
            [name, TOKENS, COST],
            rows.map(|[name, .., tokens, cost]| [name, tokens, cost]),
        );
    }
    table::render([name, TURNS, WORKED, WAITED, UNKNOWN, TOKENS, COST], rows)
}

fn answers_table(answers: &[PastAnswer], zone: &TimeZone) -> String {
    let row = |answer: &PastAnswer| {
        [
            local_time_cell(answer.at, zone),
            answer.name.clone(),
            answer.agent_id.clone(),
            answer.device.clone(),
            answer.kind.clone(),
            answer.decision.clone().unwrap_or_default(),
        ]
    };
    let columns = [
        Column::whole("ANSWERED"),
        Column::name("PROJECT", 10),
        Column::whole("AGENT").priority(1),
        Column::name("DEVICE", 10).priority(3),
        Column::whole("KIND").priority(2),
        Column::whole("DECISION"),
    ];
    table::render(columns, answers.iter().map(row))
}

fn session_row(session: &PastSession, zone: &TimeZone) -> SessionRow {
    let [turns, worked, waited, unknown, tokens, cost] = figures(&session.tally);
    [
        local_time_cell(session.started_at, zone),
        session.tally.name.clone(),
        session.agent_id.clone(),
        turns,
        worked,
        waited,
        unknown,
        tokens,
        cost,
        session.branch.clone().unwrap_or_default(),
        session.title.clone().unwrap_or_default(),
    ]
}

fn total_row(total: &Tally) -> SessionRow {
    let [turns, worked, waited, unknown, tokens, cost] = figures(total);
    [
        "Total".into(),
        total.name.clone(),
        String::new(),
        turns,
        worked,
        waited,
        unknown,
        tokens,
        cost,
        String::new(),
        String::new(),
    ]
}

/// The cells of the columns from [`TURNS`] to [`COST`].
fn figures(tally: &Tally) -> [String; 6] {
    [
        tally.turns.to_string(),
        words::duration(tally.working_ms),
        words::duration(tally.waiting_ms),
        words::duration(tally.unknown_ms),
        words::tokens(tally.tokens.total()),
        tally.cost(),
    ]
}
