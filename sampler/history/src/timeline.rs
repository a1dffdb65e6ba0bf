//! Reads what one session did in the period of a query: what its logs say, corrected by what the
//! sampler saw.

use pitlane_shared::{Activity, Millis, Session, SessionPatch, Span};
use rusqlite::{Connection, Row};

use super::query::Query;
use super::rows::{Course, Look};
use super::store::packed;

#[derive(Default)]
pub struct Timeline {
    /// The start of each turn that began in the period.
    pub turn_starts: Vec<Millis>,
    /// What happened in all its turns together.
    pub course: Course,
    /// Those that reach into the period, each whole.
    pub waits: Vec<Span>,
}

impl Timeline {
    pub fn read(connection: &Connection, session_key: i64, query: &Query) -> anyhow::Result<Self> {
        let (mut timeline, of_subagents) = read_logged(connection, session_key, query)?;
        let course = &mut timeline.course;
        let observed = in_sequence(read_observed(connection, session_key, query)?);
        let seen_looks = read_looks(connection, session_key, query)?;
        if !seen_looks.is_empty() {
            course.looks.retain(|&(at, _)| !is_within(&observed, at));
        }
        course.looks.extend(seen_looks);
        course.looks.sort_by_key(|&(at, _)| at);

        let logged = std::mem::take(&mut course.spans);
        let seen = with_short_calls(observed, &logged);
        let of_main_thread = overlay(logged, seen);
        let spans = overlay(in_sequence(of_subagents), of_main_thread);
        for span in spans {
            let Some(part) = clip(span, query) else {
                continue;
            };
            course.spans.push(part);
            if span.2 == Activity::NeedsYou {
                timeline.waits.push(span);
            }
        }
        Ok(timeline)
    }

    /// The branch that it was on, or else the first that is known.
    pub fn branch_at(&self, at: Millis) -> Option<&str> {
        let looks = &self.course.looks;
        let (before, after) = looks.split_at(looks.partition_point(|&(since, _)| since <= at));
        let mut nearest_first = before.iter().rev().chain(after);
        nearest_first.find_map(|(_, look)| look.branch.as_deref())
    }
}

/// The steps that give a car its looks.
pub fn patches(looks: Vec<(Millis, Look)>) -> Vec<(Millis, SessionPatch)> {
    let mut patches = Vec::new();
    let mut car = Session::default();
    for (at, look) in looks {
        let next = look.put_on(&car);
        if next != car {
            patches.push((at, next.patch_from(Some(&car))));
            car = next;
        }
    }
    patches
}

/// The timeline according to the session's own log, and the spans of its subagents.
fn read_logged(
    connection: &Connection,
    session_key: i64,
    query: &Query,
) -> anyhow::Result<(Timeline, Vec<Span>)> {
    const SQL: &str = "
        SELECT started_at, is_continued, is_subagent, course, ended_at FROM courses
        WHERE session = ?1 AND ended_at >= ?2 AND started_at < ?3
        UNION ALL
        SELECT started_at, is_continued, 0, course, ended_at FROM turns
        WHERE session = ?1 AND ended_at >= ?2 AND started_at < ?3
        ORDER BY ended_at";
    let period = query.from..query.to;
    let mut timeline = Timeline::default();
    let mut of_subagents = Vec::new();
    let mut statement = connection.prepare_cached(SQL)?;
    let mut rows = statement.query([session_key, query.from, query.to])?;
    while let Some(row) = rows.next()? {
        let started_at: Millis = row.get(0)?;
        let is_continued: bool = row.get(1)?;
        let is_subagent: bool = row.get(2)?;
        let mut course = packed::unpack(row.get_ref(3)?)?;
        if is_subagent {
            let is_work = |span: &Span| !matches!(span.2, Activity::Error | Activity::NeedsYou);
            of_subagents.extend(course.spans.into_iter().filter(is_work));
            continue;
        }
        if !is_continued && started_at >= query.from {
            timeline.turn_starts.push(started_at);
        }
        course.tools.retain(|(at, ..)| period.contains(at));
        course.context.retain(|(at, _)| *at < query.to);
        timeline.course.spans.extend(course.spans);
        timeline.course.tools.extend(course.tools);
        timeline.course.context.extend(course.context);
        timeline.course.looks.extend(course.looks);
    }
    Ok((timeline, of_subagents))
}

/// The spans that the sampler saw.
fn read_observed(
    connection: &Connection,
    session_key: i64,
    query: &Query,
) -> rusqlite::Result<Vec<Span>> {
    const SQL: &str = "
        SELECT started_at, ended_at, activity FROM spans
        WHERE session = ? AND ended_at >= ? AND started_at < ?";
    let mut statement = connection.prepare_cached(SQL)?;
    let spans = statement.query_map([session_key, query.from, query.to], read_span)?;
    spans.collect()
}

/// The looks that the sampler saw, from the last before the period on.
fn read_looks(
    connection: &Connection,
    session_key: i64,
    query: &Query,
) -> anyhow::Result<Vec<(Millis, Look)>> {
    const SQL: &str = "
        SELECT at, look FROM looks
        WHERE session = ?1 AND at < ?3
          AND at >= coalesce((SELECT max(at) FROM looks WHERE session = ?1 AND at <= ?2), 0)";
    let mut looks = Vec::new();
    let mut statement = connection.prepare_cached(SQL)?;
    let mut rows = statement.query([session_key, query.from, query.to])?;
    while let Some(row) = rows.next()? {
        looks.push((
            row.get(0)?,
            serde_json::from_slice(row.get_ref(1)?.as_bytes()?)?,
        ));
    }
    Ok(looks)
}

fn read_span(row: &Row) -> rusqlite::Result<Span> {
    let start = row.get(0)?;
    let end = row.get(1)?;
    let activity_name: String = row.get(2)?;
    let activity = serde_json::from_value(activity_name.into()).unwrap_or(Activity::Unknown);
    Ok(Span(start, end, activity))
}

/// Sorts spans, and makes them follow one another. Where two overlap, the later one takes over,
/// and if they are of one activity they become one.
fn in_sequence(mut spans: Vec<Span>) -> Vec<Span> {
    spans.sort_by_key(|&Span(start, end, _)| (start, end));
    let mut sequence: Vec<Span> = Vec::new();
    for Span(start, end, activity) in spans {
        match sequence.last_mut() {
            Some(last) if start <= last.1 && last.2 == activity => last.1 = last.1.max(end),
            Some(last) if end <= last.1 && start < last.1 => {}
            Some(last) => {
                last.1 = last.1.min(start);
                sequence.push(Span(start, end.max(start), activity));
            }
            None => sequence.push(Span(start, end.max(start), activity)),
        }
    }
    sequence
}

/// What the sampler stores as thinking goes on through the short tool calls that a log tells of.
fn with_short_calls(observed: Vec<Span>, logged: &[Span]) -> Vec<Span> {
    let is_in_thinking = |&Span(start, end, _): &Span| {
        let first_after = observed.partition_point(|span| span.0 <= start);
        let around = observed[..first_after].last();
        around.is_some_and(|span| span.2 == Activity::Thinking && end <= span.1)
    };
    let calls = logged.iter().filter(|span| span.2 == Activity::Tool);
    let calls = in_sequence(calls.copied().filter(is_in_thinking).collect());
    overlay(observed, calls)
}

fn is_within(sequence: &[Span], at: Millis) -> bool {
    let first_after = sequence.partition_point(|span| span.0 <= at);
    sequence[..first_after]
        .last()
        .is_some_and(|span| at <= span.1)
}

/// The part of `span` that is in the period of `query`.
fn clip(span: Span, query: &Query) -> Option<Span> {
    let Span(start, end, activity) = span;
    if end < query.from || start >= query.to {
        return None;
    }
    Some(Span(start.max(query.from), end.min(query.to), activity))
}

/// The spans `above`, which are in order, and those parts of the spans `below` that they do not cover.
fn overlay(below: Vec<Span>, above: Vec<Span>) -> Vec<Span> {
    let mut spans = above.clone();
    for Span(mut start, end, activity) in below {
        let is_instant = start == end;
        let first_overlap = above.partition_point(|&Span(_, its_end, _)| its_end <= start);
        for &Span(its_start, its_end, _) in &above[first_overlap..] {
            if its_start >= end {
                break;
            }
            if start < its_start {
                spans.push(Span(start, its_start, activity));
            }
            start = start.max(its_end);
        }
        if start < end || (is_instant && start == end) {
            spans.push(Span(start, end, activity));
        }
    }
    spans.sort_by_key(|&Span(start, end, _)| (start, end));
    join_waits(spans)
}

/// A wait that was partly seen and partly logged is one wait.
fn join_waits(mut spans: Vec<Span>) -> Vec<Span> {
    spans.dedup_by(|next, last| {
        let is_one =
            (last.2, next.2) == (Activity::NeedsYou, Activity::NeedsYou) && next.0 <= last.1;
        if is_one {
            last.1 = last.1.max(next.1);
        }
        is_one
    });
    spans
}

#[cfg(test)]
mod tests {
    use super::Activity::{Error, NeedsYou, Thinking, Tool, Unknown};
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

    #[test]
    fn a_logged_call_shows_within_thinking_and_never_within_a_wait() {
        let logged = [
            Span(10, 20, Tool),
            Span(30, 40, Unknown),
            Span(60, 70, Tool),
        ];
        let observed = vec![Span(0, 50, Thinking), Span(50, 80, NeedsYou)];
        assert_eq!(
            with_short_calls(observed, &logged),
            [
                Span(0, 10, Thinking),
                Span(10, 20, Tool),
                Span(20, 50, Thinking),
                Span(50, 80, NeedsYou)
            ]
        );
    }

    #[test]
    fn no_span_ends_before_it_begins() {
        let spans = overlay(vec![Span(50, 50, Error)], vec![Span(20, 60, Thinking)]);
        assert_eq!(spans, [Span(20, 60, Thinking)]);
    }

    #[test]
    fn spans_that_overlap_count_once() {
        let spans = vec![
            Span(0, 12, Tool),
            Span(10, 30, NeedsYou),
            Span(20, 50, NeedsYou),
            Span(25, 26, Tool),
        ];
        assert_eq!(
            in_sequence(spans),
            [Span(0, 10, Tool), Span(10, 50, NeedsYou)]
        );
    }
}
