//! Adds up a report's figures by session, day, project, repository, branch, agent and model.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use pitlane_shared::{Activity, History, Millis, PastSession, Span, Tally, Wait};

use super::names;
use super::query::Query;
use super::timeline::{self, Timeline};
use super::usage::PricedCall;
use crate::clock;

/// A report lists so many of the longest waits.
const MAX_WAITS: usize = 5;

/// A report in the making.
pub struct Totals<'a> {
    query: &'a Query,
    /// Each with the rows that it counts towards.
    sessions: Vec<(PastSession, BTreeSet<Row>)>,
    rows: BTreeMap<Row, Tally>,
    /// The longest first.
    waits: Vec<Wait>,
    /// The day that was last looked up.
    day: Range<Millis>,
}

/// One row of one of a report's lists. A folder is known by its whole path until the end.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Row {
    Day(String),
    Project(String),
    Repository(String),
    Branch { repository: String, branch: String },
    Agent(String),
    Model(String),
}

/// Where a session was. Each is a path, or else its agent's name.
pub struct Place {
    pub project: String,
    pub repository: String,
}

/// One session's figures, by what differs within a session.
#[derive(Default)]
struct Parts<'a> {
    by_day: BTreeMap<Millis, Tally>,
    by_branch: BTreeMap<Option<&'a str>, Tally>,
    by_model: BTreeMap<&'a str, Tally>,
}

impl<'a> Totals<'a> {
    pub fn new(query: &'a Query) -> Self {
        Self {
            query,
            sessions: Vec::new(),
            rows: BTreeMap::new(),
            waits: Vec::new(),
            day: 0..0,
        }
    }

    /// A session that did nothing in the period is left out.
    pub fn add_session(
        &mut self,
        mut session: PastSession,
        place: Place,
        timeline: Timeline,
        calls: &[PricedCall],
    ) -> anyhow::Result<()> {
        let parts = self.divide(&timeline, calls)?;
        if parts.by_day.is_empty() {
            return Ok(());
        }
        let mut rows = Vec::new();
        for (start, tally) in parts.by_day {
            session.tally.add(&tally);
            let date = clock::zoned(start, &self.query.zone)?.date();
            rows.push((Row::Day(date.to_string()), tally));
        }
        for (branch, tally) in parts.by_branch {
            if let Some(branch) = branch.or(session.branch.as_deref()) {
                let repository = place.repository.clone();
                rows.push((
                    Row::Branch {
                        repository,
                        branch: branch.to_owned(),
                    },
                    tally,
                ));
            }
        }
        for (model, tally) in parts.by_model {
            let name = if model.is_empty() { "unknown" } else { model };
            rows.push((Row::Model(name.to_owned()), tally));
        }
        let whole = [
            Row::Project(place.project),
            Row::Repository(place.repository),
            Row::Agent(session.agent_title.clone()),
        ];
        rows.extend(whole.map(|row| (row, session.tally.clone())));
        for (row, tally) in &rows {
            self.rows.entry(row.clone()).or_default().add(tally);
        }

        for &wait in &timeline.waits {
            self.add_wait(&session, wait);
        }
        let own_calls = calls.iter().filter(|call| !call.is_subagent);
        session.output_tokens = own_calls
            .map(|call| call.tally.tokens.output)
            .fold(0, u64::saturating_add);
        let course = timeline.course;
        session.tool_calls = course.tools.len() as u64;
        session.context_tokens = course.context.last().map(|&(_, tokens)| tokens);
        if self.query.with_timeline {
            session.spans = course.spans;
            session.tools = course.tools;
            session.context = course.context;
            session.patches = timeline::patches(course.looks);
        }
        self.sessions
            .push((session, rows.into_iter().map(|(row, _)| row).collect()));
        Ok(())
    }

    pub fn into_history(self, privacy: bool) -> History {
        let names = self.names(privacy);
        let mut history = History {
            waits: self.waits,
            ..History::default()
        };
        for (mut session, rows) in self.sessions {
            history.total.add(&session.tally);
            session.counts_towards = rows
                .iter()
                .map(|row| format!("{}:{}", row.list(), names[row]))
                .collect();
            history.sessions.push(session);
        }
        for (row, tally) in self.rows {
            let list = match row {
                Row::Day(_) => &mut history.days,
                Row::Project(_) => &mut history.projects,
                Row::Repository(_) => &mut history.repositories,
                Row::Branch { .. } => &mut history.branches,
                Row::Agent(_) => &mut history.agents,
                Row::Model(_) => &mut history.models,
            };
            list.push(Tally {
                name: names[&row].clone(),
                ..tally
            });
        }
        let History {
            projects,
            repositories,
            branches,
            agents,
            models,
            ..
        } = &mut history;
        for list in [projects, repositories, branches, agents, models] {
            list.sort_by_key(|tally| Reverse((tally.tokens.total(), tally.working_ms)));
        }
        history
    }

    fn names(&self, privacy: bool) -> BTreeMap<Row, String> {
        let mut projects = Vec::new();
        let mut repositories = Vec::new();
        for row in self.rows.keys() {
            match row {
                Row::Project(path) => projects.push(path.as_str()),
                Row::Repository(path) => repositories.push(path.as_str()),
                _ => {}
            }
        }
        let projects = names::of_paths(projects.into_iter(), privacy);
        let repositories = names::of_paths(repositories.into_iter(), privacy);
        let name_of = |row: &Row| match row {
            Row::Day(name) | Row::Agent(name) | Row::Model(name) => name.clone(),
            Row::Project(path) => projects[path].clone(),
            Row::Repository(path) => repositories[path].clone(),
            Row::Branch { repository, branch } => {
                format!("{} · {branch}", repositories[repository])
            }
        };
        self.rows
            .keys()
            .map(|row| (row.clone(), name_of(row)))
            .collect()
    }

    fn divide<'b>(
        &mut self,
        timeline: &'b Timeline,
        calls: &'b [PricedCall],
    ) -> anyhow::Result<Parts<'b>> {
        let mut parts = Parts::default();
        let mut add = |day: &Range<Millis>, at: Millis, tally: &Tally| {
            parts.by_day.entry(day.start).or_default().add(tally);
            parts
                .by_branch
                .entry(timeline.branch_at(at))
                .or_default()
                .add(tally);
        };
        let one_turn = Tally {
            turns: 1,
            ..Tally::default()
        };
        for &at in &timeline.turn_starts {
            add(self.day_of(at)?, at, &one_turn);
        }
        for call in calls {
            add(self.day_of(call.at)?, call.at, &call.tally);
        }
        for &Span(mut start, end, activity) in &timeline.course.spans {
            // A span that crosses midnight is divided between its days.
            while start < end {
                let day = self.day_of(start)?;
                let part_end = day.end.min(end);
                add(day, start, &tally_of_time(activity, part_end - start));
                start = part_end;
            }
        }
        for call in calls {
            parts
                .by_model
                .entry(&call.model.name)
                .or_default()
                .add(&call.tally);
        }
        Ok(parts)
    }

    fn add_wait(&mut self, session: &PastSession, Span(start, end, _): Span) {
        let wait = Wait {
            name: session.tally.name.clone(),
            session: session.id.clone(),
            started_at: start,
            duration_ms: end - start,
        };
        let index = self
            .waits
            .partition_point(|other| other.duration_ms >= wait.duration_ms);
        self.waits.insert(index, wait);
        self.waits.truncate(MAX_WAITS);
    }

    fn day_of(&mut self, at: Millis) -> anyhow::Result<&Range<Millis>> {
        if !self.day.contains(&at) {
            self.day = clock::day_around(at, &self.query.zone)?;
        }
        Ok(&self.day)
    }
}

pub fn tally_of_time(activity: Activity, duration: Millis) -> Tally {
    let mut tally = Tally::default();
    match activity {
        Activity::Thinking | Activity::Tool => tally.working_ms = duration,
        Activity::NeedsYou => tally.waiting_ms = duration,
        Activity::Unknown => tally.unknown_ms = duration,
        Activity::Error => {}
    }
    tally
}

impl Row {
    /// The name of its list in a report.
    fn list(&self) -> &'static str {
        match self {
            Self::Day(_) => "days",
            Self::Project(_) => "projects",
            Self::Repository(_) => "repositories",
            Self::Branch { .. } => "branches",
            Self::Agent(_) => "agents",
            Self::Model(_) => "models",
        }
    }
}
