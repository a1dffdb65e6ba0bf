//! Where each lane is. Lengths are in design pixels, sixteen to the rem.

use std::collections::HashMap;

use pitlane_shared::{Board, Session, State};

use crate::filter::Filter;
use crate::track::{CAR_LENGTH, Track};

/// The kerb above and below the track.
const KERB: f64 = 8.0;
const PITS_HEADING: f64 = 32.0;
pub const HEADING: f64 = 26.0;
const ROOMY_LANE: f64 = 88.0;
const TIGHTEST_LANE: f64 = 32.0;
const PIT_SHARE: f64 = 0.75;
/// In a lower lane the row is one line.
const TWO_LINES: f64 = 44.0;
/// So few sessions keep their two lines, and scroll if they must.
const FEW: usize = 16;
/// In a narrower window each row stands above its lane and not beside it.
const STACKED_BELOW: f64 = 720.0;
const STACKED_LANE: f64 = 44.0;
const STACKED_ROW: f64 = 48.0;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Lane {
    pub id: String,
    pub top: f64,
    pub height: f64,
    pub is_in_pits: bool,
    pub is_one_line: bool,
    /// Its project's name stands above it or an earlier lane, so its row need not repeat that.
    pub is_under_heading: bool,
    /// Set for the first lane of a project, which has this right above it.
    pub heading: Option<String>,
    pub car_scale: f64,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Lineup {
    /// From top to bottom.
    pub lanes: Vec<Lane>,
    pub track: Track,
    /// Where the track ends and the pits' heading starts.
    pub pits_top: f64,
    pub height: f64,
    filter: Filter,
    width: f64,
}

/// The sessions of the track or of the pits, by project. Both are in order of arrival.
#[derive(Default)]
struct Section<'a> {
    projects: Vec<Vec<&'a Session>>,
    places: HashMap<&'a str, usize>,
    count: usize,
}

impl<'a> Section<'a> {
    fn add(&mut self, session: &'a Session) {
        let place = *self
            .places
            .entry(session.project())
            .or_insert(self.projects.len());
        self.projects.resize_with(self.places.len(), Vec::new);
        self.projects[place].push(session);
        self.count += 1;
    }

    /// Headings over single lanes would only take room.
    fn has_headings(&self) -> bool {
        self.count > self.projects.len()
    }

    fn headings_height(&self) -> f64 {
        if self.has_headings() {
            HEADING * self.projects.len() as f64
        } else {
            0.0
        }
    }
}

impl Lineup {
    /// Lanes share `height` while they can stay legible.
    pub fn arrange(board: &Board, filter: &Filter, width: f64, height: f64) -> Self {
        let mut on_track = Section::default();
        let mut in_pits = Section::default();
        for session in board
            .sessions
            .iter()
            .filter(|session| filter.admits(board, session))
        {
            let section = if is_in_pits(session) {
                &mut in_pits
            } else {
                &mut on_track
            };
            section.add(session);
        }
        let pits_heading = if in_pits.count == 0 {
            0.0
        } else {
            PITS_HEADING
        };
        let room = height
            - 2.0 * KERB
            - pits_heading
            - on_track.headings_height()
            - in_pits.headings_height();
        let share = room / (on_track.count as f64 + in_pits.count as f64 * PIT_SHARE).max(1.0);
        let tightest = if on_track.count + in_pits.count <= FEW {
            TWO_LINES
        } else {
            TIGHTEST_LANE
        };
        let is_stacked = width < STACKED_BELOW;
        let lane_height = if is_stacked {
            STACKED_LANE
        } else {
            ((share / 2.0).floor() * 2.0).clamp(tightest, ROOMY_LANE)
        };
        let pit_height = if is_stacked {
            STACKED_LANE
        } else {
            (lane_height * PIT_SHARE).round().max(tightest)
        };

        let tower = if is_stacked {
            0.0
        } else {
            (width * 0.27).clamp(380.0, 460.0).round()
        };
        let start = (CAR_LENGTH * car_scale(lane_height) + 14.0).round();
        let finish = (width - tower - 24.0).max(start + 1.0);
        let mut lineup = Self {
            track: Track {
                tower,
                width: width - tower,
                start,
                finish,
            },
            filter: filter.clone(),
            width,
            height: KERB,
            ..Self::default()
        };
        lineup.append_section(&on_track, lane_height);
        lineup.pits_top = lineup.height.max(KERB + lane_height) + KERB;
        lineup.height = lineup.pits_top + pits_heading;
        lineup.append_section(&in_pits, pit_height);
        lineup
    }

    fn append_section(&mut self, section: &Section, height: f64) {
        let row_height = if self.track.tower == 0.0 {
            STACKED_ROW
        } else {
            0.0
        };
        for (place, session) in section
            .projects
            .iter()
            .flat_map(|sessions| sessions.iter().enumerate())
        {
            let is_under_heading = section.has_headings();
            self.append(Lane {
                id: session.id.clone(),
                top: 0.0,
                height: height + row_height,
                is_in_pits: is_in_pits(session),
                is_one_line: height < TWO_LINES,
                is_under_heading,
                heading: (is_under_heading && place == 0).then(|| session.project().to_owned()),
                car_scale: car_scale(height),
            });
        }
    }

    fn append(&mut self, mut lane: Lane) {
        lane.top = self.height + if lane.heading.is_some() { HEADING } else { 0.0 };
        self.height = lane.top + lane.height;
        self.lanes.push(lane);
    }

    /// Whether `fresh` moves or drops a lane, without the user having asked for that.
    pub fn is_shifted_in(&self, fresh: &Self) -> bool {
        let is_asked_for = self.filter != fresh.filter || self.width != fresh.width;
        let stays = |(lane, other): (&Lane, &Lane)| {
            lane.id == other.id && lane.top == other.top && lane.height == other.height
        };
        let all_stay =
            self.lanes.len() <= fresh.lanes.len() && self.lanes.iter().zip(&fresh.lanes).all(stays);
        !is_asked_for && !all_stay
    }

    /// The lineup while it is held still. A lane that is vacated stays empty, and newcomers wait
    /// at the bottom.
    pub fn held(&self, fresh: Self) -> Self {
        let known = self.by_id();
        let mut held = self.clone();
        for lane in fresh
            .lanes
            .into_iter()
            .filter(|lane| !known.contains_key(lane.id.as_str()))
        {
            held.append(Lane {
                is_under_heading: false,
                heading: None,
                ..lane
            });
        }
        held
    }

    pub fn lane(&self, id: &str) -> Option<&Lane> {
        self.lanes.iter().find(|lane| lane.id == id)
    }

    /// The lanes that reach into the stretch from `top` to `bottom`.
    pub fn between(&self, top: f64, bottom: f64) -> &[Lane] {
        let first = self
            .lanes
            .partition_point(|lane| lane.top + lane.height <= top);
        &self.lanes[first
            ..self
                .lanes
                .partition_point(|lane| lane.top < bottom)
                .max(first)]
    }

    pub fn by_id(&self) -> HashMap<&str, &Lane> {
        self.lanes
            .iter()
            .map(|lane| (lane.id.as_str(), lane))
            .collect()
    }
}

pub fn is_in_pits(session: &Session) -> bool {
    let has_been_kept = session.is_unseen || !session.ports_left_open.is_empty();
    match session.state {
        State::Idle => !session.is_unseen,
        State::Ended => has_been_kept && !session.has_crashed(),
        _ => false,
    }
}

fn car_scale(lane_height: f64) -> f64 {
    (lane_height / 80.0).clamp(0.45, 1.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn arrange(states: &[(u32, State, bool)]) -> Lineup {
        let session = |&(id, state, is_unseen): &(u32, State, bool)| Session {
            id: format!("c{id}"),
            name: id.to_string(),
            state,
            is_unseen,
            ..Session::default()
        };
        lineup_of(states.iter().map(session).collect())
    }

    fn lineup_of(sessions: Vec<Session>) -> Lineup {
        let board = Board {
            sessions,
            ..Board::default()
        };
        Lineup::arrange(&board, &Filter::default(), 1600.0, 640.0)
    }

    #[test]
    fn worktrees_stand_together_under_their_repository() {
        let session = |(name, repository): (&str, &str)| Session {
            id: name.into(),
            name: name.into(),
            repository: Some(repository.into()),
            state: State::Tool,
            ..Session::default()
        };
        let sessions = [("shop", "shop"), ("docs", "docs"), ("refunds", "shop")];
        let lineup = lineup_of(sessions.map(session).into());
        let lanes: Vec<_> = lineup
            .lanes
            .iter()
            .map(|lane| (lane.id.as_str(), lane.heading.as_deref()))
            .collect();
        assert_eq!(
            lanes,
            [
                ("shop", Some("shop")),
                ("refunds", None),
                ("docs", Some("docs"))
            ]
        );
    }

    fn order(lineup: &Lineup) -> Vec<(&str, bool)> {
        lineup
            .lanes
            .iter()
            .map(|lane| (lane.id.as_str(), lane.is_in_pits))
            .collect()
    }

    #[test]
    fn a_finished_car_stays_on_the_track_until_it_is_seen_to() {
        let done = arrange(&[
            (1, State::Idle, true),
            (2, State::Idle, false),
            (3, State::Tool, false),
        ]);
        assert_eq!(order(&done), [("c1", false), ("c3", false), ("c2", true)]);
        let seen = arrange(&[
            (1, State::Idle, false),
            (2, State::Idle, false),
            (3, State::NeedsYou, false),
        ]);
        assert_eq!(order(&seen), [("c3", false), ("c1", true), ("c2", true)]);
    }

    #[test]
    fn nothing_moves_under_the_pointer() {
        let before = arrange(&[
            (1, State::Tool, false),
            (2, State::Tool, false),
            (3, State::Idle, false),
        ]);
        let held = before.held(arrange(&[
            (2, State::Idle, false),
            (3, State::Tool, false),
            (4, State::Tool, false),
        ]));
        assert_eq!(held.lanes[..3], before.lanes);
        assert_eq!(
            (held.lanes[3].id.as_str(), held.lanes[3].top),
            ("c4", before.height)
        );
    }

    #[test]
    fn lanes_tighten_to_fit_and_then_scroll() {
        let busy = |count| {
            arrange(
                &(0..count)
                    .map(|id| (id, State::Tool, false))
                    .collect::<Vec<_>>(),
            )
        };
        assert_eq!(
            [3, 10, 500].map(|count| busy(count).lanes[0].height),
            [88.0, 62.0, 32.0]
        );
        assert_eq!(busy(500).between(3208.0, 3848.0).len(), 20);
    }
}
