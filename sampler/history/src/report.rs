//! Reports where the time, the tokens and the money went in some period.

use std::path::Path;

use anyhow::Context;
use pitlane_agents::all;
use pitlane_core::privacy;
use pitlane_core::text::{last_part, one_line};
use pitlane_shared::{History, Millis, PastSession, Tally};
use rusqlite::{Connection, Row};

use super::policy::Policy;
use super::query::Query;
use super::rows::OwnCost;
use super::store::{self, Fact};
use super::timeline::Timeline;
use super::totals::{Place, Totals};
use super::usage::Pricer;
use super::{answers, clock};

/// Gives the command that takes a session up again, from the path of its log.
pub type ResumeCommand<'a> = &'a mut dyn FnMut(&PastSession, &Path) -> Option<String>;

/// Makes a report from the store at `path`.
pub fn read(
    path: &Path,
    query: &Query,
    policy: &Policy,
    resume: ResumeCommand,
) -> anyhow::Result<History> {
    store::open_for_reading(path)
        .and_then(|connection| read_from(&connection, query, policy, resume))
        .with_context(|| format!("cannot read the history in {}", path.display()))
}

pub fn read_from(
    connection: &Connection,
    asked: &Query,
    policy: &Policy,
    resume: ResumeCommand,
) -> anyhow::Result<History> {
    const SESSIONS: &str = "
        SELECT sessions.*, path, own_cost_weight, repository
        FROM sessions INDEXED BY sessions_by_end
        LEFT JOIN main_logs ON session = key
        LEFT JOIN folders USING (cwd)
        WHERE ended_at >= ? AND started_at < ?
        ORDER BY started_at, key";
    // Within one transaction, all queries see the store as it was at one moment.
    let _snapshot = connection.unchecked_transaction()?;
    let query = &within_retention(connection, asked)?;
    let mut totals = Totals::new(query);
    let mut pricer = Pricer::new(&policy.prices);
    let mut statement = connection.prepare(SESSIONS)?;
    let mut rows = statement.query([query.from, query.to])?;
    while let Some(row) = rows.next()? {
        let key = row.get("key")?;
        let mut session = read_session(row, key, &policy.host)?;
        let repository: Option<String> = row.get("repository")?;
        session.repository = repository.as_deref().map(last_part).map(one_line);
        let project = session
            .cwd
            .clone()
            .unwrap_or_else(|| session.tally.name.clone());
        let place = Place {
            repository: repository.unwrap_or_else(|| project.clone()),
            project,
        };
        let log: Option<String> = row.get("path")?;
        session.resume_command = log.and_then(|log| resume(&session, Path::new(&log)));
        // This comes before the search, which could otherwise find out what is hidden.
        if policy.privacy {
            privacy::hide_in_past_session(&mut session);
        }
        if session.matches(&query.search) {
            let timeline = Timeline::read(connection, key, query)?;
            let calls = pricer.read(connection, key, read_own_cost(row)?, query.from..query.to)?;
            totals.add_session(session, place, timeline, &calls)?;
        }
    }
    Ok(History {
        from: asked.from,
        to: asked.to,
        answers: answers::read(connection, query.from, query.to)?,
        ..totals.into_history(policy.privacy)
    })
}

/// What is too old stays in the store for a while, in case that is a mistake.
fn within_retention(connection: &Connection, query: &Query) -> rusqlite::Result<Query> {
    let oldest_shown = match Fact::RetentionInForce.read(connection)? {
        0 => 0,
        retention => clock::now() - retention,
    };
    Ok(Query {
        from: query.from.max(oldest_shown),
        ..query.clone()
    })
}

/// The session's figures are left at zero.
fn read_session(row: &Row, key: i64, host: &str) -> rusqlite::Result<PastSession> {
    let agent_id: String = row.get("agent")?;
    let agent = all::badge_of(&agent_id);
    let cwd: Option<String> = row.get("cwd")?;
    let project = one_line(cwd.as_deref().map_or(agent.title.as_str(), last_part));
    let context_window: Option<i64> = row.get("context_window")?;
    Ok(PastSession {
        id: format!("h{key}"),
        session_id: row.get("session_id")?,
        agent: agent.released_name,
        agent_id: agent.id,
        agent_title: agent.title,
        livery: agent.livery,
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
    let weight = row.get("own_cost_weight")?;
    let stated = dollars.zip(until);
    Ok(stated.map(|(dollars, until)| OwnCost {
        dollars,
        until,
        weight,
    }))
}
