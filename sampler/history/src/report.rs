//! Reports where the time, the tokens and the money went in some period.

use std::path::Path;

use anyhow::Context;
use pitlane_shared::{Agent, History, Millis, PastSession, Tally};
use rusqlite::{Connection, Row};

use super::policy::Policy;
use super::query::Query;
use super::rows::OwnCost;
use super::timeline::Timeline;
use super::totals::Totals;
use super::{answers, store, usage};
use pitlane_core::text::{last_part, one_line};

/// Makes a report from the store at `path`.
pub fn read(path: &Path, query: &Query, policy: &Policy) -> anyhow::Result<History> {
    store::open_for_reading(path)
        .and_then(|connection| report(&connection, query, policy))
        .with_context(|| format!("cannot read the history in {}", path.display()))
}

fn report(connection: &Connection, query: &Query, policy: &Policy) -> anyhow::Result<History> {
    const SESSIONS: &str = "
        SELECT * FROM sessions INDEXED BY sessions_by_end
        WHERE ended_at >= ? AND started_at < ?
        ORDER BY started_at, key";
    // Within one transaction, all queries see the store as it was at one moment.
    let _snapshot = connection.unchecked_transaction()?;
    let mut totals = Totals::new(query);
    let mut statement = connection.prepare(SESSIONS)?;
    let mut rows = statement.query([query.from, query.to])?;
    while let Some(row) = rows.next()? {
        let key = row.get("key")?;
        let mut session = read_session(row, key, &policy.host)?;
        let own_cost = read_own_cost(row)?;

        let timeline = Timeline::read(connection, key, query)?;
        totals.add_timeline(&mut session, timeline)?;
        for group in usage::read(connection, key, own_cost, query, policy)? {
            totals.add_usage(&mut session, &group)?;
        }
        if !is_empty(&session.tally) {
            totals.add_session(session);
        }
    }
    Ok(History {
        answers: answers::read(connection, query.from, query.to)?,
        ..totals.into_history()
    })
}

/// The session's figures are left at zero.
fn read_session(row: &Row, key: i64, host: &str) -> rusqlite::Result<PastSession> {
    let agent_key: String = row.get("agent")?;
    let agent = Agent::from_key(&agent_key).unwrap_or_default();
    let cwd: Option<String> = row.get("cwd")?;
    let project = one_line(cwd.as_deref().map_or(agent.title(), last_part));
    let context_window: Option<i64> = row.get("context_window")?;
    Ok(PastSession {
        id: format!("h{key}"),
        session_id: row.get("session_id")?,
        agent,
        host: host.to_owned(),
        title: row.get("title")?,
        cwd,
        branch: row.get("branch")?,
        model: row.get("model")?,
        started_at: row.get("started_at")?,
        ended_at: row.get("ended_at")?,
        context_window: context_window.map(i64::unsigned_abs),
        tally: Tally {
            name: project,
            ..Tally::default()
        },
        ..PastSession::default()
    })
}

fn read_own_cost(row: &Row) -> rusqlite::Result<Option<OwnCost>> {
    let dollars: Option<f64> = row.get("own_cost")?;
    let until: Option<Millis> = row.get("own_cost_at")?;
    Ok(match (dollars, until) {
        (Some(dollars), Some(until)) => Some(OwnCost { dollars, until }),
        _ => None,
    })
}

/// Whether the tally has nothing but a name.
fn is_empty(tally: &Tally) -> bool {
    let empty = Tally {
        name: tally.name.clone(),
        ..Tally::default()
    };
    *tally == empty
}
