//! The other hosts' boards, as their messages build them. Pure: the time is passed in.

use std::collections::{BTreeMap, BTreeSet};

use pitlane_shared::{Millis, Session};

use super::message::{Body, MAX_SESSIONS_A_HOST, Message};
use crate::engine::{Observation, RemoteKey};

pub const BEAT_MS: Millis = 4000;
/// Three beats.
const SILENCE_MS: Millis = 12_000;
/// An unreachable host is forgotten after this, as its messages are by the broker.
pub const MEMORY_MS: Millis = 3_600_000;
const MAX_HOSTS: usize = 1000;
const MAX_SESSIONS: usize = 10_000;

struct Peer {
    name: String,
    run: u64,
    heard_at: Millis,
    is_reachable: bool,
    /// Each with its `state_since` on our clock, and as it was sent.
    sessions: BTreeMap<String, (Session, Millis)>,
}

#[derive(Default)]
pub struct Peers {
    /// By machine.
    peers: BTreeMap<String, Peer>,
    session_count: usize,
    changed: BTreeSet<RemoteKey>,
    pub skipped: u64,
}

impl Peers {
    /// `sent_at` is when the broker got it, on our clock. So neither a wrong clock there nor a late read here bends a duration.
    pub fn hear(&mut self, subject: &str, payload: &[u8], sent_at: Millis, own_machine: &str) {
        let has_room =
            |machine: &String| self.peers.len() < MAX_HOSTS || self.peers.contains_key(machine);
        let Some((machine, message)) =
            Message::read(subject, payload).filter(|(machine, _)| has_room(machine))
        else {
            return self.skipped += 1;
        };
        if machine == own_machine {
            return;
        }
        match self
            .peers
            .get(&machine)
            .filter(|peer| peer.run != message.run)
        {
            // The broker replays what an earlier run left in the places that this one has not used.
            Some(peer) if sent_at < peer.heard_at => return,
            Some(_) => self.keep_only(&machine, &[]),
            None => {}
        }
        let new = || Peer {
            name: message.host.clone(),
            run: 0,
            heard_at: 0,
            is_reachable: true,
            sessions: BTreeMap::new(),
        };
        let peer = self.peers.entry(machine.clone()).or_insert_with(new);
        (peer.run, peer.heard_at) = (message.run, sent_at);
        match message.body {
            Body::Ids(ids) => self.keep_only(&machine, &ids),
            Body::Session(session) => {
                let before = peer.sessions.get(&session.id);
                if before.is_none()
                    && (peer.sessions.len() >= MAX_SESSIONS_A_HOST
                        || self.session_count >= MAX_SESSIONS)
                {
                    return self.skipped += 1;
                }
                // Converted once, or each message would nudge it.
                let same_state = before
                    .filter(|(_, sent)| *sent == session.state_since)
                    .map(|(known, _)| known.state_since);
                let state_since =
                    same_state.unwrap_or(sent_at - (message.now - session.state_since).max(0));
                self.session_count += usize::from(before.is_none());
                self.changed.insert((machine, peer.run, session.id.clone()));
                let sent_since = session.state_since;
                peer.sessions.insert(
                    session.id.clone(),
                    (
                        Session {
                            state_since,
                            host: peer.name.clone(),
                            ..*session
                        },
                        sent_since,
                    ),
                );
            }
        }
    }

    fn keep_only(&mut self, machine: &str, ids: &[String]) {
        let Some(peer) = self.peers.get_mut(machine) else {
            return;
        };
        for (id, _) in peer.sessions.extract_if(.., |id, _| !ids.contains(id)) {
            self.session_count -= 1;
            self.changed.insert((machine.to_owned(), peer.run, id));
        }
    }

    /// Notices who has fallen silent, or come back.
    pub fn check(&mut self, now: Millis) {
        for (machine, peer) in &mut self.peers {
            let is_reachable = now - peer.heard_at < SILENCE_MS;
            if std::mem::replace(&mut peer.is_reachable, is_reachable) != is_reachable {
                self.changed.extend(
                    peer.sessions
                        .keys()
                        .map(|id| (machine.clone(), peer.run, id.clone())),
                );
            }
        }
        // A container that is made anew comes back under its old name, as another machine.
        let living: BTreeSet<&str> = self
            .peers
            .values()
            .filter(|peer| peer.is_reachable)
            .map(|peer| peer.name.as_str())
            .collect();
        let is_gone = |peer: &Peer| {
            !peer.is_reachable
                && (now - peer.heard_at > MEMORY_MS || living.contains(peer.name.as_str()))
        };
        for machine in self
            .peers
            .iter()
            .filter(|(_, peer)| is_gone(peer))
            .map(|(machine, _)| machine.clone())
            .collect::<Vec<_>>()
        {
            self.keep_only(&machine, &[]);
            self.peers.remove(&machine);
        }
    }

    pub fn take_changes(&mut self) -> Vec<Observation> {
        let describe = |key: RemoteKey| {
            let peer = self.peers.get(&key.0).filter(|peer| peer.run == key.1);
            let session = peer.and_then(|peer| {
                Some(Session {
                    is_unreachable: !peer.is_reachable,
                    ..peer.sessions.get(&key.2)?.0.clone()
                })
            });
            Observation::Remote(key, session.map(Box::new))
        };
        std::mem::take(&mut self.changed)
            .into_iter()
            .map(describe)
            .collect()
    }

    /// The names that more than one living host has.
    pub fn namesakes<'a>(&'a self, own_name: &'a str) -> BTreeSet<&'a str> {
        let mut seen = BTreeSet::from([own_name]);
        self.peers
            .values()
            .filter(|peer| peer.is_reachable)
            .map(|peer| peer.name.as_str())
            .filter(|name| !seen.insert(name))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hear(
        peers: &mut Peers,
        machine: &str,
        run: u64,
        [their_now, our_now]: [Millis; 2],
        body: Body,
    ) -> Vec<(u64, Option<(Millis, bool)>)> {
        peers.hear(
            &format!("p.box.{machine}.1"),
            &serde_json::to_vec(&Message::new("box", run, their_now, body)).unwrap(),
            our_now,
            "me.0",
        );
        changes(peers, our_now)
    }

    fn changes(peers: &mut Peers, now: Millis) -> Vec<(u64, Option<(Millis, bool)>)> {
        peers.check(now);
        let summary = |change| {
            if let Observation::Remote(key, session) = change {
                (
                    key.1,
                    session.map(|session| (session.state_since, session.is_unreachable)),
                )
            } else {
                panic!()
            }
        };
        peers.take_changes().into_iter().map(summary).collect()
    }

    fn since(state_since: Millis) -> Body {
        Body::Session(Box::new(Session {
            id: "c1".into(),
            state_since,
            ..Session::default()
        }))
    }

    #[test]
    fn a_skewed_clock_bends_no_duration_and_silence_is_not_an_end() {
        let mut peers = Peers::default();
        assert_eq!(
            hear(&mut peers, "m", 1, [9_000_000, 50_000], since(8_990_000)),
            [(1, Some((40_000, false)))]
        );
        assert_eq!(changes(&mut peers, 61_999), []);
        assert_eq!(changes(&mut peers, 62_000), [(1, Some((40_000, true)))]);
        assert_eq!(
            hear(&mut peers, "m", 1, [9_020_007, 70_000], since(8_990_000)),
            [(1, Some((40_000, false)))]
        );
        assert_eq!(changes(&mut peers, 70_001 + MEMORY_MS), [(1, None)]);
    }

    #[test]
    fn a_restart_or_a_beat_leaves_no_ghost_and_namesakes_are_reported() {
        let mut peers = Peers::default();
        hear(&mut peers, "m", 1, [0, 0], since(0));
        assert_eq!(
            hear(&mut peers, "m", 2, [0, 0], since(0)),
            [(1, None), (2, Some((0, false)))]
        );
        assert_eq!(
            hear(&mut peers, "m", 2, [0, 0], Body::Ids(Vec::new())),
            [(2, None)]
        );
        assert!(peers.namesakes("me").is_empty());
        hear(&mut peers, "other", 1, [0, 0], since(0));
        assert_eq!(peers.namesakes("me"), BTreeSet::from(["box"]));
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
        assert_eq!((peers.skipped, peers.take_changes().len()), (6, 0));
        (0..600).for_each(|id| {
            peers.hear(
                "p.box.m.1",
                sound.replace("c1", &id.to_string()).as_bytes(),
                0,
                "",
            )
        });
        assert_eq!((peers.skipped, peers.take_changes().len()), (106, 500));
    }

    #[test]
    fn hosts_and_sessions_past_the_limits_are_skipped_and_counted() {
        let message = |id: u32| {
            format!(r#"{{"v":1,"host":"box","run":1,"now":0,"session":{{"id":"{id}"}}}}"#)
        };
        for (hosts, sessions, skipped, shown) in [(1001, 1, 1, 1000), (21, 500, 500, 10_000)] {
            let mut peers = Peers::default();
            for (host, id) in (0..hosts).flat_map(|host| (0..sessions).map(move |id| (host, id))) {
                peers.hear(&format!("p.box.{host}.1"), message(id).as_bytes(), 0, "");
            }
            assert_eq!(
                (peers.skipped, peers.take_changes().len()),
                (skipped, shown)
            );
        }
    }
}
