//! `pitlane history --csv`.

use pitlane_core::text::printable;
use pitlane_shared::{History, Millis, PastSession};

struct CsvColumn {
    name: &'static str,
    cell: fn(&PastSession) -> String,
}

fn csv_columns() -> [CsvColumn; 26] {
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
        column("repository", |past| text_cell(past.repository.as_deref())),
        column("resumeCommand", |past| {
            text_cell(past.resume_command.as_deref())
        }),
        column("agentId", |past| text_cell(Some(&past.agent_id))),
    ]
}

pub fn as_csv(history: &History) -> anyhow::Result<String> {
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
