//! Adds up a report's figures by session, day, project, agent and model.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use jiff::tz::TimeZone;
use pitlane_shared::{Activity, History, Millis, PastSession, Span, Tally, Wait};

use super::query::Query;
use super::timeline::Timeline;
use super::usage::CallGroup;
use crate::clock;

/// A report lists so many of the longest waits.
const MAX_WAITS: usize = 5;

/// A report in the making. A session's timeline and usage are added first, and then the session.
pub struct Totals<'a> {
    query: &'a Query,
    sessions: Vec<PastSession>,
    total: Tally,
    days: Tallies,
    projects: Tallies,
    agents: Tallies,
    models: Tallies,
    /// The longest first.
    waits: Vec<Wait>,
    /// The day that was last looked up.
    day: Day,
}

/// A day in the user's time zone.
#[derive(Default)]
struct Day {
    start: Millis,
    end: Millis,
    date: String,
}

/// Tallies by their names.
#[derive(Default)]
struct Tallies(BTreeMap<String, Tally>);

impl<'a> Totals<'a> {
    pub fn new(query: &'a Query) -> Self {
        Self {
            query,
            sessions: Vec::new(),
            total: Tally::default(),
            days: Tallies::default(),
            projects: Tallies::default(),
            agents: Tallies::default(),
            models: Tallies::default(),
            waits: Vec::new(),
            day: Day::default(),
        }
    }

    pub fn add_timeline(
        &mut self,
        session: &mut PastSession,
        timeline: Timeline,
    ) -> anyhow::Result<()> {
        let one_turn = Tally {
            turns: 1,
            ..Tally::default()
        };
        for started_at in timeline.turn_starts {
            self.add_to_session_and_day(session, started_at, &one_turn)?;
        }
        let course = timeline.course;
        for &span in &course.spans {
            self.add_span(session, span)?;
        }
        session.tool_calls = course.tools.len() as u64;
        session.context_tokens = course.context.last().map(|&(_, tokens)| tokens);
        if self.query.with_timeline {
            session.spans = course.spans;
            session.tools = course.tools;
            session.context = course.context;
        }
        Ok(())
    }

    pub fn add_usage(
        &mut self,
        session: &mut PastSession,
        group: &CallGroup,
    ) -> anyhow::Result<()> {
        if !group.is_subagent {
            session.output_tokens += group.tally.tokens.output;
        }
        let model = match group.model.as_str() {
            "" => "unknown",
            name => name,
        };
        self.models.add(model, &group.tally);
        self.add_to_session_and_day(session, group.at, &group.tally)
    }

    pub fn add_session(&mut self, session: PastSession) {
        let tally = &session.tally;
        self.projects.add(&tally.name, tally);
        self.agents.add(session.agent.title(), tally);
        self.total.add(tally);
        self.sessions.push(session);
    }

    pub fn into_history(self) -> History {
        History {
            from: self.query.from,
            to: self.query.to,
            sessions: self.sessions,
            total: self.total,
            days: self.days.sorted_by_name(),
            projects: self.projects.largest_first(),
            agents: self.agents.largest_first(),
            models: self.models.largest_first(),
            waits: self.waits,
            answers: Vec::new(),
        }
    }

    /// A span that crosses midnight is divided between its days.
    fn add_span(&mut self, session: &mut PastSession, span: Span) -> anyhow::Result<()> {
        let Span(mut start, end, activity) = span;
        if activity == Activity::NeedsYou {
            self.add_wait(Wait {
                name: session.tally.name.clone(),
                started_at: start,
                duration_ms: end - start,
            });
        }
        while start < end {
            self.look_up_day(start)?;
            let part_end = self.day.end.min(end);
            let duration = part_end - start;
            let mut tally = Tally::default();
            match activity {
                Activity::Thinking | Activity::Tool => tally.working_ms = duration,
                Activity::NeedsYou => tally.waiting_ms = duration,
                Activity::Unknown => tally.unknown_ms = duration,
                Activity::Error => break,
            }
            self.add_to_session_and_day(session, start, &tally)?;
            start = part_end;
        }
        Ok(())
    }

    fn add_wait(&mut self, wait: Wait) {
        let index = self
            .waits
            .partition_point(|other| other.duration_ms >= wait.duration_ms);
        self.waits.insert(index, wait);
        self.waits.truncate(MAX_WAITS);
    }

    fn add_to_session_and_day(
        &mut self,
        session: &mut PastSession,
        at: Millis,
        tally: &Tally,
    ) -> anyhow::Result<()> {
        self.look_up_day(at)?;
        self.days.add(&self.day.date, tally);
        session.tally.add(tally);
        Ok(())
    }

    /// Makes `self.day` the day that holds `at`.
    fn look_up_day(&mut self, at: Millis) -> anyhow::Result<()> {
        if !(self.day.start..self.day.end).contains(&at) {
            self.day = Day::containing(at, &self.query.zone)?;
        }
        Ok(())
    }
}

impl Day {
    fn containing(at: Millis, zone: &TimeZone) -> anyhow::Result<Self> {
        let start = clock::zoned(at, zone)?.start_of_day()?;
        let end = start.tomorrow()?.start_of_day()?;
        Ok(Self {
            start: start.timestamp().as_millisecond(),
            end: end.timestamp().as_millisecond(),
            date: start.date().to_string(),
        })
    }
}

impl Tallies {
    fn add(&mut self, name: &str, tally: &Tally) {
        if let Some(sum) = self.0.get_mut(name) {
            sum.add(tally);
            return;
        }
        let first = Tally {
            name: name.to_owned(),
            ..tally.clone()
        };
        self.0.insert(name.to_owned(), first);
    }

    fn sorted_by_name(self) -> Vec<Tally> {
        self.0.into_values().collect()
    }

    fn largest_first(self) -> Vec<Tally> {
        let mut tallies = self.sorted_by_name();
        tallies.sort_by_key(|tally| Reverse((tally.tokens.total(), tally.working_ms)));
        tallies
    }
}
