//! The sessions that a server runs. Nothing names them, so they are those in its store that are in
//! use and are not another process's.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use pitlane_shared::Millis;

use super::follower::Follower;
use super::join::Facts;
use super::posted::WAITING_SILENCE_MS;
use super::unowned;
use crate::process::ProcessId;
use crate::reading::Reading;
use crate::session::LogRef;
use crate::source::{LogHead, Source};

/// A session at rest that no terminal shows leaves after this much silence.
const SILENCE_MS: Millis = 30 * 60_000;

#[derive(Default)]
pub struct Served {
    /// A session from before this may be that of a process which has gone unseen.
    watched_since: Option<Millis>,
    /// Those that had a car before a restart.
    expected: HashSet<LogRef>,
    /// Those that have been found with no open turn, each as of its last change.
    at_rest: HashMap<LogRef, Millis>,
}

impl Served {
    pub fn expect(&mut self, log: Option<LogRef>) {
        self.expected
            .extend(log.filter(|log| log.session.is_some()));
    }

    pub fn watch_from(&mut self, now: Millis) {
        self.watched_since = Some(self.watched_since.map_or(now, |since| since.min(now)));
    }

    pub fn is_in_use(
        &mut self,
        head: &LogHead,
        follower: Option<&Follower>,
        source: &dyn Source,
        now: Millis,
    ) -> bool {
        let is_recent = now < head.modified_at + SILENCE_MS;
        // A turn that has been open for longer was left by a process that was killed.
        let may_be_in_turn = now < head.modified_at + WAITING_SILENCE_MS;
        if let Some(follower) = follower {
            let is_in_turn =
                may_be_in_turn && follower.reading().is_some_and(Reading::is_turn_open);
            return is_recent || is_in_turn || follower.sighting.viewer.is_some();
        }
        if self.expected.remove(&head.log)
            || (is_recent && Some(head.modified_at) >= self.watched_since)
        {
            return true;
        }
        if !may_be_in_turn || self.at_rest.get(&head.log) == Some(&head.modified_at) {
            return false;
        }
        self.at_rest.retain(|_, at| now < *at + WAITING_SILENCE_MS);
        let is_in_turn = unowned::read(source, &head.log, Reading::is_turn_open);
        if !is_in_turn {
            self.at_rest.insert(head.log.clone(), head.modified_at);
        }
        is_in_turn
    }
}

/// Whether nothing speaks for another process than `server` running a session.
pub fn is_run_by(
    server: ProcessId,
    head: &LogHead,
    follower: Option<&Follower>,
    facts: &Facts,
) -> bool {
    let mut posts = facts.posted.iter().map(|(_, posted)| posted);
    let posted = posts.find(|posted| posted.session_id == head.session_id);
    let known_runner = posted
        .and_then(|posted| posted.process)
        .or_else(|| follower?.sighting.process_id());
    let is_claimed = facts
        .claims
        .iter()
        .any(|claim| claim.session_id == head.session_id);
    !is_claimed
        && known_runner.map_or_else(|| !has_own_program(head, facts), |runner| runner == server)
}

/// Whether a program in a session's folder may be running it.
fn has_own_program(head: &LogHead, facts: &Facts) -> bool {
    let mut programs = facts.program_processes();
    programs.any(|program| program.cwd.as_deref() == head.cwd.as_deref().map(Path::new))
}
