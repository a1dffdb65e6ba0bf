//! What clients ask of the engine: to look at the board, and to mark its sessions.

use std::collections::BTreeSet;
use std::sync::Arc;

use pitlane_shared::{Board, Detail, Mascot, Millis, Session, State};

use super::car::Car;
use super::remote::Remote;
use super::{Counts, Engine, parse_id};
use crate::process::Process;

impl Engine {
    /// Returns false if there is no such session.
    fn mark(
        &mut self,
        id: &str,
        own: impl FnOnce(&mut Car),
        remote: impl FnOnce(&mut Remote),
    ) -> bool {
        let Some(id) = parse_id(id) else { return false };
        let is_marked = self
            .cars
            .get_mut(&id)
            .map(own)
            .or_else(|| self.remotes.get_mut(&id).map(remote))
            .is_some();
        self.dirty.extend(is_marked.then_some(id));
        is_marked
    }

    /// The user has gone to the session's terminal.
    pub fn visit(&mut self, id: &str) -> bool {
        self.mark(
            id,
            |car| car.is_unseen = false,
            |remote| remote.see_to(false),
        )
    }

    pub fn dismiss(&mut self, id: &str, now: Millis) -> bool {
        self.mark(id, |car| car.dismiss(now), |remote| remote.see_to(true))
    }

    pub fn mute(&mut self, id: &str, is_muted: bool) -> bool {
        self.mark(
            id,
            |car| car.is_muted = is_muted,
            |remote| remote.is_muted = is_muted,
        )
    }

    pub fn detail(&self, id: &str) -> Option<Detail> {
        let elsewhere = |(host, command)| Detail {
            terminal: Some(command),
            blind_spot: Some(format!("It runs on {host}, which has the details.")),
            ..Detail::default()
        };
        self.car(id)
            .map(|car| car.detail(&self.settings))
            .or_else(|| self.way_to_remote(id).map(elsewhere))
    }

    /// For another host's session: that host, and a command for the user to run. Both are made of checked characters.
    pub fn way_to_remote(&self, id: &str) -> Option<(String, String)> {
        let Session {
            host, tmux_pane, ..
        } = self.remote(id)?.shown.as_deref()?;
        Some((
            host.clone(),
            tmux_pane.as_ref().map_or_else(
                || format!("ssh {host}"),
                |pane| format!("ssh -t {host} tmux attach -t {pane}"),
            ),
        ))
    }

    pub fn counts(&self, now: Millis) -> Counts {
        let living = || {
            self.cars
                .values()
                .filter(|car| car.ending.is_none_or(|ending| !ending.is_final))
        };
        let pids: BTreeSet<_> = living()
            .filter_map(|car| Some(car.dossier.sighting.process.as_ref()?.id))
            .collect();
        let waiting: Millis = living()
            .filter_map(|car| car.shown.as_deref())
            .map(|session| self.waited(session, now))
            .sum();
        Counts {
            tracked_pids: pids.len(),
            waited_ms: self.counts.waited_ms + waiting,
            ..self.counts
        }
    }

    pub(super) fn waited(&self, session: &Session, now: Millis) -> Millis {
        if session.state == State::NeedsYou {
            now - session.state_since.max(self.started_at)
        } else {
            0
        }
    }

    pub fn terminal(&self, id: &str) -> Option<Arc<Process>> {
        self.car(id)?.dossier.sighting.terminal().cloned()
    }

    /// The board as of the last step, and that step's number.
    pub fn board(&self) -> (Board, u64) {
        let mut sessions: Vec<Session> = self.sessions().cloned().collect();
        sessions.sort_by_cached_key(|session| parse_id(&session.id));
        (
            Board {
                sessions,
                ..self.shown_frame.clone()
            },
            self.seq,
        )
    }

    pub fn mascot(&self) -> Mascot {
        self.shown_frame.mascot
    }

    fn sessions(&self) -> impl Iterator<Item = &Session> {
        self.cars
            .values()
            .filter_map(|car| car.shown.as_deref())
            .chain(
                self.remotes
                    .values()
                    .filter_map(|remote| remote.shown.as_deref()),
            )
    }
}
