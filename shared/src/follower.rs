//! Keeps a copy of the board current from the WebSocket's messages. The page, the command line
//! and the tests all follow the stream with this.

use std::fmt;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::alerts::Notice;
use crate::board::{Board, Delta};
use crate::protocol::{KEEP_ALIVE_MS, Millis, PROTOCOL};
use crate::session::Session;

/// One for each connection.
#[derive(Debug, Default)]
pub struct Follower {
    /// The number of the last step applied. There is none until the first snapshot.
    seq: Option<u64>,
}

/// What a message did to the board. `now` is the sampler's clock.
#[derive(Debug, PartialEq)]
pub enum Update {
    /// The whole board was replaced. `build` names the dashboard that the sampler serves.
    Snapshot { now: Millis, build: String },
    Delta {
        now: Millis,
        /// The sessions that changed, as they were before.
        previous: Vec<Session>,
        /// An alert that has just been given.
        notice: Option<Notice>,
        have_notices_changed: bool,
    },
    /// A keep-alive, or a sort of message that a later version sends.
    Nothing,
}

/// Why the copy can no longer be trusted.
#[derive(Debug, PartialEq, Eq)]
pub enum StreamError {
    /// A new connection mends this.
    Malformed,
    /// A new connection mends this too.
    MissedDelta,
    /// This takes a client of the sampler's own version.
    OtherProtocol { protocol: u32, build: String },
}

/// One message, in whatever form its client has it.
pub trait Json {
    /// `None` if it is not a `T`.
    fn read<T: DeserializeOwned>(&self) -> Option<T>;
}

impl Json for &str {
    fn read<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_str(self).ok()
    }
}

/// What the messages of every version have, so that a newer sampler is known to be newer.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Envelope {
    r#type: String,
    protocol: u32,
    build: String,
    seq: u64,
    now: Millis,
}

impl Follower {
    /// A tunnel can die without closing. After this much silence, take the connection for dead.
    pub const SILENCE_LIMIT_MS: Millis = KEEP_ALIVE_MS * 5 / 2;

    /// Applies one message to `board`, which an error leaves as it was.
    pub fn receive(&mut self, message: &str, board: &mut Board) -> Result<Update, StreamError> {
        self.receive_json(&message, board)
    }

    /// The same, for a client that has its own parser.
    pub fn receive_json(
        &mut self,
        message: &impl Json,
        board: &mut Board,
    ) -> Result<Update, StreamError> {
        let Envelope {
            r#type,
            protocol,
            build,
            seq,
            now,
        } = parse(message)?;
        let update = match r#type.as_str() {
            "snapshot" if protocol != PROTOCOL => {
                return Err(StreamError::OtherProtocol { protocol, build });
            }
            "snapshot" => {
                *board = parse(message)?;
                Update::Snapshot { now, build }
            }
            "delta"
                if self
                    .seq
                    .is_some_and(|last| seq.checked_sub(1) == Some(last)) =>
            {
                apply(parse_delta(message)?, board)
            }
            "delta" => return Err(StreamError::MissedDelta),
            _ => return Ok(Update::Nothing),
        };
        self.seq = Some(seq);
        Ok(update)
    }
}

fn parse<T: DeserializeOwned>(message: &impl Json) -> Result<T, StreamError> {
    message.read().ok_or(StreamError::Malformed)
}

fn parse_delta(message: &impl Json) -> Result<Delta, StreamError> {
    let delta: Delta = parse(message)?;
    if delta.changed.iter().any(|patch| patch.id.is_empty()) {
        return Err(StreamError::Malformed);
    }
    Ok(delta)
}

fn apply(delta: Delta, board: &mut Board) -> Update {
    let now = delta.now;
    let previous = delta
        .changed
        .iter()
        .filter_map(|patch| board.session(&patch.id))
        .cloned()
        .collect();
    // A notice that keeps its time was only reworded.
    let last_notice_at = board.notice.as_ref().map(|notice| notice.at);
    let notice = delta
        .notice
        .clone()
        .flatten()
        .filter(|notice| Some(notice.at) != last_notice_at);
    let have_notices_changed =
        !delta.changed_notices.is_empty() || !delta.removed_notices.is_empty();
    board.apply(delta);
    Update::Delta {
        now,
        previous,
        notice,
        have_notices_changed,
    }
}

impl fmt::Display for StreamError {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Malformed => "the sampler sent a message that cannot be read",
            Self::MissedDelta => "a message from the sampler was missed",
            Self::OtherProtocol { .. } => "the sampler is of another version: restart it",
        })
    }
}

impl std::error::Error for StreamError {}

#[cfg(test)]
mod tests {
    use super::*;

    const SNAPSHOT: &str = r#"{"type":"snapshot","protocol":1,"seq":4,"sessions":[{"id":"c1"}]}"#;

    fn delta(seq: u64) -> String {
        format!(r#"{{"type":"delta","seq":{seq},"changed":[{{"id":"c1","name":"app"}}]}}"#)
    }

    #[test]
    fn a_delta_applies_only_right_after_the_step_before_it() {
        let mut follower = Follower::default();
        let mut board = Board::default();
        assert_eq!(
            follower.receive(&delta(1), &mut board),
            Err(StreamError::MissedDelta)
        );
        follower.receive(SNAPSHOT, &mut board).unwrap();
        assert_eq!(
            follower.receive(&delta(6), &mut board),
            Err(StreamError::MissedDelta)
        );
        assert_eq!(board.sessions[0].name, "");
        follower.receive(&delta(5), &mut board).unwrap();
        assert_eq!(board.sessions[0].name, "app");
    }

    #[test]
    fn a_change_that_names_no_session_is_malformed() {
        let mut follower = Follower { seq: Some(1) };
        let delta = r#"{"type":"delta","seq":2,"now":0,"changed":[{"title":"A"}]}"#;
        let outcome = follower.receive(delta, &mut Board::default());
        assert_eq!(outcome, Err(StreamError::Malformed));
    }

    #[test]
    fn a_new_sort_of_message_is_passed_over_and_a_new_protocol_is_not() {
        let mut follower = Follower::default();
        let mut receive = |message: &str| follower.receive(message, &mut Board::default());
        assert_eq!(receive(r#"{"type":"later"}"#), Ok(Update::Nothing));
        assert_eq!(receive("{"), Err(StreamError::Malformed));
        assert!(matches!(
            receive(r#"{"type":"snapshot","protocol":2,"sessions":7}"#),
            Err(StreamError::OtherProtocol { protocol: 2, .. })
        ));
    }
}
