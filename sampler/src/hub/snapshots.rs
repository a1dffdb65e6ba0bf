//! The boards that are on their way to clients. All that ask at one step of the board share its
//! JSON.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use bytes::Bytes;
use pitlane_core::engine::Engine;
use pitlane_core::privacy;
use pitlane_host::clock;
use pitlane_shared::PROTOCOL;
use serde_json::json;

use super::client::Text;

/// When the boards that slow clients hold take more than this, those with the oldest are dropped.
const MAX_HELD_BYTES: usize = 32 << 20;

/// The oldest comes first.
#[derive(Default)]
pub struct Snapshots(VecDeque<Held>);

struct Held {
    seq: u64,
    has_words: bool,
    /// It lives for as long as some client has yet to take it.
    json: Weak<Vec<u8>>,
    clients: Vec<u64>,
}

struct SharedJson(Arc<Vec<u8>>);

impl AsRef<[u8]> for SharedJson {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Snapshots {
    /// A `ServerMessage::Snapshot`, of which only the head is the client's own.
    pub fn make(
        &mut self,
        client: u64,
        has_words: bool,
        engine: &Engine,
        build: &str,
    ) -> Option<Text> {
        let seq = engine.seq();
        self.0.retain(|held| held.json.strong_count() > 0);
        let json = match self.share(client, seq, has_words) {
            Some(json) => json,
            None => {
                let json = Arc::new(board_as_json(engine, has_words)?);
                self.0.push_back(Held {
                    seq,
                    has_words,
                    json: Arc::downgrade(&json),
                    clients: vec![client],
                });
                json
            }
        };
        let build = json!(build);
        let now = clock::now();
        let head = format!(
            r#"{{"type":"snapshot","protocol":{PROTOCOL},"build":{build},"seq":{seq},"now":{now},"#
        );
        let after_its_brace = Bytes::from_owner(SharedJson(json)).slice(1..);
        Some(vec![head.into(), after_its_brace])
    }

    /// Adds the client to those that hold this board, if any do.
    fn share(&mut self, client: u64, seq: u64, has_words: bool) -> Option<Arc<Vec<u8>>> {
        let is_same = |held: &&mut Held| held.seq == seq && held.has_words == has_words;
        let held = self.0.iter_mut().find(is_same)?;
        held.clients.push(client);
        held.json.upgrade()
    }

    /// The clients that must go, so that the rest hold no more than the limit.
    pub fn take_excess(&mut self) -> Vec<u64> {
        let bytes_of = |held: &Held| held.json.upgrade().map_or(0, |json| json.len());
        let mut clients = Vec::new();
        while self.0.len() > 1 && self.0.iter().map(bytes_of).sum::<usize>() > MAX_HELD_BYTES {
            if let Some(oldest) = self.0.pop_front() {
                clients.extend(oldest.clients);
            }
        }
        clients
    }
}

fn board_as_json(engine: &Engine, has_words: bool) -> Option<Vec<u8>> {
    let (mut board, _) = engine.board();
    if !has_words {
        privacy::hide_words_in_board(&mut board);
    }
    let mut json = serde_json::to_vec(&board).ok()?;
    json.shrink_to_fit();
    Some(json)
}

#[cfg(test)]
mod tests {
    use pitlane_core::observation::{Observation, Part};
    use pitlane_shared::ServerMessage;

    use super::*;

    fn grow(engine: &mut Engine, bytes: usize) {
        engine.observe(
            Observation::Problems(Part::History, vec!["x".repeat(bytes)]),
            0,
        );
        engine.step(0);
    }

    #[test]
    fn clients_share_a_board_and_past_the_limit_the_oldest_must_go() {
        let mut engine = Engine::new(Default::default(), "here".into(), false, 0);
        let mut snapshots = Snapshots::default();
        grow(&mut engine, MAX_HELD_BYTES / 2);
        let [one, other] = [1, 2].map(|client| snapshots.make(client, true, &engine, "b").unwrap());
        assert_eq!(one[1].as_ptr(), other[1].as_ptr());
        let read = serde_json::from_slice(&one.concat()).unwrap();
        let (whole, _) = engine.board();
        assert!(matches!(read, ServerMessage::Snapshot { board, seq: 1, .. } if board == whole));
        assert!(snapshots.take_excess().is_empty());

        grow(&mut engine, MAX_HELD_BYTES / 2 + 1);
        let _newer = snapshots.make(3, true, &engine, "b");
        assert_eq!(snapshots.take_excess(), [1, 2]);
    }
}
