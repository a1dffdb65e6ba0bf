//! Where each lane is. Lengths are in design pixels, sixteen to the rem.

use std::collections::{HashMap, HashSet};

use pitlane_shared::{Session, State};

use crate::filter::Filter;

pub const CAR_LENGTH: f64 = 158.0;
/// The kerb above and below the track.
const KERB: f64 = 8.0;
const PITS_HEADING: f64 = 32.0;
const ROOMY_LANE: f64 = 88.0;
const TIGHTEST_LANE: f64 = 32.0;
const PIT_SHARE: f64 = 0.75;
/// In a lower lane the row is one line.
const TWO_LINES: f64 = 48.0;
/// In a narrower window each row stands above its lane and not beside it.
const STACKED_BELOW: f64 = 720.0;
const STACKED_LANE: f64 = 48.0;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Lane {
    pub id: String,
    pub top: f64,
    pub height: f64,
    pub is_in_pits: bool,
    pub is_one_line: bool,
    pub car_scale: f64,
}

/// The horizontal measures, the same for every lane.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Track {
    /// The width of the rows, to the left of the track. Zero when they are stacked.
    pub tower: f64,
    pub width: f64,
    /// Where a nose is at 0% and at 100%, from the track's left edge.
    pub start: f64,
    pub finish: f64,
}

impl Track {
    pub fn nose_at(&self, fill: f64) -> f64 {
        self.start + fill * (self.finish - self.start)
    }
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

impl Lineup {
    /// Lanes keep the order in which their sessions arrived, and share `height` while they can stay legible.
    pub fn arrange(sessions: &[Session], filter: &Filter, width: f64, height: f64) -> Self {
        let (in_pits, on_track): (Vec<_>, Vec<_>) = sessions
            .iter()
            .filter(|session| filter.admits(session))
            .partition(|session| is_in_pits(session));
        let is_stacked = width < STACKED_BELOW;
        let room = height
            - 2.0 * KERB
            - if in_pits.is_empty() {
                0.0
            } else {
                PITS_HEADING
            };
        let share = room / (on_track.len() as f64 + in_pits.len() as f64 * PIT_SHARE).max(1.0);
        let lane_height = if is_stacked {
            STACKED_LANE
        } else {
            ((share / 4.0).floor() * 4.0).clamp(TIGHTEST_LANE, ROOMY_LANE)
        };
        let lane = |session: &Session, top: f64, is_in_pits: bool| {
            let height = if is_in_pits {
                (lane_height * PIT_SHARE).max(TIGHTEST_LANE)
            } else {
                lane_height
            };
            let is_one_line = if is_stacked {
                sessions.len() > 8
            } else {
                height < TWO_LINES
            };
            let row =
                [0.0, 48.0, 30.0][usize::from(is_stacked) + usize::from(is_stacked && is_one_line)];
            Lane {
                id: session.id.clone(),
                top,
                height: height + row,
                is_in_pits,
                is_one_line,
                car_scale: car_scale(height),
            }
        };

        let mut lineup = Self {
            filter: filter.clone(),
            width,
            height: KERB,
            ..Self::default()
        };
        on_track
            .into_iter()
            .for_each(|session| lineup.append(lane(session, lineup.height, false)));
        lineup.pits_top = if lineup.lanes.is_empty() {
            KERB + lane_height
        } else {
            lineup.height
        } + KERB;
        lineup.height = lineup.pits_top
            + if in_pits.is_empty() {
                0.0
            } else {
                PITS_HEADING
            };
        in_pits
            .into_iter()
            .for_each(|session| lineup.append(lane(session, lineup.height, true)));

        let tower = if is_stacked {
            0.0
        } else {
            (width * 0.3).clamp(280.0, 372.0).round()
        };
        let start = (CAR_LENGTH * car_scale(lane_height) + 14.0).round();
        lineup.track = Track {
            tower,
            width: width - tower,
            start,
            finish: (width - tower - if is_stacked { 24.0 } else { 48.0 }).max(start + 1.0),
        };
        lineup
    }

    fn append(&mut self, lane: Lane) {
        self.height += lane.height;
        self.lanes.push(lane);
    }

    /// The lineup while the pointer is on the board: nothing that is there moves, so a click lands
    /// where it was aimed. A lane that is vacated stays empty, and newcomers wait at the bottom.
    pub fn held(&self, fresh: Self) -> Self {
        /// Past so many empty lanes the hold ends, or a resting pointer would let them grow without bound.
        const MAX_VACANT: usize = 50;
        if self.lanes.is_empty()
            || self.filter != fresh.filter
            || self.width != fresh.width
            || self.lanes.len() > fresh.lanes.len() + MAX_VACANT
        {
            return fresh;
        }
        let known: HashSet<&str> = self.lanes.iter().map(|lane| lane.id.as_str()).collect();
        let mut held = self.clone();
        for lane in fresh
            .lanes
            .into_iter()
            .filter(|lane| !known.contains(lane.id.as_str()))
        {
            held.append(Lane {
                top: held.height,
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

fn is_in_pits(session: &Session) -> bool {
    session.state == State::Idle && !session.is_unseen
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
            state,
            is_unseen,
            ..Session::default()
        };
        Lineup::arrange(
            &states.iter().map(session).collect::<Vec<_>>(),
            &Filter::default(),
            1600.0,
            640.0,
        )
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
            [88.0, 60.0, 32.0]
        );
        assert_eq!(busy(500).between(3208.0, 3848.0).len(), 20);
    }
}
