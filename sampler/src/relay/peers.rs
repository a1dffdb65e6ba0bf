//! The other hosts' boards, as their messages build them.
//! Nothing here reads a clock: the time is passed in.

use std::collections::{BTreeMap, BTreeSet};

use pitlane_core::observation::{Observation, RemoteKey};
use pitlane_shared::{Millis, Session};

use super::message::{Body, MAX_SESSIONS_A_HOST, Message, Received};

/// Each host sends the list of its sessions this often.
pub const BEAT_MS: Millis = 4000;
/// A host that has been silent for this long is unreachable.
const SILENCE_MS: Millis = 3 * BEAT_MS;
/// An unreachable host is forgotten after this, as its messages are by the broker.
pub const MEMORY_MS: Millis = 3_600_000;
const MAX_HOSTS: usize = 1000;
const MAX_SESSIONS: usize = 10_000;

#[derive(Default)]
pub struct Peers {
    by_machine: BTreeMap<String, Peer>,
    /// How many sessions all the peers have together.
    session_count: usize,
    changed: BTreeSet<RemoteKey>,
    /// How many messages were malformed, of another version, or past a limit.
    pub skipped: u64,
}

struct Peer {
    name: String,
    run: u64,
    heard_at: Millis,
    is_reachable: bool,
    sessions: BTreeMap<String, PeerSession>,
}

struct PeerSession {
    /// Its `state_since` is on our clock.
    session: Session,
    /// Its `state_since` as it was sent, on the peer's clock.
    sent_state_since: Millis,
}

impl Peers {
    /// Takes in one message. `sent_at` is when the broker got it, on our clock, so that neither a
    /// wrong clock at the sender nor a late read here distorts a duration.
    pub fn hear(&mut self, subject: &str, payload: &[u8], sent_at: Millis, own_machine: &str) {
        let Some(Received { machine, message }) = Message::read(subject, payload) else {
            self.skipped += 1;
            return;
        };
        if self.by_machine.len() >= MAX_HOSTS && !self.by_machine.contains_key(&machine) {
            self.skipped += 1;
            return;
        }
        if machine == own_machine {
            return;
        }
        if let Some(peer) = self.by_machine.get(&machine)
            && peer.run != message.run
        {
            // The broker replays what an earlier run left under subjects this run has not used.
            if sent_at < peer.heard_at {
                return;
            }
            self.keep_only(&machine, &[]);
        }

        let entry = self.by_machine.entry(machine.clone());
        let peer = entry.or_insert_with(|| Peer::new(message.host));
        peer.run = message.run;
        peer.heard_at = sent_at;
        match message.body {
            Body::Ids(ids) => self.keep_only(&machine, &ids),
            Body::Session(session) => self.put_session(machine, *session, message.now),
        }
    }

    /// Notices which hosts have fallen silent or come back, and forgets those that are gone.
    pub fn check(&mut self, now: Millis) {
        self.update_reachability(now);
        for machine in self.gone_machines(now) {
            self.keep_only(&machine, &[]);
            self.by_machine.remove(&machine);
        }
    }

    /// An observation for each session that has changed or left since the last call.
    pub fn take_changes(&mut self) -> Vec<Observation> {
        let mut observations = Vec::with_capacity(self.changed.len());
        for key in std::mem::take(&mut self.changed) {
            let session = self.current_session(&key).map(Box::new);
            observations.push(Observation::Remote(key, session));
        }
        observations
    }

    /// The names that more than one reachable host has, counting this one.
    pub fn duplicate_names<'a>(&'a self, own_name: &'a str) -> BTreeSet<&'a str> {
        let mut seen = BTreeSet::from([own_name]);
        let mut duplicates = BTreeSet::new();
        for name in self.reachable_names() {
            let is_first = seen.insert(name);
            if !is_first {
                duplicates.insert(name);
            }
        }
        duplicates
    }

    /// Stores a session from the message just heard, which its sender dated `sender_now`.
    fn put_session(&mut self, machine: String, mut session: Session, sender_now: Millis) {
        let Some(peer) = self.by_machine.get_mut(&machine) else {
            return;
        };
        let known = peer.sessions.get(&session.id);
        if known.is_none() {
            if peer.sessions.len() >= MAX_SESSIONS_A_HOST || self.session_count >= MAX_SESSIONS {
                self.skipped += 1;
                return;
            }
            self.session_count += 1;
        }
        let sent_state_since = session.state_since;
        session.state_since = match known {
            // It is converted to our clock only once, or each message would shift it a little.
            Some(known) if known.sent_state_since == sent_state_since => known.session.state_since,
            _ => {
                let time_in_state = (sender_now - sent_state_since).max(0);
                peer.heard_at - time_in_state
            }
        };
        let known_requests = known.map_or(&[][..], |known| &known.session.requests);
        for request in &mut session.requests {
            let earlier = known_requests.iter().find(|other| other.id == request.id);
            let age = (sender_now - request.since).max(0);
            request.since = earlier.map_or(peer.heard_at - age, |earlier| earlier.since);
        }
        session.host = peer.name.clone();

        let id = session.id.clone();
        self.changed.insert(RemoteKey {
            machine,
            run: peer.run,
            id: id.clone(),
        });
        let stored = PeerSession {
            session,
            sent_state_since,
        };
        peer.sessions.insert(id, stored);
    }

    /// Removes a machine's sessions, except those in `ids`.
    fn keep_only(&mut self, machine: &str, ids: &[String]) {
        let Some(peer) = self.by_machine.get_mut(machine) else {
            return;
        };
        for (id, _) in peer.sessions.extract_if(.., |id, _| !ids.contains(id)) {
            self.session_count -= 1;
            self.changed.insert(RemoteKey {
                machine: machine.to_owned(),
                run: peer.run,
                id,
            });
        }
    }

    fn update_reachability(&mut self, now: Millis) {
        for (machine, peer) in &mut self.by_machine {
            let is_reachable = now - peer.heard_at < SILENCE_MS;
            if peer.is_reachable == is_reachable {
                continue;
            }
            peer.is_reachable = is_reachable;
            for id in peer.sessions.keys() {
                self.changed.insert(RemoteKey {
                    machine: machine.clone(),
                    run: peer.run,
                    id: id.clone(),
                });
            }
        }
    }

    fn gone_machines(&self, now: Millis) -> Vec<String> {
        let reachable_names: BTreeSet<&str> = self.reachable_names().collect();
        let mut gone = Vec::new();
        for (machine, peer) in &self.by_machine {
            if peer.is_reachable {
                continue;
            }
            let is_expired = now - peer.heard_at > MEMORY_MS;
            // A container that is made anew comes back under its old name, as another machine.
            let is_replaced = reachable_names.contains(peer.name.as_str());
            if is_expired || is_replaced {
                gone.push(machine.clone());
            }
        }
        gone
    }

    fn reachable_names(&self) -> impl Iterator<Item = &str> {
        self.by_machine
            .values()
            .filter(|peer| peer.is_reachable)
            .map(|peer| peer.name.as_str())
    }

    /// The session as it is to be shown, or `None` if it has left.
    fn current_session(&self, key: &RemoteKey) -> Option<Session> {
        let RemoteKey { machine, run, id } = key;
        let peer = self.by_machine.get(machine)?;
        if peer.run != *run {
            return None;
        }
        let mut session = peer.sessions.get(id)?.session.clone();
        session.is_unreachable = !peer.is_reachable;
        Some(session)
    }
}

impl Peer {
    fn new(name: String) -> Self {
        Self {
            name,
            run: 0,
            heard_at: 0,
            is_reachable: true,
            sessions: BTreeMap::new(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What an observation says of the one session in these tests.
    #[derive(Debug, PartialEq)]
    enum Change {
        Reachable { run: u64, since: Millis },
        Unreachable { run: u64, since: Millis },
        Left { run: u64 },
    }
    use Change::{Left, Reachable, Unreachable};

    fn hear(
        peers: &mut Peers,
        machine: &str,
        run: u64,
        [their_now, our_now]: [Millis; 2],
        body: Body,
    ) -> Vec<Change> {
        let subject = format!("p.box.{machine}.1");
        let payload = serde_json::to_vec(&Message::new("box", run, their_now, body)).unwrap();
        peers.hear(&subject, &payload, our_now, "me.0");
        changes(peers, our_now)
    }

    fn changes(peers: &mut Peers, now: Millis) -> Vec<Change> {
        peers.check(now);
        peers.take_changes().into_iter().map(summarise).collect()
    }

    fn summarise(observation: Observation) -> Change {
        let Observation::Remote(RemoteKey { run, .. }, session) = observation else {
            panic!("not about a remote session: {observation:?}");
        };
        let Some(session) = session else {
            return Left { run };
        };
        let since = session.state_since;
        if session.is_unreachable {
            Unreachable { run, since }
        } else {
            Reachable { run, since }
        }
    }

    fn since(state_since: Millis) -> Body {
        Body::Session(Box::new(Session {
            id: "c1".into(),
            state_since,
            ..Session::default()
        }))
    }

    #[test]
    fn a_skewed_clock_distorts_no_duration_and_silence_is_not_an_end() {
        let mut peers = Peers::default();
        let run = 1;
        assert_eq!(
            hear(&mut peers, "m", run, [9_000_000, 50_000], since(8_990_000)),
            [Reachable { run, since: 40_000 }]
        );
        assert_eq!(changes(&mut peers, 61_999), []);
        assert_eq!(
            changes(&mut peers, 62_000),
            [Unreachable { run, since: 40_000 }]
        );
        assert_eq!(
            hear(&mut peers, "m", run, [9_020_007, 70_000], since(8_990_000)),
            [Reachable { run, since: 40_000 }]
        );
        assert_eq!(changes(&mut peers, 70_001 + MEMORY_MS), [Left { run }]);
    }

    #[test]
    fn a_restart_or_a_beat_removes_old_sessions_and_duplicate_names_are_reported() {
        let mut peers = Peers::default();
        hear(&mut peers, "m", 1, [0, 0], since(0));
        assert_eq!(
            hear(&mut peers, "m", 2, [0, 0], since(0)),
            [Left { run: 1 }, Reachable { run: 2, since: 0 }]
        );
        assert_eq!(
            hear(&mut peers, "m", 2, [0, 0], Body::Ids(Vec::new())),
            [Left { run: 2 }]
        );
        assert!(peers.duplicate_names("me").is_empty());
        hear(&mut peers, "other", 1, [0, 0], since(0));
        assert_eq!(peers.duplicate_names("me"), BTreeSet::from(["box"]));
    }

    #[test]
    fn a_replayed_message_of_an_earlier_run_changes_nothing() {
        let mut peers = Peers::default();
        hear(&mut peers, "m", 2, [5000, 5000], since(0));
        assert_eq!(hear(&mut peers, "m", 1, [1000, 1000], since(0)), []);
    }

    #[test]
    fn malformed_messages_are_counted_and_a_host_s_sessions_are_bounded() {
        let mut peers = Peers::default();
        let sound = r#"{"v":1,"host":"box","run":1,"now":0,"session":{"id":"c1"}}"#;
        let padded = format!("{sound}{}", " ".repeat(20_000));
        for payload in [
            "",
            "[]",
            &sound.replace("\"v\":1", "\"v\":2"),
            &sound.replace("box", "other"),
            &sound.replace("\"now\":0", "\"now\":-9"),
            &padded,
        ] {
            peers.hear("p.box.m.1", payload.as_bytes(), 0, "");
        }
        assert_eq!(peers.skipped, 6);
        assert_eq!(peers.take_changes().len(), 0);
        for id in 0..600 {
            let payload = sound.replace("c1", &id.to_string());
            peers.hear("p.box.m.1", payload.as_bytes(), 0, "");
        }
        assert_eq!(peers.skipped, 106);
        assert_eq!(peers.take_changes().len(), 500);
    }

    #[test]
    fn hosts_and_sessions_past_the_limits_are_skipped_and_counted() {
        let message = |id: u32| {
            format!(r#"{{"v":1,"host":"box","run":1,"now":0,"session":{{"id":"{id}"}}}}"#)
        };
        for (hosts, sessions, skipped, shown) in [(1001, 1, 1, 1000), (21, 500, 500, 10_000)] {
            let mut peers = Peers::default();
            for host in 0..hosts {
                for id in 0..sessions {
                    peers.hear(&format!("p.box.{host}.1"), message(id).as_bytes(), 0, "");
                }
            }
            assert_eq!(peers.skipped, skipped);
            assert_eq!(peers.take_changes().len(), shown);
        }
    }
}
