//! Reads what one session did in the period of a query: what its log says, corrected by what the
//! sampler saw.

use pitlane_shared::{Activity, Millis, Span};
use rusqlite::{Connection, Row};

use super::query::Query;
use super::rows::Course;

#[derive(Default)]
pub struct Timeline {
    /// The start of each turn that began in the period.
    pub turn_starts: Vec<Millis>,
    /// What happened in all its turns together.
    pub course: Course,
}

impl Timeline {
    pub fn read(connection: &Connection, session_key: i64, query: &Query) -> anyhow::Result<Self> {
        let mut timeline = read_logged(connection, session_key, query)?;
        let observed = read_observed(connection, session_key, query)?;
        timeline.course.spans = overlay(timeline.course.spans, observed)
            .into_iter()
            .filter_map(|span| clip(span, query))
            .collect();
        Ok(timeline)
    }
}

/// The timeline according to the session's log alone.
fn read_logged(
    connection: &Connection,
    session_key: i64,
    query: &Query,
) -> anyhow::Result<Timeline> {
    const SQL: &str = "
        SELECT started_at, is_continued, course FROM turns
        WHERE session = ? AND ended_at >= ? AND started_at < ?
        ORDER BY ended_at";
    let period = query.from..query.to;
    let mut timeline = Timeline::default();
    let mut statement = connection.prepare_cached(SQL)?;
    let mut rows = statement.query([session_key, query.from, query.to])?;
    while let Some(row) = rows.next()? {
        let started_at: Millis = row.get(0)?;
        let is_continued: bool = row.get(1)?;
        let mut course: Course = serde_json::from_str(row.get_ref(2)?.as_str()?)?;
        if !is_continued && started_at >= query.from {
            timeline.turn_starts.push(started_at);
        }
        course.tools.retain(|(at, ..)| period.contains(at));
        course.context.retain(|(at, _)| *at < query.to);
        timeline.course.spans.extend(course.spans);
        timeline.course.tools.extend(course.tools);
        timeline.course.context.extend(course.context);
    }
    Ok(timeline)
}

/// The spans that the sampler saw, the earliest first.
fn read_observed(
    connection: &Connection,
    session_key: i64,
    query: &Query,
) -> rusqlite::Result<Vec<Span>> {
    const SQL: &str = "
        SELECT started_at, ended_at, activity FROM spans
        WHERE session = ? AND ended_at >= ? AND started_at < ?
        ORDER BY started_at";
    let mut statement = connection.prepare_cached(SQL)?;
    let spans = statement.query_map([session_key, query.from, query.to], read_span)?;
    spans.collect()
}

fn read_span(row: &Row) -> rusqlite::Result<Span> {
    let start = row.get(0)?;
    let end = row.get(1)?;
    let activity_name: String = row.get(2)?;
    let activity = serde_json::from_value(activity_name.into()).unwrap_or(Activity::Unknown);
    Ok(Span(start, end, activity))
}

/// The part of `span` that is in the period of `query`.
fn clip(span: Span, query: &Query) -> Option<Span> {
    let Span(start, end, activity) = span;
    if end < query.from || start >= query.to {
        return None;
    }
    Some(Span(start.max(query.from), end.min(query.to), activity))
}

/// The observed spans, and those parts of the logged ones that no observed one covers.
fn overlay(logged: Vec<Span>, observed: Vec<Span>) -> Vec<Span> {
    let mut spans = observed.clone();
    for Span(mut start, end, activity) in logged {
        let is_instant = start == end;
        let first_overlap = observed.partition_point(|&Span(_, seen_end, _)| seen_end <= start);
        for &Span(seen_start, seen_end, _) in &observed[first_overlap..] {
            if seen_start >= end {
                break;
            }
            if start < seen_start {
                spans.push(Span(start, seen_start, activity));
            }
            start = start.max(seen_end);
        }
        if start < end || is_instant {
            spans.push(Span(start, end, activity));
        }
    }
    spans.sort_by_key(|&Span(start, end, _)| (start, end));
    spans
}

#[cfg(test)]
mod tests {
    use super::Activity::{NeedsYou, Thinking, Tool, Unknown};
    use super::*;

    #[test]
    fn what_was_seen_replaces_what_the_log_could_not_tell() {
        let logged = vec![Span(0, 10, Thinking), Span(10, 100, Unknown)];
        let observed = vec![Span(20, 60, NeedsYou), Span(60, 120, Tool)];
        assert_eq!(
            overlay(logged, observed),
            [
                Span(0, 10, Thinking),
                Span(10, 20, Unknown),
                Span(20, 60, NeedsYou),
                Span(60, 120, Tool)
            ]
        );
    }
}
