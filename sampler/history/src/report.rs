//! Answers "where did the time go" for a stretch of the store.

use std::collections::BTreeMap;

use jiff::tz::TimeZone;
use pitlane_shared::{Activity, Agent, History, Millis, PastSession, Span, Tally, Tokens, Wait};
use rusqlite::{Connection, Row};

use super::prices::{self, Price};
use super::recorder::Course;
use crate::clock;
use crate::settings::Settings;
use crate::text::{last_part, one_line};

const LONGEST_WAITS: usize = 5;
/// Every time zone's midnight falls on a quarter of an hour.
const BUCKET_MS: Millis = 15 * 60_000;
/// The usual ratio of the four prices, by which an agent's own total is spread over its calls.
const WEIGHTS: Price = [1.0, 5.0, 0.1, 1.25];

pub struct Query {
    pub from: Millis,
    pub to: Millis,
    pub zone: TimeZone,
    pub with_timeline: bool,
}

#[derive(Default)]
struct Tallies(BTreeMap<String, Tally>);

impl Tallies {
    fn add(&mut self, name: &str, tally: &Tally) {
        match self.0.get_mut(name) {
            Some(sum) => sum.add(tally),
            None => drop(self.0.insert(
                name.to_owned(),
                Tally {
                    name: name.to_owned(),
                    ..tally.clone()
                },
            )),
        }
    }

    fn largest_first(self) -> Vec<Tally> {
        let mut tallies: Vec<Tally> = self.0.into_values().collect();
        tallies.sort_by_key(|tally| std::cmp::Reverse((tally.tokens.total(), tally.working_ms)));
        tallies
    }
}

struct Reporter<'a> {
    connection: &'a Connection,
    query: &'a Query,
    settings: &'a Settings,
    days: Tallies,
    models: Tallies,
    waits: Vec<Wait>,
    /// The last day looked up: its start, its end and its date.
    day: (Millis, Millis, String),
}

pub fn report(
    connection: &Connection,
    query: &Query,
    settings: &Settings,
    host: &str,
) -> anyhow::Result<History> {
    let mut reporter = Reporter {
        connection,
        query,
        settings,
        days: Tallies::default(),
        models: Tallies::default(),
        waits: Vec::new(),
        day: Default::default(),
    };
    let (mut history, mut projects, mut agents) = (
        History {
            from: query.from,
            to: query.to,
            ..History::default()
        },
        Tallies::default(),
        Tallies::default(),
    );
    let _snapshot = connection.unchecked_transaction()?;
    let mut statement = connection.prepare("SELECT * FROM sessions INDEXED BY sessions_by_end WHERE ended_at >= ? AND started_at < ? ORDER BY started_at, key")?;
    let mut rows = statement.query([query.from, query.to])?;
    while let Some(row) = rows.next()? {
        let (key, mut session) = (row.get("key")?, read_session(row, host)?);
        let own_cost: Option<(f64, Millis)> = row
            .get::<_, Option<f64>>("own_cost")?
            .zip(row.get("own_cost_at")?);
        reporter.add_time(key, &mut session)?;
        reporter.add_usage(key, own_cost, &mut session)?;
        if session.tally
            == (Tally {
                name: session.tally.name.clone(),
                ..Tally::default()
            })
        {
            continue;
        }
        projects.add(&session.tally.name, &session.tally);
        agents.add(session.agent.title(), &session.tally);
        history.total.add(&session.tally);
        history.sessions.push(if settings.privacy {
            PastSession {
                title: None,
                cwd: None,
                ..session
            }
        } else {
            session
        });
    }
    (history.projects, history.agents, history.models) = (
        projects.largest_first(),
        agents.largest_first(),
        reporter.models.largest_first(),
    );
    Ok(History {
        days: reporter.days.0.into_values().collect(),
        waits: reporter.waits,
        ..history
    })
}

fn read_session(row: &Row, host: &str) -> rusqlite::Result<PastSession> {
    let (agent, cwd) = (
        Agent::from_key(&row.get::<_, String>("agent")?).unwrap_or_default(),
        row.get::<_, Option<String>>("cwd")?,
    );
    Ok(PastSession {
        id: format!("h{}", row.get::<_, i64>("key")?),
        session_id: row.get("session_id")?,
        host: host.to_owned(),
        title: row.get("title")?,
        branch: row.get("branch")?,
        model: row.get("model")?,
        started_at: row.get("started_at")?,
        ended_at: row.get("ended_at")?,
        context_window: row
            .get::<_, Option<i64>>("context_window")?
            .map(i64::unsigned_abs),
        tally: Tally {
            name: one_line(cwd.as_deref().map_or(agent.title(), last_part)),
            ..Tally::default()
        },
        agent,
        cwd,
        ..PastSession::default()
    })
}

impl Reporter<'_> {
    /// The end of the user's day that holds `at`.
    fn enter_day(&mut self, at: Millis) -> anyhow::Result<Millis> {
        if !(self.day.0..self.day.1).contains(&at) {
            let start = clock::zoned(at, &self.query.zone)?.start_of_day()?;
            self.day = (
                start.timestamp().as_millisecond(),
                start
                    .tomorrow()?
                    .start_of_day()?
                    .timestamp()
                    .as_millisecond(),
                start.date().to_string(),
            );
        }
        Ok(self.day.1)
    }

    fn credit(
        &mut self,
        at: Millis,
        tally: &Tally,
        session: &mut PastSession,
    ) -> anyhow::Result<()> {
        self.enter_day(at)?;
        self.days.add(&self.day.2, tally);
        session.tally.add(tally);
        Ok(())
    }

    fn add_time(&mut self, key: i64, session: &mut PastSession) -> anyhow::Result<()> {
        let (
            &Query {
                from,
                to,
                with_timeline,
                ..
            },
            connection,
        ) = (self.query, self.connection);
        let mut logged = Course::default();
        let mut turns = connection.prepare_cached("SELECT started_at, is_continued, course FROM turns WHERE session = ? AND ended_at >= ? AND started_at < ? ORDER BY ended_at")?;
        let mut rows = turns.query([key, from, to])?;
        while let Some(row) = rows.next()? {
            let course: Course = serde_json::from_str(row.get_ref(2)?.as_str()?)?;
            if !row.get::<_, bool>(1)? && row.get::<_, Millis>(0)? >= from {
                self.credit(
                    row.get(0)?,
                    &Tally {
                        turns: 1,
                        ..Tally::default()
                    },
                    session,
                )?;
            }
            logged.spans.extend(course.spans);
            logged.tools.extend(
                course
                    .tools
                    .into_iter()
                    .filter(|(at, ..)| (from..to).contains(at)),
            );
            logged
                .context
                .extend(course.context.into_iter().filter(|(at, _)| *at < to));
        }
        let mut seen = connection.prepare_cached("SELECT started_at, ended_at, activity FROM spans WHERE session = ? AND ended_at >= ? AND started_at < ? ORDER BY started_at")?;
        let span = |row: &Row| {
            Ok(Span(
                row.get(0)?,
                row.get(1)?,
                serde_json::from_value(row.get::<_, String>(2)?.into())
                    .unwrap_or(Activity::Unknown),
            ))
        };
        let observed: Vec<Span> = seen
            .query_map([key, from, to], span)?
            .collect::<Result<_, _>>()?;

        let clip = |Span(start, end, activity)| {
            (end >= from && start < to).then_some(Span(start.max(from), end.min(to), activity))
        };
        let spans: Vec<Span> = overlay(logged.spans, observed)
            .into_iter()
            .filter_map(clip)
            .collect();
        for &span in &spans {
            self.add_span(span, session)?;
        }
        (session.tool_calls, session.context_tokens) = (
            logged.tools.len() as u64,
            logged.context.last().map(|&(_, tokens)| tokens),
        );
        if with_timeline {
            (session.spans, session.tools, session.context) = (spans, logged.tools, logged.context);
        }
        Ok(())
    }

    fn add_span(
        &mut self,
        Span(mut start, end, activity): Span,
        session: &mut PastSession,
    ) -> anyhow::Result<()> {
        if activity == Activity::NeedsYou {
            let place = self
                .waits
                .partition_point(|wait| wait.duration_ms >= end - start);
            self.waits.insert(
                place,
                Wait {
                    name: session.tally.name.clone(),
                    started_at: start,
                    duration_ms: end - start,
                },
            );
            self.waits.truncate(LONGEST_WAITS);
        }
        while start < end {
            let (stop, mut tally) = (self.enter_day(start)?.min(end), Tally::default());
            match activity {
                Activity::Thinking | Activity::Tool => tally.working_ms = stop - start,
                Activity::NeedsYou => tally.waiting_ms = stop - start,
                Activity::Unknown => tally.unknown_ms = stop - start,
                Activity::Error => break,
            }
            self.credit(std::mem::replace(&mut start, stop), &tally, session)?;
        }
        Ok(())
    }

    fn add_usage(
        &mut self,
        key: i64,
        own_cost: Option<(f64, Millis)>,
        session: &mut PastSession,
    ) -> anyhow::Result<()> {
        const SUMS: &str = "total(input), total(output), total(cache_read), total(cache_write)";
        let tokens = |row: &Row| {
            let count = |column| row.get::<_, f64>(column).map(|sum| sum as u64);
            Ok::<_, rusqlite::Error>(Tokens {
                input: count(0)?,
                output: count(1)?,
                cache_read: count(2)?,
                cache_write: count(3)?,
            })
        };
        let (connection, own_until) = (self.connection, own_cost.map_or(0, |(_, at)| at));
        let weigh_all = |(cost, until): (f64, Millis)| {
            let all = connection
                .prepare_cached(&format!(
                    "SELECT {SUMS} FROM usage WHERE session = ? AND at <= ?"
                ))?
                .query_row([key, until], tokens)?;
            Ok::<_, rusqlite::Error>(cost / prices::cost(all, WEIGHTS))
        };
        let dollars_a_weight = own_cost
            .map(weigh_all)
            .transpose()?
            .filter(|rate| rate.is_finite());

        // An agent that knows no price for a model logs a cost of zero.
        let sql = format!(
            "SELECT {SUMS}, min(at), model, is_subagent, nullif(sum(cost), 0), at <= ?4 FROM usage WHERE session = ?1 AND at >= ?2 AND at < ?3 GROUP BY at / {BUCKET_MS}, 6, 7, 9, cost > 0"
        );
        let mut statement = connection.prepare_cached(&sql)?;
        let mut rows = statement.query([key, self.query.from, self.query.to, own_until])?;
        while let Some(row) = rows.next()? {
            let (tokens, model, is_under_own_total) = (
                tokens(row)?,
                row.get::<_, String>(5)?,
                row.get::<_, bool>(8)?,
            );
            let share = dollars_a_weight
                .filter(|_| is_under_own_total)
                .map(|rate| rate * prices::cost(tokens, WEIGHTS));
            let own = row.get::<_, Option<f64>>(7)?.or(share);
            let estimate = || {
                self.settings
                    .price(&model)
                    .or_else(|| prices::listed(&model))
                    .map(|price| prices::cost(tokens, price))
            };
            let cost_usd = own.or_else(estimate);
            let unpriced_tokens = if cost_usd.is_none() {
                tokens.total()
            } else {
                0
            };
            let tally = Tally {
                tokens,
                cost_usd,
                is_cost_estimated: own.is_none() && cost_usd.is_some(),
                unpriced_tokens,
                ..Tally::default()
            };
            session.output_tokens += if row.get(6)? { 0 } else { tokens.output };
            self.models
                .add(if model.is_empty() { "unknown" } else { &model }, &tally);
            self.credit(row.get(4)?, &tally, session)?;
        }
        Ok(())
    }
}

/// The observed spans, and those parts of the logged ones that no observed one covers.
fn overlay(logged: Vec<Span>, observed: Vec<Span>) -> Vec<Span> {
    let mut spans = observed.clone();
    for Span(mut start, end, activity) in logged {
        let is_mark = start == end;
        let first = observed.partition_point(|seen| seen.1 <= start);
        for seen in observed[first..].iter().take_while(|seen| seen.0 < end) {
            spans.extend((start < seen.0).then_some(Span(start, seen.0, activity)));
            start = start.max(seen.1);
        }
        spans.extend((start < end || is_mark).then_some(Span(start, end, activity)));
    }
    spans.sort_by_key(|span| (span.0, span.1));
    spans
}

#[cfg(test)]
mod tests {
    use super::Activity::{NeedsYou, Thinking, Tool, Unknown};
    use super::*;

    #[test]
    fn what_was_seen_replaces_what_the_log_could_not_tell() {
        let merged = overlay(
            vec![Span(0, 10, Thinking), Span(10, 100, Unknown)],
            vec![Span(20, 60, NeedsYou), Span(60, 120, Tool)],
        );
        assert_eq!(
            merged,
            [
                Span(0, 10, Thinking),
                Span(10, 20, Unknown),
                Span(20, 60, NeedsYou),
                Span(60, 120, Tool)
            ]
        );
    }
}
