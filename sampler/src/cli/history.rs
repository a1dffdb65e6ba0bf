//! `pitlane history`.

use anyhow::{anyhow, bail};
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use pitlane_core::time;
use pitlane_shared::{Command, History, Millis, PastAnswer, PastSession, Tally, words};

use super::output::{complain, say};
use super::table;
use crate::client::Client;
use crate::history;
use crate::settings::{Overrides, Settings, SettingsFile};
use crate::state::paths::Paths;
use pitlane_core::text::{printable, printable_json};
use pitlane_history::{Query, zoned};
use pitlane_host::clock;
use pitlane_host::tuning;

const TABLE_HEADING: [&str; 9] = [
    "STARTED", "PROJECT", "AGENT", "TURNS", "WORKED", "WAITED", "UNKNOWN", "TOKENS", "COST",
];

#[derive(Clone, Copy)]
pub enum Format {
    Table,
    Json,
    Csv,
}

impl Format {
    pub fn from_flags(json: bool, csv: bool) -> Self {
        if json {
            Self::Json
        } else if csv {
            Self::Csv
        } else {
            Self::Table
        }
    }
}

pub fn clear(paths: &Paths) -> anyhow::Result<()> {
    if let Ok(client) = Client::find(paths) {
        client.command(&Command::ClearHistory)?;
    } else {
        paths.create_state()?;
        pitlane_history::clear(&paths.history())?;
    }
    say!("The history is erased, and nothing from before now will be read in again.")?;
    Ok(())
}

pub fn show(paths: &Paths, since: Option<&str>, format: Format) -> anyhow::Result<()> {
    let zone = TimeZone::system();
    let now = clock::now();
    let from = match since {
        Some(text) => parse_since(text, now, &zone)?,
        None => 0,
    };
    let settings = SettingsFile::open(paths, Overrides::default())?.current();
    let warning = bring_up_to_date(paths, &settings, now)?;

    // The history is read here even if a sampler runs, so that it is in this shell's time zone.
    let query = Query {
        from,
        to: Millis::MAX,
        zone: zone.clone(),
        with_timeline: false,
    };
    let mut history = history::read(&paths.history(), &query, &settings)?;
    history.to = now;

    if let Some(warning) = warning {
        complain(&anyhow!(warning));
    }
    let text = match format {
        Format::Json => printable_json(&serde_json::to_string(&history)?),
        Format::Csv => as_csv(&history)?,
        Format::Table => as_table(&history, &zone),
    };
    say!("{}", text.trim_end())?;
    Ok(())
}

/// Gets what is new in the agents' logs into the history. Returns a warning if some may be missing.
fn bring_up_to_date(
    paths: &Paths,
    settings: &Settings,
    now: Millis,
) -> anyhow::Result<Option<String>> {
    let Ok(client) = Client::find(paths) else {
        tuning::apply();
        paths.create_state()?;
        return Ok(history::import(&paths.history(), &paths.home, settings));
    };
    // Any question about the history makes the sampler catch up, so the answer is not needed.
    client.get(&format!("/api/history?from={now}"))?;
    let import_percent = client.board()?.import_percent;
    let warning = import_percent
        .map(|percent| format!("old logs are still being read ({percent}%), so this is not all"));
    Ok(warning)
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
    if history.sessions.is_empty() {
        return "There is no history for that time.".into();
    }
    let mut rows = Vec::new();
    for session in &history.sessions {
        let started = local_time_cell(session.started_at, zone);
        rows.push(table_row(started, session.agent.key(), &session.tally));
    }
    rows.push(table_row("Total".into(), "", &history.total));
    let sessions = table::render(TABLE_HEADING, rows);
    if history.answers.is_empty() {
        return sessions;
    }
    format!("{sessions}\n\n{}", answers_table(&history.answers, zone))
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
    let heading = ["ANSWERED", "PROJECT", "AGENT", "DEVICE", "KIND", "DECISION"];
    table::render(heading, answers.iter().map(row))
}

fn table_row(started: String, agent: &str, tally: &Tally) -> [String; TABLE_HEADING.len()] {
    [
        started,
        tally.name.clone(),
        agent.to_owned(),
        tally.turns.to_string(),
        words::duration(tally.working_ms),
        words::duration(tally.waiting_ms),
        words::duration(tally.unknown_ms),
        words::tokens(tally.tokens.total()),
        tally.cost(),
    ]
}

fn local_time_cell(at: Millis, zone: &TimeZone) -> String {
    zoned(at, zone)
        .map(|time| time.strftime("%Y-%m-%d %H:%M").to_string())
        .unwrap_or_default()
}

struct CsvColumn {
    name: &'static str,
    cell: fn(&PastSession) -> String,
}

fn csv_columns() -> [CsvColumn; 23] {
    fn column(name: &'static str, cell: fn(&PastSession) -> String) -> CsvColumn {
        CsvColumn { name, cell }
    }
    [
        column("sessionId", |past| text_cell(Some(&past.session_id))),
        column("agent", |past| past.agent.key().into()),
        column("host", |past| text_cell(Some(&past.host))),
        column("name", |past| text_cell(Some(&past.tally.name))),
        column("title", |past| text_cell(past.title.as_deref())),
        column("cwd", |past| text_cell(past.cwd.as_deref())),
        column("branch", |past| text_cell(past.branch.as_deref())),
        column("model", |past| text_cell(past.model.as_deref())),
        column("startedAt", |past| timestamp_cell(past.started_at)),
        column("endedAt", |past| timestamp_cell(past.ended_at)),
        column("turns", |past| past.tally.turns.to_string()),
        column("toolCalls", |past| past.tool_calls.to_string()),
        column("outputTokens", |past| past.output_tokens.to_string()),
        column("workingMs", |past| past.tally.working_ms.to_string()),
        column("waitingMs", |past| past.tally.waiting_ms.to_string()),
        column("unknownMs", |past| past.tally.unknown_ms.to_string()),
        column("tokens.input", |past| past.tally.tokens.input.to_string()),
        column("tokens.output", |past| past.tally.tokens.output.to_string()),
        column("tokens.cacheRead", |past| {
            past.tally.tokens.cache_read.to_string()
        }),
        column("tokens.cacheWrite", |past| {
            past.tally.tokens.cache_write.to_string()
        }),
        column("costUsd", |past| cost_cell(past.tally.cost_usd)),
        column("isCostEstimated", |past| {
            past.tally.is_cost_estimated.to_string()
        }),
        column("unpricedTokens", |past| {
            past.tally.unpriced_tokens.to_string()
        }),
    ]
}

fn as_csv(history: &History) -> anyhow::Result<String> {
    let columns = csv_columns();
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(columns.iter().map(|column| column.name))?;
    for session in &history.sessions {
        writer.write_record(columns.iter().map(|column| (column.cell)(session)))?;
    }
    let bytes = writer.into_inner()?;
    Ok(String::from_utf8(bytes)?)
}

/// Puts an apostrophe before text that starts like a formula, because a spreadsheet would run it.
fn text_cell(text: Option<&str>) -> String {
    let text = text.map(printable).unwrap_or_default();
    if text.trim_start().starts_with(['=', '+', '-', '@']) {
        format!("'{text}")
    } else {
        text
    }
}

fn timestamp_cell(at: Millis) -> String {
    jiff::Timestamp::from_millisecond(at)
        .map(|time| time.to_string())
        .unwrap_or_default()
}

fn cost_cell(cost_usd: Option<f64>) -> String {
    cost_usd
        .map(|cost| format!("{cost:.6}"))
        .unwrap_or_default()
}
