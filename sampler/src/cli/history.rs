//! `pitlane history`.

use anyhow::Context;
use jiff::tz::TimeZone;
use pitlane_shared::{Command, History, Millis, PastSession, Tally, words};

use super::{complain, say, table};
use crate::client::Client;
use crate::history::{self, Query};
use crate::paths::Paths;
use crate::settings::{Overrides, SettingsFile};
use crate::text::printable;
use crate::text::printable_json;
use crate::{clock, tuning};

pub enum Format {
    Table,
    Json,
    Csv,
}

pub fn clear(paths: &Paths) -> anyhow::Result<()> {
    match Client::find(paths) {
        Ok(client) => client.command(&Command::ClearHistory).map(drop)?,
        Err(_) => paths
            .create_state()
            .and_then(|()| history::clear(&paths.history()))?,
    }
    Ok(say!(
        "The history is erased, and nothing from before now will be read in again."
    )?)
}

pub fn show(paths: &Paths, since: Option<&str>, format: &Format) -> anyhow::Result<()> {
    let (zone, now) = (TimeZone::system(), clock::now());
    let from = since
        .map(|text| parse_since(text, now, &zone))
        .transpose()?
        .unwrap_or(0);
    let settings = SettingsFile::open(paths, Overrides::default())?.current();
    let remark = match Client::find(paths) {
        // Any question makes the sampler catch up. The answer is then read here, in this shell's time zone.
        Ok(client) => client
            .get(&format!("/api/history?from={now}"))
            .and_then(|_| client.board())
            .map(|board| {
                board.import_percent.map(|percent| {
                    format!("old logs are still being read ({percent}%), so this is not all")
                })
            })?,
        Err(_) => {
            tuning::apply();
            paths
                .create_state()
                .map(|()| history::import(&paths.history(), &paths.home, &settings))?
        }
    };
    let history = history::read(
        &paths.history(),
        &Query {
            from,
            to: Millis::MAX,
            zone: zone.clone(),
            with_timeline: false,
        },
        &settings,
    )?;
    remark
        .into_iter()
        .for_each(|remark| complain(&anyhow::anyhow!(remark)));
    let history = History { to: now, ..history };
    let text = match format {
        Format::Json => printable_json(&serde_json::to_string(&history)?),
        Format::Csv => as_csv(&history)?,
        Format::Table => as_table(&history, &zone),
    };
    Ok(say!("{}", text.trim_end())?)
}

fn parse_since(text: &str, now: Millis, zone: &TimeZone) -> anyhow::Result<Millis> {
    let today = clock::zoned(now, zone)?.date();
    let local = match text.trim() {
        "today" => Some(today.into()),
        "yesterday" => Some(today.yesterday()?.into()),
        other => other.parse::<jiff::civil::DateTime>().ok(),
    };
    let ago = || {
        humantime::parse_duration(text.trim())
            .ok()
            .map(|span| now.saturating_sub(clock::span(span)).max(0))
    };
    let at = clock::parse(text.trim())
        .or_else(|| {
            Some(
                local?
                    .to_zoned_datetime(zone.clone())
                    .ok()?
                    .timestamp()
                    .as_millisecond(),
            )
        })
        .or_else(ago);
    at.with_context(|| {
        format!("--since takes `today`, `yesterday`, a span such as `7d` or a date such as `2026-12-01`, not `{text}`")
    })
}

fn as_table(history: &History, zone: &TimeZone) -> String {
    if history.sessions.is_empty() {
        return "There is no history for that time.".into();
    }
    let row = |start: String, agent: &str, tally: &Tally| {
        let [working, waiting, unknown] =
            [tally.working_ms, tally.waiting_ms, tally.unknown_ms].map(words::duration);
        [
            start,
            tally.name.clone(),
            agent.to_owned(),
            tally.turns.to_string(),
            working,
            waiting,
            unknown,
            words::tokens(tally.tokens.total()),
            tally.cost(),
        ]
    };
    let start = |at| {
        clock::zoned(at, zone)
            .map(|time| time.strftime("%Y-%m-%d %H:%M").to_string())
            .unwrap_or_default()
    };
    let rows = history.sessions.iter().map(|session| {
        row(
            start(session.started_at),
            session.agent.key(),
            &session.tally,
        )
    });
    table::render(
        [
            "STARTED", "PROJECT", "AGENT", "TURNS", "WORKED", "WAITED", "UNKNOWN", "TOKENS", "COST",
        ],
        rows.chain([row("Total".into(), "", &history.total)]),
    )
}

fn as_csv(history: &History) -> anyhow::Result<String> {
    type Column = (&'static str, fn(&PastSession) -> String);
    fn time(at: Millis) -> String {
        jiff::Timestamp::from_millisecond(at)
            .map(|time| time.to_string())
            .unwrap_or_default()
    }
    let columns: [Column; 23] = [
        ("sessionId", |session| as_text(Some(&session.session_id))),
        ("agent", |session| session.agent.key().into()),
        ("host", |session| as_text(Some(&session.host))),
        ("name", |session| as_text(Some(&session.tally.name))),
        ("title", |session| as_text(session.title.as_ref())),
        ("cwd", |session| as_text(session.cwd.as_ref())),
        ("branch", |session| as_text(session.branch.as_ref())),
        ("model", |session| as_text(session.model.as_ref())),
        ("startedAt", |session| time(session.started_at)),
        ("endedAt", |session| time(session.ended_at)),
        ("turns", |session| session.tally.turns.to_string()),
        ("toolCalls", |session| session.tool_calls.to_string()),
        ("outputTokens", |session| session.output_tokens.to_string()),
        ("workingMs", |session| session.tally.working_ms.to_string()),
        ("waitingMs", |session| session.tally.waiting_ms.to_string()),
        ("unknownMs", |session| session.tally.unknown_ms.to_string()),
        ("tokens.input", |session| {
            session.tally.tokens.input.to_string()
        }),
        ("tokens.output", |session| {
            session.tally.tokens.output.to_string()
        }),
        ("tokens.cacheRead", |session| {
            session.tally.tokens.cache_read.to_string()
        }),
        ("tokens.cacheWrite", |session| {
            session.tally.tokens.cache_write.to_string()
        }),
        ("costUsd", |session| {
            session
                .tally
                .cost_usd
                .map(|cost| format!("{cost:.6}"))
                .unwrap_or_default()
        }),
        ("isCostEstimated", |session| {
            session.tally.is_cost_estimated.to_string()
        }),
        ("unpricedTokens", |session| {
            session.tally.unpriced_tokens.to_string()
        }),
    ];
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(columns.map(|(name, _)| name))?;
    history
        .sessions
        .iter()
        .try_for_each(|session| writer.write_record(columns.map(|(_, cell)| cell(session))))?;
    Ok(String::from_utf8(writer.into_inner()?)?)
}

/// A spreadsheet would run a cell that starts like a formula.
fn as_text(text: Option<&String>) -> String {
    let text = text.map(|text| printable(text)).unwrap_or_default();
    if text.trim_start().starts_with(['=', '+', '-', '@']) {
        format!("'{text}")
    } else {
        text
    }
}
